//! The values of a loop for all the iterations of one round.
//!
//! A value is asked for at a size, and its lanes then hold that many of its low bytes. So what is only
//! stored as a byte is computed in bytes, wherever the higher bits cannot matter, and what a lane has beyond its value
//! is undefined. Lanes that are wider than
//! the loop's smallest element take several vectors. Branches become masks.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::plan::{Plan, Stream};
use crate::ir::{
    Binary, Block, Bounds, Cond, Exit, Inst, InstBuilder, Location, MemoryKind, Op, Unary, Value,
    bounds_of,
};
use crate::simd::{Kind, Lane, Relation, Shape, Shift, Vectors};
use crate::target::Target;
use crate::transform::{EdgeId, Iteration, Prechecks};
use crate::types::{MemTy, Ty};

/// The most vectors that one value may take.
const MAX_PARTS: u32 = 4;

/// The vectors of one value, in the order of the iterations.
pub type Parts = SmallVec<[Value; MAX_PARTS as usize]>;

/// Each method gives nothing for what has no exact form in vectors.
pub struct Lanes<'l> {
    pub prechecks: Prechecks<'l>,
    pub plan: &'l Plan<'l>,
    target: Target,
    /// The round's first iteration.
    pub iteration: Iteration,
    known: FxHashMap<(Value, u32), Parts>,
}

impl<'l> Lanes<'l> {
    pub fn new(prechecks: Prechecks<'l>, plan: &'l Plan<'l>, target: Target) -> Lanes<'l> {
        Lanes {
            prechecks,
            plan,
            target,
            iteration: Iteration::default(),
            known: FxHashMap::default(),
        }
    }

    pub fn vectors(&mut self, lane: Lane) -> Vectors<'_> {
        let shape = Shape {
            size: self.plan.vector_size,
            lane,
        };
        Vectors::new(&mut self.prechecks.builder, self.target, shape)
    }

    pub fn inst(&self, value: Value) -> Inst {
        self.prechecks.builder.function.insts[value].clone()
    }

    /// How many vectors a value takes at this size.
    pub fn part_count(&self, size: u32) -> Option<usize> {
        let count = size / self.plan.unit;
        (1..=MAX_PARTS).contains(&count).then_some(count as usize)
    }

    pub fn map(
        &mut self,
        lane: Lane,
        x: &Parts,
        op: impl Fn(&mut Vectors, Value) -> Option<Value>,
    ) -> Option<Parts> {
        x.iter().map(|&x| op(&mut self.vectors(lane), x)).collect()
    }

    pub fn zip(
        &mut self,
        lane: Lane,
        x: &Parts,
        y: &Parts,
        op: impl Fn(&mut Vectors, Value, Value) -> Option<Value>,
    ) -> Option<Parts> {
        x.iter()
            .zip(y)
            .map(|(&x, &y)| op(&mut self.vectors(lane), x, y))
            .collect()
    }

    /// Where each vector of the stream is in this round.
    fn locations(&mut self, stream: &Stream) -> Option<Vec<Location>> {
        let address = self.prechecks.evaluate(stream.address, &mut self.iteration);
        let memory = match stream.access.memory {
            MemoryKind::WholeElement | MemoryKind::Element => MemoryKind::Element,
            _ => MemoryKind::Any,
        };
        let first = Location {
            offset: stream.access.place.offset,
            memory,
            ..Location::known(address)
        };
        let parts = 0..self.part_count(stream.access.ty.size())? as u32;
        Some(
            parts
                .map(|part| first.plus(part * self.plan.vector_size))
                .collect(),
        )
    }

    pub fn load(&mut self, stream: &Stream) -> Option<()> {
        let lane = Lane::of(stream.access.ty);
        let locations = self.locations(stream)?;
        let parts: Option<Parts> = locations
            .into_iter()
            .map(|at| self.vectors(lane).load(at))
            .collect();
        self.known.insert((stream.inst, lane.size), parts?);
        Some(())
    }

    pub fn store(&mut self, stream: &Stream) -> Option<()> {
        let lane = Lane::of(stream.access.ty);
        let parts = self.of(self.inst(stream.inst).args[0], lane.size)?;
        let locations = self.locations(stream)?;
        locations
            .into_iter()
            .zip(parts)
            .try_for_each(|(at, part)| self.vectors(lane).store(at, part))
    }

