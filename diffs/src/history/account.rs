//! What one gauge remembers: how each regression changed each method, and what is left of that.
//!
//! It works on *steps*: how much a method changed from the last night's diff JIT to tonight's. A step
//! is made of differences between two JITs on one recording, so recording again does not cause one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::gauge::{Gauge, MethodKey, Reading};

/// A regression is undone when no more than this share of it is left, and that is within the limit.
/// A revert seldom comes alone, and profiles make some methods differ from recording to recording.
const NEGLIGIBLE_SHARE: f64 = 0.1;
/// A night says nothing about a regression unless it has this share of it in its methods.
const LEAST_SHARE_SEEN: f64 = 0.5;

/// None is zero.
pub type Steps = BTreeMap<MethodKey, i64>;

#[derive(Serialize, Deserialize)]
pub struct Account {
    pub gauge: Gauge,
    /// The fingerprints of the last night's JITs.
    jits: [String; 2],
    /// Of the methods that differed last night, or that a regression or the drift holds.
    seen: BTreeMap<MethodKey, Seen>,
    /// Oldest first.
    pub debts: Vec<Debt>,
    pub drift: Option<Drift>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Seen {
    values: [i64; 2],
    /// Whether they are from before the last night, which did not have the method.
    is_stale: bool,
}

/// The steps of a night that regressed, on this gauge or on another.
#[derive(Serialize, Deserialize)]
pub struct Debt {
    pub run: i64,
    /// The night's figure, if that was over the limit and has not been undone.
    pub figure: Option<f64>,
    pub methods: BTreeMap<MethodKey, Owed>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Owed {
    step: i64,
    pub left: i64,
}

/// The steps of the other nights, since they last added up to nothing.
#[derive(Serialize, Deserialize)]
pub struct Drift {
    pub first_run: i64,
    pub last_run: i64,
    /// The fingerprint of the first night's base.
    base_jit: String,
    /// Those that made it worse.
    pub nights: usize,
    pub figure: f64,
    pub is_over_limit: bool,
    pub methods: Steps,
}

impl Account {
    pub fn new(gauge: Gauge) -> Account {
        Account {
            gauge,
            jits: Default::default(),
            seen: BTreeMap::new(),
            debts: Vec::new(),
            drift: None,
        }
    }

    /// Whether tonight's figure is a level over an older base, and not one night's change.
    pub fn has_fixed_base(&self, [base, _]: &[String; 2]) -> bool {
        *base == self.jits[0] && *base != self.jits[1]
    }

    pub fn steps(&self, reading: &Reading, jits: &[String; 2]) -> Steps {
        let step = |(key, &values): (&MethodKey, _)| {
            let step = self.step(key, values, jits);
            (step != 0).then(|| (key.clone(), step))
        };
        reading.values.iter().filter_map(step).collect()
    }

    fn step(&self, key: &str, [base, diff]: [i64; 2], jits: &[String; 2]) -> i64 {
        let Some(seen) = self.seen.get(key) else {
            return diff - base;
        };
        let [last_base, last_diff] = seen.values;
        let was = |now: usize, then: usize| !seen.is_stale && jits[now] == self.jits[then];
        let back_to_base = last_base - last_diff;
        if was(0, 1) {
            diff - base
        } else if was(0, 0) {
            diff - base + back_to_base
        } else if was(1, 1) {
            0
        } else if was(1, 0) {
            back_to_base
        } else {
            // No JIT links the two nights, so the recording may be what moved the base. Only a
            // move that takes an earlier step back exactly is put down to the JIT.
            let moved = base - last_diff;
            let mut owed = self.debts.iter().filter_map(|debt| debt.methods.get(key));
            let is_exact = moved == back_to_base || owed.any(|owed| owed.left == -moved);
            diff - base + if is_exact { moved } else { 0 }
        }
    }

    /// What the open regressions hold against a method, newest first.
    fn owed(&mut self, key: &str) -> Vec<&mut Owed> {
        let open = self.debts.iter_mut().filter(|debt| debt.figure.is_some());
        let owed = open.rev().filter_map(|debt| debt.methods.get_mut(key));
        owed.filter(|owed| owed.step > 0).collect()
    }

    /// A gain goes to the regression that it undoes exactly, or else to the newest first.
    pub fn repay(&mut self, steps: &Steps) {
        for (key, step) in steps.iter().filter(|(_, step)| **step < 0) {
            let mut gain = -step;
            let mut owed = self.owed(key);
            owed.sort_by_key(|owed| owed.left != gain);
            for owed in &mut owed {
                let paid = owed.left.clamp(0, gain);
                owed.left -= paid;
                gain -= paid;
            }
            // On another recording a revert gains more in some methods, and less in others.
            if let Some(owed) = owed.first_mut() {
                owed.left = (owed.left - gain).max(-owed.step / 2);
            }
        }
    }

