//! Between a 16-byte vector and its lanes as scalars.

use super::shape::{Lane, Shape};
use super::vectors::Vectors;
use crate::ir::{InstBuilder, Value};
use crate::target::{Arch, Target};
use crate::types::MemTy;

fn sixteen_bytes_of(
    builder: &mut impl InstBuilder,
    target: Target,
    lane: MemTy,
) -> Option<Vectors<'_>> {
    let is_offered = target.arch != Arch::X64 || target.avx2;
    let shape = Shape {
        size: 16,
        lane: Lane::of(lane),
    };
    is_offered.then(|| Vectors::new(builder, target, shape))
}

/// The vector with these lanes, if the target can make it in registers.
pub fn vector_of(
    builder: &mut impl InstBuilder,
    target: Target,
    lane: MemTy,
    scalars: &[Value],
) -> Option<Value> {
    sixteen_bytes_of(builder, target, lane)?.gathered(scalars)
}

/// The reverse of [`vector_of`].
pub fn lanes_of(
    builder: &mut impl InstBuilder,
    target: Target,
    vector: Value,
    lane: MemTy,
) -> Option<Vec<Value>> {
    let mut vectors = sixteen_bytes_of(builder, target, lane)?;
    (0..vectors.shape().count())
        .map(|index| vectors.element(vector, index))
        .collect()
}
