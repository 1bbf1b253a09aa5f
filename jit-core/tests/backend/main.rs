//! Runs the x64 back end's code for random IR on this machine, and compares it with an interpreter
//! of the IR.

#![cfg(target_arch = "x86_64")]

mod generate;
mod interpret;
mod native;
mod shapes;

use jit_core::backend::{self, Allocator, Settings};
use jit_core::ir;
use jit_core::target::{Arch, Target};

use crate::generate::Operations;

/// Gives the share of the functions that took the direct path.
fn agrees_with_the_interpreter(allocator: Allocator, operations: Operations) -> f64 {
    let mut direct = 0;
    let count = std::env::var("BACKEND_FUNCTIONS").map_or(1500, |count| count.parse().unwrap());
    for seed in 0..count {
        let modern =
            seed % 4 != 0 && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
        let target = Target {
            arch: Arch::X64,
            sse42: true,
            avx: modern,
            avx2: modern,
            avx512: false,
            vbmi: false,
            atomics: false,
        };
        let function = generate::function(seed, target, operations);
        ir::verify(&function).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{function}"));
        let text = function.to_string();
        assert_eq!(ir::parse(&text).unwrap().to_string(), text);
        let settings = Settings {
            allocator,
            shares_epilogs: seed % 3 != 0,
            keeps_address_bases: true,
            aligns_loops: true,
            emits_directly: operations == Operations::Common,
        };
        let code = backend::generate(&function, target, settings, &native::Helpers);
        direct += u32::from(code.is_direct);
        let input: Vec<u8> = (0..generate::MEMORY as u64)
            .map(|at| ((at * at + seed).wrapping_mul(0x9E37_79B9) >> 9) as u8)
            .collect();
        let mut expected = input.clone();
        let mut actual = input;
        let results = (
            interpret::run(&function, &mut expected),
            native::run(&code, &mut actual),
        );
        let listing = || backend::listing(&code, Arch::X64, &|_| None);
        assert!(
            results.0 == results.1 && expected == actual,
            "seed {seed}: {results:x?}\n{function}\n{}",
            listing()
        );
    }
    f64::from(direct) / count as f64
}

#[test]
fn local_allocation() {
    agrees_with_the_interpreter(Allocator::Local, Operations::All);
}

#[test]
fn global_allocation() {
    agrees_with_the_interpreter(Allocator::Global, Operations::All);
}

#[test]
fn ion_allocation() {
    agrees_with_the_interpreter(Allocator::Ion, Operations::All);
}

/// The others run out of registers, and must be right all the same.
#[test]
fn direct_emission() {
    let share = agrees_with_the_interpreter(Allocator::Local, Operations::Common);
    assert!((0.5..1.0).contains(&share), "{share}");
}
