//! What the runtime supplies: helpers, handles, and the root's hidden arguments.

use jit_ee::{AccessType, ClassHandle, ConstLookup, Helper};

use super::state::Emitter;
use crate::frontend::operand::{Fact, Operand};
use crate::helpers::call_helper;
use crate::ir::{
    Cond, ContextKind, Effects, Exit, FastPath, Guard, InstBuilder, Location, Op, Slot, Terminator,
    Value,
};
use crate::stop::{Result, Stop};
use crate::types::{MemTy, Ty};

impl Emitter<'_> {
    /// Gives the result, or for `Ty::Void` the call.
    pub fn call_helper(
        &mut self,
        helper: Helper,
        args: &[Value],
        result: Ty,
        effects: Effects,
    ) -> Value {
        let runtime = self.runtime();
        call_helper(self, runtime, helper, args, result, effects)
    }

    /// What the runtime says how to reach, as a value of `ty`.
    pub fn reach(&mut self, lookup: ConstLookup, ty: Ty) -> Value {
        let constant_at = |cell| {
            Location::known(cell)
                .unchanging()
                .guarded_by(Guard::Operands)
        };
        let mut cell = match lookup.access_type {
            AccessType::VALUE if lookup.address.is_null() => return self.zero(ty),
            AccessType::VALUE => return self.function.floating(Op::Address(lookup.address.0), ty),
            _ => self.address(lookup.address.0),
        };
        if lookup.access_type == AccessType::PPVALUE {
            cell = self.load(constant_at(cell), MemTy::I64);
        }
        self.load(constant_at(cell), MemTy::of(ty))
    }

    pub fn class_handle(&mut self, class: ClassHandle) -> Value {
        self.runtime()
            .class_must_be_loaded_before_code_is_run(class);
        self.address(class.0)
    }

    /// Calls the helper that makes an object of the class with this handle.
    pub fn allocate(&mut self, helper: Helper, handle: Value, effects: Effects) -> Value {
        if self.optimize() {
            self.frame
                .allocated_classes
                .extend(self.constant_class(handle));
        }
        self.call_helper(helper, &[handle], Ty::Ref, effects)
    }

    /// The class that a handle value is known to be.
    pub fn constant_class(&self, handle: Value) -> Option<ClassHandle> {
        match self.function.op(handle) {
            Op::Address(class) => Some(ClassHandle(class)),
            _ => None,
        }
    }

    pub fn initialize_class(&mut self, class: ClassHandle) {
        let handle = self.class_handle(class);
        self.initialize_class_at(handle);
    }

    /// Gives the call.
    pub fn initialize_class_at(&mut self, handle: Value) -> Value {
        let call = self.call_helper(Helper::INITCLASS, &[handle], Ty::Void, Effects::Initializes);
        if let Some(flag) = self
            .constant_class(handle)
            .filter(|_| self.optimize())
            .and_then(|it| self.runtime().initialized_flag(it))
        {
            self.offer_fast_path(FastPath::Initialized(flag));
        }
        call
    }

    /// The `RuntimeType` of a type handle. `class` is what the compiler knows of the type, or null.
    pub fn runtime_type(&mut self, handle: Value, class: ClassHandle) -> Operand {
        let frozen = self
            .constant_class(handle)
            .map(|class| self.runtime().get_runtime_type_pointer(class));
        let object = match frozen.filter(|object| !object.is_null() && object.0 & 1 == 0) {
            Some(object) => self.function.floating(Op::Address(object.0), Ty::Ref),
            None => self.call_helper(
                Helper::TYPEHANDLE_TO_RUNTIMETYPE,
                &[handle],
                Ty::Ref,
                Effects::Pure,
            ),
        };
        Operand::Scalar(object, Fact::Type { handle, class })
    }

    /// Calls a helper that never returns.
    pub fn raise(&mut self, helper: Helper, args: &[Value]) {
        self.call_helper(helper, args, Ty::Void, Effects::Any);
        self.terminate(Terminator::new(Exit::Unreachable, &[]));
    }

    /// Stops for the collector if it is waiting.
    pub fn poll_for_gc(&mut self) {
        let trap = self.address(self.runtime().trap_address().0);
        let operands = [
            self.load(
                Location {
                    volatile: true,
                    ..Location::known(trap)
                },
                MemTy::I32,
            ),
            self.int(0),
        ];
        self.unless(Cond::Eq, operands, |code| {
            _ = code.call_helper(Helper::POLL_GC, &[], Ty::Void, Effects::Any)
        });
    }

    pub fn saved(&mut self, value: Value) -> Slot {
        let ty = self.ty(value);
        let slot = self.add_scalar_slot(ty);
        self.store_slot(slot, 0, MemTy::of(ty), value);
        slot
    }

    /// The root's generic context, which from now on is reported to the runtime.
    pub fn root_context(&mut self) -> Result<Value> {
        let (slot, kind, _) = self
            .frame
            .context
            .ok_or(Stop::Invalid("a lookup needs a generic context"))?;
        self.frame.context_used = true;
        Ok(self.load_slot(
            slot,
            0,
            if kind == ContextKind::This {
                MemTy::Ref
            } else {
                MemTy::I64
            },
        ))
    }

    pub fn stub_secret(&mut self) -> Value {
        match self.frame.stub_secret {
            Some(slot) => self.load_slot(slot, 0, MemTy::I64),
            None => self.long(0),
        }
    }
}
