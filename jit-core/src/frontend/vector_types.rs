//! Which of the runtime's structs are vectors.

use jit_ee::{ClassHandle, CorInfoType};

use crate::compilation::Compilation;
use crate::simd::{Kind, Lane, Shape};

use crate::vm::{Runtime, Type};

/// None for a type that no vector has as its lanes.
pub fn lane_of_number(runtime: &Runtime, number: CorInfoType) -> Option<Lane> {
    let kind = match number {
        CorInfoType::FLOAT | CorInfoType::DOUBLE => Kind::Float,
        CorInfoType::BYTE
        | CorInfoType::SHORT
        | CorInfoType::INT
        | CorInfoType::LONG
        | CorInfoType::NATIVEINT => Kind::Signed,
        _ if (CorInfoType::BYTE..=CorInfoType::DOUBLE).contains(&number) => Kind::Unsigned,
        _ => return None,
    };
    Some(Lane {
        kind,
        size: runtime.type_of(number, ClassHandle::NULL).size(),
    })
}

#[derive(Clone, Copy)]
pub struct VectorTypes<'a> {
    compilation: &'a Compilation<'a>,
}

impl<'a> VectorTypes<'a> {
    pub fn new(compilation: &'a Compilation<'a>) -> VectorTypes<'a> {
        VectorTypes { compilation }
    }

    /// None for a struct that is no vector.
    pub fn lane_of(&self, class: ClassHandle) -> Option<Lane> {
        let runtime = self.compilation.runtime();
        match runtime.class_name(class) {
            ("System.Numerics", "Vector2" | "Vector3" | "Vector4" | "Quaternion" | "Plane") => {
                return Some(Lane::SINGLE);
            }
            ("System.Numerics", "Vector`1") => {}
            (
                "System.Runtime.Intrinsics",
                "Vector64`1" | "Vector128`1" | "Vector256`1" | "Vector512`1",
            ) => {}
            _ => return None,
        }
        let element = runtime.get_type_for_primitive_numeric_class(
            runtime.get_type_instantiation_argument(class, 0),
        );
        lane_of_number(runtime, element)
    }

    /// None also for a vector that does not fit in a register.
    pub fn class_shape(&self, class: ClassHandle, size: u32) -> Option<Shape> {
        let widest = self.compilation.target().widest_vector();
        Some(Shape {
            size,
            lane: (size <= widest).then(|| self.lane_of(class))??,
        })
    }

    pub fn shape_of(&self, ty: &Type) -> Option<Shape> {
        let Type::Struct(layout) = ty else {
            return None;
        };
        self.class_shape(layout.class, layout.size)
    }

    pub fn is_vector(&self, ty: &Type) -> bool {
        self.shape_of(ty).is_some()
    }
}
