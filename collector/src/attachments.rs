//! Gathering what processes report in many small events into one attachment of each kind.

use crate::sources::{Gatherer, Pdbs};
use spmi_store::samples::{self, Samples};
use spmi_store::sources::{self, Sighting};
use spmi_store::{Attachment, Process, encoding};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Attachments {
    pdbs: Pdbs,
    /// By uid.
    processes: BTreeMap<u64, Gathered>,
}

struct Gathered {
    process: Arc<Process>,
    sources: Gatherer,
    samples: Option<Samples>,
}

impl Gathered {
    fn of<'a>(all: &'a mut BTreeMap<u64, Gathered>, process: &Arc<Process>) -> &'a mut Gathered {
        all.entry(process.uid).or_insert_with(|| Gathered {
            process: process.clone(),
            sources: Gatherer::default(),
            samples: None,
        })
    }
}

impl Attachments {
    pub(crate) fn sighted(&mut self, process: &Arc<Process>, sightings: Vec<Sighting>) {
        let gathered = Gathered::of(&mut self.processes, process);
        for sighting in sightings {
            gathered.sources.add(sighting, &mut self.pdbs);
        }
    }

    pub(crate) fn sampled(&mut self, process: &Arc<Process>, samples: Samples) {
        let gathered = Gathered::of(&mut self.processes, process);
        gathered.samples.get_or_insert_default().merge(samples);
    }

    pub(crate) fn finish(self) -> Vec<(Arc<Process>, Attachment)> {
        let mut attachments = Vec::new();
        for gathered in self.processes.into_values() {
            let sources = (sources::KIND, encoding::encode(&gathered.sources.finish()));
            let samples = gathered
                .samples
                .map(|it| (samples::KIND, encoding::encode(&it)));
            for (kind, bytes) in [sources].into_iter().chain(samples) {
                let kind = kind.to_owned();
                attachments.push((gathered.process.clone(), Attachment { kind, bytes }));
            }
        }
        attachments
    }
}
