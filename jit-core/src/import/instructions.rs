//! The dispatch over IL instructions, and those that are too small for a file of their own.

use jit_ee::{Helper, TokenKind, method_option};
use jit_il::{Il, Instruction, Primitive};

use super::arithmetic::{binary_of, cond_of};
use super::fields::Use;
use super::operand::Operand;
use super::struct_value::Hold;
use super::{Importer, Prefixes, Result};
use crate::compilation::Stop;
use crate::ir::{Cond, Effects, MemTy, Op, Ty};
use crate::runtime::Type;

pub fn memory_type(primitive: Primitive) -> MemTy {
    match primitive {
        Primitive::I1 => MemTy::I8,
        Primitive::U1 => MemTy::U8,
        Primitive::I2 => MemTy::I16,
        Primitive::U2 => MemTy::U16,
        Primitive::I4 | Primitive::U4 => MemTy::I32,
        Primitive::I8 | Primitive::U8 => MemTy::I64,
        Primitive::R4 => MemTy::F32,
        Primitive::R8 => MemTy::F64,
        Primitive::Ref => MemTy::Ref,
    }
}

/// Only the common ones matter, to keep the IL map short.
fn never_throws(il: Il) -> bool {
    match il {
        Il::LdArg(_)
        | Il::LdArgA(_)
        | Il::StArg(_)
        | Il::LdLoc(_)
        | Il::LdLocA(_)
        | Il::StLoc(_) => true,
        Il::LdNull
        | Il::LdcI4(_)
        | Il::LdcI8(_)
        | Il::LdStr(_)
        | Il::Dup
        | Il::Pop
        | Il::Conv(_) => true,
        Il::Compare(_) | Il::BrTrue(_) | Il::BrFalse(_) | Il::BrCompare(..) | Il::Ret => true,
        Il::Arithmetic(op) => !binary_of(op).0.can_throw(),
        _ => false,
    }
}

impl Importer<'_, '_> {
    /// Imports the next instruction, with its prefixes.
    pub fn import_instruction(&mut self) -> Result<()> {
        if !self.is_inlinee() {
            self.note_position();
        }
        self.prefixes = Prefixes::default();
        loop {
            self.next += 1;
            match self.body.graph.instructions[self.next - 1].il {
                Il::Unaligned => {}
                Il::Volatile => self.prefixes.volatile = true,
                Il::Tail => self.prefixes.tail = true,
                Il::ReadOnly => self.prefixes.read_only = true,
                Il::Constrained(token) => self.prefixes.constrained = Some(token),
                il => return self.dispatch(il).map(|result| self.stack.extend(result)),
            }
        }
    }

    /// Gives what follows the next instruction's offset, if a statement starts there or a stack
    /// trace may name it. A C# compiler keeps values on the stack from one statement to the next, so
    /// an earlier offset could be on another line.
    fn note_position(&mut self) {
        let Instruction { offset, il } = self.body.graph.instructions[self.next];
        if self.stack.is_empty() {
            self.c.il = offset;
            self.c.function.statement_starts.push(offset);
            if self.c.function.debuggable {
                self.c.effect(Op::SequencePoint, &[]);
            }
        } else if !never_throws(il) {
            self.c.il = offset;
        }
    }

    fn type_of_token(&self, token: u32) -> Type {
        self.c
            .runtime
            .type_of_class(self.resolve(token, TokenKind::CLASS).class)
    }

