//! The root method's frame: receiving its arguments, and what the runtime wants done around its body.

use jit_ee::{
    ClassHandle, ContextHandle, FieldHandle, Helper, MethodHandle, RuntimeLookupKind, init_class,
    jit_flag, method_option,
};

use super::emitter::Emitter;
use super::scope::Scope;
use super::variables::Variables;
use crate::ir::{
    Arrival, Clause, Cond, ContextKind, Effects, Exit, HandlerKind, InstBuilder, Location, Op,
    Parameter, ParameterType, Pieces, Region, RegionData, RegionKind, Slot, Terminator, Value,
    Variable,
};
use crate::stop::Result;

use crate::types::{MemTy, Ty};
use crate::vm::Type;

/// `ICorDebugInfo::TYPECTXT_ILNUM`
const GENERIC_CONTEXT_NUMBER: u32 = -3i32 as u32;

/// Optimised code follows no more of the variables that it keeps in registers, since each costs time at each call.
const MAX_FOLLOWED_VARIABLES: usize = 64;

/// An argument when the method starts.
enum Received {
    Value(Value),
    InSlot(Slot),
}

pub struct RootFrame<'r, 'a, 'b> {
    pub(super) code: &'r mut Emitter<'a>,
    pub(super) scope: Scope<'r>,
    pub(super) variables: &'r mut Variables<'b>,
}

impl<'r, 'a, 'b> RootFrame<'r, 'a, 'b> {
    pub fn new(
        code: &'r mut Emitter<'a>,
        scope: Scope<'r>,
        variables: &'r mut Variables<'b>,
    ) -> Self {
        RootFrame {
            code,
            scope,
            variables,
        }
    }

    /// Emits all that comes before the method's first instruction.
    pub fn enter(&mut self, is_synchronized: bool) -> Result<()> {
        self.receive_arguments()?;
        self.variables.declare_locals(self.code)?;
        self.start_patchpoints();
        self.enter_from_native();
        self.notify_debugger();
        self.initialize_own_class()?;
        if is_synchronized {
            self.enter_monitor()?;
        }
        Ok(())
    }

    /// Undoes that, before the method returns.
    pub fn leave(&mut self) {
        self.call_monitor(Helper::MON_EXIT);
        if let Some(frame) = self.code.function.contract().reverse_pinvoke_frame {
            let helper = if self.code.flags().has(jit_flag::TRACK_TRANSITIONS) {
                Helper::JIT_REVERSE_PINVOKE_EXIT_TRACK_TRANSITIONS
            } else {
                Helper::JIT_REVERSE_PINVOKE_EXIT
            };
            let address = self.code.slot_location(frame).address;
            self.code
                .call_helper(helper, &[address], Ty::Void, Effects::Any);
        }
    }

    /// Adds the clause that unlocks a synchronised method if an exception leaves its body.
    pub fn unlock_on_exception(&mut self, protected: Region) {
        let function = &mut *self.code.function;
        let region = function.regions.push(RegionData {
            parent: None,
            kind: RegionKind::Handler,
        });
        let handler = function.add_block(Some(region), 0.0);
        function.add_clause(Clause {
            protected,
            handler,
            kind: HandlerKind::Fault,
        });
        self.code.switch_to(handler);
        self.call_monitor(Helper::MON_EXIT);
        self.code.terminate(Terminator::new(Exit::EndFinally, &[]));
    }

    /// Adds the next parameter, and gives its value.
    fn receive(&mut self, ty: MemTy) -> Value {
        let parameters = &mut self.code.function.contract_mut().parameters;
        let arrival = Arrival::argument(parameters.len());
        parameters.push(Parameter {
            ty: ParameterType::Scalar(ty),
            slot: None,
        });
        self.code.emit_unfolded(Op::Incoming(arrival), ty.ty(), &[])
    }

    /// Adds the next parameter, and gives the slot that holds it.
    fn receive_in_slot(&mut self, ty: &Type) -> Result<Slot> {
        let slot = self.code.add_slot_for(ty)?;
        let ty = match *ty {
            Type::Scalar(ty) => ParameterType::Scalar(ty),
            _ => ParameterType::Struct {
                size: ty.size(),
                pieces: Pieces::new(),
            },
        };
        self.code
            .function
            .contract_mut()
            .parameters
            .push(Parameter {
                ty,
                slot: Some(slot),
            });
        Ok(slot)
    }

