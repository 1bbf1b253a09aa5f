//! A JIT that misbehaves costs one context, and a bug in the recorder costs the program nothing.

use crate::*;

#[test]
fn each_kind_of_fault_fails_just_its_contexts() {
    let desk = Desk::new();
    desk.with(
        "collect -o a.spmi --only-live --",
        &program(10, "Portable", "few"),
    )
    .expect(0);
    let crash = if cfg!(windows) {
        "access violation"
    } else {
        "signal 11"
    };
    for (fault, cause, detail) in [
        ("crash", "crash", crash),
        ("overflow", "crash", "stack overflow"),
        ("exit", "crash", "called exit(0)"),
        ("assert", "assert", "node != nullptr"),
        ("hang", "timeout", "no result after 3 s"),
    ] {
        let jit = format!("{},Fault={fault}", text(kit::built(&library("faulty_jit"))));
        let timeout = if fault == "hang" { 3 } else { 60 };
        let flags =
            format!("replay -c a.spmi --assembly Portable --timeout {timeout} --jobs 1 --json -");
        let side = desk.with(&flags, &[jit]).expect(3).json();
        let [failure] = side["failures"].as_array().unwrap().as_slice() else {
            panic!("{side:#}")
        };
        assert_eq!(
            (&failure["method"], &failure["cause"]),
            (&"Few:Run()".into(), &cause.into())
        );
        has(failure["detail"].as_str().unwrap(), &[detail]);
        assert_eq!(side["declined"].as_u64().unwrap() + 1, side["contexts"]);
    }
}

#[test]
fn a_miss_unwinds_through_ryujit_and_the_worker_goes_on() {
    let desk = Desk::new();
    desk.with(
        "collect -o a.spmi --no-r2r --only-live --jit live,JitNoInline=1 --",
        &program(10, "Portable", "few"),
    )
    .expect(0);
    let side = desk
        .spmi("replay live,JitNoInline=0 -c a.spmi --json -")
        .json();
    assert!(
        side["missed"].as_u64() > Some(50) && side["ok"].as_u64() > Some(50),
        "{side:#}"
    );
    assert_eq!(side["failed"], 0);
}

#[test]
fn the_program_outlives_a_panic_in_the_recorder() {
    let few = program(10, "Portable", "few");
    for point in ["getCallInfo", "allocUnwindInfo", "complete"] {
        let desk = Desk::new();
        let mut collect = desk.command("collect -o a.spmi --only-live --no-r2r --", &few);
        let ran = run(collect.env("SPMI_PANIC_AT", point));
        assert_eq!(ran.stdout, "it is negative\n7 55.5\n", "{ran:?}");
        ran.refused(&["a bug in spmi", "SPMI_PANIC_AT"]);
        assert!((1..=50).contains(&desk.verify("a.spmi", "live")), "{point}");
    }
}
