//! The structs that cross the interface, as .NET 10 lays them out on 64-bit Linux.
//!
//! The runtime leaves padding and unused fields unwritten: start from `default()`, and never
//! compare raw bytes.

use crate::constants::*;
use crate::handles::*;
use crate::helpers::Helper;
use serde::{Deserialize, Serialize};
use std::slice;

/// A struct as [`c_structs`] was given it.
pub(crate) struct Declared {
    pub name: &'static str,
    pub size: usize,
    pub fields: &'static [DeclaredField],
}

pub(crate) struct DeclaredField {
    pub name: &'static str,
    pub ty: &'static str,
    pub offset: usize,
    pub size: usize,
}

/// Declares C structs whose default is all zeroes, checks their sizes, and lists them in `DECLARED`.
macro_rules! c_structs {
    ($($(#[$attr:meta])* $name:ident: $size:literal { $($(#[$doc:meta])* $field:ident: $ty:ty),* $(,)? })*) => {
        pub(crate) const DECLARED: &[$crate::structs::Declared] = &[$($crate::structs::Declared {
            name: stringify!($name),
            size: $size,
            fields: &[$($crate::structs::DeclaredField {
                name: stringify!($field),
                ty: stringify!($ty),
                offset: std::mem::offset_of!($name, $field),
                size: size_of::<$ty>(),
            }),*],
        }),*];
        $(
        $(#[$attr])*
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $name {
            $($(#[$doc])* pub $field: $ty,)*
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: every field is an integer, a bool or a raw pointer, or is made of those.
                unsafe { std::mem::zeroed() }
            }
        }

        const _: () = assert!(size_of::<$name>() == $size);
    )*};
}
pub(crate) use c_structs;

c_structs! {
    /// `CORINFO_SIG_INFO`
    SigInfo: 112 {
        /// See [`call_conv`].
        call_conv: u32,
        /// Set for value classes; an enum has been replaced by its underlying type.
        ret_type_class: ClassHandle,
        ret_type_sig_class: ClassHandle,
        /// A [`CorInfoType`]: see [`SigInfo::return_type`].
        ret_type: u8,
        flags: u8,
        num_args: u16,
        sig_inst: SigInst,
        args: ArgList,
        sig: Address,
        sig_size: u32,
        method_signature: Address,
        scope: ModuleHandle,
        token: u32,
    }
    /// `CORINFO_SIG_INST`
    SigInst: 32 {
        class_inst_count: u32,
        class_inst: *const ClassHandle,
        meth_inst_count: u32,
        meth_inst: *const ClassHandle,
    }
    /// `CORINFO_METHOD_INFO`
    MethodInfo: 272 {
        ftn: MethodHandle,
        scope: ModuleHandle,
        il_code: *const u8,
        il_code_size: u32,
        max_stack: u32,
        eh_count: u32,
        /// See [`method_option`].
        options: u32,
        region_kind: u32,
        args: SigInfo,
        locals: SigInfo,
    }
    /// `CORINFO_RESOLVED_TOKEN`. The first four fields are the question.
    ResolvedToken: 80 {
        token_context: ContextHandle,
        token_scope: ModuleHandle,
        token: u32,
        token_type: TokenKind,
        class: ClassHandle,
        method: MethodHandle,
        field: FieldHandle,
        type_spec: Address,
        type_spec_size: u32,
        method_spec: Address,
        method_spec_size: u32,
    }
    /// `CORINFO_CONST_LOOKUP`
    #[derive(PartialEq, Eq, Hash)]
    ConstLookup: 16 { access_type: AccessType, address: Address }
    /// `CORINFO_LOOKUP_KIND`
    LookupKind: 24 {
        needs_runtime_lookup: bool,
        runtime_lookup_kind: RuntimeLookupKind,
        runtime_lookup_flags: u16,
        runtime_lookup_args: Address,
    }
    /// `CORINFO_RUNTIME_LOOKUP`
    #[derive(PartialEq, Eq, Hash)]
    RuntimeLookup: 64 {
        signature: Address,
        helper: Helper,
        /// How many of `offsets` to follow, or [`RuntimeLookup::USE_HELPER`] or [`RuntimeLookup::USE_NULL`].
        indirections: u16,
        test_for_null: bool,
        size_offset: u16,
        offsets: [u64; 4],
        indirect_first_offset: bool,
        indirect_second_offset: bool,
    }
    /// `CORINFO_LOOKUP`. Read it with [`Lookup::runtime`] and [`Lookup::constant`].
    Lookup: 88 {
        kind: LookupKind,
        /// A [`RuntimeLookup`] or a [`ConstLookup`], as `kind` says.
        union: [u64; 8],
    }
    /// `CORINFO_GENERICHANDLE_RESULT`
    GenericHandleResult: 104 { lookup: Lookup, compile_time_handle: Address, handle_type: GenericHandleType }
    /// `CORINFO_HELPER_ARG`
    HelperArg: 16 { value: Address, arg_type: HelperArgType }
    /// `CORINFO_HELPER_DESC`
    HelperDesc: 72 { helper: Helper, num_args: u32, args: [HelperArg; 4] }
    /// `CORINFO_CALL_INFO`
    CallInfo: 352 {
        method: MethodHandle,
        method_flags: u32,
        class_flags: u32,
        sig: SigInfo,
        access_allowed: AccessAllowed,
        /// Valid when access is illegal.
        callsite_callout_helper: HelperDesc,
        this_transform: ThisTransform,
        kind: CallKind,
        null_instance_check: bool,
        context_handle: ContextHandle,
        exact_context_needs_runtime_lookup: bool,
        /// `stubLookup` or `codePointerLookup`; valid for those two kinds.
        lookup: Lookup,
        inst_param_lookup: ConstLookup,
        wrapper_delegate_invoke: bool,
    }
    /// `CORINFO_FIELD_INFO`
    FieldInfo: 128 {
        field_accessor: FieldAccessor,
        /// See [`field_flag`].
        field_flags: u32,
        helper: Helper,
        offset: u32,
        field_type: CorInfoType,
        struct_type: ClassHandle,
        access_allowed: AccessAllowed,
        /// Valid when access is illegal.
        access_callout_helper: HelperDesc,
        /// Valid for the two static-address accessors.
        field_lookup: ConstLookup,
    }
    /// `CORINFO_DEVIRTUALIZATION_INFO`. The first four fields are the question.
    DevirtualizationInfo: 224 {
        virtual_method: MethodHandle,
        obj_class: ClassHandle,
        context: ContextHandle,
        resolved_token_virtual_method: *const ResolvedToken,
        devirtualized_method: MethodHandle,
        exact_context: ContextHandle,
        detail: u32,
        resolved_token_devirtualized_method: ResolvedToken,
        resolved_token_devirtualized_unboxed_method: ResolvedToken,
        is_instantiating_stub: bool,
        was_array_interface_devirt: bool,
    }
    /// `CORINFO_EE_INFO::InlinedCallFrameInfo`
    InlinedCallFrameInfo: 36 {
        size: u32,
        size_with_secret_stub_arg: u32,
        offset_of_frame_link: u32,
        offset_of_call_site_sp: u32,
        offset_of_callee_saved_fp: u32,
        offset_of_call_target: u32,
        offset_of_return_address: u32,
        offset_of_secret_stub_arg: u32,
        offset_of_sp_after_prolog: u32,
    }
    /// `CORINFO_EE_INFO`
    EeInfo: 88 {
        inlined_call_frame: InlinedCallFrameInfo,
        offset_of_thread_frame: u32,
        offset_of_gc_state: u32,
        offset_of_delegate_instance: u32,
        offset_of_delegate_first_target: u32,
        offset_of_wrapper_delegate_indirect_cell: u32,
        size_of_reverse_pinvoke_frame: u32,
        os_page_size: u64,
        max_unchecked_offset_for_null_object: u64,
        target_abi: u32,
        os_type: u32,
    }
    /// `CORINFO_TYPE_LAYOUT_NODE`
    TypeLayoutNode: 40 {
        simd_type: ClassHandle,
        diag_field: FieldHandle,
        /// `u32::MAX` for the root.
        parent: u32,
        offset: u32,
        size: u32,
        num_fields: u32,
        ty: CorInfoType,
        has_significant_padding: bool,
    }
    /// `CORINFO_EH_CLAUSE`. In `setEHinfo` the two lengths hold native end offsets.
    #[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
    EhClause: 24 {
        /// See [`eh_flag`].
        flags: u32,
        try_offset: u32,
        try_length: u32,
        handler_offset: u32,
        handler_length: u32,
        class_token_or_filter_offset: u32,
    }
    /// `SYSTEMV_AMD64_CORINFO_STRUCT_REG_PASSING_DESCRIPTOR`
    #[derive(PartialEq, Eq, Hash)]
    SysVDescriptor: 8 {
        passed_in_registers: bool,
        eight_byte_count: u8,
        classes: [SysVClass; 2],
        sizes: [u8; 2],
        offsets: [u8; 2],
    }
    /// `AllocMemArgs`. The first five fields are the request. Code is written at `*_rw` and runs at the other address.
    AllocMemArgs: 72 {
        hot_code_size: u32,
        cold_code_size: u32,
        ro_data_size: u32,
        xcptns_count: u32,
        /// See [`alloc_flag`].
        flag: u32,
        hot_code_block: Address,
        hot_code_block_rw: *mut u8,
        cold_code_block: Address,
        cold_code_block_rw: *mut u8,
        ro_data_block: Address,
        ro_data_block_rw: *mut u8,
    }
    /// `PgoInstrumentationSchema`
    #[derive(PartialEq, Eq, Hash)]
    PgoSchema: 24 { offset: usize, kind: PgoKind, il_offset: i32, count: i32, other: i32 }
    /// `CORJIT_FLAGS`
    #[derive(PartialEq, Eq, Hash)]
    JitFlags: 24 { flags: u64, instruction_sets: [u64; 2] }
    /// The fixed part of `PatchpointInfo`. One `i32` per local follows: twice its offset, plus 1 if it is exposed.
    /// `getOSRInfo` returns an unaligned pointer.
    PatchpointInfo: 40 {
        callee_save_registers: u64,
        tier0_version: u64,
        number_of_locals: u32,
        total_frame_size: i32,
        generic_context_arg_offset: i32,
        kept_alive_this_offset: i32,
        security_cookie_offset: i32,
        monitor_acquired_offset: i32,
    }
    /// `CORINFO_THREAD_STATIC_BLOCKS_INFO`
    ThreadStaticBlocksInfo: 56 {
        tls_index: ConstLookup,
        tls_get_addr_ftn_ptr: Address,
        tls_index_object: Address,
        thread_vars_section: Address,
        offset_of_thread_local_storage_pointer: u32,
        offset_of_max_thread_static_blocks: u32,
        offset_of_thread_static_blocks: u32,
        offset_of_base_of_thread_local_data: u32,
    }
    /// `CORINFO_THREAD_STATIC_INFO_NATIVEAOT`
    ThreadStaticInfoNativeAot: 72 { offset_of_thread_local_storage_pointer: u32, lookups: [ConstLookup; 4] }
    /// `CORINFO_TAILCALL_HELPERS`
    TailCallHelpers: 32 { flags: u32, store_args: MethodHandle, call_target: MethodHandle, dispatcher: MethodHandle }
    /// `DelegateCtorArgs`. `method` is the question.
    DelegateCtorArgs: 32 { method: Address, arg3: Address, arg4: Address, arg5: Address }
    /// `CORINFO_SWIFT_LOWERING`
    SwiftLowering: 48 { by_reference: bool, elements: [CorInfoType; 4], offsets: [u32; 4], count: u64 }
    /// `CORINFO_FPSTRUCT_LOWERING`
    FpStructLowering: 32 { by_integer_call_conv: bool, elements: [CorInfoType; 2], offsets: [u32; 2], count: u64 }
    /// `CORINFO_ASYNC_INFO`
    AsyncInfo: 104 {
        continuation_class: ClassHandle,
        /// Next, Resume, State, Flags, Data, GCData.
        continuation_fields: [FieldHandle; 6],
        continuations_need_method_handle: bool,
        /// CaptureExecutionContext, RestoreExecutionContext, CaptureContinuationContext, CaptureContexts,
        /// RestoreContexts.
        helpers: [MethodHandle; 5],
    }
    /// `ICorDebugInfo::OffsetMapping`. See [`il_offset`] and [`source_type`].
    #[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
    OffsetMapping: 12 { native_offset: u32, il_offset: u32, source: u32 }
    /// `ICorDebugInfo::ILVarInfo`
    IlVarInfo: 12 { start_offset: u32, end_offset: u32, var_number: u32 }
    /// `ICorDebugInfo::NativeVarInfo`
    NativeVarInfo: 40 {
        start_offset: u32,
        end_offset: u32,
        var_number: u32,
        padding: u32,
        location_type: VarLocType,
        location_padding: u32,
        /// Registers, base registers and offsets; `location_type` says how many are used.
        location: [u32; 4],
    }
    /// `ICorDebugInfo::InlineTreeNode`
    #[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
    InlineTreeNode: 24 { method: MethodHandle, il_offset: u32, child: u32, sibling: u32 }
    /// `ICorDebugInfo::RichOffsetMapping`
    #[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
    RichOffsetMapping: 16 { native_offset: u32, inlinee: u32, il_offset: u32, source: u32 }
}

/// A slice from a C pointer and count, where the pointer may be null if the count is 0.
///
/// # Safety
/// Unless `items` is null, it points to `count` values that outlive `'a`.
pub unsafe fn c_slice<'a, T>(items: *const T, count: usize) -> &'a [T] {
    if items.is_null() || count == 0 {
        &[]
    } else {
        // SAFETY: it is not null, and has `count` items for all of `'a`.
        unsafe { slice::from_raw_parts(items, count) }
    }
}

impl SigInfo {
    pub const fn return_type(&self) -> CorInfoType {
        CorInfoType(self.ret_type as u32)
    }

    pub const fn has_this(&self) -> bool {
        self.call_conv & call_conv::HASTHIS != 0
    }

    /// Whether `this` is passed but not counted in `num_args`.
    pub const fn has_implicit_this(&self) -> bool {
        self.call_conv & (call_conv::HASTHIS | call_conv::EXPLICITTHIS) == call_conv::HASTHIS
    }

    /// Whether a hidden generic context argument is passed.
    pub const fn has_type_arg(&self) -> bool {
        self.call_conv & call_conv::PARAMTYPE != 0
    }

    pub const fn is_vararg(&self) -> bool {
        matches!(
            self.call_conv & call_conv::MASK,
            call_conv::VARARG | call_conv::NATIVEVARARG
        )
    }

    /// # Safety
    /// The signature came from the runtime during the compile in progress.
    pub unsafe fn class_inst(&self) -> &[ClassHandle] {
        // SAFETY: the runtime set the array together with its count.
        unsafe {
            c_slice(
                self.sig_inst.class_inst,
                self.sig_inst.class_inst_count as usize,
            )
        }
    }

    /// # Safety
    /// The signature came from the runtime during the compile in progress.
    pub unsafe fn meth_inst(&self) -> &[ClassHandle] {
        // SAFETY: the runtime set the array together with its count.
        unsafe {
            c_slice(
                self.sig_inst.meth_inst,
                self.sig_inst.meth_inst_count as usize,
            )
        }
    }
}

impl MethodInfo {
    /// # Safety
    /// The struct came from the runtime during a compile that lasts for `'a`.
    pub unsafe fn il<'a>(&self) -> &'a [u8] {
        // SAFETY: the runtime set the IL together with its size.
        unsafe { c_slice(self.il_code, self.il_code_size as usize) }
    }
}

impl RuntimeLookup {
    pub const USE_HELPER: u16 = 0xFFFF;
    pub const USE_NULL: u16 = 0xFFFE;
    pub const NO_SIZE_CHECK: u16 = 0xFFFF;
}

impl Lookup {
    /// How to find the value at run time, if it is not a constant. Unused offsets are zero.
    pub fn runtime(&self) -> Option<RuntimeLookup> {
        let [signature, packed, size_offset, offsets @ .., indirect] = self.union;
        let indirections = (packed >> 32) as u16;
        let used = if indirections <= 4 {
            usize::from(indirections)
        } else {
            0
        };
        self.kind.needs_runtime_lookup.then(|| RuntimeLookup {
            signature: Address(signature),
            helper: Helper(packed as u32),
            indirections,
            test_for_null: (packed >> 48) as u8 != 0,
            size_offset: size_offset as u16,
            offsets: std::array::from_fn(|i| if i < used { offsets[i] } else { 0 }),
            indirect_first_offset: indirect as u8 != 0,
            indirect_second_offset: (indirect >> 8) as u8 != 0,
        })
    }

    /// The constant, if no lookup at run time is needed.
    pub fn constant(&self) -> Option<ConstLookup> {
        (!self.kind.needs_runtime_lookup).then(|| ConstLookup {
            access_type: AccessType(self.union[0] as u32),
            address: Address(self.union[1]),
        })
    }
}

impl JitFlags {
    /// Whether any of the [`jit_flag`] bits in `mask` is set.
    pub const fn has(&self, mask: u64) -> bool {
        self.flags & mask != 0
    }

    /// Whether the machine has an instruction set of [`isa`].
    pub const fn supports(&self, instruction_set: u32) -> bool {
        self.instruction_sets[instruction_set as usize / 64] >> (instruction_set % 64) & 1 != 0
    }
}
