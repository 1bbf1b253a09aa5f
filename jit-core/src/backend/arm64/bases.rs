//! Address bases: preserved registers that hold an address throughout the body, for those near it.
//!
//! An address takes three instructions to make, but the runtime keeps its handles, its cells and its
//! statics in a few areas. Within 16 MiB of a base it takes one or two, and a load may need none.

use smallvec::SmallVec;

use super::encode::{self as op, Alu, Transfer, rd, rn};
use super::inst::{Base, Inst, Mem, Target};
use super::registers::{Arm64, X16};
use crate::backend::action::Action;
use crate::backend::emit::Emitter;
use crate::backend::frame::{AddressBase, BaseRequest};
use crate::backend::lir::BlockId;
use crate::ir::{Callee, Op};
use crate::target::Reg;
use crate::types::MemTy;

const MAX_BASES: usize = 4;
/// Only the most used pages are tried as bases, which keeps the choice linear.
const MAX_CANDIDATES: usize = 12;
/// What one immediate of an addition reaches.
const PAGE_MASK: u64 = 0xFFF;
/// A base that is a multiple of this takes one instruction less.
const ROUND_MASK: u64 = 0xFFFF;
/// What an instruction costs by its size alone, where one that runs once for each call costs 1 more.
const SIZE_WEIGHT: f32 = 1.5;
/// A use in a loop counts for no more runs than this, so that code does not grow for it.
const MAX_WEIGHT: f32 = 2.0;

/// The additions that lead from a base to an address, and the offset that is left for an access.
struct Route {
    additions: SmallVec<[u32; 2]>,
    offset: i32,
}

fn route(base: u64, address: u64, access: Option<Transfer>) -> Option<Route> {
    let distance = i32::try_from(address.wrapping_sub(base) as i64).ok()?;
    let takes = |offset: i32| access.is_some_and(|transfer| transfer.at(offset).is_some());
    let low = distance & PAGE_MASK as i32;
    let (steps, offset) = if takes(distance) {
        ([0, 0], distance)
    } else if takes(low) {
        ([distance - low, 0], low)
    } else if distance.unsigned_abs() <= PAGE_MASK as u32 {
        ([distance, 0], 0)
    } else {
        ([distance - low, low], 0)
    };
    let steps = steps.into_iter().filter(|&step| step != 0);
    let additions = steps.map(|step| Alu::Add.immediate(true, step.into()));
    let mut additions: SmallVec<[u32; 2]> = additions.collect::<Option<_>>()?;
    if access.is_none() && additions.is_empty() {
        additions.extend(Alu::Add.immediate(true, 0));
    }
    Some(Route { additions, offset })
}

/// How many instructions it takes without a base.
fn plain_length(address: u64, access: Option<Transfer>) -> usize {
    let start = access.map_or(address as i64, |transfer| transfer.split(address).0);
    op::constant(start).len()
}

struct Use {
    address: u64,
    access: Option<Transfer>,
    weight: f32,
    /// The instructions that it takes with the bases so far.
    length: usize,
}

impl Use {
    fn saving(&self, base: u64) -> usize {
        let route = route(base, self.address, self.access);
        route.map_or(0, |route| self.length.saturating_sub(route.additions.len()))
    }
}

/// Those of the body. A funclet cannot count on a register.
fn uses(request: &BaseRequest<Arm64>) -> Vec<Use> {
    let body = request.body;
    let mut uses = Vec::new();
    let blocks = body.order.iter().map(|&block| &body.blocks[block]);
    for data in blocks.filter(|data| data.funclet.is_none()) {
        let mut add = |address: u64, access: Option<Transfer>| {
            uses.push(Use {
                address,
                access,
                weight: data.weight.min(MAX_WEIGHT),
                length: plain_length(address, access),
            })
        };
        for inst in data.inst_range() {
            for &(_, value) in body.presets_of(inst) {
                if let Op::Address(address) = request.function.op(value) {
                    add(address, None);
                }
            }
            match request.actions[inst] {
                Action::Machine(Inst::Constant { value, .. }) => add(value as u64, None),
                Action::Machine(Inst::Call(Target::Known(Callee::Cell(cell)))) => {
                    add(cell, Some(Transfer::load(MemTy::I64)))
                }
                Action::Machine(Inst::Access {
                    transfer,
                    at: Mem(Base::Absolute(address), _),
                    ..
                }) => add(address, Some(transfer)),
                _ => {}
            }
        }
    }
    uses.retain(|it| it.length > 1);
    uses
}

