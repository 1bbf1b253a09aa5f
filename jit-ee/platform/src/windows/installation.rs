//! Where .NET is installed.

use std::path::PathBuf;

pub const MUXER: &str = "dotnet.exe";

/// The folders of the installer and of the install script. On an arm64 machine, x64 has one apart.
pub fn system_roots() -> Vec<PathBuf> {
    let roots = [
        ("ProgramFiles", r"dotnet\x64"),
        ("ProgramFiles", "dotnet"),
        ("LOCALAPPDATA", r"Microsoft\dotnet"),
    ];
    let place = |(variable, folder)| Some(PathBuf::from(std::env::var_os(variable)?).join(folder));
    roots.into_iter().filter_map(place).collect()
}
