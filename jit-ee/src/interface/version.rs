//! The name of an interface, which is cheap to copy and can be stored.

use super::built_in::RELEASES;
use super::checked::Interface;
use crate::calls::{BUILT_IN_VERSIONS, Call};
use crate::description::Description;
use crate::guid::Guid;
use crate::helpers::Helper;
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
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

static BUILT_IN: LazyLock<[Interface; BUILT_IN_VERSIONS]> =
    LazyLock::new(|| RELEASES.each_ref().map(Interface::built_in));

impl Version {
    /// The built-in ones.
    pub const ALL: [Version; BUILT_IN_VERSIONS] = [Version::Net8, Version::Net9, Version::Net10];

    /// The version for a description. It is made once, and lasts as long as the process.
    pub fn described(description: Description) -> Result<Version, String> {
        static MADE: Mutex<Vec<&Interface>> = Mutex::new(Vec::new());
        let mut made = MADE.lock().expect("no panic while locked");
        if let Some(known) = made.iter().find(|it| *it.description() == description) {
            return Ok(Version::Described(known));
        }
        let guid = description.guid;
        let interface = Interface::learned(description)
            .map_err(|why| format!("the interface {guid} cannot be served: {why}"))?;
        let interface = Box::leak(Box::new(interface));
        made.push(interface);
        Ok(Version::Described(interface))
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
            Some(column) => RELEASES[column].guid,
            None => self.interface().guid,
        }
    }

    /// The built-in version with this identifier.
    pub fn from_guid(guid: Guid) -> Option<Version> {
        Self::ALL.into_iter().find(|version| version.guid() == guid)
    }

    /// Whether it is of a release before this one. An interface of no known release is the newest.
    pub fn is_before(self, major: u32) -> bool {
        self.interface().major.is_some_and(|ours| ours < major)
    }

    /// A word for file names: `net8`, or the start of a learned interface's identifier.
    pub fn label(self) -> String {
        match (self, self.interface().major) {
            (Version::Described(_), _) | (_, None) => format!("{:08x}", self.guid().0),
            (_, Some(major)) => format!("net{major}"),
        }
    }
}

// Each interface is made once, so its address tells it from another with the same identifier.
impl Interface {
    fn identity(&self) -> (Guid, usize) {
        (self.guid, std::ptr::from_ref(self).addr())
    }
}

impl PartialEq for Interface {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Interface {}

impl PartialOrd for Interface {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Interface {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl Hash for Interface {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.guid.hash(state);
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
                Stored::Described(Box::new(interface.description().into_owned()))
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
        f.write_str(".NET")?;
        if let Some(major) = self.interface().major {
            write!(f, " {major}")?;
        }
        match self {
            Version::Described(_) => write!(f, " with learned interface {}", self.label()),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.guid())
    }
}
