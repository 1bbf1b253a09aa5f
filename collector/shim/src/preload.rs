//! Interposes `dlopen`, so that the runtime gets this library when it asks for its JIT.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

type Dlopen = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;

static ORIGINAL_PATH: OnceLock<PathBuf> = OnceLock::new();

/// The `libclrjit.so` that the runtime asked for.
pub(crate) fn original_path() -> Option<&'static Path> {
    ORIGINAL_PATH.get().map(PathBuf::as_path)
}

fn next_dlopen() -> Dlopen {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if NEXT.load(Ordering::Relaxed).is_null() {
        // SAFETY: the name is a C string.
        NEXT.store(
            unsafe { libc::dlsym(libc::RTLD_NEXT, c"dlopen".as_ptr()) },
            Ordering::Relaxed,
        );
    }
    // SAFETY: the C library has this function, with this type.
    unsafe { std::mem::transmute::<*mut c_void, Dlopen>(NEXT.load(Ordering::Relaxed)) }
}

/// Chooses where a `dlopen` goes. Only the first request for a JIT is taken: the next is the shim's
/// own.
unsafe extern "C" fn route(path: *const c_char) -> Dlopen {
    let path = if path.is_null() {
        &[]
    } else {
        // SAFETY: `dlopen` takes null or a C string.
        unsafe { CStr::from_ptr(path) }.to_bytes()
    };
    if path.ends_with(b"/libclrjit.so") && ORIGINAL_PATH.set(OsStr::from_bytes(path).into()).is_ok()
    {
        return open_shim;
    }
    next_dlopen()
}

unsafe extern "C" fn open_shim(_: *const c_char, flags: c_int) -> *mut c_void {
    // SAFETY: `dladdr` fills in the name of the library that holds this function.
    unsafe {
        let mut this: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(open_shim as *const c_void, &mut this);
        next_dlopen()(this.dli_fname, flags)
    }
}

/// Ends in a jump rather than a call, because glibc takes the search path from the return address.
///
/// # Safety
/// As for the C library's `dlopen`.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void {
    std::arch::naked_asm!(
        "push rdi",
        "push rsi",
        "push rax",
        "call {route}",
        "pop rcx",
        "pop rsi",
        "pop rdi",
        "jmp rax",
        route = sym route,
    )
}
