//! Where each value is live. Instruction `i` reads its inputs at point `2i` and writes its results
//! at point `2i + 1`.
//!
//! A value that only passes through a block costs one bit there, so many values in many blocks stay
//! cheap.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::backend::lir::{BlockData, BlockId, Body, Role, VReg};

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// Ascending and disjoint.
pub type Spans = SmallVec<[Span; 2]>;

/// For each block, the global values that are live on entry, without its parameters.
pub struct LiveIn {
    /// By bit.
    globals: Vec<VReg>,
    /// By value. Only those of global ones mean anything.
    bits: Vec<u32>,
    /// A row of words for each block.
    rows: Vec<u64>,
}

impl LiveIn {
    pub fn new(body: &Body) -> LiveIn {
        let globals: Vec<VReg> = body
            .vregs
            .keys()
            .filter(|&vreg| body.vregs[vreg].global)
            .collect();
        let mut bits = vec![0; body.vregs.len()];
        for (vreg, bit) in globals.iter().zip(0..) {
            bits[vreg.index()] = bit;
        }
        let width = globals.len().div_ceil(64);
        let mut live_in = LiveIn {
            globals,
            bits,
            rows: vec![0; width * body.blocks.len()],
        };
        if width > 0 {
            live_in.solve(body, width);
        }
        live_in
    }

    fn solve(&mut self, body: &Body, width: usize) {
        let mut defined = vec![0; self.rows.len()];
        let mut predecessors: Vec<SmallVec<[BlockId; 4]>> = Vec::new();
        predecessors.resize_with(body.blocks.len(), SmallVec::new);
        for (block, data) in &body.blocks {
            for next in data.successors.iter() {
                predecessors[next.index()].push(block);
            }
            for_each_mention(body, data, |vreg, is_use| {
                let (word, mask) = self.place(vreg);
                (if is_use { &mut self.rows } else { &mut defined })
                    [block.index() * width + word] |= mask;
            });
        }
        for (used, defined) in self.rows.iter_mut().zip(&defined) {
            *used &= !defined;
        }
        let mut stale = vec![true; body.blocks.len()];
        let mut out = vec![0; width];
        let mut settled = false;
        while !std::mem::replace(&mut settled, true) {
            for &block in body.order.iter().rev() {
                if !std::mem::take(&mut stale[block.index()]) {
                    continue;
                }
                self.live_out(&body.blocks[block], &mut out);
                let first = block.index() * width;
                let mut added = 0;
                for ((word, defined), out) in self.rows[first..]
                    .iter_mut()
                    .zip(&defined[first..])
                    .zip(&out)
                {
                    added |= out & !defined & !*word;
                    *word |= out & !defined;
                }
                if added != 0 {
                    for pred in predecessors[block.index()].iter() {
                        stale[pred.index()] = true;
                    }
                    settled = false;
                }
            }
        }
    }

    fn width(&self) -> usize {
        self.globals.len().div_ceil(64)
    }

    /// The word of a row that a global value is in, and its bit there.
    fn place(&self, vreg: VReg) -> (usize, u64) {
        let bit = self.bits[vreg.index()];
        (bit as usize / 64, 1 << (bit % 64))
    }

    fn row(&self, block: BlockId) -> &[u64] {
        &self.rows[block.index() * self.width()..][..self.width()]
    }

    fn live_out(&self, data: &BlockData, out: &mut [u64]) {
        out.fill(0);
        for &next in &data.successors {
            for (out, word) in out.iter_mut().zip(self.row(next)) {
                *out |= word;
            }
        }
    }

    /// The values that are in both rows' combination, ascending.
    fn each(
        &self,
        a: &[u64],
        b: &[u64],
        combine: impl Fn(u64, u64) -> u64,
        mut visit: impl FnMut(VReg),
    ) {
        for (index, (&a, &b)) in a.iter().zip(b).enumerate() {
            let mut word = combine(a, b);
            while word != 0 {
                visit(self.globals[64 * index + word.trailing_zeros() as usize]);
                word &= word - 1;
            }
        }
    }

