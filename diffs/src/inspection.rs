//! The methods of one collection with their time and their findings, as plain data.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::annotated::Stretch;
use crate::findings::{Finding, Kind, SourceLine};
use crate::subject::Subject;
use crate::text::{counted, percent, thousands, time_share};

#[derive(Default)]
pub struct Inspection {
    /// `None` if the collection was not sampled.
    pub time: Option<Time>,
    /// Hottest first. Without samples, those with most to find in their loops.
    pub methods: Vec<Method>,
    /// The text of the lines that findings are on, where the file is at hand.
    pub source_text: BTreeMap<SourceLine, String>,
    /// What is missing, and how to get it.
    pub notes: Vec<String>,
}

pub struct Time {
    pub samples: u64,
    /// The CPU time that shares are shares of.
    pub program_millis: u64,
    /// In a JIT, or recording one. It is no part of the program's.
    pub compiling_millis: u64,
    /// These add up to the program's time. The largest comes first.
    pub places: Vec<Place>,
}

pub struct Place {
    pub kind: PlaceKind,
    /// The file, for precompiled and native code.
    pub file: Option<String>,
    pub millis: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum PlaceKind {
    Methods,
    Gc,
    Runtime,
    Stubs,
    Precompiled,
    Native,
}

impl Place {
    pub fn describe(&self) -> String {
        let what = match self.kind {
            PlaceKind::Methods => "JIT-compiled methods",
            PlaceKind::Gc => "the GC",
            PlaceKind::Runtime => "the runtime, allocation included",
            PlaceKind::Stubs => "the runtime's stubs and write barrier",
            PlaceKind::Precompiled => "precompiled code",
            PlaceKind::Native => "native code and the kernel",
        };
        match &self.file {
            Some(file) => format!("{what}: {file}"),
            None => what.to_owned(),
        }
    }
}

pub struct Method {
    pub subject: Subject,
    pub assembly: String,
    pub millis: u64,
    /// Those in hot loops first. Empty also for a method that was not looked into.
    pub findings: Vec<Finding>,
    /// Only the first few methods have one, and only for a page.
    pub listing: Vec<Stretch>,
}

impl Method {
    /// Unoptimised code has a findings that optimising would remove.
    pub fn lasting_findings(&self) -> &[Finding] {
        match self.why_unoptimised() {
            Some(_) => &[],
            None => &self.findings,
        }
    }

    pub fn why_unoptimised(&self) -> Option<&'static str> {
        if self.subject.is_optimised() {
            None
        } else if self.subject.runs_briefly() {
            Some("Not optimised yet. The runtime replaces this code if the method stays hot.")
        } else {
            Some("Not optimised. Is it from a Debug build?")
        }
    }

    /// What to rank by when there are no samples: a programmer's own optimised code comes first,
    /// by what it has in its loops.
    fn promise(&self) -> impl Ord + use<> {
        let in_loops = self.findings.iter().filter(|finding| finding.in_loop);
        let weight = |finding: &Finding| match finding.kind {
            Kind::Box | Kind::Allocation => 3,
            _ => 1,
        };
        (
            self.subject.is_optimised() && !self.findings.is_empty(),
            self.findings.iter().any(|finding| finding.source.is_some()),
            in_loops.map(weight).sum::<usize>(),
            self.findings.len(),
        )
    }
}

impl Inspection {
    /// Puts the methods, and each one's findings, in order.
    pub fn rank(&mut self) {
        for method in &mut self.methods {
            let is_sampled = method.millis > 0;
            method.findings.sort_by_key(|finding| {
                let is_in_hot_loop = finding.in_loop && (finding.millis > 0 || !is_sampled);
                let millis = if is_in_hot_loop { finding.millis } else { 0 };
                let is_cold = is_sampled && finding.millis == 0;
                (
                    Reverse((is_in_hot_loop, millis)),
                    is_cold,
                    finding.kind,
                    Reverse(finding.millis),
                )
            });
        }
        self.methods
            .sort_by_cached_key(|method| Reverse((method.millis, method.promise())));
    }

    pub fn first(&self, most: usize) -> &[Method] {
        &self.methods[..self.methods.len().min(most)]
    }

    pub fn program_millis(&self) -> u64 {
        self.time.as_ref().map_or(0, |time| time.program_millis)
    }

    pub fn percent(&self, millis: u64) -> f64 {
        percent(millis as f64, self.program_millis() as f64)
    }

    /// `12.5%`; nothing if there are no samples.
    pub fn share(&self, millis: u64) -> String {
        match &self.time {
            Some(time) => time_share(millis, time.program_millis),
            None => String::new(),
        }
    }

    pub fn headline(&self) -> String {
        let Some(time) = &self.time else {
            let methods = counted(self.methods.len(), "method");
            return format!("{methods}, not sampled: `spmi collect --sample` tells which are hot");
        };
        format!(
            "{} ms of CPU time, and {} ms more for compiling and recording, in {}",
            thousands(time.program_millis),
            thousands(time.compiling_millis),
            counted(time.samples as usize, "sample")
        )
    }

    pub fn detail_with_loop(&self, finding: &Finding) -> String {
        match finding.in_loop {
            true => format!("{}, {}", finding.detail(), self.loop_text(finding)),
            false => finding.detail(),
        }
    }

    /// `in a loop with 40.0% of the time`
    pub fn loop_text(&self, finding: &Finding) -> String {
        match (finding.in_loop, finding.millis) {
            (false, _) => String::new(),
            (true, 0) if self.time.is_some() => "in a loop, with no samples".to_owned(),
            (true, 0) => "in a loop".to_owned(),
            (true, millis) => format!("in a loop with {} of the time", self.share(millis)),
        }
    }
}
