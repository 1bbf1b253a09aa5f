//! `compare` as the check of a pull request, on edits of `Orders.cs`.

use crate::sandbox::*;
use serde_json::{Value, json};

type Edit<'a> = &'a [(&'a str, &'a str)];

const EVERY_KIND: &str =
    "box,allocation,bounds-check,virtual-call,cast,generic-lookup,class-init,not-inlined,size=25";

const SUM: &str = "total += discount.Apply(cents) + Tax(cents);";
const TAX: &str = "static int Tax(int cents) => cents / 5;";
const CART: &str = "sealed class Cart(";
const BOXED: (&str, &str) = (
    SUM,
    "LastSeen = cents; total += discount.Apply(cents) + Tax(cents);",
);

fn check(sandbox: &Sandbox, edit: Edit, status: i32) -> Value {
    sandbox.collect("-o new.spmi", 10, &orders(edit).1, &[]);
    let compare = ["compare", "old.spmi", "new.spmi", "--watch", "Cart:Total"];
    sandbox.json(status, &[&compare[..], &["--fail-on", EVERY_KIND]].concat())
}

fn with_base() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.collect("-o old.spmi", 10, &orders(&[]).1, &[]);
    sandbox
}

#[test]
fn edits_that_make_a_watched_method_worse_fail() {
    let rates = "static class Rates { public static int Vat; static Rates() { Vat = 5; } }\nsealed class Cart(";
    let not_inlined =
        "[System.Runtime.CompilerServices.MethodImpl(8)] static int Tax(int cents) => cents / 5;";
    let with_handler = "static int Tax(int cents) { try { return checked(cents * 2) / 10; } catch (OverflowException) { return 0; } }";
    let edits: [(&str, Edit); 10] = [
        ("box", &[BOXED]),
        (
            "box",
            &[(
                TAX,
                "static int Tax(int cents) { LastSeen = cents; return cents / 5; }",
            )],
        ),
        (
            "allocation",
            &[("total += ", "LastSeen = new int[2]; total += ")],
        ),
        (
            "bounds-check",
            &[("Tax(cents);", "Tax(cents) + prices[line.Count];")],
        ),
        (
            "virtual-call",
            &[("Tax(cents);", "Tax(discount.Apply(cents));")],
        ),
        (
            "cast",
            &[("Tax(cents);", "(LastSeen is IComparable ? 0 : Tax(cents));")],
        ),
        (
            "class-init",
            &[(CART, rates), ("cents / 5", "cents / Rates.Vat")],
        ),
        ("not-inlined", &[(TAX, not_inlined)]),
        ("not-inlined", &[(TAX, with_handler)]),
        (
            "size",
            &[(
                "cents / 5",
                "cents / 5 + cents % 7 * (cents / 13) + cents % 31",
            )],
        ),
    ];
    let sandbox = with_base();
    for (kind, edit) in edits {
        let tripped = &check(&sandbox, edit, 1)["tripped"];
        assert!(list(tripped).contains(&json!(kind)), "{edit:?}: {tripped}");
    }
}

#[test]
fn a_rebuild_and_harmless_edits_pass() {
    let edits: [Edit; 11] = [
        &[],
        &[(
            "namespace Orders;",
            "namespace Orders;\n\n// Every line moves.\n",
        )],
        &[("cents", "amount")],
        &[("cents / 5", "cents / 4")],
        &[("Tax", "Duty")],
        &[("IDiscount", "IRebate")],
        &[(
            TAX,
            "static int Unused() => 1;\nstatic int Tax(int cents) => cents / 5;",
        )],
        &[(SUM, "total += Tax(cents);\ntotal += discount.Apply(cents);")],
        &[("IDiscount discount", "Percent discount")],
        &[
            ("prices[line.Sku] * line.Count", "Price(line)"),
            (
                TAX,
                "int Price(Line line) => prices[line.Sku] * line.Count;\nstatic int Tax(int cents) => cents / 5;",
            ),
        ],
        // This method is not watched.
        &[(
            "units += line.Count;",
            "units += line.Count; LastSeen = new int[units & 3];",
        )],
    ];
    let sandbox = with_base();
    for edit in edits {
        assert_eq!(check(&sandbox, edit, 0)["tripped"], json!([]), "{edit:?}");
    }
}

#[test]
fn a_new_finding_is_told_in_every_form_on_its_line() {
    let sandbox = with_base();
    let (source, program) = orders(&[BOXED]);
    let line = line_of(&source, BOXED.1);
    let result = check(&sandbox, &[BOXED], 1);
    let mut differences = list(&result["differences"]).iter();
    let total = differences.find(|it| text(&it["method"]).contains("Cart:Total"));
    let total = total.unwrap();
    assert_eq!(total["cause"], "box of Int32 added");
    assert_eq!(total["findings_removed"], json!([]));
    assert_eq!(total["findings_added"][0]["line"], line);

    let file = std::path::Path::new(text(&total["findings_added"][0]["file"]));
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_spmi"));
    command.args(["compare", "old.spmi", "new.spmi", "--fail-on", "box"]);
    command.args(["-o", "out"]).env("GITHUB_ACTIONS", "true");
    command.env("GITHUB_WORKSPACE", file.parent().unwrap());
    let printed = Sandbox::finish(&mut command).expect(1).stdout;
    let annotation =
        format!("::error file=Orders.cs,line={line},title=spmi%3A new box::Cart:Total");
    assert!(printed.starts_with(&annotation), "{printed}");
    let comment = sandbox.read("out/summary.md");
    assert!(comment.contains(&format!("Orders.cs:{line}: box of Int32")));

    // The ids of the report are those of the new side.
    let narrowed = [
        "compare",
        "old.spmi",
        "new.spmi",
        "--id",
        text(&total["id"]),
    ];
    assert_eq!(sandbox.json(1, &narrowed)["compared"], 1);

    sandbox.collect("-o new.spmi", 10, &program, &[]);
    let undone = sandbox.json(0, &["compare", "new.spmi", "old.spmi", "--fail-on", "box"]);
    assert_eq!(undone["causes"][0]["cause"], "box of Int32 removed");
}

