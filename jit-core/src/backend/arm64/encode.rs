//! A64 encodings (Arm Architecture Reference Manual, C4.1). Each function gives a word whose
//! register fields are 0:
//!
//! ```text
//!  31            21 20   16 15 14   10 9     5 4     0
//! |     opcode     |   Rm  |  |   Ra  |   Rn  |   Rd  |
//! ```

use smallvec::SmallVec;

use crate::target::Reg;
use crate::types::MemTy;

pub const fn rd(reg: Reg) -> u32 {
    reg.number() as u32
}

pub const fn rn(reg: Reg) -> u32 {
    rd(reg) << 5
}

pub const fn ra(reg: Reg) -> u32 {
    rd(reg) << 10
}

pub const fn rm(reg: Reg) -> u32 {
    rd(reg) << 16
}

/// Selects 64-bit integer registers.
pub const fn sf(wide: bool) -> u32 {
    (wide as u32) << 31
}

/// Selects double precision.
pub const fn ftype(double: bool) -> u32 {
    (double as u32) << 22
}

pub const NOP: u32 = 0xD503_201F;
pub const BRK: u32 = 0xD43E_0000;
pub const RET: u32 = 0xD65F_03C0;
pub const B: u32 = 0x1400_0000;
pub const BL: u32 = 0x9400_0000;
pub const BR: u32 = 0xD61F_0000;
pub const BLR: u32 = 0xD63F_0000;
pub const B_COND: u32 = 0x5400_0000;
pub const CBZ: u32 = 0x3400_0000;
pub const TBZ: u32 = 0x3600_0000;
/// Turns `cbz` into `cbnz`, and `tbz` into `tbnz`.
pub const NONZERO: u32 = 1 << 24;
pub const ADR: u32 = 0x1000_0000;
pub const ADRP: u32 = 0x9000_0000;
pub const DMB_ISH: u32 = 0xD503_3BBF;
pub const DMB_ISHLD: u32 = 0xD503_39BF;

// These take `sf`.
pub const MADD: u32 = 0x1B00_0000;
pub const MSUB: u32 = 0x1B00_8000;
pub const UDIV: u32 = 0x1AC0_0800;
pub const SDIV: u32 = 0x1AC0_0C00;
pub const RBIT: u32 = 0x5AC0_0000;
pub const CLZ: u32 = 0x5AC0_1000;
pub const SMADDL: u32 = 0x9B20_0000;
pub const UMADDL: u32 = 0x9BA0_0000;
pub const SMULH: u32 = 0x9B40_7C00;
pub const UMULH: u32 = 0x9BC0_7C00;

// These take `ftype`, and the conversions `sf` too.
pub const FMUL: u32 = 0x1E20_0800;
pub const FDIV: u32 = 0x1E20_1800;
pub const FADD: u32 = 0x1E20_2800;
pub const FSUB: u32 = 0x1E20_3800;
pub const FMADD: u32 = 0x1F00_0000;
pub const FABS: u32 = 0x1E20_C000;
pub const FNEG: u32 = 0x1E21_4000;
pub const FSQRT: u32 = 0x1E21_C000;
pub const FRINTN: u32 = 0x1E24_4000;
pub const FRINTP: u32 = 0x1E24_C000;
pub const FRINTM: u32 = 0x1E25_4000;
pub const FRINTZ: u32 = 0x1E25_C000;
pub const FCMP: u32 = 0x1E20_2000;
pub const FCMP_ZERO: u32 = 0x1E20_2008;
pub const SCVTF: u32 = 0x1E22_0000;
pub const UCVTF: u32 = 0x1E23_0000;
pub const FCVTZS: u32 = 0x1E38_0000;
pub const FCVTZU: u32 = 0x1E39_0000;
pub const FCVT_WIDEN: u32 = 0x1E22_C000;
pub const FCVT_NARROW: u32 = 0x1E62_4000;

/// `orr v.16b`, which with equal sources is the move.
pub const ORR_VECTOR: u32 = 0x4EA0_1C00;
pub const CNT_8B: u32 = 0x0E20_5800;
pub const ADDV_8B: u32 = 0x0E31_B800;

pub const fn rev(wide: bool) -> u32 {
    if wide { 0xDAC0_0C00 } else { 0x5AC0_0800 }
}

