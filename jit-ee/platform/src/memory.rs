//! The C library's heap and streams, which a JIT shares with its host.

use std::ffi::c_void;

/// Null if there is no room.
pub fn allocate(size: usize) -> *mut c_void {
    // SAFETY: `malloc` takes any size.
    unsafe { libc::malloc(size) }
}

/// Null if there is no room.
pub fn allocate_zeroed(size: usize) -> *mut c_void {
    // SAFETY: `calloc` takes any size.
    unsafe { libc::calloc(size, 1) }
}

/// # Safety
/// The block is null, or came from this module and is not used again.
pub unsafe fn free(block: *mut c_void) {
    // SAFETY: this module's blocks come from the C heap, and this one is freed once.
    unsafe { libc::free(block) }
}

/// A JIT frees all its memory after each method. Giving that back to the kernel would only fault it
/// in again.
#[cfg(unix)]
pub fn keep_freed_memory() {
    const KEPT_BYTES: libc::c_int = 64 << 20;
    const LARGEST_HEAP_BLOCK: libc::c_int = 16 << 20;
    // SAFETY: `mallopt` takes plain numbers.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, KEPT_BYTES);
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Windows' heap has no such setting.
#[cfg(windows)]
pub fn keep_freed_memory() {}

/// Writes out what a JIT has printed.
pub fn flush_streams() {
    // SAFETY: null means every stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
