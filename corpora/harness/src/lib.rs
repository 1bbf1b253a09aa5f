//! Holds jit-core to RyuJIT: a program must print the same on both, in every [`Mode`], with no
//! method declined but the framework's own AVX-512 and SVE intrinsics.
//!
//! The programs are the self-checking ones of `corpora/checks`, and those that [`generator`] makes.

mod bundle;
pub mod generator;
pub mod platform;
pub mod sizes;

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use self::platform::{Arm64Runtime, Platform};

/// How the runtime uses its JIT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Unoptimised code only.
    Tier0,
    /// Optimised code only.
    Optimised,
    /// Instrumented code, on-stack replacement and profile-guided code, all reached early.
    Tiered,
    /// Unoptimised, with a tiny nursery and a thread that forces compacting collections.
    Tier0Collecting,
    /// Optimised, with the same.
    OptimisedCollecting,
}

impl Mode {
    fn settings<'a>(self) -> Vec<(&'a str, &'a str)> {
        let mut settings = match self {
            Mode::Tier0 | Mode::Tier0Collecting => vec![
                ("DOTNET_TieredCompilation", "1"),
                ("DOTNET_TC_CallCounting", "0"),
                ("DOTNET_TieredPGO", "0"),
                ("DOTNET_OSR_HitLimit", "7FFFFFFF"),
            ],
            Mode::Optimised | Mode::OptimisedCollecting => vec![("DOTNET_TieredCompilation", "0")],
            Mode::Tiered => vec![
                ("DOTNET_TieredCompilation", "1"),
                ("DOTNET_TieredPGO", "1"),
                ("DOTNET_TC_CallCountingDelayMs", "0"),
                ("DOTNET_TC_CallCountThreshold", "2"),
                ("DOTNET_TC_OnStackReplacement_InitialCounter", "2"),
                ("DOTNET_OSR_HitLimit", "1"),
                ("CHECK_ROUNDS", "7"),
            ],
        };
        if matches!(self, Mode::Tier0Collecting | Mode::OptimisedCollecting) {
            settings.extend([
                ("DOTNET_GCgen0size", "10000"),
                ("DOTNET_gcForceCompact", "1"),
                ("CHECK_COLLECT", "1"),
                ("CHECK_ROUNDS", "2"),
            ]);
        }
        settings
    }
}

/// A program whose lines each start with the name of a case.
pub struct Subject {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// RyuJIT's.
    expected: String,
    /// The cases that need more than a trimmed framework has, with what they printed.
    pub unrunnable: Vec<String>,
}

fn case_of(line: &str) -> &str {
    line.split(' ').next().unwrap_or(line)
}

/// Compiles against the runtime's own assemblies if a trimmed framework is to run it, which has no
/// facades.
fn compile(platform: &Platform, name: &str, sources: &[PathBuf]) -> PathBuf {
    let trimmed = matches!(
        platform,
        Platform::Arm64 {
            runtime: Arm64Runtime::Bundle(_),
            ..
        }
    );
    spmi_testkit::compile(name, sources, if trimmed { &["--no-facades"] } else { &[] })
}

impl Subject {
    /// The C# programs of `corpora/checks`: the given areas and cases, or all.
    pub fn checks(platform: &Platform, args: &[String]) -> Result<Subject> {
        let folder = fs::read_dir(spmi_testkit::repository().join("corpora/checks"))?;
        let mut sources: Vec<PathBuf> = folder
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<_>>()?;
        sources.retain(|path| path.extension().is_some_and(|extension| extension == "cs"));
        sources.sort();
        let mut subject = Subject::new(platform, compile(platform, "checks", &sources), args)?;
        if !subject.unrunnable.is_empty() {
            subject.args = subject
                .expected
                .lines()
                .map(|line| case_of(line).to_owned())
                .collect();
        }
        Ok(subject)
    }

