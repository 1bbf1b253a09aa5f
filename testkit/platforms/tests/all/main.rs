//! `spmi` against the real runtime of whatever platform this is built for.
//!
//! The programs and runtimes come from `corpora/platforms/prepare`. `SPMI_FIXTURES` names its folder
//! where that script cannot run: on Windows, and under an emulator.

mod commands;
mod compiler;
mod faults;
mod fidelity;
mod processes;
mod single_file;
mod travel;

use serde_json::Value;
use spmi_testkit as kit;
use std::collections::BTreeMap;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX, EXE_SUFFIX};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

const PLATFORM: &str = match (cfg!(windows), cfg!(target_arch = "aarch64")) {
    (true, _) => "win-x64",
    (false, true) => "linux-arm64",
    (false, false) => "linux-x64",
};

/// qemu needs these of every .NET process.
const KEPT_SETTINGS: [&str; 2] = ["DOTNET_GCHeapHardLimit", "DOTNET_EnableWriteXorExecute"];

static FIXTURES: LazyLock<PathBuf> = LazyLock::new(|| match env::var_os("SPMI_FIXTURES") {
    Some(folder) => std::path::absolute(folder).unwrap(),
    None => prepared(),
});

fn prepared() -> PathBuf {
    let corpora = kit::repository().join("corpora");
    let folders =
        ["platforms", "recording", "inspected"].map(|it| fs::read_dir(corpora.join(it)).unwrap());
    let mut sources: Vec<_> = folders
        .into_iter()
        .flatten()
        .map(|it| fs::read(it.unwrap().path()).unwrap())
        .collect();
    sources.sort();
    kit::cached(
        "platforms",
        &Vec::from_iter(sources.iter().map(Vec::as_slice)),
        |dir| {
            kit::stdout_of(kit::command(corpora.join("platforms/prepare")).arg(dir));
        },
    )
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_str().unwrap().to_owned()
}

fn fixture(path: &str) -> String {
    text(std::path::absolute(FIXTURES.join(path)).unwrap())
}

fn dotnet(major: u32) -> String {
    fixture(&format!("dotnet{major}/dotnet{EXE_SUFFIX}"))
}

/// The command that runs one of the programs.
fn program(major: u32, name: &str, arguments: &str) -> Vec<String> {
    let runtime = newest_of(major, "shared/Microsoft.NETCore.App");
    let mut command = vec![
        dotnet(major),
        "--fx-version".into(),
        text(runtime.file_name().unwrap()),
        fixture(&format!("programs/{name}.dll")),
    ];
    command.extend(arguments.split_whitespace().map(str::to_owned));
    command
}

fn library(name: &str) -> String {
    format!("{DLL_PREFIX}{name}{DLL_SUFFIX}")
}

/// The folder of the newest patch of a version, in a folder of its installation.
fn newest_of(major: u32, folder: &str) -> PathBuf {
    let versions = fs::read_dir(fixture(&format!("dotnet{major}/{folder}"))).unwrap();
    let with_patch = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        let name = text(entry.file_name());
        let patch: u32 = name.strip_prefix(&format!("{major}.0."))?.parse().ok()?;
        Some((patch, entry.path()))
    };
    versions.filter_map(with_patch).max().unwrap().1
}

fn newest(folder: &str) -> PathBuf {
    newest_of(10, folder)
}

fn ryujit() -> String {
    text(newest("shared/Microsoft.NETCore.App").join(library("clrjit")))
}

#[derive(Debug)]
struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes| String::from_utf8_lossy(bytes).replace("\r\n", "\n");
        Ran {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    fn expect(self, status: i32) -> Ran {
        assert_eq!(self.status, status, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{self:?}"))
    }

    #[track_caller]
    fn refused(self, parts: &[&str]) {
        has(&self.expect(2).stderr, parts);
    }
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// A folder to work in, whose name has what a careless program would trip over. It is also the home
/// folder, so no .NET is installed unless a test says so.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Desk {
        Desk(
            tempfile::Builder::new()
                .prefix("spmi (ü) ")
                .tempdir()
                .unwrap(),
        )
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a command without spmi.
    fn plain(&self, words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&words[0]);
        for (name, _) in env::vars().filter(|(name, _)| name.starts_with("DOTNET_")) {
            if !KEPT_SETTINGS.contains(&name.as_str()) {
                command.env_remove(name);
            }
        }
        for name in ["HOME", "USERPROFILE", "XDG_CACHE_HOME"] {
            command.env(name, self.0.path());
        }
        command.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
        command.args(&words[1..]).current_dir(self.0.path());
        command
    }

    /// `flags` are split at spaces; `more` are passed as they are.
    fn command(&self, flags: &str, more: &[impl AsRef<OsStr>]) -> Command {
        let mut command = self.plain(&[kit::built(&format!("spmi{EXE_SUFFIX}"))]);
        command.args(flags.split_whitespace()).args(more);
        command
    }

    fn with(&self, flags: &str, more: &[impl AsRef<OsStr>]) -> Ran {
        run(&mut self.command(flags, more))
    }

    fn spmi(&self, flags: &str) -> Ran {
        self.with(flags, &[""; 0])
    }

    fn list(&self, flags: &str) -> Vec<Value> {
        let rows = self
            .spmi(&format!("list --json - {flags}"))
            .expect(0)
            .json();
        rows.as_array().unwrap().clone()
    }

    /// Replays on `jit`, which must give the live output for every context. Gives how many there are.
    #[track_caller]
    fn verify(&self, collection: &str, jit: &str) -> u64 {
        verified(&mut self.command(&format!("replay --verify --json - -c {collection}"), &[jit]))
    }

    /// RyuJIT's own listings from an untiered run, by method, and what the run printed.
    fn listings(&self, command: &mut Command) -> (BTreeMap<String, String>, String) {
        let settings = [
            ("JitDisasm", "*"),
            ("JitDisasmDiffable", "1"),
            ("JitStdOutFile", "listings.txt"),
            ("TieredCompilation", "0"),
            ("ReadyToRun", "0"),
        ];
        let ran =
            run(command.envs(settings.map(|(name, value)| (format!("DOTNET_{name}"), value))))
                .expect(0);
        let file = self.path("listings.txt");
        let all = String::from_utf8_lossy(&fs::read(&file).unwrap()).replace('\r', "");
        fs::remove_file(file).unwrap();
        let listings = all.split("; Assembly listing for method ").skip(1);
        // Two threads that print at once garble both listings.
        let is_whole = |listing: &&str| {
            ["; Total bytes of code", "G_M000_IG01:"]
                .iter()
                .all(|it| listing.matches(it).count() == 1)
        };
        let split = listings
            .filter(is_whole)
            .filter_map(|listing| listing.split_once(" (FullOpts)\n"));
        (
            split
                .map(|(name, code)| (name.to_owned(), code.to_owned()))
                .collect(),
            ran.stdout,
        )
    }
}

#[track_caller]
fn verified(replay: &mut Command) -> u64 {
    let side = run(replay).expect(0).json();
    assert_eq!(side["same_as_live"], side["contexts"], "{side:#}");
    assert_eq!(side["borrowed"], 0, "{side:#}");
    side["contexts"].as_u64().unwrap()
}
