//! The memory that one compile was given for its code and its data.

use jit_ee::bridge::{Chunk, Holds};
use jit_ee::output::Section;
use jit_ee::record::Arena;
use jit_ee::{Address, c_slice};

/// Where code that will never run is said to lie.
const CODE_ADDRESS: u64 = 0x1000_0000_0000;
/// The most that a JIT asks for.
const MAX_ALIGNMENT: usize = 64;
/// RyuJIT may write a little past its estimate before it notices.
const SLACK_BYTES: usize = 192;

/// Each chunk with its offset in its section: cold code follows hot code, and data follows data.
#[derive(Default)]
pub(crate) struct Memory(Vec<(Chunk, u32)>);

fn section(chunk: &Chunk) -> Section {
    match chunk.holds {
        Holds::HotCode | Holds::ColdCode => Section::Code,
        Holds::Data => Section::Data,
    }
}

impl Memory {
    pub(crate) fn new(chunks: Vec<Chunk>) -> Memory {
        let hot = chunks.iter().find(|chunk| chunk.holds == Holds::HotCode);
        let hot_size = hot.map_or(0, |hot| hot.size);
        let mut data_end = 0_u32;
        let with_offset = |chunk: Chunk| match chunk.holds {
            Holds::HotCode => (chunk, 0),
            Holds::ColdCode => (chunk, hot_size),
            Holds::Data => {
                let offset = data_end.next_multiple_of(chunk.alignment);
                data_end = offset + chunk.size;
                (chunk, offset)
            }
        };
        Memory(chunks.into_iter().map(with_offset).collect())
    }

    /// Gives the chunks room in the arena.
    pub(crate) fn place(chunks: &mut [Chunk], arena: &mut Arena) {
        let memory = Memory::new(chunks.to_vec());
        let data_start = memory.size(Section::Code).next_multiple_of(MAX_ALIGNMENT);
        let size = data_start + memory.size(Section::Data);
        let block = arena.allocate::<u8>(size + MAX_ALIGNMENT + SLACK_BYTES);
        let block = block.wrapping_add(block.align_offset(MAX_ALIGNMENT));
        for (chunk, &(_, offset)) in chunks.iter_mut().zip(&memory.0) {
            let offset = match section(chunk) {
                Section::Code => offset as usize,
                Section::Data => offset as usize + data_start,
            };
            let is_absent = chunk.size == 0 && chunk.holds != Holds::HotCode;
            (chunk.address, chunk.writable) = match is_absent {
                true => (0, std::ptr::null_mut()),
                false => (CODE_ADDRESS + offset as u64, block.wrapping_add(offset)),
            };
        }
    }

    /// The chunks that have any bytes.
    fn chunks_in(&self, wanted: Section) -> impl Iterator<Item = &(Chunk, u32)> {
        (self.0.iter()).filter(move |(chunk, _)| section(chunk) == wanted && chunk.size > 0)
    }

    fn size(&self, section: Section) -> usize {
        let ends = self.chunks_in(section).map(|(it, at)| at + it.size);
        ends.max().unwrap_or(0) as usize
    }

    fn hot(&self) -> Option<&Chunk> {
        let mut chunks = self.0.iter().map(|(chunk, _)| chunk);
        chunks.find(|chunk| chunk.holds == Holds::HotCode)
    }

    pub(crate) fn hot_size(&self) -> u32 {
        self.hot().map_or(0, |hot| hot.size)
    }

    pub(crate) fn code_address(&self) -> Address {
        Address(self.hot().map_or(0, |hot| hot.address))
    }

    /// The section and offset of an address in this method. An address just past the hot code is in
    /// it, unless something else starts there.
    pub(crate) fn locate(&self, address: u64) -> Option<(Section, u32)> {
        let within = |&(chunk, offset): &(Chunk, u32)| {
            let distance = address.checked_sub(chunk.address)?;
            (distance < chunk.size.into()).then(|| (section(&chunk), offset + distance as u32))
        };
        let is_end = |hot: &&Chunk| address == hot.address + u64::from(hot.size);
        let end = self.hot().filter(is_end);
        (self.0.iter().find_map(within)).or(end.map(|hot| (Section::Code, hot.size)))
    }

    /// Zeroes the chunks, so that padding is the same every time.
    ///
    /// # Safety
    /// The chunks are writable.
    pub(crate) unsafe fn clear(&self) {
        for (chunk, _) in self.0.iter().filter(|(chunk, _)| chunk.size > 0) {
            // SAFETY: the chunk was allocated with this size.
            unsafe { chunk.writable.write_bytes(0, chunk.size as usize) };
        }
    }

    /// # Safety
    /// The chunks are still valid.
    unsafe fn bytes(&self, section: Section) -> Vec<u8> {
        let mut bytes = vec![0; self.size(section)];
        for &(chunk, offset) in self.chunks_in(section) {
            // SAFETY: the chunk was allocated with this size.
            let content = unsafe { c_slice(chunk.writable, chunk.size as usize) };
            bytes[offset as usize..][..content.len()].copy_from_slice(content);
        }
        bytes
    }

    /// `size` is what `compileMethod` returned, which may be less than it asked for.
    ///
    /// # Safety
    /// The chunks are still valid.
    pub(crate) unsafe fn code(&self, size: u32) -> Vec<u8> {
        // SAFETY: the chunks are still valid.
        let mut code = unsafe { self.bytes(Section::Code) };
        if code.len() == self.hot_size() as usize {
            code.truncate(size as usize);
        }
        code
    }

    /// # Safety
    /// The chunks are still valid.
    pub(crate) unsafe fn data(&self) -> Vec<u8> {
        // SAFETY: the chunks are still valid.
        unsafe { self.bytes(Section::Data) }
    }
}
