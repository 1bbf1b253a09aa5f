//! Finding how the structs of each call travel, and taking apart those that travel as scalars.

use jit_ee::ClassHandle;

use super::convention::{Assigner, StructPassing};
use crate::compilation::Compilation;
use crate::ir::{
    Args, Argument, Block, Builder, Call, CallId, Carrier, Exit, Function, InstBuilder, Location,
    Op, Slot, SlotData, StackStruct, Value,
};
use crate::target::Target;
use crate::types::{MemTy, Piece, Ty};
use crate::vm::Layout;

/// A struct of up to this size goes to the stack arguments word by word, if it is not in a slot
/// already.
const MAX_WORDWISE: u32 = 32;

/// Splits the calls that the front end has made since this last ran.
pub fn split_calls(function: &mut Function, compilation: &Compilation) {
    if !function.calls.values().any(Call::has_whole_structs) {
        return;
    }
    let mut splitter = Splitter {
        builder: Builder::new(function),
        compilation,
    };
    for index in 0..splitter.builder.function.layout.len() {
        splitter.split_block(splitter.builder.function.layout[index]);
    }
}

pub(super) fn add_struct_slot(builder: &mut Builder, layout: &Layout) -> Slot {
    builder.function.slots.push(SlotData::of_struct(
        layout.class.0,
        layout.size,
        layout.roots.clone(),
    ))
}

fn copy_to_new_slot(builder: &mut Builder, from: Location, layout: &Layout) -> Slot {
    let slot = add_struct_slot(builder, layout);
    let to = builder.slot_location(slot);
    builder.copy_bytes(to, from, layout.size, layout.roots.is_some());
    slot
}

/// The values of a struct's pieces.
pub(super) fn load_pieces(
    builder: &mut Builder,
    mut from: Location,
    layout: &Layout,
    pieces: &[Piece],
) -> Args {
    let overreaches = pieces
        .iter()
        .any(|piece| piece.offset + piece.ty.size() > layout.size);
    // Only a slot of its own has room for reading past the struct's end.
    let has_own_slot = builder.slot_of(from).is_some_and(|(slot, offset)| {
        offset == 0 && builder.function.slots[slot].size == layout.size
    });
    if overreaches && !has_own_slot {
        let copy = copy_to_new_slot(builder, from, layout);
        from = builder.slot_location(copy);
    }
    pieces
        .iter()
        .map(|piece| builder.load(from.plus(piece.offset), piece.ty))
        .collect()
}

struct Splitter<'s> {
    builder: Builder<'s>,
    compilation: &'s Compilation<'s>,
}