    /// Keeps the low bytes of each lane, or extends it.
    fn resize(&mut self, mut parts: Parts, mut from: Lane, size: u32) -> Option<Parts> {
        self.part_count(size)?;
        while from.size != size {
            let mut vectors = self.vectors(from);
            if from.size < size {
                let halves = parts.iter().flat_map(|&part| [(part, false), (part, true)]);
                parts = halves
                    .map(|(part, upper)| vectors.widened(part, upper))
                    .collect::<Option<_>>()?;
                from.size *= 2;
            } else {
                parts = parts
                    .chunks(2)
                    .map(|pair| vectors.narrowed(pair[0], pair[1]))
                    .collect::<Option<_>>()?;
                from.size /= 2;
            }
        }
        Some(parts)
    }

    /// The narrowest lane that holds each of the values whole. With `kind`, the operation at the full size
    /// needs that one.
    fn exact_lane(&self, values: &[Value], kind: Kind) -> Lane {
        let function = &*self.prechecks.builder.function;
        let full = function.ty(values[0]).size();
        let fits = |lane: &Lane| {
            let range = Bounds::of_bits(8 * lane.size as u8, lane.kind == Kind::Signed);
            // A negative value is another number to an unsigned operation.
            (lane.kind == Kind::Unsigned || kind == Kind::Signed)
                && values
                    .iter()
                    .all(|&value| bounds_of(function, value).inside(range))
        };
        let sizes = [1, 2, 4]
            .into_iter()
            .filter(|size| (self.plan.unit..full).contains(size));
        let mut lanes = sizes.flat_map(|size| [Lane::signed(size), Lane::unsigned(size)]);
        lanes.find(fits).unwrap_or(Lane { kind, size: full })
    }

    pub fn of(&mut self, value: Value, size: u32) -> Option<Parts> {
        if let Some(known) = self.known.get(&(value, size)) {
            return Some(known.clone());
        }
        let parts = self.compute(value, size)?;
        self.known.insert((value, size), parts.clone());
        Some(parts)
    }

    fn compute(&mut self, value: Value, size: u32) -> Option<Parts> {
        let count = self.part_count(size)?;
        let Inst { op, ty, args, .. } = self.inst(value);
        let lane = match ty {
            Ty::F32 | Ty::F64 if size == ty.size() => Lane {
                kind: Kind::Float,
                size,
            },
            Ty::I32 | Ty::I64 => Lane::unsigned(size),
            _ => return None,
        };
        if self.plan.is_invariant(value) {
            let scalar = self.prechecks.hoist(value);
            return Some(Parts::from_elem(self.splat(lane, scalar)?, count));
        }
        match op {
            Op::Param => match self
                .plan
                .the_loop
                .step_of(self.prechecks.builder.function, value)
            {
                Some(step) => self.progression(value, lane, step),
                None => self.merged(value, size, &mut |this, arg| this.of(arg, size)),
            },
            Op::Load(access) => {
                let loaded = self.known.get(&(value, access.ty.size()))?.clone();
                self.resize(loaded, Lane::of(access.ty), size)
            }
            Op::Unary(op) => self.unary(op, lane, args[0]),
            Op::Binary(op @ (Binary::Shr | Binary::UShr | Binary::Shl)) => {
                self.shifted(op, size, args[0], args[1])
            }
            Op::Binary(op) => {
                let x = self.of(args[0], size)?;
                let y = self.of(args[1], size)?;
                self.binary(op, lane, &x, &y)
            }
            Op::Compare(cond) => {
                let mask = self.comparison(cond, args[0], args[1], size)?;
                self.map(lane, &mask, |vectors, mask| vectors.negate(mask))
            }
            Op::Select(cond) => {
                let mask = self.comparison(cond, args[0], args[1], size)?;
                let then = self.of(args[2], size)?;
                let otherwise = self.of(args[3], size)?;
                self.select(size, &mask, &then, &otherwise)
            }
            _ => None,
        }
    }

