//! The registers that have a fixed role, and the places of arguments and results.

use smallvec::SmallVec;

use crate::ir::ArgPlace;
use crate::target::{Arch, Reg};
use crate::types::Ty;
use crate::vm::{Layout, Piece, Runtime, Type};

/// The registers of one target that have a fixed role.
pub struct Convention {
    integer_arguments: &'static [u8],
    integer_results: [u8; 2],
    /// Where the return buffer goes if it is not an ordinary argument. Otherwise the callee
    /// returns it.
    return_buffer: Option<Reg>,
    /// The cell of a virtual stub dispatch call.
    pub dispatch_cell: Reg,
    /// An IL stub's hidden argument.
    pub stub_secret: Reg,
    /// What `CORINFO_HELP_PINVOKE_CALLI` takes: the target and the cookie.
    pub calli_helper: [Reg; 2],
    /// The first argument of a catch or filter funclet.
    pub exception: Reg,
}

const X64: Convention = Convention {
    integer_arguments: &[7, 6, 2, 1, 8, 9],
    integer_results: [0, 2],
    return_buffer: None,
    dispatch_cell: Reg::int(11),
    stub_secret: Reg::int(10),
    calli_helper: [Reg::int(10), Reg::int(11)],
    exception: Reg::int(7),
};

const ARM64: Convention = Convention {
    integer_arguments: &[0, 1, 2, 3, 4, 5, 6, 7],
    integer_results: [0, 1],
    return_buffer: Some(Reg::int(8)),
    dispatch_cell: Reg::int(11),
    stub_secret: Reg::int(12),
    calli_helper: [Reg::int(12), Reg::int(15)],
    exception: Reg::int(0),
};

const VECTOR_ARGUMENTS: u8 = 8;

pub type RegisterPieces = SmallVec<[(Reg, Piece); 4]>;

pub enum StructPassing {
    Registers(RegisterPieces),
    Stack(u32),
    /// The address of a copy is passed.
    Reference(ArgPlace),
}

impl Convention {
    pub fn of(arch: Arch) -> &'static Convention {
        match arch {
            Arch::X64 => &X64,
            Arch::Arm64 => &ARM64,
        }
    }

    pub fn result_register(&self, ty: Ty) -> Reg {
        if ty.is_int() {
            Reg::int(self.integer_results[0])
        } else {
            Reg::vector(0)
        }
    }

    /// Whether a method with a return buffer gives its address back.
    pub fn returns_buffer(&self) -> bool {
        self.return_buffer.is_none()
    }

    /// The registers of a result; nothing if it needs a return buffer.
    pub fn result(&self, runtime: &Runtime, ty: &Type) -> Option<RegisterPieces> {
        match ty {
            Type::Void => Some(SmallVec::new()),
            &Type::Scalar(ty) => Some(SmallVec::from_slice(&[(
                self.result_register(ty.ty()),
                Piece { offset: 0, ty },
            )])),
            Type::Struct(layout) => {
                let mut integers = self.integer_results.into_iter().map(Reg::int);
                let mut vectors = (0..4).map(Reg::vector);
                let pieces = runtime.pieces(layout);
                let next = |&piece: &Piece| {
                    Some((
                        if piece.ty.ty().is_int() {
                            integers.next()
                        } else {
                            vectors.next()
                        }?,
                        piece,
                    ))
                };
                if pieces.is_empty() {
                    None
                } else {
                    pieces.iter().map(next).collect()
                }
            }
        }
    }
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

    pub fn aggregate(&mut self, runtime: &Runtime, layout: &Layout) -> StructPassing {
        let pieces = runtime.pieces(layout);
        if pieces.is_empty() && self.arch == Arch::Arm64 {
            return StructPassing::Reference(self.scalar(Ty::Byref));
        }
        let before = (self.integers, self.vectors);
        match pieces
            .iter()
            .map(|&piece| Some((self.register(piece.ty.ty())?, piece)))
            .collect()
        {
            Some(registers) if !pieces.is_empty() => StructPassing::Registers(registers),
            _ => {
                // System V leaves the registers to later arguments. AAPCS64 does not.
                if self.arch == Arch::X64 {
                    (self.integers, self.vectors) = before;
                }
                StructPassing::Stack(self.stack(layout.size))
            }
        }
    }
}
