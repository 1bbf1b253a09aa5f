//! Reading a blob from its start.

use crate::DecodeError;

/// Removes and returns the first `N` bytes.
pub fn take<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], DecodeError> {
    let (first, rest) = input.split_first_chunk().ok_or(DecodeError::Truncated)?;
    *input = rest;
    Ok(*first)
}
