//! The runtime with a memory: types, layouts and signatures, put together from several answers.

use std::cell::{OnceCell, RefCell};
use std::ops::Deref;
use std::rc::Rc;

use jit_ee::{
    ClassHandle, ClassId, CorInfoType, EeInfo, FieldHandle, SigInfo, TypeLayoutNode, gc_type,
};
use rustc_hash::FxHashMap;

use super::interface::Vm;
use super::layout::{Fields, Layout, Param, Signature, Type};
use crate::target::Arch;
use crate::types::{MemTy, Roots, Ty};
use jit_platform::unwinding::catch_own_panic;

/// The most fields, nested ones included, of a struct whose padding is known.
const MAX_LAYOUT_NODES: usize = 64;

/// Lives for one compile, and so does everything that it remembers. The plain questions of its
/// [`Vm`] can be asked of it too.
pub struct Runtime {
    vm: Box<dyn Vm>,
    arch: Arch,
    runs_on_arm64: bool,
    layouts: RefCell<FxHashMap<ClassHandle, Rc<Layout>>>,
    ee_info: OnceCell<EeInfo>,
}

impl Deref for Runtime {
    type Target = dyn Vm;

    fn deref(&self) -> &Self::Target {
        &*self.vm
    }
}

impl Runtime {
    pub fn new(vm: impl Vm + 'static) -> Runtime {
        let is_arm64 = vm.get_expected_target_architecture() == jit_ee::Target::Arm64.machine();
        Runtime {
            vm: Box::new(vm),
            arch: if is_arm64 { Arch::Arm64 } else { Arch::X64 },
            layouts: RefCell::default(),
            ee_info: OnceCell::new(),
            runs_on_arm64: false,
        }
    }

    pub fn running_on_arm64(self, runs_on_arm64: bool) -> Runtime {
        Runtime {
            runs_on_arm64,
            ..self
        }
    }

    /// Whether the code is for the kind of machine that the runtime is on. Only then do its
    /// instruction sets, and its ways of passing structs, apply.
    pub fn is_native(&self) -> bool {
        self.runs_on_arm64 == (self.arch == Arch::Arm64)
    }

    pub fn arch(&self) -> Arch {
        self.arch
    }

    pub fn ee_info(&self) -> &EeInfo {
        self.ee_info.get_or_init(|| self.read_ee_info())
    }

    /// Runs `work`, and gives nothing if the runtime throws meanwhile.
    pub fn trapping<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let mut work = Some(work);
        let mut outcome = None;
        // A panic must not reach the runtime's handler, so it is carried past it.
        self.run_with_error_trap(&mut || outcome = work.take().map(catch_own_panic));
        Some(outcome?.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }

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

    pub fn field_type(&self, field: FieldHandle) -> Type {
        let (kind, class) = self.field_kind(field);
        self.type_of(kind, class)
    }

    pub fn layout(&self, class: ClassHandle) -> Rc<Layout> {
        if let Some(known) = self.layouts.borrow().get(&class) {
            return known.clone();
        }
        let size = self.get_class_size(class);
        let layout = Rc::new(Layout {
            class,
            size,
            roots: self.roots(class, size),
            pieces: OnceCell::new(),
            fields: OnceCell::new(),
        });
        self.layouts.borrow_mut().insert(class, layout.clone());
        layout
    }

    fn roots(&self, class: ClassHandle, size: u32) -> Option<Roots> {
        if size < 8 {
            return None;
        }
        let words = (0..).step_by(8).zip(self.gc_layout(class, size)?);
        let roots = words.filter_map(|(offset, kind)| match kind {
            gc_type::NONE => None,
            gc_type::REF => Some((offset, Ty::Ref)),
            _ => Some((offset, Ty::Byref)),
        });
        Some(roots.collect())
    }

    pub fn fields<'a>(&self, layout: &'a Layout) -> &'a Fields {
        layout.fields.get_or_init(|| {
            let mut nodes = [TypeLayoutNode::default(); MAX_LAYOUT_NODES];
            match self.type_layout(layout.class, &mut nodes) {
                Some(count) => Fields::new(&nodes[..count], layout.size),
                None => Fields::default(),
            }
        })
    }

    /// Where a `Nullable<T>` keeps its `T`. None if that has too many fields to ask for.
    pub fn wrapped_offset(&self, nullable: ClassHandle) -> Option<u32> {
        let mut nodes = [TypeLayoutNode::default(); MAX_LAYOUT_NODES];
        let count = self.type_layout(nullable, &mut nodes)?;
        // The tree is in preorder: the struct, its flag, and then the value with its own fields.
        nodes[..count].get(2).map(|value| value.offset)
    }

    pub fn signature(&self, sig: &SigInfo) -> Signature {
        let mut params = Vec::with_capacity(sig.num_args.into());
        let mut position = sig.args;
        for index in 0..sig.num_args {
            if index > 0 {
                position = self.next_argument(position);
            }
            let (kind, class) = self.argument_type(sig, position);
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

    /// The declared type of a parameter of `sig`, which tells signed from unsigned.
    pub fn param_kind(&self, sig: &SigInfo, param: &Param) -> CorInfoType {
        self.argument_type(sig, param.position).0.strip()
    }

    /// The declared class of a parameter of `sig`.
    pub fn param_class(&self, sig: &SigInfo, param: &Param) -> ClassHandle {
        self.argument_class(sig, param.position)
    }
}
