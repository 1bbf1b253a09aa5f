//! Binary searches over runs of a command.

use anyhow::Result;

/// The least count, from 1 to `most`, that `shows` the change. It is taken that `most` does and
/// that 0 does not.
pub fn least(most: usize, mut shows: impl FnMut(usize) -> Result<bool>) -> Result<usize> {
    let mut too_few = 0;
    let mut enough = most;
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        match shows(middle)? {
            true => enough = middle,
            false => too_few = middle,
        }
    }
    Ok(enough)
}

/// Suspects that together show the change, and of which none can be spared. It is taken that all
/// of them together show it.
///
/// The last of the shortest prefix that shows it is needed. If those that are needed so far are not
/// enough, the search goes on before that one. So each costs one binary search and one more run.
pub fn needed<T: Clone>(
    mut suspects: &[T],
    mut shows: impl FnMut(&[T]) -> Result<bool>,
) -> Result<Vec<T>> {
    let mut needed = Vec::new();
    while !suspects.is_empty() {
        let count = least(suspects.len(), |count| {
            shows(&[&suspects[..count], &needed].concat())
        })?;
        needed.insert(0, suspects[count - 1].clone());
        suspects = &suspects[..count - 1];
        if shows(&needed)? {
            break;
        }
    }
    Ok(needed)
}

#[cfg(test)]
mod tests {
    use super::needed;

    /// What is found, and in how many runs.
    fn search(count: usize, shows: impl Fn(&[usize]) -> bool) -> (Vec<usize>, usize) {
        let mut runs = 0;
        let counted = |chosen: &[usize]| {
            runs += 1;
            Ok(shows(chosen))
        };
        let found = needed(&Vec::from_iter(0..count), counted).unwrap();
        (found, runs)
    }

    #[test]
    fn one_of_ten_thousand_takes_fifteen_runs_wherever_it_is() {
        for bad in (0..10_000).step_by(101).chain([9_999]) {
            let (found, runs) = search(10_000, |chosen| chosen.contains(&bad));
            assert!(found == [bad] && runs <= 15, "{bad}: {found:?} in {runs}");
        }
    }

    #[test]
    fn those_that_show_it_only_together_are_all_found() {
        for bad in [&[0, 1][..], &[3, 50, 99], &[98, 99]] {
            let has_all = |chosen: &[usize]| bad.iter().all(|it| chosen.contains(it));
            assert_eq!(search(100, has_all).0, bad);
        }
    }

    #[test]
    fn of_two_that_each_show_it_one_is_enough() {
        let has_either = |chosen: &[usize]| chosen.contains(&20) || chosen.contains(&70);
        assert_eq!(search(100, has_either).0, [20]);
    }
}
