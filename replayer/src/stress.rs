//! Profile stress: replaying with profiles that are noisy or stale.
//!
//! Each change is a function of the seed and the method alone. So a run repeats, a method's profile
//! is the same wherever it is inlined, and a higher percentage disturbs every profile that a lower
//! one does.

use jit_ee::profile::{Profile, ProfileItem};
use jit_ee::record::Record;
use jit_ee::{MethodHandle, PgoKind};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stress {
    /// The most that a counter loses, in percent.
    pub noise: f64,
    /// The share of the profiles whose offsets move, in percent.
    pub stale: f64,
    pub seed: u64,
}

fn is_counter(item: &ProfileItem) -> bool {
    matches!(
        item.kind,
        PgoKind::BLOCK_INT_COUNT
            | PgoKind::BLOCK_LONG_COUNT
            | PgoKind::EDGE_INT_COUNT
            | PgoKind::EDGE_LONG_COUNT
    )
}

impl Stress {
    pub fn is_off(self) -> bool {
        self.noise == 0.0 && self.stale == 0.0
    }

    pub(crate) fn apply(self, record: &Record) -> Cow<'_, Record> {
        if self.is_off() {
            return Cow::Borrowed(record);
        }
        Cow::Owned(record.with_profiles(|method, profile| self.disturb(method, profile)))
    }

    fn disturb(self, method: MethodHandle, profile: &mut Profile) {
        let mut stream = blake3::Hasher::new()
            .update(&self.seed.to_le_bytes())
            .update(&method.0.to_le_bytes())
            .finalize_xof();
        let mut fraction = || {
            let mut bytes = [0; 4];
            stream.fill(&mut bytes);
            f64::from(u32::from_le_bytes(bytes)) / 2f64.powi(32)
        };
        if fraction() * 100.0 < self.stale {
            // As if one byte of IL had been put in front of the method.
            let probes = profile
                .items
                .iter_mut()
                .filter(|item| !matches!(item.kind, PgoKind::VERSION | PgoKind::NUM_RUNS));
            probes.for_each(|item| item.il_offset = item.il_offset.wrapping_add(1));
        }
        // A race loses increments and never adds one, and one of the racing threads always gets
        // through.
        for count in profile
            .items
            .iter_mut()
            .filter(|item| is_counter(item))
            .flat_map(|item| &mut item.values)
        {
            *count -= ((*count as f64 * fraction() * self.noise / 100.0) as u64)
                .min(count.saturating_sub(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disturbed(stress: Stress, method: u64) -> Profile {
        let item = |kind, value| ProfileItem {
            kind,
            il_offset: 8,
            other: 0,
            values: vec![value],
        };
        let items = vec![
            item(PgoKind::EDGE_INT_COUNT, 10_000),
            item(PgoKind::EDGE_INT_COUNT, 1),
            item(PgoKind::HANDLE_HISTOGRAM_TYPES, 0x7000),
        ];
        let mut profile = Profile {
            items,
            ..Profile::default()
        };
        stress.disturb(MethodHandle(method), &mut profile);
        profile
    }

    #[test]
    fn noise_lowers_counters_and_nothing_else() {
        let values = |seed| {
            let profile = disturbed(
                Stress {
                    noise: 10.0,
                    stale: 0.0,
                    seed,
                },
                1,
            );
            assert!(profile.items.iter().all(|item| item.il_offset == 8));
            profile
                .items
                .iter()
                .map(|item| item.values[0])
                .collect::<Vec<_>>()
        };
        assert!(
            (0..50)
                .map(values)
                .all(|values| (9_000..=10_000).contains(&values[0]) && values[1..] == [1, 0x7000])
        );
        assert_eq!(values(1), values(1));
        assert_ne!(values(1), values(2));
    }

    #[test]
    fn more_staleness_moves_the_same_profiles_and_more() {
        let moved = |stale| {
            (0..1000)
                .filter(|&m| {
                    disturbed(
                        Stress {
                            stale,
                            ..Stress::default()
                        },
                        m,
                    )
                    .items[0]
                        .il_offset
                        == 9
                })
                .collect::<Vec<_>>()
        };
        let few = moved(10.0);
        let many = moved(50.0);
        assert!(
            (70..130).contains(&few.len()) && (450..550).contains(&many.len()),
            "{} and {}",
            few.len(),
            many.len()
        );
        assert!(few.iter().all(|method| many.contains(method)));
        assert_eq!((moved(0.0).len(), moved(100.0).len()), (0, 1000));
    }
}
