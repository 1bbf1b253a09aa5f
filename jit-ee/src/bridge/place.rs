//! Where a number lies in a struct.

use crate::description::Field;
use std::ops::Range;

/// Up to 64 bits, at any bit of a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub start: usize,
    pub bits: u32,
}

impl Place {
    pub(crate) const fn bytes(offset: usize, bytes: usize) -> Place {
        Place {
            start: 8 * offset,
            bits: 8 * bytes as u32,
        }
    }

    /// Of a field that is no struct; of the first element, for an array.
    pub(crate) fn of(field: &Field) -> Option<Place> {
        let whole = 8 * u32::from(field.ty.scalar_bytes()?);
        Some(Place {
            start: field.bit_offset,
            bits: field.bits.unwrap_or(whole).clamp(1, whole),
        })
    }

    pub(crate) fn after(self, bits: usize) -> Place {
        Place {
            start: self.start + bits,
            ..self
        }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start..self.start + self.bits as usize
    }

    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The bytes that hold it: their offset and their number.
    fn span(self) -> (usize, usize) {
        let first = self.start / 8;
        (first, self.range().end.div_ceil(8) - first)
    }

    /// # Safety
    /// `base` is a struct that has this place.
    #[inline]
    unsafe fn load_span(self, base: *const u8) -> u128 {
        let (first, length) = self.span();
        let mut bytes = [0; 16];
        // SAFETY: the span lies in the struct, and has at most nine bytes.
        unsafe { (bytes.as_mut_ptr()).copy_from_nonoverlapping(base.add(first), length) };
        u128::from_le_bytes(bytes)
    }

    /// # Safety
    /// `base` is a struct that has this place.
    #[inline]
    pub(crate) unsafe fn read(self, base: *const u8) -> u64 {
        // SAFETY: the struct has this place.
        let span = unsafe { self.load_span(base) };
        (span >> (self.start % 8)) as u64 & self.mask()
    }

    /// # Safety
    /// `base` is a writable struct that has this place.
    #[inline]
    pub(crate) unsafe fn write(self, base: *mut u8, value: u64) {
        let (first, length) = self.span();
        let shift = self.start % 8;
        let mask = u128::from(self.mask()) << shift;
        // SAFETY: the span lies in the struct, and its other bits are written back as they were.
        unsafe {
            let span = self.load_span(base) & !mask | u128::from(value) << shift & mask;
            (base.add(first)).copy_from_nonoverlapping(span.to_le_bytes().as_ptr(), length);
        }
    }
}

/// Zeroed room for structs, which stays where it is for as long as this lives.
#[derive(Default)]
pub(crate) struct Scratch(Vec<Vec<u64>>);

impl Scratch {
    pub(crate) fn allocate(&mut self, bytes: usize) -> *mut u8 {
        let mut words = vec![0; bytes.div_ceil(8).max(1)];
        let start = words.as_mut_ptr();
        self.0.push(words);
        start.cast()
    }
}