    /// The scalar is from before the loop.
    pub fn splat(&mut self, lane: Lane, scalar: Value) -> Option<Value> {
        let shape = Shape {
            size: self.plan.vector_size,
            lane,
        };
        let target = self.target;
        self.prechecks.before_loop(|prechecks| {
            let scalar = for_lane(&mut prechecks.builder, scalar, lane);
            Vectors::new(&mut prechecks.builder, target, shape).splat(scalar)
        })
    }

    /// Of a parameter with a constant step.
    fn progression(&mut self, param: Value, lane: Lane, step: i64) -> Option<Parts> {
        let first = for_lane(&mut self.prechecks.builder, self.iteration[&param], lane);
        let count = self.part_count(lane.size)? as u32;
        let mut vectors = self.vectors(lane);
        let lanes = vectors.shape().count();
        let firsts = vectors.splat(first)?;
        (0..count)
            .map(|part| {
                let offsets = vectors.constant(|index| step * i64::from(part * lanes + index));
                vectors.op("Add", &[firsts, offsets])
            })
            .collect()
    }

    fn unary(&mut self, op: Unary, lane: Lane, x: Value) -> Option<Parts> {
        let size = lane.size;
        let from = self.prechecks.builder.ty(x);
        match op {
            Unary::Truncate => self.of(x, size),
            Unary::Extend { bits, .. } if u32::from(bits) >= 8 * size => self.of(x, size),
            Unary::Extend { bits, signed } => {
                let kind = if signed { Kind::Signed } else { Kind::Unsigned };
                let narrow = Lane {
                    kind,
                    size: u32::from(bits) / 8,
                };
                let held = Lane {
                    kind,
                    size: narrow.size.max(self.plan.unit),
                };
                let mut parts = self.of(x, held.size)?;
                if held != narrow {
                    let unused = self
                        .prechecks
                        .builder
                        .int(8 * (held.size - narrow.size) as i32);
                    let back = if signed {
                        Shift::Arithmetic
                    } else {
                        Shift::Logical
                    };
                    parts = self.map(Lane::unsigned(held.size), &parts, |vectors, x| {
                        let raised = vectors.shift(Shift::Left, x, unused)?;
                        vectors.shift(back, raised, unused)
                    })?;
                }
                self.resize(parts, held, size)
            }
            Unary::IntToFloat { signed: true } if (from, size) == (Ty::I32, 4) => {
                let parts = self.of(x, size)?;
                self.map(Lane::signed(4), &parts, |vectors, x| {
                    vectors
                        .op("ConvertToSingle", &[x])
                        .or_else(|| vectors.op("ConvertToVector128Single", &[x]))
                })
            }
            Unary::IntToFloat { signed: true } if (from, size) == (Ty::I32, 8) => {
                self.doubles_of(x)
            }
            Unary::FloatResize => {
                let parts = self.of(x, from.size())?;
                self.resize(parts, Lane::of(MemTy::of(from)), size)
            }
            Unary::Neg | Unary::Not | Unary::Abs | Unary::Sqrt => {
                let parts = self.of(x, size)?;
                self.map(lane, &parts, |vectors, x| match op {
                    Unary::Neg => vectors.negate(x),
                    Unary::Not => vectors.not(x),
                    Unary::Abs => vectors.abs(x),
                    _ => vectors.op("Sqrt", &[x]),
                })
            }
            _ => None,
        }
    }

    /// Of an `I32`. x64 widens as it converts.
    fn doubles_of(&mut self, x: Value) -> Option<Parts> {
        self.part_count(8)?;
        let integers = self.of(x, 4)?;
        let mut vectors = self.vectors(Lane::signed(4));
        let mut convert = |(part, upper)| {
            if vectors.is_x64() {
                let half = vectors.half(part, upper)?;
                return vectors.op("ConvertToVector128Double", &[half]);
            }
            let wide = vectors.widened(part, upper)?;
            vectors.with(Lane::signed(8)).op("ConvertToDouble", &[wide])
        };
        let halves = integers
            .iter()
            .flat_map(|&part| [(part, false), (part, true)]);
        halves.map(&mut convert).collect()
    }

