use super::shared::console::Console;
use super::shared::flags::FilterArgs;
use super::shared::output::{self, Status};
use super::shared::reporting::ReportArgs;
use crate::jobs::compare::{Request, compare};
use anyhow::Result;
use jit_host::Pattern;
use spmi_diffs::Summary;
use spmi_diffs::gates::Gates;
use spmi_diffs::render::annotations;
use spmi_diffs::text::counted;
use spmi_diffs::watch::Condition;
use std::env;
use std::path::PathBuf;

/// Compare the code that ran in two recordings: two commits of a program, or two versions of .NET
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi compare before.spmi after.spmi -o out
  spmi compare net9.spmi net10.spmi --assembly Shop
  spmi compare main.spmi branch.spmi --watch Cart:Total --fail-on box,allocation,size=5")]
pub struct Args {
    /// A collection, or a folder of them
    old: PathBuf,
    /// The same program, recorded after the change
    new: PathBuf,
    /// The methods that --fail-on is about: a substring or a glob, as for --method [default: all]
    #[arg(long, value_name = "PATTERN")]
    watch: Vec<String>,
    /// Exit 1 only if a watched method gained one of these: box, allocation, bounds-check,
    /// virtual-call, cast, generic-lookup, class-init, not-inlined; or size=PERCENT for growth
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    fail_on: Vec<Condition>,
    /// Print each gained finding as an annotation for GitHub Actions [default: when run there]
    #[arg(long)]
    annotate: bool,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: Args) -> Result<Status> {
    args.report.output.prepare()?;
    let request = Request {
        old: args.old,
        new: args.new,
        filter: args.filter.filter(),
        watch: args.watch.into_iter().map(Pattern).collect(),
        fail_on: args.fail_on,
    };
    let checked = compare(&request, &Console)?;
    let report = &checked.comparison.report;
    output::report_damage(&checked.comparison.damage);
    let is_on_github = env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    if (args.annotate || is_on_github) && !args.report.output.json.is_stdout() {
        let root =
            env::var_os("GITHUB_WORKSPACE").map_or_else(env::current_dir, |it| Ok(it.into()))?;
        output::print(&annotations::render(report, &checked.watch, &root))?;
    }
    if request.fail_on.is_empty() {
        return args.report.emit(report);
    }
    let gates = Gates {
        watch: checked.watch.clone(),
        ..Gates::default()
    };
    let summary = Summary::new(report, &gates);
    args.report.output.emit(&summary)?;
    if !summary.gates.tripped.is_empty() {
        return Ok(Status::Found);
    }
    // A check that could not look at a watched method has not passed.
    let unseen = checked.watch.unseen(report);
    if unseen > 0 {
        let contexts = counted(unseen, "context");
        output::note(
            "error",
            format!(
                "--fail-on cannot be decided: {contexts} that it may concern could not be compared"
            ),
        );
    }
    Ok(Status::Trouble.when(unseen > 0))
}
