//! Where .NET is installed.

use std::path::PathBuf;

/// The file name of the `dotnet` command.
pub const MUXER: &str = "dotnet";

/// The folders of Microsoft's installers and of the distributions.
pub fn system_roots() -> Vec<PathBuf> {
    let roots = [
        "/usr/share/dotnet",
        "/usr/lib/dotnet",
        "/usr/lib64/dotnet",
        "/usr/local/share/dotnet",
        "/opt/dotnet",
    ];
    roots.map(PathBuf::from).into()
}
