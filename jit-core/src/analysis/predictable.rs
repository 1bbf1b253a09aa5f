//! The checks of a counted loop whose outcome in every iteration can be found before the first.
//!
//! That is so if their operands never change, or if one moves in step with the counter: it is then
//! enough to look at the first and the last iteration. Such an operand may come from a load, which
//! becomes valid before the loop once the checks on the way to it are made there too.

use rustc_hash::FxHashSet;

use super::aliasing::{AliasSet, Aliasing};
use super::counted::CountedLoop;
use crate::ir::{
    Base, Binary, Block, Cond, Edge, Exit, Function, Guard, MemoryKind, Op, Throw, Unary, Value,
    is_length,
};
use crate::types::Ty;

/// An edge that is taken no more often than this is a failed check or a wrong guess.
const MAX_RARE_LIKELIHOOD: f32 = 0.02;
/// How deeply an index is taken apart, and how far it may move for each unit of the counter.
const MAX_DEPTH: u32 = 6;
const MAX_SLOPE: i64 = 1 << 16;

/// How much an `I32` changes when the counter rises by 1, with wrapping.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slope {
    Constant(i64),
    /// By a value that never changes.
    Invariant(Value),
}

pub const FLAT: Slope = Slope::Constant(0);

/// `x` stands in `cond` to `y` in every iteration. `y` never changes.
#[derive(Clone, Copy)]
pub struct Claim {
    pub cond: Cond,
    pub x: Value,
    pub slope: Slope,
    pub y: Value,
}

#[derive(Clone, Copy)]
pub enum Prediction {
    /// The loop's own test, which gives the last iteration.
    Test,
    /// A `ThrowIf` does not throw.
    Passes(Value, Claim),
    /// A `NullCheck` does not throw.
    NonNull(Value),
    /// The block's branch takes the edge of this index.
    Takes(Block, usize, Claim),
}

/// What is known of the way from the header to some point.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    /// It has a branch or a call that may be what makes a load valid.
    Nothing,
    /// It has checks of indices or for overflow, which do not bear on an object's fields.
    Fields,
    /// All on it has been predicted.
    Everything,
}

pub struct Predictable {
    /// In the order of the code.
    pub predictions: Vec<Prediction>,
    /// The blocks that can run if all of them hold, in reverse postorder.
    pub blocks: Vec<Block>,
    /// The loop's instructions that never change, and are valid before it once the predictions hold.
    movable: FxHashSet<Value>,
}

fn is_rare(function: &Function, edge: &Edge) -> bool {
    edge.likelihood <= MAX_RARE_LIKELIHOOD
        || function.blocks[edge.target].end.exit == Exit::Unreachable
}

impl Predictable {
    /// None if the loop's limit may change.
    pub fn new(
        function: &Function,
        aliasing: &Aliasing,
        the_loop: &CountedLoop,
    ) -> Option<Predictable> {
        // What only a wrong guess leads to, such as a virtual call, does not disturb the loop without it.
        let mut usual = vec![the_loop.header()];
        for &block in &the_loop.blocks {
            if usual.contains(&block) {
                let edges = function.blocks[block]
                    .end
                    .edges
                    .iter()
                    .filter(|edge| !is_rare(function, edge));
                usual.extend(
                    edges
                        .map(|edge| edge.target)
                        .filter(|&it| the_loop.contains(it)),
                );
            }
        }
        let written_in = |blocks: &[Block]| {
            blocks
                .iter()
                .fold(0, |set, &block| set | aliasing.written_in(function, block))
        };
        let survey = |written| Surveyor::new(function, aliasing, the_loop, written).survey();
        let hoped = written_in(&usual);
        let found = survey(hoped)?;
        if written_in(&found.blocks) & !hoped == 0 {
            return Some(found);
        }
        survey(written_in(&the_loop.blocks))
    }

    pub fn is_invariant(&self, the_loop: &CountedLoop, value: Value) -> bool {
        !the_loop.defines(value) || self.movable.contains(&value)
    }

    pub fn slope(
        &self,
        function: &Function,
        the_loop: &CountedLoop,
        value: Value,
    ) -> Option<Slope> {
        self.slope_within(function, the_loop, value, MAX_DEPTH)
    }

