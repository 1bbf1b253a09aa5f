//! The methods of `Vector64` to `Vector512`, `Vector<T>` and `Vector2` to `Vector4`, by name.

use super::inputs::Input;
use super::methods::LANEWISE;
use crate::frontend::intrinsics::expander::Expander;
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::ir::{Binary, Cond, InstBuilder, Location, Throw};
use crate::simd::Shape;
use crate::target::Arch;
use crate::vm::{MethodName, Type};

impl Expander<'_, '_> {
    pub fn portable_intrinsic(
        &mut self,
        site: &Site,
        name: &MethodName,
    ) -> Option<Option<Operand>> {
        let target = self.code.target();
        let is_offered = match name.class.trim_end_matches("`1") {
            "Vector" | "Vector128" | "Vector4" => true,
            "Vector64" => target.arch == Arch::Arm64,
            "Vector256" => target.arch == Arch::X64,
            "Vector512" => target.avx512,
            "Vector2" | "Vector3" => LANEWISE.contains(&name.method),
            _ => false,
        };
        if !is_offered || (target.arch == Arch::X64 && !target.avx2) {
            return None;
        }
        let result = self.vector_types().shape_of(&site.signature.result);
        let mut inputs = self.inputs(site)?;
        if let Some(this) = &site.this {
            let class = site.token.filter(|_| name.method == "get_Item")?.class;
            let shape = self
                .vector_types()
                .class_shape(class, self.code.runtime().layout(class).size)?;
            let value = self.vectors(shape).load(Location::at(this.value().ok()?))?;
            inputs.insert(
                0,
                Input {
                    value,
                    shape,
                    is_vector: true,
                },
            );
        }
        let shape = inputs
            .iter()
            .find(|input| input.is_vector)
            .map(|input| input.shape)
            .or(result)?;
        let value = match (name.method, &inputs[..]) {
            (
                "Load" | "LoadAligned" | "LoadAlignedNonTemporal" | "LoadUnsafe",
                [pointer, offset @ ..],
            ) => {
                let at = self.element_location(pointer, offset, shape);
                self.vectors(shape).load(at)?
            }
            (
                "Store" | "StoreAligned" | "StoreAlignedNonTemporal" | "StoreUnsafe",
                [vector, pointer, offset @ ..],
            ) => {
                let at = self.element_location(pointer, offset, shape);
                return self.vectors(shape).store(at, vector.value).map(|()| None);
            }
            ("GetElement" | "get_Item", [vector, index])
                if self.lane_index(index, shape).is_none() =>
            {
                let (_, at) = self.lane_in_memory(vector, index)?;
                self.code.load(at, shape.lane.mem())
            }
            ("WithElement", [vector, index, element])
                if self.lane_index(index, shape).is_none() =>
            {
                let (whole, at) = self.lane_in_memory(vector, index)?;
                self.code.store(at, shape.lane.mem(), element.value);
                self.vectors(shape).load(whole)?
            }
            // Some comparisons of `Vector2` and `Vector3` look at all four lanes.
            ("AsVector128Unsafe" | "AsVector4Unsafe", _)
                if matches!(self.scope.body().signature.result, Type::Scalar(_)) =>
            {
                self.vectors(shape)
                    .rearrangement("AsVector128", &inputs, result)?
            }
            (method, inputs) => {
                let mut vectors = self.vectors(shape);
                let computes = vectors.ty().size() == shape.size || LANEWISE.contains(&method);
                vectors
                    .rearrangement(method, inputs, result)
                    .or_else(|| computes.then(|| vectors.operation(method, inputs, result))?)?
            }
        };
        self.result_operand(site, value).map(Some)
    }

    /// Puts the vector into a slot. Gives that, and the place of the lane.
    fn lane_in_memory(&mut self, vector: &Input, index: &Input) -> Option<(Location, Location)> {
        let shape = vector.shape;
        let slot = self.code.add_slot(shape.size, None);
        let whole = self.code.slot_location(slot);
        self.vectors(shape).store(whole, vector.value)?;
        let count = self.code.int(shape.count() as i32);
        self.code
            .throw_if(Cond::UGe, index.value, count, Throw::ArgumentOutOfRange);
        let index = self.code.widen(index.value, false);
        let offset = self
            .code
            .binary_with(Binary::Mul, index, shape.lane.size.into());
        Some((
            whole,
            Location::known(self.code.offset_by(whole.address, offset)),
        ))
    }

    fn element_location(&mut self, pointer: &Input, offset: &[Input], shape: Shape) -> Location {
        let Some(offset) = offset.first() else {
            return Location::at(pointer.value);
        };
        let bytes =
            self.code
                .binary_with(Binary::Shl, offset.value, shape.lane.size.ilog2().into());
        Location::at(self.code.offset_by(pointer.value, bytes))
    }
}
