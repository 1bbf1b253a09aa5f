//! What the history remembers, over nights of made-up JITs.

use jit_ee::output::Outcome;
use spmi_diffs::gates::Gates;
use spmi_diffs::history::{Acceptance, History, Policy, Retention};
use spmi_diffs::regression::{Kind, OpenRegression};
use spmi_diffs::render::page;
use spmi_diffs::render::trend::Trend;
use tempfile::TempDir;

use crate::fixtures::*;

/// The sizes that a JIT gives to the methods A, B and C. It declines one of size 0.
type Jit = [usize; 3];

/// 2,000 bytes in all, so that one byte is 0.05%.
const GOOD: Jit = [100, 100, 1800];
const BAD: Jit = [140, 120, 1800];

pub struct Nights {
    pub folder: TempDir,
    gates: Gates,
    accepted: Vec<Acceptance>,
    retention: Retention,
    /// What tonight's recording adds to each method, on both sides. `None` leaves the method out.
    recording: [Option<usize>; 3],
    /// Whether each build has a fingerprint of its own.
    rebuilds: bool,
    count: usize,
    pub open: Vec<OpenRegression>,
}

impl Nights {
    pub fn new() -> Nights {
        Nights {
            folder: tempfile::tempdir().unwrap(),
            gates: Gates {
                code_size_percent: Some(0.1),
                newly_declined: Some(0),
                ..Gates::default()
            },
            accepted: Vec::new(),
            retention: Retention::default(),
            recording: [Some(0); 3],
            rebuilds: false,
            count: 0,
            open: Vec::new(),
        }
    }

    fn history(&self) -> History {
        History::open(&self.folder.path().join("history.db")).unwrap()
    }

    /// Runs the night `nN`. Returns `SINCE METHODS` for each open regression, with commas between.
    pub fn run(&mut self, base: Jit, diff: Jit) -> String {
        self.count += 1;
        let rows = ["A", "B", "C"]
            .iter()
            .enumerate()
            .filter_map(|(index, name)| {
                let added = self.recording[index]?;
                let [base, diff] = [base, diff].map(|jit| match jit[index] {
                    0 => Outcome::Declined {
                        reason: "varargs".to_owned(),
                    },
                    size => sized(size + added),
                });
                Some(row(name, base, diff))
            });
        let mut report = report(rows);
        for (side, jit) in report.run.sides.iter_mut().zip([base, diff]) {
            let build = if self.rebuilds { self.count } else { 0 };
            side.fingerprint = format!("{jit:?} {build}");
        }
        let policy = Policy {
            gates: &self.gates,
            accepted: &self.accepted,
            retention: self.retention,
        };
        let label = format!("n{}", self.count);
        let history = self.history();
        history
            .add_night(&mut report, &label, policy, page::comparison::render)
            .unwrap();
        self.open = report.open_regressions.unwrap();
        let text = |open: &OpenRegression| format!("{} {}", open.since, open.methods.concat());
        self.open.iter().map(text).collect::<Vec<_>>().join(", ")
    }

    /// Each night has the last one's JIT as its base.
    fn chain(&mut self, jits: &[Jit]) -> Vec<String> {
        let run = |&[base, diff]: &[Jit; 2]| self.run(base, diff);
        jits.array_windows().map(run).collect()
    }

    fn accept(&mut self, since: &str) {
        self.accepted.push(Acceptance {
            since: since.to_owned(),
            reason: "<worth it>".to_owned(),
        });
    }

    fn pages(&self) -> Vec<i64> {
        let pages = self.history().kept_pages().unwrap();
        pages.iter().map(|page| page.run).collect()
    }

    fn trend(&self) -> String {
        let trend = Trend {
            entries: &self.history().entries().unwrap(),
            open: &self.open,
            accepted: &self.accepted,
            pages: self.pages().into_iter().collect(),
        };
        trend.render().unwrap()
    }
}

#[test]
fn a_regression_is_open_until_it_is_reverted_whatever_the_base_is() {
    // The revert brings an unrelated gain, so only the methods can tell that it is one.
    let reverted = [100, 100, 1700];
    for rebuilds in [false, true] {
        for bases in [[GOOD, GOOD, BAD, BAD], [GOOD; 4]] {
            let mut nights = Nights::new();
            nights.rebuilds = rebuilds;
            let pairs = bases.into_iter().zip([GOOD, BAD, BAD, reverted]);
            let open: Vec<_> = pairs.map(|(base, diff)| nights.run(base, diff)).collect();
            assert_eq!(open, ["", "n2 AB", "n2 AB", ""], "{rebuilds} {bases:?}");
        }
    }
}

#[test]
fn it_has_its_night_its_range_its_gates_and_what_is_left_of_each_method() {
    let mut nights = Nights::new();
    nights.chain(&[GOOD, GOOD, BAD, [110, 120, 1800]]);
    let [open] = &nights.open[..] else { panic!() };
    assert_eq!((open.run, &*open.range), (2, "n1..n2"));
    assert_eq!(open.gates, ["code_size_percent"]);
    assert_eq!(open.findings, ["code size +3.00% on x64"]);
    assert_eq!(open.methods, ["B", "A"]);
    assert_eq!(open.parts, ["+20 bytes", "+10 bytes"]);
}

#[test]
fn only_its_own_methods_can_undo_it() {
    let jits = [GOOD, BAD, [140, 120, 900], [100, 120, 900], [100, 100, 900]];
    assert_eq!(Nights::new().chain(&jits), ["n1 AB", "n1 AB", "n1 B", ""]);
}

