//! Files in memory, which the replayer shares with its workers.

use anyhow::Result;
use std::fs::File;
use std::io;
use std::os::fd::FromRawFd;

/// A file in memory that every holder appends to, so that one of them can empty it.
pub(crate) fn memory_file() -> Result<File> {
    // SAFETY: the name is a C string, and the descriptor is new.
    unsafe {
        let descriptor = libc::memfd_create(c"spmi".as_ptr(), libc::MFD_CLOEXEC);
        if descriptor < 0 || libc::fcntl(descriptor, libc::F_SETFL, libc::O_APPEND) < 0 {
            return Err(io::Error::last_os_error().into());
        }
        Ok(File::from_raw_fd(descriptor))
    }
}