    /// One whose low bits depend only on the low bits of its operands, or one on floats.
    pub fn binary(&mut self, op: Binary, lane: Lane, x: &Parts, y: &Parts) -> Option<Parts> {
        let name = match op {
            Binary::Mul => return self.zip(lane, x, y, |vectors, x, y| vectors.multiply(x, y)),
            Binary::Add => "Add",
            Binary::Sub => "Subtract",
            Binary::FloatDiv => "Divide",
            Binary::And => "And",
            Binary::Or => "Or",
            Binary::Xor => "Xor",
            _ => return None,
        };
        self.zip(lane, x, y, |vectors, x, y| vectors.op(name, &[x, y]))
    }

    fn shifted(&mut self, op: Binary, size: u32, x: Value, count: Value) -> Option<Parts> {
        let count = self
            .plan
            .is_invariant(count)
            .then(|| self.prechecks.hoist(count))?;
        let kind = if op == Binary::Shr {
            Kind::Signed
        } else {
            Kind::Unsigned
        };
        let full = Lane {
            kind,
            size: self.prechecks.builder.ty(x).size(),
        };
        let narrowest = if op == Binary::Shl {
            Lane::unsigned(size)
        } else {
            self.exact_lane(&[x], kind)
        };
        // Counts are taken modulo the width.
        let counts = bounds_of(self.prechecks.builder.function, count);
        let lane = if counts.within(0, i64::from(8 * narrowest.size.min(full.size) - 1)) {
            narrowest
        } else {
            full
        };
        let shift = match (op, lane.kind) {
            (Binary::Shl, _) => Shift::Left,
            (_, Kind::Signed) => Shift::Arithmetic,
            _ => Shift::Logical,
        };
        let parts = self.of(x, lane.size)?;
        let parts = self.map(Lane::unsigned(lane.size), &parts, |vectors, x| {
            vectors.shift(shift, x, count)
        })?;
        self.resize(parts, lane, size)
    }

    pub fn select(
        &mut self,
        size: u32,
        mask: &Parts,
        then: &Parts,
        otherwise: &Parts,
    ) -> Option<Parts> {
        let mut vectors = self.vectors(Lane::unsigned(size));
        (0..mask.len())
            .map(|part| vectors.select(mask[part], then[part], otherwise[part]))
            .collect()
    }

    fn comparing_lane(&self, cond: Cond, x: Value, y: Value) -> Lane {
        let ty = self.prechecks.builder.ty(x);
        match cond {
            _ if ty.is_float() => Lane {
                kind: Kind::Float,
                size: ty.size(),
            },
            Cond::ULt | Cond::ULe | Cond::UGt | Cond::UGe => {
                self.exact_lane(&[x, y], Kind::Unsigned)
            }
            _ => self.exact_lane(&[x, y], Kind::Signed),
        }
    }

    /// All ones in the lanes where it holds.
    fn comparison(&mut self, cond: Cond, x: Value, y: Value, size: u32) -> Option<Parts> {
        let lane = self.comparing_lane(cond, x, y);
        let is_unordered =
            lane.is_float() && matches!(cond, Cond::ULt | Cond::ULe | Cond::UGt | Cond::UGe);
        let is_negated = cond == Cond::Ne || is_unordered;
        let cond = if is_negated {
            cond.negate(lane.is_float())
        } else {
            cond
        };
        let x = self.of(x, lane.size)?;
        let y = self.of(y, lane.size)?;
        let mask = self.zip(lane, &x, &y, |vectors, x, y| {
            let mask = match cond {
                Cond::Eq | Cond::Ne => vectors.op("CompareEqual", &[x, y]),
                Cond::Gt | Cond::UGt => vectors.compare(Relation::Greater, x, y),
                Cond::Lt | Cond::ULt => vectors.compare(Relation::Greater, y, x),
                Cond::Ge | Cond::UGe => vectors.compare(Relation::AtLeast, x, y),
                Cond::Le | Cond::ULe => vectors.compare(Relation::AtLeast, y, x),
            }?;
            if is_negated {
                vectors.with(Lane::unsigned(lane.size)).not(mask)
            } else {
                Some(mask)
            }
        })?;
        self.resize(mask, Lane::signed(lane.size), size)
    }

