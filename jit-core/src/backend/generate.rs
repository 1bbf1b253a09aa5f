//! The steps of the back end, in order.

use std::cell::RefCell;

use super::action::{Action, Lowered};
use super::alloc::{Allocator, Loc};
use super::arm64::Arm64;
use super::code::MachineCode;
use super::emit::{Emitter, Encode, Extent, Program};
use super::frame::{BaseRequest, FrameRequest};
use super::layout::{Layout, has_loop_without_poll};
use super::linker::{BackendHelper, Linker};
use super::lir::{Data, RegSet};
use super::lower::{Select, lower};
use super::x64::{X64, emit_directly};
use super::{align, alloc, epilogs, tables};
use crate::ir::{Callee, Function};
use crate::target::{Arch, Target};

#[derive(Clone, Copy)]
pub struct Settings {
    pub allocator: Allocator,
    pub shares_epilogs: bool,
    pub aligns_loops: bool,
    pub keeps_address_bases: bool,
    /// Tries the direct path first, if the target has one.
    pub emits_directly: bool,
}

pub fn generate(
    function: &Function,
    target: Target,
    settings: Settings,
    linker: &dyn Linker,
) -> MachineCode {
    let linker = Remembering {
        linker,
        helpers: RefCell::default(),
    };
    let is_direct = settings.emits_directly && target.arch == Arch::X64;
    let direct = is_direct.then(|| emit_directly(function, target, &linker));
    let mut code = direct.flatten().unwrap_or_else(|| match target.arch {
        Arch::X64 => compile_for::<X64>(settings, function, target, &linker),
        Arch::Arm64 => compile_for::<Arm64>(settings, function, target, &linker),
    });
    code.helpers = linker.helpers.into_inner();
    code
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

#[inline(never)]
fn compile_for<I: Select + Encode>(
    settings: Settings,
    function: &Function,
    target: Target,
    linker: &dyn Linker,
) -> MachineCode {
    let allocator = settings.allocator;
    let optimize = allocator != Allocator::Local;
    let Lowered {
        body,
        actions,
        data,
        demands,
    } = lower::<I>(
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
    let mut saved = needed & I::REGISTERS.preserved;
    let address_bases = if settings.keeps_address_bases {
        I::address_bases(&BaseRequest {
            function,
            body: &body,
            actions: &actions,
            saved,
            free: (I::REGISTERS.preserved & RegSet::INTEGERS) - saved,
        })
    } else {
        Vec::new()
    };
    for base in &address_bases {
        saved.insert(base.reg);
    }
    let in_memory = |location: Loc| u32::from(matches!(location, Loc::Spill(_)));
    let mut frame = I::frame(&FrameRequest {
        function,
        demands: &demands,
        optimize,
        saved,
        spill_words: allocation.spill_words,
        spill_mentions: allocation
            .moves
            .iter()
            .map(|(_, step)| in_memory(step.to) + in_memory(step.from))
            .sum(),
    });
    frame.address_bases = address_bases;
    let layout = Layout::new(&body, |block| {
        let insts = &body.blocks[block].insts;
        insts.len() == 1
            && matches!(actions[insts.start as usize], Action::Jump)
            && allocation
                .moves
                .binary_search_by_key(&insts.start, |&(at, _)| at)
                .is_err()
    });
    let shared_epilogs =
        if settings.shares_epilogs && I::epilog_size(&frame) >= epilogs::MIN_SHARED_SIZE {
            epilogs::share(&body, &actions, &layout)
        } else {
            Vec::new()
        };
    let program = Program {
        shared_epilogs: &shared_epilogs,
        body: &body,
        actions: &actions,
        allocation: &allocation,
        layout: &layout,
    };
    let has_loop_without_poll = has_loop_without_poll(&body);
    let emit = |data: Data, padding: &[(usize, u32)]| {
        let extent = Extent {
            labels: 2 * body.blocks.len(),
            blocks: body.order.len(),
            insts: body.insts.len(),
            has_loop_without_poll,
        };
        let mut emitter = Emitter::new(function, target, linker, &frame, &demands, extent);
        emitter.data = data;
        emitter.emit_program(&program, padding);
        emitter
    };
    let loops = if settings.aligns_loops {
        align::hot_loops(&body, &layout)
    } else {
        Vec::new()
    };
    let optimized = optimize.then_some(&program);
    if loops.is_empty() {
        return tables::finish(emit(data, &[]), optimized);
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
        ..tables::finish(emitter, optimized)
    }
}
