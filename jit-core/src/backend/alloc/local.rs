//! Allocates one block at a time, in one forward pass.
//!
//! Between blocks every value is in its home: a register, or else its spill slot. Within a block a
//! value is in at most one register, preferably its home, and perhaps in its slot too. Before each
//! instruction one parallel move brings the inputs to where they must be and rescues what the
//! instruction would destroy. When registers run out, the value whose next use is farthest away
//! gives way.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::allocation::{Allocation, Loc, Move, Registers};
use super::homes::Homes;
use crate::backend::lir::{
    BlockData, BlockId, Body, Constraint, Operand, RegSet, Role, VReg, VRegData,
};
use crate::target::Reg;

/// The next use of a value that the rest of the block does not need in a register or from one.
const NEVER: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct State {
    reg: Option<Reg>,
    /// The register that a later instruction would like it in.
    hint: Option<Reg>,
    /// Its spill slot holds it.
    stored: bool,
    next_use: u32,
    slot: Option<u32>,
}

struct Local<'a> {
    body: &'a Body,
    registers: &'a Registers,
    homes: &'a Homes,
    out: Allocation,
    values: Vec<State>,
    /// By operand: when its value is used next after this instruction.
    following_use: Vec<u32>,
    holders: [VReg; 64],
    occupied: RegSet,
    usable: RegSet,
    /// The moves to make before the current instruction.
    pending: Vec<Move>,
    /// One-word spill slots whose block-local values have died.
    recycled: Vec<u32>,
}

pub fn allocate(body: &Body, registers: &Registers, homes: &Homes) -> Allocation {
    let state = |(vreg, data): (VReg, &VRegData)| {
        let stored = data.global && homes.register(vreg).is_none();
        State {
            reg: None,
            hint: None,
            stored,
            next_use: NEVER,
            slot: None,
        }
    };
    let mut local = Local {
        body,
        registers,
        homes,
        out: Allocation {
            locations: vec![Loc::Spill(0); body.operands.len()],
            ..Allocation::default()
        },
        values: body.vregs.iter().map(state).collect(),
        following_use: vec![NEVER; body.operands.len()],
        holders: [VReg::new(0); 64],
        occupied: RegSet::EMPTY,
        usable: registers.volatile | homes.preserved,
        pending: Vec::new(),
        recycled: Vec::new(),
    };
    let mut funclet = None;
    for &block in &body.order {
        if std::mem::replace(&mut funclet, body.blocks[block].funclet) != funclet {
            local.recycled.clear();
        }
        local.block(block);
    }
    local.out
}

