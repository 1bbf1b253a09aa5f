//! What the IR means, as far as the generated functions go. A value is its bits, zero-extended.

use std::collections::HashMap;

use jit_core::ir::*;
use jit_core::types::{MemTy, Ty};

use crate::generate::MEMORY;

/// The function's memory is at address 0, and its slot follows.
struct Machine<'a> {
    f: &'a Function,
    values: HashMap<Value, u64>,
    memory: Vec<u8>,
}

fn sign_extend(bits: u64, width: u32) -> i64 {
    (bits as i64) << (64 - width) >> (64 - width)
}

fn low(bits: u64, width: u32) -> u64 {
    bits << (64 - width) >> (64 - width)
}

fn float(bits: u64, ty: Ty) -> f64 {
    if ty == Ty::F32 {
        f64::from(f32::from_bits(bits as u32))
    } else {
        f64::from_bits(bits)
    }
}

/// A double is precise enough that rounding its sum, product, quotient or root again gives the
/// single's own.
fn from_float(value: f64, ty: Ty) -> u64 {
    if ty == Ty::F32 {
        u64::from((value as f32).to_bits())
    } else {
        value.to_bits()
    }
}

pub fn run(f: &Function, memory: &mut [u8]) -> u64 {
    let mut machine = Machine {
        f,
        values: HashMap::new(),
        memory: [memory, &[0; MEMORY][..]].concat(),
    };
    let mut block = f.entry();
    loop {
        for &value in &f.blocks[block].insts {
            let bits = machine.evaluate(value);
            machine
                .values
                .insert(value, low(bits, 8 * f.ty(value).size().max(4)));
        }
        let end = &f.blocks[block].end;
        let edge = &end.edges.get(match end.exit {
            Exit::Branch(cond) => usize::from(!machine.holds(cond, &end.args)),
            Exit::Switch => (machine.get(end.args[0]) as usize).min(end.edges.len() - 1),
            _ => 0,
        });
        let Some(edge) = edge else {
            memory.copy_from_slice(&machine.memory[..MEMORY]);
            return machine.get(end.args[0]);
        };
        let passed: Vec<u64> = edge.args.iter().map(|&arg| machine.get(arg)).collect();
        block = edge.target;
        machine
            .values
            .extend(f.blocks[block].params.iter().copied().zip(passed));
    }
}

impl Machine<'_> {
    fn get(&self, value: Value) -> u64 {
        match self.f.op(value) {
            Op::Const(bits) => low(bits as u64, 8 * self.f.ty(value).size()),
            Op::SlotAddress(_, offset) => MEMORY as u64 + offset as u64,
            Op::Address(_) => 0,
            _ => self.values[&value],
        }
    }

    fn holds(&self, cond: Cond, args: &[Value]) -> bool {
        let ty = self.f.ty(args[0]);
        let x = self.get(args[0]);
        let y = self.get(args[1]);
        let unsigned = matches!(cond, Cond::ULt | Cond::ULe | Cond::UGt | Cond::UGe);
        let order = match ty.is_float() {
            true => float(x, ty).partial_cmp(&float(y, ty)),
            false if unsigned => Some(x.cmp(&y)),
            false => Some(sign_extend(x, 8 * ty.size()).cmp(&sign_extend(y, 8 * ty.size()))),
        };
        order.map_or(unsigned || cond == Cond::Ne, |order| match cond {
            Cond::Eq => order.is_eq(),
            Cond::Ne => order.is_ne(),
            Cond::Lt | Cond::ULt => order.is_lt(),
            Cond::Le | Cond::ULe => order.is_le(),
            Cond::Gt | Cond::UGt => order.is_gt(),
            Cond::Ge | Cond::UGe => order.is_ge(),
        })
    }

    fn load(&self, at: usize, ty: MemTy) -> u64 {
        let bits = u64::from_le_bytes(self.memory[at..at + 8].try_into().unwrap());
        let width = 8 * ty.size();
        if matches!(ty, MemTy::I8 | MemTy::I16) {
            sign_extend(bits, width) as u64
        } else {
            low(bits, width)
        }
    }

    fn store(&mut self, at: usize, ty: MemTy, bits: u64) {
        self.memory[at..][..ty.size() as usize]
            .copy_from_slice(&bits.to_le_bytes()[..ty.size() as usize]);
    }

    fn evaluate(&mut self, value: Value) -> u64 {
        let inst = &self.f.insts[value];
        let args: Vec<u64> = inst.args.iter().map(|&arg| self.get(arg)).collect();
        let address = |place: Place| {
            place.offset as usize
                + if place.base == Base::Operand {
                    args[args.len() - 1] as usize
                } else {
                    MEMORY
                }
        };
        match inst.op {
            Op::Incoming(_) => {}
            Op::Call(_) => {
                let result = crate::native::mix(args[..8].try_into().unwrap());
                self.values.insert(Value::from_u32(u32::MAX - 1), result);
            }
            Op::Result(_) => return self.values[&Value::from_u32(u32::MAX - 1)],
            Op::Unary(op) => return unary(op, args[0], self.f.ty(inst.args[0]), inst.ty),
            Op::Binary(op) => return binary(op, args[0], args[1], inst.ty),
            Op::MulAdd => {
                let [x, y, z] = [0, 1, 2].map(|index| float(args[index], inst.ty));
                let single = f64::from((x as f32).mul_add(y as f32, z as f32));
                return from_float(
                    if inst.ty == Ty::F32 {
                        single
                    } else {
                        x.mul_add(y, z)
                    },
                    inst.ty,
                );
            }
            Op::Compare(cond) => return u64::from(self.holds(cond, &inst.args)),
            Op::Select(cond) => return args[if self.holds(cond, &inst.args) { 2 } else { 3 }],
            Op::Load(access) => return self.load(address(access.place), access.ty),
            Op::Store(access, _) => self.store(address(access.place), access.ty, args[0]),
            Op::Copy { to, from, size, .. } => {
                self.memory
                    .copy_within(address(from)..address(from) + size as usize, address(to));
            }
            Op::Zero { to, size } => self.memory[address(to)..][..size as usize].fill(0),
            Op::Atomic(atomic, ty) => {
                let old = self.load(0, ty);
                self.store(
                    0,
                    ty,
                    match atomic {
                        Atomic::Add => old.wrapping_add(args[1]),
                        Atomic::CompareExchange if low(old ^ args[2], 8 * ty.size()) != 0 => old,
                        _ => args[1],
                    },
                );
                return old;
            }
            op => panic!("{op:?} is not generated"),
        }
        0
    }
}

