//! The gate of a pull request: findings that watched methods must not gain.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::{Context, Result};

use crate::breach::{Blame, Breach};
use crate::findings::{Finding, Kind};
use crate::report::{Changed, Doubt, Report, Unpaired};
use crate::subject::{Subject, Which};
use crate::text::{beyond, counted};

const SIZE: &str = "size";

/// One item of `--fail-on`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Gains(Kind),
    /// A method grows by more than this many percent.
    Grows(f64),
}

impl FromStr for Condition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Condition> {
        let text = text.trim();
        if let Some((SIZE, limit)) = text.split_once('=') {
            let limit = limit.trim_end_matches('%').parse().ok();
            let limit = limit.filter(|limit: &f64| *limit >= 0.0);
            return limit
                .map(Condition::Grows)
                .context("write size=PERCENT, as in size=5");
        }
        let kind = Kind::ALL.into_iter().find(|kind| kind.name() == text);
        kind.map(Condition::Gains).with_context(|| {
            let kinds = Kind::ALL.map(Kind::name).join(", ");
            format!("the kinds are {kinds} and size=PERCENT")
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// By their names in the report. `None` watches every method that both sides have.
    pub methods: Option<BTreeSet<String>>,
    pub fail_on: Vec<Condition>,
}

impl Watch {
    pub fn includes(&self, subject: &Subject) -> bool {
        let methods = self.methods.as_ref();
        methods.is_none_or(|methods| methods.contains(&subject.method))
    }

    /// How many contexts the check should have seen and could not: damaged ones, and those named by
    /// `--watch` that only one recording optimised.
    pub fn unseen(&self, report: &Report) -> usize {
        let unlike = report
            .rows
            .iter()
            .filter(|row| row.doubt == Some(Doubt::OtherTier));
        let named = unlike.filter(|row| self.methods.is_some() && self.includes(&row.subject));
        named.count() + report.damaged
    }

    fn changed<'a>(&self, report: &'a Report) -> impl Iterator<Item = Changed<'a>> {
        report
            .changed()
            .filter(|changed| self.includes(changed.subject))
    }

    /// The findings of a kind that watched methods gained.
    ///
    /// A new method's findings count unless as many have left the other watched methods, as they do
    /// when a method is renamed or a part of one is moved out.
    pub fn gained<'a>(&self, report: &'a Report, kind: Kind) -> Vec<(&'a Subject, &'a Finding)> {
        let of_kind = |findings: &[Finding]| findings.iter().filter(|it| it.kind == kind).count();
        let mut gained = Vec::new();
        let mut lost = 0;
        for changed in self.changed(report) {
            let changes = &changed.difference.findings;
            gained.extend(
                changes
                    .gained(kind)
                    .into_iter()
                    .map(|it| (changed.subject, it)),
            );
            lost += of_kind(&changes.removed).saturating_sub(of_kind(&changes.added));
        }
        let unpaired = |which: Which| {
            let with_findings = |method: &'a Unpaired| {
                let findings = method.findings.iter().filter(move |it| it.kind == kind);
                findings.map(|finding| (&method.subject, finding))
            };
            report.watched_unpaired[which]
                .iter()
                .flat_map(with_findings)
        };
        if unpaired(Which::Diff).count() > lost + unpaired(Which::Base).count() {
            gained.extend(unpaired(Which::Diff));
        }
        gained
    }

    pub(crate) fn check<'a>(&self, report: &'a Report) -> Vec<Breach<'a>> {
        let mut breaches: Vec<Breach> = Vec::new();
        for condition in &self.fail_on {
            let breach = match *condition {
                Condition::Gains(kind) => self.check_kind(report, kind),
                Condition::Grows(limit) => self.check_size(report, limit),
            };
            let is_new = |breach: &Breach| breaches.iter().all(|other| other.name != breach.name);
            breaches.extend(breach.filter(is_new));
        }
        breaches
    }

    fn check_kind<'a>(&self, report: &'a Report, kind: Kind) -> Option<Breach<'a>> {
        let blame = |(subject, finding): (&'a Subject, &Finding)| {
            let weight = if finding.in_loop { 2.0 } else { 1.0 };
            (weight, subject, finding.describe())
        };
        let blamed: Vec<Blame> = self.gained(report, kind).into_iter().map(blame).collect();
        let finding = format!(
            "watched methods gained {}",
            counted(blamed.len(), "finding")
        );
        (!blamed.is_empty()).then(|| Breach::new(kind.name(), finding, blamed))
    }

    fn check_size<'a>(&self, report: &'a Report, limit: f64) -> Option<Breach<'a>> {
        let grown = self
            .changed(report)
            .filter(|changed| changed.byte_percent() > limit);
        let blame = |changed: Changed<'a>| {
            let percent = beyond(changed.byte_percent(), limit);
            let part = format!("+{percent}%, to {} bytes", changed.diff.bytes);
            (changed.byte_percent(), changed.subject, part)
        };
        let blamed: Vec<Blame> = grown.map(blame).collect();
        let finding = format!(
            "{} grew by over {limit}%",
            counted(blamed.len(), "watched method")
        );
        (!blamed.is_empty()).then(|| Breach::new(SIZE, finding, blamed))
    }
}
