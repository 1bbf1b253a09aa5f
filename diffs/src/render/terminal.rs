//! The report on a terminal. The verdict comes last, so that it is what stays on the screen.

use std::fmt::Write;

use comfy_table::{CellAlignment, presets};

use super::tables::{self, Cell, Table};
use crate::report::Changed;
use crate::subject::Which;
use crate::summary::Summary;
use crate::text::{printable, short_method, shortened};
use crate::verdict::Verdict;

const ROWS: usize = 5;
const NARROWEST_NAME: usize = 28;

#[derive(Clone, Copy)]
pub struct Style {
    pub colour: bool,
    /// Names are shortened to fit tables into this many columns.
    pub width: usize,
    /// How many unified diffs to print, and how many lines of each.
    pub examples: usize,
    pub example_lines: usize,
}

impl Style {
    pub(super) fn paint(self, tone: &str, text: &str) -> String {
        let code = match tone {
            "worse" => "31",
            "better" => "32",
            "mixed" => "33",
            "title" => "1",
            "faint" => "2",
            _ => "",
        };
        if self.colour && !code.is_empty() {
            format!("\x1b[{code}m{text}\x1b[0m")
        } else {
            text.to_owned()
        }
    }
}

/// How much was not compared, and the cure.
pub(super) fn coverage(summary: &Summary, style: Style) -> String {
    let lines = summary.coverage.lines().into_iter();
    lines
        .map(|line| style.paint("mixed", &printable(&line)) + "\n")
        .collect()
}

pub fn render(summary: &Summary, style: Style) -> String {
    let mut out = coverage(summary, style);
    if !out.is_empty() {
        out.push('\n');
    }
    let open = tables::open_regressions(summary, ROWS);
    if !open.is_empty() {
        out += render_tables(&open, style).trim_start();
        out.push('\n');
    }
    for changed in examples(summary).take(style.examples) {
        out += &example(changed, style);
    }
    for which in Which::BOTH {
        writeln!(
            out,
            "{}  {}",
            which.name(),
            printable(&summary.report.run.sides[which].name)
        )
        .expect("a string");
    }
    let mut all = vec![
        tables::code(summary),
        tables::tiers(summary),
        tables::by_time(summary, ROWS),
        tables::causes(summary, ROWS),
        tables::by_size(summary, 3),
    ];
    all.extend(tables::source_changes(summary, 2 * ROWS));
    all.extend(tables::attention(summary, ROWS));
    all.extend(tables::gates(summary, 2 * ROWS));
    out += &render_tables(&all, style);
    out.push('\n');
    for note in &summary.report.run.notes {
        writeln!(out, "{} {}", style.paint("mixed", "Note:"), printable(note)).expect("a string");
    }
    // The first lines have left the screen by now.
    if summary.verdict == Verdict::Inconclusive {
        out += &coverage(summary, style);
    }
    let tone = match summary.verdict {
        Verdict::Improved => "better",
        Verdict::Regressed => "worse",
        Verdict::Mixed | Verdict::Inconclusive => "mixed",
        Verdict::Unchanged => "title",
    };
    out + &style.paint(tone, &summary.headline()) + "\n"
}

/// The smallest example of each cause, then the other differences.
fn examples<'a>(summary: &'a Summary) -> impl Iterator<Item = Changed<'a>> {
    let smallest = || summary.causes.iter().map(|group| group.smallest);
    let others = summary
        .report
        .changed()
        .filter(move |changed| !smallest().any(|shown| shown.subject == changed.subject));
    smallest().chain(others)
}

fn example(changed: Changed, style: Style) -> String {
    let mut out = style.paint("title", &printable(&changed.heading())) + "\n";
    for change in &changed.difference.inlining {
        writeln!(out, "; {}", printable(&change.describe())).expect("a string");
    }
    for line in changed
        .difference
        .findings
        .lines()
        .take(style.example_lines / 3)
    {
        writeln!(out, "; {}", printable(&line)).expect("a string");
    }
    let unified = changed.difference.patch.unified();
    let mut lines = unified.lines();
    for line in lines.by_ref().take(style.example_lines) {
        let tone = match line.as_bytes().first() {
            Some(b'-') => "worse",
            Some(b'+') => "better",
            Some(b'@') => "faint",
            _ => "",
        };
        writeln!(out, "{}", style.paint(tone, &printable(line))).expect("a string");
    }
    if let more @ 1.. = lines.count() {
        writeln!(
            out,
            "… {more} more lines: add --id {} to see them",
            changed.subject.id
        )
        .expect("a string");
    }
    out + "\n"
}

/// Each table that has something in it, after an empty line.
pub fn render_tables(tables: &[Table], style: Style) -> String {
    let mut out = String::new();
    for table in tables.iter().filter(|table| !table.is_empty()) {
        writeln!(out, "\n{}", style.paint("title", &printable(&table.title))).expect("a string");
        if !table.rows.is_empty() {
            writeln!(out, "{}", grid(table, style).trim_fmt()).expect("a string");
        }
        if table.more > 0 {
            writeln!(
                out,
                "{}",
                style.paint("faint", &format!("  and {} more", table.more))
            )
            .expect("a string");
        }
        table
            .notes
            .iter()
            .for_each(|note| writeln!(out, "  {}", printable(note.text())).expect("a string"));
    }
    out
}

fn grid(table: &Table, style: Style) -> comfy_table::Table {
    let is_name = |cell: &Cell| matches!(cell.without_link(), Cell::Method(_) | Cell::Code(_));
    let widest = |column: usize| {
        table
            .rows
            .iter()
            .map(|row| row[column].text().chars().count())
            .chain([table.columns[column].len()])
            .max()
    };
    let mut widths: Vec<usize> = (0..table.columns.len()).filter_map(widest).collect();
    // The widest name gives way, until the table fits.
    let mut excess = (widths.iter().sum::<usize>() + 2 * widths.len()).saturating_sub(style.width);
    while excess > 0
        && let Some(column) = (0..widths.len())
            .filter(|&c| is_name(&table.rows[0][c]) && widths[c] > NARROWEST_NAME)
            .max_by_key(|&c| widths[c])
    {
        widths[column] -= 1;
        excess -= 1;
    }

    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).force_no_tty();
    if style.colour {
        grid.enforce_styling();
    }
    grid.set_header(
        table
            .columns
            .iter()
            .map(|name| comfy_table::Cell::new(name).add_attribute(comfy_table::Attribute::Dim)),
    );
    for row in &table.rows {
        grid.add_row(row.iter().zip(&widths).map(|(cell, &width)| {
            let text = match cell.without_link() {
                Cell::Method(method) => short_method(method, width),
                _ => shortened(&printable(cell.text()), width).into_owned(),
            };
            match cell.tone() {
                "worse" => comfy_table::Cell::new(text).fg(comfy_table::Color::DarkRed),
                "better" => comfy_table::Cell::new(text).fg(comfy_table::Color::DarkGreen),
                _ => comfy_table::Cell::new(text),
            }
        }));
    }
    for (index, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        column.set_cell_alignment(if table.is_number(&index) {
            CellAlignment::Right
        } else {
            CellAlignment::Left
        });
    }
    grid
}
