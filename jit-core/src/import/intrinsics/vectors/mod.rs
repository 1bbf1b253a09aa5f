//! Vector and hardware intrinsics.
//!
//! To the rest of the importer a vector is a struct like any other. An expansion loads its operands
//! into values, applies [`Machine`] instructions, and stores the result in a temporary, which
//! promotion turns back into a value.
//!
//! [`platform`] maps the methods of one instruction set straight to the rows of its [`table`].
//! [`portable`] expands `Vector64` to `Vector256`, `Vector<T>` and `Vector2` to `Vector4`, from
//! [`arithmetic`] and [`lanes`]. A portable method that is not expanded has a body that works, and
//! which is mostly made of ones that are.

mod arithmetic;
mod halves;
mod lanes;
mod platform;
mod portable;
mod table;

use jit_ee::{ClassHandle, CorInfoType};
use smallvec::SmallVec;

pub use self::platform::is_out_of_scope;
use self::table::{Row, Use};
use crate::build::Location;
use crate::compilation::Compilation;
use crate::import::Importer;
use crate::import::calls::Site;
use crate::import::operand::Operand;
use crate::import::struct_value::{Hold, StructValue};
use crate::ir::{Base, Machine, MemTy, Op, Place, Ty, Value};
use crate::runtime::Type;
use crate::target::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Lane {
    kind: Kind,
    size: u32,
}

impl Lane {
    const BYTE: Lane = Lane::unsigned(1);
    const SINGLE: Lane = Lane {
        kind: Kind::Float,
        size: 4,
    };

    const fn unsigned(size: u32) -> Lane {
        Lane {
            kind: Kind::Unsigned,
            size,
        }
    }

    const fn signed(size: u32) -> Lane {
        Lane {
            kind: Kind::Signed,
            size,
        }
    }

