//! Runs compiled programs, many to a process, and learns what became of each.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::fs;

use anyhow::{Result, bail, ensure};

use crate::compiler::{Batch, Program, RUNNER};
use crate::mode::{Mode, Settings, Variant, settings};
use crate::platform::{Jit, Platform, Run, X64_RUNTIME};

/// The status of a process that `Runner.cs` has had ended by SIGPROF.
const OUT_OF_TIME: i32 = 128 + 27;
/// CPU seconds for one call of one program. It takes a small part of that, also when it is
/// slowed by qemu or by a collection at every safepoint.
const SECONDS: &str = "2";
const SLOWED_SECONDS: &str = "30";

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The digest of its effects, for each round.
    Ended(Vec<String>),
    Crashed(String),
    Hung,
    /// The JIT failed on one of its methods, or declined it.
    NotCompiled(String),
    /// It is invalid, or needs more than the framework has.
    Unrunnable(String),
}

impl Outcome {
    /// The reference may have run more rounds.
    pub fn agrees_with(&self, reference: &Outcome) -> bool {
        matches!((self, reference), (Outcome::Ended(own), Outcome::Ended(all)) if all.starts_with(own))
    }
}

/// As the end of a sentence about a program that does not agree with its reference.
impl Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Outcome::Ended(_) => write!(out, "has other effects"),
            Outcome::Crashed(how) => write!(out, "crashes: {how}"),
            Outcome::Hung => write!(out, "hangs"),
            Outcome::NotCompiled(why) => write!(out, "is not compiled: {why}"),
            Outcome::Unrunnable(why) => write!(out, "throws {why}"),
        }
    }
}

pub struct Execution<'a> {
    pub platform: &'a Platform,
    pub jit: Jit,
    pub variant: Variant,
    pub rounds: usize,
}

impl<'a> Execution<'a> {
    pub fn tested(platform: &'a Platform, variant: &Variant) -> Execution<'a> {
        Execution {
            platform,
            jit: Jit::Tested,
            variant: variant.clone(),
            rounds: variant.mode.rounds(),
        }
    }

    /// What this is held to: RyuJIT's unoptimised code, as the least likely to be wrong.
    pub fn reference(&self) -> Execution<'a> {
        self.on_ryujit(match self.variant.mode {
            Mode::Debuggable => Mode::Debuggable,
            _ => Mode::Tier0,
        })
    }

