//! jit-core under `spmi run`, against RyuJIT.

use std::sync::LazyLock;

use spmi_harness::checks::Subject;
use spmi_harness::compare::compare;
use spmi_harness::mode::{Mode, Variant, settings};
use spmi_harness::platform::Platform;
use spmi_harness::unit::Unit;
use spmi_harness::{frames, marked};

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
fn generated_programs_with_a_collection_at_every_safepoint() {
    let modes = [Mode::Safepoints.into(), Mode::Tier0Safepoints.into()];
    assert_same(&Unit::generated(90..110), &modes);
}

#[test]
fn generated_programs_have_their_lines_in_a_debug_build() {
    assert_same(&Unit::generated(0..50), &[Mode::Debuggable.into()]);
}

#[test]
fn generated_programs_without_each_optional_pass() {
    let passes = X64.optional_passes().unwrap();
    assert!(passes.len() >= 20, "{passes:?}");
    let variants: Vec<_> = passes.iter().map(|it| Variant::without_pass(it)).collect();
    assert_same(&Unit::generated(75..125), &variants);
}

#[test]
fn generated_programs_reach_each_optimisation_of_loops_and_objects() {
    let listings = tempfile::NamedTempFile::new().unwrap();
    let variant = Variant {
        mode: Mode::Optimised,
        options: settings(&[
            ("JitDisasm", "KernelLoop;BriefObjects"),
            ("JitStdOutFile", listings.path().to_str().unwrap()),
        ]),
    };
    assert_same(&Unit::generated(0..400), &[variant]);
    let listings = std::fs::read_to_string(listings).unwrap();
    for metric in [
        "LoopsUnrolled",
        "LoopsCloned",
        "LoopsVectorized",
        "ObjectsInFrame",
        "AllocationsSunk",
        "GDV",
    ] {
        assert!(listings.contains(&format!("; {metric} ")), "{metric}");
    }
}

#[test]
fn every_shape_of_loop_can_be_suspended() {
    let variants = [Mode::Tier0, Mode::Optimised].map(Variant::from);
    assert_same(&Unit::waiting_loops(), &variants);
}

#[test]
fn a_profiler_hears_of_each_call_with_its_arguments_and_result() {
    frames::check_profiler(&X64).unwrap();
}

#[test]
fn only_with_its_cookie_does_a_method_that_overruns_its_buffer_end_the_process() {
    frames::check_cookie(&X64).unwrap();
    let unguarded = Platform::X64 {
        spmi: spmi_testkit::built("spmi"),
        jit: "core,JitStackCookie=0".to_owned(),
    };
    let error = frames::check_cookie(&unguarded).unwrap_err().to_string();
    assert!(error.contains("goes on after an overrun"), "{error}");
}

/// jit-core, inside the JIT that changes one thing.
fn tampered(change: &str) -> Platform {
    let [wrapper, core] = ["libtamper_jit.so", "libjitcore.so"].map(spmi_testkit::built);
    Platform::X64 {
        spmi: spmi_testkit::built("spmi"),
        jit: format!(
            "{},Tamper={change},TamperJit={}",
            wrapper.display(),
            core.display()
        ),
    }
}

#[test]
fn a_wrong_constant_in_a_generated_program_is_found_and_reduced_to_a_few_lines() {
    let platform = tampered("constant");
    let marked = [
        ("DirtyStack();", "Show(0x5EED1234);"),
        (
            "call void Effects::DirtyStack()",
            "ldc.i8 1592594996\ncall void Effects::Show(int64)",
        ),
    ];
    for (seed, (before, after)) in [7, 107].into_iter().zip(marked) {
        let mut unit = Unit::generated(seed..seed + 1).remove(0);
        let last = unit.text.rfind(before).unwrap();
        unit.text.replace_range(last..last + before.len(), after);
        let lines = unit.text.lines().count();
        let comparison = compare(&platform, &[unit], &[Mode::Optimised.into()]).unwrap();
        let [mut difference] = comparison.differences.try_into().ok().unwrap();
        assert!(difference.reduce(&platform).unwrap());
        let reduced = marked::plain(&difference.unit.text);
        assert!(
            lines > 40 && reduced.lines().count() <= 20,
            "{lines}: {reduced}"
        );
    }
}

#[test]
fn the_generators_write_each_construct() {
    let units = Unit::generated(0..1500);
    let text: String = units.iter().map(|it| marked::plain(&it.text)).collect();
    let csharp = "while (|goto label|switch (|finally {|when (|LayoutKind.Explicit|return ref |Span<|\
                  fixed (|stackalloc |IApply|<T, U>|static Lazy|Func<|await |yield return|checked {|Vector128";
    let il = "\ndup\n|\ntail.\n|\njmp |\ncpblk|\ninitblk| fault ";
    for construct in csharp.split('|').chain(il.split('|')) {
        assert!(text.matches(construct).count() >= 5, "{construct}");
    }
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