/// The same bits in the other register file.
pub const fn fmov(to_vector: bool, wide: bool) -> u32 {
    0x1E26_0000 | sf(wide) | ftype(wide) | (to_vector as u32) << 16
}

/// A condition on the flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cc(pub u8);

impl Cc {
    pub const EQ: Cc = Cc(0);
    pub const NE: Cc = Cc(1);
    pub const HS: Cc = Cc(2);
    pub const LO: Cc = Cc(3);
    pub const MI: Cc = Cc(4);
    pub const PL: Cc = Cc(5);
    pub const VS: Cc = Cc(6);
    pub const HI: Cc = Cc(8);
    pub const LS: Cc = Cc(9);
    pub const GE: Cc = Cc(10);
    pub const LT: Cc = Cc(11);
    pub const GT: Cc = Cc(12);
    pub const LE: Cc = Cc(13);

    pub const fn negate(self) -> Cc {
        Cc(self.0 ^ 1)
    }
}

/// `cc ? Rn : Rm`, or with `increment` `cc ? Rn : Rm + 1`.
pub const fn csel(wide: bool, cc: Cc, increment: bool) -> u32 {
    0x1A80_0000 | sf(wide) | (cc.0 as u32) << 12 | (increment as u32) << 10
}

/// Compares with a 5-bit immediate if `cc` holds, and otherwise clears the flags.
pub const fn ccmp(wide: bool, imm: u32, cc: Cc) -> u32 {
    0x7A40_0800 | sf(wide) | imm << 16 | (cc.0 as u32) << 12
}

/// The operations that have forms with an immediate and with a shifted register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alu {
    Add,
    Adds,
    Sub,
    Subs,
    And,
    Orr,
    Eor,
    Ands,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shift {
    Lsl,
    Lsr,
    Asr,
    Ror,
}

/// How a register operand of an addition or an address is widened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extend {
    Uxtb = 0,
    Uxth = 1,
    Uxtw = 2,
    Uxtx = 3,
    Sxtw = 6,
}

/// For a logical operation with a register: complements that register.
pub const INVERT: u32 = 1 << 21;

impl Alu {
    pub const fn is_logical(self) -> bool {
        self as u32 >= 4
    }

    const fn opc(self, wide: bool) -> u32 {
        sf(wide) | (self as u32 & 3) << 29
    }

    /// Register 31 is the zero register.
    pub const fn shifted(self, wide: bool, shift: Shift, amount: u32) -> u32 {
        self.opc(wide)
            | if self.is_logical() {
                0x0A00_0000
            } else {
                0x0B00_0000
            }
            | (shift as u32) << 22
            | amount << 10
    }

    pub const fn plain(self, wide: bool) -> u32 {
        self.shifted(wide, Shift::Lsl, 0)
    }

    /// Additions and subtractions only. The shift is at most 4, and register 31 is `sp` except as
    /// `Rm`.
    pub const fn extended(self, wide: bool, extend: Extend, shift: u32) -> u32 {
        self.opc(wide) | 0x0B20_0000 | (extend as u32) << 13 | shift << 10
    }

    /// None if the value does not fit. An addition of a negative value is a subtraction, which sets
    /// the same flags.
    pub fn immediate(self, wide: bool, value: i64) -> Option<u32> {
        if self.is_logical() {
            return bitmask(value, wide).map(|mask| self.opc(wide) | 0x1200_0000 | mask << 10);
        }
        let field = match value.unsigned_abs() {
            low @ ..0x1000 => low as u32,
            high @ 0x1000..0x100_0000 if high % 0x1000 == 0 => 0x1000 | (high >> 12) as u32,
            _ => return None,
        };
        Some((self.opc(wide) ^ u32::from(value < 0) << 30) | 0x1100_0000 | field << 10)
    }
}

/// `N:immr:imms` for a value that repeats one rotated run of ones.
fn bitmask(value: i64, wide: bool) -> Option<u32> {
    let value = if wide {
        value as u64
    } else {
        u64::from(value as u32) * 0x1_0000_0001
    };
    if value == 0 || value == u64::MAX {
        return None;
    }
    // Rotates the start of a run down to bit 0.
    let rotation = (value & value.wrapping_add(1)).trailing_zeros() % 64;
    let rotated = value.rotate_right(rotation);
    let ones = rotated.trailing_ones();
    let period = ones + rotated.leading_zeros();
    (value.rotate_right(period % 64) == value).then(|| {
        u32::from(period == 64) << 12
            | (rotation.wrapping_neg() & (period - 1)) << 6
            | ((2 * period).wrapping_neg() | (ones - 1)) & 0x3F
    })
}

