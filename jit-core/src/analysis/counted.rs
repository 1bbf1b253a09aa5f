//! Counted loops: innermost loops in which each iteration tests a counter that moves by a constant.

use rustc_hash::FxHashSet;

use super::loops::{Loop, LoopForest};
use crate::ir::{Binary, Block, Cfg, Cond, Exit, Function, Op, Value};
use crate::types::Ty;

/// No pass gains by copying a loop with more.
const MAX_BLOCKS: usize = 24;
/// Copies of more would make a huge method, whose compile time grows faster than it does.
const MAX_LOOPS: usize = 48;
/// What the heuristics give a loop.
const USUAL_PERSISTENCE: f32 = 0.9;
const MAX_STEP: i64 = 1 << 12;

pub struct CountedLoop {
    /// In reverse postorder, so the header is first. All are in one region.
    pub blocks: Vec<Block>,
    /// For each parameter of the header: what every iteration adds to it, if that is a constant.
    pub steps: Vec<Option<i64>>,
    pub test: LoopTest,
    /// How likely the test is to let it go on.
    pub persistence: f32,
    values: FxHashSet<Value>,
}

/// The loop goes on while `counter + bias` stands in `cond` to `limit`. Whether the limit stays the same
/// is not known yet.
#[derive(Clone, Copy)]
pub struct LoopTest {
    /// Its branch is passed in each iteration, and stays in the loop by the edge of this index.
    pub block: Block,
    pub staying: usize,
    /// An `I32`, by its position among the header's parameters.
    pub counter: usize,
    pub step: i64,
    pub bias: i64,
    pub cond: Cond,
    pub limit: Value,
}

pub(super) fn counted_loops(
    function: &Function,
    cfg: &Cfg,
    forest: &LoopForest,
) -> Vec<CountedLoop> {
    let is_simple = |the_loop: &&Loop| {
        let region = function.blocks[the_loop.header()].region;
        let belongs = |&block: &Block| {
            forest.innermost(block) == Some(the_loop.header())
                && function.blocks[block].region == region
        };
        the_loop.blocks().len() <= MAX_BLOCKS && the_loop.blocks().iter().all(belongs)
    };
    let simple = forest.inner_first().iter().filter(is_simple);
    let mut loops: Vec<CountedLoop> = simple
        .filter_map(|the_loop| CountedLoop::new(function, cfg, the_loop.blocks()))
        .collect();
    if loops.len() > MAX_LOOPS {
        let weight = |the_loop: &CountedLoop| function.blocks[the_loop.header()].weight;
        loops.sort_by(|first, second| weight(second).total_cmp(&weight(first)));
        loops.truncate(MAX_LOOPS);
    }
    loops
}

/// A likelihood that was estimated inside an inlinee, such as `MoveNext`, knows nothing of the loop. The
/// weight of the header does.
fn persistence(function: &Function, cfg: &Cfg, blocks: &[Block], test: LoopTest) -> f32 {
    let header = blocks[0];
    let mut entering = 0.0;
    for &pred in cfg
        .preds(header)
        .iter()
        .filter(|pred| !blocks.contains(pred))
    {
        let data = &function.blocks[pred];
        for edge in data.end.edges.iter().filter(|edge| edge.target == header) {
            entering += data.weight * edge.likelihood;
        }
    }
    let own = function.blocks[test.block].end.edges[test.staying].likelihood;
    if entering == 0.0 {
        return own;
    }
    own.max((1.0 - entering / function.blocks[header].weight).min(USUAL_PERSISTENCE))
}

/// The value as another plus a constant.
fn split_offset(function: &Function, value: Value) -> (Value, i64) {
    match function.op(value) {
        Op::Binary(Binary::Add) => {
            let offset = function.as_const(function.arg(value, 1));
            offset.map_or((value, 0), |offset| (function.arg(value, 0), offset))
        }
        _ => (value, 0),
    }
}

