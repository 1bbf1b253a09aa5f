//! Puts moves that happen at the same time into an order.

use rustc_hash::FxHashSet;

use super::allocation::{Allocation, Loc, Move};
use crate::backend::lir::RegSet;
use crate::types::Ty;

/// Up to this many moves are ordered by searching among them.
const FEW_MOVES: usize = 32;

fn unread(idle: RegSet, ty: Ty, is_read: impl Fn(Loc) -> bool) -> Option<Loc> {
    (idle & RegSet::file(ty))
        .iter()
        .map(Loc::Reg)
        .find(|&reg| !is_read(reg))
}

impl Allocation {
    pub(super) fn new_spill_slot(&mut self, ty: Ty) -> u32 {
        let slot = self.spill_words;
        self.spill_words += ty.size().div_ceil(8);
        slot
    }

    /// Adds one move, unless it is from memory to memory and every idle register is still to be
    /// read.
    fn try_add(
        &mut self,
        at: usize,
        step: Move,
        idle: RegSet,
        is_read: impl Fn(Loc) -> bool,
    ) -> bool {
        let mut from = step.from;
        if let (Loc::Spill(_), Loc::Spill(_)) = (step.to, step.from) {
            let Some(through) = unread(idle, step.ty, is_read) else {
                return false;
            };
            self.moves.push((
                at as u32,
                Move {
                    to: through,
                    ..step
                },
            ));
            from = through;
        }
        self.moves.push((at as u32, Move { from, ..step }));
        true
    }

    /// Adds `pending`, whose destinations all differ, before the instruction `at`. Nothing needs
    /// the `idle` registers afterwards; if there is a move from memory to memory, one of them
    /// must be of its register file.
    pub(super) fn add_parallel(&mut self, at: usize, pending: &mut Vec<Move>, idle: RegSet) {
        pending.retain(|step| step.to != step.from);
        if pending.len() > FEW_MOVES {
            let read: FxHashSet<Loc> = pending.iter().map(|step| step.from).collect();
            pending.retain(|&step| {
                read.contains(&step.to) || !self.try_add(at, step, idle, |it| read.contains(&it))
            });
        }
        while !pending.is_empty() {
            let is_read = |location: Loc| pending.iter().any(|step| step.from == location);
            let (blocker, refuge) = match pending.iter().position(|step| !is_read(step.to)) {
                Some(index) if self.try_add(at, pending[index], idle, is_read) => {
                    pending.remove(index);
                    continue;
                }
                Some(index) => (
                    Loc::Reg(
                        (idle & RegSet::file(pending[index].ty))
                            .first()
                            .expect("an idle register"),
                    ),
                    None,
                ),
                // Only cycles are left, so no idle register is still to be read.
                None => {
                    let step = pending
                        .iter()
                        .find(|step| matches!(step.from, Loc::Reg(_)))
                        .unwrap_or(&pending[0]);
                    (step.from, unread(idle, step.ty, is_read))
                }
            };
            let ty = pending
                .iter()
                .find(|step| step.from == blocker)
                .expect("a move that reads it")
                .ty;
            let refuge = refuge.unwrap_or_else(|| Loc::Spill(self.new_spill_slot(ty)));
            self.moves.push((
                at as u32,
                Move {
                    to: refuge,
                    from: blocker,
                    ty,
                },
            ));
            for step in pending.iter_mut().filter(|step| step.from == blocker) {
                step.from = refuge;
            }
        }
    }
}
