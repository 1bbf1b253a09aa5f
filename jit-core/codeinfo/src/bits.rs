//! Bit streams, packed from the low end of each byte.
//!
//! A variable-length number is a series of `base`-bit groups, lowest first, each followed by a bit
//! that says whether another follows.

use crate::DecodeError;

#[derive(Default)]
pub(crate) struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    pending_bits: u32,
}

impl BitWriter {
    pub fn with_capacity(bytes: usize) -> Self {
        BitWriter {
            bytes: Vec::with_capacity(bytes),
            pending: 0,
            pending_bits: 0,
        }
    }

    pub fn position(&self) -> usize {
        self.bytes.len() * 8 + self.pending_bits as usize
    }

    #[inline]
    pub fn bits(&mut self, value: u32, count: u32) {
        debug_assert!(
            u64::from(value) >> count == 0,
            "{value} does not fit in {count} bits"
        );
        self.pending |= u64::from(value) << self.pending_bits;
        self.pending_bits += count;
        if self.pending_bits >= 32 {
            self.bytes
                .extend_from_slice(&(self.pending as u32).to_le_bytes());
            self.pending >>= 32;
            self.pending_bits -= 32;
        }
    }

    #[inline]
    pub fn bit(&mut self, value: bool) {
        self.bits(u32::from(value), 1);
    }

    pub fn zeros(&mut self, mut count: u32) {
        while count > 0 {
            let step = count.min(32);
            self.bits(0, step);
            count -= step;
        }
    }

    pub fn unsigned(&mut self, mut value: u32, base: u32) {
        while value >> base != 0 {
            self.bits(value & ((1 << base) - 1) | 1 << base, base + 1);
            value >>= base;
        }
        self.bits(value, base + 1);
    }

    pub fn signed(&mut self, mut value: i32, base: u32) {
        loop {
            let last = matches!(value >> (base - 1), 0 | -1);
            self.bits(
                value as u32 & ((1 << base) - 1) | u32::from(!last) << base,
                base + 1,
            );
            if last {
                return;
            }
            value >>= base;
        }
    }

    /// The bytes written, with the last one padded.
    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.extend_from_slice(
            &self.pending.to_le_bytes()[..self.pending_bits.div_ceil(8) as usize],
        );
        self.bytes
    }
}

#[derive(Clone)]
pub(crate) struct BitReader<'a> {
    bytes: &'a [u8],
    pub position: usize,
}

impl<'a> BitReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        BitReader { bytes, position: 0 }
    }

    pub fn at(&self, position: usize) -> Self {
        BitReader {
            bytes: self.bytes,
            position,
        }
    }

    pub fn is_exhausted(&self) -> bool {
        self.position >= self.bytes.len() * 8
    }

    pub fn bit(&mut self) -> Result<bool, DecodeError> {
        let byte = self
            .bytes
            .get(self.position / 8)
            .ok_or(DecodeError::Truncated)?;
        let bit = byte >> (self.position % 8) & 1 != 0;
        self.position += 1;
        Ok(bit)
    }

    pub fn bits(&mut self, count: u32) -> Result<u32, DecodeError> {
        if count > 32 {
            return Err(DecodeError::Malformed("a field is wider than 32 bits"));
        }
        (0..count).try_fold(
            0,
            |value, index| Ok(value | u32::from(self.bit()?) << index),
        )
    }

    /// A variable-length number and its width in bits.
    fn groups(&mut self, base: u32) -> Result<(u64, u32), DecodeError> {
        let mut value = 0;
        let mut width = 0;
        while width < 32 {
            value |= u64::from(self.bits(base)?) << width;
            width += base;
            if !self.bit()? {
                return Ok((value, width));
            }
        }
        Err(TOO_LARGE)
    }

    /// Small enough that sums and scaled values of a few of these cannot overflow.
    pub fn unsigned(&mut self, base: u32) -> Result<u32, DecodeError> {
        let (value, _) = self.groups(base)?;
        if value < 1 << 28 {
            Ok(value as u32)
        } else {
            Err(TOO_LARGE)
        }
    }

    pub fn signed(&mut self, base: u32) -> Result<i32, DecodeError> {
        let (value, width) = self.groups(base)?;
        let value = (value as i64) << (64 - width) >> (64 - width);
        if value.abs() < 1 << 28 {
            Ok(value as i32)
        } else {
            Err(TOO_LARGE)
        }
    }
}

pub(crate) const TOO_LARGE: DecodeError = DecodeError::Malformed("a number is out of range");
