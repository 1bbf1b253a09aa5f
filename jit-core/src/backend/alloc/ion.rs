//! The adapter for regalloc2. It wants one entry and blocks in reverse postorder, so it gets a
//! renumbered view of the body below a root that branches to every block without predecessors.

use ::regalloc2 as ra;
use cranelift_entity::EntityRef;

use super::allocation::{Allocation, Loc, Move, Registers};
use crate::backend::lir::{Arg, BlockId, Body, Constraint, Operand, RegSet, Role, VReg};
use crate::ir::{Function, RegionKind};
use crate::target::Reg;
use crate::types::Ty;

struct ViewBlock {
    insts: ra::InstRange,
    successors: Vec<ra::Block>,
    predecessors: Vec<ra::Block>,
    params: Vec<ra::VReg>,
    args: Vec<ra::VReg>,
    cold: bool,
}

struct View<'a> {
    body: &'a Body,
    blocks: Vec<ViewBlock>,
    /// The body's instruction and its block, for each of the view's but the root's.
    origins: Vec<(usize, BlockId)>,
    /// In step with the body's.
    operands: Vec<ra::Operand>,
    /// The widest type in a vector register.
    vector: Ty,
}

fn physical(reg: Reg) -> ra::PReg {
    ra::PReg::new(
        usize::from(reg.number()),
        if reg.is_vector() {
            ra::RegClass::Float
        } else {
            ra::RegClass::Int
        },
    )
}

fn physical_set(set: RegSet) -> ra::PRegSet {
    set.iter().map(physical).collect()
}

fn virtual_register(body: &Body, vreg: VReg) -> ra::VReg {
    ra::VReg::new(
        vreg.index(),
        if body.vregs[vreg].ty.is_int() {
            ra::RegClass::Int
        } else {
            ra::RegClass::Float
        },
    )
}

fn operand(body: &Body, operands: &[Operand], index: usize) -> ra::Operand {
    let operand = operands[index];
    let is_reused = || {
        operands
            .iter()
            .any(|it| it.constraint == Constraint::Near(Arg(index as u8)))
    };
    let constraint = match operand.constraint {
        Constraint::Any if !is_reused() => ra::OperandConstraint::Any,
        Constraint::Reg | Constraint::Any => ra::OperandConstraint::Reg,
        Constraint::Fixed(reg) => ra::OperandConstraint::FixedReg(physical(reg)),
        Constraint::Reuse(input) | Constraint::ReuseEither(input) | Constraint::Near(input) => {
            ra::OperandConstraint::Reuse(usize::from(input.0))
        }
    };
    let (kind, position) = match operand.role {
        Role::Use => (ra::OperandKind::Use, ra::OperandPos::Early),
        Role::LateUse => (ra::OperandKind::Use, ra::OperandPos::Late),
        Role::Def => (ra::OperandKind::Def, ra::OperandPos::Late),
        Role::EarlyDef => (ra::OperandKind::Def, ra::OperandPos::Early),
    };
    ra::Operand::new(
        virtual_register(body, operand.vreg),
        constraint,
        kind,
        position,
    )
}

/// The blocks without predecessors, and all blocks in reverse postorder.
fn roots_and_order(body: &Body) -> (Vec<BlockId>, Vec<BlockId>) {
    let mut is_root = vec![true; body.blocks.len()];
    for next in body.blocks.values().flat_map(|data| &data.successors) {
        is_root[next.index()] = false;
    }
    let roots: Vec<BlockId> = body
        .order
        .iter()
        .copied()
        .filter(|block| is_root[block.index()])
        .collect();
    let mut order = Vec::new();
    let mut seen = is_root;
    let mut stack: Vec<(BlockId, usize)> = roots.iter().map(|&root| (root, 0)).collect();
    while let Some((block, visited)) = stack.pop() {
        let Some(&next) = body.blocks[block].successors.get(visited) else {
            order.push(block);
            continue;
        };
        stack.push((block, visited + 1));
        if !std::mem::replace(&mut seen[next.index()], true) {
            stack.push((next, 0));
        }
    }
    order.reverse();
    (roots, order)
}

impl<'a> View<'a> {
    fn new(body: &'a Body) -> Self {
        let (roots, order) = roots_and_order(body);
        let mut number = vec![ra::Block::new(0); body.blocks.len()];
        for (index, block) in order.iter().enumerate() {
            number[block.index()] = ra::Block::new(index + 1);
        }
        let numbers =
            |blocks: &[BlockId]| blocks.iter().map(|block| number[block.index()]).collect();
        let registers = |vregs: &[VReg]| {
            vregs
                .iter()
                .map(|&vreg| virtual_register(body, vreg))
                .collect()
        };
        let block = |start, end, successors, params, args, cold| {
            let insts = ra::InstRange::new(ra::Inst::new(start), ra::Inst::new(end));
            ViewBlock {
                insts,
                successors,
                predecessors: Vec::new(),
                params,
                args,
                cold,
            }
        };
        let mut blocks = vec![block(0, 1, numbers(&roots), Vec::new(), Vec::new(), false)];
        let mut origins = Vec::with_capacity(body.insts.len());
        for &id in &order {
            let data = &body.blocks[id];
            let start = origins.len() + 1;
            origins.extend(data.inst_range().map(|inst| (inst, id)));
            let params = registers(&data.params);
            let args = registers(&data.args);
            blocks.push(block(
                start,
                origins.len() + 1,
                numbers(&data.successors),
                params,
                args,
                data.weight == 0.0,
            ));
        }
        for index in 0..blocks.len() {
            for next in blocks[index].successors.clone() {
                blocks[next.index()]
                    .predecessors
                    .push(ra::Block::new(index));
            }
        }
        let mut operands = vec![ra::Operand::from_bits(0); body.operands.len()];
        for inst in &body.insts {
            let own = &body.operands[inst.operand_range()];
            for (index, at) in inst.operand_range().enumerate() {
                operands[at] = operand(body, own, index);
            }
        }
        let types = body.vregs.values().map(|data| data.ty);
        let vector = types
            .filter(|ty| ty.is_vector())
            .max_by_key(|ty| ty.size())
            .unwrap_or(Ty::F64);
        View {
            body,
            blocks,
            origins,
            operands,
            vector,
        }
    }

