//! What is known of integers and pointers at a point, from the branches and checks that dominate
//! it.
//!
//! Facts are comparisons that held. They are kept on a stack, which follows the walk of the
//! dominator tree.

use cranelift_entity::SecondaryMap;

use crate::ir::{
    Binary, Bounds, Cond, Function, NULL_PAGE, Op, Unary, Value, bounds_of, full_map, is_non_null,
};
use crate::types::Ty;

/// How many of a value's most recent facts are looked at, and how far a proof is followed.
const MAX_FACTS: usize = 6;
const DEPTH: u32 = 3;
/// Offsets stay below this, so that a proof can add them up.
const MAX_OFFSET: u64 = 1 << 31;

struct Fact {
    subject: Value,
    cond: Cond,
    other: Value,
    /// The subject's previous fact, as its position plus one.
    previous: u32,
}

#[derive(Default)]
pub struct Ranges {
    stack: Vec<Fact>,
    latest: SecondaryMap<Value, u32>,
}

/// Whether `a` holding makes `b` hold, for the same operands.
fn implies(a: Cond, b: Cond) -> bool {
    use Cond::*;
    a == b
        || matches!(
            (a, b),
            (Eq, Le | Ge | ULe | UGe)
                | (Lt, Le | Ne)
                | (Gt, Ge | Ne)
                | (ULt, ULe | Ne)
                | (UGt, UGe | Ne)
        )
}

impl Ranges {
    /// With no facts, and room for those about any of the function's values.
    pub fn of(function: &Function) -> Ranges {
        Ranges {
            stack: Vec::with_capacity(2 * function.layout.len()),
            latest: full_map(function.insts.len()),
        }
    }

    pub fn mark(&self) -> usize {
        self.stack.len()
    }

    pub fn forget_since(&mut self, mark: usize) {
        for fact in self.stack.drain(mark..).rev() {
            self.latest[fact.subject] = fact.previous;
        }
    }

    pub fn learn(&mut self, function: &Function, cond: Cond, x: Value, y: Value) {
        if !function.ty(x).is_int() {
            return;
        }
        for (subject, cond, other) in [(x, cond, y), (y, cond.swap(), x)] {
            if !function.op(subject).is_floating() {
                self.stack.push(Fact {
                    subject,
                    cond,
                    other,
                    previous: self.latest[subject],
                });
                self.latest[subject] = self.stack.len() as u32;
            }
        }
    }

    fn about(&self, value: Value) -> impl Iterator<Item = &Fact> {
        let at = |position: u32| self.stack.get((position as usize).checked_sub(1)?);
        std::iter::successors(at(self.latest[value]), move |fact| at(fact.previous)).take(MAX_FACTS)
    }

    pub fn is_non_null(&self, function: &Function, value: Value) -> bool {
        let derived = function.ty(value) == Ty::Byref
            && matches!(
                function.op(value),
                Op::Binary(Binary::Add) | Op::Unary(Unary::Retype)
            );
        // Unsafe code may get from any byref to null by a variable or negative offset.
        let is_within_base = || match function.insts[value].args[..] {
            [base, ..] if function.ty(base) == Ty::Ref => true,
            [base, offset] if function.ty(base) == Ty::Byref => {
                let offset = function.as_const(offset);
                offset.is_some_and(|it| (0..i64::from(NULL_PAGE)).contains(&it))
            }
            _ => false,
        };
        is_non_null(function, value)
            || self
                .about(value)
                .any(|fact| fact.cond == Cond::Ne && function.as_const(fact.other) == Some(0))
            || derived && is_within_base() && self.is_non_null(function, function.arg(value, 0))
    }

    pub fn bounds(&self, function: &Function, value: Value) -> Bounds {
        self.bounds_within(function, value, DEPTH)
    }

    fn bounds_within(&self, function: &Function, value: Value, depth: u32) -> Bounds {
        let all = Bounds::all(function.ty(value));
        let mut inner = |operand: Value| match function.as_const(operand) {
            Some(bits) => Bounds::new(bits, bits),
            None if depth == 0 => Bounds::all(function.ty(operand)),
            None => self.bounds_within(function, operand, depth - 1),
        };
        let mut bounds = Bounds::of_inst(function, value, &mut inner);
        let mut excluded = None;
        for fact in self.about(value) {
            let other = if depth >= DEPTH - 1 {
                bounds_of(function, fact.other).meet(self.constant_bounds(function, fact.other))
            } else {
                constant_or_all(function, fact.other)
            };
            let cond = match fact.cond {
                Cond::UGt if bounds.low >= 0 && other.low >= 0 => Cond::Gt,
                Cond::UGe if bounds.low >= 0 && other.low >= 0 => Cond::Ge,
                cond => cond,
            };
            bounds = bounds.meet(limit(cond, other, all));
            excluded = excluded
                .or((fact.cond == Cond::Ne && other.low == other.high).then_some(other.low));
        }
        match excluded {
            Some(edge) if edge == bounds.low && edge < bounds.high => {
                Bounds::new(edge + 1, bounds.high)
            }
            _ if bounds.low > bounds.high => Bounds::new(bounds.low, bounds.low),
            _ => bounds,
        }
    }

