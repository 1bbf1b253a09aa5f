//! The RyuJITs of the .NET runtimes that are installed on this machine.

use jit_platform::installation::SYSTEM_ROOTS;
use jit_platform::library::RYUJIT;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};

const FRAMEWORK: &str = "Microsoft.NETCore.App";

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
            let jit = version.path().join(RYUJIT);
            if jit.is_file() && !jits.contains(&jit) {
                jits.push(jit);
            }
        }
    }
    jits
}
