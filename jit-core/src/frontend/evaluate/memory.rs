//! Loads and stores through pointers, block operations, and `localloc`.

use jit_ee::{Helper, method_option};

use super::evaluator::Evaluator;
use crate::frontend::operand::{MISMATCH, Operand};
use crate::ir::{Effects, Fence, InstBuilder, Location, Op, Value};
use crate::simd::{fill_run, widest_access};
use crate::stop::{Result, Stop};
use crate::types::{MemTy, Ty};
use crate::vm::Type;

/// The most stores that an `initblk` of another byte than 0 becomes.
const MAX_FILL_STORES: i64 = 8;

impl Evaluator<'_, '_, '_> {
    pub fn load_indirect(&mut self, ty: &Type) -> Result<Operand> {
        let pointer = self.stack.pop_pointer(self.code)?;
        self.code.load_typed(self.through(pointer), ty)
    }

    pub fn store_indirect(&mut self, ty: &Type) -> Result<()> {
        let value = self.stack.pop()?;
        let pointer = self.stack.pop_pointer(self.code)?;
        // `stind.i` and `stind.ref` are also how IL stores a byref.
        let is_byref = matches!(ty, Type::Scalar(MemTy::Ref | MemTy::I64))
            && self.code.ty(value.value()?) == Ty::Byref;
        self.code.store_typed(
            self.through(pointer),
            if is_byref {
                &Type::Scalar(MemTy::Byref)
            } else {
                ty
            },
            value,
        )
    }

    pub fn allocate_on_stack(&mut self) -> Result<Operand> {
        /// Up to this size, a constant amount outside any loop is part of the frame.
        const MAX_SLOT: i64 = 32;
        let size = self.stack.pop_value()?;
        let size = self.code.widen(size, false);
        let size = self.code.coerce(size, Ty::I64)?;
        if !self.stack.is_empty()
            || self
                .code
                .block()
                .is_some_and(|block| self.code.function.funclet_of(block).is_some())
        {
            return Err(Stop::Invalid(
                "localloc with values on the stack, or in a handler",
            ));
        }
        let zero = self.scope.body().info.options & method_option::INIT_LOCALS != 0;
        self.code.function.contract_mut().forbids_tail_calls = true;
        self.code.guard_frame();
        if let Some(size @ 1..=MAX_SLOT) = self
            .code
            .function
            .as_const(size)
            .filter(|_| self.scope.body().loop_heads.is_empty())
        {
            let slot = self.code.add_slot(size.max(8) as u32, None);
            self.code.function.slots[slot].zeroed = zero;
            self.code.function.slots[slot].is_buffer = true;
            return Ok(self.code.slot_location(slot).address.into());
        }
        Ok(self
            .code
            .emit(Op::StackAlloc { zero }, Ty::I64, &[size])
            .into())
    }

    /// The location that the current instruction reaches through a pointer.
    pub fn through(&self, pointer: Value) -> Location {
        Location {
            volatile: self.cursor.prefixes().volatile,
            ..Location::at(pointer)
        }
    }

    /// `cpblk`, or with `fill` `initblk`.
    pub fn block_operation(&mut self, fill: bool) -> Result<()> {
        let size = self.stack.pop_value()?;
        let source = if fill {
            self.stack.pop_as(self.code, Ty::I32)?
        } else {
            self.stack.pop_pointer(self.code)?
        };
        let to = self.stack.pop_pointer(self.code)?;
        let size = if self.code.ty(size).is_int() {
            self.code.widen(size, false)
        } else {
            return Err(MISMATCH);
        };
        let small = self
            .code
            .function
            .as_const(size)
            .filter(|size| (1..=Op::MAX_BLOCK.into()).contains(size));
        let target = self.code.target();
        let zeroes = fill && self.code.function.as_const(source) == Some(0);
        if self.cursor.prefixes().volatile {
            self.code.effect(Op::Fence(Fence::Full), &[]);
        }
        match small {
            Some(size) if zeroes || !fill => {
                let to = self.code.checked(Location::at(to));
                if fill {
                    self.code.zero_bytes(to, size as u32);
                } else {
                    let from = self.code.checked(Location::at(source));
                    self.code.copy_bytes(to, from, size as u32, false);
                }
            }
            Some(size)
                if self.code.optimize()
                    && size <= MAX_FILL_STORES * i64::from(widest_access(target)) =>
            {
                fill_run(
                    self.code,
                    target,
                    size as u32,
                    Location::at(to),
                    MemTy::U8,
                    source,
                );
            }
            _ if zeroes => {
                _ = self
                    .code
                    .call_helper(Helper::MEMZERO, &[to, size], Ty::Void, Effects::Any)
            }
            _ => {
                _ = self.code.call_helper(
                    if fill { Helper::MEMSET } else { Helper::MEMCPY },
                    &[to, source, size],
                    Ty::Void,
                    Effects::Any,
                )
            }
        }
        if self.cursor.prefixes().volatile {
            self.code.effect(Op::Fence(Fence::Load), &[]);
        }
        Ok(())
    }
}
