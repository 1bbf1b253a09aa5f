//! Arguments into their registers and stack words, and results out of theirs.

use jit_ee::{MethodHandle, method_flag};

use crate::abi::{Assigner, Convention, StructPassing, callee_of};
use crate::frontend::emitter::Emitter;
use crate::frontend::operand::{Fact, MISMATCH, Operand};
use crate::frontend::scope::Scope;
use crate::frontend::site::Site;
use crate::frontend::struct_value::StructValue;
use crate::ir::{
    ArgPlace, Args, Call, CallId, Callee, Effects, Exit, InstBuilder, Location, Op, Slot,
    StackStruct, TailCandidate, Terminator, Value,
};
use crate::stop::Result;
use crate::target::Reg;
use crate::types::{MemTy, Ty};
use crate::vm::Type;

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

pub struct Invoker<'i, 'a> {
    pub(super) code: &'i mut Emitter<'a>,
    pub(super) scope: Scope<'i>,
    /// The call has the `tail.` prefix, and nothing but its arguments was on the stack.
    pub(super) is_tail: bool,
}

impl<'i, 'a> Invoker<'i, 'a> {
    pub fn new(code: &'i mut Emitter<'a>, scope: Scope<'i>, is_tail: bool) -> Invoker<'i, 'a> {
        Invoker {
            code,
            scope,
            is_tail,
        }
    }