    /// Gives what the instruction pushes.
    fn dispatch(&mut self, il: Il) -> Result<Option<Operand>> {
        let local = |index: u16| self.body.argument_count + usize::from(index);
        let nothing = |()| None;
        Ok(Some(match il {
            Il::LdArg(index) => self.read_variable(index.into()),
            Il::LdLoc(index) => self.read_variable(local(index)),
            Il::LdArgA(index) => self
                .c
                .slot_location(self.slot_of_variable(index.into()))
                .address
                .into(),
            Il::LdLocA(index) => self
                .c
                .slot_location(self.slot_of_variable(local(index)))
                .address
                .into(),
            Il::LdNull => self.c.zero(Ty::Ref).into(),
            Il::LdcI4(value) => self.c.int(value).into(),
            Il::LdcI8(value) => self.c.long(value).into(),
            Il::LdcR4(bits) => self.c.function.constant(Ty::F32, bits.into()).into(),
            Il::LdcR8(bits) => self.c.function.constant(Ty::F64, bits as i64).into(),
            Il::Dup => {
                // Memory is read once, so that both are alike whatever other threads do.
                let top = match self.pop()? {
                    Operand::Struct(value) if matches!(value.hold, Hold::Deferred(_)) => {
                        Operand::Struct(self.owned(&value))
                    }
                    other => other,
                };
                let top = top.shared();
                self.push(top.clone());
                top
            }
            Il::Arithmetic(op) => self.arithmetic(op)?.into(),
            Il::Neg | Il::Not => self.negate(il == Il::Not)?.into(),
            Il::Compare(comparison) => {
                let (x, y) = self.pop_comparable(true)?;
                self.c.compare(cond_of(comparison), x, y).into()
            }
            Il::Conv(to) => self.convert(to)?.into(),
            Il::ConvRUn => self.convert_unsigned_to_float()?.into(),
            Il::ConvOvf(to) => self.convert_checked(to, true)?.into(),
            Il::ConvOvfUn(to) => self.convert_checked(to, false)?.into(),
            Il::CkFinite => self.check_finite()?.into(),
            Il::LdInd(ty) => self.load_indirect(&Type::Scalar(memory_type(ty)))?,
            Il::LdObj(token) => self.load_indirect(&self.type_of_token(token))?,
            Il::LdStr(token) => self.string_literal(token),
            Il::LdToken(token) => return self.load_token(token),
            Il::SizeOf(token) => self.c.int(self.type_of_token(token).size() as i32).into(),
            Il::CastClass(token) => self.cast(&self.resolve(token, TokenKind::CASTING), true)?,
            Il::IsInst(token) => self.cast(&self.resolve(token, TokenKind::CASTING), false)?,
            Il::Box(token) => self.import_box(token)?,
            Il::Unbox(token) => self.unbox(token)?,
            Il::UnboxAny(token) => self.unbox_any(token)?,
            Il::LdFld(token) => return self.access_field(token, Use::Load, true),
            Il::LdFldA(token) => return self.access_field(token, Use::Address, true),
            Il::StFld(token) => return self.access_field(token, Use::Store, true),
            Il::LdSFld(token) => return self.access_field(token, Use::Load, false),
            Il::LdSFldA(token) => return self.access_field(token, Use::Address, false),
            Il::StSFld(token) => return self.access_field(token, Use::Store, false),
            Il::NewArr(token) => self.new_array(token)?,
            Il::LdLen => {
                let array = self.pop_as(Ty::Ref)?;
                let length = self.c.length(array);
                self.c.widen(length, false).into()
            }
            Il::LdElem(ty) => self.load_element(&Type::Scalar(memory_type(ty)))?,
            Il::LdElemAny(token) => self.load_element(&self.type_of_token(token))?,
            Il::LdElemA(token) => self.element_address(token)?.into(),
            Il::MkRefAny(token) => self.make_typed_reference(token)?,
            Il::RefAnyVal(token) => self.typed_reference_value(token)?.into(),
            Il::RefAnyType => self.typed_reference_type()?,
            Il::LdFtn(token) => self.load_function(token)?,
            Il::LdVirtFtn(token) => self.load_virtual_function(token)?,
            Il::NewObj(token) => return self.new_object(token),
            Il::Call(token) => return self.import_call(token, false),
            Il::CallVirt(token) => return self.import_call(token, true),
            Il::CallI(token) => return self.import_indirect_call(token),
            Il::LocAlloc => self.allocate_on_stack()?,
            Il::ArgList => return Err(Stop::Invalid("arglist in a method without varargs")),
            _ => return self.statement(il).map(nothing),
        }))
    }

