//! Making objects: `newobj`, delegates, string literals, tokens, function pointers and typed
//! references.

use jit_ee::{CallInfo, CallKind, ClassHandle, ClassId, Helper, ResolvedToken, TokenKind};
use jit_ee::{call_flag, class_flag, method_flag};
use jit_il::Il;

use super::calls::Site;
use super::operand::{Fact, MISMATCH, Operand};
use super::struct_value::Hold;
use super::{Importer, Result};
use crate::ir::{Effects, MemTy, Op, Ty, Value};
use crate::runtime::Type;

/// Where a `TypedReference` has its type handle, after its byref.
const TYPED_REFERENCE_TYPE: u32 = 8;

impl Importer<'_, '_> {
    pub fn new_object(&mut self, token: u32) -> Result<Option<Operand>> {
        let runtime = self.c.runtime;
        let token = self.resolve(token, TokenKind::NEWOBJ);
        let info = self.call_info(&token, None, call_flag::ALLOWINSTPARAM)?;
        if info.class_flags & class_flag::ARRAY != 0 {
            return self
                .new_array_of_rank(&token, info.sig.num_args.into())
                .map(Some);
        }
        let mut site = self.pop_site(&token, &info, false)?;
        let made = if info.class_flags & class_flag::VAROBJSIZE != 0 {
            // A string's constructor takes no `this`, and returns the string.
            site.signature.result = Type::Scalar(MemTy::Ref);
            return Ok(self.complete_call(site, &info, None)?.map(|string| {
                Operand::Scalar(
                    string.value().expect("a string is a scalar"),
                    Fact::declared(token.class),
                )
            }));
        } else if info.class_flags & class_flag::VALUECLASS != 0 {
            let ty = runtime.type_of_class(token.class);
            let slot = self.add_slot_for(&ty)?;
            let location = self.c.slot_location(slot);
            self.store_zero(location, &ty);
            site.this = Some(location.address.into());
            self.complete_call(site, &info, None)?;
            return Ok(Some(match self.load(location, &ty)? {
                Operand::Struct(value) => Operand::Struct(self.settled(&value).held(Hold::Owned)),
                scalar => scalar,
            }));
        } else {
            let (class, (helper, has_effects)) = (
                self.handle_of(&token, true)?,
                runtime.new_helper(token.class),
            );
            let object = self.c.call_helper(
                helper,
                &[class],
                Ty::Ref,
                if has_effects {
                    Effects::Any
                } else {
                    Effects::Allocates
                },
            );
            Operand::Scalar(
                object,
                Fact::Object {
                    class: token.class,
                    exact: true,
                },
            )
        };
        site.this = Some(made.clone());
        if info.class_flags & class_flag::DELEGATE != 0
            && self.use_fast_delegate_constructor(&mut site, token.class)
        {
            self.call_directly(site)?;
        } else {
            self.complete_call(site, &info, None)?;
        }
        Ok(Some(made))
    }

    /// The general constructor asks the runtime each time what kind of target it has.
    fn use_fast_delegate_constructor(&mut self, site: &mut Site, class: ClassHandle) -> bool {
        let runtime = self.c.runtime;
        let Some(Fact::Function(target)) = site.args.get(1).map(Operand::fact) else {
            return false;
        };
        let (constructor, extra) =
            runtime.delegate_constructor(self.c.method.ftn, site.method, class, target);
        if constructor == site.method {
            return false;
        }
        site.retarget(
            runtime,
            constructor,
            jit_ee::ContextHandle::of_method(constructor),
        );
        site.args.extend(
            extra
                .iter()
                .filter(|it| !it.is_null())
                .map(|it| self.c.address(it.0).into()),
        );
        true
    }

    pub fn string_literal(&mut self, token: u32) -> Operand {
        let (runtime, module) = (self.c.runtime, self.body.info.scope);
        Operand::Scalar(
            self.c.reach(runtime.string_literal(module, token), Ty::Ref),
            Fact::Literal { module, token },
        )
    }

    /// The `RuntimeType` of a type handle. `class` is what the compiler knows of the type, or null.
    pub fn runtime_type(&mut self, handle: Value, class: ClassHandle) -> Operand {
        let frozen = self
            .constant_class(handle)
            .map(|class| self.c.runtime.get_runtime_type_pointer(class));
        let object = match frozen.filter(|object| !object.is_null() && object.0 & 1 == 0) {
            Some(object) => self.c.function.floating(Op::Address(object.0), Ty::Ref),
            None => self.c.call_helper(
                Helper::TYPEHANDLE_TO_RUNTIMETYPE,
                &[handle],
                Ty::Ref,
                Effects::Pure,
            ),
        };
        Operand::Scalar(object, Fact::Type { handle, class })
    }

    /// The intrinsic that the next instruction calls, if it does.
    pub fn next_intrinsic(&self) -> Option<ResolvedToken> {
        let Il::Call(token) = self.upcoming().first()?.il else {
            return None;
        };
        Some(self.resolve(token, TokenKind::METHOD))
            .filter(|callee| self.c.runtime.is_intrinsic(callee.method))
    }

