//! The targets that are supported.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The machine that code is made for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    #[default]
    X64,
    Arm64,
}

impl Target {
    pub const ALL: [Target; 2] = [Target::X64, Target::Arm64];
    pub const HOST: Target = if cfg!(target_arch = "aarch64") {
        Target::Arm64
    } else {
        Target::X64
    };

    /// The answer to `getExpectedTargetArchitecture`.
    pub const fn machine(self) -> u32 {
        match self {
            Target::X64 => 0x8664,
            Target::Arm64 => 0xAA64,
        }
    }

    pub fn from_machine(machine: u32) -> Option<Target> {
        Self::ALL
            .into_iter()
            .find(|target| target.machine() == machine)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Target::X64 => "x64",
            Target::Arm64 => "arm64",
        }
    }
}

/// The operating system that code is made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Os {
    #[default]
    Linux,
    Windows,
}

impl Os {
    pub fn host() -> Os {
        Os::named(std::env::consts::OS)
    }

    /// From Rust's name for it.
    pub fn named(name: &str) -> Os {
        match name {
            "windows" => Os::Windows,
            _ => Os::Linux,
        }
    }

    /// The argument of `setTargetOS`.
    pub const fn number(self) -> u32 {
        match self {
            Os::Windows => 0,
            Os::Linux => 1,
        }
    }

    /// .NET's name for a platform, such as `win-x64`.
    pub fn runtime_identifier(self, target: Target) -> String {
        match self {
            Os::Linux => format!("linux-{target}"),
            Os::Windows => format!("win-{target}"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|t| t.name() == name)
            .ok_or_else(|| "the targets are x64 and arm64".to_owned())
    }
}
