//! Random functions from a pointer to a checksum: many live variables, loops, switches, calls and
//! memory accesses.

use jit_core::ir::*;
use jit_core::target::Target;
use jit_core::types::{MemTy, Ty};

/// The size of the memory that the function gets, and of its one slot.
pub const MEMORY: usize = 256;

const TYPES: [Ty; 6] = [Ty::I32, Ty::I64, Ty::I32, Ty::I64, Ty::F32, Ty::F64];
const INTEGERS: [Ty; 6] = [Ty::I32, Ty::I64, Ty::I32, Ty::I64, Ty::I64, Ty::I32];
const CONDITIONS: [Cond; 10] = [
    Cond::Eq,
    Cond::Ne,
    Cond::Lt,
    Cond::Le,
    Cond::Gt,
    Cond::Ge,
    Cond::ULt,
    Cond::ULe,
    Cond::UGt,
    Cond::UGe,
];

/// Which operations a function has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operations {
    All,
    /// Those of the direct path, on few variables.
    Common,
}

struct Generator {
    f: Function,
    is_common: bool,
    types: [Ty; 6],
    target: Target,
    random: u64,
    block: Block,
    weight: f32,
    memory: Value,
    slot: Slot,
    variables: Vec<Value>,
}

pub fn function(seed: u64, target: Target, operations: Operations) -> Function {
    let is_common = operations == Operations::Common;
    let mut f = Function::default();
    let block = f.add_block(None, 1.0);
    f.contract_mut().parameters.push(Parameter {
        ty: ParameterType::Scalar(MemTy::I64),
        slot: None,
    });
    let memory = f.append(block, Op::Incoming(Arrival::argument(0)), Ty::I64, &[], 0);
    let size = MEMORY as u32;
    let slot = f.slots.push(SlotData {
        zeroed: true,
        ..SlotData::new(size, None)
    });
    let mut g = Generator {
        f,
        is_common,
        types: if is_common { INTEGERS } else { TYPES },
        target,
        random: seed,
        block,
        weight: 1.0,
        memory,
        slot,
        variables: Vec::new(),
    };
    let count = if is_common {
        2 + g.below(6)
    } else {
        6 + g.below(4) * g.below(16)
    };
    for index in 0..count {
        let value = g.load(g.types[index % TYPES.len()]);
        g.variables.push(value);
    }
    g.statements(3);
    let mut sum = g.load(Ty::I64);
    for value in g.variables.clone() {
        let rotated = g.binary_const(Binary::RotateLeft, sum, 7);
        let word = g.word(value);
        sum = g.add(Op::Binary(Binary::Xor), Ty::I64, &[rotated, word]);
    }

    g.f.blocks[g.block].end = Terminator::new(Exit::Return, &[sum]);
    // The order of the code need not follow dominance.
    for _ in 0..g.below(3) * g.below(4) {
        let a = g.below(g.f.layout.len());
        let b = g.below(g.f.layout.len());
        if a * b != 0 {
            g.f.layout.swap(a, b);
        }
    }
    g.f
}

impl Generator {
    fn bits(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        (mixed ^ mixed >> 27)
            .wrapping_mul(0x94D0_49BB_1331_11EB)
            .rotate_left(32)
    }