    /// Takes gains back, or a method that goes up and down would pay its debt off.
    pub fn relapse(&mut self, steps: &Steps) {
        for (key, &step) in steps.iter().filter(|(_, step)| **step > 0) {
            let mut loss = step;
            for owed in self.owed(key) {
                let taken = loss.min(owed.step - owed.left);
                owed.left += taken;
                loss -= taken;
            }
        }
    }

    pub fn close_undone(&mut self, reading: &Reading) {
        for debt in self.debts.iter_mut().filter(|debt| debt.is_undone(reading)) {
            debt.figure = None;
        }
    }

    pub fn borrow(&mut self, run: i64, figure: Option<f64>, steps: Steps) {
        let owed = |(key, step)| (key, Owed { step, left: step });
        self.debts.push(Debt {
            run,
            figure,
            methods: steps.into_iter().map(owed).collect(),
        });
    }

    /// Forgets a night that has been undone. The steps that undo it are no news, in whichever
    /// direction they go, so they are taken out.
    pub fn settle(&mut self, run: i64, steps: &mut Steps) {
        for debt in self.debts.extract_if(.., |debt| debt.run == run) {
            for (key, owed) in &debt.methods {
                if let Some(step) = steps.get_mut(key) {
                    *step += owed.step.clamp((-*step).min(0), (-*step).max(0));
                }
            }
        }
        steps.retain(|_, step| *step != 0);
    }

    pub fn add_drift(&mut self, run: i64, base_jit: &str, reading: &Reading, steps: Steps) {
        let start = || Drift::new(run, base_jit);
        let mut drift = self.drift.take().unwrap_or_else(start);
        drift.add(run, reading, steps);
        // All of it was against tonight's base, and is within the limit of that. So the rest was a
        // gain over that base which has been given back.
        let has_one_base = drift.base_jit == base_jit && self.jits[0] == base_jit;
        if drift.is_over_limit && has_one_base && !reading.is_tripped() {
            drift = start();
            drift.add(run, reading, reading.changes());
        }
        // So a gain is no credit against what comes later.
        self.drift = Some(drift).filter(|drift| drift.methods.values().sum::<i64>() > 0);
    }

    pub fn remember(&mut self, reading: &Reading, jits: &[String; 2]) {
        let is_held = |key: &MethodKey| {
            let mut drifted = self.drift.iter().map(|drift| &drift.methods);
            self.debts.iter().any(|debt| debt.methods.contains_key(key))
                || drifted.any(|methods| methods.contains_key(key))
        };
        self.seen.retain(|key, seen| {
            seen.is_stale = true;
            is_held(key)
        });
        for (key, &values) in &reading.values {
            if values[0] != values[1] || is_held(key) {
                let is_stale = false;
                self.seen.insert(key.clone(), Seen { values, is_stale });
            }
        }
        self.jits = jits.clone();
    }
}

impl Drift {
    fn new(run: i64, base_jit: &str) -> Drift {
        Drift {
            first_run: run,
            last_run: run,
            base_jit: base_jit.to_owned(),
            nights: 0,
            figure: 0.0,
            is_over_limit: false,
            methods: Steps::new(),
        }
    }

    fn add(&mut self, run: i64, reading: &Reading, steps: Steps) {
        let total: i64 = steps.values().sum();
        if total > 0 {
            self.last_run = run;
            self.nights += 1;
        }
        self.figure += reading.figure(total);
        self.is_over_limit = self.figure > reading.limit;
        for (key, step) in steps {
            *self.methods.entry(key).or_default() += step;
        }
        self.methods.retain(|_, sum| *sum != 0);
    }
}

impl Debt {
    /// Judged on the methods that tonight's recording has.
    fn is_undone(&self, reading: &Reading) -> bool {
        let mut whole = 0;
        let mut seen = 0;
        let mut left = 0;
        for (key, owed) in self.methods.iter().filter(|(_, owed)| owed.step > 0) {
            whole += owed.step;
            if reading.values.contains_key(key) || owed.left <= 0 {
                seen += owed.step;
                left += owed.left;
            }
        }
        seen as f64 >= whole as f64 * LEAST_SHARE_SEEN
            && left as f64 <= seen as f64 * NEGLIGIBLE_SHARE
            && reading.figure(left) <= reading.limit
    }
}
