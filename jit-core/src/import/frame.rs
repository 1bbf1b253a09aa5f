//! The root method's frame: receiving its arguments, what the runtime wants done around its body,
//! and returning.

use jit_ee::{
    ClassHandle, ContextHandle, FieldHandle, Helper, MethodHandle, RuntimeLookupKind,
    UnmanagedCallConv,
};
use jit_ee::{call_conv, init_class, jit_flag, method_flag, method_option};

use super::operand::Operand;
use super::struct_value::{Hold, StructValue};
use super::{Importer, Result, Tier0Variables};
use crate::abi::{Assigner, Convention, StructPassing};
use crate::build::Location;
use crate::compilation::{AHEAD_OF_TIME, Stop};
use crate::ir::*;
use crate::runtime::Type;
use crate::target::Reg;

/// The root's hidden state. Each is in a slot, since handlers may need it too.
#[derive(Default)]
pub struct Frame {
    pub return_buffer: Option<Slot>,
    /// `this` or the hidden argument as it arrived, if it is the generic context; with its
    /// register.
    pub context: Option<(Slot, ContextKind, Option<Reg>)>,
    pub context_used: bool,
    pub stub_secret: Option<Slot>,
    /// The object that a synchronised method locks, and the flag that says it has.
    pub monitor: Option<(Slot, Slot)>,
    /// The countdown to the next call of the patchpoint helper.
    pub patchpoint_counter: Option<Slot>,
    /// The `InlinedCallFrame`, and the thread.
    pub pinvoke: Option<(Slot, Slot)>,
    /// The method has asked for the return address of its next call, which therefore must not be
    /// inlined.
    pub needs_real_calls: bool,
}

/// An argument on arrival.
enum Arriving {
    Scalar(Value),
    Pieces(Vec<(Value, crate::runtime::Piece)>),
    Stack(u32),
    Reference(Box<Arriving>),
}

impl Importer<'_, '_> {
    pub fn import_root(mut self) -> Result<Option<Tier0Variables>> {
        self.check_supported()?;
        let attributes = self.c.runtime.get_method_attribs(self.method());
        let synchronized = attributes & method_flag::SYNCH != 0;
        self.choose_tier(attributes);
        self.c.function.debuggable = self.c.flags.has(jit_flag::DEBUG_CODE);
        self.c.function.links_frame =
            self.c.options.frame_pointer_chain || self.c.flags.has(jit_flag::FRAMED);
        let (graph, growth) = (&self.body.graph, if self.c.optimize { 4 } else { 1 });
        self.c
            .function
            .insts
            .reserve(growth * (graph.instructions.len() + 12));
        self.c
            .function
            .blocks
            .reserve(growth * (graph.blocks.len() + 1));
        self.c
            .function
            .slots
            .reserve(growth * (self.body.usage.len() + 4));
        self.c.block = Some(self.c.function.add_block(None, 1.0));
        let entry = if self.c.flags.has(jit_flag::OSR) {
            self.adopt_tier0_frame(synchronized)?
        } else {
            self.receive_arguments()?;
            self.declare_locals()?;
            self.start_patchpoints();
            self.enter_from_native();
            self.notify_debugger();
            self.initialize_own_class()?;
            if synchronized {
                self.enter_monitor()?;
            }
            0
        };
        if self.c.optimize {
            let profile = &self.body.make_estimate(self.c, entry).profile;
            self.shared.root_calls = profile.measured.then_some(profile.calls);
            if profile.measured {
                self.c
                    .metrics
                    .add(c"PgoCalledCount", profile.calls.round() as i64);
                self.c
                    .metrics
                    .add(c"PgoEntryCount", profile.counts[entry].round() as i64);
            }
        }
        let guarded = synchronized.then(|| {
            self.c.function.regions.push(RegionData {
                parent: None,
                kind: RegionKind::Try,
            })
        });
        self.regions.outermost = guarded;
        self.build_regions();
        self.start_probes();
        self.import_blocks(entry)?;
        self.publish_clauses();
        self.finish_returns(guarded)?;
        self.finish_probes()?;
        self.report_context();
        Ok(self.tier0_variables())
    }

