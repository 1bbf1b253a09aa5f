//! The calls in machine code: where each goes, and the constants that it is given.
//!
//! One pass follows constants and loads through the registers in the order of the code. It ignores
//! joins, which is enough because JITs set up a call just before it, or once before a loop.

use crate::isa::effects::{Effect, Operand, Step};
use crate::machine::Machine;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Unknown,
    Constant(u64),
    /// What lies at this address.
    Content(u64),
    /// What lies in an interface call's cell, which was looked up at run time.
    DispatchStub,
    /// What lies at an offset from a pointer; and if that was loaded too, from which offset.
    Loaded {
        offset: i32,
        chunk: Option<i32>,
    },
}

impl Value {
    /// The address that names it, whether that is the value or the cell that holds it.
    pub fn address(self) -> Option<u64> {
        match self {
            Value::Constant(address) | Value::Content(address) => Some(address),
            _ => None,
        }
    }
}

pub struct CallSite {
    /// The index of the instruction.
    pub index: usize,
    pub target: Value,
    pub arguments: [Value; 2],
}

pub fn call_sites(machine: &Machine, steps: &[Step], os: jit_ee::Os) -> Vec<CallSite> {
    let convention = machine.isa.convention(os);
    let mut registers = [Value::Unknown; 32];
    let mut sites = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let read = |operand| match operand {
            Operand::Constant(value) => Value::Constant(value),
            Operand::Register(register) => registers[usize::from(register)],
            Operand::Sum { base, offset } => match registers[usize::from(base)] {
                Value::Constant(address) => {
                    Value::Constant(address.wrapping_add_signed(offset.into()))
                }
                _ => Value::Unknown,
            },
            Operand::Cell(address) => Value::Content(address),
            Operand::Memory { base, offset } => match registers[usize::from(base)] {
                Value::Constant(address) => {
                    Value::Content(address.wrapping_add_signed(offset.into()))
                }
                _ if base == convention.dispatch_cell && offset == 0 => Value::DispatchStub,
                Value::Loaded { offset: chunk, .. } => Value::Loaded {
                    offset,
                    chunk: Some(chunk),
                },
                _ => Value::Loaded {
                    offset,
                    chunk: None,
                },
            },
            Operand::Unknown => Value::Unknown,
        };
        match step.effect {
            Effect::None => {}
            Effect::Set(register, source) => registers[usize::from(register)] = read(source),
            Effect::Call(target) => {
                sites.push(CallSite {
                    index,
                    target: read(target),
                    arguments: convention.arguments.map(|it| registers[usize::from(it)]),
                });
                for (number, value) in registers.iter_mut().enumerate() {
                    if convention.preserved & 1 << number == 0 {
                        *value = Value::Unknown;
                    }
                }
            }
        }
    }
    sites
}
