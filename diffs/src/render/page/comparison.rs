//! The page of `asmdiffs`, `compare` and `nightly`.

use anyhow::Result;

use super::histogram::Histogram;
use super::layout::{Figure, Page, TABLE_ROWS};
use super::rows;
use crate::render::tables::{self, Cell, change_percent, count};
use crate::render::view::{Facet, View, column, label};
use crate::report::Changed;
use crate::subject::Which;
use crate::summary::Summary;
use crate::text::{counted, share, signed, thousands};

pub fn render(summary: &Summary) -> Result<String> {
    let report = summary.report;
    let (list, details) = rows::methods(summary);
    let mut above = tables::open_regressions(summary, usize::MAX);
    above.push(tables::targets(summary));
    above.extend(tables::gates(summary, TABLE_ROWS));
    above.extend(tables::source_changes(summary, TABLE_ROWS));
    above.push(tables::by_time(summary, TABLE_ROWS));
    above.push(tables::causes(summary, TABLE_ROWS));

    let mut below = vec![tables::collections(summary), tables::tiers(summary)];
    below.extend(tables::attention(summary, TABLE_ROWS));
    below.push(tables::metrics(summary, usize::MAX));
    let inputs = Which::BOTH.map(|which| (which.name(), report.run.sides[which].name.clone()));
    let page = Page {
        title: summary.verdict.name(),
        headline: summary.headline(),
        warnings: summary.coverage.lines(),
        figures: figures(summary),
        inputs: inputs.into(),
        notes: report.run.notes.iter().cloned().collect(),
        above,
        histograms: histograms(summary),
        list,
        details,
        below,
    };
    page.into_html()
}

fn figures(summary: &Summary) -> Vec<Figure> {
    let report = summary.report;
    let totals = &summary.totals;
    let different = View::of(Facet::Outcome, label::DIFFERENT);
    let change = |column, percent: f64| {
        let view = different.sorted_by(column, percent);
        change_percent(percent).leading_to(view, totals.different)
    };
    let mut figures = vec![Figure {
        title: "Different",
        value: count(totals.different).leading_to(different.clone(), totals.different),
        remark: format!("of {} compared", thousands(totals.compared as u64)),
    }];
    figures.extend(report.time_percent().map(|percent| Figure {
        title: "Run time",
        value: change(column::TIME, percent),
        remark: "from samples".to_owned(),
    }));
    figures.push(Figure {
        title: "Code size",
        value: change(column::BYTES, totals.byte_percent()),
        remark: format!("{} bytes", signed(totals.byte_change())),
    });
    figures.push(Figure {
        title: "Perf score",
        value: change(column::SCORE, totals.score_percent()),
        remark: "geometric mean".to_owned(),
    });
    if let Some(cost) = &report.cost {
        let view = View::of(Facet::Outcome, label::COST_MOVED);
        let view = view.sorted_by(column::COST, cost.percent());
        figures.push(Figure {
            title: "Compile cost",
            value: change_percent(cost.percent()).leading_to(view, cost.moved().len()),
            remark: format!("on {}", counted(cost.rows.len(), "context")),
        });
    }
    let gap = summary.coverage.not_compared();
    let gap_share = share(summary.coverage.byte_percent(gap.base_bytes));
    let view = View::of(Facet::Outcome, label::NOT_COMPARED);
    figures.push(Figure {
        title: "Not compared",
        value: count(gap.contexts).leading_to(view, gap.contexts),
        remark: format!("{gap_share} of the base bytes"),
    });
    figures.extend(gates_figure(summary));
    figures
}

fn gates_figure(summary: &Summary) -> Option<Figure> {
    let gates = summary.gates.tripped.iter().chain(&summary.gates.undecided);
    let names: Vec<&str> = gates.map(|gate| gate.name).collect();
    let with_gate = |view: View, name: &&str| view.with(Facet::Gate, name);
    let view = names.iter().fold(View::default(), with_gate);
    (!names.is_empty()).then(|| Figure {
        title: "Gates not passed",
        value: Cell::Link(Box::new(count(names.len())), view),
        remark: names.join(", "),
    })
}

fn histograms(summary: &Summary) -> Vec<Histogram> {
    if summary.totals.different == 0 {
        return Vec::new();
    }
    let histogram = |title, facet, percent: fn(&Changed) -> f64| {
        Histogram::new(
            title,
            facet,
            summary.report.changed().map(|it| percent(&it)),
        )
    };
    vec![
        histogram("Contexts by change in code size", Facet::SizeRange, |it| {
            it.byte_percent()
        }),
        histogram(
            "Contexts by change in perf score",
            Facet::ScoreRange,
            |it| it.score_percent(),
        ),
    ]
}
