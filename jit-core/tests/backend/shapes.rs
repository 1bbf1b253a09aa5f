//! The back end's own optimisations, where they apply and where they must not.

use jit_core::backend::{self, Allocator, MachineCode, Settings};
use jit_core::ir;
use jit_core::target::{Arch, Target};

use crate::native::Helpers;

const ALL: Settings = Settings {
    allocator: Allocator::Global,
    shares_epilogs: true,
    aligns_loops: true,
    keeps_address_bases: true,
    emits_directly: false,
};

const UNOPTIMIZED: Settings = Settings {
    allocator: Allocator::Local,
    shares_epilogs: false,
    aligns_loops: false,
    emits_directly: true,
    keeps_address_bases: false,
};

fn listing(text: &str, arch: Arch, settings: Settings) -> String {
    backend::listing(&generate(text, arch, settings), arch, &|_| None)
}

fn generate(text: &str, arch: Arch, settings: Settings) -> MachineCode {
    let target = Target {
        arch,
        sse42: false,
        avx: false,
        avx2: false,
        avx512: false,
        vbmi: false,
        atomics: false,
    };
    backend::generate(&ir::parse(text).unwrap(), target, settings, &Helpers)
}

/// The second return has this weight, and gives this value.
fn two_returns(weight: f32, result: &str) -> String {
    format!(
        "parameters byref, i64, i64, i64
        b0:
            v0 = incoming.byref 0
            v1 = incoming.i64 1
            v2 = incoming.i64 2
            v3 = incoming.i64 3
            call 0x100()
            call 0x100()
            branch eq v1, v2 -> b1 0.5, b2 0.5
        b1:
            store.i64 v3, [v0]
            return v0
        b2: weight {weight}
            return {result}
        "
    )
}

#[test]
fn only_a_rare_return_with_results_of_the_same_types_shares_an_epilog() {
    for arch in [Arch::X64, Arch::Arm64] {
        let epilogs = |text: &str, settings| listing(text, arch, settings).matches("  ret").count();
        assert_eq!(epilogs(&two_returns(0.1, "v0"), ALL), 1);
        assert_eq!(epilogs(&two_returns(0.5, "v0"), ALL), 2);
        assert_eq!(epilogs(&two_returns(0.1, "v1"), ALL), 2);
        let unshared = Settings {
            shares_epilogs: false,
            ..ALL
        };
        assert_eq!(epilogs(&two_returns(0.1, "v0"), unshared), 2);
    }
}

#[test]
fn a_constant_argument_is_made_in_its_register_after_that_is_free() {
    let text = "parameters i64
        b0:
            v0 = incoming.i64 0
            call 0x100(7:i64, v0)
            return
        ";
    let code = listing(text, Arch::X64, ALL);
    assert_eq!(code.matches("  mov ").count(), 2, "{code}");
    assert!(
        code.find("rsi, rdi").unwrap() < code.find("edi, 7").unwrap(),
        "{code}"
    );
}

/// Calls through this many cells, which are so far apart, and then ends in that way.
fn calls_through_cells(count: u64, distance: u64, exit: &str) -> String {
    let cell = |index: u64| 0x55_1234_9000 + index * distance;
    let calls: String = (0..count)
        .map(|index| format!("call [{:#x}]()\n", cell(index)))
        .collect();
    format!("b0:\n{calls}{exit}\n")
}

