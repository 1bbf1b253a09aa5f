//! The back end's own optimisations, where they apply and where they must not.

use jit_core::backend::{self, Allocator, Settings};
use jit_core::ir;
use jit_core::target::{Arch, Target};

use crate::native::Helpers;

const ALL: Settings = Settings {
    allocator: Allocator::Global,
    shares_epilogs: true,
    aligns_loops: true,
};

fn listing(text: &str, arch: Arch, settings: Settings) -> String {
    let target = Target {
        arch,
        sse42: false,
        avx: false,
        avx2: false,
        avx512: false,
        vbmi: false,
        atomics: false,
    };
    let code = backend::generate(&ir::parse(text).unwrap(), target, settings, &Helpers);
    backend::listing(&code, arch, &|_| None)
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
