//! Whether a callee is worth inlining: a scan of its IL estimates what would be left of it at this
//! site.
//!
//! The scan follows constants through the top of the stack, so that it can decide branches and skip
//! the arms that they kill. With `JitInlineResolveTokens` it also resolves the calls that might
//! give a constant: `IsSupported`, `typeof(T) == typeof(X)`, the `Length` of a literal and the
//! like. It keeps nothing from one compile to the next.

use std::ffi::CStr;

use jit_ee::{ClassHandle, ContextHandle, ModuleHandle, TokenKind, method_flag};
use jit_il::{Arithmetic, BlockEnd, Comparison, Il, Instruction};
use smallvec::SmallVec;

use super::body::Body;
use super::calls::Site;
use super::operand::{Fact, Operand};
use super::{Importer, Result};
use crate::compilation::Stop;
use crate::ir::Op;

/// A callee with more IL is not even scanned, unless it asks to be inlined.
pub const MAX_IL_BYTES: u32 = 1024;
/// This little live IL is never worth a call.
const ALWAYS_IL_BYTES: u32 = 16;
/// The most live IL that is inlined without a profile that shows the site to be hot.
const MAX_LIVE_IL_BYTES: u32 = 128;
/// Once the function has this many instructions, only callees that ask for it or are tiny are
/// inlined; then none.
const SOFT_BUDGET: usize = 6_000;
const HARD_BUDGET: usize = 60_000;
/// A site must have run this often for its profile to count as evidence.
const MIN_HOT_COUNT: f64 = 12.0;
/// Measured runs per call below which a site is treated like one that never ran: races alone give
/// as many.
const RARE_WEIGHT: f64 = 0.01;

/// What the scan knows of a stack entry.
#[derive(Clone, Copy, PartialEq)]
enum Seen {
    Unknown,
    Int(i64),
    NonNull,
    /// A `RuntimeTypeHandle` or a `Type`, by its token. It is resolved only if it is compared.
    TypeToken(u32),
    Type(ClassHandle),
    Literal(ModuleHandle, u32),
}

#[derive(Default)]
struct Estimate {
    il_bytes: u32,
    /// Roughly the bytes of machine code.
    size: u32,
    folded_branches: u32,
    calls: u32,
}

/// Roughly the bytes of machine code for an instruction that is not folded.
fn size_of(il: Il) -> u32 {
    match il {
        Il::LdArg(_)
        | Il::LdLoc(_)
        | Il::LdArgA(_)
        | Il::LdLocA(_)
        | Il::Dup
        | Il::Pop
        | Il::Nop
        | Il::Ret
        | Il::SizeOf(_) => 0,
        Il::LdNull
        | Il::LdcI4(_)
        | Il::StLoc(_)
        | Il::StArg(_)
        | Il::Conv(_)
        | Il::Br(_)
        | Il::LdFldA(_) => 1,
        Il::BrFalse(_)
        | Il::BrTrue(_)
        | Il::BrCompare(..)
        | Il::Compare(_)
        | Il::StFld(_)
        | Il::InitObj(_) => 5,
        Il::Call(_)
        | Il::CallVirt(_)
        | Il::CallI(_)
        | Il::LdStr(_)
        | Il::LdSFld(_)
        | Il::LdSFldA(_)
        | Il::StSFld(_)
        | Il::LdToken(_) => 9,
        Il::LdElem(_) | Il::LdElemAny(_) | Il::LdElemA(_) | Il::StElem(_) | Il::StElemAny(_) => 12,
        Il::NewObj(_)
        | Il::NewArr(_)
        | Il::CastClass(_)
        | Il::IsInst(_)
        | Il::Unbox(_)
        | Il::UnboxAny(_) => 18,
        Il::Switch(cases) => 20 + 4 * cases,
        _ if il.is_prefix() => 0,
        _ => 3,
    }
}