/// Takes `width` bits from `from` on, extends them, and shifts them left by `to`. One of the two
/// positions is 0.
pub const fn bitfield(wide: bool, signed: bool, from: u32, width: u32, to: u32) -> u32 {
    let size = if wide { 64 } else { 32 };
    let opcode = if signed { 0x1300_0000 } else { 0x5300_0000 };
    opcode
        | sf(wide)
        | (wide as u32) << 22
        | ((from + size - to) % size) << 16
        | (from + width - 1) << 10
}

/// With equal sources, a rotation to the right.
pub const fn extr(wide: bool, amount: u32) -> u32 {
    0x1380_0000 | sf(wide) | (wide as u32) << 22 | amount << 10
}

pub const fn shift_by_register(wide: bool, shift: Shift) -> u32 {
    0x1AC0_2000 | sf(wide) | (shift as u32) << 10
}

/// The instructions that load a constant, with `Rd` still to be filled in.
pub fn constant(value: i64) -> SmallVec<[u32; 4]> {
    let wide = value as u64 > u64::from(u32::MAX);
    let halves = || {
        (0..if wide { 4 } else { 2 })
            .map(|index: u32| (index, u32::from((value >> (16 * index)) as u16)))
    };
    let differing = |filler: u32| halves().filter(move |&(_, half)| half != filler);
    let inverted = differing(0xFFFF).count() < differing(0).count();
    let filler = if inverted { 0xFFFF } else { 0 };
    let mut rest = differing(filler);
    let (index, half) = rest.next().unwrap_or((0, filler));
    let first = if inverted { 0x1280_0000 } else { 0x5280_0000 }
        | sf(wide)
        | index << 21
        | (half ^ filler) << 5;
    let keep = |(index, half): (u32, u32)| 0x7280_0000 | sf(wide) | index << 21 | half << 5;
    let words: SmallVec<[u32; 4]> = [first].into_iter().chain(rest.map(keep)).collect();
    match Alu::Orr.immediate(wide, value) {
        Some(orr) if words.len() > 1 => SmallVec::from_slice(&[orr | 31 << 5]),
        _ => words,
    }
}

/// `fmov` of a float that has a 3-bit exponent and a 4-bit fraction.
pub fn float_immediate(bits: i64, double: bool) -> Option<u32> {
    let bits = if double {
        bits as u64
    } else {
        f64::from(f32::from_bits(bits as u32)).to_bits()
    };
    let fits = bits << 16 == 0 && matches!(bits >> 54 & 0x1FF, 0x100 | 0x0FF);
    fits.then(|| {
        0x1E20_1000 | ftype(double) | ((bits >> 63 << 7) as u32 | (bits >> 48) as u32 & 0x7F) << 13
    })
}

/// `movi` or `mvni` that gives both halves of a vector these bits.
pub fn vector_immediate(bits: i64) -> Option<u32> {
    let bits = bits as u64;
    let movi = |invert: u32, mode: u32, byte: u64| {
        0x4F00_0400 | invert << 29 | mode << 12 | (byte as u32 >> 5) << 16 | (byte as u32 & 31) << 5
    };
    let bytes = bits.to_le_bytes();
    if bytes.iter().all(|&byte| byte == 0 || byte == 0xFF) {
        return Some(movi(
            1,
            14,
            bytes
                .iter()
                .rev()
                .fold(0, |mask, &byte| mask << 1 | u64::from(byte & 1)),
        ));
    }
    if bits.rotate_left(8) == bits {
        return Some(movi(0, 14, bits & 0xFF));
    }
    // A lane of 16 or 32 bits with one byte that is not 0, or the complement of one.
    let shapes = [
        (16, 0, 8),
        (16, 8, 10),
        (32, 0, 0),
        (32, 8, 2),
        (32, 16, 4),
        (32, 24, 6),
    ];
    [(0, bits), (1, !bits)]
        .into_iter()
        .find_map(|(invert, bits)| {
            shapes.iter().find_map(|&(width, shift, mode)| {
                let lane = bits & ((1 << width) - 1);
                (bits.rotate_left(width) == bits && lane & !(0xFF << shift) == 0)
                    .then(|| movi(invert, mode, lane >> shift))
            })
        })
}

