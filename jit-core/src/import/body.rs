//! A method's IL and what can be known of it before importing: the same for a root and for an
//! inlinee.

use std::cell::OnceCell;

use jit_ee::profile::ProfileItem;
use jit_ee::{MethodInfo, jit_flag};
use jit_il::profile::{NegativeCounts, Profile, SynthesisSettings, reconstruct};
use jit_il::{FlowGraph, Il, NextBranch};

use super::Result;
use crate::compilation::{Compilation, Stop};
use crate::runtime::Signature;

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
    locals: OnceCell<Signature>,
    estimate: OnceCell<Estimate>,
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
}

impl Body {
    pub fn read(c: &Compilation, info: MethodInfo, is_root: bool) -> Result<Body> {
        let clauses = (0..info.eh_count)
            .map(|index| c.runtime.eh_clause(info.ftn, index).into())
            .collect();
        let kept = c.flags.has(jit_flag::DEBUG_CODE) || is_root && !c.options.uniform_flow_graph;
        let graph = FlowGraph::build(
            c.runtime.il(&info),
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
        for instruction in &graph.instructions {
            let (variables, index) = match instruction.il {
                Il::LdArg(index) | Il::LdArgA(index) | Il::StArg(index) => {
                    (&mut usage[..argument_count], index)
                }
                Il::LdLoc(index) | Il::LdLocA(index) | Il::StLoc(index) => {
                    (&mut usage[argument_count..], index)
                }
                _ => continue,
            };
            let usage = variables
                .get_mut(usize::from(index))
                .ok_or(Stop::Invalid("no such variable"))?;
            usage.address_taken |= matches!(instruction.il, Il::LdArgA(_) | Il::LdLocA(_));
            usage.stores += u32::from(matches!(instruction.il, Il::StArg(_) | Il::StLoc(_)));
        }
        let signature = c.runtime.signature(&info.args);
        Ok(Body {
            info,
            loop_heads: graph.backward_targets(),
            graph,
            signature,
            usage,
            argument_count,
            locals: OnceCell::new(),
            estimate: OnceCell::new(),
        })
    }

    pub fn contains(&self, wanted: impl Fn(Il) -> bool) -> bool {
        self.graph
            .instructions
            .iter()
            .any(|instruction| wanted(instruction.il))
    }

    pub fn locals(&self, c: &Compilation) -> &Signature {
        self.locals
            .get_or_init(|| c.runtime.signature(&self.info.locals))
    }

    /// Set for a body that is being optimised.
    pub fn estimate(&self) -> Option<&Estimate> {
        self.estimate.get()
    }

    /// Reads the profile, if there is one, and accounts for it.
    pub fn make_estimate(&self, c: &mut Compilation, entry: usize) -> &Estimate {
        self.estimate.get_or_init(|| {
            let mut settings = SynthesisSettings {
                entry,
                retain_entry_weight: c.options.retain_entry_weight,
                blend: 0.0,
            };
            let negatives = if c.options.repair_negative_counts {
                NegativeCounts::Repair
            } else {
                NegativeCounts::Zero
            };
            let wanted = c.options.use_profiles && c.flags.has(jit_flag::BBOPT);
            let (mut counts, mut items) = (None, Vec::new());
            if let Some(offered) = wanted.then(|| c.runtime.profile(self.info.ftn)).flatten() {
                c.metrics.add(c"PgoOffered", 1);
                settings.blend = if offered.dynamic { 0.0 } else { STATIC_BLEND };
                match reconstruct(&self.graph, &offered.items, negatives) {
                    Err(rejection) if rejection.is_mismatch() => {
                        c.metrics.add(c"PgoMismatched", 1);
                        c.metrics.mismatch_reasons.push(rejection.to_string());
                    }
                    outcome => (counts, items) = (outcome.ok(), offered.items),
                }
            }
            if let Some(negative @ 1..) = counts.as_ref().map(|counts| counts.negative) {
                c.metrics.add(c"PgoNegativeCounts", negative.into());
            }
            let profile = Profile::synthesize(&self.graph, counts.as_ref(), settings);
            if profile.measured && !profile.inconsistent_blocks().is_empty() {
                c.metrics.add(c"PgoInconsistent", 1);
            }
            let mut in_loop = vec![false; self.graph.blocks.len()];
            profile
                .shape
                .loops
                .iter()
                .flat_map(|it| &it.nodes)
                .for_each(|&block| in_loop[block] = true);
            Estimate {
                in_loop,
                cyclic: profile.shape.cyclic_probabilities(&profile.successors),
                profile,
                items,
            }
        })
    }
}
