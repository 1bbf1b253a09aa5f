//! Catching our own panics while everybody else's exceptions pass.
//!
//! The runtime throws C++ exceptions through the JIT, and a replayer unwinds through it on a miss.
//! Either aborts the process if it reaches `catch_unwind`. So the work runs below a frame whose
//! personality routine stops any unwinding and hands over the exception object. Ours is raised
//! again inside `catch_unwind`, and any other outside it.

use std::any::Any;
use std::arch::naked_asm;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

unsafe extern "C-unwind" {
    fn _Unwind_RaiseException(exception: *mut c_void) -> c_int;
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: *mut c_void);
}

/// From the Itanium C++ ABI, "Exception Handling", level I.
const SEARCH_PHASE: c_int = 1;
const HANDLER_FOUND: c_int = 6;
const INSTALL_CONTEXT: c_int = 7;

/// Like `catch_unwind`, but only for a panic of this library.
pub fn catch_own_panic<T>(work: impl FnOnce() -> T) -> Result<T, Box<dyn Any + Send>> {
    extern "C-unwind" fn run(closure: &mut &mut dyn FnMut()) -> *mut c_void {
        closure();
        std::ptr::null_mut()
    }
    let mut work = Some(work);
    let mut result = None;
    let mut closure: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    let exception = stop_unwinding(&mut closure, run);
    if let Some(result) = result {
        return Ok(result);
    }
    let raise = || {
        // SAFETY: the exception was stopped in flight, and nobody has deleted it.
        unsafe { _Unwind_RaiseException(exception) };
        std::process::abort()
    };
    // Each copy of the standard library counts only its own panics.
    if std::thread::panicking() {
        catch_unwind(AssertUnwindSafe(raise))
    } else {
        Ok(raise())
    }
}

/// Makes the frame go on after its call, with the exception as that call's result.
unsafe extern "C" fn personality(
    _: c_int,
    actions: c_int,
    _: u64,
    exception: *mut c_void,
    context: *mut c_void,
) -> c_int {
    if actions & SEARCH_PHASE != 0 {
        return HANDLER_FOUND;
    }
    // SAFETY: the unwinder passed this context. DWARF register 0 holds results on both targets.
    unsafe { _Unwind_SetGR(context, 0, exception) };
    INSTALL_CONTEXT
}

/// Gives `run(closure)`, or the exception that came out of it.
#[unsafe(naked)]
extern "C" fn stop_unwinding(
    closure: &mut &mut dyn FnMut(),
    run: extern "C-unwind" fn(&mut &mut dyn FnMut()) -> *mut c_void,
) -> *mut c_void {
    // 0x9b: the address of the routine is in a cell, at a signed 32-bit offset from here.
    macro_rules! frame {
        ($($line:literal),*) => {
            naked_asm!(
                ".pushsection .data.rel.ro, \"aw\"",
                ".p2align 3",
                ".Lstop_unwinding_personality: .quad {personality}",
                ".popsection",
                ".cfi_startproc",
                ".cfi_personality 0x9b, .Lstop_unwinding_personality",
                $($line,)*
                "ret",
                ".cfi_endproc",
                personality = sym personality,
            )
        };
    }
    #[cfg(target_arch = "x86_64")]
    frame!(
        "push rax",
        ".cfi_def_cfa_offset 16",
        "call rsi",
        "pop rcx",
        ".cfi_def_cfa_offset 8"
    );
    #[cfg(target_arch = "aarch64")]
    frame!(
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "blr x1",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0"
    );
}
