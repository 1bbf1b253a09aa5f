//! A default collection answers JITs that it knew nothing of.

use crate::*;
use std::collections::{BTreeMap, BTreeSet};

const INLINER_OPTIONS: [&str; 3] = [
    "JitNoInline=1",
    "JitExtDefaultPolicyMaxIL=100",
    "JitExtDefaultPolicyMaxBB=10",
];

fn record_shop(desk: &Desk, flags: &str) {
    let command = format!("collect --no-r2r {flags} --");
    desk.with(&command, &[&dotnet(10), &text(kit::shop())])
        .expect(0);
}

/// The whole result, and the new size of each method that differs.
fn differences(desk: &Desk, file: &str, diff: &str) -> (Value, BTreeMap<String, u64>) {
    let result = desk
        .spmi(&format!("asmdiffs live {diff} -c {file} --json -"))
        .json();
    let size = |row: &Value| {
        let method = row["method"].as_str().unwrap().to_owned();
        (method, row["diff_bytes"].as_u64().unwrap())
    };
    let sizes = result["differences"].as_array().unwrap().iter().map(size);
    let sizes = sizes.collect();
    (result, sizes)
}

fn count(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

/// The truth comes from shadows, which ask the runtime itself and keep marks of their own.
#[test]
fn a_change_to_the_inliner_is_found_as_a_shadow_finds_it() {
    let desk = Desk::new();
    let shadows = INLINER_OPTIONS.map(|option| format!("--also live,{option}"));
    record_shop(&desk, "-o default.spmi");
    record_shop(
        &desk,
        &format!("-o truth.spmi --only-live {}", shadows.join(" ")),
    );
    let methods =
        |file: &str| BTreeSet::from_iter(strings(&desk.list(&format!("-c {file}")), "method"));
    let in_both = &methods("default.spmi") & &methods("truth.spmi");
    let mut all = 0;
    let mut other_size = 0;
    for option in INLINER_OPTIONS {
        let diff = format!("live,{option}");
        let (result, mut found) = differences(&desk, "default.spmi", &diff);
        let (_, mut truth) = differences(&desk, "truth.spmi", &diff);
        let missed = count(&result["diff"]["missed"]);
        let contexts = count(&result["diff"]["contexts"]);
        assert!(missed * 50 <= contexts, "{option}: {missed} of {contexts}");
        assert!(truth.len() >= 3, "{option} changed too little to tell");
        // Each recording has a method or two that the other lacks.
        found.retain(|method, _| in_both.contains(method));
        truth.retain(|method, _| in_both.contains(method));
        let spurious: Vec<_> = found.keys().filter(|id| !truth.contains_key(*id)).collect();
        assert!(spurious.is_empty(), "{option}: {spurious:?}");
        assert!(
            found.len() * 20 >= truth.len() * 19,
            "{option}: {} of {}",
            found.len(),
            truth.len()
        );
        all += found.len();
        other_size += found
            .iter()
            .filter(|(id, size)| truth[*id] != **size)
            .count();
    }
    // A JIT may fold a value that differs from one run to the next.
    assert!(other_size * 50 <= all, "{other_size} of {all}");
}

#[test]
fn a_question_is_answered_whatever_room_the_jit_gives_it() {
    let desk = Desk::new();
    record_shop(&desk, "-o a.spmi");
    let side = desk
        .spmi("replay live,JitGuardedDevirtualizationMaxTypeChecks=3 -c a.spmi --json -")
        .json();
    assert!(
        count(&side["borrowed"]) > 0 && side["missed"] == 0,
        "{side:#}"
    );
}

#[test]
fn a_selection_gives_what_the_whole_collection_does() {
    let desk = Desk::new();
    record_shop(&desk, "-o a.spmi");
    let diff = "live,JitExtDefaultPolicyMaxIL=100";
    let (_, whole) = differences(&desk, "a.spmi", diff);
    let mut joined = BTreeMap::new();
    for shard in ["1/3", "2/3", "3/3"] {
        let selection = format!("a.spmi --no-cache --shard {shard}");
        joined.extend(differences(&desk, &selection, diff).1);
    }
    assert!(whole.len() >= 3);
    assert_eq!(joined, whole);
}

#[test]
fn merged_and_extracted_collections_keep_their_survey() {
    let desk = Desk::new();
    record_shop(&desk, "-o a.spmi");
    desk.spmi("merge -o merged.spmi a.spmi").expect(0);
    desk.spmi("extract -c a.spmi --assembly shop -o own.spmi")
        .expect(0);
    let diff = "live,JitNoInline=1";
    let (_, expected) = differences(&desk, "a.spmi --assembly shop", diff);
    assert!(expected.len() >= 10);
    for file in ["merged.spmi --assembly shop", "own.spmi"] {
        assert_eq!(differences(&desk, file, diff).1, expected, "{file}");
    }
}

#[test]
fn what_never_changes_in_a_runtime_is_there_unasked() {
    let desk = Desk::new();
    desk.record("-o a.spmi --tiering on --no-r2r", "features");
    for option in ["JitCollect64BitCounts=1", "JitELTHookEnabled=1"] {
        let side = desk
            .spmi(&format!("replay live,{option} -c a.spmi --json -"))
            .json();
        let missed = count(&side["missed"]);
        let contexts = count(&side["contexts"]);
        assert!(count(&side["borrowed"]) > 0, "{option} asked nothing new");
        assert!(missed * 100 <= contexts, "{option}: {side:#}");
    }
}

#[test]
fn the_survey_leaves_the_program_as_it_is_on_every_version() {
    for major in [8, 9, 10] {
        let desk = Desk::new();
        for (scenario, flags) in [
            ("features", "--no-r2r"),
            ("features", "--no-r2r --tiering on"),
            ("threads", "--tiering on"),
            ("unload", ""),
        ] {
            let program = [dotnet(major), scenarios(), scenario.into()];
            let plain = kit::stdout_of(kit::command(&program[0]).args(&program[1..]));
            let command = format!("collect -o a.spmi --force {flags} --");
            let recorded = desk
                .with(&command, &program.each_ref().map(String::as_str))
                .expect(0);
            // An assembly may be loaded sooner, as the manual says.
            let lines =
                |output: &str| -> BTreeSet<String> { output.lines().map(str::to_owned).collect() };
            assert_eq!(lines(&recorded.stdout), lines(&plain), "{major} {flags}");
            desk.verify("a.spmi");
        }
    }
}
