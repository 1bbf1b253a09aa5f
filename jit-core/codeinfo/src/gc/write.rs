//! Writes format 4. The cost is linear in the description, apart from sorting the slots and the
//! transitions.

use super::encoding::{CHUNK_BITS, Encoding, base, flag, width_below};
use super::info::{GcInfo, Location, Slot};
use crate::Arch;
use crate::bits::BitWriter;

/// Up to this many tracked slots, a plain bit vector is as small as run lengths and quicker for the
/// runtime to read.
const PLAIN_VECTOR_LIMIT: u32 = 48;

/// The blob for `allocGCInfo`. A method has safepoints or interruptible ranges, not both.
pub fn encode(info: &GcInfo, arch: Arch) -> Vec<u8> {
    assert!(
        info.safepoints.is_empty() || info.interruptible.is_empty(),
        "both safepoints and interruptible ranges"
    );
    let encoding = Encoding::of(arch);
    let shift = encoding.code_shift;
    let mut out =
        BitWriter::with_capacity(32 + 4 * info.safepoints.len() + 2 * info.untracked.len());
    header(&mut out, info, arch);

    let offset_width = width_below(info.header.code_length >> shift);
    for safepoint in &info.safepoints {
        assert!(
            safepoint.offset < info.header.code_length,
            "a call ends the method"
        );
        out.bits(safepoint.offset >> shift, offset_width);
    }
    let mut previous_end = 0;
    for range in &info.interruptible {
        out.unsigned((range.start - previous_end) >> shift, base::RANGE);
        out.unsigned(((range.end - range.start) >> shift) - 1, base::RANGE);
        previous_end = range.end;
    }

    let rank = slot_table(&mut out, info, encoding);
    let mut heap = BitWriter::default();
    if !rank.is_empty() && !info.safepoints.is_empty() {
        safepoint_liveness(&mut out, &mut heap, info, &rank);
    } else if !rank.is_empty() && !info.interruptible.is_empty() {
        chunks(
            &mut out,
            &mut heap,
            &transitions(info, &rank, shift),
            info,
            shift,
        );
    }
    let mut blob = out.finish();
    if heap.position() > 0 {
        blob.extend_from_slice(&heap.finish());
    }
    blob
}

fn header(out: &mut BitWriter, info: &GcInfo, arch: Arch) {
    let header = &info.header;
    let encoding = Encoding::of(arch);
    let shift = encoding.code_shift;
    let when = |condition: bool, bit: u32| if condition { bit } else { 0 };
    let flags = when(header.varargs, flag::VARARGS)
        | when(header.stack_cookie.is_some(), flag::COOKIE)
        | header
            .generics_context
            .map_or(0, |context| (context.kind as u32) << flag::CONTEXT_SHIFT)
        | when(header.base_register.is_some(), flag::BASE_REGISTER)
        | when(
            header.leaf_only_or_tail_calls,
            flag::LEAF_ONLY_OR_TAIL_CALLS,
        )
        | when(header.edit_and_continue.is_some(), flag::EDIT_AND_CONTINUE)
        | when(
            header.reverse_pinvoke_frame.is_some(),
            flag::REVERSE_PINVOKE,
        );
    let slim = flags & !flag::BASE_REGISTER == 0
        && header
            .base_register
            .is_none_or(|register| register == arch.frame_pointer())
        && header.outgoing_area == 0
        && info.interruptible.is_empty();
    out.bit(!slim);
    if slim {
        out.bit(header.base_register.is_some());
        out.unsigned(header.code_length >> shift, base::CODE_LENGTH);
        out.unsigned(info.safepoints.len() as u32, encoding.safepoint_count);
        return;
    }
    out.bits(flags, flag::WIDTH);
    out.unsigned(header.code_length >> shift, base::CODE_LENGTH);
    if header.stack_cookie.is_some() || header.generics_context.is_some() {
        out.unsigned((header.prolog_size >> shift) - 1, base::PROLOG);
    }
    if let Some(cookie) = header.stack_cookie {
        out.unsigned(cookie.epilog_size >> shift, base::EPILOG);
        out.signed(cookie.offset >> 3, base::STACK_OFFSET);
    }
    if let Some(context) = header.generics_context {
        out.signed(context.offset >> 3, base::STACK_OFFSET);
    }
    if let Some(register) = header.base_register {
        out.unsigned(
            u32::from(register ^ arch.frame_pointer()),
            encoding.base_register,
        );
    }
    if let Some((preserved, fixed)) = header.edit_and_continue {
        out.unsigned(preserved, base::EDIT_AND_CONTINUE);
        if arch == Arch::Arm64 {
            out.unsigned(fixed, base::EDIT_AND_CONTINUE);
        }
    }
    if let Some(offset) = header.reverse_pinvoke_frame {
        out.signed(offset >> 3, base::STACK_OFFSET);
    }
    out.unsigned(header.outgoing_area >> 3, base::OUTGOING_AREA);
    out.unsigned(info.safepoints.len() as u32, encoding.safepoint_count);
    out.unsigned(info.interruptible.len() as u32, base::RANGE_COUNT);
}

