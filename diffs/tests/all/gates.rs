//! Verdicts, gates, joined shards and the history.

use jit_ee::output::{Metadata, Outcome};
use spmi_diffs::cost::{CostReport, CostRow};
use spmi_diffs::gates::Gates;
use spmi_diffs::history::{Entry, History};
use spmi_diffs::render::json::{self, Json};
use spmi_diffs::render::markdown;
use spmi_diffs::render::trend::Trend;
use spmi_diffs::{Compared, Report, Summary};

use crate::fixtures::*;

fn declined() -> Outcome {
    Outcome::Declined {
        reason: "varargs".to_owned(),
    }
}

fn mismatching(count: i64) -> Outcome {
    let mut compiled = x64("c3");
    compiled.metadata = [("PgoOffered", 2), ("PgoMismatched", count), ("Spills", 3)]
        .map(|(key, n)| (key.to_owned(), Metadata::Number(n)))
        .into();
    ok(compiled)
}

fn strict() -> Gates {
    let percent = Some(0.0);
    let count = Some(0);
    Gates {
        code_size_percent: percent,
        perf_score_percent: percent,
        compile_cost_percent: percent,
        new_pgo_mismatches: count,
        newly_declined: count,
        missed_percent: percent,
        ..Gates::default()
    }
}

/// The verdict, and each tripped gate with its methods, for one changed method beside one that is
/// not.
fn judge(base: Outcome, diff: Outcome) -> (&'static str, Vec<String>) {
    let report = report([
        row("A:Same()", sized(99), sized(99)),
        row("A:Changed()", base, diff),
    ]);
    let summary = Summary::new(&report, &strict());
    let gates = summary.gates.tripped.iter().flat_map(|gate| {
        gate.methods
            .iter()
            .map(|(s, _)| format!("{} {}", gate.name, s.method))
    });
    (summary.verdict.name(), gates.collect())
}

#[test]
fn each_gate_names_the_methods() {
    let blaming = |gates: &[&str]| {
        gates
            .iter()
            .map(|gate| format!("{gate} A:Changed()"))
            .collect::<Vec<_>>()
    };
    assert_eq!(judge(sized(9), sized(9)), ("unchanged", vec![]));
    assert_eq!(judge(sized(9), sized(5)), ("improved", vec![]));
    assert_eq!(judge(declined(), sized(5)), ("improved", vec![]));
    assert_eq!(
        judge(sized(5), sized(9)),
        (
            "regressed",
            blaming(&["code_size_percent", "perf_score_percent"])
        )
    );
    assert_eq!(
        judge(sized(9), ok(x64("f7f1 c3"))),
        ("mixed", blaming(&["perf_score_percent"]))
    );
    assert_eq!(
        judge(sized(9), declined()),
        ("regressed", blaming(&["newly_declined"]))
    );
    assert_eq!(judge(declined(), declined()), ("unchanged", vec![]));
    assert_eq!(
        judge(mismatching(1), mismatching(2)),
        ("regressed", blaming(&["new_pgo_mismatches"]))
    );
    assert_eq!(
        judge(sized(9), missed()),
        ("inconclusive", blaming(&["missed_percent"]))
    );
}

#[test]
fn a_gain_on_one_target_does_not_hide_a_loss_on_the_other() {
    let report = report([
        row("A:X()", sized(99), sized(9)),
        row("A:Y()", ok(arm64(&[0; 2])), ok(arm64(&[0; 3]))),
    ]);
    let gates = Gates {
        code_size_percent: Some(1.0),
        ..Gates::default()
    };
    let tripped = Summary::new(&report, &gates).gates.tripped;
    assert_eq!(
        tripped[0].finding,
        "code size +50.00% on arm64, over the limit of 1%"
    );
}

#[test]
fn compile_cost_trips_only_past_its_limit() {
    let mut report = report([row("A:X()", sized(9), sized(9))]);
    let rows = vec![CostRow {
        subject: report.rows[0].subject.clone(),
        instructions: [1000, 1020],
    }];
    report.cost = Some(CostReport {
        rows,
        ..CostReport::default()
    });
    let trips = |limit| {
        let gates = Gates {
            compile_cost_percent: Some(limit),
            ..Gates::default()
        };
        Summary::new(&report, &gates).gates.tripped.len()
    };
    assert_eq!((trips(1.0), trips(3.0)), (1, 0));
}

