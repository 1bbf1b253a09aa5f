//! A replay equals the live compile, and a recorded program equals an unrecorded one.

use crate::*;
use std::collections::{BTreeMap, BTreeSet};

/// RyuJIT's own listings from a run of the features, by their first line, with addresses masked.
fn listings(desk: &Desk, command: &mut Command) -> (String, BTreeMap<String, String>) {
    let file = desk.path("listings.txt");
    command.envs([
        ("DOTNET_JitDisasm", "*"),
        ("DOTNET_JitDisasmDiffable", "1"),
        ("DOTNET_TieredCompilation", "0"),
    ]);
    let stdout = kit::stdout_of(
        command
            .env("DOTNET_ReadyToRun", "0")
            .env("DOTNET_JitStdOutFile", &file),
    );
    let all = fs::read_to_string(&file).unwrap();
    fs::remove_file(file).unwrap();
    let split = all
        .split("; Assembly listing for method ")
        .skip(1)
        .map(|listing| listing.split_once('\n').unwrap());
    (
        stdout,
        split
            .map(|(name, code)| (name.to_owned(), code.to_owned()))
            .collect(),
    )
}

#[test]
fn replay_equals_live_on_every_version_untiered_and_tiered() {
    for major in [8, 9, 10] {
        let desk = Desk::new();
        for flags in [
            "-o off.spmi --no-r2r",
            "-o on.spmi --no-r2r --tiering on",
            "-o r2r.spmi --tiering on",
        ] {
            let ran = desk.with(
                &format!("collect --only-live {flags} --"),
                &[&dotnet(major), &scenarios(), "features"],
            );
            assert!(
                ran.stdout
                    .ends_with("invalid program\nLazy is loaded\na lazy thing\n"),
                "{}",
                ran.stdout
            );
            assert!(ran.expect(0).stderr.contains(&format!(".NET {major}")));
        }
        assert!(desk.verify(".") > 1500);
        let tiers: BTreeSet<String> = strings(&desk.list("-c on.spmi"), "tier")
            .into_iter()
            .collect();
        for tier in ["Tier0", "Instrumented Tier0", "Tier1", "Tier1-OSR"] {
            assert!(tiers.contains(tier), "no {tier} on .NET {major}: {tiers:?}");
        }
        let shown = |file, method| {
            desk.spmi(&format!("show {} -c {file}", desk.id_of(file, method)))
                .expect(0)
                .stdout
        };
        assert!(shown("off.spmi", "Features:CallsMissing").contains("-> threw"));
        assert!(
            shown("on.spmi", "Features:Shapes( --tier Tier1").contains("HANDLE_HISTOGRAM_TYPES")
        );
    }
}

/// The RyuJIT of .NET 8 asks for the GC layout of structs whose size it has not asked for.
#[test]
fn each_context_of_every_versions_compiler_holds_all_that_its_replay_needs() {
    for major in [8, 9, 10] {
        let desk = Desk::new();
        let sdks = Path::new(&dotnet(major))
            .with_file_name("sdk")
            .read_dir()
            .unwrap();
        let sdk = sdks.map(|entry| entry.unwrap().path()).max().unwrap();
        let compiler = text(sdk.join("Roslyn/bincore/csc.dll"));
        let flags = "collect --only-live --no-r2r --tiering on -o a.spmi --";
        let ran = desk.with(flags, &[&dotnet(major), &compiler, "absent.cs"]);
        assert!(ran.stdout.contains("CS2001"), "{}", ran.stdout);
        assert!(desk.verify("a.spmi") > 2000);
    }
}

#[test]
fn the_program_and_its_code_are_as_unrecorded_and_names_are_ryujits() {
    for major in [8, 9, 10] {
        let desk = Desk::new();
        let program = [dotnet(major), scenarios(), "features".into()];
        let (plain_output, plain) = listings(&desk, kit::command(&program[0]).args(&program[1..]));
        let (output, recorded) = listings(
            &desk,
            &mut desk.command("collect -o a.spmi --only-live --", &program),
        );
        assert_eq!(output, plain_output);
        assert!(output.ends_with("a lazy thing\n"), "{output}");
        assert_eq!(
            recorded.keys().collect::<Vec<_>>(),
            plain.keys().collect::<Vec<_>>()
        );
        // The framework folds random seeds into some of its own methods.
        for (name, code) in plain
            .iter()
            .filter(|(name, _)| name.starts_with("Features"))
        {
            assert_eq!(&recorded[name], code, "{name}");
        }
        let named = |row: &Value| {
            format!(
                "{} ({})",
                row["method"].as_str().unwrap(),
                row["tier"].as_str().unwrap()
            )
        };
        let ours: BTreeSet<String> = desk.list("-c a.spmi").iter().map(named).collect();
        let unknown: Vec<_> = ours
            .iter()
            .filter(|name| !plain.contains_key(*name))
            .collect();
        assert!(
            unknown.is_empty() && ours.len() > 300,
            ".NET {major}: {unknown:#?}"
        );
    }
}

