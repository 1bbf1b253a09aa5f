//! A method's IL and what can be known of it before importing: the same for a root and for an
//! inlinee.

use std::cell::OnceCell;

use jit_ee::profile::ProfileItem;
use jit_ee::{MethodInfo, jit_flag};
use jit_il::profile::{NegativeCounts, Profile, SynthesisSettings, reconstruct};
use jit_il::{FlowGraph, Il, NextBranch};

use crate::compilation::Compilation;
use crate::metrics::{Metric, Metrics};
use crate::stop::{Result, Stop};
use crate::vm::{Runtime, Signature};

/// A static profile comes from other programs, so it is given this share of heuristics.
const STATIC_BLEND: f64 = 0.05;

pub struct Body {
    pub info: MethodInfo,
    pub graph: FlowGraph,
    pub signature: Signature,
    /// For `this`, the parameters, then the locals.
    pub usage: Vec<Usage>,
    pub argument_count: usize,
    /// The targets of backward branches, in order.
    pub loop_heads: Vec<usize>,
    /// It has a `localloc`, an explicit tail call or a `jmp`.
    pub needs_own_frame: bool,
    locals: OnceCell<Signature>,
    estimate: OnceCell<Option<Estimate>>,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub address_taken: bool,
    pub stores: u32,
}

/// How the method is expected to run.
pub struct Estimate {
    pub profile: Profile,
    /// For each block, how often it runs for one arrival from outside its loop.
    pub cyclic: Vec<f64>,
    pub in_loop: Vec<bool>,
    /// The profile's items, unless it was thrown away.
    pub items: Vec<ProfileItem>,
    /// What became of the profile. It counts only if the body ends up in the code.
    pub metrics: Metrics,
}

impl Body {
    pub fn read(compilation: &Compilation, info: MethodInfo, is_root: bool) -> Result<Body> {
        let clauses = (0..info.eh_count)
            .map(|index| compilation.runtime().eh_clause(info.ftn, index).into())
            .collect();
        let kept = compilation.flags().has(jit_flag::DEBUG_CODE)
            || is_root && !compilation.options().uniform_flow_graph;
        let graph = FlowGraph::build(
            compilation.runtime().il(&info),
            clauses,
            if kept {
                NextBranch::Kept
            } else {
                NextBranch::Folded
            },
        )?;
        let argument_count =
            usize::from(info.args.num_args) + usize::from(info.args.has_implicit_this());
        let mut usage = vec![Usage::default(); argument_count + usize::from(info.locals.num_args)];
        let mut needs_own_frame = false;
        for instruction in &graph.instructions {
            let (variables, index) = match instruction.il {
                Il::LdArg(index) | Il::LdArgA(index) | Il::StArg(index) => {
                    (&mut usage[..argument_count], index)
                }
                Il::LdLoc(index) | Il::LdLocA(index) | Il::StLoc(index) => {
                    (&mut usage[argument_count..], index)
                }
                il => {
                    needs_own_frame |= matches!(il, Il::LocAlloc | Il::Tail | Il::Jmp(_));
                    continue;
                }
            };
            let usage = variables
                .get_mut(usize::from(index))
                .ok_or(Stop::Invalid("no such variable"))?;
            usage.address_taken |= matches!(instruction.il, Il::LdArgA(_) | Il::LdLocA(_));
            usage.stores += u32::from(matches!(instruction.il, Il::StArg(_) | Il::StLoc(_)));
        }
        let signature = compilation.runtime().signature(&info.args);
        Ok(Body {
            info,
            loop_heads: graph.backward_targets(),
            graph,
            signature,
            usage,
            argument_count,
            needs_own_frame,
            locals: OnceCell::new(),
            estimate: OnceCell::new(),
        })
    }

    /// Whether it is one block, which does not loop.
    pub fn is_one_line(&self) -> bool {
        matches!(&self.graph.blocks[..], [only] if only.successors.is_empty())
    }

    pub fn contains(&self, wanted: impl Fn(Il) -> bool) -> bool {
        self.graph
            .instructions
            .iter()
            .any(|instruction| wanted(instruction.il))
    }

    pub fn locals(&self, runtime: &Runtime) -> &Signature {
        self.locals
            .get_or_init(|| runtime.signature(&self.info.locals))
    }

    /// Set for a body that is being optimised, unless it has no profile and is one straight line.
    pub fn estimate(&self) -> Option<&Estimate> {
        self.estimate.get()?.as_ref()
    }

    /// Reads the profile, if there is one.
    pub fn make_estimate(&self, compilation: &Compilation, entry: usize) -> Option<&Estimate> {
        let estimate = self.estimate.get_or_init(|| {
            let mut settings = SynthesisSettings {
                entry,
                retain_entry_weight: compilation.options().retain_entry_weight,
                blend: 0.0,
            };
            let negatives = if compilation.options().repair_negative_counts {
                NegativeCounts::Repair
            } else {
                NegativeCounts::Zero
            };
            let wanted =
                compilation.options().use_profiles && compilation.flags().has(jit_flag::BBOPT);
            let mut metrics = Metrics::default();
            let mut counts = None;
            let mut items = Vec::new();
            let offered = wanted
                .then(|| compilation.runtime().profile(self.info.ftn))
                .flatten();
            if offered.is_none() && self.is_one_line() {
                return None;
            }
            if let Some(offered) = offered {
                metrics.add(Metric::PgoOffered, 1);
                settings.blend = if offered.dynamic { 0.0 } else { STATIC_BLEND };
                match reconstruct(&self.graph, &offered.items, negatives) {
                    Err(rejection) if rejection.is_mismatch() => {
                        metrics.add_mismatch(rejection.to_string());
                    }
                    outcome => (counts, items) = (outcome.ok(), offered.items),
                }
            }
            if let Some(negative @ 1..) = counts.as_ref().map(|counts| counts.negative) {
                metrics.add(Metric::PgoNegativeCounts, negative.into());
            }
            let profile = Profile::synthesize(&self.graph, counts.as_ref(), settings);
            if profile.measured && !profile.inconsistent_blocks().is_empty() {
                metrics.add(Metric::PgoInconsistent, 1);
            }
            let mut in_loop = vec![false; self.graph.blocks.len()];
            for &block in profile.shape.loops.iter().flat_map(|it| &it.nodes) {
                in_loop[block] = true;
            }
            Some(Estimate {
                in_loop,
                cyclic: profile.shape.cyclic_probabilities(&profile.successors),
                profile,
                items,
                metrics,
            })
        });
        estimate.as_ref()
    }
}
