//! The targets, and the ways in which a blob can be wrong.

use std::fmt;

/// The instruction set that a table describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    X64,
    Arm64,
}

impl Arch {
    /// The name of an integer register, by its hardware number.
    pub fn register_name(self, number: u8) -> String {
        const X64: [&str; 8] = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi"];
        match (self, number) {
            (Arch::X64, 0..=7) => X64[usize::from(number)].to_owned(),
            (Arch::X64, _) => format!("r{number}"),
            (Arch::Arm64, 29) => "fp".to_owned(),
            (Arch::Arm64, 30) => "lr".to_owned(),
            (Arch::Arm64, 31) => "sp".to_owned(),
            (Arch::Arm64, _) => format!("x{number}"),
        }
    }

    /// The hardware number of the frame pointer.
    pub fn frame_pointer(self) -> u8 {
        match self {
            Arch::X64 => 5,
            Arch::Arm64 => 29,
        }
    }

    pub fn stack_pointer(self) -> u8 {
        match self {
            Arch::X64 => 4,
            Arch::Arm64 => 31,
        }
    }
}

/// Why a table could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecodeError {
    Truncated,
    Malformed(&'static str),
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DecodeError::Truncated => f.write_str("the table ends too soon"),
            DecodeError::Malformed(what) => write!(f, "malformed table: {what}"),
        }
    }
}

impl std::error::Error for DecodeError {}
