//! A JIT that misbehaves costs one context.

use crate::*;

#[test]
fn each_kind_of_fault_fails_its_contexts_by_name_and_the_run_goes_on() {
    let desk = Desk::new();
    desk.record("-o a.spmi", "features");
    let mut named = Vec::new();
    for (fault, cause, detail) in [
        ("crash", "crash", "signal 11"),
        ("overflow", "crash", "stack overflow"),
        ("exit", "crash", "called exit(0)"),
        ("assert", "assert", "node != nullptr (lower.cpp:42)"),
        ("error", "error", "CORJIT_INTERNALERROR"),
        ("hang", "timeout", "no result after 1.5 s"),
    ] {
        let timeout = if fault == "hang" { 1.5 } else { 60.0 };
        let flags =
            format!("replay -c a.spmi --assembly Scenarios --timeout {timeout} --jobs 1 --json -");
        let side = desk.with(&flags, &[&faulty(fault)]).expect(3).json();
        let failures = side["failures"].as_array().unwrap();
        for failure in failures {
            assert!(
                failure["cause"] == cause && failure["detail"].as_str().unwrap().contains(detail),
                "{failure}"
            );
        }
        assert_eq!(
            side["declined"].as_u64().unwrap() + failures.len() as u64,
            side["contexts"]
        );
        named.push(strings(failures, "method"));
    }
    assert_eq!(
        named[0],
        [
            "Features:Handlers(int):int",
            "Features:Run()",
            "Features:Shapes(int):double"
        ]
    );
    assert!(
        named.iter().all(|methods| *methods == named[0]),
        "{named:#?}"
    );
}

#[test]
fn failures_are_grouped_and_the_printed_commands_reproduce_them() {
    let desk = Desk::new();
    desk.record("-o a.spmi", "features");
    let report = desk
        .with("replay -c a.spmi", &[&faulty("crash")])
        .expect(3)
        .stdout;
    let commands: Vec<&str> = report
        .lines()
        .map(str::trim)
        .filter(|line| line.contains("repro-"))
        .collect();
    let [extract, debug] = commands[..] else {
        panic!("one group was expected:\n{report}")
    };
    let shell = |line: &str| {
        let script = format!("spmi() {{ \"$SPMI\" \"$@\"; }}; {line}");
        Ran::from(
            kit::command("sh")
                .args(["-c", &script])
                .env("SPMI", env!("CARGO_BIN_EXE_spmi"))
                .current_dir(desk.path(""))
                .output()
                .unwrap(),
        )
    };
    assert!(shell(extract).expect(3).stdout.contains("Wrote 1 context"));
    // The JIT runs in the very process that the debugger starts.
    shell(debug.strip_prefix("gdb --args ").unwrap()).expect(128 + 11);
}

#[test]
fn a_borrowed_fact_is_taken_along_by_extract() {
    let desk = Desk::new();
    desk.record("-o a.spmi", "features");
    let id = desk.id_of("a.spmi", "Features:LongLoop");
    let jit = faulty("borrow");
    let reasons = |flags: &str| {
        desk.with(&format!("replay --json - {flags}"), &[&jit])
            .json()["declined_by_reason"]
            .clone()
    };
    let answered = serde_json::json!({ "string is final: true": 1 });
    assert_eq!(reasons(&format!("-c a.spmi --id {id}")), answered);
    desk.with(
        &format!("extract -c a.spmi --id {id} -o one.spmi --jit"),
        &[&jit],
    )
    .expect(0);
    assert_eq!(reasons("-c one.spmi"), answered);
    assert!(
        !desk
            .spmi(&format!("show {id} -c a.spmi"))
            .stdout
            .contains("getBuiltinClass(5)"),
        "nothing had to be borrowed"
    );
}
