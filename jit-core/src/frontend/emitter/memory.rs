//! Loads, stores and copies of values of any type.

use jit_ee::Helper;

use super::state::Emitter;
use crate::frontend::operand::{MISMATCH, Operand};
use crate::frontend::struct_value::{Hold, StructValue, add_struct_slot};
use crate::ir::{Effects, Fence, InstBuilder, Location, Op, Slot};
use crate::stop::{Result, Stop};
use crate::types::{MemTy, Ty};
use crate::vm::Type;

/// A struct with more references than this is copied into the heap by a helper.
const MAX_INLINE_BARRIERS: usize = 4;

impl Emitter<'_> {
    pub fn add_slot_for(&mut self, ty: &Type) -> Result<Slot> {
        match ty {
            Type::Void => Err(Stop::Invalid("a variable is void")),
            Type::Scalar(ty) => Ok(self.add_slot_of(*ty)),
            Type::Struct(layout) => Ok(add_struct_slot(self.function, layout)),
        }
    }

    pub fn copied(&mut self, value: &StructValue) -> StructValue {
        let copy = self.temporary(&value.layout);
        self.copy_struct(copy.at(), value);
        copy
    }

    /// The struct in a slot that the caller may change or hand on.
    pub fn owned(&mut self, value: &StructValue) -> StructValue {
        let value = self.settled(value);
        if value.hold == Hold::Owned {
            value
        } else {
            self.copied(&value)
        }
    }

    /// A place that holds the operand, for a helper that takes an address.
    pub fn spilled(&mut self, operand: Operand, ty: &Type) -> Result<Location> {
        if let Operand::Struct(value) = &operand {
            return Ok(self.owned(value).at());
        }
        let slot = self.add_slot_for(ty)?;
        let location = self.slot_location(slot);
        self.store_typed(location, ty, operand)?;
        Ok(location)
    }

    pub fn load_typed(&mut self, location: Location, ty: &Type) -> Result<Operand> {
        match ty {
            Type::Void => Err(MISMATCH),
            &Type::Scalar(ty) => Ok(self.load(location, ty).into()),
            Type::Struct(layout) => {
                let at = Location {
                    volatile: false,
                    ..self.checked(location)
                };
                let mut value = self.defer(at, layout);
                if location.volatile {
                    value = self.copied(&value);
                    self.effect(Op::Fence(Fence::Load), &[]);
                }
                Ok(Operand::Struct(value))
            }
        }
    }

    pub fn store_typed(&mut self, location: Location, ty: &Type, operand: Operand) -> Result<()> {
        match (ty, operand) {
            (&Type::Scalar(ty), Operand::Scalar(value, _)) => {
                let value = self.coerce(value, ty.ty())?;
                self.store(location, ty, value);
            }
            (Type::Struct(layout), Operand::Struct(value)) if layout.size == value.layout.size => {
                if location.volatile {
                    self.effect(Op::Fence(Fence::Store), &[]);
                }
                self.copy_struct(
                    Location {
                        volatile: false,
                        ..location
                    },
                    &value,
                );
            }
            _ => return Err(MISMATCH),
        }
        Ok(())
    }

    pub fn copy_struct(&mut self, to: Location, value: &StructValue) {
        let value = &self.settled(value);
        let to = self.checked(to);
        let from = value.at();
        let layout = &value.layout;
        let to_slot = self.slot_of(to);
        if let (Some((slot, at)), Some((from_slot, from_at))) = (to_slot, self.slot_of(from))
            && slot == from_slot
            && at.abs_diff(from_at) < layout.size
        {
            if at != from_at {
                let apart = self.copied(value);
                self.copy_struct(to, &apart);
            }
            return;
        }
        let roots = layout.roots();
        // A struct with a byref in it is never in the heap.
        if roots.is_empty()
            || to.off_heap
            || to_slot.is_some()
            || roots.iter().any(|root| root.1 == Ty::Byref)
        {
            self.copy_bytes(to, from, layout.size, !roots.is_empty());
        } else if roots.len() <= MAX_INLINE_BARRIERS {
            let mut done = 0;
            for &(offset, _) in roots {
                self.copy_bytes(to.plus(done), from.plus(done), offset - done, false);
                let reference = self.load(from.plus(offset), MemTy::Ref);
                self.store(to.plus(offset), MemTy::Ref, reference);
                done = offset + 8;
            }
            self.copy_bytes(to.plus(done), from.plus(done), layout.size - done, false);
        } else {
            // The helper takes the source's address, which a variable is better off without.
            let from = if self.optimize() && self.slot_of(from).is_some() {
                self.owned(value).at()
            } else {
                from
            };
            let args = [
                self.address_of(to),
                self.address_of(from),
                self.long(layout.size.into()),
            ];
            self.call_helper(Helper::BULK_WRITEBARRIER, &args, Ty::Void, Effects::Any);
        }
    }

    pub fn store_zero(&mut self, location: Location, ty: &Type) {
        if let &Type::Scalar(ty) = ty {
            let zero = self.zero(ty.ty());
            self.store(location, ty, zero);
        } else {
            let location = self.checked(location);
            if location.volatile {
                self.effect(Op::Fence(Fence::Store), &[]);
            }
            self.zero_bytes(location, ty.size());
        }
    }
}
