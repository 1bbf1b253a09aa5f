//! Loads, stores and copies of values of any type.

use std::rc::Rc;

use jit_ee::Helper;

use super::operand::{MISMATCH, Operand};
use super::struct_value::{Hold, StructValue};
use super::{Importer, Result};
use crate::build::Location;
use crate::compilation::Stop;
use crate::ir::{Effects, Fence, MemTy, Op, Slot, Ty, Value};
use crate::runtime::{Layout, Type};

/// A struct with more references than this is copied into the heap by a helper.
const MAX_INLINE_BARRIERS: usize = 4;

impl Importer<'_, '_> {
    pub fn add_slot_for(&mut self, ty: &Type) -> Result<Slot> {
        match ty {
            Type::Void => Err(Stop::Invalid("a variable is void")),
            Type::Scalar(ty) => Ok(self.c.add_slot_of(*ty)),
            Type::Struct(layout) => Ok(self.add_struct_slot(layout)),
        }
    }

    pub fn add_struct_slot(&mut self, layout: &Layout) -> Slot {
        let slot = self.c.add_slot(layout.size, layout.roots.clone());
        self.c.layouts[slot] = Some(layout.class);
        slot
    }

    /// A fresh slot, whose content is yet to be stored.
    pub fn temporary(&mut self, layout: &Rc<Layout>) -> StructValue {
        self.shared.reads.temporary(self.c, layout)
    }

    /// The struct in a place from which it can be read at once.
    pub fn settled(&mut self, value: &StructValue) -> StructValue {
        self.shared.reads.settle(self.c, value)
    }

    /// The same location, to which the program is about to get a pointer.
    pub fn exposed(&mut self, location: Location) -> Location {
        if let Some((slot, _)) = self.c.slot_of(location) {
            self.shared.reads.set_addressable(slot, true);
        }
        location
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
        let location = self.c.slot_location(slot);
        self.store(location, ty, operand)?;
        Ok(location)
    }

    /// The location that the current instruction reaches through a pointer.
    pub fn through(&self, pointer: Value) -> Location {
        Location {
            volatile: self.prefixes.volatile,
            ..Location::at(pointer)
        }
    }

    pub fn load(&mut self, location: Location, ty: &Type) -> Result<Operand> {
        match ty {
            Type::Void => Err(MISMATCH),
            &Type::Scalar(ty) => Ok(self.c.load(location, ty).into()),
            Type::Struct(layout) => {
                let at = Location {
                    volatile: false,
                    ..self.c.checked(location)
                };
                let mut value = self.shared.reads.defer(self.c, at, layout);
                if location.volatile {
                    value = self.copied(&value);
                    self.c.effect(Op::Fence(Fence::Load), &[]);
                }
                Ok(Operand::Struct(value))
            }
        }
    }

    pub fn store(&mut self, location: Location, ty: &Type, operand: Operand) -> Result<()> {
        match (ty, operand) {
            (&Type::Scalar(ty), Operand::Scalar(value, _)) => {
                let value = self.coerce(value, ty.ty())?;
                self.c.store(location, ty, value);
            }
            (Type::Struct(layout), Operand::Struct(value)) if layout.size == value.layout.size => {
                if location.volatile {
                    self.c.effect(Op::Fence(Fence::Store), &[]);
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
        let (to, from, layout) = (self.c.checked(to), value.at(), &value.layout);
        let to_slot = self.c.slot_of(to);
        if let (Some((slot, at)), Some((from_slot, from_at))) = (to_slot, self.c.slot_of(from))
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
            self.c.copy_bytes(to, from, layout.size, !roots.is_empty());
        } else if roots.len() <= MAX_INLINE_BARRIERS {
            let mut done = 0;
            for &(offset, _) in roots {
                self.c
                    .copy_bytes(to.plus(done), from.plus(done), offset - done, false);
                let reference = self.c.load(from.plus(offset), MemTy::Ref);
                self.c.store(to.plus(offset), MemTy::Ref, reference);
                done = offset + 8;
            }
            self.c
                .copy_bytes(to.plus(done), from.plus(done), layout.size - done, false);
        } else {
            // The helper takes the source's address, which a variable is better off without.
            let from = if self.c.optimize && self.c.slot_of(from).is_some() {
                self.owned(value).at()
            } else {
                from
            };
            let args = [
                self.c.address_of(to),
                self.c.address_of(from),
                self.c.long(layout.size.into()),
            ];
            self.c
                .call_helper(Helper::BULK_WRITEBARRIER, &args, Ty::Void, Effects::Any);
        }
    }

    pub fn store_zero(&mut self, location: Location, ty: &Type) {
        if let &Type::Scalar(ty) = ty {
            let zero = self.c.zero(ty.ty());
            self.c.store(location, ty, zero);
        } else {
            let location = self.c.checked(location);
            if location.volatile {
                self.c.effect(Op::Fence(Fence::Store), &[]);
            }
            self.c.zero_bytes(location, ty.size());
        }
    }

    /// `cpblk`, or with `fill` `initblk`.
    pub fn block_operation(&mut self, fill: bool) -> Result<()> {
        let size = self.pop_value()?;
        let source = if fill {
            self.pop_as(Ty::I32)?
        } else {
            self.pop_pointer()?
        };
        let to = self.pop_pointer()?;
        let size = if self.c.ty(size).is_int() {
            self.c.widen(size, false)
        } else {
            return Err(MISMATCH);
        };
        let small = self
            .c
            .function
            .as_const(size)
            .filter(|size| (1..=Op::MAX_BLOCK.into()).contains(size));
        let zeroes = fill && self.c.function.as_const(source) == Some(0);
        if self.prefixes.volatile {
            self.c.effect(Op::Fence(Fence::Full), &[]);
        }
        match small {
            Some(size) if zeroes || !fill => {
                let to = self.c.checked(Location::at(to));
                if fill {
                    self.c.zero_bytes(to, size as u32);
                } else {
                    let from = self.c.checked(Location::at(source));
                    self.c.copy_bytes(to, from, size as u32, false);
                }
            }
            _ if zeroes => {
                _ = self
                    .c
                    .call_helper(Helper::MEMZERO, &[to, size], Ty::Void, Effects::Any)
            }
            _ => {
                _ = self.c.call_helper(
                    if fill { Helper::MEMSET } else { Helper::MEMCPY },
                    &[to, source, size],
                    Ty::Void,
                    Effects::Any,
                )
            }
        }
        if self.prefixes.volatile {
            self.c.effect(Op::Fence(Fence::Load), &[]);
        }
        Ok(())
    }
}
