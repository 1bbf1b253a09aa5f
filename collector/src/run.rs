//! `spmi run`: counts how the methods of a program fared on another JIT.

use crate::Launch;
use crate::folder::{Folder, NO_DOTNET};
use anyhow::Result;
use jit_platform::signals::Interrupts;
use serde::Serialize;
use spmi_store::plan::Plan;
use spmi_store::spool::{Event, Offer, Verdict};
use std::collections::BTreeMap;

/// The result of `spmi run`, under the names that `--json` gives it.
#[derive(Debug, Default, Serialize)]
pub struct RunCounts {
    pub offered: u64,
    pub compiled: u64,
    pub failed: u64,
    /// Methods whose IL is invalid, which no JIT compiles.
    pub invalid: u64,
    pub declined: BTreeMap<String, u64>,
    pub il_bytes_offered: u64,
    pub il_bytes_compiled: u64,
    pub code_bytes: u64,
    /// CPU time inside `compileMethod`, the runtime's answers included.
    pub jit_seconds: f64,
    pub processes: usize,
    pub declined_methods: Vec<NamedOffer>,
    pub failures: Vec<NamedOffer>,
    /// Named only when methods were chosen, or a list was asked for.
    pub compiled_methods: Vec<NamedOffer>,
    /// When methods were chosen by name, the others.
    #[serde(skip)]
    pub passed_over: Vec<String>,
    /// In the order in which each process gave them to the JIT, if that was asked for.
    #[serde(skip)]
    pub announced: Vec<String>,
    #[serde(skip)]
    pub status: i32,
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Options that a process could not use.
    #[serde(skip)]
    pub mistakes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct NamedOffer {
    pub method: String,
    pub tier: String,
    pub il_bytes: u32,
    pub ordinal: u32,
    pub hash: String,
    /// Why it was declined, or how it failed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

impl RunCounts {
    fn add(&mut self, offer: Offer) {
        let Offer {
            verdict,
            il_bytes,
            code_bytes,
            nanos,
            ordinal,
            method,
            tier,
            hash,
        } = offer;
        self.offered += 1;
        self.il_bytes_offered += u64::from(il_bytes);
        self.jit_seconds += nanos as f64 / 1e9;
        let (list, detail) = match verdict {
            Verdict::Compiled => {
                self.compiled += 1;
                self.il_bytes_compiled += u64::from(il_bytes);
                self.code_bytes += u64::from(code_bytes);
                (&mut self.compiled_methods, String::new())
            }
            Verdict::Declined(reason) => {
                *self.declined.entry(reason.clone()).or_default() += 1;
                (&mut self.declined_methods, reason)
            }
            Verdict::Failed(detail) => {
                self.failed += 1;
                (&mut self.failures, detail)
            }
            Verdict::Invalid => return self.invalid += 1,
        };
        if !method.is_empty() {
            list.push(NamedOffer {
                method,
                tier,
                il_bytes,
                ordinal,
                hash: format!("{hash:08x}"),
                detail,
            });
        }
    }
}

pub fn run(plan: &Plan, launch: &Launch) -> Result<RunCounts> {
    let spools = tempfile::Builder::new().prefix("spmi-run-").tempdir()?;
    let folder = Folder::open(spools.path())?;
    let _interrupts = Interrupts::catch();
    folder.write_plan(plan)?;
    let status = launch.run(&folder.path, || ())?;
    count(folder, status)
}

/// Reads the spools of a command that has ended.
pub(crate) fn count(mut folder: Folder, status: i32) -> Result<RunCounts> {
    let mut counts = RunCounts {
        status,
        ..RunCounts::default()
    };
    folder.drain(true, |_, event| {
        match event {
            Event::Offer(offer) => counts.add(offer),
            Event::PassedOver(method) => counts.passed_over.push(method),
            Event::Announced(method) => counts.announced.push(method),
            _ => {}
        }
        Ok(())
    })?;
    counts.processes = folder.processes();
    counts.mistakes.extend(folder.mistakes);
    counts.warnings.extend(folder.warnings);
    counts
        .warnings
        .extend((counts.processes == 0).then(|| NO_DOTNET.to_owned()));
    counts.warnings.extend(
        folder
            .is_cut_short
            .then(|| "the counts are incomplete: is the disk full?".to_owned()),
    );
    Ok(counts)
}
