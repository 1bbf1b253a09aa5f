//! How one interface differs from another.

use super::checked::Interface;
use crate::bridge::Form;
use crate::helpers::Helper;
use crate::model::Enumeration;

fn name(form: &Form) -> &str {
    match form {
        Form::Same(call) => call.variant(),
        Form::Adapted(adapter) => adapter.call.variant(),
        Form::New(call) => &call.name,
        Form::Unsupported { name, .. } => name,
    }
}

impl Interface {
    /// Where a learned interface contradicts a built-in one: in a slot, a signature, the place of a
    /// field, or the number of a helper or of an item that both name.
    pub fn differences_from(&self, built_in: &Interface) -> Vec<String> {
        let mut found = Vec::new();
        self.compare_calls(built_in, &mut found);
        self.compare_numbers(built_in, &mut found);
        let has_root = |it: &crate::bridge::Mapping| it.has_our_layout();
        let structs = [
            (
                "CORINFO_METHOD_INFO",
                self.linked.root.as_ref().is_none_or(has_root),
            ),
            ("AllocMemArgs", self.allocator() == built_in.allocator()),
            (
                "PatchpointInfo",
                self.patchpoints() == built_in.patchpoints(),
            ),
        ];
        for (name, _) in structs.iter().filter(|(_, is_same)| !is_same) {
            found.push(format!("{name} has another layout"));
        }
        if let Some(format) = self.gc_info.filter(|&it| Some(it) != built_in.gc_info) {
            found.push(format!("GC info has version {format}"));
        }
        found
    }

    fn compare_calls(&self, built_in: &Interface, found: &mut Vec<String>) {
        let counts = [self, built_in].map(|interface| interface.forms().len());
        if counts[0] != counts[1] {
            found.push(format!("there are {} calls, not {}", counts[0], counts[1]));
        }
        for (slot, (form, expected)) in self.forms().iter().zip(built_in.forms()).enumerate() {
            let has_layouts = self.adapter(slot).is_none_or(|it| it.has_our_layouts());
            if name(form) != name(expected) {
                found.push(format!(
                    "slot {slot} is {}, not {}",
                    name(form),
                    name(expected)
                ));
            } else if form.call().is_none() || !has_layouts {
                found.push(format!("{} has other parameters or structs", name(form)));
            }
        }
    }

    fn compare_numbers(&self, built_in: &Interface, found: &mut Vec<String>) {
        let names = |number| [self, built_in].map(|it| it.helper_name(Helper(number)));
        for number in (0..).take_while(|&number| names(number) != [None, None]) {
            let [ours, expected] = names(number).map(|name| name.unwrap_or("absent"));
            if ours != expected {
                found.push(format!("helper {number} is {ours}, not {expected}"));
            }
        }
        let description = self.description();
        for numbers in Enumeration::all() {
            for (names, expected) in numbers.items() {
                let mut spellings = names.split('|');
                let number = spellings.find_map(|it| description.enumerator(numbers.name(), it));
                // A compiler gives an item with the top bit as a positive or a negative number.
                if let Some(number) = number.filter(|&number| number as u32 != expected as u32) {
                    found.push(format!("{names} is {number}, not {expected}"));
                }
            }
        }
        found.dedup();
    }
}
