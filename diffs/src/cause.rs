//! Why a method differs: a short phrase that methods with the same kind of change share.
//!
//! The first rule that fits gives it, and those in a programmer's terms come first. For changed instructions it is the net edit, with registers
//! reduced to their class and numbers, labels and method names left out.

use std::collections::BTreeMap;

use jit_ee::output::OutputKind;
use serde::{Deserialize, Serialize};

use crate::findings::{FindingChanges, Kind};
use crate::inlining::InlineChange;
use crate::isa::{Isa, LABEL, NAME};
use crate::listing::{Line, LineKind};
use crate::patch::Pair;
use crate::text::generic_name;

/// An edit of more kinds of instruction than this is known by its largest parts alone.
const MOST_SHAPES: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The code is the same, and these outputs are not.
    Tables(Vec<OutputKind>),
    /// The same instructions, encoded or placed differently.
    Encoding,
    Padding,
    Registers,
    /// Other places in the stack frame, and perhaps other registers.
    FrameOffsets,
    Order,
    Inlined(String),
    /// The callee's calls are gone, or were never reached.
    NotInlined(String),
    /// A callee that the diff side refuses, and its reason.
    Refused {
        callee: String,
        reason: String,
    },
    /// A finding, in the words of [`Kind::describe`].
    Finding {
        what: String,
        is_added: bool,
    },
    /// The same kinds of instruction, with other constants, offsets or targets in these.
    Operands(Vec<String>),
    Edit {
        removed: Vec<String>,
        added: Vec<String>,
        is_whole: bool,
    },
}

impl Cause {
    /// Whether the code does the same things in the same way. Reports set these apart.
    pub fn is_noise(&self) -> bool {
        matches!(self, Cause::Registers | Cause::FrameOffsets)
    }

    pub fn describe(&self) -> String {
        match self {
            Cause::Tables(kinds) => {
                format!(
                    "only {}",
                    kinds
                        .iter()
                        .map(|&kind| output_name(kind))
                        .collect::<Vec<_>>()
                        .join(" and ")
                )
            }
            Cause::Encoding => "only encoding or placement".to_owned(),
            Cause::Padding => "only alignment padding".to_owned(),
            Cause::Registers => "only registers renamed".to_owned(),
            Cause::FrameOffsets => "only stack offsets changed".to_owned(),
            Cause::Refused { callee, reason } => format!("no longer inlines {callee}: {reason}"),
            Cause::Finding { what, is_added } => {
                format!("{what} {}", if *is_added { "added" } else { "removed" })
            }
            Cause::Order => "instructions reordered".to_owned(),
            Cause::Inlined(callee) => format!("now inlines {callee}"),
            Cause::NotInlined(callee) => format!("no longer inlines {callee}"),
            Cause::Operands(shapes) => format!("other operands in {}", shapes.join("; ")),
            Cause::Edit {
                removed,
                added,
                is_whole,
            } => {
                let parts = removed
                    .iter()
                    .map(|shape| format!("-{shape}"))
                    .chain(added.iter().map(|shape| format!("+{shape}")));
                format!(
                    "{}{}",
                    if *is_whole { "" } else { "mostly " },
                    parts.collect::<Vec<_>>().join("; ")
                )
            }
        }
    }
}

pub fn output_name(kind: OutputKind) -> &'static str {
    match kind {
        OutputKind::Code => "code",
        OutputKind::Data => "read-only data",
        OutputKind::Unwind => "unwind info",
        OutputKind::Eh => "exception clauses",
        OutputKind::Gc => "GC info",
        OutputKind::Debug => "debug info",
    }
}

/// How much of an instruction's text is kept.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    AllButRegisters,
    Shape,
}

fn normalised(isa: &dyn Isa, line: &Line, keep: Keep) -> String {
    let mut out = String::with_capacity(line.text.len());
    let mut rest = line.text.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = rest
            .find(|c: char| !c.is_ascii_alphanumeric())
            .unwrap_or(rest.len())
            .max(first.len_utf8());
        let (word, after) = rest.split_at(length);
        rest = after;
        let name = line.name.as_deref().unwrap_or_default();
        match (first, keep) {
            (' ', _) if out.ends_with(' ') => {}
            (LABEL, _) => out.push_str("label"),
            (NAME, _) if keep == Keep::AllButRegisters || name.starts_with("CORINFO_HELP_") => {
                out.push_str(name)
            }
            (NAME, _) => out.push_str("name"),
            ('0'..='9', Keep::Shape) => out.push('N'),
            ('-', Keep::Shape) => out.push('+'),
            (_, Keep::Shape) if rest.starts_with(" ptr ") => rest = &rest[" ptr ".len()..],
            (_, Keep::Shape) if word == "short" => {}
            _ => out.push_str(isa.register_class(word).unwrap_or(word)),
        }
    }
    // Whether an address has a displacement, and which sign a constant has, say little about an
    // edit.
    if keep == Keep::Shape {
        out.replace("+N]", "]")
            .replace(" +N", " N")
            .replace("#+N", "#N")
    } else {
        out
    }
}

