use super::shared::console::Console;
use super::shared::flags::{self, CollectionArgs, JitOption};
use super::shared::output::{self, JsonArg, Status};
use crate::jobs::show::{Ended, Recompile, Request, Shown, show};
use anyhow::Result;
use jit_ee::Target;
use jit_host::JitSpec;
use serde_json::{Value, json};
use spmi_diffs::text::{counted, printable};
use std::path::PathBuf;

/// How many of the other contexts that match are named.
const OTHERS: usize = 5;

/// Print one context: its code, IL, profiles and answers
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi show Cart:Total
  spmi show 3fa94c07d1be -c app.spmi
  spmi show 3fa94c07d1be --jit 'checked/libclrjit.so,JitDump=*'
  gdb --args spmi show 3fa94c07d1be --jit core")]
pub struct Args {
    /// A method's name, as for --method; or a context's id, from `spmi list` or a report
    #[arg(value_name = "METHOD|ID")]
    wanted: String,
    /// Where the source files are, if they have moved since the build
    #[arg(long = "source", value_name = "DIR")]
    source_roots: Vec<PathBuf>,
    #[command(flatten)]
    collections: CollectionArgs,
    /// Compile it on this JIT, in this process, and pass on what the JIT prints
    #[arg(long, value_name = "JIT")]
    jit: Option<JitSpec>,
    /// An option for that JIT
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = flags::option, requires = "jit")]
    options: Vec<JitOption>,
    /// The machine to make code for: x64 or arm64 [default: as recorded]
    #[arg(long, requires = "jit")]
    target: Option<Target>,
    #[command(flatten)]
    json: JsonArg,
}

pub fn run(args: Args) -> Result<Status> {
    let recompile = args.jit.map(|jit| Recompile {
        jit: flags::with_options(&jit, &args.options),
        target: args.target,
    });
    let request = Request {
        collections: args.collections.collections,
        wanted: args.wanted,
        source_roots: args.source_roots,
        recompile,
    };
    let shown = match show(request, &Console)? {
        Ok(shown) => shown,
        Err(damage) => return Ok(output::report_damage(&damage)),
    };
    if !shown.others.is_empty() {
        let others = counted(shown.others.len(), "other context");
        output::note(
            "spmi",
            format!("the name also fits {others}; show one by its id"),
        );
    }
    for other in shown.others.iter().take(OTHERS) {
        output::note(
            &format!("  {}", printable(&other.id)),
            format!("{} ({})", other.method, other.tier),
        );
    }
    args.json.emit(&json(&shown), || text(&shown))?;
    Ok(match shown.ended {
        Ended::Well => Status::Clean,
        Ended::Missed => Status::Found,
        Ended::Failed => Status::JitFailed,
    })
}

fn json(shown: &Shown) -> Value {
    let header = &shown.header;
    let mut json = json!({
        "id": header.id,
        "method": header.method,
        "tier": header.tier,
        "assembly": header.assembly,
        "il_bytes": header.il_bytes,
        "live_bytes": header.live_bytes,
    });
    for (title, lines) in &shown.sections {
        json[title.to_lowercase()] = json!(lines);
    }
    json
}

fn text(shown: &Shown) -> String {
    let header = &shown.header;
    let process = &shown.process;
    let mut lines = vec![header.method.clone()];
    lines.push(format!(
        "id {}, {}, in {}, from {} on {} for {}, flags {:#x}",
        header.id,
        header.tier,
        header.assembly,
        process.name,
        process.version,
        process.origin.platform(),
        header.flags
    ));
    for (title, section) in shown.sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        lines.extend([String::new(), format!("{title}:")]);
        lines.extend(section.iter().map(|line| format!("  {line}")));
    }
    let printed = |line: &String| format!("{}\n", printable(line).trim_end());
    lines.iter().map(printed).collect()
}
