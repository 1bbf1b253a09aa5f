//! `Vector512`, as two vectors of 32 bytes. The runtime may have told RyuJIT to prefer it, and the
//! framework then takes those paths whichever JIT compiles it.

use smallvec::SmallVec;

use super::inputs::Input;
use crate::frontend::intrinsics::expander::Expander;
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::ir::{Binary, InstBuilder, Value};
use crate::simd::{Lane, Shape};
use crate::types::{MemTy, Ty};
use crate::vm::Type;

/// The AVX-512 methods that do to each 16 bytes what the AVX2 method of the same name does.
const LANE_LOCAL: [&str; 17] = [
    "ShiftLeftLogicalVariable",
    "ShiftRightLogicalVariable",
    "MultiShift",
    "And",
    "AndNot",
    "Or",
    "Xor",
    "AddSaturate",
    "SubtractSaturate",
    "PackSignedSaturate",
    "PackUnsignedSaturate",
    "UnpackLow",
    "UnpackHigh",
    "MultiplyAddAdjacent",
    "MultiplyHigh",
    "MultiplyLow",
    "SumAbsoluteDifferences",
];

type Inputs = SmallVec<[Input; 4]>;

impl Expander<'_, '_> {
    /// The shape of one half.
    fn half_shape(&self, ty: &Type) -> Option<Shape> {
        let Type::Struct(layout) = ty else {
            return None;
        };
        (layout.size == 64)
            .then(|| self.vector_types().lane_of(layout.class))?
            .map(|lane| Shape { size: 32, lane })
    }

    /// The arguments for the lower half and for the upper. A scalar or a smaller vector is in both.
    fn split_inputs(&mut self, site: &Site) -> Option<[Inputs; 2]> {
        let mut halves = [Inputs::new(), Inputs::new()];
        for (operand, param) in site.args.iter().zip(&site.signature.params) {
            let pair = match (operand, self.half_shape(&param.ty)) {
                (Operand::Struct(whole), Some(shape)) => {
                    let at = self.code.settled(whole).at();
                    [0, 32].map(|offset| Input {
                        value: self.code.load(at.plus(offset), MemTy::V256),
                        shape,
                        is_vector: true,
                    })
                }
                _ => [self.input(operand, &param.ty)?; 2],
            };
            for (inputs, input) in halves.iter_mut().zip(pair) {
                inputs.push(input);
            }
        }
        Some(halves)
    }

    fn joined_result(&mut self, site: &Site, halves: [Value; 2]) -> Option<Operand> {
        let Type::Struct(layout) = &site.signature.result else {
            return None;
        };
        let result = (layout.size == 64).then(|| self.code.temporary(layout))?;
        for (offset, half) in [0, 32].into_iter().zip(halves) {
            self.code.store(result.at().plus(offset), MemTy::V256, half);
        }
        Some(Operand::Struct(result))
    }

    /// The AVX-512 methods that the framework's text and search routines use.
    pub fn platform_by_halves(&mut self, site: &Site, method: &str) -> Option<Operand> {
        let [x, y] = &site.signature.params[..] else {
            return None;
        };
        let shape = self.half_shape(&y.ty).and(self.half_shape(&x.ty))?;
        let inputs = self.split_inputs(site)?;
        let table = [inputs[0][0].value, inputs[1][0].value];
        let mut vectors = self.vectors(shape);
        let [low, high] = inputs.map(|half| match method {
            "PermuteVar8x64" | "PermuteVar16x32" | "PermuteVar32x16" | "PermuteVar64x8" => vectors
                .with(Lane::unsigned(shape.lane.size))
                .op("PermutePair", &[half[1].value, table[0], table[1]]),
            _ if LANE_LOCAL.contains(&method) || (method == "Shuffle" && shape.lane.size == 1) => {
                vectors.op(method, &[half[0].value, half[1].value])
            }
            _ => None,
        });
        self.joined_result(site, [low?, high?])
    }

    pub fn portable_by_halves(&mut self, site: &Site, method: &str) -> Option<Option<Operand>> {
        let result = self.half_shape(&site.signature.result);
        let [low, high] = self.split_inputs(site)?;
        let shape = site
            .signature
            .params
            .iter()
            .find_map(|param| self.half_shape(&param.ty))
            .or(result)?;
        let halves = match (method, &low[..]) {
            (
                "Load" | "LoadAligned" | "LoadAlignedNonTemporal" | "LoadUnsafe",
                [pointer, offset @ ..],
            ) => {
                let at = self.element_location(pointer, offset, shape);
                [0, 32].map(|offset| self.code.load(at.plus(offset), MemTy::V256))
            }
            (
                "Store" | "StoreAligned" | "StoreAlignedNonTemporal" | "StoreUnsafe",
                [_, pointer, offset @ ..],
            ) => {
                let at = self.element_location(pointer, offset, shape);
                for (offset, half) in [(0, &low), (32, &high)] {
                    self.code.store(at.plus(offset), MemTy::V256, half[0].value);
                }
                return Some(None);
            }
            ("GetLower" | "GetUpper", [_]) => {
                return self
                    .result_operand(
                        site,
                        if method == "GetLower" { &low } else { &high }[0].value,
                    )
                    .map(Some);
            }
            ("Create", [x, rest @ ..])
                if low.iter().all(|it| it.is_vector && it.shape.size == 32) =>
            {
                [x.value, rest.first().unwrap_or(x).value]
            }
            ("Create", [x]) if x.is_vector && x.shape.size == 16 => {
                [self.vectors(shape).joined(x.value, x.value)?; 2]
            }
            ("get_Zero" | "get_AllBitsSet" | "get_One", [])
            | (
                "Create",
                [
                    Input {
                        is_vector: false, ..
                    },
                ],
            ) => [self.vectors(shape).rearrangement(method, &low, result)?; 2],
            (_, [x])
                if method.starts_with("As")
                    && result.is_some()
                    && self.half_shape(&site.signature.params[0].ty).is_some() =>
            {
                [x.value, high[0].value]
            }
            ("WidenLower" | "WidenUpper", [_]) => {
                let half = if method == "WidenLower" { &low } else { &high }[0].value;
                [
                    self.vectors(shape).widened(half, false)?,
                    self.vectors(shape).widened(half, true)?,
                ]
            }
            ("Narrow", [x, y]) => [
                self.vectors(shape).narrowed(x.value, high[0].value)?,
                self.vectors(shape).narrowed(y.value, high[1].value)?,
            ],
            _ => {
                let halves = [
                    self.vectors(shape).operation(method, &low, result)?,
                    self.vectors(shape).operation(method, &high, result)?,
                ];
                if result.is_none() {
                    let combined = self.combined(method, halves, shape)?;
                    return self.result_operand(site, combined).map(Some);
                }
                halves
            }
        };
        self.joined_result(site, halves).map(Some)
    }

    /// A scalar result, from those of the halves.
    fn combined(&mut self, method: &str, [low, high]: [Value; 2], half: Shape) -> Option<Value> {
        let op = match method {
            "ExtractMostSignificantBits" => {
                let [low, high] = [low, high].map(|bits| self.code.widen(bits, false));
                let high = self
                    .code
                    .binary_with(Binary::Shl, high, half.count().into());
                return Some(self.code.binary(Binary::Or, low, high));
            }
            "Sum" | "Dot" => Binary::Add,
            _ if method == "op_Equality" || method.ends_with("All") => Binary::And,
            _ if method == "op_Inequality" || method.ends_with("Any") => Binary::Or,
            _ => return None,
        };
        (self.code.ty(low) != Ty::V256).then(|| self.code.binary(op, low, high))
    }
}
