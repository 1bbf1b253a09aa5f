//! Whether a callee is worth inlining: what a scan says would be left of it, against what the site gains.

use std::ffi::CStr;

use jit_ee::{ContextHandle, class_flag, method_flag};
use jit_il::{ClauseKind, Il};
use smallvec::SmallVec;

use super::body::{Body, Usage};
use super::inline_scan::{Remains, Scan, Seen};
use super::operand::{Fact, Operand};
use super::site::Site;
use super::vector_types::VectorTypes;
use crate::compilation::Compilation;
use crate::ir::{Function, Op, is_non_null};
use crate::stop::{Result, Stop};
use crate::types::MemTy;
use crate::vm::Type;

/// A callee with more IL is not even scanned, unless it asks to be inlined.
pub const MAX_IL_BYTES: u32 = 1024;
/// This little live IL is never worth a call.
const ALWAYS_IL_BYTES: u32 = 16;
/// The most live IL that is inlined without a profile that shows the site to be hot.
const MAX_LIVE_IL_BYTES: u32 = 128;
const MAX_HOT_LIVE_IL_BYTES: u32 = 512;
/// Once the function has this many instructions, only callees that ask for it or are tiny are
/// inlined; then none.
const SOFT_BUDGET: usize = 6_000;
const HARD_BUDGET: usize = 60_000;
/// A site must have run this often for its profile to count as evidence.
const MIN_HOT_COUNT: f64 = 12.0;
/// Measured runs per call below which a site is treated like one that never ran: races alone give
/// as many.
const RARE_WEIGHT: f64 = 0.01;

// A callee is inlined if its size is at most that of the call times the benefit.

/// The bytes of a call, and of each of its arguments.
const CALL_SIZE: f64 = 7.0;
const ARGUMENT_SIZE: f64 = 3.0;
/// The benefit starts here, and each of the following adds to it.
const BASE_BENEFIT: f64 = 2.2;
const FOLDED_BRANCH_BENEFIT: f64 = 1.0;
const MAX_FOLDED_BRANCHES: u32 = 3;
const FREED_STRUCT_BENEFIT: f64 = 4.0;
const SHOWN_CLASS_BENEFIT: f64 = 5.0;
/// The calls in such a callee are mostly single instructions.
const VECTOR_RESULT_BENEFIT: f64 = 6.0;
/// For a constant argument in a test that the scan cannot decide, but later passes may.
const TESTED_CONSTANT_BENEFIT: f64 = 2.0;
const LEAF_BENEFIT: f64 = 1.0;
const CONSTRUCTOR_BENEFIT: f64 = 1.0;
/// The sum is multiplied by one of these, by how often the site runs.
const COLD_FACTOR: f64 = 0.4;
const MEASURED_LUKEWARM_FACTOR: f64 = 0.6;
const IN_LOOP_FACTOR: f64 = 1.6;
const FREQUENT_FACTOR: f64 = 3.0;
/// Beside more calls in one run of the callee, one more or less hardly matters however frequent it is.
const FEW_CALLS: u32 = 3;
/// Without a profile, the factor of a site that is not frequent falls as the function grows past this size.
const ROOMY_INSTS: f64 = 1_000.0;
/// Outside loops and without a profile, it is this power of the share of the calls that are expected
/// to reach the site. Each nested inlining lowers that share, which ends the growth.
const UNLIKELY_EXPONENT: f64 = 0.2;
/// For a hot site it is 1, and this for each run per call up to `MAX_HOT_WEIGHT`.
const HOT_FACTOR_PER_RUN: f64 = 3.0;
const MAX_HOT_WEIGHT: f64 = 1.5;
/// Without a profile, a site is frequent if it is expected to run this often for one call.
const FREQUENT_WEIGHT: f64 = 2.0;
/// Beside a loop of the callee's, the cost of the call matters less.
const HAS_LOOP_FACTOR: f64 = 0.7;

fn catches(body: &Body) -> bool {
    let mut kinds = body.graph.clauses.iter().map(|clause| clause.kind);
    kinds.any(|kind| matches!(kind, ClauseKind::Catch(_) | ClauseKind::Filter(_)))
}

