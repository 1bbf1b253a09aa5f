//! Putting a library in the place of the runtime's JIT, without changing the installation.
//!
//! `LD_PRELOAD` brings the library into every process of a command. There it interposes `dlopen`, and
//! gives the runtime itself when the runtime asks for its JIT. A single-file app asks for none,
//! so there the library's constructor acts: see [`crate::linked_in`].

use super::library::RYUJIT;
use std::ffi::{CStr, OsStr, OsString, c_char, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};
use tempfile::TempDir;

const PRELOAD: &str = "LD_PRELOAD";

/// It must last until the command has ended.
pub struct Injection {
    _links: Option<TempDir>,
}

/// Arranges for a library that uses [`crate::stand_in_for_the_jit`] to reach the command's processes.
pub fn inject(command: &mut Command, library: &Path) -> io::Result<Injection> {
    let mut preload = OsString::from(library);
    let mut links = None;
    // The variable has no way to quote a space or a colon, so such a path is reached through a link.
    if preload.as_bytes().iter().any(|byte| b" :".contains(byte)) {
        let folder = tempfile::Builder::new()
            .prefix("spmi-")
            .tempdir_in("/tmp")?;
        preload = folder
            .path()
            .join(library.file_name().unwrap_or_default())
            .into();
        std::os::unix::fs::symlink(library, &preload)?;
        links = Some(folder);
    }
    if let Some(others) = std::env::var_os(PRELOAD).filter(|others| !others.is_empty()) {
        // After the others: a sanitizer must be first.
        preload = [others, preload].join(":".as_ref());
    }
    command.env(PRELOAD, preload);
    Ok(Injection { _links: links })
}

type Dlopen = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;

static REPLACED_JIT: OnceLock<PathBuf> = OnceLock::new();

/// In an injected library: the JIT that the runtime asked for.
pub fn replaced_jit() -> Option<&'static Path> {
    REPLACED_JIT.get().map(PathBuf::as_path)
}

fn next_dlopen() -> Dlopen {
    static NEXT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    if NEXT.load(Ordering::Relaxed).is_null() {
        // SAFETY: the name is a C string.
        let next = unsafe { libc::dlsym(libc::RTLD_NEXT, c"dlopen".as_ptr()) };
        NEXT.store(next, Ordering::Relaxed);
    }
    // SAFETY: the C library has this function, with this type.
    unsafe { std::mem::transmute::<*mut c_void, Dlopen>(NEXT.load(Ordering::Relaxed)) }
}

/// Chooses where a `dlopen` goes. Only the first request for a JIT is taken: the next is the injected
/// library's own.
///
/// # Safety
/// `path` is null or a C string.
#[doc(hidden)]
pub unsafe extern "C" fn route(path: *const c_char) -> Dlopen {
    if path.is_null() {
        return next_dlopen();
    }
    // SAFETY: it is not null, so it is a C string.
    let path = Path::new(OsStr::from_bytes(
        unsafe { CStr::from_ptr(path) }.to_bytes(),
    ));
    let is_jit = path.ends_with(RYUJIT) && path != Path::new(RYUJIT);
    if is_jit && REPLACED_JIT.set(path.into()).is_ok() {
        return open_this_library;
    }
    next_dlopen()
}

unsafe extern "C" fn open_this_library(_: *const c_char, flags: c_int) -> *mut c_void {
    // SAFETY: `dladdr` fills in the name of the library that holds this function.
    unsafe {
        let mut this: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(open_this_library as *const c_void, &mut this);
        next_dlopen()(this.dli_fname, flags)
    }
}

/// Exports what makes a library stand in for the JIT. It is a macro so that no other library that
/// links this crate exports it. The function is called before any JIT starts, and says whether this
/// is a single-file app.
#[macro_export]
macro_rules! stand_in_for_the_jit {
    ($take_over_linked_in:path) => {
        #[used]
        #[unsafe(link_section = ".init_array")]
        static CONSTRUCTOR: extern "C" fn() = {
            extern "C" fn construct() {
                let _: bool = $take_over_linked_in();
            }
            construct
        };

        /// Ends in a jump and not a call, because glibc takes the search path from the return address.
        ///
        /// # Safety
        /// As for the C library's `dlopen`.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn dlopen(path: *const std::ffi::c_char, flags: std::ffi::c_int) -> *mut std::ffi::c_void {
            #[cfg(target_arch = "x86_64")]
            std::arch::naked_asm!(
                "push rdi",
                "push rsi",
                "push rax",
                "call {route}",
                "pop rcx",
                "pop rsi",
                "pop rdi",
                "jmp rax",
                route = sym $crate::injection::route,
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::naked_asm!(
                "stp x29, x30, [sp, #-32]!",
                "stp x0, x1, [sp, #16]",
                "bl {route}",
                "mov x16, x0",
                "ldp x0, x1, [sp, #16]",
                "ldp x29, x30, [sp], #32",
                "br x16",
                route = sym $crate::injection::route,
            );
        }
    };
}
