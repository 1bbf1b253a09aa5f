//! Handing finished code to the runtime. Once this starts, the method can no longer be declined.

use std::ptr::copy_nonoverlapping;

use jit_ee::{Address, AllocMemArgs, EhClause, FuncKind, MethodHandle, OffsetMapping, RelocKind};
use jit_ee::{alloc_flag, eh_flag, il_offset, source_type};

use super::Runtime;
use crate::backend::{FragmentKind, MachineCode, Origin, RelocationTarget};
use crate::ir::{Clause, HandlerKind};

impl Runtime {
    /// Gives the address of the code. `statement_starts` is given if the runtime wants the IL map.
    pub fn publish(
        &self,
        method: MethodHandle,
        code: &MachineCode,
        clauses: &[Clause],
        statement_starts: Option<&[u32]>,
    ) -> Address {
        let info = self.info;
        let mut memory = AllocMemArgs {
            hot_code_size: code.code.len() as u32,
            ro_data_size: code.data.len() as u32,
            xcptns_count: clauses.len() as u32,
            flag: alignment_flags(code),
            ..Default::default()
        };
        // SAFETY: the calls are in the order that the runtime needs, and each block is written
        // within the size that was asked for.
        unsafe {
            for fragment in &code.fragments {
                info.reserve_unwind_info(
                    fragment.kind != FragmentKind::Root,
                    false,
                    fragment.unwind_info.len() as u32,
                );
            }
            info.alloc_mem(&mut memory);
            let (start, writable) = (memory.hot_code_block, memory.hot_code_block_rw);
            copy_nonoverlapping(code.code.as_ptr(), writable, code.code.len());
            if !code.data.is_empty() {
                copy_nonoverlapping(code.data.as_ptr(), memory.ro_data_block_rw, code.data.len());
            }
            for relocation in &code.relocations {
                let target = match relocation.target {
                    RelocationTarget::Address(address) => address,
                    RelocationTarget::Data(offset) => memory.ro_data_block.0 + u64::from(offset),
                };
                let (at, at_writable) = (
                    start.0 + u64::from(relocation.offset),
                    writable.add(relocation.offset as usize),
                );
                info.record_relocation(
                    Address(at),
                    at_writable,
                    Address(target),
                    RelocKind(relocation.kind),
                    relocation.delta,
                );
            }
            for fragment in &code.fragments {
                let kind = match fragment.kind {
                    FragmentKind::Root => FuncKind::ROOT,
                    FragmentKind::Handler => FuncKind::HANDLER,
                    FragmentKind::Filter => FuncKind::FILTER,
                };
                let (size, bytes) = (
                    fragment.unwind_info.len() as u32,
                    fragment.unwind_info.as_ptr(),
                );
                info.alloc_unwind_info(
                    start,
                    Address::NULL,
                    fragment.start,
                    fragment.end,
                    size,
                    bytes,
                    kind,
                );
            }
            if let Some(statement_starts) = statement_starts
                && !code.il_map.is_empty()
            {
                let map = info
                    .allocate_array(size_of::<OffsetMapping>() * code.il_map.len())
                    .cast::<OffsetMapping>();
                for (index, &(offset, origin)) in code.il_map.iter().enumerate() {
                    map.add(index)
                        .write(mapping(offset, origin, statement_starts));
                }
                info.set_boundaries(method, code.il_map.len() as u32, map);
            }
            if !clauses.is_empty() {
                info.set_eh_count(clauses.len() as u32);
            }
            for index in 0..clauses.len() {
                info.set_eh_info(index as u32, &native_clause(code, clauses, index));
            }
            copy_nonoverlapping(
                code.gc_info.as_ptr(),
                info.alloc_gc_info(code.gc_info.len()),
                code.gc_info.len(),
            );
            start
        }
    }
}

fn alignment_flags(code: &MachineCode) -> u32 {
    let for_code = match code.code_alignment {
        32.. => alloc_flag::CODE_ALIGN_32,
        16.. => alloc_flag::CODE_ALIGN_16,
        _ => 0,
    };
    let for_data = match code.data_alignment {
        32.. => alloc_flag::DATA_ALIGN_32,
        16.. => alloc_flag::DATA_ALIGN_16,
        _ => 0,
    };
    for_code | for_data
}

fn mapping(native_offset: u32, origin: Origin, statement_starts: &[u32]) -> OffsetMapping {
    let source = match origin {
        Origin::Il(offset) if statement_starts.binary_search(&offset).is_err() => {
            source_type::INVALID
        }
        _ => source_type::STACK_EMPTY,
    };
    let il_offset = match origin {
        Origin::Prolog => il_offset::PROLOG,
        Origin::Epilog => il_offset::EPILOG,
        Origin::Il(offset) => offset,
    };
    OffsetMapping {
        native_offset,
        il_offset,
        source,
    }
}

/// In a native clause, the two lengths are end offsets.
fn native_clause(code: &MachineCode, clauses: &[Clause], index: usize) -> EhClause {
    let ranges = code.clauses[index];
    let (flags, class_token_or_filter_offset) = match clauses[index].kind {
        HandlerKind::Catch(token) => (eh_flag::NONE, token),
        HandlerKind::Filter(_) => (eh_flag::FILTER, ranges.filter_start),
        HandlerKind::Finally => (eh_flag::FINALLY, 0),
        HandlerKind::Fault => (eh_flag::FAULT, 0),
    };
    let same_try = index > 0 && clauses[index - 1].protected == clauses[index].protected;
    EhClause {
        flags: flags | if same_try { eh_flag::SAMETRY } else { 0 },
        try_offset: ranges.try_start,
        try_length: ranges.try_end,
        handler_offset: ranges.handler_start,
        handler_length: ranges.handler_end,
        class_token_or_filter_offset,
    }
}
