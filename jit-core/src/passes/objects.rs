//! Turning objects that never leave the method into slots, which promotion then splits like any
//! struct.
//!
//! An object stays if all that is done with it is to read and write it at constant offsets. It is
//! then passed to no block parameter either, so each use is of the latest allocation, and one slot
//! serves for all iterations of a loop.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::context::Context;
use crate::analysis::{User, Uses};
use crate::ir::{Access, Base, Builder, Function, InstBuilder, LENGTH_OFFSET, Op, Place, Value};
use crate::metrics::Metric;
use crate::transform::{Replacements, prune};
use crate::types::{MemTy, Roots, Ty};

/// How far into an object its accesses may reach.
const MAX_SIZE: i64 = 256;
/// The class, and an array's length.
const HEADER_SIZE: u32 = 16;

#[derive(Default)]
struct Usage {
    size: u32,
    references: BTreeSet<u32>,
    /// The offsets of the words into which anything else is stored.
    plain_words: BTreeSet<u32>,
}

impl Usage {
    fn of_header(function: &Function, object: Value) -> Usage {
        let is_array = function.new_array_length(function.arg(object, 0)).is_some();
        let length = is_array.then_some(LENGTH_OFFSET);
        Usage {
            plain_words: [0].into_iter().chain(length).collect(),
            ..Usage::default()
        }
    }

    fn add(&mut self, reach: &Reach, writes: bool) {
        let start = reach.offset as u32;
        let end = start + reach.size;
        self.size = self.size.max(end);
        if reach.is_reference {
            self.references.insert(start);
        } else if writes {
            self.plain_words.extend((start & !7..end).step_by(8));
        }
    }
}

/// One way in which an operand is used as an address.
struct Reach {
    operand: usize,
    offset: i32,
    size: u32,
    is_reference: bool,
}

/// The operands that the instruction only reads or writes through, if a slot could stand for them.
fn reaches(op: Op) -> [Option<Reach>; 2] {
    let at = |place: Place, operand, size, is_reference| {
        (place.base == Base::Operand).then_some(Reach {
            operand,
            offset: place.offset,
            size,
            is_reference,
        })
    };
    let scalar = |access: Access, operand| {
        at(
            access.place,
            operand,
            access.ty.size(),
            access.ty == MemTy::Ref,
        )
        .filter(|_| !access.volatile && access.ty != MemTy::Byref)
    };
    match op {
        Op::Load(access) => [scalar(access, 0), None],
        Op::Store(access, _) => [scalar(access, 1), None],
        Op::Zero { to, size } => [at(to, 0, size, false), None],
        // References come into an object one by one, which is how its roots are known.
        Op::Copy { to, from, size, gc } => [
            at(to, 0, size, false).filter(|_| !gc),
            at(from, usize::from(to.base == Base::Operand), size, false),
        ],
        _ => [None, None],
    }
}

/// How the object is used, if it stays in the method.
fn usage_of(function: &Function, uses: &Uses, object: Value) -> Option<Usage> {
    let mut usage = Usage::of_header(function, object);
    for &user in uses.of(object) {
        let User::Inst(user) = user else { return None };
        let inst = &function.insts[user];
        for operand in (0..inst.args.len()).filter(|&it| inst.args[it] == object) {
            let fits = |it: &Reach| {
                it.offset >= 0
                    && i64::from(it.offset) + i64::from(it.size) <= MAX_SIZE
                    && (!it.is_reference || it.offset % 8 == 0)
            };
            let reach = reaches(inst.op)
                .into_iter()
                .flatten()
                .find(|it| it.operand == operand)
                .filter(fits)?;
            let writes = match inst.op {
                Op::Store(..) => true,
                Op::Copy { to, .. } => to.base == Base::Operand && operand == 0,
                _ => false,
            };
            usage.add(&reach, writes);
        }
    }
    // Unsafe code, or code behind a type test that always fails, can take a number for a reference.
    // The collector must not.
    usage
        .references
        .is_disjoint(&usage.plain_words)
        .then_some(usage)
}

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let objects: Vec<Value> = function
        .all_insts()
        .filter(|&value| function.is_discardable_object(value))
        .collect();
    if objects.is_empty() {
        return;
    }
    let uses = context.uses(function);
    let with_usage = |object| Some((object, usage_of(function, &uses, object)?));
    let usages: FxHashMap<Value, Usage> = objects.into_iter().filter_map(with_usage).collect();
    if usages.is_empty() {
        return;
    }
    let mut replacements = Replacements::default();
    let builder = &mut Builder::new(function);
    for index in 0..builder.function.layout.len() {
        for value in builder.reopen(builder.function.layout[index]) {
            match usages.get(&value) {
                Some(usage) => replacements.insert(value, allocate_in_frame(builder, value, usage)),
                None => builder.keep(value),
            }
        }
    }
    context.count(Metric::ObjectsInFrame, usages.len());
    replacements.apply(function);
}

/// Gives the address of a slot that holds what the new object would. The call is left for dead code
/// removal.
fn allocate_in_frame(builder: &mut Builder, object: Value, usage: &Usage) -> Value {
    let call = builder.function.insts[builder.function.arg(object, 0)].clone();
    let roots: Roots = usage
        .references
        .iter()
        .map(|&offset| (offset, Ty::Ref))
        .collect();
    let slot = builder.add_slot(
        usage.size.max(HEADER_SIZE),
        Some(roots).filter(|roots| !roots.is_empty()),
    );
    builder.set_il(call.il);
    let location = builder.slot_location(slot);
    builder.zero_bytes(location, builder.function.slots[slot].size);
    builder.store_slot(slot, 0, MemTy::I64, call.args[0]);
    if let Some(length) = builder
        .function
        .new_array_length(builder.function.arg(object, 0))
    {
        let length = builder.narrow(length);
        builder.store_slot(slot, LENGTH_OFFSET, MemTy::I32, length);
    }
    location.address
}
