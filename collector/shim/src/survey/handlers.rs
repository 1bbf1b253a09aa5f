//! Whether a callee with exception handlers may be inlined.
//!
//! That depends on the root: its module and the callee's must agree on whether to wrap thrown objects
//! that are no exceptions. C# wraps them, and F# does not. So roots fall into two groups, and each
//! such callee is asked about once for each group.

use super::surveyor::Surveyor;
use crate::naming::NameSink;
use jit_ee::record::{Kind, Note, Put};
use jit_ee::*;

impl Surveyor<'_> {
    pub(super) fn inlining_permission(&mut self, callee: &MethodInfo) {
        if callee.eh_count == 0 || !self.asker.shares {
            self.asker.can_inline(self.root, callee.ftn);
            return;
        }
        self.asker
            .note(Note::Handlers.about(Kind::Method, callee.ftn.0), &|_| ());
        self.memory.lock().handlers.callees.push(callee.ftn);
    }

    /// Asks about the callees that the root's group has not been asked about.
    pub(super) fn review_handlers(&mut self, root: &MethodInfo) {
        let Some(touchstone) = self.touchstone() else {
            return;
        };
        let group =
            u8::from(self.asker.inlining_verdict(root.ftn, touchstone) != InlineResult::PASS);
        self.asker.note(
            Note::Wrapping.about(Kind::Module, root.scope.0),
            &|answer| answer.push(group),
        );
        let due = self.memory.lock().handlers.take_unasked(group);
        for callee in due {
            let verdict = self.asker.inlining_verdict(root.ftn, callee);
            let mut key = Note::Handlers.about(Kind::Method, callee.0);
            key.push(group);
            self.asker
                .note(key, &|answer| answer.put_number((verdict.0 as u32).into()));
        }
    }

    /// A callee that the roots of group 0 may inline, and no others.
    fn touchstone(&mut self) -> Option<MethodHandle> {
        let covered = self.memory.lock();
        if covered.handlers.touchstone.is_some() {
            return covered.handlers.touchstone;
        }
        let callees = covered.handlers.callees.clone();
        drop(covered);
        let passes = |&callee: &MethodHandle| {
            self.asker.inlining_verdict(self.root, callee) == InlineResult::PASS
        };
        let found = callees.into_iter().find(passes)?;
        Some(*self.memory.lock().handlers.touchstone.get_or_insert(found))
    }
}
