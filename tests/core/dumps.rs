//! Dumps and listings: they can be had of a replay too, and any dump can be read back as a filetest.

use spmi_testkit::{compile, dotnet_path, repository, stdout_of};

use crate::listings::spmi;

#[test]
fn every_dump_parses_to_the_same_valid_function() {
    let program = compile("optimised", &["corpora/cases/Optimised.cs"], &[]);
    let file = tempfile::NamedTempFile::new().unwrap();
    let jit = format!("core,JitDump=*,JitStdOutFile={}", file.path().display());
    let mut run = spmi();
    run.args(["run", "--jit", &jit, "--"])
        .args([dotnet_path(), program]);
    stdout_of(run.env("DOTNET_TieredCompilation", "0"));

    let text = std::fs::read_to_string(file.path()).unwrap();
    let dumps: Vec<&str> = text.split("*** ").skip(1).collect();
    assert!(dumps.len() > 1000, "{} dumps", dumps.len());
    for dump in dumps {
        let (title, rest) = dump.split_once('\n').unwrap();
        let (ir, _) = rest.split_once("\n\n").unwrap();
        let function =
            jit_core::ir::parse(ir).unwrap_or_else(|error| panic!("{title}: {error}\n{ir}"));
        assert_eq!(function.to_string().trim_end(), ir, "{title}");
        assert_eq!(jit_core::ir::verify(&function), Ok(()), "{title}");
    }
}

#[test]
fn each_option_that_names_methods_works_in_a_replay() {
    let method = "System.String:Compare";
    let replay = |option: &str| {
        let mut replay = spmi();
        replay.args(["replay", &format!("core,{option}={method}")]);
        replay.args(["--no-cache", "--max-missed", "0", "--method", method, "-c"]);
        stdout_of(replay.arg(repository().join("corpora/bundled.spmi")))
    };
    let listings = replay("JitDisasm");
    let heading = format!("; Assembly listing for method {method} (");
    assert!(listings.contains(&heading), "{listings}");
    assert!(listings.contains("; System."), "{listings}");
    assert!(replay("JitDump").contains(&format!("*** {method}")));
    assert!(replay("JitTimePasses").contains("bytes of memory"));
    assert!(replay("JitDecline").contains("JitDecline"));
}
