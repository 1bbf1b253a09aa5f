//! An estimate and a confidence interval from paired measurements.
//!
//! Run times have long tails, so this assumes no distribution: it is the Hodges-Lehmann estimate,
//! with the exact interval of Wilcoxon's signed-rank test. That needs only that the differences are
//! independent, and symmetric about their centre.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Interval {
    pub fn map(self, function: impl Fn(f64) -> f64) -> Interval {
        Interval {
            estimate: function(self.estimate),
            low: function(self.low),
            high: function(self.high),
        }
    }
}

/// An interval that misses the centre of the differences with a chance of at most `risk`. `None` if
/// there are too few for that.
pub fn centre(differences: &[f64], risk: f64) -> Option<Interval> {
    let mut averages = Vec::new();
    for (index, first) in differences.iter().enumerate() {
        averages.extend(differences[index..].iter().map(|it| first.midpoint(*it)));
    }
    averages.sort_by(f64::total_cmp);
    let outside = critical_rank_sum(differences.len(), risk / 2.0)?;
    let last = averages.len() - 1;
    Some(Interval {
        estimate: averages[last / 2].midpoint(averages[last.div_ceil(2)]),
        low: averages[outside],
        high: averages[last - outside],
    })
}

/// The greatest sum that the ranks 1 to `count`, each taken on the toss of a coin, stay within with
/// a chance of at most `tail`.
fn critical_rank_sum(count: usize, tail: f64) -> Option<usize> {
    let mut chances = vec![0.0; count * (count + 1) / 4 + 1];
    chances[0] = 1.0;
    for rank in 1..=count {
        for sum in (0..chances.len()).rev() {
            let with_rank = sum.checked_sub(rank).map_or(0.0, |rest| chances[rest]);
            chances[sum] = f64::midpoint(chances[sum], with_rank);
        }
    }
    let mut total = 0.0;
    let within = chances.iter().take_while(|&chance| {
        total += chance;
        total <= tail
    });
    within.count().checked_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_published_tables() {
        let at = |risk: f64| [5, 6, 10, 20, 30].map(|count| critical_rank_sum(count, risk / 2.0));
        assert_eq!(at(0.05), [None, Some(0), Some(8), Some(52), Some(137)]);
        assert_eq!(at(0.01), [None, None, Some(3), Some(37), Some(109)]);
    }

    #[test]
    fn one_wild_run_hardly_moves_it() {
        let mut differences: Vec<f64> = (0..21).map(f64::from).collect();
        let calm = centre(&differences, 0.05).unwrap();
        differences[20] = 1e6;
        let wild = centre(&differences, 0.05).unwrap();
        assert_eq!((calm.estimate, wild.estimate), (10.0, 10.0));
        assert!(calm.low == wild.low && wild.high < 15.0, "{wild:?}");
    }
}
