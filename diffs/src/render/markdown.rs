//! `summary.md`, in the shape that .NET's contributors paste into pull requests.
//!
//! Sections are taken in order of importance for as long as they fit GitHub's limit on a comment.

use std::fmt::Write;

use super::tables::{self, Cell, Table, amount, change, change_percent, count};
use crate::coverage::CURE;
use crate::report::Changed;
use crate::subject::Which;
use crate::summary::Summary;
use crate::text::{printable, shortened, signed, thousands};

/// GitHub counts characters. There are never more of those than bytes.
pub const LIMIT: usize = 65_536;
const CUT: &str = "Some sections did not fit here: see report.html.\n";
const ROWS: usize = 10;
const LONGEST_NAME: usize = 240;
const LONGEST_NOTE: usize = 1000;
const EXAMPLE_LINES: usize = 120;

pub fn render(summary: &Summary) -> String {
    // Each section with its priority: lower ones are kept first.
    let mut sections = vec![(0, opening(summary))];
    let open = tables::open_regressions(summary, ROWS);
    sections.extend(open.iter().map(|table| (1, titled(table))));
    sections.extend(
        tables::gates(summary, ROWS)
            .iter()
            .map(|gate| (1, titled(gate))),
    );
    let leading = [tables::by_time(summary, 5)].into_iter();
    let leading = leading.chain(tables::source_changes(summary, 2 * ROWS));
    sections.extend(leading.map(|table| (2, titled(&table))));
    let kinds = [
        ("Overall", None),
        ("MinOpts", Some(false)),
        ("FullOpts", Some(true)),
    ];
    sections.extend(kinds.map(|(title, optimised)| (2, sizes(summary, title, optimised))));
    let findings = [
        tables::tiers(summary),
        tables::causes(summary, ROWS),
        tables::by_size(summary, 5),
        tables::by_score(summary, 5),
        tables::metrics(summary, 2 * ROWS),
    ];
    sections.extend(
        findings
            .iter()
            .chain(&tables::attention(summary, ROWS))
            .map(|table| (3, folded_table(table))),
    );
    let examples = examples(summary);
    if !examples.is_empty() {
        sections.push((
            0,
            "<details>\n<summary>Example diffs</summary>\n\n".to_owned(),
        ));
        sections.extend(examples.into_iter().map(|changed| (5, example(changed))));
        sections.push((0, "</details>\n\n".to_owned()));
    }
    sections.push((4, details(summary)));

    let mut room = LIMIT - CUT.len();
    let mut by_priority: Vec<&mut (u8, String)> = sections.iter_mut().collect();
    by_priority.sort_by_key(|(priority, _)| *priority);
    let mut is_cut = false;
    for (_, text) in by_priority {
        match room.checked_sub(text.len()) {
            Some(left) => room = left,
            None => (*text, is_cut) = (String::new(), true),
        }
    }
    sections
        .into_iter()
        .map(|(_, text)| text)
        .collect::<String>()
        + if is_cut { CUT } else { "" }
}

/// Text that means the same in Markdown, in a table's cell and inside an HTML tag.
fn escaped(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
    let escape = |(index, &c): (usize, &char)| match c {
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '_' if is_word(index.wrapping_sub(1)) && is_word(index + 1) => c.to_string(),
        // Brackets make a link only with a target after them.
        ']' if characters.get(index + 1) != Some(&'(') => c.to_string(),
        '|' | '*' | '_' | '`' | ']' | '\\' | '~' | '$' => format!("&#{};", u32::from(c)),
        _ => c.to_string(),
    };
    characters.iter().enumerate().map(escape).collect()
}

/// Inside `<code>`, GitHub also leaves `@name` and `#1` alone.
fn code(text: &str, width: usize) -> String {
    format!("<code>{}</code>", escaped(&shortened(text, width)))
}

fn cell(cell: &Cell, width: usize) -> String {
    match (cell.without_link(), cell.tone()) {
        (Cell::Code(text) | Cell::Method(text), _) => code(text, width),
        (_, "worse") => format!("<span style=\"color:red\">{}</span>", cell.text()),
        (_, "better") => format!("<span style=\"color:green\">{}</span>", cell.text()),
        _ => escaped(&shortened(cell.text(), width)),
    }
}

