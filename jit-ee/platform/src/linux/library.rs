//! Shared libraries.

use super::files::memory_file;
use libloading::os::unix::{self, RTLD_LOCAL, RTLD_NOW};
use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};

/// The file name of the runtime's own JIT.
pub const RYUJIT: &str = "libclrjit.so";
/// The file name of the runtime.
pub const RUNTIME: &str = "libcoreclr.so";

/// A loaded library. It is never unloaded.
pub struct Library(&'static unix::Library);

impl Library {
    /// Loading one file twice gives one instance: see [`private_copy`].
    ///
    /// # Safety
    /// This runs the library's code.
    pub unsafe fn load(path: &Path) -> Result<Library, String> {
        // SAFETY: the caller trusts the library's initialisers, and its finalisers never run.
        match unsafe { unix::Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) } {
            Ok(library) => Ok(Library(Box::leak(Box::new(library)))),
            Err(error) => {
                let cause = std::error::Error::source(&error)
                    .map_or(error.to_string(), ToString::to_string);
                Err(cause
                    .trim_start_matches(&format!("{}: ", path.display()))
                    .to_owned())
            }
        }
    }

    /// # Safety
    /// `Function` is the export's type.
    pub unsafe fn export<Function: Copy>(&self, name: &str) -> Option<Function> {
        // SAFETY: the caller knows the type, and the library stays loaded.
        unsafe { self.0.get::<Function>(name) }
            .ok()
            .map(|symbol| *symbol)
    }
}

/// A path that loads as an instance of its own, even if the library is loaded already.
pub fn private_copy(library: &Path) -> io::Result<PathBuf> {
    let mut copy = memory_file()?;
    io::copy(&mut File::open(library)?, &mut copy)?;
    // It stays open: the loader tells libraries apart by path, so no later copy may get this one.
    Ok(format!("/proc/self/fd/{}", copy.into_raw_fd()).into())
}
