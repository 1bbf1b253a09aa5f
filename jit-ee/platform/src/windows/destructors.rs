//! Having this library's destructors run when an exception of the runtime's passes through it.
//!
//! Rust's frames have C++'s handler, and tables like those of MSVC's `/EHs`. Such a frame is cleaned
//! up for a C++ exception and for a `longjmp`, but not for any other structured exception, and the
//! runtime throws managed ones that way. So a handler of ours stands before the imported one, and
//! tells it of a `longjmp`.

use super::image::{Module, overwrite};
use std::ffi::c_void;
use std::io;
use std::sync::OnceLock;
use windows_sys::Win32::Foundation::STATUS_LONGJUMP;
use windows_sys::Win32::System::Diagnostics::Debug::EXCEPTION_RECORD;

type FrameHandler = unsafe extern "system-unwind" fn(
    &EXCEPTION_RECORD,
    *mut c_void,
    *mut c_void,
    *mut c_void,
) -> i32;

static IMPORTED: OnceLock<FrameHandler> = OnceLock::new();

/// The flags of an exception: frames are being left, and this frame is where that ends.
const UNWINDING: u32 = 0x2;
const TARGET_UNWIND: u32 = 0x20;

unsafe extern "system-unwind" fn handler(
    record: &EXCEPTION_RECORD,
    frame: *mut c_void,
    context: *mut c_void,
    dispatcher: *mut c_void,
) -> i32 {
    let imported = IMPORTED.get().expect("it is set before the import");
    let leaves_frame = record.ExceptionFlags & (UNWINDING | TARGET_UNWIND) == UNWINDING;
    let as_longjmp = EXCEPTION_RECORD {
        ExceptionCode: STATUS_LONGJUMP,
        NumberParameters: 0,
        ..*record
    };
    let record = if leaves_frame { &as_longjmp } else { record };
    // SAFETY: these are the system's arguments. To leave a frame, only the record's flags are needed.
    unsafe { imported(record, frame, context, dispatcher) }
}

/// # Safety
/// `library` is the image that holds this code, and this is the only call.
pub(super) unsafe fn run_on_any_exception(library: Module) -> io::Result<()> {
    let import = library
        .import(c"__CxxFrameHandler3")
        .ok_or(io::ErrorKind::NotFound)?;
    // SAFETY: the word is among the image's imports, and both functions have this type.
    unsafe {
        IMPORTED.get_or_init(|| import.cast::<FrameHandler>().read_unaligned());
        overwrite(import, handler as *const () as usize)
    }
}
