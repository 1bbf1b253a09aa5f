//! Files: those in memory, and what the standard library cannot ask on every system.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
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
pub fn is_deleted(metadata: &fs::Metadata) -> bool {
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
pub fn let_all_read(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o644))
}

/// The absolute path without links, in a form that other programs take.
pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

/// The files that an argument stands for. The shell has expanded any wildcards.
pub fn expand(argument: &Path) -> Vec<PathBuf> {
    vec![argument.to_owned()]
}

/// Where programs keep what they can make again, unless `XDG_CACHE_HOME` says otherwise.
pub fn user_cache() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".cache"))
}

/// Holds a folder against other processes that ask for the same lock. It ends with its process.
pub struct FolderLock {
    _folder: File,
}

impl FolderLock {
    /// `None` if another has it.
    pub fn take(folder: &Path) -> io::Result<Option<FolderLock>> {
        let folder = File::open(folder)?;
        let is_taken = folder.try_lock().is_ok();
        Ok(is_taken.then_some(FolderLock { _folder: folder }))
    }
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