fn grid(table: &Table) -> String {
    let mut out = String::new();
    if !table.rows.is_empty() {
        let rules: Vec<_> = (0..table.columns.len())
            .map(|column| {
                if table.is_number(&column) {
                    "--:"
                } else {
                    "---"
                }
            })
            .collect();
        writeln!(out, "|{}|\n|{}|", table.columns.join("|"), rules.join("|")).expect("a string");
        for row in &table.rows {
            writeln!(
                out,
                "|{}|",
                row.iter()
                    .map(|c| cell(c, LONGEST_NAME))
                    .collect::<Vec<_>>()
                    .join("|")
            )
            .expect("a string");
        }
        out.push('\n');
    }
    if table.more > 0 {
        write!(out, "and {} more\n\n", thousands(table.more as u64)).expect("a string");
    }
    table
        .notes
        .iter()
        .for_each(|note| write!(out, "{}\n\n", cell(note, LONGEST_NOTE)).expect("a string"));
    out
}

pub(super) fn titled(table: &Table) -> String {
    if table.is_empty() {
        String::new()
    } else {
        format!("#### {}\n\n{}", escaped(&table.title), grid(table))
    }
}

fn folded(title: &str, body: &str) -> String {
    format!("<details>\n<summary>{title}</summary>\n\n{body}</details>\n\n")
}

fn folded_table(table: &Table) -> String {
    if table.is_empty() {
        String::new()
    } else {
        folded(&escaped(&table.title), &grid(table))
    }
}

/// A report's first lines: what it comes to, how much was not compared, and the cure.
pub(super) fn headline(text: &str, summary: &Summary) -> String {
    let mut out = format!("**{}**\n\n", escaped(text));
    if let Some(sentence) = summary.coverage.describe() {
        out += &format!("{}\n\n", escaped(&sentence));
    }
    if let Some(command) = summary.coverage.cure() {
        out += &format!("{CURE} {}\n\n", code(&command, LONGEST_NOTE));
    }
    out
}

pub(super) fn sides(summary: &Summary) -> String {
    let sides = summary.report.run.sides.each_ref();
    let [base, diff] = sides.map(|side| code(&side.name, LONGEST_NOTE));
    format!("Base: {base}<br>\nDiff: {diff}\n\n")
}

fn opening(summary: &Summary) -> String {
    let report = summary.report;
    let totals = &summary.totals;
    let optimised = report
        .rows
        .iter()
        .filter(|row| row.compared().is_some() && row.subject.is_optimised())
        .count();
    let [all, minimal, full] = [totals.compared, totals.compared - optimised, optimised]
        .map(|count| thousands(count as u64));
    let mut out = headline(&summary.headline(), summary);
    out += &format!("Diffs are based on {all} contexts ({minimal} MinOpts, {full} FullOpts).\n\n");
    if totals.missed != [0, 0] {
        let share = |which: Which| {
            let percent = crate::text::percent(totals.missed[which] as f64, totals.contexts as f64);
            format!(
                "{}: {} ({percent:.2}%)",
                which.name(),
                thousands(totals.missed[which] as u64)
            )
        };
        write!(
            out,
            "MISSED contexts: {}, {}\n\n",
            share(Which::Base),
            share(Which::Diff)
        )
        .expect("a string");
    }
    out += &sides(summary);
    report.run.notes.iter().take(ROWS).for_each(|note| {
        write!(out, "> {}\n\n", escaped(&shortened(note, LONGEST_NOTE))).expect("a string")
    });
    out
}

fn sizes(summary: &Summary, title: &str, optimised: Option<bool>) -> String {
    let mut groups = summary
        .by_collection(|subject| optimised.is_none_or(|wanted| subject.is_optimised() == wanted));
    groups.retain(|(_, totals)| totals.different > 0);
    let net: i64 = groups.iter().map(|(_, totals)| totals.byte_change()).sum();
    let rows = groups.into_iter().map(|(name, totals)| {
        vec![
            Cell::Code(name),
            amount(totals.bytes[0]),
            change(totals.byte_change()),
            change_percent(totals.score_percent_in_diffs()),
        ]
    });
    let table = Table::new(
        title,
        &[
            "Collection",
            "Base size (bytes)",
            "Diff size (bytes)",
            "PerfScore in Diffs",
        ],
        rows,
        100,
    );
    if table.is_empty() {
        String::new()
    } else {
        folded(&format!("{title} ({} bytes)", signed(net)), &grid(&table))
    }
}

