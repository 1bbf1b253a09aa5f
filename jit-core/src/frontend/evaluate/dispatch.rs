//! The dispatch over the instructions that only work on the stack and on memory.

use jit_ee::{Helper, TokenKind};
use jit_il::Il;

use super::evaluator::Evaluator;
use super::fields::Use;
use crate::frontend::il_types::{cond_of, memory_type};
use crate::frontend::operand::Operand;
use crate::frontend::struct_value::Hold;
use crate::ir::{Effects, InstBuilder};
use crate::stop::{Result, Stop};
use crate::types::Ty;
use crate::vm::Type;

impl Evaluator<'_, '_, '_> {
    fn type_of_token(&self, token: u32) -> Type {
        self.code
            .runtime()
            .type_of_class(self.scope.resolve(token, TokenKind::CLASS).class)
    }

    /// Gives what the instruction pushes.
    pub fn evaluate(&mut self, il: Il) -> Result<Option<Operand>> {
        Ok(Some(match il {
            Il::LdNull => self.code.zero(Ty::Ref).into(),
            Il::LdcI4(value) => self.code.int(value).into(),
            Il::LdcI8(value) => self.code.long(value).into(),
            Il::LdcR4(bits) => self.code.constant(Ty::F32, bits.into()).into(),
            Il::LdcR8(bits) => self.code.constant(Ty::F64, bits as i64).into(),
            Il::Dup => {
                // Memory is read once, so that both are alike whatever other threads do.
                let top = match self.stack.pop()? {
                    Operand::Struct(value) if matches!(value.hold, Hold::Deferred(_)) => {
                        Operand::Struct(self.code.owned(&value))
                    }
                    other => other,
                };
                let top = top.shared();
                self.stack.push(top.clone());
                top
            }
            Il::Arithmetic(op) => self.arithmetic(op)?.into(),
            Il::Neg | Il::Not => self.negate(il == Il::Not)?.into(),
            Il::Compare(comparison) => {
                let (x, y) = self.pop_comparable(true)?;
                self.code.compare(cond_of(comparison), x, y).into()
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
            Il::SizeOf(token) => self
                .code
                .int(self.type_of_token(token).size() as i32)
                .into(),
            Il::CastClass(token) => {
                self.cast(&self.scope.resolve(token, TokenKind::CASTING), true)?
            }
            Il::IsInst(token) => {
                self.cast(&self.scope.resolve(token, TokenKind::CASTING), false)?
            }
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
                let array = self.stack.pop_as(self.code, Ty::Ref)?;
                let length = self.code.length(array);
                self.code.widen(length, false).into()
            }
            Il::LdElem(ty) => self.load_element(&Type::Scalar(memory_type(ty)))?,
            Il::LdElemAny(token) => self.load_element(&self.type_of_token(token))?,
            Il::LdElemA(token) => self.element_address(token)?.into(),
            Il::MkRefAny(token) => self.make_typed_reference(token)?,
            Il::RefAnyVal(token) => self.typed_reference_value(token)?.into(),
            Il::RefAnyType => self.typed_reference_type()?,
            Il::LdFtn(token) => self.load_function(token)?,
            Il::LdVirtFtn(token) => self.load_virtual_function(token)?,
            Il::LocAlloc => self.allocate_on_stack()?,
            Il::ArgList => return Err(Stop::Invalid("arglist in a method without varargs")),
            _ => return self.statement(il).map(|()| None),
        }))
    }

    /// The instructions that push nothing.
    fn statement(&mut self, il: Il) -> Result<()> {
        match il {
            Il::Nop | Il::Br(_) => {}
            Il::Break => {
                _ = self
                    .code
                    .call_helper(Helper::USER_BREAKPOINT, &[], Ty::Void, Effects::Any)
            }
            Il::Pop => _ = self.stack.pop()?,
            Il::StInd(ty) => self.store_indirect(&Type::Scalar(memory_type(ty)))?,
            Il::StObj(token) => self.store_indirect(&self.type_of_token(token))?,
            Il::CpObj(token) => {
                let ty = self.type_of_token(token);
                let value = self.load_indirect(&ty)?;
                self.stack.push(value);
                self.store_indirect(&ty)?;
            }
            Il::InitObj(token) => {
                let pointer = self.stack.pop_pointer(self.code)?;
                self.code
                    .store_zero(self.through(pointer), &self.type_of_token(token));
            }
            Il::CpBlk | Il::InitBlk => self.block_operation(il == Il::InitBlk)?,
            Il::StElem(ty) => self.store_element(&Type::Scalar(memory_type(ty)))?,
            Il::StElemAny(token) => self.store_element(&self.type_of_token(token))?,
            _ => unreachable!("{il:?} is for the importer"),
        }
        Ok(())
    }
}
