//! From bytes to instructions.

use crate::Arithmetic as A;
use crate::Comparison as C;
use crate::Primitive::{self, *};
use crate::{Il, Instruction, InvalidIl};

const BRANCHES: [C; 10] = [
    C::Eq,
    C::Ge,
    C::Gt,
    C::Le,
    C::Lt,
    C::NeUn,
    C::GeUn,
    C::GtUn,
    C::LeUn,
    C::LtUn,
];
const LOADS: [Primitive; 11] = [I1, U1, I2, U2, I4, U4, I8, I8, R4, R8, Ref];
const ARITHMETIC: [A; 13] = [
    A::Add,
    A::Sub,
    A::Mul,
    A::Div,
    A::DivUn,
    A::Rem,
    A::RemUn,
    A::And,
    A::Or,
    A::Xor,
    A::Shl,
    A::Shr,
    A::ShrUn,
];
const CHECKED: [A; 6] = [
    A::AddOvf,
    A::AddOvfUn,
    A::MulOvf,
    A::MulOvfUn,
    A::SubOvf,
    A::SubOvfUn,
];

/// Decodes a whole method body.
pub fn decode(code: &[u8]) -> Result<Vec<Instruction>, InvalidIl> {
    let mut reader = Reader { code, at: 0 };
    let mut instructions = Vec::with_capacity(code.len() / 2 + 4);
    while reader.at < code.len() {
        let offset = reader.at as u32;
        instructions.push(Instruction {
            offset,
            il: reader.instruction()?,
        });
    }
    Ok(instructions)
}

/// The targets of the `switch` at `offset`, which has been decoded before.
pub(crate) fn switch_targets(
    code: &[u8],
    offset: u32,
    cases: u32,
) -> impl Iterator<Item = u32> + '_ {
    let start = offset + 5;
    let end = offset + 5 + 4 * cases;
    let (entries, _) = code[start as usize..end as usize].as_chunks();
    entries
        .iter()
        .map(move |&entry| end.wrapping_add(u32::from_le_bytes(entry)))
}

struct Reader<'a> {
    code: &'a [u8],
    at: usize,
}

