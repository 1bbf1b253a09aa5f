//! Real calls: arguments into their registers and stack words, and results out of theirs.

use std::rc::Rc;

use jit_ee::{MethodHandle, method_flag};

use super::calls::Site;
use super::operand::{Fact, MISMATCH, Operand};
use super::struct_value::StructValue;
use super::{Importer, Result};
use crate::abi::{Assigner, Convention, StructPassing};
use crate::build::Location;
use crate::ir::*;
use crate::runtime::{Layout, Piece, Type, callee_of};
use crate::target::Reg;

/// A struct of up to this size goes to the stack arguments word by word, if it is not in a slot
/// already.
const MAX_WORDWISE: u32 = 32;

/// How the callee is reached.
#[derive(Clone, Copy)]
pub enum Dispatch {
    Direct,
    /// Through a function pointer.
    Pointer(Value),
    /// Through the pointer that the runtime found for a virtual method.
    Resolved(Value),
    Vtable,
    /// Through a virtual stub dispatch cell.
    Stub(Value),
}

/// A call with its arguments in place, and no target yet.
pub struct Prepared {
    pub call: Call,
    pub operands: Args,
    /// Where the result will be, if the callee stores it.
    pub buffer: Option<StructValue>,
    /// Some argument points into this frame.
    pub refers_to_frame: bool,
}

impl Prepared {
    pub fn pass(&mut self, place: ArgPlace, value: Value) {
        self.call.args.push(place);
        self.operands.push(value);
    }

    pub fn pass_in(&mut self, register: Reg, value: Value) {
        self.pass(ArgPlace::Reg(register), value);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Managed,
    /// The return buffer comes before `this`, and small integers are extended.
    Native,
    /// The return buffer is the caller's own, and nothing is copied from a slot.
    Tail,
}

impl Importer<'_, '_> {
    /// A struct from the registers that it came in.
    pub fn assemble(&mut self, layout: &Rc<Layout>, pieces: &[(Value, Piece)]) -> StructValue {
        let made = self.temporary(layout);
        for &(value, piece) in pieces {
            self.c.store(made.at().plus(piece.offset), piece.ty, value);
        }
        made
    }

    /// The values of a struct's pieces.
    pub fn split(
        &mut self,
        value: &StructValue,
        pieces: impl Iterator<Item = Piece> + Clone,
    ) -> Args {
        // Only a slot of its own has room for reading past the struct's end.
        let overreaches = pieces
            .clone()
            .any(|piece| piece.offset + piece.ty.size() > value.layout.size);
        let at = if overreaches {
            self.owned(value).at()
        } else {
            self.settled(value).at()
        };
        pieces
            .map(|piece| self.c.load(at.plus(piece.offset), piece.ty))
            .collect()
    }

    pub fn prepare(&mut self, site: &Site, style: Style) -> Result<Prepared> {
        let (runtime, arch) = (self.c.runtime, self.c.target.arch);
        let mut assigner = Assigner::new(arch);
        let call = Call {
            symbol: site.method.0,
            ..self
                .c
                .plain_call(Callee::Operand, &[], Ty::Void, Effects::Any)
        };
        let mut prepared = Prepared {
            call,
            operands: Args::new(),
            buffer: None,
            refers_to_frame: false,
        };
        let result = Convention::of(arch).result(runtime, &site.signature.result);
        prepared.call.results = result.iter().flatten().map(|piece| piece.0).collect();

        let mut this = site
            .this
            .as_ref()
            .map(|this| self.pointer(this.value()?))
            .transpose()?;
        if let Some(this) = this.take_if(|_| style != Style::Native) {
            prepared.pass(assigner.scalar(Ty::I64), this);
        }
        if let (None, Type::Struct(layout)) = (&result, &site.signature.result) {
            let address = if style == Style::Tail {
                self.c.load_slot(
                    self.shared.frame.return_buffer.ok_or(MISMATCH)?,
                    0,
                    MemTy::I64,
                )
            } else {
                let buffer = prepared.buffer.insert(self.temporary(layout)).at();
                prepared.call.return_slot = self.c.slot_of(buffer).map(|(slot, _)| slot);
                buffer.address
            };
            prepared.pass(assigner.return_buffer(), address);
        }
        for hidden in this.into_iter().chain(site.generic) {
            prepared.pass(assigner.scalar(Ty::I64), hidden);
        }
        for (param, operand) in site.signature.params.iter().zip(&site.args) {
            match (&param.ty, operand) {
                (&Type::Scalar(ty), &Operand::Scalar(value, _)) => {
                    let value = self.coerce(value, ty.ty())?;
                    let value = if style == Style::Native {
                        self.c.normalize(value, ty)
                    } else {
                        value
                    };
                    prepared.pass(assigner.scalar(ty.ty()), value);
                }
                (Type::Struct(layout), Operand::Struct(value))
                    if layout.size == value.layout.size =>
                {
                    self.pass_struct(
                        &mut prepared,
                        assigner.aggregate(runtime, layout),
                        value,
                        style,
                    );
                }
                _ => return Err(MISMATCH),
            }
        }
        prepared.call.stack_bytes = assigner.stack_bytes;
        Ok(prepared)
    }

