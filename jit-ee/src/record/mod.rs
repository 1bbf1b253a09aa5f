//! The record of one compile: each question with its answer, as flat bytes.
//!
//! An entry is a key and an answer. A key starts with the tag of a [`Call`], or of a [`Note`] that
//! the recorder adds; the rest of it, and the answer, are values in the encoding of [`wire`]. A key
//! that appears more than once got different answers, in that order.

mod arena;
mod codec;
pub(crate) mod irregular;
mod meaning;
pub mod sharing;
mod values;
pub mod wire;

pub use arena::Arena;
pub use codec::{Codec, Input, Loader, Value};
pub(crate) use codec::{Irregular, Param, scalar};
pub use irregular::{GC_LAYOUT_SLOTS, patchpoint_info_size};
pub use meaning::{Meaning, Named};
pub use wire::{Kind, Put, Reader, Token};

use crate::profile::{self, Profile};
use crate::{Call, EhClause, JitFlags, MethodHandle, MethodInfo, PgoSource, c_slice};
use serde::{Deserialize, Serialize};
use std::fmt;

/// The whole answer when the runtime threw an exception.
pub const THREW: &[u8] = &[0xBF, 0xBF, 0xBF, 0xBF];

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
    /// Key: a JIT's index in its process. What only that shadow asked comes next.
    Shadow = 255,
}

impl Note {
    pub fn from_tag(tag: u8) -> Option<Note> {
        use Note::*;
        [
            Root, NoInline, Counters, NearRange, ClassName, MemberName, Literal, Definition,
            Marked, Unmarked, Handlers, Wrapping, Shadow,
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

/// Whether a 64-bit value lies where Linux maps libraries and heaps.
pub fn looks_like_address(value: u64) -> bool {
    (0x5500_0000_0000..0x8000_0000_0000).contains(&value)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record(#[serde(with = "serde_bytes")] pub Vec<u8>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry<'a> {
    /// Never empty.
    pub key: &'a [u8],
    pub answer: &'a [u8],
}

impl<'a> Entry<'a> {
    pub fn tag(&self) -> u8 {
        self.key[0]
    }

    pub fn call(&self) -> Option<Call> {
        Call::from_tag(self.tag())
    }

    pub fn arguments(&self) -> Reader<'a> {
        Reader::new(&self.key[1..])
    }

    /// The profile that this entry offers, if it does.
    fn profile(&self) -> Option<Profile> {
        if !matches!(
            self.call()?,
            Call::getPgoInstrumentationResults | Call::getPgoInstrumentationResults_8
        ) {
            return None;
        }
        let mut reader = Reader::new(self.answer);
        let (result, _dynamic, source) = (
            reader.word(),
            reader.word(),
            PgoSource(reader.word() as u32),
        );
        let items = profile::read_items(&mut reader);
        (result == 0 && !items.is_empty()).then_some(Profile { source, items })
    }
}

/// The method that a record is about.
#[derive(Clone, Debug, Default)]
pub struct Root {
    pub handle: MethodHandle,
    pub il: Vec<u8>,
    pub eh: Vec<EhClause>,
    pub flags: JitFlags,
    /// The IL offset at which an OSR method is entered.
    pub osr_entry: Option<u32>,
    pub profile: Option<Profile>,
}

impl Record {
    pub fn push(&mut self, key: &[u8], answer: &[u8]) {
        self.0.put_number(key.len() as u64);
        self.0.put_number(answer.len() as u64);
        self.0.extend_from_slice(key);
        self.0.extend_from_slice(answer);
    }

    /// The entries in the order they were recorded, up to the first malformed one.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        let mut reader = Reader::new(&self.0);
        std::iter::from_fn(move || {
            let (key, answer) = (reader.length(), reader.length());
            let entry = Entry {
                key: reader.raw(key),
                answer: reader.raw(answer),
            };
            (!reader.failed() && key > 0).then_some(entry)
        })
    }

    pub fn root(&self) -> Root {
        let (mut root, mut arena, mut clauses) = (Root::default(), Arena::default(), Vec::new());
        for entry in self.entries() {
            let about_root = || entry.arguments().word() == root.handle.0;
            let mut answer = Loader::new(entry.answer, &mut arena);
            match entry.call() {
                None if entry.tag() == Note::Root as u8 => {
                    let info: MethodInfo = answer.load();
                    root.handle = info.ftn;
                    // SAFETY: the IL was just copied into the arena.
                    root.il = unsafe { c_slice(info.il_code, info.il_code_size as usize) }.to_vec();
                }
                Some(Call::getEHinfo) if about_root() => {
                    clauses.push((entry.arguments().nth(1), answer.load()))
                }
                Some(Call::getJitFlags) => root.flags = (answer.load::<u32>(), answer.load()).1,
                Some(Call::getOSRInfo | Call::getOSRInfo_9) => root.osr_entry = Some(answer.load()),
                _ if root.profile.is_none() && about_root() => root.profile = entry.profile(),
                _ => {}
            }
        }
        clauses.sort_by_key(|(index, _)| {
            if let Some(Token::Number(index)) = index {
                *index
            } else {
                0
            }
        });
        root.eh = clauses.into_iter().map(|(_, clause)| clause).collect();
        root
    }

    /// Every profile on offer, for the root and for inlinees.
    pub fn profiles(&self) -> impl Iterator<Item = (MethodHandle, Profile)> {
        self.entries().filter_map(|entry| {
            entry
                .profile()
                .map(|found| (MethodHandle(entry.arguments().word()), found))
        })
    }

    /// A copy in which `edit` has changed each profile.
    pub fn with_profiles(&self, mut edit: impl FnMut(MethodHandle, &mut Profile)) -> Record {
        let mut copy = Record(Vec::with_capacity(self.0.len()));
        for entry in self.entries() {
            let Some(mut offered) = entry.profile() else {
                copy.push(entry.key, entry.answer);
                continue;
            };
            edit(MethodHandle(entry.arguments().word()), &mut offered);
            let (mut old, mut answer) = (Reader::new(entry.answer), Vec::new());
            for number in [
                old.word(),
                old.word(),
                offered.source.0.into(),
                offered.items.len() as u64,
            ] {
                answer.put_number(number);
            }
            for item in offered.items {
                profile::put_item(
                    &mut answer,
                    item.kind,
                    item.il_offset,
                    item.other,
                    item.values.into_iter(),
                );
            }
            copy.push(entry.key, &answer);
        }
        copy
    }
}

/// Prints a key as a call, or an answer as a list, with the names that are known for its handles.
pub struct Shown<'a> {
    tag: Option<u8>,
    values: &'a [u8],
    name: &'a dyn Fn(u64) -> Option<String>,
}

impl<'a> Shown<'a> {
    pub fn key(key: &'a [u8], name: &'a dyn Fn(u64) -> Option<String>) -> Self {
        Shown {
            tag: key.first().copied(),
            values: key.get(1..).unwrap_or_default(),
            name,
        }
    }

