//! Recording one compile: the live JIT, then the survey, the shadows and the names.
//!
//! Compiles nest on one thread, so all state belongs to the compile.

use crate::naming::Namer;
use crate::observer::{Observed, Observer};
use crate::request::{Request, has_lasting_handles};
use crate::survey::{self, Survey};
use crate::tier::tier_name;
use jit_ee::bridge::RootMethod;
use jit_ee::record::{Named, Note};
use jit_ee::*;
use jit_host::{Answers, Finished, Jit, Marks, Role, Session, fault_point};
use rustc_hash::FxHashSet;
use spmi_store::plan::{PlannedJit, Recording};
use spmi_store::spool::{Event, SpoolWriter};
use spmi_store::{Context, Header, LiveOutputs, MAX_CONTEXT_BYTES};
use std::cell::Cell;
use std::sync::{Arc, Mutex, PoisonError};

/// A record mentions something with a name about this often.
const RECORD_BYTES_PER_NAME: usize = 256;

/// A JIT that takes part in the recording.
pub(crate) struct Shadow {
    jit: Jit,
    target: Target,
    marks: Marks,
}

impl Shadow {
    pub(crate) fn new(jit: Jit, planned: &PlannedJit) -> Shadow {
        Shadow {
            jit,
            target: planned.target,
            marks: Marks::default(),
        }
    }
}

pub(crate) struct Recorder {
    /// In the order of the process's record.
    jits: Vec<Shadow>,
    /// How many of them may make the live code: the second of two takes what the first cannot
    /// compile.
    live_count: usize,
    recording: Recording,
    survey: Survey,
    observer: Observer,
    /// The calls that cannot be recorded, of which `spmi` has been told.
    unrecorded: Mutex<FxHashSet<&'static str>>,
    pub spool: Arc<SpoolWriter>,
}

/// A compile whose code the runtime has.
struct Live {
    namer: Namer,
    /// As the runtime gave it.
    method: RootMethod,
    flags: JitFlags,
    /// The index of the JIT that made the code.
    jit: usize,
    finished: Finished,
}

thread_local! {
    /// Buffers left by this thread's last compile.
    static SPARE_ANSWERS: Cell<Option<Box<Answers>>> = const { Cell::new(None) };
}

impl Recorder {
    pub(crate) fn new(
        jits: Vec<Shadow>,
        live_count: usize,
        recording: Recording,
        may_survey: bool,
        spool: SpoolWriter,
    ) -> Recorder {
        let spool = Arc::new(spool);
        Recorder {
            observer: Observer::new(&spool, recording.sample),
            jits,
            live_count,
            survey: Survey::new(may_survey, recording.survey),
            unrecorded: Mutex::default(),
            recording,
            spool,
        }
    }

    /// # Safety
    /// The request is that of a compile in progress.
    pub(crate) unsafe fn compile(&self, request: Request) -> JitResult {
        // SAFETY: the compile is in progress.
        let _compiling = unsafe { self.observer.begin_compile(request.runtime) };
        let mut answers = SPARE_ANSWERS
            .try_with(Cell::take)
            .ok()
            .flatten()
            .unwrap_or_default();
        // This goes on after the spool has stopped, because the live JIT's marks are kept here.
        // SAFETY: the compile is in progress.
        let live = unsafe { self.compile_live(request, &mut answers) };
        if live.finished.result == JitResult::OK && !self.spool.is_stopped() {
            // SAFETY: the compile lasts until this function returns.
            unsafe { self.complete(&live, &mut answers) };
        }
        let _ = SPARE_ANSWERS.try_with(|spare| spare.set(Some(answers)));
        live.finished.result
    }

    /// # Safety
    /// The request is that of a compile in progress.
    unsafe fn compile_live(&self, request: Request, answers: &mut Answers) -> Live {
        let Request {
            runtime,
            method,
            entry,
            size,
        } = request;
        // SAFETY: the pointers are the runtime's arguments, and every JIT has the runtime's version.
        unsafe {
            let flags = request.flags();
            let original = request.root();
            let lasting = has_lasting_handles(&original, flags);
            let mut index = 0;
            loop {
                let candidate = &self.jits[index];
                Session::begin_record(answers, runtime, &original);
                let role = Role::Live {
                    runtime,
                    marks: lasting.then_some(&candidate.marks),
                };
                let session = Session::new(role, candidate.target, Some(index as u8), answers);
                let finished = session.compile(candidate.jit, method, entry, size);
                let is_final = matches!(finished.result, JitResult::OK | JitResult::BADCODE);
                if is_final || index + 1 == self.live_count {
                    let namer = Namer { runtime, lasting };
                    return Live {
                        namer,
                        method: original,
                        flags,
                        jit: index,
                        finished,
                    };
                }
                index += 1;
                original.restore(method);
            }
        }
    }