/// A slot without flags makes its successor a delta with the same flags, so those without flags
/// come last, ascending.
fn table_order(slot: &Slot) -> u64 {
    let (is_stack, number, base) = match slot.location {
        Location::Register(register) => (false, u32::from(register), 0),
        Location::Stack { offset, base } => (true, offset.abs_diff(i32::MIN), base as u64),
    };
    let kind = u64::from(is_stack) << 1 | u64::from(slot.flags() == 0);
    kind << 36 | u64::from(number) << 4 | base << 2 | u64::from(slot.flags())
}

/// The keys of the slots in rising order, each with its slot's index.
fn sorted(slots: &[Slot]) -> Vec<(u64, u32)> {
    let mut keys: Vec<(u64, u32)> = slots.iter().map(table_order).zip(0..).collect();
    keys.sort_unstable_by_key(|&(key, _)| key);
    keys
}

/// Writes the slots and returns each tracked one's position in the table.
fn slot_table(out: &mut BitWriter, info: &GcInfo, encoding: Encoding) -> Vec<u32> {
    let tracked = sorted(&info.tracked);
    let untracked = sorted(&info.untracked);
    let tracked_slot = |&(_, index): &(u64, u32)| info.tracked[index as usize];
    let is_register =
        |entry: &(u64, u32)| matches!(tracked_slot(entry).location, Location::Register(_));
    let (registers, stack) = tracked.split_at(tracked.partition_point(is_register));

    out.bit(!registers.is_empty());
    if !registers.is_empty() {
        out.unsigned(registers.len() as u32, encoding.register_count);
    }
    let any_stack = !stack.is_empty() || !untracked.is_empty();
    out.bit(any_stack);
    if any_stack {
        out.unsigned(stack.len() as u32, base::STACK_COUNT);
        out.unsigned(untracked.len() as u32, base::UNTRACKED_COUNT);
    }
    slot_run(out, &info.tracked, registers);
    slot_run(out, &info.tracked, stack);
    slot_run(out, &info.untracked, &untracked);

    let mut rank = vec![0; tracked.len()];
    for (position, (_, index)) in tracked.into_iter().enumerate() {
        rank[index as usize] = position as u32;
    }
    rank
}

fn slot_run(out: &mut BitWriter, slots: &[Slot], order: &[(u64, u32)]) {
    let mut delta_from: Option<i32> = None;
    for &(_, index) in order {
        let slot = slots[index as usize];
        let number = match slot.location {
            Location::Register(register) => {
                match delta_from {
                    Some(previous) => out.unsigned(
                        (i32::from(register) - previous - 1) as u32,
                        base::REGISTER_DELTA,
                    ),
                    None => out.unsigned(u32::from(register), base::REGISTER),
                }
                i32::from(register)
            }
            Location::Stack { offset, base } => {
                assert!(
                    offset % 8 == 0,
                    "a reference at the unaligned stack offset {offset}"
                );
                out.bits(base as u32, 2);
                match delta_from {
                    Some(previous) => {
                        out.unsigned(((offset >> 3) - previous) as u32, base::STACK_DELTA)
                    }
                    None => out.signed(offset >> 3, base::STACK_OFFSET),
                }
                offset >> 3
            }
        };
        if delta_from.is_none() {
            out.bits(slot.flags(), 2);
        }
        delta_from = (slot.flags() == 0).then_some(number);
    }
}

fn plain_vector(out: &mut BitWriter, members: &[u32], length: u32) {
    let mut next = 0;
    for &member in members {
        out.zeros(member - next);
        out.bit(true);
        next = member + 1;
    }
    out.zeros(length - next);
}

/// A set of slots, as a bit vector or as the lengths of alternate gaps and runs.
fn compressed_vector(out: &mut BitWriter, members: &[u32], length: u32) {
    let run_lengths = length > PLAIN_VECTOR_LIMIT;
    out.bit(run_lengths);
    if !run_lengths {
        return plain_vector(out, members, length);
    }
    out.bit(false);
    // Only the first gap can be empty; the other lengths are stored less one.
    let mut next = 0;
    let mut bias = 0;
    for run in members.chunk_by(|a, b| a + 1 == *b) {
        out.unsigned(run[0] - next - bias, base::SKIP);
        out.unsigned(run.len() as u32 - 1, base::RUN);
        next = run[0] + run.len() as u32;
        bias = 1;
    }
    if next < length {
        out.unsigned(length - next - bias, base::SKIP);
    }
}

