//! When there are enough runs, and what they say.
//!
//! One who looks after every run, and stops at the first interval without 1, will find a difference
//! between equals. So there are few looks, and they share the 5% risk: the last has half of it.

use super::interval::{Interval, centre};
use serde::Serialize;

const RISK: f64 = 0.05;
/// The fewest pairs that give an interval at half of `RISK`.
pub const LEAST_PAIRS: usize = 7;
/// The work of an interval grows with the cube of this.
pub const MOST_PAIRS: usize = 1000;
const FIRST_LOOK: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    /// Within the precision that was asked for.
    Same,
    Noisy,
}

pub struct Rule {
    pub most_pairs: usize,
    /// As a fraction.
    pub precision: f64,
}

impl Rule {
    /// The numbers of pairs after which it may stop early. Each is half as many again.
    fn looks(&self) -> impl Iterator<Item = usize> {
        let all = std::iter::successors(Some(FIRST_LOOK), |pairs| Some(pairs + pairs / 2));
        all.take_while(|&pairs| pairs < self.most_pairs)
    }

    /// The ratio and its verdict, or `None` to go on.
    pub fn decide(&self, ratios: &[f64], is_out_of_time: bool) -> Option<(Interval, Verdict)> {
        let is_last = is_out_of_time || ratios.len() >= self.most_pairs;
        let risk = if is_last {
            RISK / 2.0
        } else if self.looks().any(|pairs| pairs == ratios.len()) {
            RISK / 2.0 / self.looks().count() as f64
        } else {
            return None;
        };
        let logarithms: Vec<f64> = ratios.iter().map(|ratio| ratio.ln()).collect();
        let ratio = centre(&logarithms, risk)?.map(f64::exp);
        let verdict = if ratio.low > 1.0 {
            Verdict::Slower
        } else if ratio.high < 1.0 {
            Verdict::Faster
        } else if ratio.low >= 1.0 - self.precision && ratio.high <= 1.0 + self.precision {
            Verdict::Same
        } else {
            Verdict::Noisy
        };
        (is_last || verdict != Verdict::Noisy).then_some((ratio, verdict))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use xxhash_rust::xxh3::xxh3_64_with_seed;

    const RULE: Rule = Rule {
        most_pairs: 100,
        precision: 0.01,
    };

    /// The verdict and the number of pairs, where each run is delayed by an exponential share of its
    /// time, with the mean `noise`.
    fn simulate(seed: u64, slowdown: f64, noise: f64) -> (Verdict, usize) {
        let mut times = (0u64..).map(|run| {
            let uniform = xxh3_64_with_seed(&run.to_le_bytes(), seed) as f64 / u64::MAX as f64;
            1.0 - noise * uniform.ln()
        });
        let mut ratios = Vec::new();
        loop {
            ratios.push(slowdown * times.next().unwrap() / times.next().unwrap());
            if let Some((_, verdict)) = RULE.decide(&ratios, false) {
                return (verdict, ratios.len());
            }
        }
    }

    fn count(trials: u64, slowdown: f64, noise: f64, wanted: &[Verdict]) -> usize {
        let verdicts = (0..trials).map(|seed| simulate(seed, slowdown, noise).0);
        verdicts.filter(|verdict| wanted.contains(verdict)).count()
    }

    #[test]
    fn looking_early_does_not_raise_the_false_alarms() {
        let alarms = count(1000, 1.0, 0.1, &[Verdict::Slower, Verdict::Faster]);
        assert!((10..=50).contains(&alarms), "{alarms}");
    }

    #[test]
    fn a_slowdown_is_found_in_noise_as_large() {
        assert!(count(100, 1.05, 0.05, &[Verdict::Slower]) >= 95);
        assert!(count(100, 0.95, 0.05, &[Verdict::Faster]) >= 95);
    }

    #[test]
    fn a_clear_answer_comes_early_and_noise_is_not_called_equality() {
        assert_eq!(simulate(1, 1.5, 0.05), (Verdict::Slower, FIRST_LOOK));
        assert_eq!(simulate(1, 1.0, 0.001), (Verdict::Same, FIRST_LOOK));
        assert_eq!(count(100, 1.0, 0.5, &[Verdict::Same]), 0);
    }

    #[test]
    fn running_out_of_time_ends_it_as_soon_as_there_is_an_interval() {
        let ratios = [1.1; LEAST_PAIRS];
        assert!(RULE.decide(&ratios[1..], true).is_none());
        assert_eq!(RULE.decide(&ratios, true).unwrap().1, Verdict::Slower);
    }
}
