//! One context in full: its IL, answers, profiles and code.

mod il;

use super::jits;
use super::progress::Progress;
use super::selection::Selection;
use anyhow::{Context, Result};
use jit_ee::Target;
use jit_ee::output::{Compiled, Outcome};
use jit_ee::profile::Profile;
use jit_ee::record::{self, Note};
use jit_host::JitSpec;
use spmi_replayer::{Filter, InProcess, Item};
use spmi_store::{Damage, Header, Process};
use std::path::PathBuf;
use std::sync::Arc;

pub struct Request {
    pub collections: Vec<PathBuf>,
    pub id: String,
    /// `None` shows what was recorded.
    pub recompile: Option<Recompile>,
}

/// A compile in this very process, where a debugger can follow it.
pub struct Recompile {
    pub jit: JitSpec,
    pub target: Target,
}

pub struct Shown {
    pub header: Header,
    pub process: Arc<Process>,
    pub sections: Vec<Section>,
    pub ended: Ended,
}

/// A title, and the lines under it.
pub type Section = (&'static str, Vec<String>);

pub enum Ended {
    /// Recorded, compiled or declined.
    Well,
    Missed,
    Failed,
}

/// The context, or the damage that keeps it from being read.
pub fn show(request: Request, progress: &dyn Progress) -> Result<Result<Shown, Vec<Damage>>> {
    let selection = Selection {
        collections: request.collections,
        filter: Filter {
            ids: vec![request.id],
            ..Filter::default()
        },
    };
    let selected = selection.select(progress)?;
    let Some(item) = selected.samples().next() else {
        return Ok(Err(selected.for_each(|_| Ok(()))?));
    };
    let (sections, ended) = match &request.recompile {
        None => (recorded(&item), Ended::Well),
        Some(recompile) => compiled(&item, recompile)?,
    };
    Ok(Ok(Shown {
        header: item.context.header,
        process: item.process,
        sections,
        ended,
    }))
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
            record::Shown::key(entry.key, &name),
            record::Shown::answer(entry.answer, &name)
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

fn compiled(item: &Item, recompile: &Recompile) -> Result<(Vec<Section>, Ended)> {
    let jit = &recompile.jit;
    let side = jits::side(jit)?;
    let outcome = InProcess::new(&side)
        .compile(item, recompile.target)
        .with_context(|| format!("cannot compile on {jit}"))?;
    let said = |line: String, ended| Ok((vec![("Outcome", vec![line])], ended));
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
            Ok((vec![code(&compiled, item), outcome], Ended::Well))
        }
        Outcome::Missed { question, .. } => said(format!("missed {question}"), Ended::Missed),
        Outcome::Declined { reason } => said(format!("declined: {reason}"), Ended::Well),
        Outcome::Failed { cause, detail } => said(
            format!("failed ({}): {detail}", cause.name()),
            Ended::Failed,
        ),
    }
}