    pub fn answer(answer: &'a [u8], name: &'a dyn Fn(u64) -> Option<String>) -> Self {
        Shown {
            tag: None,
            values: answer,
            name,
        }
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self
            .tag
            .map(|tag| (Call::from_tag(tag), Note::from_tag(tag)))
        {
            Some((Some(call), _)) => write!(f, "{}(", call.name())?,
            Some((_, Some(note))) => write!(f, "{note:?}(")?,
            Some(_) => f.write_str("unknown(")?,
            None if self.values == THREW => return f.write_str("threw"),
            None => {}
        }
        for (index, token) in Reader::new(self.values).enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            match token {
                Token::Number(number @ ..1000) => write!(f, "{number}")?,
                Token::Number(number) => write!(f, "{number:#x}")?,
                Token::Handle(Kind::Context, 1) => f.write_str("root")?,
                Token::Handle(kind, handle) => {
                    match (self.name)(handle - u64::from(kind == Kind::Context && handle & 1 == 1))
                    {
                        Some(name) => write!(f, "<{name}>")?,
                        None => write!(f, "{kind:?}:{handle:x}")?,
                    }
                }
                Token::Bytes(bytes) => match str::from_utf8(bytes) {
                    Ok(text) if !text.contains(char::is_control) => write!(f, "{text:?}")?,
                    _ => write!(f, "{bytes:02x?}")?,
                },
            }
        }
        f.write_str(if self.tag.is_some() { ")" } else { "" })
    }
}
