use super::shared::flags::{self, PairArgs, ProgramArgs};
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::bench::{
    Clock, LEAST_PAIRS, MOST_PAIRS, Request, Side, Timed, Verdict, bench, median,
};
use anyhow::Result;
use clap::builder::RangedU64ValueParser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};
use spmi_diffs::Which;
use spmi_diffs::text::{counted, printable, signed_percent};
use spmi_replayer::Stress;
use std::time::Duration;

/// Time a command on two JITs, in turns, until it is clear which is faster
#[derive(clap::Args)]
#[command(after_help = "It exits 1 if DIFF is surely slower.

Examples:
  spmi bench base/libclrjit.so diff/libclrjit.so -- dotnet app.dll
  spmi bench live core --no-r2r --tiering off -- dotnet app.dll
  spmi bench live live,JitNoInline=1 --cpu-time -- dotnet app.dll")]
pub struct Args {
    #[command(flatten)]
    pair: PairArgs,
    /// Compare CPU time, which other work on the machine disturbs less, and not elapsed time
    #[arg(long)]
    cpu_time: bool,
    /// Runs on each JIT that are not timed
    #[arg(long, value_name = "N", default_value = "1")]
    warm_up: usize,
    /// Stop after this many timed runs on each JIT
    #[arg(long, value_name = "N", default_value = "200", value_parser = runs())]
    max_runs: usize,
    /// Stop after this long, once there are 7 runs on each JIT
    #[arg(long, value_name = "SECONDS", default_value = "300", value_parser = flags::seconds)]
    max_time: Duration,
    /// Times that surely differ by less than this are the same
    #[arg(long, value_name = "PERCENT", default_value = "1", value_parser = flags::percent)]
    precision: f64,
    /// Give up if one run takes longer
    #[arg(long, value_name = "SECONDS", value_parser = flags::seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    json: JsonArg,
    #[command(flatten)]
    program: ProgramArgs,
}

fn runs() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(LEAST_PAIRS as u64..=MOST_PAIRS as u64)
}

pub fn run(args: Args) -> Result<Status> {
    let pair = args.pair.pair(Stress::default());
    let request = Request {
        jits: [pair.base, pair.diff],
        program: args.program.program(),
        clock: if args.cpu_time {
            Clock::Cpu
        } else {
            Clock::Wall
        },
        warm_up: args.warm_up,
        most_pairs: args.max_runs,
        most_time: args.max_time,
        precision: args.precision / 100.0,
        timeout: args.timeout,
    };
    let timed = with_progress_bar(&request)?;
    timed.warnings.iter().for_each(output::warn);
    args.json.emit(&json(&timed), || text(&request, &timed))?;
    Ok(Status::Found.when(timed.verdict == Verdict::Slower))
}

fn with_progress_bar(request: &Request) -> Result<Timed> {
    let template = "{bar:40} {pos} of at most {len} runs on each, {elapsed}: {msg}";
    let bar = ProgressBar::new(request.most_pairs as u64)
        .with_style(ProgressStyle::with_template(template).expect("a template"))
        .with_finish(ProgressFinish::AndClear);
    bar.set_message("warming up");
    bench(request, &|ratios| {
        bar.set_position(ratios.len() as u64);
        bar.set_message(format!("{} so far", change(median(ratios))));
    })
}

fn change(ratio: f64) -> String {
    signed_percent((ratio - 1.0) * 100.0)
}

fn text(request: &Request, timed: &Timed) -> String {
    let verdict = match timed.verdict {
        Verdict::Slower => "slower".to_owned(),
        Verdict::Faster => "faster".to_owned(),
        Verdict::Same => format!("the same within {}%", request.precision as f32 * 100.0),
        Verdict::Noisy => "too noisy to tell".to_owned(),
    };
    let mut text = format!(
        "{verdict}: {} {} (95% interval {} to {}), from {} on each JIT\n\n",
        match request.clock {
            Clock::Wall => "run time",
            Clock::Cpu => "CPU time",
        },
        change(timed.ratio.estimate),
        change(timed.ratio.low),
        change(timed.ratio.high),
        counted(timed.sides[0].seconds.len(), "run"),
    );
    text += "         Median    Fastest    Slowest  Compiling  JIT\n";
    for which in Which::BOTH {
        let side = &timed.sides[which];
        let fastest = side.seconds.iter().copied().fold(f64::INFINITY, f64::min);
        let slowest = side.seconds.iter().copied().fold(0.0, f64::max);
        text += which.name();
        for seconds in [
            median(&side.seconds),
            fastest,
            slowest,
            median(&side.jit_seconds),
        ] {
            text += &format!("{seconds:>9.3} s");
        }
        text += &format!("  {}\n", printable(&request.jits[which].to_string()));
    }
    if timed.verdict == Verdict::Noisy {
        text += "\nThe runs vary too much on this machine. Stop other work, or raise --max-runs and \
                 --max-time";
        text += match request.clock {
            Clock::Wall => ", or try --cpu-time.\n",
            Clock::Cpu => ".\n",
        };
    }
    text
}

fn json(timed: &Timed) -> Value {
    let side = |side: &Side| json!({ "seconds": side.seconds, "jit_seconds": side.jit_seconds });
    json!({
        "verdict": timed.verdict,
        "ratio": timed.ratio.estimate,
        "low": timed.ratio.low,
        "high": timed.ratio.high,
        "runs": timed.sides[0].seconds.len(),
        "base": side(&timed.sides[Which::Base]),
        "diff": side(&timed.sides[Which::Diff]),
    })
}
