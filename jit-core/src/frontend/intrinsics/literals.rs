//! Comparisons of a string or a span with a short literal, as a test of its length and a few loads.

use smallvec::SmallVec;

use super::expander::{Expander, Expansion, KEPT, gives};
use crate::frontend::offsets::{CHARS_OFFSET, SPAN_LENGTH_OFFSET};
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::site::Site;
use crate::ir::{Binary, Block, Cond, InstBuilder, Location, Value};
use crate::options::LITERALS;
use crate::simd::{Run, runs_equal};
use crate::stop::Result;
use crate::types::{MemTy, Ty};
use crate::vm::{MethodName, Type};

const MAX_CHARS: usize = 32;
/// Values of `StringComparison`.
const ORDINAL: i64 = 4;
const ORDINAL_IGNORE_CASE: i64 = 5;
/// What tells an ASCII letter's two cases apart.
const CASE_BIT: u16 = 0x20;
/// How often the string is taken to be null, and how often to have a length that settles the matter.
const NULL_LIKELIHOOD: f32 = 0.05;
const WRONG_LENGTH_LIKELIHOOD: f32 = 0.45;

type Chars = SmallVec<[u16; MAX_CHARS]>;

pub fn expand(expander: &mut Expander, site: &Site, name: &MethodName) -> Result<Expansion> {
    let code = &expander.code;
    if !code.optimize() || code.weight() == 0.0 || code.options().skipped_passes.contains(LITERALS)
    {
        return KEPT;
    }
    let operands: SmallVec<[&Operand; 3]> = site.this.iter().chain(&site.args).collect();
    let (pair, comparison) = match (name.method, &operands[..]) {
        ("op_Implicit" | "AsSpan", [text]) => return expander.span_of_literal(site, text),
        ("Equals" | "StartsWith" | "EndsWith", &[x, y, Operand::Scalar(comparison, _)]) => {
            ([x, y], code.function.as_const(*comparison))
        }
        // These follow the current culture.
        ("StartsWith" | "EndsWith", _) if name.class == "String" => return KEPT,
        ("Equals" | "SequenceEqual" | "StartsWith" | "EndsWith", &[x, y]) => {
            ([x, y], Some(ORDINAL))
        }
        _ => return KEPT,
    };
    match comparison {
        Some(ORDINAL) => expander.compare_with_literal(site, name.method, pair, false),
        Some(ORDINAL_IGNORE_CASE) => expander.compare_with_literal(site, name.method, pair, true),
        _ => KEPT,
    }
}

impl Expander<'_, '_> {
    /// Remembers which literal the span's pointer is to.
    fn span_of_literal(&mut self, site: &Site, text: &Operand) -> Result<Expansion> {
        let (Fact::Literal { module, token }, Type::Struct(layout)) =
            (text.fact(), &site.signature.result)
        else {
            return KEPT;
        };
        let Some(length) = self.code.runtime().literal_length(module, token) else {
            return KEPT;
        };
        let chars = self
            .code
            .address_of(Location::known(text.value()?).plus(CHARS_OFFSET));
        let length = self.code.int(length as i32);
        self.code
            .frame
            .literal_spans
            .insert([chars, length], text.fact());
        let span = self.code.temporary(layout);
        self.code.store(span.at(), MemTy::Byref, chars);
        self.code
            .store(span.at().plus(SPAN_LENGTH_OFFSET), MemTy::I32, length);
        gives(Operand::Struct(span))
    }

    fn short_literal(&self, operand: &Operand) -> Option<Chars> {
        let fact = match operand {
            Operand::Scalar(_, fact) => *fact,
            Operand::Struct(span) => {
                let chars = self.stored_in(span, 0, MemTy::Byref)?;
                let length = self.stored_in(span, SPAN_LENGTH_OFFSET, MemTy::I32)?;
                *self.code.frame.literal_spans.get(&[chars, length])?
            }
        };
        let Fact::Literal { module, token } = fact else {
            return None;
        };
        let runtime = self.code.runtime();
        let length = runtime.literal_length(module, token)? as usize;
        let mut chars = (1..=MAX_CHARS)
            .contains(&length)
            .then(|| SmallVec::from_elem(0, length))?;
        runtime
            .literal_chars(module, token, &mut chars)
            .then_some(chars)
    }

    fn compare_with_literal(
        &mut self,
        site: &Site,
        method: &str,
        [first, second]: [&Operand; 2],
        ignores_case: bool,
    ) -> Result<Expansion> {
        let is_whole = !method.ends_with("With");
        let (text, literal, may_be_null) = match self.short_literal(second) {
            Some(literal) => (first, literal, site.this.is_none()),
            None => match self.short_literal(first).filter(|_| is_whole) {
                Some(literal) => (second, literal, true),
                None => return KEPT,
            },
        };
        let is_like_literal =
            matches!(first, Operand::Struct(_)) == matches!(second, Operand::Struct(_));
        if !is_like_literal || ignores_case && literal.iter().any(|&char| char > 0x7F) {
            return KEPT;
        }
        let done = self.code.add_block(1.0);
        let result = self.code.function.add_param(done, Ty::I32);
        let no = self.code.int(0);
        let (mut chars, length) = self.chars_of(text, may_be_null.then_some(done))?;
        let lengths = [length, self.code.int(literal.len() as i32)];
        let fails = if is_whole { Cond::Ne } else { Cond::Lt };
        self.code
            .branch_away(fails, lengths, done, &[no], WRONG_LENGTH_LIKELIHOOD);
        if method == "EndsWith" {
            let skipped = self.code.binary(Binary::Sub, lengths[0], lengths[1]);
            let skipped = self.code.widen(skipped, false);
            let bytes = self.code.binary_with(Binary::Mul, skipped, 2);
            chars.address = self.code.offset_by(chars.address, bytes);
        }
        let same = self.chars_equal(chars, &literal, ignores_case);
        self.code.jump(done, &[same]);
        self.code.switch_to(done);
        gives(result)
    }

    /// Those of a string or a span, with their number. A null string goes to `if_null` with 0.
    fn chars_of(&mut self, text: &Operand, if_null: Option<Block>) -> Result<(Location, Value)> {
        if let Operand::Struct(span) = text {
            let span = self.code.settled(span).at();
            let chars = Location::at(self.code.load(span, MemTy::Byref));
            return Ok((
                chars,
                self.code.load(span.plus(SPAN_LENGTH_OFFSET), MemTy::I32),
            ));
        }
        let string = self.code.coerce(text.value()?, Ty::Ref)?;
        if let Some(if_null) = if_null {
            let null = self.code.zero(Ty::Ref);
            let no = self.code.int(0);
            self.code
                .branch_away(Cond::Eq, [string, null], if_null, &[no], NULL_LIKELIHOOD);
        }
        Ok((
            Location::at(string).plus(CHARS_OFFSET),
            self.code.length(string),
        ))
    }

    fn chars_equal(&mut self, chars: Location, literal: &[u16], ignores_case: bool) -> Value {
        let case_bit = |char: u16| {
            if ignores_case && (char as u8).is_ascii_alphabetic() {
                CASE_BIT
            } else {
                0
            }
        };
        let ignored: Vec<u8> = literal
            .iter()
            .flat_map(|&char| case_bit(char).to_le_bytes())
            .collect();
        let bytes: Vec<u8> = literal.iter().flat_map(|char| char.to_le_bytes()).collect();
        let target = self.code.target();
        runs_equal(
            self.code,
            target,
            bytes.len() as u32,
            chars,
            Run::Known {
                bytes: &bytes,
                ignored: &ignored,
            },
        )
    }
}
