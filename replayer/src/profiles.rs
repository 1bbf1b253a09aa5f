//! PGO accounting for RyuJIT, which reports no metrics.
//!
//! Its only word on a profile that did not fit is a line in the root's listing. So the contexts
//! that have a profile are compiled with listings on, and the line is turned into the metadata that
//! jit-core reports for itself.

use crate::Replayed;
use jit_ee::output::{Metadata, Outcome, pgo_key};
use jit_ee::record::Record;
use jit_host::{Options, OptionsRead};

const MISMATCH: &str = "; PGO data available, but IL did not match";

/// The options of the worker that prints listings.
pub(crate) fn listing_options(options: &Options) -> Options {
    let mut options = OptionsRead::that_shape_code(options);
    options.insert("JitDisasm".into(), "*".into());
    options
}

pub(crate) fn root_has_profile(record: &Record) -> bool {
    record.profiles().next().is_some() && record.root().profile.is_some()
}

/// Adds the metadata to a compile of `record`, from the listing of the same compile.
pub(crate) fn account(replayed: &mut Replayed, record: &Record, listing: &str) {
    let Outcome::Ok(compiled) = &mut replayed.outcome else {
        return;
    };
    let reports_itself = compiled
        .metadata
        .iter()
        .any(|(key, _)| key == pgo_key::OFFERED);
    if reports_itself || !compiled.profiles_offered.contains(&record.root().handle) {
        return;
    }
    let is_mismatch = listing.lines().any(|line| line == MISMATCH);
    let numbers = [
        (pgo_key::OFFERED, 1),
        (pgo_key::MISMATCHED, is_mismatch.into()),
        (pgo_key::ROOTS_ONLY, 1),
    ];
    compiled
        .metadata
        .extend(numbers.map(|(key, number)| (key.to_owned(), Metadata::Number(number))));
    compiled.metadata.extend(is_mismatch.then(|| {
        (
            pgo_key::REASON.to_owned(),
            Metadata::Text("IL did not match".into()),
        )
    }));
}
