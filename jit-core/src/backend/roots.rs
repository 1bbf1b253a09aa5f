//! GC roots, by backward liveness over registers and spill slots.
//!
//! The allocator may keep a value in several places, and each of them that is read later must be
//! reported. So the analysis ignores values: a use of a reference makes its location live, a
//! definition ends that, and a move hands liveness from its destination to its source. The emitter
//! records these events as it goes.

use std::ops::Range;

use jit_codeinfo::gc::{self, GcInfo, Lifetime, Location, Safepoint, StackBase};

use super::alloc::Loc;
use super::buffer::Placed;
use super::frame::Frame;
use crate::ir::{Function, Home};
use crate::types::Ty;

/// A location as a reference, and with the low bit set as a byref. The 32 integer registers come
/// first.
#[derive(Clone, Copy, Debug)]
struct Root(u32);

impl Root {
    fn new(location: Loc, interior: bool) -> Root {
        let index = match location {
            Loc::Reg(reg) => u32::from(reg.number()),
            Loc::Spill(word) => 32 + word,
        };
        Root(2 * index + u32::from(interior))
    }
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Use(Root),
    Def(Root),
    /// Between the roots for references; those for byrefs follow them.
    Move {
        to: Root,
        from: Root,
    },
    Safepoint,
}

struct BlockEvents {
    code: Range<u32>,
    events: Range<usize>,
    /// Positions in the list of blocks.
    successors: Range<usize>,
}

/// What the code does to references. Each event has the raw offset from which its effect holds.
pub struct Trace {
    events: Vec<(u32, Event)>,
    safepoint_count: usize,
    blocks: Vec<BlockEvents>,
    successors: Vec<u32>,
    /// Code in which the thread must not be stopped, and whether its first instruction is exempt.
    holes: Vec<(Range<u32>, bool)>,
}

impl Trace {
    /// For about so many blocks and instructions.
    pub fn with_capacity(blocks: usize, insts: usize) -> Trace {
        Trace {
            events: Vec::with_capacity(2 * insts),
            safepoint_count: 0,
            blocks: Vec::with_capacity(blocks),
            successors: Vec::with_capacity(2 * blocks - 2),
            holes: Vec::with_capacity(2 + blocks),
        }
    }

    /// For an emitter that has named the successors otherwise: gives each name's position.
    pub fn renumber_successors(&mut self, positions: &[u32]) {
        for successor in &mut self.successors {
            *successor = positions[*successor as usize];
        }
    }

    pub fn note_use(&mut self, at: u32, location: Loc, ty: Ty) {
        self.events
            .push((at, Event::Use(Root::new(location, ty == Ty::Byref))));
    }

    pub fn note_def(&mut self, at: u32, location: Loc, ty: Ty) {
        self.events
            .push((at, Event::Def(Root::new(location, ty == Ty::Byref))));
    }

    pub fn note_move(&mut self, at: u32, to: Loc, from: Loc) {
        self.events.push((
            at,
            Event::Move {
                to: Root::new(to, false),
                from: Root::new(from, false),
            },
        ));
    }

    pub fn note_safepoint(&mut self, at: u32) {
        self.events.push((at, Event::Safepoint));
        self.safepoint_count += 1;
    }

    /// With `after_first`, the thread may still stop before the first instruction, which a call may
    /// return to.
    pub fn note_hole(&mut self, code: Range<u32>, after_first: bool) {
        self.holes.push((code, after_first));
    }

    /// Closes the block that the events since the last one belong to.
    pub fn end_block(&mut self, code: Range<u32>, successors: impl Iterator<Item = u32>) {
        let events = self.blocks.last().map_or(0, |last| last.events.end);
        let first = self.successors.len();
        self.successors.extend(successors);
        self.blocks.push(BlockEvents {
            code,
            events: events..self.events.len(),
            successors: first..self.successors.len(),
        });
    }
}

/// The words of a set that are always there: the registers, and the first 32 spill words.
const DENSE_WORDS: usize = 2;

/// A method may have thousands of spill slots, but few of them are live at once.
#[derive(Clone, Default, PartialEq)]
struct RootSet {
    dense: [u64; DENSE_WORDS],
    /// The further words of the bit set that are not 0, by rising index.
    spills: Vec<(u32, u64)>,
}

impl RootSet {
    /// Says whether that changes it.
    #[inline]
    fn set(&mut self, root: Root, is_member: bool) -> bool {
        let bit = 1 << (root.0 % 64);
        let index = root.0 / 64;
        let Some(word) = self.dense.get_mut(index as usize) else {
            return self.set_sparse(index, bit, is_member);
        };
        let changes = (*word & bit != 0) != is_member;
        *word ^= if changes { bit } else { 0 };
        changes
    }

