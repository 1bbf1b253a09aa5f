//! Asking the runtime on the survey's behalf, and keeping each answer where it holds.
//!
//! This is the survey's boundary. Its methods are safe to call with handles that the runtime has
//! handed out, which is where the survey gets all of its own. Any of them may throw: see
//! [`Asker::attempt`].

use super::memory::Memory;
use crate::naming::{NameSink, Namer};
use jit_ee::calls::{self, Word};
use jit_ee::profile::{self, ProfileItem};
use jit_ee::record::sharing::{self, Lifetime, STAND_IN};
use jit_ee::record::{Arena, Entry, Kind, Named, Note, Put, Reader, Record, Token};
use jit_ee::*;
use jit_host::{Answers, Runtime};
use std::ffi::c_char;

/// A parameter, as it travels in a register.
trait Argument {
    fn word(self) -> u64;
}

macro_rules! words {
    ($($ty:ty),*) => {$(
        impl Argument for $ty {
            fn word(self) -> u64 {
                self.to_word()
            }
        }
    )*};
}
words!(
    bool,
    u32,
    i32,
    ClassHandle,
    MethodHandle,
    FieldHandle,
    ModuleHandle,
    ObjectHandle
);
words!(ContextHandle, ArgList, Helper, ClassId);

impl<T> Argument for &T {
    fn word(self) -> u64 {
        std::ptr::from_ref(self).to_word()
    }
}

impl<T> Argument for &mut T {
    fn word(self) -> u64 {
        std::ptr::from_mut(self).to_word()
    }
}

impl<T: Argument> Argument for Option<T> {
    fn word(self) -> u64 {
        self.map_or(0, T::word)
    }
}

/// Where the answers to questions that depend on a class's state go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Validity {
    /// They have held since the process began.
    SinceStart,
    FromNow,
    /// They hold for the method being compiled alone.
    ThisCompile,
}

/// What one compile adds to the survey.
#[derive(Default)]
pub(super) struct Learned {
    pub since_start: Record,
    pub from_now: Record,
}

pub(super) struct Devirtualized {
    pub method: MethodHandle,
    pub context: ContextHandle,
    /// From .NET 11 on, what `method` calls if it is a stub that unboxes.
    pub unboxed: MethodHandle,
}

pub(super) struct Asker<'a> {
    runtime: Runtime,
    memory: &'a Memory,
    /// The record of the compile in progress.
    answers: &'a mut Answers,
    /// False if the compile's handles may be used again, so that nothing can be shared.
    pub shares: bool,
    pub validity: Validity,
    learned: Learned,
    /// The runtime's handle of each movable object met so far, and its stand-in.
    stand_ins: Vec<(u64, u64)>,
    key: Vec<u8>,
    answer: Vec<u8>,
    shared_key: Vec<u8>,
}

