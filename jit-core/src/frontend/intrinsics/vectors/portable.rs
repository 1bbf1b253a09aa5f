//! The methods of `Vector64` to `Vector256`, `Vector<T>` and `Vector2` to `Vector4`, by name.

use super::inputs::Input;
use super::methods::LANEWISE;
use crate::frontend::intrinsics::expander::Expander;
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::ir::{Binary, InstBuilder, Location};
use crate::simd::Shape;
use crate::target::Arch;
use crate::vm::MethodName;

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
            "Vector512" if target.avx2 && site.this.is_none() => {
                return self.portable_by_halves(site, name.method);
            }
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

    pub fn element_location(
        &mut self,
        pointer: &Input,
        offset: &[Input],
        shape: Shape,
    ) -> Location {
        let Some(offset) = offset.first() else {
            return Location::at(pointer.value);
        };
        let bytes =
            self.code
                .binary_with(Binary::Shl, offset.value, shape.lane.size.ilog2().into());
        Location::at(self.code.offset_by(pointer.value, bytes))
    }
}
