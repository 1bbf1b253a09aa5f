//! On which paths an object's variables hold it, and on which they hold others.
//!
//! Its variables are the block parameters, slots and loads of its trail. Each block gets up to two
//! versions: in one, all that are live hold the object, and in the other none does.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::{Trail, Uses, slot_accesses};
use crate::ir::{Block, Cfg, EdgeKind, Function, Op, Slot, Value};
use crate::transform::EdgeId;
use crate::types::Ty;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holding {
    Object,
    Others,
}

#[derive(Default)]
pub struct Paths {
    /// The blocks that run with the object in its variables.
    pub with_object: FxHashSet<Block>,
    pub with_others: FxHashSet<Block>,
    /// The edges by which the variables come to hold the object, and others instead.
    pub entries: Vec<EdgeId>,
    pub exits: Vec<EdgeId>,
}

struct Variables<'v> {
    function: &'v Function,
    trail: &'v Trail,
    /// The blocks at whose start a parameter or a load from earlier is live.
    carrying: FxHashSet<Block>,
    /// For each slot, the blocks at whose start it is live.
    needing: Vec<(Slot, FxHashSet<Block>)>,
}

impl Paths {
    /// None if somewhere one live variable may hold the object while another does not.
    pub fn new(function: &Function, cfg: &Cfg, uses: &Uses, trail: &Trail) -> Option<Paths> {
        let variables = Variables::new(function, cfg, uses, trail)?;
        let mut paths = Paths::default();
        let mut pending = vec![(function.entry(), Holding::Others)];
        while let Some((block, holding)) = pending.pop() {
            let seen = match holding {
                Holding::Object => &mut paths.with_object,
                Holding::Others => &mut paths.with_others,
            };
            if !seen.insert(block) {
                continue;
            }
            // Branches come first, so theirs are the indices of their edges.
            for (index, (target, kind)) in function.successors(block).enumerate() {
                let edge = EdgeId {
                    source: block,
                    index,
                };
                let arriving = variables.arriving(edge, target, kind, holding);
                let next = arriving.first().copied().unwrap_or(Holding::Others);
                if arriving.iter().any(|&other| other != next) {
                    return None;
                }
                match next {
                    _ if next == holding || arriving.is_empty() => {}
                    _ if kind != EdgeKind::Branch => return None,
                    Holding::Object => paths.entries.push(edge),
                    Holding::Others => paths.exits.push(edge),
                }
                pending.push((target, next));
            }
        }
        Some(paths)
    }
}

impl<'v> Variables<'v> {
    fn new(function: &'v Function, cfg: &Cfg, uses: &Uses, trail: &'v Trail) -> Option<Self> {
        let mut carrying = FxHashSet::default();
        for &(variable, _) in &trail.pointers[1..] {
            let home = uses.block_of(variable)?;
            // A funclet is copied whole, so it cannot have both versions.
            let is_plain = match function.op(variable) {
                Op::Param => function.funclet_of(home).is_none(),
                op => matches!(op, Op::Load(_)),
            };
            if !is_plain || function.ty(variable) != Ty::Ref {
                return None;
            }
            let mut live = FxHashSet::default();
            let users = uses.of(variable).iter();
            let mut pending: Vec<Block> = users.map(|&user| uses.block_of_user(user)).collect();
            while let Some(block) = pending.pop() {
                if block != home && live.insert(block) {
                    pending.extend(cfg.preds(block));
                }
            }
            carrying.extend(live);
        }
        let with_blocks = |&slot: &Slot| Some((slot, blocks_that_need(function, slot)?));
        Some(Variables {
            function,
            trail,
            carrying,
            needing: trail.slots.iter().map(with_blocks).collect::<Option<_>>()?,
        })
    }

    /// What each of the variables that are live on the edge holds, if its source was entered `holding` this.
    fn arriving(
        &self,
        edge: EdgeId,
        target: Block,
        kind: EdgeKind,
        holding: Holding,
    ) -> SmallVec<[Holding; 4]> {
        let function = self.function;
        let source = &function.blocks[edge.source];
        let held_by = |value: Value| match value {
            _ if value == self.trail.object() => Holding::Object,
            _ if self.trail.contains(value) => holding,
            _ => Holding::Others,
        };
        let mut arriving = SmallVec::new();
        arriving.extend(self.carrying.contains(&target).then_some(holding));
        if kind == EdgeKind::Branch {
            let args = source.end.edges[edge.index].args.iter();
            for (&arg, &param) in args.zip(&function.blocks[target].params) {
                arriving.extend(self.trail.contains(param).then(|| held_by(arg)));
            }
        }
        for (slot, _) in self.needing.iter().filter(|it| it.1.contains(&target)) {
            let insts = source.insts.iter();
            let stores = insts.filter(|&&it| stores_into(function.op(it), &[*slot]));
            let stored = stores.map(|&store| held_by(function.arg(store, 0)));
            let in_turn = std::iter::once(holding).chain(stored);
            match kind {
                EdgeKind::Exception => arriving.extend(in_turn),
                _ => arriving.extend(in_turn.last()),
            }
        }
        arriving
    }
}

pub fn stores_into(op: Op, slots: &[Slot]) -> bool {
    matches!(op, Op::Store(access, _) if access.place.slot().is_some_and(|it| slots.contains(&it)))
}

/// Those from whose start the slot may be read before it is written. None if a block reads what it has
/// written itself, or if a funclet writes: no edge shows who reads that.
fn blocks_that_need(function: &Function, slot: Slot) -> Option<FxHashSet<Block>> {
    let mut pending = Vec::new();
    let mut passing_on: FxHashMap<Block, Vec<Block>> = FxHashMap::default();
    for &block in &function.layout {
        let insts = function.blocks[block].insts.iter();
        let accesses = insts.flat_map(|&value| slot_accesses(function, function.op(value)));
        let mut is_written = false;
        for access in accesses.filter(|it| it.slot == slot) {
            match access.writes {
                true if function.funclet_of(block).is_some() => return None,
                true => is_written = true,
                false if is_written => return None,
                false => pending.push(block),
            }
        }
        for (target, kind) in function.successors(block) {
            if !is_written || kind == EdgeKind::Exception {
                passing_on.entry(target).or_default().push(block);
            }
        }
    }
    let mut needing = FxHashSet::default();
    while let Some(block) = pending.pop() {
        if needing.insert(block) {
            pending.extend(passing_on.remove(&block).unwrap_or_default());
        }
    }
    Some(needing)
}
