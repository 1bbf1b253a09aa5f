//! The runtime's helpers: jit-core calls none where RyuJIT does the work in place.
//!
//! Each method of `corpora/cases/Helpers.cs` is measured by the fewest calls on any way from its start to a
//! return. A helper behind a fast path therefore does not count.

use std::collections::HashMap;
use std::fs;

use spmi_testkit::{compile, dotnet, stdout_of};

use crate::listings::{Listings, TIERED, UNTIERED};

const METHODS: [&str; 6] = [
    "Casts:*",
    "Statics:*",
    "Shared*:*",
    "Stores:*",
    "Blocks:*",
    "Others:*",
];

struct Instruction<'a> {
    /// What jumps call it: RyuJIT's label, or jit-core's offset.
    label: Option<String>,
    text: &'a str,
}

fn instructions(listing: &str) -> Vec<Instruction<'_>> {
    let mut found = Vec::new();
    let mut label = None;
    for line in listing.lines() {
        let offset = line
            .get(..4)
            .and_then(|it| u32::from_str_radix(it, 16).ok());
        if let Some(offset) = offset {
            let label = Some(offset.to_string());
            found.push(Instruction {
                label,
                text: line[4..].trim(),
            });
        } else if line.starts_with("G_M") {
            label = line.split(':').next().map(str::to_owned);
        } else if line.starts_with("       ") {
            found.push(Instruction {
                label: label.take(),
                text: line.trim(),
            });
        }
    }
    found
}

/// Where a jump goes, unless that is out of the method.
fn target_of(jump: &str, code: &[Instruction]) -> Option<usize> {
    let operand = jump.split(';').next()?.split_whitespace().last()?;
    let offset = u32::from_str_radix(operand.trim_start_matches("0x"), 16);
    let label = offset.map_or(operand.to_owned(), |it| it.to_string());
    // jit-core names the target of a call that has become a jump.
    let is_call =
        jump.starts_with("jmp") && jump.split("; ").skip(1).any(|it| !it.starts_with("IL_"));
    code.iter()
        .position(|it| it.label.as_ref() == Some(&label))
        .filter(|_| !is_call)
}

fn fewest_calls(listing: &str) -> usize {
    let code = instructions(listing);
    let mut fewest = vec![usize::MAX; code.len()];
    let mut at_returns = Vec::new();
    let mut pending = vec![(0, 0)];
    while let Some((index, calls)) = pending.pop() {
        if fewest.get(index).is_none_or(|&known| known <= calls) {
            continue;
        }
        fewest[index] = calls;
        let text = code[index].text;
        match text.split_whitespace().next().unwrap_or_default() {
            "ret" => at_returns.push(calls),
            "int3" => {}
            "call" => pending.push((index + 1, calls + 1)),
            "jmp" | "tail.jmp" => match target_of(text, &code) {
                Some(target) => pending.push((target, calls)),
                None => at_returns.push(calls + 1),
            },
            mnemonic if mnemonic.starts_with('j') => {
                let target = target_of(text, &code).expect("a branch stays in its method");
                pending.extend([(target, calls), (index + 1, calls)]);
            }
            _ => pending.push((index + 1, calls)),
        }
    }
    at_returns
        .into_iter()
        .min()
        .unwrap_or_else(|| panic!("no return in {listing}"))
}

/// Of each method's last listing, by the name that the program prints for it.
fn last_listings(text: &str) -> HashMap<String, &str> {
    let named = |listing| {
        let (class, rest) = str::split_once(listing, ':')?;
        let class = class.split('[').next()?;
        let method = rest.split(['(', ' ']).next()?;
        Some((format!("{class}:{method}"), listing))
    };
    text.split("; Assembly listing for method ")
        .filter_map(named)
        .collect()
}

/// A line for each method in which jit-core makes more calls than RyuJIT.
fn shortfalls(options: &[&str], settings: &[(&str, &str)]) -> Vec<String> {
    let program = compile("helpers", &["corpora/cases/Helpers.cs"], &[]);
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut reference = dotnet(&program);
    reference.envs(settings.iter().copied());
    reference.env("DOTNET_JitDisasm", METHODS.join(" "));
    reference.env("DOTNET_JitStdOutFile", file.path());
    let results = stdout_of(&mut reference);
    let theirs = fs::read_to_string(file.path()).unwrap();
    let ours = Listings::of(&program, &METHODS.join(";"), options, settings);
    for (result, expected) in ours.stdout.lines().zip(results.lines()) {
        assert_eq!(result, expected);
    }

    let [theirs, ours] = [&theirs, &ours.text].map(|it| last_listings(it));
    let mut found = Vec::new();
    for name in results.lines().filter_map(|line| line.split(' ').next()) {
        let [theirs, ours] = [theirs[name], ours[name]];
        for listing in [theirs, ours] {
            let heading: String = listing.lines().take(1).collect();
            assert!(
                heading.ends_with("(FullOpts)") || heading.ends_with("(Tier1)"),
                "{heading}"
            );
        }
        let [expected, calls] = [theirs, ours].map(fewest_calls);
        if calls > expected {
            found.push(format!("{name}: {calls} calls for {expected}"));
        }
    }
    found
}

#[test]
fn no_helper_is_called_where_ryujit_calls_none() {
    assert_eq!(shortfalls(&[], UNTIERED), [""; 0]);
}

#[test]
fn nor_with_a_profile() {
    assert_eq!(shortfalls(&[], TIERED), [""; 0]);
}

#[test]
fn a_helper_that_is_not_expanded_is_noticed() {
    let found = shortfalls(&["JitSkipPasses=unroll;nullables"], UNTIERED);
    for expected in [
        "Blocks:CopySpan: 1 calls for 0",
        "Casts:UnboxNullable: 1 calls for 0",
    ] {
        assert!(found.iter().any(|it| it == expected), "{found:#?}");
    }
}
