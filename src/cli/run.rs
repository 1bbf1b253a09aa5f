use super::shared::flags::{self, JitOption, ProgramArgs};
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::run::Request;
use anyhow::{Context, Result, ensure};
use jit_host::JitSpec;
use spmi_collector::RunCounts;
use spmi_diffs::text::{counted, percent, thousands};
use spmi_store::plan::Choice;
use std::ops::RangeInclusive;

/// Run a program on another JIT, without recording. The runtime's own JIT takes what that one
/// declines
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi run -- dotnet app.dll
  spmi run --no-r2r --option JitDisasm=Total --json counts.json -- dotnet app.dll
  spmi run --method Cart:Total -- dotnet app.dll")]
pub struct Args {
    /// The JIT to run on
    #[arg(long, value_name = "JIT", default_value = "core")]
    jit: JitSpec,
    /// An option for that JIT
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = flags::option)]
    options: Vec<JitOption>,
    #[command(flatten)]
    json: JsonArg,
    /// Name the compiled methods in the JSON too. Choosing methods implies it
    #[arg(long)]
    list: bool,
    /// Give the JIT only methods whose name has this substring or matches this glob
    #[arg(
        long = "method",
        value_name = "PATTERN",
        help_heading = "Choosing methods"
    )]
    methods: Vec<String>,
    /// Keep these methods from it
    #[arg(long, value_name = "PATTERN", help_heading = "Choosing methods")]
    except: Vec<String>,
    /// Only methods whose name has a 32-bit hash in this hexadecimal range. The hash is the same
    /// in every run
    #[arg(long, value_name = "FIRST-LAST", value_parser = |text: &str| range(text, 16), help_heading = "Choosing methods")]
    hashes: Option<RangeInclusive<u32>>,
    /// Of the methods left, only these, counted from 1 in the order that each process compiles
    /// them
    #[arg(long, value_name = "FIRST-LAST", value_parser = |text: &str| range(text, 10), help_heading = "Choosing methods")]
    ordinals: Option<RangeInclusive<u32>>,
    #[command(flatten)]
    program: ProgramArgs,
}

fn range(text: &str, radix: u32) -> Result<RangeInclusive<u32>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number = |text: &str| {
        u32::from_str_radix(text.trim_start_matches("0x"), radix)
            .context("write FIRST-LAST, or one number")
    };
    let range = number(first)?..=number(last)?;
    ensure!(!range.is_empty(), "the range is empty");
    Ok(range)
}

pub fn run(args: Args) -> Result<Status> {
    let spec = flags::with_options(&args.jit, &args.options);
    let choice = Choice {
        only: args.methods,
        except: args.except,
        hashes: args.hashes,
        ordinals: args.ordinals,
        name_all: args.list,
        ..Choice::default()
    };
    let counts = crate::jobs::run::run(Request {
        jit: spec.clone(),
        choice,
        program: args.program.program(),
    })?;
    let did_nothing = counts.processes == 0 || counts.offered == 0 && !counts.warnings.is_empty();
    counts
        .warnings
        .iter()
        .for_each(|warning| output::note(if did_nothing { "error" } else { "warning" }, warning));
    counts
        .mistakes
        .iter()
        .for_each(|mistake| output::note("error", mistake));
    if !did_nothing && (counts.offered > 0 || counts.mistakes.is_empty()) {
        summarize(&spec, &counts);
    }
    args.json.write(&counts)?;
    Ok(Status::of_workload(counts.status)
        .max(Status::Trouble.when(did_nothing || !counts.mistakes.is_empty()))
        .max(Status::JitFailed.when(counts.failed > 0)))
}

fn summarize(jit: &JitSpec, counts: &RunCounts) {
    let methods = percent(counts.compiled as f64, counts.offered as f64);
    let il = percent(
        counts.il_bytes_compiled as f64,
        counts.il_bytes_offered as f64,
    );
    let compiled = thousands(counts.compiled);
    let offered = counted(counts.offered as usize, "method");
    let declined = thousands(counts.declined.values().sum());
    let failed = thousands(counts.failed);
    output::note(
        "spmi",
        format!(
            "{jit} compiled {compiled} of {offered} ({methods:.1}%; {il:.1}% of the IL), declined {declined}, failed {failed}"
        ),
    );
    let mut reasons: Vec<_> = counts.declined.iter().collect();
    reasons.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    reasons.iter().take(5).for_each(|(reason, count)| {
        output::note("  declined", format!("{:>6}  {reason}", thousands(**count)))
    });
    counts.failures.iter().take(5).for_each(|failure| {
        output::note(
            "  failed",
            format!("{}: {}", failure.method, failure.detail),
        )
    });
    if let [only @ .., _] = counts.compiled_methods.as_slice()
        && only.len() < 4
    {
        counts.compiled_methods.iter().for_each(|m| {
            output::note(
                "  compiled",
                format!("{} ({}, hash {})", m.method, m.tier, m.hash),
            )
        });
    }
}
