//! The lengths and bounds of an array whose rank is known.

use jit_ee::class_flag;

use super::expander::{Expander, Expansion, KEPT, gives};
use crate::frontend::offsets::DATA_OFFSET;
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::site::Site;
use crate::ir::{Binary, InstBuilder, Location, MemoryKind};
use crate::stop::Result;
use crate::types::MemTy;
use crate::vm::MethodName;

pub fn expand(expander: &mut Expander, site: &Site, name: &MethodName) -> Result<Expansion> {
    let code = &mut *expander.code;
    let (
        Some(&Operand::Scalar(array, Fact::Object { class, .. })),
        [Operand::Scalar(dimension, _)],
    ) = (site.this.as_ref(), &site.args[..])
    else {
        return KEPT;
    };
    let Some(dimension) = code
        .function
        .as_const(*dimension)
        .filter(|_| code.optimize())
    else {
        return KEPT;
    };
    if code.runtime().get_class_attribs(class) & class_flag::ARRAY == 0 {
        return KEPT;
    }
    // An array of rank 1 may be a vector, which has no bounds in it.
    let rank = code.runtime().get_array_rank(class);
    if rank == 1 || !(0..rank.into()).contains(&dimension) {
        return KEPT;
    }
    let length = Location::at(array)
        .plus(DATA_OFFSET + 4 * dimension as u32)
        .unchanging()
        .within(MemoryKind::Field);
    let lower = length.plus(4 * rank);
    match name.method {
        "GetLength" => gives(code.load(length, MemTy::I32)),
        "GetLowerBound" => gives(code.load(lower, MemTy::I32)),
        "GetUpperBound" => {
            let [length, lower] = [length, lower].map(|at| code.load(at, MemTy::I32));
            let end = code.binary(Binary::Add, lower, length);
            gives(code.binary_with(Binary::Sub, end, 1))
        }
        _ => KEPT,
    }
}
