//! Which fields of each struct are recorded, and when.

use super::transfer::{Codec, Input, Param, Value};
use super::wire::{Kind, Put};
use crate::constants::*;
use crate::older::*;
use crate::structs::*;

/// Implements [`Value`] from a list of fields. `{ ... }` is a statement, for a field that is not
/// always valid.
macro_rules! fields {
    ($($ty:ty: |$this:ident, $codec:ident| [$($step:tt),*] $(input [$($input:ident),*])?;)*) => {$(
        impl Value for $ty {
            unsafe fn transfer<C: Codec>(&mut self, $codec: &mut C) {
                let $this = self;
                // SAFETY: when saving, the runtime has filled in each field that is listed.
                unsafe { $(fields!(@step $this, $codec, $step);)* }
            }

            $(
                unsafe fn put_input(this: *const Self, key: &mut Vec<u8>) {
                    // SAFETY: the JIT has set the input fields.
                    unsafe { $(Param::put((*this).$input, key);)* }
                }

                unsafe fn clear(this: *mut Self) {
                    // SAFETY: `this` is a place for one value, and the JIT has set its input
                    // fields.
                    unsafe { this.write(Self { $($input: (*this).$input,)* ..Self::default() }) }
                }
            )?
        }
    )*};
    (@step $this:ident, $codec:ident, $field:ident) => { Value::transfer(&mut $this.$field, $codec) };
    (@step $this:ident, $codec:ident, $statement:block) => { $statement };
}

/// Transfers a value only if a field before it says that it is valid.
unsafe fn when<C: Codec>(valid: bool, value: &mut impl Value, codec: &mut C) {
    if valid {
        // SAFETY: the condition says that the runtime has filled in this field.
        unsafe { value.transfer(codec) }
    }
}

/// Transfers the start of a signature, and its first argument as a distance from there.
fn signature<C: Codec>(sig: &mut SigInfo, codec: &mut C) {
    sig.args.0 = codec.handle(Kind::Signature, sig.args.0);
    sig.sig.0 = sig
        .args
        .0
        .wrapping_sub(codec.number(sig.args.0.wrapping_sub(sig.sig.0)));
}

/// Transfers a token that may stand for nothing, as in a failed devirtualisation.
unsafe fn whole_token<C: Codec>(token: &mut ResolvedToken, codec: &mut C) {
    // SAFETY: a token has no pointers.
    unsafe {
        Value::transfer(&mut token.token_context, codec);
        Value::transfer(&mut token.token_scope, codec);
        Value::transfer(&mut token.token, codec);
        Value::transfer(&mut token.token_type, codec);
        Value::transfer(token, codec);
    }
}