/// For each normalised text, how many more instructions the diff side has. Texts that balance are
/// left out.
fn net<'a>(
    changed: &[(&'a Line, i64)],
    normalise: impl Fn(&Line) -> String,
) -> Vec<(String, i64, &'a Line)> {
    let mut counts: BTreeMap<String, (i64, &Line)> = BTreeMap::new();
    for &(line, sign) in changed {
        counts.entry(normalise(line)).or_insert((0, line)).0 += sign;
    }
    counts
        .into_iter()
        .filter(|(_, (count, _))| *count != 0)
        .map(|(text, (count, line))| (text, count, line))
        .collect()
}

fn inlining_cause(change: &InlineChange) -> Cause {
    let callee = generic_name(&change.callee);
    match change.reason.clone() {
        _ if change.diff > change.base => Cause::Inlined(callee),
        Some(reason) => Cause::Refused { callee, reason },
        None => Cause::NotInlined(callee),
    }
}

/// The first of these kinds of which there are more, or fewer, than before.
fn finding_cause(findings: &FindingChanges, kinds: &[Kind]) -> Option<(Cause, bool)> {
    kinds.iter().find_map(|&kind| {
        let [added, removed] = [&findings.added, &findings.removed]
            .map(|side| Vec::from_iter(side.iter().filter(|it| it.kind == kind)));
        let is_added = added.len() > removed.len();
        let more = if is_added { &added } else { &removed };
        let first = more.first().filter(|_| added.len() != removed.len())?;
        let what = kind.describe(&generic_name(&first.subject));
        Some((Cause::Finding { what, is_added }, is_added))
    })
}

/// What a programmer would say has changed.
///
/// An inlinee's findings come and go with it, so a changed decision explains them. The exception is
/// an allocation that goes because more was inlined, or comes because less was: that is the news.
fn programmers_cause(findings: &FindingChanges, inlining: &[InlineChange]) -> Option<Cause> {
    let Some(decision) = inlining.first().filter(|change| change.reason.is_some()) else {
        let found = finding_cause(findings, &Kind::ALL).map(|(cause, _)| cause);
        return found.or(inlining.first().map(inlining_cause));
    };
    let inlines_less = decision.diff < decision.base;
    match finding_cause(findings, &[Kind::Box, Kind::Allocation]) {
        Some((cause, is_added)) if is_added == inlines_less => Some(cause),
        _ => Some(inlining_cause(decision)),
    }
}

pub fn classify(
    isa: &dyn Isa,
    outputs: &[OutputKind],
    pairs: &[Pair],
    findings: &FindingChanges,
    inlining: &[InlineChange],
) -> Cause {
    if !outputs.contains(&OutputKind::Code) {
        return Cause::Tables(outputs.to_vec());
    }
    if let Some(cause) = programmers_cause(findings, inlining) {
        return cause;
    }

    let is_instruction = |line: &&Line| line.kind == LineKind::Instruction;
    let is_padding =
        |line: &Line| matches!(line.text.split_whitespace().next(), Some("nop" | "align"));
    let unpaired = pairs.iter().filter_map(|pair| match *pair {
        [Some(line), None] => Some((line, -1)),
        [None, Some(line)] => Some((line, 1)),
        _ => None,
    });
    let (padding, changed): (Vec<_>, Vec<_>) = unpaired
        .filter(|(line, _)| is_instruction(line))
        .partition(|(line, _)| is_padding(line));
    if changed.is_empty() {
        return if padding.is_empty() {
            Cause::Encoding
        } else {
            Cause::Padding
        };
    }

    let mut shapes = net(&changed, |line| normalised(isa, line, Keep::Shape));
    if shapes.is_empty() {
        // A renamed register can lengthen an instruction, and with it a jump.
        let blind =
            |line: &Line| normalised(isa, line, Keep::AllButRegisters).replace("short ", "");
        let operands = net(&changed, blind);
        let code = |side: usize| {
            pairs
                .iter()
                .filter_map(move |pair| pair[side])
                .filter(is_instruction)
                .filter(|l| !is_padding(l))
        };
        let is_about_the_frame = |(text, ..): &(String, i64, &Line)| isa.uses_frame(text);
        return if !operands.is_empty() && operands.iter().all(is_about_the_frame) {
            Cause::FrameOffsets
        } else if !operands.is_empty() {
            let mut shapes: Vec<String> = operands
                .iter()
                .map(|(.., line)| normalised(isa, line, Keep::Shape))
                .collect();
            shapes.sort();
            shapes.dedup();
            shapes.truncate(MOST_SHAPES);
            Cause::Operands(shapes)
        } else if code(0).map(blind).eq(code(1).map(blind)) {
            Cause::Registers
        } else {
            Cause::Order
        };
    }

    let is_whole = shapes.len() <= MOST_SHAPES;
    if !is_whole {
        shapes.sort_by_key(|&(_, count, _)| -count.abs());
    }
    let with_sign = |sign: i64| {
        let matching = shapes.iter().filter(|(_, count, _)| count.signum() == sign);
        matching
            .take(if is_whole { MOST_SHAPES } else { 1 })
            .map(|(shape, ..)| shape.clone())
            .collect()
    };
    Cause::Edit {
        removed: with_sign(-1),
        added: with_sign(1),
        is_whole,
    }
}
