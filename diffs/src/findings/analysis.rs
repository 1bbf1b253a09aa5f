//! One compile, analysed, and its findings.

use std::collections::BTreeMap;

use jit_ee::output::{Compiled, InlineDecision};
use jit_ee::record::Named;
use jit_ee::{FieldHandle, InlineResult, MethodHandle, Version, method_flag};
use jit_il::Il;
use xxhash_rust::xxh3::xxh3_64;

use super::calls::call_sites;
use super::facts::Facts;
use super::inlined::{Inlined, Position};
use super::kind::{Finding, Kind, SourceLine};
use super::origins::{Matcher, Origin, token_of};
use super::sites::{Cost, Site, Sites};
use crate::isa::effects::Step;
use crate::machine::Machine;
use crate::score::{self, Block, Graph, IlCounts};

/// RyuJIT's reason for a callee that is marked `NoInlining`, or that it has refused for good in an
/// earlier compile.
pub const REMEMBERED_REFUSAL: &str = "noinline per IL/cached result";

/// Its reason for a method that is native code of the runtime's.
const HAS_NO_IL: &str = "cannot get method info";

/// A string's constructor allocates it too.
const NEW_STRING: &str = "System.String:.ctor";

/// How many instructions before a site tell it from others of its kind.
const SURROUNDING_INSTRUCTIONS: usize = 3;

/// What is known of a process's methods beyond their records.
pub trait Sources {
    fn line(&self, method: MethodHandle, il_offset: u32) -> Option<SourceLine>;

    /// The reason that the live JIT gave when it first found that it would never inline a method.
    fn first_refusal(&self, method: MethodHandle) -> Option<&str>;

    /// Without its class.
    fn field_name(&self, field: FieldHandle) -> Option<&str>;
}

/// The reason for a decision; for one that the JIT only remembered, the reason that it had then.
pub fn reason<'a>(decision: &'a InlineDecision, sources: &'a dyn Sources) -> &'a str {
    let first = sources.first_refusal(decision.inlinee);
    first
        .filter(|_| decision.reason == REMEMBERED_REFUSAL)
        .unwrap_or(&decision.reason)
}

#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub facts: &'a Facts,
    pub sources: &'a dyn Sources,
    pub version: Version,
    pub is_optimised: bool,
    pub counts: Option<&'a IlCounts>,
    /// Milliseconds by code offset, if this very code ran and was sampled.
    pub samples: Option<&'a BTreeMap<u32, u64>>,
}

pub struct Analysis<'a> {
    pub(super) setting: Setting<'a>,
    decisions: &'a [InlineDecision],
    pub(super) machine: Machine<'a>,
    pub(super) steps: Vec<Step>,
    pub(super) graph: Graph,
    pub(super) inlined: Inlined<'a>,
    pub(super) sites: Vec<(Site, Option<Origin>)>,
    /// For each instruction.
    pub(super) millis: Vec<u64>,
}

impl<'a> Analysis<'a> {
    /// `None` if there is no code.
    pub fn new(compiled: &'a Compiled, setting: Setting<'a>) -> Option<Self> {
        let facts = setting.facts;
        let machine = Machine::decode(&compiled.outputs);
        if machine.instructions.is_empty() {
            return None;
        }
        let steps = machine
            .isa
            .steps(&compiled.outputs.code, &machine.instructions);
        let graph = Graph::build(&machine);
        let inlined = Inlined::new(
            facts,
            &machine,
            &graph,
            setting.version,
            setting.is_optimised,
        );
        let finder = Sites {
            facts,
            machine: &machine,
            graph: &graph,
            version: setting.version,
        };
        let sites = finder.find(&call_sites(&machine, &steps, compiled.os));
        let matcher = Matcher {
            facts,
            inlined: &inlined,
        };
        let origins = matcher.origins(&sites);
        Some(Analysis {
            setting,
            decisions: &compiled.inlining,
            millis: setting.samples.map_or_else(
                || vec![0; machine.instructions.len()],
                |samples| machine.by_instruction(samples),
            ),
            machine,
            steps,
            graph,
            inlined,
            sites: sites.into_iter().zip(origins).collect(),
        })
    }