    fn slope_within(
        &self,
        function: &Function,
        the_loop: &CountedLoop,
        value: Value,
        depth: u32,
    ) -> Option<Slope> {
        if self.is_invariant(the_loop, value) {
            return Some(FLAT);
        }
        if function.ty(value) != Ty::I32 || depth == 0 {
            return None;
        }
        let of =
            |index| self.slope_within(function, the_loop, function.arg(value, index), depth - 1);
        let slope = match function.op(value) {
            Op::Param => {
                let step = the_loop.step_of(function, value)?;
                (step % the_loop.test.step == 0).then(|| step / the_loop.test.step)?
            }
            Op::Unary(Unary::Neg | Unary::Not) => match of(0)? {
                Slope::Constant(x) => -x,
                Slope::Invariant(_) => return None,
            },
            Op::Binary(op) => match (
                op,
                of(0)?,
                of(1)?,
                function.as_const(function.arg(value, 1)),
            ) {
                (Binary::Add | Binary::Sub, slope, FLAT, _) | (Binary::Add, FLAT, slope, _) => {
                    return Some(slope);
                }
                (Binary::Add, Slope::Constant(x), Slope::Constant(y), _) => x + y,
                (Binary::Sub, Slope::Constant(x), Slope::Constant(y), _) => x - y,
                (Binary::Mul, Slope::Constant(x), _, Some(factor)) => x * factor,
                (Binary::Shl, Slope::Constant(x), _, Some(count @ 0..32)) => x << count,
                (Binary::Mul, Slope::Constant(1), FLAT, _) => {
                    return Some(Slope::Invariant(function.arg(value, 1)));
                }
                (Binary::Mul, FLAT, Slope::Constant(1), _) => {
                    return Some(Slope::Invariant(function.arg(value, 0)));
                }
                _ => return None,
            },
            _ => return None,
        };
        // Only an invariant is flat: `i - i` cannot be computed before the loop.
        (1..=MAX_SLOPE)
            .contains(&slope.abs())
            .then_some(Slope::Constant(slope))
    }

    /// The edge that the block's branch takes, if that is predicted.
    pub fn edge_taken(&self, block: Block) -> Option<usize> {
        self.predictions
            .iter()
            .find_map(|prediction| match *prediction {
                Prediction::Takes(source, index, _) if source == block => Some(index),
                _ => None,
            })
    }

    /// Whether the instruction is a check that is predicted to pass.
    pub fn passes(&self, check: Value) -> bool {
        let is_of_check = |it: &Prediction| matches!(*it, Prediction::Passes(own, _) | Prediction::NonNull(own) if own == check);
        self.predictions.iter().any(is_of_check)
    }
}

struct Surveyor<'s> {
    function: &'s Function,
    aliasing: &'s Aliasing,
    the_loop: &'s CountedLoop,
    written: AliasSet,
    found: Predictable,
    certainty: Certainty,
    /// Before the test, the counter also takes the value that ends the loop.
    is_past_test: bool,
    /// A branch on the counter, or on something that never changes, may keep a check from ever being made
    /// when it would fail. Testing it beforehand would then never let the fast loop run.
    may_be_guarded: bool,
}

impl<'s> Surveyor<'s> {
    fn new(
        function: &'s Function,
        aliasing: &'s Aliasing,
        the_loop: &'s CountedLoop,
        written: AliasSet,
    ) -> Self {
        Surveyor {
            function,
            aliasing,
            the_loop,
            written,
            found: Predictable {
                predictions: Vec::new(),
                blocks: Vec::new(),
                movable: FxHashSet::default(),
            },
            certainty: Certainty::Everything,
            is_past_test: false,
            may_be_guarded: false,
        }
    }

    fn survey(mut self) -> Option<Predictable> {
        let mut reached = vec![self.the_loop.header()];
        for &block in &self.the_loop.blocks {
            if !reached.contains(&block) {
                continue;
            }
            self.found.blocks.push(block);
            let data = &self.function.blocks[block];
            for &value in &data.insts {
                self.visit(value);
            }
            match self.only_edge(block)? {
                Some(index) => reached.push(data.end.edges[index].target),
                None => {
                    self.certainty = Certainty::Nothing;
                    self.may_be_guarded |=
                        data.end.args.iter().all(|&arg| self.slope(arg).is_some());
                    reached.extend(data.end.edges.iter().map(|edge| edge.target));
                }
            }
        }
        self.is_past_test.then_some(self.found)
    }

