//! Call sites: what the runtime says a call means, and the choice between expanding, inlining and
//! calling.

use jit_ee::{
    CallInfo, CallKind, ClassHandle, ResolvedToken, SigInfo, ThisTransform, TokenKind, call_conv,
    call_flag, class_flag, method_flag,
};
use jit_il::Il;

use super::state::Importer;
use crate::frontend::intrinsics::Expansion;
use crate::frontend::invoke::Dispatch;
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::probes::Sampled;
use crate::frontend::site::Site;
use crate::frontend::struct_value::Hold;
use crate::ir::{ContextKind, Effects, InstBuilder, Location, Op, Value};
use crate::stop::{Result, Stop};
use crate::types::{MemTy, Ty};
use crate::vm::Type;

impl Importer<'_, '_> {
    /// A site with the explicit arguments of `sig`, and with `has_this` that too.
    #[inline(always)]
    pub fn pop_arguments(&mut self, sig: SigInfo, has_this: bool) -> Result<Site> {
        if sig.is_vararg() {
            return Err(Stop::Declined("varargs"));
        } else if sig.call_conv & call_conv::ASYNCCALL != 0 {
            return Err(Stop::Declined("runtime async"));
        }
        let args = self.stack.pop_arguments(sig.num_args.into())?;
        let this = if has_this {
            Some(self.stack.pop()?)
        } else {
            None
        };
        Ok(Site::new(self.code.runtime(), sig, this, args))
    }

    #[inline(always)]
    pub fn pop_site(
        &mut self,
        token: &ResolvedToken,
        info: &CallInfo,
        has_this: bool,
    ) -> Result<Site> {
        let site = self.pop_arguments(info.sig, has_this)?;
        Ok(Site {
            token: Some(*token),
            method: info.method,
            flags: info.method_flags,
            context: info.context_handle,
            ..site
        })
    }

    pub fn import_call(&mut self, token: u32, is_virtual: bool) -> Result<Option<Operand>> {
        let token = self.scope.resolve(token, TokenKind::METHOD);
        let constraint = self.evaluator().constraint();
        let info = self.scope.call_info(
            self.code,
            &token,
            constraint.as_ref(),
            call_flag::ALLOWINSTPARAM | if is_virtual { call_flag::CALLVIRT } else { 0 },
        )?;
        let mut site = self.pop_site(&token, &info, info.sig.has_implicit_this())?;
        if let Some(constraint) = constraint
            .as_ref()
            .filter(|_| info.this_transform != ThisTransform::NONE)
        {
            let pointer = self.code.pointer(site.this_value()?)?;
            let value = self.code.load_typed(
                Location::at(pointer),
                &self.code.runtime().type_of_class(constraint.class),
            )?;
            site.this = Some(match info.this_transform {
                ThisTransform::BOX => self.evaluator().boxed(constraint, value)?,
                _ => Operand::Scalar(value.value()?, Fact::declared(constraint.class)),
            });
        }
        let result = self.complete_call(site, &info, constraint.as_ref())?;
        self.after_call(result)
    }

    pub fn import_indirect_call(&mut self, token: u32) -> Result<Option<Operand>> {
        let sig =
            self.code
                .runtime()
                .find_sig(self.scope.body().info.scope, token, self.scope.context());
        let target = self.stack.pop_as(self.code, Ty::I64)?;
        let site = self.pop_arguments(sig, sig.has_implicit_this())?;
        let result = match sig.call_conv & call_conv::MASK {
            call_conv::DEFAULT => self.invoker().invoke(&site, Dispatch::Pointer(target))?,
            _ => self.invoker().call_native_pointer(site, target)?,
        };
        self.after_call(result)
    }

    /// A call with the `tail.` prefix ends its block. If it was made as an ordinary call, this
    /// returns its result.
    fn after_call(&mut self, result: Option<Operand>) -> Result<Option<Operand>> {
        if !self.cursor.prefixes().tail || self.code.block().is_none() {
            return Ok(result);
        }
        if self.cursor.peek() != Some(Il::Ret) {
            return Err(Stop::Invalid("a tail call is not followed by ret"));
        }
        self.stack.push_result(result);
        self.import_return().map(|()| None)
    }

    pub fn complete_call(
        &mut self,
        mut site: Site,
        info: &CallInfo,
        constraint: Option<&ResolvedToken>,
    ) -> Result<Option<Operand>> {
        let token = site.token.expect("the call names its method");
        let is_direct = matches!(info.kind, CallKind::CALL | CallKind::CODE_POINTER);
        if let Some(result) = self.call_intrinsic(&site, !is_direct)? {
            return Ok(result);
        }
        if self.code.optimize()
            && info.class_flags & class_flag::ARRAY != 0
            && let Some(result) = self.evaluator().access_array_of_rank(&site, token.class)?
        {
            return Ok(result);
        }
        if is_direct {
            if site.flags & method_flag::DELEGATE_INVOKE != 0 {
                self.probes.sample(
                    self.code,
                    self.cursor.offset(),
                    site.this_value()?,
                    Sampled::DelegateTarget,
                );
                return self.call_delegate(site);
            }
            if site.sig.has_type_arg() {
                site.generic = Some(self.scope.generic_argument(
                    self.code,
                    &token,
                    info,
                    constraint,
                    self.cursor.prefixes().read_only,
                )?);
            }
            if info.null_instance_check {
                let this = self.code.pointer(site.this_value()?)?;
                self.code.effect(Op::NullCheck, &[this]);
            }
        }
        match info.kind {
            CallKind::CALL => self.call_directly(site),
            CallKind::CODE_POINTER => {
                let target = self.scope.look_up(self.code, &info.lookup)?;
                self.invoker().invoke(&site, Dispatch::Pointer(target))
            }
            CallKind::VIRTUAL_LDVIRTFTN => {
                let target = self
                    .scope
                    .virtual_function(self.code, site.this_value()?, &token)?;
                self.invoker().invoke(&site, Dispatch::Resolved(target))
            }
            _ => self.call_virtually(site, info),
        }
    }