    fn pass_struct(
        &mut self,
        prepared: &mut Prepared,
        passing: StructPassing,
        value: &StructValue,
        style: Style,
    ) {
        let value = &self.settled(value);
        let size = value.layout.size;
        match passing {
            StructPassing::Registers(pieces) => {
                for (&(register, _), part) in pieces
                    .iter()
                    .zip(self.split(value, pieces.iter().map(|piece| piece.1)))
                {
                    prepared.pass_in(register, part);
                }
            }
            StructPassing::Stack(start)
                if style == Style::Tail
                    || size <= 4
                    || self.c.optimize
                        && size <= MAX_WORDWISE
                        && self.c.slot_of(value.at()).is_none() =>
            {
                let words = (0..size)
                    .step_by(8)
                    .map(|offset| value.layout.integer_piece(offset));
                for (offset, word) in (start..).step_by(8).zip(self.split(value, words)) {
                    prepared.pass(ArgPlace::Stack(offset), word);
                }
            }
            StructPassing::Stack(stack_offset) => {
                let size = size.next_multiple_of(8);
                let roomy = |&(slot, offset): &(Slot, i32)| {
                    offset >= 0 && offset as u32 + size <= self.c.function.slots[slot].room()
                };
                let (slot, offset) =
                    self.c.slot_of(value.at()).filter(roomy).unwrap_or_else(|| {
                        let copy = self.copied(value).at();
                        let (slot, _) = self.c.slot_of(copy).expect("a copy is in a slot");

                        (slot, 0)
                    });
                prepared.call.stack_structs.push(StackStruct {
                    slot,
                    slot_offset: offset as u32,
                    size,
                    stack_offset,
                });
            }
            StructPassing::Reference(place) => {
                prepared.refers_to_frame = true;
                prepared.pass(place, self.owned(value).at().address);
            }
        }
    }

    pub fn aim(&mut self, prepared: &mut Prepared, site: &Site, dispatch: Dispatch) -> Result<()> {
        match dispatch {
            Dispatch::Direct => {
                prepared.call.callee = callee_of(self.c.runtime.entry_point(site.method))
            }
            Dispatch::Pointer(target) | Dispatch::Resolved(target) => {
                prepared.operands.push(target)
            }
            Dispatch::Vtable => {
                let (chunk, slot) = self.c.runtime.vtable_offsets(site.method);
                let table = self.c.method_table(site.this_value()?);
                let chunk = self
                    .c
                    .load(Location::known(table).plus(chunk).unchanging(), MemTy::I64);
                prepared
                    .operands
                    .push(self.c.load(Location::known(chunk).plus(slot), MemTy::I64));
            }
            Dispatch::Stub(cell) => {
                let register = Convention::of(self.c.target.arch).dispatch_cell;
                prepared.pass_in(register, cell);
                prepared.call.callee = Callee::CellInRegister(register);
            }
        }
        Ok(())
    }

    pub fn invoke(&mut self, site: Site, dispatch: Dispatch) -> Result<Option<Operand>> {
        if self.prefixes.tail && self.make_tail_call(&site, dispatch)? {
            return Ok(None);
        }
        let mut prepared = self.prepare(&site, Style::Managed)?;
        self.aim(&mut prepared, &site, dispatch)?;
        // A pointer or a delegate may lead to one of the runtime's own native routines.
        prepared.call.polls =
            site.flags & method_flag::NOGCCHECK == 0 && !matches!(dispatch, Dispatch::Pointer(_));
        let may_be_tail_call = self.c.optimize
            && !prepared.refers_to_frame
            && !site.never_returns
            && !site.method.is_null();
        let (call, result) = self.perform(prepared, &site, Style::Managed);
        if may_be_tail_call {
            let exact = if matches!(dispatch, Dispatch::Direct) {
                site.method
            } else {
                MethodHandle::NULL
            };
            self.c.notes[call].tail_candidate = Some((site.method, exact));
        }
        if site.never_returns {
            self.c.terminate(Terminator::new(Exit::Unreachable, &[]));
        }
        Ok(result)
    }

    pub fn perform(
        &mut self,
        prepared: Prepared,
        site: &Site,
        style: Style,
    ) -> (CallId, Option<Operand>) {
        let id = self.c.function.calls.push(prepared.call);
        let call = self.c.emit(Op::Call(id), Ty::Void, &prepared.operands);
        let result = match &site.signature.result {
            Type::Void => None,
            &Type::Scalar(ty) => {
                // Managed code extends a small result, and native code need not.
                self.c.function.small_results[id] =
                    Some(ty).filter(|ty| ty.is_small() && style != Style::Native);
                let value = self.c.emit(Op::Result(0), ty.ty(), &[call]);
                let fact = if ty == MemTy::Ref {
                    Fact::declared(site.sig.ret_type_class)
                } else {
                    Fact::None
                };
                Some(Operand::Scalar(self.c.normalize(value, ty), fact))
            }
            Type::Struct(layout) => Some(Operand::Struct(prepared.buffer.unwrap_or_else(|| {
                let pieces = (0..).zip(self.c.runtime.pieces(layout));
                let pieces: Vec<_> = pieces
                    .map(|(index, &piece)| {
                        (
                            self.c.emit(Op::Result(index), piece.ty.ty(), &[call]),
                            piece,
                        )
                    })
                    .collect();
                self.assemble(layout, &pieces)
            }))),
        };
        (id, result)
    }
}
