//! Rules for the vector instructions whose [`Meaning`] is known.
//!
//! Promotion takes `Vector3` and matrices apart into lanes, and the framework's code puts them
//! together again. These rules follow a lane back to where it came from, and compute with constants.

use super::constants;
use crate::ir::entities::Value;
use crate::ir::function::{Args, Function, Inst, VectorBytes};
use crate::ir::machine::{Form, Machine, Meaning};
use crate::ir::op::Op;
use crate::ir::operators::Cond;
use crate::types::{MemTy, Ty};

/// How many instructions a lane is followed through.
const MAX_STEPS: usize = 24;

/// The earliest value that has these bytes of `value`, and their offset in it.
pub fn origin(function: &Function, mut value: Value, mut offset: u32, size: u32) -> (Value, u32) {
    for _ in 0..MAX_STEPS {
        let Op::Machine(machine) = function.op(value) else {
            break;
        };
        let (operand, there) = match machine.meaning {
            _ if machine.form == Form::Reinterpret => (0, offset),
            Meaning::Insert {
                offset: at,
                size: length,
            } => {
                let part = u32::from(at)..u32::from(at + length);
                if part.start <= offset && offset + size <= part.end {
                    (1, offset - part.start)
                } else if offset + size <= part.start || part.end <= offset {
                    (0, offset)
                } else {
                    break;
                }
            }
            Meaning::Extract {
                offset: at,
                size: length,
            } if offset + size <= length.into() => (0, offset + u32::from(at)),
            Meaning::Splat(length) if offset % u32::from(length) + size <= length.into() => {
                (0, offset % u32::from(length))
            }
            _ => break,
        };
        let source = function.arg(value, operand);
        if there + size > function.ty(source).size() {
            break;
        }
        value = source;
        offset = there;
    }
    (value, offset)
}

pub(super) fn fold_machine(
    function: &mut Function,
    inst: &mut Inst,
    machine: Machine,
) -> Option<Value> {
    let ty = inst.ty;
    let x = *inst.args.first()?;
    let reinterprets = machine.form == Form::Reinterpret;
    let extracted = match machine.meaning {
        _ if reinterprets => Some((0, ty.size().min(function.ty(x).size()))),
        Meaning::Extract { offset, size } => Some((offset.into(), size.into())),
        Meaning::Unknown => return None,
        _ => None,
    };
    if let Some((offset, size)) = extracted {
        return fold_extraction(function, inst, reinterprets, offset, size);
    }
    // Rule: insert-in-place
    if let Meaning::Insert { offset, size } = machine.meaning
        && function.ty(x) == ty
        && origin(function, x, offset.into(), size.into())
            == origin(function, inst.args[1], 0, size.into())
    {
        return Some(x);
    }
    // Rule: vector-constants
    let first = function.constant_bytes(x)?;
    let last = function.constant_bytes(inst.args[inst.args.len() - 1])?;
    let bytes = evaluate(
        machine.meaning,
        function.ty(x).size().max(ty.size()) as usize,
        first,
        last,
    )?;
    as_constant(function, inst, bytes)
}

/// For an instruction whose low `size` bytes are those of its operand from `offset` on.
fn fold_extraction(
    function: &mut Function,
    inst: &mut Inst,
    reinterprets: bool,
    offset: u32,
    size: u32,
) -> Option<Value> {
    let ty = inst.ty;
    let x = inst.args[0];
    let (source, at) = origin(function, x, offset, size);
    // Rule: extract-constant
    if let Some(known) = function.constant_bytes(source)
        && (reinterprets || ty.is_int() || size == ty.size())
    {
        let mut bytes: VectorBytes = [0; _];
        bytes[..size as usize].copy_from_slice(&known[at as usize..][..size as usize]);
        return as_constant(function, inst, bytes);
    }
    // Rule: extract-inserted
    if at == 0 && function.ty(source) == ty && (reinterprets || size == ty.size()) {
        return Some(source);
    }
    // Rule: reinterpret-origin
    if reinterprets && at == 0 && !function.ty(source).is_int() {
        inst.args[0] = source;
    }
    None
}

/// Makes the instruction a constant, or gives the floating value that is one.
fn as_constant(function: &mut Function, inst: &mut Inst, mut bytes: VectorBytes) -> Option<Value> {
    bytes[inst.ty.size() as usize..].fill(0);
    match function.vector_constant(inst.ty, bytes) {
        Op::Const(bits) => Some(function.constant(inst.ty, bits)),
        op => {
            inst.op = op;
            inst.args = Args::new();
            None
        }
    }
}

/// The lanes, as the constants that loads of them would give.
fn lanes(bytes: &[u8], lane: MemTy) -> impl Iterator<Item = i64> {
    bytes.chunks(lane.size() as usize).map(move |chunk| {
        let bits = chunk
            .iter()
            .rfold(0, |bits, &byte| bits << 8 | i64::from(byte));
        if lane.ty() == Ty::I32 {
            (bits as i32).into()
        } else {
            bits
        }
    })
}

/// The result for vectors of `length` bytes, from the first and the last operand.
fn evaluate(
    meaning: Meaning,
    length: usize,
    x: VectorBytes,
    y: VectorBytes,
) -> Option<VectorBytes> {
    let mut result: VectorBytes = [0; _];
    let mut lanewise = |lane: MemTy, compute: &dyn Fn(i64, i64) -> Option<i64>| {
        let size = lane.size() as usize;
        let pairs = lanes(&x, lane).zip(lanes(&y, lane));
        for (chunk, (x, y)) in result[..length].chunks_mut(size).zip(pairs) {
            chunk.copy_from_slice(&compute(x, y)?.to_le_bytes()[..size]);
        }
        Some(())
    };
    match meaning {
        Meaning::Lanewise(op, lane) => {
            lanewise(lane, &|x, y| constants::binary(op, lane.ty(), x, y))?
        }
        Meaning::Equal(lane) => lanewise(lane, &|x, y| {
            Some(-i64::from(constants::holds(Cond::Eq, lane.ty(), x, y)))
        })?,
        Meaning::Insert { offset, size } => {
            result = x;
            result[offset.into()..][..size.into()].copy_from_slice(&y[..size.into()]);
        }
        Meaning::Splat(size) => result = std::array::from_fn(|index| x[index % usize::from(size)]),
        Meaning::TopBits(size) => {
            let tops = x[..length]
                .chunks(size.into())
                .map(|lane| lane[lane.len() - 1] >> 7);
            let bits = tops.rfold(0, |bits, top| bits << 1 | u64::from(top));
            result[..8].copy_from_slice(&bits.to_le_bytes());
        }
        Meaning::Disjoint => result[0] = x[..length].iter().zip(y).all(|(x, y)| x & y == 0).into(),
        Meaning::Extract { .. } | Meaning::Unknown => return None,
    }
    Some(result)
}
