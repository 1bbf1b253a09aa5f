//! The types of vectors and of their lanes.

use crate::types::MemTy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    pub kind: Kind,
    pub size: u32,
}

impl Lane {
    pub const BYTE: Lane = Lane::unsigned(1);
    pub const SINGLE: Lane = Lane {
        kind: Kind::Float,
        size: 4,
    };

    pub const DOUBLE: Lane = Lane {
        kind: Kind::Float,
        size: 8,
    };

    pub const fn unsigned(size: u32) -> Lane {
        Lane {
            kind: Kind::Unsigned,
            size,
        }
    }

    pub const fn signed(size: u32) -> Lane {
        Lane {
            kind: Kind::Signed,
            size,
        }
    }

    /// The 32-bit and 64-bit integers count as unsigned.
    pub fn of(ty: MemTy) -> Lane {
        let kind = match ty {
            MemTy::I8 | MemTy::I16 => Kind::Signed,
            MemTy::F32 | MemTy::F64 => Kind::Float,
            _ => Kind::Unsigned,
        };
        Lane {
            kind,
            size: ty.size(),
        }
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    pub fn mem(self) -> MemTy {
        match (self.kind, self.size) {
            (Kind::Float, 4) => MemTy::F32,
            (Kind::Float, _) => MemTy::F64,
            (Kind::Signed, 1) => MemTy::I8,
            (Kind::Signed, 2) => MemTy::I16,
            (_, size) => MemTy::int(size),
        }
    }
}

/// A vector type. `Vector3` has 12 bytes, in a register of 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub size: u32,
    pub lane: Lane,
}

impl Shape {
    pub fn count(self) -> u32 {
        self.size / self.lane.size
    }
}
