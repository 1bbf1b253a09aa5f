//! Finding the runtimes and JITs of this machine, and what is missing.

use super::comparison::Counting;
use super::{jits, libraries};
use anyhow::{Result, anyhow};
use serde::Serialize;
use spmi_store::Collection;
use std::collections::BTreeSet;
use std::path::PathBuf;

pub struct Diagnosis {
    pub findings: Vec<Finding>,
    /// Whether a part of spmi itself does not work.
    pub is_broken: bool,
}

#[derive(Serialize)]
pub struct Finding {
    pub part: String,
    pub ok: bool,
    /// Where it is, or what is wrong.
    pub detail: String,
}

pub fn doctor() -> Diagnosis {
    let bundled = libraries::bundled().and_then(|path| {
        let contexts = Collection::open(&path)?.context_count();
        Ok(format!("{}, {contexts} contexts", path.display()))
    });
    let mut findings = vec![
        finding("recording shim", libraries::shim().map(shown)),
        finding("jit-core", libraries::core().and_then(try_jit)),
        finding("bundled collection", bundled),
    ];
    let is_absent = |finding: &Finding| finding.part == "jit-core" && !libraries::has_core();
    let is_broken = findings
        .iter()
        .any(|finding| !finding.ok && !is_absent(finding));
    findings.extend(runtimes());
    findings.push(finding(
        "result cache",
        libraries::result_cache().map(shown),
    ));
    let counter = Counting::default().available_counter();
    let counter = counter.map(|counter| format!("counts with {}", counter.name()));
    findings.push(finding("tpdiff", counter));
    Diagnosis {
        findings,
        is_broken,
    }
}

fn finding(part: impl Into<String>, result: Result<String>) -> Finding {
    Finding {
        part: part.into(),
        ok: result.is_ok(),
        detail: result.unwrap_or_else(|error| format!("{error:#}")),
    }
}

fn shown(path: PathBuf) -> String {
    path.display().to_string()
}

fn try_jit(path: PathBuf) -> Result<String> {
    jits::try_out(&path, Default::default())?;
    Ok(shown(path))
}

fn runtimes() -> Vec<Finding> {
    let jits = BTreeSet::from_iter(jit_host::installed_jits());
    if jits.is_empty() {
        let why = anyhow!(
            "none is on PATH, in DOTNET_ROOT or in a usual place. Recording needs one; replaying \
             does not"
        );
        return vec![finding(".NET", Err(why))];
    }
    let runtime = |jit: PathBuf| {
        let version = jit_host::runtime_version(&jit).unwrap_or_default();
        finding(format!(".NET {version}"), try_jit(jit))
    };
    jits.into_iter().map(runtime).collect()
}
