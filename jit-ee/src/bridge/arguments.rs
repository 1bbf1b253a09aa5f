//! Where the arguments of a call travel, in each calling convention.

use super::shape::{Content, Shape, size_of_type};
use crate::description::{Convention, Description, Parameter, Signature};
use crate::word::{WIDE_FLOATS, WIDE_WORDS, WideArgs};

/// The largest struct that System V and arm64 pass in registers.
const MAX_REGISTER_STRUCT_BYTES: usize = 16;

/// Where the bytes of one argument are, among the [`WideArgs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Location {
    /// From this word on.
    Word(usize),
    Float(usize),
    /// In a copy that this word points to.
    Behind(usize),
}

impl Location {
    pub(super) fn address(self, args: &WideArgs) -> *mut u8 {
        match self {
            Location::Word(index) => args.words[index..].as_ptr().cast_mut().cast(),
            Location::Float(index) => args.floats[index..].as_ptr().cast_mut().cast(),
            Location::Behind(index) => args.words[index] as *mut u8,
        }
    }
}

/// How many words of arguments travel in registers, after `this`.
fn integer_registers(convention: Convention) -> usize {
    match convention {
        Convention::SystemV => 5,
        Convention::Arm64 => 7,
        Convention::Windows => 3,
    }
}

/// Fails for a call whose arguments or result the [`WideArgs`] might not hold.
pub(super) fn check_can_pass_on(
    signature: &Signature,
    description: &Description,
) -> Result<(), String> {
    let is_windows = description.convention == Convention::Windows;
    let result = &signature.result;
    if result.struct_name().is_some() {
        let bytes = Shape::of(result, description)
            .ok()
            .as_ref()
            .and_then(by_value_bytes);
        if is_windows || bytes.is_none_or(|bytes| bytes > 8) {
            return Err(format!("it returns a {result} by value"));
        }
    }
    let mut words = 0;
    let mut has_structs = false;
    for Parameter { ty, .. } in &signature.parameters {
        if ty.is_float() && is_windows {
            return Err(format!("it takes a {ty}"));
        }
        words += size_of_type(ty, description)?.div_ceil(8);
        has_structs |= ty.struct_name().is_some();
    }
    // A struct may go to the stack while registers are free.
    let room = match has_structs {
        true => WIDE_WORDS - integer_registers(description.convention),
        false => WIDE_WORDS,
    };
    if words > room {
        return Err(format!("its arguments take over {room} words"));
    }
    Ok(())
}

/// For a call that can be passed on.
pub(super) fn locate(
    signature: &Signature,
    description: &Description,
) -> Result<Vec<Location>, String> {
    let convention = description.convention;
    let registers = integer_registers(convention);
    let mut next_register = 0;
    let mut next_on_stack = registers;
    let mut next_float = 0;
    let mut locations = Vec::new();
    for parameter in &signature.parameters {
        let ty = &parameter.ty;
        if ty.is_float() && next_float < WIDE_FLOATS {
            locations.push(Location::Float(next_float));
            next_float += 1;
            continue;
        }
        let bytes = match ty.pointers {
            0 => by_value_bytes(&Shape::of(ty, description)?),
            _ => Some(8),
        };
        let bytes = bytes.ok_or_else(|| {
            format!("it takes floating-point fields of {ty} by value; pass a pointer")
        })?;
        let is_large = bytes > MAX_REGISTER_STRUCT_BYTES;
        let is_copied = match convention {
            Convention::SystemV => false,
            Convention::Arm64 => is_large,
            Convention::Windows => bytes > 8 || !bytes.is_power_of_two(),
        };
        let words = if is_copied { 1 } else { bytes.div_ceil(8) };
        let is_in_registers = next_register + words <= registers && (is_copied || !is_large);
        if !is_in_registers && convention == Convention::Arm64 {
            next_register = registers;
        }
        let next = match is_in_registers {
            true => &mut next_register,
            false => &mut next_on_stack,
        };
        locations.push(match is_copied {
            true => Location::Behind(*next),
            false => Location::Word(*next),
        });
        *next += words;
    }
    Ok(locations)
}

/// The size of a value that travels in integer registers or on the stack.
fn by_value_bytes(shape: &Shape) -> Option<usize> {
    let has_floats = (shape.leaves.iter()).any(|leaf| leaf.content == Content::Float);
    (!has_floats).then_some(shape.bytes)
}
