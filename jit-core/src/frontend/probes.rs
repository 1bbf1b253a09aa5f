//! Counters and histograms, in a root method that the runtime asked to have instrumented.
//!
//! The runtime gives addresses only for a complete schema, so the code is made with placeholders.
//! Increments are not atomic: the races that this allows are cheaper to repair when the profile is
//! read.

use jit_ee::{Helper, PgoKind, PgoSchema, histogram_flag};
use jit_il::FlowGraph;
use jit_il::profile::place_probes;
use rustc_hash::FxHashMap;

use super::emitter::Emitter;
use crate::ir::{Binary, Effects, InstBuilder, Location, MemoryKind, NO_IL, Op, Value};
use crate::types::{MemTy, Ty};

/// The runtime's `HandleHistogram32::SIZE`.
const HISTOGRAM_ENTRIES: i32 = 32;

/// The default has none, and adds nothing to the code.
#[derive(Default)]
pub struct Probes {
    is_active: bool,
    /// Each item, with the placeholder for its address.
    schema: Vec<(PgoSchema, Value)>,
    /// By source block, and by target unless the probe counts the source's runs.
    edges: FxHashMap<(usize, Option<usize>), Value>,
    blocks: Vec<Value>,
}

#[derive(Clone, Copy)]
pub enum Sampled {
    Class,
    ClassAtInterfaceCall,
    DelegateTarget,
}

fn increment(code: &mut Emitter, counter: Option<&Value>) {
    if let Some(&counter) = counter {
        let location = Location::known(counter).within(MemoryKind::Static);
        let count = code.load(location, MemTy::I32);
        let count = code.binary_with(Binary::Add, count, 1);
        code.store(location, MemTy::I32, count);
    }
}

impl Probes {
    pub fn new(code: &mut Emitter, graph: &FlowGraph) -> Probes {
        let mut probes = Probes {
            is_active: true,
            ..Probes::default()
        };
        let start = |block: usize| graph.blocks[block].offsets.start;
        for probe in place_probes(graph) {
            let counter = probes.add_item(
                code,
                PgoKind::EDGE_INT_COUNT,
                start(probe.source),
                1,
                start(probe.target),
            );
            let target = (!probe.closing).then_some(probe.target);
            probes.edges.insert((probe.source, target), counter);
        }
        if code.options().count_every_block {
            for block in 0..graph.blocks.len() {
                let counter = probes.add_item(code, PgoKind::BLOCK_INT_COUNT, start(block), 1, 0);
                probes.blocks.push(counter);
            }
        }
        probes
    }

    pub fn is_active(&self) -> bool {
        self.is_active
    }

    fn add_item(
        &mut self,
        code: &mut Emitter,
        kind: PgoKind,
        il_offset: u32,
        count: i32,
        other: u32,
    ) -> Value {
        let placeholder = code.function.create(Op::Address(0), Ty::I64, &[], NO_IL);
        let item = PgoSchema {
            offset: 0,
            kind,
            il_offset: il_offset as i32,
            count,
            other: other as i32,
        };
        self.schema.push((item, placeholder));
        placeholder
    }

    pub fn count_block(&self, code: &mut Emitter, block: usize) {
        increment(code, self.edges.get(&(block, None)));
        increment(code, self.blocks.get(block));
    }

    pub fn counts_edge(&self, source: usize, target: usize) -> bool {
        self.edges.contains_key(&(source, Some(target)))
    }

    pub fn count_edge(&self, code: &mut Emitter, source: usize, target: usize) {
        increment(code, self.edges.get(&(source, Some(target))));
    }

    /// Samples the receiver of the call at this IL offset.
    pub fn sample(&mut self, code: &mut Emitter, il_offset: u32, object: Value, what: Sampled) {
        if !self.is_active {
            return;
        }
        let flags = match what {
            Sampled::Class => histogram_flag::CLASS,
            Sampled::ClassAtInterfaceCall => histogram_flag::CLASS | histogram_flag::INTERFACE,
            Sampled::DelegateTarget => histogram_flag::DELEGATE,
        };
        let (helper, kind) = match what {
            Sampled::DelegateTarget => {
                (Helper::DELEGATEPROFILE32, PgoKind::HANDLE_HISTOGRAM_METHODS)
            }
            _ => (Helper::CLASSPROFILE32, PgoKind::HANDLE_HISTOGRAM_TYPES),
        };
        let histogram = self.add_item(
            code,
            PgoKind::HANDLE_HISTOGRAM_INT_COUNT,
            il_offset,
            1,
            flags,
        );
        self.add_item(code, kind, il_offset, HISTOGRAM_ENTRIES, flags);
        code.call_helper(helper, &[object, histogram], Ty::Void, Effects::Any);
    }

    /// Gives the placeholders their addresses. Says whether the runtime had counters to give.
    pub fn allocate(mut self, code: &mut Emitter) -> bool {
        if self.schema.is_empty() {
            return true;
        }
        // An OSR method shares its Tier-0 method's counters if its items come in the same order.
        self.schema.sort_by_key(|(item, _)| item.il_offset);
        let (mut schema, placeholders): (Vec<PgoSchema>, Vec<Value>) =
            self.schema.into_iter().unzip();
        let method = code.compilation().method().ftn;
        let Some(base) = code.runtime().allocate_counters(method, &mut schema) else {
            return false;
        };
        for (item, placeholder) in schema.iter().zip(placeholders) {
            code.function.insts[placeholder].op =
                Op::Address(base.wrapping_add(item.offset as u64));
        }
        true
    }
}