    fn below(&mut self, limit: usize) -> usize {
        self.bits() as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn add(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        self.f.append(self.block, op, ty, args, 0)
    }

    fn binary_const(&mut self, op: Binary, x: Value, y: i64) -> Value {
        let ty = self.f.ty(x);
        let y = self.f.constant(if op.is_shift() { Ty::I32 } else { ty }, y);
        self.add(Op::Binary(op), ty, &[x, y])
    }

    /// NaNs may differ in their bits, so floats are seen only through conversions.
    fn word(&mut self, value: Value) -> Value {
        let signed = self.below(2) == 0;
        match self.f.ty(value) {
            Ty::I64 => value,
            Ty::I32 => self.add(
                Op::Unary(Unary::Extend { bits: 32, signed }),
                Ty::I64,
                &[value],
            ),
            _ => self.add(Op::Unary(Unary::FloatToInt { signed }), Ty::I64, &[value]),
        }
    }

    fn constant(&mut self, ty: Ty) -> Value {
        let any = self.bits() as i64 >> self.below(64);
        let value = self.pick(&[
            0,
            0,
            1,
            -1,
            2,
            3,
            8,
            9,
            0x80,
            0xFF,
            0xFFFF,
            0xFFFF_FFFF,
            i64::MIN,
            any,
            any,
            any,
        ]);
        self.f.constant(
            ty,
            match ty {
                Ty::F32 => i64::from((value as f32 / 2.0).to_bits()),
                Ty::F64 => (value as f64 / 2.0).to_bits() as i64,
                _ => value,
            },
        )
    }

    /// A place with room for 64 bytes, and its operand.
    fn place(&mut self) -> (Place, Vec<Value>) {
        let offset = self.below(64) as i32;
        let base = match self.below(4) {
            0 => {
                return (
                    Place {
                        base: Base::Slot(self.slot),
                        offset,
                    },
                    vec![],
                );
            }
            1 => self.f.floating(Op::SlotAddress(self.slot, 8), Ty::I64),
            _ => self.memory,
        };
        let mut address = base;
        if !self.variables.is_empty() && self.below(2) == 0 {
            let index = self.binary_const(Binary::And, self.variables[0], 7);
            let shift = self.below(4) as i64;
            let index = self.word(index);
            let scaled = self.binary_const(Binary::Shl, index, shift);
            let scaled = if self.below(2) == 0 {
                scaled
            } else {
                self.binary_const(Binary::Add, scaled, 16)
            };
            address = self.add(Op::Binary(Binary::Add), Ty::I64, &[base, scaled]);
        }
        (
            Place {
                base: Base::Operand,
                offset,
            },
            vec![address],
        )
    }

    fn access(&mut self, ty: Ty) -> (Access, Vec<Value>) {
        let small = self.pick(&[
            MemTy::I8,
            MemTy::U8,
            MemTy::I16,
            MemTy::U16,
            MemTy::I32,
            MemTy::I32,
        ]);
        let (place, args) = self.place();
        let faults = self.below(2) == 0;
        let ty = if ty == Ty::I32 { small } else { MemTy::of(ty) };
        (
            Access {
                place,
                ty,
                faults,
                volatile: false,
                invariant: false,
                memory: MemoryKind::Any,
            },
            args,
        )
    }

    fn load(&mut self, ty: Ty) -> Value {
        let (access, args) = self.access(ty);
        self.add(Op::Load(access), ty, &args)
    }

    fn comparison(&mut self, depth: u32) -> (Cond, [Value; 2]) {
        let types = self.types;
        let ty = self.pick(&types);
        (
            self.pick(&CONDITIONS),
            [self.expression(ty, depth), self.expression(ty, depth)],
        )
    }

    fn expression(&mut self, ty: Ty, depth: u32) -> Value {
        match self.below(if depth == 0 { 5 } else { 12 }) {
            0..=2 => {
                let same: Vec<Value> = self
                    .variables
                    .iter()
                    .copied()
                    .filter(|&it| self.f.ty(it) == ty)
                    .collect();
                self.pick(&same)
            }
            3 => self.constant(ty),
            4 => self.load(ty),
            _ if ty.is_float() => self.float_operation(ty, depth - 1),
            _ if self.is_common => self.common_operation(ty, depth - 1),
            _ => self.integer_operation(ty, depth - 1),
        }
    }

    fn unary(&mut self, op: Unary, ty: Ty, from: Ty, depth: u32) -> Value {
        let x = self.expression(from, depth);
        self.add(Op::Unary(op), ty, &[x])
    }

    fn float_operation(&mut self, ty: Ty, depth: u32) -> Value {
        use Unary::*;
        let signed = self.below(2) == 0;
        let integer = self.pick(&[Ty::I32, Ty::I64]);
        let rounding = self.pick(&[Neg, Abs, Sqrt, Floor, Ceiling, RoundToZero, RoundToEven]);
        match self.below(8) {
            0 => self.unary(IntToFloat { signed }, ty, integer, depth),
            1 => self.unary(
                FloatResize,
                ty,
                if ty == Ty::F32 { Ty::F64 } else { Ty::F32 },
                depth,
            ),
            2 => self.unary(rounding, ty, ty, depth),
            3 => self.unary(
                Bitcast,
                ty,
                if ty == Ty::F32 { Ty::I32 } else { Ty::I64 },
                depth,
            ),
            4 if self.target.avx2 => {
                let args = [(); 3].map(|()| self.expression(ty, depth));
                self.add(Op::MulAdd, ty, &args)
            }
            _ => {
                let args = [(); 2].map(|()| self.expression(ty, depth));
                let op = self.pick(&[Binary::Add, Binary::Sub, Binary::Mul, Binary::FloatDiv]);
                self.add(Op::Binary(op), ty, &args)
            }
        }
    }

    fn integer_operation(&mut self, ty: Ty, depth: u32) -> Value {
        use {Binary::*, Unary::*};
        let signed = self.below(2) == 0;
        let float = self.pick(&[Ty::F32, Ty::F64]);
        let integer = self.pick(&[Ty::I32, Ty::I64]);
        let bits = self.pick(if ty == Ty::I32 {
            &[8, 16]
        } else {
            &[8, 16, 32, 32]
        });
        let counts = if self.target.avx2 { 7 } else { 5 };
        let simple = self.pick(
            &[
                Neg,
                Not,
                Not,
                ByteSwap,
                PopCount,
                LeadingZeros,
                TrailingZeros,
            ][..counts],
        );
        let (op, mut args) = match self.below(16) {
            0 => return self.unary(Extend { bits, signed }, ty, integer, depth),
            1 => return self.unary(FloatToInt { signed }, ty, float, depth),
            2 => return self.unary(simple, ty, ty, depth),
            3 if ty == Ty::I32 => return self.unary(Truncate, ty, Ty::I64, depth),
            4 if ty == Ty::I32 => {
                let (cond, args) = self.comparison(depth);
                return self.add(Op::Compare(cond), ty, &args);
            }
            5 => {
                let (cond, [x, y]) = self.comparison(depth);
                (Op::Select(cond), vec![x, y, self.expression(ty, depth)])
            }
            6 | 7 => {
                let args = [self.expression(ty, depth), self.expression(Ty::I32, depth)];
                let op = self.pick(&[Shl, Shl, Shr, UShr, RotateLeft, RotateRight]);
                return self.add(Op::Binary(op), ty, &args);
            }
            8 => {
                let [x, y] = [(); 2].map(|()| self.expression(ty, depth));
                let y = self.binary_const(UShr, y, 9);
                let y = self.binary_const(Or, y, 1);
                let op = self.pick(&[Div, Rem, UDiv, URem]);
                return self.add(Op::Binary(op), ty, &[x, y]);
            }
            _ => {
                let op = self.pick(&[
                    Add, Add, Add, Sub, Mul, And, And, Or, Xor, MulHigh, UMulHigh,
                ]);
                (Op::Binary(op), vec![self.expression(ty, depth)])
            }
        };
        args.push(self.expression(ty, depth));
        self.add(op, ty, &args)
    }

    fn common_operation(&mut self, ty: Ty, depth: u32) -> Value {
        use {Binary::*, Unary::*};
        let signed = self.below(2) == 0;
        let integer = self.pick(&[Ty::I32, Ty::I64]);
        match self.below(12) {
            0 => {
                let bits = self.pick(&[8, 16, 32][..if ty == Ty::I32 { 2 } else { 3 }]);
                self.unary(Extend { bits, signed }, ty, integer, depth)
            }
            1 => self.unary(if signed { Neg } else { Not }, ty, ty, depth),
            2 if ty == Ty::I32 => self.unary(Truncate, ty, Ty::I64, depth),
            3 if ty == Ty::I32 => {
                let (cond, args) = self.comparison(depth);
                self.add(Op::Compare(cond), ty, &args)
            }
            4 => {
                let op = self.pick(&[Shl, Shr, UShr, RotateLeft, RotateRight]);
                let x = self.expression(ty, depth);
                let count = self.below(80) as i64;
                self.binary_const(op, x, count)
            }
            5 if ty == Ty::I64 => self.call(),
            _ => {
                let args = [(); 2].map(|()| self.expression(ty, depth));
                let op = self.pick(&[Add, Sub, Mul, And, Or, Xor]);
                self.add(Op::Binary(op), ty, &args)
            }
        }
    }

    fn call(&mut self) -> Value {
        let mut args: Vec<Value> = (0..8).map(|_| self.expression(Ty::I64, 0)).collect();
        args.push(self.f.floating(
            Op::Address(crate::native::callee as *const () as u64),
            Ty::I64,
        ));
        let unmanaged = self.below(4) == 0 && !self.is_common;
        let call = self.f.calls.push(Call {
            args: [Argument::Scalar; 8].into_iter().collect(),
            results: [Ty::I64].into_iter().collect(),
            polls: true,
            unmanaged,
            ..Call::new(Callee::Operand, Effects::Any)
        });
        let call = self.add(Op::Call(call), Ty::Void, &args);
        self.add(Op::Result(0), Ty::I64, &[call])
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.below(4 + 2 * depth as usize) {
            let index = self.below(self.variables.len());
            let ty = self.f.ty(self.variables[index]);
            match self.below(if depth == 0 { 10 } else { 14 }) {
                0 => self.variables[1] = self.call(),
                1 | 2 => self.store(),
                3 => self.block_operation(),
                4 if index >= TYPES.len() => self.variables.swap(index, index - TYPES.len()),
                10 | 11 => self.choice(depth - 1),
                12 | 13 => self.repeat(depth - 1),
                _ => self.variables[index] = self.expression(ty, 2),
            }
        }
    }

    fn store(&mut self) {
        let ty = self.pick(&[Ty::I32, Ty::I64]);
        let (access, address) = self.access(ty);
        let mut value = self.expression(ty, 1);
        match self.below(5) {
            0 | 1 => {
                let old = self.add(Op::Load(access), ty, &address);
                let op = self.pick(&[Binary::Add, Binary::Sub, Binary::Xor]);
                value = self.add(Op::Binary(op), ty, &[old, value]);
            }
            2 if self.is_common => {
                let amount = self.constant(ty);
                let old = self.add(Op::Load(access), ty, &address);
                value = self.add(Op::Binary(Binary::Add), ty, &[old, amount]);
            }
            2 => {
                let atomic = self.pick(&[Atomic::Add, Atomic::Exchange, Atomic::CompareExchange]);
                let args = [self.memory, value, self.expression(ty, 0)];
                value = self.add(
                    Op::Atomic(atomic, access.ty),
                    ty,
                    &args[..2 + usize::from(atomic == Atomic::CompareExchange)],
                );
            }
            _ => {}
        }
        self.add(
            Op::Store(access, Barrier::None),
            Ty::Void,
            &[&[value], &address[..]].concat(),
        );
    }

    fn block_operation(&mut self) {
        let size = 1 + self.below(128) as u32;
        let mut places = [Base::Slot(self.slot), Base::Operand].map(|base| Place {
            base,
            offset: self.below(128) as i32,
        });
        places.rotate_left(self.below(2));
        let [to, from] = places;
        match self.below(3) {
            0 => self.add(
                Op::Zero { to, size },
                Ty::Void,
                &[self.memory][..usize::from(to.base == Base::Operand)],
            ),
            _ => self.add(
                Op::Copy {
                    to,
                    from,
                    size,
                    gc: false,
                },
                Ty::Void,
                &[self.memory],
            ),
        };
    }

    /// A branch or a switch. An empty arm is a critical edge.
    fn choice(&mut self, depth: u32) {
        let arms = self.pick(&[2, 2, 2, 5]);
        let mut end = if arms == 2 {
            let (cond, args) = self.comparison(1);
            Terminator::new(Exit::Branch(cond), &args)
        } else {
            let index = self.expression(Ty::I32, 1);
            Terminator::new(Exit::Switch, &[self.binary_const(Binary::And, index, 7)])
        };
        let source = self.block;
        let before = self.variables.clone();
        let weight = self.weight;
        let mut arrivals = Vec::new();
        for arm in 0..arms {
            let likelihood = self.pick(&[0.0, 0.1, 0.5, 0.9]);
            (self.variables, self.weight) = (before.clone(), weight * likelihood);
            let may_be_empty = arms == 2 || !self.is_common;
            if self.below(3) == 0 && may_be_empty {
                end.edges.push(Edge::new(source, likelihood));
                arrivals.push((source, arm, before.clone()));
            } else {
                self.block = self.f.add_block(None, self.weight);
                end.edges.push(Edge::new(self.block, likelihood));
                self.statements(depth);
                self.f.blocks[self.block].end = Terminator::jump(source, &[]);
                arrivals.push((self.block, 0, self.variables.clone()));
            }
        }
        self.f.blocks[source].end = end;
        (self.block, self.weight, self.variables) =
            (self.f.add_block(None, weight), weight, before.clone());
        let changed: Vec<usize> = (0..before.len())
            .filter(|&it| arrivals.iter().any(|arm| arm.2[it] != before[it]))
            .collect();
        changed.iter().for_each(|&it| {
            self.variables[it] = self.f.add_param(self.block, self.f.ty(before[it]))
        });
        for (block, index, values) in arrivals {
            let edge = &mut self.f.blocks[block].end.edges[index];
            (edge.target, edge.args) = (self.block, changed.iter().map(|&it| values[it]).collect());
        }
    }

    fn repeat(&mut self, depth: u32) {
        let head = self.f.add_block(None, self.weight * 4.0);
        let weight = self.weight;
        let carried: Vec<usize> = (0..self.variables.len())
            .filter(|_| self.below(3) != 0)
            .collect();
        let arguments = |g: &Self, counter: Value| {
            carried
                .iter()
                .map(|&it| g.variables[it])
                .chain([counter])
                .collect::<Args>()
        };
        let three = self.f.constant(Ty::I32, 3);
        let zero = self.f.constant(Ty::I32, 0);
        self.f.blocks[self.block].end = Terminator::jump(head, &arguments(self, three));
        carried.iter().for_each(|&it| {
            self.variables[it] = self.f.add_param(head, self.f.ty(self.variables[it]))
        });
        let counter = self.f.add_param(head, Ty::I32);
        (self.block, self.weight) = (head, weight * 4.0);
        self.statements(depth);
        let left = self.binary_const(Binary::Sub, counter, 1);
        let after = self.f.add_block(None, weight);
        let mut end = Terminator::branch(Cond::Gt, [left, zero], [head, after], 0.75);
        end.edges[0].args = arguments(self, left);
        self.f.blocks[self.block].end = end;
        (self.block, self.weight) = (after, weight);
    }
}
