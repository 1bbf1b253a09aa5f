//! Finding how the method's own arguments and result travel.
//!
//! The front end leaves each struct argument in a slot that nothing has filled, and returns a struct
//! by its address.

use jit_ee::ClassHandle;
use rustc_hash::FxHashMap;

use super::convention::{ArgPlace, Assigner, Convention, StructPassing};
use super::placement::{ParameterPassing, next_parameter};
use super::split_calls::{load_pieces, split_calls};
use crate::compilation::Compilation;
use crate::ir::{
    Args, Arrival, Builder, Exit, Function, Home, InstBuilder, Location, NO_IL, Op, ParameterType,
    Slot, Value,
};
use crate::types::{MemTy, Ty};
use crate::vm::{Layout, Runtime};

/// The instructions that most parameters need at most: two pieces arrive, and are stored.
const INSTS_PER_PARAMETER: usize = 4;

pub fn split_structs(function: &mut Function, compilation: &Compilation) {
    let runtime = compilation.runtime();
    let result = function
        .contract()
        .struct_result
        .map(|class| runtime.layout(ClassHandle(class)));
    let has_buffer = result
        .as_ref()
        .is_some_and(|layout| runtime.pieces(layout).is_empty());
    let builder = &mut Builder::new(function);
    if builder.function.contract().tier0_frame_size.is_none() {
        receive_arguments(builder, runtime, has_buffer);
    }
    if let Some(layout) = result {
        split_returns(builder, runtime, &layout);
    }
    split_calls(function, compilation);
}

/// What is still to be done for an argument once all registers have been read.
enum Step {
    Store {
        slot: Slot,
        offset: u32,
        ty: MemTy,
        value: Value,
    },
    /// Copies the struct that the pointer leads to. The pointer is a value, or in a slot.
    Fetch {
        slot: Slot,
        pointer: Result<Value, Slot>,
    },
}

fn receive_arguments(builder: &mut Builder, runtime: &Runtime, has_buffer: bool) {
    let entry = builder.function.entry();
    let body = std::mem::take(&mut builder.function.blocks[entry].insts);
    let room = body.len() + INSTS_PER_PARAMETER * builder.function.contract().parameters.len();
    builder.function.blocks[entry].insts = Vec::with_capacity(room);
    builder.switch_to(entry);
    builder.set_il(NO_IL);
    let incoming = body
        .iter()
        .take_while(|&&it| matches!(builder.function.op(it), Op::Incoming(_)))
        .count();
    let (received, rest) = body.split_at(incoming);

    let mut steps = Vec::with_capacity(builder.function.contract().parameters.len());
    if has_buffer {
        let value = builder.emit_unfolded(Op::Incoming(Arrival::ReturnBuffer), Ty::I64, &[]);
        let slot = builder.add_scalar_slot(Ty::I64);
        builder.function.slots[slot].observed = builder.function.contract().has_patchpoints;
        builder.function.contract_mut().return_buffer = Some(value);
        builder.function.contract_mut().return_buffer_slot = Some(slot);
        steps.push(Step::Store {
            slot,
            offset: 0,
            ty: MemTy::I64,
            value,
        });
    }
    let mut assigner = Assigner::new(runtime.arch());
    let mut on_stack: FxHashMap<Arrival, Slot> = FxHashMap::default();
    for index in 0..builder.function.contract().parameters.len() {
        classify(builder.function, runtime, index);
        let passing = next_parameter(&mut assigner, builder.function.contract(), index);
        match (builder.function.contract().parameters[index].slot, passing) {
            (Some(slot), passing) => receive_in_slot(builder, index, slot, passing, &mut steps),
            (None, ParameterPassing::Scalar(ArgPlace::Stack(offset))) => {
                let ParameterType::Scalar(ty) = builder.function.contract().parameters[index].ty
                else {
                    unreachable!("a struct has a slot")
                };
                let slot = builder.add_slot_of(ty);
                builder.function.slots[slot].home = Home::Incoming(offset);
                on_stack.insert(Arrival::argument(index), slot);
            }
            (None, _) => {}
        }
    }
    builder.function.contract_mut().incoming_stack_bytes = assigner.stack_bytes;

    for &value in received {
        if stack_slot_of(builder.function, &on_stack, value).is_none() {
            builder.keep(value);
        }
    }
    for step in steps {
        take_step(builder, step);
    }
    builder.function.blocks[entry].insts.extend_from_slice(rest);
    if !on_stack.is_empty() {
        load_at_each_use(builder, &on_stack);
    }
}

/// Finds the pieces of a parameter that is a struct.
fn classify(function: &mut Function, runtime: &Runtime, index: usize) {
    let slot = function.contract().parameters[index].slot;
    if let Some(class) = slot.and_then(|slot| function.slots[slot].class)
        && let ParameterType::Struct { pieces, .. } =
            &mut function.contract_mut().parameters[index].ty
    {
        *pieces = runtime.pieces(&runtime.layout(ClassHandle(class))).into();
    }
}

