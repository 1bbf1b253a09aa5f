//! What stack traces, stepping, profilers and the stack cookie need of the code.

use std::path::PathBuf;
use std::process::Command;

use spmi_testkit::{command, compile, dotnet, dotnet_path, repository, stdout_of};

use crate::listings::{Listings, on_core, spmi};

const DEBUG: [&str; 3] = ["-debug:portable", "-optimize-", "-define:DEBUG"];
const RELEASE: [&str; 1] = ["-debug:portable"];
const UNTIERED: (&str, &str) = ("DOTNET_TieredCompilation", "0");
const TIERED: (&str, &str) = ("DOTNET_TieredCompilation", "1");

fn lines(flags: &[&str]) -> PathBuf {
    compile("lines", &["corpora/cases/Lines.cs"], flags)
}

#[test]
fn stack_traces_name_the_line_that_failed() {
    let all_right = "Calls: 9 steps\nFaults: 8 steps\n";
    for tiering in [UNTIERED, TIERED] {
        let release = Listings::of(&lines(&RELEASE), "Lines:*", &[], &[tiering]);
        assert_eq!(release.stdout, all_right, "{tiering:?}");
    }
    let debug = Listings::of(&lines(&DEBUG), "Lines:*", &[], &[]);
    assert_eq!(
        debug.stdout,
        format!("{all_right}RepeatedChecks: 4 steps\n")
    );
}

#[test]
fn only_debuggable_code_can_be_stopped_anywhere_and_tells_of_its_entry() {
    for (flags, is_debuggable) in [(&DEBUG[..], true), (&RELEASE[..], false)] {
        let listings = Listings::of(&lines(flags), "Lines:*", &[], &[TIERED]);
        let listing = listings.method("Lines:Faults");
        assert_eq!(
            listing.0.contains("fully interruptible"),
            is_debuggable,
            "{}",
            listing.0
        );
        assert_eq!(
            listing.count("DBG_IS_JUST_MY_CODE"),
            usize::from(is_debuggable),
            "{}",
            listing.0
        );
    }
}

#[test]
fn code_that_may_be_edited_while_it_runs_is_declined_by_name() {
    let counts = tempfile::NamedTempFile::new().unwrap();
    let mut run = spmi();
    run.args(["run", "--json"]).arg(counts.path()).arg("--");
    run.args([dotnet_path(), lines(&DEBUG)]);
    stdout_of(run.env("DOTNET_MODIFIABLE_ASSEMBLIES", "debug"));
    let counts: serde_json::Value = serde_json::from_reader(counts).unwrap();
    assert!(
        counts["declined"]["edit and continue"].as_u64() > Some(0),
        "{counts}"
    );
}

#[test]
fn a_method_that_calls_links_its_frame_and_a_leaf_does_not() {
    let listings = Listings::of(&lines(&RELEASE), "Lines:*", &[], &[UNTIERED]);
    assert_eq!(listings.method("Lines:Faults").count("rbp, rsp"), 1);
    assert_eq!(listings.method("Lines:Now").count("rbp"), 0);
}

#[test]
fn a_profiler_hears_of_each_call_with_its_arguments_and_result() {
    let folder = tempfile::tempdir().unwrap();
    let profiler = folder.path().join("profiler.so");
    let source = repository().join("corpora/cases/profiler.c");
    stdout_of(
        command("cc")
            .args(["-shared", "-fPIC", "-o"])
            .args([&profiler, &source]),
    );
    let program = compile("profiled", &["corpora/cases/Profiled.cs"], &[]);
    for tiering in [UNTIERED, TIERED] {
        let heard = |mut run: Command| {
            run.env("CORECLR_ENABLE_PROFILING", "1");
            run.env("CORECLR_PROFILER", "{11111111-1111-1111-1111-111111111111}");
            stdout_of(run.env("CORECLR_PROFILER_PATH", &profiler).envs([tiering]))
        };
        let log = folder.path().join(tiering.1);
        let on_core = heard(on_core(
            &format!("core,JitCoreLog={}", log.display()),
            &program,
        ));
        assert_eq!(on_core, heard(dotnet(&program)));
        assert!(
            on_core.starts_with("enter 00000010 02\nleave 00000012\n"),
            "{on_core}"
        );
        let log = std::fs::read_to_string(log).unwrap();
        assert!(log.contains("Profiled:Leaf"), "{log}");
        assert!(
            log.lines().all(|line| line.starts_with("compiled ")),
            "{log}"
        );
    }
}

#[test]
fn a_method_that_overruns_its_buffer_ends_the_process_and_does_not_return() {
    const ABORTED: i32 = 128 + 6;
    let program = compile("overrun", &["corpora/cases/Overrun.cs"], &[]);
    for tiering in [UNTIERED, TIERED] {
        for method in ["Constant", "Variable", "Inlined", "Looping"] {
            let run = |extra: &str| {
                let mut run = on_core("core", &program);
                run.args([method, extra]).envs([tiering]);
                run
            };
            assert_eq!(stdout_of(&mut run("0")), "returned\n");
            // The memory of `localloc` is below the other variables.
            let extra = if method == "Variable" { "96" } else { "8" };
            let output = run(extra).output().unwrap();
            assert_eq!(output.status.code(), Some(ABORTED), "{method}, {tiering:?}");
            // A return to a wrong address would have the runtime print a stack trace.
            let errors = String::from_utf8_lossy(&output.stderr);
            assert!(
                errors.lines().all(|line| line.starts_with("spmi: ")),
                "{errors}"
            );
        }
    }
}

#[test]
fn only_a_method_with_a_buffer_has_a_cookie() {
    let program = compile("overrun", &["corpora/cases/Overrun.cs"], &[]);
    let checks = |options: &str| {
        let mut run = on_core(&format!("core,JitDisasm=Overrun:*{options}"), &program);
        let listings = stdout_of(run.args(["Constant", "0"]));
        listings.matches("FailFast").count()
    };
    assert_eq!(checks(""), 1);
    assert_eq!(checks(",JitStackCookie=0"), 0);
}

#[test]
fn each_jit_can_go_on_in_the_others_tier0_frame() {
    let program = compile("handover", &["corpora/cases/Handover.cs"], &[]);
    let expected = stdout_of(dotnet(&program).envs([UNTIERED]));
    for method in ["Plain", "Catching", "Buffered", "Shared"] {
        for (ordinals, tier) in [("1-1", "Tier0)"), ("2-2", "(Tier1-OSR)")] {
            let listing = tempfile::NamedTempFile::new().unwrap();
            let jit = format!(
                "core,JitDisasm=*,JitStdOutFile={}",
                listing.path().display()
            );
            let mut run = spmi();
            run.args(["run", "--jit", &jit, "--ordinals", ordinals, "--method"]);
            run.args([&format!("Handover:{method}"), "--"]);
            run.args([&dotnet_path(), &program]).envs([TIERED]);
            assert_eq!(stdout_of(&mut run), expected, "{method}, {tier}");
            assert!(std::fs::read_to_string(listing).unwrap().contains(tier));
        }
    }
}
