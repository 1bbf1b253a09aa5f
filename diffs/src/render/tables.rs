//! The tables of a report, once for the terminal, Markdown and HTML.

use std::collections::{BTreeMap, BTreeSet};

use crate::cause::Cause;
use crate::cost::{self, CostReport};
use crate::report::{Changed, Ending, Subject, Which};
use crate::summary::Summary;
use crate::text::{counted, percent, shell_word, signed, signed_percent, thousands};
use crate::totals::{SideTotals, Totals};

#[derive(Clone)]
pub enum Cell {
    Text(String),
    /// Text that a JIT or a user chose, or code.
    Code(String),
    Method(String),
    Number(String),
    /// A number that is bad if it is positive.
    Change(String),
}

impl Cell {
    pub fn text(&self) -> &str {
        let (Cell::Text(text)
        | Cell::Code(text)
        | Cell::Method(text)
        | Cell::Number(text)
        | Cell::Change(text)) = self;
        text
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Cell::Number(_) | Cell::Change(_))
    }

    /// `worse`, `better` or nothing.
    pub fn tone(&self) -> &'static str {
        match self {
            Cell::Change(text) if text.starts_with('+') => "worse",
            Cell::Change(text) if text.starts_with('-') => "better",
            _ => "",
        }
    }
}

pub fn count(number: usize) -> Cell {
    Cell::Number(thousands(number as u64))
}

pub fn amount(number: u64) -> Cell {
    Cell::Number(thousands(number))
}

pub fn change(number: i64) -> Cell {
    Cell::Change(signed(number))
}

pub fn change_percent(percent: f64) -> Cell {
    Cell::Change(signed_percent(percent))
}

/// The columns that name a context.
fn context(subject: &Subject) -> [Cell; 2] {
    let target = if subject.target == Default::default() {
        String::new()
    } else {
        format!(" {}", subject.target)
    };
    [
        Cell::Method(subject.method.clone()),
        Cell::Code(format!("{}{target}", subject.id)),
    ]
}

pub struct Table {
    pub title: String,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
    /// How many rows were left out.
    pub more: usize,
    /// Lines under the table.
    pub notes: Vec<Cell>,
}

