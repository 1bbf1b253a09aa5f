//! The command behind `scripts/fuzz` and `scripts/test-arm64`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use rayon::prelude::*;
use spmi_harness::platform::{Arm64Runtime, Platform};
use spmi_harness::sizes::Sizes;
use spmi_harness::{Mode, Subject, generator};

/// Generated programs share an assembly and a process, this many at a time.
const BATCH: u64 = 250;

/// Compares what programs print on jit-core with what they print on RyuJIT.
#[derive(Parser)]
struct Args {
    /// Run the self-checking programs: these areas and cases, or all.
    #[arg(long, num_args = 0.., value_name = "CASE")]
    checks: Option<Vec<String>>,
    /// Run this many generated programs.
    #[arg(long, default_value_t = 0, value_name = "COUNT")]
    generated: u64,
    /// The first generated program's seed.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Compare the size of the optimised code for the self-checking programs and the framework
    /// that they use.
    #[arg(long)]
    sizes: bool,
    /// Print the generated programs, and run nothing.
    #[arg(long)]
    print: bool,
    /// Default: all of them.
    #[arg(long, value_delimiter = ',')]
    mode: Vec<Mode>,
    /// The `spmi` whose `run` command is used on x64.
    #[arg(long, required_unless_present_any = ["arm64", "print"])]
    spmi: Option<PathBuf>,
    /// Run under qemu on this linux-arm64 .NET 10: an install, or a self-contained single-file
    /// application.
    #[arg(long, requires = "jit", value_name = "PATH")]
    arm64: Option<PathBuf>,
    /// jit-core, built for arm64.
    #[arg(long)]
    jit: Option<PathBuf>,
}

/// Prints a line for each mode, and tells whether all passed.
fn check(name: &str, subject: &Subject, platform: &Platform, modes: &[Mode]) -> bool {
    subject
        .unrunnable
        .iter()
        .for_each(|line| println!("{name}: beyond this framework: {line}"));
    let passes = |&mode: &Mode| match subject.check(platform, mode) {
        Ok(methods) => {
            println!(
                "{name}, {mode:?}: {} same as on RyuJIT; {methods} methods compiled",
                subject.cases()
            );
            true
        }
        Err(error) => {
            println!("{name}: DIFFERENT in {error:#}");
            false
        }
    };
    modes.par_iter().filter(|mode| !passes(mode)).count() == 0
}

fn run(args: Args) -> Result<bool> {
    let seeds = args.seed
        ..args
            .seed
            .checked_add(args.generated)
            .context("the seeds are too large")?;
    if args.print {
        print!("{}", generator::assembly(seeds));
        return Ok(true);
    }
    anyhow::ensure!(
        args.checks.is_some() || args.sizes || !seeds.is_empty(),
        "nothing to run: give --checks, --generated or --sizes"
    );
    let platform = match args.arm64.zip(args.jit) {
        Some((runtime, jit)) => Platform::Arm64 {
            runtime: Arm64Runtime::open(&runtime, &jit)?,
            jit,
        },
        None => Platform::X64 {
            spmi: args.spmi.context("--spmi is needed")?,
        },
    };
    let modes = if args.mode.is_empty() {
        Mode::value_variants()
    } else {
        &args.mode
    };
    if args.sizes {
        let Sizes {
            methods,
            ryujit_bytes,
            core_bytes,
        } = Subject::checks(&platform, &[])?.sizes(&platform)?;
        let ratio = core_bytes as f64 / ryujit_bytes as f64;
        println!(
            "code size, {methods} methods: {core_bytes} bytes against RyuJIT's {ryujit_bytes}, {ratio:.3}x; all instructions decode"
        );
    }
    let mut passed = true;
    if let Some(cases) = &args.checks {
        passed &= check(
            "checks",
            &Subject::checks(&platform, cases)?,
            &platform,
            modes,
        );
        match cases
            .is_empty()
            .then(|| Subject::tail_calls(&platform))
            .transpose()?
        {
            Some(Some(subject)) => passed &= check("F# tail calls", &subject, &platform, modes),
            Some(None) => println!("F# tail calls: beyond this framework"),
            None => {}
        }
    }
    let batches: Vec<_> = seeds
        .clone()
        .step_by(BATCH as usize)
        .map(|start| start..seeds.end.min(start + BATCH))
        .collect();
    let results = batches.into_par_iter().with_max_len(1).map(|batch| {
        Ok(check(
            &format!("seeds {batch:?}"),
            &Subject::generated(&platform, batch)?,
            &platform,
            modes,
        ))
    });
    Ok(results
        .collect::<Result<Vec<bool>>>()?
        .into_iter()
        .all(|batch| batch)
        && passed)
}

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("jit-check: {error:#}");
            ExitCode::from(2)
        }
    }
}
