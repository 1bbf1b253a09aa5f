//! Each command, once.

use crate::*;
use serde_json::json;

#[test]
fn inspect_finds_where_the_time_goes() {
    let desk = Desk::new();
    let ran = desk
        .with(
            "inspect -o hot --json result.json --",
            &program(10, "Portable", "spin 1000"),
        )
        .expect(0);
    let result: Value =
        serde_json::from_slice(&fs::read(desk.path("result.json")).unwrap()).unwrap();
    let hottest = &result["methods"][0];
    has(hottest["method"].as_str().unwrap(), &["Portable:Spin"]);
    assert!(
        hottest["self_percent"].as_f64() > Some(60.0),
        "{}",
        ran.stdout
    );
    assert!(desk.path("hot/report.html").exists());
}

/// The marks are those of x64. arm64's RyuJIT decides a few lines otherwise.
#[cfg(target_arch = "x86_64")]
#[test]
fn every_finding_is_on_its_line() {
    use kit::marked::{found_lines, judge};
    let source = fs::read_to_string(fixture("programs/Marked.cs")).unwrap();
    for major in [8, 10] {
        let desk = Desk::new();
        desk.with(
            "collect -o a.spmi --only-live --",
            &program(major, "Marked", ""),
        )
        .expect(0);
        let (marked, wrong) = judge(
            &source,
            found_lines(&desk.spmi("inspect --json -").expect(0).json()),
        );
        assert!(marked >= 60 && wrong.is_empty(), ".NET {major}: {wrong:#?}");
    }
}

#[test]
fn an_assembly_from_memory_has_offsets_for_lines() {
    let desk = Desk::new();
    desk.with(
        "collect -o a.spmi --only-live --",
        &program(10, "Portable", "copy"),
    )
    .expect(0);
    has(
        &desk.spmi("inspect --method Few:Boxes").expect(0).stdout,
        &["IL_0001", "box"],
    );
}

#[test]
fn two_runs_of_one_program_compare_as_unchanged() {
    let desk = Desk::new();
    for name in ["a", "b"] {
        desk.with(
            &format!("collect -o {name}.spmi --only-live --no-r2r --"),
            &program(10, "Scenarios", "features"),
        )
        .expect(0);
    }
    let result = desk.spmi("compare a.spmi b.spmi --json -").json();
    assert_eq!(result["differences"], json!([]));
    assert_eq!(result["verdict"], "unchanged");
}

#[test]
fn asmdiffs_and_nightly_report_a_change_and_write_their_files() {
    let desk = Desk::new();
    let settings = format!(
        "base = 'live'\r\ndiff = 'live,JitNoInline=1'\r\n[[workload]]\r\nname = 'few'\r\nno_r2r = true\r\ncommand = ['{}']\r\n",
        program(10, "Portable", "few").join("', '")
    );
    fs::write(desk.path("spmi.toml"), settings).unwrap();
    for _ in 0..2 {
        has(
            &desk.spmi("nightly -o night").expect(0).stdout,
            &["contexts differ"],
        );
    }
    assert!(desk.path("night/trend.html").exists());

    desk.with(
        "collect -o a.spmi --no-r2r --",
        &program(10, "Portable", "few"),
    )
    .expect(0);
    let ran = desk
        .with(
            "asmdiffs -c a.spmi -o out live",
            &[format!("{},JitNoInline=1", ryujit())],
        )
        .expect(1);
    has(&ran.stdout, &["contexts differ"]);
    assert!(desk.path("out/report.html").exists());
    let listed = desk
        .spmi("replay live,JitDisasm=Boxes -c a.spmi --method Few:Boxes")
        .expect(0)
        .stdout;
    has(
        &listed,
        &[
            "; Assembly listing for method Few:Boxes",
            "; Total bytes of code",
        ],
    );
    has(
        &desk
            .spmi("show Few:Boxes -c a.spmi --jit live")
            .expect(0)
            .stdout,
        &["the same as live"],
    );
}