    fn receive_arguments(&mut self) -> Result<()> {
        let body = self.scope.body();
        let this_type = body
            .info
            .args
            .has_implicit_this()
            .then(|| self.scope.this_type());
        self.code.function.contract_mut().has_this = this_type.is_some();
        let this = this_type.as_ref().map(|(ty, _)| {
            self.receive(if ty.is(MemTy::Ref) {
                MemTy::Ref
            } else {
                MemTy::Byref
            })
        });
        let generic = body
            .info
            .args
            .has_type_arg()
            .then(|| self.receive(MemTy::I64));
        let has_secret = self.code.flags().has(jit_flag::PUBLISH_SECRET_PARAM);
        let secret = has_secret.then(|| {
            self.code
                .emit(Op::Incoming(Arrival::StubSecret), Ty::I64, &[])
        });

        // No value survives an exception.
        let may_alias = self.code.optimize() && body.graph.clauses.is_empty();
        let usages = &body.usage[usize::from(this.is_some())..];
        let mut received = Vec::with_capacity(body.signature.params.len());
        for (param, usage) in body.signature.params.iter().zip(usages) {
            let is_constant = may_alias && !usage.address_taken && usage.stores == 0;
            received.push(match param.ty {
                Type::Scalar(ty) if is_constant && !ty.is_small() => {
                    Received::Value(self.receive(ty))
                }
                _ => Received::InSlot(self.receive_in_slot(&param.ty)?),
            });
        }

        self.code.frame.stub_secret = secret.map(|value| self.code.saved(value));
        if let Some((kind, value)) = self.scope.context_kind().zip(generic.or(this)) {
            let arrival = Arrival::argument(usize::from(generic.is_some() && this.is_some()));
            self.code.frame.context = Some((self.code.saved(value), kind, Some(arrival)));
        }
        if let Some(((ty, class), value)) = this_type.zip(this) {
            self.variables
                .bind_argument(self.code, ty, class, value.into(), may_alias)?;
        }
        for (param, received) in body.signature.params.iter().zip(received) {
            let ty = param.ty.clone();
            let class = self.scope.declared_class(&body.info.args, param);
            match received {
                Received::Value(value) => {
                    self.variables
                        .bind_argument(self.code, ty, class, value.into(), true)?
                }
                Received::InSlot(slot) => self.variables.add_variable(self.code, ty, class, slot),
            }
        }
        Ok(())
    }

    /// The runtime reads the context to keep its types loaded, and to match the types that shared
    /// code catches.
    pub fn report_context(&mut self) {
        let frame = &self.code.frame;
        let wanted = frame.context_used
            || frame.patchpoint_counter.is_some()
            || self.scope.body().info.options & method_option::GENERICS_CTXT_KEEP_ALIVE != 0;
        if let Some((arrived, kind, arrival)) = frame.context.filter(|_| wanted) {
            let ty = if kind == ContextKind::This {
                Ty::Ref
            } else {
                Ty::I64
            };
            let slot = if arrival.is_some() {
                self.code.add_scalar_slot(ty)
            } else {
                arrived
            };
            self.code.function.slots[slot].observed = true;
            self.code.function.contract_mut().generic_context = Some((slot, kind, arrival));
        }
    }

    /// Says which variables a debugger is to find.
    pub fn report_variables(&mut self) {
        let is_wanted =
            self.code.flags().has(jit_flag::DEBUG_INFO) && self.code.options().variable_locations;
        match is_wanted {
            true if self.code.optimize() => self.report_optimized_variables(),
            true => self.report_all_variables(),
            false => {}
        }
    }

    fn report_optimized_variables(&mut self) {
        let usage = &self.scope.body().usage;
        let indices = 0..self.variables.count();
        let followed = indices.clone().filter_map(|index| {
            let number = index as u32;
            let holder = self.variables.holder_of(index)?;
            Some(Variable { number, holder })
        });
        self.code.function.variables = followed.take(MAX_FOLLOWED_VARIABLES).collect();
        let in_memory = indices
            .filter(|&index| usage[index].address_taken)
            .map(|index| (index as u32, self.variables.slot_of_variable(index)));
        let contract = self.code.function.contract_mut();
        let hidden = contract
            .generic_context
            .filter(|it| it.1 != ContextKind::This);
        let hidden = hidden.map(|context| (GENERIC_CONTEXT_NUMBER, context.0));
        contract.variables = in_memory.chain(hidden).collect();
    }

    /// Unoptimised code keeps each variable in one slot, where a debugger can read and change it.
    fn report_all_variables(&mut self) {
        let mut variables: Vec<(u32, Slot)> = (0..self.variables.count())
            .map(|index| (index as u32, self.variables.slot_of_variable(index)))
            .collect();
        let hidden = self
            .code
            .frame
            .context
            .filter(|context| context.1 != ContextKind::This);
        variables.extend(hidden.map(|context| (GENERIC_CONTEXT_NUMBER, context.0)));
        // Only debuggable code makes room for a variable that it never uses.
        if self.code.function.contract().debuggable {
            for &(_, slot) in &variables {
                self.code.function.slots[slot].observed = true;
            }
        }
        self.code.function.contract_mut().variables = variables;
    }

