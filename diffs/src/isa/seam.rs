//! What a target provides, and the instructions that it gives.

use jit_ee::Os;

use super::effects::{Convention, Step};

/// What an address in the code stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// An offset in the method's own code.
    Code(u32),
    /// An offset in its read-only data.
    Data(u32),
    /// Something of the runtime's.
    External(u64),
}

/// A relocated field of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reference {
    pub offset: u32,
    pub place: Place,
}

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// Padding, which also goes on to the next instruction.
    Padding,
    Call,
    /// A call to one of the method's own `finally` funclets.
    CallLocal(u32),
    Branch(u32),
    Jump(u32),
    /// Through a register: a switch or a tail call.
    JumpIndirect,
    /// A return, or a jump to another method.
    Leave,
    /// Never reached in a run that goes well. JITs put one after a call that only throws.
    Trap,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub offset: u32,
    pub flow: Flow,
    /// The address that it uses, if that is relocated or relative to the instruction.
    pub place: Option<Place>,
    /// Cycles, not counting a callee.
    pub cost: f32,
}

impl Instruction {
    /// As it is straight after a comparison: a core runs that and a conditional branch as one
    /// operation.
    pub(super) fn fused(self) -> Instruction {
        let saved = if matches!(self.flow, Flow::Branch(_)) {
            COMPARISON_COST
        } else {
            0.0
        };
        Instruction {
            cost: (self.cost - saved).max(0.0),
            ..self
        }
    }

    /// Whether it is a jump to another method, given that it is not a switch.
    pub fn is_tail_call(&self) -> bool {
        self.flow == Flow::JumpIndirect || self.flow == Flow::Leave && self.place.is_some()
    }
}

/// In an instruction's text, stands for the label of the [`Place::Code`] that it uses.
pub const LABEL: char = '\u{1}';

/// In an instruction's text, stands for the name that is reported with it.
pub const NAME: char = '\u{2}';

/// The name of an address or handle of the runtime's, if it has one.
pub type Names<'a> = &'a dyn Fn(u64) -> Option<String>;

pub trait Isa: Sync {
    /// Splits code into instructions. Bytes that do not decode become instructions too.
    /// `references` is sorted.
    fn decode(&self, code: &[u8], references: &[Reference]) -> Vec<Instruction>;

    /// The text of each instruction that [`Isa::decode`] gave, in order, as `line(text, name)`.
    /// Names are kept out of the text, because they can hold anything.
    fn print(
        &self,
        code: &[u8],
        instructions: &[Instruction],
        names: Names,
        line: &mut dyn FnMut(&str, Option<String>),
    );

    /// What each instruction that [`Isa::decode`] gave does to the registers.
    fn steps(&self, code: &[u8], instructions: &[Instruction]) -> Vec<Step>;

    fn convention(&self, os: Os) -> Convention;

    /// Whether an instruction's only number is an offset in the stack frame, or the frame's size.
    /// `text` has its registers replaced by their classes.
    fn uses_frame(&self, text: &str) -> bool;

    /// What is left of a word of the text when registers of a kind are not told apart, or `None`
    /// for another word.
    fn register_class(&self, word: &str) -> Option<&'static str>;
}

/// For a form that the tables lack.
pub(super) const DEFAULT_COST: f32 = 1.0;

/// Of two registers, on both targets.
const COMPARISON_COST: f32 = 0.5;

/// The forms and costs of a generated table.
///
/// An instruction always takes its share of the execution units. Its latency matters only on the
/// critical path, which we do not find, so each is charged a quarter: about what is left when the
/// core overlaps four chains.
pub(super) fn costs(table: &'static str) -> impl Iterator<Item = (&'static str, f32)> {
    table
        .lines()
        .filter(|row| !row.starts_with('#'))
        .map(|row| {
            let mut columns = row.split('\t');
            let form = columns.next().expect("a form");
            let mut number = || {
                columns
                    .next()
                    .and_then(|text| text.parse::<f32>().ok())
                    .expect("a number in a cost table")
            };
            let latency = number();
            let throughput = number();
            (form, throughput + latency / 4.0)
        })
}

/// Takes the references that lie before `end` from the front, and returns the first one's place.
pub(super) fn take_references(references: &mut &[Reference], end: u32) -> Option<Place> {
    let count = references
        .iter()
        .take_while(|reference| reference.offset < end)
        .count();
    references
        .split_off(..count)?
        .first()
        .map(|reference| reference.place)
}

/// Appends the text of a place, and returns its name if the text has [`NAME`] in it.
pub(super) fn write_place(text: &mut String, place: Place, names: Names) -> Option<String> {
    match place {
        Place::Code(_) => text.push(LABEL),
        Place::Data(offset) => text.push_str(&data_label(offset)),
        Place::External(address) => {
            text.push(NAME);
            return Some(names(address).unwrap_or_else(|| format!("{address:#x}")));
        }
    }
    None
}

/// RyuJIT's name for an offset in the read-only data.
pub fn data_label(offset: u32) -> String {
    format!("RWD{offset:02}")
}
