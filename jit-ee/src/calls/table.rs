//! Every `ICorJitInfo` call of every supported version.
//!
//! A row is: tag, class, [slot in .NET 8, 9, 10], CoreCLR's name, and the Rust signature. How a
//! question is recorded follows from its types, unless `= Name` points to a rule in
//! `codec::irregular`. The tag is stored in collections, so rows are only ever added, at the end.

use super::jit_info::JitInfo;
use super::rows::{Class, calls, slot, step, typed_method};
use crate::codec::irregular::*;
use crate::codec::transfer::{Codec, Irregular, Param, Value};
use crate::constants::*;
use crate::handles::*;
use crate::helpers::Helper;
use crate::older::*;
use crate::structs::*;
use crate::word::{Args, RawCall, TrapFn, WideArgs, Word, args};
use std::ffi::{c_char, c_void};

/// The number of columns of slots.
pub(crate) const BUILT_IN_VERSIONS: usize = 3;

/// The tag of every call that is not in the table. Its name comes next in the key.
pub const NEW_CALL: u8 = 223;

struct Row {
    call: Call,
    class: Class,
    slots: [Option<u8>; BUILT_IN_VERSIONS],
    variant: &'static str,
    /// Names and types, as text.
    parameters: &'static [(&'static str, &'static str)],
    result: &'static str,
}

impl Call {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub fn from_tag(tag: u8) -> Option<Call> {
        ROWS.get(usize::from(tag)).map(|row| row.call)
    }

    pub fn all() -> impl Iterator<Item = Call> {
        ROWS.iter().map(|row| row.call)
    }

    /// CoreCLR's name for the call.
    pub fn name(self) -> &'static str {
        self.variant()
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .trim_end_matches('_')
    }

    /// The name, with the version that this form of the call is named after if there are several.
    pub fn variant(self) -> &'static str {
        self.row().variant
    }

    pub fn class(self) -> Class {
        self.row().class
    }

    /// The names and types of the parameters, and the type of the result, as the row spells them.
    pub(crate) fn declared(self) -> (&'static [(&'static str, &'static str)], &'static str) {
        (self.row().parameters, self.row().result)
    }

    pub(crate) fn built_in_slot(self, column: usize) -> Option<u8> {
        self.row().slots[column]
    }
}

/// The callee's side of `ICorJitInfo`: one function for every call.
pub trait Callee {
    /// # Safety
    /// `this` is the object that the vtable belongs to, and `args` are valid as `call` requires.
    unsafe fn receive(this: *mut c_void, call: Call, args: &Args) -> u64;

    /// Takes the calls of a learned interface that are not just as the table has them.
    ///
    /// # Safety
    /// As for [`Callee::receive`], with the arguments that the interface declares for the slot.
    unsafe fn receive_slot(_this: *mut c_void, slot: usize, _args: &WideArgs) -> u64 {
        unreachable!("slot {slot} is not one of a built-in interface")
    }
}

/// A slot takes every possible argument. Those that the caller did not pass are stale registers and
/// stack words.
unsafe extern "C-unwind" fn thunk<T: Callee, const TAG: u8>(
    this: *mut c_void,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    f: u64,
    g: u64,
) -> u64 {
    // SAFETY: the JIT called this slot of `this`, with the arguments of this row.
    unsafe { T::receive(this, ROWS[TAG as usize].call, &[a, b, c, d, e, f, g]) }
}