impl Local<'_> {
    fn block(&mut self, block: BlockId) {
        let data = &self.body.blocks[block];
        self.look_ahead(data);
        for &vreg in self.homes.live_in(block).iter().chain(&data.params) {
            if let Some(home) = self.homes.register(vreg)
                && self.values[vreg.index()].next_use != NEVER
            {
                self.values[vreg.index()].stored = false;
                self.assign(vreg, home);
            }
        }
        let exit = data.insts.end as usize - 1;
        for inst in data.insts.start as usize..exit {
            self.instruction(inst);
        }
        if data.successors.is_empty() {
            self.instruction(exit);
        } else {
            self.leave(data, exit);
        }
        for reg in self.occupied.iter() {
            self.vacate(reg);
        }
    }

    /// Finds each operand's next use, and the registers that values are headed for.
    fn look_ahead(&mut self, data: &BlockData) {
        for &vreg in data
            .successors
            .iter()
            .flat_map(|&next| self.homes.live_in(next))
            .chain(&data.args)
        {
            self.values[vreg.index()].next_use = data.insts.end;
        }
        for inst in data.inst_range().rev() {
            let range = self.body.insts[inst].operand_range();
            let operands = self.body.operands_of(inst);
            for (index, operand) in range.zip(operands) {
                self.following_use[index] = self.values[operand.vreg.index()].next_use;
            }
            for operand in operands {
                let state = &mut self.values[operand.vreg.index()];
                state.next_use = if operand.is_use() { inst as u32 } else { NEVER };
                match operand.constraint {
                    Constraint::Fixed(reg) if operand.is_use() => state.hint = Some(reg),
                    Constraint::Reuse(input)
                    | Constraint::ReuseEither(input)
                    | Constraint::Near(input) => {
                        if let Some(reg) = self.homes.register(operand.vreg).or(state.hint) {
                            self.values[operands[usize::from(input.0)].vreg.index()].hint =
                                Some(reg);
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    fn assign(&mut self, vreg: VReg, reg: Reg) {
        debug_assert!(
            !self.occupied.contains(reg),
            "{vreg} and {} share {reg:?}",
            self.holders[reg.index()]
        );
        self.values[vreg.index()].reg = Some(reg);
        self.holders[reg.index()] = vreg;
        self.occupied.insert(reg);
    }

    fn vacate(&mut self, reg: Reg) {
        self.values[self.holders[reg.index()].index()].reg = None;
        self.occupied.remove(reg);
    }

    fn is_dying(&self, vreg: VReg) -> bool {
        self.values[vreg.index()].next_use == NEVER
    }

    fn slot(&mut self, vreg: VReg) -> Loc {
        let leader = self.homes.leader(vreg);
        let data = self.body.vregs[leader];
        let slot = &mut self.values[leader.index()].slot;
        Loc::Spill(*slot.get_or_insert_with(|| {
            let recycled = if !data.global && data.ty.size() <= 8 {
                self.recycled.pop()
            } else {
                None
            };
            recycled.unwrap_or_else(|| self.out.new_spill_slot(data.ty))
        }))
    }

    fn location(&mut self, vreg: VReg) -> Loc {
        let state = self.values[vreg.index()];
        debug_assert!(state.reg.is_some() || state.stored, "{vreg} is nowhere");
        state.reg.map_or_else(|| self.slot(vreg), Loc::Reg)
    }

    fn plan(&mut self, to: Loc, from: Loc, vreg: VReg) {
        if to != from {
            self.pending.push(Move {
                to,
                from,
                ty: self.body.vregs[vreg].ty,
            });
        }
    }

    /// Empties a register. Its value moves to a free one outside `avoid`, which is returned, or
    /// else to memory.
    fn displace(&mut self, reg: Reg, avoid: RegSet) -> RegSet {
        let vreg = self.holders[reg.index()];
        self.vacate(reg);
        if self.is_dying(vreg) {
            return RegSet::EMPTY;
        }
        let mut free =
            (self.usable & RegSet::file(self.body.vregs[vreg].ty)) - self.occupied - avoid;
        free.remove(reg);
        if self.body.vregs[vreg].ty.is_vector() {
            free = free & self.registers.volatile;
        }
        let stored = self.values[vreg.index()].stored;
        let home = self
            .homes
            .register(vreg)
            .filter(|&home| free.contains(home));
        if let Some(refuge) = home.or(free.first().filter(|_| !stored)) {
            self.plan(Loc::Reg(refuge), Loc::Reg(reg), vreg);
            self.assign(vreg, refuge);
            return RegSet::of(&[refuge]);
        }
        if !stored {
            let slot = self.slot(vreg);
            self.plan(slot, Loc::Reg(reg), vreg);
            self.values[vreg.index()].stored = true;
        }
        RegSet::EMPTY
    }

    /// Frees a register outside `avoid` for a value.
    fn choose(&mut self, vreg: VReg, avoid: RegSet, near: Option<Reg>) -> Reg {
        let ty = self.body.vregs[vreg].ty;
        let usable = if ty.is_vector() {
            self.registers.volatile
        } else {
            self.usable
        };
        let allowed = (usable & RegSet::file(ty)) - avoid;
        let home = self.homes.register(vreg);
        // A copy of a value that lives in memory makes way for the register's owner.
        if let Some(home) = home.filter(|&home| (allowed & self.occupied).contains(home))
            && self.values[self.holders[home.index()].index()].stored
        {
            self.vacate(home);
        }
        let free = allowed - self.occupied;
        let wish = [home, self.values[vreg.index()].hint, near]
            .into_iter()
            .flatten()
            .find(|&reg| free.contains(reg));
        wish.or((free & self.registers.volatile).first())
            .or(free.first())
            .unwrap_or_else(|| {
                let urgency = |reg: &Reg| self.values[self.holders[reg.index()].index()].next_use;
                let victim = allowed
                    .iter()
                    .max_by_key(urgency)
                    .expect("fewer operands than registers");
                self.displace(victim, RegSet(u64::MAX));
                victim
            })
    }

    /// The input that a two-address instruction overwrites, and the one that takes its place if
    /// they are exchanged.
    fn tied_input(&self, operands: &[Operand]) -> Option<(usize, Option<usize>)> {
        operands.iter().find_map(|result| match result.constraint {
            Constraint::Reuse(input) => Some((usize::from(input.0), None)),
            Constraint::ReuseEither(input) => {
                let first = usize::from(input.0);
                let expendable = |index: usize| {
                    let vreg = operands[index].vreg;
                    self.values[vreg.index()]
                        .reg
                        .filter(|_| self.is_dying(vreg))
                };
                let wish = self
                    .homes
                    .register(result.vreg)
                    .or(self.values[result.vreg.index()].hint);
                let exchange = expendable(first + 1)
                    .is_some_and(|reg| expendable(first).is_none() || Some(reg) == wish);
                Some(if exchange {
                    (first + 1, Some(first))
                } else {
                    (first, None)
                })
            }
            _ => None,
        })
    }

    fn instruction(&mut self, inst: usize) {
        let base = self.body.insts[inst].operands.start as usize;
        let operands = self.body.operands_of(inst);
        let mut killed = self.body.insts[inst].clobbers;
        if operands.is_empty() && killed.is_empty() {
            return;
        }
        // `taken` has the registers that play a part at the start of the instruction; `foreign`
        // those of them that get another value than the one that they hold now.
        let mut foreign = RegSet::EMPTY;
        for &(reg, _) in self.body.presets_of(inst) {
            foreign.insert(reg);
        }
        let mut taken = foreign;
        for (index, operand) in operands.iter().enumerate() {
            self.values[operand.vreg.index()].next_use = self.following_use[base + index];
            if operand.is_use() {
                self.out.locations[base + index] = self.location(operand.vreg);
            }
            match operand.constraint {
                Constraint::Fixed(reg) if operand.is_use() => {
                    taken.insert(reg);
                    if self.out.locations[base + index] != Loc::Reg(reg) {
                        foreign.insert(reg);
                        self.plan(
                            Loc::Reg(reg),
                            self.out.locations[base + index],
                            operand.vreg,
                        );
                        self.out.locations[base + index] = Loc::Reg(reg);
                    }
                }
                Constraint::Fixed(reg) => killed.insert(reg),
                _ => {}
            }
        }
        let tied = self.tied_input(operands);
        let late = self.place_inputs(base, operands, tied, killed, foreign, &mut taken);
        let mut rescued = RegSet::EMPTY;
        for reg in ((killed | foreign) & self.occupied).iter() {
            rescued |= self.displace(reg, killed | taken);
        }
        for operand in operands {
            if let Some(reg) = self.values[operand.vreg.index()].reg
                && self.is_dying(operand.vreg)
            {
                self.vacate(reg);
            }
        }
        let results = self.place_results(
            base,
            operands,
            tied,
            taken | killed | rescued,
            late | rescued,
        );
        if !self.pending.is_empty() {
            let idle = self.registers.volatile - self.occupied - taken - results;
            self.out.add_parallel(inst, &mut self.pending, idle);
        }
        self.retire(inst, base, operands);
    }

    /// Places the inputs that need no particular register, and returns the registers of the late
    /// ones.
    fn place_inputs(
        &mut self,
        base: usize,
        operands: &[Operand],
        tied: Option<(usize, Option<usize>)>,
        killed: RegSet,
        foreign: RegSet,
        taken: &mut RegSet,
    ) -> RegSet {
        let mut late = RegSet::EMPTY;
        let mut misplaced: SmallVec<[usize; 4]> = SmallVec::new();
        for (index, operand) in operands.iter().enumerate() {
            if !operand.is_use() || matches!(operand.constraint, Constraint::Fixed(_)) {
                continue;
            }
            let constraint = match tied {
                Some((overwritten, Some(other))) if other == index => {
                    operands[overwritten].constraint
                }
                _ => operand.constraint,
            };
            let is_tied = tied.is_some_and(|(overwritten, _)| overwritten == index);
            let unfit = if operand.role == Role::LateUse {
                foreign | killed
            } else {
                foreign
            };
            match self.out.locations[base + index] {
                _ if is_tied => {}
                Loc::Reg(reg) if !unfit.contains(reg) => taken.insert(reg),
                Loc::Spill(_) if constraint == Constraint::Any => {}
                _ => misplaced.push(index),
            }
        }
        for index in misplaced {
            let Operand { vreg, role, .. } = operands[index];
            let avoid = if role == Role::LateUse {
                killed
            } else {
                RegSet::EMPTY
            };
            // Another operand may have just loaded the same value.
            let loaded = self.values[vreg.index()]
                .reg
                .filter(|&reg| (*taken - foreign - avoid).contains(reg));
            let reg = loaded.unwrap_or_else(|| {
                let reg = self.choose(vreg, *taken | avoid, None);
                self.plan(Loc::Reg(reg), self.out.locations[base + index], vreg);
                if self.values[vreg.index()].reg.is_none() && !killed.contains(reg) {
                    self.assign(vreg, reg);
                }
                reg
            });
            taken.insert(reg);
            self.out.locations[base + index] = Loc::Reg(reg);
        }
        for (index, operand) in operands.iter().enumerate() {
            if let (Role::LateUse, Loc::Reg(reg)) = (operand.role, self.out.locations[base + index])
            {
                late.insert(reg);
            }
        }
        late
    }

    /// Chooses the results' registers. Early ones stay out of `busy`, and all of them out of
    /// `late`.
    fn place_results(
        &mut self,
        base: usize,
        operands: &[Operand],
        tied: Option<(usize, Option<usize>)>,
        busy: RegSet,
        late: RegSet,
    ) -> RegSet {
        let mut results = RegSet::EMPTY;
        for operand in operands.iter().filter(|operand| !operand.is_use()) {
            if let Constraint::Fixed(reg) = operand.constraint {
                results.insert(reg);
            }
        }
        let source_register = |local: &Self, index: usize| match local.out.locations[base + index] {
            Loc::Reg(reg) => Some(reg),
            Loc::Spill(_) => None,
        };
        // An overwritten input is settled first, so that nothing else takes its register.
        let is_tied = |operand: &Operand| {
            matches!(
                operand.constraint,
                Constraint::Reuse(_) | Constraint::ReuseEither(_)
            )
        };
        if let Some((input, _)) = tied {
            let index = operands.iter().position(is_tied).expect("a tied result");
            let vreg = operands[index].vreg;
            let own = source_register(self, input);
            let shares = |other: usize| {
                operands[other].vreg == operands[input].vreg && operands[other].role == Role::Use
            };
            let needed_by = |reg: Reg| {
                (0..operands.len())
                    .filter(|&other| operands[other].is_use())
                    .find(|&other| source_register(self, other) == Some(reg) && !shares(other))
            };
            let own = own.filter(|&reg| {
                !(self.occupied | late | results).contains(reg) && needed_by(reg).is_none()
            });
            // Only half of a preserved vector register survives a call.
            let own = own.filter(|&reg| {
                !self.body.vregs[vreg].ty.is_vector() || self.registers.volatile.contains(reg)
            });
            let home = self
                .homes
                .register(vreg)
                .filter(|&home| !(self.occupied | busy).contains(home));
            let reg = home
                .or(own)
                .unwrap_or_else(|| self.choose(vreg, busy, None));
            self.plan(
                Loc::Reg(reg),
                self.out.locations[base + input],
                operands[input].vreg,
            );
            self.out.locations[base + input] = Loc::Reg(reg);
            self.out.locations[base + index] = Loc::Reg(reg);
            results.insert(reg);
        }
        for (index, operand) in operands
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.is_use() && !is_tied(it))
        {
            // An input that was loaded for this instruction is not in its register yet, so it
            // cannot be stored from there.
            let avoid = results
                | if operand.role == Role::EarlyDef {
                    busy
                } else {
                    late | (busy & self.occupied)
                };
            let reg = match operand.constraint {
                Constraint::Fixed(reg) => reg,
                Constraint::Near(input) => self.choose(
                    operand.vreg,
                    avoid,
                    source_register(self, usize::from(input.0)),
                ),
                _ => self.choose(operand.vreg, avoid, None),
            };
            self.out.locations[base + index] = Loc::Reg(reg);
            results.insert(reg);
        }
        results
    }

    /// Records the results, sends them to their homes, and frees the slots of dead inputs.
    fn retire(&mut self, inst: usize, base: usize, operands: &[Operand]) {
        let mut strays = false;
        for (index, operand) in operands.iter().enumerate() {
            let vreg = operand.vreg;
            let data = self.body.vregs[operand.vreg];
            if operand.is_use() {
                if self.is_dying(vreg) && !data.global && data.ty.size() <= 8 {
                    self.recycled.extend(self.values[vreg.index()].slot.take());
                }
                continue;
            }
            let Loc::Reg(reg) = self.out.locations[base + index] else {
                unreachable!("results are in registers")
            };
            let home = self.homes.register(vreg);
            self.values[vreg.index()].stored = data.global && home.is_none();
            if self.values[vreg.index()].stored {
                let to = self.slot(vreg);
                self.out.moves.push((
                    inst as u32 + 1,
                    Move {
                        to,
                        from: Loc::Reg(reg),
                        ty: data.ty,
                    },
                ));
            }
            if !self.is_dying(vreg) {
                self.assign(vreg, reg);
                strays |= home.is_some_and(|home| home != reg);
            }
        }
        while std::mem::take(&mut strays) {
            for vreg in operands
                .iter()
                .filter(|operand| !operand.is_use())
                .map(|operand| operand.vreg)
            {
                if let (Some(reg), Some(home)) =
                    (self.values[vreg.index()].reg, self.homes.register(vreg))
                    && !self.occupied.contains(home)
                {
                    let step = Move {
                        to: Loc::Reg(home),
                        from: Loc::Reg(reg),
                        ty: self.body.vregs[vreg].ty,
                    };
                    self.out.moves.push((inst as u32 + 1, step));
                    self.vacate(reg);
                    self.assign(vreg, home);
                    strays = true;
                }
            }
        }
    }

    /// Sends everything that the successors need to its home, and places the exit's one operand.
    fn leave(&mut self, data: &BlockData, exit: usize) {
        let mut filled = RegSet::EMPTY;
        let mut overwritten = RegSet::EMPTY;
        let params = &self.body.blocks[data.successors[0]].params;
        let through = data
            .successors
            .iter()
            .flat_map(|&next| self.homes.live_in(next))
            .map(|&vreg| (vreg, vreg));
        for (vreg, receiver) in through.chain(data.args.iter().copied().zip(params.iter().copied()))
        {
            let home = self.homes.register(receiver);
            if home.is_some_and(|home| filled.contains(home)) {
                continue;
            }
            let from = self.location(vreg);
            let to = home.map_or_else(|| self.slot(receiver), Loc::Reg);
            if let Some(home) = home {
                filled.insert(home);
                if to != from {
                    overwritten.insert(home);
                }
            } else if self.values[vreg.index()].stored && self.slot(vreg) == to {
                continue;
            }
            self.plan(to, from, vreg);
        }
        for (index, operand) in self.body.insts[exit]
            .operand_range()
            .zip(self.body.operands_of(exit))
        {
            let reg = match self.location(operand.vreg) {
                Loc::Reg(reg) if !overwritten.contains(reg) => reg,
                from => {
                    let reg = (self.registers.volatile - filled)
                        .first()
                        .expect("a spare register");
                    self.plan(Loc::Reg(reg), from, operand.vreg);
                    reg
                }
            };
            filled.insert(reg);
            self.out.locations[index] = Loc::Reg(reg);
        }
        if !self.pending.is_empty() {
            self.out
                .add_parallel(exit, &mut self.pending, self.registers.volatile - filled);
        }
        let used = self
            .body
            .operands_of(exit)
            .iter()
            .map(|operand| &operand.vreg);
        for &vreg in data
            .successors
            .iter()
            .flat_map(|&next| self.homes.live_in(next))
            .chain(&data.args)
            .chain(used)
        {
            self.values[vreg.index()].next_use = NEVER;
        }
    }
}
