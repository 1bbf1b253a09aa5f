//! Made-up reports for `page/tests/report.test.js`, which works in them as a reviewer would.

use jit_ee::Target;
use jit_ee::output::Outcome;
use spmi_diffs::gates::Gates;
use spmi_diffs::render::page;
use spmi_diffs::{Compared, Report, Summary};

use crate::fixtures::*;

/// 300 methods on two targets in two collections, so each id is there four times. Their sizes
/// differ by up to 300 bytes, every tenth calls a helper of its own, and every fiftieth misses.
fn large_report() -> Report {
    let diff = |number: usize| -> Outcome {
        match number {
            _ if number.is_multiple_of(50) => missed(),
            _ if number.is_multiple_of(10) => {
                ok(calling(0x10_0000, &format!("CORINFO_HELP_{number}")))
            }
            _ => sized(1 + 2 * number),
        }
    };
    let mut rows: Vec<Compared> = Vec::new();
    for collection in ["app.spmi", "my libs/lib.spmi"] {
        for target in Target::ALL {
            for number in 1..=300 {
                let mut compared = row(&format!("A:Method{number}()"), sized(301), diff(number));
                let subject = &mut compared.row.subject;
                subject.collection = collection.to_owned();
                subject.target = target;
                subject.tier = ["Tier1", "FullOpts"][number % 2].to_owned();
                rows.push(compared);
            }
        }
    }
    let mut report = report(rows);
    report.run.sides[1].fingerprint = "another".to_owned();
    report
}

#[test]
#[ignore = "needs Chromium and Node.js"]
fn a_reviewer_can_work_in_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let gates = Gates {
        missed_percent: Some(1.0),
        ..Gates::default()
    };
    let unchanged = report([row("A:Same()", sized(3), sized(3))]);
    for (name, report) in [
        ("large.html", large_report()),
        ("hostile.html", hostile_report()),
        ("unchanged.html", unchanged),
    ] {
        let html = page::comparison::render(&Summary::new(&report, &gates)).unwrap();
        std::fs::write(folder.path().join(name), html).unwrap();
    }
    let names = serde_json::to_string(&hostile_names()).unwrap();
    std::fs::write(folder.path().join("hostile.json"), names).unwrap();
    spmi_testkit::test_in_browser("report.test.js", folder.path());
}
