//! jit-core under `spmi run`, against RyuJIT.

use std::sync::LazyLock;

use spmi_harness::platform::Platform;
use spmi_harness::{Mode, Subject, generator};

static X64: LazyLock<Platform> = LazyLock::new(|| Platform::X64 {
    spmi: spmi_testkit::built("spmi"),
});
static CHECKS: LazyLock<Subject> = LazyLock::new(|| Subject::checks(&X64, &[]).unwrap());
static TAIL_CALLS: LazyLock<Subject> =
    LazyLock::new(|| Subject::tail_calls(&X64).unwrap().unwrap());
static GENERATED: LazyLock<Subject> = LazyLock::new(|| Subject::generated(&X64, 0..150).unwrap());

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
                assert_eq!(GENERATED.cases(), 150);
                GENERATED.check(&X64, Mode::$mode).unwrap();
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

/// In this program a fold looks through an instruction whose own operands are still to be replaced.
#[test]
fn a_definition_that_is_laid_out_after_its_use() {
    Subject::generated(&X64, 9486..9487)
        .unwrap()
        .check(&X64, Mode::Optimised)
        .unwrap();
}

#[test]
fn hardware_intrinsics() {
    Subject::checks(&X64, &["Hardware".to_owned()])
        .unwrap()
        .check(&X64, Mode::Optimised)
        .unwrap();
}

#[test]
fn a_seed_gives_the_same_program_in_any_company() {
    let alone = generator::assembly(7..8);
    let (_, program) = alone.split_once("static class P7 ").unwrap();
    assert!(generator::assembly(5..9).contains(program));
}
