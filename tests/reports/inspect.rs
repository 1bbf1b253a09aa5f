//! `collect --sample`, `inspect` and `show`: time, source lines, and what happens without them.

use crate::sandbox::*;
use serde_json::Value;
use spmi_testkit::{compile_text, dotnet_path};
use std::fs;
use std::path::Path;

const BOXING: &str = "LastSeen = line.Count;";
/// Enough rounds of `Orders.cs` for a hundred samples or so.
const ROUNDS: &str = "200000";

fn method<'a>(result: &'a Value, name: &str) -> &'a Value {
    let mut methods = list(&result["methods"]).iter();
    let found = methods.find(|it| text(&it["method"]).contains(name));
    found.unwrap_or_else(|| panic!("no {name} in {result:#}"))
}

fn box_of_units(result: &Value) -> &Value {
    let mut findings = list(&method(result, "Cart:Units")["findings"]).iter();
    findings.find(|it| it["kind"] == "box").unwrap()
}

#[test]
fn shares_of_time_are_those_that_the_program_measures() {
    let program = compile_text("Timed.cs", &inspected("Timed.cs"), &[]);
    let sandbox = Sandbox::new();
    let printed = sandbox.collect("-o t.spmi --sample", 10, &program, &["6000"]);
    let result = sandbox.json(0, &["inspect"]);
    assert_eq!(result["sampled"], true);
    assert_eq!(printed.stdout.lines().count(), 5);
    for line in printed.stdout.lines() {
        let (part, timed) = line.split_once(' ').unwrap();
        let sampled = &method(&result, &format!("Parts:{part}"))["self_percent"];
        let error = sampled.as_f64().unwrap() - timed.parse::<f64>().unwrap();
        println!("{part}: timed {timed}%, off by {error:.1} points");
        assert!(error.abs() <= 5.0, "{line} against {sampled}");
    }
    let shares = list(&result["methods"]).iter();
    assert!(shares.is_sorted_by_key(|it| -it["self_percent"].as_f64().unwrap()));
}

#[test]
fn time_outside_of_compiled_methods_is_shown_as_such() {
    let source = r#"
        var kept = new object[300_000];
        for (int i = 0; i < kept.Length; i++) kept[i] = new object();
        for (int i = 0; i < 100; i++) System.GC.Collect();
        System.GC.KeepAlive(kept);
        for (int i = 0; i < 2_000_000; i++) double.Parse("12345.678e3");"#;
    let sandbox = Sandbox::new();
    let program = compile_text("Elsewhere.cs", source, &[]);
    sandbox.collect("-o e.spmi --sample", 10, &program, &[]);
    let result = sandbox.json(0, &["inspect"]);
    for kind in ["gc", "precompiled"] {
        let places = list(&result["time"]).iter().filter(|it| it["kind"] == kind);
        let share: f64 = places.map(|it| it["percent"].as_f64().unwrap()).sum();
        assert!(share > 10.0, "{kind}: {:#}", result["time"]);
    }
    assert!(result["notes"].to_string().contains("--no-r2r"));
}

#[test]
fn one_command_goes_from_a_program_to_its_hot_lines() {
    let (source, program) = orders(&[]);
    let sandbox = Sandbox::new();
    let [dotnet, program] = [dotnet_path(), program].map(|it| it.display().to_string());
    let args = ["inspect", "-o", "out", "--", &dotnet, &program, ROUNDS];
    let screen = sandbox.run(&args).expect(0).stdout;
    let place = format!("Orders.cs:{}", line_of(&source, BOXING));
    assert!(screen.contains(&format!("{place}  {BOXING}")), "{screen}");
    let is_the_box = |line: &str| line.contains("box of Int32") && line.ends_with("of the time");
    assert!(screen.lines().any(is_the_box), "{screen}");
    assert!(sandbox.read("out/report.html").contains(BOXING));

    let shown = sandbox.run(&["show", "Cart:Total", "-c", "out"]).expect(0);
    let shown = shown.stdout;
    let at = |part: &str| {
        shown
            .find(part)
            .unwrap_or_else(|| panic!("{part}\n{shown}"))
    };
    assert!(at("\nCode:") < at("long total = 0;") && at("long total = 0;") < at("\nIL:"));
    assert!(at("; loop, weight") < at("\nIL:") && at("%  ") < at("\nIL:"));
}

#[test]
fn a_listing_names_fields_and_the_targets_of_virtual_calls() {
    let sandbox = Sandbox::new();
    sandbox.collect("-o o.spmi", 10, &orders(&[]).1, &[]);
    let shown = sandbox.run(&["show", "Cart:Total"]).expect(0).stdout;
    for part in ["; field prices", "; virtual call to IDiscount:Apply"] {
        assert!(shown.contains(part), "{part}\n{shown}");
    }
    sandbox.run(&["show", "Cart:Totl"]).refuses("Cart:Total");
}

