//! The JIT that the runtime would use without the shim.

use anyhow::{Context, Result};
use jit_host::{Host, Jit, JitIdentity, Options, jit_of_runtime, runtime_version, single_file};
use spmi_store::RecordedJit;
use std::path::{Path, PathBuf};

pub(crate) enum Original<'a> {
    /// The library that the runtime asked for.
    Library(&'a Path),
    /// Of a self-contained single-file app, with the version of its runtime. It has started already.
    LinkedIn(Jit, &'a str),
}

impl Original<'_> {
    pub(crate) fn takes_options(&self) -> bool {
        matches!(self, Original::Library(_))
    }

    /// # Safety
    /// The runtime was about to do the same.
    pub(crate) unsafe fn start(&self, host: &'static Host) -> Result<Jit> {
        match *self {
            // SAFETY: the runtime trusts its own JIT.
            Original::Library(path) => unsafe { Jit::load(path, host) },
            Original::LinkedIn(jit, _) => Ok(jit),
        }
    }

    /// The options that it has read from somewhere else than spmi's host.
    pub(crate) fn unseen_options(&self) -> Options {
        match self {
            Original::Library(_) => Options::new(),
            Original::LinkedIn(..) => single_file::environment_options(),
        }
    }

    /// The file to make further instances from.
    pub(crate) fn library(&self) -> Result<PathBuf> {
        match *self {
            Original::Library(path) => Ok(path.to_owned()),
            Original::LinkedIn(_, version) => jit_of_runtime(version).with_context(|| {
                format!(
                    "in a single-file app, `live` with options is the RyuJIT of .NET {version}; \
                     install that runtime, and put its `dotnet` on PATH or in DOTNET_ROOT"
                )
            }),
        }
    }

    /// Empty if it is not known.
    pub(crate) fn runtime_version(&self) -> String {
        match *self {
            Original::Library(path) => runtime_version(path).unwrap_or_default(),
            Original::LinkedIn(_, version) => version.to_owned(),
        }
    }

    pub(crate) fn identity(&self) -> Result<JitIdentity> {
        match *self {
            Original::Library(path) => JitIdentity::of(path),
            Original::LinkedIn(_, version) => Ok(JitIdentity {
                path: std::env::current_exe()?,
                content: RecordedJit::LINKED_IN,
                is_core: false,
                app_runtime: Some(version.to_owned()),
            }),
        }
    }
}