impl Table {
    pub fn new(
        title: impl Into<String>,
        columns: &[&'static str],
        rows: impl IntoIterator<Item = Vec<Cell>>,
        limit: usize,
    ) -> Self {
        let mut rows = rows.into_iter();
        let kept = rows.by_ref().take(limit).collect();
        Self {
            title: title.into(),
            columns: columns.to_vec(),
            rows: kept,
            more: rows.count(),
            notes: Vec::new(),
        }
    }

    pub fn remove_column(&mut self, name: &str) {
        if let Some(column) = self.columns.iter().position(|&other| other == name) {
            self.columns.remove(column);
            self.rows.iter_mut().for_each(|row| _ = row.remove(column));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.notes.is_empty()
    }

    pub fn is_number(&self, column: &usize) -> bool {
        self.rows
            .first()
            .is_some_and(|row| row[*column].is_number())
    }
}

/// A row for each collection, and one for their total if there are several.
pub fn per_collection(
    summary: &Summary,
    title: &str,
    columns: &[&'static str],
    cells: impl Fn(&Totals) -> Vec<Cell>,
) -> Table {
    let groups = summary.by_collection(|_| true);
    let mut rows: Vec<Vec<Cell>> = groups
        .iter()
        .map(|(name, totals)| [vec![Cell::Code(name.clone())], cells(totals)].concat())
        .collect();
    if rows.len() > 1 {
        rows.push([vec![Cell::Text("Total".to_owned())], cells(&summary.totals)].concat());
    }
    Table::new(
        title,
        &[&["Collection"], columns].concat(),
        rows,
        usize::MAX,
    )
}

pub fn code(summary: &Summary) -> Table {
    let columns = [
        "Compared",
        "Different",
        "Smaller",
        "Larger",
        "Base bytes",
        "Change",
        "%",
        "Perf score",
        "In diffs",
    ];
    per_collection(summary, "Code", &columns, |totals| {
        vec![
            count(totals.compared),
            count(totals.different),
            count(totals.smaller.0),
            count(totals.larger.0),
            amount(totals.bytes[0]),
            change(totals.byte_change()),
            change_percent(totals.byte_percent()),
            change_percent(totals.score_percent()),
            change_percent(totals.score_percent_in_diffs()),
        ]
    })
}

pub fn outcomes(summary: &Summary) -> Table {
    let row = |(which, side): (Which, &SideTotals)| {
        let counts = [
            side.contexts,
            side.ok,
            side.missed,
            side.declined,
            side.failed,
        ]
        .map(count);
        [
            &[Cell::Text(which.name().to_owned())],
            &counts[..],
            &[amount(side.pgo.offered), amount(side.pgo.mismatched)],
        ]
        .concat()
    };
    let columns = [
        "Side",
        "Contexts",
        "Ok",
        "Missed",
        "Declined",
        "Failed",
        "Profiles offered",
        "Mismatched",
    ];
    let mut table = Table::new(
        "Outcomes",
        &columns,
        Which::BOTH.into_iter().zip(&summary.sides).map(row),
        2,
    );
    let roots_only: Vec<_> = Which::BOTH
        .into_iter()
        .filter(|&which| summary.sides[which].pgo.roots_only)
        .map(Which::name)
        .collect();
    if !roots_only.is_empty() {
        let note = format!(
            "Profiles of {} are counted for root methods only: RyuJIT does not tell of inlinees'.",
            roots_only.join(" and ")
        );
        table.notes.push(Cell::Text(note));
    }
    table
}

pub fn causes(summary: &Summary, limit: usize) -> Table {
    let (renames, edits): (Vec<_>, Vec<_>) = summary
        .causes
        .iter()
        .partition(|group| *group.cause == Cause::Registers);
    let rows = edits.into_iter().map(|group| {
        let figures = [
            Cell::Code(group.cause.describe()),
            count(group.methods),
            count(group.contexts),
            change(group.byte_change),
        ];
        [&figures[..], &context(group.smallest.subject)].concat()
    });
    let mut table = Table::new(
        "Causes",
        &[
            "Edit",
            "Methods",
            "Contexts",
            "Bytes",
            "Smallest example",
            "Id",
        ],
        rows,
        limit,
    );
    table.notes.extend(renames.first().map(|group| {
        let (contexts, bytes) = (
            counted(group.contexts, "context"),
            signed(group.byte_change),
        );
        Cell::Text(format!(
            "Only registers are renamed in {contexts} ({bytes} bytes), such as {}.",
            group.smallest.subject.id
        ))
    }));
    table
}

/// The largest changes in each direction.
pub fn methods(summary: &Summary, title: &str, key: fn(&Changed) -> f64, limit: usize) -> Table {
    let (worse, better) = (summary.ranked(key), summary.ranked(|changed| -key(changed)));
    let rows = worse
        .iter()
        .take(limit)
        .chain(better.iter().take(limit).rev())
        .map(|(changed, alike)| {
            let figures = [
                change(changed.byte_change()),
                change_percent(changed.byte_percent()),
                change_percent(changed.score_percent()),
            ];
            let others = Cell::Number(if *alike > 1 {
                thousands(*alike as u64 - 1)
            } else {
                String::new()
            });
            [
                &figures[..],
                &context(changed.subject),
                &[Cell::Text(changed.subject.tier.clone()), others],
            ]
            .concat()
        });
    Table::new(
        title,
        &["Bytes", "%", "Perf score", "Method", "Id", "Tier", "Alike"],
        rows,
        usize::MAX,
    )
}

pub fn by_size(summary: &Summary, limit: usize) -> Table {
    methods(
        summary,
        "Largest changes in size",
        |changed| changed.byte_change() as f64,
        limit,
    )
}

pub fn by_score(summary: &Summary, limit: usize) -> Table {
    methods(
        summary,
        "Largest changes in perf score",
        |changed| changed.score_percent(),
        limit,
    )
}

/// Misses and declines.
pub fn left_out(summary: &Summary, limit: usize) -> Table {
    let all_bytes = summary
        .report
        .rows
        .iter()
        .filter_map(|row| row.sides.iter().find_map(Ending::measures));
    let all_bytes: f64 = all_bytes.map(|measures| f64::from(measures.bytes)).sum();
    let rows = summary.left_out.iter().filter_map(|group| {
        let (what, why) = match group.ending {
            Ending::Missed { call } => ("missed", call),
            Ending::Declined { reason } => ("declined", reason),
            _ => return None,
        };
        let share = Cell::Number(format!("{:.2}%", percent(group.bytes as f64, all_bytes)));
        let figures = [
            Cell::Text(format!("{} {what}", group.side.name())),
            Cell::Code(why.clone()),
            count(group.contexts),
            share,
        ];
        Some([&figures[..], &context(group.smallest)].concat())
    });
    Table::new(
        "Not compared",
        &[
            "Outcome",
            "Cause",
            "Contexts",
            "Base bytes",
            "Smallest example",
            "Id",
        ],
        rows,
        limit,
    )
}

pub fn failures(summary: &Summary, limit: usize) -> Table {
    let groups = summary
        .left_out
        .iter()
        .filter_map(|group| match group.ending {
            Ending::Failed { cause, detail } => Some((group, cause, detail)),
            _ => None,
        });
    let rows = groups.clone().map(|(group, cause, _)| {
        [
            &[
                Cell::Text(format!("{} {}", group.side.name(), cause.name())),
                count(group.contexts),
            ],
            &context(group.smallest)[..],
        ]
        .concat()
    });
    let mut table = Table::new(
        "Failures",
        &["Outcome", "Contexts", "Smallest example", "Id"],
        rows,
        limit,
    );
    for (group, _, detail) in groups.take(limit) {
        table
            .notes
            .push(Cell::Code(format!("{}: {detail}", group.smallest.id)));
        let origin = &summary.report.run.sides[group.side];
        table.notes.extend(
            reproduction(group.smallest, &origin.name)
                .into_iter()
                .filter(|_| origin.is_jit)
                .map(Cell::Code),
        );
    }
    table
}

/// Commands that copy one context to a file of its own and compile it again: plainly, and in a
/// debugger.
pub fn reproduction(subject: &Subject, jit: &str) -> [String; 2] {
    let source = shell_word(&subject.collection);
    let target = if subject.target == Default::default() {
        String::new()
    } else {
        format!(" --target {}", subject.target)
    };
    let file = format!("repro-{}.spmi", subject.id);
    let (id, jit, file) = (shell_word(&subject.id), shell_word(jit), shell_word(&file));
    [
        format!(
            "spmi extract -c {source} --id {id} --jit {jit}{target} -o {file} && spmi replay {jit} -c {file}{target}"
        ),
        format!("gdb --args spmi show {id} -c {file} --jit {jit}{target}"),
    ]
}

pub fn mismatch_reasons(summary: &Summary, limit: usize) -> Table {
    let mut reasons: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    for (row, which) in summary
        .report
        .rows
        .iter()
        .flat_map(|row| Which::BOTH.map(|which| (row, which)))
    {
        for reason in row.sides[which]
            .measures()
            .iter()
            .flat_map(|measures| &measures.pgo.reasons)
        {
            reasons.entry(reason).or_default()[which] += 1;
        }
    }
    let mut reasons: Vec<_> = reasons.into_iter().collect();
    reasons.sort_by_key(|(_, [base, diff])| std::cmp::Reverse(base + diff));
    let rows = reasons.into_iter().map(|(reason, [base, diff])| {
        vec![Cell::Code(reason.to_owned()), count(base), count(diff)]
    });
    Table::new("PGO mismatches", &["Reason", "Base", "Diff"], rows, limit)
}

pub fn newly_mismatched(summary: &Summary, limit: usize) -> Table {
    let rows = summary
        .report
        .rows
        .iter()
        .filter(|row| row.new_mismatches() > 0);
    let rows = rows.map(|row| {
        [
            &[change(row.new_mismatches().into())],
            &context(&row.subject)[..],
        ]
        .concat()
    });
    Table::new(
        "Newly mismatched",
        &["Profiles", "Method", "Id"],
        rows,
        limit,
    )
}

pub fn metrics(summary: &Summary, limit: usize) -> Table {
    let [base, diff] = &summary.report.metrics;
    let rows = base.iter().filter_map(|(name, &base)| {
        let moved = diff.get(name)?.wrapping_sub(base);
        let figures = [
            change(moved),
            change_percent(percent(moved as f64, base as f64)),
        ]
        .map(|cell| Cell::Number(cell.text().to_owned()));
        (moved != 0).then(|| {
            [
                &[
                    Cell::Code(name.clone()),
                    Cell::Number(signed(base).replace('+', "")),
                ],
                &figures[..],
            ]
            .concat()
        })
    });
    Table::new(
        "What the JITs counted",
        &["Metric", "Base", "Change", "%"],
        rows,
        limit,
    )
}

pub fn unmatched(summary: &Summary, limit: usize) -> [Table; 2] {
    Which::BOTH.map(|which| {
        let methods = &summary.report.unmatched[which];
        let title = format!(
            "{} {}",
            counted(methods.len(), "method"),
            ["removed", "added"][which]
        );
        Table::new(
            title,
            &["Method"],
            methods
                .iter()
                .map(|method| vec![Cell::Method(method.clone())]),
            limit,
        )
    })
}

pub fn gates(summary: &Summary, limit: usize) -> Vec<Table> {
    let table = |gate: &crate::gates::Tripped| {
        let rows = gate
            .methods
            .iter()
            .map(|(subject, part)| [&[Cell::Code(part.clone())], &context(subject)[..]].concat());
        Table::new(
            format!("Gate {} tripped: {}", gate.name, gate.finding),
            &["Part", "Method", "Id"],
            rows,
            limit,
        )
    };
    summary.tripped.iter().map(table).collect()
}

pub fn cost(report: &CostReport, limit: usize) -> [Table; 2] {
    let groups: BTreeSet<_> = report
        .rows
        .iter()
        .map(|row| {
            (
                &row.subject.collection,
                row.subject.target,
                row.subject.is_optimised(),
            )
        })
        .collect();
    let rows = groups.into_iter().map(|group| {
        let rows: Vec<_> = report
            .rows
            .iter()
            .filter(|r| {
                (
                    &r.subject.collection,
                    r.subject.target,
                    r.subject.is_optimised(),
                ) == group
            })
            .collect();
        let total = cost::total(rows.iter().copied());
        let name = Cell::Code(format!("{} {}", rows[0].subject.collection_name(), group.1));
        let kind = Cell::Text(if group.2 { "FullOpts" } else { "MinOpts" }.to_owned());
        vec![
            name,
            kind,
            count(rows.len()),
            amount(total[0]),
            amount(total[1]),
            change_percent(cost::change_percent(total)),
        ]
    });
    let columns = [
        "Collection",
        "Kind",
        "Contexts",
        "Base instructions",
        "Diff instructions",
        "Change",
    ];
    let mut totals = Table::new(report.headline(), &columns, rows, usize::MAX);
    let left_out = format!(
        "A side did not compile {} of the sample.",
        counted(report.left_out, "more context")
    );
    totals
        .notes
        .extend((report.left_out > 0).then_some(Cell::Text(left_out)));

    let rows = report.moved().into_iter().map(|row| {
        [
            &[change(row.change()), change_percent(row.percent())],
            &context(&row.subject)[..],
        ]
        .concat()
    });
    [
        totals,
        Table::new(
            "Largest changes in compile cost",
            &["Instructions", "%", "Method", "Id"],
            rows,
            limit,
        ),
    ]
}

/// What needs attention, other than the code itself.
pub fn findings(summary: &Summary, limit: usize) -> Vec<Table> {
    let mut tables = vec![
        outcomes(summary),
        left_out(summary, limit),
        mismatch_reasons(summary, limit),
    ];
    if !summary
        .tripped
        .iter()
        .any(|gate| gate.name == "new_pgo_mismatches")
    {
        tables.push(newly_mismatched(summary, limit));
    }
    tables.extend(unmatched(summary, limit));
    tables.extend(
        summary
            .report
            .cost
            .iter()
            .flat_map(|report| cost(report, limit)),
    );
    tables.push(failures(summary, limit));
    tables
}
