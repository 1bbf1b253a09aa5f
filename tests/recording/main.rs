//! `spmi` against the real runtime: recording, replaying, and keeping collections.

mod bad_input;
mod bench;
mod bisect;
mod collections;
mod compare;
mod damage;
mod faults;
mod fidelity;
mod formats;
mod hostile;
mod later_jits;
mod learning;
mod panics;
mod processes;
mod run;

use serde_json::Value;
use spmi_testkit as kit;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// `corpora/recording/Scenarios.cs`, built.
fn scenarios() -> String {
    let folder = kit::repository().join("corpora/recording");
    let sources = ["build", "Scenarios.cs", "Lazy.cs", "Missing.cs"]
        .map(|name| fs::read(folder.join(name)).unwrap());
    let built = kit::cached("scenarios", &sources.each_ref().map(Vec::as_slice), |dir| {
        kit::stdout_of(kit::command(folder.join("build")).arg(dir));
    });
    text(built.join("Scenarios.dll"))
}

fn text(path: PathBuf) -> String {
    path.into_os_string().into_string().unwrap()
}

/// The `dotnet` of version 8, 9 or 10.
fn dotnet(major: u32) -> String {
    text(
        kit::tool(&if major == 10 {
            "dotnet".into()
        } else {
            format!("dotnet{major}")
        })
        .join("dotnet"),
    )
}

fn faulty(fault: &str) -> String {
    format!("{},Fault={fault}", kit::built("libfaulty_jit.so").display())
}

/// A JIT that adds 1 to the number 0x5EED1234 wherever the code has it, and is otherwise `inner`.
fn miscompiling(inner: &Path) -> String {
    let wrapper = kit::built("libtamper_jit.so");
    let [wrapper, inner] = [&wrapper, inner].map(Path::display);
    format!("{wrapper},Tamper=constant,TamperJit={inner}")
}

struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran {
            status: output.status.code().unwrap_or(-1),
            stdout,
            stderr,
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
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }

    /// Exit status 2, and one line that has each of these parts.
    #[track_caller]
    fn refused(self, parts: &[&str]) {
        let ran = self.expect(2);
        assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
        parts
            .iter()
            .for_each(|part| assert!(ran.stderr.contains(part), "no `{part}` in: {}", ran.stderr));
    }
}

/// A folder in which `spmi` is run.
struct Desk(tempfile::TempDir);

impl Desk {
    fn new() -> Desk {
        Desk(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// `flags` are split at spaces; `more` are passed as they are.
    fn command(&self, flags: &str, more: &[impl AsRef<OsStr>]) -> Command {
        let mut command = kit::command(env!("CARGO_BIN_EXE_spmi"));
        command
            .current_dir(self.0.path())
            .env("XDG_CACHE_HOME", self.path("cache"))
            .args(flags.split_whitespace())
            .args(more);
        command
    }

    fn with(&self, flags: &str, more: &[&str]) -> Ran {
        // A program that hangs is stopped, so that the test fails instead of hanging too.
        self.command(&flags.replace("collect ", "collect --duration 240 "), more)
            .output()
            .unwrap()
            .into()
    }

    fn spmi(&self, flags: &str) -> Ran {
        self.with(flags, &[])
    }

    /// Records a scenario on .NET 10 with `--only-live`, unless `flags` ask for shadows.
    #[track_caller]
    fn record(&self, flags: &str, scenario: &str) -> Ran {
        self.with(
            &format!("collect --only-live {flags} --"),
            &[
                &[dotnet(10).as_str(), &scenarios()],
                &scenario.split(' ').collect::<Vec<_>>()[..],
            ]
            .concat(),
        )
        .expect(0)
    }

    #[track_caller]
    fn list(&self, flags: &str) -> Vec<Value> {
        self.spmi(&format!("list --json - {flags}"))
            .expect(0)
            .json()
            .as_array()
            .unwrap()
            .clone()
    }

    #[track_caller]
    fn id_of(&self, collection: &str, method: &str) -> String {
        self.list(&format!("-c {collection} --method {method}"))[0]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Replays on the live JIT, which must give the live output for every context. Returns how many
    /// there are.
    #[track_caller]
    fn verify(&self, collection: &str) -> u64 {
        let side = self
            .with("replay live --verify --json - -c", &[collection])
            .expect(0)
            .json();
        assert_eq!(
            (&side["same_as_live"], &side["borrowed"]),
            (&side["contexts"], &0.into()),
            "{side:#}"
        );
        side["contexts"].as_u64().unwrap()
    }
}

fn strings<'a>(rows: impl IntoIterator<Item = &'a Value>, field: &str) -> Vec<String> {
    let mut values: Vec<String> = rows
        .into_iter()
        .map(|row| row[field].as_str().unwrap().to_owned())
        .collect();
    values.sort();
    values
}
