//! Putting a library in the place of the runtime's JIT, without changing the installation.
//!
//! Windows has no `LD_PRELOAD`, but the runtime loads the profilers that its environment names, and
//! does so before it loads its JIT. The library is named as a notification profiler, which leaves the
//! place of the main one to the program's own. Once loaded it declines to be a profiler, so that the
//! runtime behaves as without one. Before that it takes over the runtime's import of
//! `LoadLibraryExW`, and so can give itself when the runtime asks for its JIT.
//!
//! A single-file app asks for none: see [`crate::linked_in`].

use super::destructors;
use super::handles::{from_wide, wide};
use super::image::{Module, overwrite};
use super::library::{COPIES_VARIABLE, RUNTIME, RYUJIT};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, io, ptr};
use tempfile::TempDir;
use windows_sys::Win32::Foundation::{CLASS_E_CLASSNOTAVAILABLE, HANDLE, HMODULE};
use windows_sys::Win32::System::LibraryLoader::*;

const ENABLE_PROFILERS: &str = "CORECLR_ENABLE_NOTIFICATION_PROFILERS";
/// A list of `path={class};`. The runtime prefers the first variable.
const PROFILER_LISTS: [&str; 2] = [
    "CORECLR_NOTIFICATION_PROFILERS_64",
    "CORECLR_NOTIFICATION_PROFILERS",
];
/// The list needs a class, and the library never looks at it.
const CLASS: &str = "{5350D149-6A17-4C0B-9E55-73706D692121}";

pub struct Injection {
    _copies: TempDir,
}

pub fn inject(command: &mut Command, library: &Path) -> io::Result<Injection> {
    let copies = tempfile::Builder::new().prefix("spmi-").tempdir()?;
    let is_listable = |path: &Path| !path.to_string_lossy().contains([';', '=']);
    let mut listed = library.to_owned();
    if !is_listable(&listed) {
        listed = copies.path().join(library.file_name().unwrap_or_default());
        std::fs::copy(library, &listed)?;
    }
    if !is_listable(&listed) {
        return Err(io::Error::other(
            "set TMP to a folder with no `;` or `=` in its path",
        ));
    }
    let mut list = OsString::from(listed);
    list.push(format!("={CLASS};"));
    if env::var_os(ENABLE_PROFILERS).is_some_and(|value| value != "0") {
        list.extend(PROFILER_LISTS.into_iter().find_map(env::var_os));
    }
    command
        .env(ENABLE_PROFILERS, "1")
        .env(PROFILER_LISTS[0], &list);
    command.env(COPIES_VARIABLE, copies.path());
    allow_profilers(command);
    Ok(Injection { _copies: copies })
}

/// Where the user has turned all diagnostics off, the other two kinds stay off.
fn allow_profilers(command: &mut Command) {
    let is_zero = |name| env::var_os(name).is_some_and(|value| value == "0");
    if is_zero("DOTNET_EnableDiagnostics") || is_zero("COMPlus_EnableDiagnostics") {
        command.env("DOTNET_EnableDiagnostics_IPC", "0");
        command.env("DOTNET_EnableDiagnostics_Debugger", "0");
    }
    command.env("DOTNET_EnableDiagnostics", "1");
    command.env("DOTNET_EnableDiagnostics_Profiler", "1");
}

static REPLACED_JIT: OnceLock<PathBuf> = OnceLock::new();

pub fn replaced_jit() -> Option<&'static Path> {
    REPLACED_JIT.get().map(PathBuf::as_path)
}

/// The library that holds this code, which from now on cannot be unloaded.
fn this_library() -> HMODULE {
    let mut module = ptr::null_mut();
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags the name is any address in the library.
    unsafe { GetModuleHandleExW(flags, this_library as *const u16, &mut module) };
    module
}

/// What the runtime calls in place of `LoadLibraryExW`. Only its first request for a JIT is taken.
unsafe extern "system" fn load_library(name: *const u16, file: HANDLE, flags: u32) -> HMODULE {
    if !name.is_null() {
        // SAFETY: the runtime passed a terminated name.
        let path = PathBuf::from(unsafe { from_wide(name) });
        let is_jit = path
            .file_name()
            .is_some_and(|it| it.eq_ignore_ascii_case(RYUJIT));
        if is_jit && path.is_absolute() && REPLACED_JIT.set(dunce::simplified(&path).into()).is_ok()
        {
            return this_library();
        }
    }
    // SAFETY: these are the runtime's own arguments.
    unsafe { LoadLibraryExW(name, file, flags) }
}

/// The runtime has asked for its profiler. Gives the refusal that it is to get.
#[doc(hidden)]
pub fn enter(take_over_linked_in: fn() -> bool) -> i32 {
    static ENTERED: std::sync::Once = std::sync::Once::new();
    ENTERED.call_once(|| {
        // SAFETY: the library is pinned, and this runs once.
        let can_unwind = unsafe { destructors::run_on_any_exception(Module::at(this_library())) };
        if can_unwind.is_ok() && !take_over_linked_in() {
            take_over_loading();
        }
    });
    CLASS_E_CLASSNOTAVAILABLE
}

fn take_over_loading() {
    // SAFETY: the runtime is never unloaded, and `load_library` has the type of the import.
    unsafe {
        let runtime = GetModuleHandleW(wide(RUNTIME).as_ptr());
        if !runtime.is_null()
            && let Some(import) = Module::at(runtime).import(c"LoadLibraryExW")
        {
            // If this fails the program runs unrecorded, and spmi says that it saw no .NET code.
            let _ = overwrite(import, load_library as *const () as usize);
        }
    }
}

#[macro_export]
macro_rules! stand_in_for_the_jit {
    ($take_over_linked_in:path) => {
        #[unsafe(no_mangle)]
        pub extern "system" fn DllGetClassObject(
            _class: usize,
            _interface: usize,
            _result: usize,
        ) -> i32 {
            $crate::injection::enter($take_over_linked_in)
        }
    };
}
