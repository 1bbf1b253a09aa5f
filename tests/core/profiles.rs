//! Instrumentation, and what optimised code makes of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jit_ee::profile::ProfileItem;
use jit_ee::{EhClause, PgoKind};
use jit_il::profile::{NegativeCounts, reconstruct};
use jit_il::{FlowGraph, NextBranch};
use serde_json::Value;
use spmi_testkit::{compile, dotnet_path, shop, stdout_of};

use crate::listings::{Listings, TIERED, spmi};

static DEFAULT: LazyLock<Listings> = LazyLock::new(|| tiered(&[]));

fn program() -> PathBuf {
    compile("tiered", &["corpora/cases/Tiered.cs"], &["-optimize-"])
}

fn tiered(options: &[&str]) -> Listings {
    let listings = Listings::of(&program(), "Tiered:*", options, TIERED);
    assert!(
        listings.stdout.starts_with("19 7 6 "),
        "{}",
        listings.stdout
    );
    listings
}

/// The result of a command that reads a collection.
fn json(args: &[&str], collection: &Path) -> Value {
    let output = spmi()
        .args(args)
        .args(["--no-cache", "--json", "-", "-c"])
        .arg(collection)
        .output()
        .unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

#[test]
fn an_inlinee_keeps_its_profile_only_if_its_graph_is_the_roots() {
    let accounts = |it: &Listings| {
        ["PgoOffered", "PgoMismatched"].map(|name| it.method("Tiered:Caller (Tier1)").metric(name))
    };
    assert_eq!(accounts(&DEFAULT), [2, 0]);
    assert_eq!(accounts(&tiered(&["JitUniformFlowGraph=0"])), [2, 1]);
}

#[test]
fn the_call_count_survives_when_the_entry_heads_a_loop() {
    let counts = |it: &Listings| {
        ["PgoCalledCount", "PgoEntryCount"]
            .map(|name| it.method("Tiered:EntryIsHeader (Tier1)").metric(name))
    };
    // Unoptimised IL starts with a `nop`, outside the loop.
    let program = compile("tiered", &["corpora/cases/Tiered.cs"], &[]);
    let [[calls, runs], [fixed, _]] = ["JitRetainEntryWeight=1", "JitRetainEntryWeight=0"]
        .map(|option| counts(&Listings::of(&program, "Tiered:*", &[option], TIERED)));
    // The loop runs ten times for each call, and one call may have been under way.
    assert!(
        calls >= 29 && runs.abs_diff(10 * calls) <= 10,
        "{calls} calls, {runs} runs"
    );
    assert!(fixed == 100 && calls != fixed);
}

#[test]
fn a_call_with_three_common_classes_is_guarded_for_several() {
    let inlinees = |listings: &Listings| {
        listings
            .method("Tiered:Guessed (Tier1)")
            .metric("InlineCount")
    };
    // The histogram is a sample, in which one of the three may be too rare.
    assert!(inlinees(&DEFAULT) >= 2);
    assert!(inlinees(&tiered(&["JitGuardedDevirtualizationMaxTypeChecks=1"])) <= 1);
}

#[test]
fn histograms_give_guarded_calls() {
    let guarded = DEFAULT.method("Tiered:Guarded (Tier1)");
    // The rare class may have just enough of the samples for a guard of its own.
    assert!(
        matches!(
            [guarded.metric("GDV"), guarded.metric("InlineCount")],
            [2, 2 | 3]
        ),
        "{}",
        guarded.0
    );
    assert_eq!(
        tiered(&["JitEnableGuardedDevirtualization=0"])
            .method("Tiered:Guarded (Tier1)")
            .metric("InlineCount"),
        0
    );
}

#[test]
fn an_enumerator_behind_guards_gets_a_loop_of_its_own() {
    for name in ["OverList", "OverSet", "OverIterator"] {
        let method = DEFAULT.method(&format!("Tiered:{name} (Tier1)"));
        assert!(method.metric("PathsCloned") > 0, "{}", method.0);
    }
}

#[test]
fn the_rare_arm_of_a_loop_is_out_of_line() {
    let raced = DEFAULT.method("Tiered:Raced (Tier1)");
    let detours = raced
        .hot_loop()
        .into_iter()
        .filter(|it| it.starts_with("jmp") || it.starts_with("sar"));
    assert!(
        raced.count("sar") > 0 && detours.count() == 0,
        "{}",
        raced.0
    );
}

#[test]
fn a_long_loop_moves_to_optimised_code() {
    assert!(
        !DEFAULT
            .method("Tiered:LongLoop (Tier1-OSR)")
            .loop_uses_stack()
    );
    let sum = (0..500_000i64).fold(0i64, |sum, i| sum.wrapping_add(i ^ (sum >> 3)));
    assert_eq!(DEFAULT.stdout.trim(), format!("19 7 6 {sum}"));
}

/// Records the program on jit-core, with another JIT as a shadow.
fn record(folder: &Path, shadow: &str) -> PathBuf {
    let [listings, collection] = ["listings", "tiered.spmi"].map(|name| folder.join(name));
    let live = format!(
        "core,JitDisasm=Tiered:*,JitStdOutFile={}",
        listings.display()
    );
    let mut collect = spmi();
    collect
        .args([
            "collect",
            "--tiering",
            "on",
            "--only-live",
            "--jit",
            &live,
            "--also",
            shadow,
            "-o",
        ])
        .arg(&collection);
    stdout_of(collect.arg("--").args([dotnet_path(), program(), listings]));
    collection
}

#[test]
fn racing_counters_move_less_code_if_negative_counts_are_repaired() {
    let folder = tempfile::tempdir().unwrap();
    let collection = record(folder.path(), "core");
    let [repaired, zeroed] = ["core", "core,JitRepairNegativeCounts=0"].map(|jit| {
        let noisy = [
            "asmdiffs",
            jit,
            jit,
            "--method",
            "Raced",
            "--tier",
            "Tier1",
            "--profile-noise",
            "2",
        ];
        let results = ["1", "2", "3", "4", "5", "6"].map(|seed| {
            json(
                &[&noisy[..], &["--profile-seed", seed]].concat(),
                &collection,
            )
        });
        assert!(
            results
                .iter()
                .any(|result| result["diff"]["metrics"]["PgoNegativeCounts"].as_u64() > Some(0))
        );
        results
            .iter()
            .map(|result| result["different"].as_u64().unwrap())
            .sum::<u64>()
    });
    assert!(
        repaired < zeroed,
        "{repaired} methods change with the repair, and {zeroed} without"
    );
}

#[test]
fn a_change_that_breaks_profile_matching_trips_the_nightly_gate() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("spmi.toml");
    let broken = "core,JitUniformFlowGraph=0";
    record(folder.path(), broken);
    fs::write(
        &config,
        format!("base = 'core'\ndiff = '{broken}'\ncollections = ['tiered.spmi']\n[gates]\nnew_pgo_mismatches = 0\n"),
    )
    .unwrap();
    let night = spmi()
        .args(["nightly", "--no-cache", "--json", "-", "--config"])
        .arg(config)
        .output()
        .unwrap();
    let result: Value = serde_json::from_slice(&night.stdout).unwrap();
    assert_eq!(
        (night.status.code(), &result["tripped"][0]),
        (Some(1), &"new_pgo_mismatches".into())
    );
    assert!(
        result["gates"].to_string().contains("Tiered:Callee("),
        "{result}"
    );
}

