//! A folder to run `spmi` in, and the recordings that the tests share.

use serde_json::Value;
use spmi_testkit::{built, command, compile_text, dotnet_path, repository, ryujit, shop, tool};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use tempfile::TempDir;

pub const NO_PROMOTION: &str = "live,JitEnablePhysicalPromotion=0";

/// The shop without ReadyToRun, with RyuJIT less physical promotion and jit-core as shadows.
pub static UNTIERED: LazyLock<String> =
    LazyLock::new(|| record("untiered", &["--no-r2r", "--also", NO_PROMOTION]));

/// The shop with dynamic PGO.
pub static TIERED: LazyLock<String> = LazyLock::new(|| {
    record(
        "tiered",
        &[
            "--no-r2r",
            "--tiering",
            "on",
            "--only-live",
            "--also",
            "core",
            "--also",
            "live,JitDisablePGO=1",
        ],
    )
});

fn record(name: &str, flags: &[&str]) -> String {
    let path = format!("{}/reports-{name}.spmi", env!("CARGO_TARGET_TMPDIR"));
    let [dotnet, program] = shop_command();
    Sandbox::new()
        .run(
            &[
                &["collect", "--force", "-o", &path],
                flags,
                &["--", &dotnet, &program],
            ]
            .concat(),
        )
        .expect(0);
    path
}

pub fn shop_command() -> [String; 2] {
    [dotnet_path(), shop()].map(|path| path.display().to_string())
}

/// The text of a program of `corpora/inspected`.
pub fn inspected(file: &str) -> String {
    fs::read_to_string(repository().join("corpora/inspected").join(file)).unwrap()
}

/// The number of the line that has this text.
pub fn line_of(source: &str, text: &str) -> usize {
    1 + source.lines().position(|it| it.contains(text)).unwrap()
}

/// `Orders.cs` with each text replaced by its partner, and that built with a PDB.
pub fn orders(edits: &[(&str, &str)]) -> (String, PathBuf) {
    let mut source = inspected("Orders.cs");
    for (old, new) in edits {
        assert!(source.contains(old), "{old}");
        source = source.replace(old, new);
    }
    let program = compile_text("Orders.cs", &source, &["-debug:portable", "--net8"]);
    (source, program)
}

/// The `dotnet` of version 8, 9 or 10.
pub fn dotnet_of(major: u32) -> PathBuf {
    match major {
        10 => dotnet_path(),
        _ => tool(&format!("dotnet{major}")).join("dotnet"),
    }
}

/// RyuJIT 10.0.0 inside the JIT that changes one thing.
pub fn tampered(change: &str) -> String {
    format!(
        "{},TamperJit={},Tamper={change}",
        built("libtamper_jit.so").display(),
        ryujit("10.0.0").display()
    )
}

/// An empty folder, with a cache of its own.
pub struct Sandbox(TempDir);

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Expects status 2, and a message with this in it.
    #[track_caller]
    pub fn refuses(self, message: &str) {
        let stderr = self.expect(2).stderr;
        assert!(stderr.contains(message), "{stderr}");
    }
}

impl Sandbox {
    pub fn new() -> Self {
        Self(
            tempfile::Builder::new()
                .prefix("spmi é ")
                .tempdir()
                .unwrap(),
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = command(program);
        command
            .current_dir(self.0.path())
            .env("XDG_CACHE_HOME", self.path("cache"));
        command
    }

    pub fn finish(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran {
            status: output.status.code().expect("no signal"),
            stdout,
            stderr,
        }
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Self::finish(self.command(env!("CARGO_BIN_EXE_spmi")).args(args))
    }

    /// Records a program on a version of .NET, with no shadows unless the flags name some.
    #[track_caller]
    pub fn collect(&self, flags: &str, major: u32, program: &Path, args: &[&str]) -> Ran {
        let mut command = self.command(env!("CARGO_BIN_EXE_spmi"));
        command.args(["collect", "--force", "--only-live"]);
        command.args(flags.split(' ')).arg("--");
        command.arg(dotnet_of(major)).arg(program).args(args);
        Self::finish(&mut command).expect(0)
    }

    /// What a command prints for `--json -`.
    #[track_caller]
    pub fn json(&self, status: i32, args: &[&str]) -> Value {
        let ran = self
            .run(&[&args[..1], &["--json", "-"], &args[1..]].concat())
            .expect(status);
        serde_json::from_str(&ran.stdout).unwrap()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The files of a report, by name.
    pub fn report(&self, folder: &str) -> BTreeMap<PathBuf, String> {
        let listings = ["base", "diff"].into_iter().flat_map(|side| {
            fs::read_dir(self.path(folder).join(side))
                .unwrap()
                .map(move |entry| Path::new(side).join(entry.unwrap().file_name()))
        });
        let names = listings.chain(["summary.md", "report.html", "details.csv"].map(PathBuf::from));
        names
            .map(|name| {
                (
                    name.clone(),
                    fs::read_to_string(self.path(folder).join(name)).unwrap(),
                )
            })
            .collect()
    }
}

pub fn list(value: &Value) -> &Vec<Value> {
    value.as_array().unwrap()
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
