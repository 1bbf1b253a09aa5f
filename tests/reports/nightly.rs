use crate::cost::with_valgrind;
use crate::sandbox::*;
use serde_json::{Value, json};
use spmi_diffs::history::History;
use spmi_testkit::{repository, ryujit};
use std::fs;

const GATES: &str = "[gates]\ncode_size_percent = 0.05\nnew_pgo_mismatches = 0\nnewly_declined = 0\nmissed_percent = 1.0\n";
const NIGHTLY: [&str; 3] = ["nightly", "--config", "ci/spmi.toml"];

/// Writes the file as a Windows editor would.
fn configure(sandbox: &Sandbox, base: &str, diff: &str, rest: &str) {
    fs::create_dir_all(sandbox.path("ci")).unwrap();
    fs::write(
        sandbox.path("ci/spmi.toml"),
        format!("\u{feff}base = {base:?}\ndiff = {diff:?}\n{rest}").replace('\n', "\r\n"),
    )
    .unwrap();
}

fn on_collection(gates: &str) -> String {
    format!("collections = [{:?}]\n{gates}", *UNTIERED)
}

fn blamed(result: &Value, method: &str) -> bool {
    list(&result["gates"][0]["methods"])
        .iter()
        .any(|blamed| text(&blamed["method"]).starts_with(method))
}

#[test]
fn gates_trip_on_worse_code_and_on_declines_and_otherwise_not() {
    let sandbox = Sandbox::new();
    let night = |base: &str, diff: &str, status| {
        configure(&sandbox, base, diff, &on_collection(GATES));
        sandbox.json(status, &NIGHTLY)
    };
    let same = night("core", "core", 0);
    assert_eq!(
        (&same["verdict"], &same["tripped"]),
        (&json!("unchanged"), &json!([]))
    );
    assert_eq!(night(NO_PROMOTION, "live", 0)["verdict"], "improved");

    let worse = night("live", NO_PROMOTION, 1);
    assert_eq!(
        (&worse["verdict"], &worse["tripped"]),
        (&json!("regressed"), &json!(["code_size_percent"]))
    );
    assert!(
        blamed(&worse, "Shop.Cart:Total")
            && sandbox
                .read("ci/report/summary.md")
                .contains("Gate code_size_percent tripped")
    );

    let declining = night(ryujit("10.0.0").to_str().unwrap(), &tampered("decline"), 1);
    assert!(
        declining["tripped"] == json!(["newly_declined"])
            && blamed(&declining, "Shop.Stock:TryTake")
    );
    assert!(
        sandbox
            .run(&NIGHTLY)
            .expect(1)
            .stdout
            .contains("Gate newly_declined tripped")
    );

    let trend = sandbox.read("ci/report/trend.html");
    assert_eq!(
        ["unchanged", "improved", "regressed"]
            .map(|verdict| trend.matches(&format!(">{verdict}</td>")).count()),
        [1, 1, 3]
    );
}

#[test]
fn a_regression_leads_each_report_until_it_is_accepted_or_reverted() {
    let sandbox = Sandbox::new();
    let night = |label: &str, [base, diff]: [&str; 2], more: &str, status| {
        configure(
            &sandbox,
            base,
            diff,
            &on_collection(&format!("{GATES}{more}")),
        );
        // As in CI, only the history is carried over.
        let _ = fs::remove_dir_all(sandbox.path("ci/report"));
        let ran = sandbox.run(&[&NIGHTLY[..], &["--label", label]].concat());
        let stdout = ran.expect(status).stdout;
        let result: Value = serde_json::from_str(&sandbox.read("ci/report/result.json")).unwrap();
        (stdout, result["open_regressions"].clone())
    };
    let (_, opened) = night("a1..b2", ["live", NO_PROMOTION], "", 1);
    assert_eq!(opened[0]["since"], "a1..b2");
    assert_eq!(opened[0]["gates"], json!(["code_size_percent"]));
    let mut methods = list(&opened[0]["methods"]).iter();
    assert!(methods.any(|method| text(method).starts_with("Shop.Cart:Total")));
    let page = sandbox.read("ci/report/report.html");

    let (stdout, open) = night("b2..c3", [NO_PROMOTION; 2], "", 0);
    assert_eq!(open, opened);
    assert!(
        stdout.find("Open regression since a1..b2").unwrap() < stdout.find("base  ").unwrap(),
        "{stdout}"
    );
    for file in ["summary.md", "report.html"] {
        let report = sandbox.read(&format!("ci/report/{file}"));
        assert!(report.contains("Open regression since a1..b2"), "{file}");
    }
    assert!(sandbox.read("ci/report/nights/1.html") == page);

    let accept = |since| format!("[[accept]]\nsince = \"{since}\"\nreason = \"simpler\"\n");
    let (stdout, open) = night("c3..d4", [NO_PROMOTION; 2], &accept("a1"), 0);
    assert!(
        open == opened && stdout.contains("no such night"),
        "{stdout}"
    );
    assert_eq!(
        night("d4..e5", [NO_PROMOTION; 2], &accept("a1..b2"), 0).1,
        json!([])
    );
    assert_eq!(night("e5..f6", [NO_PROMOTION; 2], "", 0).1, opened);
    assert_eq!(night("f6..07", [NO_PROMOTION, "live"], "", 0).1, json!([]));
}

