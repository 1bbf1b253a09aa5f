//! Instance, static and thread-static fields.

use jit_ee::{
    AccessAllowed, ClassHandle, FieldAccessor, FieldInfo, Helper, ObjectHandle, ResolvedToken,
    TokenKind,
};
use jit_ee::{access_flag, field_flag, init_class};

use super::operand::{Fact, Operand};
use super::struct_value::{Hold, StructValue};
use super::{Importer, Result};
use crate::build::Location;
use crate::compilation::{AHEAD_OF_TIME, Shortcut, Stop};
use crate::ir::{Area, Effects, Guard, MemTy, Op, Ty, Value};
use crate::runtime::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Load,
    Store,
    Address,
}

/// The largest read-only static struct whose bytes become constants.
const MAX_CONSTANT_STRUCT: u32 = 16;

impl Importer<'_, '_> {
    /// `has_object` is true of `ldfld`, `ldflda` and `stfld`, which may also name a static field.
    pub fn access_field(
        &mut self,
        token: u32,
        purpose: Use,
        has_object: bool,
    ) -> Result<Option<Operand>> {
        let token = self.resolve(token, TokenKind::FIELD);
        let flags = match purpose {
            Use::Load => access_flag::GET,
            Use::Store => access_flag::SET,
            Use::Address => access_flag::ADDRESS,
        };
        let field = self.c.runtime.field_info(&token, self.method(), flags);
        let ty = self.c.runtime.type_of(field.field_type, field.struct_type);
        if field.access_allowed == AccessAllowed::ILLEGAL {
            self.deny_access(&field.access_callout_helper)?;
        }
        let is_static = field.field_flags & field_flag::STATIC != 0;
        let mut base = None;
        if is_static {
            if purpose == Use::Load
                && let Some(constant) = self.constant_field(&token, &field, &ty)
            {
                if has_object {
                    self.pop()?;
                }
                return Ok(Some(constant));
            }
            base = Some(self.static_location(&token, &field)?);
        }
        let stored = if purpose == Use::Store {
            Some(self.pop()?)
        } else {
            None
        };
        let object = if has_object { Some(self.pop()?) } else { None };
        let location = match (base, object) {
            (Some(location), _) => location,
            (None, Some(Operand::Struct(whole))) if purpose == Use::Load => {
                let whole = self.settled(&whole);
                let location = whole.at().plus(field.offset);
                if let (Type::Struct(layout), Hold::Owned | Hold::Variable) = (&ty, whole.hold) {
                    let part = StructValue::new(location, layout, Hold::Variable);
                    return Ok(Some(Operand::Struct(part)));
                }
                location
            }
            (None, Some(Operand::Struct(whole))) => {
                let copy = self.owned(&whole).at();
                self.exposed(copy).plus(field.offset)
            }
            (None, Some(Operand::Scalar(object, _))) => {
                self.instance_location(object, &token, &field, purpose)?
            }
            (None, None) => return Err(Stop::Invalid("an instance field is used as a static one")),
        };
        let location = Location {
            volatile: self.prefixes.volatile,
            ..location
        };
        if let Some(stored) = stored {
            return self.store(location, &ty, stored).map(|()| None);
        }
        if purpose == Use::Address {
            let location = self.c.checked(location);
            return Ok(Some(self.c.address_of(location).into()));
        }
        let settled = (is_static
            && self.c.optimize
            && ty.is(MemTy::Ref)
            && field.field_flags & field_flag::FINAL != 0)
            .then(|| self.c.runtime.static_object_class(token.field))
            .filter(|class| !class.is_null());
        Ok(Some(
            match self.load(
                Location {
                    invariant: settled.is_some(),
                    ..location
                },
                &ty,
            )? {
                Operand::Scalar(value, _) if ty.is(MemTy::Ref) => Operand::Scalar(
                    value,
                    settled.map_or(Fact::declared(field.struct_type), |class| Fact::Object {
                        class,
                        exact: true,
                    }),
                ),
                other => other,
            },
        ))
    }