    /// Gives nothing if the call that takes the token is made too, and has no result.
    pub fn load_token(&mut self, token: u32) -> Result<Option<Operand>> {
        let runtime = self.c.runtime;
        let token = self.resolve(token, TokenKind::LDTOKEN);
        let consumer = self
            .next_intrinsic()
            .map(|callee| (runtime.method_name(callee.method), callee));
        if let Some((name, callee)) = &consumer
            && name.class == "RuntimeHelpers"
            && let Some(result) = match name.method {
                "CreateSpan" => self.constant_span(callee, token.field).map(Some),
                "InitializeArray" => self.initialize_array(token.field).map(|()| None),
                _ => None,
            }
        {
            self.next += 1;
            return Ok(result);
        }
        let handle = self.handle_of(&token, false)?;
        let object = if !token.method.is_null() {
            self.c.call_helper(
                Helper::METHODDESC_TO_STUBRUNTIMEMETHOD,
                &[handle],
                Ty::Ref,
                Effects::Any,
            )
        } else if !token.field.is_null() {
            self.c.call_helper(
                Helper::FIELDDESC_TO_STUBRUNTIMEFIELD,
                &[handle],
                Ty::Ref,
                Effects::Any,
            )
        } else {
            let object = self.runtime_type(handle, token.class);
            if consumer
                .is_some_and(|(name, _)| (name.class, name.method) == ("Type", "GetTypeFromHandle"))
            {
                self.next += 1;
                return Ok(Some(object));
            }
            object.value()?
        };
        Ok(Some(self.handle_struct(runtime.token_type(&token), object)))
    }

    /// A `RuntimeTypeHandle` or the like: a struct of one reference.
    fn handle_struct(&mut self, class: ClassHandle, object: Value) -> Operand {
        let handle = self.temporary(&self.c.runtime.layout(class));
        self.c.store(handle.at(), MemTy::Ref, object);
        Operand::Struct(handle)
    }

    pub fn load_function(&mut self, token: u32) -> Result<Operand> {
        let token = self.resolve(token, TokenKind::METHOD);
        let constraint = self.constraint();
        let info = self.call_info(&token, constraint.as_ref(), call_flag::LDFTN)?;
        self.function_pointer(&info)
    }

    pub fn function_pointer(&mut self, info: &CallInfo) -> Result<Operand> {
        if info.kind == CallKind::CODE_POINTER {
            return Ok(self.look_up(&info.lookup)?.into());
        }
        Ok(Operand::Scalar(
            self.c
                .reach(self.c.runtime.fixed_entry_point(info.method), Ty::I64),
            Fact::Function(info.method),
        ))
    }

    pub fn load_virtual_function(&mut self, token: u32) -> Result<Operand> {
        let token = self.resolve(token, TokenKind::LDVIRTFTN);
        let info = self.call_info(&token, None, call_flag::LDFTN | call_flag::CALLVIRT)?;
        let object = self.pop_as(Ty::Ref)?;
        if info.method_flags & (method_flag::FINAL | method_flag::STATIC) != 0
            || info.method_flags & method_flag::VIRTUAL == 0
        {
            self.c.effect(Op::NullCheck, &[object]);
            return self.function_pointer(&info);
        }
        Ok(Operand::Scalar(
            self.virtual_function(object, &token)?,
            Fact::Function(info.method),
        ))
    }

    /// Asks the runtime for the object's implementation of a method.
    pub fn virtual_function(&mut self, object: Value, token: &ResolvedToken) -> Result<Value> {
        let args = [
            object,
            self.handle_of(token, true)?,
            self.handle_of(token, false)?,
        ];
        Ok(self.c.call_helper(
            Helper::VIRTUAL_FUNC_PTR,
            &args,
            Ty::I64,
            Effects::Initializes,
        ))
    }

    pub fn make_typed_reference(&mut self, token: u32) -> Result<Operand> {
        let runtime = self.c.runtime;
        let class = self.handle_of(&self.resolve(token, TokenKind::CLASS), false)?;
        let (pointer, made) = (
            self.pop_as(Ty::Byref)?,
            self.temporary(&runtime.layout(runtime.get_builtin_class(ClassId::TYPED_BYREF))),
        );
        self.c.store(made.at(), MemTy::Byref, pointer);
        self.c
            .store(made.at().plus(TYPED_REFERENCE_TYPE), MemTy::I64, class);
        Ok(Operand::Struct(made))
    }

    /// Its byref and its type handle.
    fn pop_typed_reference(&mut self) -> Result<(Value, Value)> {
        match self.pop()? {
            Operand::Struct(value) if value.layout.size == 16 => {
                let at = self.settled(&value).at();
                let pointer = self.c.load(at, MemTy::Byref);
                Ok((
                    pointer,
                    self.c.load(at.plus(TYPED_REFERENCE_TYPE), MemTy::I64),
                ))
            }
            _ => Err(MISMATCH),
        }
    }

    pub fn typed_reference_value(&mut self, token: u32) -> Result<Value> {
        let wanted = self.handle_of(&self.resolve(token, TokenKind::CLASS), false)?;
        let (pointer, class) = self.pop_typed_reference()?;
        // Both targets pass the struct in two registers.
        Ok(self.c.call_helper(
            Helper::GETREFANY,
            &[wanted, pointer, class],
            Ty::Byref,
            Effects::Checks,
        ))
    }

    pub fn typed_reference_type(&mut self) -> Result<Operand> {
        let (_, class) = self.pop_typed_reference()?;
        let object = self.c.call_helper(
            Helper::TYPEHANDLE_TO_RUNTIMETYPE_MAYBENULL,
            &[class],
            Ty::Ref,
            Effects::Pure,
        );
        Ok(self.handle_struct(
            self.c.runtime.get_builtin_class(ClassId::TYPE_HANDLE),
            object,
        ))
    }
}
