//! The x64 `UNWIND_INFO` record ("x64 exception handling" in Microsoft's ABI documentation), with
//! CoreCLR's extra code for a frame pointer far from the stack pointer. Epilogs are not described:
//! the unwinder recognises them.

use super::bytes::take;
use crate::{Arch, DecodeError};

/// The effect of one prolog instruction. Registers are hardware numbers, and offsets count from the
/// stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Push(u8),
    /// A multiple of 8 bytes.
    Allocate(u32),
    /// The offset is a multiple of 16.
    SetFrame {
        register: u8,
        offset: u32,
    },
    Save {
        register: u8,
        offset: u32,
    },
    SaveVector {
        register: u8,
        offset: u32,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unwind {
    pub prolog_size: u8,
    /// In prolog order, each with the offset just past its instruction.
    pub ops: Vec<(u8, Op)>,
}

const PUSH: u8 = 0;
const ALLOCATE_LARGE: u8 = 1;
const ALLOCATE_SMALL: u8 = 2;
const SET_FRAME: u8 = 3;
const SAVE: u8 = 4;
const SAVE_FAR: u8 = 5;
const SAVE_VECTOR: u8 = 8;
const SAVE_VECTOR_FAR: u8 = 9;
const SET_FRAME_LARGE: u8 = 11;

impl Unwind {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(8 + 2 * self.ops.len());
        out.extend([1, self.prolog_size, 0, 0]);
        for &(end, op) in self.ops.iter().rev() {
            // The code, its four bits of information, an operand and that operand's size.
            let (code, info, operand, size) = match op {
                Op::Push(register) => (PUSH, register, 0, 0),
                Op::Allocate(size @ ..=128) => (ALLOCATE_SMALL, (size / 8 - 1) as u8, 0, 0),
                Op::Allocate(size @ ..0x8_0000) => (ALLOCATE_LARGE, 0, size / 8, 2),
                Op::Allocate(size) => (ALLOCATE_LARGE, 1, size, 4),
                Op::SetFrame { register, offset } => {
                    out[3] = register | ((offset / 16).min(15) as u8) << 4;
                    if offset <= 240 {
                        (SET_FRAME, 0, 0, 0)
                    } else {
                        (SET_FRAME_LARGE, 0, offset / 16, 4)
                    }
                }
                Op::Save {
                    register,
                    offset: offset @ ..0x8_0000,
                } => (SAVE, register, offset / 8, 2),
                Op::Save { register, offset } => (SAVE_FAR, register, offset, 4),
                Op::SaveVector {
                    register,
                    offset: offset @ ..0x10_0000,
                } => (SAVE_VECTOR, register, offset / 16, 2),
                Op::SaveVector { register, offset } => (SAVE_VECTOR_FAR, register, offset, 4),
            };
            out.extend([end, code | info << 4]);
            out.extend_from_slice(&operand.to_le_bytes()[..size]);
        }
        out[2] = u8::try_from(out.len() / 2 - 2).expect("a prolog has at most 255 unwind codes");
        out
    }

    pub fn decode(mut blob: &[u8]) -> Result<Self, DecodeError> {
        let [version, prolog_size, count, frame] = take(&mut blob)?;
        if version & 7 != 1 {
            return Err(DecodeError::Malformed("an unknown unwind version"));
        }
        let input = &mut blob
            .get(..2 * usize::from(count))
            .ok_or(DecodeError::Truncated)?;
        let short =
            |input: &mut &[u8]| take(input).map(|bytes| u32::from(u16::from_le_bytes(bytes)));
        let long = |input: &mut &[u8]| take(input).map(u32::from_le_bytes);
        let mut ops = Vec::new();
        while !input.is_empty() {
            let [end, code] = take(input)?;
            let register = code >> 4;
            let op = match code & 15 {
                PUSH => Op::Push(register),
                ALLOCATE_SMALL => Op::Allocate(u32::from(code >> 4) * 8 + 8),
                ALLOCATE_LARGE if code >> 4 == 0 => Op::Allocate(short(input)? * 8),
                ALLOCATE_LARGE => Op::Allocate(long(input)?),
                SET_FRAME => Op::SetFrame {
                    register: frame & 15,
                    offset: u32::from(frame >> 4) * 16,
                },
                SET_FRAME_LARGE => Op::SetFrame {
                    register: frame & 15,
                    offset: long(input)?.saturating_mul(16),
                },
                SAVE => Op::Save {
                    register,
                    offset: short(input)? * 8,
                },
                SAVE_FAR => Op::Save {
                    register,
                    offset: long(input)?,
                },
                SAVE_VECTOR => Op::SaveVector {
                    register,
                    offset: short(input)? * 16,
                },
                SAVE_VECTOR_FAR => Op::SaveVector {
                    register,
                    offset: long(input)?,
                },
                _ => return Err(DecodeError::Malformed("an unknown unwind code")),
            };
            ops.push((end, op));
        }
        ops.reverse();
        Ok(Unwind { prolog_size, ops })
    }

    pub fn lines(&self) -> Vec<String> {
        let name = |register| Arch::X64.register_name(register);
        let ops = self.ops.iter().map(|&(end, op)| match op {
            Op::Push(register) => format!("{end:#04x} push {}", name(register)),
            Op::Allocate(size) => format!("{end:#04x} sub rsp, {size:#x}"),
            Op::SetFrame { register, offset } => {
                format!("{end:#04x} lea {}, [rsp+{offset:#x}]", name(register))
            }
            Op::Save { register, offset } => {
                format!("{end:#04x} mov [rsp+{offset:#x}], {}", name(register))
            }
            Op::SaveVector { register, offset } => {
                format!("{end:#04x} movaps [rsp+{offset:#x}], xmm{register}")
            }
        });
        [format!("prolog size {:#x}", self.prolog_size)]
            .into_iter()
            .chain(ops)
            .collect()
    }
}
