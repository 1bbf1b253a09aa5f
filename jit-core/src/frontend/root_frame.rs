//! The root method's frame: receiving its arguments, and what the runtime wants done around its body.

use jit_ee::{
    ClassHandle, ContextHandle, FieldHandle, Helper, MethodHandle, RuntimeLookupKind, init_class,
    jit_flag, method_option,
};

use super::emitter::Emitter;
use super::operand::Operand;
use super::scope::Scope;
use super::struct_value::{Hold, StructValue};
use super::variables::Variables;
use crate::abi::{Assigner, Convention, StructPassing};
use crate::ir::{
    ArgPlace, Clause, Cond, ContextKind, Effects, Exit, HandlerKind, Home, InstBuilder, Location,
    Op, Region, RegionData, RegionKind, Terminator, Value,
};
use crate::stop::{Result, Stop};
use crate::target::Reg;
use crate::types::{MemTy, Ty};
use crate::vm::{Piece, Type};

/// An argument on arrival.
enum Arriving {
    Scalar(Value),
    Pieces(Vec<(Value, Piece)>),
    Stack(u32),
    Reference(Box<Arriving>),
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
        if let Some(frame) = self.code.function.reverse_pinvoke_frame {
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
        function.clauses.push(Clause {
            protected,
            handler,
            kind: HandlerKind::Fault,
        });
        self.code.switch_to(handler);
        self.call_monitor(Helper::MON_EXIT);
        self.code.terminate(Terminator::new(Exit::EndFinally, &[]));
    }

    /// Sets where the result goes, and says whether that is a return buffer.
    pub fn assign_result(&mut self) -> bool {
        let convention = Convention::of(self.code.target().arch);
        let pieces = convention.result(self.code.runtime(), &self.scope.body().signature.result);
        self.code.function.returns = match &pieces {
            Some(pieces) => pieces.iter().map(|piece| piece.0).collect(),
            None => convention
                .returns_buffer()
                .then(|| convention.result_register(Ty::I64))
                .into_iter()
                .collect(),
        };
        pieces.is_none()
    }

    fn arriving(&mut self, place: ArgPlace, ty: Ty) -> Arriving {
        match place {
            ArgPlace::Reg(reg) => Arriving::Scalar(self.code.emit(Op::Incoming(reg), ty, &[])),
            ArgPlace::Stack(offset) => Arriving::Stack(offset),
        }
    }

    /// The hidden arguments come first, so they are in registers.
    fn hidden(&mut self, place: ArgPlace, ty: Ty) -> (Value, Reg) {
        let ArgPlace::Reg(reg) = place else {
            unreachable!("a hidden argument is on the stack")
        };
        (self.code.emit(Op::Incoming(reg), ty, &[]), reg)
    }