/// A call site's circumstances.
pub struct InlinePolicy<'p> {
    pub compilation: &'p Compilation<'p>,
    /// As far as it has been built.
    pub function: &'p Function,
    /// How often the site runs for one call of the root.
    pub weight: f64,
    pub is_in_loop: bool,
    /// A pass has found that a new object comes this way, which inlining may keep out of the heap.
    pub is_late: bool,
    /// How often the root was called, if that was measured.
    pub root_calls: Option<f64>,
    /// The root is a class constructor.
    pub root_runs_once: bool,
}

impl InlinePolicy<'_> {
    /// The reason to inline the callee here, or the reason not to.
    pub fn judge(&self, site: &Site, body: &Body, context: ContextHandle) -> Result<&'static CStr> {
        let refuse = |reason| Err(Stop::NotInlinable(reason));
        let grown = self.function.insts.len();
        // However short its IL, a catch brings funclets.
        let is_tiny = |il_bytes: u32| il_bytes <= ALWAYS_IL_BYTES && !catches(body);
        if grown > HARD_BUDGET {
            return refuse(c"over budget");
        } else if site.flags & method_flag::FORCEINLINE != 0 {
            return Ok(c"aggressive inlining");
        } else if self.is_in_loop && catches(body) {
            return refuse(c"its catch would keep the loop's variables in memory");
        } else if is_tiny(body.info.il_code_size) {
            return Ok(c"tiny");
        } else if grown > SOFT_BUDGET {
            return refuse(c"over budget");
        }
        let operands = site.this.iter().chain(&site.args).zip(&body.usage);
        let arguments: SmallVec<_> = operands
            .map(|(operand, &usage)| self.seen(operand, usage))
            .collect();
        if arguments.len() != body.argument_count {
            return refuse(c"the arguments do not fit");
        }
        let scan = Scan {
            compilation: self.compilation,
            body,
            context,
            arguments,
            trusts_this: self.is_in_loop && site.this.is_some(),
        };
        let max_il_bytes = if self.is_hot() {
            MAX_HOT_LIVE_IL_BYTES
        } else {
            MAX_LIVE_IL_BYTES
        };
        let max_il_bytes = max_il_bytes.saturating_mul(self.compilation.options().inline_factor);
        let remains = scan.run(max_il_bytes);
        if is_tiny(remains.il_bytes) {
            return Ok(c"tiny once folded");
        } else if remains.il_bytes > max_il_bytes {
            return refuse(c"too much IL");
        }
        let mut benefit = self.benefit(site, body, &remains) * self.frequency_factor(&remains);
        if !body.loop_heads.is_empty() {
            benefit *= HAS_LOOP_FACTOR;
        }
        let call_size = CALL_SIZE + ARGUMENT_SIZE * body.argument_count as f64;
        if f64::from(remains.size) <= call_size * benefit {
            Ok(c"profitable")
        } else {
            refuse(c"unprofitable")
        }
    }

    /// What the callee sees of an argument that it uses in this way.
    fn seen(&self, operand: &Operand, usage: Usage) -> Seen {
        match *operand {
            _ if usage.stores > 0 || usage.address_taken => Seen::Unknown,
            Operand::Scalar(_, Fact::Literal { module, token }) => Seen::Literal(module, token),
            Operand::Scalar(_, Fact::Type { class, .. }) if !class.is_null() => Seen::Type(class),
            Operand::Scalar(value, _) if self.function.ty(value).is_int() => {
                match self.function.op(value) {
                    Op::Const(bits) => Seen::Int(bits),
                    _ if is_non_null(self.function, value) => Seen::NonNull,
                    _ => Seen::Unknown,
                }
            }
            _ => Seen::Unknown,
        }
    }

    fn is_hot(&self) -> bool {
        self.root_calls
            .is_some_and(|calls| calls * self.weight >= MIN_HOT_COUNT)
    }

    /// A struct that is passed, returned or pointed to can live in registers only if the callee is
    /// inlined.
    fn frees_struct(&self, site: &Site) -> bool {
        let is_struct_or_in_frame = |operand: &Operand| match *operand {
            Operand::Struct(_) => true,
            Operand::Scalar(value, _) => self.function.addressed_slot(value).is_some(),
        };
        matches!(site.signature.result, Type::Struct(_))
            || site
                .this
                .iter()
                .chain(&site.args)
                .any(is_struct_or_in_frame)
    }

    /// A new object that is passed, such as a `params` array, can stay in the frame only if the callee is
    /// inlined.
    fn frees_object(&self, site: &Site, remains: &Remains) -> bool {
        let is_new = |operand: &Operand| {
            operand
                .value()
                .is_ok_and(|value| self.function.is_discardable_object(value))
        };
        site.receiver_may_be_new
            || self.is_late && site.this.is_some()
            || remains.calls == 0 && site.this.is_none() && site.args.iter().any(is_new)
    }

    /// Calls on a new object that is returned as an interface, such as an enumerator, become direct only
    /// if the callee is inlined. The object may then stay in the frame.
    fn shows_class(&self, site: &Site, body: &Body) -> bool {
        let runtime = self.compilation.runtime();
        let declared = site.sig.ret_type_class;
        site.flags & method_flag::VIRTUAL != 0
            && site.signature.result.is(MemTy::Ref)
            && body.contains(|il| matches!(il, Il::NewObj(_) | Il::Box(_)))
            && !declared.is_null()
            && runtime.get_class_attribs(declared) & class_flag::INTERFACE != 0
    }

    fn gives_vector(&self, site: &Site) -> bool {
        let result = &site.signature.result;
        let is_intrinsic = |class| {
            self.compilation.runtime().get_class_attribs(class) & class_flag::INTRINSIC_TYPE != 0
        };
        matches!(result, Type::Struct(layout) if is_intrinsic(layout.class))
            && VectorTypes::new(self.compilation).is_vector(result)
    }

    fn benefit(&self, site: &Site, body: &Body, remains: &Remains) -> f64 {
        let folded_branches = remains.folded_branches.min(MAX_FOLDED_BRANCHES);
        let mut benefit = BASE_BENEFIT + FOLDED_BRANCH_BENEFIT * f64::from(folded_branches);
        benefit *= f64::from(self.compilation.options().inline_factor);
        if self.frees_struct(site) || self.frees_object(site, remains) {
            benefit += FREED_STRUCT_BENEFIT;
        }
        if self.shows_class(site, body) {
            benefit += SHOWN_CLASS_BENEFIT;
        }
        benefit +=
            TESTED_CONSTANT_BENEFIT * f64::from(remains.tested_constants.min(MAX_FOLDED_BRANCHES));
        if self.gives_vector(site) {
            benefit += VECTOR_RESULT_BENEFIT;
        }
        if remains.calls == 0 {
            benefit += LEAF_BENEFIT;
        }
        if site.flags & method_flag::CONSTRUCTOR != 0 {
            benefit += CONSTRUCTOR_BENEFIT;
        }
        benefit
    }

    fn frequency_factor(&self, remains: &Remains) -> f64 {
        let is_measured = self.root_calls.is_some();
        match self.weight {
            0.0 => COLD_FACTOR,
            weight if self.is_hot() => 1.0 + HOT_FACTOR_PER_RUN * weight.min(MAX_HOT_WEIGHT),
            ..RARE_WEIGHT if is_measured => COLD_FACTOR,
            _ if is_measured => MEASURED_LUKEWARM_FACTOR,
            FREQUENT_WEIGHT.. if remains.calls_in_turn <= FEW_CALLS => FREQUENT_FACTOR,
            _ if self.is_in_loop => IN_LOOP_FACTOR * self.room(),
            _ if self.root_runs_once => COLD_FACTOR,
            weight => (weight.min(1.0).powf(UNLIKELY_EXPONENT) * self.room()).max(COLD_FACTOR),
        }
    }

    /// 1, until the function has grown large.
    fn room(&self) -> f64 {
        (ROOMY_INSTS / self.function.insts.len() as f64).min(1.0)
    }
}