/// The size, register file and direction of a load or a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer(u32);

impl Transfer {
    /// A base and an offset for an address. The offset has its low 16 bits if it can, which saves one
    /// of the instructions that make the base.
    pub fn split(self, address: u64) -> (i64, i32) {
        let low = i32::from(address as u16);
        let offset = if self.at(low).is_some() { low } else { 0 };
        (address as i64 - i64::from(offset), offset)
    }

    /// `ldrsw`
    pub const LOAD_SIGNED_WORD: Transfer = Transfer(2 << 30 | 2 << 22);

    pub fn store(ty: MemTy) -> Transfer {
        let scale = ty.size().trailing_zeros();
        assert!(scale <= 4, "arm64 has no {ty:?}");
        Transfer((scale & 3) << 30 | u32::from(!ty.ty().is_int()) << 26 | (scale >> 2) << 23)
    }

    pub fn load(ty: MemTy) -> Transfer {
        Transfer(
            Transfer::store(ty).0
                | if matches!(ty, MemTy::I8 | MemTy::I16) {
                    3 << 22
                } else {
                    1 << 22
                },
        )
    }

    fn is_vector(self) -> bool {
        self.0 >> 26 & 1 != 0
    }

    pub fn is_load(self) -> bool {
        self.0 >> 22 & if self.is_vector() { 1 } else { 3 } != 0
    }

    /// The logarithm of its size.
    pub fn scale(self) -> u32 {
        if self.is_vector() && self.0 >> 23 & 1 != 0 {
            4
        } else {
            self.0 >> 30
        }
    }

    /// `[Rn, #offset]`
    pub fn at(self, offset: i32) -> Option<u32> {
        let units = offset >> self.scale();
        if (0..0x1000).contains(&units) && units << self.scale() == offset {
            return Some(0x3900_0000 | self.0 | (units as u32) << 10);
        }
        (-256..256)
            .contains(&offset)
            .then_some(0x3800_0000 | self.0 | (offset as u32 & 0x1FF) << 12)
    }

    /// `[Rn, Rm, extend]`, with `scaled` multiplied by the size.
    pub fn indexed(self, extend: Extend, scaled: bool) -> u32 {
        0x3820_0800 | self.0 | (extend as u32) << 13 | u32::from(scaled) << 12
    }

    /// `[Rn, #offset]!` for a negative offset, and `[Rn], #offset` for another.
    pub fn stepping(self, offset: i32) -> u32 {
        0x3800_0400 | self.0 | (offset as u32 & 0x1FF) << 12 | u32::from(offset < 0) << 11
    }

    /// Of `Rd` and `Ra`, at `[Rn, #offset]`. With `stepping`, as for [`Transfer::stepping`].
    pub fn pair(self, offset: i32, stepping: bool) -> Option<u32> {
        let scale = self.scale();
        let units = offset >> self.scale();
        let opc = match (self.is_vector(), scale) {
            (true, _) => scale - 2,
            (false, 2 | 3) if self.0 >> 23 & 1 == 0 => (scale - 2) * 2,
            _ => return None,
        };
        let mode = if stepping {
            1 + 2 * u32::from(offset < 0)
        } else {
            2
        };
        let word = 0x2800_0000
            | opc << 30
            | self.0 & (1 << 26 | 1 << 22)
            | mode << 23
            | (units as u32 & 0x7F) << 15;
        ((-64..64).contains(&units) && units << scale == offset).then_some(word)
    }
}

// These take the logarithm of their size in the top two bits. `Rm` is the value, or the status of a
// store.
pub const LDAR: u32 = 0x08DF_FC00;
pub const STLR: u32 = 0x089F_FC00;
pub const LDAXR: u32 = 0x085F_FC00;
pub const STLXR: u32 = 0x0800_FC00;
pub const LDADDAL: u32 = 0x38E0_0000;
pub const SWPAL: u32 = 0x38E0_8000;
/// `Rm` has the expected value and gets the old one; `Rd` has the new one.
pub const CASAL: u32 = 0x08E0_FC00;

pub fn sized(code: u32, ty: MemTy) -> u32 {
    code | ty.size().trailing_zeros() << 30
}

#[cfg(test)]
#[path = "encode_tests.rs"]
mod tests;
