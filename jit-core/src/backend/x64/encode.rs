//! Encodes instructions that have a ModRM byte (Intel SDM volume 2, chapter 2):
//!
//! ```text
//! [prefix] [REX] [0F [38|3A]] opcode ModRM [SIB] [displacement] [immediate]
//!               VEX or EVEX   opcode ModRM [SIB] [displacement] [immediate]
//! ```

use crate::target::Reg;
use crate::types::MemTy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode {
    /// 0, 0x66, 0xF3 or 0xF2.
    pub prefix: u8,
    /// 0 for none, then 0F, 0F 38 and 0F 3A.
    pub map: u8,
    pub byte: u8,
    flags: u16,
}

const WIDE: u16 = 1;
const VEX: u16 = 2;
const LONG: u16 = 4;
const BYTE_REG: u16 = 8;
const BYTE_RM: u16 = 16;
const LOCK: u16 = 32;
const EVEX: u16 = 64;
const LONGEST: u16 = 128;
/// Only the lanes that `k1` selects take part.
const MASKED: u16 = 256;
/// The two bits of the length are a rounding mode.
const ROUNDING: u16 = 512;
/// Its memory operand is a whole vector, which is the unit of a short displacement with EVEX.
const WHOLE_VECTOR: u16 = 1024;

impl Opcode {
    pub const fn new(prefix: u8, map: u8, byte: u8) -> Opcode {
        Opcode {
            prefix,
            map,
            byte,
            flags: 0,
        }
    }

    const fn plain(byte: u8) -> Opcode {
        Opcode::new(0, 0, byte)
    }

    const fn with(self, flag: u16, on: bool) -> Opcode {
        Opcode {
            flags: self.flags | if on { flag } else { 0 },
            ..self
        }
    }

