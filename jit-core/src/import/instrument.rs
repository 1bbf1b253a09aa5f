//! Counters and histograms, in a root method that the runtime asked to have instrumented.
//!
//! The runtime gives addresses only for a complete schema, so the code is made with placeholders.
//! Increments are not atomic: the races that this allows are cheaper to repair when the profile is
//! read.

use jit_ee::{Helper, PgoKind, PgoSchema, histogram_flag, jit_flag};
use jit_il::profile::place_probes;
use rustc_hash::FxHashMap;

use super::{Importer, Result};
use crate::build::Location;
use crate::compilation::Stop;
use crate::ir::{Area, Binary, Effects, MemTy, NO_IL, Op, Ty, Value};

/// The runtime's `HandleHistogram32::SIZE`.
const HISTOGRAM_ENTRIES: i32 = 32;

#[derive(Default)]
pub struct Probes {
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

impl Importer<'_, '_> {
    fn add_item(
        &mut self,
        probes: &mut Probes,
        kind: PgoKind,
        il_offset: u32,
        count: i32,
        other: u32,
    ) -> Value {
        let placeholder = self.c.function.create(Op::Address(0), Ty::I64, &[], NO_IL);
        probes.schema.push((
            PgoSchema {
                offset: 0,
                kind,
                il_offset: il_offset as i32,
                count,
                other: other as i32,
            },
            placeholder,
        ));
        placeholder
    }

    pub fn start_probes(&mut self) {
        if !self.c.flags.has(jit_flag::BBINSTR) || self.shared.uninstrumented {
            return;
        }
        let (graph, mut probes) = (&self.body.graph, Probes::default());
        let start = |block: usize| graph.blocks[block].offsets.start;
        for probe in place_probes(graph) {
            let counter = self.add_item(
                &mut probes,
                PgoKind::EDGE_INT_COUNT,
                start(probe.source),
                1,
                start(probe.target),
            );
            probes.edges.insert(
                (probe.source, Some(probe.target).filter(|_| !probe.closing)),
                counter,
            );
        }
        if self.c.options.count_every_block {
            for block in 0..graph.blocks.len() {
                let counter =
                    self.add_item(&mut probes, PgoKind::BLOCK_INT_COUNT, start(block), 1, 0);
                probes.blocks.push(counter);
            }
        }
        self.probes = Some(probes);
    }

    fn counter_to(&self, target: Option<usize>) -> Option<Value> {
        self.probes
            .as_ref()?
            .edges
            .get(&(self.block, target))
            .copied()
    }

    fn increment(&mut self, counter: Option<Value>) {
        if let Some(counter) = counter {
            let location = Location::known(counter).within(Area::Static);
            let count = self.c.load(location, MemTy::I32);
            let count = self.c.binary_with(Binary::Add, count, 1);
            self.c.store(location, MemTy::I32, count);
        }
    }

    pub fn count_block(&mut self) {
        self.increment(self.counter_to(None));
        self.increment(
            self.probes
                .as_ref()
                .and_then(|probes| probes.blocks.get(self.block).copied()),
        );
    }

    pub fn counts_edge(&self, target: usize) -> bool {
        self.counter_to(Some(target)).is_some()
    }

    pub fn count_edge(&mut self, target: usize) {
        self.increment(self.counter_to(Some(target)));
    }

    /// Samples the receiver of the current call.
    pub fn sample(&mut self, object: Value, what: Sampled) {
        let Some(mut probes) = self.probes.take() else {
            return;
        };
        let (helper, kind, flags) = match what {
            Sampled::Class => (
                Helper::CLASSPROFILE32,
                PgoKind::HANDLE_HISTOGRAM_TYPES,
                histogram_flag::CLASS,
            ),
            Sampled::ClassAtInterfaceCall => (
                Helper::CLASSPROFILE32,
                PgoKind::HANDLE_HISTOGRAM_TYPES,
                histogram_flag::CLASS | histogram_flag::INTERFACE,
            ),
            Sampled::DelegateTarget => (
                Helper::DELEGATEPROFILE32,
                PgoKind::HANDLE_HISTOGRAM_METHODS,
                histogram_flag::DELEGATE,
            ),
        };
        let histogram = self.add_item(
            &mut probes,
            PgoKind::HANDLE_HISTOGRAM_INT_COUNT,
            self.offset(),
            1,
            flags,
        );
        self.add_item(&mut probes, kind, self.offset(), HISTOGRAM_ENTRIES, flags);
        self.probes = Some(probes);
        self.c
            .call_helper(helper, &[object, histogram], Ty::Void, Effects::Any);
    }

    pub fn finish_probes(&mut self) -> Result<()> {
        let Some(Probes {
            schema: mut items, ..
        }) = self
            .probes
            .take()
            .filter(|probes| !probes.schema.is_empty())
        else {
            return Ok(());
        };
        // An OSR method shares its Tier-0 method's counters if its items come in the same order.
        items.sort_by_key(|(item, _)| item.il_offset);
        let mut schema: Vec<PgoSchema> = items.iter().map(|item| item.0).collect();
        let Some(base) = self.c.runtime.allocate_counters(self.method(), &mut schema) else {
            self.shared.uninstrumented = true;
            return Err(Stop::Restart);
        };
        for (item, (_, placeholder)) in schema.iter().zip(items) {
            self.c.function.insts[placeholder].op =
                Op::Address(base.wrapping_add(item.offset as u64));
        }
        Ok(())
    }
}
