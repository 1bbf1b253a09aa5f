//! Which instructions may be absorbed by the one that uses them, and the patterns that both targets
//! look for.

use cranelift_entity::EntityRef;

use super::lowerer::{Lowerer, Select};
use super::uses::ValueFacts;
use crate::ir::{Access, Base, Binary, Cond, Op, Place, Slot, Unary, Value};
use crate::types::Ty;

/// How an index reaches 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Widening {
    None,
    Zero,
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub value: Value,
    pub shift: u8,
}

#[derive(Clone, Copy, Debug)]
pub enum Pointer {
    Slot(Slot),
    Value(Value),
}

/// `base + (index << shift) + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub base: Pointer,
    pub index: Option<Index>,
    pub offset: i32,
    /// The part of the offset that the IR added before the index, or to it. Without that part,
    /// `base + index` may point outside its object.
    pub regrouped: i32,
}

/// Offsets stay below this, so that adding a frame offset or the size of a block cannot overflow.
const OFFSET_LIMIT: i64 = 1 << 30;

impl<'a, I: Select> Lowerer<'a, I> {
    fn facts(&self, value: Value) -> &ValueFacts {
        &self.facts.values[value.index()]
    }

    pub fn constant(&self, value: Value) -> Option<i64> {
        self.function.as_const(value)
    }

    pub fn is_clean(&self, value: Value) -> bool {
        self.facts(value).clean
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.facts(value).uses == 1
    }

    /// The operation and operands of a value that is so cheap that each user may repeat it. The
    /// walk must not have passed it yet, or else the operands may have been dropped.
    pub fn repeatable(&self, value: Value) -> Option<(Op, &'a [Value])> {
        let inst = &self.function.insts[value];
        (self.facts(value).home <= self.facts.position).then_some((inst.op, &inst.args))
    }

    /// The operation and operands of a value that is in this block and has no other use.
    pub fn sole(&self, value: Value) -> Option<(Op, &'a [Value])> {
        let facts = self.facts(value);
        let inst = &self.function.insts[value];
        // Its one user may have been repeated elsewhere, which then needs it in a register.
        (facts.home == self.facts.position
            && facts.uses == 1
            && self.vregs[value.index()].is_none())
        .then_some((inst.op, &inst.args))
    }

    pub fn sole_binary(&self, value: Value, op: Binary) -> Option<(Value, Value)> {
        self.sole(value)
            .filter(|found| found.0 == Op::Binary(op))
            .map(|(_, args)| (args[0], args[1]))
    }

    /// The access, if `value` is a load that could as well happen at the current instruction, which
    /// alone uses it.
    pub fn movable_load(&self, value: Value) -> Option<Access> {
        let (Op::Load(access), _) = self.sole(value)? else {
            return None;
        };
        let then = self.facts(value).before;
        let now = self.facts.now;
        let undisturbed = if access.faults || access.volatile {
            then.effects + 1 == now.effects
        } else {
            then.writes == now.writes
        };
        // One machine instruction has one IL offset, which both exceptions would be reported at.
        let blurs_lines = access.faults && self.raises && self.function.insts[value].il != self.il;
        (undisturbed && !blurs_lines).then_some(access)
    }

    /// Takes over a [`Self::movable_load`], and gives its address.
    pub fn absorb_load(&mut self, value: Value) -> Address {
        let inst = &self.function.insts[value];
        let Op::Load(access) = inst.op else {
            panic!("{value} is not a load")
        };
        self.facts.values[value.index()].absorbed = true;
        if access.faults {
            self.il = inst.il;
        }
        self.address(access.place, inst.args.first().copied())
    }

    /// The comparison to make, looking through a test of another comparison's result, with any
    /// constant on the right.
    pub fn comparison(&self, cond: Cond, x: Value, y: Value) -> (Cond, Value, Value) {
        if matches!(cond, Cond::Eq | Cond::Ne)
            && self.constant(y) == Some(0)
            && let Some((Op::Compare(inner), &[a, b])) = self.sole(x)
        {
            let inner = if cond == Cond::Ne {
                inner
            } else {
                inner.negate(self.ty(a).is_float())
            };
            return self.comparison(inner, a, b);
        }
        let is_floating = |value| self.function.op(value).is_floating();
        let (cond, x, y) = if is_floating(x) && !is_floating(y) {
            (cond.swap(), y, x)
        } else {
            (cond, x, y)
        };
        match (cond, self.constant(y)) {
            (Cond::UGt, Some(0)) if self.ty(x).is_int() => (Cond::Ne, x, y),
            (Cond::ULe, Some(0)) if self.ty(x).is_int() => (Cond::Eq, x, y),
            _ => (cond, x, y),
        }
    }

    /// The operands of a binary instruction, with any constant on the right if the operation allows
    /// that.
    pub fn ordered(&self, op: Binary, x: Value, y: Value) -> (Value, Value) {
        if op.is_commutative() && self.function.op(x).is_floating() {
            (y, x)
        } else {
            (x, y)
        }
    }

    pub fn is_wide(&self, value: Value) -> bool {
        self.ty(value).size() == 8
    }

