//! A JIT for tests of isolation and of recording. It compiles nothing: it misbehaves, or declines.
//!
//! The option `Fault` says what it does to methods with exception handlers: `crash`, `overflow`,
//! `exit`, `hang`, `assert` or `error`. With `version` it claims an unknown interface. With `ask`
//! it puts questions that RyuJIT never does, and with `borrow` one that RyuJIT puts in some
//! compiles only; it gives the answers as its reason to decline.

use jit_ee::*;
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

static FAULT: OnceLock<String> = OnceLock::new();

fn fault() -> &'static str {
    FAULT.get().map_or("", String::as_str)
}

/// # Safety
/// `host` is a .NET 10 host.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn jitStartup(host: *const JitHost) {
    // SAFETY: the host is a live one of .NET 10.
    FAULT.get_or_init(|| unsafe { JitHost::string_option(host, c"Fault") }.unwrap_or_default());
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
    &COMPILER
}

fn recurse(depth: u64) -> u64 {
    let frame = std::hint::black_box([depth; 64]);
    if depth == u64::MAX {
        0
    } else {
        recurse(depth + 1) + frame[1]
    }
}

/// # Safety
/// The compile is in progress.
unsafe fn unusual_answers(info: JitInfo, method: &MethodInfo) -> String {
    // SAFETY: the compile is in progress, and the buffer is as long as the call is told.
    unsafe {
        let class = info.get_method_class(method.ftn);
        let object = info.get_builtin_class(ClassId::SYSTEM_OBJECT);
        let mut name = [0; 200];
        let length =
            info.print_class_name(class, name.as_mut_ptr(), name.len(), std::ptr::null_mut());
        format!(
            "{} in {:?}: child of object {}, castable {}, {:?}, nullable {:?}, method table {}",
            String::from_utf8_lossy(&name[..length]),
            CStr::from_ptr(info.get_class_assembly_name(class)),
            info.get_parent_type(class) == object,
            info.can_cast(class, object),
            info.get_hfa_type(class),
            info.is_nullable_type(class),
            info.get_method_def_from_method(method.ftn) >> 24,
        )
    }
}

unsafe extern "C-unwind" fn compile_method(
    _: *const JitCompiler,
    info: JitInfo,
    method: *mut MethodInfo,
    _: u32,
    _: *mut Address,
    _: *mut u32,
) -> JitResult {
    // SAFETY: the arguments are those of a compile in progress. The crash is the point.
    unsafe {
        let reason = match (fault(), (*method).eh_count) {
            ("ask", _) => unusual_answers(info, &*method),
            ("borrow", _) => {
                let string = info.get_builtin_class(ClassId::STRING);
                format!(
                    "string is final: {}",
                    info.get_class_attribs(string) & class_flag::FINAL != 0
                )
            }
            ("crash", 1..) => std::hint::black_box(16 as *const u8)
                .read_volatile()
                .to_string(),
            ("overflow", 1..) => recurse(0).to_string(),
            ("exit", 1..) => std::process::exit(0),
            ("hang", 1..) => loop {
                std::thread::park();
            },
            ("assert", 1..) => info
                .do_assert(c"lower.cpp".as_ptr(), 42, c"node != nullptr".as_ptr())
                .to_string(),
            ("error", 1..) => return JitResult::INTERNALERROR,
            _ => "not at fault".to_owned(),
        };
        info.report_metadata(
            c"DeclineReason".as_ptr(),
            reason.as_ptr().cast(),
            reason.len(),
        );
    }
    JitResult::SKIPPED
}

unsafe extern "C-unwind" fn process_shutdown_work(_: *const JitCompiler, _: *mut c_void) {}

unsafe extern "C-unwind" fn get_version_identifier(_: *const JitCompiler, guid: *mut Guid) {
    // SAFETY: the caller passes room for one.
    unsafe {
        guid.write(if fault() == "version" {
            Guid(0x1234_5678, 1, 2, [3; 8])
        } else {
            Version::Net10.guid()
        })
    }
}

unsafe extern "C-unwind" fn set_target_os(_: *const JitCompiler, _: u32) {}
