//! A stored value: bincode in one zstd frame, with its size and a checksum.

use crate::encoding::{MAX_BYTES, decode, encode};
use anyhow::{Context as _, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Level 7 saves a twentieth of the size, for three times the work, which the recorded program
/// would wait for.
const COMPRESSION_LEVEL: i32 = 3;

/// The bit of a frame's descriptor which says that a checksum follows (RFC 8878, 3.1.1.1.1).
const HAS_CHECKSUM: u8 = 4;
const DESCRIPTOR_OFFSET: usize = 4;

pub(super) fn compress(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?;
    compressor.include_checksum(true)?;
    Ok(compressor.compress(&encode(value))?)
}

pub(super) fn decompress<T: DeserializeOwned>(frame: &[u8]) -> Result<T> {
    let Ok(Some(size)) = zstd::zstd_safe::get_frame_content_size(frame) else {
        bail!("it is not a zstd frame")
    };
    ensure!(
        size <= MAX_BYTES as u64,
        "it would decompress to {size} bytes, over the limit of {} MiB",
        MAX_BYTES >> 20
    );
    // Without this test, one flipped bit would turn the checksum off.
    let descriptor = frame.get(DESCRIPTOR_OFFSET).copied().unwrap_or(0);
    ensure!(descriptor & HAS_CHECKSUM != 0, "it has no checksum");
    let bytes = zstd::bulk::decompress(frame, size as usize)?;
    decode(&bytes).context("it cannot be decoded")
}
