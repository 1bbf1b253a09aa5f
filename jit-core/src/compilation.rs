//! The state of one compile, which the importer fills and the passes transform.

use std::ffi::CStr;

use cranelift_entity::SecondaryMap;
use jit_ee::{ClassHandle, JitFlags, MethodHandle, MethodInfo, RuntimeLookup, isa, jit_flag};

use crate::ir::{Block, CallId, Function, NO_IL, Slot, Value};
use crate::options::Options;
use crate::runtime::Runtime;
use crate::target::{Arch, Target};

/// Why a method, or an inlinee, was not compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The IL breaks a rule.
    Invalid(&'static str),
    /// Valid, but left to another JIT.
    Declined(&'static str),
    NotInlinable(&'static CStr),
    /// An assumption turned out wrong, and has been corrected. The importer starts again.
    Restart,
}

/// The reason for declining whatever only a compiler that runs before the program is asked for.
pub const AHEAD_OF_TIME: &str = "ahead-of-time code";

impl From<jit_il::InvalidIl> for Stop {
    fn from(invalid: jit_il::InvalidIl) -> Stop {
        Stop::Invalid(invalid.0)
    }
}

/// A test that makes a helper call unnecessary most of the time. Calls stay whole until late, so
/// that they can be merged and moved.
#[derive(Clone, Copy, Debug)]
pub enum Shortcut {
    /// `(context, signature)`: the handle may be in the generic dictionary already.
    Dictionary(RuntimeLookup),
    /// The class is initialised if the low bit of the word at this address is set.
    Initialized(u64),
    /// `(class, object)`: the object is the result if it is null or of exactly that class. With
    /// `decisive`, any other object gives null.
    Cast { decisive: bool },
    /// `(class, object)`: nothing needs doing if the object is of exactly that class.
    Unbox,
}

/// A routine of the framework's whose last argument is a number of bytes.
#[derive(Clone, Copy, Debug)]
pub enum ByteRoutine {
    /// `(to, from, size)`
    Move,
    /// `(to, size)`
    Clear,
    /// `(x, y, size)`
    Equal,
}

/// What later passes need to know of a call, and the back end does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct CallNote {
    pub shortcut: Option<Shortcut>,
    pub byte_routine: Option<ByteRoutine>,
    /// It may become a tail call if the runtime agrees: the method named in the IL, and the one
    /// known to run.
    pub tail_candidate: Option<(MethodHandle, MethodHandle)>,

    /// Its return buffer is the method's own.
    pub fills_return_buffer: bool,
}

/// What is reported through `reportMetadata`.
#[derive(Debug, Default)]
pub struct Metrics {
    pub counts: Vec<(&'static CStr, i64)>,
    pub mismatch_reasons: Vec<String>,
}

impl Metrics {
    pub fn add(&mut self, name: &'static CStr, amount: i64) {
        match self.counts.iter_mut().find(|(known, _)| *known == name) {
            Some((_, count)) => *count += amount,
            None => self.counts.push((name, amount)),
        }
    }
}

pub struct Compilation<'a> {
    pub runtime: &'a Runtime,
    pub options: &'a Options,
    pub method: &'a MethodInfo,
    pub flags: JitFlags,
    pub target: Target,
    pub optimize: bool,
    pub function: Function,
    pub notes: SecondaryMap<CallId, CallNote>,
    /// The struct that a slot holds, when optimising.
    pub layouts: SecondaryMap<Slot, Option<ClassHandle>>,
    /// The slots that promotion has dealt with. What is left of them is meant to be in memory.
    pub in_ssa: SecondaryMap<Slot, bool>,
    /// The address of the method's return buffer, as it arrived.
    pub return_buffer: Option<Value>,
    /// The size of the method's own stack arguments.
    pub incoming_stack_bytes: u32,
    /// Something must happen after the last call returns, or the frame must outlive it.
    pub forbids_tail_calls: bool,
    pub metrics: Metrics,
    /// Where new instructions go. None after a terminator: they are then dropped.
    pub block: Option<Block>,
    pub il: u32,
}

impl<'a> Compilation<'a> {
    pub fn new(
        runtime: &'a Runtime,
        options: &'a Options,
        method: &'a MethodInfo,
        flags: JitFlags,
    ) -> Self {
        let x64 = |set| runtime.arch == Arch::X64 && flags.supports(set);
        // The instruction sets in the flags are those of the machine that the runtime runs on. For
        // another, the code is for any server of today.
        let is_cross = !cfg!(target_arch = "aarch64");
        let atomics =
            runtime.arch == Arch::Arm64 && (is_cross || flags.supports(isa::arm64::ATOMICS));
        let target = Target {
            arch: runtime.arch,
            sse42: x64(isa::x64::SSE42),
            avx: x64(isa::x64::AVX),
            avx2: x64(isa::x64::AVX2),
            atomics,
        };
        Compilation {
            runtime,
            options,
            method,
            flags,
            target,
            optimize: !flags.has(jit_flag::DEBUG_CODE | jit_flag::MIN_OPT | jit_flag::TIER0),
            function: Function::default(),
            notes: SecondaryMap::new(),
            layouts: SecondaryMap::new(),
            in_ssa: SecondaryMap::new(),
            return_buffer: None,
            incoming_stack_bytes: 0,
            forbids_tail_calls: false,
            metrics: Metrics::default(),
            block: None,
            il: NO_IL,
        }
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
