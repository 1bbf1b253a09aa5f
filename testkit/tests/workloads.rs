//! Other tests compare a workload's result under two JITs, so the result must repeat.

use spmi_testkit::{Workload, cached, compile_text, dotnet, stdout_of};

#[test]
fn workloads_repeat_byte_for_byte() {
    for name in ["shop", "msbuild", "csc"] {
        let workload = Workload::prepare(name, &cached(name, &[], |_| ()));
        let run = || {
            (
                stdout_of(workload.command().env("DOTNET_TieredCompilation", "1")),
                workload.take_output(),
            )
        };
        let first = run();
        assert!(
            !first.0.is_empty() || !first.1.is_empty(),
            "{name} has no result"
        );
        assert!(first == run(), "{name} gave two results");
    }
}

#[test]
fn an_edited_program_is_compiled_again() {
    for n in [1, 2] {
        let program = compile_text("Print.cs", &format!("System.Console.Write({n} * 21);"), &[]);
        assert_eq!(stdout_of(&mut dotnet(&program)), (n * 21).to_string());
    }
}
