//! The RyuJITs of the .NET runtimes that are on this machine.

use jit_ee::{Os, Target};
use jit_platform::files::canonical;
use jit_platform::installation::{MUXER, system_roots};
use jit_platform::library::RYUJIT;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};

const FRAMEWORK: &str = "Microsoft.NETCore.App";
/// The NuGet packages that a self-contained app is made from. Each name ends in a platform.
const RUNTIME_PACK: &str = "microsoft.netcore.app.runtime.";

/// The version of the shared runtime or runtime pack that a JIT is part of, such as `10.0.12`.
pub fn runtime_version(jit: &Path) -> Option<String> {
    let mut folders = jit.ancestors().skip(1);
    let holds_versions = |name: &str| name == FRAMEWORK || name.starts_with(RUNTIME_PACK);
    let is_version = |folder: &&Path| {
        let name = folder.parent().and_then(Path::file_name);
        name.is_some_and(|name| holds_versions(&name.to_string_lossy()))
    };
    let version = folders.find(is_version)?.file_name()?;
    Some(version.to_string_lossy().into_owned())
}

/// The installations of `DOTNET_ROOT` and of `PATH`, the user's, and the system's.
fn roots() -> Vec<PathBuf> {
    let mut roots = Vec::from_iter(env::var_os("DOTNET_ROOT").map(PathBuf::from));
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        if let Ok(muxer) = canonical(&folder.join(MUXER)) {
            roots.extend(muxer.parent().map(Path::to_owned));
        }
    }
    roots.extend(env::home_dir().map(|home| home.join(".dotnet")));
    roots.extend(system_roots());
    roots
}

/// The JIT of each version in a folder, where it lies `within` the version's folder.
fn in_versions(folder: &Path, within: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let jit = within.join(RYUJIT);
    let versions = fs::read_dir(folder).into_iter().flatten().flatten();
    versions
        .map(move |version| version.path().join(&jit))
        .filter(|jit| jit.is_file())
}

/// Those of installations, which programs can run on.
pub fn installed_jits() -> Vec<PathBuf> {
    let mut jits = Vec::new();
    for root in roots().iter().filter_map(|root| canonical(root).ok()) {
        for jit in in_versions(&root.join("shared").join(FRAMEWORK), Path::new("")) {
            if !jits.contains(&jit) {
                jits.push(jit);
            }
        }
    }
    jits
}

/// Those of installations, and those that publishing a self-contained app has left in NuGet's cache.
pub fn known_jits() -> Vec<PathBuf> {
    let platform = Os::host().runtime_identifier(Target::HOST);
    let within: PathBuf = ["runtimes", &platform, "native"].iter().collect();
    let usual = || Some(env::home_dir()?.join(".nuget").join("packages"));
    let packages = env::var_os("NUGET_PACKAGES")
        .map(PathBuf::from)
        .or_else(usual);
    let mut jits = installed_jits();
    if let Some(packages) = packages {
        jits.extend(in_versions(
            &packages.join(format!("{RUNTIME_PACK}{platform}")),
            &within,
        ));
    }
    jits
}

/// The RyuJIT of a runtime version, such as `10.0.12`.
pub fn jit_of_runtime(version: &str) -> Option<PathBuf> {
    let is_wanted = |jit: &PathBuf| runtime_version(jit).is_some_and(|it| it == version);
    known_jits().into_iter().find(is_wanted)
}
