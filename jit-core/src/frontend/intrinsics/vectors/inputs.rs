//! Between the operands of a call and vectors in registers.

use smallvec::SmallVec;

use crate::frontend::intrinsics::expander::Expander;
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::frontend::struct_value::{Hold, StructValue};
use crate::ir::{Access, Base, InstBuilder, Op, Value};
use crate::simd::{Lane, Shape};
use crate::types::{MemTy, Ty};
use crate::vm::Type;

/// How far back to look for the store that filled a temporary.
const LOOK_BACK: usize = 48;

/// An argument. A scalar has the shape of one lane.
#[derive(Clone, Copy)]
pub struct Input {
    pub value: Value,
    pub shape: Shape,
    pub is_vector: bool,
}

impl Expander<'_, '_> {
    /// The value that this block has just stored in a temporary. It shows which operands are
    /// constants.
    pub fn stored_in(&self, operand: &StructValue, offset: u32, ty: MemTy) -> Option<Value> {
        if operand.hold != Hold::Owned {
            return None;
        }
        let (slot, start) = self.code.slot_of(operand.at().plus(offset))?;
        let function = self.code.function();
        let overlaps = |access: Access| {
            let at = access.place.offset;
            access.place.base == Base::Slot(slot)
                && at < start + ty.size() as i32
                && start < at + access.ty.size() as i32
        };
        let recent = function.blocks[self.code.block()?]
            .insts
            .iter()
            .rev()
            .take(LOOK_BACK);
        let last_write =
            recent
                .map(|&value| &function.insts[value])
                .find(|inst| match inst.op {
                    Op::Store(access, _) => overlaps(access),
                    Op::Copy { to, .. } | Op::Zero { to, .. } => to.base == Base::Slot(slot),
                    op => matches!(op, Op::Call(_)),
                })?;
        let is_whole = matches!(last_write.op, Op::Store(access, _) if (access.place.offset, access.ty) == (start, ty));
        is_whole.then(|| last_write.args[0])
    }

    /// None for a struct that is not a vector.
    pub fn input(&mut self, operand: &Operand, ty: &Type) -> Option<Input> {
        match (self.code.assignable(operand.clone(), ty).ok()?, ty) {
            (Operand::Scalar(value, _), &Type::Scalar(ty)) => Some(Input {
                value,
                shape: Shape {
                    size: ty.size(),
                    lane: Lane::of(ty),
                },
                is_vector: false,
            }),
            (Operand::Struct(operand), _) => {
                let shape = self.vector_types().shape_of(ty)?;
                let operand = self.code.settled(&operand);
                let ty = self.vectors(shape).ty();
                let value = self
                    .stored_in(&operand, 0, MemTy::of(ty))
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
    pub fn inputs(&mut self, site: &Site) -> Option<SmallVec<[Input; 4]>> {
        site.args
            .iter()
            .zip(&site.signature.params)
            .map(|(operand, param)| self.input(operand, &param.ty))
            .collect()
    }

    /// The type of the value that stands for the site's result.
    pub fn result_type(&mut self, site: &Site) -> Option<Ty> {
        match &site.signature.result {
            Type::Void => Some(Ty::Void),
            Type::Scalar(ty) => Some(ty.ty()),
            other => self
                .vector_types()
                .shape_of(other)
                .map(|shape| self.vectors(shape).ty()),
        }
    }

    pub fn result_operand(&mut self, site: &Site, value: Value) -> Option<Operand> {
        match &site.signature.result {
            Type::Struct(layout) => {
                let shape = self.vector_types().class_shape(layout.class, layout.size)?;
                let result = self.code.temporary(layout);
                self.vectors(shape).store(result.at(), value)?;
                Some(Operand::Struct(result))
            }
            ty => self.code.assignable(value.into(), ty).ok(),
        }
    }
}
