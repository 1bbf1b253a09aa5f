//! Boxing and unboxing, `Nullable<T>` included.

use jit_ee::{Helper, ResolvedToken, TokenKind, TypeCompare, class_flag};
use jit_il::{Comparison, Il};

use super::operand::{Fact, MISMATCH, Operand};
use super::{Importer, Result};
use crate::build::Location;
use crate::compilation::{Shortcut, Stop};
use crate::ir::{Area, Effects, MemTy, Ty, Value};
use crate::runtime::Type;

/// Where a box holds its value.
pub const PAYLOAD_OFFSET: u32 = 8;

pub fn payload(object: Value) -> Location {
    Location::known(object)
        .plus(PAYLOAD_OFFSET)
        .within(Area::Field)
}

impl Importer<'_, '_> {
    pub fn import_box(&mut self, token: u32) -> Result<Operand> {
        let token = self.resolve(token, TokenKind::BOX);
        self.check_class_access(&token)?;
        let value = self.pop()?;
        if !self.c.runtime.is_value_class(token.class) {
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
        let runtime = self.c.runtime;
        let is_same = |this: &Self, other: u32| {
            other == token.token
                || runtime.compare_types_for_equality(
                    token.class,
                    this.resolve(other, TokenKind::CLASS).class,
                ) == TypeCompare::MUST
        };
        let mut next = self.upcoming().iter().map(|instruction| instruction.il);
        let (mut consumed, mut passes, mut following) = (0, true, next.next());
        if let Some(Il::IsInst(target)) = following {
            passes = match runtime.compare_types_for_cast(
                runtime.get_type_for_box(token.class),
                self.resolve(target, TokenKind::CASTING).class,
            ) {
                TypeCompare::MAY => return Ok(None),
                outcome => outcome == TypeCompare::MUST,
            };
            (consumed, following) = (1, next.next());
        }
        let result = match (following, next.next()) {
            (Some(Il::UnboxAny(target)), _) if passes && is_same(self, target) => {
                consumed += 1;
                self.assignable(value.clone(), &runtime.type_of_class(token.class))?
            }
            (Some(Il::BrTrue(_) | Il::BrFalse(_)), _)
            | (Some(Il::LdNull), Some(Il::Compare(Comparison::GtUn | Comparison::Eq))) => {
                match value {
                    Operand::Struct(nullable)
                        if passes
                            && runtime.get_box_helper(token.class) == Helper::BOX_NULLABLE =>
                    {
                        let has_value = self.settled(nullable).at();
                        self.c.load(has_value, MemTy::U8).into()
                    }
                    _ => self.c.int(passes.into()).into(),
                }
            }
            _ => return Ok(None),
        };
        self.next += consumed;
        Ok(Some(result))
    }

    pub fn boxed(&mut self, token: &ResolvedToken, value: Operand) -> Result<Operand> {
        let runtime = self.c.runtime;
        if runtime.get_class_attribs(token.class) & class_flag::BYREF_LIKE != 0 {
            return Err(Stop::Invalid("a byref-like value is boxed"));
        }
        let (ty, helper) = (
            runtime.type_of_class(token.class),
            runtime.get_box_helper(token.class),
        );
        let class = self.handle_of(token, false)?;
        let object = if helper == Helper::BOX {
            let object = self.c.call_helper(
                runtime.new_helper(token.class).0,
                &[class],
                Ty::Ref,
                Effects::Allocates,
            );
            self.store(payload(object), &ty, value)?;
            object
        } else {
            let location = self.spilled(value, &ty)?;
            let args = [class, self.c.address_of(location)];
            self.c.call_helper(helper, &args, Ty::Ref, Effects::Any)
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
        self.check_class_access(token)?;
        let runtime = self.c.runtime;
        let operand = self.pop()?;
        let (object, helper) = (
            self.coerce(operand.value()?, Ty::Ref)?,
            runtime.get_unbox_helper(token.class),
        );
        let class = self.handle_of(token, false)?;
        if helper == Helper::UNBOX_NULLABLE {
            let Type::Struct(layout) = ty else {
                return Err(MISMATCH);
            };
            let copy = self.temporary(layout).at();
            self.c.call_helper(
                helper,
                &[copy.address, class, object],
                Ty::Void,
                Effects::Any,
            );
            return Ok(self.exposed(copy));
        }
        if !self.c.optimize {
            return Ok(Location::known(self.c.call_helper(
                helper,
                &[class, object],
                Ty::Byref,
                Effects::Checks,
            )));
        }
        let known = self.class_of(operand.fact()).filter(|known| known.1);
        if known.is_some_and(|(known, _)| {
            runtime.compare_types_for_equality(known, token.class) == TypeCompare::MUST
        }) {
            return Ok(self.c.checked(Location {
                may_be_null: true,
                ..payload(object)
            }));
        }
        self.c
            .call_helper(helper, &[class, object], Ty::Void, Effects::Checks);
        self.c.offer_shortcut(Shortcut::Unbox);
        Ok(payload(object))
    }

    pub fn unbox(&mut self, token: u32) -> Result<Operand> {
        let token = self.resolve(token, TokenKind::CLASS);
        let location = self.unboxed(&token, &self.c.runtime.type_of_class(token.class))?;
        Ok(self.c.address_of(location).into())
    }

    pub fn unbox_any(&mut self, token: u32) -> Result<Operand> {
        let token = self.resolve(token, TokenKind::CLASS);
        if !self.c.runtime.is_value_class(token.class) {
            return self.cast(&token, true);
        }
        let ty = self.c.runtime.type_of_class(token.class);
        let location = self.unboxed(&token, &ty)?;
        self.load(location, &ty)
    }
}
