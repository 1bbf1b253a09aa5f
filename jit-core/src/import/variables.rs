//! Arguments and locals.

use jit_ee::{ClassHandle, SigInfo, method_option};
use smallvec::SmallVec;

use super::operand::{Fact, Operand};
use super::struct_value::{Hold, StructValue};
use super::{Importer, Result};
use crate::ir::{MemTy, Slot, Value};
use crate::runtime::{Param, Type};

/// How many variables' values are remembered at once. A limit keeps the cost of each edge constant.
const REMEMBERED: usize = 16;

pub struct Variable {
    pub ty: Type,
    /// Its declared class, when optimising.
    pub class: ClassHandle,
    pub storage: Storage,
}

pub enum Storage {
    Slot(Slot),
    /// An argument that is never assigned and whose address is never taken is what the caller
    /// passed.
    Alias(Operand),
}

/// What scalar variables are known to hold on this path, most recent last. Their slots hold it too.
#[derive(Clone, Default)]
pub struct Known(SmallVec<[(usize, Value, Fact); 4]>);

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

    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        self.0.retain(|it| keep(it.0));
    }

    pub fn intersect(&mut self, other: &Known) {
        self.0.retain(|it| other.0.contains(it));
    }
}

impl Importer<'_, '_> {
    pub fn declared_class(&self, sig: &SigInfo, param: &Param) -> ClassHandle {
        if self.c.optimize && param.ty.is(MemTy::Ref) {
            self.c.runtime.param_class(sig, param)
        } else {
            ClassHandle::NULL
        }
    }

    /// The better of what is known of an object, and the class that it is declared to have.
    pub fn refined(&self, fact: Fact, declared: ClassHandle) -> Fact {
        match fact {
            _ if declared.is_null() => fact,
            Fact::None => Fact::declared(declared),
            Fact::Object {
                class,
                exact: false,
            } if class != declared && self.c.runtime.is_more_specific_type(class, declared) => {
                Fact::declared(declared)
            }
            _ => fact,
        }
    }

    /// The type and class of `this`.
    pub fn this_type(&self) -> (Type, ClassHandle) {
        let class = self.c.runtime.get_method_class(self.method());
        if self.c.runtime.is_value_class(class) {
            (Type::Scalar(MemTy::Byref), ClassHandle::NULL)
        } else {
            (Type::Scalar(MemTy::Ref), class)
        }
    }

    /// Adds the next argument, with its first value. Without `may_alias` it gets a slot.
    pub fn bind_argument(
        &mut self,
        ty: Type,
        class: ClassHandle,
        operand: Operand,
        may_alias: bool,
    ) -> Result<()> {
        let index = self.variables.len();
        let usage = self.body.usage[index];
        let unchanging = may_alias && !usage.address_taken && usage.stores == 0;
        let storage = match self.assignable(operand, &ty)? {
            Operand::Scalar(value, fact) if unchanging => {
                Storage::Alias(Operand::Scalar(value, self.refined(fact, class)))
            }
            Operand::Struct(value)
                if unchanging && matches!(value.hold, Hold::Owned | Hold::Variable) =>
            {
                Storage::Alias(Operand::Struct(value).shared())
            }
            Operand::Struct(value) => {
                let at = self.owned(&value).at();
                Storage::Slot(self.c.slot_of(at).expect("an owned struct is in a slot").0)
            }
            scalar => {
                let slot = self.add_slot_for(&ty)?;
                self.add_variable(ty, class, slot);
                return self.assign(index, scalar);
            }
        };
        match storage {
            Storage::Slot(slot) => self.add_variable(ty, class, slot),
            Storage::Alias(_) => self.variables.push(Variable { ty, class, storage }),
        }
        Ok(())
    }

    /// Adds the next argument or local, which lives in this slot.
    pub fn add_variable(&mut self, ty: Type, class: ClassHandle, slot: Slot) {
        // Raw pointers lead to what a pinned variable pins, and are good only until it changes.
        let addressable = self.body.usage[self.variables.len()].address_taken
            || self.c.function.slots[slot].pinned;
        self.shared.reads.set_addressable(slot, addressable);
        let storage = Storage::Slot(slot);
        self.variables.push(Variable { ty, class, storage });
    }

    /// Adds the locals. Those of the root are zeroed by the prolog, and those of an inlinee here.
    pub fn declare_locals(&mut self) -> Result<()> {
        let body = self.body;
        let initialized = body.info.options & method_option::INIT_LOCALS != 0;
        for local in &body.locals(self.c).params {
            let slot = self.add_slot_for(&local.ty)?;
            self.c.function.slots[slot].pinned = local.pinned && local.ty.has_roots();
            let class = self.declared_class(&body.info.locals, local);
            self.add_variable(local.ty.clone(), class, slot);
            if !self.is_inlinee() {
                self.c.function.slots[slot].zeroed = initialized;
            } else if (initialized || local.ty.has_roots()) && !local.pinned {
                let location = self.c.slot_location(slot);
                self.store_zero(location, &local.ty);
            }
        }
        Ok(())
    }

    /// Ends an inlinee's pins.
    pub fn unpin_locals(&mut self) {
        for index in self.body.argument_count..self.variables.len() {
            if let Variable {
                ty: Type::Scalar(ty),
                storage: Storage::Slot(slot),
                ..
            } = self.variables[index]
                && self.c.function.slots[slot].pinned
            {
                let null = self.c.zero(ty.ty());
                self.c.store_slot(slot, 0, ty, null);
            }
        }
    }

    pub fn slot_of_variable(&self, index: usize) -> Slot {
        match self.variables[index].storage {
            Storage::Slot(slot) => slot,
            Storage::Alias(_) => unreachable!("an alias is only ever read"),
        }
    }

    pub fn read_variable(&mut self, index: usize) -> Operand {
        let Variable { ty, class, storage } = &self.variables[index];
        match (storage, ty) {
            (Storage::Alias(operand), _) => operand.clone(),
            (&Storage::Slot(slot), Type::Struct(layout)) => {
                let at = self.c.slot_location(slot);
                Operand::Struct(if self.body.usage[index].address_taken {
                    self.shared.reads.defer(self.c, at, layout)
                } else {
                    StructValue::new(at, layout, Hold::Variable)
                })
            }
            (&Storage::Slot(slot), &Type::Scalar(ty)) => {
                self.known.get(index).unwrap_or_else(|| {
                    Operand::Scalar(self.c.load_slot(slot, 0, ty), Fact::declared(*class))
                })
            }
            (_, Type::Void) => unreachable!("no variable is void"),
        }
    }

    pub fn assign(&mut self, index: usize, operand: Operand) -> Result<()> {
        let (slot, ty) = (
            self.slot_of_variable(index),
            self.variables[index].ty.clone(),
        );
        let address_taken = self.body.usage[index].address_taken;
        self.detach_from_slot(slot);
        match (self.assignable(operand, &ty)?, ty) {
            (Operand::Scalar(value, fact), Type::Scalar(ty)) => {
                self.c.store_slot(slot, 0, ty, value);
                if self.c.optimize && !address_taken {
                    self.known.set(
                        index,
                        value,
                        self.refined(fact, self.variables[index].class),
                    );
                }
                Ok(())
            }
            (operand, ty) => {
                let location = self.c.slot_location(slot);
                self.store(location, &ty, operand)
            }
        }
    }
}
