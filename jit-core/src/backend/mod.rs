//! From IR to machine code, with its unwind, exception, GC and debug information.
//!
//! ```text
//! IR ─► lower ─► allocate registers ─► lay out frame and blocks ─► emit ─► relax branches ─► tables
//! ```
//!
//! A target supplies instruction selection, the frame's outline and the encodings, through
//! [`isa::Isa`].

mod align;
mod alloc;
mod arm64;
mod buffer;
mod emit;
mod frame;
mod isa;
mod layout;
mod lir;
mod listing;
mod lower;
mod roots;
mod tables;
mod x64;

use std::cell::RefCell;

pub use self::alloc::Allocator;
use self::alloc::Loc;
use self::isa::Isa;
use self::lir::{Action, RegSet};
pub use self::listing::listing;
use crate::ir::{Barrier, Callee, Function, Slot, Throw};
use crate::target::{Arch, Target};

/// Compiles with the register allocator that suits the tier.
pub fn compile(
    function: &Function,
    target: Target,
    optimize: bool,
    linker: &dyn Linker,
) -> MachineCode {
    compile_with(
        if optimize {
            Allocator::Global
        } else {
            Allocator::Local
        },
        function,
        target,
        linker,
    )
}

pub fn compile_with(
    allocator: Allocator,
    function: &Function,
    target: Target,
    linker: &dyn Linker,
) -> MachineCode {
    let linker = Remembering {
        linker,
        helpers: RefCell::default(),
    };
    let code = match target.arch {
        Arch::X64 => compile_for::<x64::X64>(allocator, function, target, &linker),
        Arch::Arm64 => compile_for::<arm64::Arm64>(allocator, function, target, &linker),
    };
    MachineCode {
        helpers: linker.helpers.into_inner(),
        ..code
    }
}

/// Asks for each helper once.
struct Remembering<'a> {
    linker: &'a dyn Linker,
    helpers: RefCell<Vec<(BackendHelper, Callee)>>,
}

impl Linker for Remembering<'_> {
    fn helper(&self, helper: BackendHelper) -> Callee {
        let known = self
            .helpers
            .borrow()
            .iter()
            .find(|it| it.0 == helper)
            .map(|it| it.1);
        known.unwrap_or_else(|| {
            let callee = self.linker.helper(helper);
            self.helpers.borrow_mut().push((helper, callee));
            callee
        })
    }

    fn is_near(&self, address: u64) -> bool {
        self.linker.is_near(address)
    }
}

fn compile_for<I: Isa>(
    allocator: Allocator,
    function: &Function,
    target: Target,
    linker: &dyn Linker,
) -> MachineCode {
    let optimize = allocator != Allocator::Local;
    let lir::Lowered {
        body,
        actions,
        data,
        demands,
    } = lower::lower::<I>(
        function,
        target,
        optimize,
        allocator == Allocator::Ion,
        linker,
    );
    let allocation = alloc::allocate(allocator, function, &body, &I::REGISTERS);

    let needed = allocation.used_registers()
        | if demands.transitions {
            RegSet::INTEGERS
        } else {
            RegSet::EMPTY
        };
    let in_memory = |location: Loc| u32::from(matches!(location, Loc::Spill(_)));
    let frame = I::frame(&frame::FrameRequest {
        function,
        demands: &demands,
        optimize,
        saved: needed & I::REGISTERS.preserved,
        spill_words: allocation.spill_words,
        spill_mentions: allocation
            .moves
            .iter()
            .map(|(_, step)| in_memory(step.to) + in_memory(step.from))
            .sum(),
    });
    let layout = layout::Layout::new(&body, |block| {
        let insts = &body.blocks[block].insts;
        insts.len() == 1
            && matches!(actions[insts.start as usize], Action::Jump)
            && allocation
                .moves
                .binary_search_by_key(&insts.start, |&(at, _)| at)
                .is_err()
    });
    let program = emit::Program {
        body: &body,
        actions: &actions,
        allocation: &allocation,
        layout: &layout,
    };
    let emit = |data: lir::Data, padding: &[(usize, u32)]| {
        let mut emitter = emit::Emitter::new(function, target, linker, &frame, &demands, &body);
        emitter.data = data;
        emitter.emit_program(&program, padding);
        emitter
    };
    let loops = if optimize {
        align::hot_loops(&body, &layout)
    } else {
        Vec::new()
    };
    if loops.is_empty() {
        return tables::finish(emit(data, &[]), &program);
    }
    let unpadded = emit(data.clone(), &[]);
    let (_, placed) = unpadded.buffer.finish();
    let raw_start = |position: usize| {
        unpadded
            .block_code
            .get(position)
            .map_or(unpadded.here(), |code| code.start)
    };
    let padding = align::padding(&loops, |position| placed.offset(raw_start(position)));
    let emitter = if padding.is_empty() {
        unpadded
    } else {
        emit(data, &padding)
    };
    MachineCode {
        code_alignment: align::WINDOW,
        ..tables::finish(emitter, &program)
    }
}

/// The helpers that the back end calls of its own accord.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackendHelper {
    Throw(Throw),
    WriteBarrier(Barrier),
    StopForGc,
    StackProbe,
}

/// What the back end asks of the runtime.
pub trait Linker {
    /// A `Callee::Direct` or a `Callee::Cell`.
    fn helper(&self, helper: BackendHelper) -> Callee;
    /// Whether the address may be reached by a 32-bit displacement from the code, with a
    /// relocation.
    fn is_near(&self, address: u64) -> bool;
}

/// Position-independent until its relocations are applied.
#[derive(Debug, Default)]
pub struct MachineCode {
    pub code: Vec<u8>,
    pub code_alignment: u32,
    /// Read-only data.
    pub data: Vec<u8>,
    pub data_alignment: u32,
    pub relocations: Vec<Relocation>,
    /// The main body, then each funclet.
    pub fragments: Vec<Fragment>,
    /// One for each of the function's clauses.
    pub clauses: Vec<ClauseRanges>,
    pub gc_info: Vec<u8>,
    /// The collector can stop it anywhere, and not only in calls.
    pub fully_interruptible: bool,
    /// Pairs of a code offset and what starts there, in code order.
    pub il_map: Vec<(u32, Origin)>,
    /// Those that the back end called of its own accord, for listings.
    pub helpers: Vec<(BackendHelper, Callee)>,
    /// For a function with patchpoints.
    pub tier0_frame: Option<Tier0Frame>,
}

/// A field in the code that the runtime fills in.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u32,
    /// The runtime's `IMAGE_REL_*` number.
    pub kind: u16,
    pub target: RelocationTarget,
    /// The runtime's `addlDelta`.
    pub delta: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum RelocationTarget {
    Address(u64),
    /// An offset in the read-only data.
    Data(u32),
}

#[derive(Debug)]
pub struct Fragment {
    pub kind: FragmentKind,
    pub start: u32,
    pub end: u32,
    pub unwind_info: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FragmentKind {
    Root,
    Handler,
    Filter,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ClauseRanges {
    pub try_start: u32,
    pub try_end: u32,
    pub handler_start: u32,
    pub handler_end: u32,
    /// 0 without a filter.
    pub filter_start: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Prolog,
    Epilog,
    /// An IL offset, or `NO_IL`.
    Il(u32),
}

/// The frame, in the terms of `PatchpointInfo`.
#[derive(Debug, Default)]
pub struct Tier0Frame {
    pub total_frame_size: u32,
    pub callee_save_registers: u64,
    /// The offset of each observed slot.
    pub slots: Vec<(Slot, i32)>,
}
