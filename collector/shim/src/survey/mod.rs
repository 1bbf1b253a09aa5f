//! The survey: asking now what a JIT that is built later may ask.
//!
//! Such a JIT asks new questions mostly because it decides otherwise about inlining. It calls what
//! was inlined, and looks into what was called. So after each optimised compile, the survey reads the
//! IL of the root and of the callees around it, and asks what either choice takes. Nearly all of that
//! is about the callee and not about this compile, so it is asked and stored once for the process;
//! [`jit_ee::record::sharing`] says under which keys.
//!
//! | Module | Covers |
//! |---|---|
//! | `constants` | the runtime itself |
//! | `walk`, `tokens`, `calls` | one body's instructions |
//! | `members` | one class, method, field or signature |
//! | `explore`, `targets` | which bodies, and the classes that pass between them |
//! | `handlers` | the one answer that depends on the root's module |
//! | `statics`, `profiles` | answers that change while the process runs |

mod asker;
mod body;
mod calls;
mod constants;
mod explore;
mod handlers;
mod members;
mod memory;
mod profiles;
mod statics;
mod surveyor;
mod targets;
mod tokens;
mod walk;

use crate::naming::Namer;
use asker::Asker;
use body::Callee;
use jit_ee::record::Record;
use jit_ee::*;
use jit_host::{Answers, Runtime};
use memory::Memory;
use spmi_store::Surveyed;
use std::sync::atomic::{AtomicBool, Ordering};
use surveyor::Surveyor;

/// One process's survey.
pub(crate) struct Survey {
    /// False to cover only the runtime itself, which the program cannot notice.
    is_on: bool,
    covers_methods: bool,
    has_begun: AtomicBool,
    memory: Memory,
}

/// A compile that the live JIT has just finished.
pub(crate) struct Compile<'a> {
    pub namer: &'a Namer,
    pub method: &'a MethodInfo,
    pub is_optimised: bool,
    pub inlined: &'a [MethodHandle],
}

/// The callees that the live JIT inlined, with the contexts in which it did.
fn inlinees(record: &Record, inlined: &[MethodHandle]) -> Vec<Callee> {
    let asked = record
        .entries()
        .filter(|entry| entry.tag() == Call::getMethodInfo as u8);
    let callees = asked.map(|entry| {
        let mut arguments = entry.arguments();
        let method = MethodHandle(arguments.word());
        let _has_output = arguments.word();
        Callee {
            method,
            context: ContextHandle(arguments.word()),
        }
    });
    callees
        .filter(|callee| inlined.contains(&callee.method))
        .collect()
}

/// .NET 8 compiles its cast helpers before it has loaded its own classes, and crashes if it is asked
/// about those.
///
/// # Safety
/// The compile is in progress.
unsafe fn has_started(runtime: Runtime) -> bool {
    // SAFETY: the compile is in progress, and the call takes one number.
    let string: ClassHandle =
        unsafe { runtime.ask(Call::getBuiltinClass, &[ClassId::STRING.0.into()]) };
    !string.is_null()
}

/// Whether an interface has every question that the survey cannot do without: those that all the
/// built-in ones have, but for three whose answers lead nowhere else.
pub(crate) fn is_possible(version: Version) -> bool {
    const DISPENSABLE: [Call; 3] = [
        Call::getUnboxedEntry,
        Call::getLazyStringLiteralHelper,
        Call::getSystemVAmd64PassStructInRegisterDescriptor,
    ];
    let has = |version: Version, call: Call| {
        let mut forms = Call::all().filter(|form| form.name() == call.name());
        forms.any(|form| version.interface().has(form))
    };
    let is_needed = |call: Call| {
        !DISPENSABLE.contains(&call) && Version::ALL.iter().all(|&built_in| has(built_in, call))
    };
    let mut calls = Asker::QUESTIONS.iter().chain(&[Call::runWithErrorTrap]);
    Version::ALL.contains(&version) || calls.all(|&call| has(version, call) || !is_needed(call))
}

impl Survey {
    /// Unless `is_on`, it asks nothing at all.
    pub(crate) fn new(is_on: bool, covers_methods: bool) -> Survey {
        Survey {
            is_on,
            covers_methods,
            has_begun: AtomicBool::new(false),
            memory: Memory::default(),
        }
    }

    /// The moment of a compile whose survey is done.
    pub(crate) fn now(&self) -> u32 {
        self.memory.now()
    }

    /// Notes that these methods have been given counters.
    pub(crate) fn note_instrumented(&self, methods: &[MethodHandle]) {
        if self.covers_methods && !methods.is_empty() {
            self.memory.lock().instrumented.extend(methods);
        }
    }

    /// Surveys around a compile. What holds for that compile alone is added to `answers`.
    ///
    /// # Safety
    /// The compile is in progress on this thread, and `answers` is its record.
    pub(crate) unsafe fn extend(&self, compile: &Compile, answers: &mut Answers) -> Vec<Surveyed> {
        let Namer { runtime, lasting } = *compile.namer;
        // SAFETY: the compile is in progress.
        let has_started = || unsafe { has_started(runtime) };
        if !self.is_on || !self.has_begun.load(Ordering::Relaxed) && !has_started() {
            return Vec::new();
        }
        let is_first = lasting && !self.has_begun.swap(true, Ordering::Relaxed);
        let is_surveyed = self.covers_methods && compile.is_optimised;
        if !is_first && !is_surveyed {
            return Vec::new();
        }
        let moment = self.memory.tick();
        let inlinees = inlinees(answers.record(), compile.inlined);
        // Handles that may be used again must not be remembered.
        let own_memory = Memory::default();
        let memory = if lasting { &self.memory } else { &own_memory };
        // SAFETY: the compile outlasts this function, and with it the asker.
        let asker = unsafe { Asker::new(runtime, memory, answers, lasting) };
        let mut surveyor = Surveyor::new(asker, memory, compile.method.ftn);
        if is_first {
            surveyor.asker.attempt()(&mut || surveyor.constants());
        }
        if is_surveyed {
            let budget = if lasting { explore::BUDGET } else { 0 };
            surveyor.asker.attempt()(&mut || surveyor.around(compile.method, &inlinees, budget));
        }
        let learned = surveyor.asker.finish(compile.namer);
        let steps = [(0, learned.since_start), (moment, learned.from_now)];
        let steps = steps.into_iter().filter(|(_, record)| !record.0.is_empty());
        steps
            .map(|(moment, record)| Surveyed { moment, record })
            .collect()
    }
}

impl Surveyor<'_> {
    fn around(&mut self, root: &MethodInfo, inlinees: &[Callee], budget: u8) {
        self.review_classes();
        self.review_helpers();
        self.method(root.ftn);
        self.asker.definition(root);
        let callee = Callee {
            method: root.ftn,
            context: ContextHandle::ROOT,
        };
        for inlinee in inlinees {
            self.memory.lock().inlined.insert(inlinee.method);
            self.method(inlinee.method);
            self.entry_point(inlinee.method);
        }
        let mut bodies: Vec<_> = inlinees
            .iter()
            .filter_map(|&inlinee| self.body(inlinee))
            .collect();

        bodies.extend(self.walk(callee, root).map(Into::into));
        for body in bodies.iter().rev() {
            self.explore(body, budget);
        }
        self.review_profiles(bodies, budget);
        self.review_handlers(root);
    }
}
