//! The report of `tpdiff`, for the terminal and as Markdown.

use super::tables::{self, Table};
use super::{markdown, terminal};
use crate::cost::CostReport;
use crate::summary::Summary;

const ROWS: usize = 10;

/// `left_out` is of the contexts that could not be measured.
fn all_tables(cost: &CostReport, left_out: &Summary) -> [Table; 4] {
    let [totals, methods] = tables::cost(cost, ROWS);
    let misses = tables::left_out(left_out, ROWS);
    [totals, methods, misses, tables::failures(left_out, ROWS)]
}

pub fn terminal(cost: &CostReport, left_out: &Summary, style: terminal::Style) -> String {
    terminal::coverage(left_out, style)
        + &terminal::render_tables(&all_tables(cost, left_out), style)
}

pub fn markdown(cost: &CostReport, left_out: &Summary) -> String {
    let mut tables = all_tables(cost, left_out);
    let headline = std::mem::replace(&mut tables[0].title, "Throughput".to_owned());
    let tables: String = tables.iter().map(markdown::titled).collect();
    markdown::headline(&headline, left_out) + &markdown::sides(left_out) + &tables
}