#[test]
fn arm64_reaches_many_near_addresses_from_a_base_that_no_tail_call_uses() {
    let uses_of_base = |text: &str, settings| {
        let code = listing(text, Arch::Arm64, settings);
        code.matches("x16, [x19").count() + code.matches("x16, x19").count()
    };
    assert_eq!(
        uses_of_base(&calls_through_cells(6, 0x18, "return"), ALL),
        6
    );
    assert_eq!(
        uses_of_base(&calls_through_cells(12, 0x4_0008, "return"), ALL),
        12
    );
    assert_eq!(
        uses_of_base(&calls_through_cells(1, 0x18, "return"), ALL),
        0
    );
    assert_eq!(
        uses_of_base(&calls_through_cells(6, 0x1000_0000, "return"), ALL),
        0
    );
    let tail_call = calls_through_cells(6, 0x18, "tail_call [0x5512349800]()");
    assert_eq!(uses_of_base(&tail_call, ALL), 6);
    let without = Settings {
        keeps_address_bases: false,
        ..ALL
    };
    assert_eq!(
        uses_of_base(&calls_through_cells(6, 0x18, "return"), without),
        0
    );
}

/// A loop of a few bytes that starts near the end of a window, and runs this often.
fn short_loop(weight: f32) -> String {
    format!(
        "parameters i64, i64
        b0:
            v0 = incoming.i64 0
            v1 = incoming.i64 1
            store.i64 0x123456789:i64, [v1]
            store.i64 0x23456789a:i64, [v1 + 8]
            jump b1(v0)
        b1(v2: i64): weight {weight}
            store.i64 v2, [v1 + 16]
            v3 = sub.i64 v2, 1:i64
            branch ne v3, 0:i64 -> b1(v3) 0.9, b2 0.1
        b2:
            return
        "
    )
}

#[test]
fn only_a_hot_loop_is_padded_into_one_window() {
    let is_padded = |text: &str, settings| listing(text, Arch::X64, settings).contains("nop");
    assert!(is_padded(&short_loop(10.0), ALL));
    assert!(!is_padded(&short_loop(1.5), ALL));
    let unaligned = Settings {
        aligns_loops: false,
        ..ALL
    };
    assert!(!is_padded(&short_loop(10.0), unaligned));
}

#[test]
fn the_direct_path_leaves_to_the_general_one_what_it_does_not_cover() {
    let is_direct = |operation: &str, arch| {
        let text = format!(
            "parameters i64, i64
            b0:
                v0 = incoming.i64 0
                v1 = incoming.i64 1
                v2 = {operation}.i64 v0, v1
                return v2
            "
        );
        generate(&text, arch, UNOPTIMIZED).is_direct
    };
    assert!(is_direct("add", Arch::X64));
    assert!(!is_direct("div", Arch::X64));
    assert!(!is_direct("add", Arch::Arm64));
}

#[test]
fn the_direct_path_reads_a_variable_at_its_use_unless_a_store_comes_between() {
    let with = |between: &str| {
        let text = format!(
            "s0: 8 bytes, zeroed
            b0:
                v0 = load.i64 [s0]
                {between}
                call 0x100(7:i64, v0)
                return
            "
        );
        let code = listing(&text, Arch::X64, UNOPTIMIZED);
        code.find("rsi, [rbp").unwrap() > code.find("edi, 7").unwrap()
    };
    assert!(with(""));
    assert!(!with("store.i64 1:i64, [s0]"));
}

#[test]
fn the_direct_path_reports_a_reference_only_at_the_calls_that_it_outlives() {
    let text = "parameters ref
        b0:
            v0 = incoming.ref 0
            call 0x100()
            call 0x100(v0)
            call 0x100()
            return
        ";
    let code = listing(text, Arch::X64, UNOPTIMIZED);
    let safepoints = code.lines().filter_map(|line| line.split_once("safepoint"));
    let roots: Vec<&str> = safepoints.map(|(_, roots)| roots.trim()).collect();
    assert_eq!(roots, ["[rbp-0x8]", "", ""], "{code}");
}

#[test]
fn the_direct_path_emits_an_extension_only_if_it_is_used() {
    let is_extended = |result: &str| {
        let text = format!(
            "parameters i32
            b0:
                v0 = incoming.i32 0
                v1 = zext8.i32 v0
                return {result}
            "
        );
        listing(&text, Arch::X64, UNOPTIMIZED).contains("movzx")
    };
    assert!(is_extended("v1"));
    assert!(!is_extended("v0"));
}
