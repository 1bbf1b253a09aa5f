//! Loading further JITs into the program, beside the runtime's own.

use crate::original::Original;
use anyhow::{Result, bail};
use jit_ee::{JitHost, Version};
use jit_host::{Host, Jit, supported_versions};
use spmi_store::plan::PlannedJit;
use std::path::PathBuf;

pub(crate) struct Loader<'a> {
    pub source: &'a Original<'a>,
    pub runtime_host: *const JitHost,
    pub version: Version,
    pub hosts: Vec<&'static Host>,
    pub loaded: Vec<(PlannedJit, Jit)>,
}

impl Loader<'_> {
    pub(crate) fn load(&mut self, planned: &PlannedJit, is_live: bool) -> Result<Jit> {
        // One instance serves every target.
        let same_library = |loaded: &&(PlannedJit, Jit)| loaded.0.library == planned.library;
        if let Some((_, jit)) = self
            .loaded
            .iter()
            .filter(same_library)
            .find(|loaded| loaded.0.options == planned.options)
        {
            return Ok(*jit);
        }
        let path = &match &planned.library {
            Some(library) => PathBuf::from(&library.path),
            None => self.source.library()?,
        };
        let is_core = planned
            .library
            .as_ref()
            .is_some_and(|library| library.is_core);
        if is_core && self.version.guid() != Version::Net10.guid() {
            bail!("jit-core needs .NET 10, and this is {}", self.version);
        }
        // A library is loaded by its own path where possible, so that debuggers and backtraces find
        // its symbols.
        let is_loaded = !is_core || self.loaded.iter().any(|loaded| same_library(&loaded));
        // SAFETY: the host is the runtime's, and the user named this library as a JIT.
        let (host, jit) = unsafe {
            let host = Host::within(self.runtime_host, planned.options.clone(), is_live);
            (
                host,
                if is_loaded {
                    Jit::load_copy(path, host)
                } else {
                    Jit::load(path, host)
                }?,
            )
        };
        if jit.guid != self.version.guid() {
            let theirs = jit.guid;
            let ours = self.version.guid();
            let path = path.display();
            let version = self.version;
            let supported = supported_versions();
            bail!(
                "{path} has interface {theirs}, and this process runs on {version} ({ours}); spmi supports {supported}"
            );
        }
        // SAFETY: its interface is the one that was found for the process.
        unsafe { jit.set_target_os() };
        self.hosts.push(host);
        self.loaded.push((planned.clone(), jit));
        Ok(jit)
    }

    /// `spmi` cannot try out the options of `live` in advance, since only the process knows which
    /// library that is.
    pub(crate) fn check_options(&self, complain: &dyn Fn(String)) {
        self.hosts
            .iter()
            .filter_map(|host| host.check_given().err())
            .for_each(|error| complain(format!("{error:#}")));
    }
}