/// Builds `Orders.cs` as `src/Orders.cs` into `bin`.
fn build(sandbox: &Sandbox, source: &str, flags: &[&str]) {
    fs::create_dir_all(sandbox.path("src")).unwrap();
    fs::write(sandbox.path("src/Orders.cs"), source).unwrap();
    let compile = spmi_testkit::repository().join("corpora/compile");
    let mut command = sandbox.command(compile.to_str().unwrap());
    command
        .args(["bin/Orders.dll", "src/Orders.cs"])
        .args(flags);
    Sandbox::finish(&mut command).expect(0);
}

#[test]
fn without_the_right_pdb_there_are_no_lines_and_a_note_says_why() {
    let source = inspected("Orders.cs");
    let sandbox = Sandbox::new();
    let pdb = sandbox.path("bin/Orders.pdb");
    let has_no_lines = |why: &str| {
        sandbox.collect("-o o.spmi", 10, Path::new("bin/Orders.dll"), &[]);
        let result = sandbox.json(0, &["inspect"]);
        let finding = box_of_units(&result);
        assert!(finding["file"].is_null() && finding["line"].is_null());
        assert!(result["notes"].to_string().contains(why), "{result:#}");
    };
    build(&sandbox, &source, &[]);
    has_no_lines("built without a PDB");

    build(&sandbox, &format!("\n\n{source}"), &["-debug:portable"]);
    let of_another_build = fs::read(&pdb).unwrap();
    build(&sandbox, &source, &["-debug:portable"]);
    let whole = fs::read(&pdb).unwrap();
    fs::write(&pdb, of_another_build).unwrap();
    has_no_lines("is of another build");
    fs::write(&pdb, &whole[..whole.len() / 2]).unwrap();
    has_no_lines("is damaged");
    fs::remove_file(&pdb).unwrap();
    has_no_lines("was not beside it");
}

#[test]
fn sources_that_moved_are_found_and_edited_ones_are_never_shown() {
    let source = inspected("Orders.cs");
    let as_on_windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let sandbox = Sandbox::new();
    build(&sandbox, &as_on_windows, &["-debug:portable"]);
    sandbox.collect("-o o.spmi", 10, Path::new("bin/Orders.dll"), &[]);
    // The lines are in the collection, so a later build cannot change them.
    fs::remove_dir_all(sandbox.path("bin")).unwrap();
    let place = format!("Orders.cs:{}", line_of(&source, BOXING));
    let screen = |flags: &[&str], has_text: bool, note: &str| {
        let args = [&["inspect", "--method", "Cart:Units"], flags].concat();
        let screen = sandbox.run(&args).expect(0).stdout;
        let after = if has_text { "  LastSeen" } else { "  box " };
        assert!(screen.contains(&format!("{place}{after}")), "{screen}");
        assert!(screen.contains(note), "{screen}");
    };
    screen(&[], true, "");
    fs::rename(sandbox.path("src"), sandbox.path("moved")).unwrap();
    screen(&[], false, "not found. --source DIR");
    screen(&["--source", "moved"], true, "");
    fs::write(sandbox.path("moved/Orders.cs"), format!("\n{source}")).unwrap();
    screen(&["--source", "moved"], false, "changed since the build");
}

#[test]
fn with_samples_a_report_ranks_by_time() {
    let sandbox = Sandbox::new();
    let (_, program) = orders(&[]);
    let no_inlining = "live,JitNoInline=1";
    let flags = format!("-o o.spmi --sample --also {no_inlining}");
    sandbox.collect(&flags, 10, &program, &[ROUNDS]);
    let time = |result: &Value| result["time_percent"].as_f64().unwrap();
    let slower = sandbox.json(1, &["asmdiffs", "live", no_inlining]);
    assert!(time(&slower) > 1.0, "{}", slower["time_percent"]);
    let first = &slower["differences"][0];
    assert!(
        list(&slower["differences"])
            .iter()
            .all(|it| time(it) <= time(first))
    );
    let faster = sandbox.json(1, &["asmdiffs", no_inlining, "live"]);
    assert!(time(&faster) < -1.0, "{}", faster["time_percent"]);
    assert_eq!(time(&sandbox.json(0, &["asmdiffs", "live", "live"])), 0.0);

    sandbox.collect("-o o.spmi", 10, &program, &[]);
    let unsampled = sandbox.json(0, &["asmdiffs", "live", "live"]);
    assert!(unsampled.get("time_percent").is_none());
}

#[test]
fn samples_and_lines_survive_a_merge() {
    let sandbox = Sandbox::new();
    let (_, program) = orders(&[]);
    sandbox.collect("-o 1.spmi --sample", 10, &program, &[ROUNDS]);
    sandbox.collect("-o 2.spmi --sample", 10, &program, &[ROUNDS]);
    let merge = ["merge", "-o", "3.spmi", "1.spmi", "2.spmi"];
    sandbox.run(&merge).expect(0);
    let [first, second, both] =
        ["1.spmi", "2.spmi", "3.spmi"].map(|file| sandbox.json(0, &["inspect", "-c", file]));
    let samples = number(&first["samples"]) + number(&second["samples"]);
    assert_eq!(both["samples"], samples);
    assert_eq!(box_of_units(&both), box_of_units(&first));
}
