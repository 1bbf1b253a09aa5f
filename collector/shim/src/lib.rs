//! The library that `spmi collect` and `spmi run` preload into a program. It takes the place of
//! RyuJIT.
//!
//! It lands in every child process, .NET or not, so it does nothing until the runtime asks for its
//! JIT. Trouble here becomes a warning for `spmi` to show; the program goes on with its own JIT.

mod inclusion;
mod loader;
mod naming;
mod observer;
mod origin;
mod original;
mod panics;
mod record;
mod request;
mod run;
mod sampler;
mod startup;
mod survey;
mod tier;

use jit_ee::*;
use jit_host::{Host, Jit, Runtime, single_file};
use jit_platform::{injection, linked_in};
use original::Original;
use request::Request;
use startup::{Shim, Work};
use std::ffi::c_void;
use std::sync::OnceLock;

jit_platform::stand_in_for_the_jit!(take_over_linked_in);

static SHIM: OnceLock<Shim> = OnceLock::new();
/// The JIT of a single-file app, and the version of its runtime.
static LINKED_IN: OnceLock<(Jit, String)> = OnceLock::new();

fn take_over_linked_in() -> bool {
    let Some(version) = linked_in::runtime_version() else {
        return false;
    };
    // SAFETY: the runtime has not started its JIT yet.
    match unsafe { single_file::take_over(compile_in_single_file) } {
        Some(jit) => drop(LINKED_IN.set((jit, version))),
        None => startup::leave_single_file_alone(&version),
    }
    true
}

/// Nothing calls `jitStartup` in a single-file app, so its first compile starts the shim.
unsafe extern "C-unwind" fn compile_in_single_file(
    this: *const JitCompiler,
    info: JitInfo,
    method: *mut MethodInfo,
    flags: u32,
    entry: *mut Address,
    size: *mut u32,
) -> JitResult {
    let (jit, version) = LINKED_IN.get().expect("it is set with the slot");
    let shim = SHIM.get_or_init(|| {
        panics::keep_quiet();
        let host = Host::standalone(single_file::environment_options());
        // SAFETY: the host answers as the runtime's would, and is never freed.
        let started = unsafe { startup::start(Original::LinkedIn(*jit, version), host.as_raw()) };
        started.unwrap_or(Shim {
            original: *jit,
            work: None,
        })
    });
    // SAFETY: these are the runtime's own arguments.
    unsafe {
        match shim.work {
            Some(_) => compile_method(this, info, method, flags, entry, size),
            None => jit.compile(info, method, entry, size),
        }
    }
}

/// # Safety
/// Only the runtime calls this, with its host.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn jitStartup(host: *const JitHost) {
    panics::keep_quiet();
    // SAFETY: the host is the runtime's, and the path is that of the JIT that it asked for.
    let start = |path| unsafe { startup::start(Original::Library(path), host) };
    match injection::replaced_jit().map(start) {
        Some(Ok(shim)) => drop(SHIM.set(shim)),
        // The runtime would not have loaded it either, and says so when `getJit` gives it nothing.
        Some(Err(error)) => eprintln!("spmi: {error:#}"),
        None => {}
    }
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn getJit() -> *const JitCompiler {
    static COMPILER: JitCompiler = JitCompiler {
        vtable: &JitCompilerVtable {
            compile_method,
            process_shutdown_work,
            get_version_identifier,
            set_target_os,
        },
    };
    match SHIM.get() {
        Some(Shim { work: Some(_), .. }) => &COMPILER,
        Some(shim) => shim.original.compiler,
        None => std::ptr::null(),
    }
}

fn shim() -> &'static Shim {
    SHIM.get()
        .expect("the compiler is handed out after start-up")
}

unsafe extern "C-unwind" fn compile_method(
    _: *const JitCompiler,
    info: JitInfo,
    method: *mut MethodInfo,
    _flags: u32,
    entry: *mut Address,
    size: *mut u32,
) -> JitResult {
    let (version, work) = shim()
        .work
        .as_ref()
        .expect("the compiler is handed out only if there is work");
    let request = Request {
        runtime: Runtime {
            info,
            version: *version,
        },
        method,
        entry,
        size,
    };
    let work_on = || {
        // SAFETY: the runtime has just begun this compile.
        unsafe {
            match work {
                Work::Record(recorder) => recorder.compile(request),
                Work::Run(runner) => runner.compile(request),
            }
        }
    };
    // SAFETY: the compile lasts until this function returns.
    unsafe { panics::guard(request, shim().original, work.spool(), work_on) }
}

unsafe extern "C-unwind" fn process_shutdown_work(_: *const JitCompiler, info: *mut c_void) {
    let compiler = shim().original.compiler;
    // SAFETY: the runtime's own call, passed on.
    unsafe { ((*compiler).vtable.process_shutdown_work)(compiler, info) }
}

unsafe extern "C-unwind" fn get_version_identifier(_: *const JitCompiler, guid: *mut Guid) {
    // SAFETY: the runtime passes room for one.
    unsafe { guid.write(shim().original.guid) }
}

/// Every JIT was told at start-up.
unsafe extern "C-unwind" fn set_target_os(_: *const JitCompiler, _: u32) {}
