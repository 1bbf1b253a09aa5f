//! Types, struct layouts and signatures.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use jit_ee::{ArgList, ClassHandle, CorInfoType, TypeLayoutNode};
use smallvec::SmallVec;

use crate::types::{MemTy, Piece, Roots, Ty};

/// The type of a variable, field or element.
#[derive(Clone, Debug)]
pub enum Type {
    Void,
    Scalar(MemTy),
    Struct(Rc<Layout>),
}

impl Type {
    pub fn size(&self) -> u32 {
        match self {
            Type::Void => 0,
            Type::Scalar(ty) => ty.size(),
            Type::Struct(layout) => layout.size,
        }
    }

    pub fn is(&self, ty: MemTy) -> bool {
        matches!(self, Type::Scalar(own) if *own == ty)
    }

    pub fn has_roots(&self) -> bool {
        match self {
            Type::Void => false,
            Type::Scalar(ty) => ty.ty().is_gc(),
            Type::Struct(layout) => layout.roots.is_some(),
        }
    }
}

#[derive(Debug)]
pub struct Layout {
    pub class: ClassHandle,
    pub size: u32,
    pub roots: Option<Roots>,
    pub(super) pieces: OnceCell<SmallVec<[Piece; 4]>>,
    pub(super) fields: OnceCell<Fields>,
}

#[derive(Debug, Default)]
pub struct Fields {
    /// The bytes that hold nothing, and that a copy need not preserve.
    pub padding: Vec<Range<u32>>,
    /// The number of fields, if all are primitives and none overlap.
    pub primitives: Option<u32>,
}

impl Fields {
    /// `nodes` is the tree of a struct of `size` bytes, the struct itself first.
    pub(super) fn new(nodes: &[TypeLayoutNode], size: u32) -> Fields {
        let is_struct = |node: &TypeLayoutNode| node.ty == CorInfoType::VALUECLASS;
        let is_data = |node: &&TypeLayoutNode| {
            !is_struct(node) || node.has_significant_padding || !node.simd_type.is_null()
        };
        let mut data: Vec<Range<u32>> = nodes
            .iter()
            .filter(is_data)
            .map(|node| node.offset..node.offset + node.size)
            .collect();
        data.sort_unstable_by_key(|bytes| bytes.start);
        let is_nested = nodes[1..].iter().any(is_struct);
        let overlaps = data.windows(2).any(|pair| pair[0].end > pair[1].start);

        let mut padding = Vec::new();
        let mut covered = 0;
        data.push(size..size);
        for bytes in data {
            if covered < bytes.start {
                padding.push(covered..bytes.start);
            }
            covered = covered.max(bytes.end);
        }
        Fields {
            padding,
            primitives: (!is_nested && !overlaps).then_some(nodes.len() as u32 - 1),
        }
    }
}

impl Layout {
    pub fn roots(&self) -> &[(u32, Ty)] {
        self.roots.as_deref().unwrap_or_default()
    }

    /// The piece that carries the word at `offset` in an integer register.
    pub fn integer_piece(&self, offset: u32) -> Piece {
        let root = self.roots().iter().find(|root| root.0 == offset);
        let size = (self.size - offset).min(8).next_power_of_two();
        Piece {
            offset,
            ty: root.map_or(MemTy::int(size), |root| MemTy::of(root.1)),
        }
    }
}

/// The explicit parameters of a signature, or the locals of a method.
#[derive(Clone, Debug)]
pub struct Signature {
    pub params: Vec<Param>,
    pub result: Type,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub ty: Type,
    pub pinned: bool,
    pub(super) position: ArgList,
}
