//! Finding the runtimes and JITs of this machine, and what is missing.

use super::comparison::Counting;
use super::{jits, libraries};
use anyhow::{Result, anyhow};
use serde::Serialize;
use spmi_store::Collection;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Where .NET's installers and the distributions put it.
const USUAL_ROOTS: [&str; 4] = [
    "/usr/share/dotnet",
    "/usr/lib/dotnet",
    "/usr/lib64/dotnet",
    "/opt/dotnet",
];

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
    let is_broken = findings.iter().any(|finding| !finding.ok);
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

/// The folders that may hold an installation of .NET.
fn dotnet_roots() -> BTreeSet<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut roots: Vec<PathBuf> = std::env::split_paths(&path)
        .filter_map(|folder| folder.join("dotnet").canonicalize().ok())
        .filter_map(|program| Some(program.parent()?.to_owned()))
        .collect();
    roots.extend(std::env::var_os("DOTNET_ROOT").map(PathBuf::from));
    roots.extend(std::env::home_dir().map(|home| home.join(".dotnet")));
    roots.extend(USUAL_ROOTS.map(PathBuf::from));
    let existing = roots.iter().filter_map(|root| root.canonicalize().ok());
    existing.collect()
}

fn runtimes() -> Vec<Finding> {
    let mut folders = BTreeSet::new();
    for root in dotnet_roots() {
        if let Ok(versions) = root.join("shared/Microsoft.NETCore.App").read_dir() {
            folders.extend(versions.flatten().map(|entry| entry.path()));
        }
    }
    if folders.is_empty() {
        let why = anyhow!(
            "none is on PATH, in DOTNET_ROOT or in a usual place. Recording needs one; replaying \
             does not"
        );
        return vec![finding(".NET", Err(why))];
    }
    let runtime = |folder: &PathBuf| {
        let version = folder.file_name().unwrap_or_default().display();
        finding(
            format!(".NET {version}"),
            try_jit(folder.join("libclrjit.so")),
        )
    };
    folders.iter().map(runtime).collect()
}
