//! Where each value is live. Instruction `i` reads its inputs at point `2i` and writes its results at point `2i + 1`.
//!
//! Liveness is found value by value, walking up from each use to the definition, so the work is in proportion to the
//! answer.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::backend::lir::{BlockId, Body, Role, VReg};

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// Ascending and disjoint.
pub type Spans = SmallVec<[Span; 2]>;

pub struct Lifetimes {
    /// By value.
    pub spans: Vec<Spans>,
    /// By block, without its parameters.
    pub live_in: Vec<Vec<VReg>>,
}

fn live_in(body: &Body) -> Vec<Vec<VReg>> {
    let mut predecessors: Vec<SmallVec<[BlockId; 4]>> = vec![SmallVec::new(); body.blocks.len()];
    let mut defined_in = vec![None; body.vregs.len()];
    let mut uses: Vec<(VReg, BlockId)> = Vec::new();
    for (block, data) in &body.blocks {
        data.successors.iter().for_each(|next| predecessors[next.index()].push(block));
        data.params.iter().for_each(|param| defined_in[param.index()] = Some(block));
        uses.extend(data.args.iter().filter(|&&arg| body.vregs[arg].global).map(|&arg| (arg, block)));
        for operand in data.inst_range().flat_map(|inst| body.operands_of(inst)) {
            if !operand.is_use() {
                defined_in[operand.vreg.index()] = Some(block);
            } else if body.vregs[operand.vreg].global {
                uses.push((operand.vreg, block));
            }
        }
    }
    uses.sort_unstable();
    let mut live_in: Vec<Vec<VReg>> = vec![Vec::new(); body.blocks.len()];
    let mut work = Vec::new();
    for (vreg, block) in uses {
        work.push(block);
        while let Some(block) = work.pop() {
            if defined_in[vreg.index()] != Some(block) && live_in[block.index()].last() != Some(&vreg) {
                live_in[block.index()].push(vreg);
                work.extend_from_slice(&predecessors[block.index()]);
            }
        }
    }
    live_in
}

impl Lifetimes {
    pub fn new(body: &Body) -> Lifetimes {
        let live_in = live_in(body);
        // Built backwards, so the last span is the earliest. It is open towards the block's start until a definition.
        let mut spans = vec![Spans::new(); body.vregs.len()];
        for data in body.order.iter().rev().map(|&block| &body.blocks[block]) {
            let (start, end) = (2 * data.insts.start, 2 * data.insts.end);
            let reach = |spans: &mut Spans, end: u32| match spans.last_mut() {
                Some(last) if last.start <= end => last.start = start,
                _ => spans.push(Span { start, end }),
            };
            for vreg in data.successors.iter().flat_map(|next| &live_in[next.index()]).chain(&data.args) {
                reach(&mut spans[vreg.index()], end);
            }
            for inst in data.inst_range().rev() {
                for operand in body.operands_of(inst) {
                    let (spans, point) = (&mut spans[operand.vreg.index()], 2 * inst as u32);
                    reach(spans, point + if operand.role == Role::Use { 1 } else { 2 });
                    if let (Role::Def | Role::EarlyDef, Some(last)) = (operand.role, spans.last_mut()) {
                        last.start = point + u32::from(operand.role == Role::Def);
                    }
                }
            }
            data.params.iter().for_each(|param| reach(&mut spans[param.index()], start + 1));
        }
        spans.iter_mut().for_each(|spans| spans.reverse());
        Lifetimes { spans, live_in }
    }
}
