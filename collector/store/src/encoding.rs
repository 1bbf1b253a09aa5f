//! The one configuration of bincode. It has no schema, so a change to any stored type is a new
//! format version.

use anyhow::{Result, ensure};
use serde::{Serialize, de::DeserializeOwned};

/// The most that any one message or page may hold.
pub const MAX_BYTES: usize = 256 << 20;

pub fn encode_into(value: &impl Serialize, bytes: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(value, bytes, bincode::config::standard())
        .expect("plain data encodes");
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (value, used) = bincode::serde::decode_from_slice(
        bytes,
        bincode::config::standard().with_limit::<MAX_BYTES>(),
    )?;
    ensure!(
        used == bytes.len(),
        "{} bytes are left over",
        bytes.len() - used
    );
    Ok(value)
}
