//! Making one store of neighbouring stores of constants, as a struct's fields get.
//!
//! Each store that there was lies within one that is made, so none can be seen half done.

use std::ops::Range;

use super::context::Context;
use crate::ir::{Access, Barrier, Function, MemoryKind, Op, Place, Value};
use crate::types::{MemTy, Ty};

const WORD: i32 = 8;

struct ConstantStore {
    /// Without one, the place is in a slot.
    address: Option<Value>,
    place: Place,
    size: i32,
    /// All zeros if there is more than a word.
    bits: u64,
    faults: bool,
}

impl ConstantStore {
    fn of(function: &Function, value: Value) -> Option<ConstantStore> {
        let inst = &function.insts[value];
        let (place, size, bits, faults) = match inst.op {
            Op::Store(access, Barrier::None) if !access.volatile && access.ty.size() <= 8 => {
                let size = access.ty.size();
                let bits = function.as_const(inst.args[0])? as u64 & u64::MAX >> (64 - 8 * size);
                (access.place, size, bits, access.faults)
            }
            Op::Zero { to, size } if size % 8 == 0 => (to, size, 0, false),
            _ => return None,
        };
        let address = inst.args.last().copied().filter(|_| place.slot().is_none());
        Some(ConstantStore {
            address,
            place,
            size: size as i32,
            bits,
            faults,
        })
    }

    fn bytes(&self) -> Range<i32> {
        self.place.offset..self.place.offset.saturating_add(self.size)
    }

    /// The store that does this one and the next, if one instruction can.
    fn then(&self, next: &ConstantStore) -> Option<ConstantStore> {
        let [low, high] = if self.place.offset < next.place.offset {
            [self, next]
        } else {
            [next, self]
        };
        let are_neighbours = self.address == next.address
            && self.place.base == next.place.base
            && low.bytes().end == high.bytes().start;
        if !are_neighbours || next.faults || low.place.offset < 0 {
            return None;
        }
        let size = low.size + high.size;
        let bits = if low.size >= WORD && high.size >= WORD {
            let are_zero_words = low.bits | high.bits == 0 && low.place.offset % WORD == 0;
            (are_zero_words && !self.faults && size as u32 <= Op::MAX_BLOCK).then_some(0)?
        } else {
            (low.size == high.size && low.place.offset % size == 0)
                .then(|| low.bits | high.bits << (8 * low.size))?
        };
        let fits_instruction = size < WORD || i32::try_from(bits as i64).is_ok();
        fits_instruction.then_some(ConstantStore {
            size,
            bits,
            faults: self.faults,
            ..*low
        })
    }

    fn replace(&self, function: &mut Function, value: Value) {
        let size = self.size as u32;
        let (op, stored) = if self.size > WORD {
            (
                Op::Zero {
                    to: self.place,
                    size,
                },
                None,
            )
        } else {
            let access = Access {
                place: self.place,
                ty: MemTy::int(size),
                faults: self.faults,
                volatile: false,
                invariant: false,
                memory: MemoryKind::Any,
            };
            let ty = if self.size == WORD { Ty::I64 } else { Ty::I32 };
            (
                Op::Store(access, Barrier::None),
                Some(function.constant(ty, self.bits as i64)),
            )
        };
        function.insts[value].op = op;
        function.insts[value].args = stored.into_iter().chain(self.address).collect();
    }
}

/// Of the last two instructions.
fn merged(function: &Function, insts: &[Value]) -> Option<ConstantStore> {
    let &[first, second] = insts.last_chunk()?;
    let second = ConstantStore::of(function, second)?;
    ConstantStore::of(function, first)?.then(&second)
}

pub fn run(function: &mut Function, _: &mut Context) {
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let insts = &function.blocks[block].insts;
        if insts
            .windows(2)
            .all(|pair| merged(function, pair).is_none())
        {
            continue;
        }
        let mut kept = Vec::with_capacity(insts.len());
        for value in std::mem::take(&mut function.blocks[block].insts) {
            kept.push(value);
            while let Some(store) = merged(function, &kept) {
                kept.pop();
                store.replace(function, kept[kept.len() - 1]);
            }
        }
        function.blocks[block].insts = kept;
    }
}