    fn instance_location(
        &mut self,
        object: Value,
        token: &ResolvedToken,
        field: &FieldInfo,
        purpose: Use,
    ) -> Result<Location> {
        // A primitive is its own only field.
        if purpose == Use::Load
            && field.offset == 0
            && self.c.ty(object) != Ty::Ref
            && self.is_primitive_value(object, token.class)
        {
            let slot = self.saved(object);
            return Ok(self.c.slot_location(slot));
        }
        let object = self.pointer(object)?;
        if field.field_accessor == FieldAccessor::INSTANCE_ADDR_HELPER {
            let args = [object, self.c.address(token.field.0)];
            return Ok(Location::known(self.c.call_helper(
                field.helper,
                &args,
                Ty::Byref,
                Effects::Initializes,
            )));
        }
        if field.field_accessor != FieldAccessor::INSTANCE {
            return Err(Stop::Declined(AHEAD_OF_TIME));
        }
        let area = if self.c.ty(object) == Ty::Ref {
            Area::Field
        } else {
            Area::Any
        };
        Ok(Location::at(object).plus(field.offset).within(area))
    }

    fn is_primitive_value(&self, object: Value, class: ClassHandle) -> bool {
        !matches!(self.c.ty(object), Ty::Byref | Ty::I64)
            && matches!(self.c.runtime.type_of_class(class), Type::Scalar(_))
    }

    fn constant_field(
        &mut self,
        token: &ResolvedToken,
        field: &FieldInfo,
        ty: &Type,
    ) -> Option<Operand> {
        match field.field_accessor {
            FieldAccessor::INTRINSIC_ZERO => return Some(self.c.long(0).into()),
            FieldAccessor::INTRINSIC_ISLITTLEENDIAN => return Some(self.c.int(1).into()),
            FieldAccessor::INTRINSIC_EMPTY_STRING => {
                return Some(self.c.reach(self.c.runtime.empty_string(), Ty::Ref).into());
            }
            _ => {}
        }
        let foldable = self.c.optimize
            && field.field_flags & field_flag::FINAL != 0
            && ty.size() <= MAX_CONSTANT_STRUCT;
        let mut bytes = [0; MAX_CONSTANT_STRUCT as usize + 8];
        if !foldable
            || matches!(ty, Type::Struct(_)) && ty.has_roots()
            || !self
                .c
                .runtime
                .static_content(token.field, &mut bytes[..ty.size() as usize])
        {
            return None;
        }
        let word = |offset: u32| {
            i64::from_le_bytes(
                *bytes[offset as usize..]
                    .first_chunk()
                    .expect("the buffer has a spare word"),
            )
        };
        Some(match ty {
            Type::Void => return None,
            Type::Scalar(MemTy::Ref) if word(0) != 0 => {
                let class = self.c.runtime.get_object_type(ObjectHandle(word(0) as u64));
                Operand::Scalar(
                    self.c
                        .function
                        .floating(Op::Address(word(0) as u64), Ty::Ref),
                    Fact::Object { class, exact: true },
                )
            }
            &Type::Scalar(ty) => {
                let value = self.c.function.constant(ty.ty(), word(0));
                self.c.normalize(value, ty).into()
            }
            Type::Struct(layout) => {
                let copy = self.temporary(layout);
                if layout.size == 16 && self.is_vector(ty) {
                    let halves = [0, 8].map(|offset| self.c.long(word(offset)));
                    if let Some(vector) = self.c.vector_of(MemTy::I64, &halves) {
                        self.c.store(copy.at(), MemTy::V128, vector);
                        return Some(Operand::Struct(copy));
                    }
                }
                for offset in (0..layout.size).step_by(8) {
                    let ty = MemTy::int((layout.size - offset).min(8).next_power_of_two());
                    let value = self.c.function.constant(ty.ty(), word(offset));
                    self.c.store(copy.at().plus(offset), ty, value);
                }
                Operand::Struct(copy)
            }
        })
    }

