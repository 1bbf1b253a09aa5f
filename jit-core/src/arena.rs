//! The memory of a compile.
//!
//! A compile makes thousands of lists and tables, and all are gone when it ends. [`Arena`] is the
//! library's allocator. Inside [`Arena::scope`] it cuts every one of them, of any size, from the
//! compile's own chunks, with no lock. It reuses those that are freed, and at the end takes the chunks
//! back whole. What is allocated outside a scope comes from the system.
//!
//! Safety does not rest on the compile freeing everything. Each piece has its owner in the word before
//! it, and the chunks stay until the last piece has been freed, by whichever thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{copy_nonoverlapping, null, null_mut};
use std::sync::atomic::{AtomicIsize, AtomicPtr, Ordering};

/// Every piece is aligned to this. With its header, it is a multiple of this long.
const GRAIN: usize = 16;
const HEADER: usize = size_of::<*const Owner>();
/// Up to here there is a size class for each number of grains, and beyond it four to each doubling.
const MAX_EXACT: usize = 1024;
/// The logarithm of the distance between the first of those.
const MIN_STEP: u32 = MAX_EXACT.ilog2() - 2;
/// A larger piece comes from the system.
const MAX_PIECE: usize = 1 << 30;
const CLASSES: usize = MAX_EXACT / GRAIN + 4 * (MAX_PIECE / MAX_EXACT).ilog2() as usize + 2;
/// Enough for nearly every method. Pages that are never touched cost nothing.
const FIRST_CHUNK: usize = 1 << 20;
/// So many first chunks are kept for later compiles.
const SPARE_CHUNKS: usize = 16;

static SPARES: [AtomicPtr<Owner>; SPARE_CHUNKS] =
    [const { AtomicPtr::new(null_mut()) }; SPARE_CHUNKS];

thread_local! {
    static CURRENT: Cell<*const Owner> = const { Cell::new(null()) };
}

/// The class of a piece of `size` bytes, and its length with the header.
#[inline]
fn class_of(size: usize) -> (usize, usize) {
    let length = (size + HEADER + GRAIN - 1) & !(GRAIN - 1);
    if length <= MAX_EXACT {
        return (length / GRAIN, length);
    }
    let step = (length - 1).ilog2() - 2;
    let quarters = ((length - 1) >> step) + 1;
    let class = MAX_EXACT / GRAIN + 4 * (step - MIN_STEP) as usize + quarters - 4;
    (class, quarters << step)
}

/// The start of a chunk after the first.
struct Chunk {
    previous: *mut Chunk,
    size: usize,
}

fn chunk_layout(size: usize) -> Option<Layout> {
    Layout::from_size_align(size, GRAIN).ok()
}

/// One compile's arena, at the start of its first chunk. Other threads touch only `outstanding`.
struct Owner {
    /// Where the next piece's header goes, and the end of that chunk.
    next: Cell<*mut u8>,
    end: Cell<*mut u8>,
    last_chunk: Cell<*mut Chunk>,
    /// The bytes that have been cut from the chunks.
    used: Cell<usize>,
    /// The pieces that have been handed out, less those that were freed within the scope.
    live: Cell<isize>,
    /// Less one for each piece that is freed elsewhere. The scope adds `live` when it ends, so that it
    /// is 0 again only when nothing is left.
    outstanding: AtomicIsize,
    /// By class: a list of the freed pieces, each of which starts with the next.
    free: [Cell<*mut u8>; CLASSES],
}

/// The first place after a `T` at the start of a chunk where a header is followed by an aligned piece.
const fn first_header<T>() -> usize {
    size_of::<T>().next_multiple_of(GRAIN) + GRAIN - HEADER
}