fn compare(comparison: Comparison, x: Seen, y: Seen) -> Option<bool> {
    let (x, y) = match (x, y, comparison) {
        (Seen::Int(x), Seen::Int(y), _) => (x, y),
        (
            Seen::NonNull | Seen::Literal(..),
            Seen::Int(0),
            Comparison::Eq | Comparison::NeUn | Comparison::GtUn,
        ) => (1, 0),
        _ => return None,
    };
    Some(match comparison {
        Comparison::Eq => x == y,
        Comparison::NeUn => x != y,
        Comparison::Ge => x >= y,
        Comparison::Gt => x > y,
        Comparison::Le => x <= y,
        Comparison::Lt => x < y,
        Comparison::GeUn => x as u64 >= y as u64,
        Comparison::GtUn => x as u64 > y as u64,
        Comparison::LeUn => x as u64 <= y as u64,
        Comparison::LtUn => (x as u64) < y as u64,
    })
}

/// The known top of the stack.
#[derive(Default)]
struct Window(SmallVec<[Seen; 4]>);

impl Window {
    fn pop(&mut self) -> Seen {
        self.0.pop().unwrap_or(Seen::Unknown)
    }
}

struct Scan<'s, 'c, 'a> {
    caller: &'s Importer<'c, 'a>,
    body: &'s Body,
    context: ContextHandle,
    arguments: SmallVec<[Seen; 8]>,
}

