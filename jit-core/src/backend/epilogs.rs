//! Returns that run seldom jump to the epilog of another, in place of having their own.

use super::action::Action;
use super::isa::Isa;
use super::layout::Layout;
use super::lir::{BlockId, Body};

/// A jump takes up to five bytes, so it pays only for an epilog of at least this many.
pub const MIN_SHARED_SIZE: u32 = 7;
/// A return that ends this share of the calls is not slowed by a jump.
const KEEPS_OWN_SHARE: f32 = 0.3;

/// Pairs of a block that returns and the block whose epilog it uses, sorted. It is the nearest that
/// has one, so that the jump may be short.
pub fn share<I: Isa>(
    body: &Body,
    actions: &[Action<I>],
    layout: &Layout,
) -> Vec<(BlockId, BlockId)> {
    let exit = |block: BlockId| body.blocks[block].insts.end as usize - 1;
    let start = |block: BlockId| body.blocks[block].insts.start;
    let weight = |block: BlockId| body.blocks[block].weight;
    let mut returns = layout.order.clone();
    returns.retain(|&block| matches!(actions[exit(block)], Action::Return));
    let Some(likeliest) = returns
        .iter()
        .copied()
        .rev()
        .max_by(|&a, &b| weight(a).total_cmp(&weight(b)))
    else {
        return Vec::new();
    };
    let keeps_own = |&block: &BlockId| block == likeliest || weight(block) >= KEEPS_OWN_SHARE;
    let (owners, others): (Vec<_>, Vec<_>) = returns.into_iter().partition(keeps_own);

    // The collector is told what the owner's results are, whoever has jumped there.
    let types = |block| {
        body.operands_of(exit(block))
            .iter()
            .map(|it| body.vregs[it.vreg].ty)
    };
    let with_owner = |block: BlockId| {
        let suitable = owners
            .iter()
            .copied()
            .filter(|&owner| types(owner).eq(types(block)));
        Some((
            block,
            suitable.min_by_key(|&owner| start(owner).abs_diff(start(block)))?,
        ))
    };
    let mut pairs: Vec<_> = others.into_iter().filter_map(with_owner).collect();
    pairs.sort_unstable();
    pairs
}