#[test]
fn a_dearer_compile_trips_its_gate() {
    let sandbox = Sandbox::new();
    configure(
        &sandbox,
        NO_PROMOTION,
        "live",
        &on_collection("[gates]\ncompile_cost_percent = 1.0\n"),
    );
    let ran = with_valgrind(
        &sandbox,
        &[&NIGHTLY[..], &["--method", "Cart:Total", "--json", "-"]].concat(),
    )
    .expect(1);
    let result: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert!(
        result["tripped"] == json!(["compile_cost_percent"]) && blamed(&result, "Shop.Cart:Total")
    );
}

fn workload(no_r2r: bool) -> String {
    format!(
        "[[workload]]\nname = \"shop\"\ncommand = {:?}\nno_r2r = {no_r2r}\n{GATES}",
        shop_command()
    )
}

#[test]
fn rerecording_is_told_apart_from_the_jit() {
    let sandbox = Sandbox::new();
    let notes = [false, true].map(|no_r2r| {
        configure(&sandbox, "core", "core", &workload(no_r2r));
        let result = sandbox.json(0, &NIGHTLY);
        assert_eq!(
            (&result["verdict"], &result["diff"]["missed"]),
            (&json!("unchanged"), &json!(0))
        );
        result["notes"].to_string()
    });
    assert!(
        notes[0] == "[]"
            && notes[1].contains("Re-recording changed the collections since the last run: +"),
        "{notes:?}"
    );
}

#[test]
fn joined_shards_equal_one_run() {
    let sandbox = Sandbox::new();
    configure(&sandbox, "live", NO_PROMOTION, &workload(true));
    let nightly = |flags: &[&str]| sandbox.run(&[&NIGHTLY, flags].concat());
    nightly(&["--record-only"]).expect(0);
    for (shard, folder) in [("1/2", "one"), ("2/2", "two")] {
        nightly(&["--no-record", "--shard", shard, "-o", folder]).expect(0);
    }
    assert!(!sandbox.path("ci/history.db").exists());
    nightly(&["--from", "one"]).refuses("shard 2/2 is missing");
    let joined = nightly(&["--from", "one", "two", "-o", "joined"]).expect(1);
    assert_eq!(joined.stdout, nightly(&["--no-record"]).expect(1).stdout);
    assert!(sandbox.report("joined") == sandbox.report("ci/report"));
}

#[test]
fn what_cannot_be_used_is_named_with_its_line() {
    let sandbox = Sandbox::new();
    sandbox.run(&["nightly"]).refuses("cannot read spmi.toml");
    let failing = "[[workload]]\nname = \"app\"\ncommand = [\"false\"]\n";
    for (diff, rest, message) in [
        (
            "gone.so",
            on_collection(""),
            "ci/spmi.toml, line 2, key `diff`: cannot read the JIT gone.so",
        ),
        (
            "live",
            "collections = [\"gone.spmi\"]".to_owned(),
            "line 3, key `collections`: cannot open gone.spmi",
        ),
        (
            "live",
            failing.to_owned(),
            "line 5, key `command`: the workload app failed with status 1",
        ),
        (
            "live",
            on_collection("history = \"spmi.toml\""),
            "cannot use spmi.toml as the history",
        ),
    ] {
        configure(&sandbox, "live", diff, &rest);
        sandbox.run(&NIGHTLY).refuses(message);
    }
}

/// The file was made by the first release, on the bundled collection: one night that improved, and
/// one that tripped a gate.
#[test]
fn a_history_of_the_first_release_opens_whole_and_goes_on() {
    let sandbox = Sandbox::new();
    configure(&sandbox, "live", "live", &on_collection(GATES));
    let path = sandbox.path("ci/history.db");
    fs::copy(repository().join("tests/reports/history-1.db"), &path).unwrap();
    let before = History::open(&path).unwrap().entries().unwrap();
    let nights: Vec<_> = (before.iter())
        .map(|night| (&*night.label, &*night.verdict, &*night.tripped))
        .collect();
    let expected = [
        ("first", "improved", ""),
        ("second", "regressed", "code_size_percent"),
    ];
    assert_eq!(nights, expected);
    assert!(before[0].different > 0 && before[0].bytes == [before[1].bytes[1], before[1].bytes[0]]);

    sandbox
        .run(&[&NIGHTLY[..], &["--label", "third"]].concat())
        .expect(0);
    let after = History::open(&path).unwrap().entries().unwrap();
    assert_eq!(after[..2], before);
    assert_eq!((after[2].number, &*after[2].verdict), (3, "unchanged"));
    let trend = sandbox.read("ci/report/trend.html");
    assert!(
        ["first", "second", "third"]
            .iter()
            .all(|label| trend.contains(&format!(">{label}<")))
    );

    configure(&sandbox, "live", NO_PROMOTION, &on_collection(GATES));
    let fourth = sandbox.json(1, &[&NIGHTLY[..], &["--label", "fourth"]].concat());
    assert_eq!(fourth["open_regressions"][0]["range"], "third..fourth");
}
