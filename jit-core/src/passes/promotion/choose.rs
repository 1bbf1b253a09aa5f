//! Which ranges to promote.
//!
//! A range is a candidate in a slot if it is accessed there, or in a slot that is copied to or from
//! it: if both sides of a copy are split alike, the copy costs nothing. Accesses are weighted by
//! how often their block runs.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use jit_ee::ClassHandle;

use super::plan::{Piece, Plan, gaps};
use crate::analysis::{ExposedSlots, may_name_slots, overlap, slot_accesses};
use crate::compilation::Compilation;
use crate::ir::{Builder, Function, Home, InstBuilder, Op, Slot, SlotData};
use crate::types::MemTy;

/// Each access counts this much besides its weight, for the bytes that it takes even where it never
/// runs.
const SIZE_WEIGHT: f32 = 0.1;
/// A slot up to this size is split even if it is only ever copied.
const ALWAYS_SPLIT: u32 = 16;
/// Of a slot up to this size, all is promoted if any of it is; of twice the size if it is never
/// loaded whole.
const SPLIT_WHOLE: u32 = 32;
/// Without `JitEnablePhysicalPromotion`, the most fields that a promoted struct may have.
const MAX_PLAIN_FIELDS: u32 = 4;
/// What it costs, in accesses, to load a piece of a large slot that a callee or the caller has filled.
const LARGE_FILL_COST: f32 = 1.5;
/// What a piece saves, in accesses, in each copy between two split slots.
const COPY_SAVING: f32 = 0.4;
const MAX_PIECE_SIZE: i32 = 64;

#[derive(Clone, Copy)]
struct Candidate {
    ty: MemTy,
    weight: f32,
    stored: bool,
    /// It is accessed in this very slot.
    direct: bool,
}

#[derive(Clone, Default)]
struct Usage {
    /// By offset and size.
    candidates: BTreeMap<(i32, u32), Candidate>,
    /// Copies to and from other private slots: the bytes here, the other slot, its offset less
    /// ours, and the weight.
    links: Vec<(Range<i32>, Slot, i32, f32)>,
    /// The weight of what fills the slot's memory and nothing else: a callee, or the method's
    /// caller.
    filled: f32,
    /// The weights of copies from and to other memory, and of passing it to a callee.
    copied_in: f32,
    copied_out: f32,
    /// It is more than a scalar variable.
    composite: bool,
}

pub fn plan(
    function: &mut Function,
    exposed: &ExposedSlots,
    compilation: &Compilation,
) -> SecondaryMap<Slot, Plan> {
    let runtime = compilation.runtime();
    let mut usages = observe(function, exposed);
    spread_over_copies(&mut usages);
    let mut plans = SecondaryMap::new();
    for (slot, usage) in usages.iter().filter(|(_, usage)| usage.composite) {
        let data = function.slots[slot].clone();
        if usage.candidates.is_empty() && data.room() > ALWAYS_SPLIT {
            continue;
        }
        let layout = data.class.map(|class| runtime.layout(ClassHandle(class)));
        let fields = layout.as_ref().map(|layout| runtime.fields(layout));
        if !compilation.options().physical_promotion
            && fields.is_some_and(|it| it.primitives.is_none_or(|count| count > MAX_PLAIN_FIELDS))
        {
            continue;
        }
        let mut padding: Vec<Range<i32>> = fields
            .iter()
            .flat_map(|it| &it.padding)
            .map(|it| it.start as i32..it.end as i32)
            .collect();
        let end = layout.as_ref().map_or(data.room(), |layout| layout.size) as i32;
        let tail_start = padding
            .pop_if(|last| last.end == end)
            .map_or(end, |last| last.start);
        padding.push(tail_start..data.room() as i32);
        // Unsafe code may use what the type calls padding.
        padding.retain(|gap| {
            usage
                .candidates
                .keys()
                .all(|&(offset, _)| !gap.contains(&offset))
        });

        let mut pieces = Vec::new();
        for (offset, ty) in select(usage, &data, &padding) {
            let own = Builder::new(function).add_slot_of(ty);
            function.slots[own].zeroed = data.zeroed;
            pieces.push(Piece {
                offset,
                ty,
                slot: own,
            });
        }
        function.slots[slot].promoted = true;
        plans[slot] = Plan {
            pieces,
            padding: Rc::from(padding),
        };
    }
    plans
}

