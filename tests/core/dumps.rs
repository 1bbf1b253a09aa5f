//! The dumps of real compiles can be read back, so that any of them can become a filetest.

use spmi_testkit::{compile, dotnet_path, stdout_of};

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