    /// The comparison that holds where the edge of a branch is taken.
    pub fn condition_of(&self, edge: EdgeId) -> Option<(Cond, Value, Value)> {
        let function = &*self.prechecks.builder.function;
        let end = &function.blocks[edge.source].end;
        let Exit::Branch(cond) = end.exit else {
            return None;
        };
        let held = if edge.index == 0 {
            cond
        } else {
            cond.negate(function.ty(end.args[0]).is_float())
        };
        self.plan
            .is_open_branch(function, edge.source)
            .then(|| (held, end.args[0], end.args[1]))
    }

    /// The lanes of the iterations that take the edge.
    fn edge_mask(&mut self, edge: EdgeId, size: u32) -> Option<Parts> {
        let lane = Lane::unsigned(size);
        let Some((cond, x, y)) = self.condition_of(edge) else {
            return self.block_mask(edge.source, size);
        };
        let holds = self.comparison(cond, x, y, size)?;
        if self.plan.always_runs(edge.source) {
            return Some(holds);
        }
        let reaches = self.block_mask(edge.source, size)?;
        self.binary(Binary::And, lane, &reaches, &holds)
    }

    fn block_mask(&mut self, block: Block, size: u32) -> Option<Parts> {
        let lane = Lane::unsigned(size);
        if self.plan.always_runs(block) {
            return Some(Parts::from_elem(
                self.vectors(lane).repeated(-1),
                self.part_count(size)?,
            ));
        }
        let edges = self.plan.edges_to(self.prechecks.builder.function, block);
        let mut mask = self.edge_mask(*edges.first()?, size)?;
        for &edge in &edges[1..] {
            let more = self.edge_mask(edge, size)?;
            mask = self.binary(Binary::Or, lane, &mask, &more)?;
        }
        Some(mask)
    }

    /// Whether any iteration of the round takes the edge, as an `I32`.
    pub fn any_takes(&mut self, edge: EdgeId) -> Option<Value> {
        let (cond, x, y) = self.condition_of(edge)?;
        let lane = Lane::unsigned(self.comparing_lane(cond, x, y).size);
        let mask = self.edge_mask(edge, lane.size)?;
        let mut vectors = self.vectors(lane);
        let any = mask[1..]
            .iter()
            .try_fold(mask[0], |any, &part| vectors.op("Or", &[any, part]))?;
        vectors.reduce_mask(any, false)
    }

    /// The edges that lead to the parameter of a block other than the header, each with what it passes.
    pub fn arrivals(&self, param: Value) -> Option<Vec<(EdgeId, Value)>> {
        let function = &*self.prechecks.builder.function;
        let position_in = |&block: &Block| {
            Some((
                block,
                function.blocks[block]
                    .params
                    .iter()
                    .position(|&it| it == param)?,
            ))
        };
        let (block, index) = self.plan.predictable.blocks[1..]
            .iter()
            .find_map(position_in)?;
        let with_argument = |edge: EdgeId| {
            (
                edge,
                function.blocks[edge.source].end.edges[edge.index].args[index],
            )
        };
        Some(
            self.plan
                .edges_to(function, block)
                .into_iter()
                .map(with_argument)
                .collect(),
        )
    }

    /// Such a parameter, from the lanes of its arguments.
    pub fn merged(
        &mut self,
        param: Value,
        size: u32,
        of: &mut dyn FnMut(&mut Self, Value) -> Option<Parts>,
    ) -> Option<Parts> {
        let arrivals = self.arrivals(param)?;
        // The argument that most edges pass needs no mask.
        let frequency = |arg: &Value| arrivals.iter().filter(|it| it.1 == *arg).count();
        let usual = arrivals.iter().map(|it| it.1).max_by_key(frequency)?;
        let mut merged = of(self, usual)?;
        for &(edge, arg) in arrivals.iter().filter(|it| it.1 != usual) {
            let mask = self.edge_mask(edge, size)?;
            let then = of(self, arg)?;
            merged = self.select(size, &mask, &then, &merged)?;
        }
        Some(merged)
    }
}

/// The scalar in a register of the size that the lane is filled from.
fn for_lane(builder: &mut impl InstBuilder, scalar: Value, lane: Lane) -> Value {
    match lane.size {
        _ if lane.is_float() => scalar,
        8 => builder.widen(scalar, false),
        _ => builder.narrow(scalar),
    }
}