    fn receive_arguments(&mut self) -> Result<()> {
        let body = self.scope.body();
        let mut assigner = Assigner::new(self.code.target().arch);
        let this_type = body
            .info
            .args
            .has_implicit_this()
            .then(|| self.scope.this_type());
        let this = this_type.as_ref().map(|(ty, _)| {
            self.hidden(
                assigner.scalar(Ty::I64),
                if ty.is(MemTy::Ref) {
                    Ty::Ref
                } else {
                    Ty::Byref
                },
            )
        });
        let buffer = self
            .assign_result()
            .then(|| self.hidden(assigner.return_buffer(), Ty::I64));
        let generic = body
            .info
            .args
            .has_type_arg()
            .then(|| self.hidden(assigner.scalar(Ty::I64), Ty::I64));
        let secret_place = ArgPlace::Reg(Convention::of(self.code.target().arch).stub_secret);
        let secret = self
            .code
            .flags()
            .has(jit_flag::PUBLISH_SECRET_PARAM)
            .then(|| self.hidden(secret_place, Ty::I64));
        let mut arriving = Vec::with_capacity(body.signature.params.len());
        for param in &body.signature.params {
            arriving.push(match &param.ty {
                Type::Void => return Err(Stop::Invalid("a parameter is void")),
                Type::Scalar(ty) => self.arriving(assigner.scalar(ty.ty()), ty.ty()),
                Type::Struct(layout) => match assigner.aggregate(self.code.runtime(), layout) {
                    StructPassing::Registers(pieces) => Arriving::Pieces(
                        pieces
                            .iter()
                            .map(|&(reg, piece)| {
                                (self.code.emit(Op::Incoming(reg), piece.ty.ty(), &[]), piece)
                            })
                            .collect(),
                    ),
                    StructPassing::Stack(offset) => Arriving::Stack(offset),
                    StructPassing::Reference(place) => {
                        Arriving::Reference(Box::new(self.arriving(place, Ty::Byref)))
                    }
                },
            });
        }
        self.code.function.incoming_stack_bytes = assigner.stack_bytes;

        self.code.function.return_buffer = buffer.map(|(value, _)| value);
        self.code.frame.return_buffer = buffer.map(|(value, _)| self.code.saved(value));
        self.code.frame.stub_secret = secret.map(|(value, _)| self.code.saved(value));
        if let Some((kind, (value, reg))) = self.scope.context_kind().zip(generic.or(this)) {
            self.code.frame.context = Some((self.code.saved(value), kind, Some(reg)));
        }
        // No value survives an exception.
        let may_alias = self.code.optimize() && body.graph.clauses.is_empty();
        if let Some(((ty, class), (value, _))) = this_type.zip(this) {
            self.variables
                .bind_argument(self.code, ty, class, value.into(), may_alias)?;
        }
        for (param, arriving) in body.signature.params.iter().zip(arriving) {
            let class = self.scope.declared_class(&body.info.args, param);
            let operand = match (arriving, &param.ty) {
                (Arriving::Stack(offset), ty) => {
                    let slot = self.code.add_slot_for(ty)?;
                    self.code.function.slots[slot].home = Home::Incoming(offset);
                    self.variables
                        .add_variable(self.code, ty.clone(), class, slot);
                    continue;
                }
                (Arriving::Scalar(value), _) => value.into(),
                (Arriving::Pieces(pieces), Type::Struct(layout)) => {
                    Operand::Struct(self.code.assemble(layout, &pieces))
                }
                (Arriving::Reference(pointer), Type::Struct(layout)) => {
                    let at = Location::known(self.received_pointer(*pointer));
                    Operand::Struct(StructValue::new(at, layout, Hold::Memory))
                }
                _ => unreachable!("only a struct comes in pieces or by reference"),
            };
            self.variables
                .bind_argument(self.code, param.ty.clone(), class, operand, may_alias)?;
        }
        Ok(())
    }

    fn received_pointer(&mut self, pointer: Arriving) -> Value {
        match pointer {
            Arriving::Stack(offset) => {
                let slot = self.code.add_scalar_slot(Ty::Byref);
                self.code.function.slots[slot].home = Home::Incoming(offset);
                self.code.load_slot(slot, 0, MemTy::Byref)
            }
            Arriving::Scalar(value) => value,
            _ => unreachable!("a pointer is a scalar"),
        }
    }

    /// The runtime reads the context to keep its types loaded, and to match the types that shared
    /// code catches.
    pub fn report_context(&mut self) {
        let frame = &self.code.frame;
        let wanted = frame.context_used
            || frame.patchpoint_counter.is_some()
            || self.scope.body().info.options & method_option::GENERICS_CTXT_KEEP_ALIVE != 0;
        if let Some((arrived, kind, reg)) = frame.context.filter(|_| wanted) {
            let ty = if kind == ContextKind::This {
                Ty::Ref
            } else {
                Ty::I64
            };
            let slot = if reg.is_some() {
                self.code.add_scalar_slot(ty)
            } else {
                arrived
            };
            self.code.function.slots[slot].observed = true;
            self.code.function.generic_context = Some((slot, kind, reg));
        }
    }

    fn enter_from_native(&mut self) {
        if !self.code.flags().has(jit_flag::REVERSE_PINVOKE) {
            return;
        }
        let frame = self.code.add_slot(
            self.code.runtime().ee_info().size_of_reverse_pinvoke_frame,
            None,
        );
        self.code.function.reverse_pinvoke_frame = Some(frame);
        self.code.function.slots[frame].observed = true;
        self.code.function.forbids_tail_calls = true;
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
        if !self.code.function.debuggable || self.code.flags().has(jit_flag::IL_STUB) {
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
            self.code.function.forbids_tail_calls = true;
            let args = [
                self.code.load_slot(object, 0, MemTy::Ref),
                self.code.slot_location(taken).address,
            ];
            self.code.call_helper(helper, &args, Ty::Void, Effects::Any);
        }
    }
}