#[test]
fn the_callee_whose_inlining_changed_gets_the_blame() {
    let nested =
        "static int Fifth(int cents) => cents / 5;\nstatic int Tax(int cents) => Fifth(cents);";
    let sandbox = Sandbox::new();
    sandbox.collect("-o old.spmi", 10, &orders(&[(TAX, nested)]).1, &[]);
    let refused = nested.replace(
        "static int Tax",
        "[System.Runtime.CompilerServices.MethodImpl(8)] static int Tax",
    );
    let result = check(&sandbox, &[(TAX, &refused)], 1);
    let total = &result["differences"][0];
    assert!(
        text(&total["cause"]).starts_with("no longer inlines Orders.Cart:Tax: noinline"),
        "{total:#}"
    );
    assert_eq!(list(&total["inlining"]).len(), 2, "{total:#}");
}

#[test]
fn a_check_that_could_not_fail_is_refused() {
    let sandbox = with_base();
    let compare =
        |flags: &[&str]| sandbox.run(&[&["compare", "old.spmi", "old.spmi"], flags].concat());
    compare(&["--watch", "Cart:Totl", "--fail-on", "box"]).refuses("the nearest are: Cart:Total");
    compare(&["--fail-on", "boxing"]).refuses("the kinds are box, allocation");
    compare(&["--fail-on", "size=big"]).refuses("size=PERCENT");

    // One round leaves the method at its first tier.
    sandbox.collect("-o cold.spmi --tiering on", 10, &orders(&[]).1, &[]);
    let unlike = ["compare", "old.spmi", "cold.spmi", "--fail-on", "box"];
    sandbox
        .run(&[&unlike[..], &["--watch", "Cart:Total"]].concat())
        .refuses("cannot be decided");
}

/// Both sides are scored by one profile, so swapping them can only turn the sign round.
#[test]
fn versions_of_dotnet_are_compared_like_with_like() {
    let sandbox = Sandbox::new();
    let (_, program) = orders(&[]);
    for major in [8, 10] {
        let flags = format!("-o {major}.spmi --tiering on --sample");
        sandbox.collect(&flags, major, &program, &["300000"]);
    }
    let [forward, backward] = [["8.spmi", "10.spmi"], ["10.spmi", "8.spmi"]]
        .map(|[old, new]| sandbox.json(1, &["compare", old, new, "--method", "Cart:Units"]));
    let units = &forward["differences"][0];
    assert_eq!(units["tier"], "Tier1");
    // Guessed, the loop would run 8 times. Its profile says 200, and .NET 10 clones it.
    for side in ["base_score", "diff_score"] {
        let score = units[side].as_f64().unwrap();
        assert!((1e3..1e5).contains(&score), "{units:#}");
    }
    let score = |result: &Value| result["perf_score_percent"].as_f64().unwrap();
    assert!(score(&forward) * score(&backward) < 0.0);
    assert!(forward["time_percent"].is_f64());
}

/// The `run` blocks of the workflow that the manual offers, as GitHub would run them on a merge.
#[test]
fn the_workflow_marks_the_line_of_a_pull_request() {
    let workflow = spmi_testkit::repository().join("docs/workflows/hot-paths.yml");
    let workflow = std::fs::read_to_string(workflow).unwrap();
    let lines = workflow
        .lines()
        .skip_while(|line| !line.ends_with("run: |"));
    let script = lines.filter_map(|line| line.strip_prefix("          "));
    let script: Vec<&str> = script
        .take_while(|line| !line.starts_with("name:"))
        .collect();

    let sandbox = Sandbox::new();
    let project = "<Project Sdk=\"Microsoft.NET.Sdk\"><PropertyGroup>\
                   <TargetFramework>net10.0</TargetFramework></PropertyGroup></Project>";
    let source = inspected("Orders.cs");
    let edited = source.replace(BOXED.0, BOXED.1);
    std::fs::create_dir_all(sandbox.path("repository/src")).unwrap();
    for (name, content) in [
        ("repository/src/Orders.csproj", project),
        ("repository/src/Orders.cs", &source),
        ("edited.cs", &edited),
    ] {
        std::fs::write(sandbox.path(name), content).unwrap();
    }
    let prelude = r#"
        export PATH=$(dirname "$SPMI"):$PATH RUNNER_TEMP=$PWD GITHUB_STEP_SUMMARY=$PWD/summary.md
        export GITHUB_ACTIONS=true GITHUB_WORKSPACE=$PWD/repository
        export UseSharedCompilation=false MSBUILDDISABLENODEREUSE=1
        PROJECT=src/Orders.csproj WATCH=Cart: FAIL_ON=box
        cd repository
        commit() { git add . && git -c user.name=test -c user.email=test@example.com commit --quiet -m "$1"; }
        git init --quiet && commit base && cp ../edited.cs src/Orders.cs && commit edit"#;
    let mut bash = sandbox.command("bash");
    bash.args(["-ec", &format!("{prelude}\n{}", script.join("\n"))]);
    let ran = Sandbox::finish(bash.env("SPMI", env!("CARGO_BIN_EXE_spmi"))).expect(1);
    let place = format!(
        "::error file=src/Orders.cs,line={},",
        line_of(&edited, BOXED.1)
    );
    assert!(
        ran.stdout.contains(&place),
        "{}\n{}",
        ran.stdout,
        ran.stderr
    );
    assert!(sandbox.read("summary.md").contains("Gate box tripped"));
}
