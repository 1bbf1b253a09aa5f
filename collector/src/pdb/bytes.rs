//! Reading the numbers of PE files and of metadata. Every read is `None` past the end.

#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn at(bytes: &'a [u8], offset: usize) -> Option<Self> {
        bytes.get(offset..).map(Cursor)
    }

    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// A little-endian number of up to eight bytes.
    pub fn number(&mut self, bytes: usize) -> Option<usize> {
        let digits = self.take(bytes)?.iter().rev();
        Some(digits.fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Text up to a zero, which is skipped too.
    pub fn terminated(&mut self) -> Option<&'a [u8]> {
        let text = self.take(self.0.iter().position(|&byte| byte == 0)?)?;
        self.take(1)?;
        Some(text)
    }

    /// A compressed number, and how many bits it has (ECMA-335 II.23.2).
    fn compressed(&mut self) -> Option<(u32, u32)> {
        let (bytes, bits) = match self.0.first()? {
            0..0x80 => (1, 7),
            0x80..0xC0 => (2, 14),
            0xC0..0xE0 => (4, 29),
            _ => return None,
        };
        let digits = self.take(bytes)?.iter();
        let number = digits.fold(0, |number, &byte| number << 8 | u32::from(byte));
        Some((number & ((1 << bits) - 1), bits))
    }

    pub fn unsigned(&mut self) -> Option<u32> {
        Some(self.compressed()?.0)
    }

    /// The sign is in the lowest bit.
    pub fn signed(&mut self) -> Option<i32> {
        let (rotated, bits) = self.compressed()?;
        Some((rotated >> 1) as i32 - ((rotated & 1) << (bits - 1)) as i32)
    }
}

#[cfg(test)]
mod tests {
    use super::Cursor;

    /// The examples of ECMA-335 II.23.2.
    #[test]
    fn compressed_numbers_of_each_length_and_sign() {
        let signed: [(&[u8], i32); 6] = [
            (&[0x06], 3),
            (&[0x7B], -3),
            (&[0x80, 0x80], 64),
            (&[0x80, 0x01], -8192),
            (&[0xC0, 0x00, 0x40, 0x00], 8192),
            (&[0xC0, 0x00, 0x00, 0x01], -268_435_456),
        ];
        for (bytes, expected) in signed {
            assert_eq!(Cursor(bytes).signed(), Some(expected));
        }
        assert_eq!(Cursor(&[0xAE, 0x57]).unsigned(), Some(0x2E57));
        assert_eq!(Cursor(&[0xAE]).unsigned(), None);
    }
}
