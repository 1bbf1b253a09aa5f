//! The name of an interface, which is cheap to copy and can be stored.

use super::built_in;
use super::checked::Interface;
use super::description::Description;
use crate::calls::{BUILT_IN_VERSIONS, Call};
use crate::guid::Guid;
use crate::helpers::Helper;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::sync::{LazyLock, Mutex};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub enum Version {
    Net8,
    Net9,
    Net10,
    Described(&'static Interface),
}

/// Collections hold the positions of these variants.
#[derive(Serialize, Deserialize)]
enum Stored {
    Net8,
    Net9,
    Net10,
    Described(Box<Description>),
}

static BUILT_IN: LazyLock<[Interface; BUILT_IN_VERSIONS]> = LazyLock::new(|| {
    std::array::from_fn(|column| {
        Interface::new(built_in::describe(column)).expect("the table knows its own calls")
    })
});

impl Version {
    /// The built-in ones.
    pub const ALL: [Version; BUILT_IN_VERSIONS] = [Version::Net8, Version::Net9, Version::Net10];

    /// The version for a description. It is made once, and lasts as long as the process.
    pub fn described(description: Description) -> Result<Version, String> {
        static MADE: Mutex<Vec<Version>> = Mutex::new(Vec::new());
        let mut made = MADE.lock().expect("no panic while locked");
        let mut known = Version::ALL.iter().chain(&*made);
        if let Some(&version) =
            known.find(|version| *version.interface().description() == description)
        {
            return Ok(version);
        }
        let guid = description.guid;
        let refuse = |why| format!("the interface {guid} cannot be served: {why}");
        let model = Version::ALL
            .into_iter()
            .rfind(|model| model.major() <= description.major);
        let model = model.ok_or_else(|| refuse("it is too old".to_owned()))?;
        let interface = Interface::new(description).map_err(refuse)?;
        interface
            .check_data_against(model.interface())
            .map_err(refuse)?;
        let version = Version::Described(Box::leak(Box::new(interface)));
        made.push(version);
        Ok(version)
    }

    #[inline]
    pub fn interface(self) -> &'static Interface {
        match self {
            Version::Net8 => &BUILT_IN[0],
            Version::Net9 => &BUILT_IN[1],
            Version::Net10 => &BUILT_IN[2],
            Version::Described(interface) => interface,
        }
    }

    /// For a built-in one this builds no tables, since every process asks it at start-up.
    pub fn guid(self) -> Guid {
        match Version::ALL.iter().position(|&built_in| built_in == self) {
            Some(column) => built_in::guid_of(column),
            None => self.interface().description().guid,
        }
    }

    /// The built-in version with this identifier.
    pub fn from_guid(guid: Guid) -> Option<Version> {
        Self::ALL.into_iter().find(|version| version.guid() == guid)
    }

    pub fn major(self) -> u32 {
        self.interface().description().major
    }
}

impl Call {
    /// The position in a version's vtable, if that version has the call in this form.
    #[inline]
    pub fn slot(self, version: Version) -> Option<usize> {
        version.interface().slot(self)
    }
}

impl Helper {
    /// The name without its `CORINFO_HELP_` prefix.
    pub fn name(self, version: Version) -> Option<&'static str> {
        version.interface().helper_name(self)
    }
}

impl From<Version> for Stored {
    fn from(version: Version) -> Stored {
        match version {
            Version::Net8 => Stored::Net8,
            Version::Net9 => Stored::Net9,
            Version::Net10 => Stored::Net10,
            Version::Described(interface) => {
                Stored::Described(Box::new(interface.description().clone()))
            }
        }
    }
}

impl TryFrom<Stored> for Version {
    type Error = String;

    fn try_from(stored: Stored) -> Result<Version, String> {
        match stored {
            Stored::Net8 => Ok(Version::Net8),
            Stored::Net9 => Ok(Version::Net9),
            Stored::Net10 => Ok(Version::Net10),
            Stored::Described(description) => Version::described(*description),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".NET {}", self.major())
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.guid())
    }
}
