//! Runs a .NET program on RyuJIT or on jit-core, and learns what jit-core made of its methods.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::bundle::Bundle;

const ALT_JIT: &str = "libjitcore.so";
/// Far more than any run needs. A loop that cannot be interrupted hangs the collector, and so the
/// program.
const TIMEOUT: Duration = Duration::from_secs(600);

pub enum Platform {
    /// The SDK's runtime, under this `spmi run`.
    X64 { spmi: PathBuf },
    /// An arm64 runtime under qemu, with this arm64 build of jit-core as its AltJit.
    Arm64 { runtime: Arm64Runtime, jit: PathBuf },
}

pub enum Arm64Runtime {
    /// A copy of an install, with jit-core beside its `libcoreclr.so`.
    Install(tempfile::TempDir),
    Bundle(Bundle),
}

/// What jit-core did.
#[derive(Debug, Default)]
pub struct Counts {
    pub compiled: u64,
    /// The failures, and the reasons for declining.
    pub problems: BTreeMap<String, u64>,
}

pub struct Run {
    pub output: String,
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
        let (copy, framework) = (tempfile::tempdir()?, "shared/Microsoft.NETCore.App");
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
    fn command(&self, program: &Path, on_core: bool, dir: &Path) -> Result<Command> {
        let (runtime, jit) = match self {
            Platform::X64 { .. } if !on_core => return Ok(spmi_testkit::dotnet(program)),
            Platform::X64 { spmi } => {
                let mut command = spmi_testkit::command(spmi);
                command
                    .args(["run", "--json"])
                    .arg(dir.join("counts"))
                    .arg("--")
                    .arg(spmi_testkit::dotnet_path())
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
        if on_core {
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
                    false => *counts.problems.entry(line.to_owned()).or_default() += 1,
                }
            }
            return Ok(counts);
        }
        let json: serde_json::Value = serde_json::from_str(text)?;
        let number = |value: &serde_json::Value| value.as_u64().context("a count in spmi's result");
        counts.compiled = number(&json["compiled"])?;
        for (reason, count) in json["declined"]
            .as_object()
            .context("the declined methods")?
        {
            counts
                .problems
                .insert(format!("declined: {reason}"), number(count)?);
        }
        counts.problems.extend(
            Some(("failed".to_owned(), number(&json["failed"])?)).filter(|failed| failed.1 > 0),
        );
        Ok(counts)
    }

    pub fn run(
        &self,
        program: &Path,
        args: &[String],
        settings: &[(&str, &str)],
        on_core: bool,
    ) -> Result<Run> {
        let dir = tempfile::tempdir()?;
        let mut command = self.command(program, on_core, dir.path())?;
        command.env("CHECK_STRICT", if on_core { "1" } else { "0" });
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| dir.path().join(name));
        command
            .args(args)
            .envs(settings.iter().copied())
            .stdout(File::create(&stdout)?)
            .stderr(File::create(&stderr)?);
        let mut child = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let start = Instant::now();
        while child.try_wait()?.is_none() && start.elapsed() < TIMEOUT {
            std::thread::sleep(Duration::from_millis(20));
        }
        let hung = child.try_wait()?.is_none();
        child.kill()?;
        let (status, errors) = (child.wait()?, fs::read_to_string(stderr)?);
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
            output: fs::read_to_string(stdout)?,
            trouble,
            counts: counts.unwrap_or_default(),
        })
    }
}