fn observe(function: &Function, exposed: &ExposedSlots) -> SecondaryMap<Slot, Usage> {
    let is_eligible = |slot: Slot| !exposed[slot] && !function.slots[slot].promoted;
    let mut usages: SecondaryMap<Slot, Usage> = SecondaryMap::new();
    for &block in &function.layout {
        let weight = function.blocks[block].weight + SIZE_WEIGHT;
        for &value in &function.blocks[block].insts {
            let op = function.op(value);
            if !may_name_slots(function, op) {
                continue;
            }
            let uses = slot_accesses(function, op);
            for (index, mention) in uses
                .iter()
                .enumerate()
                .filter(|(_, it)| is_eligible(it.slot))
            {
                let usage = &mut usages[mention.slot];
                let other = uses.get(index ^ 1).filter(|other| is_eligible(other.slot));
                match (op, other) {
                    (Op::Load(access) | Op::Store(access, _), _) => {
                        let fresh = Candidate {
                            ty: access.ty,
                            weight: 0.0,
                            stored: false,
                            direct: true,
                        };
                        let candidate = usage
                            .candidates
                            .entry((mention.bytes.start, access.ty.size()))
                            .or_insert(fresh);
                        candidate.weight += weight;
                        candidate.stored = candidate.stored || mention.writes;
                        let differs = candidate.ty.ty() != access.ty.ty();
                        usage.composite |=
                            differs || mention.bytes.start != 0 || usage.candidates.len() > 1;
                        continue;
                    }
                    (Op::Copy { .. }, Some(other)) => usage.links.push((
                        mention.bytes.clone(),
                        other.slot,
                        other.bytes.start - mention.bytes.start,
                        weight,
                    )),
                    (Op::Zero { .. }, _) => {}
                    (Op::Call(_), _) if mention.writes => usage.filled += weight,
                    _ if mention.writes => usage.copied_in += weight,
                    _ => usage.copied_out += weight,
                }
                usage.composite = true;
            }
        }
    }
    for (slot, usage) in usages.iter_mut() {
        if function.slots[slot].home != Home::Frame {
            usage.filled += 1.0;
        }
    }
    usages
}

fn spread_over_copies(usages: &mut SecondaryMap<Slot, Usage>) {
    let mut pending: Vec<(Slot, (i32, u32))> = Vec::new();
    for (slot, usage) in usages.iter().filter(|(_, usage)| !usage.links.is_empty()) {
        pending.extend(usage.candidates.keys().map(|&key| (slot, key)));
    }
    while let Some((slot, (offset, size))) = pending.pop() {
        let candidate = usages[slot].candidates[&(offset, size)];
        for index in 0..usages[slot].links.len() {
            let (bytes, other, shift, _) = usages[slot].links[index].clone();
            if bytes.start <= offset && offset + size as i32 <= bytes.end {
                let key = (offset + shift, size);
                let known = usages[other].candidates.get(&key).copied();
                let merged = known.map_or(
                    Candidate {
                        direct: false,
                        ..candidate
                    },
                    |it| Candidate {
                        stored: it.stored || candidate.stored,
                        ..it
                    },
                );
                if known.is_none_or(|known| known.stored != merged.stored) {
                    usages[other].candidates.insert(key, merged);
                    pending.push((other, key));
                }
            }
        }
    }
}

