//! Findings, against source lines that are marked with what they must have.

use crate::sandbox::*;
use spmi_testkit::compile_text;
use spmi_testkit::marked::{found_lines, judge};

#[test]
fn every_finding_is_on_its_line_in_each_version_of_dotnet() {
    let source = inspected("Marked.cs");
    let mut wrong = Vec::new();
    for (major, pdb) in [(8, "portable"), (9, "embedded"), (10, "portable")] {
        let program = compile_text("Marked.cs", &source, &[&format!("-debug:{pdb}"), "--net8"]);
        let sandbox = Sandbox::new();
        sandbox.collect("-o marked.spmi", major, &program, &[]);
        let result = sandbox.json(0, &["inspect"]);
        assert_eq!(result["sampled"], false);
        let (marked, lines) = judge(&source, found_lines(&result));
        println!(".NET {major}: {marked} marked lines, {} wrong", lines.len());
        assert!(marked >= 60);
        wrong.extend(lines.iter().map(|line| format!(".NET {major}: {line}")));
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn a_finding_names_its_class_its_callee_and_the_reason() {
    let source = inspected("Marked.cs");
    let program = compile_text("Marked.cs", &source, &["-debug:portable", "--net8"]);
    let sandbox = Sandbox::new();
    sandbox.collect("-o marked.spmi", 10, &program, &[]);
    let result = sandbox.json(0, &["inspect"]);
    for (method, detail) in [
        ("Boxes:Enumeration(", "box of Colour"),
        ("Allocations:Object(", "allocation of Node"),
        ("Dispatch:Virtual(", "virtual call to Animal:Legs"),
        ("Dispatch:Interface(", "virtual call to IShape:Area"),
        ("Casts:Interface(", "cast to IShape"),
        ("Statics:Read(", "initialisation check of Late"),
        ("Calls:Marked(", "call to Sink:Opaque (noinline per IL"),
        (
            "Calls:WithHandler(",
            "call to Sink:Pinned (unprofitable inline)",
        ),
        ("Inliners:Cast(", "IShape, inlined from Helpers:Shape"),
    ] {
        let mut methods = list(&result["methods"]).iter();
        let found = methods.find(|it| text(&it["method"]).starts_with(method));
        let findings = &found.unwrap()["findings"];
        assert!(text(&findings[0]["detail"]).contains(detail), "{findings}");
    }
}
