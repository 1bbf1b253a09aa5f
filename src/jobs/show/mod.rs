//! One context in full: its code, IL, profiles and answers.

mod il;

use super::contexts::subject_of;
use super::evidence::Evidence;
use super::explain::{Analyser, explain};
use super::jits;
use super::progress::Progress;
use super::selection::Selection;
use super::source_text::SourceFiles;
use anyhow::{Context, Result};
use jit_ee::Target;
use jit_ee::output::{Compiled, Outcome, OutputKind};
use jit_ee::profile::Profile;
use jit_ee::record::{self, Note};
use jit_host::{JitSpec, Pattern};
use spmi_diffs::annotated;
use spmi_diffs::text::generic_name;
use spmi_replayer::{Filter, InProcess, Item, Selected};
use spmi_store::{Damage, Header, Process};
use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

pub struct Request {
    pub collections: Vec<PathBuf>,
    /// An id, or a pattern for a method's name.
    pub wanted: String,
    /// Where to look for source files that have moved.
    pub source_roots: Vec<PathBuf>,
    /// `None` shows what was recorded.
    pub recompile: Option<Recompile>,
}

/// A compile in this very process, where a debugger can follow it.
pub struct Recompile {
    pub jit: JitSpec,
    /// `None` is the machine that it was recorded on.
    pub target: Option<Target>,
}

pub struct Shown {
    pub header: Header,
    pub process: Arc<Process>,
    pub sections: Vec<Section>,
    pub ended: Ended,
    /// The other contexts that the name matches, the likeliest first.
    pub others: Vec<Header>,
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
    let (selected, evidence, others) = choose(&request, progress)?;
    let Some(item) = selected.samples().next() else {
        return Ok(Err(selected.for_each(|_| Ok(()))?));
    };
    let lister = Lister {
        item: &item,
        evidence: &evidence,
        source_roots: &request.source_roots,
    };
    let (sections, ended) = match &request.recompile {
        None => {
            let mut explained = explain(&selected, progress, |_, compiled| compiled)?
                .results
                .rows;
            let live = explained.pop().unwrap_or_else(|| item.live());
            let mut sections = lister.sections(live);
            sections.extend(recorded(&item));
            (sections, Ended::Well)
        }
        Some(recompile) => compiled(&lister, recompile)?,
    };
    Ok(Ok(Shown {
        header: item.context.header,
        process: item.process,
        sections,
        ended,
        others,
    }))
}

/// Twelve hexadecimal digits, and perhaps a suffix.
fn is_id(text: &str) -> bool {
    let digits = text.split('-').next().unwrap_or(text);
    digits.len() == 12 && digits.chars().all(|digit| digit.is_ascii_hexdigit())
}

/// The context to show, and the others that match. A method of that very name comes before one
/// that only contains it; then final code, and then the hottest.
fn choose(request: &Request, progress: &dyn Progress) -> Result<(Selected, Evidence, Vec<Header>)> {
    let wanted = &request.wanted;
    let mut selection = Selection {
        collections: request.collections.clone(),
        filter: Filter::default(),
    };
    if is_id(wanted) {
        selection.filter.ids.push(wanted.clone());
    } else {
        selection.filter.methods.push(Pattern(wanted.clone()));
    }
    let selected = selection.select(progress)?;
    let evidence = Evidence::read(&selected.collections);
    let mut matching: Vec<_> = selected.headers().collect();
    matching.sort_by_cached_key(|(collection, header)| {
        let name = generic_name(&header.method);
        let prefix = name.strip_suffix(wanted.as_str());
        let is_named = prefix.is_some_and(|it| it.is_empty() || it.ends_with(['.', '+', ':']));
        let is_final = !subject_of(collection, header, collection.architecture).runs_briefly();
        Reverse((
            is_named,
            is_final,
            evidence.millis_of(collection, header),
            !header.tier.contains("OSR"),
        ))
    });
    let mut others: Vec<Header> = matching.into_iter().map(|(_, header)| header).collect();
    let best = (!others.is_empty()).then(|| others.remove(0));
    let chosen = selected.narrowed(|header| Some(header) == best.as_ref())?;
    Ok((chosen, evidence, others))
}

struct Lister<'a> {
    item: &'a Item<'a>,
    evidence: &'a Evidence,
    source_roots: &'a [PathBuf],
}

impl Lister<'_> {
    /// The code with its tables, and its findings.
    fn sections(&self, mut compiled: Compiled) -> Vec<Section> {
        let item = self.item;
        let live = item.context.live.outputs();
        let is_live = compiled.outputs.code == live.code;
        let analyser = Analyser::new(item, self.evidence, &compiled);
        let insight = analyser.analyse(&compiled, is_live, |it| it.insight());
        // The comments tell all that these do.
        compiled.outputs.inline_tree.clear();
        compiled.outputs.rich_mappings.clear();
        let tables = [OutputKind::Unwind, OutputKind::Gc, OutputKind::Debug];
        let mut listing = annotated::stretches(&compiled, item.process.version, &insight, &tables);
        SourceFiles::new(self.evidence, self.source_roots).fill_in(&mut listing);
        let program_millis = self.evidence.program_millis().unwrap_or(0);
        let findings = insight.findings.iter();
        let findings = findings.map(|it| it.describe());
        vec![
            ("Code", annotated::lines(&listing, program_millis)),
            ("Findings", findings.collect()),
        ]
    }
}

fn recorded(item: &Item) -> Vec<Section> {
    let record = &item.context.record;
    let live = item.live();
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
        ("Profiles", profiles.collect()),
        ("Answers", answers.collect()),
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

fn compiled(lister: &Lister, recompile: &Recompile) -> Result<(Vec<Section>, Ended)> {
    let item = lister.item;
    let jit = &recompile.jit;
    let side = jits::side(jit)?;
    let outcome = InProcess::new(&side)
        .compile(
            item,
            recompile.target.unwrap_or(item.process.origin.architecture),
        )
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
            let mut sections = lister.sections(*compiled);
            sections.push(outcome);
            Ok((sections, Ended::Well))
        }
        Outcome::Missed { question, .. } => said(format!("missed {question}"), Ended::Missed),
        Outcome::Declined { reason } => said(format!("declined: {reason}"), Ended::Well),
        Outcome::Failed { cause, detail } => said(
            format!("failed ({}): {detail}", cause.name()),
            Ended::Failed,
        ),
    }
}