    /// The 32-bit and 64-bit integers count as unsigned.
    fn of(ty: MemTy) -> Lane {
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

    fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    fn mem(self) -> MemTy {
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
struct Shape {
    size: u32,
    lane: Lane,
}

impl Shape {
    fn count(self) -> u32 {
        self.size / self.lane.size
    }
}

/// Emits instructions on vectors of one shape. Each method gives nothing if the target has no good
/// way to do it; what it has emitted by then is dead.
struct Vectors<'c, 'a> {
    c: &'c mut Compilation<'a>,
    shape: Shape,
}

impl<'a> Vectors<'_, 'a> {
    fn is_x64(&self) -> bool {
        self.c.target.arch == Arch::X64
    }

    fn ty(&self) -> Ty {
        match self.shape.size {
            8 if !self.is_x64() => Ty::F64,
            32 => Ty::V256,
            _ => Ty::V128,
        }
    }

    fn with(&mut self, lane: Lane) -> Vectors<'_, 'a> {
        Vectors {
            c: self.c,
            shape: Shape { lane, ..self.shape },
        }
    }

    fn sized(&mut self, size: u32) -> Vectors<'_, 'a> {
        Vectors {
            c: self.c,
            shape: Shape { size, ..self.shape },
        }
    }

    fn reinterpret(&mut self, value: Value, ty: Ty) -> Value {
        match self.c.function.op(value) {
            _ if self.c.ty(value) == ty => value,
            Op::Const(bits) if ty.size() >= 8 && self.c.ty(value).size() >= 8 => {
                self.c.function.constant(ty, bits)
            }
            _ => self.c.emit(Op::Machine(Machine::REINTERPRET), ty, &[value]),
        }
    }

    fn apply(&mut self, row: &Row, args: &[Value], imm: Option<u8>, ty: Ty) -> Option<Value> {
        let widest = args
            .iter()
            .map(|&arg| self.c.ty(arg).size())
            .fold(ty.size(), u32::max);
        let size = if self.is_x64() {
            widest
        } else {
            self.ty().size()
        };
        let machine = row.encode(
            self.c.target.arch,
            Use {
                lane: self.shape.lane,
                size,
                imm,
            },
        )?;
        let args: SmallVec<[Value; 3]> = match row.form {
            "swapped" => [args[1], args[0]][..].into(),
            "twice" => [args[0], args[0]][..].into(),
            _ => args.into(),
        };
        Some(self.c.emit(Op::Machine(machine), ty, &args))
    }

    /// The table's instruction of this name, for the shape's lanes.
    fn named(&mut self, name: &str, args: &[Value], imm: Option<u8>, ty: Ty) -> Option<Value> {
        let fits = |row: &&Row| {
            let has_imm = row.operands.contains('i');
            has_imm == imm.is_some()
                && row.operands.len() == args.len() + usize::from(has_imm)
                && row.has(self.shape.lane)
        };
        self.apply(
            table::rows(self.c.target.arch, name).iter().find(fits)?,
            args,
            imm,
            ty,
        )
    }

    fn op(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        self.named(name, args, None, self.ty())
    }

    fn op_with(&mut self, name: &str, args: &[Value], imm: u32) -> Option<Value> {
        self.named(name, args, Some(imm as u8), self.ty())
    }

    /// Reads exactly the shape's bytes.
    fn load(&mut self, at: Location) -> Option<Value> {
        let ty = self.ty();
        if self.shape.size >= 16 {
            return Some(self.c.load(at, MemTy::of(ty)));
        }
        let low = self.c.load(at, MemTy::F64);
        let vector = self.reinterpret(low, ty);
        if self.shape.size == 8 {
            return Some(vector);
        }
        let third = self.c.load(at.plus(8), MemTy::F32);
        self.with(Lane::SINGLE)
            .sized(16)
            .with_element(vector, 2, third)
    }

    fn store(&mut self, at: Location, vector: Value) -> Option<()> {
        if self.shape.size >= 16 {
            self.c.store(at, MemTy::of(self.ty()), vector);
            return Some(());
        }
        let third = if self.shape.size == 12 {
            Some(self.with(Lane::SINGLE).sized(16).element(vector, 2)?)
        } else {
            None
        };
        let low = self.reinterpret(vector, Ty::F64);
        self.c.store(at, MemTy::F64, low);
        third
            .into_iter()
            .for_each(|third| self.c.store(at.plus(8), MemTy::F32, third));
        Some(())
    }
}

impl<'a> Compilation<'a> {
    fn lanes(&mut self, lane: MemTy) -> Option<Vectors<'_, 'a>> {
        let is_offered = self.target.arch != Arch::X64 || self.target.avx2;
        is_offered.then_some(Vectors {
            c: self,
            shape: Shape {
                size: 16,
                lane: Lane::of(lane),
            },
        })
    }

    /// The 16-byte vector with these lanes, if the target can make it in registers.
    pub fn vector_of(&mut self, lane: MemTy, scalars: &[Value]) -> Option<Value> {
        self.lanes(lane)?.gathered(scalars)
    }

    /// The reverse of [`Self::vector_of`].
    pub fn lanes_of(&mut self, vector: Value, lane: MemTy) -> Option<Vec<Value>> {
        let mut lanes = self.lanes(lane)?;
        (0..lanes.shape.count())
            .map(|index| lanes.element(vector, index))
            .collect()
    }
}

/// How far back to look for the store that filled a temporary.
const LOOK_BACK: usize = 48;

/// An argument. A scalar has the shape of one lane.
#[derive(Clone, Copy)]
struct Input {
    value: Value,
    shape: Shape,
    is_vector: bool,
}

impl<'a> Importer<'_, 'a> {
    fn vectors(&mut self, shape: Shape) -> Vectors<'_, 'a> {
        Vectors { c: self.c, shape }
    }

    /// None for a struct that is no vector.
    fn lane_of(&self, class: ClassHandle) -> Option<Lane> {
        let runtime = self.c.runtime;
        match runtime.class_name(class) {
            ("System.Numerics", "Vector2" | "Vector3" | "Vector4" | "Quaternion" | "Plane") => {
                return Some(Lane::SINGLE);
            }
            ("System.Numerics", "Vector`1") => {}
            (
                "System.Runtime.Intrinsics",
                "Vector64`1" | "Vector128`1" | "Vector256`1" | "Vector512`1",
            ) => {}
            _ => return None,
        }
        let element = runtime.get_type_for_primitive_numeric_class(
            runtime.get_type_instantiation_argument(class, 0),
        );
        let kind = match element {
            CorInfoType::FLOAT | CorInfoType::DOUBLE => Kind::Float,
            CorInfoType::BYTE
            | CorInfoType::SHORT
            | CorInfoType::INT
            | CorInfoType::LONG
            | CorInfoType::NATIVEINT => Kind::Signed,
            _ if (CorInfoType::BYTE..=CorInfoType::DOUBLE).contains(&element) => Kind::Unsigned,
            _ => return None,
        };
        Some(Lane {
            kind,
            size: runtime.type_of(element, ClassHandle::NULL).size(),
        })
    }

    /// None also for a vector that does not fit in a register.
    fn class_shape(&self, class: ClassHandle, size: u32) -> Option<Shape> {
        let widest = if self.c.target.arch == Arch::X64 {
            32
        } else {
            16
        };
        Some(Shape {
            size,
            lane: (size <= widest).then(|| self.lane_of(class))??,
        })
    }

    fn shape_of(&self, ty: &Type) -> Option<Shape> {
        let Type::Struct(layout) = ty else {
            return None;
        };
        self.class_shape(layout.class, layout.size)
    }

    pub fn is_vector(&self, ty: &Type) -> bool {
        self.shape_of(ty).is_some()
    }

    /// The value that this block has just stored in a temporary. It shows which operands are
    /// constants.
    fn stored_in(&self, operand: &StructValue, ty: Ty) -> Option<Value> {
        let (slot, offset) = self
            .c
            .slot_of(operand.at())
            .filter(|_| operand.hold == Hold::Owned)?;
        let function = &self.c.function;
        let recent = function.blocks[self.c.block?]
            .insts
            .iter()
            .rev()
            .take(LOOK_BACK);
        let last_write =
            recent
                .map(|&value| &function.insts[value])
                .find(|inst| match inst.op {
                    Op::Store(access, _) => access.place.base == Base::Slot(slot),
                    Op::Copy { to, .. } | Op::Zero { to, .. } => to.base == Base::Slot(slot),
                    op => matches!(op, Op::Call(_)),
                })?;
        let is_whole =
            |place: Place, stored: MemTy| place.offset == offset && stored == MemTy::of(ty);
        matches!(last_write.op, Op::Store(access, _) if is_whole(access.place, access.ty))
            .then(|| last_write.args[0])
    }

    /// None for a struct that is not a vector.
    fn input(&mut self, operand: &Operand, ty: &Type) -> Option<Input> {
        match (self.assignable(operand.clone(), ty).ok()?, ty) {
            (Operand::Scalar(value, _), &Type::Scalar(ty)) => Some(Input {
                value,
                shape: Shape {
                    size: ty.size(),
                    lane: Lane::of(ty),
                },
                is_vector: false,
            }),
            (Operand::Struct(operand), _) => {
                let shape = self.shape_of(ty)?;
                let operand = self.settled(&operand);
                let ty = self.vectors(shape).ty();
                let value = self
                    .stored_in(&operand, ty)
                    .or_else(|| self.vectors(shape).load(operand.at()))?;
                Some(Input {
                    value,
                    shape,
                    is_vector: true,
                })
            }
            _ => None,
        }
    }

    /// The explicit arguments.
    fn inputs(&mut self, site: &Site) -> Option<SmallVec<[Input; 4]>> {
        site.args
            .iter()
            .zip(&site.signature.params)
            .map(|(operand, param)| self.input(operand, &param.ty))
            .collect()
    }

    /// The type of the value that stands for the site's result.
    fn result_type(&mut self, site: &Site) -> Option<Ty> {
        match &site.signature.result {
            Type::Scalar(ty) => Some(ty.ty()),
            other => self.shape_of(other).map(|shape| self.vectors(shape).ty()),
        }
    }

    fn result_operand(&mut self, site: &Site, value: Value) -> Option<Operand> {
        match &site.signature.result {
            Type::Struct(layout) => {
                let (shape, result) = (
                    self.class_shape(layout.class, layout.size)?,
                    self.temporary(layout),
                );
                self.vectors(shape).store(result.at(), value)?;
                Some(Operand::Struct(result))
            }
            ty => self.assignable(value.into(), ty).ok(),
        }
    }
}
