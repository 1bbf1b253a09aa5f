//! Real .NET for tests: runtimes, the SDK's compilers and the workloads of `corpora/`.
//!
//! The scripts in `scripts/` and `corpora/` do the work, so that tests and benchmarks run the same
//! things. Every function panics with the cause when it cannot deliver: a missing .NET fails a
//! test, it never skips one.

pub mod marked;

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the crate is inside the workspace")
}

/// The folder with this build's binaries, such as `target/debug`.
fn profile_dir() -> PathBuf {
    let mut dir = std::env::current_exe().expect("the test's own path");
    dir.pop();
    if dir.ends_with("deps") || dir.ends_with("examples") {
        dir.pop();
    }
    dir
}

/// A file that `cargo build --workspace` made, such as `libjitcore.so`.
pub fn built(name: &str) -> PathBuf {
    let path = profile_dir().join(name);
    assert!(
        path.exists(),
        "{} is missing: run `cargo build --workspace`, or use scripts/test",
        path.display()
    );
    path
}

/// The folder of a tool that `scripts/setup` knows by this name, installed first if need be.
pub fn tool(name: &str) -> PathBuf {
    let path = repository().join(".tools").join(name);
    if !path.is_dir() {
        stdout_of(Command::new(repository().join("scripts/setup")).arg(name));
    }
    path.canonicalize().expect("scripts/setup made the folder")
}

/// The `dotnet` of the .NET 10 SDK.
pub fn dotnet_path() -> PathBuf {
    tool("dotnet").join("dotnet")
}

/// The folder with the assemblies of the SDK's C# compiler.
pub fn roslyn() -> PathBuf {
    let script = "source scripts/env.sh && use_dotnet && printf %s \"$sdk/Roslyn/bincore\"";
    let mut shell = command("bash");
    stdout_of(shell.args(["-c", script]).current_dir(repository())).into()
}

/// The RyuJIT of a runtime version, such as `10.0.12`.
pub fn ryujit(version: &str) -> PathBuf {
    tool(&format!("runtime-{version}")).join(format!(
        "shared/Microsoft.NETCore.App/{version}/libclrjit.so"
    ))
}

/// A command whose .NET children see the SDK, send no telemetry, and inherit no runtime setting
/// from the developer.
pub fn command(program: impl Into<OsString>) -> Command {
    let mut command = Command::new(program.into());
    for (name, _) in std::env::vars_os() {
        if ["DOTNET_", "COMPlus_"]
            .iter()
            .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        {
            command.env_remove(name);
        }
    }
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(
        [tool("dotnet")]
            .into_iter()
            .chain(std::env::split_paths(&inherited)),
    );
    command
        .env("DOTNET_ROOT", tool("dotnet"))
        .env("PATH", path.expect("a usable PATH"))
        .envs([
            ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
            ("DOTNET_NOLOGO", "1"),
            ("DOTNET_LTTNG", "0"),
            ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
            ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
            ("POWERSHELL_UPDATECHECK", "Off"),
        ]);
    command
}

/// `dotnet PROGRAM`, ready for more arguments and settings.
pub fn dotnet(program: &Path) -> Command {
    let mut command = command(dotnet_path());
    command.arg(program);
    command
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{command:?} ended with {}\n{stdout}\n{stderr}",
        output.status
    );
    stdout
}

/// A folder under `target/` that `fill` makes once for each `key`, however many tests and processes
/// ask for it.
pub fn cached(name: &str, key: &[&[u8]], fill: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = blake3::Hasher::new();
    for part in key {
        hasher.update(blake3::hash(part).as_bytes());
    }
    let cache = profile_dir().join("testkit");
    let stem = format!("{name}-{}", &hasher.finalize().to_hex()[..16]);
    let dir = cache.join(&stem);
    fs::create_dir_all(&cache).expect("a writable target folder");
    let lock = File::create(cache.join(format!("{stem}.lock"))).expect("a writable target folder");
    lock.lock().expect("a file lock");
    let finished = dir.join(".finished");
    if !finished.exists() {
        if dir.exists() {
            fs::remove_dir_all(&dir).expect("an unfinished folder can be removed");
        }
        fs::create_dir(&dir).expect("a writable target folder");
        fill(&dir);
        File::create(finished).expect("a writable target folder");
    }
    dir
}

