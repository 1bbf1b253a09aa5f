//! The entries of a record that are not calls.

use crate::codec::wire::{Kind, Put};

/// Entries that are not calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Note {
    /// The `CORINFO_METHOD_INFO` given to `compileMethod`.
    Root = 240,
    /// Key: a JIT's index in its process, and a method that this JIT had marked as never to be
    /// inlined.
    NoInline,
    /// Key: a method. Answer: where the runtime put its counters.
    Counters,
    /// Answer: the first and last address that `getRelocTypeHint` calls near.
    NearRange,
    /// Key: a class. Answer: its name.
    ClassName,
    /// Key: a method or field. Answer: its class, and its name.
    MemberName,
    /// Key: a module and a string token. Answer: the start of the text, and a hash if that is not
    /// all of it.
    Literal,
    /// Key: a method. Answer: the module and the token of its definition.
    Definition,
    /// Key: a JIT's index in its process, and a method that it first marked in this compile.
    Marked,
    /// Key: a method whose mark was not shared by the JIT that this context was extracted for.
    Unmarked,
    /// Key: a method with exception handlers, which can be inlined only into a root whose module
    /// treats exceptions as its own does. With a [`Note::Wrapping`] group after it, the answer is that
    /// of `canInline` for the roots of that group.
    Handlers,
    /// Key: a module. Answer: its group, 0 or 1, by whether it wraps thrown objects that are no
    /// exceptions.
    Wrapping,
    /// Key: the name of a call that is not in the table, and the index of a field that the runtime
    /// was seen to write.
    Written,
    /// Key: the name of a call that was made, and could not be recorded.
    Unrecorded,
    /// Key: a JIT's index in its process. What only that shadow asked comes next.
    Shadow = 255,
}

impl Note {
    pub fn from_tag(tag: u8) -> Option<Note> {
        use Note::*;
        [
            Root, NoInline, Counters, NearRange, ClassName, MemberName, Literal, Definition,
            Marked, Unmarked, Handlers, Wrapping, Written, Unrecorded, Shadow,
        ]
        .into_iter()
        .find(|&note| note as u8 == tag)
    }

    /// The key of a note about one handle.
    pub fn about(self, kind: Kind, handle: u64) -> Vec<u8> {
        let mut key = vec![self as u8];
        key.put_handle(kind, handle);
        key
    }
}
