//! Handing a finished method to the runtime, in the order that it needs.

use std::ptr::copy_nonoverlapping;

use jit_ee::{
    Address, AllocMemArgs, EhClause, FuncKind, MethodHandle, NativeVarInfo, OffsetMapping,
};

use super::connection::NativeVm;
use crate::vm::data::{Output, OutputFragment};

impl NativeVm {
    pub(super) fn write_output(&self, method: MethodHandle, output: &Output) -> Address {
        let memory = self.write_code(output);
        for relocation in &output.relocations {
            let offset = relocation.code_offset;
            assert!((offset as usize) < output.code.len());
            let base = if relocation.is_in_data {
                memory.ro_data_block.0
            } else {
                0
            };
            // SAFETY: the field is in the code, which has just been allocated, and the two addresses are its two views.
            unsafe {
                self.info.record_relocation(
                    Address(memory.hot_code_block.0 + u64::from(offset)),
                    memory.hot_code_block_rw.add(offset as usize),
                    Address(base + relocation.target),
                    relocation.kind,
                    relocation.delta,
                );
            }
        }
        for OutputFragment {
            kind,
            code,
            unwind_info,
        } in &output.fragments
        {
            let size = unwind_info.len() as u32;
            // SAFETY: the pointer and the size are those of a slice, and `write_code` reserved as much.
            unsafe {
                self.info.alloc_unwind_info(
                    memory.hot_code_block,
                    Address::NULL,
                    code.start,
                    code.end,
                    size,
                    unwind_info.as_ptr(),
                    *kind,
                );
            }
        }
        self.write_il_map(method, &output.il_map);
        self.write_variables(method, &output.variables);
        self.write_clauses(&output.clauses);
        // SAFETY: the runtime gives a new block of the size that is copied.
        unsafe {
            let block = self.info.alloc_gc_info(output.gc_info.len());
            copy_nonoverlapping(output.gc_info.as_ptr(), block, output.gc_info.len());
        }
        memory.hot_code_block
    }

    fn write_code(&self, output: &Output) -> AllocMemArgs {
        let Output { code, data, .. } = output;
        for fragment in &output.fragments {
            let is_funclet = fragment.kind != FuncKind::ROOT;
            // SAFETY: no pointer is passed, and `alloc_mem`, which this must precede, is still to come.
            unsafe {
                self.info
                    .reserve_unwind_info(is_funclet, false, fragment.unwind_info.len() as u32)
            };
        }
        let mut memory = AllocMemArgs {
            hot_code_size: code.len() as u32,
            ro_data_size: data.len() as u32,
            xcptns_count: output.clauses.len() as u32,
            flag: output.alignment_flags,
            ..Default::default()
        };
        // SAFETY: the runtime gives new, writable blocks of the sizes that are copied.
        unsafe {
            self.info.alloc_mem(&mut memory);
            copy_nonoverlapping(code.as_ptr(), memory.hot_code_block_rw, code.len());
            if !data.is_empty() {
                copy_nonoverlapping(data.as_ptr(), memory.ro_data_block_rw, data.len());
            }
        }
        memory
    }

    fn write_il_map(&self, method: MethodHandle, il_map: &[OffsetMapping]) {
        if il_map.is_empty() {
            return;
        }
        // SAFETY: the runtime gives a new, aligned block of the size that is copied, and then takes it over.
        unsafe {
            let block = self.info.allocate_array(size_of_val(il_map)).cast();
            copy_nonoverlapping(il_map.as_ptr(), block, il_map.len());
            self.info.set_boundaries(method, il_map.len() as u32, block);
        }
    }

    fn write_variables(&self, method: MethodHandle, variables: &[NativeVarInfo]) {
        if variables.is_empty() {
            return;
        }
        // SAFETY: the runtime gives a new, aligned block of the size that is copied, and then takes it over.
        unsafe {
            let block = self.info.allocate_array(size_of_val(variables)).cast();
            copy_nonoverlapping(variables.as_ptr(), block, variables.len());
            self.info.set_vars(method, variables.len() as u32, block);
        }
    }

    fn write_clauses(&self, clauses: &[EhClause]) {
        if clauses.is_empty() {
            return;
        }
        // SAFETY: each index is below the count that is set first, and each pointer is a reference.
        unsafe {
            self.info.set_eh_count(clauses.len() as u32);
            for (index, clause) in (0..).zip(clauses) {
                self.info.set_eh_info(index, clause);
            }
        }
    }
}
