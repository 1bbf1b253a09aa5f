//! Verdicts on runs in which real JITs miss, or differ from themselves.

use crate::sandbox::*;
use serde_json::json;
use spmi_testkit::ryujit;
use std::fs;

#[test]
fn a_change_to_the_inliner_is_never_passed_unseen() {
    let sandbox = Sandbox::new();
    let [dotnet, program] = shop_command();
    let record = [
        "collect",
        "-o",
        "shop.spmi",
        "--no-r2r",
        "--only-live",
        "--",
    ];
    sandbox
        .run(&[&record[..], &[&dotnet, &program]].concat())
        .expect(0);
    for option in [
        "JitNoInline=1",
        "JitExtDefaultPolicyMaxIL=100",
        "JitExtDefaultPolicyMaxBB=10",
    ] {
        let diff = format!("live,{option}");
        let result = sandbox.json(1, &["asmdiffs", "live", &diff]);
        let verdict = text(&result["verdict"]);
        assert!(
            ["inconclusive", "regressed"].contains(&verdict),
            "{option}: {verdict}"
        );
        assert!(number(&result["not_compared"]["base_bytes"]) > 0);
        assert_eq!(
            result["not_compared"]["cure"],
            format!("spmi asmdiffs live {diff} -c shop.spmi --fill -- COMMAND")
        );

        let settings = format!(
            "base = 'live'\ndiff = '{diff}'\ncollections = ['shop.spmi']\n\
             [gates]\ncode_size_percent = 0.1\n"
        );
        fs::write(sandbox.path("spmi.toml"), settings).unwrap();
        let night = sandbox.run(&["nightly"]).expect(1).stdout;
        assert!(night.starts_with("Not compared: "), "{night}");
        assert!(night.contains("Gate code_size_percent "), "{night}");

        let twice = sandbox.json(0, &["asmdiffs", &diff, &diff, "--max-missed", "100"]);
        assert_eq!(twice["verdict"], "unchanged");
    }
}

#[test]
fn a_jit_that_puts_its_own_address_into_code_is_unstable() {
    let sandbox = Sandbox::new();
    let unstable = tampered("address");
    let selection = ["-c", &UNTIERED, "--method", "Shop."];
    let compare = |base: &str, status| {
        sandbox.json(
            status,
            &[&["asmdiffs", base, &unstable], &selection[..]].concat(),
        )
    };
    let twice = compare(&unstable, 0);
    assert_eq!(twice["verdict"], "unchanged");
    assert_eq!(twice["differences"], json!([]));
    assert!(list(&twice["unstable"]).len() > 10);

    // Against another JIT, the noise could hide a real difference.
    let other = compare(ryujit("10.0.0").to_str().unwrap(), 1);
    assert_eq!(other["verdict"], "inconclusive");
    assert_eq!(other["differences"], json!([]));
    assert_eq!(other["unstable"], twice["unstable"]);

    // A size that changes in every run alike is a difference all the same.
    let resized = compare(NO_PROMOTION, 1);
    let is_total = |it: &serde_json::Value| text(&it["method"]).starts_with("Shop.Cart:Total");
    assert!(list(&resized["differences"]).iter().any(is_total));
}

#[test]
fn a_method_that_run_never_meets_gets_suggestions() {
    let sandbox = Sandbox::new();
    let [dotnet, program] = shop_command();
    let run = |flags: &[&str]| sandbox.run(&[&["run"], flags, &["--", &dotnet, &program]].concat());
    run(&["--method", "Cart:Totl"]).refuses("the nearest are: Cart:Total");
    // The name is right, and another flag leaves nothing: a bisection meets this.
    run(&["--method", "Cart:Total", "--ordinals", "900-999"]).expect(0);
}
