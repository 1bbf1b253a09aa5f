//! The argument of `allocMem`: three blocks up to .NET 10, and a list of chunks after it.

use super::place::Place;
use super::shape;
use crate::constants::alloc_flag;
use crate::description::{Base, Description, Type};
use crate::structs::AllocMemArgs;
use std::mem::offset_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    HotCode,
    ColdCode,
    Data,
}

/// A piece of memory that a JIT asks for.
#[derive(Clone, Copy, Debug)]
pub struct Chunk {
    pub holds: Holds,
    pub size: u32,
    pub alignment: u32,
    /// Where it runs, and where it is written.
    pub address: u64,
    pub writable: *mut u8,
}

#[derive(Debug, PartialEq, Eq)]
struct ChunkPlaces {
    size: Place,
    address: Place,
    writable: Place,
}

#[derive(Debug, PartialEq, Eq)]
enum Layout {
    Blocks {
        blocks: [(Holds, ChunkPlaces); 3],
        flags: Place,
    },
    Chunks {
        list: Place,
        count: Place,
        chunk_bytes: usize,
        places: ChunkPlaces,
        alignment: Place,
        flags: Place,
        hot_flag: u64,
        cold_flag: u64,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Allocator(Layout);

macro_rules! block {
    ($holds:ident, $size:ident, $address:ident, $writable:ident) => {
        (
            Holds::$holds,
            ChunkPlaces {
                size: Place::bytes(offset_of!(AllocMemArgs, $size), 4),
                address: Place::bytes(offset_of!(AllocMemArgs, $address), 8),
                writable: Place::bytes(offset_of!(AllocMemArgs, $writable), 8),
            },
        )
    };
}

impl Allocator {
    pub(crate) const BUILT_IN: Allocator = Allocator(Layout::Blocks {
        blocks: [
            block!(HotCode, hot_code_size, hot_code_block, hot_code_block_rw),
            block!(
                ColdCode,
                cold_code_size,
                cold_code_block,
                cold_code_block_rw
            ),
            block!(Data, ro_data_size, ro_data_block, ro_data_block_rw),
        ],
        flags: Place::bytes(offset_of!(AllocMemArgs, flag), 4),
    });

    pub(crate) fn of(description: &Description) -> Option<Allocator> {
        const REQUEST: &str = "AllocMemArgs";
        let place = |owner: &str, name: &str| {
            // This checks that the fields lie within the struct.
            shape::all_leaves(&Type::of(Base::Struct(owner.into())), description).ok()?;
            Place::of(&description.field(owner, name)?)
        };
        let places = |owner: &str, size: &str, block: &str| {
            Some(ChunkPlaces {
                size: place(owner, size)?,
                address: place(owner, block)?,
                writable: place(owner, &format!("{block}RW"))?,
            })
        };
        let Some(list) = description.field(REQUEST, "chunks") else {
            let block = |holds, name: &str| {
                let places = places(REQUEST, &format!("{name}Size"), &format!("{name}Block"));
                Some((holds, places?))
            };
            return Some(Allocator(Layout::Blocks {
                blocks: [
                    block(Holds::HotCode, "hotCode")?,
                    block(Holds::ColdCode, "coldCode")?,
                    block(Holds::Data, "roData")?,
                ],
                flags: place(REQUEST, "flag")?,
            }));
        };
        let chunk = list.ty.pointee()?;
        let chunk = chunk.struct_name()?;
        let flag = |name| Some(description.enumerator("CorJitAllocMemFlag", name)? as u64);
        Some(Allocator(Layout::Chunks {
            list: place(REQUEST, "chunks")?,
            count: place(REQUEST, "chunksCount")?,
            places: places(chunk, "size", "block")?,
            chunk_bytes: description.structs[chunk].size,
            alignment: place(chunk, "alignment")?,
            flags: place(chunk, "flags")?,
            hot_flag: flag("CORJIT_ALLOCMEM_HOT_CODE")?,
            cold_flag: flag("CORJIT_ALLOCMEM_COLD_CODE")?,
        }))
    }

    /// Calls `visit` with each chunk's struct, its places, what it holds and its alignment.
    ///
    /// # Safety
    /// `request` is the argument of `allocMem`.
    unsafe fn each(
        &self,
        request: *mut u8,
        mut visit: impl FnMut(*mut u8, &ChunkPlaces, Holds, u32),
    ) {
        match &self.0 {
            Layout::Blocks { blocks, .. } => {
                for (holds, places) in blocks {
                    visit(request, places, *holds, 1);
                }
            }
            Layout::Chunks {
                list,
                count,
                chunk_bytes,
                places,
                alignment,
                flags,
                hot_flag,
                cold_flag,
            } => {
                // SAFETY: the request has these places, and its list has `count` chunks.
                unsafe {
                    for index in 0..count.read(request) as usize {
                        let chunk = (list.read(request) as *mut u8).add(index * chunk_bytes);
                        let holds = match flags.read(chunk) {
                            flags if flags & hot_flag != 0 => Holds::HotCode,
                            flags if flags & cold_flag != 0 => Holds::ColdCode,
                            _ => Holds::Data,
                        };
                        visit(chunk, places, holds, (alignment.read(chunk) as u32).max(1));
                    }
                }
            }
        }
    }

    /// The chunks of a request. Their addresses mean nothing until it has been granted.
    ///
    /// # Safety
    /// `request` is the argument of `allocMem`.
    pub unsafe fn chunks(&self, request: *mut u8) -> Vec<Chunk> {
        let mut chunks = Vec::new();
        // SAFETY: each chunk's struct has its places.
        unsafe {
            self.each(request, |base, places, holds, alignment| {
                chunks.push(Chunk {
                    holds,
                    size: places.size.read(base) as u32,
                    alignment,
                    address: places.address.read(base),
                    writable: places.writable.read(base) as *mut u8,
                });
            });
        }
        chunks
    }

    /// Gives a request the addresses of its [`Allocator::chunks`].
    ///
    /// # Safety
    /// `request` is the argument of `allocMem`.
    pub unsafe fn grant(&self, request: *mut u8, chunks: &[Chunk]) {
        let mut chunks = chunks.iter();
        // SAFETY: each chunk's struct has its places.
        unsafe {
            self.each(request, |base, places, _, _| {
                let chunk = chunks.next().expect("the chunks are the request's");
                places.address.write(base, chunk.address);
                places.writable.write(base, chunk.writable as u64);
            });
        }
    }

    /// The alignment that a request asks for, as [`alloc_flag`] has it.
    ///
    /// # Safety
    /// `request` is the argument of `allocMem`.
    pub unsafe fn alignment_flags(&self, request: *mut u8) -> u32 {
        if let Layout::Blocks { flags, .. } = &self.0 {
            // SAFETY: the request has this place.
            return unsafe { flags.read(request) } as u32;
        }
        let flag = |chunk: Chunk| match (chunk.holds, chunk.alignment) {
            (Holds::HotCode, 16) => alloc_flag::CODE_ALIGN_16,
            (Holds::HotCode, 32..) => alloc_flag::CODE_ALIGN_32,
            (Holds::Data, 16) => alloc_flag::DATA_ALIGN_16,
            (Holds::Data, 32) => alloc_flag::DATA_ALIGN_32,
            (Holds::Data, 64..) => alloc_flag::DATA_ALIGN_64,
            _ => 0,
        };
        // SAFETY: this function's own promise.
        let chunks = unsafe { self.chunks(request) };
        (chunks.into_iter().map(flag)).fold(0, |flags, flag| flags | flag)
    }
}
