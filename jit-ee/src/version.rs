//! The interface versions and the targets that are supported.

use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// The identifier that a JIT and a runtime must agree on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(C)]
pub struct Guid(pub u32, pub u16, pub u16, pub [u8; 8]);

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tail = u64::from_be_bytes(self.3);
        write!(
            f,
            "{:08x}-{:04x}-{:04x}-{:04x}-{:012x}",
            self.0,
            self.1,
            self.2,
            tail >> 48,
            tail & 0xFFFF_FFFF_FFFF
        )
    }
}

/// A version of the interface. The discriminant is its column in the table of calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Version {
    Net8,
    Net9,
    Net10,
}

impl Version {
    pub const ALL: [Version; 3] = [Version::Net8, Version::Net9, Version::Net10];

    pub const fn guid(self) -> Guid {
        match self {
            Version::Net8 => Guid(
                0x4bceb905,
                0xd550,
                0x4a5d,
                0xb1eb_276fff68d183_u64.to_be_bytes(),
            ),
            Version::Net9 => Guid(
                0xd6218a78,
                0x9a34,
                0x4c6f,
                0x8db5_077a06022fae_u64.to_be_bytes(),
            ),
            Version::Net10 => Guid(
                0x7a8cbc56,
                0x9e19,
                0x4321,
                0x80b9_a0d2c578c945_u64.to_be_bytes(),
            ),
        }
    }

    pub fn from_guid(guid: Guid) -> Option<Version> {
        Self::ALL.into_iter().find(|version| version.guid() == guid)
    }

    pub const fn major(self) -> u32 {
        match self {
            Version::Net8 => 8,
            Version::Net9 => 9,
            Version::Net10 => 10,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".NET {}", self.major())
    }
}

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
