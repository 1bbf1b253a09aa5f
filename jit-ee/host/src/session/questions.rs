//! Facts and state: the calls whose answers are recorded.
//!
//! Every `unsafe` block here needs only that the arguments are those the JIT passed to that call.

use super::{Replayer, Role, State, Unwind};
use crate::Runtime;
use crate::answers::{Answers, QuestionId};
use crate::display::{Display, DisplayNames};
use jit_ee::bridge::{Asked, Crossing};
use jit_ee::calls::{Args, Class, Word};
use jit_ee::record::{GC_LAYOUT_SLOTS, Kind, Loader, Named, Note, Put, Reader, Record, THREW};
use jit_ee::*;
use std::panic::resume_unwind;

/// What any arm64 machine that runs .NET has, and the atomics of Armv8.1.
const ARM64_BASELINE: [u32; 8] = {
    use isa::arm64::*;
    [
        ARMBASE,
        ARMBASE_ARM64,
        ADVSIMD,
        ADVSIMD_ARM64,
        VECTOR64,
        VECTOR128,
        VECTORT128,
        ATOMICS,
    ]
};

fn offers_profile(call: Call) -> bool {
    matches!(
        call,
        Call::getPgoInstrumentationResults | Call::getPgoInstrumentationResults_8
    )
}

pub(super) fn put_mark_key(key: &mut Vec<u8>, note: Note, jit: u8, method: MethodHandle) {
    key.extend([note as u8, jit]);
    key.put_handle(Kind::Method, method.0);
}

/// Records that the runtime threw, unless it is forgotten first.
pub(super) struct ThrowGuard<'a>(pub &'a mut Answers, pub Option<QuestionId>);

impl Drop for ThrowGuard<'_> {
    fn drop(&mut self) {
        self.0.answer.clear();
        self.0.answer.extend_from_slice(THREW);
        self.0.add(self.1);
    }
}

