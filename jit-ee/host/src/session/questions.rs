//! Facts and state: the calls whose answers are recorded.
//!
//! Every `unsafe` block here needs only that the arguments are those the JIT passed to that call.

use super::{Role, State, Unwind};
use crate::Runtime;
use crate::answers::{Answers, QuestionId};
use crate::display::{Display, DisplayNames};
use jit_ee::calls::{Args, Class, Word};
use jit_ee::record::{GC_LAYOUT_SLOTS, Kind, Loader, Note, Put, THREW};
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

/// Records that the runtime threw, unless it is forgotten first.
struct ThrowGuard<'a>(&'a mut Answers, Option<QuestionId>);

impl Drop for ThrowGuard<'_> {
    fn drop(&mut self) {
        self.0.answer.clear();
        self.0.answer.extend_from_slice(THREW);
        self.0.add(self.1);
    }
}

impl State<'_> {
    #[inline]
    pub(super) unsafe fn question(&mut self, call: Call, args: &Args) -> u64 {
        // SAFETY: see the module.
        unsafe {
            if self.display_depth > 0
                && let Some(result) = self.display_name(call, args)
            {
                return result;
            }
            match call {
                Call::getRelocTypeHint => self.relocation_hint(args),
                Call::canInline if self.is_marked(MethodHandle(args[1])) => {
                    InlineResult::NEVER.to_word()
                }
                Call::getMethodAttribs => {
                    let flags = self.answer(call, args) as u32;
                    self.with_mark(MethodHandle(args[0]), flags).into()
                }
                Call::getCallInfo => {
                    self.answer(call, args);
                    let info = &mut *(args[4] as *mut CallInfo);
                    info.method_flags = self.with_mark(info.method, info.method_flags);
                    0
                }
                Call::getJitFlags
                    if self.target == Target::Arm64 && self.target != Target::HOST =>
                {
                    let size = self.answer(call, args);
                    let sets = ARM64_BASELINE.iter().fold(0, |sets, set| sets | 1 << set);
                    (*(args[0] as *mut JitFlags)).instruction_sets = [sets, 0];
                    size
                }
                _ if offers_profile(call) => {
                    let (result, method) = (self.answer(call, args), MethodHandle(args[0]));
                    let offered = &mut self.capture.compiled.profiles_offered;
                    if *(args[2] as *const u32) > 0 && !offered.contains(&method) {
                        offered.push(method);
                    }
                    result
                }
                _ => self.answer(call, args),
            }
        }
    }

    unsafe fn answer(&mut self, call: Call, args: &Args) -> u64 {
        // SAFETY: see the module.
        unsafe {
            self.answers.key.clear();
            call.put_question(args, &mut self.answers.key);
            let found = self.answers.find();
            let id = match (self.role, found) {
                // A profile is copied once, because its counters keep changing.
                (Role::Live { runtime, .. }, Some(_))
                    if call.class() == Class::State && !offers_profile(call) =>
                {
                    return self.ask_runtime(runtime, call, args, found);
                }
                (_, Some(id)) => id,
                (Role::Live { runtime, .. } | Role::Shadow { runtime, .. }, None) => {
                    return self.ask_runtime(runtime, call, args, None);
                }
                (Role::Replay { replayer, .. }, None) => {
                    let borrowed = if self.display_depth == 0 {
                        replayer.borrow(&self.answers.key)
                    } else {
                        None
                    };
                    let Some(answer) = borrowed else {
                        resume_unwind(Box::new(Unwind::Missed(self.answers.key.clone())))
                    };
                    self.capture.compiled.borrowed = true;
                    self.answers.answer = answer;
                    self.answers.add(None)
                }
            };
            let (answer, arena) = self.answers.next(id);
            match self.role.runtime() {
                _ if answer != THREW => {
                    call.transfer_answer(args, 0, &mut Loader::new(answer, arena))
                }
                // Only the runtime can throw what its own trap will catch.
                Some(runtime) => self.ask_runtime(runtime, call, args, found),
                None => resume_unwind(Box::new(Unwind::Threw(call))),
            }
        }
    }

    unsafe fn ask_runtime(
        &mut self,
        runtime: Runtime,
        call: Call,
        args: &Args,
        found: Option<QuestionId>,
    ) -> u64 {
        // SAFETY: see the module.
        unsafe {
            call.clear_answer(args);
            let guard = ThrowGuard(self.answers, found);
            let mut result = runtime.forward(call, args);
            std::mem::forget(guard);
            let mut args = *args;
            if call == Call::getClassGClayout {
                let is_value = runtime.ask(Call::isValueClass, &args[..1]);
                let size: u32 = runtime.ask(
                    if is_value {
                        Call::getClassSize
                    } else {
                        Call::getHeapClassSize
                    },
                    &args[..1],
                );
                args[GC_LAYOUT_SLOTS] = size.div_ceil(8).into();
            }
            self.answers.answer.clear();
            result = call.transfer_answer(&args, result, &mut self.answers.answer);
            self.answers.add(found);
            if offers_profile(call) {
                let Answers { answer, arena, .. } = &mut *self.answers;
                result = call.transfer_answer(&args, 0, &mut Loader::new(answer, arena));
            }
            result
        }
    }

    /// The hint follows from the recorded range. An answer is stored only where there is no range,
    /// or it disagrees.
    unsafe fn relocation_hint(&mut self, args: &Args) -> u64 {
        let call = Call::getRelocTypeHint;
        let hint = |near| {
            if near {
                RelocKind::REL32
            } else {
                RelocKind::NONE
            }
        };
        if self.target != Target::HOST {
            return hint(false).to_word();
        }
        let expected = self
            .near
            .map(|(first, last)| hint((first..=last).contains(&args[0])));
        // SAFETY: see the module.
        unsafe {
            self.answers.key.clear();
            call.put_question(args, &mut self.answers.key);
            match expected.filter(|_| self.answers.find().is_none()) {
                Some(hint)
                    if self
                        .role
                        .listener()
                        .is_none_or(|live| hint == live.ask(call, args)) =>
                {
                    hint.to_word()
                }
                _ => self.answer(call, args),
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
            let put_key = |key: &mut Vec<u8>| {
                key.extend([Note::NoInline as u8, jit]);
                key.put_handle(Kind::Method, method.0);
            };
            let marked = match self.role {
                Role::Live { marks, .. } | Role::Shadow { marks, .. } => {
                    let marked = marks.is_some_and(|marks| marks.contains(method));
                    if marked {
                        self.answers.note(put_key, |_| ());
                    }
                    marked
                }
                Role::Replay { .. } => {
                    self.answers.key.clear();
                    put_key(&mut self.answers.key);
                    self.answers.find().is_some()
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
        // SAFETY: see the module.
        match unsafe { self.display.get_or_insert_with(new).answer(call, args) } {
            Display::Answer(result) => Some(result),
            Display::Fail => resume_unwind(Box::new(Unwind::Missed(vec![call as u8]))),
            Display::Pass => None,
        }
    }
}
