//! `spmi run`: offers each method to one JIT, lets the runtime's own take the rest, and reports how
//! each went.
//!
//! Every `unsafe` block needs only that the request is that of a compile in progress.

use crate::naming::Namer;
use crate::request::{Request, has_lasting_handles};
use crate::tier::tier_name;
use jit_ee::bridge::Asked;
use jit_ee::calls::{Args, Callee, RawCall, WideArgs};
use jit_ee::output::Outcome;
use jit_ee::{Call, JitInfo, JitResult};
use jit_host::{Capture, Finished, Jit, Pattern, Runtime, metadata_value};
use spmi_store::plan::Choice;
use spmi_store::spool::{Event, Offer, SpoolWriter, Verdict};
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) struct Runner {
    /// `None` if the runtime's own JIT is the one to run on.
    chosen: Option<Jit>,
    original: Jit,
    choice: Choice,
    ordinal: AtomicU32,
    pub spool: SpoolWriter,
}

/// An `ICorJitInfo` that passes everything on, but for what the JIT says about itself.
#[repr(C)]
struct Listener {
    vtable: *const RawCall,
    runtime: Runtime,
    capture: RefCell<Capture>,
}

impl Callee for Listener {
    unsafe fn receive(this: *mut c_void, call: Call, args: &Args) -> u64 {
        // SAFETY: `this` is a listener, and the arguments are the JIT's own.
        unsafe {
            let listener = &*this.cast::<Listener>();
            if call == Call::reportMetadata {
                listener
                    .capture
                    .borrow_mut()
                    .compiled
                    .metadata
                    .push(metadata_value(args));
                return 0;
            }
            listener.runtime.forward(Asked::plain(call, args))
        }
    }

    unsafe fn receive_slot(this: *mut c_void, slot: usize, args: &WideArgs) -> u64 {
        // SAFETY: `this` is a listener, and the arguments are the JIT's own.
        unsafe {
            (*this.cast::<Listener>())
                .runtime
                .info
                .call_wide(slot, args)
        }
    }
}

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Counts a compile as open, even if it ends by an exception.
struct Nesting;

impl Drop for Nesting {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

impl Runner {
    pub(crate) fn new(
        chosen: Option<Jit>,
        original: Jit,
        choice: Choice,
        spool: SpoolWriter,
    ) -> Runner {
        Runner {
            chosen,
            original,
            choice,
            ordinal: AtomicU32::new(0),
            spool,
        }
    }

    pub(crate) unsafe fn compile(&self, request: Request) -> JitResult {
        // SAFETY: the compile is in progress, so the runtime's object and arguments are valid.
        let (original, flags) = unsafe { (request.root(), request.flags()) };
        // SAFETY: the name is asked for before this compile returns.
        let name = || unsafe {
            Namer {
                runtime: request.runtime,
                lasting: has_lasting_handles(&original, flags),
            }
            .root_or_less(&original)
            .method
        };
        let hash = |name: &str| xxhash_rust::xxh3::xxh3_64(name.as_bytes()) as u32;
        let choice = &self.choice;
        let mut method = (*choice != Choice::default()).then(name);
        let is_chosen = method.as_ref().is_none_or(|method| {
            let matches = |patterns: &[String]| {
                patterns
                    .iter()
                    .any(|pattern| Pattern(pattern.clone()).matches(method))
            };
            (choice.only.is_empty() || matches(&choice.only))
                && !matches(&choice.except)
                && (choice.exactly.as_ref()).is_none_or(|names| names.contains(method))
                && choice
                    .hashes
                    .as_ref()
                    .is_none_or(|hashes| hashes.contains(&hash(method)))
        });
        let ordinal = self.ordinal.fetch_add(is_chosen.into(), Ordering::Relaxed) + 1;
        if !is_chosen
            || choice
                .ordinals
                .as_ref()
                .is_some_and(|ordinals| !ordinals.contains(&ordinal))
        {
            if let Some(method) = method.filter(|_| !choice.only.is_empty()) {
                self.spool.append(&Event::PassedOver(method));
            }
            // SAFETY: the compile is in progress, and no JIT has seen it yet.
            return unsafe { request.compile_with(self.original) };
        }

        if let Some(method) = method.as_ref().filter(|_| choice.announce) {
            self.spool.append(&Event::Announced(method.clone()));
        }
        let is_outermost = DEPTH.replace(DEPTH.get() + 1) == 0;
        let nesting = Nesting;
        let start = jit_platform::process::thread_cpu_nanos();
        // SAFETY: the compile is in progress, and no JIT has seen it yet.
        let finished = unsafe { self.offer(request) };
        let result = finished.result;
        let nanos = if is_outermost {
            jit_platform::process::thread_cpu_nanos() - start
        } else {
            0
        };
        drop(nesting);
        let verdict = match finished.into_outcome() {
            Outcome::Ok(_) => Verdict::Compiled,
            Outcome::Declined { reason } => Verdict::Declined(reason),
            Outcome::Failed { detail, .. } if result != JitResult::BADCODE => {
                Verdict::Failed(detail)
            }
            _ => Verdict::Invalid,
        };
        let falls_back =
            self.chosen.is_some() && matches!(verdict, Verdict::Declined(_) | Verdict::Failed(_));
        if verdict != Verdict::Compiled {
            method.get_or_insert_with(name);
        }
        self.spool.append(&Event::Offer(Offer {
            code_bytes: if verdict == Verdict::Compiled {
                // SAFETY: the runtime's place for the size outlives the compile, and the JIT has
                // filled it.
                unsafe { *request.size }
            } else {
                0
            },
            verdict,
            il_bytes: original.info.il_code_size,
            nanos,
            ordinal,
            tier: tier_name(flags, 0, false),
            hash: method.as_deref().map_or(0, hash),
            method: method.unwrap_or_default(),
        }));
        if !falls_back {
            return result;
        }
        // SAFETY: the compile is in progress, and the JIT that declined it has given no output.
        unsafe {
            original.restore(request.method);
            request.compile_with(self.original)
        }
    }

    unsafe fn offer(&self, request: Request) -> Finished {
        static VTABLE: OnceLock<Vec<RawCall>> = OnceLock::new();
        let Some(jit) = self.chosen else {
            return Finished {
                // SAFETY: the compile is in progress, so the runtime's object and arguments are
                // valid.
                result: unsafe { request.compile_with(self.original) },
                capture: Capture::default(),
            };
        };
        let vtable = VTABLE
            .get_or_init(|| request.runtime.version.interface().vtable::<Listener>())
            .as_ptr();
        let listener = Listener {
            vtable,
            runtime: request.runtime,
            capture: RefCell::default(),
        };
        let info = JitInfo(std::ptr::from_ref(&listener).cast_mut().cast());
        // SAFETY: the JIT has the runtime's version, and the listener outlives the call.
        let result = unsafe { jit.compile(info, request.method, request.entry, request.size) };
        Finished {
            result,
            capture: listener.capture.into_inner(),
        }
    }
}
