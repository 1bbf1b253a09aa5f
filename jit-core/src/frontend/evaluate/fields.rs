//! Instance, static and thread-static fields.

use jit_ee::{
    AccessAllowed, ClassHandle, FieldAccessor, FieldInfo, Helper, ObjectHandle, ResolvedToken,
    TokenKind, access_flag, field_flag, init_class,
};

use super::evaluator::Evaluator;
use crate::frontend::offsets::PAYLOAD_OFFSET;
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::struct_value::{Hold, StructValue};
use crate::frontend::vector_types::VectorTypes;
use crate::ir::{Effects, FastPath, Guard, InstBuilder, Location, MemoryKind, Op, Value};
use crate::simd::vector_of;
use crate::stop::{AHEAD_OF_TIME, Result, Stop};
use crate::types::{MemTy, Ty};
use crate::vm::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Load,
    Store,
    Address,
}

/// The largest read-only static struct whose bytes become constants.
const MAX_CONSTANT_STRUCT: u32 = 16;

impl Evaluator<'_, '_, '_> {
    /// `has_object` is true of `ldfld`, `ldflda` and `stfld`, which may also name a static field.
    pub fn access_field(
        &mut self,
        token: u32,
        purpose: Use,
        has_object: bool,
    ) -> Result<Option<Operand>> {
        let token = self.scope.resolve(token, TokenKind::FIELD);
        let flags = match purpose {
            Use::Load => access_flag::GET,
            Use::Store => access_flag::SET,
            Use::Address => access_flag::ADDRESS,
        };
        let runtime = self.code.runtime();
        let field = runtime.field_info(&token, self.scope.method(), flags);
        let ty = runtime.type_of(field.field_type, field.struct_type);
        if field.access_allowed == AccessAllowed::ILLEGAL {
            self.scope
                .deny_access(self.code, &field.access_callout_helper)?;
        }
        let is_static = field.field_flags & field_flag::STATIC != 0;
        let mut base = None;
        if is_static {
            if purpose == Use::Load
                && let Some(constant) = self.constant_field(&token, &field, &ty)
            {
                if has_object {
                    self.stack.pop()?;
                }
                return Ok(Some(constant));
            }
            base = Some(self.static_location(&token, &field)?);
        }
        let stored = if purpose == Use::Store {
            Some(self.stack.pop()?)
        } else {
            None
        };
        let object = if has_object {
            Some(self.stack.pop()?)
        } else {
            None
        };
        let location = match (base, object) {
            (Some(location), _) => location,
            (None, Some(Operand::Struct(whole))) if purpose == Use::Load => {
                let whole = self.code.settled(&whole);
                let location = whole.at().plus(field.offset);
                if let (Type::Struct(layout), Hold::Owned | Hold::Variable) = (&ty, whole.hold) {
                    let part = StructValue::new(location, layout, Hold::Variable);
                    return Ok(Some(Operand::Struct(part)));
                }
                location
            }
            (None, Some(Operand::Struct(whole))) => {
                let copy = self.code.owned(&whole).at();
                self.code.exposed(copy).plus(field.offset)
            }
            (None, Some(Operand::Scalar(object, _))) => {
                self.instance_location(object, &token, &field, purpose)?
            }
            (None, None) => return Err(Stop::Invalid("an instance field is used as a static one")),
        };
        let location = Location {
            volatile: self.cursor.prefixes().volatile,
            ..location
        };
        if let Some(stored) = stored {
            return self.code.store_typed(location, &ty, stored).map(|()| None);
        }
        if purpose == Use::Address {
            let location = self.code.checked(location);
            return Ok(Some(self.code.address_of(location).into()));
        }
        self.load_field(location, &token, &field, &ty).map(Some)
    }

    /// A read-only static of an initialised class never changes, so its object's class is known.
    fn load_field(
        &mut self,
        mut location: Location,
        token: &ResolvedToken,
        field: &FieldInfo,
        ty: &Type,
    ) -> Result<Operand> {
        if !ty.is(MemTy::Ref) {
            return self.code.load_typed(location, ty);
        }
        let mut fact = Fact::declared(field.struct_type);
        let read_only_static = field_flag::STATIC | field_flag::FINAL;
        if self.code.optimize() && field.field_flags & read_only_static == read_only_static {
            let class = self.code.runtime().static_object_class(token.field);
            if !class.is_null() {
                location.invariant = true;
                fact = Fact::Object { class, exact: true };
            }
        }
        Ok(Operand::Scalar(self.code.load(location, MemTy::Ref), fact))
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
            && self.code.ty(object) != Ty::Ref
            && self.is_primitive_value(object, token.class)
        {
            let slot = self.code.saved(object);
            return Ok(self.code.slot_location(slot));
        }
        let object = self.code.pointer(object)?;
        if field.field_accessor == FieldAccessor::INSTANCE_ADDR_HELPER {
            let args = [object, self.code.address(token.field.0)];
            return Ok(Location::known(self.code.call_helper(
                field.helper,
                &args,
                Ty::Byref,
                Effects::Initializes,
            )));
        }
        if field.field_accessor != FieldAccessor::INSTANCE {
            return Err(Stop::Declined(AHEAD_OF_TIME));
        }
        let memory = if self.code.ty(object) == Ty::Ref {
            MemoryKind::Field
        } else {
            MemoryKind::Any
        };
        Ok(Location::at(object).plus(field.offset).within(memory))
    }

    fn is_primitive_value(&self, object: Value, class: ClassHandle) -> bool {
        !matches!(self.code.ty(object), Ty::Byref | Ty::I64)
            && matches!(self.code.runtime().type_of_class(class), Type::Scalar(_))
    }

    fn constant_field(
        &mut self,
        token: &ResolvedToken,
        field: &FieldInfo,
        ty: &Type,
    ) -> Option<Operand> {
        match field.field_accessor {
            FieldAccessor::INTRINSIC_ZERO => return Some(self.code.long(0).into()),
            FieldAccessor::INTRINSIC_ISLITTLEENDIAN => return Some(self.code.int(1).into()),
            FieldAccessor::INTRINSIC_EMPTY_STRING => {
                return Some(
                    self.code
                        .reach(self.code.runtime().empty_string(), Ty::Ref)
                        .into(),
                );
            }
            _ => {}
        }
        let foldable = self.code.optimize()
            && field.field_flags & field_flag::FINAL != 0
            && ty.size() <= MAX_CONSTANT_STRUCT;
        let mut bytes = [0; MAX_CONSTANT_STRUCT as usize + 8];
        if !foldable
            || matches!(ty, Type::Struct(_)) && ty.has_roots()
            || !self
                .code
                .runtime()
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
                let class = self
                    .code
                    .runtime()
                    .get_object_type(ObjectHandle(word(0) as u64));
                Operand::Scalar(
                    self.code
                        .function
                        .floating(Op::Address(word(0) as u64), Ty::Ref),
                    Fact::Object { class, exact: true },
                )
            }
            &Type::Scalar(ty) => {
                let value = self.code.constant(ty.ty(), word(0));
                self.code.normalize(value, ty).into()
            }
            Type::Struct(layout) => {
                let copy = self.code.temporary(layout);
                if layout.size == 16 && VectorTypes::new(self.code.compilation()).is_vector(ty) {
                    let target = self.code.target();
                    let halves = [0, 8].map(|offset| self.code.long(word(offset)));
                    if let Some(vector) = vector_of(self.code, target, MemTy::I64, &halves) {
                        self.code.store(copy.at(), MemTy::V128, vector);
                        return Some(Operand::Struct(copy));
                    }
                }
                for offset in (0..layout.size).step_by(8) {
                    let ty = MemTy::int((layout.size - offset).min(8).next_power_of_two());
                    let value = self.code.constant(ty.ty(), word(offset));
                    self.code.store(copy.at().plus(offset), ty, value);
                }
                Operand::Struct(copy)
            }
        })
    }

    /// Also initialises the class, if this access must.
    fn static_location(&mut self, token: &ResolvedToken, field: &FieldInfo) -> Result<Location> {
        let mut guard = Guard::Operands;
        if field.field_flags & field_flag::INITCLASS != 0 {
            let needs = self.code.runtime().init_class(
                token.field,
                self.scope.method(),
                self.scope.context(),
            );
            if needs & init_class::DONT_INLINE != 0 && self.scope.is_inlinee() {
                return Err(Stop::NotInlinable(c"cannot initialise a class here"));
            } else if needs & init_class::USE_HELPER != 0 {
                let class = self.scope.handle_of(self.code, token, true)?;
                guard = Guard::After(self.code.initialize_class_at(class));
            }
        }
        let location = match field.field_accessor {
            FieldAccessor::STATIC_ADDRESS | FieldAccessor::STATIC_RVA_ADDRESS => {
                Location::known(self.code.reach(field.field_lookup, Ty::I64))
            }
            FieldAccessor::STATIC_SHARED_STATIC_HELPER
            | FieldAccessor::STATIC_GENERICS_STATIC_HELPER
            | FieldAccessor::STATIC_TLS_MANAGED => {
                Location::known(self.static_base(token, field)?).plus(field.offset)
            }
            FieldAccessor::STATIC_ADDR_HELPER | FieldAccessor::STATIC_TLS => {
                let handle = self.code.address(token.field.0);
                return Ok(Location::known(self.code.call_helper(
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
            return Ok(location.within(MemoryKind::Static));
        }
        let boxed = self.code.load(location.unchanging(), MemTy::Ref);
        Ok(Location::known(boxed)
            .plus(PAYLOAD_OFFSET)
            .within(MemoryKind::Static))
    }

    /// Calls the helper that gives the start of a class's statics. What it takes depends on the
    /// helper.
    fn static_base(&mut self, token: &ResolvedToken, field: &FieldInfo) -> Result<Value> {
        let runtime = self.code.runtime();
        let helper = field.helper;
        let between = |first: Helper, last: Helper| (first..=last).contains(&helper);
        let argument = if field.field_accessor == FieldAccessor::STATIC_GENERICS_STATIC_HELPER {
            self.scope.handle_of(self.code, token, true)?
        } else if helper >= Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED {
            let is_gc = helper == Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED;
            let index = runtime.get_thread_local_field_info(token.field, is_gc);
            if let Some(base) = self.thread_static_base(helper, index) {
                return Ok(base);
            }
            self.code.long(index.into())
        } else if between(
            Helper::GETDYNAMIC_GCTHREADSTATIC_BASE,
            Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE,
        ) || helper >= Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR
        {
            self.code
                .address(runtime.get_class_thread_static_dynamic_info(token.class).0)
        } else if between(
            Helper::GETDYNAMIC_GCSTATIC_BASE,
            Helper::GETPINNED_NONGCSTATIC_BASE,
        ) || between(
            Helper::GETDYNAMIC_GCSTATIC_BASE_NOCTOR,
            Helper::GETPINNED_NONGCSTATIC_BASE_NOCTOR,
        ) {
            self.code
                .address(runtime.get_class_static_dynamic_info(token.class).0)
        } else {
            self.code.class_handle(token.class)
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
        if self.code.optimize()
            && between(
                Helper::GETPINNED_GCSTATIC_BASE,
                Helper::GETPINNED_NONGCSTATIC_BASE,
            )
        {
            let address =
                runtime.static_base_address(token.class, helper == Helper::GETPINNED_GCSTATIC_BASE);
            if let Some((address, flag)) = address.zip(runtime.initialized_flag(token.class)) {
                self.code
                    .call_helper(helper, &[argument], Ty::Void, effects);
                self.code.offer_fast_path(FastPath::Initialized(flag));
                return Ok(self.code.reach(address, Ty::I64));
            }
        }
        Ok(self
            .code
            .call_helper(helper, &[argument], Ty::Byref, effects))
    }
}
