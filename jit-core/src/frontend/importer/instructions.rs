//! The dispatch over the instructions that use variables, call or branch.

use jit_ee::{Helper, TokenKind};
use jit_il::{Il, Instruction};

use super::state::Importer;
use crate::frontend::il_types::{binary_of, cond_of};
use crate::frontend::operand::Operand;
use crate::frontend::probes::Sampled;
use crate::ir::{Cond, InstBuilder, Op};
use crate::stop::Result;
use crate::types::Ty;

/// Only the common ones matter, to keep the IL map short.
fn never_throws(il: Il) -> bool {
    match il {
        Il::LdArg(_)
        | Il::LdArgA(_)
        | Il::StArg(_)
        | Il::LdLoc(_)
        | Il::LdLocA(_)
        | Il::StLoc(_) => true,
        Il::LdNull
        | Il::LdcI4(_)
        | Il::LdcI8(_)
        | Il::LdStr(_)
        | Il::Dup
        | Il::Pop
        | Il::Conv(_) => true,
        Il::Compare(_) | Il::BrTrue(_) | Il::BrFalse(_) | Il::BrCompare(..) | Il::Ret => true,
        Il::Arithmetic(op) => !binary_of(op).0.can_throw(),
        _ => false,
    }
}

impl Importer<'_, '_> {
    /// Imports the next instruction, with its prefixes.
    pub fn import_instruction(&mut self) -> Result<()> {
        if !self.scope.is_inlinee() {
            self.note_position();
        }
        let il = self.cursor.advance();
        let result = self.dispatch(il)?;
        self.stack.push_result(result);
        Ok(())
    }

    /// Gives what the instruction pushes.
    fn dispatch(&mut self, il: Il) -> Result<Option<Operand>> {
        let first_local = self.scope.body().argument_count;
        let local = |index: u16| first_local + usize::from(index);
        match il {
            Il::LdArg(index) => {
                return Ok(Some(self.variables.read_variable(self.code, index.into())));
            }
            Il::LdLoc(index) => {
                return Ok(Some(self.variables.read_variable(self.code, local(index))));
            }
            Il::LdArgA(index) => return Ok(Some(self.address_of_variable(index.into()))),
            Il::LdLocA(index) => return Ok(Some(self.address_of_variable(local(index)))),
            Il::NewObj(token) => return self.new_object(token),
            Il::Call(token) => return self.import_call(token, false),
            Il::CallVirt(token) => return self.import_call(token, true),
            Il::CallI(token) => return self.import_indirect_call(token),
            Il::StArg(index) => self.store_variable(index.into())?,
            Il::StLoc(index) => self.store_variable(local(index))?,
            Il::BrFalse(_) | Il::BrTrue(_) => {
                let value = self.stack.pop_value()?;
                let zero = self.code.zero(self.code.ty(value));
                self.branch(
                    if matches!(il, Il::BrTrue(_)) {
                        Cond::Ne
                    } else {
                        Cond::Eq
                    },
                    value,
                    zero,
                )?;
            }
            Il::BrCompare(comparison, _) => {
                let cond = cond_of(comparison);
                let is_signed =
                    matches!(cond, Cond::Eq | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge);
                let (x, y) = self.evaluator().pop_comparable(is_signed)?;
                self.branch(cond, x, y)?;
            }
            Il::Switch(_) => self
                .stack
                .pop_value()
                .and_then(|index| self.switch(index))?,
            Il::Leave(_) => self.leave()?,
            Il::EndFinally => self.end_finally()?,
            Il::EndFilter => self.end_filter()?,
            Il::Throw => {
                let exception = self.stack.pop_as(self.code, Ty::Ref)?;
                self.code.raise(Helper::THROW, &[exception]);
            }
            Il::Rethrow => self.rethrow()?,
            Il::Ret => self.import_return()?,
            Il::Jmp(token) => self.import_jump(token)?,
            Il::CastClass(token) | Il::IsInst(token) if self.probes.is_active() => {
                self.sample_cast(token)?;
                return self.evaluator().evaluate(il);
            }
            _ => return self.evaluator().evaluate(il),
        }
        Ok(None)
    }

    /// A cast to a class without subclasses needs no profile.
    fn sample_cast(&mut self, token: u32) -> Result<()> {
        let class = self.scope.resolve(token, TokenKind::CASTING).class;
        if let Some(object) = self
            .stack
            .top()
            .filter(|_| !self.code.runtime().is_exact_type(class))
        {
            let object = self.code.coerce(object.value()?, Ty::Ref)?;
            self.probes
                .sample(self.code, self.cursor.offset(), object, Sampled::Class);
        }
        Ok(())
    }

    fn address_of_variable(&mut self, index: usize) -> Operand {
        let slot = self.variables.slot_of_variable(index);
        self.code.slot_location(slot).address.into()
    }

    fn store_variable(&mut self, index: usize) -> Result<()> {
        let value = self.stack.pop()?;
        self.stack
            .detach_from(self.code, self.variables.slot_of_variable(index));
        self.variables.assign(self.code, index, value)
    }

    /// Gives what follows the next instruction's offset, if a statement starts there or a stack
    /// trace may name it. A C# compiler keeps values on the stack from one statement to the next, so
    /// an earlier offset could be on another line.
    fn note_position(&mut self) {
        let Instruction { offset, il } = self.cursor.upcoming()[0];
        if self.stack.is_empty() {
            self.code.set_il(offset);
            self.code
                .function
                .contract_mut()
                .statement_starts
                .push(offset);
            if self.code.function.contract().debuggable {
                self.code.effect(Op::SequencePoint, &[]);
            }
        } else if !never_throws(il) {
            self.code.set_il(offset);
        }
    }
}
