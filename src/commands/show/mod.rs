mod il;

use crate::args::{self, CollectionArgs, JitOption};
use crate::output::{self, JsonArg, Status};
use anyhow::{Context, Result};
use jit_ee::Target;
use jit_ee::output::{Compiled, Outcome};
use jit_ee::profile::Profile;
use jit_ee::record::{Note, Shown};
use jit_host::JitSpec;
use serde_json::json;
use spmi_diffs::text::printable;
use spmi_replayer::{Filter, InProcess, Item, Selected};

/// Print one context: its IL, answers, profiles and code
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi show 3fa94c07d1be -c app.spmi
  spmi show 3fa94c07d1be --jit 'checked/libclrjit.so,JitDump=*'
  gdb --args spmi show 3fa94c07d1be --jit core")]
pub struct Args {
    /// The context's id, from `spmi list` or a report
    id: String,
    #[command(flatten)]
    collections: CollectionArgs,
    /// Compile it on this JIT, in this process, and pass on what the JIT prints
    #[arg(long, value_name = "JIT")]
    jit: Option<JitSpec>,
    /// An option for that JIT
    #[arg(long = "option", value_name = "NAME=VALUE", value_parser = args::option, requires = "jit")]
    options: Vec<JitOption>,
    /// The machine to make code for: x64 or arm64
    #[arg(long, default_value = "x64", requires = "jit")]
    target: Target,
    #[command(flatten)]
    json: JsonArg,
}

/// A title, and the lines under it.
type Section = (&'static str, Vec<String>);

pub fn run(args: Args) -> Result<Status> {
    let selected = Selected::new(
        args.collections.open()?,
        &Filter {
            ids: vec![args.id.clone()],
            ..Filter::default()
        },
    )?;
    let Some(item) = selected.samples().next() else {
        return Ok(output::report_damage(&selected.for_each(|_| Ok(()))?));
    };
    let (sections, status) = match &args.jit {
        None => (recorded(&item), Status::Clean),
        Some(jit) => compiled(&item, jit, &args)?,
    };
    let header = &item.context.header;
    let mut json = json!({
        "id": header.id, "method": header.method, "tier": header.tier, "assembly": header.assembly,
        "il_bytes": header.il_bytes, "live_bytes": header.live_bytes,
    });
    sections
        .iter()
        .for_each(|(title, lines)| json[title.to_lowercase()] = json!(lines));
    args.json.emit(&json, || {
        let (process, version) = (&item.process.name, item.process.version);
        let mut lines = vec![header.method.clone()];
        lines.push(format!(
            "id {}, {}, in {}, from {process} on {version}, flags {:#x}",
            header.id, header.tier, header.assembly, header.flags
        ));
        for (title, section) in sections.into_iter().filter(|section| !section.1.is_empty()) {
            lines.extend([String::new(), format!("{title}:")]);
            lines.extend(section.into_iter().map(|line| format!("  {line}")));
        }
        lines
            .iter()
            .map(|line| format!("{}\n", printable(line).trim_end()))
            .collect()
    })?;
    Ok(status)
}

fn code(compiled: &Compiled, item: &Item) -> Section {
    (
        "Code",
        spmi_diffs::listing(compiled, item.process.version)
            .lines()
            .map(str::to_owned)
            .collect(),
    )
}

fn recorded(item: &Item) -> Vec<Section> {
    let (record, live) = (&item.context.record, item.live());
    let root = record.root();
    let name = |address: u64| match live.symbol(address) {
        _ if address == root.handle.0 => Some("this method".to_owned()),
        known => known.map(str::to_owned),
    };
    let is_name = |tag| {
        matches!(
            Note::from_tag(tag),
            Some(Note::ClassName | Note::MemberName | Note::Literal)
        )
    };
    let entries = record.entries().filter(|entry| !is_name(entry.tag()));
    let answers = entries.map(|entry| {
        format!(
            "{} -> {}",
            Shown::key(entry.key, &name),
            Shown::answer(entry.answer, &name)
        )
    });
    let profiles = record.profiles().flat_map(|(method, profile)| {
        let title = format!(
            "{} ({:?})",
            name(method.0).unwrap_or(format!("{method:?}")),
            profile.source
        );
        [title]
            .into_iter()
            .chain(profile_lines(&profile, &name).collect::<Vec<_>>())
    });
    let symbol = |address| live.symbol(address).map(str::to_owned);
    vec![
        ("IL", il::list(&root, record, &symbol)),
        ("Answers", answers.collect()),
        ("Profiles", profiles.collect()),
        code(&live, item),
    ]
}

fn profile_lines(
    profile: &Profile,
    name: &dyn Fn(u64) -> Option<String>,
) -> impl Iterator<Item = String> {
    profile.items.iter().map(move |item| {
        let mut values = item.values.clone();
        let is_table = values.len() > 1;
        values.retain(|&value| value != 0 || !is_table);
        values.sort_unstable();
        let shown = |run: &[u64]| {
            let is_handle = item.kind.holds_classes() || item.kind.holds_methods();
            let value = if is_handle {
                name(run[0]).unwrap_or(format!("{:#x}", run[0]))
            } else {
                run[0].to_string()
            };
            if is_table {
                format!("{value} x{}", run.len())
            } else {
                value
            }
        };
        let values: Vec<String> = values.chunk_by(u64::eq).map(shown).collect();
        format!(
            "  IL_{:04x} {:?} (other {:#x}): {}",
            item.il_offset,
            item.kind,
            item.other,
            values.join(", ")
        )
    })
}

fn compiled(item: &Item, jit: &JitSpec, args: &Args) -> Result<(Vec<Section>, Status)> {
    let side = args::side(jit, &args.options)?;
    let outcome = InProcess::new(&side)
        .compile(item, args.target)
        .with_context(|| format!("cannot compile on {jit}"))?;
    let said = |line: String, status| Ok((vec![("Outcome", vec![line])], status));
    match outcome {
        Outcome::Ok(mut compiled) => {
            item.add_symbols(&mut compiled);
            let kinds: Vec<_> = compiled
                .outputs
                .differences(&item.context.live.outputs())
                .iter()
                .map(|kind| kind.name())
                .collect();
            let verdict = if kinds.is_empty() {
                "the same as live".to_owned()
            } else {
                format!("unlike live in {}", kinds.join(", "))
            };
            let outcome = (
                "Outcome",
                vec![format!(
                    "ok, {} bytes, {verdict}",
                    compiled.outputs.code.len()
                )],
            );
            Ok((vec![code(&compiled, item), outcome], Status::Clean))
        }
        Outcome::Missed { question, .. } => said(format!("missed {question}"), Status::Found),
        Outcome::Declined { reason } => said(format!("declined: {reason}"), Status::Clean),
        Outcome::Failed { cause, detail } => said(
            format!("failed ({}): {detail}", cause.name()),
            Status::JitFailed,
        ),
    }
}
