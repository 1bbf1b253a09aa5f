use crate::sandbox::*;
use serde_json::Value;

pub fn with_valgrind(sandbox: &Sandbox, args: &[&str]) -> Ran {
    let path = format!(
        "{}:{}",
        spmi_testkit::tool("valgrind").display(),
        std::env::var("PATH").unwrap()
    );
    Sandbox::finish(
        sandbox
            .command(env!("CARGO_BIN_EXE_spmi"))
            .env("PATH", path)
            .args(args)
            .args(["--counter", "valgrind"]),
    )
}

fn tpdiff(diff: &str) -> Value {
    let args = [
        "tpdiff",
        "live",
        diff,
        "-c",
        &UNTIERED,
        "--method",
        "Shop.Cart",
        "--method",
        "Shop.Heap",
        "--jobs",
        "1",
        "--json",
        "-",
    ];
    serde_json::from_str(&with_valgrind(&Sandbox::new(), &args).expect(0).stdout).unwrap()
}

#[test]
fn cost_repeats_and_names_the_method_that_moved() {
    let same = tpdiff("live");
    let changed = tpdiff(NO_PROMOTION);
    let [base, diff] = ["base_instructions", "diff_instructions"].map(|field| number(&same[field]));
    assert!(
        base > 1_000_000 && base.abs_diff(diff) * 10_000 <= base,
        "{base} and {diff}"
    );
    assert!(
        base.abs_diff(number(&changed["base_instructions"])) * 10_000 <= base,
        "another run counts the same"
    );
    assert_eq!(same["counter"], "valgrind");
    assert_eq!(
        changed["methods"][0]["method"],
        "Shop.Cart:Total():Shop.Totals:this"
    );
}

#[test]
fn a_missing_counter_is_named() {
    let sandbox = Sandbox::new();
    let args = [
        "tpdiff",
        "live",
        "live",
        "-c",
        &UNTIERED,
        "--counter",
        "valgrind",
    ];
    Sandbox::finish(
        sandbox
            .command(env!("CARGO_BIN_EXE_spmi"))
            .env("PATH", "")
            .args(args),
    )
    .refuses("needs valgrind");
}

#[test]
fn cost_is_written_as_markdown() {
    let sandbox = Sandbox::new();
    let selection = ["-c", &UNTIERED, "--method", "Cart:Total", "-o", "out"];
    let args = [&["tpdiff", "live", NO_PROMOTION], &selection[..]].concat();
    let ran = with_valgrind(&sandbox, &args).expect(0);
    let headline = ran.stdout.trim().lines().next().unwrap();
    let markdown = sandbox.read("out/summary.md");
    assert!(
        markdown.starts_with(&format!("**{headline}**")),
        "{markdown}"
    );
    assert!(
        markdown.contains("|<code>Shop.Cart:Total():Shop.Totals:this</code>|"),
        "{markdown}"
    );
}
