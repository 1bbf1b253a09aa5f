//! Files: short-lived ones, and what the standard library cannot ask on every system.

use super::handles::{from_wide, owned, wide, written_path};
use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_ALREADY_EXISTS, GetLastError, INVALID_HANDLE_VALUE, SetLastError,
};
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::Threading::CreateMutexW;

/// The system keeps such a file in memory if it can, and deletes it with its last handle. All
/// holders share one position.
pub fn memory_file() -> io::Result<File> {
    let create = |path: &Path| {
        File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .attributes(FILE_ATTRIBUTE_TEMPORARY)
            .custom_flags(FILE_FLAG_DELETE_ON_CLOSE)
            .open(path)
    };
    let mut builder = tempfile::Builder::new();
    let file = builder.prefix("spmi-").disable_cleanup(true).make(create)?;
    Ok(file.into_file())
}

pub fn take_contents(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if file.stream_position()? > 0 {
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        file.set_len(0)?;
        file.rewind()?;
    }
    Ok(bytes)
}

pub fn path_of(file: &File) -> PathBuf {
    // SAFETY: the call writes no more than it is told.
    let name = |to, room| unsafe { GetFinalPathNameByHandleW(file.as_raw_handle(), to, room, 0) };
    written_path(name).unwrap_or_default().into()
}

/// No process of a command outlives it here, so none is left to write to a deleted file.
pub fn is_deleted(_: &Metadata) -> bool {
    false
}

pub fn size_limit() -> u64 {
    u64::MAX
}

/// A file has the rights of its folder.
pub fn let_all_read(_: &File) -> io::Result<()> {
    Ok(())
}

/// Without the `\\?\` that many programs refuse, unless the path needs it.
pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// The shells leave `*` and `?` in a file name to the program. What matches nothing stays as it is.
pub fn expand(argument: &Path) -> Vec<PathBuf> {
    let name = argument.file_name().unwrap_or_default().to_string_lossy();
    let mut paths = Vec::new();
    if name.contains(['*', '?']) {
        let mut found = WIN32_FIND_DATAW::default();
        // SAFETY: the pattern and each name are terminated, and the search is closed once.
        unsafe {
            let search = FindFirstFileW(wide(argument).as_ptr(), &mut found);
            let mut has_found = search != INVALID_HANDLE_VALUE;
            while has_found {
                if found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY == 0 {
                    paths.push(argument.with_file_name(from_wide(found.cFileName.as_ptr())));
                }
                has_found = FindNextFileW(search, &mut found) != 0;
            }
            if search != INVALID_HANDLE_VALUE {
                FindClose(search);
            }
        }
    }
    if paths.is_empty() {
        paths.push(argument.to_owned());
    }
    paths.sort();
    paths
}

pub fn user_cache() -> Option<PathBuf> {
    std::env::var_os("LOCALAPPDATA").map(PathBuf::from)
}

/// A folder cannot be locked, so this is a mutex that is named after it. Only its existence counts.
pub struct FolderLock {
    _mutex: OwnedHandle,
}

impl FolderLock {
    pub fn take(folder: &Path) -> io::Result<Option<FolderLock>> {
        let mut hasher = DefaultHasher::new();
        folder.canonicalize()?.hash(&mut hasher);
        let name = wide(format!(r"Global\spmi-{:016x}", hasher.finish()));
        // SAFETY: the name is terminated, and the handle is new.
        let (error, mutex) = unsafe {
            SetLastError(0);
            let mutex = CreateMutexW(std::ptr::null(), 0, name.as_ptr());
            (GetLastError(), owned(mutex))
        };
        // The second is for a mutex of another user's.
        if [ERROR_ALREADY_EXISTS, ERROR_ACCESS_DENIED].contains(&error) {
            return Ok(None);
        }
        Ok(Some(FolderLock { _mutex: mutex? }))
    }
}

pub fn repeatable_input() -> io::Result<Stdio> {
    let input = io::stdin();
    // SAFETY: the call takes any handle, or none.
    if unsafe { GetFileType(input.as_raw_handle()) } != FILE_TYPE_DISK {
        return Ok(Stdio::null());
    }
    let mut file = File::from(input.as_handle().try_clone_to_owned()?);
    file.rewind()?;
    Ok(file.into())
}
