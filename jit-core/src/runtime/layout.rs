//! Types, struct layouts and signatures.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use jit_ee::{
    ArgList, ClassHandle, ClassId, CorInfoType, HfaType, SigInfo, SysVClass, SysVDescriptor,
    TypeLayoutNode,
};
use jit_ee::{TypeLayoutResult, gc_type};
use smallvec::SmallVec;

use super::Runtime;
use crate::ir::{MemTy, Roots, Ty};
use crate::target::Arch;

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
    pieces: OnceCell<SmallVec<[Piece; 4]>>,
    fields: OnceCell<Fields>,
}

#[derive(Debug, Default)]
pub struct Fields {
    /// The bytes that hold nothing, and that a copy need not preserve.
    pub padding: Vec<Range<u32>>,
    /// The number of fields, if all are primitives and none overlap.
    pub primitives: Option<u32>,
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

/// The part of a struct that one register carries. The last one may reach past the struct's end,
/// within a word.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub offset: u32,
    pub ty: MemTy,
}

/// The explicit parameters of a signature, or the locals of a method.
#[derive(Clone, Debug)]
pub struct Signature {
    pub params: SmallVec<[Param; 4]>,
    pub result: Type,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub ty: Type,
    pub pinned: bool,
    position: ArgList,
}

impl Runtime {
    /// `class` matters only for a struct.
    pub fn type_of(&self, kind: CorInfoType, class: ClassHandle) -> Type {
        Type::Scalar(match kind {
            CorInfoType::VOID | CorInfoType::UNDEF => return Type::Void,
            CorInfoType::VALUECLASS => return Type::Struct(self.layout(class)),
            CorInfoType::REFANY => {
                return Type::Struct(self.layout(self.get_builtin_class(ClassId::TYPED_BYREF)));
            }
            CorInfoType::BOOL | CorInfoType::UBYTE => MemTy::U8,
            CorInfoType::BYTE => MemTy::I8,
            CorInfoType::CHAR | CorInfoType::USHORT => MemTy::U16,
            CorInfoType::SHORT => MemTy::I16,
            CorInfoType::INT | CorInfoType::UINT => MemTy::I32,
            CorInfoType::FLOAT => MemTy::F32,
            CorInfoType::DOUBLE => MemTy::F64,
            CorInfoType::BYREF => MemTy::Byref,
            CorInfoType::CLASS | CorInfoType::STRING | CorInfoType::VAR => MemTy::Ref,
            _ => MemTy::I64,
        })
    }

    pub fn type_of_class(&self, class: ClassHandle) -> Type {
        self.type_of(self.as_cor_info_type(class), class)
    }

    pub fn field_type(&self, field: jit_ee::FieldHandle) -> Type {
        let mut class = ClassHandle::NULL;
        // SAFETY: the compile is in progress.
        let kind = unsafe {
            self.info
                .get_field_type(field, &mut class, ClassHandle::NULL)
        };
        self.type_of(kind, class)
    }

    pub fn layout(&self, class: ClassHandle) -> Rc<Layout> {
        if let Some(known) = self.layouts.borrow().get(&class) {
            return known.clone();
        }
        let size = self.get_class_size(class);
        let mut words = SmallVec::<[u8; 32]>::from_elem(gc_type::NONE, size.div_ceil(8) as usize);
        // SAFETY: the buffer has a byte for each word of the struct.
        let has_roots =
            size >= 8 && unsafe { self.info.get_class_gc_layout(class, words.as_mut_ptr()) } > 0;
        let roots = has_roots.then(|| {
            let roots = (0..)
                .step_by(8)
                .zip(words)
                .filter(|&(_, kind)| kind != gc_type::NONE);
            roots
                .map(|(offset, kind)| {
                    (
                        offset,
                        if kind == gc_type::REF {
                            Ty::Ref
                        } else {
                            Ty::Byref
                        },
                    )
                })
                .collect()
        });
        let layout = Rc::new(Layout {
            class,
            size,
            roots,
            pieces: OnceCell::new(),
            fields: OnceCell::new(),
        });
        self.layouts.borrow_mut().insert(class, layout.clone());
        layout
    }

