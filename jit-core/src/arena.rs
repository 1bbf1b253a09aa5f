//! The memory of a compile.
//!
//! A compile makes thousands of small lists and tables, and all are gone when it ends. [`Arena`] is
//! the library's allocator. Inside [`Arena::scope`] it cuts them from one block, with no lock, reuses
//! those that are freed, and at the end takes the block back whole. Large tables, whatever overflows
//! the block, and all that is allocated outside a scope come from the system.
//!
//! Safety does not rest on the compile freeing everything. A block in which something is still alive,
//! such as a table that is built on first use, is simply never used again.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, UnsafeCell};
use std::ptr::{copy_nonoverlapping, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};

/// Every piece is aligned to this, and a multiple of it long.
const GRAIN: usize = 16;
const MAX_PIECE: usize = 4096;
const BLOCK_SIZE: usize = 256 << 10;
/// So many compiles can have a block at once.
const BLOCKS: usize = u64::BITS as usize;

/// One range of addresses, so that any thread can tell a piece from the system's memory. Pages that
/// are never touched cost nothing.
#[repr(align(16))]
struct Pool(UnsafeCell<[u8; BLOCKS * BLOCK_SIZE]>);

// SAFETY: a thread cuts pieces only from a block whose bit in `TAKEN` it has set itself.
unsafe impl Sync for Pool {}

static POOL: Pool = Pool(UnsafeCell::new([0; BLOCKS * BLOCK_SIZE]));
static TAKEN: AtomicU64 = AtomicU64::new(0);

fn pool() -> *mut u8 {
    POOL.0.get().cast()
}

/// The block that the address is in, if it is in the pool.
fn block_of(address: *mut u8) -> Option<usize> {
    let block = address.addr().wrapping_sub(pool().addr()) / BLOCK_SIZE;
    (block < BLOCKS).then_some(block)
}

/// The length in grains of a piece for this layout.
fn grains(layout: Layout) -> usize {
    layout.size().div_ceil(GRAIN)
}

/// A thread's use of its block.
struct Current {
    block: Cell<Option<usize>>,
    /// How many of the block's bytes have been cut.
    used: Cell<usize>,
    live_pieces: Cell<usize>,
    /// By length in grains: a list of the freed pieces, each of which starts with the next.
    free: [Cell<*mut u8>; MAX_PIECE / GRAIN + 1],
}

thread_local! {
    static CURRENT: Current = const {
        Current { block: Cell::new(None), used: Cell::new(0), live_pieces: Cell::new(0), free: [const { Cell::new(null_mut()) }; MAX_PIECE / GRAIN + 1] }
    };
}

impl Current {
    fn take_piece(&self, grains: usize) -> Option<*mut u8> {
        let block = self.block.get()?;
        let list = self.free.get(grains)?;
        let mut piece = list.get();
        if piece.is_null() {
            let start = self.used.get();
            let end = start + grains * GRAIN;
            if end > BLOCK_SIZE {
                return None;
            }
            self.used.set(end);
            piece = pool().wrapping_add(block * BLOCK_SIZE + start);
        } else {
            // SAFETY: `dealloc` wrote the link, and nobody has had the piece since.
            list.set(unsafe { piece.cast::<*mut u8>().read() });
        }
        self.live_pieces.set(self.live_pieces.get() + 1);
        Some(piece)
    }
}

/// Holds a block for the thread, until it is dropped.
struct Claim(usize);

impl Claim {
    /// None if all are taken, or if this compile runs inside another, whose block it then shares.
    fn new() -> Option<Claim> {
        if CURRENT.with(|current| current.block.get().is_some()) {
            return None;
        }
        let with_lowest_free = |taken: u64| Some(taken | taken.checked_add(1)?);
        let before = TAKEN
            .fetch_update(Ordering::Acquire, Ordering::Relaxed, with_lowest_free)
            .ok()?;
        let block = before.trailing_ones() as usize;
        CURRENT.with(|current| current.block.set(Some(block)));
        Some(Claim(block))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CURRENT.with(|current| {
            current.block.set(None);
            current.used.set(0);
            for list in &current.free {
                list.set(null_mut());
            }
            if current.live_pieces.take() == 0 {
                TAKEN.fetch_and(!(1 << self.0), Ordering::Release);
            }
        });
    }
}

pub struct Arena;

impl Arena {
    /// Runs `work` with a block of its own.
    pub fn scope<T>(work: impl FnOnce() -> T) -> T {
        let _claim = Claim::new();
        work()
    }
}

// SAFETY: a piece is aligned and long enough for its layout. It is handed out again only after it
// has been freed, and its block only after all of its pieces have been.
unsafe impl GlobalAlloc for Arena {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= GRAIN
            && let Some(piece) = CURRENT.with(|current| current.take_piece(grains(layout)))
        {
            return piece;
        }
        // SAFETY: the size is not 0, as `GlobalAlloc` demands of our caller too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        let Some(block) = block_of(address) else {
            // SAFETY: all that is outside the pool came from the system, with this layout.
            return unsafe { System.dealloc(address, layout) };
        };
        CURRENT.with(|current| {
            // Any other piece still counts as alive, and so keeps its block out of use.
            if current.block.get() == Some(block) {
                let next = current.free[grains(layout)].replace(address);
                // SAFETY: the piece is ours again, and is at least a grain long and aligned to one.
                unsafe { address.cast::<*mut u8>().write(next) };
                current.live_pieces.set(current.live_pieces.get() - 1);
            }
        });
    }

    unsafe fn realloc(&self, address: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        if block_of(address).is_none() {
            // SAFETY: all that is outside the pool came from the system, with this layout.
            return unsafe { System.realloc(address, layout, new_size) };
        }
        if new_size.div_ceil(GRAIN) == grains(layout) {
            return address;
        }
        // SAFETY: `GlobalAlloc` demands a new size that makes a valid layout. The old piece is alive
        // during the copy, so the two are apart, and each is at least as long as what is copied.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(new_size, layout.align()));
            if !moved.is_null() {
                copy_nonoverlapping(address, moved, layout.size().min(new_size));
                self.dealloc(address, layout);
            }
            moved
        }
    }
}