fn candidates(uses: &[Use]) -> Vec<u64> {
    let mut pages: Vec<u64> = uses.iter().map(|it| it.address & !PAGE_MASK).collect();
    pages.sort_unstable();
    let mut groups: Vec<&[u64]> = pages.chunk_by(|a, b| a == b).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let most_used = groups.iter().take(MAX_CANDIDATES).map(|group| group[0]);
    most_used
        .flat_map(|page| [page & !ROUND_MASK, page])
        .collect()
}

/// The instructions that save and restore one more pair of registers.
fn saving_length(request: &BaseRequest<Arm64>) -> usize {
    let body = request.body;
    let length = |&block: &BlockId| match request.actions[body.blocks[block].insts.end as usize - 1]
    {
        Action::Return | Action::TailCall(_) => 1,
        Action::EndFunclet | Action::LeaveCatch(_) => 2,
        _ => 0,
    };
    1 + body.order.iter().map(length).sum::<usize>()
}

/// Takes the base that saves most, for as long as one makes the code both shorter and cheaper.
pub fn choose(request: &BaseRequest<Arm64>) -> Vec<AddressBase> {
    let mut uses = uses(request);
    let mut bases: Vec<AddressBase> = Vec::new();
    let mut free = request.free.iter().take(MAX_BASES);
    while let Some(reg) = free.next().filter(|_| uses.len() > 1) {
        let opens_pair = (request.saved.len() as usize + bases.len()).is_multiple_of(2);
        let frame_length = if opens_pair {
            saving_length(request)
        } else {
            0
        };
        let gain = |address: u64| {
            let length = frame_length + op::constant(address as i64).len();
            let saved: usize = uses.iter().map(|it| it.saving(address)).sum();
            let worth = |it: &Use| it.saving(address) as f32 * (it.weight + SIZE_WEIGHT);
            let gain = uses.iter().map(worth).sum::<f32>() - length as f32 * (1.0 + SIZE_WEIGHT);
            (saved > length && gain > 0.0).then_some((gain, address))
        };
        let gains = candidates(&uses).into_iter().filter_map(gain);
        let Some((_, address)) = gains.max_by(|a, b| a.0.total_cmp(&b.0)) else {
            break;
        };
        for it in &mut uses {
            it.length -= it.saving(address);
        }
        uses.retain(|it| it.length > usize::from(it.access.is_none()));
        bases.push(AddressBase { reg, address });
    }
    bases
}

impl Emitter<'_, Arm64> {
    pub(super) fn load_bases(&mut self) {
        for base in &self.frame.address_bases {
            self.constant(base.reg, base.address as i64);
        }
    }

    /// The shortest, if any is shorter than making the address anew.
    fn best_route(&self, address: u64, access: Option<Transfer>) -> Option<(Reg, Route)> {
        let bases = self
            .frame
            .address_bases
            .iter()
            .filter(|_| !self.in_funclet());
        let routes =
            bases.filter_map(|base| Some((base.reg, route(base.address, address, access)?)));
        let best = routes.min_by_key(|(_, route)| route.additions.len());
        best.filter(|(_, route)| route.additions.len() < plain_length(address, access))
    }

    /// Gives the register in which the route ends.
    fn follow(&mut self, mut from: Reg, route: &Route, to: Reg) -> Reg {
        for addition in &route.additions {
            self.word(addition | rd(to) | rn(from));
            from = to;
        }
        from
    }

    /// For between the prolog and an epilog.
    pub(super) fn address(&mut self, to: Reg, address: u64) {
        match self.best_route(address, None) {
            Some((base, route)) => _ = self.follow(base, &route, to),
            None => self.constant(to, address as i64),
        }
    }

    /// Likewise: a register and an offset for an access. It may use `x16`.
    pub(super) fn reach(&mut self, address: u64, transfer: Transfer) -> (Reg, i32) {
        match self.best_route(address, Some(transfer)) {
            Some((base, route)) => (self.follow(base, &route, X16), route.offset),
            None => self.reach_without_base(address, transfer),
        }
    }

    pub(super) fn reach_without_base(&mut self, address: u64, transfer: Transfer) -> (Reg, i32) {
        let (start, offset) = transfer.split(address);
        self.constant(X16, start);
        (X16, offset)
    }
}