impl State<'_> {
    #[inline]
    pub(super) unsafe fn question(&mut self, asked: Asked) -> u64 {
        let Asked { call, args, .. } = asked;
        // SAFETY: these are the JIT's own arguments, so each pointer has the type of its call's
        // row.
        unsafe {
            if self.is_finished {
                resume_unwind(Box::new(Unwind::Finished));
            }
            if self.display_depth > 0
                && let Some(result) = self.display_name(call, args)
            {
                return result;
            }
            match call {
                Call::getRelocTypeHint => self.relocation_hint(asked),
                Call::canInline if self.is_marked(MethodHandle(args[1])) => {
                    InlineResult::NEVER.to_word()
                }
                Call::getMethodAttribs => {
                    let flags = self.answer(asked) as u32;
                    self.with_mark(MethodHandle(args[0]), flags).into()
                }
                Call::getCallInfo => {
                    self.answer(asked);
                    let info = &mut *(args[4] as *mut CallInfo);
                    info.method_flags = self.with_mark(info.method, info.method_flags);
                    0
                }
                Call::getJitFlags
                    if self.target == Target::Arm64 && self.target != self.role.machine() =>
                {
                    let size = self.answer(asked);
                    let sets = ARM64_BASELINE.iter().fold(0, |sets, set| sets | 1 << set);
                    (*(args[0] as *mut JitFlags)).instruction_sets = [sets, 0];
                    size
                }
                Call::getClassSize | Call::getHeapClassSize => {
                    let size = self.answer(asked) as u32;
                    let least = self.sizes_told.entry((call, args[0])).or_insert(size);
                    *least = size.min(*least);
                    size.into()
                }
                Call::getClassGClayout => self.gc_layout(args),
                _ if offers_profile(call) => {
                    let result = self.answer(asked);
                    let method = MethodHandle(args[0]);
                    let offered = &mut self.capture.compiled.profiles_offered;
                    if *(args[2] as *const u32) > 0 && !offered.contains(&method) {
                        offered.push(method);
                    }
                    result
                }
                _ => self.answer(asked),
            }
        }
    }

    unsafe fn answer(&mut self, asked: Asked) -> u64 {
        let call = asked.call;
        // SAFETY: the call is a question, and these are the JIT's own arguments to it.
        unsafe {
            self.answers.key.clear();
            asked.put_question(&mut self.answers.key);
            let found = self.answers.find();
            let id = match (self.role, found) {
                // A profile is copied once, because its counters keep changing.
                (Role::Live { runtime, .. }, Some(_))
                    if call.class() == Class::State && !offers_profile(call) =>
                {
                    return self.ask_runtime(runtime, asked, found);
                }
                (_, Some(id)) => id,
                (Role::Live { runtime, .. } | Role::Shadow { runtime, .. }, None) => {
                    return self.ask_runtime(runtime, asked, None);
                }
                (Role::Replay { replayer, .. }, None) => {
                    // Nobody knows on which parts of such a question the answer depends.
                    if asked.crossing.is_some_and(Crossing::has_unknown_inputs) {
                        resume_unwind(Box::new(Unwind::Missed(self.answers.key.clone())));
                    }
                    self.borrow(replayer)
                }
            };
            let (answer, arena) = self.answers.next(id);
            if answer == THREW {
                return match self.role.runtime() {
                    // Only the runtime can throw what its own trap will catch.
                    Some(runtime) => self.ask_runtime(runtime, asked, found),
                    None => resume_unwind(Box::new(Unwind::Threw(call.name()))),
                };
            }
            let mut loader = Loader::new(answer, arena);
            let result = asked.transfer_answer(0, &mut loader);
            if loader.reader.failed() && self.role.runtime().is_none() {
                resume_unwind(Box::new(Unwind::Damaged(call.name())));
            }
            result
        }
    }

    /// Adds the process's answer to the question at hand to the record, with the names that a
    /// listing needs for it; or misses.
    #[cold]
    pub(super) fn borrow(&mut self, replayer: &dyn Replayer) -> QuestionId {
        let key = &self.answers.key;
        let Some(answer) = (self.display_depth == 0)
            .then(|| replayer.borrow(key))
            .flatten()
        else {
            resume_unwind(Box::new(Unwind::Missed(key.clone())))
        };
        let mut entry = Record::default();
        entry.push(key, &answer);
        self.capture.compiled.borrowed = true;
        self.answers.answer = answer;
        let id = self.answers.add(None);

        let mut wanted = Vec::new();
        entry.meanings(&mut self.answers.arena, |meaning| wanted.push(meaning.of));
        while let Some(named) = wanted.pop() {
            let Some(key) = named
                .note_key()
                .filter(|key| self.answers.get(key).is_none())
            else {
                continue;
            };
            let Some(name) = replayer.borrow(&key) else {
                continue;
            };
            if matches!(named, Named::Method(_) | Named::Field(_)) {
                wanted.push(Named::Class(ClassHandle(Reader::new(&name).word())));
            }
            self.answers
                .note(|to| to.extend(&key), |to| to.extend(&name));
            self.display = None;
        }
        id
    }

    /// `getClassGClayout` does not say how large its buffer is. The JIT made it to fit the size that
    /// it was told, so no more than that is copied from a record.
    unsafe fn gc_layout(&mut self, args: &Args) -> u64 {
        let call = Call::getClassGClayout;
        let told = |call| self.sizes_told.get(&(call, args[0])).copied();
        let mut bounded = *args;
        let size = match told(Call::getHeapClassSize).or(told(Call::getClassSize)) {
            Some(size) => size,
            // SAFETY: this call takes the class alone.
            None => unsafe { self.answer(Asked::plain(Call::getClassSize, args)) as u32 },
        };
        // This process's own record is trusted.
        let is_trusted = self.role.runtime().is_some();
        bounded[GC_LAYOUT_SLOTS] = if is_trusted {
            u32::MAX
        } else {
            size.div_ceil(8)
        }
        .into();
        // SAFETY: these are the JIT's arguments, and one that the call does not read.
        unsafe { self.answer(Asked::plain(call, &bounded)) }
    }

    unsafe fn ask_runtime(
        &mut self,
        runtime: Runtime,
        asked: Asked,
        found: Option<QuestionId>,
    ) -> u64 {
        // SAFETY: the compile is in progress, and these are the JIT's own arguments.
        unsafe {
            let guard = ThrowGuard(self.answers, found);
            guard.0.answer.clear();
            let mut result = runtime.answer(asked, &mut guard.0.answer);
            std::mem::forget(guard);
            self.answers.add(found);
            if offers_profile(asked.call) {
                let Answers { answer, arena, .. } = &mut *self.answers;
                result = asked.transfer_answer(0, &mut Loader::new(answer, arena));
            }
            result
        }
    }

    /// The hint follows from the recorded range. An answer is stored only where there is no range,
    /// or it disagrees.
    unsafe fn relocation_hint(&mut self, asked: Asked) -> u64 {
        let Asked { call, args, .. } = asked;
        let hint = |near| {
            if near {
                RelocKind::REL32
            } else {
                RelocKind::NONE
            }
        };
        if self.target != self.role.machine() {
            return hint(false).to_word();
        }
        let expected = self
            .near
            .map(|(first, last)| hint((first..=last).contains(&args[0])));
        // SAFETY: this call takes one address, which nobody follows.
        unsafe {
            self.answers.key.clear();
            asked.put_question(&mut self.answers.key);
            match expected.filter(|_| self.answers.find().is_none()) {
                Some(hint)
                    if self
                        .role
                        .listener()
                        .is_none_or(|live| hint == live.ask(call, args)) =>
                {
                    hint.to_word()
                }
                _ => self.answer(asked),
            }
        }
    }

    /// A method's attributes as the runtime would give them had it been told of this JIT's marks.
    fn with_mark(&mut self, method: MethodHandle, flags: u32) -> u32 {
        if flags & method_flag::DONT_INLINE != 0 || !self.is_marked(method) {
            return flags;
        }
        flags & !method_flag::FORCEINLINE | method_flag::DONT_INLINE
    }

    fn is_marked(&mut self, method: MethodHandle) -> bool {
        *self.marked.entry(method).or_insert_with(|| {
            let Some(jit) = self.marks_of else {
                return false;
            };
            let put_key = |key: &mut Vec<u8>| put_mark_key(key, Note::NoInline, jit, method);
            let marked = match self.role {
                Role::Live { marks, .. } | Role::Shadow { marks, .. } => {
                    let marked = marks.is_some_and(|marks| marks.contains(method));
                    if marked {
                        self.answers.note(put_key, |_| ());
                    }
                    marked
                }
                Role::Replay { replayer, .. } => {
                    self.answers.key.clear();
                    put_key(&mut self.answers.key);
                    self.answers.find().is_some() && replayer.shares_mark(method)
                }
            };
            self.saw_mark |= marked;
            marked
        })
    }

    #[cold]
    unsafe fn display_name(&mut self, call: Call, args: &Args) -> Option<u64> {
        let Role::Replay { version, replayer } = self.role else {
            return None;
        };
        let new = || {
            DisplayNames::new(
                self.answers.record(),
                version,
                self.root,
                replayer.method_name(),
            )
        };
        // SAFETY: these are the JIT's own arguments, so a buffer has the room that they name.
        match unsafe { self.display.get_or_insert_with(new).answer(call, args) } {
            Display::Answer(result) => Some(result),
            Display::Fail => resume_unwind(Box::new(Unwind::Missed(vec![call as u8]))),
            Display::Pass => None,
        }
    }
}
