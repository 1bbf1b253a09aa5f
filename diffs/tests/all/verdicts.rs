//! What a report may say when part of the run was not compared.

use jit_ee::output::{InlineDecision, Outcome};
use jit_ee::{InlineResult, MethodHandle};
use spmi_diffs::gates::Gates;
use spmi_diffs::render::json::Json;
use spmi_diffs::render::{markdown, page, terminal};
use spmi_diffs::{Compared, Origin, Report, Summary};

use crate::fixtures::*;

type Sides = fn() -> (Outcome, Outcome);

const SAME: Sides = || (sized(101), sized(101));
const SMALLER: Sides = || (sized(101), sized(91));
const LARGER: Sides = || (sized(101), sized(111));
const MISSED: Sides = || (sized(101), missed());
const MISSED_AND_HUGE: Sides = || (sized(9001), missed());
const MISSED_TWICE: Sides = || (missed(), missed());
const MARKED: Sides = || {
    let mut compiled = sized(101).compiled().unwrap().clone();
    compiled.inherited_marks = true;
    (sized(101), ok(compiled))
};
const NEWLY_INLINED: Sides = || {
    let deciding = |bytes, result| {
        let mut compiled = sized(bytes).compiled().unwrap().clone();
        compiled.inlining.push(InlineDecision {
            inliner: MethodHandle(1),
            inlinee: MethodHandle(2),
            result,
            reason: "size".to_owned(),
        });
        ok(compiled)
    };
    (
        deciding(101, InlineResult::FAIL),
        deciding(91, InlineResult::PASS),
    )
};

/// A report on two JITs, with this many contexts of each kind.
fn run(kinds: &[(usize, Sides)]) -> Report {
    let sides = kinds
        .iter()
        .flat_map(|&(count, sides)| (0..count).map(move |_| sides()));
    let rows = sides
        .enumerate()
        .map(|(number, (base, diff))| -> Compared { row(&format!("A:M{number}()"), base, diff) });
    let mut report = report(rows);
    report.run.sides = ["base.so", "diff.so"].map(|name| Origin {
        name: name.to_owned(),
        fingerprint: name.to_owned(),
        is_jit: true,
    });
    report
}

fn verdict(report: &Report) -> &'static str {
    Summary::new(report, &Gates::default()).verdict.name()
}

#[test]
fn a_verdict_stands_only_if_what_is_hidden_could_not_change_it() {
    let cases: &[(&[(usize, Sides)], &str)] = &[
        (&[(500, SAME)], "unchanged"),
        (&[(500, SAME), (1, MISSED)], "inconclusive"),
        (&[(500, SAME), (1, MISSED_TWICE)], "inconclusive"),
        (&[(9, MISSED)], "inconclusive"),
        (&[(500, SAME), (1, SMALLER), (5, MISSED)], "inconclusive"),
        (&[(500, SAME), (1, LARGER), (5, MISSED)], "inconclusive"),
        (&[(500, SAME), (50, SMALLER), (3, MISSED)], "improved"),
        (&[(500, SAME), (50, LARGER), (3, MISSED)], "regressed"),
        (&[(50, SMALLER), (1, MISSED_AND_HUGE)], "inconclusive"),
        // The missed code could vanish, and the rest would still have grown by more.
        (&[(1, || (sized(9), sized(999))), (5, MISSED)], "regressed"),
        (&[(500, SAME), (1, MARKED)], "inconclusive"),
        (&[(200, MARKED), (10, SMALLER)], "improved"),
        (
            &[(200, MARKED), (10, SMALLER), (1, NEWLY_INLINED)],
            "inconclusive",
        ),
    ];
    for (number, (kinds, expected)) in cases.iter().enumerate() {
        assert_eq!(verdict(&run(kinds)), *expected, "case {number}");
    }
}

#[test]
fn damage_hides_as_much_as_a_miss() {
    let mut report = run(&[(500, SAME)]);
    report.damaged = 1;
    assert_eq!(verdict(&report), "inconclusive");
}

#[test]
fn one_jit_twice_is_unchanged_unless_nothing_was_compared() {
    let twice = |kinds| {
        let mut report = run(kinds);
        report.run.sides[1] = report.run.sides[0].clone();
        verdict(&report)
    };
    assert_eq!(
        twice(&[(5, SAME), (5, MARKED), (5, MISSED_TWICE)]),
        "unchanged"
    );
    assert_eq!(twice(&[(5, MISSED_TWICE)]), "inconclusive");
}

#[test]
fn no_gate_passes_on_a_run_that_could_hide_a_breach() {
    // The differences alone would make this run an improvement, by 0.2% in size.
    let mut report = run(&[(980, SAME), (20, SMALLER), (4, MISSED)]);
    for row in &mut report.rows {
        row.subject.tier = "Tier1".to_owned();
    }
    assert_eq!(verdict(&report), "improved");
    type Set = fn(&mut Gates, u32);
    let gates: [(Set, u32); 5] = [
        (
            |gates, limit| gates.code_size_percent = Some(limit.into()),
            1,
        ),
        (
            |gates, limit| gates.perf_score_percent = Some(limit.into()),
            1,
        ),
        (
            |gates, limit| gates.compile_cost_percent = Some(limit.into()),
            1,
        ),
        (|gates, limit| gates.new_pgo_mismatches = Some(limit), 4),
        (|gates, limit| gates.newly_declined = Some(limit), 4),
    ];
    for (set, wide_enough) in gates {
        let with_limit = |limit| {
            let mut gates = Gates::default();
            set(&mut gates, limit);
            let summary = Summary::new(&report, &gates);
            assert!(summary.gates.tripped.is_empty());
            (summary.verdict.name(), summary.gates.undecided.len())
        };
        assert_eq!(with_limit(0), ("inconclusive", 1));
        assert_eq!(with_limit(wide_enough), ("improved", 0));
    }
}

#[test]
fn every_form_opens_with_what_was_not_compared_and_the_cure() {
    // Where neither side has code, the size of the live code counts: 303 bytes in these fixtures.
    let report = run(&[(1, SAME), (1, MISSED_TWICE)]);
    let summary = Summary::new(&report, &Gates::default());
    let gap = "Not compared: 1 of 2 contexts (50.00%), with 303 of 404 base bytes (75.00%)";
    let cure = "spmi asmdiffs base.so diff.so -c app.spmi --fill -- COMMAND";
    let style = terminal::Style {
        colour: false,
        width: 100,
        examples: 1,
        example_lines: 10,
    };
    let page = page::comparison::render(&summary).unwrap();
    let forms = [
        terminal::render(&summary, style),
        markdown::render(&summary),
        page.split_once("<body>").unwrap().1.to_owned(),
    ];
    for form in forms {
        let opening = form.lines().take(5).collect::<String>();
        assert!(opening.contains(gap) && opening.contains(cure), "{opening}");
        assert_eq!(form.matches(" 0.00%").count(), 0, "{form}");
    }
    let json = serde_json::to_value(Json::new(&summary).unwrap()).unwrap();
    assert_eq!(json["not_compared"]["contexts"], 1);
    assert_eq!(json["not_compared"]["base_bytes"], 303);
    assert_eq!(json["not_compared"]["cure"], cure);
}
