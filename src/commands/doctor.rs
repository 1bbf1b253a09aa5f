use crate::libraries;
use crate::output::{self, JsonArg, Status};
use anyhow::{Context, Result};
use jit_ee::Version;
use jit_host::supported_versions;
use serde::Serialize;
use spmi_diffs::render::tables::{Cell, Table};
use spmi_replayer::Counter;
use spmi_store::Collection;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Where .NET's installers and the distributions put it.
const USUAL_ROOTS: [&str; 4] = [
    "/usr/share/dotnet",
    "/usr/lib/dotnet",
    "/usr/lib64/dotnet",
    "/opt/dotnet",
];

/// Show the runtimes and JITs found, and what is missing
#[derive(clap::Args)]
#[command(
    after_help = "It exits 1 if a part of spmi itself does not work. A missing .NET or counter only limits what it can do.

Examples:
  spmi doctor
  DOTNET_ROOT=/opt/dotnet-9 spmi doctor --json -"
)]
pub struct Args {
    #[command(flatten)]
    json: JsonArg,
}

#[derive(Serialize)]
struct Finding {
    part: String,
    ok: bool,
    /// Where it is, or what is wrong.
    detail: String,
}

fn finding(part: impl Into<String>, result: Result<String>) -> Finding {
    Finding {
        part: part.into(),
        ok: result.is_ok(),
        detail: result.unwrap_or_else(|error| format!("{error:#}")),
    }
}

/// Loads a JIT, in a worker, to see that it starts and that its interface is known.
fn try_jit(path: PathBuf) -> Result<String> {
    let (guid, _) = spmi_replayer::probe(&path, Default::default())?;
    let unknown = || {
        format!(
            "{} has interface {guid}; spmi supports {}",
            path.display(),
            supported_versions()
        )
    };
    Version::from_guid(guid).with_context(unknown)?;
    Ok(path.display().to_string())
}

fn runtimes() -> Vec<Finding> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter_map(|folder| {
        Some(
            folder
                .join("dotnet")
                .canonicalize()
                .ok()?
                .parent()?
                .to_owned(),
        )
    });
    let named = std::env::var_os("DOTNET_ROOT")
        .map(PathBuf::from)
        .into_iter()
        .chain(std::env::home_dir().map(|home| home.join(".dotnet")));
    let roots: BTreeSet<PathBuf> = on_path
        .chain(named)
        .chain(USUAL_ROOTS.map(PathBuf::from))
        .filter_map(|root| root.canonicalize().ok())
        .collect();
    let versions = roots.iter().flat_map(|root| {
        root.join("shared/Microsoft.NETCore.App")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
    });
    let versions: BTreeSet<PathBuf> = versions.map(|entry| entry.path()).collect();
    let runtime = |folder: &PathBuf| {
        finding(
            format!(".NET {}", folder.file_name().unwrap_or_default().display()),
            try_jit(folder.join("libclrjit.so")),
        )
    };
    let mut findings: Vec<Finding> = versions.iter().map(runtime).collect();
    if findings.is_empty() {
        let why = "none is on PATH, in DOTNET_ROOT or in a usual place. Recording needs one; replaying does not";
        findings.push(finding(".NET", Err(anyhow::anyhow!(why))));
    }
    findings
}

pub fn run(args: Args) -> Result<Status> {
    let shown = |path: &Path| path.display().to_string();
    let bundled = |path: PathBuf| {
        Ok(format!(
            "{}, {} contexts",
            shown(&path),
            Collection::open(&path)?.context_count()
        ))
    };
    let mut findings = vec![
        finding("recording shim", libraries::shim().map(|path| shown(&path))),
        finding("jit-core", libraries::core().and_then(try_jit)),
        finding("bundled collection", libraries::bundled().and_then(bundled)),
    ];
    let is_broken = findings.iter().any(|finding| !finding.ok);
    findings.extend(runtimes());
    findings.push(finding(
        "result cache",
        libraries::result_cache().map(|folder| shown(&folder)),
    ));
    let counter = Counter::Hardware
        .available()
        .or_else(|_| Counter::Valgrind.available());
    findings.push(finding(
        "tpdiff",
        counter.map(|counter| format!("counts with {}", counter.name())),
    ));

    args.json.emit(
        &serde_json::json!({ "version": env!("CARGO_PKG_VERSION"), "findings": findings }),
        || {
            let row = |Finding { part, ok, detail }: &Finding| {
                [part.as_str(), if *ok { "ok" } else { "missing" }, detail]
                    .map(|text| Cell::Text(text.to_owned()))
                    .into()
            };
            output::tables(&[Table::new(
                concat!("spmi ", env!("CARGO_PKG_VERSION")),
                &["Part", "State", "Detail"],
                findings.iter().map(row),
                usize::MAX,
            )])
        },
    )?;
    Ok(Status::Found.when(is_broken))
}
