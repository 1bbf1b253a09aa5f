//! Questions and answers as text.

use super::entries::THREW;
use super::note::Note;
use crate::calls::Call;
use crate::codec::wire::{Kind, Reader, Token};
use std::fmt;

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
