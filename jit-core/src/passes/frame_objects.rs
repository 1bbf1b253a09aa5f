//! Keeping in the frame the objects that never leave the method, but have to stay in memory: short arrays
//! with a variable index, and objects that meet others in a variable, as an enumerator meets the shared
//! empty one.
//!
//! Every pointer to such an object becomes a byref, so a `Ref` is still always in the heap.

use jit_ee::{ClassHandle, CorInfoType};
use rustc_hash::FxHashSet;

use super::context::Context;
use crate::analysis::{Escapes, HEADER_SIZE, Trail};
use crate::ir::{
    Barrier, Block, Builder, Effects, Function, InstBuilder, MemoryKind, Op, Unary, Value,
};
use crate::metrics::Metric;
use crate::transform::{Replacements, allocate_in_frame, prune};
use crate::types::{MemTy, Roots, Ty};
use crate::vm::{Runtime, Type};

/// The most bytes of one array, and of all objects together. A deep recursion must still fit on the stack.
const MAX_ARRAY_SIZE: u32 = 528;
const MAX_TOTAL_SIZE: u32 = 1024;

pub fn run(function: &mut Function, context: &mut Context) {
    prune(function);
    let objects = context.discardable_objects(function);
    if objects.is_empty() {
        return;
    }
    let cfg = context.cfg(function);
    let uses = context.uses(function);
    let escapes = Escapes::new(function, &cfg, &uses, &context.exposed_slots(function));
    let mut chosen = Vec::new();
    let mut claimed = FxHashSet::default();
    let mut total_size = 0;
    for &object in objects.iter() {
        let block = uses.block_of(object).expect("an allocation is in a block");
        if function.blocks[block].weight > 0.0
            && let Some(trail) = escapes.trail(object)
            && trail.receiving_calls.is_empty()
            // What is another object for the one may be the other.
            && trail.pointers.iter().all(|(pointer, _)| !claimed.contains(pointer))
            && let Some((size, roots)) = layout_of(function, context.runtime(), object, &trail)
            && total_size + size <= MAX_TOTAL_SIZE
        {
            total_size += size;
            claimed.extend(trail.pointers.iter().map(|&(pointer, _)| pointer));
            chosen.push((object, block, trail, size, roots));
        }
    }
    if chosen.is_empty() {
        return;
    }
    context.count(Metric::ObjectsInFrame, chosen.len());
    let mut replacements = Replacements::default();
    let builder = &mut Builder::new(function);
    for (object, block, trail, size, roots) in chosen {
        make_byrefs(builder, &trail);
        for value in builder.reopen(block) {
            if value == object {
                replacements.insert(
                    object,
                    allocate_in_frame(builder, object, size, roots.clone()),
                );
            } else {
                builder.keep(value);
            }
        }
    }
    replacements.apply(function);
}

pub fn ask(function: &Function, context: &Context) {
    for call in function.all_insts() {
        if function
            .as_call(call)
            .is_some_and(|call| call.effects == Effects::AllocatesArray)
        {
            element_type(function, context.runtime(), call);
        }
    }
}

/// Of the array that the call makes, if that is no struct.
fn element_type(function: &Function, runtime: &Runtime, call: Value) -> Option<MemTy> {
    let Op::Address(class) = function.op(function.arg(call, 0)) else {
        return None;
    };
    let (kind, _) = runtime.child_type(ClassHandle(class));
    if matches!(kind, CorInfoType::VALUECLASS | CorInfoType::REFANY) {
        return None;
    }
    match runtime.type_of(kind, ClassHandle::NULL) {
        Type::Scalar(ty) => Some(ty),
        _ => None,
    }
}

fn layout_of(
    function: &Function,
    runtime: &Runtime,
    object: Value,
    trail: &Trail,
) -> Option<(u32, Option<Roots>)> {
    let (known_size, known_roots) = trail.footprint.layout()?;
    if !trail.is_indexed {
        return Some((known_size, known_roots));
    }
    let call = function.arg(object, 0);
    let length = function.as_const(function.new_array_length(call)?)? as u32;
    if length > MAX_ARRAY_SIZE {
        return None;
    }
    let element = element_type(function, runtime, call)?;
    let size = (HEADER_SIZE + length * element.size()).next_multiple_of(8);
    let roots = (element == MemTy::Ref && length > 0).then(|| {
        (HEADER_SIZE..size)
            .step_by(8)
            .map(|at| (at, Ty::Ref))
            .collect()
    });
    (size <= MAX_ARRAY_SIZE).then_some((size.max(known_size), roots))
}

fn make_byrefs(builder: &mut Builder, trail: &Trail) {
    let function = &mut *builder.function;
    for &(pointer, _) in &trail.pointers[1..] {
        function.insts[pointer].ty = Ty::Byref;
    }
    for &slot in &trail.slots {
        function.slots[slot].roots = Some(Roots::from([(0, Ty::Byref)]));
    }
    if !trail.slots.is_empty() {
        for value in function.all_insts().collect::<Vec<_>>() {
            if let Op::Load(access) | Op::Store(access, _) = &mut function.insts[value].op
                && access
                    .place
                    .slot()
                    .is_some_and(|slot| trail.slots.contains(&slot))
            {
                access.ty = MemTy::Byref;
            }
        }
    }
    for &value in &trail.accesses {
        match &mut function.insts[value].op {
            Op::Load(access) if !access.invariant => access.memory = MemoryKind::Any,
            Op::Store(access, barrier) => {
                access.memory = MemoryKind::Any;
                if *barrier == Barrier::Heap {
                    *barrier = Barrier::Checked;
                }
            }
            _ => {}
        }
    }
    for &(block, pointer) in &trail.strays {
        pass_as_reference(builder, block, pointer);
    }
}

/// Where the pointer is known to be to the heap, it may go on to parameters that are still references.
fn pass_as_reference(builder: &mut Builder, block: Block, pointer: Value) {
    let mut end = builder.function.take_terminator(block);
    builder.switch_to(block);
    builder.set_il(end.il);
    if end.operands().any(|operand| operand == pointer) {
        let reference = builder.unary(Unary::Retype, Ty::Ref, pointer);
        for operand in end.operands_mut().filter(|operand| **operand == pointer) {
            *operand = reference;
        }
    }
    builder.terminate(end);
}
