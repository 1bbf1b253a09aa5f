//! The findings that one version of a method has and the other lacks.

use serde::{Deserialize, Serialize};

use super::kind::{Finding, Kind};
use crate::portable::unnumbered;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FindingChanges {
    pub added: Vec<Finding>,
    pub removed: Vec<Finding>,
}

impl FindingChanges {
    /// Lines move with every edit, so findings are paired by what they are. Of several alike, those
    /// with the same IL around them go first, which leaves the one on the edited line.
    pub fn between(old: &[Finding], new: &[Finding]) -> Self {
        let identity = |it: &Finding| (it.kind, it.in_loop, unnumbered(&it.subject));
        let mut removed: Vec<_> = old.iter().map(|it| (identity(it), it)).collect();
        let mut added: Vec<_> = new.iter().map(|it| (identity(it), it)).collect();
        let tests: [fn(&Finding, &Finding) -> bool; 3] = [
            |old, new| old.surroundings == new.surroundings && old.source == new.source,
            |old, new| old.surroundings == new.surroundings,
            |_, _| true,
        ];
        for is_same_site in tests {
            added.retain(|(identity, new)| {
                let is_partner =
                    |(its, old): &(_, &Finding)| its == identity && is_same_site(old, new);
                let partner = removed.iter().position(is_partner);
                partner.map(|index| removed.remove(index)).is_none()
            });
        }
        let [added, removed] =
            [added, removed].map(|left| left.into_iter().map(|(_, it)| it.clone()).collect());
        FindingChanges { added, removed }
    }

    /// `added at Cart.cs:40: box of Int32`, for each.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let sides = [("added", &self.added), ("removed", &self.removed)];
        sides.into_iter().flat_map(|(what, findings)| {
            findings
                .iter()
                .map(move |it| format!("{what} at {}: {}", it.place(), it.detail()))
        })
    }

    /// The added findings of a kind, if there are more of that kind than before, in all or in
    /// loops. One that only took another's place, as after a renaming, is no gain.
    pub fn gained(&self, kind: Kind) -> Vec<&Finding> {
        let counts = |findings: &[Finding]| {
            let of_kind = findings.iter().filter(|it| it.kind == kind);
            (
                of_kind.clone().count(),
                of_kind.filter(|it| it.in_loop).count(),
            )
        };
        let (added, added_in_loops) = counts(&self.added);
        let (removed, removed_in_loops) = counts(&self.removed);
        let is_gain = added > removed || added_in_loops > removed_in_loops;
        let gained = self.added.iter().filter(|it| is_gain && it.kind == kind);
        gained.collect()
    }
}
