//! Questions and answers as text.

use super::entries::{THREW, call_name};
use super::note::Note;
use crate::calls::NEW_CALL;
use crate::codec::wire::{Kind, Reader, Token};
use std::fmt;

/// Prints a key as a call, or an answer as a list, with the names that are known for its handles.
pub struct Shown<'a> {
    /// Empty for an answer.
    key: &'a [u8],
    values: &'a [u8],
    name: &'a dyn Fn(u64) -> Option<String>,
}

impl<'a> Shown<'a> {
    pub fn key(key: &'a [u8], name: &'a dyn Fn(u64) -> Option<String>) -> Self {
        Shown {
            key,
            values: key.get(1..).unwrap_or_default(),
            name,
        }
    }

    pub fn answer(answer: &'a [u8], name: &'a dyn Fn(u64) -> Option<String>) -> Self {
        Shown {
            key: &[],
            values: answer,
            name,
        }
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tag = self.key.first().copied();
        match (call_name(self.key), tag.map(Note::from_tag)) {
            (Some(call), _) => write!(f, "{call}(")?,
            (_, Some(Some(note))) => write!(f, "{note:?}(")?,
            (_, Some(None)) => f.write_str("unknown(")?,
            (_, None) if self.values == THREW => return f.write_str("threw"),
            (_, None) => {}
        }
        // The name and the kind of a new call are no arguments.
        let skipped = if tag == Some(NEW_CALL) { 2 } else { 0 };
        for (index, token) in Reader::new(self.values).skip(skipped).enumerate() {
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
        f.write_str(if tag.is_some() { ")" } else { "" })
    }
}