fn unary(op: Unary, x: u64, from: Ty, ty: Ty) -> u64 {
    let width = 8 * from.size();
    let real = float(x, from);
    let real = match op {
        Unary::Neg if ty.is_int() => return x.wrapping_neg(),
        Unary::Not => return !x,
        Unary::Extend { bits, signed: true } => return sign_extend(x, bits.into()) as u64,
        Unary::Extend {
            bits,
            signed: false,
        } => return low(x, bits.into()),
        Unary::Truncate | Unary::Retype | Unary::Bitcast => return x,
        Unary::ByteSwap => return x.swap_bytes() >> (64 - width),
        Unary::PopCount => return x.count_ones().into(),
        Unary::LeadingZeros => return (x.leading_zeros() - (64 - width)).into(),
        Unary::TrailingZeros => return x.trailing_zeros().min(width).into(),
        Unary::FloatToInt { signed: true } => {
            return if ty == Ty::I32 {
                real as i32 as u64
            } else {
                real as i64 as u64
            };
        }
        Unary::FloatToInt { signed: false } => {
            return if ty == Ty::I32 {
                (real as u32).into()
            } else {
                real as u64
            };
        }
        Unary::IntToFloat { signed } => {
            let exact = if signed {
                i128::from(sign_extend(x, width))
            } else {
                i128::from(x)
            };
            if ty == Ty::F32 {
                f64::from(exact as f32)
            } else {
                exact as f64
            }
        }
        Unary::Neg => -real,
        Unary::FloatResize => real,
        Unary::Sqrt => real.sqrt(),
        Unary::Abs => real.abs(),
        Unary::Floor => real.floor(),
        Unary::Ceiling => real.ceil(),
        Unary::RoundToZero => real.trunc(),
        Unary::RoundToEven => real.round_ties_even(),
    };
    from_float(real, ty)
}

fn binary(op: Binary, x: u64, y: u64, ty: Ty) -> u64 {
    if ty.is_float() {
        let x = float(x, ty);
        let y = float(y, ty);
        let result = match op {
            Binary::Add => x + y,
            Binary::Sub => x - y,
            Binary::Mul => x * y,
            _ => x / y,
        };
        return from_float(result, ty);
    }
    let width = 8 * ty.size();
    let signed_x = sign_extend(x, width);
    let signed_y = sign_extend(y, width);
    let count = y as u32 % width;
    match op {
        Binary::Add => x.wrapping_add(y),
        Binary::Sub => x.wrapping_sub(y),
        Binary::Mul => x.wrapping_mul(y),
        Binary::Div => (signed_x / signed_y) as u64,
        Binary::Rem => (signed_x % signed_y) as u64,
        Binary::UDiv => x / y,
        Binary::URem => x % y,
        Binary::MulHigh => ((i128::from(signed_x) * i128::from(signed_y)) >> width) as u64,
        Binary::UMulHigh => ((u128::from(x) * u128::from(y)) >> width) as u64,
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Shl => x << count,
        Binary::Shr => (signed_x >> count) as u64,
        Binary::UShr => x >> count,
        Binary::RotateLeft => x << count | x >> ((width - count) % width),
        Binary::RotateRight => x >> count | x << ((width - count) % width),
        _ => panic!("{op:?} is not generated"),
    }
}