    /// Also initialises the class, if this access must.
    fn static_location(&mut self, token: &ResolvedToken, field: &FieldInfo) -> Result<Location> {
        let mut guard = Guard::Operands;
        if field.field_flags & field_flag::INITCLASS != 0 {
            let needs = self
                .c
                .runtime
                .init_class(token.field, self.method(), self.context);
            if needs & init_class::DONT_INLINE != 0 && self.is_inlinee() {
                return Err(Stop::NotInlinable(c"cannot initialise a class here"));
            } else if needs & init_class::USE_HELPER != 0 {
                let class = self.handle_of(token, true)?;
                guard = Guard::After(self.initialize_class_at(class));
            }
        }
        let location = match field.field_accessor {
            FieldAccessor::STATIC_ADDRESS | FieldAccessor::STATIC_RVA_ADDRESS => {
                Location::known(self.c.reach(field.field_lookup, Ty::I64))
            }
            FieldAccessor::STATIC_SHARED_STATIC_HELPER
            | FieldAccessor::STATIC_GENERICS_STATIC_HELPER
            | FieldAccessor::STATIC_TLS_MANAGED => {
                Location::known(self.static_base(token, field)?).plus(field.offset)
            }
            FieldAccessor::STATIC_ADDR_HELPER | FieldAccessor::STATIC_TLS => {
                let handle = self.c.address(token.field.0);
                return Ok(Location::known(self.c.call_helper(
                    field.helper,
                    &[handle],
                    Ty::Byref,
                    Effects::Initializes,
                )));
            }
            _ => return Err(Stop::Declined(AHEAD_OF_TIME)),
        };
        // A helper's base may stand for a call that initialises the class, without being its result.
        let is_direct = field.field_accessor == FieldAccessor::STATIC_ADDRESS
            || field.field_accessor == FieldAccessor::STATIC_RVA_ADDRESS;
        let location = location.guarded_by(if is_direct { guard } else { Guard::Position });
        if field.field_flags & field_flag::STATIC_IN_HEAP == 0 {
            return Ok(location.within(Area::Static));
        }
        let boxed = self.c.load(location.unchanging(), MemTy::Ref);
        Ok(Location::known(boxed)
            .plus(super::boxes::PAYLOAD_OFFSET)
            .within(Area::Static))
    }

    /// Calls the helper that gives the start of a class's statics. What it takes depends on the
    /// helper.
    fn static_base(&mut self, token: &ResolvedToken, field: &FieldInfo) -> Result<Value> {
        let (runtime, helper) = (self.c.runtime, field.helper);
        let between = |first: Helper, last: Helper| (first..=last).contains(&helper);
        let argument = if field.field_accessor == FieldAccessor::STATIC_GENERICS_STATIC_HELPER {
            self.handle_of(token, true)?
        } else if helper >= Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED {
            let is_gc = helper == Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED;
            self.c.long(
                runtime
                    .get_thread_local_field_info(token.field, is_gc)
                    .into(),
            )
        } else if between(
            Helper::GETDYNAMIC_GCTHREADSTATIC_BASE,
            Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE,
        ) || helper >= Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR
        {
            self.c
                .address(runtime.get_class_thread_static_dynamic_info(token.class).0)
        } else if between(
            Helper::GETDYNAMIC_GCSTATIC_BASE,
            Helper::GETPINNED_NONGCSTATIC_BASE,
        ) || between(
            Helper::GETDYNAMIC_GCSTATIC_BASE_NOCTOR,
            Helper::GETPINNED_NONGCSTATIC_BASE_NOCTOR,
        ) {
            self.c
                .address(runtime.get_class_static_dynamic_info(token.class).0)
        } else {
            self.class_handle(token.class)
        };
        let initializes = helper <= Helper::GETPINNED_NONGCSTATIC_BASE
            || between(
                Helper::GET_GCTHREADSTATIC_BASE,
                Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE,
            );
        let effects = if initializes {
            Effects::Initializes
        } else {
            Effects::Pure
        };
        if self.c.optimize
            && between(
                Helper::GETPINNED_GCSTATIC_BASE,
                Helper::GETPINNED_NONGCSTATIC_BASE,
            )
        {
            let address =
                runtime.static_base_address(token.class, helper == Helper::GETPINNED_GCSTATIC_BASE);
            if let Some((address, flag)) = address.zip(runtime.initialized_flag(token.class)) {
                self.c.call_helper(helper, &[argument], Ty::Void, effects);
                self.c.offer_shortcut(Shortcut::Initialized(flag));
                return Ok(self.c.reach(address, Ty::I64));
            }
        }
        Ok(self.c.call_helper(helper, &[argument], Ty::Byref, effects))
    }
}
