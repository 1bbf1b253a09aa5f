//! The questions about one class, method, field or signature, wherever it is used.

use super::asker::Validity;
use super::memory::Topic;
use super::surveyor::Surveyor;
use jit_ee::record::sharing::{LAYOUT_ROOM, LITERAL_ROOM, STRING_TEXT_OFFSET};
use jit_ee::*;
use xxhash_rust::xxh3::xxh3_64;

/// The room for fields that JITs give `getTypeLayout`: to promote a whole struct, and to learn
/// where its padding is.
const TYPE_LAYOUT_ROOMS: [usize; 2] = [9, LAYOUT_ROOM];
/// The numbers of classes that JITs ask `getExactClasses` for.
const EXACT_CLASS_ROOMS: [usize; 3] = [0, 1, jit_ee::record::sharing::EXACT_CLASSES_ROOM];
/// A JIT may name each field of a struct that has this few.
const MAX_NAMED_FIELDS: u32 = 4;

/// Where a `RuntimeType` has its cache and its handle.
const TYPE_OBJECT_WORDS: [u32; 2] = [16, 24];
/// Past this size a struct's layout is left to the compiles that ask for it.
const MAX_STRUCT_BYTES: u32 = 1 << 16;

/// Pointer and byref types, which the runtime throws about. Throwing runs managed code, which takes
/// locks while the method's own is held, and can deadlock the program.
pub(super) fn is_type_desc(class: ClassHandle) -> bool {
    const TYPE_DESC: u64 = 2;
    class.0 & TYPE_DESC != 0
}