    const fn has(self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    /// With the W bit.
    pub const fn wide(self, on: bool) -> Opcode {
        self.with(WIDE, on)
    }

    pub const fn vex(self, on: bool) -> Opcode {
        self.with(VEX, on)
    }

    pub const fn evex(self, on: bool) -> Opcode {
        self.with(EVEX | VEX, on)
    }

    /// On vector registers of this many bytes.
    pub const fn on_bytes(self, size: u32) -> Opcode {
        self.with(LONG | VEX, size == 32)
            .with(LONGEST | EVEX | VEX, size == 64)
    }

    pub const fn masked(self) -> Opcode {
        self.with(MASKED, true)
    }

    /// On a scalar or 512 bits, in registers, with the rounding of the mode's low two bits.
    pub const fn rounding(self, mode: u8) -> Opcode {
        self.evex(true)
            .with(ROUNDING, true)
            .with(LONG, mode & 1 != 0)
            .with(LONGEST, mode & 2 != 0)
    }

    /// Its r/m operand is a byte.
    pub const fn byte_rm(self, on: bool) -> Opcode {
        self.with(BYTE_RM, on)
    }

    pub const fn locked(self) -> Opcode {
        self.with(LOCK, true)
    }

    /// An integer instruction for operands of `size` bytes. Its form for bytes has the low bit
    /// clear.
    pub const fn sized(self, size: u32) -> Opcode {
        match size {
            1 => Opcode {
                byte: self.byte & !1,
                ..self
            }
            .with(BYTE_REG | BYTE_RM, true),
            2 => Opcode {
                prefix: 0x66,
                ..self
            },
            _ => self.wide(size == 8),
        }
    }

    /// A scalar floating-point instruction in the 0F map.
    pub const fn scalar(byte: u8, double: bool) -> Opcode {
        Opcode::new(if double { 0xF2 } else { 0xF3 }, 1, byte)
    }

    /// Loads `ty`, extending a small integer to 32 bits.
    pub const fn load(ty: MemTy, vex: bool) -> Opcode {
        match ty {
            MemTy::I8 => MOVSX_8,
            MemTy::U8 => MOVZX_8,
            MemTy::I16 => MOVSX_16,
            MemTy::U16 => MOVZX_16,
            MemTy::I32 => MOV,
            MemTy::I64 | MemTy::Ref | MemTy::Byref => MOV.wide(true),
            MemTy::F32 => Opcode::scalar(0x10, false).vex(vex),
            MemTy::F64 => Opcode::scalar(0x10, true).vex(vex),
            MemTy::V128 => MOVUPS.vex(vex),
            MemTy::V256 => MOVUPS.on_bytes(32),
            MemTy::V512 => MOVUPS.on_bytes(64).with(WHOLE_VECTOR, true),
        }
    }

    pub fn store(ty: MemTy, vex: bool) -> Opcode {
        if ty.ty().is_int() {
            MOV_STORE.sized(ty.size())
        } else {
            Opcode {
                byte: 0x11,
                ..Opcode::load(ty, vex)
            }
        }
    }
}

pub const MOV: Opcode = Opcode::plain(0x8B);
pub const MOV_STORE: Opcode = Opcode::plain(0x89);
pub const MOV_IMM: Opcode = Opcode::plain(0xC7);
pub const MOVZX_8: Opcode = Opcode::new(0, 1, 0xB6).with(BYTE_RM, true);
pub const MOVZX_16: Opcode = Opcode::new(0, 1, 0xB7);
pub const MOVSX_8: Opcode = Opcode::new(0, 1, 0xBE).with(BYTE_RM, true);
pub const MOVSX_16: Opcode = Opcode::new(0, 1, 0xBF);
pub const MOVSXD: Opcode = Opcode::plain(0x63).wide(true);
pub const LEA: Opcode = Opcode::plain(0x8D);
pub const TEST: Opcode = Opcode::plain(0x85);
pub const XCHG: Opcode = Opcode::plain(0x87);
pub const XADD: Opcode = Opcode::new(0, 1, 0xC1).locked();
pub const CMPXCHG: Opcode = Opcode::new(0, 1, 0xB1).locked();
pub const IMUL: Opcode = Opcode::new(0, 1, 0xAF);
pub const IMUL_IMM: Opcode = Opcode::plain(0x69);
pub const IMUL_IMM8: Opcode = Opcode::plain(0x6B);
pub const POPCNT: Opcode = Opcode::new(0xF3, 1, 0xB8);
pub const TZCNT: Opcode = Opcode::new(0xF3, 1, 0xBC);
pub const LZCNT: Opcode = Opcode::new(0xF3, 1, 0xBD);
pub const BT: Opcode = Opcode::new(0, 1, 0xA3);
pub const ANDN: Opcode = Opcode::new(0, 2, 0xF2).vex(true);
pub const SHLX: Opcode = Opcode::new(0x66, 2, 0xF7).vex(true);
pub const SARX: Opcode = Opcode::new(0xF3, 2, 0xF7).vex(true);
pub const SHRX: Opcode = Opcode::new(0xF2, 2, 0xF7).vex(true);
pub const MOVUPS: Opcode = Opcode::new(0, 1, 0x10);
pub const MOVAPS: Opcode = Opcode::new(0, 1, 0x28);
pub const ANDPS: Opcode = Opcode::new(0, 1, 0x54);
pub const XORPS: Opcode = Opcode::new(0, 1, 0x57);
pub const PCMPEQD: Opcode = Opcode::new(0x66, 1, 0x76);
pub const PSHUFD: Opcode = Opcode::new(0x66, 1, 0x70).vex(true);
pub const TERNLOG: Opcode = Opcode::new(0x66, 3, 0x25);
/// From a mask register to an integer one.
pub const KMOVQ: Opcode = Opcode::new(0xF2, 1, 0x93).vex(true).wide(true);
pub const MOVD_TO_VECTOR: Opcode = Opcode::new(0x66, 1, 0x6E);
pub const MOVD_FROM_VECTOR: Opcode = Opcode::new(0x66, 1, 0x7E);

// These keep part of the operation in the ModRM byte's register field.
pub const ALU_IMM: Opcode = Opcode::plain(0x81);
pub const ALU_IMM8: Opcode = Opcode::plain(0x83);
pub const SHIFT_IMM: Opcode = Opcode::plain(0xC1);
pub const SHIFT_ONE: Opcode = Opcode::plain(0xD1);
pub const SHIFT_CL: Opcode = Opcode::plain(0xD3);
/// `test`, `not`, `neg`, and the multiplications and divisions of `rax`.
pub const GROUP_3: Opcode = Opcode::plain(0xF7);
/// `inc`, `dec`, `call` and `jmp`.
pub const GROUP_5: Opcode = Opcode::plain(0xFF);
/// `bt`, `bts`, `btr` and `btc` with an immediate.
pub const GROUP_8: Opcode = Opcode::new(0, 1, 0xBA);

/// `vpmovm2b` and its kin, for lanes of this many bytes.
pub const fn mask_to_lanes(lane: u8) -> Opcode {
    Opcode::new(0xF3, 2, if lane < 4 { 0x28 } else { 0x38 })
        .wide(matches!(lane, 2 | 8))
        .evex(true)
}

/// `vpmovb2m` and its kin.
pub const fn lanes_to_mask(lane: u8) -> Opcode {
    let reverse = mask_to_lanes(lane);
    Opcode {
        byte: reverse.byte + 1,
        ..reverse
    }
}

pub const fn setcc(condition: u8) -> Opcode {
    Opcode::new(0, 1, 0x90 | condition).with(BYTE_RM, true)
}

pub const fn cmovcc(condition: u8) -> Opcode {
    Opcode::new(0, 1, 0x40 | condition)
}

pub const fn ucomis(double: bool) -> Opcode {
    Opcode::new(if double { 0x66 } else { 0 }, 1, 0x2E)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add = 0,
    Or = 1,
    Sbb = 3,
    And = 4,
    Sub = 5,
    Xor = 6,
    Cmp = 7,
}

impl Alu {
    /// The form `op reg, r/m`.
    pub const fn to_reg(self) -> Opcode {
        Opcode::plain((self as u8) << 3 | 3)
    }