    pub fn on_ryujit(&self, mode: Mode) -> Execution<'a> {
        Execution {
            jit: Jit::Reference,
            variant: mode.into(),
            ..*self
        }
    }

    pub fn settings(&self) -> Settings {
        let is_emulated = matches!(self.platform, Platform::Arm64 { .. });
        let has_traps = self.variant.mode.has_traps();
        let mut all = self.variant.settings();
        all.extend(settings(&[
            ("CHECK_ROUNDS", &self.rounds.to_string()),
            (
                "CHECK_SECONDS",
                if is_emulated || has_traps {
                    SLOWED_SECONDS
                } else {
                    SECONDS
                },
            ),
            // Compiling is much cheaper without the second mapping of each page of code.
            ("DOTNET_EnableWriteXorExecute", "0"),
            ("DOTNET_gcConcurrent", "0"),
        ]));
        if self.variant.mode == Mode::Tiered && !is_emulated {
            all.extend(settings(&[("CHECK_AWAIT_TIERING", "1")]));
        }
        // With regions, the collector leaves full ones where they are. This one has none.
        if (has_traps || self.variant.mode.is_collecting()) && !self.platform.is_trimmed() {
            all.extend(settings(&[("DOTNET_GCName", "libclrgc.so")]));
        }
        all
    }

    /// The JIT that the runtime is given: for traps, one that wraps the JIT under test.
    pub fn outermost(&self) -> Result<Option<Platform>> {
        match self.platform {
            _ if !self.variant.mode.has_traps() => Ok(None),
            Platform::Arm64 { .. } => bail!("the modes with safepoints work on x64 only"),
            Platform::X64 { spmi, .. } => Ok(Some(Platform::X64 {
                spmi: spmi.clone(),
                jit: format!(
                    "{},Tamper=safepoints,TamperJit={}",
                    spmi_testkit::built("libtamper_jit.so").display(),
                    self.platform.library().display()
                ),
            })),
        }
    }

    fn run(&self, programs: &[Program], settings: &Settings) -> Result<Run> {
        let wrapped = self.outermost()?;
        let platform = wrapped.as_ref().unwrap_or(self.platform);
        platform.run(&RUNNER, &arguments(programs), settings, self.jit)
    }

    /// One for each program. After a crash or a hang, another process runs the rest.
    pub fn outcomes(&self, programs: &[Program]) -> Result<Vec<Outcome>> {
        let mut known: HashMap<String, Outcome> = HashMap::new();
        while known.len() < programs.len() {
            let is_left = |program: &&Program| !known.contains_key(&program.class);
            let left: Vec<Program> = programs.iter().filter(is_left).cloned().collect();
            known.extend(self.one_process(&left)?);
        }
        let outcome = |program: &Program| known[&program.class].clone();
        Ok(programs.iter().map(outcome).collect())
    }

    /// Those of a whole batch on RyuJIT. If all its programs end, they are kept in its folder.
    pub fn kept_outcomes(&self, batch: &Batch) -> Result<Vec<Outcome>> {
        if let Platform::Arm64 { .. } = self.platform {
            return self.outcomes(&batch.programs);
        }
        let path = batch
            .folder
            .join(format!("{X64_RUNTIME}-{}.json", self.rounds));
        let kept = fs::read(&path).unwrap_or_default();
        if let Ok(digests) = serde_json::from_slice::<Vec<Vec<String>>>(&kept) {
            return Ok(digests.into_iter().map(Outcome::Ended).collect());
        }
        let outcomes = self.outcomes(&batch.programs)?;
        let digests = outcomes.iter().map(|outcome| match outcome {
            Outcome::Ended(digests) => Some(digests),
            _ => None,
        });
        if let Some(digests) = digests.collect::<Option<Vec<_>>>() {
            fs::write(path, serde_json::to_vec(&digests)?)?;
        }
        Ok(outcomes)
    }

    /// The outcomes that one process settles, which is at least one.
    fn one_process(&self, programs: &[Program]) -> Result<HashMap<String, Outcome>> {
        let run = self.run(programs, &self.settings())?;
        let mut digests: HashMap<&str, Vec<String>> = HashMap::new();
        for (class, digest) in run.output.lines().filter_map(|line| line.split_once(' ')) {
            digests.entry(class).or_default().push(digest.to_owned());
        }
        let rounds_run = |program: &Program| digests.get(&*program.class).map_or(0, Vec::len);
        let mut settled = HashMap::new();
        for program in programs.iter().filter(|it| rounds_run(it) == self.rounds) {
            let own = &digests[&*program.class];
            let outcome = match own.iter().find_map(|it| it.strip_prefix("unrunnable ")) {
                Some(why) => Outcome::Unrunnable(why.to_owned()),
                None => Outcome::Ended(own.clone()),
            };
            settled.insert(program.class.clone(), outcome);
        }
        if let Some(trouble) = &run.trouble {
            ensure!(
                digests.contains_key("start"),
                "the runner does not start with {}: {trouble}",
                self.variant
            );
            // The first of those with the fewest rounds was running.
            let running = programs.iter().min_by_key(|program| rounds_run(program));
            let outcome = match run.status {
                OUT_OF_TIME => Outcome::Hung,
                _ => Outcome::Crashed(trouble.lines().take(2).collect::<Vec<_>>().join(": ")),
            };
            match running.filter(|program| rounds_run(program) < self.rounds) {
                Some(program) => settled.insert(program.class.clone(), outcome),
                None if run.counts.problems.is_empty() => bail!("the runner failed: {trouble}"),
                None => None,
            };
        }
        for problem in &run.counts.problems {
            if let Some(program) = owner(problem, programs) {
                settled.insert(program.class.clone(), Outcome::NotCompiled(problem.clone()));
            } else if !problem.ends_with("AVX10.2 or SVE intrinsic") {
                bail!("with {}: {problem}", self.variant);
            }
        }
        ensure!(
            !settled.is_empty(),
            "the runner ran nothing:\n{}",
            run.output
        );
        ensure!(
            self.jit == Jit::Reference || run.counts.compiled > 0,
            "the JIT under test compiled nothing"
        );
        if let Some([counts]) = digests.get("collections").map(Vec::as_slice) {
            check_collections_moved(counts, self.variant.mode)?;
        }
        Ok(settled)
    }

    /// What one program shows, a line for each effect.
    pub fn effects(&self, program: &Program) -> Result<Vec<String>> {
        let mut settings = self.settings();
        settings.push(("CHECK_NOTES".to_owned(), "1".to_owned()));
        let run = self.run(std::slice::from_ref(program), &settings)?;
        let effects = run.output.lines().filter_map(|it| it.strip_prefix("  "));
        Ok(effects.map(str::to_owned).collect())
    }
}

/// For `Runner.cs`.
pub fn arguments(programs: &[Program]) -> Vec<String> {
    let mut arguments = Vec::new();
    for same in programs.chunk_by(|first, second| first.assembly == second.assembly) {
        arguments.push(same[0].assembly.display().to_string());
        arguments.extend(same.iter().map(|program| program.class.clone()));
    }
    arguments
}

/// The program that a method's name belongs to, or else one that uses its unit's types.
fn owner<'a>(problem: &str, programs: &'a [Program]) -> Option<&'a Program> {
    let names = |program: &&Program| {
        let mut rests = problem.split(&program.class).skip(1);
        rests.any(|rest| !rest.starts_with(|it: char| it.is_ascii_digit()))
    };
    let names_unit = |program: &&Program| problem.contains(&format!("U{}.", program.unit));
    (programs.iter().find(names)).or_else(|| programs.iter().find(names_unit))
}

/// Stress that moves nothing would pass every JIT.
fn check_collections_moved(counts: &str, mode: Mode) -> Result<()> {
    /// Too few to judge by.
    const FEW: u64 = 100;
    let counts: Vec<u64> = counts
        .split(' ')
        .map(str::parse)
        .collect::<Result<_, _>>()?;
    if let [full, moving] = counts[..] {
        ensure!(full > 0 || !mode.has_traps(), "no safepoint has collected");
        ensure!(
            full < FEW || 2 * moving > full,
            "only {moving} of {full} full collections moved the program's objects"
        );
    }
    Ok(())
}