impl Surveyor<'_> {
    pub(super) fn class(&mut self, class: ClassHandle) {
        if class.is_null() || !self.memory.is_new(Topic::Class(class)) {
            return;
        }
        let mut child = ClassHandle::NULL;
        self.asker.child_type(class, &mut child);
        self.asker.is_value_class(class);
        let ty = self.asker.as_cor_info_type(class);
        self.class(child);
        if is_type_desc(class) {
            return;
        }
        let flags = self.asker.class_attribs(class);
        self.asker.is_exact_type(class);
        self.asker.embed_class(class, &mut Address::default());
        self.asker.primitive_value_type(class);
        for index in 0.. {
            if self.asker.type_argument(class, index).is_null() {
                break;
            }
        }
        if self.asker.is_intrinsic_type(class) {
            self.intrinsic_type(class);
        }
        if flags & class_flag::ARRAY != 0 {
            self.asker.is_vector_array(class);
            self.asker.array_rank(class);
        }
        if flags & class_flag::VALUECLASS == 0 {
            for room in EXACT_CLASS_ROOMS {
                self.asker.exact_classes(class, room);
            }
            let parent = self.asker.parent_type(class);
            self.class(parent);
            return;
        }
        self.asker.primitive_numeric_type(class);
        self.asker.is_enum(class, None);
        self.asker.is_enum(class, Some(&mut ClassHandle::default()));
        let size = self.asker.class_size(class);
        if matches!(ty, CorInfoType::VALUECLASS | CorInfoType::REFANY) && size <= MAX_STRUCT_BYTES {
            self.struct_layout(class, size);
        }
    }

    fn intrinsic_type(&mut self, class: ClassHandle) {
        self.asker.class_name(class, Some(&mut std::ptr::null()));
        self.asker.class_name(class, None);
        let argument = self.asker.type_argument(class, 0);
        self.class(argument);
    }

    fn struct_layout(&mut self, class: ClassHandle, size: u32) {
        self.asker.gc_layout(class, size);
        self.asker.class_alignment(class, false);
        self.asker.hfa_type(class);
        self.asker
            .system_v_descriptor(class, &mut SysVDescriptor::default());
        for room in TYPE_LAYOUT_ROOMS {
            for node in self.asker.type_layout(class, room) {
                self.class(node.simd_type);
            }
        }
        let count = self.asker.instance_field_count(class);
        if count <= MAX_NAMED_FIELDS {
            for index in 0..count {
                let field = self.asker.field_in_class(class, index as i32);
                self.field(field, class);
            }
        }
    }

    /// An object of this class is made, by `newobj` or `box`, and may live in a frame.
    pub(super) fn allocation(&mut self, class: ClassHandle) {
        if !self.memory.is_new(Topic::Allocation(class)) {
            return;
        }
        let flags = self.asker.class_flags(class);
        if flags & (class_flag::VAROBJSIZE | class_flag::ABSTRACT | class_flag::BYREF_LIKE) != 0 {
            return;
        }
        self.asker.new_helper(class, &mut false);
        if flags & class_flag::VALUECLASS == 0 && self.asker.can_allocate_on_stack(class) {
            let size = self.asker.heap_class_size(class);
            self.asker.gc_layout(class, size);
            self.asker.type_layout(class, LAYOUT_ROOM);
        }
    }

    /// `typeof(class)`, and what JITs fold on it.
    pub(super) fn type_object(&mut self, class: ClassHandle) {
        if is_type_desc(class) || !self.memory.is_new(Topic::TypeObject(class)) {
            return;
        }
        self.asker.is_enum(class, None);
        self.asker.is_generic_type(class);
        self.asker.is_nullable_type(class);
        if !self.is_shared(class) {
            let object = self.asker.runtime_type(class);
            self.object(object);
            self.asker.validity = Validity::FromNow;
            for offset in TYPE_OBJECT_WORDS.into_iter().filter(|_| !object.is_null()) {
                self.asker.object_content(object, offset, 8);
            }
        }
    }

    pub(super) fn object(&mut self, object: ObjectHandle) {
        if object.is_null() {
            return;
        }
        self.asker.is_object_immutable(object);
        self.asker.object_length(object);
        let class = self.asker.object_type(object);
        self.class(class);
    }

    /// A JIT that knows two classes for one object asks which says more.
    pub(super) fn pair(&mut self, declared: ClassHandle, found: ClassHandle) {
        if declared.is_null() || found.is_null() || is_type_desc(declared) || is_type_desc(found) {
            return;
        }
        if self.memory.is_new(Topic::Pair(declared, found)) {
            self.asker.is_more_specific(declared, found);
            self.asker.is_more_specific(found, declared);
        }
    }

    /// True if every object of the first class is one of the second.
    pub(super) fn cast(&mut self, from: ClassHandle, to: ClassHandle) -> bool {
        if from.is_null() || is_type_desc(from) || is_type_desc(to) {
            return false;
        }
        if let Some(&is_sure) = self.memory.lock().casts.get(&(from, to)) {
            return is_sure;
        }
        let is_sure = self.asker.compare_for_cast(from, to) == TypeCompare::MUST;
        self.memory.lock().casts.insert((from, to), is_sure);
        // Between classes that are not shared, the replayer knows the answer.
        if self.is_shared(from) || self.is_shared(to) {
            self.asker.compare_for_equality(from, to);
            self.asker.compare_for_equality(to, from);
        }
        self.pair(to, from);
        is_sure
    }

    /// Whether the class stands for several, in shared generic code.
    pub(super) fn is_shared(&mut self, class: ClassHandle) -> bool {
        self.asker.class_flags(class) & class_flag::SHAREDINST != 0
    }

    /// Returns the field's class if it is a reference.
    pub(super) fn field(&mut self, field: FieldHandle, owner: ClassHandle) -> ClassHandle {
        let mut class = ClassHandle::NULL;
        let ty = self.asker.field_type(field, Some(&mut class), owner);
        self.class(class);
        if self.memory.is_new(Topic::Field(field)) {
            let mut approximate = ClassHandle::NULL;
            self.asker
                .field_type(field, Some(&mut approximate), ClassHandle::NULL);
            self.asker.field_type(field, None, ClassHandle::NULL);
            // No static of any other kind has an object, so these answers never change.
            if !self.asker.is_field_static(field) || !is_reference(ty) {
                self.asker.validity = Validity::SinceStart;
                self.asker.static_object_class(field, None);
            }
            self.asker.field_offset(field);
            let declaring = self.asker.field_class(field);
            self.class(declaring);
            self.class(approximate);
        }
        if is_reference(ty) {
            class
        } else {
            ClassHandle::NULL
        }
    }

    /// What calling a method takes, and deciding whether to inline it.
    pub(super) fn method(&mut self, method: MethodHandle) {
        if !self.memory.is_new(Topic::Method(method)) {
            return;
        }
        let flags = self.asker.method_attribs(method);
        let class = self.asker.method_class(method);
        self.class(class);
        let name = self.asker.metadata_names(method);
        if self.asker.is_intrinsic(method) {
            self.intrinsic(method, class, &name);
        }
        let mut sig = SigInfo::default();
        self.asker.method_sig(method, &mut sig, ClassHandle::NULL);
        self.signature(&sig);
        if flags & method_flag::PINVOKE != 0 {
            self.native_call(method, &sig);
        }
    }

    fn native_call(&mut self, method: MethodHandle, sig: &SigInfo) {
        let mut skips_transition = false;
        self.asker
            .unmanaged_convention(method, None, &mut skips_transition);
        // For a call without a transition, the runtime would load the native library now.
        if !self.asker.needs_marshaling(method, sig) && !skips_transition {
            self.asker.validity = Validity::SinceStart;
            self.asker
                .pinvoke_target(method, &mut ConstLookup::default());
        }
    }

    /// The class of a method's result as its shared code has it, which is all that a JIT knows of a
    /// call that it does not inline.
    pub(super) fn approximate_result(&mut self, method: MethodHandle) -> ClassHandle {
        let mut sig = SigInfo::default();
        let class = self.asker.owner(method);
        self.asker.method_sig(method, &mut sig, class);
        self.class(sig.ret_type_class);
        if is_reference(sig.return_type()) {
            sig.ret_type_class
        } else {
            ClassHandle::NULL
        }
    }

    /// A direct call's target.
    pub(super) fn entry_point(&mut self, method: MethodHandle) {
        use access_flag::{ANY, NONNULL, THIS};
        // The runtime reads none of these. Only a shared answer is stored without them.
        let variants: &[u32] = if self.asker.shares {
            &[ANY]
        } else {
            &[ANY, THIS, NONNULL, THIS | NONNULL]
        };
        for &flags in variants {
            self.asker
                .entry_point(method, &mut ConstLookup::default(), flags);
        }
    }

    fn intrinsic(&mut self, method: MethodHandle, class: ClassHandle, name: &str) {
        let element = self.asker.type_argument(class, 0);
        self.asker.method_type_argument(method, 0);
        self.asker.class_name(class, None);
        if name == "get_Default" && !element.is_null() {
            let ordering = self.asker.default_comparer_class(element);
            let equality = self.asker.default_equality_comparer_class(element);
            self.class(ordering);
            self.class(equality);
        }
    }

    pub(super) fn literal(&mut self, module: ModuleHandle, token: u32) {
        if !self.memory.is_new(Topic::Literal(module.0, token)) {
            return;
        }
        let mut value = Address::NULL;
        let is_frozen = self.asker.string_literal(module, token, &mut value) == AccessType::VALUE;
        let object = ObjectHandle(if is_frozen { value.0 } else { 0 });
        self.object(object);
        self.asker.lazy_literal_helper(module);
        self.asker.embed_module(module, &mut value);
        let length = self.asker.literal_text(module, token, 0);
        if !usize::try_from(length).is_ok_and(|length| length <= LITERAL_ROOM) {
            return;
        }
        self.asker.literal_text(module, token, LITERAL_ROOM);
        if is_frozen && length > 0 {
            self.asker.validity = Validity::SinceStart;
            self.asker
                .object_content(object, STRING_TEXT_OFFSET, 2 * length as u32);
        }
    }

    /// Covers a signature, unless that was done before.
    pub(super) fn signature(&mut self, sig: &SigInfo) {
        self.class(sig.ret_type_class);
        self.class(sig.ret_type_sig_class);
        let instantiation = self.asker.instantiation(sig);
        let bytes: Vec<u8> = instantiation
            .iter()
            .flat_map(|class| class.0.to_le_bytes())
            .collect();
        if self
            .memory
            .is_new(Topic::Signature(sig.args.0, xxh3_64(&bytes)))
        {
            instantiation
                .into_iter()
                .for_each(|class| self.class(class));
            self.parameters(sig);
        }
    }

    /// The class of each parameter or local of a signature; null for one that is no reference.
    pub(super) fn parameters(&mut self, sig: &SigInfo) -> Vec<ClassHandle> {
        let mut classes = Vec::with_capacity(sig.num_args.into());
        let mut position = sig.args;
        for _ in 0..sig.num_args {
            let mut value_class = ClassHandle::NULL;
            let ty = self.asker.arg_type(sig, position, &mut value_class).strip();
            let class = self.asker.arg_class(sig, position);
            self.class(class);
            classes.push(if is_reference(ty) {
                class
            } else {
                ClassHandle::NULL
            });
            position = self.asker.arg_next(position);
        }
        classes
    }
}

pub(super) fn is_reference(ty: CorInfoType) -> bool {
    matches!(ty, CorInfoType::CLASS | CorInfoType::STRING)
}