/// The tampering JIT looks for its number in x64's encodings.
#[cfg(target_arch = "x86_64")]
#[test]
fn bisect_and_bench_tell_a_wrong_jit_from_the_right_one() {
    let desk = Desk::new();
    let wrong = format!(
        "{},Tamper=constant,TamperJit={}",
        text(kit::built(&library("tamper_jit"))),
        ryujit()
    );
    let with = |first: &[&str], scenario| {
        let first = first.iter().map(|&word| word.to_owned());
        Vec::from_iter(first.chain(program(10, "Miscompiled", scenario)))
    };
    let found = desk
        .with("bisect --json - --jit", &with(&[&wrong, "--"], "status"))
        .expect(1)
        .json();
    assert_eq!(found["methods"], json!(["Miscompiled:First():int"]));
    let timed = desk
        .with(
            "bench --max-runs 7 --warm-up 0 --json -",
            &with(&["live", &wrong, "--"], "sleep"),
        )
        .json();
    assert!(
        timed["runs"] == 7 && timed["ratio"].as_f64() > Some(1.0),
        "{timed:#}"
    );
}

#[test]
fn a_collection_can_be_added_to_and_replaced_by_its_own_merge() {
    let desk = Desk::new();
    for (flags, scenario) in [
        ("-o a.spmi", "few"),
        ("-o a.spmi --append", "echo 0"),
        ("-o b.spmi", "spin 1"),
    ] {
        desk.with(
            &format!("collect --only-live {flags} --"),
            &program(10, "Portable", scenario),
        )
        .expect(0);
    }
    let inputs = if cfg!(windows) {
        "*.spmi"
    } else {
        "a.spmi b.spmi"
    };
    desk.spmi(&format!("merge --force -o a.spmi {inputs}"))
        .expect(0);
    assert_eq!(
        desk.list("-c a.spmi --method Few:Run --method Portable:Spin")
            .len(),
        2
    );
    desk.spmi("check -c a.spmi").expect(0);
}

#[test]
fn a_library_is_recorded_without_running_it() {
    let desk = Desk::new();
    let mut collect = desk.command(
        "collect -o a.spmi --only-live --assemblies",
        &[fixture("programs/Miscompiled.dll")],
    );
    run(collect.env("DOTNET_ROOT", fixture("dotnet10"))).expect(0);
    assert_eq!(desk.list("-c a.spmi --method Miscompiled:Work").len(), 1);
}

#[test]
fn doctor_finds_the_runtime_and_windows_refuses_core() {
    let desk = Desk::new();
    let ran = run(desk
        .command("doctor", &[""; 0])
        .env("DOTNET_ROOT", fixture("dotnet10")))
    .expect(0);
    has(&ran.stdout, &[".NET 10."]);
    let on_core = desk.spmi("replay core --method System.String:");
    match cfg!(windows) {
        true => on_core.refused(&["`core` does not run on Windows", "Windows ABI"]),
        false => drop(on_core.expect(0)),
    }
}

/// `cargo install` is the part that scripts/test-install runs.
#[test]
fn the_first_example_of_the_readme_works() {
    let readme = include_str!("../../../../README.md").replace('\r', "");
    let example = readme.split("```").nth(1).unwrap();
    let desk = Desk::new();
    for extension in ["dll", "runtimeconfig.json"] {
        let built = fixture(&format!("programs/Marked.{extension}"));
        fs::copy(built, desk.path(&format!("app.{extension}"))).unwrap();
    }
    let commands = example.lines().filter_map(|it| it.strip_prefix("spmi "));
    for line in commands {
        let words = line.split('#').next().unwrap().replace('"', "");
        let ran = run(desk
            .command(&words, &[""; 0])
            .env("PATH", fixture("dotnet10")));
        ran.expect(i32::from(words.starts_with("asmdiffs")));
    }
    assert!(desk.path("hot/report.html").exists() && desk.path("out/report.html").exists());
}
