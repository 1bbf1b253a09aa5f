//! Comparisons of a string with a short literal, as a test of its length and a few loads.

use smallvec::SmallVec;

use super::expander::{Expander, Expansion, KEPT, gives};
use crate::frontend::offsets::CHARS_OFFSET;
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::site::Site;
use crate::ir::{Binary, Cond, InstBuilder, Location, Value};
use crate::stop::Result;
use crate::types::{MemTy, Ty};

const MAX_CHARS: usize = 16;
/// Values of `StringComparison`.
const ORDINAL: i64 = 4;
const ORDINAL_IGNORE_CASE: i64 = 5;
/// What tells an ASCII letter's two cases apart.
const CASE_BIT: u16 = 0x20;
/// How often the string is taken to be null, and how often to have a length that settles the matter.
const NULL_LIKELIHOOD: f32 = 0.05;
const WRONG_LENGTH_LIKELIHOOD: f32 = 0.45;

impl Expander<'_, '_> {
    fn short_literal(&self, operand: &Operand) -> Option<SmallVec<[u16; MAX_CHARS]>> {
        let Fact::Literal { module, token } = operand.fact() else {
            return None;
        };
        let length = self.code.runtime().literal_length(module, token)? as usize;
        let mut chars = (1..=MAX_CHARS)
            .contains(&length)
            .then(|| SmallVec::from_elem(0, length))?;
        self.code
            .runtime()
            .literal_chars(module, token, &mut chars)
            .then_some(chars)
    }

    /// `method` is `Equals`, `StartsWith` or `EndsWith`.
    pub fn compare_with_literal(&mut self, site: &Site, method: &str) -> Result<Expansion> {
        let operands: SmallVec<[&Operand; 3]> = site.this.iter().chain(&site.args).collect();
        let comparison = match operands.get(2) {
            Some(comparison) => self.code.function.as_const(comparison.value()?),
            // The other two follow the current culture.
            None => (method == "Equals").then_some(ORDINAL),
        };
        let (Some(comparison @ (ORDINAL | ORDINAL_IGNORE_CASE)), &[first, second, ..]) =
            (comparison, &operands[..])
        else {
            return KEPT;
        };
        if !self.code.optimize() || self.code.weight() == 0.0 {
            return KEPT;
        }
        let (string, literal, may_be_null) = match self.short_literal(second) {
            Some(literal) => (first, literal, site.this.is_none()),
            None => match self.short_literal(first).filter(|_| method == "Equals") {
                Some(literal) => (second, literal, true),
                None => return KEPT,
            },
        };
        let ignores_case = comparison == ORDINAL_IGNORE_CASE;
        if ignores_case && literal.iter().any(|&char| char > 0x7F) {
            return KEPT;
        }

        let string = self.code.coerce(string.value()?, Ty::Ref)?;
        let done = self.code.add_block(1.0);
        let no = self.code.int(0);
        let null = self.code.zero(Ty::Ref);
        let result = self.code.function.add_param(done, Ty::I32);
        if may_be_null {
            self.code
                .branch_away(Cond::Eq, [string, null], done, &[no], NULL_LIKELIHOOD);
        }
        let lengths = [
            self.code.length(string),
            self.code.int(literal.len() as i32),
        ];
        self.code.branch_away(
            if method == "Equals" {
                Cond::Ne
            } else {
                Cond::Lt
            },
            lengths,
            done,
            &[no],
            WRONG_LENGTH_LIKELIHOOD,
        );
        let mut chars = Location::at(string);
        if method == "EndsWith" {
            let skipped = self.code.binary(Binary::Sub, lengths[0], lengths[1]);
            let skipped = self.code.widen(skipped, false);
            let bytes = self.code.binary_with(Binary::Mul, skipped, 2);
            chars.address = self.code.offset_by(string, bytes);
        }
        let same = self.chars_equal(chars.plus(CHARS_OFFSET), &literal, ignores_case);
        self.code.jump(done, &[same]);
        self.code.switch_to(done);
        gives(result)
    }

    fn chars_equal(&mut self, chars: Location, literal: &[u16], ignores_case: bool) -> Value {
        let case_bit = |char: u16| {
            if ignores_case && (char as u8).is_ascii_alphabetic() {
                CASE_BIT
            } else {
                0
            }
        };
        let pairs = MemTy::covering(2 * literal.len() as u32, 8).map(|(offset, ty)| {
            let part = &literal[offset as usize / 2..][..ty.size() as usize / 2];
            let packed = |bits: &dyn Fn(u16) -> u16| {
                part.iter()
                    .rfold(0, |word, &it| word << 16 | i64::from(bits(it)))
            };
            let loaded = self.code.load(chars.plus(offset), ty);
            let folded = self.code.binary_with(Binary::Or, loaded, packed(&case_bit));
            [
                folded,
                self.code
                    .constant(ty.ty(), packed(&|char| char | case_bit(char))),
            ]
        });
        let pairs: SmallVec<[_; 4]> = pairs.collect();
        self.code.all_equal(&pairs)
    }
}
