//! One compile by one JIT: the `ICorJitInfo` that it is given.
//!
//! | Role | Questions | Notices and outputs |
//! |---|---|---|
//! | live | go to the runtime and into the record; a repeated fact comes from the record | reach the runtime |
//! | shadow | come from the record, or else as for live | stay here |
//! | replay | come from the record, or are borrowed, or miss | stay here |
//!
//! A miss, and a recorded exception, leave the JIT by unwinding. A real exception of the runtime's
//! unwinds through these frames too, and must never meet `catch_unwind`; only the replay role uses
//! that.

mod new_calls;
mod questions;
mod services;

use crate::display::DisplayNames;
use crate::{Answers, Capture, Jit, Marks, Runtime, fault_point};
use jit_ee::bridge::{Asked, Crossing, Form, RootMethod};
use jit_ee::calls::{Args, Callee, Class, RawCall, TrapFn, WideArgs};
use jit_ee::output::{FailureCause, Metadata, Outcome};
use jit_ee::record::{Loader, Note, Put, Reader, Shown, call_name};
use jit_ee::*;
use jit_platform::unwinding::catch_own_panic;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

/// What a replay needs from whoever runs it.
pub trait Replayer {
    /// The answer that other contexts of the process got, if it is safe to use here.
    fn borrow(&self, key: &[u8]) -> Option<Vec<u8>>;
    /// Whether the JIT would have made a no-inline mark that the record has.
    fn shares_mark(&self, method: MethodHandle) -> bool;
    /// The JIT has marked a method. True if nothing more is wanted of this compile.
    fn made_mark(&self, _method: MethodHandle) -> bool {
        false
    }
    /// A checked JIT's assertion failed. The JIT goes on if this returns.
    fn assertion_failed(&self, detail: String);
    /// The machine that the recorded runtime ran on.
    fn recorded_on(&self) -> Target;
    /// The root's name, for listings.
    fn method_name(&self) -> &str;
    /// Whether nobody will read the instructions of a listing, so that the names in them can be
    /// left out.
    fn reads_header_only(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub enum Role<'a> {
    /// `marks` is `None` for a compile whose handles may be unloaded and used again.
    Live {
        runtime: Runtime,
        marks: Option<&'a Marks>,
    },
    Shadow {
        runtime: Runtime,
        marks: Option<&'a Marks>,
    },
    Replay {
        version: Version,
        replayer: &'a dyn Replayer,
    },
}

impl Role<'_> {
    fn runtime(self) -> Option<Runtime> {
        match self {
            Role::Live { runtime, .. } | Role::Shadow { runtime, .. } => Some(runtime),
            Role::Replay { .. } => None,
        }
    }

    /// The runtime, if it is to hear of this compile.
    fn listener(self) -> Option<Runtime> {
        if let Role::Live { runtime, .. } = self {
            Some(runtime)
        } else {
            None
        }
    }

    /// The machine that the runtime's answers describe.
    fn machine(self) -> Target {
        match self {
            Role::Live { .. } | Role::Shadow { .. } => Target::HOST,
            Role::Replay { replayer, .. } => replayer.recorded_on(),
        }
    }

    fn version(self) -> Version {
        match self {
            Role::Live { runtime, .. } | Role::Shadow { runtime, .. } => runtime.version,
            Role::Replay { version, .. } => version,
        }
    }
}

