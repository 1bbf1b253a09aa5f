//! Recording one compile: the live JIT, then the shadows, then the spare questions and the names.
//!
//! Compiles nest on one thread, so all state belongs to the compile. Every `unsafe` block needs
//! only that the request is that of a compile in progress.

use crate::naming::Namer;
use crate::tier::tier_name;
use crate::{Request, spare};
use jit_ee::*;
use jit_host::{Answers, Finished, Jit, Marks, Role, Session};
use rustc_hash::FxHashSet;
use spmi_store::plan::Recording;
use spmi_store::spool::{Event, SpoolWriter};
use spmi_store::{Context, Header, LiveOutputs, MAX_CONTEXT_BYTES};
use std::cell::Cell;

/// A JIT that takes part in the recording.
pub(crate) struct Shadow {
    jit: Jit,
    target: Target,
    marks: Marks,
}

impl Shadow {
    pub(crate) fn new(jit: Jit, target: Target) -> Shadow {
        Shadow {
            jit,
            target,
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
    spool: SpoolWriter,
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
        spool: SpoolWriter,
    ) -> Recorder {
        Recorder {
            jits,
            live_count,
            recording,
            spool,
        }
    }

    pub(crate) unsafe fn compile(&self, request: Request) -> JitResult {
        let mut answers = SPARE_ANSWERS
            .try_with(Cell::take)
            .ok()
            .flatten()
            .unwrap_or_default();
        let Request {
            runtime,
            method,
            entry,
            size,
        } = request;
        // SAFETY: see the module.
        unsafe {
            let (flags, original) = (request.flags(), *method);
            let lasting = request.has_lasting_handles(flags);
            let mut live = 0;
            // This goes on after the spool has stopped, because the live JIT's marks are kept here.
            let finished = loop {
                let jit = &self.jits[live];
                Session::begin_record(&mut answers, runtime, &original);
                let role = Role::Live {
                    runtime,
                    marks: lasting.then_some(&jit.marks),
                };
                let finished = Session::new(role, jit.target, Some(live as u8), &mut answers)
                    .compile(jit.jit, method, entry, size);
                if matches!(finished.result, JitResult::OK | JitResult::BADCODE)
                    || live + 1 == self.live_count
                {
                    break finished;
                }
                (live, *method) = (live + 1, original);
            };
            if finished.result == JitResult::OK && !self.spool.is_stopped() {
                self.complete(
                    Namer { runtime, lasting },
                    &original,
                    flags,
                    live,
                    &finished,
                    &mut answers,
                );
            }
            let _ = SPARE_ANSWERS.try_with(|spare| spare.set(Some(answers)));
            finished.result
        }
    }

    unsafe fn complete(
        &self,
        namer: Namer,
        method: &MethodInfo,
        flags: JitFlags,
        live: usize,
        finished: &Finished,
        answers: &mut Answers,
    ) {
        let runtime = namer.runtime;
        // SAFETY: see the module. Whatever the runtime throws from here on is caught, and the
        // program never sees it.
        let name = unsafe {
            let name = namer.root_or_less(method);
            if self.recording.skip_assemblies.contains(&name.assembly) {
                return;
            }
            for (index, shadow) in self
                .jits
                .iter()
                .enumerate()
                .filter(|&(index, _)| index != live)
            {
                let role = Role::Shadow {
                    runtime,
                    marks: namer.lasting.then_some(&shadow.marks),
                };
                let session = Session::new(role, shadow.target, Some(index as u8), answers);
                let (mut method, mut entry, mut size) = (*method, Address::NULL, 0);
                runtime.trap(|| session.compile(shadow.jit, &mut method, &mut entry, &mut size));
            }
            if self.recording.spare_questions && runtime.version == Version::Net10 {
                spare::ask(runtime, method, answers);
            }
            let (mut wanted, (record, arena)) = (Vec::new(), answers.split());
            let mut seen =
                FxHashSet::with_capacity_and_hasher(record.0.len() / 256, Default::default());
            record.meanings(arena, |meaning| {
                wanted.extend(seen.insert(meaning.of).then_some(meaning.of))
            });
            // A name that cannot be had is skipped.
            let mut wanted = wanted.into_iter();
            while runtime
                .trap(|| wanted.by_ref().for_each(|named| namer.note(named, answers)))
                .is_none()
            {}
            name
        };
        let outputs = &finished.capture.compiled.outputs;
        let header = Header {
            method: name.method,
            assembly: name.assembly,
            tier: tier_name(flags, finished.capture.switched, !outputs.probes.is_empty()),
            flags: flags.flags,
            il_bytes: method.il_code_size,
            live_bytes: outputs.code.len() as u32,
            ..Header::default()
        };
        let (record, outputs) = (answers.record().clone(), LiveOutputs::new(outputs));
        let context = Context {
            header,
            signature: name.signature,
            live_jit: live as u8,
            lasting_handles: namer.lasting,
            moment: 0,
            record,
            live: outputs,
        };
        self.spool.append(&if context.size() <= MAX_CONTEXT_BYTES {
            Event::Context(Box::new(context))
        } else {
            Event::Warning(format!(
                "{} was left out: it is over the limit of {} MiB",
                context.header.method,
                MAX_CONTEXT_BYTES >> 20
            ))
        });
    }
}
