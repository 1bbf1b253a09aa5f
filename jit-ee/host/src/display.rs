//! Display names, for a JIT that prints a listing during replay.
//!
//! RyuJIT builds a name from many small questions, inside `runWithSPMIErrorTrap`, and asks for less
//! each time that fails. A record holds finished names instead. So the attempts that start with
//! `getMethodClass` are made to fail, and the last resort, `printMethodName` alone, gets the whole
//! name. Matching a `JitDisasm` pattern starts without that call, and gets the parts.

use jit_ee::calls::Args;
use jit_ee::record::Record;
use jit_ee::{Call, MethodHandle, Version};
use rustc_hash::FxHashMap;

pub(crate) struct DisplayNames {
    names: FxHashMap<u64, String>,
    wants_whole_name: bool,
}

pub(crate) enum Display {
    Answer(u64),
    Fail,
    /// Not a question about a known name.
    Pass,
}

/// `Name[...]` without its instantiation.
fn generic_name(name: &str) -> &str {
    name.split(['[', '(']).next().unwrap_or(name)
}

impl DisplayNames {
    pub(crate) fn new(
        record: &Record,
        version: Version,
        root: MethodHandle,
        root_name: &str,
    ) -> Self {
        let mut names: FxHashMap<_, _> = record
            .symbols(version)
            .into_iter()
            .map(|s| (s.address, s.name))
            .collect();
        names.insert(root.0, root_name.to_owned());
        DisplayNames {
            names,
            wants_whole_name: false,
        }
    }

    /// # Safety
    /// `args` are valid as `call` requires.
    pub(crate) unsafe fn answer(&mut self, call: Call, args: &Args) -> Display {
        let Some(name) = self.names.get(&args[0]) else {
            return Display::Pass;
        };
        let text = match call {
            Call::getMethodClass => {
                self.wants_whole_name = true;
                return Display::Fail;
            }
            Call::getArrayRank | Call::getTypeInstantiationArgument => return Display::Answer(0),
            Call::printClassName if name.contains('`') => generic_name(name),
            Call::printClassName => name,
            Call::printMethodName if std::mem::take(&mut self.wants_whole_name) => name,
            Call::printMethodName | Call::printFieldName => {
                generic_name(name.split_once(':').map_or(name, |parts| parts.1))
            }
            _ => return Display::Pass,
        };
        let buffer = args[1] as *mut u8;
        let required = args[3] as *mut usize;
        let length = text.len().min((args[2] as usize).saturating_sub(1));
        // SAFETY: the JIT's buffer has the room that it named, and no more is written.
        unsafe {
            if !buffer.is_null() && args[2] > 0 {
                buffer.copy_from_nonoverlapping(text.as_ptr(), length);
                *buffer.add(length) = 0;
            }
            if !required.is_null() {
                *required = text.len() + 1;
            }
        }
        Display::Answer(length as u64)
    }
}