/// Why a replay unwinds.
enum Unwind {
    Missed(Vec<u8>),
    /// The name of a call that cannot be recorded, and why.
    Unsupported(&'static str, &'static str),
    Threw(&'static str),
    Damaged(&'static str),
    /// See [`Replayer::made_mark`].
    Finished,
}

/// A record with an answer that the runtime cannot have given to this call.
#[derive(Debug)]
pub struct Damaged(pub &'static str);

#[repr(C)]
pub struct Session<'a> {
    vtable: *const RawCall,
    role: Role<'a>,
    state: RefCell<State<'a>>,
    /// The runtime's result for the call in progress, once it has given one.
    forwarded: Cell<Option<u64>>,
    /// Set by a panic in a live compile. From then on the JIT and the runtime talk directly.
    has_panicked: Cell<bool>,
}

struct State<'a> {
    role: Role<'a>,
    target: Target,
    /// Whose no-inline marks apply: an index among the JITs of the recorded process.
    marks_of: Option<u8>,
    answers: &'a mut Answers,
    root: MethodHandle,
    near: Option<(u64, u64)>,
    /// Whether each callee met so far is marked, so that a racing thread cannot change that within
    /// the compile.
    marked: FxHashMap<MethodHandle, bool>,
    saw_mark: bool,
    is_finished: bool,
    /// The least that the JIT was told by each call that gives a class's size.
    sizes_told: FxHashMap<(Call, u64), u32>,
    capture: Capture,
    /// How many display traps are open.
    display_depth: u32,
    display: Option<DisplayNames>,
}

/// A compile that returned.
pub struct Finished {
    pub result: JitResult,
    pub capture: Capture,
}

/// The vtable of every session of a version.
fn vtable(version: Version) -> &'static [RawCall] {
    static MADE: Mutex<Vec<(Version, &[RawCall])>> = Mutex::new(Vec::new());
    let mut made = MADE.lock().expect("no panic while locked");
    if let Some(&(_, vtable)) = made.iter().find(|&&(known, _)| known == version) {
        return vtable;
    }
    let vtable = version.interface().vtable::<Session>().leak();
    made.push((version, vtable));
    vtable
}

impl<'a> Session<'a> {
    /// Starts the record of a compile that the runtime has asked for.
    ///
    /// # Safety
    /// The compile is in progress, and `method` is its argument.
    pub unsafe fn begin_record(answers: &mut Answers, runtime: Runtime, method: &RootMethod) {
        answers.reset(Default::default());
        answers.arena.in_recorded_process = true;
        // SAFETY: the runtime keeps the method's IL and signatures during the compile.
        answers.note(
            |key| key.push(Note::Root as u8),
            |answer| unsafe { method.save(answer) },
        );
        // SAFETY: the compile is in progress on this thread.
        if let Some((first, last)) = unsafe { runtime.near_range() } {
            let range = |answer: &mut Vec<u8>| {
                [first, last].map(|edge| answer.put_handle(record::Kind::Address, edge))
            };
            answers.note(
                |key| key.push(Note::NearRange as u8),
                |answer| _ = range(answer),
            );
        }
    }

    pub fn new(
        role: Role<'a>,
        target: Target,
        marks_of: Option<u8>,
        answers: &'a mut Answers,
    ) -> Self {
        answers.rewind();
        let note = |note: Note| answers.get(&[note as u8]).map(Reader::new);
        let state = State {
            role,
            target,
            marks_of,
            root: MethodHandle(note(Note::Root).map_or(0, |mut root| root.word())),
            near: note(Note::NearRange).map(|mut range| (range.word(), range.word())),
            answers,
            marked: FxHashMap::default(),
            saw_mark: false,
            is_finished: false,
            sizes_told: FxHashMap::default(),
            capture: Capture::default(),
            display_depth: 0,
            display: None,
        };
        Session {
            vtable: vtable(role.version()).as_ptr(),
            role,
            state: RefCell::new(state),
            forwarded: Cell::new(None),
            has_panicked: Cell::new(false),
        }
    }

    /// The object to give a JIT. It is valid while the session stays where it is.
    pub fn info(&self) -> JitInfo {
        JitInfo(std::ptr::from_ref(self).cast_mut().cast())
    }

    /// Compiles the method. An exception of the runtime's passes through.
    ///
    /// # Safety
    /// The JIT has the session's version, and the other arguments are as `compileMethod` requires.
    pub unsafe fn compile(
        &self,
        jit: Jit,
        method: *mut MethodInfo,
        entry: *mut Address,
        size: *mut u32,
    ) -> Finished {
        // SAFETY: the JIT has this session's version, and the session stays in place during the
        // call.
        let result = unsafe { jit.compile(self.info(), method, entry, size) };
        if self.has_panicked.get() {
            // The runtime has its code. The record is not whole, and whoever wanted it must know.
            resume_unwind(Box::new("a panic in a live compile"));
        }
        let state = &mut *self.state.borrow_mut();
        let mut capture = std::mem::take(&mut state.capture);
        if result == JitResult::OK && !matches!(self.role, Role::Shadow { .. }) {
            let (record, arena) = state.answers.split();
            // SAFETY: the runtime keeps the code's memory until `compileMethod` returns, and the
            // arena longer.
            unsafe { capture.finish(state.target, *size, &record.aliases(arena)) };
        }
        capture.compiled.inherited_marks = state.saw_mark;
        Finished { result, capture }
    }

