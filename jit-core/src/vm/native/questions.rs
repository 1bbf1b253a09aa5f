//! [`Vm`] on the binary interface.

use std::ffi::CStr;
use std::ptr::{from_ref, null, null_mut};

use jit_ee::{
    AccessAllowed, AccessType, Address, ArgList, ArrayIntrinsic, CallInfo, ClassHandle, ClassId,
    ConstLookup, ContextHandle, CorInfoType, EeInfo, EhClause, FieldHandle, FieldInfo, Helper,
    HelperDesc, HfaType, InlineResult, JitFlags, JitResult, MethodHandle, MethodInfo, ModuleHandle,
    ObjectHandle, PgoSchema, RelocKind, ResolvedToken, SigInfo, SysVDescriptor, TokenKind,
    TypeCompare, TypeLayoutNode, TypeLayoutResult, UnmanagedCallConv, access_flag, gc_type, *,
};
use smallvec::SmallVec;

use super::connection::{NativeVm, run_trapped};
use crate::vm::data::{MethodName, OfferedProfile, Output, Tier0Locals};
use crate::vm::interface::Vm;

/// Calls that take and give only plain values.
macro_rules! plain {
    ($($name:ident($($param:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        fn $name(&self, $($param: $ty),*) $(-> $result)? {
            // SAFETY: no pointer is passed, and `info` is valid for as long as `self` exists.
            unsafe { self.info.$name($($param),*) }
        }
    )*};
}

/// Calls that fill in out-parameters. The body gives the result, with each `out` declared as a
/// zeroed local.
macro_rules! filling {
    ($($name:ident($($param:ident: $ty:ty),*) -> $result:ty = |$info:ident $(, $out:ident: $out_ty:ty)*| $body:expr;)*) => {$(
        fn $name(&self, $($param: $ty),*) -> $result {
            let $info = self.info;
            $(let mut $out = <$out_ty>::default();)*
            // SAFETY: each pointer is made from a reference, with its slice's length beside it, or is null
            // where the interface allows that; and `info` is valid for as long as `self` exists.
            unsafe { $body }
        }
    )*};
}

impl Vm for NativeVm {
    plain! {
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
    }

    filling! {
            jit_flags() -> JitFlags = |info, flags: JitFlags| {
                info.get_jit_flags(&mut flags, size_of::<JitFlags>() as u32);
                flags
            };
            method_sig(method: MethodHandle, parent: ClassHandle) -> SigInfo = |info, sig: SigInfo| {
                info.get_method_sig(method, &mut sig, parent);
                sig
            };
            find_sig(module: ModuleHandle, token: u32, context: ContextHandle) -> SigInfo = |info, sig: SigInfo| {
                info.find_sig(module, token, context, &mut sig);
                sig
            };
            method_info(method: MethodHandle, context: ContextHandle) -> Option<MethodInfo> = |info, body: MethodInfo| {
                info.get_method_info(method, &mut body, context).then_some(body)
            };
            eh_clause(method: MethodHandle, index: u32) -> EhClause = |info, clause: EhClause| {
                info.get_eh_info(method, index, &mut clause);
                clause
            };
            resolve(scope: ModuleHandle, context: ContextHandle, token: u32, kind: TokenKind) -> ResolvedToken =
                |info, resolved: ResolvedToken| {
                    resolved.token_scope = scope;
    resolved.token_context = context;
                    resolved.token = token;
    resolved.token_type = kind;
                    info.resolve_token(&mut resolved);
                    resolved
                };
            call_info(token: &ResolvedToken, constraint: Option<&ResolvedToken>, caller: MethodHandle, flags: u32) -> CallInfo =
                |info, call: CallInfo| {
                    info.get_call_info(token, constraint.map_or(null(), from_ref), caller, flags, &mut call);
                    call
                };
            field_info(token: &ResolvedToken, caller: MethodHandle, flags: u32) -> FieldInfo = |info, field: FieldInfo| {
                info.get_field_info(token, caller, flags, &mut field);
                field
            };
            class_access_failure(token: &ResolvedToken, caller: MethodHandle) -> Option<HelperDesc> = |info, call: HelperDesc| {
                (info.can_access_class(token, caller, &mut call) == AccessAllowed::ILLEGAL).then_some(call)
            };
            generic_handle(token: &ResolvedToken, parent: bool, caller: MethodHandle) -> GenericHandleResult =
                |info, handle: GenericHandleResult| {
                    info.embed_generic_handle(token, parent, caller, &mut handle);
                    handle
                };
            token_type(token: &ResolvedToken) -> ClassHandle = |info| info.get_token_type_as_handle(token);
            casting_helper(token: &ResolvedToken, throwing: bool) -> Helper = |info| info.get_casting_helper(token, throwing);
            new_helper(class: ClassHandle) -> (Helper, bool) = |info, effects: bool| {
                (info.get_new_helper(class, &mut effects), effects)
            };
            vtable_offsets(method: MethodHandle) -> (u32, u32) = |info, chunk: u32, slot: u32, relative: bool| {
                info.get_method_vtable_offset(method, &mut chunk, &mut slot, &mut relative);
                (chunk, slot)
            };
            devirtualize(method: MethodHandle, class: ClassHandle, context: ContextHandle) -> Option<DevirtualizationInfo> =
                |info, found: DevirtualizationInfo| {
                    found.virtual_method = method;
    found.obj_class = class;
    found.context = context;
                    info.resolve_virtual_method(&mut found).then_some(found)
                };
            unboxed_entry(method: MethodHandle) -> MethodHandle = |info, needs_class: bool| {
                info.get_unboxed_entry(method, &mut needs_class)
            };
            instantiated_entry(stub: MethodHandle) -> (MethodHandle, MethodHandle) = |info, exact: MethodHandle, class: ClassHandle| {
                (info.get_instantiated_entry(stub, &mut exact, &mut class), exact)
            };
            helper_entry(helper: Helper) -> ConstLookup = |info, entry: ConstLookup| {
                info.get_helper_ftn(helper, &mut entry, null_mut());
                entry
            };
            entry_point(method: MethodHandle) -> ConstLookup = |info, entry: ConstLookup| {
                info.get_function_entry_point(method, &mut entry, access_flag::ANY);
                entry
            };
            fixed_entry_point(method: MethodHandle) -> ConstLookup = |info, entry: ConstLookup| {
                info.get_function_fixed_entry_point(method, true, &mut entry);
                entry
            };
            pinvoke_target(method: MethodHandle) -> ConstLookup = |info, entry: ConstLookup| {
                info.get_address_of_pinvoke_target(method, &mut entry);
                entry
            };
            unmanaged_convention(method: MethodHandle, sig: Option<&SigInfo>) -> (UnmanagedCallConv, bool) = |info, suppress: bool| {
                (info.get_unmanaged_call_conv(method, sig.map_or(null(), from_ref), &mut suppress), suppress)
            };
            needs_marshaling(method: MethodHandle, sig: &SigInfo) -> bool = |info| info.pinvoke_marshaling_required(method, sig);
            calli_cookie(sig: &SigInfo) -> Address = |info, cell: Address| info.get_cookie_for_pinvoke_calli_sig(sig, &mut cell);
            trap_address() -> Address = |info, cell: Address| info.get_addr_of_capture_thread_global(&mut cell);
            just_my_code_flag(method: MethodHandle) -> ConstLookup = |info, flag: ConstLookup, cell: Address| {
                flag.address = info.get_just_my_code_handle(method, &mut cell);
                if !cell.is_null() {
                    flag.access_type = AccessType::PVALUE;
    flag.address = cell;
                }
                flag
            };
            this_type_location(method: MethodHandle) -> LookupKind = |info, kind: LookupKind| {
                info.get_location_of_this_type(method, &mut kind);
                kind
            };
            initialized_flag(class: ClassHandle) -> Option<u64> = |info, base: ConstLookup, offset: i32| {
                let known = info.get_is_class_inited_flag_address(class, &mut base, &mut offset);
                (known && base.access_type == AccessType::VALUE).then(|| base.address.0.wrapping_add_signed(offset.into()))
            };
            static_base_address(class: ClassHandle, gc: bool) -> Option<ConstLookup> = |info, base: ConstLookup| {
                info.get_static_base_address(class, gc, &mut base).then_some(base)
            };
            string_literal(module: ModuleHandle, token: u32) -> ConstLookup = |info, literal: ConstLookup| {
                literal.access_type = info.construct_string_literal(module, token, &mut literal.address);
                literal
            };
            empty_string() -> ConstLookup = |info, literal: ConstLookup| {
                literal.access_type = info.empty_string_literal(&mut literal.address);
                literal
            };
            literal_length(module: ModuleHandle, token: u32) -> Option<u32> = |info| {
                info.get_string_literal(module, token, null_mut(), 0, 0).try_into().ok()
            };
            literal_chars(module: ModuleHandle, token: u32, chars: &mut [u16]) -> bool = |info| {
                info.get_string_literal(module, token, chars.as_mut_ptr(), chars.len() as i32, 0) == chars.len() as i32
            };
            static_content(field: FieldHandle, bytes: &mut [u8]) -> bool = |info| {
                info.get_static_field_content(field, bytes.as_mut_ptr(), bytes.len() as i32, 0, true)
            };
            static_object_class(field: FieldHandle) -> ClassHandle = |info| info.get_static_field_current_class(field, null_mut());
            child_type(class: ClassHandle) -> (CorInfoType, ClassHandle) = |info, child: ClassHandle| {
                (info.get_child_type(class, &mut child), child)
            };
            is_enum(class: ClassHandle) -> TypeCompare = |info| info.is_enum(class, null_mut());
            underlying_class(class: ClassHandle) -> Option<ClassHandle> = |info, underlying: ClassHandle| {
                (info.is_enum(class, &mut underlying) == TypeCompare::MUST).then_some(underlying)
            };
            delegate_constructor(root: MethodHandle, constructor: MethodHandle, class: ClassHandle, target: MethodHandle)
                -> (MethodHandle, [Address; 3]) = |info, args: DelegateCtorArgs| {
                    args.method = Address(root.0);
                    (info.get_delegate_ctor(constructor, class, target, &mut args), [args.arg3, args.arg4, args.arg5])
                };
            tail_call_helpers(token: Option<&ResolvedToken>, sig: &SigInfo, flags: u32) -> Option<TailCallHelpers> =
                |info, helpers: TailCallHelpers| {
                    info.get_tail_call_helpers(token.map_or(null(), from_ref), sig, flags, &mut helpers).then_some(helpers)
                };
            report_inlining(caller: MethodHandle, callee: MethodHandle, result: InlineResult, reason: &CStr) -> () =
                |info| info.report_inlining_decision(caller, callee, result, reason.as_ptr());
            report_metadata(key: &CStr, value: &[u8]) -> () =
                |info| info.report_metadata(key.as_ptr(), value.as_ptr().cast(), value.len());
            read_ee_info() -> EeInfo = |info, facts: EeInfo| {
                info.get_ee_info(&mut facts);
                facts
            };
            thread_statics() -> ThreadStaticBlocksInfo = |info, layout: ThreadStaticBlocksInfo| {
                info.get_thread_local_static_blocks_info(&mut layout);
                layout
            };
            secret_cookie() -> u64 = |info, cookie: Address, cell: Address| {
                info.get_gs_cookie(&mut cookie, &mut cell);
                cookie.0
            };
            profiler_handle() -> Option<(Address, bool)> = |info, is_hooked: bool, handle: Address, is_indirect: bool| {
                info.get_profiling_handle(&mut is_hooked, &mut handle, &mut is_indirect);
                is_hooked.then_some((handle, is_indirect))
            };
            field_kind(field: FieldHandle) -> (CorInfoType, ClassHandle) = |info, class: ClassHandle| {
                (info.get_field_type(field, &mut class, ClassHandle::NULL), class)
            };
            system_v_passing(class: ClassHandle) -> SysVDescriptor = |info, passing: SysVDescriptor| {
                info.get_system_v_amd64_pass_struct_in_register_descriptor(class, &mut passing);
                passing
            };
            type_layout(class: ClassHandle, nodes: &mut [TypeLayoutNode]) -> Option<usize> = |info| {
                let mut count = nodes.len();
                (info.get_type_layout(class, nodes.as_mut_ptr(), &mut count) == TypeLayoutResult::SUCCESS).then_some(count)
            };
            next_argument(position: ArgList) -> ArgList = |info| info.get_arg_next(position);
            argument_type(sig: &SigInfo, position: ArgList) -> (CorInfoTypeWithMod, ClassHandle) = |info, class: ClassHandle| {
                (info.get_arg_type(sig, position, &mut class), class)
            };
            argument_class(sig: &SigInfo, position: ArgList) -> ClassHandle = |info| info.get_arg_class(sig, position);
        }

    fn gc_layout(&self, class: ClassHandle, size: u32) -> Option<SmallVec<[u8; 32]>> {
        let mut words = SmallVec::from_elem(gc_type::NONE, size.div_ceil(8) as usize);
        // SAFETY: the buffer has a byte for each word of the struct, which is what the runtime writes.
        let roots = unsafe { self.info.get_class_gc_layout(class, words.as_mut_ptr()) };
        (roots > 0).then_some(words)
    }

    fn method_name(&self, method: MethodHandle) -> MethodName<'_> {
        self.read_method_name(method)
    }

    fn class_name(&self, class: ClassHandle) -> (&str, &str) {
        self.read_class_name(class)
    }

    fn display_name(&self, method: MethodHandle) -> String {
        self.print_name(method)
    }

    fn il(&self, method: &MethodInfo) -> &[u8] {
        // SAFETY: the runtime filled in `method`, and keeps its IL until the compile ends, which `self` does not outlive.
        unsafe { method.il() }
    }

    fn profile(&self, method: MethodHandle) -> Option<OfferedProfile> {
        self.read_profile(method)
    }

    fn allocate_counters(&self, method: MethodHandle, schema: &mut [PgoSchema]) -> Option<u64> {
        self.allocate_schema(method, schema)
    }

    fn osr_entry(&self) -> (u32, Tier0Locals) {
        self.read_patchpoint_info()
    }

    fn publish_tier0_locals(&self, frame: &Tier0Locals) {
        self.write_patchpoint_info(frame);
    }

    fn publish(&self, method: MethodHandle, output: &Output) -> Address {
        self.write_output(method, output)
    }

    fn instantiation<'a>(&self, sig: &'a SigInfo) -> (&'a [ClassHandle], &'a [ClassHandle]) {
        // SAFETY: the runtime filled in `sig`, and keeps both arrays for as long as their types are loaded.
        unsafe { (sig.class_inst(), sig.meth_inst()) }
    }

    fn run_with_error_trap(&self, mut work: &mut dyn FnMut()) {
        // SAFETY: `work` outlives the call, and has the type that `run_trapped` casts the pointer to.
        unsafe {
            self.info
                .run_with_error_trap(run_trapped, (&raw mut work).cast())
        };
    }
}