    /// The instructions that push nothing.
    fn statement(&mut self, il: Il) -> Result<()> {
        match il {
            Il::Nop | Il::Br(_) => {}
            Il::Break => {
                _ = self
                    .c
                    .call_helper(Helper::USER_BREAKPOINT, &[], Ty::Void, Effects::Any)
            }
            Il::Pop => _ = self.pop()?,
            Il::StArg(index) => self
                .pop()
                .and_then(|value| self.assign(index.into(), value))?,
            Il::StLoc(index) => self.pop().and_then(|value| {
                self.assign(self.body.argument_count + usize::from(index), value)
            })?,
            Il::StInd(ty) => self.store_indirect(&Type::Scalar(memory_type(ty)))?,
            Il::StObj(token) => self.store_indirect(&self.type_of_token(token))?,
            Il::CpObj(token) => {
                let ty = self.type_of_token(token);
                let value = self.load_indirect(&ty)?;
                self.push(value);
                self.store_indirect(&ty)?;
            }
            Il::InitObj(token) => {
                let pointer = self.pop_pointer()?;
                self.store_zero(self.through(pointer), &self.type_of_token(token));
            }
            Il::CpBlk | Il::InitBlk => self.block_operation(il == Il::InitBlk)?,
            Il::StElem(ty) => self.store_element(&Type::Scalar(memory_type(ty)))?,
            Il::StElemAny(token) => self.store_element(&self.type_of_token(token))?,
            Il::BrFalse(_) | Il::BrTrue(_) => {
                let value = self.pop_value()?;
                let zero = self.c.zero(self.c.ty(value));
                self.branch(
                    if matches!(il, Il::BrTrue(_)) {
                        Cond::Ne
                    } else {
                        Cond::Eq
                    },
                    value,
                    zero,
                )?;
            }
            Il::BrCompare(comparison, _) => {
                let cond = cond_of(comparison);
                let (x, y) = self.pop_comparable(matches!(
                    cond,
                    Cond::Eq | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge
                ))?;
                self.branch(cond, x, y)?;
            }
            Il::Switch(_) => self.pop_value().and_then(|index| self.switch(index))?,
            Il::Leave(_) => self.leave()?,
            Il::EndFinally => self.end_finally()?,
            Il::EndFilter => self.end_filter()?,
            Il::Throw => {
                let exception = self.pop_as(Ty::Ref)?;
                self.raise(Helper::THROW, &[exception]);
            }
            Il::Rethrow => self.rethrow()?,
            Il::Ret => self.import_return()?,
            Il::Jmp(token) => self.import_jump(token)?,
            _ => unreachable!("{il:?} is dispatched elsewhere"),
        }
        Ok(())
    }

    fn load_indirect(&mut self, ty: &Type) -> Result<Operand> {
        let pointer = self.pop_pointer()?;
        self.load(self.through(pointer), ty)
    }

    fn store_indirect(&mut self, ty: &Type) -> Result<()> {
        let (value, pointer) = (self.pop()?, self.pop_pointer()?);
        // `stind.i` and `stind.ref` are also how IL stores a byref.
        let is_byref = matches!(ty, Type::Scalar(MemTy::Ref | MemTy::I64))
            && self.c.ty(value.value()?) == Ty::Byref;
        self.store(
            self.through(pointer),
            if is_byref {
                &Type::Scalar(MemTy::Byref)
            } else {
                ty
            },
            value,
        )
    }

    fn allocate_on_stack(&mut self) -> Result<Operand> {
        /// Up to this size, a constant amount outside any loop is part of the frame.
        const MAX_SLOT: i64 = 32;
        let size = self.pop_value()?;
        let size = self.c.widen(size, false);
        let size = self.coerce(size, Ty::I64)?;
        if !self.stack.is_empty()
            || self
                .c
                .block
                .is_some_and(|block| self.c.function.funclet_of(block).is_some())
        {
            return Err(Stop::Invalid(
                "localloc with values on the stack, or in a handler",
            ));
        }
        let zero = self.body.info.options & method_option::INIT_LOCALS != 0;
        self.c.forbids_tail_calls = true;
        if let Some(size @ 1..=MAX_SLOT) = self
            .c
            .function
            .as_const(size)
            .filter(|_| self.body.loop_heads.is_empty())
        {
            let slot = self.c.add_slot(size.max(8) as u32, None);
            self.c.function.slots[slot].zeroed = zero;
            return Ok(self.c.slot_location(slot).address.into());
        }
        Ok(self
            .c
            .emit(Op::StackAlloc { zero }, Ty::I64, &[size])
            .into())
    }
}
