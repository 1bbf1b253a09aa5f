//! Structs that .NET 8 or 9 lays out differently from .NET 10.

use crate::handles::*;
use crate::structs::{ResolvedToken, c_structs};

c_structs! {
    /// `CORINFO_DEVIRTUALIZATION_INFO` of .NET 8 and 9.
    DevirtualizationInfo9: 224 {
        virtual_method: MethodHandle,
        obj_class: ClassHandle,
        context: ContextHandle,
        resolved_token_virtual_method: *const ResolvedToken,
        devirtualized_method: MethodHandle,
        requires_inst_method_table_arg: bool,
        exact_context: ContextHandle,
        detail: u32,
        resolved_token_devirtualized_method: ResolvedToken,
        resolved_token_devirtualized_unboxed_method: ResolvedToken,
    }
    /// `CORINFO_EE_INFO` of .NET 9.
    EeInfo9: 96 {
        inlined_call_frame: [u32; 10],
        offset_of_sp_after_prolog: u32,
        offsets: [u32; 6],
        os_page_size: u64,
        max_unchecked_offset_for_null_object: u64,
        target_abi: u32,
        os_type: u32,
    }
    /// The fixed part of `PatchpointInfo` of .NET 8 and 9.
    PatchpointInfo9: 32 { callee_save_registers: u64, number_of_locals: u32, offsets: [i32; 5] }
}
