//! Where .NET is installed.

/// The folders of Microsoft's installers and of the distributions.
pub const SYSTEM_ROOTS: [&str; 4] = [
    "/usr/share/dotnet",
    "/usr/lib/dotnet",
    "/usr/lib64/dotnet",
    "/usr/local/share/dotnet",
];
