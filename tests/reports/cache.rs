//! A side that came from the cache is known by its CPU time, which no second compile would repeat.

use crate::sandbox::*;
use serde_json::Value;
use spmi_testkit::{built, ryujit};
use std::fs;

fn seconds(result: &Value) -> [f64; 2] {
    ["base", "diff"].map(|side| result[side]["jit_seconds"].as_f64().unwrap())
}

fn compare(sandbox: &Sandbox, status: i32, args: &[&str]) -> Value {
    sandbox.json(
        status,
        &[&["asmdiffs", "-c", &UNTIERED, "--method", "Shop."], args].concat(),
    )
}

#[test]
fn the_base_is_compiled_once() {
    let sandbox = Sandbox::new();
    let first = compare(&sandbox, 0, &["live", "live"]);
    assert_ne!(
        seconds(&first)[0],
        seconds(&first)[1],
        "equal sides of one run are both compiled"
    );
    let second = compare(&sandbox, 1, &["live", NO_PROMOTION]);
    assert_eq!(seconds(&second)[0], seconds(&first)[0]);
    let cached = compare(&sandbox, 1, &["live", NO_PROMOTION]);
    let fresh = compare(&sandbox, 1, &["live", NO_PROMOTION, "--no-cache"]);
    assert_eq!(
        (seconds(&cached), &cached["differences"]),
        (seconds(&second), &fresh["differences"])
    );
    assert_ne!(seconds(&fresh)[0], seconds(&first)[0]);
}

#[test]
fn a_rebuilt_jit_is_not_mistaken_for_the_old_one() {
    let sandbox = Sandbox::new();
    for (library, status) in [(ryujit("10.0.0"), 0), (built("libjitcore.so"), 1)] {
        fs::copy(library, sandbox.path("jit.so")).unwrap();
        compare(
            &sandbox,
            status,
            &[ryujit("10.0.0").to_str().unwrap(), "./jit.so"],
        );
    }
}

#[test]
fn a_damaged_or_unusable_cache_changes_nothing() {
    let sandbox = Sandbox::new();
    let expected = compare(&sandbox, 1, &["live", NO_PROMOTION])["differences"].clone();
    let results = sandbox.path("cache/spmi/results");
    for start in [40_000, 0] {
        for shelf in fs::read_dir(&results)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let mut bytes = fs::read(&shelf).unwrap();
            bytes
                .iter_mut()
                .skip(start)
                .step_by(301)
                .for_each(|byte| *byte ^= 1);
            fs::write(shelf, bytes).unwrap();
        }
        assert_eq!(
            compare(&sandbox, 1, &["live", NO_PROMOTION])["differences"],
            expected
        );
    }
    fs::remove_dir_all(&results).unwrap();
    fs::write(&results, "a file").unwrap();
    assert_eq!(
        compare(&sandbox, 1, &["live", NO_PROMOTION])["differences"],
        expected
    );
}
