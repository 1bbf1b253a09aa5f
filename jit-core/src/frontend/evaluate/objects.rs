//! String literals, tokens, function pointers and typed references.

use jit_ee::{
    ClassHandle, ClassId, FieldHandle, Helper, ResolvedToken, TokenKind, call_flag, method_flag,
};
use jit_il::Il;

use super::evaluator::Evaluator;
use crate::frontend::offsets::{DATA_OFFSET, SPAN_LENGTH_OFFSET};
use crate::frontend::operand::{Fact, MISMATCH, Operand};
use crate::ir::{Effects, InstBuilder, Location, Op, Value};
use crate::stop::Result;
use crate::types::{MemTy, Ty};
use crate::vm::Type;

/// Where a `TypedReference` has its type handle, after its byref.
const TYPED_REFERENCE_TYPE: u32 = 8;

impl Evaluator<'_, '_, '_> {
    pub fn string_literal(&mut self, token: u32) -> Operand {
        let runtime = self.code.runtime();
        let module = self.scope.body().info.scope;
        Operand::Scalar(
            self.code
                .reach(runtime.string_literal(module, token), Ty::Ref),
            Fact::Literal { module, token },
        )
    }

    /// The intrinsic that the next instruction calls, if it does.
    pub fn next_intrinsic(&self) -> Option<ResolvedToken> {
        let Il::Call(token) = self.cursor.upcoming().first()?.il else {
            return None;
        };
        Some(self.scope.resolve(token, TokenKind::METHOD))
            .filter(|callee| self.code.runtime().is_intrinsic(callee.method))
    }

    /// Gives nothing if the call that takes the token is made too, and has no result.
    pub fn load_token(&mut self, token: u32) -> Result<Option<Operand>> {
        let runtime = self.code.runtime();
        let token = self.scope.resolve(token, TokenKind::LDTOKEN);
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
            self.cursor.skip(1);
            return Ok(result);
        }
        let handle = self.scope.handle_of(self.code, &token, false)?;
        let object = if !token.method.is_null() {
            self.code.call_helper(
                Helper::METHODDESC_TO_STUBRUNTIMEMETHOD,
                &[handle],
                Ty::Ref,
                Effects::Any,
            )
        } else if !token.field.is_null() {
            self.code.call_helper(
                Helper::FIELDDESC_TO_STUBRUNTIMEFIELD,
                &[handle],
                Ty::Ref,
                Effects::Any,
            )
        } else {
            let object = self.code.runtime_type(handle, token.class);
            if consumer
                .is_some_and(|(name, _)| (name.class, name.method) == ("Type", "GetTypeFromHandle"))
            {
                self.cursor.skip(1);
                return Ok(Some(object));
            }
            object.value()?
        };
        Ok(Some(self.handle_struct(runtime.token_type(&token), object)))
    }

    /// A `RuntimeTypeHandle` or the like: a struct of one reference.
    fn handle_struct(&mut self, class: ClassHandle, object: Value) -> Operand {
        let handle = self.code.temporary(&self.code.runtime().layout(class));
        self.code.store(handle.at(), MemTy::Ref, object);
        Operand::Struct(handle)
    }

    pub fn load_function(&mut self, token: u32) -> Result<Operand> {
        let token = self.scope.resolve(token, TokenKind::METHOD);
        let constraint = self.constraint();
        let info =
            self.scope
                .call_info(self.code, &token, constraint.as_ref(), call_flag::LDFTN)?;
        self.scope.function_pointer(self.code, &info)
    }

    pub fn load_virtual_function(&mut self, token: u32) -> Result<Operand> {
        let token = self.scope.resolve(token, TokenKind::LDVIRTFTN);
        let info = self.scope.call_info(
            self.code,
            &token,
            None,
            call_flag::LDFTN | call_flag::CALLVIRT,
        )?;
        let object = self.stack.pop_as(self.code, Ty::Ref)?;
        if info.method_flags & (method_flag::FINAL | method_flag::STATIC) != 0
            || info.method_flags & method_flag::VIRTUAL == 0
        {
            self.code.effect(Op::NullCheck, &[object]);
            return self.scope.function_pointer(self.code, &info);
        }
        Ok(Operand::Scalar(
            self.scope.virtual_function(self.code, object, &token)?,
            Fact::Function(info.method),
        ))
    }

    pub fn make_typed_reference(&mut self, token: u32) -> Result<Operand> {
        let runtime = self.code.runtime();
        let class = self.scope.handle_of(
            self.code,
            &self.scope.resolve(token, TokenKind::CLASS),
            false,
        )?;
        let pointer = self.stack.pop_as(self.code, Ty::Byref)?;
        let made = self
            .code
            .temporary(&runtime.layout(runtime.get_builtin_class(ClassId::TYPED_BYREF)));
        self.code.store(made.at(), MemTy::Byref, pointer);
        self.code
            .store(made.at().plus(TYPED_REFERENCE_TYPE), MemTy::I64, class);
        Ok(Operand::Struct(made))
    }

    /// Its byref and its type handle.
    fn pop_typed_reference(&mut self) -> Result<(Value, Value)> {
        match self.stack.pop()? {
            Operand::Struct(value) if value.layout.size == 16 => {
                let at = self.code.settled(&value).at();
                let pointer = self.code.load(at, MemTy::Byref);
                Ok((
                    pointer,
                    self.code.load(at.plus(TYPED_REFERENCE_TYPE), MemTy::I64),
                ))
            }
            _ => Err(MISMATCH),
        }
    }

    pub fn typed_reference_value(&mut self, token: u32) -> Result<Value> {
        let wanted = self.scope.handle_of(
            self.code,
            &self.scope.resolve(token, TokenKind::CLASS),
            false,
        )?;
        let (pointer, class) = self.pop_typed_reference()?;
        // Both targets pass the struct in two registers.
        Ok(self.code.call_helper(
            Helper::GETREFANY,
            &[wanted, pointer, class],
            Ty::Byref,
            Effects::Checks,
        ))
    }

    pub fn typed_reference_type(&mut self) -> Result<Operand> {
        let (_, class) = self.pop_typed_reference()?;
        let object = self.code.call_helper(
            Helper::TYPEHANDLE_TO_RUNTIMETYPE_MAYBENULL,
            &[class],
            Ty::Ref,
            Effects::Pure,
        );
        Ok(self.handle_struct(
            self.code.runtime().get_builtin_class(ClassId::TYPE_HANDLE),
            object,
        ))
    }

    pub fn constraint(&self) -> Option<ResolvedToken> {
        self.cursor
            .prefixes()
            .constrained
            .map(|token| self.scope.resolve(token, TokenKind::CONSTRAINED))
    }

    /// `RuntimeHelpers.InitializeArray` of the new vector on the stack, from a field with data in
    /// the assembly.
    pub fn initialize_array(&mut self, field: FieldHandle) -> Option<()> {
        let runtime = self.code.runtime();
        let function = self.code.function();
        let &Operand::Scalar(array, Fact::Object { class, exact: true }) = self.stack.top()? else {
            return None;
        };
        let made = matches!(function.op(array), Op::Result(_)).then(|| function.arg(array, 0))?;
        let length = function
            .as_const(function.new_array_length(made)?)
            .filter(|_| !field.is_null())?;
        let (kind, element) = runtime.child_type(class);
        let element = Some(runtime.type_of(kind, element))
            .filter(|it| matches!(it, Type::Scalar(_)) && !it.has_roots())?;
        let size = u32::try_from(length)
            .ok()?
            .checked_mul(element.size())
            .filter(|&size| size > 0)?;
        let data = Some(runtime.get_array_initialization_data(field, size))
            .filter(|data| !data.is_null())?;
        self.stack.pop().ok()?;
        let data = self.code.address(data.0);
        self.code.copy_bytes(
            Location::known(array).plus(DATA_OFFSET),
            Location::known(data),
            size,
            false,
        );
        Some(())
    }

    /// `RuntimeHelpers.CreateSpan` of a field with data in the assembly.
    pub fn constant_span(&mut self, callee: &ResolvedToken, field: FieldHandle) -> Option<Operand> {
        let runtime = self.code.runtime();
        let sig = runtime.method_sig(callee.method, callee.class);
        let element = runtime.type_of_class(*runtime.instantiation(&sig).1.first()?);
        let size = (!field.is_null() && matches!(element, Type::Scalar(_)) && !element.has_roots())
            .then(|| runtime.field_type(field).size())?;
        let data = Some(runtime.get_array_initialization_data(field, size))
            .filter(|data| !data.is_null())?;
        let span = self.code.temporary(&runtime.layout(sig.ret_type_class));
        let start = self.code.address(data.0);
        let length = self.code.int((size / element.size()) as i32);
        self.code.store(span.at(), MemTy::Byref, start);
        self.code
            .store(span.at().plus(SPAN_LENGTH_OFFSET), MemTy::I32, length);
        Some(Operand::Struct(span))
    }
}
