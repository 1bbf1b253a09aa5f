//! Arguments and locals.

use jit_ee::{ClassHandle, class_flag, method_option};

use super::emitter::Emitter;
use super::operand::{Fact, Operand};
use super::scope::Scope;
use super::struct_value::{Hold, StructValue};
use crate::ir::{Holder, InstBuilder, Slot, Value};
use crate::stop::Result;
use crate::vm::Type;

/// How many variables' values are remembered at once. A limit keeps the cost of each edge constant.
const REMEMBERED: usize = 16;

struct Variable {
    ty: Type,
    /// Its declared class, when optimising.
    class: ClassHandle,
    storage: Storage,
}

enum Storage {
    Slot(Slot),
    /// An argument that is never assigned and whose address is never taken is what the caller
    /// passed.
    Alias(Operand),
}

/// What scalar variables are known to hold on this path, most recent last. Their slots hold it too.
#[derive(Clone, Default)]
pub struct Known(Vec<(usize, Value, Fact)>);

impl Known {
    fn get(&self, variable: usize) -> Option<Operand> {
        self.0
            .iter()
            .find(|it| it.0 == variable)
            .map(|&(_, value, fact)| Operand::Scalar(value, fact))
    }

    fn set(&mut self, variable: usize, value: Value, fact: Fact) {
        self.retain(|other| other != variable);
        if self.0.len() == REMEMBERED {
            self.0.remove(0);
        }
        self.0.push((variable, value, fact));
    }

    fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        self.0.retain(|it| keep(it.0));
    }

    pub fn intersect(&mut self, other: &Known) {
        self.0.retain(|it| other.0.contains(it));
    }
}

/// The arguments and locals of one body.
pub struct Variables<'a> {
    scope: Scope<'a>,
    /// `this`, the parameters, then the locals.
    list: Vec<Variable>,
    known: Known,
}

