//! What a frame does for others: a profiler's hooks, and the stack cookie.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use spmi_testkit::{command, compile, repository};

use crate::mode::{self, Settings};
use crate::platform::{Jit, Platform};

const ABORTED: i32 = 128 + 6;

/// Untiered, and with the runtime's own thresholds, at which a long loop moves to an OSR method.
fn tierings() -> [Settings; 2] {
    ["0", "1"].map(|tiered| mode::settings(&[("DOTNET_TieredCompilation", tiered)]))
}

fn program(platform: &Platform, name: &str, source: &str) -> PathBuf {
    compile(name, &[source], platform.compiler_flags())
}

/// A real profiler must hear of the same calls, arguments and results as under RyuJIT.
pub fn check_profiler(platform: &Platform) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let library = folder.path().join("libprofiler.so");
    let mut cc = command(match platform {
        Platform::X64 { .. } => "cc",
        Platform::Arm64 { .. } => "aarch64-linux-gnu-gcc",
    });
    cc.args(["-shared", "-fPIC", "-o"]).arg(&library);
    cc.arg(repository().join("corpora/cases/profiler.c"));
    ensure!(cc.status()?.success(), "the profiler does not compile");
    let program = program(platform, "profiled", "corpora/cases/Profiled.cs");
    for mut settings in tierings() {
        settings.extend(mode::settings(&[
            ("CORECLR_ENABLE_PROFILING", "1"),
            ("CORECLR_PROFILER", "{11111111-1111-1111-1111-111111111111}"),
            ("CORECLR_PROFILER_PATH", &library.to_string_lossy()),
            ("LD_LIBRARY_PATH", &folder.path().to_string_lossy()),
        ]));
        let expected = platform.run(&program, &[], &settings, Jit::Reference)?;
        let first_call = "enter 00000010 02\nleave 00000012\n";
        ensure!(
            expected.output.starts_with(first_call),
            "under RyuJIT, the profiler hears:\n{}{}",
            expected.output,
            expected.trouble.unwrap_or_default()
        );
        let run = platform.run(&program, &[], &settings, Jit::Tested)?;
        let counts = &run.counts;
        ensure!(
            counts.compiled > 0 && counts.problems.is_empty(),
            "{counts:?}"
        );
        ensure!(
            run.output == expected.output,
            "the profiler hears:\n{}{}\nand under RyuJIT:\n{}",
            run.output,
            run.trouble.unwrap_or_default(),
            expected.output
        );
    }
    Ok(())
}

/// A method that overruns its buffer must end the process, and one that only fills it must return.
pub fn check_cookie(platform: &Platform) -> Result<()> {
    let program = program(platform, "overrun", "corpora/cases/Overrun.cs");
    for settings in tierings() {
        for method in ["Constant", "Variable", "Inlined", "Looping"] {
            let run = |extra_bytes: &str| {
                let args = [method, extra_bytes].map(str::to_owned);
                platform.run(&program, &args, &settings, Jit::Tested)
            };
            let filled = run("0")?;
            let trouble = filled.trouble.unwrap_or_default();
            ensure!(filled.output == "returned\n", "{method} fails: {trouble}");

            // On x64, the memory of `localloc` is below the other variables.
            let overrun = run(if method == "Variable" { "96" } else { "8" })?;
            let trouble = overrun.trouble.unwrap_or_default();
            // A return to a wrong address would have the runtime print a stack trace.
            let is_the_hosts =
                |line: &str| line.starts_with("spmi: ") || line.starts_with("qemu: ");
            let is_quiet = trouble.lines().skip(1).all(is_the_hosts);
            ensure!(
                overrun.status == ABORTED && is_quiet,
                "{method} goes on after an overrun, with {settings:?}: {trouble}"
            );
        }
    }
    Ok(())
}