    fn check_supported(&self) -> Result<()> {
        let (sig, flags) = (&self.body.info.args, self.c.flags);
        let native_convention = || self.c.runtime.unmanaged_convention(self.method(), None).0;
        let options = self.c.options;
        Err(Stop::Declined(match () {
            () if flags.has(jit_flag::ASYNC) || sig.call_conv & call_conv::ASYNCCALL != 0 => {
                "runtime async"
            }
            () if sig.is_vararg() => "varargs",
            () if flags.has(jit_flag::PROF_ENTERLEAVE) => "profiler hooks",
            () if flags.has(jit_flag::DEBUG_ENC) => "edit and continue",
            () if flags.has(jit_flag::AOT | jit_flag::RELOC | jit_flag::USE_PINVOKE_HELPERS) => {
                AHEAD_OF_TIME
            }
            () if flags.has(jit_flag::ENABLE_CFG) => "control flow guard",
            () if flags.has(jit_flag::REVERSE_PINVOKE)
                && native_convention() == UnmanagedCallConv::SWIFT =>
            {
                "Swift call"
            }
            () if !options.declined.is_empty()
                && options
                    .declined
                    .contains_method(&self.c.runtime.display_name(self.method())) =>
            {
                "JitDecline"
            }
            () => return Ok(()),
        }))
    }

    /// Sets where the result goes, and says whether that is a return buffer.
    pub fn assign_result(&mut self) -> bool {
        let convention = Convention::of(self.c.target.arch);
        let pieces = convention.result(self.c.runtime, &self.body.signature.result);
        self.c.function.returns = match &pieces {
            Some(pieces) => pieces.iter().map(|piece| piece.0).collect(),
            None => convention
                .returns_buffer()
                .then(|| convention.result_register(Ty::I64))
                .into_iter()
                .collect(),
        };
        pieces.is_none()
    }

    pub fn context_kind(&self) -> Option<ContextKind> {
        match self.body.info.options & method_option::GENERICS_CTXT_MASK {
            method_option::GENERICS_CTXT_FROM_THIS => Some(ContextKind::This),
            method_option::GENERICS_CTXT_FROM_METHODDESC => Some(ContextKind::MethodDesc),
            method_option::GENERICS_CTXT_FROM_METHODTABLE => Some(ContextKind::MethodTable),
            _ => self
                .body
                .info
                .args
                .has_type_arg()
                .then_some(ContextKind::MethodTable),
        }
    }

    fn arriving(&mut self, place: ArgPlace, ty: Ty) -> Arriving {
        match place {
            ArgPlace::Reg(reg) => Arriving::Scalar(self.c.emit(Op::Incoming(reg), ty, &[])),
            ArgPlace::Stack(offset) => Arriving::Stack(offset),
        }
    }

    /// The hidden arguments come first, so they are in registers.
    fn hidden(&mut self, place: ArgPlace, ty: Ty) -> (Value, Reg) {
        let ArgPlace::Reg(reg) = place else {
            unreachable!("a hidden argument is on the stack")
        };
        (self.c.emit(Op::Incoming(reg), ty, &[]), reg)
    }

    pub fn saved(&mut self, value: Value) -> Slot {
        let ty = self.c.ty(value);
        let slot = self.c.add_scalar_slot(ty);
        self.c.store_slot(slot, 0, MemTy::of(ty), value);
        slot
    }

