//! What replaying one context on one side gives.

use crate::marks::ContextMarks;
use crate::protocol::JobResult;
use jit_ee::output::Outcome;
use jit_ee::record::{Kind, Note, Record};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Replayed {
    /// Without symbols: see [`crate::Item::add_symbols`].
    pub outcome: Outcome,
    /// What the JIT wrote to its standard output, as it does for `JitDisasm`.
    pub printed: String,
    /// What the context's own record would need in order to give this result alone.
    pub borrowed: Record,
    /// What [`crate::Settings::counter`] counted.
    pub instructions: u64,
    /// Set if the record has an answer that the runtime cannot have given.
    pub(crate) damage: Option<String>,
}

impl Replayed {
    pub(crate) fn new(result: JobResult, marks: &ContextMarks) -> Replayed {
        let JobResult {
            mut outcome,
            mut borrowed,
            ..
        } = result;
        if let Outcome::Ok(compiled) = &mut outcome {
            compiled.inherited_marks &= marks.is_inherited;
            compiled.lent = borrowed.clone();
        }
        for method in &marks.lifted {
            borrowed.push(&Note::Unmarked.about(Kind::Method, method.0), &[]);
        }
        Replayed {
            outcome,
            printed: result.printed,
            borrowed,
            instructions: result.reading,
            damage: result.damage,
        }
    }
}
