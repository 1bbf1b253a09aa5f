//! What a row of a report is about, and which of its two sides is meant.

use std::ops::{Index, IndexMut};

use jit_ee::Target;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    Base,
    Diff,
}

impl Which {
    pub const BOTH: [Which; 2] = [Which::Base, Which::Diff];

    pub fn other(self) -> Which {
        [Which::Diff, Which::Base][self]
    }

    pub fn name(self) -> &'static str {
        ["base", "diff"][self]
    }
}

impl<T> Index<Which> for [T; 2] {
    type Output = T;

    fn index(&self, which: Which) -> &T {
        &self[which as usize]
    }
}

impl<T> IndexMut<Which> for [T; 2] {
    fn index_mut(&mut self, which: Which) -> &mut T {
        &mut self[which as usize]
    }
}

/// One context on one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Subject {
    /// The path of its collection.
    pub collection: String,
    pub method: String,
    pub tier: String,
    pub id: String,
    pub target: Target,
    pub il_bytes: u32,
    /// The size of the code that ran.
    #[serde(default)]
    pub live_bytes: u32,
}

impl Subject {
    /// SuperPMI's split of contexts into MinOpts and FullOpts.
    pub fn is_optimised(&self) -> bool {
        is_optimised(&self.tier)
    }

    /// Whether the runtime replaces this code once the method proves hot.
    pub fn runs_briefly(&self) -> bool {
        self.tier == "Tier0" || self.tier.starts_with("Instrumented")
    }

    /// The collection's file name, which does not depend on the machine.
    pub fn collection_name(&self) -> &str {
        self.collection
            .rsplit(std::path::is_separator)
            .next()
            .unwrap_or_default()
    }
}
pub fn is_optimised(tier: &str) -> bool {
    tier.contains("FullOpts") || tier.contains("Tier1")
}