fields! {
    SigInst: |inst, codec| [
        class_inst_count, { inst.class_inst = codec.array(inst.class_inst, inst.class_inst_count as usize) },
        meth_inst_count, { inst.meth_inst = codec.array(inst.meth_inst, inst.meth_inst_count as usize) }
    ];
    SigInfo: |sig, codec| [
        call_conv, ret_type, ret_type_class, ret_type_sig_class, flags, num_args, sig_size, { signature(sig, codec) },
        method_signature, scope, token, sig_inst
    ];
    MethodInfo: |info, codec| [
        ftn, scope, max_stack, eh_count, options, region_kind, args, locals,
        {
            let (il, size) = codec.il(info.il_code, info.il_code_size as usize);
            (info.il_code, info.il_code_size) = (il, size as u32);
        }
    ];
    ResolvedToken: |token, codec| [class, method, field, type_spec, type_spec_size, method_spec, method_spec_size]
        input [token_context, token_scope, token, token_type];
    ConstLookup: |lookup, codec| [access_type, address];
    LookupKind: |kind, codec| [
        needs_runtime_lookup, { when(kind.needs_runtime_lookup, &mut kind.runtime_lookup_kind, codec) }
    ];
    Lookup: |lookup, codec| [
        kind,
        {
            let union = lookup.union.as_mut_ptr();
            match lookup.kind.needs_runtime_lookup {
                false => Value::transfer(&mut *union.cast::<ConstLookup>(), codec),
                true if lookup.kind.runtime_lookup_kind == RuntimeLookupKind::NOT_SUPPORTED => {}
                true => Value::transfer(&mut *union.cast::<RuntimeLookup>(), codec),
            }
        }
    ];
    RuntimeLookup: |lookup, codec| [
        signature, helper, indirections, test_for_null, size_offset, offsets, indirect_first_offset,
        indirect_second_offset,
        { codec.require(usize::from(lookup.indirections) <= lookup.offsets.len() || lookup.indirections >= RuntimeLookup::USE_NULL) }
    ];
    GenericHandleResult: |result, codec| [lookup, compile_time_handle, handle_type];
    HelperArg: |arg, codec| [arg_type, value];
    HelperDesc: |desc, codec| [
        helper, num_args,
        { codec.require(desc.num_args as usize <= desc.args.len()) },
        { when(desc.num_args != 0, &mut desc.args, codec) }
    ];
    CallInfo: |info, codec| [
        method, method_flags, class_flags, this_transform, kind, null_instance_check, context_handle,
        exact_context_needs_runtime_lookup, wrapper_delegate_invoke, access_allowed,
        { when(info.access_allowed != AccessAllowed::ALLOWED, &mut info.callsite_callout_helper, codec) },
        { when(matches!(info.kind, CallKind::CODE_POINTER | CallKind::VIRTUAL_STUB), &mut info.lookup, codec) },
        inst_param_lookup, sig
    ];
    FieldInfo: |info, codec| [
        field_accessor, field_flags, helper, offset, field_type, struct_type, access_allowed,
        { when(info.access_allowed != AccessAllowed::ALLOWED, &mut info.access_callout_helper, codec) },
        field_lookup
    ];
    DevirtualizationInfo: |info, codec| [
        devirtualized_method, exact_context, detail, is_instantiating_stub, was_array_interface_devirt,
        { whole_token(&mut info.resolved_token_devirtualized_method, codec) },
        { whole_token(&mut info.resolved_token_devirtualized_unboxed_method, codec) }
    ] input [virtual_method, obj_class, context, resolved_token_virtual_method];
    DevirtualizationInfo9: |info, codec| [
        devirtualized_method, exact_context, detail, requires_inst_method_table_arg,
        { whole_token(&mut info.resolved_token_devirtualized_method, codec) },
        { whole_token(&mut info.resolved_token_devirtualized_unboxed_method, codec) }
    ] input [virtual_method, obj_class, context, resolved_token_virtual_method];
    InlinedCallFrameInfo: |frame, codec| [
        size, size_with_secret_stub_arg, offset_of_frame_link, offset_of_call_site_sp, offset_of_callee_saved_fp,
        offset_of_call_target, offset_of_return_address, offset_of_secret_stub_arg, offset_of_sp_after_prolog
    ];
    // .NET 8 gives the words of the frame other meanings, in the same places.
    EeInfo: |info, codec| [
        inlined_call_frame, offset_of_thread_frame, offset_of_gc_state, offset_of_delegate_instance,
        offset_of_delegate_first_target, offset_of_wrapper_delegate_indirect_cell, size_of_reverse_pinvoke_frame,
        os_page_size, max_unchecked_offset_for_null_object, target_abi, os_type
    ];
    EeInfo9: |info, codec| [
        inlined_call_frame, offset_of_sp_after_prolog, offsets, os_page_size, max_unchecked_offset_for_null_object,
        target_abi, os_type
    ];
    TypeLayoutNode: |node, codec| [
        simd_type, diag_field, parent, offset, size, num_fields, ty, has_significant_padding
    ];
    EhClause: |clause, codec| [
        flags, try_offset, try_length, handler_offset, handler_length, class_token_or_filter_offset
    ];
    SysVDescriptor: |desc, codec| [
        passed_in_registers, eight_byte_count, classes, sizes, offsets,
        { codec.require(!desc.passed_in_registers || usize::from(desc.eight_byte_count) <= desc.classes.len()) }
    ];
    JitFlags: |flags, codec| [flags, instruction_sets];
    ThreadStaticBlocksInfo: |info, codec| [
        tls_index, tls_get_addr_ftn_ptr, tls_index_object, thread_vars_section, offset_of_thread_local_storage_pointer,
        offset_of_max_thread_static_blocks, offset_of_thread_static_blocks, offset_of_base_of_thread_local_data
    ];
    ThreadStaticInfoNativeAot: |info, codec| [offset_of_thread_local_storage_pointer, lookups];
    TailCallHelpers: |helpers, codec| [flags, store_args, call_target, dispatcher];
    DelegateCtorArgs: |args, codec| [arg3, arg4, arg5] input [method];
    SwiftLowering: |lowering, codec| [
        by_reference, elements, offsets, count,
        { codec.require(lowering.by_reference || lowering.count as usize <= lowering.elements.len()) }
    ];
    FpStructLowering: |lowering, codec| [by_integer_call_conv, elements, offsets, count];
    AsyncInfo: |info, codec| [continuation_class, continuation_fields, continuations_need_method_handle, helpers];
    IlVarInfo: |var, codec| [start_offset, end_offset, var_number];
}

impl Input for ResolvedToken {
    unsafe fn put(this: *const Self, key: &mut Vec<u8>) {
        // SAFETY: the JIT passes a token that the runtime has resolved.
        unsafe {
            Value::put_input(this, key);
            (*this).class.put(key);
            (*this).method.put(key);
            (*this).field.put(key);
        }
    }
}

impl Input for SigInfo {
    unsafe fn put(this: *const Self, key: &mut Vec<u8>) {
        // SAFETY: the JIT passes a signature that the runtime has filled in.
        unsafe {
            let mut sig = this.read();
            key.put_number(sig.call_conv.into());
            key.put_handle(Kind::Signature, sig.args.0);
            sig.scope.put(key);
            sig.sig_inst.transfer(key);
        }
    }
}

impl Input for LookupKind {
    unsafe fn put(this: *const Self, key: &mut Vec<u8>) {
        // SAFETY: the JIT passes a lookup kind that the runtime has filled in.
        unsafe { this.read().transfer(key) }
    }
}