    fn set_sparse(&mut self, index: u32, bit: u64, is_member: bool) -> bool {
        if is_member {
            return self.add_word(index, bit);
        }
        let Ok(position) = self.spills.binary_search_by_key(&index, |word| word.0) else {
            return false;
        };
        let before = self.spills[position].1;
        self.spills[position].1 &= !bit;
        if before == bit {
            self.spills.remove(position);
        }
        before & bit != 0
    }

    /// Says whether any of the bits is new.
    fn add_word(&mut self, index: u32, bits: u64) -> bool {
        match self.spills.binary_search_by_key(&index, |word| word.0) {
            Ok(position) => {
                let before = self.spills[position].1;
                self.spills[position].1 |= bits;
                bits & !before != 0
            }
            Err(position) => {
                self.spills.insert(position, (index, bits));
                true
            }
        }
    }

    #[inline]
    fn for_each(&self, mut visit: impl FnMut(Root)) {
        let mut visit_word = |index: u32, mut bits: u64| {
            while bits != 0 {
                visit(Root(64 * index + bits.trailing_zeros()));
                bits &= bits - 1;
            }
        };
        for (index, &bits) in (0..).zip(&self.dense) {
            visit_word(index, bits);
        }
        for &(index, bits) in &self.spills {
            visit_word(index, bits);
        }
    }
}

struct Liveness<'a> {
    trace: &'a Trace,
    /// By block; empty if no block has a successor.
    live_in: Vec<RootSet>,
    live: RootSet,
}

impl<'a> Liveness<'a> {
    /// Finds what is live at the heads of loops. A walk from the last block to the first can find the rest.
    fn solve(trace: &'a Trace) -> Self {
        let mut liveness = Liveness {
            trace,
            live_in: Vec::new(),
            live: RootSet::default(),
        };
        if trace.successors.is_empty() {
            return liveness;
        }
        liveness
            .live_in
            .resize_with(trace.blocks.len(), RootSet::default);
        let mut is_loop_head = Vec::new();
        for (position, block) in trace.blocks.iter().enumerate() {
            for &next in &trace.successors[block.successors.clone()] {
                if next as usize <= position {
                    is_loop_head.resize(trace.blocks.len(), false);
                    is_loop_head[next as usize] = true;
                }
            }
        }
        let mut changed = !is_loop_head.is_empty();
        while std::mem::take(&mut changed) {
            for (position, block) in trace.blocks.iter().enumerate().rev() {
                liveness.start_at_end(block);
                for &(_, event) in trace.events[block.events.clone()].iter().rev() {
                    liveness.undo(event, |_, _| {});
                }
                changed |= is_loop_head[position] && liveness.live_in[position] != liveness.live;
                liveness.reach_start(position);
            }
        }
        liveness
    }

    fn reach_start(&mut self, position: usize) {
        if let Some(known) = self.live_in.get_mut(position) {
            known.dense = self.live.dense;
            if !(known.spills.is_empty() && self.live.spills.is_empty()) {
                known.spills.clone_from(&self.live.spills);
            }
        }
    }

    fn start_at_end(&mut self, block: &BlockEvents) {
        self.live.dense = [0; DENSE_WORDS];
        self.live.spills.clear();
        for &next in &self.trace.successors[block.successors.clone()] {
            let live_in = &self.live_in[next as usize];
            for (word, bits) in self.live.dense.iter_mut().zip(live_in.dense) {
                *word |= bits;
            }
            for &(index, bits) in &live_in.spills {
                self.live.add_word(index, bits);
            }
        }
    }

    /// Steps back over an event, and tells of each root that is, or is no longer, live before it.
    fn undo(&mut self, event: Event, mut on_change: impl FnMut(Root, bool)) {
        let mut set = |root: Root, live: bool| {
            let changes = self.live.set(root, live);
            if changes {
                on_change(root, live);
            }
            changes
        };
        match event {
            Event::Use(root) => _ = set(root, true),
            Event::Def(root) => _ = set(root, false),
            Event::Move { to, from } => {
                for interior in 0..2 {
                    if set(Root(to.0 + interior), false) {
                        set(Root(from.0 + interior), true);
                    }
                }
            }
            Event::Safepoint => {}
        }
    }
}

/// Fills in GC info from a trace.
pub struct Reporter<'a> {
    pub trace: &'a Trace,
    pub frame: &'a Frame,
    pub placed: &'a Placed,
    pub code_unit: u32,
}

