//! How many changes are of each size. Each bar leads to its methods.

use crate::render::view::{Facet, View};
use crate::text::thousands;

/// The edges of the ranges on each side of zero, in percent. Most changes are small, so the ranges
/// widen outwards. No change at all has the middle one to itself.
const EDGES: [f64; 4] = [1.0, 5.0, 20.0, 50.0];
const MIDDLE: usize = EDGES.len() + 1;

pub struct Histogram {
    pub title: &'static str,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    pub range: String,
    pub count: String,
    /// In percent of the tallest. An empty range has none.
    pub height: usize,
    pub tone: &'static str,
    pub view: View,
}

fn index_of(percent: f64) -> usize {
    let edges_passed = EDGES.iter().filter(|&&edge| percent.abs() > edge).count();
    let steps = usize::from(percent != 0.0) + edges_passed;
    if percent < 0.0 {
        MIDDLE - steps
    } else {
        MIDDLE + steps
    }
}

fn range_at(index: usize) -> String {
    let sign = if index < MIDDLE { '-' } else { '+' };
    match index.abs_diff(MIDDLE) {
        0 => "0%".to_owned(),
        1 => format!("to {sign}{}%", EDGES[0]),
        MIDDLE => format!("past {sign}{}%", EDGES[MIDDLE - 2]),
        steps => format!("{sign}{} to {sign}{}%", EDGES[steps - 2], EDGES[steps - 1]),
    }
}

/// The label of the range that a change is in.
pub fn range_of(percent: f64) -> String {
    range_at(index_of(percent))
}

impl Histogram {
    pub fn new(title: &'static str, facet: Facet, percents: impl Iterator<Item = f64>) -> Self {
        let mut counts = [0_usize; 2 * MIDDLE + 1];
        for percent in percents {
            counts[index_of(percent)] += 1;
        }
        let tallest = counts.into_iter().fold(1, usize::max);
        let bar = |(index, count): (usize, usize)| Bar {
            range: range_at(index),
            count: thousands(count as u64),
            height: (100 * count).div_ceil(tallest),
            tone: match index {
                ..MIDDLE => "better",
                MIDDLE => "same",
                _ => "worse",
            },
            view: View::of(facet, &range_at(index)),
        };
        Histogram {
            title,
            bars: counts.into_iter().enumerate().map(bar).collect(),
        }
    }
}
