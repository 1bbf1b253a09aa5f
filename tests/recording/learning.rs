//! Interfaces that spmi learns from headers: the two editions of the runtime in `testkit/future`.

use crate::*;
use serde_json::json;

const CORE_ROOT: &str = "artifacts/tests/coreclr/linux.x64.Release/Tests/Core_Root";
const BUILT_JIT: &str = "artifacts/bin/coreclr/linux.x64.Release/libclrjit.so";
const METHODS: u64 = 5;

/// What the headers of edition 2 do not say, as Windows' editors save it.
const HINTS: &str = "\u{feff}[calls.getForecast]\r
parameters.buffer = { direction = \"out\", count = \"bufferSize\" }\r
[calls.getAncestors]\r
parameters.count = { direction = \"out\" }\r
parameters.ages = { count = \"count\" }\r
";

fn built_edition(edition: u32) -> PathBuf {
    let folder = kit::repository().join("testkit/future");
    let files = [folder.clone(), folder.join("inc")].map(|it| it.read_dir().unwrap());
    let mut files: Vec<PathBuf> = files
        .into_iter()
        .flatten()
        .map(|it| it.unwrap().path())
        .collect();
    files.sort();
    let sources: Vec<Vec<u8>> = files.iter().filter_map(|it| fs::read(it).ok()).collect();
    let key: Vec<&[u8]> = sources.iter().map(Vec::as_slice).collect();
    kit::cached(&format!("future-{edition}"), &key, |dir| {
        kit::stdout_of(
            kit::command(folder.join("build"))
                .arg(dir)
                .arg(edition.to_string()),
        );
    })
}

impl Desk {
    fn copy_in(&self, source: &Path, name: &str) {
        kit::stdout_of(
            Command::new("cp")
                .arg("-r")
                .arg(source)
                .arg(self.path(name)),
        );
    }

    /// Puts a built checkout of an edition into the folder `v1` or `v2`.
    fn check_out(&self, edition: u32) {
        self.copy_in(&built_edition(edition), &format!("v{edition}"));
    }

    /// A desk with edition 2 and its hints, recorded into `a.spmi`.
    fn with_future_recorded() -> Desk {
        let desk = Desk::new();
        desk.check_out(2);
        fs::write(desk.path("v2/spmi-hints.toml"), HINTS).unwrap();
        desk.spmi(&format!("collect -o a.spmi -- v2/{CORE_ROOT}/corerun"))
            .expect(0);
        desk
    }
}

#[test]
fn a_runtime_in_a_checkout_is_learned_recorded_and_replayed_without_the_checkout() {
    for edition in [1, 2] {
        let desk = Desk::new();
        desk.check_out(edition);
        fs::write(desk.path(format!("v{edition}/spmi-hints.toml")), HINTS).unwrap();
        let corerun = format!("v{edition}/{CORE_ROOT}/corerun");
        let unrecorded = kit::stdout_of(&mut Command::new(desk.path(&corerun)));
        let recorded = desk
            .spmi(&format!("collect -o a.spmi -- {corerun}"))
            .expect(0);
        assert!(
            recorded.stdout.starts_with(&unrecorded),
            "{}",
            recorded.stdout
        );
        assert_eq!(desk.verify("a.spmi"), METHODS);

        let elsewhere = Desk::new();
        elsewhere.copy_in(&desk.path("a.spmi"), "a.spmi");
        elsewhere.copy_in(&desk.path(format!("v{edition}/{BUILT_JIT}")), "jit.so");
        drop(desk);
        let side = elsewhere
            .spmi("replay ./jit.so --verify -c a.spmi --json -")
            .expect(0)
            .json();
        assert_eq!(side["same_as_live"], METHODS, "edition {edition}");
        elsewhere.spmi("check -c a.spmi").expect(0);
    }
}

#[test]
fn listings_name_what_a_learned_interface_numbers_in_its_own_way() {
    let desk = Desk::with_future_recorded();
    let shown = desk.spmi("show Planet:Windy -c a.spmi").expect(0).stdout;
    for part in [
        "Future.Planet:Windy(int,double):int",
        "NEWSFAST",
        "getWeather",
    ] {
        assert!(shown.contains(part), "no `{part}` in:\n{shown}");
    }
    assert!(!shown.contains("TELEPORT"), "{shown}");
}

#[test]
fn core_root_names_the_runtime() {
    let desk = Desk::new();
    desk.check_out(1);
    desk.copy_in(&desk.path(format!("v1/{CORE_ROOT}/corerun")), "corerun");
    let mut collect = desk.command("collect -o a.spmi -- ./corerun", &["app.dll"]);
    collect.env("CORE_ROOT", desk.path("v1").join(CORE_ROOT));
    Ran::from(collect.output().unwrap()).expect(0);
    assert_eq!(desk.verify("a.spmi"), METHODS);
    assert!(
        desk.spmi("info -c a.spmi")
            .expect(0)
            .stdout
            .contains("app.dll")
    );
}

#[test]
fn a_call_of_unknown_extent_is_named_and_costs_only_the_methods_that_make_it() {
    let desk = Desk::new();
    desk.check_out(2);
    let learned = desk.spmi("learn v2 --json -").expect(1).json();
    assert_eq!(learned["interface"], "f0000002-1234-5678-0102-030405060708");
    assert_eq!(learned["calls"], 31);
    assert_eq!(
        learned["unsupported"],
        json!(["getAncestors", "getForecast"])
    );
    let advice = desk.spmi("learn v2").expect(1).stdout;
    assert!(
        advice.contains("`bufferSize` may be its extent"),
        "{advice}"
    );
    assert!(advice.contains("v2/spmi-hints.toml"), "{advice}");

    let corerun = format!("v2/{CORE_ROOT}/corerun");
    let unrecorded = kit::stdout_of(&mut Command::new(desk.path(&corerun)));
    let recorded = desk
        .spmi(&format!("collect -o a.spmi -- {corerun}"))
        .expect(0);
    assert!(recorded.stdout.starts_with(&unrecorded));
    assert!(
        recorded.stderr.contains("getForecast"),
        "{}",
        recorded.stderr
    );
    let replayed = desk.spmi("replay live --verify -c a.spmi --json -");
    assert!(
        replayed.stderr.contains("spmi learn"),
        "{}",
        replayed.stderr
    );
    let side = replayed.json();
    assert_eq!(side["same_as_live"], METHODS - 1, "{side:#}");
    assert_eq!(side["missed"], 1, "{side:#}");

    fs::write(desk.path("mine.toml"), HINTS).unwrap();
    let learned = desk
        .spmi("learn v2 --hints mine.toml --json -")
        .expect(0)
        .json();
    assert_eq!(learned["unsupported"], json!([]));
    desk.spmi(&format!("collect -o b.spmi -- {corerun}"))
        .expect(0);
    assert_eq!(desk.verify("b.spmi"), METHODS);
}

#[test]
fn a_new_question_is_never_given_the_answer_to_another() {
    let desk = Desk::with_future_recorded();
    let side = desk
        .spmi("replay live,JitRiddleShift=1 -c a.spmi --json -")
        .json();
    assert_eq!(side["missed"], METHODS, "{side:#}");
}

#[test]
fn differences_in_new_outputs_and_new_fields_are_reported() {
    let desk = Desk::with_future_recorded();
    desk.spmi("asmdiffs live live -c a.spmi").expect(0);
    let compared = desk
        .spmi("asmdiffs live live,JitAsyncShift=1 -c a.spmi")
        .expect(1);
    for part in [
        "2 of 5 contexts differ",
        "Planet:Windy",
        "Planet:Stormy",
        "+;   reportAsyncDebugInfo(",
    ] {
        assert!(
            compared.stdout.contains(part),
            "no `{part}` in:\n{}",
            compared.stdout
        );
    }
}

#[test]
fn a_checked_jit_asserts_and_dumps() {
    let desk = Desk::with_future_recorded();
    let jit = format!("v2/{BUILT_JIT}");
    let report = desk
        .spmi(&format!("replay {jit},JitAssertIn=Stormy -c a.spmi"))
        .expect(3)
        .stdout;
    assert!(
        report.contains("tree->IsSunny() (morph.cpp:42)"),
        "{report}"
    );
    let repro = report
        .lines()
        .find(|line| line.contains("spmi extract"))
        .unwrap();
    let script = format!("spmi() {{ \"$SPMI\" \"$@\"; }}; {repro}");
    let mut shell = kit::command("sh");
    shell.args(["-c", &script]).current_dir(desk.path(""));
    shell
        .env("SPMI", env!("CARGO_BIN_EXE_spmi"))
        .env("XDG_CACHE_HOME", desk.path("cache"));
    let reproduced = Ran::from(shell.output().unwrap()).expect(3);
    assert!(
        reproduced.stdout.contains("Wrote 1 context"),
        "{}",
        reproduced.stdout
    );

    for (option, heading) in [
        ("JitDump", "START compiling"),
        ("JitDisasm", "listing for method"),
    ] {
        let shown = desk.spmi(&format!(
            "show Planet:Calm -c a.spmi --jit {jit},{option}=*"
        ));
        let printed = shown.expect(0).stdout;
        assert_eq!(
            printed.matches(&format!("{heading} Calm")).count(),
            1,
            "{printed}"
        );
    }
}

#[test]
fn jits_of_different_interfaces_are_compared_by_method() {
    let desk = Desk::new();
    desk.check_out(1);
    desk.check_out(2);
    let sides = format!("v1/{BUILT_JIT} v2/{BUILT_JIT}");
    let compared = desk.spmi(&format!(
        "asmdiffs {sides} -o out --json - -- corerun app.dll"
    ));
    let report = compared.expect(1).json();
    assert_eq!(report["compared"], METHODS, "{report:#}");
    // Their data is a digest of the answers, which are not the same.
    assert_eq!(report["different"], METHODS, "{report:#}");

    let refused = desk.spmi(&format!("asmdiffs {sides} -c out/recorded/base.spmi"));
    refused.refused(&["f0000002", "-- COMMAND"]);
}

#[test]
fn an_unknown_interface_outside_a_checkout_gets_the_learn_command() {
    let desk = Desk::new();
    desk.copy_in(&built_edition(1).join(CORE_ROOT), "runtime");
    let left_alone = desk.spmi("collect -o a.spmi -- runtime/corerun");
    assert!(left_alone.stdout.contains("Stormy"));
    for part in ["f0000001-1234", "spmi learn CHECKOUT"] {
        assert!(left_alone.stderr.contains(part), "{}", left_alone.stderr);
    }
    desk.spmi("run --jit runtime/libclrjit.so -- runtime/corerun")
        .refused(&["f0000001-1234", "spmi learn CHECKOUT"]);

    desk.with("learn", &[&text(built_edition(1))]).expect(0);
    desk.spmi("collect -o a.spmi -- runtime/corerun").expect(0);
    assert_eq!(desk.verify("a.spmi"), METHODS);
}

#[test]
fn a_build_that_is_older_than_its_headers_is_named() {
    let desk = Desk::new();
    desk.check_out(1);
    fs::write(
        desk.path("v1/src/coreclr/inc/edition.h"),
        "#define EDITION 2",
    )
    .unwrap();
    desk.spmi(&format!("collect -o a.spmi -- v1/{CORE_ROOT}/corerun"))
        .refused(&["f0000001", "f0000002", "build it again"]);
}

#[test]
fn what_keeps_an_interface_from_being_learned_is_named() {
    let desk = Desk::new();
    desk.check_out(2);
    desk.spmi("learn nowhere")
        .refused(&["nowhere is not a folder"]);
    desk.spmi("learn .")
        .refused(&["no checkout", "src/coreclr/inc"]);
    desk.spmi("learn v2/artifacts")
        .refused(&["its top folder", "v2"]);

    let mut without_compiler = desk.command("learn", &["v2"]);
    without_compiler.env("PATH", "").env_remove("CXX");
    Ran::from(without_compiler.output().unwrap()).refused(&["install g++ or clang++"]);

    for (hints, parts) in [
        ("\n[calls.solve]\nkind = \"guess\"", ["line 3", "guess"]),
        (
            "[calls.solve]\nparameters.puzzle = {}",
            ["solve", "`puzzle`"],
        ),
    ] {
        fs::write(desk.path("hints.toml"), hints).unwrap();
        desk.spmi("learn v2 --hints hints.toml").refused(&parts);
    }

    for header in ["corjit.h", "cordebuginfo.h", "patchpointinfo.h"] {
        let path = desk.path("v2/src/coreclr/inc").join(header);
        fs::rename(&path, desk.path("aside")).unwrap();
        desk.spmi("learn v2")
            .refused(&[header, "is missing", "git restore"]);
        fs::rename(desk.path("aside"), &path).unwrap();
    }
    fs::write(
        desk.path("v2/src/coreclr/inc/cordebuginfo.h"),
        "\n<<<<<<< HEAD",
    )
    .unwrap();
    desk.spmi("learn v2")
        .refused(&["cannot compile", "cordebuginfo.h:2"]);
}

/// The real runtime, served as if it were new: spmi's names for a part of its interface are changed,
/// so that those calls and fields are recorded from their declarations alone.
#[test]
fn dotnet_10_replays_exactly_through_a_description_with_unknown_calls_and_fields() {
    use jit_ee::Version;
    use spmi_store::interfaces::Interfaces;

    let mut description = Version::Net10.interface().description().into_owned();
    let unknown = [
        "getClassAlignmentRequirement",
        "compareTypesForCast",
        "getMethodVTableOffset",
        "getNewHelper",
        "getLocationOfThisType",
        "getClassAttribs",
        "canInline",
        // .NET 11 has dropped these.
        "getUnboxedEntry",
        "getInstantiatedEntry",
        "getLazyStringLiteralHelper",
    ];
    for call in &mut description.calls {
        if unknown.contains(&call.name.as_str()) {
            call.name += "Anew";
        }
    }
    for (owner, name) in [
        ("CORINFO_FIELD_INFO", "offset"),
        ("CORINFO_CALL_INFO", "null_instance_check"),
        ("CORINFO_METHOD_INFO", "max_stack"),
        ("CORINFO_RUNTIME_LOOKUP", "test_for_null"),
    ] {
        let fields = &mut description.structs.get_mut(owner).unwrap().fields;
        fields
            .iter_mut()
            .find(|field| field.name == name)
            .unwrap()
            .name += "Anew";
    }
    let version = Version::described(description).unwrap();
    assert_eq!(version.interface().unsupported().collect::<Vec<_>>(), []);

    let desk = Desk::new();
    Interfaces(desk.path("interfaces")).keep(version).unwrap();
    let program = [dotnet(10), scenarios(), "features".into()];
    let mut collect = desk.command("collect --no-r2r -o a.spmi --", &program);
    collect
        .env("SPMI_INTERFACES", desk.path("interfaces"))
        .env("SPMI_BUILT_IN_INTERFACES", "0");
    Ran::from(collect.output().unwrap()).expect(0);
    assert!(desk.verify("a.spmi") > 500);
    let shown = desk.spmi("show Features:Run -c a.spmi").expect(0).stdout;
    assert!(shown.contains("getClassAttribsAnew"), "{shown}");
}