#[test]
fn profiles_of_either_jit_match_and_stale_ones_do_not() {
    let folder = tempfile::tempdir().unwrap();
    for live in ["live", "core"] {
        let collection = folder.path().join(format!("{live}.spmi"));
        let mut collect = spmi();
        collect.args([
            "collect",
            "--tiering",
            "on",
            "--no-r2r",
            "--only-live",
            "--jit",
            live,
            "--also",
            "core",
            "-o",
        ]);
        stdout_of(
            collect
                .arg(&collection)
                .arg("--")
                .args([dotnet_path(), shop()]),
        );
        let [fresh, stale] = ["0", "100"].map(|percent| {
            json(&["replay", "core", "--profile-stale", percent], &collection)["pgo"].clone()
        });
        assert!(
            fresh["offered"].as_u64().unwrap() > 0 && fresh["mismatched"] == 0,
            "{live}: {fresh}"
        );
        assert!(stale["mismatched"].as_u64().unwrap() > 0, "{live}: {stale}");
    }
}

/// The runtime's own dump of the counters is the judge, for graphs with every kind of edge.
#[test]
fn sparse_counters_give_the_counts_of_counters_on_every_block() {
    let dump = tempfile::NamedTempFile::new().unwrap();
    let settings = [
        ("DOTNET_TieredCompilation", "1"),
        ("DOTNET_TieredPGO_InstrumentOnlyHotCode", "0"),
        ("DOTNET_TC_CallCounting", "0"),
        ("DOTNET_OSR_HitLimit", "7FFFFFFF"),
        ("DOTNET_WritePGOData", "1"),
        ("DOTNET_PGODataPath", dump.path().to_str().unwrap()),
    ];
    let methods = Listings::of(
        &compile("flow", &["corpora/cases/Flow.cs"], &[]),
        "",
        &["JitCountEveryBlock=1"],
        &settings,
    )
    .stdout;
    let dump = fs::read_to_string(dump.path()).unwrap();
    assert_eq!(methods.lines().count(), 7);
    for method in methods.lines() {
        let numbers = |list: &str| -> Vec<u32> {
            list.split(',')
                .map(|number| number.parse().unwrap())
                .collect()
        };
        let mut fields = method.split_whitespace();
        let name = fields.next().unwrap();
        let il = numbers(fields.next().unwrap());
        let clauses = fields.map(numbers).map(|words| {
            let [
                flags,
                try_offset,
                try_length,
                handler_offset,
                handler_length,
                class_token_or_filter_offset,
            ] = words[..].try_into().unwrap();
            EhClause {
                flags,
                try_offset,
                try_length,
                handler_offset,
                handler_length,
                class_token_or_filter_offset,
            }
            .into()
        });
        let il: Vec<u8> = il.into_iter().map(|byte| byte as u8).collect();
        let graph = FlowGraph::build(&il, clauses.collect(), NextBranch::Folded).unwrap();

        let section = dump
            .split("@@@")
            .find(|section| section.contains(&format!("MethodName: Flow.{name}\n")))
            .unwrap();
        let items = section
            .split("Schema InstrumentationKind ")
            .skip(1)
            .map(|item| {
                let words: Vec<i64> = item
                    .split_whitespace()
                    .filter_map(|word| word.parse().ok())
                    .collect();
                ProfileItem {
                    kind: PgoKind(words[0] as u32),
                    il_offset: words[1] as i32,
                    other: words[3] as i32,
                    values: words[4..].iter().map(|&it| it as u64).collect(),
                }
            });
        let (dense, sparse): (Vec<_>, Vec<_>) =
            items.partition(|item| item.kind == PgoKind::BLOCK_INT_COUNT);
        let counted: Vec<f64> = dense.iter().map(|item| item.values[0] as f64).collect();
        assert_eq!(
            reconstruct(&graph, &sparse, NegativeCounts::Repair)
                .unwrap()
                .blocks,
            counted,
            "{name}"
        );
        assert!(
            sparse
                .iter()
                .filter(|item| item.kind == PgoKind::EDGE_INT_COUNT)
                .count()
                <= dense.len(),
            "{name}"
        );
    }
}
