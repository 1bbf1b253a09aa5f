//! What one compile is asked to do: the method, the runtime that asks, the target and the tier.
//!
//! It is settled before the first instruction is imported, and only read from then on.

use jit_ee::{JitFlags, MethodInfo, isa, jit_flag, runtime_flag};

use crate::options::Options;
use crate::target::{Arch, Target};
use crate::vm::Runtime;

pub struct Compilation<'a> {
    runtime: &'a Runtime,
    options: &'a Options,
    method: &'a MethodInfo,
    flags: JitFlags,
    target: Target,
    optimize: bool,
}

impl<'a> Compilation<'a> {
    pub fn new(runtime: &'a Runtime, options: &'a Options, method: &'a MethodInfo) -> Self {
        let flags = runtime.jit_flags();
        Compilation {
            runtime,
            options,
            method,
            flags,
            target: target_of(runtime.arch(), !runtime.is_native(), flags),
            optimize: !flags.has(jit_flag::DEBUG_CODE | jit_flag::MIN_OPT | jit_flag::TIER0),
        }
    }

    pub fn runtime(&self) -> &'a Runtime {
        self.runtime
    }

    pub fn options(&self) -> &'a Options {
        self.options
    }

    /// The root method, as opposed to any inlinee.
    pub fn method(&self) -> &'a MethodInfo {
        self.method
    }

    pub fn flags(&self) -> JitFlags {
        self.flags
    }

    pub fn target(&self) -> Target {
        self.target
    }

    pub fn optimize(&self) -> bool {
        self.optimize
    }

    /// Gives up optimising, and tells the runtime so.
    pub fn switch_to_min_opts(&mut self) {
        self.optimize = false;
        self.runtime
            .set_method_attribs(self.method.ftn, runtime_flag::SWITCHED_TO_MIN_OPT);
    }

    /// Makes the method's final code in place of its Tier-0 code, and tells the runtime so.
    pub fn switch_to_optimized(&mut self) {
        self.optimize = true;
        self.flags.flags &= !(jit_flag::BBINSTR | jit_flag::BBINSTR_IF_LOOPS);
        self.runtime
            .set_method_attribs(self.method.ftn, runtime_flag::SWITCHED_TO_OPTIMIZED);
    }

    pub fn switch_to_instrumented(&mut self) {
        self.flags.flags |= jit_flag::BBINSTR;
    }

    /// As RyuJIT's listings spell it.
    pub fn tier(&self) -> &'static str {
        let has = |flag| self.flags.has(flag);
        match self.optimize {
            true if has(jit_flag::OSR) => "Tier1-OSR",
            true if has(jit_flag::TIER0) => "Tier0-FullOpts",
            true if has(jit_flag::TIER1) && has(jit_flag::BBINSTR) => "Instrumented Tier1",
            true if has(jit_flag::TIER1) => "Tier1",
            true => "FullOpts",
            false if has(jit_flag::TIER0) && has(jit_flag::BBINSTR) => "Instrumented Tier0",
            false if has(jit_flag::TIER0) => "Tier0",
            false => "MinOpts",
        }
    }
}

/// The instruction sets in the flags are those of the machine that the runtime runs on. For
/// another, the code is for any server of today.
fn target_of(arch: Arch, is_cross: bool, flags: JitFlags) -> Target {
    let has_x64 = |set| arch == Arch::X64 && flags.supports(set);

    Target {
        arch,
        sse42: has_x64(isa::x64::SSE42),
        avx: has_x64(isa::x64::AVX),
        avx2: has_x64(isa::x64::AVX2),
        avx512: has_x64(isa::x64::AVX512),
        vbmi: has_x64(isa::x64::AVX512V2),
        atomics: arch == Arch::Arm64 && (is_cross || flags.supports(isa::arm64::ATOMICS)),
    }
}
