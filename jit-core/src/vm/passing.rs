//! How the runtime classifies a struct for passing in registers.

use jit_ee::{CorInfoType, HfaType, SysVClass, SysVDescriptor, TypeLayoutNode};
use smallvec::SmallVec;

use super::layout::{Layout, Type};
use super::runtime::Runtime;
use crate::target::Arch;
use crate::types::{MemTy, Piece};

impl Runtime {
    /// How the ABI splits the struct over registers. Empty if it is passed in memory.
    pub fn pieces<'a>(&self, layout: &'a Layout) -> &'a [Piece] {
        layout.pieces.get_or_init(|| match self.arch() {
            Arch::X64 => self.system_v_pieces(layout),
            Arch::Arm64 => self.aapcs_pieces(layout),
        })
    }

    /// Whether a method with this result has a return buffer.
    pub fn is_returned_in_memory(&self, result: &Type) -> bool {
        matches!(result, Type::Struct(layout) if self.pieces(layout).is_empty())
    }

    fn system_v_pieces(&self, layout: &Layout) -> SmallVec<[Piece; 4]> {
        let mut passing = SysVDescriptor::default();
        if layout.size <= 16 {
            passing = self.system_v_passing(layout.class);
        }
        let count = if passing.passed_in_registers {
            usize::from(passing.eight_byte_count)
        } else {
            0
        };
        let piece = |index: usize| match (u32::from(passing.offsets[index]), passing.classes[index])
        {
            (offset, SysVClass::SSE) => Piece {
                offset,
                ty: if passing.sizes[index] <= 4 {
                    MemTy::F32
                } else {
                    MemTy::F64
                },
            },
            (offset, _) => layout.integer_piece(offset),
        };
        (0..count).map(piece).collect()
    }

    /// Only an arm64 runtime knows this. Elsewhere it is worked out from the fields.
    fn homogeneous_element(&self, layout: &Layout) -> HfaType {
        if !self.is_native() {
            return self.derived_element(layout);
        }
        let known = self.get_hfa_type(layout.class);
        debug_assert_eq!(known, self.derived_element(layout));
        known
    }

    /// The element of a struct that consists of one to four floats or vectors of one type (AAPCS64,
    /// 5.10.5). The runtime counts gaps as elements too, except at the start of a struct.
    fn derived_element(&self, layout: &Layout) -> HfaType {
        let mut nodes = [TypeLayoutNode::default(); 32];
        let Some(count) = self.type_layout(layout.class, &mut nodes) else {
            return HfaType::NONE;
        };
        let nodes = &nodes[..count];
        let mut element = None;
        let mut opaque = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let starts_node = |field: &TypeLayoutNode| {
                field.parent == index as u32 && field.offset == node.offset
            };
            let vector = (!node.simd_type.is_null()).then(|| self.class_name(node.simd_type).1);
            let kind = match (node.ty, vector) {
                _ if opaque.contains(&node.parent) => None,
                (_, Some("Vector64`1")) => Some((HfaType::VECTOR64, 8)),
                (_, Some(name)) if name.starts_with("Vector") && name.ends_with("`1") => {
                    Some((HfaType::VECTOR128, 16))
                }
                (CorInfoType::FLOAT, _) | (_, Some(_)) => Some((HfaType::FLOAT, 4)),
                (CorInfoType::DOUBLE, _) => Some((HfaType::DOUBLE, 8)),
                (CorInfoType::VALUECLASS, _) if nodes.iter().any(starts_node) => continue,
                _ => return HfaType::NONE,
            };
            opaque.push(index as u32);
            if kind.is_some_and(|kind| {
                *element.get_or_insert(kind) != kind || !node.offset.is_multiple_of(kind.1)
            }) {
                return HfaType::NONE;
            }
        }
        element
            .filter(|&(_, size)| layout.size <= 4 * size && layout.size.is_multiple_of(size))
            .map_or(HfaType::NONE, |it| it.0)
    }

    fn aapcs_pieces(&self, layout: &Layout) -> SmallVec<[Piece; 4]> {
        let may_be_homogeneous = layout.size <= 64 && layout.roots.is_none();
        let element = if may_be_homogeneous {
            self.homogeneous_element(layout)
        } else {
            HfaType::NONE
        };
        let ty = match element {
            HfaType::FLOAT => MemTy::F32,
            HfaType::DOUBLE | HfaType::VECTOR64 => MemTy::F64,
            HfaType::VECTOR128 => MemTy::V128,
            _ if layout.size <= 16 => {
                return (0..layout.size)
                    .step_by(8)
                    .map(|offset| layout.integer_piece(offset))
                    .collect();
            }
            _ => return SmallVec::new(),
        };
        (0..layout.size)
            .step_by(ty.size() as usize)
            .map(|offset| Piece { offset, ty })
            .collect()
    }
}
