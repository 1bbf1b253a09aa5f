//! The IL's arguments and locals, as a debugger is to find them in optimised code.
//!
//! They are no operands: they keep nothing alive, and so change no code. A variable whose value
//! has gone is unavailable. No variable may ever show another value than the IL gives it.

use super::entities::Value;
use super::slot::Slot;

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// The IL's: the arguments, then the locals.
    pub number: u32,
    pub holder: Holder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Value(Value),
    /// Whatever is in the slot. SSA construction finds out which value that is at each call.
    Slot(Slot),
}

impl Variable {
    pub fn value(&self) -> Option<Value> {
        match self.holder {
            Holder::Value(value) => Some(value),
            Holder::Slot(_) => None,
        }
    }

    pub fn replace_value(&mut self, replacement: impl FnOnce(Value) -> Value) {
        if let Holder::Value(value) = &mut self.holder {
            *value = replacement(*value);
        }
    }
}
