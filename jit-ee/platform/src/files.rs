//! Files: those in memory, and what the standard library cannot ask on every system.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Stdio;

/// A file in memory that every holder appends to, so that one of them can empty it.
pub fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"spmi".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the kernel has just made the descriptor, so nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    // SAFETY: this command takes one number.
    if unsafe { libc::fcntl(descriptor, libc::F_SETFL, libc::O_APPEND) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(file)
}

/// Empties a [`memory_file`], and gives what it held.
pub fn take_contents(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; file.metadata()?.len() as usize];
    if !bytes.is_empty() {
        file.read_exact_at(&mut bytes, 0)?;
        file.set_len(0)?;
    }
    Ok(bytes)
}

/// A path by which this process and its children can open a file, for as long as it is open here.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
}

/// Whether an open file has lost its last name.
pub fn is_deleted(metadata: &Metadata) -> bool {
    metadata.nlink() == 0
}

/// The most that this process may write to one file. A write past it kills the process.
pub fn size_limit() -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: 0,
    };
    // SAFETY: the call writes one `rlimit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// Lets every user read a file, since a command may change its user.
pub fn readable_by_all() -> Permissions {
    Permissions::from_mode(0o644)
}

/// Our own standard input from its start, if that is a file. A pipe or a terminal could serve only
/// one run.
pub fn repeatable_input() -> io::Result<Stdio> {
    const INPUT: &str = "/dev/stdin";
    match fs::metadata(INPUT).is_ok_and(|input| input.is_file()) {
        true => Ok(File::open(INPUT)?.into()),
        false => Ok(Stdio::null()),
    }
}
