//! Which answers hold beyond the compile that heard them, and under what key.
//!
//! A question often names more than its answer depends on: `getCallInfo` is told the caller and the
//! token, and answers about the callee. So an entry is shared under a key in which those arguments
//! are zero. It has up to two such keys:
//!
//! | Key | Leaves out | Holds |
//! |---|---|---|
//! | narrow | what the runtime never reads | always |
//! | broad | also the site: token, generic context and caller | if the answer shows that the site played no part |
//!
//! The recorder and the replayer both go by these rules, so changing one changes the format.

use super::entries::{Entry, THREW};
use super::note::Note;
use crate::calls::{Call, Class, NEW_CALL};
use crate::codec::wire::{Kind, Put, Reader, Token};
use crate::constants::{AccessAllowed, CallKind, FieldAccessor, TokenKind, access_flag};
use crate::handles::ContextHandle;

/// Set in the handle that a survey makes up for a movable object. The runtime's own handle for one
/// lasts for one compile, and is then used again.
pub const STAND_IN: u64 = 1 << 62;

/// The largest read-only static whose value a survey stores: a vector. Any part of it is lent.
pub const MAX_CONSTANT_BYTES: u32 = 64;
/// The room for nodes with which a survey asks for a struct's whole layout.
pub const LAYOUT_ROOM: usize = 256;
/// The room for classes with which a survey asks for the exact classes of a base type.
pub const EXACT_CLASSES_ROOM: usize = 5;
/// The room for characters with which a survey asks for a literal.
pub const LITERAL_ROOM: usize = 128;
/// Where the characters of a string begin. A survey stores them whole, and any part is lent.
pub const STRING_TEXT_OFFSET: u32 = 12;

/// For how long an answer holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// For the life of the process. Contexts that disagree show that this is not so.
    Fixed,
    /// The runtime gives a new one each time, such as a dispatch cell, and all stay valid.
    Interchangeable,
    /// From the moment that it was given until the next, so only a survey's can be shared.
    Timed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breadth {
    Broad,
    Narrow,
}

// The values of a resolved token in a key, counted from the flag that says that there is one.
const TOKEN_CONTEXT: usize = 1;
const TOKEN_KIND: usize = 4;
const TOKEN_VALUES: usize = 8;
/// Those of `getCallInfo` with a constraint.
const MOST_VALUES: usize = 2 * TOKEN_VALUES + 3;

const ENTRY_POINT_FLAGS: usize = 2;
const DELEGATE_CALLER: usize = 4;
const NEW_CALL_IS_FACT: usize = 1;

// Places in answers.
const RESOLVED_TYPE_SPEC: usize = 3;
const RESOLVED_METHOD_SPEC: usize = 5;
const CALL_KIND: usize = 4;
const CALL_NEEDS_CONTEXT: usize = 7;
const CALL_ACCESS: usize = 9;
const FIELD_ACCESS: usize = 6;

const BLANK: Token = Token::Number(0);

fn word_at(values: &[u8], index: usize) -> u64 {
    match Reader::new(values).nth(index) {
        Some(Token::Number(word) | Token::Handle(_, word)) => word,
        _ => 0,
    }
}

pub fn is_movable_object(token: Token) -> bool {
    matches!(token, Token::Handle(Kind::Object, handle) if handle & 1 == 1 && handle & STAND_IN == 0)
}

/// Whether these values mean the same in every compile.
fn are_portable(values: &[u8]) -> bool {
    let root = Token::Handle(Kind::Context, ContextHandle::ROOT.0);
    Reader::new(values).all(|token| token != root && !is_movable_object(token))
}

fn has_lookup(call_info: &[u8]) -> bool {
    let kind = CallKind(word_at(call_info, CALL_KIND) as u32);
    matches!(kind, CallKind::CODE_POINTER | CallKind::VIRTUAL_STUB)
}