    /// The form `op r/m, reg`.
    pub const fn to_rm(self) -> Opcode {
        Opcode::plain((self as u8) << 3 | 1)
    }
}

/// The ModRM byte's register field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<R> {
    Reg(R),
    Extension(u8),
}

/// The ModRM byte's other operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Reg(Reg),
    /// The index comes with its shift.
    Memory {
        base: Option<Reg>,
        index: Option<(Reg, u8)>,
        offset: i32,
    },
    /// Relative to the next instruction. The displacement is left 0, and is the last thing before
    /// the immediate.
    Relative,
}

impl Operand {
    pub const fn at(base: Reg, offset: i32) -> Operand {
        Operand::Memory {
            base: Some(base),
            index: None,
            offset,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Imm {
    pub value: i32,
    pub size: u8,
}

impl Imm {
    pub const NONE: Imm = Imm { value: 0, size: 0 };

    pub const fn byte(value: i32) -> Imm {
        Imm { value, size: 1 }
    }

    /// For an operation on `size` bytes.
    pub fn sized(value: i32, size: u32) -> Imm {
        Imm {
            value,
            size: size.min(4) as u8,
        }
    }
}

/// Up to eight bytes of an instruction, gathered in a register.
#[derive(Clone, Copy, Default)]
struct Bytes {
    bits: u64,
    length: u8,
}

impl Bytes {
    #[inline]
    fn push(&mut self, byte: u8) {
        self.bits |= u64::from(byte) << (8 * self.length);
        self.length += 1;
    }

    #[inline]
    fn extend<const N: usize>(&mut self, bytes: [u8; N]) {
        bytes.into_iter().for_each(|byte| self.push(byte));
    }

    /// The low `length` bytes of a number.
    fn of(number: i32, length: u8) -> Bytes {
        let bits = u64::from(number as u32);
        Bytes { bits, length }
    }

    /// One store of a whole word is quicker than a copy of any length.
    #[inline]
    fn append_to(self, out: &mut Vec<u8>) {
        let end = out.len() + usize::from(self.length);
        out.extend_from_slice(&self.bits.to_le_bytes());
        out.truncate(end);
    }
}

/// `extra` is the further register that a VEX prefix can name.
#[inline]
pub fn encode(
    out: &mut Vec<u8>,
    code: Opcode,
    field: Field<Reg>,
    extra: Option<Reg>,
    rm: Operand,
    imm: Imm,
) {
    let is_plain = code.flags & !WIDE == 0 && code.prefix == 0 && code.map == 0 && imm.size == 0;
    let reg = match field {
        Field::Reg(reg) => reg,
        Field::Extension(extension) => Reg::int(extension),
    };
    let wide = code.has(WIDE);
    match rm {
        Operand::Memory {
            base: Some(base),
            index: None,
            offset,
        } if is_plain => encode_plain_memory(out, code.byte, wide, reg, base, offset),
        Operand::Reg(other) if is_plain => encode_plain_registers(out, code.byte, wide, reg, other),
        _ => encode_any(out, code, field, extra, rm, imm),
    }
}

// Most instructions have one of these two forms, for which the compiler leaves out all other cases.

#[inline(never)]
fn encode_plain_memory(out: &mut Vec<u8>, byte: u8, wide: bool, reg: Reg, base: Reg, offset: i32) {
    let code = Opcode::plain(byte).wide(wide);
    assemble(
        out,
        code,
        Field::Reg(reg),
        None,
        Operand::at(base, offset),
        Imm::NONE,
    );
}

#[inline(never)]
fn encode_plain_registers(out: &mut Vec<u8>, byte: u8, wide: bool, reg: Reg, other: Reg) {
    let code = Opcode::plain(byte).wide(wide);
    assemble(
        out,
        code,
        Field::Reg(reg),
        None,
        Operand::Reg(other),
        Imm::NONE,
    );
}

#[inline(never)]
fn encode_any(
    out: &mut Vec<u8>,
    code: Opcode,
    field: Field<Reg>,
    extra: Option<Reg>,
    rm: Operand,
    imm: Imm,
) {
    assemble(out, code, field, extra, rm, imm);
}

#[inline(always)]
fn assemble(
    out: &mut Vec<u8>,
    code: Opcode,
    field: Field<Reg>,
    extra: Option<Reg>,
    rm: Operand,
    imm: Imm,
) {
    let (reg, byte_reg) = match field {
        Field::Reg(reg) => (reg.number(), code.has(BYTE_REG)),
        Field::Extension(extension) => (extension, false),
    };
    let (x, b) = match rm {
        Operand::Reg(reg) => (0, reg.number() >> 3),
        Operand::Memory { base, index, .. } => (
            index.map_or(0, |(index, _)| index.number() >> 3),
            base.map_or(0, |base| base.number() >> 3),
        ),
        Operand::Relative => (0, 0),
    };
    let w = u8::from(code.has(WIDE));
    let rxb = (reg >> 3) << 2 | x << 1 | b;
    let mut head = Bytes::default();
    if code.has(VEX) {
        head = vex_prefix(code, rxb, extra);
    } else {
        if code.has(LOCK) {
            head.push(0xF0);
        }
        if code.prefix != 0 {
            head.push(code.prefix);
        }
        // Without a REX prefix, byte registers 4 to 7 would be ah, ch, dh and bh.
        let byte_rm = code.has(BYTE_RM) && matches!(rm, Operand::Reg(reg) if reg.number() >= 4);
        if w | rxb != 0 || byte_rm || (byte_reg && reg >= 4) {
            head.push(0x40 | w << 3 | rxb);
        }
        match code.map {
            0 => {}
            1 => head.push(0x0F),
            2 => head.extend([0x0F, 0x38]),
            _ => head.extend([0x0F, 0x3A]),
        }
    }
    head.push(code.byte);
    let displacement = modrm(&mut head, (reg & 7) << 3, rm, code);
    head.append_to(out);
    if displacement.length != 0 {
        displacement.append_to(out);
    }
    if imm.size != 0 {
        Bytes::of(imm.value, imm.size).append_to(out);
    }
}

/// Or the EVEX one. `rxb` has the high bits of the three registers that ModRM and SIB name.
fn vex_prefix(code: Opcode, rxb: u8, extra: Option<Reg>) -> Bytes {
    let w = u8::from(code.has(WIDE));
    let pp = match code.prefix {
        0x66 => 1,
        0xF3 => 2,
        0xF2 => 3,
        _ => 0,
    };
    let tail = (!extra.map_or(0, Reg::number) & 15) << 3 | u8::from(code.has(LONG)) << 2 | pp;
    let mut prefix = Bytes::default();
    if code.has(EVEX) {
        prefix.extend([
            0x62,
            (!rxb & 7) << 5 | 0x10 | code.map,
            w << 7 | tail | 4,
            u8::from(code.has(LONGEST)) << 6
                | u8::from(code.has(LONG)) << 5
                | u8::from(code.has(ROUNDING)) << 4
                | 8
                | u8::from(code.has(MASKED)),
        ]);
    } else if w | rxb & 3 == 0 && code.map == 1 {
        prefix.extend([0xC5, (!rxb & 4) << 5 | tail]);
    } else {
        prefix.extend([0xC4, (!rxb & 7) << 5 | code.map, w << 7 | tail]);
    }
    prefix
}

/// Adds the ModRM byte and any SIB byte, and gives the displacement.
#[inline(always)]
fn modrm(head: &mut Bytes, reg: u8, rm: Operand, code: Opcode) -> Bytes {
    const SIB: u8 = 4;
    const NO_INDEX: u8 = 4 << 3;
    const NO_BASE: u8 = 5;
    const EVEX_UNIT: i32 = 64;
    let Operand::Memory {
        base,
        index,
        offset,
    } = rm
    else {
        let Operand::Reg(other) = rm else {
            head.push(reg | NO_BASE);
            return Bytes::of(0, 4);
        };
        head.push(0xC0 | reg | other.number() & 7);
        return Bytes::default();
    };
    let index = index.map(|(index, shift)| shift << 6 | (index.number() & 7) << 3);
    let Some(base) = base.map(|base| base.number() & 7) else {
        head.extend([reg | SIB, index.unwrap_or(NO_INDEX) | NO_BASE]);
        return Bytes::of(offset, 4);
    };
    // With EVEX, a short displacement counts in operands, whose size is known only for whole vectors.
    let short = if !code.has(EVEX) {
        i8::try_from(offset).ok()
    } else if code.has(WHOLE_VECTOR) && offset % EVEX_UNIT == 0 {
        i8::try_from(offset / EVEX_UNIT).ok()
    } else {
        (offset == 0).then_some(0)
    };
    let (mode, displacement) = match short {
        Some(0) if base != NO_BASE => (0, Bytes::default()),
        Some(short) => (0x40, Bytes::of(short.into(), 1)),
        None => (0x80, Bytes::of(offset, 4)),
    };
    if index.is_some() || base == SIB {
        head.extend([mode | reg | SIB, index.unwrap_or(NO_INDEX) | base]);
    } else {
        head.push(mode | reg | base);
    }
    displacement
}

/// `op r/m, imm` in its shortest form: the opcode and the immediate.
pub fn alu_imm(size: u32, value: i32) -> (Opcode, Imm) {
    match i8::try_from(value) {
        Ok(_) if size > 1 => (ALU_IMM8.sized(size), Imm::byte(value)),
        _ => (ALU_IMM.sized(size), Imm::sized(value, size)),
    }
}

/// An instruction that has its register in the opcode's low bits.
pub fn encode_short(out: &mut Vec<u8>, escape: bool, byte: u8, reg: Reg, wide: bool) {
    let rex = u8::from(wide) << 3 | reg.number() >> 3;
    out.extend((rex != 0).then_some(0x40 | rex));
    out.extend(escape.then_some(0x0F));
    out.push(byte | reg.number() & 7);
}

/// Loads a 64-bit constant in the shortest way that leaves the flags alone.
pub fn encode_constant(out: &mut Vec<u8>, reg: Reg, value: i64) {
    if let Ok(low) = u32::try_from(value) {
        encode_short(out, false, 0xB8, reg, false);
        out.extend(low.to_le_bytes());
    } else if let Ok(low) = i32::try_from(value) {
        encode(
            out,
            MOV_IMM.wide(true),
            Field::Extension(0),
            None,
            Operand::Reg(reg),
            Imm::sized(low, 8),
        );
    } else {
        encode_short(out, false, 0xB8, reg, true);
        out.extend(value.to_le_bytes());
    }
}

/// Instructions that do nothing, of `size` bytes in all.
pub fn nops(size: u32) -> impl Iterator<Item = &'static [u8]> {
    const BY_SIZE: [&[u8]; 9] = [
        &[0x90],
        &[0x66, 0x90],
        &[0x0F, 0x1F, 0x00],
        &[0x0F, 0x1F, 0x40, 0],
        &[0x0F, 0x1F, 0x44, 0, 0],
        &[0x66, 0x0F, 0x1F, 0x44, 0, 0],
        &[0x0F, 0x1F, 0x80, 0, 0, 0, 0],
        &[0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
        &[0x66, 0x0F, 0x1F, 0x84, 0, 0, 0, 0, 0],
    ];
    (0..size as usize)
        .rev()
        .step_by(BY_SIZE.len())
        .map(|left| BY_SIZE[left.min(BY_SIZE.len() - 1)])
}

#[cfg(test)]
#[path = "encode_tests.rs"]
mod tests;
