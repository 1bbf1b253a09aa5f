//! The command behind `scripts/fuzz` and `scripts/test-arm64`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use rayon::prelude::*;
use spmi_harness::campaign::{Campaign, Plan, Totals};
use spmi_harness::checks::Subject;
use spmi_harness::mode::{Mode, Variant};
use spmi_harness::platform::{Arm64Runtime, Platform};
use spmi_harness::sizes::Sizes;
use spmi_harness::unit::Unit;
use spmi_harness::{frames, marked};

/// Compares what programs do on jit-core, or on another JIT, with what they do on RyuJIT.
#[derive(Parser)]
struct Args {
    /// Run the self-checking programs: these areas and cases, or all.
    #[arg(long, num_args = 0.., value_name = "CASE")]
    checks: Option<Vec<String>>,
    /// Run this many generated programs.
    #[arg(long, default_value_t = 0, value_name = "COUNT")]
    generated: u32,
    /// The first generated program's seed.
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// Run every shape of loop while another thread collects.
    #[arg(long)]
    loops: bool,
    /// Run a program that the reducer wrote, or one like it.
    #[arg(long, value_name = "PATH")]
    file: Vec<PathBuf>,
    /// Compare the size of the optimised code for the self-checking programs and the framework
    /// that they use.
    #[arg(long)]
    sizes: bool,
    /// Check a profiler's hooks and the stack cookie.
    #[arg(long)]
    frames: bool,
    /// Print the generated programs, and run nothing.
    #[arg(long)]
    print: bool,
    /// Default: all but the two with safepoints.
    #[arg(long, value_delimiter = ',')]
    mode: Vec<Mode>,
    /// Run all generated programs optimised, and each batch in one other way in turn.
    #[arg(long, conflicts_with_all = ["mode", "without_each_pass"])]
    rotate: bool,
    /// Run optimised code once without each optional pass.
    #[arg(long)]
    without_each_pass: bool,
    /// An option for the JIT under test.
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = option)]
    options: Vec<(String, String)>,
    /// Reduce this many differences, and only name the others.
    #[arg(long, default_value_t = 3, value_name = "COUNT")]
    reduce: usize,
    /// Where reduced programs go.
    #[arg(long, default_value = "target/fuzz", value_name = "DIR")]
    out: PathBuf,
    /// Start no more generated programs after this time.
    #[arg(long)]
    seconds: Option<u64>,
    /// Start no more generated programs after a difference.
    #[arg(long)]
    fail_fast: bool,
    /// The `spmi` whose `run` command is used on x64.
    #[arg(long, required_unless_present_any = ["arm64", "print"])]
    spmi: Option<PathBuf>,
    /// Run under qemu on this linux-arm64 .NET 10: an install, or a self-contained single-file
    /// application.
    #[arg(long, value_name = "PATH")]
    arm64: Option<PathBuf>,
    /// The JIT under test, as `spmi run` takes it. For arm64, jit-core's library.
    #[arg(long, default_value = "core")]
    jit: String,
}

