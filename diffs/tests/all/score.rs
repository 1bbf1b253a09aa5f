//! Frequencies, seen through the score: how much one more instruction at some place adds to it.

use jit_ee::output::{Compiled, RelocTarget};
use jit_ee::profile::{Profile, ProfileItem};
use jit_ee::{OffsetMapping, PgoKind};
use spmi_diffs::Side;
use spmi_diffs::compare::ending;
use spmi_diffs::score::IlCounts;

use crate::fixtures::*;

fn score(compiled: Compiled, counts: Option<&IlCounts>) -> f64 {
    ending(Side {
        counts,
        ..side(&ok(compiled))
    })
    .measures()
    .unwrap()
    .score
    .cycles()
}

/// How often the two bytes at `@@` run: the cost of a division there, over that of a division run
/// once.
fn runs_with(code: &str, prepare: impl Fn(Compiled) -> Compiled, counts: Option<&IlCounts>) -> f64 {
    let division = "f7f1";
    let increment = "ffc0";
    let with = |filling| score(prepare(x64(&code.replace("@@", filling))), counts);
    let runs = (with(division) - with(increment))
        / (score(x64(division), None) - score(x64(increment), None));
    (runs * 10.0).round() / 10.0
}

fn runs(code: &str) -> f64 {
    runs_with(code, |compiled| compiled, None)
}

fn mapped(statements: &[(u32, u32)]) -> impl Fn(Compiled) -> Compiled {
    |mut compiled| {
        let mapping = |&(native_offset, il_offset)| OffsetMapping {
            native_offset,
            il_offset,
            source: 0,
        };
        compiled.outputs.boundaries = statements.iter().map(mapping).collect();
        compiled
    }
}

#[test]
fn branches_split_the_weight_and_joins_restore_it() {
    assert_eq!(runs("7402 @@ c3"), 0.5);
    assert_eq!(runs("7402 ffc0 @@ c3"), 1.0);
}

#[test]
fn loops_multiply_however_many_exits_they_have() {
    assert_eq!(runs("@@ 75fc c3"), 8.0);
    assert_eq!(runs("ffc0 @@ 75fc 75f8 c3"), 64.0);
    assert!(runs("7406 7404 @@ 75f8 c3") > 7.7);
    assert_eq!(runs("7406 7404 ffc0 75f8 @@ c3"), 1.0);
}

#[test]
fn loop_inversion_hardly_moves_the_body() {
    let top_tested = runs("7404 @@ ebfa c3");
    let inverted = runs("7404 @@ 75fc c3");
    assert!(
        (top_tested / inverted - 1.0).abs() < 0.07,
        "{top_tested} against {inverted}"
    );
}

#[test]
fn a_loop_with_two_entries_is_one_loop() {
    assert_eq!(runs("7402 ffc0 @@ 75fa c3"), 8.0);
}

#[test]
fn throws_take_no_weight() {
    assert_eq!(runs("7303 @@ c3 ffd0 cc"), 1.0);
    assert_eq!(runs("7301 c3 @@ ffd0 cc"), 0.0);
}

#[test]
fn a_called_finally_runs() {
    assert_eq!(runs("e801000000 c3 @@ c3"), 1.0);
}

#[test]
fn a_switch_shares_its_weight_among_its_cases() {
    let table = |compiled| {
        let mut compiled = relocated(compiled, 3, RelocTarget::Data(0));
        compiled.outputs.data = [22u32, 25]
            .iter()
            .flat_map(|target| target.to_le_bytes())
            .collect();
        compiled
    };
    assert_eq!(
        runs_with(
            "488d0d00000000 8b0cb9 488d15efffffff 4801d1 ffe1 @@ c3 c3",
            table,
            None
        ),
        0.5
    );
}

#[test]
fn the_fallback_of_a_cloned_loop_is_cold() {
    // The fast loop has lost its second statement.
    let statements = mapped(&[(0, 0), (2, 5), (6, 9), (7, 5), (9, 7), (11, 9)]);
    assert_eq!(
        runs_with("7405 @@ 75fc c3 ffc0 75fc c3", &statements, None),
        8.0
    );
    assert_eq!(
        runs_with("7405 ffc0 75fc c3 @@ 75fc c3", &statements, None),
        0.0
    );
}

#[test]
fn a_profile_replaces_the_guess() {
    let counts = IlCounts::new(10.0, [(0..5, 10.0), (5..9, 1000.0), (9..10, 10.0)]);
    let once = mapped(&[(0, 0), (2, 5), (4, 7), (6, 9)]);
    assert_eq!(runs_with("31c0 @@ 75fc c3", once, counts.as_ref()), 100.0);
    // Unrolled by two, each copy runs half as often.
    let twice = mapped(&[(0, 0), (2, 5), (4, 7), (6, 5), (8, 7), (10, 9)]);
    assert_eq!(
        runs_with("31c0 @@ ffc1 ffc0 75f8 c3", twice, counts.as_ref()),
        50.0
    );
}

#[test]
fn a_profile_fits_a_cloned_loop_that_has_lost_its_first_statement() {
    let counts = IlCounts::new(10.0, [(0..5, 10.0), (5..9, 1000.0), (9..10, 10.0)]);
    let statements = mapped(&[(0, 0), (2, 7), (6, 9), (7, 5), (9, 7), (11, 9)]);
    let code = "7405 @@ 75fc c3 ffc0 75fc c3";
    assert_eq!(runs_with(code, statements, counts.as_ref()), 100.0);
}

#[test]
fn a_profile_is_read_against_the_il() {
    // ldarg.0; brfalse.s 5; nop; nop; ret
    let il = [0x02, 0x2c, 0x02, 0x00, 0x00, 0x2a];
    let count = |il_offset, count| ProfileItem {
        kind: PgoKind::BLOCK_INT_COUNT,
        il_offset,
        other: 0,
        values: vec![count],
    };
    let profile = Profile {
        items: vec![count(0, 200), count(3, 20), count(5, 200)],
        ..Profile::default()
    };
    let counts = IlCounts::from_profile(&il, &[], &profile);
    assert_eq!(
        runs_with(
            "7402 @@ c3",
            mapped(&[(0, 0), (2, 3), (4, 5)]),
            counts.as_ref()
        ),
        0.1
    );
}

#[test]
fn a_comparison_is_free_straight_before_its_branch() {
    let [fused, apart, alone] =
        ["89c1 39c8 7400 c3", "39c8 89c1 7400 c3", "89c1 7400 c3"].map(|it| score(x64(it), None));
    assert!(
        fused == alone && fused < apart,
        "{fused}, {apart} and {alone}"
    );
}

#[test]
fn a_call_costs_more_than_a_small_inlined_body() {
    assert!(score(calling(0x1000, "A:Get"), None) > score(x64("8b07 ffc0 c3"), None));
}

#[test]
fn arm64_has_loops_and_costs_too() {
    let add = 0x8b020020;
    let sdiv = 0x9ac20c20;
    let loop_back = 0x54ffffe1;
    let ret = 0xd65f03c0;
    let dearer = |words: &dyn Fn(u32) -> Vec<u32>| {
        score(arm64(&words(sdiv)), None) - score(arm64(&words(add)), None)
    };
    let straight = dearer(&|word| vec![word, ret]);
    let looped = dearer(&|word| vec![word, loop_back, ret]);
    assert!(
        straight > 10.0 && (looped / straight - 8.0).abs() < 0.01,
        "{straight} and {looped}"
    );
}
