//! Asking a build of jit-core which of its passes can be switched off.

use anyhow::{Result, anyhow};
use jit_platform::library::Library;
use std::ffi::{CStr, c_char};
use std::path::Path;

/// The names that `JitSkipPasses` takes, in the order of the pipeline. Other JITs have none.
pub fn optional_passes(jit: &Path) -> Result<Vec<String>> {
    let path = std::path::absolute(jit)?;
    // SAFETY: the user named this library as a JIT, and a JIT starts no work before `jitStartup`.
    let library = unsafe { Library::load(&path) };
    let library = library.map_err(|why| anyhow!("cannot load the JIT {}: {why}", jit.display()))?;
    // SAFETY: this is the signature with which jit-core exports the function.
    let export =
        unsafe { library.export::<extern "C" fn() -> *const c_char>("jitCoreOptionalPasses") };
    let Some(export) = export else {
        return Ok(Vec::new());
    };
    // SAFETY: the function returns a C string that lasts as long as the library is loaded.
    let names = unsafe { CStr::from_ptr(export()) }.to_string_lossy();
    Ok(names.split(';').map(str::to_owned).collect())
}
