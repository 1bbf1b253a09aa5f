//! Runs a .NET program on RyuJIT or on the JIT under test, and learns what that made of its methods.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::bundle::Bundle;
use crate::mode::Settings;

const ALT_JIT: &str = "libjitcore.so";
/// Far more than any run needs. A loop that cannot be interrupted hangs the collector, and so the
/// program.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Not the SDK's own. On 10.0.0 an exception can pass a `catch` by, if it comes from a `finally`
/// that was called from inside another handler. A JIT that inlines the `finally` would then differ.
pub const X64_RUNTIME: &str = "runtime-10.0.12";

pub fn dotnet() -> PathBuf {
    spmi_testkit::tool(X64_RUNTIME).join("dotnet")
}

pub enum Platform {
    /// [`X64_RUNTIME`], under this `spmi run` with this `--jit`.
    X64 { spmi: PathBuf, jit: String },
    /// An arm64 runtime under qemu, with this arm64 build of jit-core as its AltJit.
    Arm64 { runtime: Arm64Runtime, jit: PathBuf },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Jit {
    /// The runtime's own RyuJIT.
    Reference,
    Tested,
}

pub enum Arm64Runtime {
    /// A copy of an install, with jit-core beside its `libcoreclr.so`.
    Install(tempfile::TempDir),
    Bundle(Bundle),
}

/// What the JIT under test did.
#[derive(Debug, Default)]
pub struct Counts {
    pub compiled: u64,
    /// A line for each method that it declined or failed on, which ends with the reason.
    pub problems: Vec<String>,
}

pub struct Run {
    pub output: String,
    /// As a shell would give it.
    pub status: i32,
    /// The exit status and the standard error, unless it succeeded.
    pub trouble: Option<String>,
    pub counts: Counts,
}

impl Arm64Runtime {
    /// `path` is a .NET install or a self-contained single-file application. Neither is changed.
    pub fn open(path: &Path, jit: &Path) -> Result<Arm64Runtime> {
        if !path.is_dir() {
            return Ok(Arm64Runtime::Bundle(
                Bundle::read(path).with_context(|| path.display().to_string())?,
            ));
        }
        let copy = tempfile::tempdir()?;
        let framework = "shared/Microsoft.NETCore.App";
        let parts = ["dotnet", "host", framework];
        if !Command::new("cp")
            .args(["-RL", "--parents"])
            .args(parts)
            .arg(copy.path())
            .current_dir(path)
            .status()?
            .success()
        {
            bail!(
                "{} is not a .NET install: it needs {}",
                path.display(),
                parts.join(", ")
            );
        }
        for version in fs::read_dir(copy.path().join(framework))? {
            fs::copy(jit, version?.path().join(ALT_JIT))?;
        }
        Ok(Arm64Runtime::Install(copy))
    }
}

impl Platform {
    /// Whether the framework has only what one application needed.
    pub fn is_trimmed(&self) -> bool {
        matches!(
            self,
            Platform::Arm64 {
                runtime: Arm64Runtime::Bundle(_),
                ..
            }
        )
    }

    /// For compiling a program that is to run here.
    pub fn compiler_flags(&self) -> &'static [&'static str] {
        if self.is_trimmed() {
            &["--no-facades"]
        } else {
            &[]
        }
    }

    /// The file of the JIT under test.
    pub fn library(&self) -> PathBuf {
        match self {
            Platform::X64 { spmi, jit } if jit == "core" => spmi.with_file_name(ALT_JIT),
            Platform::X64 { jit, .. } => jit.into(),
            Platform::Arm64 { jit, .. } => jit.clone(),
        }
    }

