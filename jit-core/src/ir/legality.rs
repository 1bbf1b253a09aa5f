//! What each instruction does besides giving its value, and so what may be done with it.
//!
//! [`Function::behaviour`] is the one table. A pass that removes, merges or moves an instruction
//! asks it, and keeps for itself only the question of whether that pays.

use std::ops::{BitOr, BitOrAssign};

use super::call::{Call, Effects};
use super::entities::{CallId, Value};
use super::function::{Function, Guard};
use super::machine::Form;
use super::op::{Access, Base, Op, Place};
use super::operators::Unary;

/// A set of the properties below.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Behaviour(u16);

/// Through a pointer, which may lead to the heap, a static or a slot whose address is taken.
const READS_MEMORY: Behaviour = Behaviour(1 << 0);
const WRITES_MEMORY: Behaviour = Behaviour(1 << 1);
/// A slot that the instruction names.
const READS_SLOT: Behaviour = Behaviour(1 << 2);
const WRITES_SLOT: Behaviour = Behaviour(1 << 3);
const THROWS: Behaviour = Behaviour(1 << 4);
/// Other threads, or finalisers, rely on its place among the accesses to memory.
const ORDERS: Behaviour = Behaviour(1 << 5);
/// It is a call, during which the collector may move objects.
const CALLS: Behaviour = Behaviour(1 << 6);
/// Nobody would miss it, or its exception, if its value is unused.
const DISCARDABLE: Behaviour = Behaviour(1 << 7);
/// Running it again with the same operands adds nothing, whatever else it does.
const IDEMPOTENT: Behaviour = Behaviour(1 << 8);
/// Its value depends on where it stands, and not only on its operands.
const POSITIONAL: Behaviour = Behaviour(1 << 9);
/// It is valid only once some check or branch has passed: see [`Guard`].
const CONDITIONAL: Behaviour = Behaviour(1 << 10);
const PURE: Behaviour = Behaviour(0);

/// A longer array may be one that the program expects to fail.
const MAX_DISCARDABLE_LENGTH: i64 = 0xFFFF;

impl BitOr for Behaviour {
    type Output = Behaviour;

    fn bitor(self, other: Behaviour) -> Behaviour {
        Behaviour(self.0 | other.0)
    }
}

impl BitOrAssign for Behaviour {
    fn bitor_assign(&mut self, other: Behaviour) {
        self.0 |= other.0;
    }
}

impl Behaviour {
    fn has(self, any_of: Behaviour) -> bool {
        self.0 & any_of.0 != 0
    }

    fn when(self, holds: bool) -> Behaviour {
        if holds { self } else { PURE }
    }

    pub fn can_throw(self) -> bool {
        self.has(THROWS)
    }

    pub fn is_call(self) -> bool {
        self.has(CALLS)
    }

    pub fn is_conditional(self) -> bool {
        self.has(CONDITIONAL)
    }

    pub fn is_ordered(self) -> bool {
        self.has(ORDERS)
    }

    /// Whether a handler, a callee or another thread can tell if, or when, it ran.
    pub fn has_effect(self) -> bool {
        self.has(WRITES_MEMORY | WRITES_SLOT | THROWS | ORDERS)
    }

    /// Whether it stays even if nothing uses its value.
    pub fn must_run(self) -> bool {
        self.has_effect() && !self.has(DISCARDABLE)
    }

    /// Whether an earlier read through a pointer must not be put off until after it, leaving aside
    /// the slots that it names.
    pub fn disturbs_memory(self) -> bool {
        self.has(WRITES_MEMORY | ORDERS)
    }

    /// Whether a read of anything, in a slot or not, must not be put off until after it.
    pub fn disturbs_reads(self) -> bool {
        self.has(WRITES_MEMORY | WRITES_SLOT | ORDERS | CALLS)
    }

    /// Whether it lets anybody see what has been stored through pointers so far. An exception does:
    /// the callers' filters run while this frame is still there.
    pub fn observes_memory(self) -> bool {
        self.has(READS_MEMORY | THROWS | ORDERS)
    }

    /// Whether an earlier instruction with the same operands can stand for it, provided that what
    /// it reads is unchanged.
    pub fn is_repeatable(self) -> bool {
        self.has(IDEMPOTENT) || !self.has(WRITES_MEMORY | WRITES_SLOT | ORDERS | POSITIONAL)
    }

    /// Whether it may run before the instructions that come just before it and together behave as
    /// `earlier`.
    pub fn can_move_above(self, earlier: Behaviour) -> bool {
        let changes_their_reads = self.has(WRITES_MEMORY) && earlier.has(READS_MEMORY | READS_SLOT);
        self.is_repeatable() && !earlier.has_effect() && !changes_their_reads
    }
}

fn reads(place: Place) -> Behaviour {
    match place.base {
        Base::Slot(_) => READS_SLOT,
        Base::Operand => READS_MEMORY | CONDITIONAL,
    }
}

