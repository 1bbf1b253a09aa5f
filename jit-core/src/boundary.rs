//! The `ICorJitCompiler` object, and what each outcome of a compile looks like to the runtime.
//!
//! | Outcome | Result | `reportMetadata` |
//! |---|---|---|
//! | compiled | OK | the metrics |
//! | declined | SKIPPED | `DeclineReason` |
//! | invalid IL | BADCODE | `InvalidIlReason` |
//! | a panic | INTERNALERROR | `FailureDetail` |

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_void};
use std::sync::{Arc, LazyLock, Once, RwLock};

use jit_ee::{
    Address, Guid, JitCompiler, JitCompilerVtable, JitHost, JitInfo, JitResult, MethodInfo, Version,
};

use crate::arena::Arena;
use crate::driver::compile;
use crate::options::{Host, Options, append};
use crate::passes::PIPELINE;
use crate::pipeline;
use crate::pipeline::check_order;
use crate::stop::Stop;
use crate::vm::{NativeVm, Runtime};
use jit_platform::unwinding::catch_own_panic;

static OPTIONS: RwLock<Option<Arc<Options>>> = RwLock::new(None);

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

pub static COMPILER: JitCompiler = JitCompiler {
    vtable: &JitCompilerVtable {
        compile_method,
        process_shutdown_work,
        get_version_identifier,
        set_target_os,
    },
};

/// The names that `JitSkipPasses` takes, in the order of their first run, separated by `;`.
pub fn optional_passes() -> &'static CStr {
    static LIST: LazyLock<CString> = LazyLock::new(|| {
        CString::new(pipeline::optional_passes().join(";")).expect("no name has a NUL")
    });
    &LIST
}

struct RuntimeHost(*const JitHost);

impl Host for RuntimeHost {
    fn integer(&self, name: &CStr, default: i32) -> i32 {
        // SAFETY: this exists only inside `startup`, during which the host is alive.
        unsafe { JitHost::int_option(self.0, name, default) }
    }

    fn string(&self, name: &CStr) -> Option<String> {
        // SAFETY: this exists only inside `startup`, during which the host is alive.
        unsafe { JitHost::string_option(self.0, name) }
    }
}

/// Reads the options. Like RyuJIT's, it may be called again to change them.
///
/// # Safety
/// `host` is a live .NET 10 host.
pub unsafe fn startup(host: *const JitHost) {
    static HOOK: Once = Once::new();
    // The program's standard error is not ours to write to. The hook is that of this library alone.
    HOOK.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            LAST_PANIC.set(panic.to_string().replace('\n', " "))
        }))
    });
    if let Err(problem) = check_order(PIPELINE) {
        panic!("{problem}");
    }
    let options = Arc::new(Options::read(&RuntimeHost(host)));
    *OPTIONS.write().expect("nothing panics under this lock") = Some(options);
}

unsafe extern "C-unwind" fn compile_method(
    _: *const JitCompiler,
    info: JitInfo,
    method: *mut MethodInfo,
    _: u32,
    entry: *mut Address,
    size: *mut u32,
) -> JitResult {
    // SAFETY: the runtime keeps `info` and `method` alive until this call returns, and the compiler
    // passes it no handle or struct but its own.
    let (vm, method) = unsafe { (NativeVm::new(info), &*method) };
    match Arena::scope(|| compile_and_report(Runtime::new(vm), method)) {
        Ok(code) => {
            // SAFETY: `compileMethod` is given a writable place for each, which only this call uses.
            unsafe { (*entry, *size) = code };
            JitResult::OK
        }
        Err(result) => result,
    }
}

/// Gives the code's address and size.
fn compile_and_report(runtime: Runtime, method: &MethodInfo) -> Result<(Address, u32), JitResult> {
    let Some(options) = OPTIONS.read().ok().and_then(|options| options.clone()) else {
        return Err(JitResult::INTERNALERROR);
    };
    let runtime = runtime.running_on_arm64(options.runtime_is_arm64);
    let pass = Cell::new("import");
    // As an AltJit, nobody else is there to count.
    let log = |outcome: &str, detail: &str| {
        if let Some(path) = &options.log_file {
            append(
                path,
                &format!("{outcome} {}{detail}\n", runtime.display_name(method.ftn)),
            );
        }
    };
    match catch_own_panic(|| compile(&runtime, &options, method, &pass)) {
        Ok(Ok(code)) => {
            log("compiled", "");
            Ok(code)
        }
        Ok(Err(Stop::Declined(reason))) => {
            runtime.report_metadata(c"DeclineReason", reason.as_bytes());
            log("declined", &format!(": {reason}"));
            Err(JitResult::SKIPPED)
        }
        Ok(Err(Stop::Invalid(reason))) => {
            runtime.report_metadata(c"InvalidIlReason", reason.as_bytes());
            runtime.report_fatal_error(JitResult::BADCODE);
            Err(JitResult::BADCODE)
        }
        failure => {
            let message = if let Ok(stop) = failure {
                format!("{stop:?} in a root method")
            } else {
                LAST_PANIC.take()
            };
            let detail = format!(
                "{}, pass {}: {message}",
                runtime.display_name(method.ftn),
                pass.get()
            );
            runtime.report_metadata(c"FailureDetail", detail.as_bytes());
            log("failed", &format!(", pass {}: {message}", pass.get()));
            Err(JitResult::INTERNALERROR)
        }
    }
}

extern "C-unwind" fn process_shutdown_work(_: *const JitCompiler, _: *mut c_void) {}

unsafe extern "C-unwind" fn get_version_identifier(_: *const JitCompiler, guid: *mut Guid) {
    // SAFETY: `getVersionIdentifier` is given a writable GUID.
    unsafe { guid.write(Version::Net10.guid()) };
}

extern "C-unwind" fn set_target_os(_: *const JitCompiler, _: u32) {}