#[test]
fn racing_threads_unloading_and_dynamic_methods_replay_as_live() {
    let desk = Desk::new();
    desk.record("-o threads.spmi --tiering on", "threads");
    assert_eq!(
        desk.record("-o unload.spmi --tiering on", "unload").stdout,
        "12 unloaded\n"
    );
    desk.record("-o dynamic.spmi", "dynamic 10000");
    assert!(
        desk.verify("threads.spmi") > 200
            && desk.verify("unload.spmi") > 20
            && desk.verify("dynamic.spmi") > 10_000
    );
    // Handles are used again, but each method has its own name and its own string.
    assert_eq!(
        strings(&desk.list("-c dynamic.spmi --method :dynamic"), "method")
            .into_iter()
            .collect::<BTreeSet<_>>()
            .len(),
        10_000
    );
}

#[test]
fn a_shadow_finds_what_a_live_run_with_its_option_does() {
    for option in [
        "JitEnablePhysicalPromotion=0",
        "JitExtDefaultPolicyMaxIL=100",
    ] {
        let desk = Desk::new();
        let (name, value) = option.split_once('=').unwrap();
        let (_, changed) = listings(
            &desk,
            kit::dotnet(scenarios().as_ref())
                .arg("features")
                .env(format!("DOTNET_{name}"), value),
        );
        let size = |code: &str| {
            code.split("; Total bytes of code ")
                .nth(1)
                .and_then(|rest| rest.split_whitespace().next()?.parse::<u64>().ok())
        };
        desk.record(
            &format!("-o a.spmi --no-r2r --also live,{option}"),
            "features",
        );
        let result = desk
            .spmi(&format!("asmdiffs live live,{option} -c a.spmi --json -"))
            .expect(1)
            .json();
        assert_eq!(result["diff"]["ok"], result["diff"]["contexts"]);
        let mut sizes: BTreeMap<String, (u64, bool)> = BTreeMap::new();
        for row in desk.list("-c a.spmi") {
            let difference = result["differences"]
                .as_array()
                .unwrap()
                .iter()
                .find(|d| d["id"] == row["id"]);
            let bytes = difference
                .map_or(&row["live_bytes"], |difference| &difference["diff_bytes"])
                .as_u64()
                .unwrap();
            sizes.insert(
                format!("{} (FullOpts)", row["method"].as_str().unwrap()),
                (bytes, difference.is_some()),
            );
        }
        let checked: Vec<_> = sizes
            .iter()
            .filter_map(|(name, ours)| Some((name, *ours, size(changed.get(name)?)?)))
            .collect();
        let wrong: Vec<_> = checked
            .iter()
            .filter(|(_, ours, theirs)| ours.0 != *theirs)
            .collect();
        assert!(
            checked.iter().filter(|row| row.1.1).count() >= 3,
            "{option} changed too little to tell"
        );
        assert!(wrong.len() * 100 <= checked.len(), "{option}: {wrong:#?}");
    }
}

#[test]
fn results_do_not_depend_on_jobs_place_or_environment() {
    let desk = Desk::new();
    fs::create_dir(desk.path("app")).unwrap();
    for file in fs::read_dir(Path::new(&scenarios()).parent().unwrap())
        .unwrap()
        .map(Result::unwrap)
    {
        fs::copy(file.path(), desk.path("app").join(file.file_name())).unwrap();
    }
    desk.with(
        "collect -o a.spmi --only-live --no-r2r --tiering on --",
        &[&dotnet(10), "app/Scenarios.dll", "features"],
    )
    .expect(0);
    let result = |command: &mut Command| {
        let mut side = Ran::from(command.output().unwrap()).expect(0).json();
        side["jit_seconds"].take();
        side
    };
    let first = result(&mut desk.command(
        "replay live --verify --no-cache --json - --jobs 1 -c",
        &["a.spmi"],
    ));
    fs::remove_dir_all(desk.path("app")).unwrap();
    fs::rename(desk.path("a.spmi"), desk.path("moved: ü.spmi")).unwrap();
    let mut moved = desk.command(
        "replay live --verify --no-cache --json - --jobs 5 -c",
        &["moved: ü.spmi"],
    );
    assert_eq!(
        result(moved.envs([
            ("DOTNET_JitNoInline", "1"),
            ("DOTNET_JITMinOpts", "1"),
            ("DOTNET_EnableAVX", "0"),
            ("LC_ALL", "C")
        ])),
        first
    );
}