calls! {
    0 Fact [0 0 0] isIntrinsic is_intrinsic(ftn: MethodHandle) -> bool;
    1 Fact [_ 1 1] notifyMethodInfoUsage notify_method_info_usage(ftn: MethodHandle) -> bool;
    2 Fact [1 2 2] getMethodAttribs get_method_attribs(ftn: MethodHandle) -> u32;
    3 Notice [2 3 3] setMethodAttribs set_method_attribs(ftn: MethodHandle, attribs: u32);
    4 Fact [3 4 4] getMethodSig get_method_sig(ftn: MethodHandle, sig: *mut SigInfo, member_parent: ClassHandle);
    5 Fact [4 5 5] getMethodInfo
        get_method_info(ftn: MethodHandle, info: *mut MethodInfo, context: ContextHandle) -> bool;
    6 Fact [5 6 6] haveSameMethodDefinition
        have_same_method_definition(meth1: MethodHandle, meth2: MethodHandle) -> bool;
    7 Fact [_ 7 7] getTypeDefinition get_type_definition(cls: ClassHandle) -> ClassHandle;
    8 Fact [6 8 8] canInline can_inline(caller: MethodHandle, callee: MethodHandle) -> InlineResult;
    9 Notice [7 9 9] beginInlining begin_inlining(inliner: MethodHandle, inlinee: MethodHandle);
    10 Notice [8 10 10] reportInliningDecision
        report_inlining_decision(inliner: MethodHandle, inlinee: MethodHandle, result: InlineResult,
            reason: *const c_char);
    11 State [9 11 11] canTailCall
        can_tail_call(caller: MethodHandle, declared_callee: MethodHandle, exact_callee: MethodHandle,
            is_tail_prefix: bool) -> bool;
    12 Notice [10 12 12] reportTailCallDecision
        report_tail_call_decision(caller: MethodHandle, callee: MethodHandle, is_tail_prefix: bool,
            result: TailCallResult, reason: *const c_char);
    13 Fact [11 13 13] getEHinfo get_eh_info(ftn: MethodHandle, index: u32, clause: *mut EhClause);
    14 Fact [12 14 14] getMethodClass get_method_class(method: MethodHandle) -> ClassHandle;
    15 Fact [13 15 15] getMethodVTableOffset
        get_method_vtable_offset(method: MethodHandle, offset_of_indirection: *mut u32,
            offset_after_indirection: *mut u32, is_relative: *mut bool);
    16 Fact [_ _ 16] resolveVirtualMethod resolve_virtual_method(info: *mut DevirtualizationInfo) -> bool;
    17 Fact [15 17 17] getUnboxedEntry
        get_unboxed_entry(ftn: MethodHandle, requires_inst_method_table_arg: *mut bool) -> MethodHandle;
    18 Fact [_ _ 18] getInstantiatedEntry
        get_instantiated_entry(ftn: MethodHandle, method_arg: *mut MethodHandle, class_arg: *mut ClassHandle)
            -> MethodHandle;
    19 Fact [16 18 19] getDefaultComparerClass get_default_comparer_class(elem_type: ClassHandle) -> ClassHandle;
    20 Fact [17 19 20] getDefaultEqualityComparerClass
        get_default_equality_comparer_class(elem_type: ClassHandle) -> ClassHandle;
    21 Fact [_ _ 21] getSZArrayHelperEnumeratorClass
        get_sz_array_helper_enumerator_class(elem_type: ClassHandle) -> ClassHandle;
    22 Fact [_ 20 22] expandRawHandleIntrinsic
        expand_raw_handle_intrinsic(token: *const ResolvedToken, caller: MethodHandle,
            result: *mut GenericHandleResult);
    23 Fact [19 21 23] isIntrinsicType is_intrinsic_type(cls: ClassHandle) -> bool;
    24 Fact [20 22 24] getUnmanagedCallConv
        get_unmanaged_call_conv(method: MethodHandle, call_site_sig: *const SigInfo, suppress_gc_transition: *mut bool)
            -> UnmanagedCallConv;
    25 Fact [21 23 25] pInvokeMarshalingRequired
        pinvoke_marshaling_required(method: MethodHandle, call_site_sig: *const SigInfo) -> bool;
    26 Fact [22 24 26] satisfiesMethodConstraints
        satisfies_method_constraints(parent: ClassHandle, method: MethodHandle) -> bool;
    27 Notice [23 25 27] methodMustBeLoadedBeforeCodeIsRun
        method_must_be_loaded_before_code_is_run(method: MethodHandle);
    28 Fact [25 26 28] getGSCookie get_gs_cookie(cookie: *mut Address, cookie_addr: *mut Address);
    29 Output [_ _ 29] setPatchpointInfo set_patchpoint_info(info: *const PatchpointInfo);
    30 State [_ _ 30] getOSRInfo get_osr_info(il_offset: *mut u32) -> *const PatchpointInfo = OsrInfo<10>;
    31 Fact [28 29 31] resolveToken resolve_token(token: *mut ResolvedToken);
    32 Fact [29 30 32] findSig
        find_sig(module: ModuleHandle, sig_token: u32, context: ContextHandle, sig: *mut SigInfo);
    33 Fact [30 31 33] findCallSiteSig
        find_call_site_sig(module: ModuleHandle, meth_token: u32, context: ContextHandle, sig: *mut SigInfo);
    34 Fact [31 32 34] getTokenTypeAsHandle get_token_type_as_handle(token: *const ResolvedToken) -> ClassHandle;
    35 Fact [32 33 35] getStringLiteral
        get_string_literal(module: ModuleHandle, meta_token: u32, buffer: *mut u16, buffer_size: i32, start_index: i32)
            -> i32 = StringLiteral;
    36 State [33 34 36] printObjectDescription
        print_object_description(obj: ObjectHandle, buffer: *mut u8, buffer_size: usize, required_size: *mut usize)
            -> usize = Print<ObjectHandle>;
    37 Fact [34 35 37] asCorInfoType as_cor_info_type(cls: ClassHandle) -> CorInfoType;
    38 Fact [35 36 38] getClassNameFromMetadata
        get_class_name_from_metadata(cls: ClassHandle, namespace_name: *mut *const c_char) -> *const c_char;
    39 Fact [36 37 39] getTypeInstantiationArgument
        get_type_instantiation_argument(cls: ClassHandle, index: u32) -> ClassHandle;
    40 Fact [_ _ 40] getMethodInstantiationArgument
        get_method_instantiation_argument(ftn: MethodHandle, index: u32) -> ClassHandle;
    41 Fact [37 38 41] printClassName
        print_class_name(cls: ClassHandle, buffer: *mut u8, buffer_size: usize, required_size: *mut usize) -> usize
            = Print<ClassHandle>;
    42 Fact [38 39 42] isValueClass is_value_class(cls: ClassHandle) -> bool;
    43 Fact [40 40 43] getClassAttribs get_class_attribs(cls: ClassHandle) -> u32;
    44 Fact [_ 41 44] getClassAssemblyName get_class_assembly_name(cls: ClassHandle) -> *const c_char;
    45 Computed [44 42 45] LongLifetimeMalloc long_lifetime_malloc(size: usize) -> *mut c_void;
    46 Computed [45 43 46] LongLifetimeFree long_lifetime_free(ptr: *mut c_void);
    47 Fact [47 44 47] getIsClassInitedFlagAddress
        get_is_class_inited_flag_address(cls: ClassHandle, addr: *mut ConstLookup, offset: *mut i32) -> bool;
    48 Fact [_ 45 48] getClassStaticDynamicInfo get_class_static_dynamic_info(cls: ClassHandle) -> Address;
    49 Fact [_ 46 49] getClassThreadStaticDynamicInfo
        get_class_thread_static_dynamic_info(cls: ClassHandle) -> Address;
    50 State [48 47 50] getStaticBaseAddress
        get_static_base_address(cls: ClassHandle, is_gc: bool, addr: *mut ConstLookup) -> bool;
    51 Fact [49 48 51] getClassSize get_class_size(cls: ClassHandle) -> u32;
    52 Fact [50 49 52] getHeapClassSize get_heap_class_size(cls: ClassHandle) -> u32;
    53 Fact [51 50 53] canAllocateOnStack can_allocate_on_stack(cls: ClassHandle) -> bool;
    54 Fact [52 51 54] getClassAlignmentRequirement
        get_class_alignment_requirement(cls: ClassHandle, double_align_hint: bool) -> u32;
    55 Fact [53 52 55] getClassGClayout get_class_gc_layout(cls: ClassHandle, gc_ptrs: *mut u8) -> u32 = GcLayout;
    56 Fact [54 53 56] getClassNumInstanceFields get_class_num_instance_fields(cls: ClassHandle) -> u32;
    57 Fact [55 54 57] getFieldInClass get_field_in_class(cls: ClassHandle, index: i32) -> FieldHandle;
    58 Fact [56 55 58] getTypeLayout
        get_type_layout(cls: ClassHandle, nodes: *mut TypeLayoutNode, num_nodes: *mut usize) -> TypeLayoutResult
            = TypeLayout;
    59 Fact [57 56 59] checkMethodModifier
        check_method_modifier(method: MethodHandle, modifier: *const c_char, optional: bool) -> bool;
    60 Fact [58 57 60] getNewHelper get_new_helper(cls: ClassHandle, has_side_effects: *mut bool) -> Helper;
    61 Fact [59 58 61] getNewArrHelper get_new_arr_helper(array_cls: ClassHandle) -> Helper;
    62 Fact [60 59 62] getCastingHelper get_casting_helper(token: *const ResolvedToken, throwing: bool) -> Helper;
    63 Fact [61 60 63] getSharedCCtorHelper get_shared_cctor_helper(cls: ClassHandle) -> Helper;
    64 Fact [62 61 64] getTypeForBox get_type_for_box(cls: ClassHandle) -> ClassHandle;
    65 Fact [63 63 65] getBoxHelper get_box_helper(cls: ClassHandle) -> Helper;
    66 Fact [64 64 66] getUnBoxHelper get_unbox_helper(cls: ClassHandle) -> Helper;
    67 State [65 65 67] getRuntimeTypePointer get_runtime_type_pointer(cls: ClassHandle) -> ObjectHandle;
    68 State [66 66 68] isObjectImmutable is_object_immutable(obj: ObjectHandle) -> bool;
    69 State [67 67 69] getStringChar get_string_char(str: ObjectHandle, index: i32, value: *mut u16) -> bool;
    70 State [68 68 70] getObjectType get_object_type(obj: ObjectHandle) -> ClassHandle;
    71 Fact [_ 69 71] getReadyToRunHelper
        get_ready_to_run_helper(token: *const ResolvedToken, generic_lookup_kind: *const LookupKind, id: Helper,
            caller: MethodHandle, lookup: *mut ConstLookup) -> bool;
    72 Fact [_ 70 72] getReadyToRunDelegateCtorHelper
        get_ready_to_run_delegate_ctor_helper(target_method: *const ResolvedToken, target_constraint: u32,
            delegate_type: ClassHandle, caller: MethodHandle, lookup: *mut Lookup);
    73 State [71 71 73] initClass init_class(field: FieldHandle, method: MethodHandle, context: ContextHandle) -> u32;
    74 Notice [72 72 74] classMustBeLoadedBeforeCodeIsRun class_must_be_loaded_before_code_is_run(cls: ClassHandle);
    75 Fact [73 73 75] getBuiltinClass get_builtin_class(class_id: ClassId) -> ClassHandle;
    76 Fact [74 74 76] getTypeForPrimitiveValueClass
        get_type_for_primitive_value_class(cls: ClassHandle) -> CorInfoType;
    77 Fact [75 75 77] getTypeForPrimitiveNumericClass
        get_type_for_primitive_numeric_class(cls: ClassHandle) -> CorInfoType;
    78 Fact [76 76 78] canCast can_cast(child: ClassHandle, parent: ClassHandle) -> bool;
    79 Fact [77 77 79] compareTypesForCast
        compare_types_for_cast(from_class: ClassHandle, to_class: ClassHandle) -> TypeCompare;
    80 Fact [78 78 80] compareTypesForEquality
        compare_types_for_equality(cls1: ClassHandle, cls2: ClassHandle) -> TypeCompare;
    81 Fact [79 79 81] isMoreSpecificType is_more_specific_type(cls1: ClassHandle, cls2: ClassHandle) -> bool;
    82 Fact [_ 80 82] isExactType is_exact_type(cls: ClassHandle) -> bool;
    83 Fact [_ 81 83] isGenericType is_generic_type(cls: ClassHandle) -> TypeCompare;
    84 Fact [_ 82 84] isNullableType is_nullable_type(cls: ClassHandle) -> TypeCompare;
    85 Fact [80 83 85] isEnum is_enum(cls: ClassHandle, underlying_type: *mut ClassHandle) -> TypeCompare;
    86 Fact [81 84 86] getParentType get_parent_type(cls: ClassHandle) -> ClassHandle;
    87 Fact [82 85 87] getChildType get_child_type(cls: ClassHandle, child_cls: *mut ClassHandle) -> CorInfoType;
    88 Fact [83 86 88] isSDArray is_sd_array(cls: ClassHandle) -> bool;
    89 Fact [84 87 89] getArrayRank get_array_rank(cls: ClassHandle) -> u32;
    90 Fact [85 88 90] getArrayIntrinsicID get_array_intrinsic_id(ftn: MethodHandle) -> ArrayIntrinsic;
    91 Fact [86 89 91] getArrayInitializationData
        get_array_initialization_data(field: FieldHandle, size: u32) -> Address;
    92 Fact [87 90 92] canAccessClass
        can_access_class(token: *const ResolvedToken, caller: MethodHandle, access_helper: *mut HelperDesc)
            -> AccessAllowed;
    93 Fact [88 91 93] printFieldName
        print_field_name(field: FieldHandle, buffer: *mut u8, buffer_size: usize, required_size: *mut usize) -> usize
            = Print<FieldHandle>;
    94 Fact [89 92 94] getFieldClass get_field_class(field: FieldHandle) -> ClassHandle;
    95 Fact [90 93 95] getFieldType
        get_field_type(field: FieldHandle, struct_type: *mut ClassHandle, owner_hint: ClassHandle) -> CorInfoType;
    96 Fact [91 94 96] getFieldOffset get_field_offset(field: FieldHandle) -> u32;
    97 State [92 95 97] getFieldInfo
        get_field_info(token: *const ResolvedToken, caller: MethodHandle, flags: u32, result: *mut FieldInfo);
    98 Fact [93 96 98] getThreadLocalFieldInfo
        get_thread_local_field_info(field: FieldHandle, is_gc_type: bool) -> u32;
    99 Fact [_ 97 99] getThreadLocalStaticBlocksInfo
        get_thread_local_static_blocks_info(info: *mut ThreadStaticBlocksInfo);
    100 Fact [_ 98 100] getThreadLocalStaticInfo_NativeAOT
        get_thread_local_static_info_native_aot(info: *mut ThreadStaticInfoNativeAot);
    101 Fact [95 99 101] isFieldStatic is_field_static(field: FieldHandle) -> bool;
    102 State [96 100 102] getArrayOrStringLength get_array_or_string_length(obj: ObjectHandle) -> i32;
    103 State [97 101 103] getBoundaries
        get_boundaries(ftn: MethodHandle, count: *mut u32, il_offsets: *mut *mut u32, implicit_boundaries: *mut u32)
            = DebugRequest<u32, u32>;
    104 Output [98 102 104] setBoundaries set_boundaries(ftn: MethodHandle, count: u32, map: *mut OffsetMapping);
    105 State [99 103 105] getVars
        get_vars(ftn: MethodHandle, count: *mut u32, vars: *mut *mut IlVarInfo, extend_others: *mut bool)
            = DebugRequest<IlVarInfo, bool>;
    106 Output [100 104 106] setVars set_vars(ftn: MethodHandle, count: u32, vars: *mut NativeVarInfo);
    107 Output [101 105 107] reportRichMappings
        report_rich_mappings(nodes: *mut InlineTreeNode, num_nodes: u32, mappings: *mut RichOffsetMapping,
            num_mappings: u32);
    108 Notice [_ 106 108] reportMetadata report_metadata(key: *const c_char, value: *const c_void, length: usize);
    109 Computed [102 107 109] allocateArray allocate_array(bytes: usize) -> *mut c_void;
    110 Computed [103 108 110] freeArray free_array(array: *mut c_void);
    111 Fact [104 109 111] getArgNext get_arg_next(args: ArgList) -> ArgList;
    112 Fact [105 110 112] getArgType
        get_arg_type(sig: *const SigInfo, args: ArgList, value_class: *mut ClassHandle) -> CorInfoTypeWithMod
            = Argument<true>;
    113 Fact [106 111 113] getExactClasses
        get_exact_classes(base_type: ClassHandle, max_exact_classes: i32, exact_classes: *mut ClassHandle) -> i32
            = ExactClasses;
    114 Fact [107 112 114] getArgClass get_arg_class(sig: *const SigInfo, args: ArgList) -> ClassHandle = Argument<false>;
    115 Fact [108 113 115] getHFAType get_hfa_type(cls: ClassHandle) -> HfaType;
    116 Computed [109 114 116] runWithErrorTrap run_with_error_trap(function: TrapFn, parameter: *mut c_void) -> bool;
    117 Computed [110 115 117] runWithSPMIErrorTrap
        run_with_spmi_error_trap(function: TrapFn, parameter: *mut c_void) -> bool;
    118 Fact [111 _ 118] getEEInfo get_ee_info(info: *mut EeInfo);
    119 Fact [_ _ 119] getAsyncInfo get_async_info(info: *mut AsyncInfo);
    120 Fact [113 118 120] getMethodDefFromMethod get_method_def_from_method(method: MethodHandle) -> u32;
    121 Fact [114 119 121] printMethodName
        print_method_name(ftn: MethodHandle, buffer: *mut u8, buffer_size: usize, required_size: *mut usize) -> usize
            = Print<MethodHandle>;
    122 Fact [_ 120 122] getMethodNameFromMetadata
        get_method_name_from_metadata(ftn: MethodHandle, class_name: *mut *const c_char,
            namespace_name: *mut *const c_char, enclosing_class_names: *mut *const c_char,
            max_enclosing_class_names: usize) -> *const c_char = MethodNames;
    123 Fact [116 121 123] getMethodHash get_method_hash(ftn: MethodHandle) -> u32;
    124 Fact [117 122 124] getSystemVAmd64PassStructInRegisterDescriptor
        get_system_v_amd64_pass_struct_in_register_descriptor(cls: ClassHandle, desc: *mut SysVDescriptor) -> bool;
    125 Fact [_ 123 125] getSwiftLowering get_swift_lowering(cls: ClassHandle, lowering: *mut SwiftLowering);
    126 Fact [_ 124 126] getFpStructLowering get_fp_struct_lowering(cls: ClassHandle, lowering: *mut FpStructLowering);
    127 Fact [120 125 127] getThreadTLSIndex get_thread_tls_index(indirection: *mut Address) -> u32;
    128 Fact [121 126 128] getAddrOfCaptureThreadGlobal
        get_addr_of_capture_thread_global(indirection: *mut Address) -> Address;
    129 State [_ _ 129] getHelperFtn
        get_helper_ftn(helper: Helper, native_entrypoint: *mut ConstLookup, method: *mut MethodHandle);
    130 Fact [123 128 130] getFunctionEntryPoint
        get_function_entry_point(ftn: MethodHandle, result: *mut ConstLookup, access_flags: u32);
    131 State [124 129 131] getFunctionFixedEntryPoint
        get_function_fixed_entry_point(ftn: MethodHandle, is_unsafe_function_pointer: bool, result: *mut ConstLookup);
    132 Fact [126 131 132] getLazyStringLiteralHelper get_lazy_string_literal_helper(module: ModuleHandle) -> Helper;
    133 Fact [127 132 133] embedModuleHandle
        embed_module_handle(handle: ModuleHandle, indirection: *mut Address) -> ModuleHandle;
    134 Fact [128 133 134] embedClassHandle
        embed_class_handle(handle: ClassHandle, indirection: *mut Address) -> ClassHandle;
    135 Fact [129 134 135] embedMethodHandle
        embed_method_handle(handle: MethodHandle, indirection: *mut Address) -> MethodHandle;
    136 Fact [130 135 136] embedFieldHandle
        embed_field_handle(handle: FieldHandle, indirection: *mut Address) -> FieldHandle;
    137 State [_ 136 137] embedGenericHandle
        embed_generic_handle(token: *const ResolvedToken, embed_parent: bool, caller: MethodHandle,
            result: *mut GenericHandleResult);
    138 Fact [132 137 138] getLocationOfThisType
        get_location_of_this_type(context: MethodHandle, lookup_kind: *mut LookupKind);
    139 State [133 138 139] getAddressOfPInvokeTarget
        get_address_of_pinvoke_target(method: MethodHandle, lookup: *mut ConstLookup);
    140 Fact [134 139 140] GetCookieForPInvokeCalliSig
        get_cookie_for_pinvoke_calli_sig(sig: *const SigInfo, indirection: *mut Address) -> Address;
    141 Fact [_ _ 141] GetCookieForInterpreterCalliSig
        get_cookie_for_interpreter_calli_sig(sig: *const SigInfo) -> Address;
    142 State [136 141 142] getJustMyCodeHandle
        get_just_my_code_handle(method: MethodHandle, indirection: *mut Address) -> Address;
    143 State [137 142 143] GetProfilingHandle
        get_profiling_handle(hook_function: *mut bool, profiler_handle: *mut Address, indirected_handles: *mut bool);
    144 State [138 143 144] getCallInfo
        get_call_info(token: *const ResolvedToken, constrained_token: *const ResolvedToken, caller: MethodHandle,
            flags: u32, result: *mut CallInfo);
    145 State [140 144 145] getStaticFieldContent
        get_static_field_content(field: FieldHandle, buffer: *mut u8, buffer_size: i32, value_offset: i32,
            ignore_movable_objects: bool) -> bool = Content<true>;
    146 State [141 145 146] getObjectContent
        get_object_content(obj: ObjectHandle, buffer: *mut u8, buffer_size: i32, value_offset: i32) -> bool
            = Content<false>;
    147 State [142 146 147] getStaticFieldCurrentClass
        get_static_field_current_class(field: FieldHandle, is_speculative: *mut bool) -> ClassHandle;
    148 Fact [_ _ 148] getVarArgsHandle
        get_var_args_handle(sig: *const SigInfo, method: MethodHandle, indirection: *mut Address) -> Address;
    149 Fact [145 149 149] constructStringLiteral
        construct_string_literal(module: ModuleHandle, meta_token: u32, value: *mut Address) -> AccessType;
    150 Fact [146 150 150] emptyStringLiteral empty_string_literal(value: *mut Address) -> AccessType;
    151 Fact [147 151 151] getFieldThreadLocalStoreID
        get_field_thread_local_store_id(field: FieldHandle, indirection: *mut Address) -> u32;
    152 State [148 152 152] GetDelegateCtor
        get_delegate_ctor(ctor: MethodHandle, cls: ClassHandle, target_method: MethodHandle,
            ctor_data: *mut DelegateCtorArgs) -> MethodHandle;
    153 Notice [149 153 153] MethodCompileComplete method_compile_complete(method: MethodHandle);
    154 State [150 154 154] getTailCallHelpers
        get_tail_call_helpers(call_token: *const ResolvedToken, sig: *const SigInfo, flags: u32,
            result: *mut TailCallHelpers) -> bool;
    155 State [_ _ 155] getAsyncResumptionStub get_async_resumption_stub() -> MethodHandle;
    156 Fact [151 155 156] convertPInvokeCalliToCall
        convert_pinvoke_calli_to_call(token: *mut ResolvedToken, must_convert: bool) -> bool
            = ConvertCalli;
    157 Computed [152 156 157] notifyInstructionSetUsage
        notify_instruction_set_usage(instruction_set: u32, support_enabled: bool) -> bool;
    158 State [153 157 158] updateEntryPointForTailCall
        update_entry_point_for_tail_call(entry_point: *mut ConstLookup) = UpdateLookup;
    159 Fact [_ _ 159] getSpecialCopyHelper get_special_copy_helper(cls: ClassHandle) -> MethodHandle;
    160 Output [154 158 160] allocMem alloc_mem(args: *mut AllocMemArgs);
    161 Output [155 159 161] reserveUnwindInfo
        reserve_unwind_info(is_funclet: bool, is_cold_code: bool, unwind_size: u32);
    162 Output [156 160 162] allocUnwindInfo
        alloc_unwind_info(hot_code: Address, cold_code: Address, start_offset: u32, end_offset: u32, unwind_size: u32,
            unwind_block: *const u8, func_kind: FuncKind);
    163 Output [157 161 163] allocGCInfo alloc_gc_info(size: usize) -> *mut u8;
    164 Output [158 162 164] setEHcount set_eh_count(count: u32);
    165 Output [159 163 165] setEHinfo set_eh_info(index: u32, clause: *const EhClause);
    166 Notice [160 164 166] logMsg log_msg(level: u32, fmt: *const c_char, args: *mut c_void) -> bool;
    167 Notice [161 165 167] doAssert do_assert(file: *const c_char, line: i32, expr: *const c_char) -> i32;
    168 Notice [162 166 168] reportFatalError report_fatal_error(result: JitResult);
    169 State [_ 167 169] getPgoInstrumentationResults
        get_pgo_instrumentation_results(ftn: MethodHandle, schema: *mut *const PgoSchema, count_schema_items: *mut u32,
            data: *mut *const u8, source: *mut PgoSource, dynamic_pgo: *mut bool) -> i32
            = PgoResults<true>;
    170 Computed [164 168 170] allocPgoInstrumentationBySchema
        alloc_pgo_instrumentation_by_schema(ftn: MethodHandle, schema: *mut PgoSchema, count_schema_items: u32,
            data: *mut Address) -> i32;
    171 Notice [165 169 171] recordCallSite
        record_call_site(instr_offset: u32, call_sig: *const SigInfo, method: MethodHandle);
    172 Output [166 170 172] recordRelocation
        record_relocation(location: Address, location_rw: *mut u8, target: Address, reloc_type: RelocKind,
            addl_delta: i32);
    173 State [167 171 173] getRelocTypeHint get_reloc_type_hint(target: Address) -> RelocKind;
    174 Computed [168 172 174] getExpectedTargetArchitecture get_expected_target_architecture() -> u32;
    175 State [169 173 175] getJitFlags get_jit_flags(flags: *mut JitFlags, size_in_bytes: u32) -> u32;

    // Calls that .NET 10 dropped or changed. A suffix is the last version with that form.
    176 Fact [14 16 _] resolveVirtualMethod_9 resolve_virtual_method_9(info: *mut DevirtualizationInfo9) -> bool;
    177 Output [26 27 _] setPatchpointInfo_9 set_patchpoint_info_9(info: *const PatchpointInfo9);
    178 State [27 28 _] getOSRInfo_9 get_osr_info_9(il_offset: *mut u32) -> *const PatchpointInfo9 = OsrInfo<9>;
    179 Fact [_ 62 _] getTypeForBoxOnStack get_type_for_box_on_stack(cls: ClassHandle) -> ClassHandle;
    180 Fact [_ 116 _] getEEInfo_9 get_ee_info_9(info: *mut EeInfo9);
    181 Computed [112 117 _] getJitTimeLogFilename get_jit_time_log_filename() -> *const u16;
    182 State [122 127 _] getHelperFtn_9 get_helper_ftn_9(helper: Helper, indirection: *mut Address) -> Address;
    183 Fact [125 130 _] getMethodSync get_method_sync(ftn: MethodHandle, indirection: *mut Address) -> Address;
    184 Fact [135 140 _] canGetCookieForPInvokeCalliSig
        can_get_cookie_for_pinvoke_calli_sig(sig: *const SigInfo) -> bool;
    185 Fact [143 147 _] getVarArgsHandle_9
        get_var_args_handle_9(sig: *const SigInfo, indirection: *mut Address) -> Address;
    186 Fact [144 148 _] canGetVarArgsHandle can_get_var_args_handle(sig: *const SigInfo) -> bool;
    187 Fact [18 _ _] expandRawHandleIntrinsic_8
        expand_raw_handle_intrinsic_8(token: *const ResolvedToken, result: *mut GenericHandleResult);
    188 Fact [24 _ _] mapMethodDeclToMethodImpl map_method_decl_to_method_impl(method: MethodHandle) -> MethodHandle;
    189 Fact [39 _ _] canInlineTypeCheck can_inline_type_check(cls: ClassHandle, source: u32) -> u32;
    190 Fact [41 _ _] getClassModule get_class_module(cls: ClassHandle) -> ModuleHandle;
    191 Fact [42 _ _] getModuleAssembly get_module_assembly(module: ModuleHandle) -> Address;
    192 Fact [43 _ _] getAssemblyName get_assembly_name(assembly: Address) -> *const c_char;
    193 Fact [46 _ _] getClassModuleIdForStatics
        get_class_module_id_for_statics(cls: ClassHandle, module: *mut ModuleHandle, indirection: *mut Address)
            -> Address;
    194 Fact [69 _ _] getReadyToRunHelper_8
        get_ready_to_run_helper_8(token: *const ResolvedToken, generic_lookup_kind: *const LookupKind, id: Helper,
            lookup: *mut ConstLookup) -> bool;
    195 Fact [70 _ _] getReadyToRunDelegateCtorHelper_8
        get_ready_to_run_delegate_ctor_helper_8(target_method: *const ResolvedToken, target_constraint: u32,
            delegate_type: ClassHandle, lookup: *mut Lookup);
    196 Fact [94 _ _] getThreadLocalStaticBlocksInfo_8
        get_thread_local_static_blocks_info_8(info: *mut ThreadStaticBlocksInfo, is_gc_type: bool);
    197 Fact [115 _ _] getMethodNameFromMetadata_8
        get_method_name_from_metadata_8(ftn: MethodHandle, class_name: *mut *const c_char,
            namespace_name: *mut *const c_char, enclosing_class_name: *mut *const c_char) -> *const c_char;
    198 Fact [118 _ _] getLoongArch64PassStructInRegisterFlags
        get_loong_arch64_pass_struct_in_register_flags(cls: ClassHandle) -> u32;
    199 Fact [119 _ _] getRISCV64PassStructInRegisterFlags
        get_riscv64_pass_struct_in_register_flags(cls: ClassHandle) -> u32;
    200 State [131 _ _] embedGenericHandle_8
        embed_generic_handle_8(token: *const ResolvedToken, embed_parent: bool, result: *mut GenericHandleResult);
    201 Fact [139 _ _] getClassDomainID get_class_domain_id(cls: ClassHandle, indirection: *mut Address) -> u32;
    202 State [163 _ _] getPgoInstrumentationResults_8
        get_pgo_instrumentation_results_8(ftn: MethodHandle, schema: *mut *const PgoSchema,
            count_schema_items: *mut u32, data: *mut *const u8, source: *mut PgoSource) -> i32
            = PgoResults<false>;

    // Forms that only learned interfaces have. A suffix is the first version with that form.
    203 State [_ _ _] getOSRInfo_11 get_osr_info_11(il_offset: *mut u32) -> *const PatchpointInfo = OsrInfo<11>;
}