    /// How the ABI splits the struct over registers. Empty if it is passed in memory.
    pub fn pieces<'a>(&self, layout: &'a Layout) -> &'a [Piece] {
        layout.pieces.get_or_init(|| match self.arch {
            Arch::X64 => self.system_v_pieces(layout),
            Arch::Arm64 => self.aapcs_pieces(layout),
        })
    }

    fn system_v_pieces(&self, layout: &Layout) -> SmallVec<[Piece; 4]> {
        let mut passing = SysVDescriptor::default();
        if layout.size <= 16 {
            // SAFETY: the compile is in progress.
            unsafe {
                self.info
                    .get_system_v_amd64_pass_struct_in_register_descriptor(
                        layout.class,
                        &mut passing,
                    )
            };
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
        if !cfg!(target_arch = "aarch64") {
            return self.derived_element(layout);
        }
        // SAFETY: the compile is in progress.
        let known = unsafe { self.info.get_hfa_type(layout.class) };
        debug_assert_eq!(known, self.derived_element(layout));
        known
    }

    /// The element of a struct that consists of one to four floats or vectors of one type (AAPCS64,
    /// 5.10.5). The runtime counts gaps as elements too, except at the start of a struct.
    fn derived_element(&self, layout: &Layout) -> HfaType {
        let mut nodes = [TypeLayoutNode::default(); 32];
        let mut count = nodes.len();
        // SAFETY: the buffer has room for `count` nodes.
        if unsafe {
            self.info
                .get_type_layout(layout.class, nodes.as_mut_ptr(), &mut count)
        } != TypeLayoutResult::SUCCESS
        {
            return HfaType::NONE;
        }
        let (nodes, mut element, mut opaque) = (&nodes[..count], None, Vec::new());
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

    pub fn fields<'a>(&self, layout: &'a Layout) -> &'a Fields {
        layout.fields.get_or_init(|| {
            let mut nodes = [TypeLayoutNode::default(); 64];
            let mut count = nodes.len();
            // SAFETY: the buffer has room for `count` nodes.
            let outcome = unsafe {
                self.info
                    .get_type_layout(layout.class, nodes.as_mut_ptr(), &mut count)
            };
            if outcome != TypeLayoutResult::SUCCESS {
                return Fields::default();
            }
            let nodes = &nodes[..count];
            let is_data = |node: &&TypeLayoutNode| {
                node.ty != CorInfoType::VALUECLASS
                    || node.has_significant_padding
                    || !node.simd_type.is_null()
            };
            let mut data: Vec<Range<u32>> = nodes
                .iter()
                .filter(is_data)
                .map(|it| it.offset..it.offset + it.size)
                .collect();
            data.sort_unstable_by_key(|bytes| bytes.start);
            let flat = nodes[1..]
                .iter()
                .all(|node| node.ty != CorInfoType::VALUECLASS)
                && data.windows(2).all(|pair| pair[0].end <= pair[1].start);
            let mut covered = 0;
            let gaps = data
                .into_iter()
                .chain(std::iter::once(layout.size..layout.size))
                .map(|bytes| {
                    let gap = covered..bytes.start;
                    covered = covered.max(bytes.end);
                    gap
                });
            Fields {
                padding: gaps.filter(|gap| !gap.is_empty()).collect(),
                primitives: flat.then_some(count as u32 - 1),
            }
        })
    }

    pub fn signature(&self, sig: &SigInfo) -> Signature {
        let mut params = SmallVec::with_capacity(sig.num_args.into());
        let mut position = sig.args;
        for index in 0..sig.num_args {
            let mut class = ClassHandle::NULL;
            // SAFETY: the signature came from the runtime, and the position is within it.
            let kind = unsafe {
                if index > 0 {
                    position = self.info.get_arg_next(position);
                }
                self.info.get_arg_type(sig, position, &mut class)
            };
            params.push(Param {
                ty: self.type_of(kind.strip(), class),
                pinned: kind.is_pinned(),
                position,
            });
        }
        Signature {
            params,
            result: self.type_of(sig.return_type(), sig.ret_type_class),
        }
    }

    /// The declared class of a parameter of `sig`.
    pub fn param_class(&self, sig: &SigInfo, param: &Param) -> ClassHandle {
        // SAFETY: the signature came from the runtime, and the position is within it.
        unsafe { self.info.get_arg_class(sig, param.position) }
    }
}