    /// In the order of the code.
    ///
    /// Cloning a loop or a `finally`, and testing a loop's condition before it, all copy code. Of
    /// the sites that one IL instruction causes, only those of one loop are kept.
    pub fn findings(&self) -> Vec<Finding> {
        let fallbacks = score::fallback_blocks(&self.graph);
        let in_loop = self.millis_by_loop();
        let on_path = self.millis_by_path();
        let mut copies: BTreeMap<_, BTreeMap<_, Vec<Finding>>> = BTreeMap::new();
        for (site, origin) in &self.sites {
            let Some(mut finding) = self.finding(site, *origin) else {
                continue;
            };
            let block = self.graph.block_of(site.index);
            let innermost = site.innermost_loop;
            finding.in_loop = innermost.is_some();
            finding.millis = match innermost {
                Some(header) if on_path[block] > 0 => in_loop[header],
                _ => on_path[block],
            };
            if fallbacks[block] && finding.remark.is_none() {
                finding.remark = Some("only in the fallback copy of a cloned loop".to_owned());
            }
            let position = self.position_of(site, *origin);
            let identity = (position, finding.kind, finding.subject.clone());
            // A matched instruction runs at most once in each pass through its loop.
            let copy = origin.map(|_| site.index);
            let preference = (
                finding.millis,
                !fallbacks[block],
                finding.in_loop,
                innermost,
                copy,
            );
            let group = copies.entry(identity).or_default();
            group.entry(preference).or_default().push(finding);
        }
        let best = copies
            .into_values()
            .filter_map(|groups| groups.into_values().next_back());
        let mut findings: Vec<Finding> = best.flatten().collect();
        findings.sort_by_key(|finding| finding.code_offset);
        findings
    }

    fn millis_in(&self, block: &Block) -> u64 {
        self.millis[block.instructions.clone()].iter().sum()
    }

    /// For each loop's header, the time in the whole loop.
    fn millis_by_loop(&self) -> Vec<u64> {
        let mut sums = vec![0; self.graph.blocks.len()];
        for (number, block) in self.graph.blocks.iter().enumerate() {
            for header in self.graph.loops_of(number) {
                sums[header] += self.millis_in(block);
            }
        }
        sums
    }

    /// For each block, the time in its run of blocks that only fall into each other. A slow path
    /// is a run of its own, so it does not share the heat of its loop.
    fn millis_by_path(&self) -> Vec<u64> {
        let blocks = &self.graph.blocks;
        let numbers = Vec::from_iter(0..blocks.len());
        let runs = numbers.chunk_by(|&first, &next| blocks[next].predecessors[..] == [first]);
        let sums = runs.flat_map(|run| {
            let millis = run.iter().map(|&it| self.millis_in(&blocks[it])).sum();
            std::iter::repeat_n(millis, run.len())
        });
        sums.collect()
    }

    fn position_of(&self, site: &Site, origin: Option<Origin>) -> Option<Position> {
        let matched = origin.map(|origin| origin.position);
        matched.or(self.inlined.statement_of[site.index])
    }

    /// The finding at a site, but for what the flow graph says of it.
    pub(super) fn finding(&self, site: &Site, origin: Option<Origin>) -> Option<Finding> {
        let (kind, handle) = self.classify(site.cost, origin);
        let position = self.position_of(site, origin);
        let remark = match site.cost {
            Cost::DirectCall(_) if kind == Kind::Allocation => None,
            // Unoptimised code inlines nothing, and has no reason for that.
            Cost::DirectCall(_) if !self.setting.is_optimised => return None,
            Cost::DirectCall(method) if self.is_native_math(method) => return None,
            Cost::DirectCall(method) => match self.refusal(method, origin) {
                Some(reason) if reason == HAS_NO_IL => return None,
                reason => reason,
            },
            _ if kind == Kind::VirtualCall && self.is_guarded(origin) => {
                Some("only where the JIT's guess of the target fails".to_owned())
            }
            Cost::ArrayStore => Some("the check of an element stored into an array".to_owned()),
            _ => None,
        };
        let statement = position
            .map(|position| self.statement(position))
            .unwrap_or_default();
        Some(Finding {
            kind,
            subject: self.setting.facts.name(handle).to_owned(),
            remark,
            source: statement.source,
            inlined_from: statement.inlined_from,
            il_offset: position.map(|_| statement.il_offset),
            code_offset: self.machine.instructions[site.index].offset,
            in_loop: false,
            millis: 0,
            surroundings: position.map_or(0, |position| self.surroundings(position)),
        })
    }

    /// Whether a virtual call is the fallback of guarded devirtualisation: the same call was also
    /// inlined, or made directly.
    fn is_guarded(&self, origin: Option<Origin>) -> bool {
        let Some(Origin { position, .. }) = origin else {
            return false;
        };
        let is_its_direct_call = |(site, other): &(Site, Option<Origin>)| {
            matches!(site.cost, Cost::DirectCall(_))
                && other.is_some_and(|other| other.position == position)
        };
        self.inlined.operations[position].is_inlined_call
            || self.sites.iter().any(is_its_direct_call)
    }

