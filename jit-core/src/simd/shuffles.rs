//! Choosing each lane of a vector by an index.

use super::arithmetic::Relation;
use super::shape::Lane;
use super::vectors::Vectors;
use crate::ir::Value;

/// x64 picks bytes only from within the same this many.
const BLOCK: u32 = 16;
/// Added with saturation, it sets the top bit of the indices from [`BLOCK`] on, which then give 0.
const BLOCK_BIAS: i64 = 0x70;

impl Vectors<'_> {
    /// An index that is out of range gives 0, or with `native` whatever is cheapest.
    pub fn shuffled(&mut self, x: Value, indices: Value, native: bool) -> Option<Value> {
        let mut lanes = self.with(Lane::unsigned(self.shape.lane.size));
        let count = lanes.shape.count();
        let known = lanes.known_lanes(indices);
        if let Some(shuffled) = known
            .as_ref()
            .and_then(|known| lanes.within_blocks(x, known))
        {
            return Some(shuffled);
        }
        if (lanes.shape.size, count) == (BLOCK, BLOCK) && !native && lanes.is_x64() {
            let bias = lanes.repeated(BLOCK_BIAS);
            let biased = lanes.op("AddSaturate", &[indices, bias])?;
            return lanes.op("Shuffle", &[x, biased]);
        }
        let permuted = lanes.permuted(x, indices)?;
        let zeroes_by_itself = count == BLOCK && !lanes.is_x64();
        if native
            || zeroes_by_itself
            || known.is_some_and(|known| known.iter().all(|&it| it < count.into()))
        {
            return Some(permuted);
        }
        let last = lanes.repeated(i64::from(count) - 1);
        let in_range = lanes.compare(Relation::AtLeast, last, indices)?;
        lanes.op("And", &[permuted, in_range])
    }

    /// For constant indices, if no byte comes from another block.
    fn within_blocks(&mut self, x: Value, indices: &[u64]) -> Option<Value> {
        let size = self.shape.lane.size;
        let count = u64::from(self.shape.count());
        if self.is_x64() && (size, count) == (4, 4) && indices.iter().all(|&index| index < count) {
            let control = indices
                .iter()
                .rfold(0, |control, &index| control << 2 | index as u32);
            return self.op_with("Shuffle", &[x], control);
        }
        let source = |byte: u32| {
            let index = indices[(byte / size) as usize];
            (index < count).then(|| index as u32 * size + byte % size)
        };
        if (0..self.shape.size)
            .any(|byte| source(byte).is_some_and(|from| from / BLOCK != byte / BLOCK))
        {
            return None;
        }
        let mut bytes = self.with(Lane::BYTE);
        let control = bytes.constant(|byte| source(byte).map_or(-1, |from| (from % BLOCK).into()));
        bytes.op(
            if bytes.is_x64() {
                "Shuffle"
            } else {
                "VectorTableLookup"
            },
            &[x, control],
        )
    }

    /// For indices that are in range. The lanes are unsigned.
    fn permuted(&mut self, x: Value, indices: Value) -> Option<Value> {
        let size = self.shape.lane.size;
        let operands = [x, indices];
        let direct = match (self.is_x64(), self.shape.size, size) {
            (false, _, 1) => {
                return self
                    .sized(BLOCK)
                    .op("VectorTableLookup", &operands)
                    .filter(|_| self.shape.size == BLOCK);
            }
            (false, ..) | (true, BLOCK, 8) => None,
            (true, BLOCK, 1) => self.op("Shuffle", &operands),
            (true, BLOCK, 4) => self.with(Lane::SINGLE).op("PermuteVar", &operands),
            (true, _, 1) if !self.target.vbmi => return self.bytes_across_blocks(x, indices),
            (true, ..) => self.op("PermuteVar8x32", &operands),
        };
        if direct.is_some() {
            return direct;
        }
        // A lane is two of half its size, whose indices are twice its own, and one more.
        let half_bits = 4 * size;
        let doubled = self.op("Add", &[indices, indices])?;
        let upper = self.op_with("ShiftLeftLogical", &[doubled], half_bits)?;
        let next = self.repeated(1 << half_bits);
        let both = self.op("Or", &[doubled, upper])?;
        let halves = self.op("Or", &[both, next])?;
        self.with(Lane::unsigned(size / 2)).permuted(x, halves)
    }

    /// For 32 bytes: each block of the vector is copied to both, and picked from.
    fn bytes_across_blocks(&mut self, x: Value, indices: Value) -> Option<Value> {
        let blocks = [
            self.op_with("Permute2x128", &[x, x], 0x00)?,
            self.op_with("Permute2x128", &[x, x], 0x11)?,
        ];
        let low = self.op("Shuffle", &[blocks[0], indices])?;
        let high = self.op("Shuffle", &[blocks[1], indices])?;
        let last = self.repeated((BLOCK - 1).into());
        let is_high = self
            .with(Lane::signed(1))
            .compare(Relation::Greater, indices, last)?;
        self.blend(is_high, high, low)
    }
}