#[test]
fn the_runtimes_settings_are_recorded_and_a_given_option_beats_them() {
    let desk = Desk::new();
    let program = [dotnet(10), scenarios(), "features".into()];
    let mut collect = desk.command("collect -o a.spmi --only-live --no-r2r --", &program);
    kit::stdout_of(
        collect
            .env("DOTNET_JitEnablePhysicalPromotion", "0")
            .env("SECRET_TOKEN", "hunter2"),
    );
    desk.verify("a.spmi");
    desk.spmi("replay live,DOTNET_JitEnablePhysicalPromotion=1 --verify -c a.spmi")
        .expect(1);
    let info = desk.spmi("info -c a.spmi").expect(0).stdout;
    assert!(
        info.contains("JitEnablePhysicalPromotion=0") && !info.contains("hunter2"),
        "{info}"
    );
}

#[test]
fn jit_core_shadows_by_default_for_both_targets() {
    let desk = Desk::new();
    let ran = desk
        .with(
            "collect -o a.spmi --no-r2r --tiering on --",
            &[&dotnet(10), &scenarios(), "features"],
        )
        .expect(0);
    assert!(ran.stdout.ends_with("a lazy thing\n"));
    let contexts = desk.verify("a.spmi");
    let side = desk
        .spmi("replay core --target x64,arm64 -c a.spmi --json -")
        .expect(0)
        .json();
    assert_eq!(
        (&side["contexts"], &side["missed"]),
        (&(2 * contexts).into(), &0.into())
    );
    desk.spmi("replay live --target arm64 -c a.spmi")
        .refused(&["libclrjit.so cannot make arm64 code"]);
}

/// An exception inside a compile runs managed code under the method's lock, which can deadlock the
/// program.
#[test]
fn the_survey_and_default_shadows_make_the_runtime_throw_nothing() {
    let desk = Desk::new();
    let program = text(kit::shop());
    let exception_methods = |flags: &str| {
        let command = format!("collect --no-r2r -o a.spmi --force {flags} --");
        desk.with(&command, &[&dotnet(10), &program]).expect(0);
        assert!(desk.list("-c a.spmi").len() > 300);
        let mut methods = strings(&desk.list("-c a.spmi"), "method");
        methods.retain(|method| method.contains("Exception"));
        methods
    };
    assert_eq!(exception_methods(""), exception_methods("--only-live"));
}

#[test]
fn jit_core_can_be_the_live_jit() {
    let desk = Desk::new();
    assert!(
        desk.record("-o a.spmi --jit core --no-r2r", "features")
            .stdout
            .ends_with("a lazy thing\n")
    );
    let side = desk
        .spmi("replay live --verify -c a.spmi --json -")
        .expect(0)
        .json();
    assert!(
        side["ok"].as_u64().unwrap() > 300 && side["ok"] == side["same_as_live"],
        "{side:#}"
    );
    assert!(desk.spmi("info -c a.spmi").stdout.contains("libjitcore.so"));
}

#[test]
fn questions_that_ryujit_never_asks_are_recorded() {
    let desk = Desk::new();
    desk.with(
        "collect -o a.spmi --only-live --also",
        &[&faulty("ask"), "--", &dotnet(10), &scenarios(), "features"],
    )
    .expect(0);
    let side = desk
        .with(
            "replay -c a.spmi --method Features:Run --json -",
            &[&faulty("ask")],
        )
        .expect(0)
        .json();
    let expected = "Features in \"Scenarios\": child of object true, castable true, NONE, nullable MUST_NOT, method table 6";
    assert_eq!(
        side["declined_by_reason"],
        serde_json::json!({ expected: 1 })
    );

    // Without the shadow they miss: no answer is invented.
    desk.record("-o b.spmi", "features");
    let side = desk
        .with("replay -c b.spmi --json -", &[&faulty("ask")])
        .expect(1)
        .json();
    assert_eq!(side["missed"], side["contexts"]);
}

#[test]
fn show_passes_the_jits_own_listing_through_with_names() {
    let desk = Desk::new();
    desk.record("-o a.spmi", "features");
    let id = desk.id_of("a.spmi", "Features:Run(");
    let shown = desk
        .spmi(&format!(
            "show {id} -c a.spmi --jit live,JitDisasm=Features:Run"
        ))
        .expect(0)
        .stdout;
    for part in [
        "; Assembly listing for method Features:Run() (FullOpts)",
        "call     [Features:Shapes]",
        "the same as live",
    ] {
        assert!(shown.contains(part), "no `{part}` in\n{shown}");
    }
    let recorded = desk.spmi(&format!("show {id} -c a.spmi")).expect(0).stdout;
    for part in [
        "IL_0000  call",
        "resolveToken(",
        "\"Missing is missing\"",
        "System.IO.FileNotFoundException",
        "Features:UsesLazy",
    ] {
        assert!(recorded.contains(part), "no `{part}` in\n{recorded}");
    }
}
