//! What the nightly job remembers: regressions until they are undone, and drift.
//!
//! A night whose steps are over a limit opens a regression. The steps of every other night add up
//! to the drift. [`Account`] does the sums for one gauge.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::account::{Account, Steps};
use super::entry::{self, Entry};
use super::gauge::{Gauge, MethodKey, Reading, method_name};
use crate::gates::Gates;
use crate::regression::{Kind, OpenRegression};
use crate::report::Report;
use crate::text::counted;

/// The history stores this as JSON, so a later field needs a default.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    accounts: Vec<Account>,
    /// The fingerprint of each regression's base JIT, by its run.
    regressions: BTreeMap<i64, String>,
}

/// One gauge, while a night is added.
struct Tonight {
    /// Its place in [`Ledger::accounts`].
    account: usize,
    reading: Reading,
    steps: Steps,
    /// Against a fixed base, what is within the limit of that base is not reported.
    may_report: bool,
}

impl Ledger {
    pub fn add(&mut self, run: i64, report: &Report, gates: &Gates) {
        let jits = (report.run.sides.each_ref()).map(|side| side.fingerprint.clone());
        let mut gauges = Vec::new();
        for reading in Reading::all(report, gates) {
            let index = self.account_of(reading.gauge);
            let account = &mut self.accounts[index];
            let steps = account.steps(&reading, &jits);
            account.repay(&steps);
            account.close_undone(&reading);
            gauges.push(Tonight {
                account: index,
                may_report: !account.has_fixed_base(&jits) || reading.is_tripped(),
                reading,
                steps,
            });
        }
        self.forget_undone(&jits[1], &mut gauges);

        let is_regression = gauges.iter().any(|gauge| gauge.breach().is_some());
        if is_regression {
            self.regressions.insert(run, jits[0].clone());
        }
        for gauge in gauges {
            let account = &mut self.accounts[gauge.account];
            if is_regression {
                account.borrow(run, gauge.breach(), gauge.steps);
            } else {
                account.relapse(&gauge.steps);
                account.add_drift(run, &jits[0], &gauge.reading, gauge.steps);
            }
            account.remember(&gauge.reading, &jits);
        }
    }

    fn account_of(&mut self, gauge: Gauge) -> usize {
        let known = self.accounts.iter().position(|it| it.gauge == gauge);
        known.unwrap_or_else(|| {
            self.accounts.push(Account::new(gauge));
            self.accounts.len() - 1
        })
    }

    /// Going back to the very JIT from before a regression undoes it, and all that came after.
    fn forget_undone(&mut self, diff_jit: &str, gauges: &mut [Tonight]) {
        let mut is_rolled_back = false;
        let mut undone = Vec::new();
        for (&run, base_jit) in &self.regressions {
            is_rolled_back |= base_jit == diff_jit;
            let mut debts = self.accounts.iter().flat_map(|account| &account.debts);
            if is_rolled_back || !debts.any(|debt| debt.run == run && debt.figure.is_some()) {
                undone.push(run);
            }
        }
        for run in undone {
            for gauge in &mut *gauges {
                self.accounts[gauge.account].settle(run, &mut gauge.steps);
            }
            self.forget(run);
        }
    }

    /// Drops the regression of this run, or the drift that began with it.
    pub fn forget(&mut self, run: i64) {
        self.regressions.remove(&run);
        for account in &mut self.accounts {
            account.debts.retain(|debt| debt.run != run);
            account.drift.take_if(|drift| drift.first_run == run);
        }
    }

    pub fn has_regression(&self, run: i64) -> bool {
        self.regressions.contains_key(&run)
    }

    /// Oldest first. `entries` is the whole history.
    pub fn open(&self, entries: &[Entry]) -> Vec<OpenRegression> {
        let mut open: BTreeMap<i64, OpenRegression> = BTreeMap::new();
        let mut last_runs: BTreeMap<i64, i64> = BTreeMap::new();
        for account in &self.accounts {
            let gauge = account.gauge;
            for debt in &account.debts {
                let Some(figure) = debt.figure else { continue };
                let left = debt.methods.iter().map(|(key, owed)| (key, owed.left));
                let regression = open.entry(debt.run);
                let regression = regression.or_insert_with(|| blank(debt.run, Kind::Regression));
                describe(regression, gauge, gauge.describe(figure), left);
            }
            if let Some(drift) = account.drift.as_ref().filter(|it| it.is_over_limit) {
                let run = drift.first_run;
                let nights = counted(drift.nights, "night");
                let finding = format!("{} over {nights}", gauge.describe(drift.figure));
                let sums = drift.methods.iter().map(|(key, &sum)| (key, sum));
                let regression = open.entry(run).or_insert_with(|| blank(run, Kind::Drift));
                describe(regression, gauge, finding, sums);
                let last_run = last_runs.entry(run).or_default();
                *last_run = drift.last_run.max(*last_run);
            }
        }
        for (run, regression) in &mut open {
            let night = entries.iter().find(|entry| entry.number == *run);
            regression.since = night.map_or(format!("run {run}"), Entry::name);
            regression.range = entry::range(entries, *run, *last_runs.get(run).unwrap_or(run));
        }
        open.into_values().collect()
    }
}

impl Tonight {
    /// The figure of its steps, if that is over the limit.
    fn breach(&self) -> Option<f64> {
        let figure = self.reading.gated(self.steps.values().copied());
        (self.may_report && figure > self.reading.limit).then_some(figure)
    }
}

fn blank(run: i64, kind: Kind) -> OpenRegression {
    OpenRegression {
        since: String::new(),
        run,
        kind,
        range: String::new(),
        gates: Vec::new(),
        findings: Vec::new(),
        methods: Vec::new(),
        parts: Vec::new(),
    }
}

/// Adds one gauge's finding, and those of its methods that are worse and not named yet.
fn describe<'a>(
    regression: &mut OpenRegression,
    gauge: Gauge,
    finding: String,
    amounts: impl Iterator<Item = (&'a MethodKey, i64)>,
) {
    if !regression.gates.contains(&gauge.gate()) {
        regression.gates.push(gauge.gate());
    }
    regression.findings.push(finding);
    let mut worse: Vec<_> = amounts.filter(|(_, amount)| *amount > 0).collect();
    worse.sort_by_key(|(_, amount)| Reverse(*amount));
    let mut named: BTreeSet<String> = regression.methods.iter().cloned().collect();
    for (key, amount) in worse {
        let name = method_name(key).to_owned();
        if named.insert(name.clone()) {
            regression.methods.push(name);
            regression.parts.push(gauge.describe_part(amount));
        }
    }
}
