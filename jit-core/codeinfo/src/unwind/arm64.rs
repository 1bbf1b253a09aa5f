//! The arm64 `.xdata` record ("ARM64 exception handling" in Microsoft's ABI documentation). Every
//! instruction of a prolog or epilog has exactly one code, which is how the unwinder knows how much
//! of one has run.

use super::bytes::take;
use crate::{Arch, DecodeError};

/// The longest piece of code that one record can cover, in bytes.
pub const MAX_LENGTH: u32 = (1 << 20) - 4;

/// The effect of one prolog instruction, or of the epilog instruction that undoes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `sub sp, sp, #size`, a multiple of 16.
    Allocate(u32),
    /// Stores `register`, and with `pair` the next one, at `sp + offset`. A negative offset also
    /// moves `sp` there.
    Save {
        register: u8,
        float: bool,
        pair: bool,
        offset: i32,
    },
    /// `stp register, lr, [sp, #offset]`.
    SaveWithLink { register: u8, offset: i32 },
    /// The pair after the one that the previous instruction saved.
    SaveNext,
    /// `add fp, sp, #offset`.
    SetFrame(u32),
    /// An instruction that the unwinder need not undo.
    Nop,
    /// `pacibsp`.
    SignReturn,
    /// The codes before this one describe the prolog of an earlier fragment of the method.
    Inherited,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Epilog {
    /// From the start of the record's code. `None` stands for the only epilog, at the very end.
    pub offset: Option<u32>,
    /// In execution order, without the return.
    pub ops: Vec<Op>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unwind {
    pub length: u32,
    /// In execution order.
    pub prolog: Vec<Op>,
    pub epilogs: Vec<Epilog>,
}

const END: u8 = 0xE4;

impl Op {
    fn encode(self, out: &mut Vec<u8>) {
        let field = |value: u32, width: u32| {
            assert!(value >> width == 0, "no unwind code for {self:?}");
            value
        };
        let (code, size): (u32, usize) = match self {
            Op::Allocate(size @ ..512) => (size / 16, 1),
            Op::Allocate(size @ ..0x8000) => (0xC000 | (size / 16), 2),
            Op::Allocate(size) => (0xE000_0000 | field(size / 16, 24), 4),
            Op::Save {
                register,
                float,
                pair,
                offset,
            } => {
                let words = if offset < 0 {
                    offset.unsigned_abs() / 8 - 1
                } else {
                    offset as u32 / 8
                };
                let index = u32::from(register) - if float { 8 } else { 19 };
                match (float, pair, offset < 0) {
                    (false, true, false) if register == 29 => (0x40 | field(words, 6), 1),
                    (false, true, true) if register == 29 => (0x80 | field(words, 6), 1),
                    (false, true, false) => (0xC800 | index << 6 | field(words, 6), 2),
                    (false, true, true) => (0xCC00 | index << 6 | field(words, 6), 2),
                    (false, false, false) => (0xD000 | index << 6 | field(words, 6), 2),
                    (false, false, true) => (0xD400 | index << 5 | field(words, 5), 2),
                    (true, true, false) => (0xD800 | index << 6 | field(words, 6), 2),
                    (true, true, true) => (0xDA00 | index << 6 | field(words, 6), 2),
                    (true, false, false) => (0xDC00 | index << 6 | field(words, 6), 2),
                    (true, false, true) => (0xDE00 | index << 5 | field(words, 5), 2),
                }
            }
            Op::SaveWithLink { register, offset } => (
                0xD600 | (u32::from(register - 19) / 2) << 6 | field(offset as u32 / 8, 6),
                2,
            ),
            Op::SetFrame(0) => (0xE1, 1),
            Op::SetFrame(offset) => (0xE200 | field(offset / 8, 8), 2),
            Op::Nop => (0xE3, 1),
            Op::Inherited => (0xE5, 1),
            Op::SaveNext => (0xE6, 1),
            Op::SignReturn => (0xFC, 1),
        };
        out.extend_from_slice(&code.to_be_bytes()[4 - size..]);
    }

    /// The codes up to the next end marker.
    fn decode_list(mut input: &[u8]) -> Result<Vec<Op>, DecodeError> {
        let mut ops = Vec::new();
        loop {
            let [first] = take(&mut input)?;
            let mut code = u32::from(first);
            if matches!(first, 0xC0..=0xDF | 0xE2) {
                code = code << 8 | u32::from(take::<1>(&mut input)?[0]);
            }
            let above = |width: u32| (code & ((1 << width) - 1)) as i32 * 8;
            let below = |width: u32| -above(width) - 8;
            let integer = |shift: u32| 19 + (code >> shift & 15) as u8;
            let float = |shift: u32| 8 + (code >> shift & 7) as u8;
            let save = |register: u8, pair, offset| Op::Save {
                register,
                float: register < 19,
                pair,
                offset,
            };
            ops.push(match first {
                0x00..=0x1F => Op::Allocate(code * 16),
                0x20..=0x3F => save(19, true, -above(5)),
                0x40..=0x7F => save(29, true, above(6)),
                0x80..=0xBF => save(29, true, below(6)),
                0xC0..=0xC7 => Op::Allocate((code & 0x7FF) * 16),
                0xC8..=0xCB => save(integer(6), true, above(6)),
                0xCC..=0xCF => save(integer(6), true, below(6)),
                0xD0..=0xD3 => save(integer(6), false, above(6)),
                0xD4..=0xD5 => save(integer(5), false, below(5)),
                0xD6..=0xD7 => Op::SaveWithLink {
                    register: 19 + 2 * (code >> 6 & 7) as u8,
                    offset: above(6),
                },
                0xD8..=0xD9 => save(float(6), true, above(6)),
                0xDA..=0xDB => save(float(6), true, below(6)),
                0xDC..=0xDD => save(float(6), false, above(6)),
                0xDE => save(float(5), false, below(5)),
                0xE0 => {
                    let [high, middle, low] = take(&mut input)?;
                    Op::Allocate(u32::from_be_bytes([0, high, middle, low]) * 16)
                }
                0xE1 => Op::SetFrame(0),
                0xE2 => Op::SetFrame(above(8) as u32),
                0xE3 => Op::Nop,
                END => return Ok(ops),
                0xE5 => Op::Inherited,
                0xE6 => Op::SaveNext,
                0xFC => Op::SignReturn,
                _ => return Err(DecodeError::Malformed("an unknown unwind code")),
            });
        }
    }

    fn text(self) -> String {
        let place = |offset: i32| format!("[sp, #{offset}]{}", if offset < 0 { "!" } else { "" });
        let name = |register, float| {
            if float {
                format!("d{register}")
            } else {
                Arch::Arm64.register_name(register)
            }
        };
        match self {
            Op::Allocate(size) => format!("sub sp, sp, #{size}"),
            Op::Save {
                register,
                float,
                pair: true,
                offset,
            } => {
                format!(
                    "stp {}, {}, {}",
                    name(register, float),
                    name(register + 1, float),
                    place(offset)
                )
            }
            Op::Save {
                register,
                float,
                offset,
                ..
            } => format!("str {}, {}", name(register, float), place(offset)),
            Op::SaveWithLink { register, offset } => {
                format!("stp x{register}, lr, {}", place(offset))
            }
            Op::SaveNext => "save next pair".to_owned(),
            Op::SetFrame(offset) => format!("add fp, sp, #{offset}"),
            Op::Nop => "nop".to_owned(),
            Op::SignReturn => "pacibsp".to_owned(),
            Op::Inherited => "end of the inherited prolog".to_owned(),
        }
    }
}

impl Unwind {
    pub fn encode(&self) -> Vec<u8> {
        assert!(
            self.length <= MAX_LENGTH,
            "{} bytes of code in one unwind record",
            self.length
        );
        let mut codes = Vec::with_capacity(16);
        for op in self.prolog.iter().rev() {
            op.encode(&mut codes);
        }
        codes.push(END);

        // An epilog is usually the tail of the prolog's codes. Decoding starts at its index, so any
        // match will do.
        let mut scopes = Vec::with_capacity(self.epilogs.len());
        let mut own = Vec::new();
        for epilog in &self.epilogs {
            own.clear();
            for op in epilog.ops.iter() {
                op.encode(&mut own);
            }
            own.push(END);
            let index = codes
                .windows(own.len())
                .position(|window| window == own)
                .unwrap_or_else(|| {
                    codes.extend_from_slice(&own);
                    codes.len() - own.len()
                });
            let offset = epilog
                .offset
                .unwrap_or_else(|| self.length - 4 * (epilog.ops.len() as u32 + 1));
            scopes.push((offset / 4) | (index as u32) << 22);
        }
        codes.resize(codes.len().next_multiple_of(4), END);

        let count = scopes.len() as u32;
        let words = codes.len() as u32 / 4;
        assert!(
            count < 1 << 16 && words < 1 << 8,
            "too many epilogs for one unwind record"
        );
        let mut out = Vec::with_capacity(8 + 4 * scopes.len() + codes.len());
        if count < 32 && words < 32 {
            out.extend(((self.length / 4) | count << 22 | words << 27).to_le_bytes());
        } else {
            out.extend((self.length / 4).to_le_bytes());
            out.extend((count | words << 16).to_le_bytes());
        }
        out.extend(scopes.into_iter().flat_map(u32::to_le_bytes));
        out.extend(codes);
        out
    }

    pub fn decode(mut blob: &[u8]) -> Result<Self, DecodeError> {
        let mut word = || take(&mut blob).map(u32::from_le_bytes);
        let header = word()?;
        let mut count = header >> 22 & 31;
        let mut words = header >> 27;
        if count == 0 && words == 0 {
            let extension = word()?;
            count = extension & 0xFFFF;
            words = extension >> 16 & 0xFF;
        }
        // With the E bit, the count is the index of the only epilog's codes.
        let scopes: Vec<(Option<u32>, u32)> = match header >> 21 & 1 {
            1 => vec![(None, count)],
            _ => (0..count)
                .map(|_| word().map(|w| (Some((w & 0x3_FFFF) * 4), w >> 22)))
                .collect::<Result<_, _>>()?,
        };
        let codes = blob
            .get(..4 * words as usize)
            .ok_or(DecodeError::Truncated)?;
        let list = |index: u32| {
            Op::decode_list(codes.get(index as usize..).ok_or(DecodeError::Truncated)?)
        };
        let epilogs = scopes.into_iter().map(|(offset, index)| {
            Ok(Epilog {
                offset,
                ops: list(index)?,
            })
        });
        Ok(Unwind {
            length: (header & 0x3_FFFF) * 4,
            prolog: list(0)?.into_iter().rev().collect(),
            epilogs: epilogs.collect::<Result<_, _>>()?,
        })
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!("length {:#x}", self.length)];
        lines.extend(
            self.prolog
                .iter()
                .map(|op| format!("prolog: {}", op.text())),
        );
        for epilog in &self.epilogs {
            let place = epilog
                .offset
                .map_or("the end".to_owned(), |offset| format!("{offset:#x}"));
            let ops: Vec<String> = epilog.ops.iter().map(|op| op.text()).collect();
            lines.push(format!("epilog at {place} undoes: {}", ops.join("; ")));
        }
        lines
    }
}
