//! Memory for answers that a JIT reads through a pointer. It lives until the compile ends.

use std::ops::Range;

const CHUNK_WORDS: usize = 4096;

#[derive(Default)]
pub struct Arena {
    chunks: Vec<Vec<u128>>,
    /// Copies of IL by their address in the recorded process: a JIT may compare those pointers to
    /// find recursion.
    pub(super) il: Vec<(u64, *const u8)>,
    /// Whether the recorded addresses are valid here, because the compile that they belong to is
    /// still going on.
    pub in_recorded_process: bool,
}

impl Arena {
    /// Zeroed room for `count` values, aligned to 16 bytes.
    pub fn allocate<T>(&mut self, count: usize) -> *mut T {
        let words = (count * size_of::<T>()).div_ceil(16).max(1);
        if self
            .chunks
            .last()
            .is_none_or(|chunk| chunk.capacity() - chunk.len() < words)
        {
            self.chunks.push(Vec::with_capacity(words.max(CHUNK_WORDS)));
        }
        let chunk = self.chunks.last_mut().expect("pushed above");
        let start = chunk.len();
        // SAFETY: the capacity was checked. Raw writes leave the pointers handed out earlier valid.
        unsafe {
            let block = chunk.as_mut_ptr().add(start);
            block.write_bytes(0, words);
            chunk.set_len(start + words);
            block.cast()
        }
    }

    /// A copy of `bytes`, followed by a zero byte.
    pub fn copy(&mut self, bytes: &[u8]) -> *mut u8 {
        let block = self.allocate::<u8>(bytes.len() + 1);
        // SAFETY: the block is new and large enough.
        unsafe { block.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        block
    }

    pub fn contains(&self, address: usize) -> bool {
        let range = |chunk: &Vec<u128>| -> Range<usize> {
            chunk.as_ptr() as usize..chunk.as_ptr() as usize + 16 * chunk.len()
        };
        self.chunks
            .iter()
            .any(|chunk| range(chunk).contains(&address))
    }

    /// Frees everything, keeping one chunk for the next compile.
    pub fn reset(&mut self) {
        self.chunks.truncate(1);
        self.chunks.iter_mut().for_each(Vec::clear);
        self.il.clear();
    }
}