    /// Gives the call's result if it is of an intrinsic that has been dealt with.
    pub fn call_intrinsic(
        &mut self,
        site: &Site,
        overridable: bool,
    ) -> Result<Option<Option<Operand>>> {
        if site.flags & method_flag::INTRINSIC == 0 {
            return Ok(None);
        }
        Ok(match self.expander().expand(site, overridable)? {
            Expansion::Kept => None,
            Expansion::Replaced(result) => Some(result),
            Expansion::KeptWithClass { generic, class } => {
                let object = self.get_singleton(Site {
                    generic,
                    ..site.clone()
                })?;
                Some(object.map(|object| Operand::Scalar(object, Fact::Instance(class))))
            }
        })
    }

    /// The object is often needed only for its class. If the inlined getter would have to initialise a
    /// class, it is called instead, since that call can be dropped.
    fn get_singleton(&mut self, mut getter: Site) -> Result<Option<Value>> {
        let checkpoint = self.code.checkpoint();
        let inlined = self.shared.inlined.len();
        let calls = self.code.function.calls.len();
        let mut result = self.inline(&mut getter)?;
        if result.is_none() || self.code.function.calls.len() > calls {
            self.code.roll_back(checkpoint);
            self.shared.inlined.truncate(inlined);
            result = Some(self.invoker().invoke(&getter, Dispatch::Direct)?);
            let call = self.code.last_call();
            self.code.function.calls[call].effects = Effects::Pure;
        }
        result.flatten().as_ref().map(Operand::value).transpose()
    }

    /// Calls or inlines a method that is known, with a `this` that has had its null check.
    pub fn call_directly(&mut self, mut site: Site) -> Result<Option<Operand>> {
        if site.flags & method_flag::PINVOKE != 0 {
            return self.invoker().call_native_method(site);
        }
        match self.inline(&mut site)? {
            Some(result) => Ok(result),
            None => self.invoker().invoke(&site, Dispatch::Direct),
        }
    }

    pub fn new_object(&mut self, token: u32) -> Result<Option<Operand>> {
        let runtime = self.code.runtime();
        let token = self.scope.resolve(token, TokenKind::NEWOBJ);
        let info = self
            .scope
            .call_info(self.code, &token, None, call_flag::ALLOWINSTPARAM)?;
        if info.class_flags & class_flag::ARRAY != 0 {
            return self
                .evaluator()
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
            let slot = self.code.add_slot_for(&ty)?;
            let location = self.code.slot_location(slot);
            self.code.store_zero(location, &ty);
            site.this = Some(location.address.into());
            self.complete_call(site, &info, None)?;
            return Ok(Some(match self.code.load_typed(location, &ty)? {
                Operand::Struct(value) => {
                    Operand::Struct(self.code.settled(&value).held(Hold::Owned))
                }
                scalar => scalar,
            }));
        } else {
            let class = self.scope.handle_of(self.code, &token, true)?;
            let (helper, has_effects) = runtime.new_helper(token.class);
            let effects = if has_effects {
                Effects::Any
            } else {
                Effects::Allocates
            };
            let object = self.code.allocate(helper, class, effects);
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
        let runtime = self.code.runtime();
        let Some(Fact::Function(target)) = site.args.get(1).map(Operand::fact) else {
            return false;
        };
        if let Ok(pointer) = site.arg(1)
            && let Op::Address(address) = self.code.function.op(pointer)
        {
            self.shared.delegate_targets.insert(address, target);
        }
        let (constructor, extra) = runtime.delegate_constructor(
            self.code.compilation().method().ftn,
            site.method,
            class,
            target,
        );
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
                .map(|it| self.code.address(it.0).into()),
        );
        true
    }

    /// `jmp`: a tail call with the method's own arguments.
    pub fn import_jump(&mut self, token: u32) -> Result<()> {
        let token = self.scope.resolve(token, TokenKind::METHOD);
        let info = self
            .scope
            .call_info(self.code, &token, None, call_flag::ALLOWINSTPARAM)?;
        let own = &self.scope.body().info.args;
        let alike = (info.sig.num_args, info.sig.ret_type, info.sig.call_conv)
            == (own.num_args, own.ret_type, own.call_conv);
        if !alike || !self.stack.is_empty() || self.code.region().is_some() {
            return Err(Stop::Invalid(
                "jmp to another signature, with values on the stack, or inside a clause",
            ));
        }
        for index in 0..self.scope.body().argument_count {
            self.stack
                .push(self.variables.read_variable(self.code, index));
        }
        let mut site = self.pop_site(&token, &info, own.has_implicit_this())?;
        if self
            .scope
            .context_kind()
            .is_some_and(|kind| kind != ContextKind::This)
        {
            site.generic = Some(self.code.root_context()?);
        }
        if !self.invoker().jump_to_callee(&site, Dispatch::Direct)? {
            let result = self.invoker().invoke(&site, Dispatch::Direct)?;
            self.invoker().return_with(result);
        }
        Ok(())
    }
}