    /// By block, as lists of the values that are wanted.
    pub fn lists(&self, body: &Body, wanted: impl Fn(VReg) -> bool) -> Vec<Vec<VReg>> {
        let mut filter = vec![0; self.width()];
        for (word, mask) in self
            .globals
            .iter()
            .filter(|&&vreg| wanted(vreg))
            .map(|&vreg| self.place(vreg))
        {
            filter[word] |= mask;
        }
        let list = |block| {
            let mut values = Vec::new();
            self.each(
                self.row(block),
                &filter,
                |live, wanted| live & wanted,
                |vreg| values.push(vreg),
            );
            values
        };
        body.blocks.keys().map(list).collect()
    }

    /// By value.
    pub fn spans(&self, body: &Body) -> Vec<Spans> {
        // Built backwards, so the last span is the earliest. It is open towards the block's start
        // until a definition.
        let mut spans = Vec::new();
        spans.resize_with(body.vregs.len(), Spans::new);
        let mut out = vec![0; self.width()];
        let nothing = out.clone();
        // What is live into the block after this one, and where that starts.
        let mut open = &nothing[..];
        let mut opened_at = 0;
        let extend =
            |spans: &mut Spans, start: u32| spans.last_mut().expect("an open span").start = start;
        for &block in body.order.iter().rev() {
            let data = &body.blocks[block];
            let start = 2 * data.insts.start;
            let end = 2 * data.insts.end;
            let reach = |spans: &mut Spans, end: u32| match spans.last_mut() {
                Some(last) if last.start <= end => last.start = start,
                _ => spans.push(Span { start, end }),
            };
            self.live_out(data, &mut out);
            self.each(
                open,
                &out,
                |open, out| open & !out,
                |vreg| extend(&mut spans[vreg.index()], opened_at),
            );
            self.each(
                open,
                &out,
                |open, out| out & !open,
                |vreg| reach(&mut spans[vreg.index()], end),
            );
            // The span of a value that passes through blocks is brought up to date only when it
            // matters.
            if !self.globals.is_empty() {
                for_each_mention(body, data, |vreg, _| {
                    let (word, mask) = self.place(vreg);
                    if out[word] & mask != 0 {
                        extend(&mut spans[vreg.index()], start);
                    }
                });
            }
            for arg in data.args.iter() {
                reach(&mut spans[arg.index()], end);
            }
            for inst in data.inst_range().rev() {
                for operand in body.operands_of(inst) {
                    let spans = &mut spans[operand.vreg.index()];
                    let point = 2 * inst as u32;
                    reach(spans, point + if operand.role == Role::Use { 1 } else { 2 });
                    if matches!(operand.role, Role::Def | Role::EarlyDef) {
                        extend(spans, point + u32::from(operand.role == Role::Def));
                    }
                }
            }
            for param in data.params.iter() {
                reach(&mut spans[param.index()], start + 1);
            }
            open = self.row(block);
            opened_at = start;
        }
        self.each(
            open,
            open,
            |open, _| open,
            |vreg| extend(&mut spans[vreg.index()], opened_at),
        );
        for spans in spans.iter_mut() {
            spans.reverse();
        }
        spans
    }
}

/// Visits the global values that a block defines or uses, with whether it is a use.
#[inline]
fn for_each_mention(body: &Body, data: &BlockData, mut visit: impl FnMut(VReg, bool)) {
    let mut mention = |vreg: VReg, is_use: bool| {
        if body.vregs[vreg].global {
            visit(vreg, is_use);
        }
    };
    for inst in &body.insts[data.inst_range()] {
        for operand in &body.operands[inst.operand_range()] {
            mention(operand.vreg, operand.is_use());
        }
    }
    for &param in &data.params {
        mention(param, false);
    }
    for &arg in &data.args {
        mention(arg, true);
    }
}