impl Reporter<'_> {
    fn root_count(&self) -> usize {
        Root::new(Loc::Spill(self.frame.locals.spill_words), false).0 as usize
    }

    fn stack(&self, offset: i32) -> Location {
        Location::Stack {
            offset,
            base: if self.frame.has_pointer {
                StackBase::Frame
            } else {
                StackBase::Sp
            },
        }
    }

    /// The root's index among the tracked slots, to which it is added if it is new.
    fn track(&self, root: Root, indices: &mut [Option<u32>], tracked: &mut Vec<gc::Slot>) -> u32 {
        *indices[root.0 as usize].get_or_insert_with(|| {
            let location = match root.0 / 2 {
                register @ ..32 => Location::Register(register as u8),
                word => self.stack(self.frame.spill(word - 32)),
            };
            tracked.push(gc::Slot {
                location,
                interior: root.0 % 2 == 1,
                pinned: false,
            });
            tracked.len() as u32 - 1
        })
    }

    pub fn report_slots(&self, function: &Function, info: &mut GcInfo) {
        info.untracked = Vec::with_capacity(function.slots.len());
        for (slot, data) in function
            .slots
            .iter()
            .filter(|(_, data)| data.roots.is_some())
        {
            let Some(start) = self.frame.find(slot) else {
                continue;
            };
            info.untracked
                .extend(data.roots().iter().map(|&(offset, ty)| gc::Slot {
                    location: self.stack(start + offset as i32),
                    interior: ty == Ty::Byref,
                    pinned: data.pinned,
                }));
        }
        // A location that was reported twice would be relocated twice. Only slots in a frame that is not
        // the method's own can overlap.
        if function.slots.values().any(|data| data.home != Home::Frame) {
            info.untracked.sort_unstable();
            info.untracked.dedup_by_key(|slot| slot.location);
        }
    }

    pub fn report_safepoints(&self, info: &mut GcInfo) {
        let count = self.trace.safepoint_count;
        if count == 0 {
            return;
        }
        info.safepoints = Vec::with_capacity(count);
        info.safepoint_slots = Vec::with_capacity(2 * count);
        let mut liveness = Liveness::solve(self.trace);
        let mut indices = vec![None; self.root_count()];
        for (position, block) in self.trace.blocks.iter().enumerate().rev() {
            liveness.start_at_end(block);
            for &(at, event) in self.trace.events[block.events.clone()].iter().rev() {
                if let Event::Safepoint = event {
                    let start = info.safepoint_slots.len() as u32;
                    liveness.live.for_each(|root| {
                        let slot = self.track(root, &mut indices, &mut info.tracked);
                        info.safepoint_slots.push(slot);
                    });
                    info.safepoints.push(Safepoint {
                        offset: self.placed.offset(at),
                        live: start..info.safepoint_slots.len() as u32,
                    });
                }
                liveness.undo(event, |_, _| {});
            }
            liveness.reach_start(position);
        }
        info.safepoints.reverse();
    }

    pub fn report_lifetimes(&self, info: &mut GcInfo) {
        let mut from = 0;
        for (hole, after_first) in &self.trace.holes {
            let start =
                self.placed.offset(hole.start) + if *after_first { self.code_unit } else { 0 };
            let end = self.placed.offset(hole.end);
            if start < end {
                info.interruptible
                    .extend((from < start).then_some(from..start));
                from = from.max(end);
            }
        }
        info.interruptible
            .extend((from < info.header.code_length).then_some(from..info.header.code_length));

        let mut liveness = Liveness::solve(self.trace);
        let mut indices = vec![None; self.root_count()];
        let mut ends = vec![0; indices.len()];
        // By root, the position of its earliest lifetime so far. One that lives through a run of blocks
        // gets a single lifetime for them all.
        let mut earliest = vec![usize::MAX; indices.len()];
        let mut close = |root: Root, start: u32, end: u32| {
            if start >= end {
                return;
            }
            let range = self.placed.offset(start)..self.placed.offset(end);
            match info.lifetimes.get_mut(earliest[root.0 as usize]) {
                Some(later) if later.range.start == range.end => later.range.start = range.start,
                _ => {
                    let slot = self.track(root, &mut indices, &mut info.tracked);
                    earliest[root.0 as usize] = info.lifetimes.len();
                    info.lifetimes.push(Lifetime { slot, range });
                }
            }
        };
        for (position, block) in self.trace.blocks.iter().enumerate().rev() {
            liveness.start_at_end(block);
            liveness
                .live
                .for_each(|root| ends[root.0 as usize] = block.code.end);
            for &(at, event) in self.trace.events[block.events.clone()].iter().rev() {
                liveness.undo(event, |root, live| {
                    if live {
                        ends[root.0 as usize] = at
                    } else {
                        close(root, at, ends[root.0 as usize])
                    }
                });
            }
            liveness
                .live
                .for_each(|root| close(root, block.code.start, ends[root.0 as usize]));
            liveness.reach_start(position);
        }
    }
}
