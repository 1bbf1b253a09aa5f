//! GC info as text: one fact a line, in code order, independent of how the slots were numbered.

use std::collections::BTreeMap;

use super::{GcInfo, Location, Slot, StackBase};
use crate::Arch;

fn signed_hex(offset: i32) -> String {
    format!(
        "{}{:#x}",
        if offset < 0 { '-' } else { '+' },
        offset.unsigned_abs()
    )
}

impl GcInfo {
    fn slot_name(&self, slot: Slot, arch: Arch) -> String {
        let place = match slot.location {
            Location::Register(number) => arch.register_name(number),
            Location::Stack { offset, base } => {
                let base = match base {
                    StackBase::CallerSp => "caller.sp".to_owned(),
                    StackBase::Sp => "sp".to_owned(),
                    StackBase::Frame => arch
                        .register_name(self.header.base_register.unwrap_or(arch.frame_pointer())),
                };
                format!("[{base}{}]", signed_hex(offset))
            }
        };
        format!(
            "{place}{}{}",
            if slot.interior { "(byref)" } else { "" },
            if slot.pinned { "(pinned)" } else { "" }
        )
    }

    fn header_lines(&self, arch: Arch) -> Vec<String> {
        let header = &self.header;
        let special = if arch == Arch::X64 {
            "reports only the innermost funclet"
        } else {
            "has tail calls"
        };
        let lines = [
            Some(format!("code length {:#x}", header.code_length)),
            (header.prolog_size != 0).then(|| format!("prolog size {:#x}", header.prolog_size)),
            header
                .base_register
                .map(|register| format!("base register {}", arch.register_name(register))),
            (header.outgoing_area != 0)
                .then(|| format!("outgoing area {:#x}", header.outgoing_area)),
            (header.generics_context).map(|context| {
                format!(
                    "generics context {:?} at {}",
                    context.kind,
                    signed_hex(context.offset)
                )
            }),
            header.stack_cookie.map(|cookie| {
                format!(
                    "stack cookie [caller.sp{}], epilog size {:#x}",
                    signed_hex(cookie.offset),
                    cookie.epilog_size
                )
            }),
            header
                .psp_symbol
                .map(|offset| format!("PSP symbol {}", signed_hex(offset))),
            header
                .reverse_pinvoke_frame
                .map(|offset| format!("reverse P/Invoke frame {}", signed_hex(offset))),
            header.edit_and_continue.map(|(kept, fixed)| {
                format!("edit and continue: {kept:#x} kept, {fixed:#x} fixed")
            }),
            (header.return_kind != 0).then(|| format!("return kind {}", header.return_kind)),
            header.varargs.then(|| "varargs".to_owned()),
            header.leaf_only_or_tail_calls.then(|| special.to_owned()),
        ];
        lines.into_iter().flatten().collect()
    }

    /// The text form. `+slot` and `-slot` are births and deaths in interruptible code.
    pub fn lines(&self, arch: Arch) -> Vec<String> {
        let names = |mut slots: Vec<Slot>| {
            slots.sort_unstable();
            slots
                .into_iter()
                .map(|slot| format!(" {}", self.slot_name(slot, arch)))
                .collect::<String>()
        };
        let mut lines = self.header_lines(arch);
        if !self.untracked.is_empty() {
            lines.push(format!("untracked{}", names(self.untracked.clone())));
        }
        for safepoint in &self.safepoints {
            let live = self
                .live_indices(safepoint)
                .iter()
                .map(|&index| self.tracked[index as usize])
                .collect();
            lines.push(format!(
                "{:#06x} safepoint{}",
                safepoint.offset,
                names(live)
            ));
        }
        lines.extend(
            self.interruptible
                .iter()
                .map(|r| format!("interruptible {:#06x}..{:#06x}", r.start, r.end)),
        );
        let mut changes: BTreeMap<u32, Vec<(bool, Slot)>> = BTreeMap::new();
        for life in &self.lifetimes {
            changes
                .entry(life.range.start)
                .or_default()
                .push((true, self.tracked[life.slot as usize]));
            changes
                .entry(life.range.end)
                .or_default()
                .push((false, self.tracked[life.slot as usize]));
        }
        for (offset, mut slots) in changes {
            slots.sort_unstable();
            let change = |(born, slot)| {
                format!(
                    " {}{}",
                    if born { '+' } else { '-' },
                    self.slot_name(slot, arch)
                )
            };
            lines.push(format!(
                "{offset:#06x}{}",
                slots.into_iter().map(change).collect::<String>()
            ));
        }
        lines
    }
}
