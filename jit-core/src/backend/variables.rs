//! Where a debugger finds the IL's variables.
//!
//! A variable that stays in a slot is there for the whole method. Any other is where the allocator
//! has put its value, for as long as the code will still read it from there. Only so long does the
//! collector keep a reference up to date.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::alloc::Loc;
use super::buffer::Placed;
use super::code::{Origin, VariableHome, VariablePlace};
use super::emit::{Emitter, Encode, Program};
use super::lir::{BlockId, Body, VReg, Watch};
use super::residence::{Offsets, Stay, find_stays};
use crate::analysis::Analyses;
use crate::ir::{NO_IL, Slot};

/// The IL map is final by now.
pub fn homes<I: Encode>(
    emitter: &Emitter<I>,
    optimized: Option<&Program<I>>,
    placed: &Placed,
    code_length: u32,
) -> Vec<VariableHome> {
    let mut homes = homes_in_slots(emitter, placed, code_length, optimized.is_some());
    if let Some((program, trace)) = optimized.zip(emitter.step_trace.as_ref()) {
        let offsets = Offsets::new(trace, placed, program.layout, &emitter.block_code);
        homes.extend(homes_of_values(emitter, program, &offsets));
    }
    homes
}

fn in_frame<I: Encode>(emitter: &Emitter<I>, offset: i32) -> VariablePlace {
    let base = if emitter.frame.has_pointer {
        I::ARCH.frame_pointer()
    } else {
        I::ARCH.stack_pointer()
    };
    VariablePlace::Frame { base, offset }
}

/// The arguments are in their slots when the first statement starts.
fn homes_in_slots<I: Encode>(
    emitter: &Emitter<I>,
    placed: &Placed,
    code_length: u32,
    optimize: bool,
) -> Vec<VariableHome> {
    let function = emitter.function;
    let mut variables: Vec<(u32, Slot)> = function.contract().variables.clone();
    variables.retain(|&(_, slot)| emitter.frame.find(slot).is_some());
    if optimize && !variables.is_empty() {
        // The passes keep no other slot up to date.
        let exposed = Analyses::default().exposed_slots(function);
        variables.retain(|&(_, slot)| exposed[slot] && !function.slots[slot].promoted);
    }
    let is_statement = |origin: Origin| matches!(origin, Origin::Il(il) if il != NO_IL);
    let first_statement = emitter.il_map.iter().find(|entry| is_statement(entry.1));
    let prolog_end = placed.offset(emitter.fragments[0].prolog_end);
    let start = first_statement.map_or(prolog_end, |entry| entry.0);
    let home = |(number, slot)| VariableHome {
        number,
        code: start..code_length,
        place: in_frame(emitter, emitter.frame.slot(slot)),
    };
    variables.into_iter().map(home).collect()
}

fn homes_of_values<I: Encode>(
    emitter: &Emitter<I>,
    program: &Program<I>,
    offsets: &Offsets,
) -> Vec<VariableHome> {
    let body = program.body;
    let statement_starts = &emitter.function.contract().statement_starts;
    let stays = find_stays(body, program.allocation, offsets);
    let mut homes = Vec::new();
    for watches in body.watches.chunk_by(|a, b| a.call == b.call) {
        let window = match watches[0].call {
            Some((block, call)) => statement_up_to(body, block, call, statement_starts, offsets),
            None => 0..u32::MAX,
        };
        for &Watch { number, vreg, .. } in watches {
            for stay in stays_within(&stays, vreg, &window) {
                let place = match stay.location {
                    Loc::Reg(reg) if reg.is_vector() => continue,
                    Loc::Reg(reg) => VariablePlace::Register(reg.number()),
                    Loc::Spill(word) => in_frame(emitter, emitter.frame.spill(word)),
                };
                homes.push(VariableHome {
                    number,
                    code: stay.code.start.max(window.start)..stay.code.end.min(window.end),
                    place,
                });
            }
        }
    }
    join_neighbours(&mut homes);
    end_before_next_block(&mut homes, offsets);
    homes
}

fn stays_within<'s>(
    stays: &'s [Stay],
    vreg: VReg,
    window: &Range<u32>,
) -> impl Iterator<Item = &'s Stay> {
    let first = stays.partition_point(|stay| (stay.vreg, stay.code.end) <= (vreg, window.start));
    let end = window.end;
    let own = stays[first..].iter();
    own.take_while(move |stay| stay.vreg == vreg && stay.code.start < end)
}

/// The code of a call's statement since any earlier call, with the return address, by which a
/// debugger knows the frame while the callee runs.
fn statement_up_to(
    body: &Body,
    block: BlockId,
    call: u32,
    statement_starts: &[u32],
    offsets: &Offsets,
) -> Range<u32> {
    let call = call as usize;
    let il = body.insts[call].il;
    let earlier_starts = statement_starts.partition_point(|&start| start <= il);
    let statement = statement_starts[..earlier_starts].last().unwrap_or(&0);
    let belongs = |inst: usize| (*statement..=il).contains(&body.insts[inst].il);
    let mut earlier = (body.blocks[block].insts.start as usize..call).rev();
    let start = match earlier.find(|&inst| !belongs(inst) || body.insts[inst].clobbers_any()) {
        Some(before) => offsets.after(body, before),
        None => offsets.blocks[block.index()].start,
    };
    start..offsets.after(body, call)
}

fn join_neighbours(homes: &mut Vec<VariableHome>) {
    homes.retain(|home| !home.code.is_empty());
    homes.sort_unstable_by_key(|home| (home.number, home.code.start));
    homes.dedup_by(|next, home| {
        let continues = (next.number, next.place) == (home.number, home.place)
            && next.code.start <= home.code.end;
        if continues {
            home.code.end = home.code.end.max(next.code.end);
        }
        continues
    });
}

/// The runtime's debugger takes the end of a variable's last range to be inside it.
fn end_before_next_block(homes: &mut [VariableHome], offsets: &Offsets) {
    for ranges in homes.chunk_by_mut(|a, b| a.number == b.number) {
        let last = &mut ranges[ranges.len() - 1].code;
        if offsets.ends_block(last.end) && last.len() > 1 {
            last.end -= 1;
        }
    }
}
