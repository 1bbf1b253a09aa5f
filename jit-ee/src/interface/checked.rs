//! A description that spmi can serve, with the tables that its hot paths need.

use super::description::Description;
use crate::calls::{Call, Callee};
use crate::helpers::Helper;
use crate::word::RawCall;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Interface {
    description: Description,
    /// By slot.
    calls: Vec<Call>,
    /// By tag.
    slots: Vec<Option<usize>>,
}

impl Interface {
    /// Matches the calls by name.
    pub(super) fn new(description: Description) -> Result<Interface, String> {
        let mut calls = Vec::new();
        let mut slots = vec![None; Call::all().count()];
        for (slot, name) in description.calls.iter().enumerate() {
            let call = Call::all().find(|call| call.variant() == name);
            let call = call.ok_or_else(|| format!("spmi does not know the call {name}"))?;
            if slots[call as usize].replace(slot).is_some() {
                return Err(format!("the call {name} has two slots"));
            }
            calls.push(call);
        }
        Ok(Interface {
            description,
            calls,
            slots,
        })
    }

    /// spmi reads structs and enumerations in place, so theirs must be those of `model`.
    pub(super) fn check_data_against(&self, model: &Interface) -> Result<(), String> {
        let ours = &self.description;
        let model = &model.description;
        let structs = model
            .structs
            .iter()
            .filter(|&(name, layout)| ours.structs.get(name) != Some(layout));
        let numbers = model
            .numbers
            .iter()
            .filter(|&(name, items)| ours.numbers.get(name) != Some(items));
        match structs
            .map(|(name, _)| name)
            .chain(numbers.map(|(name, _)| name))
            .next()
        {
            Some(name) => Err(format!(
                "its {name} differs from that of .NET {}",
                model.major
            )),
            None => Ok(()),
        }
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The position in the vtable, if the interface has the call in this form.
    #[inline]
    pub fn slot(&self, call: Call) -> Option<usize> {
        self.slots[call as usize]
    }

    pub fn has(&self, call: Call) -> bool {
        self.slot(call).is_some()
    }

    /// The name without its `CORINFO_HELP_` prefix.
    pub fn helper_name(&self, helper: Helper) -> Option<&str> {
        self.description
            .helpers
            .get(helper.0 as usize)
            .map(String::as_str)
    }

    /// The size of a `PatchpointInfo` without its locals.
    pub fn patchpoint_info_bytes(&self) -> usize {
        self.description.structs["PatchpointInfo"].size
    }

    /// The vtable of an `ICorJitInfo` whose calls all arrive at `T`.
    pub fn vtable<T: Callee>(&self) -> Vec<RawCall> {
        self.calls.iter().map(|call| call.thunk::<T>()).collect()
    }
}