    fn origin(&self, inst: ra::Inst) -> Option<(usize, BlockId)> {
        inst.index().checked_sub(1).map(|index| self.origins[index])
    }

    /// Whether the instruction ends a block, and if so whether that has successors.
    fn continues(&self, inst: ra::Inst) -> Option<bool> {
        let Some((index, block)) = self.origin(inst) else {
            return Some(true);
        };
        let data = &self.body.blocks[block];
        (index + 1 == data.insts.end as usize).then_some(!data.successors.is_empty())
    }
}

impl ra::Function for View<'_> {
    fn num_insts(&self) -> usize {
        self.origins.len() + 1
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> ra::Block {
        ra::Block::new(0)
    }

    fn block_insns(&self, block: ra::Block) -> ra::InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: ra::Block) -> &[ra::Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: ra::Block) -> &[ra::VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: ra::Inst) -> bool {
        self.continues(inst) == Some(false)
    }

    fn is_branch(&self, inst: ra::Inst) -> bool {
        self.continues(inst) == Some(true)
    }

    fn branch_blockparams(&self, block: ra::Block, _: ra::Inst, _: usize) -> &[ra::VReg] {
        &self.blocks[block.index()].args
    }

    fn inst_operands(&self, inst: ra::Inst) -> &[ra::Operand] {
        self.origin(inst).map_or(&[], |(index, _)| {
            &self.operands[self.body.insts[index].operand_range()]
        })
    }

    fn inst_clobbers(&self, inst: ra::Inst) -> ra::PRegSet {
        let Some((index, _)) = self.origin(inst) else {
            return ra::PRegSet::empty();
        };
        let mut clobbers = self.body.insts[index].clobbers;
        for operand in self
            .body
            .operands_of(index)
            .iter()
            .filter(|operand| !operand.is_use())
        {
            if let Constraint::Fixed(reg) = operand.constraint {
                clobbers.remove(reg);
            }
        }
        physical_set(clobbers)
    }

    fn num_vregs(&self) -> usize {
        self.body.vregs.len()
    }

    fn spillslot_size(&self, class: ra::RegClass) -> usize {
        if class == ra::RegClass::Int {
            1
        } else {
            self.vector.size() as usize / 8
        }
    }

    fn is_block_cold(&self, block: ra::Block) -> bool {
        self.blocks[block.index()].cold
    }
}

pub fn allocate(function: &Function, body: &Body, registers: &Registers) -> Allocation {
    let view = View::new(body);
    let preserved = if view.vector.is_vector() {
        registers.preserved & RegSet::INTEGERS
    } else {
        registers.preserved
    };
    let by_class = |set: RegSet| {
        [RegSet::INTEGERS, RegSet::VECTORS, RegSet::EMPTY].map(|file| physical_set(set & file))
    };
    let machine = ra::MachineEnv {
        preferred_regs_by_class: by_class(registers.volatile),
        non_preferred_regs_by_class: by_class(preserved),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options = ra::RegallocOptions {
        validate_ssa: cfg!(debug_assertions),
        ..ra::RegallocOptions::default()
    };
    let output =
        ra::run(&view, &machine, &options).unwrap_or_else(|error| panic!("regalloc2: {error}"));

    let words = output.num_spillslots as u32;
    let in_filter = |block: BlockId| {
        body.blocks[block]
            .funclet
            .is_some_and(|region| function.regions[region].kind == RegionKind::Filter)
    };
    let location = |allocation: ra::Allocation, block: BlockId| match allocation.as_reg() {
        Some(reg) if reg.class() == ra::RegClass::Int => Loc::Reg(Reg::int(reg.hw_enc() as u8)),
        Some(reg) => Loc::Reg(Reg::vector(reg.hw_enc() as u8)),
        None => Loc::Spill(allocation.index() as u32 + if in_filter(block) { words } else { 0 }),
    };
    let mut locations = vec![Loc::Spill(0); body.operands.len()];
    for (number, &(inst, block)) in view.origins.iter().enumerate() {
        for (index, &allocation) in body.insts[inst]
            .operand_range()
            .zip(output.inst_allocs(ra::Inst::new(number + 1)))
        {
            locations[index] = location(allocation, block);
        }
    }
    let mut moves: Vec<(u32, Move)> = (output.edits.iter())
        .map(|&(point, ra::Edit::Move { from, to })| {
            let (inst, block) = view
                .origin(point.inst())
                .expect("nothing is live at the root");
            let from = location(from, block);
            let to = location(to, block);
            let is_vector = [from, to]
                .iter()
                .any(|it| matches!(it, Loc::Reg(reg) if reg.is_vector()));
            let at = inst as u32 + u32::from(point.pos() == ra::InstPosition::After);
            (
                at,
                Move {
                    to,
                    from,
                    ty: if is_vector { view.vector } else { Ty::I64 },
                },
            )
        })
        .collect();
    moves.sort_by_key(|&(at, _)| at);
    Allocation {
        locations,
        moves,
        spill_words: if body.blocks.keys().any(in_filter) {
            2 * words
        } else {
            words
        },
    }
}
