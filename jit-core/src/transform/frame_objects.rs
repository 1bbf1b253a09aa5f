//! Making a slot stand for a new object.

use crate::ir::{Builder, InstBuilder, LENGTH_OFFSET, Value};
use crate::types::{MemTy, Roots};

/// Gives the address of a slot that holds what the new object would. The call is left for dead code
/// removal.
pub fn allocate_in_frame(
    builder: &mut Builder,
    object: Value,
    size: u32,
    roots: Option<Roots>,
) -> Value {
    let call = builder.function.arg(object, 0);
    let slot = builder.add_slot(size, roots);
    builder.take_il_of(call);
    let location = builder.slot_location(slot);
    builder.zero_bytes(location, size);
    builder.store_slot(slot, 0, MemTy::I64, builder.function.arg(call, 0));
    if let Some(length) = builder.function.new_array_length(call) {
        let length = builder.narrow(length);
        builder.store_slot(slot, LENGTH_OFFSET, MemTy::I32, length);
    }
    location.address
}
