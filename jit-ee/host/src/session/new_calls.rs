//! The calls of a learned interface that are not in the table.

use super::questions::ThrowGuard;
use super::{Role, State, Unwind};
use crate::answers::{Answers, QuestionId};
use crate::runtime::{Runtime, Unavailable};
use jit_ee::bridge::{Asking, NewCall};
use jit_ee::calls::{Class, WideArgs};
use jit_ee::record::{Loader, Note, Put, THREW};
use std::panic::resume_unwind;

/// Gives the runtime the JIT's call.
type PassOn<'a> = &'a dyn Fn(Runtime) -> u64;

fn put_written_key(key: &mut Vec<u8>, call: &NewCall, field: usize) {
    key.push(Note::Written as u8);
    key.put_bytes(call.name.as_bytes());
    key.put_number(field as u64);
}

impl State<'_> {
    /// # Safety
    /// `args` are those that the JIT passed to this call.
    pub(super) unsafe fn new_call(
        &mut self,
        call: &'static NewCall,
        args: &WideArgs,
        pass_on: PassOn,
    ) -> u64 {
        // SAFETY: the JIT waits for this function.
        let asking = unsafe { call.begin(args) };
        self.answers.key.clear();
        asking.put_question(&mut self.answers.key);
        if call.class == Class::Output {
            let outputs = &mut self.capture.compiled.outputs;
            outputs.further.push(&self.answers.key, &[]);
        }
        if matches!(call.class, Class::Notice | Class::Output) {
            return self.role.listener().map_or(0, pass_on);
        }
        let found = self.answers.find();
        let is_live = self.role.listener().is_some();
        let fitting = found.filter(|&id| !is_live && self.seek_fitting(id, call, &asking));
        let id = match (fitting, self.role) {
            (Some(id), _) => id,
            (None, Role::Live { runtime, .. } | Role::Shadow { runtime, .. }) => {
                return self.record_new_call(call, &asking, found, || pass_on(runtime));
            }
            (None, Role::Replay { replayer, .. }) if call.class == Class::Fact => {
                self.borrow(replayer)
            }
            (None, Role::Replay { .. }) => {
                resume_unwind(Box::new(Unwind::Missed(self.answers.key.clone())))
            }
        };
        let (answer, arena) = self.answers.next(id);
        if answer == THREW {
            return match self.role.runtime() {
                Some(runtime) => self.record_new_call(call, &asking, found, || pass_on(runtime)),
                None => resume_unwind(Box::new(Unwind::Threw(&call.name))),
            };
        }
        let mut loader = Loader::new(answer, arena);
        let result = asking.load_answer(&mut loader);
        if loader.reader.failed() && self.role.runtime().is_none() {
            resume_unwind(Box::new(Unwind::Damaged(&call.name)));
        }
        result
    }

    /// Moves on to an answer that was given to the same watched fields.
    fn seek_fitting(&mut self, id: QuestionId, call: &NewCall, asking: &Asking) -> bool {
        let role = self.role;
        let is_written = |answers: &Answers, field: usize| {
            let mut key = Vec::new();
            put_written_key(&mut key, call, field);
            answers.get(&key).is_some()
                || matches!(role, Role::Replay { replayer, .. } if replayer.borrow(&key).is_some())
        };
        self.answers.seek(id, |answers, answer| {
            answer == THREW || asking.accepts(answer, |field| is_written(answers, field))
        })
    }

    fn record_new_call(
        &mut self,
        call: &NewCall,
        asking: &Asking,
        found: Option<QuestionId>,
        ask: impl FnOnce() -> u64,
    ) -> u64 {
        asking.clear_answer();
        let guard = ThrowGuard(self.answers, found);
        let result = ask();
        std::mem::forget(guard);
        self.answers.answer.clear();
        let written = asking.save_answer(result, &mut self.answers.answer);
        self.answers.add(found);
        for field in written {
            (self.answers).note(|key| put_written_key(key, call, field), |_| ());
        }
        result
    }

    /// Only the live JIT gets an answer, and its record says that one is missing.
    pub(super) fn unsupported(
        &mut self,
        name: &'static str,
        why: &'static str,
        pass_on: PassOn,
    ) -> u64 {
        let runtime = match self.role {
            Role::Live { runtime, .. } => runtime,
            Role::Shadow { .. } => resume_unwind(Box::new(Unavailable)),
            Role::Replay { .. } => resume_unwind(Box::new(Unwind::Unsupported(name, why))),
        };
        let put_key = |key: &mut Vec<u8>| {
            key.push(Note::Unrecorded as u8);
            key.put_bytes(name.as_bytes());
        };
        self.answers.note(put_key, |_| ());
        self.capture.unrecorded.push(name);
        pass_on(runtime)
    }
}