    /// Compiles the recorded method, in the replay role.
    ///
    /// # Safety
    /// The JIT has the session's version. It may crash or hang, so this belongs in a process of its
    /// own.
    pub unsafe fn replay(&self, jit: Jit) -> Result<Outcome, Damaged> {
        let mut method = self.root_method()?;
        let mut entry = Address::NULL;
        let mut size = 0;
        // SAFETY: the method comes from the record, and the other two are locals.
        let compile = || unsafe { self.compile(jit, method.as_argument(), &mut entry, &mut size) };
        let payload = match catch_unwind(AssertUnwindSafe(compile)) {
            Ok(finished) => return Ok(finished.into_outcome()),
            Err(payload) => payload,
        };
        match payload.downcast::<Unwind>().map(|unwind| *unwind) {
            Ok(Unwind::Missed(key)) => Ok(self.missed(&key)),
            Ok(Unwind::Unsupported(call, why)) => Ok(Outcome::Missed {
                call: call.into(),
                question: format!("{call}, which cannot be replayed: {why}"),
            }),
            Ok(Unwind::Threw(call)) => Ok(Outcome::Failed {
                cause: FailureCause::Error,
                detail: format!("the runtime threw in {call}"),
            }),
            Ok(Unwind::Damaged(call)) => Err(Damaged(call)),
            Ok(Unwind::Finished) => Ok(Outcome::Declined {
                reason: "stopped early".into(),
            }),
            Err(panic) => resume_unwind(panic),
        }
    }

    fn root_method(&self) -> Result<RootMethod, Damaged> {
        let answers = &mut *self.state.borrow_mut().answers;
        let root = answers
            .get(&[Note::Root as u8])
            .unwrap_or_default()
            .to_vec();
        let mut loader = Loader::new(&root, &mut answers.arena);
        let method = self.role.version().interface().load_root(&mut loader);
        if loader.reader.failed() {
            Err(Damaged("compileMethod"))
        } else {
            Ok(method)
        }
    }

    fn missed(&self, key: &[u8]) -> Outcome {
        let symbols = self
            .state
            .borrow()
            .answers
            .record()
            .symbols(self.role.version());
        let name = |address| {
            let symbol = symbols.iter().find(|symbol| symbol.address == address)?;
            Some(symbol.name.clone())
        };
        Outcome::Missed {
            call: call_name(key).unwrap_or("unknown").to_owned(),
            question: Shown::key(key, &name).to_string(),
        }
    }

    /// `runWithErrorTrap`, and `runWithSPMIErrorTrap`, which RyuJIT uses only to print names.
    unsafe fn trap(&self, call: Call, args: &Args) -> u64 {
        // SAFETY: the JIT passed a callback and its parameter.
        let callback =
            || unsafe { std::mem::transmute::<u64, TrapFn>(args[0])(args[1] as *mut c_void) };
        match self.role {
            Role::Live { runtime, .. } => {
                // SAFETY: these are the JIT's own arguments.
                return unsafe { runtime.forward(Asked::plain(call, args)) };
            }
            Role::Shadow { runtime, .. } => {
                // SAFETY: a shadow runs within the runtime's compile.

                return unsafe { runtime.trap(callback) }.is_some().into();
            }
            Role::Replay { .. } => {}
        }
        let for_display = call == Call::runWithSPMIErrorTrap;
        let is_unread =
            matches!(self.role, Role::Replay { replayer, .. } if replayer.reads_header_only());
        if for_display && is_unread && self.state.borrow().capture.is_emitting() {
            return 0;
        }
        self.state.borrow_mut().display_depth += u32::from(for_display);
        let result = catch_unwind(callback);
        self.state.borrow_mut().display_depth -= u32::from(for_display);
        let Err(payload) = result else { return 1 };
        match payload.downcast_ref() {
            Some(Unwind::Threw(_)) => 0,
            Some(Unwind::Missed(_)) if for_display => 0,
            // A miss that stopped here would silently become "do not inline".
            _ => resume_unwind(payload),
        }
    }

