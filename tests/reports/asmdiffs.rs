use crate::sandbox::*;
use serde_json::{Value, json};
use spmi_testkit::{dotnet, ryujit, shop, stdout_of};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

#[test]
fn one_jit_has_no_differences_with_any_number_of_jobs() {
    for (jobs, collection) in [("1", &UNTIERED), ("5", &UNTIERED), ("3", &TIERED)] {
        let result = Sandbox::new().json(
            0,
            &["asmdiffs", "live", "live", "-c", collection, "--jobs", jobs],
        );
        assert_eq!(
            (&result["different"], &result["verdict"]),
            (&json!(0), &json!("unchanged"))
        );
        assert!(
            number(&result["compared"]) > 300
                && result["compared"] == result["diff"]["same_as_live"]
        );
    }
}

/// RyuJIT's own listings of a run with no spmi in it, by method.
fn live_listings(promotion: &str) -> BTreeMap<String, String> {
    let sandbox = Sandbox::new();
    let settings = [
        ("TieredCompilation", "0"),
        ("ReadyToRun", "0"),
        ("JitDisasm", "*"),
        ("JitDisasmDiffable", "1"),
    ];
    let mut run = dotnet(&shop());
    run.envs(settings.map(|(name, value)| (format!("DOTNET_{name}"), value)));
    stdout_of(
        run.env("DOTNET_JitEnablePhysicalPromotion", promotion)
            .env("DOTNET_JitStdOutFile", sandbox.path("listings")),
    );
    let listings = sandbox.read("listings");
    let methods = listings
        .split("; Assembly listing for method ")
        .filter_map(|listing| listing.split_once(" (FullOpts)\n"));
    methods
        .map(|(method, code)| (method.to_owned(), code.trim().to_owned()))
        .collect()
}

#[test]
fn the_differences_are_those_of_two_live_runs() {
    let with = live_listings("1");
    let without = live_listings("0");
    let differs = |method: &&String| {
        without
            .get(*method)
            .is_some_and(|other| *other != with[*method])
    };
    let expected: BTreeSet<&str> = with.keys().filter(differs).map(String::as_str).collect();
    assert!(expected.contains("Shop.Cart:Total():Shop.Totals:this"));

    let result = Sandbox::new().json(
        1,
        &[
            "asmdiffs",
            "live",
            "live",
            "--diff-option",
            "DOTNET_JitEnablePhysicalPromotion=0",
            "-c",
            &UNTIERED,
        ],
    );
    let in_code = list(&result["differences"])
        .iter()
        .filter(|difference| difference["outputs"][0] == "code");
    // Shadows can make the runtime compile a few more methods of its own.
    let found = in_code
        .map(|difference| text(&difference["method"]))
        .filter(|&method| with.contains_key(method));
    assert_eq!(found.collect::<BTreeSet<_>>(), expected);
    assert_eq!(
        (&result["diff"]["missed"], &result["notes"]),
        (&json!(0), &json!([]))
    );
}

#[test]
fn one_changed_byte_is_found_and_its_output_named() {
    let sandbox = Sandbox::new();
    let real = ryujit("10.0.0").display().to_string();
    let compare = |change: &str, status| {
        sandbox.json(
            status,
            &[
                "asmdiffs",
                &real,
                &tampered(change),
                "-c",
                &UNTIERED,
                "-o",
                "out",
            ],
        )
    };
    assert_eq!(compare("nothing", 0)["different"], 0);
    for (change, output, shown) in [
        ("code", "code", ""),
        ("call", "code", "call "),
        ("data", "data", "RWD00"),
        ("unwind", "unwind", "prolog"),
        ("eh", "eh", "try "),
        ("gc", "gc", "; GC info"),
    ] {
        let result = compare(change, 1);
        assert!(
            list(&result["differences"])
                .iter()
                .all(|difference| difference["outputs"] == json!([output])),
            "{change}"
        );
        let every_method_has_one = ["code", "unwind", "gc"].contains(&change);
        assert_eq!(
            result["different"] == result["compared"],
            every_method_has_one,
            "{change}"
        );
        for difference in list(&result["differences"]) {
            let [base, diff] = ["base", "diff"]
                .map(|side| sandbox.read(&format!("out/{side}/{}.dasm", text(&difference["id"]))));
            let body = |listing: &str| listing.rsplit_once("; Total bytes").unwrap().0.to_owned();
            assert!(
                body(&base) != body(&diff) && base.contains(shown),
                "{change}:\n{base}"
            );
        }
    }
}

#[test]
fn the_files_agree_with_the_result() {
    let sandbox = Sandbox::new();
    let ran = sandbox
        .run(&[
            "asmdiffs",
            NO_PROMOTION,
            "live",
            "-c",
            &UNTIERED,
            "-o",
            "out",
            "--json",
            "out.json",
            "--exit-zero-on-diff",
        ])
        .expect(0);
    let (result, files): (Value, _) = (
        serde_json::from_str(&sandbox.read("out.json")).unwrap(),
        sandbox.report("out"),
    );
    // As jit-analyze reads them.
    let bytes_in = |side: &str| -> i64 {
        let lines = files
            .iter()
            .filter(|(name, _)| name.starts_with(side))
            .flat_map(|(_, listing)| listing.lines());
        lines
            .filter_map(|line| {
                line.strip_prefix("; Total bytes of code ")?
                    .split_once(", prolog size ")?
                    .0
                    .parse::<i64>()
                    .ok()
            })
            .sum()
    };
    let change =
        number(&result["diff"]["code_bytes"]) as i64 - number(&result["base"]["code_bytes"]) as i64;
    assert!(change < 0 && bytes_in("diff") - bytes_in("base") == change);
    assert_eq!(
        sandbox.read("out/details.csv").lines().count() as u64,
        1 + number(&result["base"]["contexts"])
    );
    let verdict = ran.stdout.lines().last().unwrap();
    assert!(
        verdict.starts_with("improved: ")
            && ["out/summary.md", "out/report.html"]
                .iter()
                .all(|name| sandbox.read(name).contains(verdict))
    );
    assert!(ran.stdout.contains("\n@@ -") && !ran.stdout.contains('\x1b'));
    let total = files
        .values()
        .find(|listing| listing.starts_with("; Assembly listing for method Shop.Cart:Total("))
        .unwrap();
    assert!(
        total.contains("call     qword ptr [Shop.Cart:TaxRate]"),
        "{total}"
    );
}

