//! Every question that the compiler asks the runtime, and every output that it gives.
//!
//! Names that start with a verb are those of `ICorJitInfo`. The others gather its out-parameters
//! into a result.

use std::ffi::CStr;

use jit_ee::{
    Address, ArgList, ArrayIntrinsic, CallInfo, ClassHandle, ClassId, ConstLookup, ContextHandle,
    CorInfoType, EeInfo, EhClause, FieldHandle, FieldInfo, Helper, HelperDesc, HfaType,
    InlineResult, JitFlags, JitResult, MethodHandle, MethodInfo, ModuleHandle, ObjectHandle,
    PgoSchema, RelocKind, ResolvedToken, SigInfo, SysVDescriptor, TokenKind, TypeCompare,
    TypeLayoutNode, UnmanagedCallConv, *,
};
use smallvec::SmallVec;

use super::data::{MethodName, OfferedProfile, Output, Tier0Locals};

/// Declares methods that panic unless they are overridden, so that a fake need answer only what its
/// test asks.
macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident($($param:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        $(#[$doc])*
        #[allow(unused_variables)]
        fn $name(&self, $($param: $ty),*) $(-> $result)? {
            unanswered(stringify!($name))
        }
    )*};
}

fn unanswered(question: &str) -> ! {
    panic!("this runtime does not answer `{question}`")
}