/// The smallest example of the main causes, then the best and worst small changes.
fn examples<'a>(summary: &Summary<'a>) -> Vec<Changed<'a>> {
    let mut examples: Vec<Changed> = summary
        .causes
        .iter()
        .take(5)
        .map(|group| group.smallest)
        .collect();
    for sign in [-1.0, 1.0] {
        let small = summary.ranked(|changed| {
            if changed.byte_change().abs() < 50 {
                sign * changed.byte_percent()
            } else {
                0.0
            }
        });
        for (changed, _) in small.into_iter().take(3) {
            if examples
                .iter()
                .all(|shown| shown.subject.method != changed.subject.method)
            {
                examples.push(changed);
            }
        }
    }
    examples
}

fn example(changed: Changed) -> String {
    let inlining = changed
        .difference
        .inlining
        .iter()
        .take(ROWS)
        .map(|change| format!(" ; {}", change.describe()));
    let unified = changed.difference.patch.unified();
    let mut lines = inlining.chain(unified.lines().map(str::to_owned));
    let mut body: String = lines
        .by_ref()
        .take(EXAMPLE_LINES)
        .map(|line| format!("{}\n", shortened(&printable(&line), LONGEST_NAME)))
        .collect();
    if let more @ 1.. = lines.count() {
        writeln!(body, " ; {more} more lines").expect("a string");
    }
    let fence = "`".repeat(
        body.split(|c| c != '`')
            .map(str::len)
            .max()
            .unwrap_or(0)
            .max(2)
            + 1,
    );
    folded(
        &code(&changed.heading(), LONGEST_NAME),
        &format!("{fence}diff\n{body}{fence}\n\n"),
    )
}

fn details(summary: &Summary) -> String {
    let columns = [
        "Contexts with diffs",
        "Improvements",
        "Regressions",
        "Same size",
        "Improvements (bytes)",
        "Regressions (bytes)",
    ];
    let size = tables::per_collection(
        summary,
        "Size improvements/regressions per collection",
        &columns,
        |t| {
            let counts = [
                t.different,
                t.smaller.0,
                t.larger.0,
                t.different - t.smaller.0 - t.larger.0,
            ]
            .map(count);
            [&counts[..], &[change(t.smaller.1), change(t.larger.1)]].concat()
        },
    );
    let columns = [
        "Contexts with diffs",
        "Improvements",
        "Regressions",
        "Same PerfScore",
        "PerfScore in Diffs",
        "PerfScore Overall",
    ];
    let score = tables::per_collection(
        summary,
        "PerfScore improvements/regressions per collection",
        &columns,
        |t| {
            let counts = [
                t.different,
                t.faster,
                t.slower,
                t.different - t.faster - t.slower,
            ]
            .map(count);
            [
                &counts[..],
                &[t.score_percent_in_diffs(), t.score_percent()].map(change_percent),
            ]
            .concat()
        },
    );
    let columns = [
        "Contexts",
        "Diffed contexts",
        "Missed, base",
        "Missed, diff",
    ];
    let contexts = tables::per_collection(summary, "Context information", &columns, |t| {
        [t.contexts, t.compared, t.missed[0], t.missed[1]]
            .map(count)
            .into()
    });
    if summary.totals.different == 0 {
        return folded("Details", &titled(&contexts));
    }
    let [base, diff] = summary.totals.bytes;
    let analyze = format!(
        "jit-analyze -r --base base --diff diff --override-total-base-metric {base} --override-total-diff-metric {diff}"
    );
    let about = format!(
        "PerfScore here is spmi's estimate from the machine code. For jit-analyze's view of the listings:\n\n    {analyze}\n\n"
    );
    folded(
        "Details",
        &([size, score, contexts]
            .iter()
            .map(titled)
            .collect::<String>()
            + &about),
    )
}
