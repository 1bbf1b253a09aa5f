//! Boxing and unboxing, `Nullable<T>` included.

use jit_ee::{Helper, ResolvedToken, TokenKind, TypeCompare, class_flag};
use jit_il::{Comparison, Il};

use super::evaluator::Evaluator;
use crate::frontend::offsets::payload;
use crate::frontend::operand::{Fact, MISMATCH, Operand};
use crate::ir::{Effects, FastPath, InstBuilder, Location};
use crate::stop::{Result, Stop};
use crate::types::{MemTy, Ty};
use crate::vm::Type;

impl Evaluator<'_, '_, '_> {
    pub fn import_box(&mut self, token: u32) -> Result<Operand> {
        let token = self.scope.resolve(token, TokenKind::BOX);
        self.scope.check_class_access(self.code, &token)?;
        let value = self.stack.pop()?;
        if !self.code.runtime().is_value_class(token.class) {
            return Ok(value);
        }
        match self.without_box(&token, &value)? {
            Some(result) => Ok(result),
            None => self.boxed(&token, value),
        }
    }

    /// Handles a box that is only tested or unboxed again, together with what does that. Generic
    /// code does this with types that cannot be boxed at all.
    fn without_box(&mut self, token: &ResolvedToken, value: &Operand) -> Result<Option<Operand>> {
        let runtime = self.code.runtime();
        let is_same = |this: &Self, other: u32| {
            other == token.token
                || runtime.compare_types_for_equality(
                    token.class,
                    this.scope.resolve(other, TokenKind::CLASS).class,
                ) == TypeCompare::MUST
        };
        let mut next = self
            .cursor
            .upcoming()
            .iter()
            .map(|instruction| instruction.il);
        let mut consumed = 0;
        let mut passes = true;
        let mut following = next.next();
        if let Some(Il::IsInst(target)) = following {
            passes = match runtime.compare_types_for_cast(
                runtime.get_type_for_box(token.class),
                self.scope.resolve(target, TokenKind::CASTING).class,
            ) {
                TypeCompare::MAY => return Ok(None),
                outcome => outcome == TypeCompare::MUST,
            };
            consumed = 1;
            following = next.next();
        }
        let result = match (following, next.next()) {
            (Some(Il::UnboxAny(target)), _) if passes && is_same(self, target) => {
                consumed += 1;
                self.code
                    .assignable(value.clone(), &runtime.type_of_class(token.class))?
            }
            (Some(Il::BrTrue(_) | Il::BrFalse(_)), _)
            | (Some(Il::LdNull), Some(Il::Compare(Comparison::GtUn | Comparison::Eq))) => {
                match value {
                    Operand::Struct(nullable)
                        if passes
                            && runtime.get_box_helper(token.class) == Helper::BOX_NULLABLE =>
                    {
                        let has_value = self.code.settled(nullable).at();
                        self.code.load(has_value, MemTy::U8).into()
                    }
                    _ => self.code.int(passes.into()).into(),
                }
            }
            _ => return Ok(None),
        };
        self.cursor.skip(consumed);
        Ok(Some(result))
    }

    pub fn boxed(&mut self, token: &ResolvedToken, value: Operand) -> Result<Operand> {
        let runtime = self.code.runtime();
        if runtime.get_class_attribs(token.class) & class_flag::BYREF_LIKE != 0 {
            return Err(Stop::Invalid("a byref-like value is boxed"));
        }
        let ty = runtime.type_of_class(token.class);
        let helper = runtime.get_box_helper(token.class);
        let class = self.scope.handle_of(self.code, token, false)?;
        let object = if helper == Helper::BOX {
            let (helper, _) = runtime.new_helper(token.class);
            let object = self.code.allocate(helper, class, Effects::Allocates);
            self.code.store_typed(payload(object), &ty, value)?;
            object
        } else {
            let location = self.code.spilled(value, &ty)?;
            match self.wrapped_by(class) {
                Some(wrapped) => self.box_nullable(location, &wrapped)?,
                None => {
                    let args = [class, self.code.address_of(location)];
                    self.code.call_helper(helper, &args, Ty::Ref, Effects::Any)
                }
            }
        };
        Ok(Operand::Scalar(
            object,
            Fact::Object {
                class: runtime.get_type_for_box(token.class),
                exact: true,
            },
        ))
    }

    /// Where the value of the box on the stack is. That of a `Nullable<T>` is a copy.
    fn unboxed(&mut self, token: &ResolvedToken, ty: &Type) -> Result<Location> {
        self.scope.check_class_access(self.code, token)?;
        let runtime = self.code.runtime();
        let operand = self.stack.pop()?;
        let object = self.code.coerce(operand.value()?, Ty::Ref)?;
        let helper = runtime.get_unbox_helper(token.class);
        let class = self.scope.handle_of(self.code, token, false)?;
        if helper == Helper::UNBOX_NULLABLE {
            let Type::Struct(layout) = ty else {
                return Err(MISMATCH);
            };
            let by_helper = |this: &mut Self| {
                let copy = this.code.temporary(layout);
                let args = [copy.at().address, class, object];
                this.code.call_helper(helper, &args, Ty::Void, Effects::Any);
                copy
            };
            let copy = match self.wrapped_by(class) {
                Some(wrapped) => {
                    // The helper fills a slot of its own, so that this one can be promoted.
                    let copy = self.code.temporary(layout);
                    self.unbox_nullable(object, &copy, &wrapped, |this| {
                        let filled = by_helper(this);
                        this.code.copy_struct(copy.at(), &filled);
                    })?;
                    copy
                }
                None => by_helper(self),
            };
            return Ok(self.code.exposed(copy.at()));
        }
        if !self.code.optimize() {
            return Ok(Location::known(self.code.call_helper(
                helper,
                &[class, object],
                Ty::Byref,
                Effects::Checks,
            )));
        }
        let known = operand
            .fact()
            .class(self.code.runtime())
            .filter(|known| known.1);
        if known.is_some_and(|(known, _)| {
            runtime.compare_types_for_equality(known, token.class) == TypeCompare::MUST
        }) {
            return Ok(self.code.checked(Location {
                may_be_null: true,
                ..payload(object)
            }));
        }
        self.code
            .call_helper(helper, &[class, object], Ty::Void, Effects::Checks);
        self.code.offer_fast_path(FastPath::Unbox);
        Ok(payload(object))
    }

    pub fn unbox(&mut self, token: u32) -> Result<Operand> {
        let token = self.scope.resolve(token, TokenKind::CLASS);
        let location = self.unboxed(&token, &self.code.runtime().type_of_class(token.class))?;
        Ok(self.code.address_of(location).into())
    }

    pub fn unbox_any(&mut self, token: u32) -> Result<Operand> {
        let token = self.scope.resolve(token, TokenKind::CLASS);
        if !self.code.runtime().is_value_class(token.class) {
            return self.cast(&token, true);
        }
        let ty = self.code.runtime().type_of_class(token.class);
        let location = self.unboxed(&token, &ty)?;
        self.code.load_typed(location, &ty)
    }
}