/// Any method may unwind, with the runtime's exception or a replayer's miss.
pub trait Vm {
    questions! {
        is_intrinsic(method: MethodHandle) -> bool;
        get_method_attribs(method: MethodHandle) -> u32;
        set_method_attribs(method: MethodHandle, attributes: u32);
        can_inline(caller: MethodHandle, callee: MethodHandle) -> InlineResult;
        begin_inlining(caller: MethodHandle, callee: MethodHandle);
        can_tail_call(caller: MethodHandle, declared: MethodHandle, exact: MethodHandle, explicit: bool) -> bool;
        get_method_class(method: MethodHandle) -> ClassHandle;
        get_default_comparer_class(element: ClassHandle) -> ClassHandle;
        get_default_equality_comparer_class(element: ClassHandle) -> ClassHandle;
        as_cor_info_type(class: ClassHandle) -> CorInfoType;
        get_type_instantiation_argument(class: ClassHandle, index: u32) -> ClassHandle;
        is_value_class(class: ClassHandle) -> bool;
        get_class_attribs(class: ClassHandle) -> u32;
        get_class_static_dynamic_info(class: ClassHandle) -> Address;
        get_class_thread_static_dynamic_info(class: ClassHandle) -> Address;
        get_class_size(class: ClassHandle) -> u32;
        get_new_arr_helper(array: ClassHandle) -> Helper;
        get_type_for_box(class: ClassHandle) -> ClassHandle;
        get_box_helper(class: ClassHandle) -> Helper;
        get_unbox_helper(class: ClassHandle) -> Helper;
        get_runtime_type_pointer(class: ClassHandle) -> ObjectHandle;
        get_object_type(object: ObjectHandle) -> ClassHandle;
        init_class(field: FieldHandle, method: MethodHandle, context: ContextHandle) -> u32;
        class_must_be_loaded_before_code_is_run(class: ClassHandle);
        method_must_be_loaded_before_code_is_run(method: MethodHandle);
        get_builtin_class(id: ClassId) -> ClassHandle;
        get_type_for_primitive_value_class(class: ClassHandle) -> CorInfoType;
        get_type_for_primitive_numeric_class(class: ClassHandle) -> CorInfoType;
        compare_types_for_cast(from: ClassHandle, to: ClassHandle) -> TypeCompare;
        compare_types_for_equality(a: ClassHandle, b: ClassHandle) -> TypeCompare;
        is_more_specific_type(known: ClassHandle, other: ClassHandle) -> bool;
        is_exact_type(class: ClassHandle) -> bool;
        is_generic_type(class: ClassHandle) -> TypeCompare;
        get_type_definition(class: ClassHandle) -> ClassHandle;
        get_array_rank(class: ClassHandle) -> u32;
        get_array_intrinsic_id(method: MethodHandle) -> ArrayIntrinsic;
        get_array_initialization_data(field: FieldHandle, size: u32) -> Address;
        get_thread_local_field_info(field: FieldHandle, gc: bool) -> u32;
        get_array_or_string_length(object: ObjectHandle) -> i32;
        get_reloc_type_hint(target: Address) -> RelocKind;
        report_fatal_error(result: JitResult);
        get_expected_target_architecture() -> u32;
        get_hfa_type(class: ClassHandle) -> HfaType;
        jit_flags() -> JitFlags;
        method_sig(method: MethodHandle, parent: ClassHandle) -> SigInfo;
        find_sig(module: ModuleHandle, token: u32, context: ContextHandle) -> SigInfo;
        method_info(method: MethodHandle, context: ContextHandle) -> Option<MethodInfo>;
        eh_clause(method: MethodHandle, index: u32) -> EhClause;
        resolve(scope: ModuleHandle, context: ContextHandle, token: u32, kind: TokenKind) -> ResolvedToken;
        call_info(token: &ResolvedToken, constraint: Option<&ResolvedToken>, caller: MethodHandle, flags: u32) -> CallInfo;
        field_info(token: &ResolvedToken, caller: MethodHandle, flags: u32) -> FieldInfo;
        /// The call that raises the exception, if the caller may not use the class.
        class_access_failure(token: &ResolvedToken, caller: MethodHandle) -> Option<HelperDesc>;
        generic_handle(token: &ResolvedToken, parent: bool, caller: MethodHandle) -> GenericHandleResult;
        token_type(token: &ResolvedToken) -> ClassHandle;
        casting_helper(token: &ResolvedToken, throwing: bool) -> Helper;
        /// With whether allocating has an effect, such as registering for finalisation.
        new_helper(class: ClassHandle) -> (Helper, bool);
        /// The offset of the vtable chunk in the method table, and of the method in the chunk.
        vtable_offsets(method: MethodHandle) -> (u32, u32);
        devirtualize(method: MethodHandle, class: ClassHandle, context: ContextHandle) -> Option<DevirtualizationInfo>;
        /// Null if the method is no unboxing stub.
        unboxed_entry(method: MethodHandle) -> MethodHandle;
        /// The shared method behind an instantiating stub, and the exact method that the stub passes to it.
        instantiated_entry(stub: MethodHandle) -> (MethodHandle, MethodHandle);
        helper_entry(helper: Helper) -> ConstLookup;
        entry_point(method: MethodHandle) -> ConstLookup;
        /// An address that may be kept, as `ldftn` gives.
        fixed_entry_point(method: MethodHandle) -> ConstLookup;
        pinvoke_target(method: MethodHandle) -> ConstLookup;
        /// With whether the GC transition is suppressed. Give a method or a signature.
        unmanaged_convention(method: MethodHandle, sig: Option<&SigInfo>) -> (UnmanagedCallConv, bool);
        needs_marshaling(method: MethodHandle, sig: &SigInfo) -> bool;
        calli_cookie(sig: &SigInfo) -> Address;
        /// The word that is not 0 while threads must stop for the collector.
        trap_address() -> Address;
        /// The address of a word that is not 0 while a debugger wants to hear of calls to the user's code.
        just_my_code_flag(method: MethodHandle) -> ConstLookup;
        this_type_location(method: MethodHandle) -> LookupKind;
        /// The address of a word whose low bit is set once the class is initialised.
        initialized_flag(class: ClassHandle) -> Option<u64>;
        static_base_address(class: ClassHandle, gc: bool) -> Option<ConstLookup>;
        string_literal(module: ModuleHandle, token: u32) -> ConstLookup;
        empty_string() -> ConstLookup;
        literal_length(module: ModuleHandle, token: u32) -> Option<u32>;
        literal_chars(module: ModuleHandle, token: u32, chars: &mut [u16]) -> bool;
        /// Whether the bytes were filled, as they are for a read-only field of an initialised class.
        static_content(field: FieldHandle, bytes: &mut [u8]) -> bool;
        /// The class of the object in a static field that will never change again.
        static_object_class(field: FieldHandle) -> ClassHandle;
        child_type(class: ClassHandle) -> (CorInfoType, ClassHandle);
        is_enum(class: ClassHandle) -> TypeCompare;
        underlying_class(class: ClassHandle) -> Option<ClassHandle>;
        /// A faster constructor for a delegate to a known method, with its further arguments.
        delegate_constructor(root: MethodHandle, constructor: MethodHandle, class: ClassHandle, target: MethodHandle) -> (MethodHandle, [Address; 3]);
        tail_call_helpers(token: Option<&ResolvedToken>, sig: &SigInfo, flags: u32) -> Option<TailCallHelpers>;
        report_inlining(caller: MethodHandle, callee: MethodHandle, result: InlineResult, reason: &CStr);
        report_metadata(key: &CStr, value: &[u8]);
        read_ee_info() -> EeInfo;
        /// How a thread finds its statics.
        thread_statics() -> ThreadStaticBlocksInfo;
        /// What this process guards its frames with.
        secret_cookie() -> u64;
        /// What the profiler's hooks take for the method and whether that is its address, unless it wants no hooks.
        profiler_handle() -> Option<(Address, bool)>;
        field_kind(field: FieldHandle) -> (CorInfoType, ClassHandle);
        system_v_passing(class: ClassHandle) -> SysVDescriptor;
        /// Fills in the tree of a struct's fields, and gives the number of nodes if they all fit.
        type_layout(class: ClassHandle, nodes: &mut [TypeLayoutNode]) -> Option<usize>;
        /// The position of the parameter or local after this one.
        next_argument(position: ArgList) -> ArgList;
        argument_type(sig: &SigInfo, position: ArgList) -> (CorInfoTypeWithMod, ClassHandle);
        argument_class(sig: &SigInfo, position: ArgList) -> ClassHandle;
        /// One of `gc_type` for each word of a struct of this size; none if it has no references.
        gc_layout(class: ClassHandle, size: u32) -> Option<SmallVec<[u8; 32]>>;
        method_name(method: MethodHandle) -> MethodName<'_>;
        /// The namespace and the name.
        class_name(class: ClassHandle) -> (&str, &str);
        /// `Namespace.Class:Method`.
        display_name(method: MethodHandle) -> String;
        il(method: &MethodInfo) -> &[u8];
        profile(method: MethodHandle) -> Option<OfferedProfile>;
        /// Sets the offsets in the schema, and gives the address that they count from. The runtime
        /// has no counters for some methods, such as unloadable ones.
        allocate_counters(method: MethodHandle, schema: &mut [PgoSchema]) -> Option<u64>;
        /// The IL offset at which this OSR method is entered, and the frame that it finds.
        osr_entry() -> (u32, Tier0Locals);
        publish_tier0_locals(frame: &Tier0Locals);
        /// Gives the address of the code. From here on the method can no longer be declined.
        publish(method: MethodHandle, output: &Output) -> Address;
    }

    /// The type arguments of a signature's class and of its method.
    fn instantiation<'a>(&self, _sig: &'a SigInfo) -> (&'a [ClassHandle], &'a [ClassHandle]) {
        unanswered("instantiation")
    }

    /// Runs `work`, and stops any exception that the runtime throws meanwhile.
    fn run_with_error_trap(&self, work: &mut dyn FnMut()) {
        work();
    }
}