    pub fn prepare(&mut self, site: &Site, style: Style) -> Result<Prepared> {
        let runtime = self.code.runtime();
        let arch = self.code.target().arch;
        let mut assigner = Assigner::new(arch);
        let call = Call {
            symbol: site.method.0,
            ..Call::new(Callee::Operand, Effects::Any)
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
            .map(|this| self.code.pointer(this.value()?))
            .transpose()?;
        if let Some(this) = this.take_if(|_| style != Style::Native) {
            prepared.pass(assigner.scalar(Ty::I64), this);
        }
        if let (None, Type::Struct(layout)) = (&result, &site.signature.result) {
            let address = if style == Style::Tail {
                self.code.load_slot(
                    self.code.frame.return_buffer.ok_or(MISMATCH)?,
                    0,
                    MemTy::I64,
                )
            } else {
                let buffer = prepared.buffer.insert(self.code.temporary(layout)).at();
                prepared.call.return_slot = self.code.slot_of(buffer).map(|(slot, _)| slot);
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
                    let value = self.code.coerce(value, ty.ty())?;
                    let value = if style == Style::Native {
                        self.code.normalize(value, ty)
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
        let value = &self.code.settled(value);
        let size = value.layout.size;
        match passing {
            StructPassing::Registers(pieces) => {
                for (&(register, _), part) in pieces
                    .iter()
                    .zip(self.code.split(value, pieces.iter().map(|piece| piece.1)))
                {
                    prepared.pass_in(register, part);
                }
            }
            StructPassing::Stack(start)
                if style == Style::Tail
                    || size <= 4
                    || self.code.optimize()
                        && size <= MAX_WORDWISE
                        && self.code.slot_of(value.at()).is_none() =>
            {
                let words = (0..size)
                    .step_by(8)
                    .map(|offset| value.layout.integer_piece(offset));
                for (offset, word) in (start..).step_by(8).zip(self.code.split(value, words)) {
                    prepared.pass(ArgPlace::Stack(offset), word);
                }
            }
            StructPassing::Stack(stack_offset) => {
                let size = size.next_multiple_of(8);
                let roomy = |&(slot, offset): &(Slot, i32)| {
                    offset >= 0 && offset as u32 + size <= self.code.function.slots[slot].room()
                };
                let (slot, offset) =
                    self.code
                        .slot_of(value.at())
                        .filter(roomy)
                        .unwrap_or_else(|| {
                            let copy = self.code.copied(value).at();
                            let (slot, _) = self.code.slot_of(copy).expect("a copy is in a slot");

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
                prepared.pass(place, self.code.owned(value).at().address);
            }
        }
    }

    pub fn aim(&mut self, prepared: &mut Prepared, site: &Site, dispatch: Dispatch) -> Result<()> {
        match dispatch {
            Dispatch::Direct => {
                prepared.call.callee = callee_of(self.code.runtime().entry_point(site.method))
            }
            Dispatch::Pointer(target) | Dispatch::Resolved(target) => {
                prepared.operands.push(target)
            }
            Dispatch::Vtable => {
                let (chunk, slot) = self.code.runtime().vtable_offsets(site.method);
                let table = self.code.method_table(site.this_value()?);
                let chunk = self
                    .code
                    .load(Location::known(table).plus(chunk).unchanging(), MemTy::I64);
                prepared.operands.push(
                    self.code
                        .load(Location::known(chunk).plus(slot), MemTy::I64),
                );
            }
            Dispatch::Stub(cell) => {
                let register = Convention::of(self.code.target().arch).dispatch_cell;
                prepared.pass_in(register, cell);
                prepared.call.callee = Callee::CellInRegister(register);
            }
        }
        Ok(())
    }

    pub fn invoke(&mut self, site: &Site, dispatch: Dispatch) -> Result<Option<Operand>> {
        if self.is_tail && self.make_tail_call(site, dispatch)? {
            return Ok(None);
        }
        let mut prepared = self.prepare(site, Style::Managed)?;
        self.aim(&mut prepared, site, dispatch)?;
        // A pointer or a delegate may lead to one of the runtime's own native routines.
        prepared.call.polls =
            site.flags & method_flag::NOGCCHECK == 0 && !matches!(dispatch, Dispatch::Pointer(_));
        let may_be_tail_call = self.code.optimize()
            && !prepared.refers_to_frame
            && !site.never_returns
            && !site.method.is_null();
        let (call, result) = self.perform(prepared, site, Style::Managed);
        if may_be_tail_call {
            let exact = if matches!(dispatch, Dispatch::Direct) {
                site.method
            } else {
                MethodHandle::NULL
            };
            self.code.function.calls[call].tail_candidate = Some(TailCandidate {
                declared: site.method.0,
                exact: exact.0,
            });
        }
        if site.never_returns {
            self.code.terminate(Terminator::new(Exit::Unreachable, &[]));
        }
        Ok(result)
    }

    pub fn perform(
        &mut self,
        prepared: Prepared,
        site: &Site,
        style: Style,
    ) -> (CallId, Option<Operand>) {
        let id = self.code.function.calls.push(prepared.call);
        let call = self.code.emit(Op::Call(id), Ty::Void, &prepared.operands);
        let result = match &site.signature.result {
            Type::Void => None,
            &Type::Scalar(ty) => {
                // Managed code extends a small result, and native code need not.
                self.code.function.calls[id].small_result =
                    Some(ty).filter(|ty| ty.is_small() && style != Style::Native);
                let value = self.code.emit(Op::Result(0), ty.ty(), &[call]);
                let fact = if ty == MemTy::Ref {
                    Fact::declared(site.sig.ret_type_class)
                } else {
                    Fact::None
                };
                Some(Operand::Scalar(self.code.normalize(value, ty), fact))
            }
            Type::Struct(layout) => Some(Operand::Struct(prepared.buffer.unwrap_or_else(|| {
                let pieces = (0..).zip(self.code.runtime().pieces(layout));
                let pieces: Vec<_> = pieces
                    .map(|(index, &piece)| {
                        (
                            self.code.emit(Op::Result(index), piece.ty.ty(), &[call]),
                            piece,
                        )
                    })
                    .collect();
                self.code.assemble(layout, &pieces)
            }))),
        };
        (id, result)
    }

    pub fn return_with(&mut self, result: Option<Operand>) {
        let mut values = Args::new();
        match (result, self.code.frame.return_buffer) {
            (None, _) => {}
            (Some(Operand::Scalar(value, _)), _) => values.push(value),
            (Some(Operand::Struct(value)), Some(slot)) => {
                let buffer = self.code.load_slot(slot, 0, MemTy::I64);
                self.code.copy_struct(
                    Location {
                        off_heap: true,
                        ..Location::known(buffer)
                    },
                    &value,
                );
                values.extend(self.code.function.returns.first().map(|_| buffer));
            }
            (Some(Operand::Struct(value)), None) => {
                let Type::Struct(layout) = &self.scope.body().signature.result else {
                    unreachable!("the result was checked")
                };
                values = self
                    .code
                    .split(&value, self.code.runtime().pieces(layout).iter().copied());
            }
        }
        self.code.terminate(Terminator::new(Exit::Return, &values));
    }
}
