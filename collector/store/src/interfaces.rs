//! The folder of the interfaces that have been learned.

use crate::encoding;
use anyhow::{Context, Result};
use jit_ee::{Guid, Version};
use std::fs;
use std::path::PathBuf;

/// Names the folder: to the shim, and to `spmi` in place of the usual one.
pub const FOLDER_VARIABLE: &str = "SPMI_INTERFACES";
/// With the value 0, a released interface must be learned like any other.
const BUILT_IN_VARIABLE: &str = "SPMI_BUILT_IN_INTERFACES";

pub struct Interfaces(pub PathBuf);

impl Interfaces {
    pub fn named_by_environment() -> Option<Interfaces> {
        let folder = std::env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty())?;
        Some(Interfaces(std::path::absolute(folder).ok()?))
    }

    fn path(&self, guid: Guid) -> PathBuf {
        self.0.join(format!("{guid}.interface"))
    }

    /// A file that this spmi cannot read is as good as none: the interface is learned again.
    pub fn find(&self, guid: Guid) -> Option<Version> {
        let is_off = std::env::var_os(BUILT_IN_VARIABLE).is_some_and(|value| value == "0");
        let learned = || encoding::decode::<Version>(&fs::read(self.path(guid)).ok()?).ok();
        let version = Version::from_guid(guid)
            .filter(|_| !is_off)
            .or_else(learned);
        version.filter(|version| version.guid() == guid)
    }

    /// Returns the file. A process that reads it meanwhile sees the old one or the new one.
    pub fn keep(&self, version: Version) -> Result<PathBuf> {
        let path = self.path(version.guid());
        let partial = path.with_extension(format!("partial-{}", std::process::id()));
        let write = || {
            fs::create_dir_all(&self.0)?;
            fs::write(&partial, encoding::encode(&version))?;
            fs::rename(&partial, &path)
        };
        write().with_context(|| {
            let path = path.display();
            format!("cannot write {path}; {FOLDER_VARIABLE} can name another folder")
        })?;
        Ok(path)
    }
}