impl Scan<'_, '_, '_> {
    fn run(&self) -> Estimate {
        let graph = &self.body.graph;
        let mut estimate = Estimate::default();
        let mut reached = vec![false; graph.blocks.len()];
        let mut pending = vec![0];
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut reached[index], true) {
                continue;
            }
            let block = &graph.blocks[index];
            let instructions = graph.instructions_of(index);
            let (mut window, mut taken) = (Window::default(), None);
            // What the instructions since the window was last empty cost, in IL bytes and size:
            // nothing, if they fold.
            let mut doubtful = (0, 0);
            for (position, instruction) in instructions.iter().enumerate() {
                let length = instructions
                    .get(position + 1)
                    .map_or(block.offsets.end, |next| next.offset)
                    - instruction.offset;
                let folds = self.step(&mut window, &instructions[position..], &mut taken);
                doubtful = (
                    doubtful.0 + length,
                    doubtful.1 + if folds { 0 } else { size_of(instruction.il) },
                );
                estimate.calls +=
                    u32::from(!folds && matches!(instruction.il, Il::Call(_) | Il::CallVirt(_)));
                if window.0.is_empty() && taken.is_none()
                    || block.end != BlockEnd::Branch && position + 1 == instructions.len()
                {
                    (estimate.il_bytes, estimate.size) =
                        (estimate.il_bytes + doubtful.0, estimate.size + doubtful.1);
                    doubtful = (0, 0);
                }
            }
            estimate.folded_branches += u32::from(taken.is_some());
            match taken {
                Some(successor) => pending.push(block.successors[successor]),
                None => pending.extend(&block.successors),
            }
        }
        estimate
    }

    /// Simulates `code[0]`, and says whether it gives a constant. A branch that folds sets `taken`.
    fn step(&self, window: &mut Window, code: &[Instruction], taken: &mut Option<usize>) -> bool {
        let mut branch = |holds: Option<bool>| {
            *taken = holds.map(|holds| usize::from(!holds));
            None
        };
        let result = match code[0].il {
            Il::Nop | Il::Conv(jit_il::Primitive::I8 | jit_il::Primitive::U8) => return false,
            Il::LdArg(index) => Some(self.arguments[usize::from(index)]),
            Il::LdcI4(value) => Some(Seen::Int(value.into())),
            Il::LdcI8(value) => Some(Seen::Int(value)),
            Il::LdNull => Some(Seen::Int(0)),
            Il::LdStr(token) => Some(Seen::Literal(self.body.info.scope, token)),
            Il::LdToken(token) => Some(Seen::TypeToken(token)),
            Il::SizeOf(token) => self
                .class(Seen::TypeToken(token))
                .map(|class| Seen::Int(self.caller.c.runtime.type_of_class(class).size().into())),
            Il::Arithmetic(Arithmetic::And) => match (window.pop(), window.pop()) {
                (Seen::Int(x), Seen::Int(y)) => Some(Seen::Int(x & y)),
                _ => None,
            },
            Il::Compare(comparison) => {
                let (y, x) = (window.pop(), window.pop());
                compare(comparison, x, y).map(|holds| Seen::Int(holds.into()))
            }
            Il::BrTrue(_) => branch(compare(Comparison::NeUn, window.pop(), Seen::Int(0))),
            Il::BrFalse(_) => branch(compare(Comparison::Eq, window.pop(), Seen::Int(0))),
            Il::BrCompare(comparison, _) => {
                let (y, x) = (window.pop(), window.pop());
                branch(compare(comparison, x, y))
            }
            Il::Switch(cases) => {
                if let Seen::Int(index) = window.pop() {
                    *taken = Some((index as u32).min(cases) as usize);
                }
                None
            }
            Il::Call(token) | Il::CallVirt(token) => self.call(window, token, &code[1..]),
            _ => None,
        };
        match result {
            Some(seen) => window.0.push(seen),
            None => window.0.clear(),
        }
        taken.is_some()
            || matches!(code[0].il, Il::Call(_) | Il::CallVirt(_) | Il::Compare(_))
                && result.is_some()
    }

    fn class(&self, seen: Seen) -> Option<ClassHandle> {
        let c = &self.caller.c;
        match seen {
            Seen::Type(class) => Some(class),
            Seen::TypeToken(token) if c.options.inline_resolve_tokens => Some(
                c.runtime
                    .resolve(
                        self.body.info.scope,
                        self.context,
                        token,
                        TokenKind::LDTOKEN,
                    )
                    .class,
            ),
            _ => None,
        }
    }

    /// A token is resolved only where a constant is conceivable: on a known operand, or just before
    /// a test.
    fn call(&self, window: &mut Window, token: u32, rest: &[Instruction]) -> Option<Seen> {
        let (caller, runtime) = (self.caller, self.caller.c.runtime);
        let on_known = matches!(
            window.0.last(),
            Some(Seen::TypeToken(_) | Seen::Type(_) | Seen::Literal(..))
        );
        let tested = window.0.is_empty()
            && rest
                .iter()
                .take(2)
                .any(|next| matches!(next.il, Il::BrTrue(_) | Il::BrFalse(_) | Il::BrCompare(..)));
        if !caller.c.options.inline_resolve_tokens || !on_known && !tested {
            return None;
        }
        let callee = runtime.resolve(self.body.info.scope, self.context, token, TokenKind::METHOD);
        let name = runtime
            .is_intrinsic(callee.method)
            .then(|| runtime.method_name(callee.method))?;
        let constant = match (name.class, name.method) {
            ("Type", "GetTypeFromHandle") => return Some(window.pop()),
            ("Type", "op_Equality" | "op_Inequality") => {
                let same =
                    caller.same_type(self.class(window.pop())?, self.class(window.pop())?)?;
                i32::from(same == (name.method == "op_Equality"))
            }
            ("Type", property) => caller
                .type_property(property, self.class(window.pop())?)?
                .into(),
            ("String", "get_Length") => match window.pop() {
                Seen::Literal(module, token) => runtime.literal_length(module, token)? as i32,
                _ => return None,
            },
            _ => caller.constant_intrinsic(
                &name,
                &runtime.method_sig(callee.method, callee.class),
                callee.class,
            )?,
        };
        Some(Seen::Int(constant.into()))
    }
}

impl Importer<'_, '_> {
    pub fn is_in_loop(&self) -> bool {
        self.called_in_loop
            || self
                .body
                .estimate()
                .is_some_and(|estimate| estimate.in_loop[self.block])
    }