    /// # Safety
    /// `args` are those that the JIT passed to this call.
    #[inline]
    unsafe fn dispatch(&self, asked: Asked) -> u64 {
        let Asked { call, args, .. } = asked;
        // SAFETY: each of these needs only the JIT's own arguments.
        let result = unsafe {
            match (call, call.class()) {
                (_, Class::Fact | Class::State) => self.state.borrow_mut().question(asked),
                // These call back into the JIT, which goes on asking: the state must not stay
                // borrowed.
                (Call::runWithErrorTrap | Call::runWithSPMIErrorTrap, _) => {
                    return self.trap(call, args);
                }
                _ => self.state.borrow_mut().serve(asked, &self.forwarded),
            }
        };
        fault_point(|| call.name());
        result
    }

    /// Gives the result of `work`. The program needs a live compile whatever goes wrong with its
    /// record, so after a panic `pass_on` takes the call, unless the runtime has had it.
    #[inline]
    fn guarded(&self, work: impl FnOnce() -> u64, pass_on: impl FnOnce(Runtime) -> u64) -> u64 {
        let Role::Live { runtime, .. } = self.role else {
            return work();
        };
        self.forwarded.set(None);
        if !self.has_panicked.get() {
            match catch_own_panic(work) {
                Ok(result) => return result,
                Err(_) => self.has_panicked.set(true),
            }
        }
        (self.forwarded.take()).unwrap_or_else(|| pass_on(runtime))
    }

    /// # Safety
    /// The arguments are those that the JIT passed to this call.
    #[inline]
    unsafe fn take(&self, asked: Asked) -> u64 {
        // SAFETY: these are the JIT's arguments, and the runtime gets them at most once.
        unsafe { self.guarded(|| self.dispatch(asked), |runtime| runtime.forward(asked)) }
    }
}

impl Callee for Session<'_> {
    #[inline(never)]
    unsafe fn receive(this: *mut c_void, call: Call, args: &Args) -> u64 {
        // SAFETY: `this` came from `Session::info`, and the session outlives the compile.
        unsafe { (*this.cast::<Session>()).take(Asked::plain(call, args)) }
    }

    #[inline(never)]
    unsafe fn receive_slot(this: *mut c_void, slot: usize, args: &WideArgs) -> u64 {
        // SAFETY: `this` came from `Session::info`, and the session outlives the compile.
        let session = unsafe { &*this.cast::<Session>() };
        // SAFETY: these are the JIT's arguments to this slot of the runtime's interface.
        let pass_on = |runtime: Runtime| unsafe { runtime.info.call_wide(slot, args) };
        let pass_on_once = |runtime| {
            let result = pass_on(runtime);
            session.forwarded.set(Some(result));
            result
        };
        let state = || session.state.borrow_mut();
        // SAFETY: these are the JIT's arguments, as the slot's form has them.
        unsafe {
            match &session.role.version().interface().forms()[slot] {
                Form::Same(call) => session.take(Asked::plain(*call, args.narrow())),
                Form::Adapted(adapter) => {
                    let crossing = Crossing::of_theirs(adapter, args.narrow());
                    crossing.finish(session.take(crossing.asked()))
                }
                Form::New(call) => {
                    session.guarded(|| state().new_call(call, args, &pass_on_once), pass_on)
                }
                Form::Unsupported { name, why } => {
                    session.guarded(|| state().unsupported(name, why, &pass_on_once), pass_on)
                }
            }
        }
    }
}

impl Finished {
    /// The last text that the JIT reported under a key.
    pub fn reported(&self, key: &str) -> Option<&str> {
        self.capture
            .compiled
            .metadata
            .iter()
            .rev()
            .find_map(|(name, value)| match value {
                Metadata::Text(text) if name == key => Some(text.as_str()),
                _ => None,
            })
    }

    pub fn into_outcome(self) -> Outcome {
        match self.result {
            JitResult::OK => Outcome::Ok(Box::new(self.capture.compiled)),
            JitResult::SKIPPED => Outcome::Declined {
                reason: self.reported("DeclineReason").unwrap_or("skipped").into(),
            },
            error => {
                let detail = self
                    .reported("FailureDetail")
                    .map_or(format!("CORJIT_{error:?}"), str::to_owned);
                Outcome::Failed {
                    cause: FailureCause::Error,
                    detail,
                }
            }
        }
    }
}
