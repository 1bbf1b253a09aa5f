//! Windows' conventions for results, handles, text and times.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{FromRawHandle, OwnedHandle};
use std::time::Duration;
use windows_sys::Win32::Foundation::{FILETIME, HANDLE, INVALID_HANDLE_VALUE};

/// The most units that a path can have.
const LONGEST_PATH: usize = 32 << 10;

pub(super) fn check(succeeded: i32) -> io::Result<()> {
    match succeeded {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// # Safety
/// The handle is the result of a call that has just made it, or failed to.
pub(super) unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: it is new, so nothing else owns it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// With a terminator.
pub(super) fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// # Safety
/// The text is terminated.
pub(super) unsafe fn from_wide(text: *const u16) -> OsString {
    // SAFETY: every unit up to the terminator can be read.
    unsafe {
        let length = (0..).take_while(|&index| *text.add(index) != 0).count();
        OsString::from_wide(std::slice::from_raw_parts(text, length))
    }
}

/// The path that a call writes, given a buffer and its length. The call gives 0 if it fails.
pub(super) fn written_path(call: impl FnOnce(*mut u16, u32) -> u32) -> Option<OsString> {
    let mut buffer = vec![0; LONGEST_PATH];
    let length = call(buffer.as_mut_ptr(), LONGEST_PATH as u32 - 1);
    // SAFETY: the last unit is still 0.
    (length != 0).then(|| unsafe { from_wide(buffer.as_ptr()) })
}

/// Windows counts time in units of 100 ns.
pub(super) fn from_ticks(ticks: u64) -> Duration {
    Duration::from_nanos(ticks) * 100
}

pub(super) struct Times {
    /// Since 1601.
    pub created: Duration,
    pub cpu: Duration,
}

type GetTimes = unsafe extern "system" fn(
    HANDLE,
    *mut FILETIME,
    *mut FILETIME,
    *mut FILETIME,
    *mut FILETIME,
) -> i32;

/// `get` is `GetProcessTimes` or `GetThreadTimes`.
pub(super) fn times(get: GetTimes, handle: HANDLE) -> Option<Times> {
    let mut times = [FILETIME::default(); 4];
    let [created, ended, kernel, user] = &mut times;
    // SAFETY: the call writes the four, or fails if the handle is of another kind.
    check(unsafe { get(handle, created, ended, kernel, user) }).ok()?;
    let [created, _, kernel, user] = times
        .map(|it| from_ticks(u64::from(it.dwHighDateTime) << 32 | u64::from(it.dwLowDateTime)));
    Some(Times {
        created,
        cpu: kernel + user,
    })
}
