//! Catching our own panics while everybody else's exceptions pass.
//!
//! A panic is a C++ exception here, and `catch_unwind` aborts the process on any other. So the work
//! runs below a frame whose handler ("x64 exception handling" in Microsoft's documentation) stops only
//! the exceptions that this image threw. It has no C++ in it, so those are our panics. The thrown
//! object lies on the stack that is unwound, and a copy of it is thrown again inside `catch_unwind`.

use std::any::Any;
use std::arch::naked_asm;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use windows_sys::Win32::System::Diagnostics::Debug::{
    CONTEXT, DISPATCHER_CONTEXT, EXCEPTION_RECORD,
};

// Not those of `windows-sys`, which may not unwind.
#[link(name = "kernel32", kind = "raw-dylib")]
unsafe extern "system-unwind" {
    fn RaiseException(code: u32, flags: u32, count: u32, parameters: *const usize);
    fn RtlUnwindEx(
        frame: *const c_void,
        resume_at: u64,
        record: *const EXCEPTION_RECORD,
        result: *mut c_void,
        context: *const CONTEXT,
        history: *const c_void,
    );
}

unsafe extern "C" {
    /// The linker's name for the start of this image.
    static __ImageBase: u8;
}

const CPP_EXCEPTION: u32 = 0xE06D_7363;
const NONCONTINUABLE: u32 = 1;
/// The flags of the second pass, in which frames are left.
const UNWINDING: u32 = 0x66;
const CONTINUE_SEARCH: i32 = 1;

/// The parameters of a C++ exception, after a magic number.
const OBJECT: usize = 1;
const THROW_INFO: usize = 2;
const IMAGE: usize = 3;

struct Thrown {
    parameters: [usize; 4],
    object: Vec<usize>,
}

/// Like `catch_unwind`, but only for a panic of this library.
pub fn catch_own_panic<T>(work: impl FnOnce() -> T) -> Result<T, Box<dyn Any + Send>> {
    extern "C-unwind" fn run(closure: &mut &mut dyn FnMut()) -> *mut Thrown {
        closure();
        std::ptr::null_mut()
    }
    let mut work = Some(work);
    let mut result = None;
    let mut closure: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    let thrown = stop_own_panic(&mut closure, run);
    if let Some(result) = result {
        return Ok(result);
    }
    // SAFETY: the work did not finish, so this is the box that the handler made.
    let mut thrown = unsafe { Box::from_raw(thrown) };
    thrown.parameters[OBJECT] = thrown.object.as_mut_ptr() as usize;
    catch_unwind(AssertUnwindSafe(|| {
        // SAFETY: these are a panic's own parameters, and its object has been moved and not dropped.
        unsafe { RaiseException(CPP_EXCEPTION, NONCONTINUABLE, 4, thrown.parameters.as_ptr()) };
        std::process::abort()
    }))
}

/// # Safety
/// The parameters are those of a C++ exception in flight.
unsafe fn object_bytes(parameters: &[usize; 4]) -> usize {
    /// Fields of `ThrowInfo`, of the array that it names, and of its first `CatchableType`.
    const TYPES: usize = 3;
    const FIRST_TYPE: usize = 1;
    const SIZE: usize = 5;
    // SAFETY: each of those structs is made of 32-bit fields, and names the next by its offset.
    let field = |of: usize, index: usize| unsafe { *(of as *const u32).add(index) } as usize;
    let types = parameters[IMAGE] + field(parameters[THROW_INFO], TYPES);
    field(parameters[IMAGE] + field(types, FIRST_TYPE), SIZE)
}

/// Makes the frame go on after its call, with a panic of ours as that call's result.
unsafe extern "system-unwind" fn handler(
    record: &EXCEPTION_RECORD,
    frame: *const c_void,
    context: *const CONTEXT,
    dispatcher: &DISPATCHER_CONTEXT,
) -> i32 {
    let parameters: [usize; 4] = std::array::from_fn(|index| record.ExceptionInformation[index]);
    let is_ours = record.ExceptionCode as u32 == CPP_EXCEPTION
        && record.NumberParameters == 4
        && parameters[IMAGE] == &raw const __ImageBase as usize;
    if !is_ours || record.ExceptionFlags & UNWINDING != 0 {
        return CONTINUE_SEARCH;
    }
    // SAFETY: the thrower's frame is still there, with the object in it. The rest is the system's own.
    unsafe {
        let words = object_bytes(&parameters).div_ceil(size_of::<usize>());
        let object = std::slice::from_raw_parts(parameters[OBJECT] as *const usize, words).to_vec();
        let thrown = Box::into_raw(Box::new(Thrown { parameters, object }));
        let history = dispatcher.HistoryTable.cast();
        RtlUnwindEx(
            frame,
            dispatcher.ControlPc,
            record,
            thrown.cast(),
            context,
            history,
        );
    }
    std::process::abort()
}

/// Gives `run(closure)`, or the panic of ours that came out of it.
#[unsafe(naked)]
extern "C-unwind" fn stop_own_panic(
    closure: &mut &mut dyn FnMut(),
    run: extern "C-unwind" fn(&mut &mut dyn FnMut()) -> *mut Thrown,
) -> *mut Thrown {
    naked_asm!(
        ".seh_proc {this}",
        ".seh_handler {handler}, @except",
        "sub rsp, 40",
        ".seh_stackalloc 40",
        ".seh_endprologue",
        "call rdx",
        // A frame that is to go on at its epilog has no handler.
        "nop",
        "add rsp, 40",
        "ret",
        ".seh_endproc",
        this = sym stop_own_panic,
        handler = sym handler,
    )
}