impl Reader<'_> {
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], InvalidIl> {
        let bytes = self.code[self.at..]
            .first_chunk()
            .ok_or(InvalidIl("the last instruction is cut short"))?;
        self.at += N;
        Ok(*bytes)
    }

    fn u8(&mut self) -> Result<u8, InvalidIl> {
        self.bytes().map(u8::from_le_bytes)
    }

    fn u16(&mut self) -> Result<u16, InvalidIl> {
        self.bytes().map(u16::from_le_bytes)
    }

    fn u32(&mut self) -> Result<u32, InvalidIl> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn short_target(&mut self) -> Result<u32, InvalidIl> {
        let distance = self.u8()? as i8;
        Ok((self.at as u32).wrapping_add_signed(distance.into()))
    }

    fn target(&mut self) -> Result<u32, InvalidIl> {
        let distance = self.u32()?;
        Ok((self.at as u32).wrapping_add(distance))
    }

    fn instruction(&mut self) -> Result<Il, InvalidIl> {
        let opcode = self.u8()?;
        let since = |first: u8| usize::from(opcode - first);
        Ok(match opcode {
            0x00 => Il::Nop,
            0x01 => Il::Break,
            0x02..=0x05 => Il::LdArg(since(0x02) as u16),
            0x06..=0x09 => Il::LdLoc(since(0x06) as u16),
            0x0a..=0x0d => Il::StLoc(since(0x0a) as u16),
            0x0e => Il::LdArg(self.u8()?.into()),
            0x0f => Il::LdArgA(self.u8()?.into()),
            0x10 => Il::StArg(self.u8()?.into()),
            0x11 => Il::LdLoc(self.u8()?.into()),
            0x12 => Il::LdLocA(self.u8()?.into()),
            0x13 => Il::StLoc(self.u8()?.into()),
            0x14 => Il::LdNull,
            0x15..=0x1e => Il::LdcI4(since(0x15) as i32 - 1),
            0x1f => Il::LdcI4((self.u8()? as i8).into()),
            0x20 => Il::LdcI4(self.u32()? as i32),
            0x21 => Il::LdcI8(i64::from_le_bytes(self.bytes()?)),
            0x22 => Il::LdcR4(self.u32()?),
            0x23 => Il::LdcR8(u64::from_le_bytes(self.bytes()?)),
            0x25 => Il::Dup,
            0x26 => Il::Pop,
            0x27 => Il::Jmp(self.u32()?),
            0x28 => Il::Call(self.u32()?),
            0x29 => Il::CallI(self.u32()?),
            0x2a => Il::Ret,
            0x2b => Il::Br(self.short_target()?),
            0x2c => Il::BrFalse(self.short_target()?),
            0x2d => Il::BrTrue(self.short_target()?),
            0x2e..=0x37 => Il::BrCompare(BRANCHES[since(0x2e)], self.short_target()?),
            0x38 => Il::Br(self.target()?),
            0x39 => Il::BrFalse(self.target()?),
            0x3a => Il::BrTrue(self.target()?),
            0x3b..=0x44 => Il::BrCompare(BRANCHES[since(0x3b)], self.target()?),
            0x45 => {
                let cases = self.u32()?;
                if cases as usize > (self.code.len() - self.at) / 4 {
                    return Err(InvalidIl("a switch table is cut short"));
                }
                self.at += 4 * cases as usize;
                Il::Switch(cases)
            }
            0x46..=0x50 => Il::LdInd(LOADS[since(0x46)]),
            0x51..=0x57 => Il::StInd([Ref, I1, I2, I4, I8, R4, R8][since(0x51)]),
            0x58..=0x64 => Il::Arithmetic(ARITHMETIC[since(0x58)]),
            0x65 => Il::Neg,
            0x66 => Il::Not,
            0x67..=0x6e => Il::Conv([I1, I2, I4, I8, R4, R8, U4, U8][since(0x67)]),
            0x6f => Il::CallVirt(self.u32()?),
            0x70 => Il::CpObj(self.u32()?),
            0x71 => Il::LdObj(self.u32()?),
            0x72 => Il::LdStr(self.u32()?),
            0x73 => Il::NewObj(self.u32()?),
            0x74 => Il::CastClass(self.u32()?),
            0x75 => Il::IsInst(self.u32()?),
            0x76 => Il::ConvRUn,
            0x79 => Il::Unbox(self.u32()?),
            0x7a => Il::Throw,
            0x7b => Il::LdFld(self.u32()?),
            0x7c => Il::LdFldA(self.u32()?),
            0x7d => Il::StFld(self.u32()?),
            0x7e => Il::LdSFld(self.u32()?),
            0x7f => Il::LdSFldA(self.u32()?),
            0x80 => Il::StSFld(self.u32()?),
            0x81 => Il::StObj(self.u32()?),
            0x82..=0x8b => Il::ConvOvfUn([I1, I2, I4, I8, U1, U2, U4, U8, I8, U8][since(0x82)]),
            0x8c => Il::Box(self.u32()?),
            0x8d => Il::NewArr(self.u32()?),
            0x8e => Il::LdLen,
            0x8f => Il::LdElemA(self.u32()?),
            0x90..=0x9a => Il::LdElem(LOADS[since(0x90)]),
            0x9b..=0xa2 => Il::StElem([I8, I1, I2, I4, I8, R4, R8, Ref][since(0x9b)]),
            0xa3 => Il::LdElemAny(self.u32()?),
            0xa4 => Il::StElemAny(self.u32()?),
            0xa5 => Il::UnboxAny(self.u32()?),
            0xb3..=0xba => Il::ConvOvf([I1, U1, I2, U2, I4, U4, I8, U8][since(0xb3)]),
            0xc2 => Il::RefAnyVal(self.u32()?),
            0xc3 => Il::CkFinite,
            0xc6 => Il::MkRefAny(self.u32()?),
            0xd0 => Il::LdToken(self.u32()?),
            0xd1..=0xd3 => Il::Conv([U2, U1, I8][since(0xd1)]),
            0xd4 => Il::ConvOvf(I8),
            0xd5 => Il::ConvOvf(U8),
            0xd6..=0xdb => Il::Arithmetic(CHECKED[since(0xd6)]),
            0xdc => Il::EndFinally,
            0xdd => Il::Leave(self.target()?),
            0xde => Il::Leave(self.short_target()?),
            0xdf => Il::StInd(I8),
            0xe0 => Il::Conv(U8),
            0xfe => self.two_byte_instruction()?,
            _ => return Err(InvalidIl("unknown opcode")),
        })
    }

    fn two_byte_instruction(&mut self) -> Result<Il, InvalidIl> {
        let opcode = self.u8()?;
        Ok(match opcode {
            0x00 => Il::ArgList,
            0x01..=0x05 => {
                Il::Compare([C::Eq, C::Gt, C::GtUn, C::Lt, C::LtUn][usize::from(opcode - 1)])
            }
            0x06 => Il::LdFtn(self.u32()?),
            0x07 => Il::LdVirtFtn(self.u32()?),
            0x09 => Il::LdArg(self.u16()?),
            0x0a => Il::LdArgA(self.u16()?),
            0x0b => Il::StArg(self.u16()?),
            0x0c => Il::LdLoc(self.u16()?),
            0x0d => Il::LdLocA(self.u16()?),
            0x0e => Il::StLoc(self.u16()?),
            0x0f => Il::LocAlloc,
            0x11 => Il::EndFilter,
            0x12 if matches!(self.u8()?, 1 | 2 | 4) => Il::Unaligned,
            0x13 => Il::Volatile,
            0x14 => Il::Tail,
            0x15 => Il::InitObj(self.u32()?),
            0x16 => Il::Constrained(self.u32()?),
            0x17 => Il::CpBlk,
            0x18 => Il::InitBlk,
            0x1a => Il::Rethrow,
            0x1c => Il::SizeOf(self.u32()?),
            0x1d => Il::RefAnyType,
            0x1e => Il::ReadOnly,
            _ => return Err(InvalidIl("unknown opcode")),
        })
    }
}
