//! The IL stack (ECMA-335 I.12.3.2.1), simulated.

use super::emitter::Emitter;
use super::operand::Operand;
use super::struct_value::Hold;
use crate::ir::{InstBuilder, Slot, Value};
use crate::stop::{Result, Stop};
use crate::types::Ty;

/// Few methods put more on it.
const USUAL_DEPTH: usize = 8;

pub struct Stack {
    entries: Vec<Operand>,
}

impl Stack {
    pub fn new() -> Stack {
        Stack {
            entries: Vec::with_capacity(USUAL_DEPTH),
        }
    }

    /// Replaces the entries.
    pub fn resume(&mut self, entries: Vec<Operand>) {
        self.entries.clear();
        if !entries.is_empty() {
            self.entries.extend(entries);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn top(&self) -> Option<&Operand> {
        self.entries.last()
    }

    pub fn push(&mut self, operand: impl Into<Operand>) {
        self.entries.push(operand.into());
    }

    /// Pushes the result of an instruction, if it has one.
    pub fn push_result(&mut self, result: Option<Operand>) {
        if let Some(operand) = result {
            self.entries.push(operand);
        }
    }

    pub fn pop(&mut self) -> Result<Operand> {
        self.entries
            .pop()
            .ok_or(Stop::Invalid("the stack is empty"))
    }

    pub fn pop_value(&mut self) -> Result<Value> {
        self.pop()?.value()
    }

    pub fn pop_as(&mut self, code: &mut Emitter, ty: Ty) -> Result<Value> {
        code.coerce(self.pop_value()?, ty)
    }

    pub fn pop_pointer(&mut self, code: &mut Emitter) -> Result<Value> {
        code.pointer(self.pop_value()?)
    }

    /// In the order in which they were pushed.
    pub fn pop_arguments(&mut self, count: usize) -> Result<Vec<Operand>> {
        let first = self.entries.len().checked_sub(count);
        let first = first.ok_or(Stop::Invalid("a call has too few arguments"))?;
        Ok(self.entries.split_off(first))
    }

    /// Empties the stack, and gives its entries with the top last.
    pub fn take(&mut self) -> Vec<Operand> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        self.entries.drain(..).collect()
    }

    /// Copies out the structs that a store to this variable's slot would change.
    pub fn detach_from(&mut self, code: &mut Emitter, slot: Slot) {
        for entry in &mut self.entries {
            if let Operand::Struct(value) = entry
                && value.hold == Hold::Variable
                && code.slot_of(value.at()).is_some_and(|(own, _)| own == slot)
            {
                *value = code.copied(value);
            }
        }
    }
}
