use crate::sandbox::*;
use serde_json::json;

const TIER1: [&str; 4] = ["--tier", "Tier1", "--max-missed", "100"];

#[test]
fn stale_profiles_are_counted_as_ryujit_prints_them() {
    let sandbox = Sandbox::new();
    let counts = ["0", "30", "100"].map(|percent| {
        let flags = [&["-c", &TIERED, "--profile-stale", percent], &TIER1[..]].concat();
        let compare = [
            "asmdiffs",
            "live",
            "live",
            "--exit-zero-on-diff",
            "--json",
            "-",
        ];
        let ran = sandbox.run(&[&compare[..], &flags[..]].concat());
        let result: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        // Without its profile a method may inline otherwise, and so miss.
        ran.expect((result["verdict"] == "inconclusive").into());
        let listings = sandbox
            .run(&[&["replay", "live,JitDisasm=*"], &flags[..]].concat())
            .expect(0)
            .stdout;
        let pgo = &result["diff"]["pgo"];
        let printed = listings.matches("IL did not match\n").count();
        assert_eq!(
            (&pgo["mismatched"], list(&result["newly_mismatched"]).len()),
            (&json!(printed), printed)
        );
        assert_eq!(result["base"]["pgo"]["mismatched"], 0);
        assert!(number(&pgo["offered"]) >= printed.max(1) as u64 && pgo["roots_only"] == true);
        printed
    });
    assert!(
        counts[0] == 0 && counts[0] < counts[1] && counts[1] < counts[2],
        "{counts:?}"
    );
}

#[test]
fn jit_core_accounts_for_inlinees_too() {
    let flags = [
        &[
            "asmdiffs",
            "core",
            "core",
            "-c",
            &TIERED,
            "--profile-stale",
            "100",
        ],
        &TIER1[..],
    ]
    .concat();
    let result = Sandbox::new().json(1, &flags);
    assert_eq!(
        (
            &result["base"]["pgo"]["mismatched"],
            &result["diff"]["pgo"]["roots_only"]
        ),
        (&json!(0), &json!(false))
    );
    assert!(
        number(&result["diff"]["pgo"]["mismatched"])
            > list(&result["newly_mismatched"]).len() as u64
    );
}

#[test]
fn noise_moves_code_and_repeats() {
    let noisy = |jobs: &str| {
        let flags = [
            "asmdiffs",
            "live",
            "live",
            "-c",
            &TIERED,
            "--profile-noise",
            "90",
            "--jobs",
            jobs,
        ];
        Sandbox::new().json(1, &[&flags[..], &TIER1].concat())
    };
    let first = noisy("1");
    assert_eq!(first["differences"], noisy("3")["differences"]);
    assert_eq!(first["diff"]["pgo"]["mismatched"], 0);
}