impl Owner {
    /// Null if the system has no memory.
    fn open() -> *mut Owner {
        let mut spares = SPARES
            .iter()
            .map(|spare| spare.swap(null_mut(), Ordering::Acquire));
        let owner = spares.find(|spare| !spare.is_null()).unwrap_or_else(|| {
            // SAFETY: the size is not 0.
            chunk_layout(FIRST_CHUNK)
                .map_or(null_mut(), |layout| unsafe { System.alloc(layout) }.cast())
        });
        if !owner.is_null() {
            let start = owner.cast::<u8>();
            let fresh = Owner {
                next: Cell::new(start.wrapping_add(first_header::<Owner>())),
                end: Cell::new(start.wrapping_add(FIRST_CHUNK)),
                last_chunk: Cell::new(null_mut()),
                used: Cell::new(0),
                live: Cell::new(0),
                outstanding: AtomicIsize::new(0),
                free: [const { Cell::new(null_mut()) }; CLASSES],
            };
            // SAFETY: the chunk is aligned, larger than an `Owner`, and nobody else has it.
            unsafe { owner.write(fresh) };
        }
        owner
    }

    /// # Safety
    /// `owner` came from `open`, its scope has ended, and none of its pieces is alive.
    unsafe fn release(owner: *mut Owner) {
        // SAFETY: nobody else refers to the chunks, and each came from the system with the size that it has.
        unsafe {
            let mut chunk = (*owner).last_chunk.get();
            while !chunk.is_null() {
                let Chunk { previous, size } = chunk.read();
                System.dealloc(chunk.cast(), Layout::from_size_align_unchecked(size, GRAIN));
                chunk = previous;
            }
            let is_kept = SPARES.iter().any(|spare| {
                spare
                    .compare_exchange(null_mut(), owner, Ordering::Release, Ordering::Relaxed)
                    .is_ok()
            });
            if !is_kept {
                System.dealloc(
                    owner.cast(),
                    Layout::from_size_align_unchecked(FIRST_CHUNK, GRAIN),
                );
            }
        }
    }

    /// Adds to the count of pieces that outlive the scope.
    ///
    /// # Safety
    /// `owner` came from `open`, and the caller has not yet given up the scope or the piece that it counts.
    #[cold]
    #[inline(never)]
    unsafe fn settle(owner: *const Owner, change: isize) {
        // SAFETY: the scope or the piece keeps the arena alive, and only the last of them makes the count 0.
        unsafe {
            if (*owner).outstanding.fetch_add(change, Ordering::AcqRel) + change == 0 {
                Owner::release(owner.cast_mut());
            }
        }
    }

    /// `this` is its own address, which is good for the whole chunk.
    #[inline]
    fn take_piece(&self, this: *const Owner, size: usize) -> *mut u8 {
        let (class, length) = class_of(size);
        let mut piece = self.free[class].get();
        if piece.is_null() {
            if self.end.get().addr() - self.next.get().addr() < length {
                return self.take_from_new_chunk(this, size);
            }
            self.used.set(self.used.get() + length);
            let header = self.next.replace(self.next.get().wrapping_add(length));
            // SAFETY: the header is aligned, within the chunk, and in no piece.
            unsafe { header.cast::<*const Owner>().write(this) };
            piece = header.wrapping_add(HEADER);
        } else {
            // SAFETY: `dealloc` wrote the link, and nobody has had the piece since.
            self.free[class].set(unsafe { piece.cast::<*mut u8>().read() });
        }
        self.live.set(self.live.get() + 1);
        piece
    }

    /// Null if there is no memory for it.
    #[cold]
    #[inline(never)]
    fn take_from_new_chunk(&self, this: *const Owner, wanted: usize) -> *mut u8 {
        let size = FIRST_CHUNK + class_of(wanted).1;
        // SAFETY: the size is not 0.
        let start = chunk_layout(size).map_or(null_mut(), |layout| unsafe { System.alloc(layout) });
        if start.is_null() {
            return start;
        }
        let previous = self.last_chunk.replace(start.cast());
        // SAFETY: the chunk is new, aligned and larger than a `Chunk`.
        unsafe { start.cast::<Chunk>().write(Chunk { previous, size }) };
        self.next.set(start.wrapping_add(first_header::<Chunk>()));
        self.end.set(start.wrapping_add(size));
        self.take_piece(this, wanted)
    }
}

/// Holds the thread's arena open, until it is dropped.
struct Scope(*const Owner);

