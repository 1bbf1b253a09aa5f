//! Self-contained single-file apps, whose JIT is linked in.

use crate::*;

const FEW: &str = "it is negative\n7 55.5\n";

fn app(folder: &str) -> String {
    fixture(&format!("{folder}/Portable{EXE_SUFFIX}"))
}

/// These need nothing but the app, and so also run on the only arm64 runtime that qemu has.
mod alone {
    use super::*;

    #[test]
    #[ignore = "slow"]
    fn thousands_of_contexts_replay_on_the_app_and_on_core() {
        let methods = 2000;
        let desk = Desk::new();
        let command = [app("single10"), "bulk".into(), methods.to_string()];
        let ran = desk
            .with("collect -o a.spmi --no-r2r --", &command)
            .expect(0);
        assert_eq!(ran.stdout, format!("{FEW}{methods} prepared\n"));
        let contexts = desk.verify("a.spmi", &app("single10"));
        println!("{PLATFORM}: all {contexts} contexts replay as they ran");
        assert!(contexts >= methods);
        if !cfg!(windows) {
            let side = desk.spmi("replay core -c a.spmi --json -").expect(0).json();
            println!("{PLATFORM}: jit-core compiles {} of them", side["ok"]);
            assert_eq!(side["ok"], contexts, "{side:#}");
        }
    }

    #[test]
    fn tiered_code_and_the_environments_options_replay_on_the_app() {
        let desk = Desk::new();
        let app = app("single10");
        let mut collect = desk.command(
            "collect -o a.spmi --tiering on --",
            &[app.as_str(), "spin", "1"],
        );
        run(&mut collect).expect(0);
        assert_eq!(
            desk.list("-c a.spmi --method Portable:Spin --tier Tier1-OSR")
                .len(),
            1
        );
        desk.verify("a.spmi", &app);

        let mut collect = desk.command("collect -o b.spmi --", &[app.as_str(), "few"]);
        let ran = run(collect
            .env("DOTNET_JitNoInline", "1")
            .env("DOTNET_Password", "1234"))
        .expect(0);
        assert_eq!(ran.stdout, FEW);
        desk.verify("b.spmi", &app);
        let info = desk.spmi("info -c b.spmi").expect(0).stdout;
        assert!(
            info.contains("JitNoInline=1") && !info.contains("Password"),
            "{info}"
        );
        desk.with(
            "replay --verify -c b.spmi",
            &[format!("{app},JitNoInline=0")],
        )
        .expect(1);
        desk.with("replay -c b.spmi", &[format!("{app},JitNoSuchThing=0")])
            .refused(&["JitNoSuchThing"]);
    }

    #[test]
    fn a_crash_and_a_hang_cost_one_context() {
        let desk = Desk::new();
        desk.with(
            "collect -o a.spmi --only-live --",
            &[app("single10").as_str(), "few"],
        )
        .expect(0);
        for fault in ["crash", "hang"] {
            let jit = format!("{},Fault={fault}", text(kit::built(&library("faulty_jit"))));
            let side = desk
                .with(
                    "replay -c a.spmi --assembly Portable --timeout 4 --json -",
                    &[jit],
                )
                .expect(3)
                .json();
            assert_eq!(side["failed"], 1, "{side:#}");
        }
    }

    #[test]
    fn it_is_sampled() {
        let desk = Desk::new();
        let result = desk
            .with(
                "inspect --json - --",
                &[app("single10").as_str(), "spin", "600"],
            )
            .expect(0)
            .json();
        has(
            result["methods"][0]["method"].as_str().unwrap(),
            &["Portable:Spin"],
        );
        assert!(
            result["methods"][0]["self_percent"].as_f64() > Some(20.0),
            "{result:#}"
        );
    }
}

#[test]
fn the_output_is_the_same_and_all_replays_on_that_versions_ryujit() {
    let majors: &[u32] = if cfg!(windows) { &[10] } else { &[8, 9, 10] };
    for major in majors {
        let desk = Desk::new();
        let command = [&*app(&format!("single{major}")), "bulk", "300"];
        let plain = run(&mut desk.plain(&command)).expect(0).stdout;
        for flags in ["-o off.spmi", "-o on.spmi --tiering on --only-live"] {
            assert_eq!(
                desk.with(&format!("collect --no-r2r {flags} --"), &command)
                    .expect(0)
                    .stdout,
                plain
            );
        }
        let mut replay = desk.command("replay live --verify --json - -c", &["."]);
        let contexts = verified(replay.env("DOTNET_ROOT", fixture(&format!("dotnet{major}"))));
        println!("single file, .NET {major}: all {contexts} contexts replay as they ran");
        assert!(contexts > 1000);
    }
}

#[test]
fn live_comes_from_an_installation_or_from_nugets_cache() {
    let desk = Desk::new();
    let few = [&*app("single10"), "few"];
    let version = text(newest("shared/Microsoft.NETCore.App").file_name().unwrap());
    let without_dotnet = |flags: &str, more: &[&str]| {
        let mut command = desk.command(flags, more);
        run(command
            .env("PATH", "")
            .env("ProgramFiles", desk.path("none"))
            .env_remove("NUGET_PACKAGES"))
    };
    desk.with("collect -o a.spmi --only-live --", &few)
        .expect(0);
    if !without_dotnet("doctor", &[])
        .stdout
        .contains(&format!(".NET {version}"))
    {
        let advice = [
            &format!("the RyuJIT of .NET {version}"),
            "install that runtime",
        ];
        without_dotnet("replay live -c a.spmi", &[]).refused(&advice);
        without_dotnet("collect -o b.spmi --also live,JitNoInline=1 --", &few).refused(&advice);
    }
    let pack = format!(
        ".nuget/packages/microsoft.netcore.app.runtime.{PLATFORM}/{version}/runtimes/{PLATFORM}/native"
    );
    fs::create_dir_all(desk.path(&pack)).unwrap();
    fs::copy(ryujit(), desk.path(&pack).join(library("clrjit"))).unwrap();
    without_dotnet("replay live --verify -c a.spmi", &[]).expect(0);
    let ran = without_dotnet(
        "collect -o c.spmi --only-live --jit live,JitNoInline=1 --",
        &few,
    )
    .expect(0);
    assert_eq!(ran.stdout, FEW);
    without_dotnet("replay live --verify -c c.spmi", &[]).expect(0);
    without_dotnet("compare a.spmi c.spmi", &[]).expect(1);
}

#[test]
fn findings_have_their_lines_in_each_kind_of_app() {
    for folder in ["single10", "compressed", "dependent"] {
        let desk = Desk::new();
        let mut collect = desk.command("collect -o a.spmi --only-live --", &[&*app(folder), "few"]);
        run(collect.env("DOTNET_ROOT", fixture("dotnet10"))).expect(0);
        let inspected = desk.spmi("inspect --method Few:Boxes").expect(0).stdout;
        has(&inspected, &["Portable.cs:18", "box"]);
    }
}
