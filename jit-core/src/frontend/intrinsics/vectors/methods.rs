//! What the methods of the portable vector classes do, by name.

use super::inputs::Input;
use crate::ir::{Binary, InstBuilder, Value};
use crate::simd::{Extreme, Kind, Lane, Relation, Shape, Shift, Vectors};
use crate::types::Ty;

/// What `Vector2` to `Vector4` do lane by lane, so that the register's further lanes do not matter.
pub const LANEWISE: [&str; 10] = [
    "op_Addition",
    "op_Subtraction",
    "op_Multiply",
    "op_Division",
    "op_UnaryNegation",
    "Add",
    "Subtract",
    "Abs",
    "SquareRoot",
    "Create",
];

impl Vectors<'_> {
    /// The methods that make vectors, or move lanes.
    pub fn rearrangement(
        &mut self,
        method: &str,
        inputs: &[Input],
        result: Option<Shape>,
    ) -> Option<Value> {
        let shape = self.shape();
        let ty = self.ty();
        let index = |this: &Self, input: &Input| {
            this.builder
                .function
                .as_const(input.value)
                .map(|it| it as u32)
                .filter(|&it| it < shape.count())
        };
        let is_lane = |input: &Input| {
            !input.is_vector && self.builder.ty(input.value) == shape.lane.mem().ty()
        };
        let all_lanes = inputs.iter().all(is_lane);
        let is_generic = result.is_some_and(|it| it.size != 12) && shape.size != 12;
        match (method, inputs) {
            ("get_Zero", []) => Some(self.repeated(0)),
            ("get_AllBitsSet", []) => Some(self.repeated(-1)),
            ("get_One", []) if !shape.lane.is_float() => Some(self.repeated(1)),
            ("get_One", []) if shape.size != 12 && shape.size == ty.size() => {
                Some(self.repeated_float(1.0))
            }
            ("Create", [part])
                if part.is_vector
                    && result?.size == 4 * shape.size
                    && result?.lane == shape.lane
                    && shape.size >= 16 =>
            {
                self.sized(result?.size).repeating(part.value)
            }
            ("get_Indices", []) if !shape.lane.is_float() => {
                Some(self.constant(|lane| lane.into()))
            }
            ("Create", [x]) if all_lanes => self.splat(x.value),
            ("Create", _) if all_lanes && inputs.len() == shape.count() as usize => {
                self.gathered(&inputs.iter().map(|input| input.value).collect::<Vec<_>>())
            }
            ("Create", [low, rest @ ..])
                if result?.size == 2 * shape.size && inputs.iter().all(|it| it.is_vector) =>
            {
                self.sized(result?.size)
                    .joined(low.value, rest.first().unwrap_or(low).value)
            }
            ("CreateScalarUnsafe", [x]) if all_lanes => self.with_first_lane(x.value),
            ("CreateScalar", [x]) if all_lanes => {
                let zero = self.repeated(0);
                self.with_element(zero, 0, x.value)
            }
            ("ToScalar", [x]) => self.element(x.value, 0),
            ("GetElement" | "get_Item", [x, at]) => self.element(x.value, index(self, at)?),
            ("WithElement", [x, at, element]) => {
                self.with_element(x.value, index(self, at)?, element.value)
            }
            ("GetLower" | "GetUpper", [x]) if result.is_some() => {
                self.half(x.value, method == "GetUpper")
            }
            ("WithLower" | "WithUpper", [x, half]) if half.is_vector => {
                self.with_half(x.value, method == "WithUpper", half.value)
            }
            ("ToVector128" | "ToVector256" | "ToVector512", [x]) => {
                let zero = self.repeated(0);
                self.sized(result?.size).joined(x.value, zero)
            }
            // These keep the low bytes, and leave any others undefined.
            (
                "ToVector128Unsafe" | "ToVector256Unsafe" | "ToVector512Unsafe"
                | "AsVector128Unsafe" | "AsVector4Unsafe",
                [x],
            ) => {
                let ty = self.sized(result?.size).ty();
                Some(self.reinterpret(x.value, ty))
            }
            (_, [x]) if method.starts_with("As") && x.is_vector && result?.size <= shape.size => {
                let ty = self.sized(result?.size).ty();
                Some(self.reinterpret(x.value, ty))
            }
            ("op_Explicit" | "op_UnaryPlus", [x]) if result?.size == shape.size => Some(x.value),
            ("AsVector128" | "AsVector4", [x])
                if shape.lane == Lane::SINGLE && result?.size == 16 =>
            {
                let mask = self
                    .sized(16)
                    .constant(|lane| -i64::from(lane < shape.count()));
                let wide = self.reinterpret(x.value, Ty::V128);
                self.sized(16).op("And", &[wide, mask])
            }
            ("WidenLower" | "WidenUpper", [x]) => self.widened(x.value, method == "WidenUpper"),
            ("Narrow", [x, y]) => self.narrowed(x.value, y.value),
            ("NarrowWithSaturation", [x, y]) => {
                let halves = [
                    self.clamped_to_half(x.value)?,
                    self.clamped_to_half(y.value)?,
                ];
                self.narrowed(halves[0], halves[1])
            }
            ("Shuffle" | "ShuffleNative" | "ShuffleNativeFallback", [x, indices])
                if indices.is_vector && is_generic && self.builder.ty(indices.value) == ty =>
            {
                self.shuffled(x.value, indices.value, method != "Shuffle")
            }
            _ => None,
        }
    }

    /// `Min` and `Max`, with any of their suffixes.
    fn any_extreme(&mut self, method: &str, x: Value, y: Value) -> Option<Value> {
        match self.shape().lane.kind {
            Kind::Float => self.float_extreme(Extreme::named(method)?, x, y),
            Kind::Signed if method.contains("Magnitude") => {
                self.integer_by_magnitude(method.starts_with("Max"), x, y)
            }
            _ => self.extreme(&method[..3], x, y),
        }
    }

    /// The methods that compute. A scalar among vectors stands for every lane.
    pub fn operation(
        &mut self,
        method: &str,
        inputs: &[Input],
        result: Option<Shape>,
    ) -> Option<Value> {
        let lane = self.shape().lane;
        let is_x64 = self.is_x64();
        let shift = match method {
            "ShiftLeft" | "op_LeftShift" => Some(Shift::Left),
            "op_RightShift" if lane.kind == Kind::Unsigned => Some(Shift::Logical),
            "ShiftRightArithmetic" | "op_RightShift" => Some(Shift::Arithmetic),
            "ShiftRightLogical" | "op_UnsignedRightShift" => Some(Shift::Logical),
            _ => None,
        };
        if let Some(shift) = shift {
            let [
                x,
                Input {
                    value: count,
                    is_vector: false,
                    ..
                },
            ] = inputs
            else {
                // An internal overload, for counts that are in range.
                let by_lanes = if is_x64 {
                    "ShiftLeftLogicalVariable"
                } else {
                    "ShiftLogical"
                };
                let operands = [inputs.first()?.value, inputs.get(1)?.value];
                return (shift == Shift::Left).then(|| self.op(by_lanes, &operands))?;
            };
            return self
                .with(Lane::unsigned(lane.size))
                .shift(shift, x.value, *count);
        }
        let takes_scalars = matches!(
            method,
            "op_Multiply" | "Multiply" | "op_Division" | "Divide"
        );
        let vector = |input: &Input| {
            if input.is_vector {
                (input.shape.size == self.shape().size).then_some(input.value)
            } else {
                takes_scalars.then(|| self.splat(input.value))?
            }
        };
        let args: Vec<Value> = inputs.iter().map(vector).collect::<Option<_>>()?;
        let by_target = |x64: &'static str, arm64: &'static str| if is_x64 { x64 } else { arm64 };
        match (method, &args[..]) {
            ("op_Addition" | "Add", [_, _]) => self.op("Add", &args),
            ("op_Subtraction" | "Subtract", [_, _]) => self.op("Subtract", &args),
            ("op_Multiply" | "Multiply", &[x, y]) => self.multiply(x, y),
            ("op_Division" | "Divide", &[x, y]) => self.divide(x, y),
            ("op_BitwiseAnd" | "BitwiseAnd", [_, _]) => self.op("And", &args),
            ("op_BitwiseOr" | "BitwiseOr", [_, _]) => self.op("Or", &args),
            ("op_ExclusiveOr" | "Xor", [_, _]) => self.op("Xor", &args),
            ("AndNot", &[x, y]) => self.and_not(x, y),
            ("op_OnesComplement" | "OnesComplement", &[x]) => self.not(x),
            ("op_UnaryNegation" | "Negate", &[x]) => self.negate(x),
            ("Abs", &[x]) => self.abs(x),
            ("ConditionalSelect", &[mask, x, y]) => self.select(mask, x, y),
            (_, &[x, y]) if Extreme::named(method).is_some() => self.any_extreme(method, x, y),
            ("MinNative" | "MaxNative", &[x, y]) => self.extreme(&method[..3], x, y),
            ("Clamp", &[x, least, most]) => {
                let raised = self.any_extreme("Max", x, least)?;
                self.any_extreme("Min", raised, most)
            }
            ("ClampNative", &[x, least, most]) => {
                let raised = self.extreme("Max", x, least)?;
                self.extreme("Min", raised, most)
            }
            ("AddSaturate" | "SubtractSaturate", &[x, y]) => {
                self.saturating(method == "AddSaturate", x, y)
            }
            ("Floor" | "Ceiling", [_]) => self.op(method, &args),
            ("MultiplyAddEstimate", &[x, y, z]) if !lane.is_float() => {
                let product = self.multiply(x, y)?;
                self.op("Add", &[product, z])
            }
            ("Sqrt" | "SquareRoot", [_]) => self.op("Sqrt", &args),
            ("Round", [_]) => self.op(by_target("RoundToNearestInteger", "RoundToNearest"), &args),
            ("Truncate", [_]) => self.op("RoundToZero", &args),
            ("FusedMultiplyAdd" | "MultiplyAddEstimate", &[x, y, z]) if lane.is_float() => {
                if is_x64 {
                    self.op("MultiplyAdd", &args)
                } else {
                    self.op("FusedMultiplyAdd", &[z, x, y])
                }
            }
            ("Sum", &[x]) => self.sum(x),
            ("Dot", &[x, y]) => self.multiply(x, y).and_then(|products| self.sum(products)),
            ("ExtractMostSignificantBits", &[x]) => self.top_bits(x),
            ("ConvertToSingle" | "ConvertToDouble", &[x]) => self.converted_to_floats(x),
            (_, &[x]) if method.starts_with("ConvertTo") && lane.is_float() => {
                self.truncated(x, result?.lane.kind, !method.ends_with("Native"))
            }
            ("op_Equality" | "EqualsAll", &[x, y]) => self.all_equal(x, y),
            ("op_Inequality", &[x, y]) => self
                .all_equal(x, y)
                .map(|equal| self.builder.binary_with(Binary::Xor, equal, 1)),
            (_, &[x, y]) => {
                let (name, all) = match (method.strip_suffix("All"), method.strip_suffix("Any")) {
                    (None, None) => (method, None),
                    (all, any) => (all.or(any)?, Some(all.is_some())),
                };
                let mask = match name {
                    "Equals" => self.op("CompareEqual", &args),
                    "GreaterThan" => self.compare(Relation::Greater, x, y),
                    "GreaterThanOrEqual" => self.compare(Relation::AtLeast, x, y),
                    "LessThan" => self.compare(Relation::Greater, y, x),
                    "LessThanOrEqual" => self.compare(Relation::AtLeast, y, x),
                    _ => None,
                }?;
                all.map_or(result.map(|_| mask), |all| self.reduce_mask(mask, all))
            }
            _ => None,
        }
    }
}