    fn receive_arguments(&mut self) -> Result<()> {
        let body = self.body;
        let mut assigner = Assigner::new(self.c.target.arch);
        let this_type = body.info.args.has_implicit_this().then(|| self.this_type());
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
        let secret_place = ArgPlace::Reg(Convention::of(self.c.target.arch).stub_secret);
        let secret = self
            .c
            .flags
            .has(jit_flag::PUBLISH_SECRET_PARAM)
            .then(|| self.hidden(secret_place, Ty::I64));
        let mut arriving = Vec::with_capacity(body.signature.params.len());
        for param in &body.signature.params {
            arriving.push(match &param.ty {
                Type::Void => return Err(Stop::Invalid("a parameter is void")),
                Type::Scalar(ty) => self.arriving(assigner.scalar(ty.ty()), ty.ty()),
                Type::Struct(layout) => match assigner.aggregate(self.c.runtime, layout) {
                    StructPassing::Registers(pieces) => Arriving::Pieces(
                        pieces
                            .iter()
                            .map(|&(reg, piece)| {
                                (self.c.emit(Op::Incoming(reg), piece.ty.ty(), &[]), piece)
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
        self.c.incoming_stack_bytes = assigner.stack_bytes;

        self.c.return_buffer = buffer.map(|(value, _)| value);
        self.shared.frame.return_buffer = buffer.map(|(value, _)| self.saved(value));
        self.shared.frame.stub_secret = secret.map(|(value, _)| self.saved(value));
        if let Some((kind, (value, reg))) = self.context_kind().zip(generic.or(this)) {
            self.shared.frame.context = Some((self.saved(value), kind, Some(reg)));
        }
        // No value survives an exception.
        let may_alias = self.c.optimize && body.graph.clauses.is_empty();
        if let Some(((ty, class), (value, _))) = this_type.zip(this) {
            self.bind_argument(ty, class, value.into(), may_alias)?;
        }
        for (param, arriving) in body.signature.params.iter().zip(arriving) {
            let class = self.declared_class(&body.info.args, param);
            let operand = match (arriving, &param.ty) {
                (Arriving::Stack(offset), ty) => {
                    let slot = self.add_slot_for(ty)?;
                    self.c.function.slots[slot].home = Home::Incoming(offset);
                    self.add_variable(ty.clone(), class, slot);
                    continue;
                }
                (Arriving::Scalar(value), _) => value.into(),
                (Arriving::Pieces(pieces), Type::Struct(layout)) => {
                    Operand::Struct(self.assemble(layout, &pieces))
                }
                (Arriving::Reference(pointer), Type::Struct(layout)) => {
                    let at = Location::known(self.received_pointer(*pointer));
                    Operand::Struct(StructValue::new(at, layout, Hold::Memory))
                }
                _ => unreachable!("only a struct comes in pieces or by reference"),
            };
            self.bind_argument(param.ty.clone(), class, operand, may_alias)?;
        }
        Ok(())
    }

    fn received_pointer(&mut self, pointer: Arriving) -> Value {
        match pointer {
            Arriving::Stack(offset) => {
                let slot = self.c.add_scalar_slot(Ty::Byref);
                self.c.function.slots[slot].home = Home::Incoming(offset);
                self.c.load_slot(slot, 0, MemTy::Byref)
            }
            Arriving::Scalar(value) => value,
            _ => unreachable!("a pointer is a scalar"),
        }
    }

    /// The root's generic context, which from now on is reported to the runtime.
    pub fn root_context(&mut self) -> Result<Value> {
        let (slot, kind, _) = self
            .shared
            .frame
            .context
            .ok_or(Stop::Invalid("a lookup needs a generic context"))?;
        self.shared.frame.context_used = true;
        Ok(self.c.load_slot(
            slot,
            0,
            if kind == ContextKind::This {
                MemTy::Ref
            } else {
                MemTy::I64
            },
        ))
    }

    /// The runtime reads the context to keep its types loaded, and to match the types that shared
    /// code catches.
    fn report_context(&mut self) {
        let frame = &self.shared.frame;
        let wanted = frame.context_used
            || frame.patchpoint_counter.is_some()
            || self.body.info.options & method_option::GENERICS_CTXT_KEEP_ALIVE != 0;
        if let Some((arrived, kind, reg)) = frame.context.filter(|_| wanted) {
            let ty = if kind == ContextKind::This {
                Ty::Ref
            } else {
                Ty::I64
            };
            let slot = if reg.is_some() {
                self.c.add_scalar_slot(ty)
            } else {
                arrived
            };
            self.c.function.slots[slot].observed = true;
            self.c.function.generic_context = Some((slot, kind, reg));
        }
    }

    fn enter_from_native(&mut self) {
        if !self.c.flags.has(jit_flag::REVERSE_PINVOKE) {
            return;
        }
        let frame = self
            .c
            .add_slot(self.c.runtime.ee_info().size_of_reverse_pinvoke_frame, None);
        (
            self.c.function.reverse_pinvoke_frame,
            self.c.function.slots[frame].observed,
        ) = (Some(frame), true);
        self.c.forbids_tail_calls = true;
        let address = self.c.slot_location(frame).address;
        if self.c.flags.has(jit_flag::TRACK_TRANSITIONS) {
            let args = [address, self.c.address(self.method().0), self.stub_secret()];
            self.c.call_helper(
                Helper::JIT_REVERSE_PINVOKE_ENTER_TRACK_TRANSITIONS,
                &args,
                Ty::Void,
                Effects::Any,
            );
        } else {
            self.c.call_helper(
                Helper::JIT_REVERSE_PINVOKE_ENTER,
                &[address],
                Ty::Void,
                Effects::Any,
            );
        }
    }

    pub fn stub_secret(&mut self) -> Value {
        match self.shared.frame.stub_secret {
            Some(slot) => self.c.load_slot(slot, 0, MemTy::I64),
            None => self.c.long(0),
        }
    }

    /// Lets a debugger that steps through "just my code" stop on entry.
    fn notify_debugger(&mut self) {
        if !self.c.function.debuggable || self.c.flags.has(jit_flag::IL_STUB) {
            return;
        }
        let flag = self.c.runtime.just_my_code_flag(self.method());
        if flag.address.is_null() {
            return;
        }
        let address = self.c.reach(flag, Ty::I64);
        let is_stepping = self.c.load(Location::known(address), MemTy::I32);
        let zero = self.c.int(0);
        self.c.unless(Cond::Eq, [is_stepping, zero], |c| {
            c.call_helper(Helper::DBG_IS_JUST_MY_CODE, &[], Ty::Void, Effects::Any);
        });
    }

    /// Runs the class constructor, if calling this method must.
    fn initialize_own_class(&mut self) -> Result<()> {
        let (runtime, method) = (self.c.runtime, self.method());
        if runtime.init_class(FieldHandle::NULL, MethodHandle::NULL, ContextHandle::ROOT)
            & init_class::USE_HELPER
            == 0
        {
            return Ok(());
        }
        let location = runtime.this_type_location(method);
        if !location.needs_runtime_lookup {
            self.initialize_class(runtime.get_method_class(method));
            return Ok(());
        }
        let context = self.generic_context(location.runtime_lookup_kind)?;
        let (helper, args) = match location.runtime_lookup_kind {
            RuntimeLookupKind::THISOBJ => (
                Helper::INITINSTCLASS,
                vec![context, self.c.address(method.0)],
            ),
            RuntimeLookupKind::CLASSPARAM => (Helper::INITCLASS, vec![context]),
            _ => (Helper::INITINSTCLASS, vec![self.c.long(0), context]),
        };
        self.c
            .call_helper(helper, &args, Ty::Void, Effects::Initializes);
        Ok(())
    }

    /// What a synchronised method locks: `this`, or its class's `Type`.
    pub fn lock_object(&mut self) -> Result<Value> {
        if self.body.info.args.has_this() {
            return self.read_variable(0).value();
        }
        let location = self.c.runtime.this_type_location(self.method());
        let class: ClassHandle = self.c.runtime.get_method_class(self.method());
        let mut handle = self.c.address(class.0);
        if location.needs_runtime_lookup {
            handle = self.generic_context(location.runtime_lookup_kind)?;
            if location.runtime_lookup_kind == RuntimeLookupKind::METHODPARAM {
                handle = self.c.call_helper(
                    Helper::GETCLASSFROMMETHODPARAM,
                    &[handle],
                    Ty::I64,
                    Effects::Pure,
                );
            }
        }
        Ok(self.c.call_helper(
            Helper::GETSYNCFROMCLASSHANDLE,
            &[handle],
            Ty::Ref,
            Effects::Pure,
        ))
    }

    fn enter_monitor(&mut self) -> Result<()> {
        let (object, zero) = (self.lock_object()?, self.c.int(0));
        self.shared.frame.monitor = Some((self.saved(object), self.saved(zero)));
        self.call_monitor(Helper::MON_ENTER);
        Ok(())
    }

    fn call_monitor(&mut self, helper: Helper) {
        if let Some((object, taken)) = self.shared.frame.monitor {
            self.c.forbids_tail_calls = true;
            let args = [
                self.c.load_slot(object, 0, MemTy::Ref),
                self.c.slot_location(taken).address,
            ];
            self.c.call_helper(helper, &args, Ty::Void, Effects::Any);
        }
    }

    /// `ret`.
    pub fn import_return(&mut self) -> Result<()> {
        let result = match &self.body.signature.result {
            Type::Void => None,
            ty => Some(
                self.pop()
                    .and_then(|operand| self.assignable(operand, ty))?,
            ),
        };
        if !self.stack.is_empty() || self.c.region() != self.regions.outermost {
            return Err(Stop::Invalid(
                "ret with values on the stack, or inside a clause",
            ));
        }
        if self.is_inlinee()
            || self.shared.frame.monitor.is_some()
            || self.c.function.reverse_pinvoke_frame.is_some()
        {
            let arrival = self.depart(result.into_iter().collect());
            self.returns.extend(arrival);
        } else {
            self.return_with(result);
        }
        Ok(())
    }

    fn finish_returns(&mut self, guarded: Option<Region>) -> Result<()> {
        let returns = std::mem::take(&mut self.returns);
        (self.stack, _) = self.meet(returns, None, None)?;
        self.call_monitor(Helper::MON_EXIT);
        if let Some(frame) = self.c.function.reverse_pinvoke_frame {
            let tracked = self.c.flags.has(jit_flag::TRACK_TRANSITIONS);
            let helper = if tracked {
                Helper::JIT_REVERSE_PINVOKE_EXIT_TRACK_TRANSITIONS
            } else {
                Helper::JIT_REVERSE_PINVOKE_EXIT
            };
            let address = self.c.slot_location(frame).address;
            self.c
                .call_helper(helper, &[address], Ty::Void, Effects::Any);
        }
        if self.c.block.is_some() {
            let result = self.stack.pop();
            self.return_with(result);
        }
        if let Some(protected) = guarded {
            let region = self.c.function.regions.push(RegionData {
                parent: None,
                kind: RegionKind::Handler,
            });
            let handler = self.c.function.add_block(Some(region), 0.0);
            self.c.block = Some(handler);
            self.call_monitor(Helper::MON_EXIT);
            self.c.terminate(Terminator::new(Exit::EndFinally, &[]));
            self.c.function.clauses.push(Clause {
                protected,
                handler,
                kind: HandlerKind::Fault,
            });
        }
        Ok(())
    }

    pub fn return_with(&mut self, result: Option<Operand>) {
        let mut values = Args::new();
        match (result, self.shared.frame.return_buffer) {
            (None, _) => {}
            (Some(Operand::Scalar(value, _)), _) => values.push(value),
            (Some(Operand::Struct(value)), Some(slot)) => {
                let buffer = self.c.load_slot(slot, 0, MemTy::I64);
                self.copy_struct(
                    Location {
                        off_heap: true,
                        ..Location::known(buffer)
                    },
                    &value,
                );
                values.extend(self.c.function.returns.first().map(|_| buffer));
            }
            (Some(Operand::Struct(value)), None) => {
                let Type::Struct(layout) = &self.body.signature.result else {
                    unreachable!("the result was checked")
                };
                values = self.split(&value, self.c.runtime.pieces(layout).iter().copied());
            }
        }
        self.c.terminate(Terminator::new(Exit::Return, &values));
    }
}