    /// Looks through conversions that leave the low `size` bytes as they are.
    pub fn without_conversions(&self, mut value: Value, size: u32) -> Value {
        loop {
            match self.sole(value) {
                Some((Op::Unary(Unary::Extend { bits, .. }), &[x]))
                    if u32::from(bits) >= size * 8 =>
                {
                    value = x
                }
                Some((Op::Unary(Unary::Truncate), &[x])) if size <= 4 && !self.ty(x).is_gc() => {
                    value = x
                }
                _ => return value,
            }
        }
    }

    /// A shift count without any masking that the instruction does by itself.
    pub fn shift_count(&self, count: Value, mask: i32) -> Value {
        match self.repeatable(count) {
            Some((Op::Binary(Binary::And), &[x, y]))
                if self.constant(y).is_some_and(|y| y as i32 & mask == mask) =>
            {
                x
            }
            _ => count,
        }
    }

    /// `value` as `x << shift`, for a shift of at most `limit`.
    pub fn scaled(&self, value: Value, limit: u8) -> Option<Index> {
        let (op, &[x, y]) = self.repeatable(value)? else {
            return None;
        };
        let shift = match (op, self.constant(y)?) {
            (Op::Binary(Binary::Shl), count) => count & (i64::from(self.ty(value).size()) * 8 - 1),
            (Op::Binary(Binary::Mul), factor @ 1..) if factor.count_ones() == 1 => {
                i64::from(factor.trailing_zeros())
            }
            _ => return None,
        };
        (shift <= i64::from(limit) && self.ty(value).is_int()).then_some(Index {
            value: x,
            shift: shift as u8,
        })
    }

    /// `value` as the extension of an `I32`. A zero extension that has nothing to do is dropped.
    pub fn widened(&self, value: Value) -> (Value, Widening) {
        match self.repeatable(value) {
            Some((Op::Unary(Unary::Extend { bits: 32, signed }), &[x])) => match signed {
                true => (x, Widening::Sign),
                false if self.ty(x) == Ty::I32 && self.is_clean(x) => (x, Widening::None),
                false => (x, Widening::Zero),
            },
            _ => (value, Widening::None),
        }
    }

    /// A place's address, with as much of the arithmetic behind `operand` as an address mode can
    /// do.
    pub fn address(&mut self, place: Place, operand: Option<Value>) -> Address {
        match place.base {
            Base::Slot(slot) => Address {
                base: Pointer::Slot(self.mention(slot)),
                index: None,
                offset: place.offset,
                regrouped: 0,
            },
            Base::Operand => {
                let pointer = operand.expect("an address operand");
                let facts = self.facts(pointer);
                // If the sum is needed anyway, its parts would only be kept alive for longer.
                self.sum(
                    pointer,
                    place.offset,
                    facts.uses == 1 || facts.uses == facts.address_uses,
                )
            }
        }
    }

    /// `value + offset` as an address. With `open`, it looks into `value` itself whatever other
    /// uses that has.
    pub fn sum(&mut self, value: Value, offset: i32, mut open: bool) -> Address {
        let offset = std::cell::Cell::new(offset);
        let mut outer = None;
        let add = |amount: Option<i64>, shift: u8| {
            let total = i64::from(offset.get())
                + (amount.filter(|n| n.unsigned_abs() < OFFSET_LIMIT as u64)? << shift);
            (total.abs() < OFFSET_LIMIT).then(|| offset.set(total as i32))
        };
        let mut base = value;
        let mut index = None;
        while open && let Some((Op::Binary(Binary::Add), &[x, y])) = self.repeatable(base) {
            let (x, y) = self.ordered(Binary::Add, x, y);
            if add(self.constant(y), 0).is_some() {
                base = x;
            } else if index.is_none() && self.facts(base).home == self.facts.position {
                let is_base = |value| {
                    self.ty(value).is_gc() || matches!(self.function.op(value), Op::SlotAddress(..))
                };
                let exchange = is_base(y) || self.scaled(x, 3).is_some();
                outer = Some(offset.get());
                let mut term;
                (base, term) = if exchange { (y, x) } else { (x, y) };
                if let Some((a, b)) = self.sole_binary(term, Binary::Add)
                    && add(self.constant(b), 0).is_some()
                {
                    term = a;
                }
                let mut found = self.scaled(term, 3).unwrap_or(Index {
                    value: term,
                    shift: 0,
                });
                if let Some((a, b)) = self.sole_binary(found.value, Binary::Add)
                    && add(self.constant(b), found.shift).is_some()
                {
                    found.value = a;
                }
                index = Some(found);
            } else {
                break;
            }
            open = self.has_one_use(base);
        }
        let base = match self.function.op(base) {
            Op::SlotAddress(slot, at) if add(Some(i64::from(at)), 0).is_some() => {
                Pointer::Slot(self.mention(slot))
            }
            _ => Pointer::Value(base),
        };
        Address {
            base,
            index,
            offset: offset.get(),
            regrouped: outer.map_or(0, |outer| offset.get() - outer),
        }
    }
}