    /// Whatever the runtime throws from here on is caught, and the program never sees it.
    ///
    /// # Safety
    /// The compile is in progress, and `answers` is its record.
    unsafe fn complete(&self, live: &Live, answers: &mut Answers) {
        fault_point(|| "complete");
        // SAFETY: the compile is in progress, which is all that these need.
        let name = unsafe {
            let name = live.namer.root_or_less(&live.method);
            if self.recording.skip_assemblies.contains(&name.assembly) {
                return;
            }
            self.extend_survey(live, answers);
            self.run_shadows(live, answers);
            live.namer.note_all(mentioned(answers), answers);
            name
        };
        let capture = &live.finished.capture;
        self.warn_of(&capture.unrecorded);
        let outputs = &capture.compiled.outputs;
        let header = Header {
            method: name.method,
            assembly: name.assembly,
            tier: tier_name(live.flags, capture.switched, !outputs.probes.is_empty()),
            flags: live.flags.flags,
            il_bytes: live.method.info.il_code_size,
            live_bytes: outputs.code.len() as u32,
            ..Header::default()
        };
        let context = Context {
            header,
            signature: name.signature,
            live_jit: live.jit as u8,
            lasting_handles: live.namer.lasting,
            moment: self.survey.now(),
            record: answers.record().clone(),
            live: LiveOutputs::new(outputs),
        };
        let observed = Observed {
            namer: live.namer,
            method: &live.method.info,
            capture,
        };
        // SAFETY: the compile is in progress.
        let sighted = unsafe { self.observer.observe(observed, &context) };
        let event = if context.size() <= MAX_CONTEXT_BYTES {
            Event::Context(Box::new(context))
        } else {
            Event::Warning(format!(
                "{} was left out: it is over the limit of {} MiB",
                context.header.method,
                MAX_CONTEXT_BYTES >> 20
            ))
        };
        self.spool.append_after(sighted.as_ref(), &event);
    }

    fn warn_of(&self, unrecorded: &[&'static str]) {
        for &call in unrecorded {
            let mut told = self
                .unrecorded
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            if told.insert(call) {
                self.spool.append(&Event::Warning(format!(
                    "methods whose compile calls {call} cannot be replayed; `spmi learn CHECKOUT` says what hint it needs"
                )));
            }
        }
    }

    /// # Safety
    /// The compile is in progress, and `answers` is its record.
    unsafe fn extend_survey(&self, live: &Live, answers: &mut Answers) {
        const UNOPTIMISED: u64 = jit_flag::TIER0 | jit_flag::MIN_OPT | jit_flag::DEBUG_CODE;
        let capture = &live.finished.capture;
        let has_switched = capture.switched & runtime_flag::SWITCHED_TO_OPTIMIZED != 0;
        let compile = survey::Compile {
            namer: &live.namer,
            method: &live.method.info,
            is_optimised: has_switched || !live.flags.has(UNOPTIMISED),
            inlined: &capture.inlined,
        };
        // SAFETY: this function's own conditions are the survey's.
        for surveyed in unsafe { self.survey.extend(&compile, answers) } {
            self.spool.append(&Event::Surveyed(surveyed));
        }
        self.survey.note_instrumented(&capture.instrumented);
    }

    /// # Safety
    /// The compile is in progress, and `answers` is its record.
    unsafe fn run_shadows(&self, live: &Live, answers: &mut Answers) {
        let Namer { runtime, lasting } = live.namer;
        for (index, shadow) in (0..).zip(&self.jits) {
            if usize::from(index) == live.jit {
                continue;
            }
            answers.note(|key| key.extend([Note::Shadow as u8, index]), |_| ());
            let role = Role::Shadow {
                runtime,
                marks: lasting.then_some(&shadow.marks),
            };
            let session = Session::new(role, shadow.target, Some(index), answers);
            let mut method = live.method.clone();
            let mut entry = Address::NULL;
            let mut size = 0;
            // SAFETY: the shadow has the runtime's version, and its outputs go to locals.
            unsafe {
                runtime.trap(|| {
                    session.compile(shadow.jit, method.as_argument(), &mut entry, &mut size)
                })
            };
        }
    }
}

/// Each thing with a name that the record mentions.
fn mentioned(answers: &mut Answers) -> Vec<Named> {
    let (record, arena) = answers.split();
    let mut seen = FxHashSet::with_capacity_and_hasher(
        record.0.len() / RECORD_BYTES_PER_NAME,
        Default::default(),
    );
    let mut mentioned = Vec::new();
    record.meanings(arena, |meaning| {
        if seen.insert(meaning.of) {
            mentioned.push(meaning.of);
        }
    });
    mentioned
}
