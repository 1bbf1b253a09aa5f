//! DLLs.

use libloading::os::windows::{self, LOAD_WITH_ALTERED_SEARCH_PATH};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, io, process};

pub const RYUJIT: &str = "clrjit.dll";
pub const RUNTIME: &str = "coreclr.dll";

/// Names a folder that spmi deletes after the command. A process cannot delete what it has loaded.
pub(super) const COPIES_VARIABLE: &str = "SPMI_COPIES";

pub struct Library(&'static windows::Library);

impl Library {
    /// What the library depends on is looked for beside it first.
    ///
    /// # Safety
    /// This runs the library's code.
    pub unsafe fn load(path: &Path) -> Result<Library, String> {
        // The flag needs an absolute path with no `/` in it.
        let path = std::path::absolute(path).map_err(|error| error.to_string())?;
        // SAFETY: the caller trusts the library's initialisers.
        match unsafe { windows::Library::load_with_flags(&path, LOAD_WITH_ALTERED_SEARCH_PATH) } {
            Ok(library) => Ok(Library(Box::leak(Box::new(library)))),
            Err(error) => {
                let cause = std::error::Error::source(&error)
                    .map_or(error.to_string(), ToString::to_string);
                // Windows leaves a place for the file's name.
                Err(cause.replace("%1", "it"))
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

pub fn private_copy(library: &Path) -> io::Result<PathBuf> {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let folder = env::var_os(COPIES_VARIABLE).map_or_else(env::temp_dir, PathBuf::from);
    let number = MADE.fetch_add(1, Ordering::Relaxed);
    let copy = folder.join(format!("jit-{}-{number}.dll", process::id()));
    // Not `fs::copy`, which would keep an installation's file read-only.
    fs::write(&copy, fs::read(library)?)?;
    Ok(copy)
}
