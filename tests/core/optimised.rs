//! The methods of `corpora/cases/Optimised.cs`, with each switch or pass on and off.

use std::sync::LazyLock;

use spmi_testkit::{compile, dotnet, stdout_of};

use crate::listings::{Listing, Listings};

static DEFAULT: LazyLock<Listings> = LazyLock::new(|| optimised(&[]));

/// Whatever the options, the results are RyuJIT's.
fn optimised(options: &[&str]) -> Listings {
    let program = compile("optimised", &["corpora/cases/Optimised.cs"], &[]);
    let listings = Listings::of(
        &program,
        "Tokens:*;Promotion:*;Passes:*",
        options,
        &[("DOTNET_TieredCompilation", "0")],
    );
    assert_eq!(
        listings.stdout,
        stdout_of(&mut dotnet(&program)),
        "with {options:?}"
    );
    listings
}

#[test]
fn callees_that_fold_away_are_inlined_only_if_the_scan_resolves_tokens() {
    let blind = optimised(&["JitInlineResolveTokens=0"]);
    for case in ["Type", "Support", "Length", "References"] {
        let name = format!("Tokens:{case}");
        assert_eq!(
            DEFAULT.method(&name).count("Tokens:"),
            0,
            "{}",
            DEFAULT.method(&name).0
        );
        assert_eq!(
            blind.method(&name).count(&format!("Tokens:By{case}")),
            1,
            "{}",
            blind.method(&name).0
        );
    }
}

#[test]
fn promoted_structs_cause_no_stack_traffic_in_their_loops() {
    let plain = optimised(&["JitEnablePhysicalPromotion=0"]);
    for case in [
        "EightFields",
        "WrappedSpan",
        "Enumerator",
        "Nested",
        "Overlaid",
        "Vectors",
        "PassedAfterLoop",
    ] {
        let name = format!("Promotion:{case}");
        assert!(
            !DEFAULT.method(&name).loop_uses_stack(),
            "{}",
            DEFAULT.method(&name).0
        );
        assert!(
            plain.method(&name).loop_uses_stack(),
            "{}",
            plain.method(&name).0
        );
    }
}

#[test]
fn promotion_does_not_split_what_is_only_copied_or_copy_twice() {
    assert_eq!(
        DEFAULT
            .method("Promotion:OnlyCopied")
            .metric("PromotedPieces"),
        0
    );
    // After the loop, the struct's 64 bytes are stored once, into the callee's arguments.
    let passed = DEFAULT.method("Promotion:PassedAfterLoop");
    let after_loop = passed
        .0
        .split(passed.hot_loop().last().unwrap())
        .nth(1)
        .unwrap();
    let stores = after_loop
        .lines()
        .filter_map(|line| line.split(';').next()?.split_once("], "));
    let bytes = |(_, register): (&str, &str)| {
        if register.starts_with("ymm") {
            32
        } else if register.starts_with("xmm") {
            16
        } else {
            8
        }
    };
    assert_eq!(stores.map(bytes).sum::<u32>(), 64, "{}", passed.0);
    // These two are checked by their results: a handler, and a compacting collection, see the
    // promoted fields.
    for case in ["Promotion:Interrupted", "Promotion:Collected"] {
        assert!(DEFAULT.method(case).metric("PromotedPieces") >= 2);
    }
}

#[test]
fn an_inlining_that_is_given_up_counts_for_nothing() {
    let method = DEFAULT.method("Passes:OneInlinee");
    assert_eq!(method.count("Passes:GivenUp"), 1, "{}", method.0);
    assert_eq!(method.metric("InlineCount"), 1, "{}", method.0);
}

#[test]
fn each_pass_does_its_job_and_only_that_pass() {
    type Sign = fn(&Listing) -> bool;
    let cases: [(&str, &str, Sign); 16] = [
        ("devirtualize;guess-classes", "ThroughField", |it| {
            it.count("call") == 0
        }),
        ("devirtualize", "Closure", |it| it.count("NEWSFAST") == 0),
        ("numbering", "CountedLoops", |it| it.count("call") == 0),
        ("objects;frame-objects", "LocalObject", |it| {
            it.count("NEWSFAST") == 0 && !it.loop_uses_stack()
        }),
        ("clone-paths", "Enumerated", |it| {
            it.hot_loop()
                .iter()
                .filter(|line| line.contains("[r"))
                .count()
                <= 2
        }),
        ("hoist", "InvariantPower", |it| {
            it.hot_loop().iter().all(|line| !line.starts_with("call"))
        }),
        ("select", "Ordered", |it| it.count("cmov") == 1),
        ("switch-tables", "Looked", |it| it.count("data+") == 0),
        ("strides", "Column", |it| {
            it.hot_loop().iter().all(|line| !line.starts_with("imul"))
        }),
        ("numbering", "RepeatedProduct", |it| {
            it.count("[rdi+0x1C]") == 1
        }),
        ("division", "DivideByConstant", |it| it.count("div") == 0),
        ("hoist", "InvariantProduct", |it| {
            it.hot_loop().iter().all(|line| !line.starts_with("imul"))
        }),
        ("invert", "InvariantProduct", |it| {
            it.hot_loop().iter().all(|line| !line.starts_with("jmp"))
        }),
        ("unroll", "ShortCopy", |it| it.count("Memmove") == 0),
        ("select", "Choice", |it| it.count("cmov") == 1),
        ("tail-calls", "LastCall", |it| it.count("call") == 0),
    ];
    for (pass, method, has_fired) in cases {
        let name = format!("Passes:{method}");
        let without = optimised(&[&format!("JitSkipPasses={pass}")]);
        assert!(
            has_fired(&DEFAULT.method(&name)),
            "{}",
            DEFAULT.method(&name).0
        );
        assert!(
            !has_fired(&without.method(&name)),
            "without {pass}: {}",
            without.method(&name).0
        );
    }
}

