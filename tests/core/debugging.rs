//! What stack traces, stepping, the stack cookie and on-stack replacement need of the code.

use std::path::PathBuf;

use spmi_testkit::{compile, dotnet, dotnet_path, stdout_of};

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
