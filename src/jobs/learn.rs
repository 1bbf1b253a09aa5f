//! Learning an interface from a checkout of dotnet/runtime, and finding one that was learned.

use super::libraries;
use anyhow::{Context, Result, anyhow, ensure};
use jit_ee::bridge::Form;
use jit_ee::{Guid, Version};
use jit_headers::{Checkout, Hints};
use jit_host::supported_versions;
use std::path::{Path, PathBuf};

pub struct Request {
    pub checkout: PathBuf,
    /// `None` is the checkout's own file, if it has one.
    pub hints: Option<PathBuf>,
}

pub struct Learned {
    pub version: Version,
    /// Where it is kept.
    pub file: PathBuf,
    /// Where hints are read from.
    pub hints_file: PathBuf,
    /// The calls that spmi records from their declarations alone.
    pub new_calls: Vec<&'static str>,
    /// For a released interface, where its headers contradict what is built in.
    pub differences: Option<Vec<String>>,
}

pub fn learn(request: &Request) -> Result<Learned> {
    from_checkout(&Checkout::open(&request.checkout)?, request.hints.clone())
}

fn from_checkout(checkout: &Checkout, hints_file: Option<PathBuf>) -> Result<Learned> {
    let own = checkout.hints_file();
    let named = hints_file.or_else(|| own.exists().then(|| own.clone()));
    let hints = named.as_deref().map(Hints::read).transpose()?;
    let description = jit_headers::learn(checkout, &hints.unwrap_or_default())?;
    let version = Version::described(description).map_err(|why| anyhow!(why))?;
    let interface = version.interface();
    let new_calls = interface.forms().iter().filter_map(|form| match form {
        Form::New(call) => Some(call.name.as_str()),
        _ => None,
    });
    let built_in = Version::from_guid(version.guid());
    Ok(Learned {
        version,
        file: libraries::interfaces()?.keep(version)?,
        hints_file: named.unwrap_or(own),
        new_calls: new_calls.collect(),
        differences: built_in.map(|it| interface.differences_from(it.interface())),
    })
}

/// The interface of a JIT. If it is new, and the JIT lies in a checkout, it is learned now.
pub fn version_of(jit: &Path, guid: Guid) -> Result<Version> {
    if let Some(version) = libraries::interfaces()?.find(guid) {
        return Ok(version);
    }
    let shown = jit.display();
    let Some(checkout) = Checkout::that_built(jit) else {
        // Switching the built-in interfaces off concerns only what is recorded.
        return Version::from_guid(guid).with_context(|| {
            let supported = supported_versions();
            format!("{shown} has interface {guid}; spmi supports {supported}")
        });
    };
    let root = checkout.root.display();
    let learned = from_checkout(&checkout, None)
        .with_context(|| format!("cannot learn the interface of {shown} from {root}"))?;
    let declared = learned.version.guid();
    ensure!(
        declared == guid,
        "{shown} has interface {guid}, but the headers in {root} declare {declared}; build it again, or run `spmi learn CHECKOUT` on the commit that it was built from"
    );
    Ok(learned.version)
}
