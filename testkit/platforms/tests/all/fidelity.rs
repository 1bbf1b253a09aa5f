//! A replay equals the live compile, and a recorded program equals an unrecorded one.

use crate::*;
use std::collections::BTreeSet;

#[test]
fn each_version_replays_as_it_ran_and_the_runtime_throws_through_the_recorder() {
    for major in [8, 9, 10] {
        let desk = Desk::new();
        let features = program(major, "Scenarios", "features");
        let plain = run(&mut desk.plain(&features)).expect(0).stdout;
        has(&plain, &["Missing is missing", "invalid program"]);
        for flags in ["-o off.spmi", "-o on.spmi --tiering on --only-live"] {
            let ran = desk
                .with(&format!("collect --no-r2r {flags} --"), &features)
                .expect(0);
            // The survey may load an assembly sooner.
            let sorted = |text: &str| BTreeSet::from_iter(text.lines().map(str::to_owned));
            assert_eq!(sorted(&ran.stdout), sorted(&plain));
            assert!(ran.stdout == plain || !flags.contains("--only-live"));
            has(&ran.stderr, &[&format!(".NET {major}")]);
        }
        let contexts = desk.verify(".", "live");
        println!(".NET {major}: {contexts} contexts replay as they ran");
        assert!(contexts > 1500);
        for tier in ["Tier0", "Tier1", "Tier1-OSR"] {
            assert!(!desk.list(&format!("-c on.spmi --tier {tier}")).is_empty());
        }
        let shown = desk
            .spmi("show Features:CallsMissing -c off.spmi")
            .expect(0);
        has(&shown.stdout, &["-> threw", PLATFORM]);
    }
}

#[test]
fn the_code_is_as_unrecorded() {
    let desk = Desk::new();
    let few = program(10, "Portable", "few");
    let (plain, _) = desk.listings(&mut desk.plain(&few));
    let (recorded, _) =
        desk.listings(&mut desk.command("collect -o a.spmi --no-r2r --only-live --", &few));
    let own = |name: &&String| name.starts_with("Few:");
    assert_eq!(plain.keys().filter(own).count(), 5);
    for name in plain.keys().filter(own) {
        assert_eq!(plain[name], recorded[name], "{name}");
    }
    assert_eq!(
        Vec::from_iter(plain.keys()),
        Vec::from_iter(recorded.keys())
    );
}

#[test]
fn threads_and_unloading_replay_as_they_ran() {
    for scenario in ["threads", "unload", "dynamic 600"] {
        let desk = Desk::new();
        // Under Wine, .NET 10 hangs after unloading, with or without spmi.
        let hangs = cfg!(windows) && scenario == "unload";
        let command = program(if hangs { 9 } else { 10 }, "Scenarios", scenario);
        let ran = desk
            .with("collect -o a.spmi --tiering on --", &command)
            .expect(0);
        assert_eq!(ran.stdout, run(&mut desk.plain(&command)).stdout);
        assert!(desk.verify("a.spmi", "live") > 20);
    }
}
