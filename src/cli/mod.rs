//! Flags in, a request out; a result in, text and an exit status out. Each command is one file,
//! which calls one function of [`crate::jobs`].

mod asmdiffs;
mod bench;
mod bisect;
mod check;
mod collect;
mod compare;
mod completions;
mod doctor;
mod extract;
mod info;
mod inspect;
mod learn;
mod list;
mod merge;
mod nightly;
mod replay;
mod run;
mod show;
mod summarize;
mod tpdiff;

mod shared;

use clap::{CommandFactory, Parser, Subcommand};
use shared::output::{self, Status};
use std::process::ExitCode;

/// Record the compiles of a real .NET program, replay them on two JITs, and report what changed.
#[derive(Parser)]
#[command(name = "spmi", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
A JIT is the path of a library, `core` for the built-in jit-core, or `live` for the one that the program ran on.
Options may follow it after commas, with integers in hexadecimal: live,JitNoInline=1

Exit status: 0 nothing found; 1 differences, damage or a tripped gate; 2 could not do the job; 3 a JIT failed.

Examples:
  spmi inspect -- dotnet app.dll
  spmi collect -o app.spmi -- dotnet app.dll
  spmi asmdiffs base/libclrjit.so diff/libclrjit.so -c app.spmi -o out";

#[derive(Subcommand)]
enum Command {
    Collect(collect::Args),
    Inspect(inspect::Args),
    Replay(replay::Args),
    Asmdiffs(asmdiffs::Args),
    Tpdiff(tpdiff::Args),
    Summarize(summarize::Args),
    Nightly(nightly::Args),
    Compare(compare::Args),
    Run(run::Args),
    Bisect(bisect::Args),
    Bench(bench::Args),
    Info(info::Args),
    List(list::Args),
    Show(show::Args),
    Check(check::Args),
    Merge(merge::Args),
    Extract(extract::Args),
    Learn(learn::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    #[command(name = spmi_replayer::WORKER_COMMAND, hide = true)]
    Worker,
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Collect(args) => collect::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Replay(args) => replay::run(args),
        Command::Asmdiffs(args) => asmdiffs::run(args),
        Command::Tpdiff(args) => tpdiff::run(args),
        Command::Summarize(args) => summarize::run(args),
        Command::Nightly(args) => nightly::run(args),
        Command::Learn(args) => learn::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Completions(args) => completions::run(args, Cli::command()),
        Command::Compare(args) => compare::run(args),
        Command::Run(args) => run::run(args),
        Command::Bisect(args) => bisect::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Info(args) => info::run(args),
        Command::List(args) => list::run(args),
        Command::Show(args) => show::run(args),
        Command::Check(args) => check::run(args),
        Command::Merge(args) => merge::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Worker => spmi_replayer::serve(None).map(|()| Status::Clean),
    };
    let status = result.unwrap_or_else(|error| {
        output::note("error", format!("{error:#}"));
        Status::Trouble
    });
    status.into()
}
