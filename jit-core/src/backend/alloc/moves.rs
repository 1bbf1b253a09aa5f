//! Puts moves that happen at the same time into an order.

use super::{Allocation, Loc, Move};
use crate::backend::lir::RegSet;
use crate::ir::Ty;

impl Allocation {
    pub(super) fn new_spill_slot(&mut self, ty: Ty) -> u32 {
        let slot = self.spill_words;
        self.spill_words += ty.size().div_ceil(8);
        slot
    }

    /// Adds `pending`, whose destinations all differ, before the instruction `at`. Nothing needs the `idle` registers
    /// afterwards; if there is a move from memory to memory, one of them must be of its register file.
    pub(super) fn add_parallel(&mut self, at: usize, pending: &mut Vec<Move>, idle: RegSet) {
        pending.retain(|step| step.to != step.from);
        while !pending.is_empty() {
            let is_read = |location: Loc| pending.iter().any(|step| step.from == location);
            let unread = |ty: Ty| (idle & RegSet::file(ty)).iter().map(Loc::Reg).find(|&reg| !is_read(reg));
            let (blocker, refuge) = match pending.iter().position(|step| !is_read(step.to)) {
                Some(index) => {
                    let step = pending[index];
                    let in_memory = matches!((step.to, step.from), (Loc::Spill(_), Loc::Spill(_)));
                    if let Some(through) = if in_memory { unread(step.ty) } else { Some(step.from) } {
                        if in_memory {
                            self.moves.push((at as u32, Move { to: through, ..step }));
                        }
                        self.moves.push((at as u32, Move { from: through, ..step }));
                        pending.remove(index);
                        continue;
                    }
                    (Loc::Reg((idle & RegSet::file(step.ty)).first().expect("an idle register")), None)
                }
                // Only cycles are left, so no idle register is still to be read.
                None => {
                    let step = pending.iter().find(|step| matches!(step.from, Loc::Reg(_))).unwrap_or(&pending[0]);
                    (step.from, unread(step.ty))
                }
            };
            let ty = pending.iter().find(|step| step.from == blocker).expect("a move that reads it").ty;
            let refuge = refuge.unwrap_or_else(|| Loc::Spill(self.new_spill_slot(ty)));
            self.moves.push((at as u32, Move { to: refuge, from: blocker, ty }));
            pending.iter_mut().filter(|step| step.from == blocker).for_each(|step| step.from = refuge);
        }
    }
}
