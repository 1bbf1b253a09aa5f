//! The machine that code is made for. It is a setting of each compile, not of the build.

/// An instruction set architecture, always under Linux.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X64,
    Arm64,
}

/// The architecture, and the optional instructions that the runtime allows.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub arch: Arch,
    /// x64: SSE3 to SSE4.2, and POPCNT.
    pub sse42: bool,
    /// x64: VEX encodings and 256-bit registers.
    pub avx: bool,
    /// x64: AVX2, BMI1, BMI2, FMA, LZCNT and MOVBE.
    pub avx2: bool,
    /// x64: EVEX encodings and 512-bit registers, with the F, BW, CD, DQ and VL sets.
    pub avx512: bool,
    /// x64: AVX-512's permutations of bytes.
    pub vbmi: bool,
    /// arm64: the atomic instructions of the Large System Extensions.
    pub atomics: bool,
}

impl Target {
    /// The bytes of the largest vector that instructions compute with.
    pub fn widest_vector(self) -> u32 {
        match (self.avx512, self.avx) {
            (true, _) => 64,
            (_, true) => 32,
            _ => 16,
        }
    }
}

/// A machine register: an integer register by its hardware number, or a vector register by its
/// number plus 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(u8);

impl Reg {
    pub const fn int(number: u8) -> Reg {
        Reg(number)
    }

    pub const fn vector(number: u8) -> Reg {
        Reg(32 + number)
    }

    pub const fn from_index(index: usize) -> Reg {
        Reg(index as u8)
    }

    /// A number below 64 that tells all registers apart.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub const fn is_vector(self) -> bool {
        self.0 >= 32
    }

    /// The number that instructions encode.
    pub const fn number(self) -> u8 {
        self.0 & 31
    }
}