impl Splitter<'_> {
    fn split_block(&mut self, block: Block) {
        let function = &*self.builder.function;
        let is_whole = |function: &Function, value: Value| {
            function.as_call(value).is_some_and(Call::has_whole_structs)
        };
        if function.blocks[block]
            .insts
            .iter()
            .any(|&value| is_whole(function, value))
        {
            for value in self.builder.reopen(block) {
                match self.builder.function.op(value) {
                    Op::Call(call) if is_whole(self.builder.function, value) => {
                        self.split_call(value, call)
                    }
                    _ => self.builder.keep(value),
                }
            }
        }
        let end = &self.builder.function.blocks[block].end;
        if let Exit::TailCall(call) = end.exit
            && self.builder.function.calls[call].has_whole_structs()
        {
            let operands = end.args.clone();
            self.builder.set_il(end.il);
            self.builder.switch_to(block);
            let operands = self.split_arguments(call, &operands, true);
            self.builder.function.blocks[block].end.args = operands;
        }
    }

    fn split_call(&mut self, value: Value, id: CallId) {
        self.builder.take_il_of(value);
        let whole = self.builder.function.insts[value].args.clone();
        let result = self.builder.function.calls[id].whole_result;
        let operands = self.split_arguments(id, &whole, false);
        self.builder.function.insts[value].args = operands;
        self.builder.keep(value);

        let Some(class) = result else { return };
        let runtime = self.compilation.runtime();
        let layout = runtime.layout(ClassHandle(class));
        let pieces = runtime.pieces(&layout);
        if pieces.is_empty() {
            return;
        }
        let call = &mut self.builder.function.calls[id];
        call.results = pieces.iter().map(|piece| piece.ty.ty()).collect();
        let slot = call
            .return_slot
            .take()
            .expect("a struct is returned into a slot");
        let results: Args = (0..)
            .zip(pieces)
            .map(|(index, piece)| {
                self.builder
                    .emit(Op::Result(index), piece.ty.ty(), &[value])
            })
            .collect();
        for (piece, result) in pieces.iter().zip(results) {
            self.builder
                .store_slot(slot, piece.offset, piece.ty, result);
        }
    }

    /// Gives the call's new operands.
    fn split_arguments(&mut self, id: CallId, whole: &[Value], is_tail: bool) -> Args {
        let runtime = self.compilation.runtime();
        let mut whole = Args::from_slice(whole);
        self.add_return_buffer(id, &mut whole, is_tail);
        let mut structs = std::mem::take(&mut self.builder.function.calls[id].structs);
        let mut remaining = structs.iter_mut();
        let mut assigner = Assigner::new(runtime.arch());
        let mut operands = Args::new();
        for (index, &operand) in whole.iter().enumerate() {
            match self.builder.function.calls[id].args.get(index) {
                Some(Argument::This | Argument::Scalar) => {
                    _ = assigner.scalar(self.builder.ty(operand))
                }
                Some(Argument::ReturnBuffer) => _ = assigner.return_buffer(),
                Some(Argument::Struct) => {
                    let passed = remaining.next().expect("each struct is described");
                    let Carrier::Whole {
                        offset,
                        memory,
                        is_spare,
                    } = passed.carrier
                    else {
                        unreachable!("a call is split all at once")
                    };
                    let from = Location {
                        offset,
                        memory,
                        ..Location::known(operand)
                    };
                    let layout = runtime.layout(ClassHandle(passed.class));
                    passed.pieces = runtime.pieces(&layout).into();
                    passed.carrier = match assigner.aggregate(passed.size, &passed.pieces) {
                        StructPassing::Registers(_) => {
                            operands.extend(load_pieces(
                                &mut self.builder,
                                from,
                                &layout,
                                &passed.pieces,
                            ));
                            Carrier::Pieces
                        }
                        StructPassing::Stack(_) => {
                            self.pass_in_memory(from, &layout, is_tail, &mut operands)
                        }
                        StructPassing::Reference(_) if is_spare => {
                            operands.push(operand);
                            Carrier::Copy
                        }
                        StructPassing::Reference(_) => {
                            let copy = copy_to_new_slot(&mut self.builder, from, &layout);
                            operands.push(self.builder.slot_location(copy).address);
                            Carrier::Copy
                        }
                    };
                    continue;
                }
                _ => {}
            }
            operands.push(operand);
        }
        self.builder.function.calls[id].structs = structs;
        operands
    }

    /// A managed callee takes the buffer after `this`, and a native one before it. A tail call hands on
    /// the method's own.
    fn add_return_buffer(&mut self, id: CallId, operands: &mut Args, is_tail: bool) {
        let runtime = self.compilation.runtime();
        let Some(class) = self.builder.function.calls[id].whole_result.take() else {
            return;
        };
        if !runtime
            .pieces(&runtime.layout(ClassHandle(class)))
            .is_empty()
        {
            return;
        }
        let address = if is_tail {
            let own = self.builder.function.contract().return_buffer_slot;
            self.builder
                .load_slot(own.expect("the results are alike"), 0, MemTy::I64)
        } else {
            let slot = self.builder.function.calls[id]
                .return_slot
                .expect("a struct is returned into a slot");
            self.builder
                .function
                .floating(Op::SlotAddress(slot, 0), Ty::I64)
        };
        let call = &mut self.builder.function.calls[id];
        let position = usize::from(call.args.first() == Some(&Argument::This) && !call.unmanaged);
        call.args.insert(position, Argument::ReturnBuffer);
        operands.insert(position, address);
    }

    /// A tail call overwrites the method's own arguments, so all of it must be read first.
    fn pass_in_memory(
        &mut self,
        from: Location,
        layout: &Layout,
        is_tail: bool,
        operands: &mut Args,
    ) -> Carrier {
        let in_slot = self.builder.slot_of(from);
        let is_short =
            self.compilation.optimize() && layout.size <= MAX_WORDWISE && in_slot.is_none();
        if is_tail || is_short || layout.size <= 4 {
            let pieces = stack_pieces(layout, self.compilation.target());
            let words = pieces.iter().map(|piece| piece.offset).collect();
            operands.extend(load_pieces(&mut self.builder, from, layout, &pieces));
            return Carrier::Memory {
                words,
                parts: Vec::new(),
            };
        }
        let size = layout.size.next_multiple_of(8);
        let has_room = |&(slot, offset): &(Slot, i32)| {
            offset >= 0 && offset as u32 + size <= self.builder.function.slots[slot].room()
        };
        let (slot, offset) = match in_slot.filter(has_room) {
            Some(place) => place,
            None => (copy_to_new_slot(&mut self.builder, from, layout), 0),
        };
        let part = StackStruct {
            slot,
            slot_offset: offset as u32,
            size,
            offset: 0,
        };
        Carrier::Memory {
            words: Vec::new(),
            parts: vec![part],
        }
    }
}

/// What may be a vector is stored whole, since a load stalls if it spans several recent stores.
fn stack_pieces(layout: &Layout, target: Target) -> Vec<Piece> {
    let vector = [MemTy::V128, MemTy::V256]
        .into_iter()
        .find(|ty| ty.size() == layout.size);
    match vector.filter(|_| layout.roots.is_none() && layout.size <= target.widest_vector()) {
        Some(ty) => vec![Piece { offset: 0, ty }],
        None => (0..layout.size)
            .step_by(8)
            .map(|offset| layout.integer_piece(offset))
            .collect(),
    }
}
