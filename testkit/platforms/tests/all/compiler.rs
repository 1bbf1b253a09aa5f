//! The SDK's C# compiler, which takes minutes.

use crate::*;

const OPTION: (&str, &str) = ("JitEnablePhysicalPromotion", "0");

fn csc(desk: &Desk) -> Vec<String> {
    let references = fs::read_dir(
        newest("packs/Microsoft.NETCore.App.Ref")
            .join("ref")
            .join("net10.0"),
    )
    .unwrap();
    let paths = references
        .map(|it| text(it.unwrap().path()))
        .filter(|it| it.ends_with(".dll"));
    let flags: String = paths.map(|path| format!("-r:\"{path}\"\n")).collect();
    fs::write(desk.path("references.rsp"), flags).unwrap();
    let compiler = newest("sdk").join("Roslyn").join("bincore").join("csc.dll");
    let flags = "-nologo -noconfig -target:library -optimize -deterministic -parallel- @references.rsp -out:output.dll";
    let mut command = vec![dotnet(10), text(compiler), fixture("csc/input.cs")];
    command.extend(flags.split(' ').map(str::to_owned));
    command
}

fn take_output(desk: &Desk) -> Vec<u8> {
    let output = fs::read(desk.path("output.dll")).unwrap();
    fs::remove_file(desk.path("output.dll")).unwrap();
    output
}

#[test]
#[ignore = "slow"]
fn untiered_and_tiered_it_replays_as_it_ran() {
    let desk = Desk::new();
    let csc = csc(&desk);
    run(&mut desk.plain(&csc)).expect(0);
    let plain = take_output(&desk);
    for tiering in ["off", "on"] {
        desk.with(
            &format!("collect -o {tiering}.spmi --no-r2r --tiering {tiering} --"),
            &csc,
        )
        .expect(0);
        assert!(take_output(&desk) == plain);
        let contexts = desk.verify(&format!("{tiering}.spmi"), "live");
        println!("csc, tiering {tiering}: all {contexts} contexts replay as they ran");
        assert!(contexts > 10_000);
    }
}

fn instructions(listing: &str) -> Vec<&str> {
    listing.lines().filter(|it| !it.starts_with(';')).collect()
}

/// The recording is made without the option. A method counts if its instructions are the same in two
/// plain runs, and others in a run with the option.
#[test]
#[ignore = "slow"]
fn asmdiffs_finds_what_differs_between_two_live_runs() {
    let desk = Desk::new();
    let csc = csc(&desk);
    let (name, value) = OPTION;
    let (base, _) = desk.listings(&mut desk.plain(&csc));
    let (again, _) = desk.listings(&mut desk.plain(&csc));
    let (diff, _) = desk.listings(desk.plain(&csc).env(format!("DOTNET_{name}"), value));
    desk.with("collect -o a.spmi --no-r2r --", &csc).expect(0);
    let result = desk
        .spmi(&format!(
            "asmdiffs live live,{name}={value} -c a.spmi --json -"
        ))
        .expect(1)
        .json();
    let reported = result["differences"].as_array().unwrap();

    let is_changed = |(method, code): &(&String, &String)| {
        let other = diff
            .get(*method)
            .filter(|_| again.get(*method) == Some(code));
        other.is_some_and(|other| instructions(other) != instructions(code))
    };
    let changed: Vec<_> = base.iter().filter(is_changed).map(|it| it.0).collect();
    let is_lost = |method: &&&String| reported.iter().all(|it| it["method"] != method.as_str());
    let lost: Vec<_> = changed.iter().filter(is_lost).collect();
    let found = changed.len() - lost.len();
    println!(
        "{name}={value}: {found} of {} differences found",
        changed.len()
    );
    assert!(
        changed.len() > 300 && lost.len() * 100 <= changed.len(),
        "{lost:#?}"
    );
}
