//! The registers that have a fixed role, and the order in which arguments take the others.

use smallvec::SmallVec;

use crate::target::{Arch, Reg};
use crate::types::{Piece, Ty};

/// The cell of a virtual stub dispatch call, on both targets.
pub const DISPATCH_CELL: Reg = Reg::int(11);

const VECTOR_ARGUMENTS: u8 = 8;

/// The registers of one target that have a fixed role.
pub struct Convention {
    integer_arguments: &'static [u8],
    pub integer_results: [u8; 2],
    /// Where the return buffer goes if it is not an ordinary argument. Otherwise the callee
    /// returns it.
    return_buffer: Option<Reg>,
    /// An IL stub's hidden argument.
    pub stub_secret: Reg,
    /// What `CORINFO_HELP_PINVOKE_CALLI` takes.
    pub native_target: Reg,
    pub native_cookie: Reg,
    /// The first argument of a catch or filter funclet.
    pub exception: Reg,
}

const X64: Convention = Convention {
    integer_arguments: &[7, 6, 2, 1, 8, 9],
    integer_results: [0, 2],
    return_buffer: None,
    stub_secret: Reg::int(10),
    native_target: Reg::int(10),
    native_cookie: Reg::int(11),
    exception: Reg::int(7),
};

const ARM64: Convention = Convention {
    integer_arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
    integer_results: [0, 1],
    return_buffer: Some(Reg::int(8)),
    stub_secret: Reg::int(12),
    native_target: Reg::int(12),
    native_cookie: Reg::int(15),
    exception: Reg::int(0),
};

impl Convention {
    pub fn of(arch: Arch) -> &'static Convention {
        match arch {
            Arch::X64 => &X64,
            Arch::Arm64 => &ARM64,
        }
    }

    /// Whether a method with a return buffer gives its address back.
    pub fn returns_buffer(&self) -> bool {
        self.return_buffer.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgPlace {
    Reg(Reg),
    /// An offset in the stack arguments. For a tail call these are the method's own incoming ones,
    /// which are large enough.
    Stack(u32),
}

pub enum StructPassing {
    /// One for each piece.
    Registers(SmallVec<[Reg; 4]>),
    Stack(u32),
    /// The address of a copy is passed.
    Reference(ArgPlace),
}

/// Hands out the places of one call's arguments, in order.
pub struct Assigner {
    arch: Arch,
    integers: u8,
    vectors: u8,
    pub stack_bytes: u32,
}

impl Assigner {
    pub fn new(arch: Arch) -> Assigner {
        Assigner {
            arch,
            integers: 0,
            vectors: 0,
            stack_bytes: 0,
        }
    }

    fn register(&mut self, ty: Ty) -> Option<Reg> {
        if ty.is_int() {
            let number = *Convention::of(self.arch)
                .integer_arguments
                .get(usize::from(self.integers))?;
            self.integers += 1;
            Some(Reg::int(number))
        } else if self.vectors < VECTOR_ARGUMENTS {
            self.vectors += 1;
            Some(Reg::vector(self.vectors - 1))
        } else {
            None
        }
    }

    fn stack(&mut self, size: u32) -> u32 {
        let offset = self.stack_bytes;
        self.stack_bytes += size.next_multiple_of(8);
        offset
    }

    pub fn scalar(&mut self, ty: Ty) -> ArgPlace {
        self.register(ty)
            .map_or_else(|| ArgPlace::Stack(self.stack(8)), ArgPlace::Reg)
    }

    pub fn return_buffer(&mut self) -> ArgPlace {
        Convention::of(self.arch)
            .return_buffer
            .map_or_else(|| self.scalar(Ty::I64), ArgPlace::Reg)
    }

    pub fn aggregate(&mut self, size: u32, pieces: &[Piece]) -> StructPassing {
        if pieces.is_empty() && self.arch == Arch::Arm64 {
            return StructPassing::Reference(self.scalar(Ty::Byref));
        }
        let before = (self.integers, self.vectors);
        match pieces
            .iter()
            .map(|piece| self.register(piece.ty.ty()))
            .collect()
        {
            Some(registers) if !pieces.is_empty() => StructPassing::Registers(registers),
            _ => {
                // System V leaves the registers to later arguments. AAPCS64 does not.
                if self.arch == Arch::X64 {
                    (self.integers, self.vectors) = before;
                }
                StructPassing::Stack(self.stack(size))
            }
        }
    }
}