/// For how long an entry's answer holds, if it holds outside its compile at all.
pub fn lifetime(entry: Entry) -> Option<Lifetime> {
    if entry.answer == THREW {
        return None;
    }
    if entry.tag() == NEW_CALL {
        let is_fact = word_at(&entry.key[1..], NEW_CALL_IS_FACT) != 0;
        return is_fact.then_some(Lifetime::Fixed);
    }
    let Some(call) = entry.call() else {
        let is_fact = matches!(
            Note::from_tag(entry.tag())?,
            Note::ClassName
                | Note::MemberName
                | Note::Literal
                | Note::Definition
                | Note::Handlers
                | Note::Wrapping
                | Note::Written
        );
        return is_fact.then_some(Lifetime::Fixed);
    };
    let is_instance_field = || word_at(entry.answer, 0) == u64::from(FieldAccessor::INSTANCE.0);
    match call {
        Call::getCallInfo if has_lookup(entry.answer) => Some(Lifetime::Interchangeable),
        Call::getFieldInfo if is_instance_field() => Some(Lifetime::Fixed),
        Call::getCallInfo
        | Call::canTailCall
        | Call::getRuntimeTypePointer
        | Call::getObjectType
        | Call::getArrayOrStringLength
        | Call::getStringChar
        | Call::isObjectImmutable => Some(Lifetime::Fixed),
        Call::embedGenericHandle
        | Call::embedGenericHandle_8
        | Call::getFunctionFixedEntryPoint
        | Call::GetDelegateCtor => Some(Lifetime::Interchangeable),
        Call::getFieldInfo
        | Call::initClass
        | Call::getStaticFieldContent
        | Call::getStaticFieldCurrentClass
        | Call::getStaticBaseAddress
        | Call::getObjectContent
        | Call::getHelperFtn
        | Call::getHelperFtn_9
        | Call::getAddressOfPInvokeTarget
        | Call::getPgoInstrumentationResults
        | Call::getPgoInstrumentationResults_8 => Some(Lifetime::Timed),
        _ => (call.class() == Class::Fact).then_some(Lifetime::Fixed),
    }
}

/// Whether the answer shows that the site played no part in it, so that the broad key applies. This
/// is asked of the question that was recorded, and again of the one that is to be answered.
pub fn is_broad(entry: Entry) -> bool {
    let answer = |index| word_at(entry.answer, index);
    let allowed = u64::from(AccessAllowed::ALLOWED.0);
    match entry.call() {
        // Only a specification can mention a generic parameter.
        Some(Call::resolveToken) => {
            answer(RESOLVED_TYPE_SPEC) == 0 && answer(RESOLVED_METHOD_SPEC) == 0
        }
        Some(Call::getCallInfo) => {
            let needs_lookup = has_lookup(entry.answer) && answer(CALL_ACCESS + 1) != 0;
            // Shared code that calls its own class is told to pass on its own context.
            let may_be_own_class = answer(CALL_NEEDS_CONTEXT) != 0
                && word_at(&entry.key[1..], TOKEN_CONTEXT) == ContextHandle::ROOT.0;
            answer(CALL_ACCESS) == allowed && !needs_lookup && !may_be_own_class
        }
        Some(Call::getFieldInfo) => answer(FIELD_ACCESS) == allowed,
        Some(Call::embedGenericHandle | Call::embedGenericHandle_8) => answer(0) == 0,
        Some(Call::canAccessClass) => answer(0) == allowed,
        _ => false,
    }
}

/// Kinds of token that differ in what the runtime checks, and not in what it finds.
fn plain_kind(kind: Token) -> Token {
    let Token::Number(number) = kind else {
        return kind;
    };
    let plain = match TokenKind(number as u32) {
        TokenKind::CASTING | TokenKind::BOX | TokenKind::CONSTRAINED => TokenKind::CLASS,
        TokenKind::NEWOBJ | TokenKind::LDVIRTFTN => TokenKind::METHOD,
        other => other,
    };
    Token::Number(plain.0.into())
}

/// Leaves of a resolved token only its kind and what it resolved to.
fn blank_site(token: &mut [Token]) {
    token[TOKEN_CONTEXT..TOKEN_KIND].fill(BLANK);
}