fn option(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Args {
    fn platform(&self) -> Result<Platform> {
        let jit = self.jit.clone();
        Ok(match &self.arm64 {
            Some(runtime) => Platform::Arm64 {
                runtime: Arm64Runtime::open(runtime, jit.as_ref())?,
                jit: jit.into(),
            },
            None => Platform::X64 {
                spmi: self.spmi.clone().context("--spmi is needed")?,
                jit,
            },
        })
    }

    fn variants(&self, platform: &Platform) -> Result<Vec<Variant>> {
        let modes = match self.mode.is_empty() && !self.without_each_pass {
            true => Mode::value_variants(),
            false => &self.mode,
        };
        let mut variants: Vec<Variant> = modes.iter().map(|&mode| mode.into()).collect();
        variants.retain(|it| !it.mode.has_traps() || !self.mode.is_empty());
        if self.without_each_pass {
            let passes = platform.optional_passes()?;
            ensure!(
                !passes.is_empty(),
                "this JIT does not name its optional passes"
            );
            variants.extend(passes.iter().map(|pass| Variant::without_pass(pass)));
        }
        Ok(variants)
    }
}

/// Prints a line for each variant, and tells whether all passed.
fn check(name: &str, subject: &Subject, platform: &Platform, variants: &[Variant]) -> bool {
    for line in &subject.unrunnable {
        println!("{name}: beyond this framework: {line}");
    }
    let passes = |variant: &Variant| match subject.check(platform, variant.clone()) {
        Ok(methods) => {
            let cases = subject.cases();
            println!("{name}, {variant}: {cases} same as on RyuJIT; {methods} methods compiled");
            true
        }
        Err(error) => {
            println!("DIFFERENT: {name}, {error:#}");
            false
        }
    };
    variants.par_iter().filter(|it| !passes(it)).count() == 0
}

fn run_checks(args: &Args, cases: &[String], platform: &Platform) -> Result<bool> {
    let mut variants = args.variants(platform)?;
    variants.retain(|variant| !variant.mode.is_for_generated());
    ensure!(
        !variants.is_empty(),
        "only generated programs run in that mode"
    );
    for variant in &mut variants {
        variant.options.extend(args.options.iter().cloned());
    }
    let mut passed = check(
        "checks",
        &Subject::checks(platform, cases)?,
        platform,
        &variants,
    );
    if cases.is_empty() {
        match Subject::tail_calls(platform)? {
            Some(subject) => passed &= check("F# tail calls", &subject, platform, &variants),
            None => println!("F# tail calls: beyond this framework"),
        }
    }
    Ok(passed)
}

fn run_generated(args: &Args, platform: &Platform) -> Result<bool> {
    let campaign = Campaign {
        platform,
        plan: match args.rotate {
            true => Plan::Rotation(platform.optional_passes()?),
            false => Plan::Every(args.variants(platform)?),
        },
        options: args.options.clone(),
        reductions: args.reduce,
        folder: std::path::absolute(&args.out)?,
        time_limit: args.seconds.map(Duration::from_secs),
        stops_at_difference: args.fail_fast,
    };
    let totals = Mutex::default();
    for path in &args.file {
        campaign.run(
            &path.display().to_string(),
            &[Unit::read(path)?],
            0,
            &totals,
        )?;
    }
    if args.loops {
        campaign.run("loops", &Unit::waiting_loops(), 0, &totals)?;
    }
    if args.generated > 0 {
        campaign.run_seeds(seeds(args), &totals)?;
    }
    let Totals {
        compared,
        differences,
        left_out,
    } = totals.into_inner().expect("no holder panics");
    for (variant, count) in &compared {
        println!("{variant}: {count} programs compared");
    }
    println!("{differences} differences; {left_out} left out");
    ensure!(
        compared.values().any(|&count| count > 0),
        "no program could be compared"
    );
    Ok(differences == 0)
}

fn seeds(args: &Args) -> std::ops::Range<u64> {
    let first = u64::from(args.seed);
    first..first + u64::from(args.generated)
}

fn run(args: &Args) -> Result<bool> {
    if args.print {
        for unit in Unit::generated(seeds(args)) {
            println!("{}", marked::plain(&unit.text));
        }
        return Ok(true);
    }
    let generates = args.generated > 0 || args.loops || !args.file.is_empty();
    ensure!(
        args.checks.is_some() || args.sizes || args.frames || generates,
        "nothing to run: give --checks, --generated, --loops, --file, --frames or --sizes"
    );
    let platform = args.platform()?;
    if args.sizes {
        let Sizes {
            methods,
            ryujit_bytes,
            core_bytes,
        } = Subject::checks(&platform, &[])?.sizes(&platform)?;
        let ratio = core_bytes as f64 / ryujit_bytes as f64;
        println!(
            "code size, {methods} methods: {core_bytes} bytes against RyuJIT's {ryujit_bytes}, \
             {ratio:.3}x; all instructions decode"
        );
    }
    if args.frames {
        frames::check_profiler(&platform)?;
        frames::check_cookie(&platform)?;
        println!(
            "frames: a profiler hears the same as on RyuJIT, and each overrun ends the process"
        );
    }
    let mut passed = true;
    if let Some(cases) = &args.checks {
        passed &= run_checks(args, cases, &platform)?;
    }
    if generates {
        passed &= run_generated(args, &platform)?;
    }
    Ok(passed)
}

fn main() -> ExitCode {
    match run(&Args::parse()) {
        Ok(passed) => ExitCode::from(u8::from(!passed)),
        Err(error) => {
            eprintln!("jit-check: {error:#}");
            ExitCode::from(2)
        }
    }
}
