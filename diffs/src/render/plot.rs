//! Small SVG charts. Their colours come from the page's style sheet, and all of their text is ours.

use std::fmt::Write;

use crate::text::thousands;

const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 190.0;
const TOP: f64 = 18.0;
const BOTTOM: f64 = HEIGHT - 26.0;

/// The edges of the bins on each side of zero. Most changes are small, so the bins widen outwards.
const EDGES: [f64; 6] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0];

pub struct Plot {
    pub title: &'static str,
    pub svg: String,
}

fn plot(title: &'static str, shapes: &str) -> Plot {
    Plot {
        title,
        svg: format!(
            r#"<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">{shapes}</svg>"#
        ),
    }
}

/// How many changes, in percent, are of each size. No change at all has the middle bin to itself.
pub fn distribution(title: &'static str, percents: impl Iterator<Item = f64>) -> Plot {
    let middle = EDGES.len() + 1;
    let mut bins = vec![0u64; 2 * middle + 1];
    for percent in percents {
        let steps = usize::from(percent != 0.0)
            + EDGES.iter().filter(|&&edge| percent.abs() > edge).count();
        bins[if percent < 0.0 {
            middle - steps
        } else {
            middle + steps
        }] += 1;
    }
    let (step, tallest) = (
        WIDTH / bins.len() as f64,
        bins.iter().copied().max().unwrap_or(0).max(1),
    );
    let mut svg = format!(r#"<path class="axis" d="M0 {BOTTOM}H{WIDTH}"/>"#);
    for (index, &count) in bins.iter().enumerate() {
        let (left, steps) = (index as f64 * step, index.abs_diff(middle));
        let (tone, sign, outer) = if index < middle {
            ("better", '−', left)
        } else {
            ("worse", '+', left + step)
        };
        let label = match steps {
            0 => Some((left + step / 2.0, "0".to_owned())),
            _ => EDGES
                .get(steps - 1)
                .map(|edge| (outer, format!("{sign}{edge}%"))),
        };
        if let Some((x, label)) = label {
            write!(
                svg,
                r#"<text x="{x:.1}" y="{}">{label}</text>"#,
                BOTTOM + 16.0
            )
            .expect("a string");
        }
        if count > 0 {
            let height = ((BOTTOM - TOP) * count as f64 / tallest as f64).max(1.0);
            let (tone, top) = (if steps == 0 { "same" } else { tone }, BOTTOM - height);
            write!(
                svg,
                r#"<rect class="{tone}" x="{:.1}" y="{top:.1}" width="{:.1}" height="{height:.1}"/>"#,
                left + 1.0,
                step - 2.0
            )
            .expect("a string");
            write!(
                svg,
                r#"<text x="{:.1}" y="{:.1}">{}</text>"#,
                left + step / 2.0,
                top - 4.0,
                thousands(count)
            )
            .expect("a string");
        }
    }
    plot(title, &svg)
}