impl<'a> Variables<'a> {
    pub fn new(scope: Scope<'a>) -> Variables<'a> {
        Variables {
            scope,
            list: Vec::with_capacity(scope.body().usage.len()),
            known: Known::default(),
        }
    }

    /// How many have been added.
    pub fn count(&self) -> usize {
        self.list.len()
    }

    pub fn known(&self) -> &Known {
        &self.known
    }

    /// Goes on with another path, on which this is known.
    pub fn set_known(&mut self, known: Known) {
        self.known = known;
    }

    /// Forgets what the edges that are still to come may change. If they all come from blocks that this
    /// one dominates, a variable that is assigned only once keeps its value.
    pub fn expect_back_edges(&mut self, are_dominated: bool) {
        let body = self.scope.body();
        let is_assigned_once = |variable: usize| {
            body.usage[variable].stores == u32::from(variable >= body.argument_count)
        };
        self.known
            .retain(|variable| are_dominated && is_assigned_once(variable));
    }

    /// Adds the next argument, with its first value. Without `may_alias` it gets a slot.
    pub fn bind_argument(
        &mut self,
        code: &mut Emitter,
        ty: Type,
        class: ClassHandle,
        operand: Operand,
        may_alias: bool,
    ) -> Result<()> {
        let index = self.list.len();
        let usage = self.scope.body().usage[index];
        let unchanging = may_alias && !usage.address_taken && usage.stores == 0;
        let storage = match code.assignable(operand, &ty)? {
            Operand::Scalar(value, fact) if unchanging => {
                Storage::Alias(Operand::Scalar(value, fact.refined(code.runtime(), class)))
            }
            Operand::Struct(value)
                if unchanging && matches!(value.hold, Hold::Owned | Hold::Variable) =>
            {
                Storage::Alias(Operand::Struct(value).shared())
            }
            Operand::Struct(value) => {
                let at = code.owned(&value).at();
                Storage::Slot(code.slot_of(at).expect("an owned struct is in a slot").0)
            }
            scalar => {
                let slot = code.add_slot_for(&ty)?;
                self.add_variable(code, ty, class, slot);
                return self.assign(code, index, scalar);
            }
        };
        match storage {
            Storage::Slot(slot) => self.add_variable(code, ty, class, slot),
            Storage::Alias(_) => self.list.push(Variable { ty, class, storage }),
        }
        Ok(())
    }

    /// Adds the next argument or local, which lives in this slot.
    pub fn add_variable(&mut self, code: &mut Emitter, ty: Type, class: ClassHandle, slot: Slot) {
        // Raw pointers lead to what a pinned variable pins, and are good only until it changes.
        let addressable = self.scope.body().usage[self.list.len()].address_taken
            || code.function.slots[slot].pinned;
        code.set_addressable(slot, addressable);
        if let Type::Struct(layout) = &ty
            && addressable
        {
            let attributes = code.runtime().get_class_attribs(layout.class);
            if attributes & class_flag::UNSAFE_VALUECLASS != 0 {
                code.function.slots[slot].is_buffer = true;
                code.guard_frame();
            }
        }
        let storage = Storage::Slot(slot);
        self.list.push(Variable { ty, class, storage });
    }

    /// Adds the locals. Those of the root are zeroed by the prolog, and those of an inlinee here.
    pub fn declare_locals(&mut self, code: &mut Emitter) -> Result<()> {
        let body = self.scope.body();
        let initialized = body.info.options & method_option::INIT_LOCALS != 0;
        for local in &body.locals(code.runtime()).params {
            let slot = code.add_slot_for(&local.ty)?;
            code.function.slots[slot].pinned = local.pinned && local.ty.has_roots();
            let class = self.scope.declared_class(&body.info.locals, local);
            self.add_variable(code, local.ty.clone(), class, slot);
            if !self.scope.is_inlinee() {
                code.function.slots[slot].zeroed = initialized;
            } else if (initialized || local.ty.has_roots()) && !local.pinned {
                let location = code.slot_location(slot);
                code.store_zero(location, &local.ty);
            }
        }
        Ok(())
    }

    /// Ends an inlinee's pins.
    pub fn unpin_locals(&self, code: &mut Emitter) {
        for index in self.scope.body().argument_count..self.list.len() {
            if let Variable {
                ty: Type::Scalar(ty),
                storage: Storage::Slot(slot),
                ..
            } = self.list[index]
                && code.function.slots[slot].pinned
            {
                let null = code.zero(ty.ty());
                code.store_slot(slot, 0, ty, null);
            }
        }
    }

    pub fn slot_of_variable(&self, index: usize) -> Slot {
        match self.list[index].storage {
            Storage::Slot(slot) => slot,
            Storage::Alias(_) => unreachable!("an alias is only ever read"),
        }
    }

    /// What holds a variable that is a scalar and whose address is never taken.
    pub fn holder_of(&self, index: usize) -> Option<Holder> {
        let Variable { ty, storage, .. } = &self.list[index];
        match (storage, ty) {
            _ if self.scope.body().usage[index].address_taken => None,
            (&Storage::Alias(Operand::Scalar(value, _)), _) => Some(Holder::Value(value)),
            (&Storage::Slot(slot), Type::Scalar(_)) => Some(Holder::Slot(slot)),
            _ => None,
        }
    }

    pub fn read_variable(&self, code: &mut Emitter, index: usize) -> Operand {
        let Variable { ty, class, storage } = &self.list[index];
        match (storage, ty) {
            (Storage::Alias(operand), _) => operand.clone(),
            (&Storage::Slot(slot), Type::Struct(layout)) => {
                let at = code.slot_location(slot);
                Operand::Struct(if self.scope.body().usage[index].address_taken {
                    code.defer(at, layout)
                } else {
                    StructValue::new(at, layout, Hold::Variable)
                })
            }
            (&Storage::Slot(slot), &Type::Scalar(ty)) => {
                self.known.get(index).unwrap_or_else(|| {
                    Operand::Scalar(code.load_slot(slot, 0, ty), Fact::declared(*class))
                })
            }
            (_, Type::Void) => unreachable!("no variable is void"),
        }
    }

    /// Structs on the stack that are in its slot must have been detached.
    pub fn assign(&mut self, code: &mut Emitter, index: usize, operand: Operand) -> Result<()> {
        let slot = self.slot_of_variable(index);
        let ty = self.list[index].ty.clone();
        let address_taken = self.scope.body().usage[index].address_taken;

        match (code.assignable(operand, &ty)?, ty) {
            (Operand::Scalar(value, fact), Type::Scalar(ty)) => {
                code.store_slot(slot, 0, ty, value);
                if code.optimize() && !address_taken {
                    self.known.set(
                        index,
                        value,
                        fact.refined(code.runtime(), self.list[index].class),
                    );
                }
                Ok(())
            }
            (operand, ty) => {
                let location = code.slot_location(slot);
                code.store_typed(location, &ty, operand)
            }
        }
    }
}