/// Compiles C# or F# files, absolute or relative to the checkout, to `NAME.dll` with a
/// runtimeconfig beside it. The code is optimised and may be unsafe; `flags` go to the compiler
/// after that.
pub fn compile(name: &str, sources: &[impl AsRef<Path>], flags: &[&str]) -> PathBuf {
    let script = repository().join("corpora/compile");
    let sources: Vec<PathBuf> = sources
        .iter()
        .map(|source| repository().join(source))
        .collect();
    let read = |path: &PathBuf| {
        fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    };
    let mut key: Vec<Vec<u8>> = sources.iter().chain([&script]).map(read).collect();
    key.extend([
        flags.join("\0").into_bytes(),
        dotnet_path().into_os_string().into_encoded_bytes(),
    ]);
    let program = format!("{name}.dll");
    let dir = cached(
        name,
        &key.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        |dir| {
            stdout_of(
                command(&script)
                    .arg(dir.join(&program))
                    .args(&sources)
                    .args(flags),
            );
        },
    );
    dir.join(program)
}

/// [`compile`] for source text. The file name, such as `Loop.cs` or `Loop.fs`, gives the language
/// and the program's name.
pub fn compile_text(file_name: &str, text: &str, flags: &[&str]) -> PathBuf {
    let dir = cached(file_name, &[text.as_bytes()], |dir| {
        fs::write(dir.join(file_name), text).expect("a new file")
    });
    let (name, _) = file_name
        .rsplit_once('.')
        .expect("a file name with an extension");
    compile(name, &[dir.join(file_name)], flags)
}

/// A workload of `corpora/workloads`, with its input prepared.
pub struct Workload {
    /// The program and its arguments. They work from any folder.
    pub argv: Vec<String>,
    dir: PathBuf,
}

impl Workload {
    /// Prepares `shop`, `csc`, `fsc`, `msbuild` or `pwsh` in `dir`.
    pub fn prepare(name: &str, dir: &Path) -> Self {
        let argv = stdout_of(
            command(repository().join("corpora/run"))
                .args(["--print", name])
                .arg(dir),
        );
        Self {
            argv: argv.lines().map(str::to_owned).collect(),
            dir: dir.to_owned(),
        }
    }

    /// The command that runs it on its own.
    pub fn command(&self) -> Command {
        let mut command = command(&self.argv[0]);
        command.args(&self.argv[1..]);
        command
    }

    /// Removes the files that the last run wrote, and returns their names and contents in order.
    pub fn take_output(&self) -> Vec<(OsString, Vec<u8>)> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.dir.join("output")).expect("the output folder") {
            let entry = entry.expect("a readable folder");
            files.push((
                entry.file_name(),
                fs::read(entry.path()).expect("a readable file"),
            ));
            fs::remove_file(entry.path()).expect("a removable file");
        }
        files.sort();
        files
    }
}

/// The small program of `corpora/workloads/shop`, compiled once for all tests.
pub fn shop() -> PathBuf {
    compile("shop", &["corpora/workloads/shop/Shop.cs"], &[])
}

/// Runs a file of `diffs/page/tests` in Chromium, on the pages in a folder. It needs Node.js, and
/// `npm ci` in `diffs/page`.
#[track_caller]
pub fn test_in_browser(file: &str, pages: &Path) {
    let tests = repository().join("diffs/page/tests").join(file);
    let mut node = Command::new("node");
    node.args(["--test", "--test-reporter=spec"]).arg(tests);
    print!("{}", stdout_of(node.env("PAGES", pages)));
}
