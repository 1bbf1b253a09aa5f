//! The types of values, and of memory accesses.

use std::rc::Rc;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// The instruction defines nothing.
    Void,
    I32,
    /// Also native integers and unmanaged pointers.
    I64,
    F32,
    F64,
    /// Null, or the start of an object.
    Ref,
    /// A pointer into an object, or to anywhere outside the GC heap.
    Byref,
    V128,
    V256,
    V512,
}

impl Ty {
    pub fn size(self) -> u32 {
        match self {
            Ty::Void => 0,
            Ty::I32 | Ty::F32 => 4,
            Ty::I64 | Ty::F64 | Ty::Ref | Ty::Byref => 8,
            Ty::V128 => 16,
            Ty::V256 => 32,
            Ty::V512 => 64,
        }
    }

    pub fn is_gc(self) -> bool {
        matches!(self, Ty::Ref | Ty::Byref)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Ty::F32 | Ty::F64)
    }

    pub fn is_vector(self) -> bool {
        matches!(self, Ty::V128 | Ty::V256 | Ty::V512)
    }

    /// Whether the value lives in an integer register.
    pub fn is_int(self) -> bool {
        matches!(self, Ty::I32 | Ty::I64 | Ty::Ref | Ty::Byref)
    }
}

/// The type of a memory access. Loads of small integers extend to `I32`; stores take the low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemTy {
    I8,
    U8,
    I16,
    U16,
    I32,
    I64,
    F32,
    F64,
    Ref,
    Byref,
    V128,
    V256,
    V512,
}

impl MemTy {
    /// The type of the value that a load gives.
    pub fn ty(self) -> Ty {
        match self {
            MemTy::I8 | MemTy::U8 | MemTy::I16 | MemTy::U16 | MemTy::I32 => Ty::I32,
            MemTy::I64 => Ty::I64,
            MemTy::F32 => Ty::F32,
            MemTy::F64 => Ty::F64,
            MemTy::Ref => Ty::Ref,
            MemTy::Byref => Ty::Byref,
            MemTy::V128 => Ty::V128,
            MemTy::V256 => Ty::V256,
            MemTy::V512 => Ty::V512,
        }
    }

    /// The access that holds a whole value of `ty`.
    pub fn of(ty: Ty) -> MemTy {
        match ty {
            Ty::Void => panic!("void has no representation in memory"),
            Ty::I32 => MemTy::I32,
            Ty::I64 => MemTy::I64,
            Ty::F32 => MemTy::F32,
            Ty::F64 => MemTy::F64,
            Ty::Ref => MemTy::Ref,
            Ty::Byref => MemTy::Byref,
            Ty::V128 => MemTy::V128,
            Ty::V256 => MemTy::V256,
            Ty::V512 => MemTy::V512,
        }
    }

    /// The unsigned integer access of 1, 2, 4 or 8 bytes.
    pub fn int(size: u32) -> MemTy {
        match size {
            1 => MemTy::U8,
            2 => MemTy::U16,
            4 => MemTy::I32,
            8 => MemTy::I64,
            _ => panic!("no integer has {size} bytes"),
        }
    }

    /// Accesses of one kind that cover `size` bytes, with their offsets. The last may overlap the
    /// one before.
    pub fn covering(size: u32, widest: u32) -> impl Iterator<Item = (u32, MemTy)> {
        let width = widest.min(1 << size.ilog2());
        let ty = match width {
            32 => MemTy::V256,
            16 => MemTy::V128,
            _ => MemTy::int(width),
        };
        (0..size)
            .step_by(ty.size() as usize)
            .map(move |offset| (offset.min(size - ty.size()), ty))
    }

    pub fn size(self) -> u32 {
        match self {
            MemTy::I8 | MemTy::U8 => 1,
            MemTy::I16 | MemTy::U16 => 2,
            _ => self.ty().size(),
        }
    }

    pub fn is_small(self) -> bool {
        self.size() < 4
    }
}

/// The offsets at which memory holds a `Ref` or a `Byref`, in rising order.
pub type Roots = Rc<[(u32, Ty)]>;

/// The part of a struct that one register carries. The last one may reach past the struct's end,
/// within a word.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub offset: u32,
    pub ty: MemTy,
}