fn receive_in_slot(
    builder: &mut Builder,
    index: usize,
    slot: Slot,
    passing: ParameterPassing,
    steps: &mut Vec<Step>,
) {
    let whole = Op::Incoming(Arrival::argument(index));
    match (
        passing,
        builder.function.contract().parameters[index].ty.clone(),
    ) {
        (
            ParameterPassing::Scalar(ArgPlace::Stack(offset))
            | ParameterPassing::Struct(StructPassing::Stack(offset)),
            _,
        ) => {
            builder.function.slots[slot].home = Home::Incoming(offset);
        }
        (ParameterPassing::Scalar(_), ParameterType::Scalar(ty)) => {
            let value = builder.emit_unfolded(whole, ty.ty(), &[]);
            steps.push(Step::Store {
                slot,
                offset: 0,
                ty,
                value,
            });
        }
        (
            ParameterPassing::Struct(StructPassing::Registers(_)),
            ParameterType::Struct { pieces, .. },
        ) => {
            for (number, piece) in (0..).zip(pieces) {
                let arrival = Arrival::Argument {
                    index: index as u16,
                    piece: number,
                };
                let value = builder.emit_unfolded(Op::Incoming(arrival), piece.ty.ty(), &[]);
                steps.push(Step::Store {
                    slot,
                    offset: piece.offset,
                    ty: piece.ty,
                    value,
                });
            }
        }
        (ParameterPassing::Struct(StructPassing::Reference(ArgPlace::Reg(_))), _) => {
            let pointer = Ok(builder.emit_unfolded(whole, Ty::Byref, &[]));
            steps.push(Step::Fetch { slot, pointer });
        }
        (ParameterPassing::Struct(StructPassing::Reference(ArgPlace::Stack(offset))), _) => {
            let holder = builder.add_scalar_slot(Ty::Byref);
            builder.function.slots[holder].home = Home::Incoming(offset);
            steps.push(Step::Fetch {
                slot,
                pointer: Err(holder),
            });
        }
        _ => unreachable!("a parameter is passed as what it is"),
    }
}

fn take_step(builder: &mut Builder, step: Step) {
    match step {
        Step::Store {
            slot,
            offset,
            ty,
            value,
        } => builder.store_slot(slot, offset, ty, value),
        Step::Fetch { slot, pointer } => {
            let pointer =
                pointer.unwrap_or_else(|holder| builder.load_slot(holder, 0, MemTy::Byref));
            let to = builder.slot_location(slot);
            let data = &builder.function.slots[slot];
            let size = data.size;
            let has_roots = data.roots.is_some();
            builder.copy_bytes(to, Location::known(pointer), size, has_roots);
        }
    }
}

fn stack_slot_of(
    function: &Function,
    on_stack: &FxHashMap<Arrival, Slot>,
    value: Value,
) -> Option<Slot> {
    match function.op(value) {
        Op::Incoming(arrival) => on_stack.get(&arrival).copied(),
        _ => None,
    }
}

/// An argument on the stack is in memory already. SSA construction decides whether it is worth a
/// register.
fn load_at_each_use(builder: &mut Builder, on_stack: &FxHashMap<Arrival, Slot>) {
    let reload = |builder: &mut Builder, operand: &mut Value| {
        if let Some(slot) = stack_slot_of(builder.function, on_stack, *operand) {
            *operand = builder.load_slot(slot, 0, MemTy::of(builder.ty(*operand)));
        }
    };
    for index in 0..builder.function.layout.len() {
        let block = builder.function.layout[index];
        for value in builder.reopen(block) {
            builder.take_il_of(value);
            let mut args = std::mem::take(&mut builder.function.insts[value].args);
            args.iter_mut().for_each(|operand| reload(builder, operand));
            builder.function.insts[value].args = args;
            builder.keep(value);
        }
        let mut end = builder.function.take_terminator(block);
        builder.set_il(end.il);
        end.operands_mut()
            .for_each(|operand| reload(builder, operand));
        builder.function.blocks[block].end = end;
    }
}

fn split_returns(builder: &mut Builder, runtime: &Runtime, layout: &Layout) {
    for index in 0..builder.function.layout.len() {
        let block = builder.function.layout[index];
        let end = &builder.function.blocks[block].end;
        if end.exit != Exit::Return {
            continue;
        }
        let from = Location::known(end.args[0]);
        builder.set_il(end.il);
        builder.switch_to(block);
        let operands = match builder.function.contract().return_buffer_slot {
            None => load_pieces(builder, from, layout, runtime.pieces(layout)),
            Some(slot) => {
                let buffer = builder.load_slot(slot, 0, MemTy::I64);
                builder.copy_bytes(
                    Location::known(buffer),
                    from,
                    layout.size,
                    layout.roots.is_some(),
                );
                // A profiler finds the result by that address on every target.
                let is_returned = Convention::of(runtime.arch()).returns_buffer()
                    || builder.function.contract().profiler.is_some();
                is_returned.then_some(buffer).into_iter().collect::<Args>()
            }
        };
        builder.function.blocks[block].end.args = operands;
    }
}
