//! Making vectors, and moving their lanes.

use super::shape::{Kind, Lane};
use super::vectors::Vectors;
use crate::ir::{InstBuilder, Op, Unary, Value};
use crate::types::{MemTy, Ty};

impl Vectors<'_> {
    /// The vector that has the low bits of `bits(index)` in each lane.
    pub fn constant(&mut self, bits: impl Fn(u32) -> i64) -> Value {
        let ty = self.ty();
        let lane = self.shape.lane.size as usize;
        let mut bytes = [0; 32];
        for (index, chunk) in (0..).zip(bytes[..ty.size() as usize].chunks_mut(lane)) {
            chunk.copy_from_slice(&bits(index).to_le_bytes()[..lane]);
        }
        let words = &bytes.as_chunks::<8>().0[..ty.size() as usize / 8];
        // Any other constant is an instruction, which can be moved out of a loop.
        let first = i64::from_le_bytes(words[0]);
        if words.iter().all(|word| *word == words[0])
            && (matches!(first, 0 | -1) || words.len() == 1)
        {
            return self.builder.function.constant(ty, first);
        }
        let pool = &mut self.builder.function.vector_constants;
        let index = pool
            .iter()
            .position(|known| *known == bytes)
            .unwrap_or(pool.len());
        pool.extend((index == pool.len()).then_some(bytes));
        self.builder.emit(Op::VectorConstant(index as u32), ty, &[])
    }

    pub fn repeated(&mut self, bits: i64) -> Value {
        self.constant(|_| bits)
    }

    /// The lanes of a constant, zero-extended.
    fn known_lanes(&self, vector: Value) -> Option<Vec<u64>> {
        let bytes = match self.builder.function.op(vector) {
            Op::Const(bits) => bits.to_le_bytes().repeat(4),
            Op::VectorConstant(index) => {
                self.builder.function.vector_constants[index as usize].to_vec()
            }
            _ => return None,
        };
        let lanes = bytes[..self.shape.size as usize].chunks(self.shape.lane.size as usize);
        Some(
            lanes
                .map(|lane| {
                    lane.iter()
                        .rev()
                        .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
                })
                .collect(),
        )
    }

    /// The other lanes are undefined.
    pub fn with_first_lane(&mut self, scalar: Value) -> Option<Value> {
        let ty = self.ty();
        let scalar_ty = self.builder.ty(scalar);
        let float = if scalar_ty.size() == 8 {
            Ty::F64
        } else {
            Ty::F32
        };
        let moved = if scalar_ty.is_int() {
            self.builder.unary(Unary::Bitcast, float, scalar)
        } else {
            scalar
        };
        Some(self.reinterpret(moved, ty))
    }

    pub fn splat(&mut self, scalar: Value) -> Option<Value> {
        let ty = self.ty();
        let is_float = self.shape.lane.is_float();
        match self.builder.function.as_const(scalar) {
            Some(bits) => Some(self.repeated(bits)),
            None if self.shape.count() == 1 => self.with_first_lane(scalar),
            None if self.is_x64() => {
                let first = if is_float {
                    scalar
                } else {
                    self.sized(16).with_first_lane(scalar)?
                };
                self.op("BroadcastScalarToVector128", &[first])
            }
            None if is_float && ty == Ty::F64 => {
                self.op_with("DuplicateSelectedScalarToVector64", &[scalar], 0)
            }
            None if is_float => self.op_with("DuplicateSelectedScalarToVector128", &[scalar], 0),
            None => self.op(
                if ty == Ty::F64 {
                    "DuplicateToVector64"
                } else {
                    "DuplicateToVector128"
                },
                &[scalar],
            ),
        }
    }

    /// One scalar for each lane.
    pub fn gathered(&mut self, scalars: &[Value]) -> Option<Value> {
        if let Some(known) = scalars
            .iter()
            .map(|&it| self.builder.function.as_const(it))
            .collect::<Option<Vec<i64>>>()
        {
            return Some(self.constant(|index| known.get(index as usize).copied().unwrap_or(0)));
        }
        if self.shape.size == 32 {
            let (low, high) = scalars.split_at(scalars.len() / 2);
            let low = self.sized(16).gathered(low)?;
            let high = self.sized(16).gathered(high)?;
            return self.joined(low, high);
        }
        let first = self.with_first_lane(scalars[0])?;
        (1..)
            .zip(&scalars[1..])
            .try_fold(first, |vector, (index, &scalar)| {
                self.with_element(vector, index, scalar)
            })
    }

    /// As a load of the lane would give it.
    pub fn element(&mut self, vector: Value, index: u32) -> Option<Value> {
        let lane = self.shape.lane;
        let count = self.shape.count();
        if index >= count {
            return None;
        }
        if self.shape.size == 32 {
            let half = self.half(vector, index >= count / 2)?;
            return self.sized(16).element(half, index % (count / 2));
        }
        let ty = lane.mem().ty();
        let value = match (index, ty.is_int()) {
            (0, false) => self.reinterpret(vector, ty),
            (0, true) if lane.size >= 4 => {
                let low = self.reinterpret(vector, if lane.size == 8 { Ty::F64 } else { Ty::F32 });
                self.builder.unary(Unary::Bitcast, ty, low)
            }
            (_, false) if self.is_x64() => {
                let moved =
                    self.op_with("ShiftRightLogical128BitLane", &[vector], index * lane.size)?;
                self.reinterpret(moved, ty)
            }
            _ => self.named("Extract", &[vector], Some(index as u8), ty)?,
        };
        Some(if lane.kind == Kind::Signed {
            self.builder.normalize(value, lane.mem())
        } else {
            value
        })
    }

    pub fn with_element(&mut self, vector: Value, index: u32, scalar: Value) -> Option<Value> {
        let lane = self.shape.lane;
        let count = self.shape.count();
        if self.shape.size == 32 {
            let upper = index >= count / 2;
            let half = self.half(vector, upper)?;
            let changed = self
                .sized(16)
                .with_element(half, index % (count / 2), scalar)?;
            return self.with_half(vector, upper, changed);
        }
        match (self.is_x64() && lane.is_float(), lane.size, index) {
            (true, 4, _) => self.op_with("Insert", &[vector, scalar], index << 4),
            (true, _, 0) => self.op("MoveScalar", &[vector, scalar]),
            (true, ..) => self.op("UnpackLow", &[vector, scalar]),
            (false, ..) => self.op_with("Insert", &[vector, scalar], index),
        }
    }

    /// Halves are registers only for 32 bytes on x64, and for 16 on arm64.
    fn half_type(&self) -> Option<Ty> {
        match (self.is_x64(), self.shape.size) {
            (true, 32) => Some(Ty::V128),
            (false, 16) => Some(Ty::F64),
            _ => None,
        }
    }

    pub fn half(&mut self, vector: Value, upper: bool) -> Option<Value> {
        match (self.half_type()?, upper) {
            (ty, false) => Some(self.reinterpret(vector, ty)),
            (Ty::V128, true) => self.named("ExtractVector128", &[vector], Some(1), Ty::V128),
            (_, true) => self.with(Lane::of(MemTy::F64)).element(vector, 1),
        }
    }

    pub fn with_half(&mut self, vector: Value, upper: bool, half: Value) -> Option<Value> {
        match self.half_type()? {
            Ty::V128 => self.op_with("InsertVector128", &[vector, half], upper.into()),
            _ => self
                .with(Lane::of(MemTy::F64))
                .with_element(vector, upper.into(), half),
        }
    }

    pub fn joined(&mut self, low: Value, high: Value) -> Option<Value> {
        let mut half = self.sized(self.shape.size / 2);
        let bytes = half.with(Lane::BYTE);
        if let Some(known) = bytes
            .known_lanes(low)
            .zip(bytes.known_lanes(high))
            .map(|(low, high)| [low, high].concat())
        {
            return self.half_type().map(|_| {
                self.with(Lane::BYTE)
                    .constant(|index| known[index as usize] as i64)
            });
        }
        let wide = self.reinterpret(low, self.ty());
        self.with_half(wide, true, high)
    }

    pub fn widened(&mut self, x: Value, upper: bool) -> Option<Value> {
        let size = self.shape.size;
        let lane = self.shape.lane;
        if !self.is_x64() {
            let names = match lane.kind {
                Kind::Signed => ["SignExtendWideningLower", "SignExtendWideningUpper"],
                Kind::Unsigned => ["ZeroExtendWideningLower", "ZeroExtendWideningUpper"],
                Kind::Float => ["ConvertToDouble", "ConvertToDoubleUpper"],
            };
            return (size == 16).then(|| self.op(names[usize::from(upper)], &[x]))?;
        }
        let half = match (size, upper) {
            (32, _) => self.half(x, upper)?,
            (_, true) => self.op_with("ShiftRightLogical128BitLane", &[x], 8)?,
            (_, false) => x,
        };
        let names = [
            "ConvertToVector128Int16",
            "ConvertToVector128Int32",
            "ConvertToVector128Int64",
        ];
        self.op(
            if lane.is_float() {
                "ConvertToVector128Double"
            } else {
                names.get(lane.size.ilog2() as usize)?
            },
            &[half],
        )
    }

    /// The low half of each lane of `x`, and then of `y`.
    pub fn narrowed(&mut self, x: Value, y: Value) -> Option<Value> {
        let size = self.shape.size;
        let lane = self.shape.lane;
        if !self.is_x64() {
            return match (size, lane.is_float()) {
                (16, true) => self
                    .named("ConvertToSingleLower", &[x], None, Ty::V128)
                    .and_then(|low| self.op("ConvertToSingleUpper", &[low, y])),
                (_, true) => None,
                (_, false) => self
                    .with(Lane::unsigned(lane.size / 2))
                    .op("UnzipEven", &[x, y]),
            };
        }
        if lane.is_float() {
            let mut single =
                |it: Value| self.named("ConvertToVector128Single", &[it], None, Ty::V128);
            let halves = [single(x)?, single(y)?];
            return if size == 32 {
                self.joined(halves[0], halves[1])
            } else {
                self.op("UnpackLow", &halves)
            };
        }
        let packed = if lane.size == 8 {
            self.with(Lane::SINGLE)
                .op_with("Shuffle", &[x, y], 0b10_00_10_00)?
        } else {
            let low = self.repeated((1 << (4 * lane.size)) - 1);
            let masked = [self.op("And", &[x, low])?, self.op("And", &[y, low])?];
            self.op("PackUnsignedSaturate", &masked)?
        };
        // These work on each 16 bytes apart.
        if size == 32 {
            self.with(Lane::unsigned(8))
                .op_with("Permute4x64", &[packed], 0b11_01_10_00)
        } else {
            Some(packed)
        }
    }

    /// An index that is out of range gives 0, or with `native` whatever is cheapest.
    pub fn shuffled(&mut self, x: Value, indices: Value, native: bool) -> Option<Value> {
        let size = self.shape.size;
        let lane = self.shape.lane;
        let count = u64::from(self.shape.count());
        let known = self.known_lanes(indices);
        let mut bytes = self.with(Lane::BYTE);
        let Some(known) = known else {
            return match (bytes.is_x64(), size, lane.size) {
                (false, 16, 1) => bytes.op("VectorTableLookup", &[x, indices]),
                (true, 16, 1) if native => bytes.op("Shuffle", &[x, indices]),
                // Sets the top bit of the indices from 16 on.
                (true, 16, 1) => {
                    let bias = bytes.repeated(0x70);
                    bytes
                        .op("AddSaturate", &[indices, bias])
                        .and_then(|biased| bytes.op("Shuffle", &[x, biased]))
                }
                _ => None,
            };
        };
        let source = |byte: u32| {
            Some(known[(byte / lane.size) as usize])
                .filter(|&it| it < count)
                .map(|it| it as u32 * lane.size + byte % lane.size)
        };
        // x64 picks bytes only from the same 16, so those from the other half come from a copy with
        // its halves exchanged.
        let is_from = |byte: u32, crosses: bool| {
            source(byte).filter(|from| (from / 16 != byte / 16) == crosses)
        };
        let pick = |bytes: &mut Vectors, vector: Value, crosses: bool| {
            let control =
                bytes.constant(|byte| is_from(byte, crosses).map_or(-1, |from| (from % 16).into()));
            bytes.op(
                if bytes.is_x64() {
                    "Shuffle"
                } else {
                    "VectorTableLookup"
                },
                &[vector, control],
            )
        };
        let near = pick(&mut bytes, x, false)?;
        if (0..size).all(|byte| is_from(byte, true).is_none()) {
            return Some(near);
        }
        let exchanged = bytes.op_with("Permute2x128", &[x, x], 1)?;
        let far = pick(&mut bytes, exchanged, true)?;
        bytes.op("Or", &[near, far])
    }
}