/// Zeroes the arguments that a key of this breadth leaves out. False if the call has no such key.
fn blank(call: Call, breadth: Breadth, values: &mut [Token; MOST_VALUES]) -> bool {
    match (call, breadth) {
        (Call::resolveToken, _) => {
            values[TOKEN_KIND] = plain_kind(values[TOKEN_KIND]);
            if breadth == Breadth::Broad {
                values[TOKEN_CONTEXT] = BLANK;
            }
        }
        (Call::getCallInfo, Breadth::Broad) => {
            blank_site(values);
            let mut caller = TOKEN_VALUES + 1;
            if values[TOKEN_VALUES] != BLANK {
                blank_site(&mut values[TOKEN_VALUES..]);
                caller = 2 * TOKEN_VALUES;
            }
            values[caller] = BLANK;
        }
        (Call::getFieldInfo, Breadth::Broad) => {
            blank_site(values);
            values[TOKEN_VALUES] = BLANK;
            if let Token::Number(flags) = &mut values[TOKEN_VALUES + 1] {
                *flags &= !u64::from(access_flag::THIS | access_flag::INLINECHECK);
            }
        }
        (Call::embedGenericHandle, Breadth::Broad) => {
            blank_site(values);
            values[TOKEN_VALUES + 1] = BLANK;
        }
        (Call::embedGenericHandle_8, Breadth::Broad) => blank_site(values),
        (Call::canAccessClass, Breadth::Broad) => {
            blank_site(values);
            values[TOKEN_KIND] = BLANK;
            values[TOKEN_VALUES] = BLANK;
        }
        (_, Breadth::Broad) => return false,
        (Call::getCastingHelper | Call::getTokenTypeAsHandle, _) => {
            blank_site(values);
            values[TOKEN_KIND] = BLANK;
        }
        (Call::getFunctionEntryPoint, _) => {
            if let Token::Number(flags) = &mut values[ENTRY_POINT_FLAGS] {
                *flags &= !u64::from(access_flag::THIS | access_flag::NONNULL);
            }
        }
        (Call::GetDelegateCtor, _) => values[DELEGATE_CALLER] = BLANK,
        // The caller is only passed on to a profiler.
        (Call::canInline, _) => values[0] = BLANK,
        // The token after the context is for compilers that work ahead of time.
        (Call::resolveVirtualMethod | Call::resolveVirtualMethod_9, _) => values[4..].fill(BLANK),
        _ => {}
    }
    true
}

fn has_site(call: Call) -> bool {
    matches!(
        call,
        Call::resolveToken
            | Call::getCallInfo
            | Call::getFieldInfo
            | Call::embedGenericHandle
            | Call::embedGenericHandle_8
            | Call::canAccessClass
            | Call::getCastingHelper
            | Call::getTokenTypeAsHandle
            | Call::getFunctionEntryPoint
            | Call::GetDelegateCtor
            | Call::canInline
            | Call::resolveVirtualMethod
            | Call::resolveVirtualMethod_9
    )
}

/// Writes a question's shared key of this breadth to `shared`. False if it has none.
pub fn shared_key(key: &[u8], breadth: Breadth, shared: &mut Vec<u8>) -> bool {
    let Some((&tag, arguments)) = key.split_first() else {
        return false;
    };
    shared.clear();
    shared.push(tag);
    let Some(call) = Call::from_tag(tag).filter(|&call| has_site(call)) else {
        shared.extend_from_slice(arguments);
        return breadth == Breadth::Narrow && are_portable(arguments);
    };
    let mut values = [BLANK; MOST_VALUES];
    for (value, token) in values.iter_mut().zip(Reader::new(arguments)) {
        *value = token;
    }
    if !blank(call, breadth, &mut values) {
        return false;
    }
    let used = values
        .iter()
        .rposition(|&value| value != BLANK)
        .map_or(0, |last| last + 1);
    for &value in &values[..used] {
        shared.put_token(value);
    }
    are_portable(&shared[1..])
}

/// Writes the broadest key under which an entry holds for its whole process, and says for how long.
pub fn share(entry: Entry, shared: &mut Vec<u8>) -> Option<Lifetime> {
    let lifetime = lifetime(entry)?;
    let may_name_compile = matches!(
        entry.call(),
        Some(
            Call::getCallInfo
                | Call::getStaticFieldContent
                | Call::getObjectContent
                | Call::getRuntimeTypePointer
        )
    );
    if may_name_compile && !are_portable(entry.answer) {
        return None;
    }
    let breadth = if is_broad(entry) {
        Breadth::Broad
    } else {
        Breadth::Narrow
    };
    shared_key(entry.key, breadth, shared).then_some(lifetime)
}
