//! The two small interfaces: `ICorJitCompiler`, which a JIT library implements, and `ICorJitHost`,
//! which it is given.
//!
//! A JIT library exports `jitStartup` ([`JitStartupFn`]) and `getJit` ([`GetJitFn`]).

use crate::calls::JitInfo;
use crate::constants::JitResult;
use crate::guid::Guid;
use crate::handles::Address;
use crate::structs::MethodInfo;
use std::ffi::{CStr, c_char, c_void};

pub type JitStartupFn = unsafe extern "C-unwind" fn(host: *const JitHost);
pub type GetJitFn = unsafe extern "C-unwind" fn() -> *const JitCompiler;

pub type CompileMethodFn = unsafe extern "C-unwind" fn(
    this: *const JitCompiler,
    info: JitInfo,
    method: *mut MethodInfo,
    flags: u32,
    entry: *mut Address,
    size: *mut u32,
) -> JitResult;

/// An `ICorJitCompiler` object.
#[repr(C)]
pub struct JitCompiler {
    pub vtable: &'static JitCompilerVtable,
}

#[repr(C)]
pub struct JitCompilerVtable {
    pub compile_method: CompileMethodFn,
    pub process_shutdown_work:
        unsafe extern "C-unwind" fn(this: *const JitCompiler, info: *mut c_void),
    pub get_version_identifier:
        unsafe extern "C-unwind" fn(this: *const JitCompiler, guid: *mut Guid),
    pub set_target_os: unsafe extern "C-unwind" fn(this: *const JitCompiler, os: u32),
}

/// An `ICorJitHost` object.
#[repr(C)]
pub struct JitHost {
    pub vtable: &'static JitHostVtable,
}

/// Before .NET 10, names and string values are UTF-16, despite their type here.
#[repr(C)]
pub struct JitHostVtable {
    pub allocate_memory:
        unsafe extern "C-unwind" fn(this: *const JitHost, size: usize) -> *mut c_void,
    pub free_memory: unsafe extern "C-unwind" fn(this: *const JitHost, block: *mut c_void),
    pub get_int_config_value:
        unsafe extern "C-unwind" fn(this: *const JitHost, name: *const c_char, default: i32) -> i32,
    pub get_string_config_value:
        unsafe extern "C-unwind" fn(this: *const JitHost, name: *const c_char) -> *const c_char,
    pub free_string_config_value:
        unsafe extern "C-unwind" fn(this: *const JitHost, value: *const c_char),
    pub allocate_slab: unsafe extern "C-unwind" fn(
        this: *const JitHost,
        size: usize,
        actual: *mut usize,
    ) -> *mut c_void,
    pub free_slab:
        unsafe extern "C-unwind" fn(this: *const JitHost, slab: *mut c_void, actual: usize),
}

impl JitHost {
    /// Reads an integer option.
    ///
    /// # Safety
    /// `host` is a live .NET 10 host.
    pub unsafe fn int_option(host: *const JitHost, name: &CStr, default: i32) -> i32 {
        // SAFETY: the host is live, and the name is a C string.
        unsafe { ((*host).vtable.get_int_config_value)(host, name.as_ptr(), default) }
    }

    /// Reads a string option.
    ///
    /// # Safety
    /// `host` is a live .NET 10 host.
    pub unsafe fn string_option(host: *const JitHost, name: &CStr) -> Option<String> {
        // SAFETY: the host is live; a value is a C string that lives until it is handed back.
        unsafe {
            let value = ((*host).vtable.get_string_config_value)(host, name.as_ptr());
            if value.is_null() {
                return None;
            }
            let text = CStr::from_ptr(value).to_string_lossy().into_owned();
            ((*host).vtable.free_string_config_value)(host, value);
            Some(text)
        }
    }
}