impl Drop for Scope {
    fn drop(&mut self) {
        CURRENT.set(null());
        // SAFETY: the scope has kept the arena alive so far, and only this thread has used `live`.
        unsafe { Owner::settle(self.0, (*self.0).live.get()) };
    }
}

pub struct Arena;

impl Arena {
    /// The most memory that this thread's compile has needed so far.
    pub fn peak_bytes() -> usize {
        // SAFETY: the thread's scope, if it has one, keeps its arena alive.
        unsafe { CURRENT.get().as_ref() }.map_or(0, |owner| owner.used.get())
    }

    /// Runs `work` with an arena of its own, or in that of the compile which it is inside.
    pub fn scope<T>(work: impl FnOnce() -> T) -> T {
        let owner = if CURRENT.get().is_null() {
            Owner::open()
        } else {
            null_mut()
        };
        let _scope = (!owner.is_null()).then(|| {
            CURRENT.set(owner);
            Scope(owner)
        });
        work()
    }
}

/// What the system is asked for, and where the piece starts in that.
fn system_layout(layout: Layout) -> Option<(Layout, usize)> {
    let offset = layout.align().max(GRAIN);
    let whole = Layout::from_size_align(layout.size().checked_add(offset)?, offset).ok()?;
    Some((whole, offset))
}

#[cold]
#[inline(never)]
fn take_from_system(layout: Layout) -> *mut u8 {
    let Some((whole, offset)) = system_layout(layout) else {
        return null_mut();
    };
    // SAFETY: `whole` is not empty, and has room for the header and the piece after it.
    unsafe {
        let start = System.alloc(whole);
        if start.is_null() {
            return start;
        }
        start
            .add(offset - HEADER)
            .cast::<*const Owner>()
            .write(null());
        start.add(offset)
    }
}

/// The same address, but the optimiser no longer knows which allocation it is. It takes an allocation to
/// be just the bytes that were asked for, and across crates would fold a read of the header before them.
#[inline]
fn with_its_header(piece: *mut u8) -> *mut u8 {
    std::hint::black_box(piece)
}

/// Null for a piece from the system.
///
/// # Safety
/// The piece came from [`Arena`], and is alive.
unsafe fn owner_of(piece: *mut u8) -> *const Owner {
    // SAFETY: `alloc` puts a header before every piece.
    unsafe { piece.sub(HEADER).cast::<*const Owner>().read() }
}

// SAFETY: a piece is aligned and long enough for its layout. It is handed out again only after it
// has been freed, and its chunk only after all of its arena's pieces have been.
unsafe impl GlobalAlloc for Arena {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let current = CURRENT.get();
        if !current.is_null() && layout.align() <= GRAIN && layout.size() <= MAX_PIECE {
            // SAFETY: the thread's scope keeps its arena alive.
            return unsafe { &*current }.take_piece(current, layout.size());
        }
        take_from_system(layout)
    }

    #[inline(never)]
    unsafe fn dealloc(&self, piece: *mut u8, layout: Layout) {
        let piece = with_its_header(piece);
        // SAFETY: the piece is alive until here, and so is its arena. It is at least a word long.
        unsafe {
            let owner = owner_of(piece);
            if owner.is_null() {
                let (whole, offset) = system_layout(layout).unwrap_unchecked();
                System.dealloc(piece.sub(offset), whole);
            } else if owner == CURRENT.get() {
                let owner = &*owner;
                let next = owner.free[class_of(layout.size()).0].replace(piece);
                piece.cast::<*mut u8>().write(next);
                owner.live.set(owner.live.get() - 1);
            } else {
                Owner::settle(owner, -1);
            }
        }
    }

    #[inline(never)]
    unsafe fn realloc(&self, piece: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let piece = with_its_header(piece);
        // SAFETY: `GlobalAlloc` demands a live piece, and a new size that makes a valid layout. The old piece
        // is alive during the copy, so the two are apart, and each is at least as long as what is copied.
        unsafe {
            if !owner_of(piece).is_null() && class_of(new_size).1 == class_of(layout.size()).1 {
                return piece;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                copy_nonoverlapping(piece, moved, layout.size().min(new_size));
                self.dealloc(piece, layout);
            }
            moved
        }
    }
}