macro_rules! questions {
    ($($name:ident = $call:ident($($param:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {
        pub(super) const QUESTIONS: &'static [Call] = &[$(Call::$call),*];
        $(
        pub(super) fn $name(&mut self, $($param: $ty),*) $(-> $result)? {
            // SAFETY: the row has the call's own signature, with references for its pointers.
            Word::from_word(unsafe { self.ask(Call::$call, &[$($param.word()),*]) })
        }
    )*};
}

/// Questions that the survey puts for its own sake. It keeps their answers once, where it covers
/// their class, method or field.
macro_rules! looks {
    ($($name:ident = $call:ident($param:ident: $ty:ty) -> $result:ty;)*) => {$(
        pub(super) fn $name(&self, $param: $ty) -> $result {
            // SAFETY: the compile is in progress, and the row has the call's own signature.
            unsafe { self.runtime.ask(Call::$call, &[$param.word()]) }
        }
    )*};
}

impl<'a> Asker<'a> {
    /// # Safety
    /// The compile that `runtime` belongs to is in progress on this thread for all of `'a`.
    pub(super) unsafe fn new(
        runtime: Runtime,
        memory: &'a Memory,
        answers: &'a mut Answers,
        shares: bool,
    ) -> Self {
        Asker {
            runtime,
            memory,
            answers,
            shares,
            validity: Validity::FromNow,
            learned: Learned::default(),
            stand_ins: Vec::new(),
            key: Vec::new(),
            answer: Vec::new(),
            shared_key: Vec::new(),
        }
    }

    pub(super) fn version(&self) -> Version {
        self.runtime.version
    }

    /// Of two forms of a call, the one that the runtime has.
    fn form(&self, current: Call, older: Call) -> Call {
        if self.version().interface().has(current) {
            current
        } else {
            older
        }
    }

    /// The means to run work that may throw. It holds no borrow, so the work can use the asker.
    pub(super) fn attempt<T>(
        &self,
    ) -> impl FnOnce(&mut dyn FnMut() -> T) -> Option<T> + use<'a, T> {
        let runtime = self.runtime;
        // SAFETY: the compile is in progress for all of `'a`.
        move |work| unsafe { runtime.trap(work) }
    }

    /// Asks one question, and keeps the answer. A call that this version lacks gives zero.
    ///
    /// # Safety
    /// `words` are arguments that suit the call.
    unsafe fn ask(&mut self, call: Call, words: &[u64]) -> u64 {
        if !self.runtime.has(call) {
            return 0;
        }
        let args = calls::args(words);
        self.key.clear();
        self.answer.clear();
        // SAFETY: the arguments suit the call, and the compile is in progress.
        let result = unsafe {
            call.put_question(&args, &mut self.key);
            self.runtime.ask_and_save(call, &args, &mut self.answer)
        };
        if self.shares && is_about_objects(call) {
            self.key = self.with_stand_ins(1, &self.key.clone());
            self.answer = self.with_stand_ins(0, &self.answer.clone());
        }
        self.keep();
        result
    }

    /// A copy of the values that follow `start` bytes, with movable objects under their stand-ins.
    fn with_stand_ins(&mut self, start: usize, bytes: &[u8]) -> Vec<u8> {
        let mut copy = bytes[..start].to_vec();
        for token in Reader::new(&bytes[start..]) {
            match token {
                Token::Handle(kind, handle) if sharing::is_movable_object(token) => {
                    copy.put_handle(kind, self.stand_in(handle));
                }
                _ => copy.put_token(token),
            }
        }
        copy
    }

    fn stand_in(&mut self, handle: u64) -> u64 {
        if let Some(&(_, stand_in)) = self.stand_ins.iter().find(|pair| pair.0 == handle) {
            return stand_in;
        }
        let stand_in = STAND_IN | self.memory.next_object() << 1 | 1;
        self.stand_ins.push((handle, stand_in));
        stand_in
    }

    fn keep(&mut self) {
        let entry = Entry {
            key: &self.key,
            answer: &self.answer,
        };
        let lifetime = sharing::share(entry, &mut self.shared_key).filter(|_| self.shares);
        let validity = match lifetime {
            Some(Lifetime::Timed) => self.validity,
            Some(_) => Validity::SinceStart,
            None => Validity::ThisCompile,
        };
        let record = match validity {
            Validity::SinceStart => &mut self.learned.since_start,
            Validity::FromNow => &mut self.learned.from_now,
            Validity::ThisCompile => {
                let key = entry.key;
                let answer = entry.answer;
                return self
                    .answers
                    .note(|to| to.extend(key), |to| to.extend(answer));
            }
        };
        let changing = (lifetime == Some(Lifetime::Timed)).then_some(entry.answer);
        if self.memory.is_news(&self.shared_key, changing) {
            record.push(&self.shared_key, entry.answer);
        }
    }

    /// Names what the new answers mention, and hands them over.
    pub(super) fn finish(mut self, namer: &Namer) -> Learned {
        let mut wanted: Vec<Named> = Vec::new();
        let mut arena = Arena::default();
        for record in [&self.learned.since_start, &self.learned.from_now] {
            record.meanings(&mut arena, |meaning| wanted.push(meaning.of));
        }
        wanted.retain(|&named| self.memory.is_first_naming(named));
        // SAFETY: the compile is in progress, and every handle came from the runtime.
        unsafe { namer.note_all(wanted, &mut self) };
        self.learned
    }

    looks! {
        class_flags = getClassAttribs(class: ClassHandle) -> u32;
        method_flags = getMethodAttribs(method: MethodHandle) -> u32;
        owner = getMethodClass(method: MethodHandle) -> ClassHandle;
        is_value = isValueClass(class: ClassHandle) -> bool;
        is_static = isFieldStatic(field: FieldHandle) -> bool;
    }

    questions! {
        is_intrinsic = isIntrinsic(method: MethodHandle) -> bool;
        notify_method_info_usage = notifyMethodInfoUsage(method: MethodHandle) -> bool;
        method_attribs = getMethodAttribs(method: MethodHandle) -> u32;
        method_sig = getMethodSig(method: MethodHandle, sig: &mut SigInfo, parent: ClassHandle);
        method_info = getMethodInfo(method: MethodHandle, info: &mut MethodInfo, context: ContextHandle) -> bool;
        can_inline = canInline(caller: MethodHandle, callee: MethodHandle) -> InlineResult;
        can_tail_call = canTailCall(caller: MethodHandle, declared: MethodHandle, exact: MethodHandle, is_explicit: bool) -> bool;
        eh_info = getEHinfo(method: MethodHandle, index: u32, clause: &mut EhClause);
        method_class = getMethodClass(method: MethodHandle) -> ClassHandle;
        vtable_offset = getMethodVTableOffset(method: MethodHandle, chunk: &mut u32, slot: &mut u32, is_relative: &mut bool);
        unboxed_entry = getUnboxedEntry(method: MethodHandle, needs_class: &mut bool) -> MethodHandle;
        instantiated_entry = getInstantiatedEntry(method: MethodHandle, exact: &mut MethodHandle, class: &mut ClassHandle) -> MethodHandle;
        default_comparer_class = getDefaultComparerClass(element: ClassHandle) -> ClassHandle;
        default_equality_comparer_class = getDefaultEqualityComparerClass(element: ClassHandle) -> ClassHandle;
        array_enumerator_class = getSZArrayHelperEnumeratorClass(element: ClassHandle) -> ClassHandle;
        is_intrinsic_type = isIntrinsicType(class: ClassHandle) -> bool;
        unmanaged_convention = getUnmanagedCallConv(method: MethodHandle, sig: Option<&SigInfo>, suppresses: &mut bool) -> UnmanagedCallConv;
        needs_marshaling = pInvokeMarshalingRequired(method: MethodHandle, sig: &SigInfo) -> bool;
        gs_cookie = getGSCookie(cookie: &mut Address, address: &mut Address);
        resolve_token = resolveToken(token: &mut ResolvedToken);
        find_sig = findSig(module: ModuleHandle, token: u32, context: ContextHandle, sig: &mut SigInfo);
        find_call_site_sig = findCallSiteSig(module: ModuleHandle, token: u32, context: ContextHandle, sig: &mut SigInfo);
        token_type = getTokenTypeAsHandle(token: &ResolvedToken) -> ClassHandle;
        as_cor_info_type = asCorInfoType(class: ClassHandle) -> CorInfoType;
        type_argument = getTypeInstantiationArgument(class: ClassHandle, index: u32) -> ClassHandle;
        method_type_argument = getMethodInstantiationArgument(method: MethodHandle, index: u32) -> ClassHandle;
        class_name = getClassNameFromMetadata(class: ClassHandle, namespace: Option<&mut *const c_char>) -> *const c_char;
        is_value_class = isValueClass(class: ClassHandle) -> bool;
        class_attribs = getClassAttribs(class: ClassHandle) -> u32;
        initialised_flag = getIsClassInitedFlagAddress(class: ClassHandle, base: &mut ConstLookup, offset: &mut i32) -> bool;
        statics_info = getClassStaticDynamicInfo(class: ClassHandle) -> Address;
        thread_statics_info = getClassThreadStaticDynamicInfo(class: ClassHandle) -> Address;
        static_base = getStaticBaseAddress(class: ClassHandle, is_gc: bool, base: &mut ConstLookup) -> bool;
        class_size = getClassSize(class: ClassHandle) -> u32;
        heap_class_size = getHeapClassSize(class: ClassHandle) -> u32;
        can_allocate_on_stack = canAllocateOnStack(class: ClassHandle) -> bool;
        class_alignment = getClassAlignmentRequirement(class: ClassHandle, double_align: bool) -> u32;
        instance_field_count = getClassNumInstanceFields(class: ClassHandle) -> u32;
        field_in_class = getFieldInClass(class: ClassHandle, index: i32) -> FieldHandle;
        new_helper = getNewHelper(class: ClassHandle, has_side_effects: &mut bool) -> Helper;
        new_array_helper = getNewArrHelper(array: ClassHandle) -> Helper;
        casting_helper = getCastingHelper(token: &ResolvedToken, throws: bool) -> Helper;
        shared_cctor_helper = getSharedCCtorHelper(class: ClassHandle) -> Helper;
        type_for_box = getTypeForBox(class: ClassHandle) -> ClassHandle;
        box_helper = getBoxHelper(class: ClassHandle) -> Helper;
        unbox_helper = getUnBoxHelper(class: ClassHandle) -> Helper;
        runtime_type = getRuntimeTypePointer(class: ClassHandle) -> ObjectHandle;
        is_object_immutable = isObjectImmutable(object: ObjectHandle) -> bool;
        object_type = getObjectType(object: ObjectHandle) -> ClassHandle;
        init_class = initClass(field: FieldHandle, method: MethodHandle, context: ContextHandle) -> u32;
        builtin_class = getBuiltinClass(id: ClassId) -> ClassHandle;
        primitive_value_type = getTypeForPrimitiveValueClass(class: ClassHandle) -> CorInfoType;
        primitive_numeric_type = getTypeForPrimitiveNumericClass(class: ClassHandle) -> CorInfoType;
        compare_for_cast = compareTypesForCast(from: ClassHandle, to: ClassHandle) -> TypeCompare;
        compare_for_equality = compareTypesForEquality(first: ClassHandle, second: ClassHandle) -> TypeCompare;
        is_more_specific = isMoreSpecificType(known: ClassHandle, other: ClassHandle) -> bool;
        is_exact_type = isExactType(class: ClassHandle) -> bool;
        is_generic_type = isGenericType(class: ClassHandle) -> TypeCompare;
        is_nullable_type = isNullableType(class: ClassHandle) -> TypeCompare;
        is_enum = isEnum(class: ClassHandle, underlying: Option<&mut ClassHandle>) -> TypeCompare;
        type_definition = getTypeDefinition(class: ClassHandle) -> ClassHandle;
        parent_type = getParentType(class: ClassHandle) -> ClassHandle;
        child_type = getChildType(class: ClassHandle, child: &mut ClassHandle) -> CorInfoType;
        is_vector_array = isSDArray(class: ClassHandle) -> bool;
        array_rank = getArrayRank(class: ClassHandle) -> u32;
        array_intrinsic = getArrayIntrinsicID(method: MethodHandle) -> ArrayIntrinsic;
        array_data = getArrayInitializationData(field: FieldHandle, size: u32) -> Address;
        can_access_class = canAccessClass(token: &ResolvedToken, caller: MethodHandle, helper: &mut HelperDesc) -> AccessAllowed;
        field_class = getFieldClass(field: FieldHandle) -> ClassHandle;
        field_type = getFieldType(field: FieldHandle, class: Option<&mut ClassHandle>, owner: ClassHandle) -> CorInfoType;
        field_offset = getFieldOffset(field: FieldHandle) -> u32;
        field_info = getFieldInfo(token: &ResolvedToken, caller: MethodHandle, flags: u32, info: &mut FieldInfo);
        thread_local_index = getThreadLocalFieldInfo(field: FieldHandle, is_gc: bool) -> u32;
        thread_static_blocks = getThreadLocalStaticBlocksInfo(info: &mut ThreadStaticBlocksInfo);
        is_field_static = isFieldStatic(field: FieldHandle) -> bool;
        object_length = getArrayOrStringLength(object: ObjectHandle) -> i32;
        arg_next = getArgNext(position: ArgList) -> ArgList;
        arg_type = getArgType(sig: &SigInfo, position: ArgList, class: &mut ClassHandle) -> CorInfoTypeWithMod;
        arg_class = getArgClass(sig: &SigInfo, position: ArgList) -> ClassHandle;
        hfa_type = getHFAType(class: ClassHandle) -> HfaType;

        system_v_descriptor = getSystemVAmd64PassStructInRegisterDescriptor(class: ClassHandle, descriptor: &mut SysVDescriptor) -> bool;
        trap_flag = getAddrOfCaptureThreadGlobal(indirection: &mut Address) -> Address;
        helper_entry = getHelperFtn(helper: Helper, entry: Option<&mut ConstLookup>, method: Option<&mut MethodHandle>);
        helper_entry_9 = getHelperFtn_9(helper: Helper, indirection: &mut Address) -> Address;
        entry_point = getFunctionEntryPoint(method: MethodHandle, entry: &mut ConstLookup, flags: u32);
        lazy_literal_helper = getLazyStringLiteralHelper(module: ModuleHandle) -> Helper;
        embed_module = embedModuleHandle(module: ModuleHandle, indirection: &mut Address) -> ModuleHandle;
        embed_class = embedClassHandle(class: ClassHandle, indirection: &mut Address) -> ClassHandle;
        embed_method = embedMethodHandle(method: MethodHandle, indirection: &mut Address) -> MethodHandle;
        embed_generic_handle = embedGenericHandle(token: &ResolvedToken, of_parent: bool, caller: MethodHandle, result: &mut GenericHandleResult);
        embed_generic_handle_8 = embedGenericHandle_8(token: &ResolvedToken, of_parent: bool, result: &mut GenericHandleResult);
        this_type_location = getLocationOfThisType(method: MethodHandle, kind: &mut LookupKind);
        call_info = getCallInfo(token: &ResolvedToken, constraint: Option<&ResolvedToken>, caller: MethodHandle, flags: u32, info: &mut CallInfo);
        static_object_class = getStaticFieldCurrentClass(field: FieldHandle, is_speculative: Option<&mut bool>) -> ClassHandle;
        string_literal = constructStringLiteral(module: ModuleHandle, token: u32, value: &mut Address) -> AccessType;
        empty_string = emptyStringLiteral(value: &mut Address) -> AccessType;
        delegate_constructor = GetDelegateCtor(constructor: MethodHandle, class: ClassHandle, target: MethodHandle, arguments: &mut DelegateCtorArgs) -> MethodHandle;
        pinvoke_target = getAddressOfPInvokeTarget(method: MethodHandle, entry: &mut ConstLookup);
        fixed_entry_point =  getFunctionFixedEntryPoint(method: MethodHandle, is_unsafe: bool, entry: &mut ConstLookup);

    }

    pub(super) fn ee_info(&mut self) {
        // SAFETY: each call gets the struct of its own version.
        unsafe {
            self.ask(Call::getEEInfo, &[(&mut EeInfo::default()).word()]);
            self.ask(
                Call::getEEInfo_9,
                &[(&mut older::EeInfo9::default()).word()],
            );
        }
    }

    /// The method that a virtual call reaches on an object of a class.
    pub(super) fn devirtualize(
        &mut self,
        method: MethodHandle,
        class: ClassHandle,
        context: ContextHandle,
    ) -> Option<Devirtualized> {
        macro_rules! resolve {
            ($call:ident, $info:ty) => {{
                let mut info = <$info>::default();
                info.virtual_method = method;
                info.obj_class = class;
                info.context = context;
                // SAFETY: the struct is the one that this call takes.
                let found = unsafe { self.ask(Call::$call, &[(&mut info).word()]) };
                bool::from_word(found).then_some(Devirtualized {
                    method: info.devirtualized_method,
                    context: info.exact_context,
                    unboxed: info.resolved_token_devirtualized_unboxed_method.method,
                })
            }};
        }
        if self.version().interface().has(Call::resolveVirtualMethod) {
            resolve!(resolveVirtualMethod, DevirtualizationInfo)
        } else {
            resolve!(resolveVirtualMethod_9, older::DevirtualizationInfo9)
        }
    }

    pub(super) fn exact_classes(&mut self, class: ClassHandle, room: usize) {
        let mut classes = vec![ClassHandle::NULL; room];
        let buffer = if room == 0 {
            0
        } else {
            classes.as_mut_ptr().to_word()
        };
        // SAFETY: the buffer has the room that the call is told of.
        unsafe { self.ask(Call::getExactClasses, &[class.0, room as u64, buffer]) };
    }

    /// `bytes` is the size of the class: on the heap, if it is a reference type.
    pub(super) fn gc_layout(&mut self, class: ClassHandle, bytes: u32) {
        let mut slots = vec![0_u8; bytes.div_ceil(8) as usize];
        // SAFETY: the runtime writes one byte for each word of the class.
        unsafe {
            self.ask(
                Call::getClassGClayout,
                &[class.0, slots.as_mut_ptr().to_word()],
            )
        };
    }

    pub(super) fn type_layout(&mut self, class: ClassHandle, room: usize) -> Vec<TypeLayoutNode> {
        let mut nodes = vec![TypeLayoutNode::default(); room];
        let mut count = room;
        let words = [class.0, nodes.as_mut_ptr().to_word(), (&mut count).word()];
        // SAFETY: the buffer has the room that the call is told of.
        let result = TypeLayoutResult::from_word(unsafe { self.ask(Call::getTypeLayout, &words) });
        nodes.truncate(if result == TypeLayoutResult::FAILURE {
            0
        } else {
            count
        });
        nodes
    }

    /// Asks for a method's names as one does to recognise an intrinsic, and gives its own.
    pub(super) fn metadata_names(&mut self, method: MethodHandle) -> String {
        let mut names = [std::ptr::null::<c_char>(); 4];
        let [class, namespace, enclosing] =
            [0, 1, 2].map(|index| (&raw mut names[index]).to_word());
        let call = self.form(
            Call::getMethodNameFromMetadata,
            Call::getMethodNameFromMetadata_8,
        );
        // SAFETY: there is room for two enclosing classes, and .NET 8 writes one.
        unsafe { self.ask(call, &[method.0, class, namespace, enclosing, 2]) };
        let mut answer = Reader::new(&self.answer);
        if answer.word() == 0 {
            String::new()
        } else {
            answer.text()
        }
    }

    /// Asks for up to `room` characters of a literal, and gives its length.
    pub(super) fn literal_text(&mut self, module: ModuleHandle, token: u32, room: usize) -> i32 {
        let mut text = vec![0_u16; room];
        let buffer = if room == 0 {
            0
        } else {
            text.as_mut_ptr().to_word()
        };
        // SAFETY: the buffer has the room that the call is told of.
        i32::from_word(unsafe {
            self.ask(
                Call::getStringLiteral,
                &[module.0, token.into(), buffer, room as u64, 0],
            )
        })
    }

    /// The first word of `size` bytes of a read-only static, if it has its value.
    pub(super) fn static_content(
        &mut self,
        field: FieldHandle,
        offset: u32,
        size: u32,
        frozen_only: bool,
    ) -> Option<u64> {
        let mut buffer = vec![0_u64; size.div_ceil(8).max(1) as usize];
        let words = [
            field.0,
            buffer.as_mut_ptr().to_word(),
            size.into(),
            offset.into(),
            frozen_only.into(),
        ];
        // SAFETY: the buffer has the room that the call is told of.
        bool::from_word(unsafe { self.ask(Call::getStaticFieldContent, &words) })
            .then_some(buffer[0])
    }

    pub(super) fn object_content(&mut self, object: ObjectHandle, offset: u32, size: u32) {
        let mut buffer = vec![0_u8; size as usize];
        let words = [
            object.0,
            buffer.as_mut_ptr().to_word(),
            size.into(),
            offset.into(),
        ];
        // SAFETY: the buffer has the room that the call is told of.
        unsafe { self.ask(Call::getObjectContent, &words) };
    }

    /// A method's profile. One that it has gained while the process ran holds from now.
    pub(super) fn profile(&mut self, method: MethodHandle) -> Vec<ProfileItem> {
        let call = self.form(
            Call::getPgoInstrumentationResults,
            Call::getPgoInstrumentationResults_8,
        );
        let mut outputs = [0_u64; 5];
        let [schema, count, data, source, dynamic] =
            [0, 1, 2, 3, 4].map(|index| (&raw mut outputs[index]).to_word());
        // SAFETY: each of the five outputs is at most a word.
        unsafe { self.ask(call, &[method.0, schema, count, data, source, dynamic]) };
        let mut answer = Reader::new(&self.answer);
        // The result, the flag and the source come first.
        answer.nth(2);
        profile::read_items(&mut answer)
    }

    /// `method` is any method, which the call needs and the answer does not depend on.
    pub(super) fn is_class_initialised(&self, class: ClassHandle, method: MethodHandle) -> bool {
        let context = class.0 | 1;
        // SAFETY: the compile is in progress, and the call takes three handles.
        let result: u32 = unsafe { self.runtime.ask(Call::initClass, &[0, method.0, context]) };
        result == init_class::INITIALIZED
    }

    /// `canInline`, without keeping the answer.
    pub(super) fn inlining_verdict(
        &self,
        root: MethodHandle,
        callee: MethodHandle,
    ) -> InlineResult {
        // SAFETY: the compile is in progress, and the call takes two handles.
        unsafe { self.runtime.ask(Call::canInline, &[root.0, callee.0]) }
    }

    /// Notes what `haveSameMethodDefinition` goes by.
    pub(super) fn definition(&mut self, method: &MethodInfo) {
        // SAFETY: the compile is in progress, and the call takes one handle.
        let token: u32 = unsafe {
            self.runtime
                .ask(Call::getMethodDefFromMethod, &[method.ftn.0])
        };
        self.note(
            Note::Definition.about(Kind::Method, method.ftn.0),
            &|answer| {
                answer.put_handle(Kind::Module, method.scope.0);
                answer.put_number(token.into());
            },
        );
    }

    pub(super) fn il(&self, method: &MethodInfo) -> &'a [u8] {
        // SAFETY: the struct came from the runtime, which keeps the IL while the compile lasts.
        unsafe { method.il() }
    }

    /// The type arguments of a signature's class, then those of its method.
    pub(super) fn instantiation(&self, sig: &SigInfo) -> Vec<ClassHandle> {
        // SAFETY: the struct came from the runtime, and the arrays belong to loaded types.
        unsafe { [sig.class_inst(), sig.meth_inst()].concat() }
    }
}

fn is_about_objects(call: Call) -> bool {
    matches!(
        call,
        Call::getStaticFieldContent
            | Call::getObjectType
            | Call::getArrayOrStringLength
            | Call::isObjectImmutable
    )
}

impl NameSink for Asker<'_> {
    fn note(&mut self, key: Vec<u8>, answer: &dyn Fn(&mut Vec<u8>)) {
        self.key = key;
        self.answer.clear();
        answer(&mut self.answer);
        self.keep();
    }
}