#[test]
fn both_targets_are_compared_in_one_run() {
    let sandbox = Sandbox::new();
    let flags = [
        "-c",
        &UNTIERED,
        "--target",
        "x64,arm64",
        "--method",
        "Shop.",
        "-o",
        "out",
        "--max-missed",
        "100",
    ];
    let result = sandbox.json(
        1,
        &[
            &["asmdiffs", "core,JitEnablePhysicalPromotion=0", "core"],
            &flags[..],
        ]
        .concat(),
    );
    let total = |target: &str| {
        let is_total = |difference: &&Value| {
            difference["target"] == target
                && text(&difference["method"]).starts_with("Shop.Cart:Total")
        };
        list(&result["differences"])
            .iter()
            .find(is_total)
            .unwrap_or_else(|| panic!("no difference on {target}"))
    };
    let listing = sandbox.read(&format!(
        "out/diff/{}.arm64.dasm",
        text(&total("arm64")["id"])
    ));
    assert!(
        listing.contains("stp ")
            && listing.contains("Shop.Cart:TaxRate")
            && !listing.contains(".inst"),
        "{listing}"
    );
    let [x64, arm64] = ["x64", "arm64"].map(|target| total(target)["diff_score"].as_f64().unwrap());
    assert!(
        (0.5..2.0).contains(&(x64 / arm64)),
        "one method scores {x64} and {arm64}"
    );
    sandbox
        .run(&[&["asmdiffs", "live", "core"], &flags[..]].concat())
        .refuses("cannot make arm64 code");
}

#[test]
fn misses_trip_the_gate_until_the_collection_is_filled() {
    let sandbox = Sandbox::new();
    let [dotnet, program] = shop_command();
    sandbox
        .run(&[
            "collect",
            "-o",
            "shop.spmi",
            "--no-r2r",
            "--only-live",
            "--",
            &dotnet,
            &program,
        ])
        .expect(0);
    let original = fs::read(sandbox.path("shop.spmi")).unwrap();
    let compare = [
        "asmdiffs",
        "live",
        "live,JitNoInline=1",
        "--exit-zero-on-diff",
    ];
    let before = sandbox.json(1, &compare);
    assert_eq!(before["tripped"], json!(["missed_percent"]));
    assert!(
        list(&before["notes"])
            .iter()
            .any(|note| text(note).contains("--fill -- COMMAND")),
        "{}",
        before["notes"]
    );

    let after = sandbox.json(
        0,
        &[&compare[..], &["--fill", "--", &dotnet, &program]].concat(),
    );
    assert_eq!(
        (&after["diff"]["missed"], &after["notes"]),
        (&json!(0), &json!([]))
    );
    assert!(
        number(&after["compared"]) > 300,
        "it was recorded without ReadyToRun again"
    );
    assert!(
        text(&after["causes"][0]["cause"]).starts_with("no longer inlines "),
        "{}",
        after["causes"][0]
    );
    assert!(
        fs::read(sandbox.path("shop.spmi")).unwrap() == original
            && sandbox.path("filled/shop.spmi").exists()
    );
    sandbox
        .run(&[&compare[..], &["--fill", "--", "false"]].concat())
        .refuses("the command failed with status 1");
}

#[test]
fn summarized_shards_equal_one_run() {
    let sandbox = Sandbox::new();
    let compare = [
        "asmdiffs",
        "live",
        NO_PROMOTION,
        "-c",
        &UNTIERED,
        "--exit-zero-on-diff",
    ];
    let whole = sandbox
        .run(&[&compare[..], &["-o", "whole"]].concat())
        .expect(0);
    for shard in 1..=3 {
        sandbox
            .run(
                &[
                    &compare[..],
                    &[
                        "--shard",
                        &format!("{shard}/3"),
                        "--json",
                        &format!("{shard}.json"),
                    ],
                ]
                .concat(),
            )
            .expect(0);
    }
    let joined = sandbox
        .run(&["summarize", "3.json", "1.json", "2.json", "-o", "joined"])
        .expect(1);
    assert_eq!(joined.stdout, whole.stdout);
    assert!(sandbox.report("joined") == sandbox.report("whole"));

    sandbox
        .run(&["summarize", "1.json", "2.json"])
        .refuses("shard 3/3 is missing");
    sandbox
        .run(&["summarize", "whole/summary.md"])
        .refuses("whole/summary.md: it is not the --json result of a comparison");
}

#[test]
fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("file"), "text").unwrap();
    let with =
        |more: &[&str]| sandbox.run(&[&["asmdiffs", "live"], more, &["-c", &UNTIERED]].concat());
    with(&["./file"]).refuses("is not a JIT");
    with(&["live,JitEnablePhysicalPromtion=0"]).refuses("JitEnablePhysicalPromotion");
    with(&["live", "-o", "file"]).refuses("cannot make the folder file");
    with(&["live", "-c", "file"]).refuses("file is not a collection");
    with(&[&tampered("decline"), "--method", "Stock:TryTake"]).refuses("nothing was compared");
}
