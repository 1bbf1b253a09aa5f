//! The ways to run a program on a JIT.

use std::fmt::{self, Display};

use clap::ValueEnum;

/// How the runtime uses its JIT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    /// Unoptimised code only.
    Tier0,
    /// Optimised code only.
    Optimised,
    /// Instrumented code, on-stack replacement and profile-guided code, all reached early.
    Tiered,
    /// Unoptimised, with many collections that move objects.
    Tier0Collecting,
    /// Optimised, with the same.
    OptimisedCollecting,
    /// Optimised, with a collection at every safepoint that is reached. On x64 only, and slow.
    Safepoints,
    /// Unoptimised, with the same.
    Tier0Safepoints,
    /// A Debug build of generated programs, which also show the lines of their stack traces.
    Debuggable,
}

/// Environment variables.
pub type Settings = Vec<(String, String)>;

pub fn settings(pairs: &[(&str, &str)]) -> Settings {
    let owned = |&(name, value): &(&str, &str)| (name.to_owned(), value.to_owned());
    pairs.iter().map(owned).collect()
}

impl Mode {
    pub fn is_collecting(self) -> bool {
        matches!(self, Mode::Tier0Collecting | Mode::OptimisedCollecting)
    }

    /// Whether it collects at every safepoint.
    pub fn has_traps(self) -> bool {
        matches!(self, Mode::Safepoints | Mode::Tier0Safepoints)
    }

    /// Whether it needs the runner of generated programs.
    pub fn is_for_generated(self) -> bool {
        self.has_traps() || self == Mode::Debuggable
    }

    /// How often a program must run for its methods to get to this mode's code.
    pub fn rounds(self) -> usize {
        if self == Mode::Tiered { 7 } else { 1 }
    }

    pub fn settings(self) -> Settings {
        let mut all = settings(match self {
            Mode::Tier0 | Mode::Tier0Collecting | Mode::Tier0Safepoints | Mode::Debuggable => &[
                ("DOTNET_TieredCompilation", "1"),
                ("DOTNET_TC_CallCounting", "0"),
                ("DOTNET_TieredPGO", "0"),
                ("DOTNET_OSR_HitLimit", "7FFFFFFF"),
            ],
            Mode::Optimised | Mode::OptimisedCollecting | Mode::Safepoints => {
                &[("DOTNET_TieredCompilation", "0")]
            }
            Mode::Tiered => &[
                ("DOTNET_TieredCompilation", "1"),
                ("DOTNET_TieredPGO", "1"),
                ("DOTNET_TC_CallCountingDelayMs", "0"),
                ("DOTNET_TC_CallCountThreshold", "2"),
                ("DOTNET_TC_OnStackReplacement_InitialCounter", "2"),
                ("DOTNET_OSR_HitLimit", "1"),
            ],
        });
        if self.is_collecting() {
            all.extend(settings(&[
                ("DOTNET_GCgen0size", "10000"),
                ("DOTNET_gcForceCompact", "1"),
                ("CHECK_COLLECT", "1"),
            ]));
        }
        if self.has_traps() {
            all.extend(settings(&[("DOTNET_gcForceCompact", "1")]));
        }
        if self == Mode::Debuggable {
            all.extend(settings(&[("CHECK_LINES", "1")]));
        }
        all
    }
}

/// A mode, with options for the JIT under test.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    pub mode: Mode,
    pub options: Vec<(String, String)>,
}

impl From<Mode> for Variant {
    fn from(mode: Mode) -> Variant {
        let options = Vec::new();
        Variant { mode, options }
    }
}

impl Variant {
    pub fn without_pass(pass: &str) -> Variant {
        Variant {
            mode: Mode::Optimised,
            options: settings(&[("JitSkipPasses", pass)]),
        }
    }

    pub fn settings(&self) -> Settings {
        let variable = |(name, value): &(String, String)| (format!("DOTNET_{name}"), value.clone());
        let mut all = self.mode.settings();
        all.extend(self.options.iter().map(variable));
        all
    }
}

/// As the flags that ask for it.
impl Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mode = self.mode.to_possible_value().expect("no mode is hidden");
        write!(out, "--mode {}", mode.get_name())?;
        for (name, value) in &self.options {
            write!(out, " --option '{name}={value}'")?;
        }
        Ok(())
    }
}
