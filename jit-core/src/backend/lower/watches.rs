//! From the variables that a debugger knows to virtual registers.

use cranelift_entity::EntityRef;

use super::lowerer::{Lowerer, Select};
use crate::backend::lir::{BlockId, Watch};
use crate::ir::{CallId, Variable};

impl<I: Select> Lowerer<'_, I> {
    /// Begins a step of the backward walk that ends in this call.
    pub(super) fn note_call(&mut self, call: CallId) {
        if !self.function.calls[call].variables.is_empty() {
            let following = self.actions.len() as u32;
            self.watched_calls.push((call, self.current, following));
        }
    }

    /// For when all `count` instructions have been selected. Only the values that they compute can be watched.
    pub(super) fn watch_variables(&mut self, count: u32) {
        let function = self.function;
        self.watch(&function.variables, None);
        for (call, block, following) in std::mem::take(&mut self.watched_calls) {
            let inst = count - 1 - following;
            self.watch(&function.calls[call].variables, Some((block, inst)));
        }
    }

    fn watch(&mut self, variables: &[Variable], call: Option<(BlockId, u32)>) {
        let watches = variables.iter().filter_map(|variable| {
            Some(Watch {
                number: variable.number,
                vreg: self.vregs[variable.value()?.index()]?,
                call,
            })
        });
        self.body.watches.extend(watches);
    }
}
