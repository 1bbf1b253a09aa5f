//! The variables that a real debugger sees. Those of RyuJIT's unoptimised code are the truth.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use spmi_testkit::{compile, dotnet, stdout_of};

use crate::listings::on_core;

const UNAVAILABLE: &str = "unavailable";

fn with_debugger(name: &str, debuggee: &str, flags: &[&str]) -> PathBuf {
    compile(name, &["corpora/cases/Debugger.cs", debuggee], flags)
}

/// What the debugger sees of a program that it runs, and what the program gives after its changes.
fn debugged(program: &Path, debuggee: &Command, is_tiered: bool) -> String {
    let mut debugger = dotnet(program);
    debugger.arg(debuggee.get_program());
    debugger.args(debuggee.get_args());
    debugger.env("DOTNET_TieredCompilation", u8::from(is_tiered).to_string());
    stdout_of(&mut debugger)
}

#[test]
fn a_debugger_reads_and_changes_the_variables_of_unoptimised_code() {
    let debug = ["-debug:portable", "-optimize-", "-define:DEBUG"];
    for flags in [&debug[..], &["-debug:portable"]] {
        let program = with_debugger("debugged", "corpora/cases/Debugged.cs", flags);
        let seen = debugged(&program, &on_core("core", &program), true);
        assert_eq!(seen, debugged(&program, &dotnet(&program), true));
        assert!(seen.contains("ttt!"), "{seen}");
        assert!(seen.contains("gives 8215"), "{seen}");
        let blind = on_core("core,JitVariableLocations=0", &program);
        assert!(debugged(&program, &blind, true).contains("gives 4215"));
    }
}

/// The variables of each line, after the method's name.
fn variables(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(['(', ')', ' ']).skip(1);
    words.filter(|word| !word.is_empty())
}

/// The lines of the stops, and those of the single steps.
fn stops_and_steps(seen: &str) -> (Vec<&str>, Vec<&str>) {
    seen.lines().partition(|line| !line.starts_with("Traced"))
}

/// Each value that a variable has at any step, with the variable's position.
fn traced_values<'s>(steps: &[&'s str]) -> HashSet<(usize, &'s str)> {
    let values = steps.iter().flat_map(|line| variables(line).enumerate());
    values.filter(|&(_, value)| value != UNAVAILABLE).collect()
}

#[test]
fn a_variable_of_optimised_code_is_right_or_else_unavailable() {
    let program = with_debugger("optimised", "corpora/cases/DebuggedOptimised.cs", &[]);
    let truth = debugged(&program, &dotnet(&program), true);
    let (true_stops, true_steps) = stops_and_steps(&truth);
    for jit in [
        "core",
        "core,JitFramePointerChain=0",
        "core,JitRegisterAllocator=1",
    ] {
        let seen = debugged(&program, &on_core(jit, &program), false);
        let (stops, steps) = stops_and_steps(&seen);
        assert_eq!(stops.len(), true_stops.len(), "{seen}");
        for (stop, true_stop) in stops.iter().zip(&true_stops) {
            let mut pairs = variables(stop).zip(variables(true_stop));
            let is_right = pairs.all(|(value, truth)| value == truth || value == UNAVAILABLE);
            assert!(is_right, "{jit} shows\n{stop}\nfor\n{true_stop}");
        }
        for method in ["Needed", "InMemory"] {
            let first = |lines: &[&str]| lines.iter().position(|it| it.starts_with(method));
            let line = first(&stops).unwrap();
            assert_eq!(stops[line], true_stops[line], "{jit}");
        }
        assert!(seen.contains("Dropped(unavailable unavailable"), "{seen}");

        let values = traced_values(&steps);
        assert!(values.is_subset(&traced_values(&true_steps)), "{seen}");
        let found: HashSet<usize> = values.iter().map(|&(position, _)| position).collect();
        let arguments_total_and_counter = 0..6;
        assert!(
            found.is_superset(&arguments_total_and_counter.collect()),
            "{seen}"
        );
    }
}
