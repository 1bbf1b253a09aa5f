//! jit-core under `spmi run`, against RyuJIT.

use std::sync::LazyLock;

use spmi_harness::checks::Subject;
use spmi_harness::compare::compare;
use spmi_harness::marked;
use spmi_harness::mode::{Mode, Variant};
use spmi_harness::platform::Platform;
use spmi_harness::unit::Unit;

static X64: LazyLock<Platform> = LazyLock::new(|| Platform::X64 {
    spmi: spmi_testkit::built("spmi"),
    jit: "core".to_owned(),
});
static CHECKS: LazyLock<Subject> = LazyLock::new(|| Subject::checks(&X64, &[]).unwrap());
static TAIL_CALLS: LazyLock<Subject> =
    LazyLock::new(|| Subject::tail_calls(&X64).unwrap().unwrap());

/// Every program is compared in every variant, and none differs.
#[track_caller]
fn assert_same(units: &[Unit], variants: &[Variant]) {
    let comparison = compare(&X64, units, variants).unwrap();
    let differences = comparison.differences.iter();
    let differences: Vec<String> = differences
        .map(|it| format!("seed {} {} ({})", it.seed(), it.outcome, it.variant))
        .collect();
    assert_eq!(differences, [""; 0]);
    assert_eq!(comparison.left_out, []);
    let programs = units.iter().flat_map(|unit| unit.seeds.clone()).count();
    assert_eq!(comparison.compared, vec![programs; variants.len()]);
}

macro_rules! in_each_mode {
    ($($name:ident: $mode:ident),*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn self_checking_programs() {
                CHECKS.check(&X64, Mode::$mode).unwrap();
            }

            #[test]
            fn fsharp_tail_calls() {
                TAIL_CALLS.check(&X64, Mode::$mode).unwrap();
            }

            #[test]
            fn generated_programs() {
                assert_same(&Unit::generated(0..150), &[Mode::$mode.into()]);
            }
        }
    )*};
}

in_each_mode!(
    tier0: Tier0,
    optimised: Optimised,
    tiered: Tiered,
    tier0_collecting: Tier0Collecting,
    optimised_collecting: OptimisedCollecting
);

#[test]
fn hardware_intrinsics() {
    Subject::checks(&X64, &["Hardware".to_owned()])
        .unwrap()
        .check(&X64, Mode::Optimised)
        .unwrap();
}

#[test]
fn a_seed_gives_the_same_program_in_any_company() {
    for seed in [7, 107] {
        let text = |seeds| {
            let units = Unit::generated(seeds).into_iter();
            units.map(|it| marked::plain(&it.text)).collect::<String>()
        };
        let alone = text(seed..seed + 1);
        let (types, program) = alone.split_once(&format!("class P{seed}")).unwrap();
        let together = text(seed - 2..seed + 2);
        assert!(together.contains(program));
        assert!(together.contains(types.trim_end_matches("static ")));
    }
}
