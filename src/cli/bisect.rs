use super::shared::flags::{self, JitOption, ProgramArgs};
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::bisect::{
    Answer, Bisected, Blame, Change, Culprit, Given, Request, Step, Stream, bisect, skip_passes,
};
use anyhow::Result;
use jit_host::JitSpec;
use serde_json::{Value, json};
use spmi_collector::Tiering;
use spmi_diffs::text::{counted, printable, shell_word, shortened, thousands};
use std::time::Duration;

/// Of a line of the command's output.
const QUOTED_WIDTH: usize = 200;

/// Find the fewest methods on which a JIT changes a command's output or status
#[derive(clap::Args)]
#[command(
    after_help = "It exits 1 if there are such methods, and 2 if the command is flaky by itself.

Examples:
  spmi bisect -- dotnet app.dll
  spmi bisect --jit new/libclrjit.so --no-r2r --tiering off -- dotnet app.dll
  spmi bisect --jit live,JitObjectStackAllocation=0 --status-only -- dotnet test"
)]
pub struct Args {
    /// The JIT to compare with the runtime's own
    #[arg(long, value_name = "JIT", default_value = "core")]
    jit: JitSpec,
    /// An option for that JIT
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = flags::option)]
    options: Vec<JitOption>,
    /// A run that takes longer hangs [default: 10 times the first run, and at least 10]
    #[arg(long, value_name = "SECONDS", value_parser = flags::seconds)]
    timeout: Option<Duration>,
    /// Do not compare the output, as for a command that prints times
    #[arg(long)]
    status_only: bool,
    #[command(flatten)]
    json: JsonArg,
    #[command(flatten)]
    program: ProgramArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let request = Request {
        jit: flags::with_options(&args.jit, &args.options),
        program: args.program.program(),
        timeout: args.timeout,
        status_only: args.status_only,
    };
    let bisected = bisect(&request, &tell)?;
    bisected.warnings.iter().for_each(output::warn);
    let jit = &request.jit;
    let (text, status) = match &bisected.answer {
        Answer::Unchanged(methods) => {
            let methods = counted(*methods, "method");
            let text = format!("unchanged: with {methods} on {jit}, the command does the same");
            (vec![text], Status::Clean)
        }
        Answer::Found(culprit) => (found(&request, culprit, &bisected), Status::Found),
        Answer::Flaky(change) => (flaky(change), Status::Trouble),
        Answer::Unsteady(methods) => (unsteady(jit, methods), Status::Trouble),
    };
    let lines = text.iter().map(|line| format!("{}\n", printable(line)));
    args.json.emit(&json(&bisected), || lines.collect())?;
    if status == Status::Trouble {
        output::note("error", "a flaky command cannot be bisected");
    }
    Ok(status)
}

fn tell(step: Step) {
    let given = match step.given {
        Given::Nothing => "the runtime's own JIT".to_owned(),
        Given::All => "all methods".to_owned(),
        Given::Methods(methods) => counted(methods.len(), "method"),
        Given::Without(_, [pass]) => format!("without the pass {pass}"),
        Given::Without(_, passes) => format!("without the passes from {} on", passes[0]),
    };
    let result = match step.change {
        None if step.number == 1 => "the reference",
        None => "the same",
        Some(Change::Hangs) => "hangs",
        Some(Change::Status { .. }) => "another status",
        Some(Change::Output { .. }) => "other output",
    };
    output::note("spmi", format!("run {}, {given}: {result}", step.number));
}

fn describe(change: &Change) -> Vec<String> {
    let quoted = |line: &Option<String>| match line {
        Some(line) => shortened(line, QUOTED_WIDTH).into_owned(),
        None => "(the output has ended)".to_owned(),
    };
    match change {
        Change::Hangs => vec!["The command hangs.".to_owned()],
        Change::Status {
            expected,
            actual,
            message,
        } => {
            let mut lines = vec![format!("The status is {actual}, not {expected}.")];
            lines.extend(message.is_some().then(|| format!("  {}", quoted(message))));
            lines
        }
        Change::Output {
            stream,
            line,
            expected,
            actual,
        } => {
            let stream = match stream {
                Stream::Stdout => "output",
                Stream::Stderr => "standard error",
            };
            vec![
                format!("Line {line} of the {stream} differs:"),
                format!("  - {}", quoted(expected)),
                format!("  + {}", quoted(actual)),
            ]
        }
    }
}

fn flaky(change: &Change) -> Vec<String> {
    let mut lines = vec!["flaky: two runs on the runtime's own JIT differ".to_owned()];
    lines.extend(describe(change));
    if let Change::Output { .. } = change {
        let advice = "Filter what varies out with `sh -c`, or give --status-only.";
        lines.push(advice.to_owned());
    }
    lines
}

