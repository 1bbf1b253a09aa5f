//! Short runs of bytes, filled and compared without a loop.

use smallvec::SmallVec;

use super::shape::{Lane, Shape};
use super::vectors::Vectors;
use crate::ir::{Binary, InstBuilder, Location, Value};
use crate::target::{Arch, Target};
use crate::types::MemTy;

/// The bytes of the widest access that these use.
pub fn widest_access(target: Target) -> u32 {
    match target.arch {
        Arch::X64 if target.avx2 => 32,
        Arch::X64 => 8,
        Arch::Arm64 => 16,
    }
}

/// What a run is compared with.
pub enum Run<'r> {
    At(Location),
    /// The bits that are set in `ignored` do not count.
    Known {
        bytes: &'r [u8],
        ignored: &'r [u8],
    },
}

fn bytes_of(builder: &mut impl InstBuilder, target: Target, size: u32) -> Vectors<'_> {
    Vectors::new(
        builder,
        target,
        Shape {
            size,
            lane: Lane::BYTE,
        },
    )
}

fn constant(
    builder: &mut impl InstBuilder,
    target: Target,
    ty: MemTy,
    byte: impl Fn(usize) -> u8,
) -> Value {
    if ty.ty().is_vector() {
        return bytes_of(builder, target, ty.size()).constant(|index| byte(index as usize).into());
    }
    let bits = (0..ty.size() as usize).rfold(0, |bits, index| bits << 8 | i64::from(byte(index)));
    builder.constant(ty.ty(), bits)
}

fn bitwise(
    builder: &mut impl InstBuilder,
    target: Target,
    op: Binary,
    x: Value,
    y: Value,
) -> Value {
    let ty = builder.ty(x);
    if !ty.is_vector() {
        return builder.binary(op, x, y);
    }
    let name = if op == Binary::Or { "Or" } else { "Xor" };
    bytes_of(builder, target, ty.size())
        .op(name, &[x, y])
        .expect("every target has them")
}

/// 1 if the `size` bytes at `x` are those of `y`, else 0.
pub fn runs_equal(
    builder: &mut impl InstBuilder,
    target: Target,
    size: u32,
    x: Location,
    y: Run,
) -> Value {
    let mut pairs: SmallVec<[[Value; 2]; 4]> = SmallVec::new();
    for (offset, ty) in MemTy::covering(size, widest_access(target)) {
        let mut piece = builder.load(x.plus(offset), ty);
        let other = match y {
            Run::At(y) => builder.load(y.plus(offset), ty),
            Run::Known { bytes, ignored } => {
                let [bytes, ignored] = [bytes, ignored].map(|it| &it[offset as usize..]);
                let mask = constant(builder, target, ty, |index| ignored[index]);
                if builder.function().as_const(mask) != Some(0) {
                    piece = bitwise(builder, target, Binary::Or, piece, mask);
                }
                constant(builder, target, ty, |index| bytes[index] | ignored[index])
            }
        };
        pairs.push([piece, other]);
    }
    let ty = builder.ty(pairs[0][0]);
    if !ty.is_vector() {
        return builder.all_equal(&pairs);
    }
    let mut differences = bitwise(builder, target, Binary::Xor, pairs[0][0], pairs[0][1]);
    for &[x, y] in &pairs[1..] {
        let difference = bitwise(builder, target, Binary::Xor, x, y);
        differences = bitwise(builder, target, Binary::Or, differences, difference);
    }
    let zero = builder.zero(ty);
    bytes_of(builder, target, ty.size())
        .all_equal(differences, zero)
        .expect("every target can test for zero")
}

/// Fills `size` bytes, which are whole elements, with an integer of type `element`.
pub fn fill_run(
    builder: &mut impl InstBuilder,
    target: Target,
    size: u32,
    to: Location,
    element: MemTy,
    value: Value,
) {
    let mut pattern = None;
    for (offset, ty) in MemTy::covering(size, widest_access(target)) {
        let pattern = *pattern.get_or_insert_with(|| repeated(builder, target, ty, element, value));
        builder.store(to.plus(offset), ty, pattern);
    }
}

fn repeated(
    builder: &mut impl InstBuilder,
    target: Target,
    ty: MemTy,
    element: MemTy,
    value: Value,
) -> Value {
    let size = element.size();
    if ty.ty().is_vector() {
        let shape = Shape {
            size: ty.size(),
            lane: Lane::unsigned(size),
        };
        return Vectors::new(builder, target, shape)
            .splat(value)
            .expect("every target can repeat a lane");
    }
    if ty.size() == size {
        return value;
    }
    let value = builder.normalize(value, MemTy::int(size));
    let value = if ty.size() == 8 {
        builder.widen(value, false)
    } else {
        value
    };
    let ones = u64::MAX / (u64::MAX >> (64 - 8 * size));
    builder.binary_with(Binary::Mul, value, ones as i64)
}