#[test]
fn a_finally_is_inlined_into_a_loop_and_a_catch_is_not() {
    let without = optimised(&["JitSkipPasses=inline-handlers"]);
    let inlinees = |listings: &Listings, name| listings.method(name).metric("InlineCount");
    assert_eq!(inlinees(&DEFAULT, "Passes:WithFinally"), 1);
    assert_eq!(inlinees(&without, "Passes:WithFinally"), 0);
    assert_eq!(inlinees(&DEFAULT, "Passes:WithCatch"), 0);
}

#[test]
fn a_catch_is_not_inlined_just_because_its_il_is_short() {
    assert_eq!(DEFAULT.method("Passes:ShortCatch").metric("InlineCount"), 0);
}

#[test]
fn checks_that_only_throw_do_not_make_later_calls_look_unlikely() {
    let method = DEFAULT.method("Passes:CheckedReads");
    assert_eq!(method.count("BitConverter:"), 0, "{}", method.0);
}

#[test]
fn a_default_comparer_that_is_not_needed_is_not_made() {
    let makes_it = |listings: &Listings| {
        let method = listings.method("Passes:DefaultComparer");
        method.count("INITCLASS") + method.count("get_Default") > 0
    };
    assert!(!makes_it(&DEFAULT));
    assert!(makes_it(&optimised(&["JitSkipPasses=default-comparers"])));
}

#[test]
fn a_loop_over_a_list_has_no_check_left_of_its_inlined_indexer() {
    let branches = |listings: &Listings| {
        let listing = listings.method("Passes:Mixed");
        let hot_loop = listing.hot_loop();
        hot_loop.iter().filter(|line| line.starts_with('j')).count()
    };
    assert_eq!(branches(&DEFAULT), 1);
    assert!(branches(&optimised(&["JitSkipPasses=clone-loops"])) > 1);
}

#[test]
fn a_short_loop_lies_in_one_window_wherever_it_would_start() {
    let scalar = optimised(&["JitSkipPasses=vectorize"]);
    let listings =
        ["Early", "Middle", "Late"].map(|name| scalar.method(&format!("Passes:{name}Loop")));
    for listing in &listings {
        let offsets = listing.hot_loop_offsets();
        assert_eq!(offsets.start / 32, (offsets.end - 1) / 32, "{}", listing.0);
    }
    assert!(listings.iter().any(|listing| listing.count("nop") > 0));
    let unaligned = optimised(&["JitSkipPasses=vectorize;align-loops"]);
    for name in ["Early", "Middle", "Late"] {
        assert_eq!(
            unaligned.method(&format!("Passes:{name}Loop")).count("nop"),
            0
        );
    }
}

#[test]
fn the_importer_folds_what_the_runtime_can_tell_it() {
    for method in [
        "ExactCall",
        "SealedTest",
        "ReadOnlyStatic",
        "Literal",
        "Underlying",
    ] {
        assert_eq!(
            DEFAULT.method(&format!("Passes:{method}")).count("call"),
            0,
            "{method}"
        );
    }
    assert_eq!(DEFAULT.method("Passes:ReadOnlyStatic").count("["), 0);
    assert_eq!(
        DEFAULT
            .method("Passes:ArrayAsList")
            .metric("DevirtualizedCall"),
        1
    );
    assert_eq!(
        DEFAULT
            .method("Passes:Initialiser")
            .count("InitializeArray"),
        0
    );
}

#[test]
fn boxes_and_lanes_stay_in_registers() {
    assert_eq!(DEFAULT.method("Passes:NoBoxes").count("NEWSFAST"), 0);
    assert!(
        !DEFAULT.method("Passes:Lanes").loop_uses_stack(),
        "{}",
        DEFAULT.method("Passes:Lanes").0
    );
}

#[test]
fn what_could_change_a_result_is_left_alone() {
    for thrown in [
        "OnePastTheEnd IndexOutOfRange",
        "WrappingIndex IndexOutOfRange",
        "DivideByMinusOne Overflow",
    ] {
        assert!(DEFAULT.stdout.contains(thrown), "{thrown}");
    }
    assert_eq!(DEFAULT.method("Passes:LastCallWithAddress").count("jmp"), 0);
}

#[test]
fn a_method_past_the_limit_is_compiled_without_optimisation() {
    let tier = |statements: usize| {
        let body = "if (x % 3 == 0) x += 7; else x ^= 5;\n".repeat(statements);
        let source = format!(
            "class Big {{ static int Main() {{ int x = System.Environment.TickCount & 0; {body} return x & 0; }} }}"
        );
        let program = spmi_testkit::compile_text("Big.cs", &source, &[]);
        let listings = Listings::of(
            &program,
            "Big:Main",
            &[],
            &[("DOTNET_TieredCompilation", "0")],
        );
        listings
            .method("Big:Main")
            .0
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        [tier(1000), tier(1500)],
        ["Big:Main (FullOpts)", "Big:Main (MinOpts)"]
    );
}
