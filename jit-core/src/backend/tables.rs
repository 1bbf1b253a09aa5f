//! Finishes the code, and makes the tables that describe it to the runtime.

use jit_codeinfo::gc::{self, GcInfo, GenericsContext, Header, StackCookie};

use super::buffer::Placed;
use super::code::{ClauseRanges, Fragment, FragmentKind, MachineCode, Tier0Frame};
use super::emit::{Emitter, Encode, Program};
use super::roots::Reporter;
use super::variables;
use crate::ir::{Block, ContextKind, HandlerKind, RegionKind};

/// The program of `optimized` code shows where its variables are.
pub fn finish<I: Encode>(mut emitter: Emitter<I>, optimized: Option<&Program<I>>) -> MachineCode {
    let (code, placed) = emitter.buffer.finish();
    for &(at, label) in &emitter.table_entries {
        let offset = placed.offset(emitter.buffer.raw_offset(label));
        emitter.data.bytes[at as usize..][..4].copy_from_slice(&offset.to_le_bytes());
    }
    for relocation in emitter.relocations.iter_mut() {
        relocation.offset = placed.offset(relocation.offset);
    }
    for entry in emitter.il_map.iter_mut() {
        entry.0 = placed.offset(entry.0);
    }
    let fragments: Vec<Fragment> = (emitter.fragments.iter())
        .map(|fragment| Fragment {
            kind: match fragment
                .funclet
                .map(|region| emitter.function.regions[region].kind)
            {
                None => FragmentKind::Root,
                Some(RegionKind::Filter) => FragmentKind::Filter,
                Some(_) => FragmentKind::Handler,
            },
            start: placed.offset(fragment.code.start),
            end: placed.offset(fragment.code.end),
            unwind_info: I::unwind_info(&fragment.unwind, fragment.code.clone(), &|raw| {
                placed.offset(raw)
            }),
        })
        .collect();
    MachineCode {
        variables: variables::homes(&emitter, optimized, &placed, code.len() as u32),
        clauses: clauses(&emitter, &placed, &fragments),
        gc_info: gc_info(&emitter, &placed, code.len() as u32),
        tier0_frame: emitter
            .function
            .contract()
            .has_patchpoints
            .then(|| tier0_frame(&emitter)),
        code,
        fully_interruptible: emitter.fully_interruptible,
        is_direct: false,
        helpers: Vec::new(),
        code_alignment: 16,
        data: emitter.data.bytes,
        data_alignment: emitter.data.alignment,
        relocations: emitter.relocations,
        fragments,
        il_map: emitter.il_map,
    }
}

fn clauses<I: Encode>(
    emitter: &Emitter<I>,
    placed: &Placed,
    fragments: &[Fragment],
) -> Vec<ClauseRanges> {
    let function = emitter.function;
    if function.clauses().is_empty() {
        return Vec::new();
    }
    let mut extents = cranelift_entity::SecondaryMap::new();
    for (&region, code) in emitter.block_regions.iter().zip(&emitter.block_code) {
        let regions = function.enclosing(region);
        for region in regions.take_while(|&region| function.regions[region].kind == RegionKind::Try)
        {
            let extent: &mut Option<(u32, u32)> = &mut extents[region];
            extent.get_or_insert((code.start, 0)).1 = code.end;
        }
    }
    let mut fragment_of = cranelift_entity::SecondaryMap::new();
    for (index, funclet) in emitter
        .fragments
        .iter()
        .enumerate()
        .filter_map(|(index, it)| Some((index, it.funclet?)))
    {
        fragment_of[funclet] = index;
    }
    let funclet = |entry: Block| {
        &fragments[fragment_of[function.funclet_of(entry).expect("a funclet's entry")]]
    };
    (function.clauses().iter())
        .map(|clause| {
            let (try_start, try_end) = extents[clause.protected].unwrap_or_default();
            ClauseRanges {
                try_start: placed.offset(try_start),
                try_end: placed.offset(try_end),
                handler_start: funclet(clause.handler).start,
                handler_end: funclet(clause.handler).end,
                filter_start: if let HandlerKind::Filter(filter) = clause.kind {
                    funclet(filter).start
                } else {
                    0
                },
            }
        })
        .collect()
}

fn gc_info<I: Encode>(emitter: &Emitter<I>, placed: &Placed, code_length: u32) -> Vec<u8> {
    let function = emitter.function;
    let frame = emitter.frame;
    let generics_context =
        function
            .contract()
            .generic_context
            .map(|(slot, kind, _)| GenericsContext {
                kind: match kind {
                    ContextKind::This => gc::ContextKind::This,
                    ContextKind::MethodDesc => gc::ContextKind::MethodDesc,
                    ContextKind::MethodTable => gc::ContextKind::MethodTable,
                },
                offset: frame.slot(slot),
            });
    let header = Header {
        code_length,
        prolog_size: placed
            .offset(emitter.fragments[0].prolog_end)
            .max(I::CODE_UNIT),
        base_register: frame.has_pointer.then(|| I::ARCH.frame_pointer()),
        generics_context,
        stack_cookie: frame.cookies.all().next().map(|offset| StackCookie {
            offset: offset - frame.caller_sp,
            epilog_size: 0,
        }),
        reverse_pinvoke_frame: function
            .contract()
            .reverse_pinvoke_frame
            .map(|slot| frame.slot(slot)),
        leaf_only_or_tail_calls: match I::ARCH {
            jit_codeinfo::Arch::X64 => !function.clauses().is_empty(),
            jit_codeinfo::Arch::Arm64 => emitter.demands.tail_calls,
        },
        ..Header::default()
    };
    let mut info = GcInfo {
        header,
        ..GcInfo::default()
    };
    let reporter = Reporter {
        trace: &emitter.trace,
        frame,
        placed,
        code_unit: I::CODE_UNIT,
    };
    reporter.report_slots(function, &mut info);
    if emitter.fully_interruptible {
        reporter.report_lifetimes(&mut info);
    } else {
        reporter.report_safepoints(&mut info);
    }
    gc::encode(&info, I::ARCH)
}

fn tier0_frame<I: Encode>(emitter: &Emitter<I>) -> Tier0Frame {
    let (total_frame_size, callee_save_registers) = emitter.frame.patchpoint_summary;
    let observed = emitter
        .function
        .slots
        .iter()
        .filter(|(_, data)| data.observed);
    let slots = observed
        .map(|(slot, _)| {
            (
                slot,
                emitter.frame.slot(slot) - emitter.frame.patchpoint_origin,
            )
        })
        .collect();
    Tier0Frame {
        total_frame_size,
        callee_save_registers,
        cookie: emitter
            .frame
            .cookies
            .above_slots
            .map(|offset| offset - emitter.frame.patchpoint_origin),
        slots,
    }
}
