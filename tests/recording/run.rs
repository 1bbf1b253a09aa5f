//! `spmi run`: its counts, its fallback, and the choice of methods.

use crate::*;

fn run(desk: &Desk, flags: &[&str], status: i32) -> Value {
    let program = ["--", &dotnet(10), &scenarios(), "features"];
    let mut command = desk.command("run --json counts.json", &[flags, &program].concat());
    let ran = Ran::from(
        command
            .env("DOTNET_TieredCompilation", "0")
            .output()
            .unwrap(),
    )
    .expect(status);
    assert!(
        ran.stdout.contains("invalid program\n") && ran.stdout.ends_with("a lazy thing\n"),
        "{}",
        ran.stdout
    );
    serde_json::from_slice(&fs::read(desk.path("counts.json")).unwrap()).unwrap()
}

#[test]
fn what_a_jit_declines_or_fails_is_named_and_compiled_by_ryujit() {
    let counts = run(&Desk::new(), &["--jit", &faulty("error")], 3);
    let failures = counts["failures"].as_array().unwrap();
    let declined = counts["declined_methods"].as_array().unwrap();
    assert!(strings(failures, "method").contains(&"Features:Handlers(int):int".to_owned()));
    assert!(strings(declined, "method").contains(&"Features:LongLoop():double".to_owned()));
    assert_eq!(
        (&counts["compiled"], &counts["il_bytes_compiled"]),
        (&0.into(), &0.into())
    );
    assert_eq!(
        (&counts["failed"], &counts["declined"]["not at fault"]),
        (&failures.len().into(), &declined.len().into())
    );
    assert_eq!(counts["offered"], failures.len() + declined.len());
}

#[test]
fn methods_can_be_chosen_by_name_hash_and_ordinal() {
    let desk = Desk::new();
    let chosen = |flags: &str| {
        let flags: Vec<&str> = flags
            .split_whitespace()
            .chain(["--method", "Features:"])
            .collect();
        strings(
            run(&desk, &flags, 0)["compiled_methods"]
                .as_array()
                .unwrap(),
            "method",
        )
    };
    let all = chosen("");
    assert!(
        all.len() > 10 && all.iter().all(|method| method.contains("Features:")),
        "{all:#?}"
    );
    for halves in [
        ["--hashes 0-7fffffff", "--hashes 80000000-ffffffff"],
        ["--ordinals 1-5", "--ordinals 6-999"],
    ] {
        let halves = halves.map(chosen);
        let mut joined = halves.concat();
        joined.sort();
        assert!(
            joined == all && halves.iter().all(|half| !half.is_empty()),
            "{halves:#?}"
        );
    }
    assert_eq!(chosen("--except Shared").len(), all.len() - 2);
}