#[test]
fn of_two_regressions_in_one_method_a_revert_closes_its_own() {
    for (reverted, left) in [(130, "n2 A"), (110, "n1 A")] {
        let jits = [
            GOOD,
            [110, 100, 1800],
            [140, 100, 1800],
            [reverted, 100, 1799],
        ];
        assert_eq!(Nights::new().chain(&jits)[1..], ["n1 A, n2 A", left]);
    }
}

#[test]
fn a_method_that_goes_up_and_down_pays_nothing_off() {
    let mut jits = vec![GOOD];
    jits.extend([[110, 100, 1800], [109, 100, 1800]].repeat(12));
    assert!(Nights::new().chain(&jits).iter().all(|open| open == "n1 A"));
}

#[test]
fn recording_again_neither_opens_nor_closes_one() {
    for rebuilds in [false, true] {
        let mut nights = Nights::new();
        nights.rebuilds = rebuilds;
        nights.recording = [Some(100); 3];
        nights.run(GOOD, BAD);
        for recording in [[Some(0); 3], [None, None, Some(0)], [Some(300); 3]] {
            nights.recording = recording;
            assert_eq!(nights.run(BAD, BAD), "n1 AB");
        }
        assert_eq!(nights.run(BAD, [100, 100, 1799]), "");
    }
}

#[test]
fn a_revert_between_two_nights_is_seen() {
    let mut nights = Nights::new();
    nights.chain(&[GOOD, BAD, BAD]);
    assert_eq!(nights.run([100, 100, 1799], [100, 100, 1799]), "");
}

#[test]
fn a_revert_that_gives_a_gain_back_is_no_new_regression() {
    let jits = [GOOD, [0, 100, 1000], [100, 100, 1799]];
    assert_eq!(Nights::new().chain(&jits), ["n1 A", ""]);
}

#[test]
fn a_regression_that_comes_with_the_revert_of_another_is_opened() {
    let jits = [GOOD, BAD, [100, 100, 1810]];
    assert_eq!(Nights::new().chain(&jits), ["n1 AB", "n2 C"]);
}

#[test]
fn the_perf_score_is_remembered_too() {
    let mut nights = Nights::new();
    nights.gates.perf_score_percent = nights.gates.code_size_percent.take();
    assert_eq!(nights.chain(&[GOOD, BAD, BAD]), ["n1 AB", "n1 AB"]);
    assert_eq!(nights.open[0].gates, ["perf_score_percent"]);
    assert_eq!(nights.run(BAD, [100, 100, 1700]), "");
}

fn creeping(nights: usize) -> Vec<Jit> {
    (0..=nights).map(|night| [100 + night, 100, 1800]).collect()
}

#[test]
fn ten_nights_of_half_the_limit_are_one_drift() {
    let mut nights = Nights::new();
    // An earlier gain is no credit.
    nights.run([100, 100, 2800], GOOD);
    let open = nights.chain(&creeping(10));
    assert_eq!(open[..2], ["", ""]);
    assert_eq!(open[2..], ["n2 A"; 8]);
    let drift = &nights.open[0];
    assert_eq!((drift.kind, &*drift.range), (Kind::Drift, "n1..n11"));
    assert_eq!(drift.findings, ["code size +0.50% on x64 over 10 nights"]);
    let again = nights.run([109, 100, 1800], [110, 100, 1800]);
    assert_eq!(again, "n2 A");
    assert_eq!(nights.run([110, 100, 1800], GOOD), "");
}

#[test]
fn small_steps_that_cancel_are_no_drift() {
    let jits = [GOOD, [101, 100, 1800], [101, 99, 1800], [100, 100, 1800]].repeat(5);
    assert_eq!(Nights::new().chain(&jits).concat(), "");
}

#[test]
fn against_a_fixed_base_drift_is_what_trips_the_gate_and_a_lost_gain_is_not() {
    let mut nights = Nights::new();
    let jits = [[50, 100, 1800]].into_iter().chain(creeping(3));
    let open: Vec<_> = jits.map(|diff| nights.run(GOOD, diff)).collect();
    assert_eq!(open, ["", "", "", "", "n3 A"]);
}

#[test]
fn acceptance_closes_one_night_and_can_be_taken_back() {
    let mut nights = Nights::new();
    let worse = [140, 120, 1900];
    nights.chain(&[GOOD, BAD, worse]);
    nights.accept("n1");
    assert_eq!(nights.run(worse, worse), "n2 C");
    assert!(nights.trend().contains("accepted: &#60;worth it&#62;"));
    nights.accepted.clear();
    nights.accept("run 2");
    assert_eq!(nights.run(worse, worse), "n1 AB");
}

#[test]
fn accepted_drift_starts_again_from_nothing() {
    let mut nights = Nights::new();
    let jits = creeping(8);
    nights.chain(&jits[..=5]);
    nights.accept("n1");
    assert_eq!(nights.chain(&jits[5..]), ["", "", "n6 A"]);
}

#[test]
fn old_pages_go_but_for_those_of_open_regressions() {
    let mut nights = Nights::new();
    nights.retention.nights = 2;
    nights.chain(&[GOOD, GOOD, BAD, BAD, BAD, BAD, BAD]);
    assert_eq!(nights.pages(), [6, 5, 2]);
    let trend = nights.trend();
    assert!(trend.contains(r#"<a href="nights/2.html">n2</a>"#) && !trend.contains("nights/3"));
    nights.retention.megabytes = 0;
    nights.run(BAD, GOOD);
    assert_eq!(nights.pages(), [7]);
    assert_eq!(nights.history().entries().unwrap().len(), 7);
}