    /// The F# program, or none if the framework is too trimmed for F#'s library.
    pub fn tail_calls(platform: &Platform) -> Result<Option<Subject>> {
        if matches!(
            platform,
            Platform::Arm64 {
                runtime: Arm64Runtime::Bundle(_),
                ..
            }
        ) {
            return Ok(None);
        }
        Subject::new(
            platform,
            spmi_testkit::compile("tail-calls", &["corpora/checks/TailCalls.fs"], &[]),
            &[],
        )
        .map(Some)
    }

    pub fn generated(platform: &Platform, seeds: Range<u64>) -> Result<Subject> {
        let text = generator::assembly(seeds);
        let write =
            |dir: &Path| fs::write(dir.join("Generated.cs"), &text).expect("a writable folder");
        let source = spmi_testkit::cached("generated-source", &[text.as_bytes()], write)
            .join("Generated.cs");
        Subject::new(platform, compile(platform, "generated", &[source]), &[])
    }

    /// RyuJIT's unoptimised code is the reference, as the least likely to be wrong.
    fn new(platform: &Platform, program: PathBuf, args: &[String]) -> Result<Subject> {
        let run = platform.run(&program, args, &Mode::Tier0.settings(), false)?;
        let is_missing = |line: &&str| {
            ["Missing", "TypeLoad", "FileNotFound"]
                .iter()
                .any(|word| line.contains(word))
        };
        let unrunnable: Vec<String> = run
            .output
            .lines()
            .filter(is_missing)
            .map(str::to_owned)
            .collect();
        let trimmed = matches!(
            platform,
            Platform::Arm64 {
                runtime: Arm64Runtime::Bundle(_),
                ..
            }
        );
        if run.output.is_empty()
            || run.output.contains("FAILED")
            || !trimmed && (run.trouble.is_some() || !unrunnable.is_empty())
        {
            bail!(
                "{} fails on RyuJIT: {}\n{}",
                program.display(),
                run.trouble.unwrap_or_default(),
                run.output
            );
        }
        let expected = run
            .output
            .lines()
            .filter(|line| !is_missing(line))
            .flat_map(|line| [line, "\n"])
            .collect();
        Ok(Subject {
            program,
            args: args.to_vec(),
            expected,
            unrunnable,
        })
    }

    pub fn cases(&self) -> usize {
        self.expected.lines().count()
    }

    /// Runs it on jit-core, and returns how many methods that compiled.
    pub fn check(&self, platform: &Platform, mode: Mode) -> Result<u64> {
        let run = platform.run(&self.program, &self.args, &mode.settings(), true)?;
        let skipped: BTreeSet<&str> = self.unrunnable.iter().map(|line| case_of(line)).collect();
        let actual: BTreeSet<&str> = run
            .output
            .lines()
            .filter(|line| !skipped.contains(case_of(line)))
            .collect();
        let expected: BTreeSet<&str> = self.expected.lines().collect();
        let mut problems: Vec<String> = actual
            .difference(&expected)
            .map(|line| format!("jit-core: {line}"))
            .collect();
        problems.extend(
            self.expected
                .lines()
                .filter(|line| !actual.contains(line))
                .take(10)
                .map(|line| format!("RyuJIT:   {line}")),
        );
        let may_decline = self.args.iter().any(|case| case.starts_with("Hardware"));
        let unexpected = run.counts.problems.iter().filter(|it| {
            !(it.0.ends_with(": AVX-512 or SVE intrinsic")
                || may_decline && it.0.ends_with(": hardware intrinsic"))
        });
        problems.extend(unexpected.map(|(problem, count)| format!("{count} × {problem}")));
        problems.extend(run.trouble);
        problems.extend((run.counts.compiled == 0).then(|| "jit-core compiled nothing".to_owned()));
        if !problems.is_empty() {
            let settings: String = mode
                .settings()
                .iter()
                .map(|(name, value)| format!("{name}={value} "))
                .collect();
            bail!(
                "{mode:?}: {settings}{}\n{}",
                self.program.display(),
                problems.join("\n")
            );
        }
        Ok(run.counts.compiled)
    }
}
