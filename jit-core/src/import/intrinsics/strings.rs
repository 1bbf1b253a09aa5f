//! Comparisons of a string with a short literal, as a test of its length and a few loads.

use smallvec::SmallVec;

use super::{Expansion, KEPT, gives};
use crate::build::Location;
use crate::import::Importer;
use crate::import::calls::Site;
use crate::import::operand::{Fact, Operand};
use crate::ir::{Binary, Cond, MemTy, Ty, Value};

/// Where a string's characters start.
pub const CHARS_OFFSET: u32 = 12;
const MAX_CHARS: usize = 16;
/// Values of `StringComparison`.
const ORDINAL: i64 = 4;
const ORDINAL_IGNORE_CASE: i64 = 5;
/// What tells an ASCII letter's two cases apart.
const CASE_BIT: u16 = 0x20;

impl Importer<'_, '_> {
    fn short_literal(&self, operand: &Operand) -> Option<SmallVec<[u16; MAX_CHARS]>> {
        let Fact::Literal { module, token } = operand.fact() else {
            return None;
        };
        let length = self.c.runtime.literal_length(module, token)? as usize;
        let mut chars = (1..=MAX_CHARS)
            .contains(&length)
            .then(|| SmallVec::from_elem(0, length))?;
        self.c
            .runtime
            .literal_chars(module, token, &mut chars)
            .then_some(chars)
    }

    /// `method` is `Equals`, `StartsWith` or `EndsWith`.
    pub(super) fn compare_with_literal(&mut self, site: &Site, method: &str) -> Expansion {
        let operands: SmallVec<[&Operand; 3]> = site.this.iter().chain(&site.args).collect();
        let comparison = match operands.get(2) {
            Some(comparison) => self.c.function.as_const(comparison.value()?),
            // The other two follow the current culture.
            None => (method == "Equals").then_some(ORDINAL),
        };
        let (Some(comparison @ (ORDINAL | ORDINAL_IGNORE_CASE)), &[first, second, ..]) =
            (comparison, &operands[..])
        else {
            return KEPT;
        };
        if !self.c.optimize || self.c.weight() == 0.0 {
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

        let string = self.coerce(string.value()?, Ty::Ref)?;
        let (done, no, null) = (self.c.add_block(1.0), self.c.int(0), self.c.zero(Ty::Ref));
        let result = self.c.function.add_param(done, Ty::I32);
        if may_be_null {
            self.c
                .branch_away(Cond::Eq, [string, null], done, &[no], 0.05);
        }
        let lengths = [self.c.length(string), self.c.int(literal.len() as i32)];
        self.c.branch_away(
            if method == "Equals" {
                Cond::Ne
            } else {
                Cond::Lt
            },
            lengths,
            done,
            &[no],
            0.45,
        );
        let mut chars = Location::at(string);
        if method == "EndsWith" {
            let skipped = self.c.binary(Binary::Sub, lengths[0], lengths[1]);
            let skipped = self.c.widen(skipped, false);
            let bytes = self.c.binary_with(Binary::Mul, skipped, 2);
            chars.address = self.c.offset_by(string, bytes);
        }
        let same = self.chars_equal(chars.plus(CHARS_OFFSET), &literal, ignores_case);
        self.c.jump(done, &[same]);
        self.c.block = Some(done);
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
            let loaded = self.c.load(chars.plus(offset), ty);
            let folded = self.c.binary_with(Binary::Or, loaded, packed(&case_bit));
            [
                folded,
                self.c
                    .function
                    .constant(ty.ty(), packed(&|char| char | case_bit(char))),
            ]
        });
        let pairs: SmallVec<[_; 4]> = pairs.collect();
        self.c.all_equal(&pairs)
    }
}
