//! What would be left of a callee at a site, by a scan of its IL.
//!
//! The scan follows constants through the top of the stack, so that it can decide branches and skip
//! the arms that they kill. With `JitInlineResolveTokens` it also resolves the calls that might
//! give a constant: `IsSupported`, `typeof(T) == typeof(X)`, the `Length` of a literal and the
//! like. It keeps nothing from one compile to the next.

use jit_ee::{ClassHandle, ContextHandle, ModuleHandle, TokenKind};
use jit_il::{Arithmetic, BlockEnd, Comparison, Il, Instruction};
use smallvec::SmallVec;

use super::body::Body;
use super::intrinsics::Constants;
use crate::compilation::Compilation;

/// The bytes of a call that turns out to read a field.
const PROPERTY_SIZE: u32 = 4;
/// A funclet's prolog and epilog, and the variables that go to memory for it.
const CLAUSE_SIZE: u32 = 30;

/// What the scan knows of a stack entry.
#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    Unknown,
    Int(i64),
    NonNull,
    /// A `RuntimeTypeHandle` or a `Type`, by its token. It is resolved only if it is compared.
    TypeToken(u32),
    Type(ClassHandle),
    Literal(ModuleHandle, u32),
}

#[derive(Default)]
pub struct Remains {
    pub il_bytes: u32,
    /// Roughly the bytes of machine code.
    pub size: u32,
    pub folded_branches: u32,
    pub tested_constants: u32,
    pub calls: u32,
    /// The most that the scan has met on one way through.
    pub calls_in_turn: u32,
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

/// Whether the code ends in a call on a struct variable that is likely to be a property, such as the
/// length of a span, and so to be inlined in its turn.
fn reads_own_property(code: &[Instruction], trusts_this: bool) -> bool {
    match code.last_chunk().map(|[before, last]| [before.il, last.il]) {
        Some([Il::LdLocA(_) | Il::LdArgA(_), Il::Call(_)]) => true,
        Some([Il::LdArg(0), Il::Call(_)]) => trusts_this,
        _ => false,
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

pub struct Scan<'s> {
    pub compilation: &'s Compilation<'s>,
    pub body: &'s Body,
    pub context: ContextHandle,
    pub arguments: SmallVec<[Seen; 8]>,
    /// A call on `this` alone is taken for a property too. That is wrong often enough to pay only in a loop.
    pub trusts_this: bool,
}

impl Scan<'_> {
    /// It stops once more than `max_il_bytes` remain.
    pub fn run(&self, max_il_bytes: u32) -> Remains {
        let graph = &self.body.graph;
        let mut remains = Remains::default();
        let mut reached = vec![false; graph.blocks.len()];
        let handlers = graph.handler_entries().map(|(entry, _)| entry);
        // Each block with the calls on the way to it.
        let mut pending: Vec<(usize, u32)> = handlers.chain([0]).map(|it| (it, 0)).collect();
        remains.size = CLAUSE_SIZE * graph.clauses.len() as u32;
        while let Some((index, calls_before)) =
            pending.pop().filter(|_| remains.il_bytes <= max_il_bytes)
        {
            if std::mem::replace(&mut reached[index], true) {
                continue;
            }
            let block = &graph.blocks[index];
            let instructions = graph.instructions_of(index);
            let mut window = Window::default();
            let mut taken = None;
            let calls_elsewhere = remains.calls;
            // What the instructions since the window was last empty cost, in IL bytes and size:
            // nothing, if they fold.
            let mut doubtful_bytes = 0;
            let mut doubtful_size = 0;
            for (position, instruction) in instructions.iter().enumerate() {
                let length = instructions
                    .get(position + 1)
                    .map_or(block.offsets.end, |next| next.offset)
                    - instruction.offset;
                let folds = self.step(&mut window, &instructions[position..], &mut taken);
                doubtful_bytes += length;
                if !folds && reads_own_property(&instructions[..=position], self.trusts_this) {
                    doubtful_size += PROPERTY_SIZE;
                } else if !folds {
                    doubtful_size += size_of(instruction.il);
                    remains.calls +=
                        u32::from(matches!(instruction.il, Il::Call(_) | Il::CallVirt(_)));
                }
                if window.0.is_empty() && taken.is_none()
                    || block.end != BlockEnd::Branch && position + 1 == instructions.len()
                {
                    remains.il_bytes += std::mem::take(&mut doubtful_bytes);
                    remains.size += std::mem::take(&mut doubtful_size);
                }
            }
            remains.folded_branches += u32::from(taken.is_some());
            if block.end == BlockEnd::Branch && taken.is_none() {
                remains.tested_constants +=
                    u32::from(self.compares_constant_argument(instructions));
            }
            let calls = calls_before + remains.calls - calls_elsewhere;
            remains.calls_in_turn = remains.calls_in_turn.max(calls);
            match taken {
                Some(successor) => pending.push((block.successors[successor], calls)),
                None => pending.extend(block.successors.iter().map(|&it| (it, calls))),
            }
        }
        remains
    }

    /// Whether the block is one comparison, which starts with an argument that is a constant.
    fn compares_constant_argument(&self, block: &[Instruction]) -> bool {
        const LONGEST_COMPARISON: usize = 7;
        let [first, .., last] = block else {
            return false;
        };
        let is_constant = |index: u16| matches!(self.arguments[usize::from(index)], Seen::Int(_));
        block.len() <= LONGEST_COMPARISON
            && matches!(first.il, Il::LdArg(index) if is_constant(index))
            && matches!(last.il, Il::BrCompare(..))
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
            Il::SizeOf(token) => self.class(Seen::TypeToken(token)).map(|class| {
                Seen::Int(
                    self.compilation
                        .runtime()
                        .type_of_class(class)
                        .size()
                        .into(),
                )
            }),
            Il::Arithmetic(Arithmetic::And) => match (window.pop(), window.pop()) {
                (Seen::Int(x), Seen::Int(y)) => Some(Seen::Int(x & y)),
                _ => None,
            },
            Il::Compare(comparison) => {
                let y = window.pop();
                let x = window.pop();
                compare(comparison, x, y).map(|holds| Seen::Int(holds.into()))
            }
            Il::BrTrue(_) => branch(compare(Comparison::NeUn, window.pop(), Seen::Int(0))),
            Il::BrFalse(_) => branch(compare(Comparison::Eq, window.pop(), Seen::Int(0))),
            Il::BrCompare(comparison, _) => {
                let y = window.pop();
                let x = window.pop();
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
        match seen {
            Seen::Type(class) => Some(class),
            Seen::TypeToken(token) if self.compilation.options().inline_resolve_tokens => Some(
                self.compilation
                    .runtime()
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
        let runtime = self.compilation.runtime();
        let constants = Constants::new(self.compilation);
        let on_known = matches!(
            window.0.last(),
            Some(Seen::TypeToken(_) | Seen::Type(_) | Seen::Literal(..))
        );
        let tested = window.0.is_empty()
            && rest
                .iter()
                .take(2)
                .any(|next| matches!(next.il, Il::BrTrue(_) | Il::BrFalse(_) | Il::BrCompare(..)));
        if !self.compilation.options().inline_resolve_tokens || !on_known && !tested {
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
                    constants.same_type(self.class(window.pop())?, self.class(window.pop())?)?;
                i32::from(same == (name.method == "op_Equality"))
            }
            ("Type", property) => constants
                .type_property(property, self.class(window.pop())?)?
                .into(),
            ("String", "get_Length") => match window.pop() {
                Seen::Literal(module, token) => runtime.literal_length(module, token)? as i32,
                _ => return None,
            },
            _ => constants.constant_intrinsic(
                &name,
                &runtime.method_sig(callee.method, callee.class),
                callee.class,
            )?,
        };
        Some(Seen::Int(constant.into()))
    }
}