impl CountedLoop {
    fn new(function: &Function, cfg: &Cfg, blocks: &[Block]) -> Option<CountedLoop> {
        let header = blocks[0];
        // A cycle that avoids the header is one with two entries.
        let goes_forward = |&block: &Block| {
            cfg.preds(block)
                .iter()
                .all(|&pred| cfg.position(pred) < cfg.position(block))
        };
        if !blocks[1..].iter().all(goes_forward) {
            return None;
        }
        let edges = blocks
            .iter()
            .flat_map(|&block| &function.blocks[block].end.edges);
        let back_edges = edges.filter(|edge| edge.target == header);
        let step_of = |(index, &param): (usize, &Value)| {
            let mut passed = back_edges
                .clone()
                .map(|edge| split_offset(function, edge.args[index]));
            let first = passed
                .next()
                .filter(|&(base, step)| base == param && step.unsigned_abs() <= MAX_STEP as u64)?;
            (function.ty(param).is_int() && passed.all(|other| other == first)).then_some(first.1)
        };
        let steps: Vec<Option<i64>> = function.blocks[header]
            .params
            .iter()
            .enumerate()
            .map(step_of)
            .collect();

        let latches = cfg
            .preds(header)
            .iter()
            .filter(|&pred| blocks.contains(pred));
        let mut passed_always = blocks
            .iter()
            .filter(|&&block| latches.clone().all(|&latch| cfg.dominates(block, latch)));
        let test =
            passed_always.find_map(|&block| LoopTest::at(function, blocks, &steps, block))?;
        Some(CountedLoop {
            blocks: blocks.to_vec(),
            steps,
            test,
            persistence: persistence(function, cfg, blocks, test),
            values: blocks
                .iter()
                .flat_map(|&block| function.blocks[block].values())
                .collect(),
        })
    }

    pub fn header(&self) -> Block {
        self.blocks[0]
    }

    pub fn contains(&self, block: Block) -> bool {
        self.blocks.contains(&block)
    }

    pub fn defines(&self, value: Value) -> bool {
        self.values.contains(&value)
    }

    /// Its instructions and terminators.
    pub fn size(&self, function: &Function) -> usize {
        self.blocks
            .iter()
            .map(|&block| function.blocks[block].insts.len() + 1)
            .sum()
    }

    /// What each iteration adds to the value, if it is a parameter of the header with a constant step.
    pub fn step_of(&self, function: &Function, value: Value) -> Option<i64> {
        let params = &function.blocks[self.header()].params;
        self.steps[params.iter().position(|&param| param == value)?]
    }
}

impl LoopTest {
    fn at(
        function: &Function,
        blocks: &[Block],
        steps: &[Option<i64>],
        block: Block,
    ) -> Option<LoopTest> {
        let end = &function.blocks[block].end;
        let Exit::Branch(cond) = end.exit else {
            return None;
        };
        let staying = match [0, 1].map(|index| blocks.contains(&end.edges[index].target)) {
            [true, false] => 0,
            [false, true] => 1,
            _ => return None,
        };
        // A test that leaves only to throw is a check.
        let is_check = function.blocks[end.edges[1 - staying].target].end.exit == Exit::Unreachable;
        if is_check || function.ty(end.args[0]) != Ty::I32 {
            return None;
        }
        let cond = if staying == 0 {
            cond
        } else {
            cond.negate(false)
        };
        let test = |(tested, cond, limit): (Value, Cond, Value)| {
            let (base, bias) = split_offset(function, tested);
            let counter = function.blocks[blocks[0]]
                .params
                .iter()
                .position(|&param| param == base)?;
            let step = steps[counter]?;
            let nears_limit = match cond {
                Cond::Lt | Cond::Le | Cond::ULt => step > 0,
                Cond::Gt | Cond::Ge => step < 0,
                Cond::Ne => step.abs() == 1,
                _ => false,
            };
            nears_limit.then_some(LoopTest {
                block,
                staying,
                counter,
                step,
                bias,
                cond,
                limit,
            })
        };
        let [x, y] = [end.args[0], end.args[1]];
        test((x, cond, y)).or_else(|| test((y, cond.swap(), x)))
    }

    /// The signed comparison that is the same for a counter which starts before the limit, and is not negative.
    pub fn signed_cond(self) -> Cond {
        match self.cond {
            Cond::ULt => Cond::Lt,
            Cond::Ne if self.step > 0 => Cond::Lt,
            Cond::Ne => Cond::Gt,
            cond => cond,
        }
    }
}