    /// Those that `JitSkipPasses` can turn off. Only a library for this machine can be asked.
    pub fn optional_passes(&self) -> Result<Vec<String>> {
        match self {
            Platform::X64 { .. } if self.library().is_file() => {
                jit_host::optional_passes(&self.library())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The command that tests this JIT here.
    pub fn script(&self) -> String {
        match self {
            Platform::X64 { jit, .. } if jit == "core" => "scripts/fuzz".to_owned(),
            Platform::X64 { jit, .. } => format!("scripts/fuzz --jit {jit}"),
            Platform::Arm64 { .. } => "scripts/test-arm64".to_owned(),
        }
    }

    fn command(&self, program: &Path, is_tested: bool, dir: &Path) -> Result<Command> {
        let (runtime, jit) = match self {
            Platform::X64 { .. } if !is_tested => {
                let mut command = spmi_testkit::command(dotnet());
                command.arg(program);
                return Ok(command);
            }
            Platform::X64 { spmi, jit } => {
                let mut command = spmi_testkit::command(spmi);
                command
                    .args(["run", "--jit", jit, "--json"])
                    .arg(dir.join("counts"))
                    .arg("--")
                    .arg(dotnet())
                    .arg(program);
                return Ok(command);
            }
            Platform::Arm64 { runtime, jit } => (runtime, jit),
        };
        let mut command = spmi_testkit::command("qemu-aarch64");
        if std::env::var_os("QEMU_LD_PREFIX").is_none() {
            command.env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu");
        }
        // qemu keeps a record for every page of address space, and retranslates code that is mapped
        // twice.
        command
            .env("DOTNET_GCHeapHardLimit", "40000000")
            .env("DOTNET_EnableWriteXorExecute", "0");
        if is_tested {
            command
                .env("DOTNET_AltJit", "*")
                .env("DOTNET_AltJitName", ALT_JIT)
                .env("DOTNET_JitCoreLog", dir.join("counts"));
        }
        match runtime {
            Arm64Runtime::Install(root) => _ = command.arg(root.path().join("dotnet")).arg(program),
            Arm64Runtime::Bundle(bundle) => {
                bundle.write(&dir.join("program"), fs::read(program)?)?;
                fs::copy(jit, dir.join(ALT_JIT))?;
                command.arg(dir.join("program"));
            }
        }
        Ok(command)
    }

    fn counts(&self, text: &str) -> Result<Counts> {
        let mut counts = Counts::default();
        if let Platform::Arm64 { .. } = self {
            for line in text.lines() {
                match line.starts_with("compiled ") {
                    true => counts.compiled += 1,
                    false => counts.problems.push(line.to_owned()),
                }
            }
            return Ok(counts);
        }
        let json: serde_json::Value = serde_json::from_str(text)?;
        counts.compiled = json["compiled"].as_u64().context("spmi's count")?;
        for (list, verb) in [("declined_methods", "declined"), ("failures", "failed")] {
            for offer in json[list].as_array().context("spmi's list of methods")? {
                let text = |field: &str| offer[field].as_str().unwrap_or_default();
                let problem = format!("{verb} {}: {}", text("method"), text("detail"));
                counts.problems.push(problem);
            }
        }
        Ok(counts)
    }

    pub fn run(
        &self,
        program: &Path,
        args: &[String],
        settings: &Settings,
        jit: Jit,
    ) -> Result<Run> {
        let is_tested = jit == Jit::Tested;
        let dir = tempfile::tempdir()?;
        let mut command = self.command(program, is_tested, dir.path())?;
        command.env("CHECK_STRICT", if is_tested { "1" } else { "0" });
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| dir.path().join(name));
        command
            .args(args)
            .envs(settings.iter().cloned())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?);
        let mut child = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let start = Instant::now();
        while child.try_wait()?.is_none() && start.elapsed() < TIMEOUT {
            std::thread::sleep(Duration::from_millis(5));
        }
        let hung = child.try_wait()?.is_none();
        child.kill()?;
        let status = child.wait()?;
        let errors = read_lossy(&stderr)?;
        let trouble = (!status.success()).then(|| {
            format!(
                "{}\n{errors}",
                if hung {
                    "hung".into()
                } else {
                    status.to_string()
                }
            )
        });
        let counts = fs::read_to_string(dir.path().join("counts"))
            .ok()
            .map(|text| self.counts(&text))
            .transpose()?;
        Ok(Run {
            output: read_lossy(&stdout)?,
            status: (status.code()).unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
            trouble,
            counts: counts.unwrap_or_default(),
        })
    }
}

/// Wrong code can print anything.
fn read_lossy(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}