    /// From comparisons with constants alone.
    fn constant_bounds(&self, function: &Function, value: Value) -> Bounds {
        let all = Bounds::all(function.ty(value));
        self.about(value).fold(all, |bounds, fact| {
            bounds.meet(limit(fact.cond, constant_or_all(function, fact.other), all))
        })
    }

    /// The value as another plus a constant, if that addition cannot wrap.
    fn without_offset(&self, function: &Function, value: Value) -> Option<(Value, i64)> {
        if function.op(value) != Op::Binary(Binary::Add) {
            return None;
        }
        let base = function.arg(value, 0);
        let offset = function
            .as_const(function.arg(value, 1))
            .filter(|offset| offset.unsigned_abs() < MAX_OFFSET)?;
        let all = Bounds::all(function.ty(value));
        let bounds = self.bounds(function, base);
        let has_room = if offset > 0 {
            bounds.high <= all.high - offset
        } else {
            bounds.low >= all.low - offset
        };
        has_room.then_some((base, offset))
    }

    /// Whether `x + gap <= y` for certain, in signed and exact arithmetic.
    fn is_below(&self, function: &Function, x: Value, gap: i64, y: Value, depth: u32) -> bool {
        if x == y || depth == 0 {
            return x == y && gap <= 0;
        }
        let through = |fact: &Fact| {
            let step = match fact.cond {
                Cond::Lt => 1,
                Cond::Le | Cond::Eq => 0,
                Cond::ULt | Cond::ULe if self.bounds(function, fact.other).low >= 0 => {
                    i64::from(fact.cond == Cond::ULt)
                }
                _ => return false,
            };
            !function.op(fact.other).is_floating()
                && self.is_below(function, fact.other, gap - step, y, depth - 1)
        };
        let shrinks = |op| {
            function.op(x) == Op::Binary(op) && self.bounds(function, function.arg(x, 1)).low >= 0
        };
        self.about(x).any(through)
            || self
                .without_offset(function, x)
                .is_some_and(|(base, offset)| {
                    self.is_below(function, base, gap + offset, y, depth - 1)
                })
            || self
                .without_offset(function, y)
                .is_some_and(|(base, offset)| {
                    self.is_below(function, x, gap - offset, base, depth - 1)
                })
            || shrinks(Binary::URem)
                && self.is_below(function, function.arg(x, 1), gap - 1, y, depth - 1)
    }

    /// Whether the comparison holds, if that is certain.
    pub fn decide(&self, function: &Function, cond: Cond, x: Value, y: Value) -> Option<bool> {
        let ty = function.ty(x);
        if !ty.is_int() {
            return None;
        }
        let equality = matches!(cond, Cond::Eq | Cond::Ne);
        for fact in self.about(x) {
            if fact.other == y
                && (implies(fact.cond, cond) || implies(fact.cond, cond.negate(false)))
            {
                return Some(implies(fact.cond, cond));
            } else if equality
                && fact.cond == Cond::Eq
                && let (Op::Address(known), Op::Address(asked)) =
                    (function.op(fact.other), function.op(y))
            {
                return Some((known == asked) == (cond == Cond::Eq));
            }
        }
        if ty.is_gc() || function.ty(y).is_gc() {
            return (equality && function.as_const(y) == Some(0) && self.is_non_null(function, x))
                .then_some(cond == Cond::Ne);
        }
        let x_bounds = self.bounds(function, x);
        let y_bounds = self.bounds(function, y);
        let proves = |cond: Cond| match cond {
            Cond::Lt | Cond::Le => self.is_below(function, x, (cond == Cond::Lt).into(), y, DEPTH),
            Cond::Gt | Cond::Ge => self.is_below(function, y, (cond == Cond::Gt).into(), x, DEPTH),
            Cond::ULt | Cond::ULe => {
                x_bounds.low >= 0
                    && self.is_below(function, x, (cond == Cond::ULt).into(), y, DEPTH)
            }
            Cond::UGt | Cond::UGe => {
                y_bounds.low >= 0
                    && self.is_below(function, y, (cond == Cond::UGt).into(), x, DEPTH)
            }
            Cond::Eq | Cond::Ne => false,
        };
        let by_bounds = x_bounds.decide(cond, y_bounds);
        if by_bounds.is_some() || function.as_const(y).is_some() {
            by_bounds
        } else if proves(cond.negate(false)) {
            Some(false)
        } else {
            proves(cond).then_some(true)
        }
    }
}

fn constant_or_all(function: &Function, value: Value) -> Bounds {
    function
        .as_const(value)
        .map_or(Bounds::all(function.ty(value)), |bits| {
            Bounds::new(bits, bits)
        })
}

/// The values that can stand in `cond` to something within `other`.
fn limit(cond: Cond, other: Bounds, all: Bounds) -> Bounds {
    match cond {
        Cond::Eq => other,
        Cond::Lt => Bounds::new(all.low, other.high.saturating_sub(1)),
        Cond::Le => Bounds::new(all.low, other.high),
        Cond::Gt => Bounds::new(other.low.saturating_add(1), all.high),
        Cond::Ge => Bounds::new(other.low, all.high),
        Cond::ULt if other.low >= 0 => Bounds::new(0, other.high - 1),
        Cond::ULe if other.low >= 0 => Bounds::new(0, other.high),
        _ => all,
    }
}