#[test]
fn totals_cover_only_what_both_sides_compiled() {
    let report = report([
        row("A:X()", mismatching(0), mismatching(1)),
        row("A:Y()", mismatching(1), missed()),
    ]);
    let json = serde_json::to_value(Json::new(&Summary::new(&report, &Gates::default())).unwrap())
        .unwrap();
    assert_eq!(
        (
            &json["compared"],
            &json["base"]["ok"],
            &json["base"]["code_bytes"]
        ),
        (&1.into(), &2.into(), &1.into())
    );
    assert_eq!(json["base"]["metrics"], serde_json::json!({ "Spills": 3 }));
    assert_eq!(json["newly_mismatched"][0]["method"], "A:X()");
}

fn numbered(n: usize) -> Compared {
    row(
        &format!("A:M{n}()"),
        sized(5 + n),
        if n.is_multiple_of(7) {
            missed()
        } else {
            sized(5 + n + n % 3)
        },
    )
}

/// A shard's report, after a trip through its JSON file.
fn shard(index: u32) -> (String, Report) {
    let mut report = report(
        (0..30)
            .filter(|n| n % 3 + 1 == index as usize)
            .map(numbered),
    );
    report.run.shard = Some((index, 3));
    let text =
        serde_json::to_string(&Json::new(&Summary::new(&report, &Gates::default())).unwrap())
            .unwrap();
    (format!("{index}.json"), json::read(&text).unwrap())
}

#[test]
fn shards_join_into_the_whole() {
    assert_eq!(
        Report::join([3, 1, 2].map(shard).into()).unwrap(),
        report((0..30).map(numbered))
    );
}

#[test]
fn shards_that_do_not_make_a_whole_are_refused() {
    let error = |parts: Vec<_>| Report::join(parts).unwrap_err().to_string();
    assert_eq!(
        error([1, 3].map(shard).into()),
        "the result of shard 2/3 is missing"
    );
    assert!(error([1, 2, 3, 3].map(shard).into()).contains("given twice"));
    let mut parts = [1, 2, 3].map(shard);
    parts[2].1.run.sides[1].fingerprint = "other".to_owned();
    assert!(error(parts.into()).starts_with("1.json and 3.json have another diff side"));
}

#[test]
fn the_summary_fits_a_github_comment() {
    let name = |n: usize| format!("N{n}:{}()", "<|`".repeat(2000));
    let noisy = |n: usize| {
        let lines = 200 + n;
        let calls = (0..lines).fold(x64(&"ff1500000000".repeat(lines)), |code, line| {
            relocated(
                code,
                line as u32 * 6 + 2,
                jit_ee::output::RelocTarget::External(9),
            )
        });
        row(
            &name(n),
            ok(x64(["ffc0", "f7d8", "f7d0", "f7f1"][n % 4])),
            ok(named(calls, 9, &name(n))),
        )
    };
    let report = report((0..40).map(noisy));
    let text = markdown::render(&Summary::new(&report, &strict()));
    assert!(
        (30_000..=65_536).contains(&text.chars().count()),
        "{}",
        text.len()
    );
    assert_eq!(
        text.matches("<details>").count(),
        text.matches("</details>").count()
    );
    assert!(text.starts_with("**regressed") && text.ends_with("see report.html.\n"));
}

#[test]
fn the_history_tells_rerecording_from_the_jit() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("history.db");
    for (jits, rows) in [
        (["a", "b"], vec![(11, 21)]),
        (["b", "c"], vec![(21, 31), (51, 51)]),
        (["x", "y"], vec![(5, 5)]),
    ] {
        let mut report = report(
            rows.iter()
                .enumerate()
                .map(|(n, &(base, diff))| row(&n.to_string(), sized(base), sized(diff))),
        );
        report
            .run
            .sides
            .iter_mut()
            .zip(jits)
            .for_each(|(side, jit)| side.fingerprint = jit.to_owned());
        History::open(&path)
            .unwrap()
            .append(&Entry::new(&Summary::new(&report, &strict()), "<label>"))
            .unwrap();
    }
    let entries = History::open(&path).unwrap().entries().unwrap();
    let moved = entries[1].rerecording(&entries[0]).unwrap();
    assert_eq!(
        (moved.bytes, moved.contexts, entries[1].bytes),
        (51, 1, [72, 82])
    );
    assert_eq!(entries[2].rerecording(&entries[1]), None);
    let page = Trend {
        entries: &entries,
        open: &[],
        accepted: &[],
        pages: Default::default(),
    };
    let page = page.render().unwrap();
    assert!(page.contains("unchanged: no differences in 1 context") && !page.contains("<label>"));
}

#[test]
fn another_database_is_not_taken_for_a_history() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("other.db");
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch("CREATE TABLE precious (x)")
        .unwrap();
    let before = std::fs::read(&path).unwrap();
    assert!(
        format!("{:#}", History::open(&path).err().unwrap())
            .ends_with("it is another kind of database")
    );
    assert_eq!(std::fs::read(&path).unwrap(), before);
}
