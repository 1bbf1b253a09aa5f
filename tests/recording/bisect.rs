//! `spmi bisect`, on JITs that are wrong in known methods.

use crate::*;
use serde_json::json;

const FIRST: &str = "Miscompiled:First():int";

pub fn program() -> String {
    let source = "corpora/recording/Miscompiled.cs";
    text(kit::compile("miscompiled", &[source], &[]))
}

fn bisect(desk: &Desk, flags: &str, jit: &str, scenario: &str, status: i32) -> (Ran, Value) {
    let flags = format!("bisect --json result.json {flags} --jit");
    let ran = desk.with(&flags, &[jit, "--", &dotnet(10), &program(), scenario]);
    let ran = ran.expect(status);
    let result = serde_json::from_slice(&fs::read(desk.path("result.json")).unwrap());
    (ran, result.unwrap())
}

fn wrong_ryujit(flags: &str, scenario: &str, status: i32) -> (Ran, Value) {
    let jit = miscompiling(&kit::ryujit("10.0.12"));
    bisect(&Desk::new(), flags, &jit, scenario, status)
}

#[test]
fn other_output_another_status_a_crash_and_a_hang_are_changes() {
    for (scenario, change, words) in [
        ("output", "output", "+ the number is 1592594997"),
        ("status", "status", "The status is 7, not 0"),
        ("crash", "status", "Process terminated"),
        ("hang", "hang", "The command hangs"),
    ] {
        let limit = if change == "hang" { "--timeout 2" } else { "" };
        let (ran, result) = wrong_ryujit(limit, scenario, 1);
        assert_eq!(result["methods"], json!([FIRST]), "{scenario}");
        assert_eq!(result["change"], change);
        assert_eq!(result["pass"], Value::Null);
        assert_eq!(result["runs"], ran.stderr.matches("spmi: run ").count());
        assert!(ran.stdout.contains(words), "{}", ran.stdout);
    }
}

#[test]
fn methods_that_do_harm_only_together_are_both_named() {
    let methods = &wrong_ryujit("", "both", 1).1["methods"];
    assert_eq!(*methods, json!([FIRST, "Miscompiled:Second():int"]));
}

#[test]
fn wrong_code_that_shows_nowhere_is_no_change() {
    let (_, result) = wrong_ryujit("", "nothing", 0);
    assert_eq!(
        (&result["methods"], &result["runs"]),
        (&json!([]), &json!(3))
    );
}

#[test]
fn a_flaky_command_blames_no_method() {
    for (scenario, words) in [
        ("flaky", "two runs on the runtime's own JIT differ"),
        ("flaky-later", "two runs on the runtime's own JIT differ"),
        ("once", "in some runs only"),
    ] {
        let (ran, result) = wrong_ryujit("", scenario, 2);
        assert_eq!(result["methods"], json!([]));
        assert!(ran.stdout.contains(words), "{scenario}: {}", ran.stdout);
    }
}

#[test]
fn what_varies_by_itself_can_be_left_out() {
    for (flags, scenario) in [("--status-only", "flaky"), ("", "flaky-errors")] {
        assert_eq!(
            wrong_ryujit(flags, scenario, 1).1["methods"],
            json!([FIRST])
        );
    }
}

#[test]
fn every_run_reads_a_redirected_file_from_its_start() {
    let desk = Desk::new();
    fs::write(desk.path("input"), "go\n").unwrap();
    let jit = miscompiling(&kit::ryujit("10.0.12"));
    let rest = [&jit, "--", &dotnet(10), &program(), "input"];
    let mut command = desk.command("bisect --json - --jit", &rest);
    command.stdin(fs::File::open(desk.path("input")).unwrap());
    let result = Ran::from(command.output().unwrap()).expect(1).json();
    assert_eq!(result["methods"], json!([FIRST]));
}

#[test]
fn a_jit_that_crashes_is_bisected_to_the_method_it_was_compiling() {
    let source = "class C { static void Main() { Risky(); } \
                  static void Risky() { try { System.Console.Write(1); } catch { } } }";
    let program = text(kit::compile_text("Handler.cs", source, &[]));
    let rest = [&faulty("crash"), "--", &dotnet(10), &program];
    let result = Desk::new().with("bisect --json - --jit", &rest);
    assert_eq!(result.expect(1).json()["methods"], json!(["C:Risky()"]));
}

#[test]
fn an_option_of_the_runtimes_own_jit_reaches_only_the_chosen_methods() {
    let jit = "live,JitObjectStackAllocation=0";
    let (_, result) = bisect(&Desk::new(), "--tiering off", jit, "allocates", 1);
    assert_eq!(
        result["methods"],
        json!(["Miscompiled:Allocates(int):bool"])
    );
}

/// RyuJIT is told to keep every object on the heap, so the allocation that jit-core removes shows.
#[test]
fn for_jit_core_the_pass_is_named_and_the_commands_at_the_end_work() {
    let desk = Desk::new();
    let rest = [&dotnet(10), &program(), "allocates"];
    let mut command = desk.command("bisect --tiering off --json result.json --", &rest);
    let with_heap_boxes = ("DOTNET_JitObjectStackAllocation", "0");
    let ran = Ran::from(command.envs([with_heap_boxes]).output().unwrap()).expect(1);
    let result: Value =
        serde_json::from_slice(&fs::read(desk.path("result.json")).unwrap()).unwrap();
    assert_eq!(
        result["methods"],
        json!(["Miscompiled:Allocates(int):bool"])
    );
    // Either makes the object unused: by forwarding its field, or by putting it on the stack.
    assert!(result["pass"] == "numbering" || result["pass"] == "objects");

    let lines = ran.stdout.lines();
    let commands = lines.filter_map(|line| line.strip_prefix("  spmi "));
    let run = |line: &str| {
        let mut shell = kit::command("sh");
        shell.args(["-c", &format!("\"$0\" {line}"), env!("CARGO_BIN_EXE_spmi")]);
        shell.current_dir(desk.path("")).envs([with_heap_boxes]);
        Ran::from(
            shell
                .env("XDG_CACHE_HOME", desk.path("cache"))
                .output()
                .unwrap(),
        )
    };
    let [wrong, recorded, compared] = commands
        .map(run)
        .collect::<Vec<_>>()
        .try_into()
        .ok()
        .unwrap();
    assert_eq!(wrong.expect(0).stdout, "False\n");
    recorded.expect(0);
    assert!(compared.expect(1).stdout.contains("CORINFO_HELP_NEWSFAST"));
}

#[test]
fn what_cannot_be_bisected_is_refused() {
    let desk = Desk::new();
    desk.spmi("bisect --jit live -- true")
        .refused(&["give it an option"]);
    desk.spmi("bisect -- no-such-program")
        .refused(&["does not exist"]);
    let ran = desk.spmi("bisect -- true").expect(2);
    assert!(ran.stderr.contains("ran no .NET code"), "{}", ran.stderr);
}
