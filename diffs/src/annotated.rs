//! One compile's listing, cut into the stretches that come from one statement each.

use jit_ee::Version;
use jit_ee::output::{Compiled, OutputKind};

use crate::findings::{Insight, Statement};
use crate::listing::{self, Contents, LineKind};
use crate::machine::Machine;
use crate::patch::{self, Pair};
use crate::subject::Which;

/// Instructions that follow each other, and come from one statement.
#[derive(Clone, Debug, Default)]
pub struct Stretch {
    /// The prolog has none, nor have the tables after the code.
    pub statement: Option<Statement>,
    /// The statement's line of source, if the file is at hand.
    pub text: Option<String>,
    pub lines: Vec<AnnotatedLine>,
}

#[derive(Clone, Debug)]
pub struct AnnotatedLine {
    /// With its comment, if it has one.
    pub text: String,
    pub millis: u64,
}

/// `tables` are those to decode after the code.
pub fn stretches(
    compiled: &Compiled,
    version: Version,
    insight: &Insight,
    tables: &[OutputKind],
) -> Vec<Stretch> {
    let contents = Contents { tables, raw: false };
    let mut lines = listing::list(
        &Machine::decode(&compiled.outputs),
        compiled,
        version,
        contents,
    );
    listing::comment(&mut lines, &insight.notes, |note| note.remark.clone());
    let pairs: Vec<Pair> = lines.iter().map(|line| [Some(line), None]).collect();
    let text = patch::side(&patch::text(&pairs).unwrap_or_default(), Which::Base);

    let mut stretches = vec![Stretch::default()];
    let mut previous = None;
    for (line, text) in lines.iter().zip(text.lines()) {
        let note = line.instruction.and_then(|index| insight.notes.get(index));
        // A label goes with the instruction after it.
        if line.instruction != previous {
            let statement = note.and_then(|note| note.statement.clone());
            if statement.is_some() || line.instruction.is_none() {
                stretches.push(Stretch {
                    statement,
                    ..Stretch::default()
                });
            }
        }
        previous = line.instruction;
        let sampled = note.filter(|_| line.kind == LineKind::Instruction);
        let current = stretches.last_mut().expect("there is one from the start");
        current.lines.push(AnnotatedLine {
            text: text.to_owned(),
            millis: sampled.map_or(0, |note| note.millis),
        });
    }
    stretches.retain(|stretch| !stretch.lines.is_empty());
    stretches
}

/// The listing as text. If the program was sampled, a first column has each instruction's share of
/// its `program_millis`.
pub fn lines(stretches: &[Stretch], program_millis: u64) -> Vec<String> {
    let all = || stretches.iter().flat_map(|stretch| &stretch.lines);
    let has_samples = all().any(|line| line.millis > 0);
    let margin = |millis: u64| match millis {
        _ if !has_samples => String::new(),
        0 => " ".repeat(8),
        _ => format!("{:>6}  ", crate::text::time_share(millis, program_millis)),
    };
    let mut lines = Vec::new();
    for stretch in stretches {
        if let Some(statement) = &stretch.statement {
            let source = stretch.text.as_ref().map(|text| format!(":  {text}"));
            let heading = statement.describe() + &source.unwrap_or_default();
            lines.push(format!("{}; {heading}", margin(0)));
        }
        lines.extend(
            stretch
                .lines
                .iter()
                .map(|line| margin(line.millis) + &line.text),
        );
    }
    lines
}
