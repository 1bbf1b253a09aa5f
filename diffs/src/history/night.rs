//! Adding a night to the history, and letting old ones go.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Deserializer, de};

use super::entry::Entry;
use super::ledger::Ledger;
use super::store::History;
use crate::gates::Gates;
use crate::regression::OpenRegression;
use crate::report::Report;
use crate::summary::Summary;

/// What `spmi.toml` says about the history.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub gates: &'a Gates,
    pub accepted: &'a [Acceptance],
    pub retention: Retention,
}

/// Someone's decision to live with a regression, or with the drift up to now.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// The night's label, or `run N`.
    #[serde(deserialize_with = "not_blank")]
    pub since: String,
    #[serde(deserialize_with = "not_blank")]
    pub reason: String,
}

fn not_blank<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let text = String::deserialize(deserializer)?;
    match text.trim().is_empty() {
        true => Err(de::Error::custom("it cannot be blank")),
        false => Ok(text),
    }
}

impl Acceptance {
    /// Of nights with one label it names the first that tripped a gate, or else the first. So it
    /// cannot accept a second regression.
    pub fn night<'a>(&self, entries: &'a [Entry]) -> Option<&'a Entry> {
        let is_named = |entry: &&Entry| {
            self.since == entry.label || self.since == format!("run {}", entry.number)
        };
        let named = entries.iter().filter(is_named);
        named.min_by_key(|entry| entry.tripped.is_empty())
    }
}

/// Which nights keep their pages. Tonight does, and so does a night whose regression is open.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub nights: u32,
    /// Of all those pages together.
    pub megabytes: u32,
}

impl Default for Retention {
    fn default() -> Retention {
        Retention {
            nights: 400,
            megabytes: 500,
        }
    }
}

impl History {
    /// Adds a night, all of it or nothing, and tells the report what the history knows. A night that
    /// compared nothing is only told.
    pub fn add_night(
        &self,
        report: &mut Report,
        label: &str,
        policy: Policy,
        page: impl FnOnce(&Summary) -> Result<String>,
    ) -> Result<()> {
        let transaction = self.begin()?;
        let mut ledger = self.ledger()?;
        let summary = Summary::new(report, policy.gates);
        if summary.is_void() {
            report.open_regressions = Some(unaccepted(&ledger, &self.entries()?, policy));
            return Ok(());
        }
        let run = self.append(&Entry::new(&summary, label))?;
        let entries = self.entries()?;
        report.run.notes.extend(notes(&entries, policy));

        // An accepted regression is kept for a while, so that its revert is known for one. Accepted
        // drift goes at once, so that tonight starts a new one.
        let nights = policy.accepted.iter().filter_map(|it| it.night(&entries));
        for accepted in nights.map(|night| night.number) {
            let is_old = run - accepted >= policy.retention.nights.into();
            if is_old || !ledger.has_regression(accepted) {
                ledger.forget(accepted);
            }
        }
        ledger.add(run, report, policy.gates);
        self.save_ledger(&ledger)?;
        let open = unaccepted(&ledger, &entries, policy);
        let needed = open.iter().map(|it| it.run).chain([run]).collect();
        report.open_regressions = Some(open);

        self.keep_page(run, &page(&Summary::new(report, policy.gates))?)?;
        self.drop_old_pages(policy.retention, &needed)?;
        Ok(transaction.commit()?)
    }

    fn drop_old_pages(&self, retention: Retention, needed: &BTreeSet<i64>) -> Result<()> {
        let mut bytes = 0;
        for (age, page) in (0..).zip(self.kept_pages()?) {
            bytes += page.bytes;
            let fits =
                age < retention.nights && bytes <= u64::from(retention.megabytes) * 1_000_000;
            if !fits && !needed.contains(&page.run) {
                self.drop_page(page.run)?;
            }
        }
        Ok(())
    }
}

fn unaccepted(ledger: &Ledger, entries: &[Entry], policy: Policy) -> Vec<OpenRegression> {
    let nights = policy.accepted.iter().filter_map(|it| it.night(entries));
    let accepted: BTreeSet<i64> = nights.map(|night| night.number).collect();
    let mut open = ledger.open(entries);
    open.retain(|regression| !accepted.contains(&regression.run));
    open
}

/// About the last of the entries.
fn notes(entries: &[Entry], policy: Policy) -> Vec<String> {
    let mut notes = Vec::new();
    if let [.., before, tonight] = entries {
        notes.extend(tonight.rerecording(before).and_then(|it| it.describe()));
    }
    for acceptance in policy.accepted {
        if acceptance.night(entries).is_none() {
            notes.push(format!(
                "[[accept]] names `{}`, and the history has no such night.",
                acceptance.since
            ));
        }
    }
    notes
}
