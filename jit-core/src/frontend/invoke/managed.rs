//! Calls and returns, with their arguments and results as IL has them.

use jit_ee::{MethodHandle, method_flag};

use crate::frontend::emitter::Emitter;
use crate::frontend::operand::{Fact, MISMATCH, Operand};
use crate::frontend::scope::Scope;
use crate::frontend::site::Site;
use crate::frontend::struct_value::{Hold, StructValue};
use crate::helpers::callee_of;
use crate::ir::{
    Args, Argument, Call, CallId, Callee, Carrier, Effects, Exit, InstBuilder, Location, Op,
    Pieces, StructArgument, TailCandidate, Terminator, Value,
};
use crate::stop::Result;
use crate::types::{MemTy, Ty};
use crate::vm::Type;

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

/// A call with its arguments, and no target yet.
pub struct Prepared {
    pub call: Call,
    pub operands: Args,
}

impl Prepared {
    pub fn pass(&mut self, argument: Argument, value: Value) {
        self.call.args.push(argument);
        self.operands.push(value);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Managed,
    /// The caller extends small integers, both arguments and results.
    Native,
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

    #[inline]
    pub fn prepare(&mut self, site: &Site, style: Style) -> Result<Prepared> {
        let mut call = Call::new(Callee::Operand, Effects::Any);
        call.symbol = site.method.0;
        match &site.signature.result {
            Type::Void => {}
            Type::Scalar(ty) => call.results.push(ty.ty()),
            Type::Struct(layout) => call.whole_result = Some(layout.class.0),
        }
        let mut prepared = Prepared {
            call,
            operands: Args::new(),
        };
        if let Some(this) = &site.this {
            prepared.pass(Argument::This, self.code.pointer(this.value()?)?);
        }
        if let Some(generic) = site.generic {
            prepared.pass(Argument::Scalar, generic);
        }
        for (param, operand) in site.signature.params.iter().zip(&site.args) {
            match (&param.ty, operand) {
                (&Type::Scalar(ty), &Operand::Scalar(value, _)) => {
                    let mut value = self.code.coerce(value, ty.ty())?;
                    if style == Style::Native {
                        value = self.code.normalize(value, ty);
                    }
                    prepared.pass(Argument::Scalar, value);
                }
                (Type::Struct(layout), Operand::Struct(value))
                    if layout.size == value.layout.size =>
                {
                    let value = self.code.settled(value);
                    let Location {
                        address,
                        offset,
                        memory,
                        ..
                    } = value.at();
                    prepared.pass(Argument::Struct, address);
                    prepared.call.structs.push(StructArgument {
                        class: layout.class.0,
                        size: layout.size,
                        pieces: Pieces::new(),
                        carrier: Carrier::Whole {
                            offset,
                            memory,
                            is_spare: value.hold == Hold::Owned,
                        },
                    });
                }
                _ => return Err(MISMATCH),
            }
        }
        Ok(prepared)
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
                let target = self
                    .code
                    .load(Location::known(chunk).plus(slot), MemTy::I64);
                prepared.operands.push(target);
            }
            Dispatch::Stub(cell) => {
                prepared.pass(Argument::DispatchCell, cell);
                prepared.call.callee = Callee::Stub;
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
        if self.code.optimize() && !site.never_returns && !site.method.is_null() {
            let exact = if matches!(dispatch, Dispatch::Direct) {
                site.method
            } else {
                MethodHandle::NULL
            };
            prepared.call.tail_candidate = Some(TailCandidate {
                declared: site.method.0,
                exact: exact.0,
            });
        }
        let result = self.perform(prepared, site, Style::Managed);
        if site.never_returns {
            self.code.terminate(Terminator::new(Exit::Unreachable, &[]));
        }
        Ok(result)
    }

    #[inline]
    pub fn perform(&mut self, prepared: Prepared, site: &Site, style: Style) -> Option<Operand> {
        let id = self.code.function.calls.push(prepared.call);
        let call = self
            .code
            .emit_unfolded(Op::Call(id), Ty::Void, &prepared.operands);
        match &site.signature.result {
            Type::Void => None,
            &Type::Scalar(ty) => {
                self.code.function.calls[id].small_result =
                    Some(ty).filter(|ty| ty.is_small() && style != Style::Native);
                let value = self.code.emit_unfolded(Op::Result(0), ty.ty(), &[call]);
                let fact = if ty == MemTy::Ref {
                    Fact::declared(site.sig.ret_type_class)
                } else {
                    Fact::None
                };
                Some(Operand::Scalar(self.code.normalize(value, ty), fact))
            }
            Type::Struct(layout) => {
                let result = self.code.temporary(layout);
                self.return_into(id, &result);
                Some(Operand::Struct(result))
            }
        }
    }

    fn return_into(&mut self, call: CallId, result: &StructValue) {
        let slot = self.code.slot_of(result.at()).map(|(slot, _)| slot);
        self.code.function.calls[call].return_slot = slot;
    }

    pub fn return_with(&mut self, result: Option<Operand>) {
        let value = result.map(|operand| match operand {
            Operand::Scalar(value, _) => value,
            Operand::Struct(value) => {
                let at = self.code.settled(&value).at();
                self.code.address_of(at)
            }
        });
        self.code
            .terminate(Terminator::new(Exit::Return, value.as_slice()));
    }
}
