//! Padding that keeps a short, hot loop within as few fetch windows as its size allows.
//!
//! A loop of a few instructions can take twice as long when it straddles two windows. Its offset is
//! known only once the code is emitted, so a method that needs padding is emitted again.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::layout::Layout;
use super::lir::Body;

pub const WINDOW: u32 = 32;
/// One window more or less hardly matters to a longer loop.
const LONGEST_LOOP: u32 = 3 * WINDOW;
/// The most padding for a loop of more than one window.
const MOST_PADDING: u32 = 15;
/// The fewest iterations for each run of the padding that pay for it.
const MIN_ITERATIONS: f32 = 3.0;
/// The same for each call. It is low because the loop for long inputs often comes after many tests of the length,
/// each of which halves its estimate.
const MIN_WEIGHT: f32 = 0.25;

/// The hot innermost loops without calls, as ranges of positions in the layout, in order.
pub fn hot_loops(body: &Body, layout: &Layout) -> Vec<Range<usize>> {
    let mut positions = vec![usize::MAX; body.blocks.len()];
    let mut loops: Vec<Range<usize>> = Vec::new();
    let block = |position: usize| &body.blocks[layout.order[position]];
    for (position, &id) in layout.order.iter().enumerate() {
        positions[id.index()] = position;
        let targets = block(position)
            .successors
            .iter()
            .map(|&it| positions[layout.destination(it).index()]);
        let Some(head) = targets
            .filter(|&target| 0 < target && target <= position)
            .max()
        else {
            continue;
        };
        let is_innermost = loops.last().is_none_or(|last| last.end <= head);
        if is_innermost && block(position).weight >= MIN_WEIGHT {
            loops.push(head..position + 1);
        }
    }
    loops.retain(|it| {
        let before = block(it.start - 1);
        let head = block(it.start);
        let runs_padding = before
            .successors
            .iter()
            .any(|&next| layout.destination(next) == layout.order[it.start]);
        before.region == head.region
            && !(runs_padding && head.weight < MIN_ITERATIONS * before.weight)
            && it.clone().all(|position| !block(position).polls)
    });
    loops
}

/// Pairs of a position and the bytes to put at the end of its block, in order.
///
/// `start_of` gives the final offset of each position, and of the end, in code without padding. A
/// branch that the padding makes longer can still push a loop out of its window.
pub fn padding(loops: &[Range<usize>], start_of: impl Fn(usize) -> u32) -> Vec<(usize, u32)> {
    let mut padding = Vec::new();
    let mut added = 0;
    for it in loops {
        let size = start_of(it.end) - start_of(it.start);
        let skew = (start_of(it.start) + added) % WINDOW;
        let saves_window = (skew + size).div_ceil(WINDOW) > size.div_ceil(WINDOW);
        if saves_window && (size <= WINDOW || size <= LONGEST_LOOP && WINDOW - skew <= MOST_PADDING)
        {
            padding.push((it.start - 1, WINDOW - skew));
            added += WINDOW - skew;
        }
    }
    padding
}