    fn seen(&self, operand: &Operand) -> Seen {
        match *operand {
            Operand::Scalar(_, Fact::Literal { module, token }) => Seen::Literal(module, token),
            Operand::Scalar(_, Fact::Type { class, .. }) if !class.is_null() => Seen::Type(class),
            Operand::Scalar(value, _) if self.c.ty(value).is_int() => {
                match self.c.function.op(value) {
                    Op::Const(bits) => Seen::Int(bits),
                    _ if crate::fold::is_non_null(&self.c.function, value) => Seen::NonNull,
                    _ => Seen::Unknown,
                }
            }
            _ => Seen::Unknown,
        }
    }

    /// The reason to inline the callee here, or the reason not to.
    pub fn judge(&self, site: &Site, body: &Body, context: ContextHandle) -> Result<&'static CStr> {
        let refuse = |reason| Err(Stop::NotInlinable(reason));
        let grown = self.c.function.insts.len();
        if grown > HARD_BUDGET {
            return refuse(c"over budget");
        } else if site.flags & method_flag::FORCEINLINE != 0 {
            return Ok(c"aggressive inlining");
        } else if body.info.il_code_size <= ALWAYS_IL_BYTES {
            return Ok(c"tiny");
        } else if grown > SOFT_BUDGET {
            return refuse(c"over budget");
        }
        let operands = || site.this.iter().chain(&site.args);
        let unchanging = |(operand, usage): (&Operand, &super::body::Usage)| {
            if usage.stores == 0 && !usage.address_taken {
                self.seen(operand)
            } else {
                Seen::Unknown
            }
        };
        let arguments: SmallVec<_> = operands().zip(&body.usage).map(unchanging).collect();
        if arguments.len() != body.argument_count {
            return refuse(c"the arguments do not fit");
        }
        let estimate = Scan {
            caller: self,
            body,
            context,
            arguments,
        }
        .run();
        if estimate.il_bytes <= ALWAYS_IL_BYTES {
            return Ok(c"tiny once folded");
        }

        let weight = f64::from(self.c.weight());
        let hot = self
            .shared
            .root_calls
            .is_some_and(|calls| calls * weight >= MIN_HOT_COUNT);
        if estimate.il_bytes
            > if hot {
                MAX_IL_BYTES / 2
            } else {
                MAX_LIVE_IL_BYTES
            }
        {
            return refuse(c"too much IL");
        }
        // A struct that is passed, returned or pointed to can live in registers only if the callee
        // is inlined.
        let frees_struct = matches!(site.signature.result, crate::runtime::Type::Struct(_))
            || operands().any(|operand| {
                operand.value().map_or(true, |value| {
                    matches!(self.c.function.op(value), Op::SlotAddress(..))
                })
            });
        let mut benefit =
            2.2 + f64::from(estimate.folded_branches.min(3)) + if frees_struct { 4.0 } else { 0.0 };
        benefit += if estimate.calls == 0 { 1.0 } else { 0.0 }
            + if site.flags & method_flag::CONSTRUCTOR != 0 {
                1.0
            } else {
                0.0
            };
        benefit *= match weight {
            0.0 => 0.4,
            _ if hot => 1.0 + 3.0 * weight.min(1.5),
            ..RARE_WEIGHT if self.shared.root_calls.is_some() => 0.4,
            _ if self.shared.root_calls.is_some() => 0.6,
            2.0.. => 2.0,
            _ if self.is_in_loop() => 1.6,
            _ => 1.0,
        };
        if !body.loop_heads.is_empty() {
            benefit *= 0.7;
        }
        let call_size = 7.0 + 3.0 * body.argument_count as f64;
        if f64::from(estimate.size) <= call_size * benefit {
            Ok(c"profitable")
        } else {
            refuse(c"unprofitable")
        }
    }
}
