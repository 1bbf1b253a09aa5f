//! The self-checking programs of `corpora/checks`.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::mode::{Mode, Variant};
use crate::platform::{Jit, Platform};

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

impl Subject {
    /// The C# programs: the given areas and cases, or all.
    pub fn checks(platform: &Platform, args: &[String]) -> Result<Subject> {
        let folder = fs::read_dir(spmi_testkit::repository().join("corpora/checks"))?;
        let mut sources: Vec<PathBuf> = folder
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<_>>()?;
        sources.retain(|path| path.extension().is_some_and(|extension| extension == "cs"));
        sources.sort();
        let program = spmi_testkit::compile("checks", &sources, platform.compiler_flags());
        let mut subject = Subject::new(platform, program, args)?;
        if !subject.unrunnable.is_empty() {
            let runnable = subject.expected.lines().map(case_of);
            subject.args = runnable.map(str::to_owned).collect();
        }
        Ok(subject)
    }

    /// The F# program, or none if the framework is too trimmed for F#'s library.
    pub fn tail_calls(platform: &Platform) -> Result<Option<Subject>> {
        if platform.is_trimmed() {
            return Ok(None);
        }
        let program = spmi_testkit::compile("tail-calls", &["corpora/checks/TailCalls.fs"], &[]);
        Subject::new(platform, program, &[]).map(Some)
    }

    /// RyuJIT's unoptimised code is the reference, as the least likely to be wrong.
    fn new(platform: &Platform, program: PathBuf, args: &[String]) -> Result<Subject> {
        let run = platform.run(&program, args, &Mode::Tier0.settings(), Jit::Reference)?;
        let is_missing = |line: &&str| {
            let words = ["Missing", "TypeLoad", "FileNotFound"];
            words.iter().any(|word| line.contains(word))
        };
        let (unrunnable, runnable): (Vec<&str>, Vec<&str>) =
            run.output.lines().partition(is_missing);
        let is_whole = run.trouble.is_none() && unrunnable.is_empty();
        if run.output.is_empty()
            || run.output.contains("FAILED")
            || !is_whole && !platform.is_trimmed()
        {
            let trouble = run.trouble.as_deref().unwrap_or_default();
            bail!(
                "{} fails on RyuJIT: {trouble}\n{}",
                program.display(),
                run.output
            );
        }
        Ok(Subject {
            program,
            args: args.to_vec(),
            expected: runnable.iter().flat_map(|line| [line, "\n"]).collect(),
            unrunnable: unrunnable.into_iter().map(str::to_owned).collect(),
        })
    }

    pub fn cases(&self) -> usize {
        self.expected.lines().count()
    }

    /// Runs it on the JIT under test, and returns how many methods that compiled.
    pub fn check(&self, platform: &Platform, variant: impl Into<Variant>) -> Result<u64> {
        let variant: Variant = variant.into();
        let rounds = variant.mode.rounds() + usize::from(variant.mode.is_collecting());
        let mut settings = variant.settings();
        settings.push(("CHECK_ROUNDS".to_owned(), rounds.to_string()));
        let run = platform.run(&self.program, &self.args, &settings, Jit::Tested)?;

        let skipped: BTreeSet<&str> = self.unrunnable.iter().map(|line| case_of(line)).collect();
        let is_compared = |line: &&str| !skipped.contains(case_of(line));
        let actual: BTreeSet<&str> = run.output.lines().filter(is_compared).collect();
        let expected: BTreeSet<&str> = self.expected.lines().collect();
        let extra = actual.difference(&expected);
        let mut problems: Vec<String> = extra.map(|line| format!("jit-core: {line}")).collect();
        let lacking = self.expected.lines().filter(|line| !actual.contains(line));
        problems.extend(lacking.take(10).map(|line| format!("RyuJIT:   {line}")));

        let may_decline = self.args.iter().any(|case| case.starts_with("Hardware"));
        let is_allowed = |problem: &String| {
            problem.ends_with(": AVX10.2 or SVE intrinsic")
                || may_decline && problem.ends_with(": hardware intrinsic")
        };
        problems.extend(run.counts.problems.into_iter().filter(|it| !is_allowed(it)));
        problems.extend(run.trouble);
        if run.counts.compiled == 0 {
            problems.push("jit-core compiled nothing".to_owned());
        }
        if !problems.is_empty() {
            let settings = settings.iter().map(|(name, it)| format!("{name}={it} "));
            bail!(
                "{variant}: {}{}\n{}",
                settings.collect::<String>(),
                self.program.display(),
                problems.join("\n")
            );
        }
        Ok(run.counts.compiled)
    }
}