    fn slope(&self, value: Value) -> Option<Slope> {
        self.found.slope(self.function, self.the_loop, value)
    }

    fn is_invariant(&self, value: Value) -> bool {
        self.found.is_invariant(self.the_loop, value)
    }

    fn claim(&self, cond: Cond, x: Value, y: Value) -> Option<Claim> {
        let (cond, x, y) = if self.is_invariant(y) {
            (cond, x, y)
        } else {
            (cond.swap(), y, x)
        };
        let slope = self
            .slope(x)
            .filter(|_| self.is_invariant(y) && !self.may_be_guarded)?;

        let holds_between_ends =
            self.is_past_test && slope != FLAT && !matches!(cond, Cond::Eq | Cond::Ne);
        (self.function.ty(x).is_int() && (self.is_invariant(x) || holds_between_ends))
            .then_some(Claim { cond, x, slope, y })
    }

    /// The index of the one edge that is left to the block, if there is just one. None if the loop is not
    /// counted after all.
    fn only_edge(&mut self, block: Block) -> Option<Option<usize>> {
        let test = self.the_loop.test;
        let end = &self.function.blocks[block].end;
        if block == test.block {
            self.is_past_test = true;
            self.found.predictions.push(Prediction::Test);
            return self.is_invariant(test.limit).then_some(Some(test.staying));
        }
        let Exit::Branch(cond) = end.exit else {
            return Some((end.exit == Exit::Jump).then_some(0));
        };
        let prediction = (0..2).find_map(|index| {
            let other = &end.edges[1 - index];
            let held = if index == 0 { cond } else { cond.negate(false) };
            let claim = self.claim(held, end.args[0], end.args[1])?;
            // A rare branch on the counter may well be taken once in each run of the loop.
            let is_check = self.function.blocks[other.target].end.exit == Exit::Unreachable;
            let is_expected = is_check || is_rare(self.function, other) && claim.slope == FLAT;
            (is_expected && self.the_loop.contains(end.edges[index].target))
                .then_some((index, claim))
        });
        self.found
            .predictions
            .extend(prediction.map(|(index, claim)| Prediction::Takes(block, index, claim)));
        Some(prediction.map(|(index, _)| index))
    }

    fn visit(&mut self, value: Value) {
        let inst = &self.function.insts[value];
        let remaining = match inst.op {
            Op::ThrowIf(cond, exception) => {
                match self.claim(cond.negate(false), inst.args[0], inst.args[1]) {
                    Some(claim) => {
                        return self
                            .found
                            .predictions
                            .push(Prediction::Passes(value, claim));
                    }
                    None if matches!(exception, Throw::IndexOutOfRange | Throw::Overflow) => {
                        Certainty::Fields
                    }
                    None => Certainty::Nothing,
                }
            }
            Op::NullCheck if self.is_invariant(inst.args[0]) && !self.may_be_guarded => {
                return self.found.predictions.push(Prediction::NonNull(value));
            }
            _ if self.can_move(value) => {
                self.found.movable.insert(value);
                return;
            }
            // Whoever moves a load tests its own pointer for null.
            Op::NullCheck | Op::Load(_) | Op::Store(..) => Certainty::Everything,
            Op::Binary(op) if op.can_throw() => Certainty::Fields,
            _ if self.function.behaviour(value).can_throw() => Certainty::Nothing,
            _ => Certainty::Everything,
        };
        self.certainty = self.certainty.min(remaining);
    }

    fn can_move(&self, value: Value) -> bool {
        let inst = &self.function.insts[value];
        let behaviour = self.function.behaviour(value);
        if !behaviour.is_repeatable() || !inst.args.iter().all(|&arg| self.is_invariant(arg)) {
            return false;
        }
        let is_valid = self.certainty == Certainty::Everything
            || !behaviour.is_conditional()
            || match inst.guard {
                Guard::Operands => true,
                Guard::After(check) => !self.the_loop.defines(check) || self.found.passes(check),
                Guard::Position | Guard::InBounds => false,
            };
        let Op::Load(access) = inst.op else {
            return is_valid && !behaviour.has_effect();
        };
        let is_field = access.place.base == Base::Operand && access.memory == MemoryKind::Field;
        // Any object is long enough to have a length read from it.
        let is_harmless = is_field && (self.certainty == Certainty::Fields || is_length(access));
        (is_valid || is_harmless) && self.aliasing.read_by(access) & self.written == 0
    }
}