fn unsteady(jit: &JitSpec, methods: &[String]) -> Vec<String> {
    let mut lines = vec![
        format!("flaky: the same methods on {jit} change the command in some runs only"),
        "Try --tiering off, or a command that repeats the work. The search led to:".to_owned(),
    ];
    lines.extend(methods.iter().map(|method| format!("  {method}")));
    lines
}

fn found(request: &Request, culprit: &Culprit, bisected: &Bisected) -> Vec<String> {
    let mut lines = vec![format!(
        "{} changes the command on {} of {}, found in {}:",
        request.jit,
        thousands(culprit.methods.len() as u64),
        counted(culprit.suspects, "method"),
        counted(bisected.runs, "run"),
    )];
    lines.extend(culprit.methods.iter().map(|method| format!("  {method}")));
    lines.push(String::new());
    lines.extend(describe(&culprit.change));
    let more = counted(bisected.pass_runs, "more run");
    lines.extend(match &culprit.pass {
        Blame::Unknown => None,
        Blame::NoPass => Some(format!(
            "No optional pass is needed for it ({more}): look at the importer and the back end."
        )),
        Blame::Pass { name, is_needed } => {
            let alone = match is_needed {
                true => "goes without it",
                false => "later passes show it too",
            };
            Some(format!(
                "It comes with the pass {name}, and {alone} ({more})."
            ))
        }
    });
    lines.push(String::new());
    lines.extend(commands(request, culprit));
    lines
}

/// The commands that run the methods on the JIT, and that show their code.
fn commands(request: &Request, culprit: &Culprit) -> Vec<String> {
    let program = &request.program;
    let word = |text: &str| shell_word(text).into_owned();
    let repeated = |flag: &str, values: &[String]| -> String {
        let each = |value: &String| format!(" {flag} {}", word(value));
        values.iter().map(each).collect()
    };
    let methods = repeated("--method", &culprit.methods);
    let jit = word(&request.jit.to_string());
    let right_jit = match &culprit.pass {
        Blame::Pass {
            name,
            is_needed: true,
        } => word(&without_pass(&request.jit, name).to_string()),
        _ => "live".to_owned(),
    };
    let words = program.command.iter().map(|it| word(&it.to_string_lossy()));
    let tail = format!(
        "{}{} -- {}",
        if program.no_r2r { " --no-r2r" } else { "" },
        repeated("--process", &program.processes),
        words.collect::<Vec<_>>().join(" ")
    );
    let (run_tiering, collect_tiering) = match program.tiering {
        Some(Tiering::Off) => (" --tiering off", ""),
        Some(Tiering::On) => (" --tiering on", " --tiering on"),
        None if culprit.is_tiered => ("", " --tiering on"),
        None => ("", ""),
    };
    let shadows = match right_jit.as_str() {
        "live" => format!("--also {jit}"),
        _ => format!("--also {jit} --also {right_jit}"),
    };
    vec![
        "To see it happen:".to_owned(),
        format!("  spmi run --jit {jit}{methods}{run_tiering}{tail}"),
        "To see the right code beside the wrong:".to_owned(),
        format!("  spmi collect -o bisect.spmi --force {shadows}{collect_tiering}{tail}"),
        format!("  spmi asmdiffs {right_jit} {jit} -c bisect.spmi{methods}"),
    ]
}

fn without_pass(jit: &JitSpec, pass: &str) -> JitSpec {
    let mut jit = jit.clone();
    skip_passes(&mut jit.options, &[pass.to_owned()]);
    jit
}

fn json(bisected: &Bisected) -> Value {
    let (verdict, culprit) = match &bisected.answer {
        Answer::Unchanged(_) => ("unchanged", None),
        Answer::Flaky(_) | Answer::Unsteady(_) => ("flaky", None),
        Answer::Found(culprit) => ("changed", Some(culprit)),
    };
    let pass = culprit.and_then(|culprit| match &culprit.pass {
        Blame::Pass { name, .. } => Some(name),
        _ => None,
    });
    let change = culprit.map(|culprit| match culprit.change {
        Change::Hangs => "hang",
        Change::Status { .. } => "status",
        Change::Output { .. } => "output",
    });
    json!({
        "verdict": verdict,
        "methods": culprit.map_or(&[][..], |culprit| &culprit.methods),
        "change": change,
        "pass": pass,
        "runs": bisected.runs,
        "pass_runs": bisected.pass_runs,
    })
}
