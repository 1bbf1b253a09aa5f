//! Choosing the target's instructions from its table.

use smallvec::SmallVec;

use super::shape::{Lane, Shape};
use super::table;
use super::table::{Row, Use};
use crate::ir::{Builder, Form, InstBuilder, Location, Machine, Meaning, Op, Value};
use crate::target::{Arch, Target};
use crate::types::{MemTy, Ty};

/// Emits instructions on vectors of one shape. Each method gives nothing if the target has no good
/// way to do it; what it has emitted by then is dead.
pub struct Vectors<'b> {
    pub builder: Builder<'b>,
    pub(super) target: Target,
    pub(super) shape: Shape,
}

impl<'b> Vectors<'b> {
    pub fn new(builder: &'b mut impl InstBuilder, target: Target, shape: Shape) -> Vectors<'b> {
        Vectors {
            builder: builder.straight_line(),
            target,
            shape,
        }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn is_x64(&self) -> bool {
        self.target.arch == Arch::X64
    }

    pub fn ty(&self) -> Ty {
        match self.shape.size {
            8 if !self.is_x64() => Ty::F64,
            32 => Ty::V256,
            64 => Ty::V512,
            _ => Ty::V128,
        }
    }

    pub fn with(&mut self, lane: Lane) -> Vectors<'_> {
        Vectors::new(&mut self.builder, self.target, Shape { lane, ..self.shape })
    }

    pub fn sized(&mut self, size: u32) -> Vectors<'_> {
        Vectors::new(&mut self.builder, self.target, Shape { size, ..self.shape })
    }

    pub fn reinterpret(&mut self, value: Value, ty: Ty) -> Value {
        self.builder
            .emit(Op::Machine(Machine::REINTERPRET), ty, &[value])
    }

    fn encode(&self, row: &Row, args: &[Value], imm: Option<u8>, ty: Ty) -> Option<Machine> {
        let widest = args
            .iter()
            .map(|&arg| self.builder.ty(arg).size())
            .fold(ty.size(), u32::max);
        let size = if self.is_x64() {
            widest
        } else {
            self.ty().size()
        };
        row.encode(
            self.target,
            Use {
                lane: self.shape.lane,
                size,
                imm,
            },
        )
    }

    fn emit(&mut self, row: &Row, machine: Machine, args: &[Value], ty: Ty) -> Value {
        let args: SmallVec<[Value; 4]> = match row.form {
            "swapped" => [args[1], args[0]][..].into(),
            "twice" => [args[0], args[0]][..].into(),
            _ => args.into(),
        };
        self.builder.emit(Op::Machine(machine), ty, &args)
    }

    /// If the row takes no immediate, `imm` is a rounding mode.
    pub fn apply(&mut self, row: &Row, args: &[Value], imm: Option<u8>, ty: Ty) -> Option<Value> {
        let machine = self.encode(row, args, imm, ty)?;
        Some(self.emit(row, machine, args, ty))
    }

    fn find(
        &self,
        name: &str,
        args: &[Value],
        imm: Option<u8>,
        ty: Ty,
    ) -> Option<(&'static Row, Machine)> {
        let fits = |row: &&Row| {
            let has_imm = row.operands.contains('i');
            has_imm == imm.is_some() && row.operands.len() == args.len() + usize::from(has_imm)
        };
        let rows = table::rows(self.target.arch, name).iter().filter(fits);
        rows.filter_map(|row| Some((row, self.encode(row, args, imm, ty)?)))
            .next()
    }

    /// The table's instruction of this name, for the shape's lanes.
    pub fn named(&mut self, name: &str, args: &[Value], imm: Option<u8>, ty: Ty) -> Option<Value> {
        let (row, machine) = self.find(name, args, imm, ty)?;
        Some(self.emit(row, machine, args, ty))
    }

    /// The same, with a meaning that it has only for these operands.
    pub(super) fn meaning(
        &mut self,
        meaning: Meaning,
        name: &str,
        args: &[Value],
        imm: Option<u32>,
        ty: Ty,
    ) -> Option<Value> {
        let (row, machine) = self.find(name, args, imm.map(|imm| imm as u8), ty)?;
        Some(self.emit(row, Machine { meaning, ..machine }, args, ty))
    }

    /// The operands are those of [`Form::Gather`], whose indices have these lanes.
    pub fn gather(&mut self, operands: [Value; 4], indices: Lane, shift: u8) -> Option<Value> {
        let name = if indices.size == 4 {
            "GatherBy32"
        } else {
            "GatherBy64"
        };
        let (row, machine) = self.find(name, &operands, None, self.ty())?;
        let form = Form::Gather { shift };
        Some(self.emit(row, Machine { form, ..machine }, &operands, self.ty()))
    }

    pub fn op(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        self.named(name, args, None, self.ty())
    }

    pub fn op_with(&mut self, name: &str, args: &[Value], imm: u32) -> Option<Value> {
        self.named(name, args, Some(imm as u8), self.ty())
    }

    /// Reads exactly the shape's bytes.
    pub fn load(&mut self, at: Location) -> Option<Value> {
        let ty = self.ty();
        if self.shape.size >= 16 {
            return Some(self.builder.load(at, MemTy::of(ty)));
        }
        let low = self.builder.load(at, MemTy::F64);
        let vector = self.reinterpret(low, ty);
        if self.shape.size == 8 {
            return Some(vector);
        }
        let third = self.builder.load(at.plus(8), MemTy::F32);
        self.with(Lane::SINGLE)
            .sized(16)
            .with_element(vector, 2, third)
    }

    pub fn store(&mut self, at: Location, vector: Value) -> Option<()> {
        if self.shape.size >= 16 {
            self.builder.store(at, MemTy::of(self.ty()), vector);
            return Some(());
        }
        let third = if self.shape.size == 12 {
            Some(self.with(Lane::SINGLE).sized(16).element(vector, 2)?)
        } else {
            None
        };
        let low = self.reinterpret(vector, Ty::F64);
        self.builder.store(at, MemTy::F64, low);
        if let Some(third) = third {
            self.builder.store(at.plus(8), MemTy::F32, third);
        }
        Some(())
    }
}