fn writes(place: Place) -> Behaviour {
    match place.base {
        Base::Slot(_) => WRITES_SLOT,
        Base::Operand => WRITES_MEMORY | CONDITIONAL,
    }
}

fn manner(access: Access) -> Behaviour {
    THROWS.when(access.faults) | ORDERS.when(access.volatile)
}

impl Function {
    #[inline]
    pub fn behaviour(&self, value: Value) -> Behaviour {
        let inst = &self.insts[value];
        match inst.op {
            Op::Const(_) | Op::Address(_) | Op::SlotAddress(..) | Op::VectorConstant(_) => PURE,
            Op::MulAdd | Op::Compare(_) | Op::Select(_) | Op::ReturnAddressSlot => PURE,
            Op::Result(_) => PURE,
            Op::Param | Op::Incoming(_) | Op::NextCallReturnAddress => POSITIONAL,
            // An address that the collector does not see is right only while its object is pinned.
            Op::Unary(Unary::Retype) => {
                POSITIONAL.when(!inst.ty.is_gc() || !self.ty(inst.args[0]).is_gc())
            }
            Op::Unary(_) => PURE,
            // A pointer that is made before its bounds check may point outside its object.
            Op::Binary(op) => THROWS.when(op.can_throw()) | CONDITIONAL.when(inst.ty.is_gc()),
            Op::Machine(machine) if machine.form.uses_memory() => {
                READS_MEMORY | WRITES_MEMORY | THROWS | ORDERS
            }
            Op::Machine(machine) => THROWS.when(matches!(machine.form, Form::Divide { .. })),
            Op::Load(access) => reads(access.place) | manner(access),
            Op::Store(access, _) => writes(access.place) | manner(access),
            Op::Copy { to, from, .. } => reads(from) | writes(to),
            Op::Zero { to, .. } => writes(to),
            Op::Atomic(..) => READS_MEMORY | WRITES_MEMORY | THROWS | ORDERS,
            Op::Fence(_) | Op::KeepAlive | Op::SequencePoint => ORDERS,
            Op::NullCheck | Op::ThrowIf(..) => THROWS,
            Op::StackAlloc { .. } => THROWS | POSITIONAL,
            Op::Call(call) => CALLS | THROWS | CONDITIONAL | self.callee_behaviour(value, call),
        }
    }

    fn callee_behaviour(&self, value: Value, call: CallId) -> Behaviour {
        match self.calls[call].effects {
            Effects::Any => READS_MEMORY | WRITES_MEMORY | READS_SLOT | WRITES_SLOT,
            Effects::Initializes => READS_MEMORY | WRITES_MEMORY | IDEMPOTENT,
            Effects::Checks => PURE,
            Effects::Pure => DISCARDABLE,
            Effects::Allocates => POSITIONAL | DISCARDABLE,
            Effects::AllocatesArray => {
                let length = self.as_const(self.arg(value, 1));
                let is_valid = length.is_some_and(|it| (0..=MAX_DISCARDABLE_LENGTH).contains(&it));
                POSITIONAL | DISCARDABLE.when(is_valid)
            }
        }
    }

    /// Whether the instruction may run on a path on which it would not have, at a place before
    /// which its operands are defined and the checks that `has_passed` accepts are made.
    pub fn can_speculate(&self, value: Value, has_passed: impl FnOnce(Value) -> bool) -> bool {
        let behaviour = self.behaviour(value);
        let is_valid = match self.insts[value].guard {
            Guard::Position | Guard::InBounds => !behaviour.is_conditional(),
            Guard::Operands => true,
            Guard::After(check) => has_passed(check),
        };
        is_valid && behaviour.is_repeatable() && !behaviour.must_run()
    }

    /// Whether it is the object that an allocation gives.
    #[inline]
    pub fn is_new_object(&self, value: Value) -> bool {
        let Op::Result(_) = self.op(value) else {
            return false;
        };
        let Op::Call(call) = self.op(self.arg(value, 0)) else {
            return false;
        };
        matches!(
            self.calls[call].effects,
            Effects::Allocates | Effects::AllocatesArray
        )
    }

    /// Whether it is a new object that need not be made if it is not used.
    pub fn is_discardable_object(&self, value: Value) -> bool {
        self.is_new_object(value) && !self.behaviour(self.arg(value, 0)).must_run()
    }

    pub fn discardable_objects(&self) -> Vec<Value> {
        let allocates =
            |call: &Call| matches!(call.effects, Effects::Allocates | Effects::AllocatesArray);
        if !self.calls.values().any(allocates) {
            return Vec::new();
        }
        self.all_insts()
            .filter(|&value| self.is_discardable_object(value))
            .collect()
    }

    /// The length that the instruction asks for, if it is a call that makes an array.
    pub fn new_array_length(&self, value: Value) -> Option<Value> {
        let Op::Call(call) = self.op(value) else {
            return None;
        };
        (self.calls[call].effects == Effects::AllocatesArray).then(|| self.arg(value, 1))
    }
}
