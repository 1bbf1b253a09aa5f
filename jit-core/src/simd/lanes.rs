//! Making vectors, and moving their lanes.

use super::shape::{Kind, Lane};
use super::vectors::Vectors;
use crate::ir::{InstBuilder, Meaning, Op, Unary, Value, VectorBytes};
use crate::types::Ty;

impl Vectors<'_> {
    /// The vector that has the low bits of `bits(index)` in each lane.
    pub fn constant(&mut self, bits: impl Fn(u32) -> i64) -> Value {
        let ty = self.ty();
        let lane = self.shape.lane.size as usize;
        let mut bytes: VectorBytes = [0; _];
        for (index, chunk) in (0..).zip(bytes[..ty.size() as usize].chunks_mut(lane)) {
            chunk.copy_from_slice(&bits(index).to_le_bytes()[..lane]);
        }
        match self.builder.function.vector_constant(ty, bytes) {
            Op::Const(bits) => self.builder.constant(ty, bits),
            op => self.builder.emit(op, ty, &[]),
        }
    }

    pub fn repeated(&mut self, bits: i64) -> Value {
        self.constant(|_| bits)
    }

    /// The lanes of a constant, zero-extended.
    pub(super) fn known_lanes(&self, vector: Value) -> Option<Vec<u64>> {
        let bytes = self.builder.function.constant_bytes(vector)?;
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
        if let Some(bits) = self.builder.function.as_const(scalar) {
            return Some(self.repeated(bits));
        }
        let ty = self.ty();
        let (name, first, imm) = match (self.is_x64(), self.shape.lane.is_float(), ty) {
            _ if self.shape.count() == 1 => return self.with_first_lane(scalar),
            (true, true, _) => ("BroadcastScalarToVector128", scalar, None),
            (true, false, _) => (
                "BroadcastScalarToVector128",
                self.sized(16).with_first_lane(scalar)?,
                None,
            ),
            (false, true, Ty::F64) => ("DuplicateSelectedScalarToVector64", scalar, Some(0)),
            (false, true, _) => ("DuplicateSelectedScalarToVector128", scalar, Some(0)),
            (false, false, Ty::F64) => ("DuplicateToVector64", scalar, None),
            (false, false, _) => ("DuplicateToVector128", scalar, None),
        };
        self.meaning(
            Meaning::Splat(self.shape.lane.size as u8),
            name,
            &[first],
            imm,
            ty,
        )
    }

    /// A shorter vector, over and over.
    pub fn repeating(&mut self, part: Value) -> Option<Value> {
        if self.builder.ty(part) == self.ty() {
            return Some(part);
        }
        let half = self.sized(self.shape.size / 2).repeating(part)?;
        self.joined(half, half)
    }

    /// One scalar for each lane.
    pub fn gathered(&mut self, scalars: &[Value]) -> Option<Value> {
        if self.shape.size > 16 {
            let (low, high) = scalars.split_at(scalars.len() / 2);
            let mut half = self.sized(self.shape.size / 2);
            let halves = [half.gathered(low)?, half.gathered(high)?];
            return self.joined(halves[0], halves[1]);
        }
        let known: Vec<Option<i64>> = scalars
            .iter()
            .map(|&it| self.builder.function.as_const(it))
            .collect();
        let has_constants = known.iter().any(Option::is_some);
        let start = if has_constants {
            self.constant(|index| known.get(index as usize).copied().flatten().unwrap_or(0))
        } else {
            self.with_first_lane(scalars[0])?
        };
        let mut rest =
            (usize::from(!has_constants)..scalars.len()).filter(|&index| known[index].is_none());
        rest.try_fold(start, |vector, index| {
            self.with_element(vector, index as u32, scalars[index])
        })
    }

    /// As a load of the lane would give it.
    pub fn element(&mut self, vector: Value, index: u32) -> Option<Value> {
        let lane = self.shape.lane;
        let count = self.shape.count();
        if index >= count {
            return None;
        }
        if self.shape.size > 16 {
            let half = self.half(vector, index >= count / 2)?;
            return self
                .sized(self.shape.size / 2)
                .element(half, index % (count / 2));
        }
        let offset = index * lane.size;
        let meaning = Meaning::Extract {
            offset: offset as u8,
            size: lane.size as u8,
        };
        let ty = lane.mem().ty();
        let value = match (index, ty.is_int()) {
            (0, false) => self.reinterpret(vector, ty),
            (0, true) if lane.size >= 4 => {
                let low = self.reinterpret(vector, if lane.size == 8 { Ty::F64 } else { Ty::F32 });
                self.builder.unary(Unary::Bitcast, ty, low)
            }
            (_, false) if self.is_x64() => {
                let moved = self.meaning(
                    meaning,
                    "ShiftRightLogical128BitLane",
                    &[vector],
                    Some(offset),
                    Ty::V128,
                )?;
                self.reinterpret(moved, ty)
            }
            _ => self.meaning(meaning, "Extract", &[vector], Some(index), ty)?,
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
        if self.shape.size > 16 {
            let upper = index >= count / 2;
            let half = self.half(vector, upper)?;
            let changed =
                self.sized(self.shape.size / 2)
                    .with_element(half, index % (count / 2), scalar)?;
            return self.with_half(vector, upper, changed);
        }
        let (name, imm) = match (self.is_x64() && lane.is_float(), lane.size, index) {
            (true, 4, _) => ("Insert", Some(index << 4)),
            (true, _, 0) => ("MoveScalar", None),
            (true, ..) => ("UnpackLow", None),
            (false, ..) => ("Insert", Some(index)),
        };
        let meaning = Meaning::Insert {
            offset: (index * lane.size) as u8,
            size: lane.size as u8,
        };
        self.meaning(meaning, name, &[vector, scalar], imm, self.ty())
    }

    /// Halves are registers from 32 bytes on with x64, and for 16 on arm64.
    fn half_type(&self) -> Option<Ty> {
        match (self.is_x64(), self.shape.size) {
            (true, 64) => Some(Ty::V256),
            (true, 32) => Some(Ty::V128),
            (false, 16) => Some(Ty::F64),
            _ => None,
        }
    }

    pub fn half(&mut self, vector: Value, upper: bool) -> Option<Value> {
        let ty = self.half_type()?;
        let name = match ty {
            _ if !upper => return Some(self.reinterpret(vector, ty)),
            Ty::V128 => "ExtractVector128",
            Ty::V256 => "ExtractVector256",
            _ => return self.with(Lane::DOUBLE).element(vector, 1),
        };
        let size = ty.size() as u8;
        self.meaning(
            Meaning::Extract { offset: size, size },
            name,
            &[vector],
            Some(1),
            ty,
        )
    }

    pub fn with_half(&mut self, vector: Value, upper: bool, half: Value) -> Option<Value> {
        let name = match self.half_type()? {
            Ty::V128 => "InsertVector128",
            Ty::V256 => "InsertVector256",
            _ => {
                return self
                    .with(Lane::DOUBLE)
                    .with_element(vector, upper.into(), half);
            }
        };
        let size = (self.shape.size / 2) as u8;
        let meaning = Meaning::Insert {
            offset: u8::from(upper) * size,
            size,
        };
        self.meaning(
            meaning,
            name,
            &[vector, half],
            Some(upper.into()),
            self.ty(),
        )
    }

    pub fn joined(&mut self, low: Value, high: Value) -> Option<Value> {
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
            (32.., _) => self.half(x, upper)?,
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
        if lane.is_float() || size == 64 {
            let name = if lane.is_float() {
                "ConvertToVector128Single"
            } else {
                "Narrow"
            };
            let ty = self.half_type().unwrap_or(Ty::V128);
            let halves = [
                self.named(name, &[x], None, ty)?,
                self.named(name, &[y], None, ty)?,
            ];
            return if size > 16 {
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
}