    fn enter_from_native(&mut self) {
        if !self.code.flags().has(jit_flag::REVERSE_PINVOKE) {
            return;
        }
        let frame = self.code.add_slot(
            self.code.runtime().ee_info().size_of_reverse_pinvoke_frame,
            None,
        );
        self.code.function.contract_mut().reverse_pinvoke_frame = Some(frame);
        self.code.function.slots[frame].observed = true;
        self.code.function.contract_mut().forbids_tail_calls = true;
        let address = self.code.slot_location(frame).address;
        if self.code.flags().has(jit_flag::TRACK_TRANSITIONS) {
            let args = [
                address,
                self.code.address(self.scope.method().0),
                self.code.stub_secret(),
            ];
            self.code.call_helper(
                Helper::JIT_REVERSE_PINVOKE_ENTER_TRACK_TRANSITIONS,
                &args,
                Ty::Void,
                Effects::Any,
            );
        } else {
            self.code.call_helper(
                Helper::JIT_REVERSE_PINVOKE_ENTER,
                &[address],
                Ty::Void,
                Effects::Any,
            );
        }
    }

    /// Lets a debugger that steps through "just my code" stop on entry.
    fn notify_debugger(&mut self) {
        if !self.code.function.contract().debuggable || self.code.flags().has(jit_flag::IL_STUB) {
            return;
        }
        let flag = self.code.runtime().just_my_code_flag(self.scope.method());
        if flag.address.is_null() {
            return;
        }
        let address = self.code.reach(flag, Ty::I64);
        let is_stepping = self.code.load(Location::known(address), MemTy::I32);
        let zero = self.code.int(0);
        self.code.unless(Cond::Eq, [is_stepping, zero], |code| {
            code.call_helper(Helper::DBG_IS_JUST_MY_CODE, &[], Ty::Void, Effects::Any);
        });
    }

    /// Runs the class constructor, if calling this method must.
    fn initialize_own_class(&mut self) -> Result<()> {
        let runtime = self.code.runtime();
        let method = self.scope.method();
        if runtime.init_class(FieldHandle::NULL, MethodHandle::NULL, ContextHandle::ROOT)
            & init_class::USE_HELPER
            == 0
        {
            return Ok(());
        }
        let location = runtime.this_type_location(method);
        if !location.needs_runtime_lookup {
            self.code.initialize_class(runtime.get_method_class(method));
            return Ok(());
        }
        let context = self
            .scope
            .generic_context(self.code, location.runtime_lookup_kind)?;
        let (helper, args) = match location.runtime_lookup_kind {
            RuntimeLookupKind::THISOBJ => (
                Helper::INITINSTCLASS,
                vec![context, self.code.address(method.0)],
            ),
            RuntimeLookupKind::CLASSPARAM => (Helper::INITCLASS, vec![context]),
            _ => (Helper::INITINSTCLASS, vec![self.code.long(0), context]),
        };
        self.code
            .call_helper(helper, &args, Ty::Void, Effects::Initializes);
        Ok(())
    }

    /// What a synchronised method locks: `this`, or its class's `Type`.
    pub fn lock_object(&mut self) -> Result<Value> {
        if self.scope.body().info.args.has_this() {
            return self.variables.read_variable(self.code, 0).value();
        }
        let location = self.code.runtime().this_type_location(self.scope.method());
        let class: ClassHandle = self.code.runtime().get_method_class(self.scope.method());
        let mut handle = self.code.address(class.0);
        if location.needs_runtime_lookup {
            handle = self
                .scope
                .generic_context(self.code, location.runtime_lookup_kind)?;
            if location.runtime_lookup_kind == RuntimeLookupKind::METHODPARAM {
                handle = self.code.call_helper(
                    Helper::GETCLASSFROMMETHODPARAM,
                    &[handle],
                    Ty::I64,
                    Effects::Pure,
                );
            }
        }
        Ok(self.code.call_helper(
            Helper::GETSYNCFROMCLASSHANDLE,
            &[handle],
            Ty::Ref,
            Effects::Pure,
        ))
    }

    fn enter_monitor(&mut self) -> Result<()> {
        let object = self.lock_object()?;
        let zero = self.code.int(0);
        self.code.frame.monitor = Some((self.code.saved(object), self.code.saved(zero)));
        self.call_monitor(Helper::MON_ENTER);
        Ok(())
    }

    fn call_monitor(&mut self, helper: Helper) {
        if let Some((object, taken)) = self.code.frame.monitor {
            self.code.function.contract_mut().forbids_tail_calls = true;
            let args = [
                self.code.load_slot(object, 0, MemTy::Ref),
                self.code.slot_location(taken).address,
            ];
            self.code.call_helper(helper, &args, Ty::Void, Effects::Any);
        }
    }
}
