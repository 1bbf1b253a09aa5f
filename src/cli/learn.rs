use super::shared::output::{self, JsonArg, Status};
use crate::jobs::learn::{Learned, Request, learn};
use anyhow::Result;
use serde_json::{Value, json};
use spmi_diffs::text::{counted, printable};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Read an interface version from a checkout of dotnet/runtime, and keep it for all commands
#[derive(clap::Args)]
#[command(
    after_help = "It needs g++ or clang++, or the compiler that CXX names. It exits 1 if a call cannot be recorded without a hint.

Examples:
  spmi learn ~/runtime
  spmi learn ~/runtime --hints my-calls.toml --json -"
)]
pub struct Args {
    /// The top folder of the checkout. It need not be built
    checkout: PathBuf,
    /// What headers cannot say of new calls [default: spmi-hints.toml in the checkout, if it is there]
    #[arg(long, value_name = "FILE")]
    hints: Option<PathBuf>,
    #[command(flatten)]
    json: JsonArg,
}

pub fn run(args: Args) -> Result<Status> {
    let learned = learn(&Request {
        checkout: args.checkout,
        hints: args.hints,
    })?;
    args.json.emit(&json(&learned), || text(&learned))?;
    let interface = learned.version.interface();
    if interface.gc_info.is_none() {
        output::warn("gcinfo.h gives no GCINFO_VERSION, so listings will show GC info as bytes");
    }
    let contradicts = learned.differences.is_some_and(|found| !found.is_empty());
    Ok(Status::Found.when(contradicts || interface.unsupported().next().is_some()))
}

fn json(learned: &Learned) -> Value {
    let interface = learned.version.interface();
    let reasons: BTreeMap<&str, &str> = interface.unsupported().collect();
    let description = interface.description();
    let layouts = description.structs.iter().map(|(name, layout)| {
        let fields = layout.fields.iter().map(|it| (&it.name, it.bit_offset));
        let bit_offsets: BTreeMap<_, _> = fields.collect();
        let widths = layout
            .fields
            .iter()
            .filter_map(|it| Some((&it.name, it.bits?)));
        let bit_fields: BTreeMap<_, _> = widths.collect();
        (
            name,
            json!({ "size": layout.size, "bit_offsets": bit_offsets, "bit_fields": bit_fields }),
        )
    });
    json!({
        "interface": interface.guid.to_string(),
        "calls": interface.forms().len(),
        "unsupported": reasons.keys().collect::<Vec<_>>(),
        "reasons": reasons,
        "new": learned.new_calls,
        "differences": learned.differences,
        "slots": description.calls.iter().map(|call| &call.name).collect::<Vec<_>>(),
        "structs": layouts.collect::<BTreeMap<_, _>>(),
        "file": learned.file.to_string_lossy(),
    })
}

fn text(learned: &Learned) -> String {
    let interface = learned.version.interface();
    let release = interface.major.map(|major| format!(" of .NET {major}"));
    let mut lines = vec![format!(
        "Learned interface {}{}: {}.",
        interface.guid,
        release.unwrap_or_default(),
        counted(interface.forms().len(), "call"),
    )];
    if !learned.new_calls.is_empty() {
        let names = learned.new_calls.join(", ");
        lines.push(format!("Recorded from their declarations: {names}."));
    }
    match learned.differences.as_deref() {
        None => {}
        Some([]) => lines.push("It is equal to the built-in one.".into()),
        Some(differences) => {
            lines.push("It has the identifier of a built-in one, which stays in use, but:".into());
            lines.extend(differences.iter().map(|it| format!("  {it}")));
            lines.push("Give a changed interface a new identifier, in jiteeversionguid.h.".into());
        }
    }
    let unsupported: Vec<_> = interface.unsupported().collect();
    if !unsupported.is_empty() {
        let calls = counted(unsupported.len(), "call");
        lines.push(format!("{calls} cannot be recorded:"));
        lines.extend(
            unsupported
                .iter()
                .map(|(name, why)| format!("  {name}: {why}")),
        );
        lines.extend([
            "Programs run as usual, but a method whose compile makes such a call cannot be replayed.".into(),
            format!("Put hints like this into {}, and learn again:", learned.hints_file.display()),
            format!("  [calls.{}]", unsupported[0].0),
            r#"  parameters.NAME = { direction = "out", count = "OTHER_NAME" }"#.into(),
        ]);
    }
    lines
        .iter()
        .map(|line| format!("{}\n", printable(line)))
        .collect()
}