    /// A site's kind, and the class or method that it concerns, or zero.
    fn classify(&self, cost: Cost, origin: Option<Origin>) -> (Kind, u64) {
        let token = origin.map(|origin| origin.token).unwrap_or_default();
        let class = |known: Option<jit_ee::ClassHandle>| known.unwrap_or(token.class);
        match cost {
            Cost::Box(known) => (Kind::Box, class(known).0),
            Cost::Allocation(known) if self.setting.facts.value_classes.contains(&class(known)) => {
                (Kind::Box, class(known).0)
            }
            Cost::Allocation(known) => (Kind::Allocation, class(known).0),
            Cost::BoundsCheck => (Kind::BoundsCheck, 0),
            Cost::InterfaceCall(known) => (Kind::VirtualCall, known.unwrap_or(token.method).0),
            Cost::IndirectCall { .. } | Cost::GenericVirtualCall => {
                (Kind::VirtualCall, token.method.0)
            }
            Cost::Cast(known) => (Kind::Cast, class(known).0),
            Cost::ArrayStore => (Kind::Cast, 0),
            Cost::GenericLookup(Some(Named::Class(class))) => (Kind::GenericLookup, class.0),
            Cost::GenericLookup(Some(Named::Method(method))) => (Kind::GenericLookup, method.0),
            Cost::GenericLookup(_) => (Kind::GenericLookup, token.class.0),
            Cost::ClassInit(known) => (Kind::ClassInit, class(known).0),
            Cost::DirectCall(method) if self.setting.facts.name(method.0) == NEW_STRING => {
                (Kind::Allocation, token.class.0)
            }
            Cost::DirectCall(method) => (Kind::NotInlined, method.0),
        }
    }

    /// `Math.Sin` and its like are functions of the C library, with no IL to inline.
    fn is_native_math(&self, method: MethodHandle) -> bool {
        let facts = self.setting.facts;
        facts.has_flag(method, method_flag::INTRINSIC)
            && !facts.bodies.contains_key(&method)
            && ["System.Math:", "System.MathF:"]
                .iter()
                .any(|class| facts.name(method.0).starts_with(class))
    }

    /// Why the JIT did not inline a call.
    fn refusal(&self, callee: MethodHandle, origin: Option<Origin>) -> Option<String> {
        // A call that became direct only after inlining was refused under the name that it had.
        let named = origin.map(|origin| origin.token.method);
        let caller = origin.map(|origin| self.inlined.frame_of(origin.position).method);
        let refusals = self
            .decisions
            .iter()
            .filter(|it| it.result != InlineResult::PASS);
        let about_it = refusals.filter(|it| it.inlinee == callee || Some(it.inlinee) == named);
        let decision =
            about_it.min_by_key(|it| (it.inlinee != callee, Some(it.inliner) != caller))?;
        Some(reason(decision, self.setting.sources).to_owned())
    }

    /// Tokens and the numbers of variables change from build to build, and are left out.
    fn surroundings(&self, position: Position) -> u64 {
        let mut text = String::new();
        for position in position.saturating_sub(SURROUNDING_INSTRUCTIONS)..=position {
            let il = self.inlined.operations[position].il;
            let spelled = format!("{il:?}");
            let is_stable = matches!(il, Il::LdcI4(_) | Il::LdcI8(_) | Il::LdArg(_));
            text += match spelled.split_once('(') {
                Some((opcode, _)) if !is_stable => opcode,
                _ => &spelled,
            };
            let meanings = token_of(il).map(|token| self.inlined.resolve(position, token));
            if let Some(token) = meanings.and_then(|meanings| meanings.first()) {
                text += self.setting.facts.name(token.method.0 | token.field.0);
            }
        }
        xxh3_64(text.as_bytes())
    }

    /// Code from a method that has no source, such as the framework's, is put on the line of the
    /// call that brought it in.
    pub(super) fn statement(&self, position: Position) -> Statement {
        let inlined = &self.inlined;
        let line = |position: Position| {
            let method = inlined.frame_of(position).method;
            self.setting
                .sources
                .line(method, inlined.operations[position].il_offset)
        };
        let frame = inlined.frame_of(position);
        let name = self.setting.facts.name(frame.method.0);
        let outermost = inlined.call_stack(position).last().unwrap_or(position);
        Statement {
            source: inlined.call_stack(position).find_map(line),
            il_offset: inlined.operations[outermost].il_offset,
            inlined_from: (frame.call.is_some() && !name.is_empty()).then(|| name.to_owned()),
        }
    }
}

/// Where some code comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    pub source: Option<SourceLine>,
    /// In the compiled method itself.
    pub il_offset: u32,
    pub inlined_from: Option<String>,
}
