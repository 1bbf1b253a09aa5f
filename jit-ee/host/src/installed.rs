//! The RyuJITs of the .NET runtimes that are installed on this machine.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

const FRAMEWORK: &str = "Microsoft.NETCore.App";
const LIBRARY: &str = "libclrjit.so";

/// Where Microsoft's installers and the distributions put .NET.
const SYSTEM_ROOTS: [&str; 4] = [
    "/usr/share/dotnet",
    "/usr/lib/dotnet",
    "/usr/lib64/dotnet",
    "/usr/local/share/dotnet",
];

/// The version of the shared runtime that a JIT is part of, such as `10.0.12`.
pub fn runtime_version(jit: &Path) -> Option<String> {
    let folder = jit.parent()?;
    let is_shared = folder.parent()?.ends_with(FRAMEWORK);
    is_shared.then(|| {
        folder
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    })
}

/// The installations of `DOTNET_ROOT` and of `PATH`, the user's, and the system's.
fn roots() -> Vec<PathBuf> {
    let mut roots = Vec::from_iter(env::var_os("DOTNET_ROOT").map(PathBuf::from));
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        if let Ok(muxer) = folder.join("dotnet").canonicalize() {
            roots.extend(muxer.parent().map(Path::to_owned));
        }
    }
    roots.extend(env::home_dir().map(|home| home.join(".dotnet")));
    roots.extend(SYSTEM_ROOTS.map(PathBuf::from));
    roots
}

pub fn installed_jits() -> Vec<PathBuf> {
    let mut jits = Vec::new();
    for root in roots() {
        let versions = fs::read_dir(root.join("shared").join(FRAMEWORK));
        for version in versions.into_iter().flatten().flatten() {
            let jit = version.path().join(LIBRARY);
            if jit.is_file() && !jits.contains(&jit) {
                jits.push(jit);
            }
        }
    }
    jits
}