fn safepoint_liveness(out: &mut BitWriter, heap: &mut BitWriter, info: &GcInfo, rank: &[u32]) {
    let slots = rank.len() as u32;
    let indirect = slots > PLAIN_VECTOR_LIMIT;
    out.bit(indirect);
    if !indirect {
        for safepoint in &info.safepoints {
            let members = info.live_indices(safepoint).iter();
            let live = members.fold(0u64, |live, &slot| live | 1 << rank[slot as usize]);
            out.bits(live as u32, slots.min(u32::BITS));
            out.bits((live >> u32::BITS) as u32, slots.saturating_sub(u32::BITS));
        }
        return;
    }
    let mut live = Vec::new();
    let mut previous = Vec::new();
    let mut pointers: Vec<u32> = Vec::new();
    for safepoint in &info.safepoints {
        live.clear();
        live.extend(
            info.live_indices(safepoint)
                .iter()
                .map(|&slot| rank[slot as usize]),
        );
        live.sort_unstable();
        match pointers.last() {
            Some(&last) if live == previous => pointers.push(last),
            _ => {
                pointers.push(heap.position() as u32);
                compressed_vector(heap, &live, slots);
                std::mem::swap(&mut live, &mut previous);
            }
        }
    }
    if let Some(&largest) = pointers.last() {
        let width = width_below(largest + 1).max(1);
        out.unsigned(width - 1, base::POINTER_WIDTH);
        for pointer in pointers {
            out.bits(pointer, width);
        }
    }
}

/// A slot becomes live or dead. The order is by chunk, slot and position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Transition(u64);

impl Transition {
    fn new(unit: u32, slot: u32) -> Self {
        let within = unit & ((1 << CHUNK_BITS) - 1);
        Transition(
            u64::from(unit >> CHUNK_BITS) << 38 | u64::from(slot) << CHUNK_BITS | u64::from(within),
        )
    }

    fn chunk(self) -> usize {
        (self.0 >> 38) as usize
    }

    fn slot(self) -> u32 {
        (self.0 >> CHUNK_BITS) as u32
    }

    fn within(self) -> u32 {
        self.0 as u32 & ((1 << CHUNK_BITS) - 1)
    }
}

/// The sorted transitions, at positions that count interruptible code only.
fn transitions(info: &GcInfo, rank: &[u32], shift: u32) -> Vec<Transition> {
    let mut total = 0;
    let before: Vec<u32> = (info.interruptible.iter())
        .map(|range| {
            total += range.end - range.start;
            total - (range.end - range.start)
        })
        .collect();
    let position = |offset: u32| {
        let index = info
            .interruptible
            .partition_point(|range| range.end <= offset);
        info.interruptible.get(index).map_or(total, |range| {
            before[index] + offset.saturating_sub(range.start)
        })
    };
    let mut all = Vec::with_capacity(2 * info.lifetimes.len());
    for life in &info.lifetimes {
        for at in [position(life.range.start), position(life.range.end)] {
            if at < total {
                all.push(Transition::new(at >> shift, rank[life.slot as usize]));
            }
        }
    }
    all.sort_unstable();
    // Two transitions of a slot at one position cancel.
    all.chunk_by(|a, b| a == b)
        .filter(|same| same.len() % 2 == 1)
        .map(|same| same[0])
        .collect()
}

fn chunks(
    out: &mut BitWriter,
    heap: &mut BitWriter,
    transitions: &[Transition],
    info: &GcInfo,
    shift: u32,
) {
    let units = info
        .interruptible
        .iter()
        .map(|range| range.end - range.start)
        .sum::<u32>()
        >> shift;
    // A chunk without transitions has no entry: the runtime takes the final state of the last one
    // that has.
    let mut pointers = vec![0; units.div_ceil(1 << CHUNK_BITS) as usize];
    let mut largest = 0;
    let mut is_live = vec![false; info.tracked.len()];
    let mut candidates: Vec<u32> = Vec::new();
    for chunk in transitions.chunk_by(|a, b| a.chunk() == b.chunk()) {
        largest = heap.position() as u32 + 1;
        pointers[chunk[0].chunk()] = largest;
        candidates.retain(|&slot| is_live[slot as usize]);
        for transition in chunk {
            candidates.push(transition.slot());
            is_live[transition.slot() as usize] ^= true;
        }
        candidates.sort_unstable();
        candidates.dedup();
        compressed_vector(heap, &candidates, info.tracked.len() as u32);
        for &slot in candidates.iter() {
            heap.bit(is_live[slot as usize]);
        }
        // The runtime works back from the final state, so a transition at the very start says
        // nothing.
        let mut rest = chunk
            .iter()
            .filter(|transition| transition.within() != 0)
            .peekable();
        for &slot in &candidates {
            while let Some(transition) = rest.next_if(|transition| transition.slot() == slot) {
                heap.bits(transition.within() << 1 | 1, CHUNK_BITS + 1);
            }
            heap.bit(false);
        }
    }
    let width = width_below(largest + 1);
    out.unsigned(width, base::POINTER_WIDTH);
    for pointer in pointers {
        out.bits(pointer, width);
    }
}