/// The type for a piece at these bytes: a reference must be kept whole, and as what the layout says
/// it is.
fn piece_type(data: &SlotData, offset: i32, ty: MemTy) -> Option<MemTy> {
    let roots = data.roots();
    let first = roots.partition_point(|root| root.0 as i32 + 8 <= offset);
    match roots
        .get(first)
        .filter(|root| (root.0 as i32) < offset + ty.size() as i32)
    {
        None if ty.ty().is_gc() => Some(MemTy::I64),
        None => Some(ty),
        Some(&(at, root)) => (at as i32 == offset && ty.size() == 8).then(|| MemTy::of(root)),
    }
}

fn select(usage: &Usage, data: &SlotData, padding: &[Range<i32>]) -> Vec<(i32, MemTy)> {
    let copies: f32 = usage.links.iter().map(|link| link.3).sum();
    // What a piece costs: a load each time the memory is filled, which also ties up a register from
    // then on, and a load and a store of its own wherever it would otherwise ride along in a
    // block copy.
    let cost = if data.room() <= ALWAYS_SPLIT {
        usage.filled
    } else {
        LARGE_FILL_COST * usage.filled + usage.copied_out.min(usage.copied_in + usage.filled)
    };
    let worthwhile = |it: &Candidate| {
        if it.direct {
            it.weight + copies.min(it.weight) * COPY_SAVING > cost
        } else {
            cost == 0.0
        }
    };
    let mut ranked: Vec<(i32, Candidate)> = usage
        .candidates
        .iter()
        .filter(|(_, it)| worthwhile(it))
        .map(|(key, &it)| (key.0, it))
        .collect();
    // Taking a value apart is cheaper than putting one together: so first the narrowest range that
    // is stored.
    ranked.sort_by_key(|(_, it)| {
        let size = it.ty.size() as i32;
        (
            !it.ty.ty().is_vector(),
            !it.stored,
            if it.stored { size } else { -size },
        )
    });

    let mut chosen: BTreeMap<i32, MemTy> = BTreeMap::new();
    let bytes_of = |(&offset, ty): (&i32, &MemTy)| offset..offset + ty.size() as i32;
    for &(offset, candidate) in &ranked {
        let bytes = bytes_of((&offset, &candidate.ty));
        let scalars = usage
            .candidates
            .range((bytes.start, 0)..(bytes.end, 0))
            .filter(|(key, _)| key.1 <= 8);
        let outweighed = candidate.ty.ty().is_vector()
            && scalars.map(|(_, it)| it.weight).sum::<f32>() > candidate.weight;
        let taken = chosen
            .range(..bytes.end)
            .next_back()
            .is_some_and(|last| overlap(&bytes_of(last), &bytes));
        if let Some(ty) = piece_type(data, offset, candidate.ty).filter(|_| !outweighed && !taken) {
            chosen.insert(offset, ty);
        }
    }

    // The rest of each word that is accessed whole, and the rest of a small slot.
    let limit = if usage.copied_in == 0.0 {
        2 * SPLIT_WHOLE
    } else {
        SPLIT_WHOLE
    };
    let is_small = usage.filled == 0.0
        && (data.room() <= ALWAYS_SPLIT
            || data.room() <= limit && !chosen.is_empty() && cost == 0.0);
    let words = ranked
        .iter()
        .filter(|(_, it)| !it.ty.ty().is_vector())
        .map(|(offset, it)| bytes_of((offset, &it.ty)));
    for range in words.chain(is_small.then_some(0..data.room() as i32)) {
        let near = chosen
            .range(range.start - MAX_PIECE_SIZE..range.end)
            .map(bytes_of)
            .filter(|it| overlap(it, &range));
        for gap in gaps(range.clone(), near, padding) {
            let mut offset = gap.start;
            while offset < gap.end {
                let size = 1
                    << (offset | 8)
                        .trailing_zeros()
                        .min((gap.end - offset).ilog2());
                chosen.extend(piece_type(data, offset, MemTy::int(size)).map(|ty| (offset, ty)));
                offset += size as i32;
            }
        }
    }
    chosen.into_iter().collect()
}
