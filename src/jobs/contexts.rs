//! A recorded context, as `diffs` wants to be told of it.

use jit_ee::Target;
use spmi_diffs::Subject;
use spmi_diffs::score::IlCounts;
use spmi_replayer::Item;
use spmi_store::{Collection, Header};

pub fn subject(item: &Item, target: Target) -> Subject {
    subject_of(item.collection, &item.context.header, target)
}

pub fn is_optimised(header: &Header) -> bool {
    spmi_diffs::subject::is_optimised(&header.tier)
}

pub fn subject_of(collection: &Collection, header: &Header, target: Target) -> Subject {
    Subject {
        collection: collection.path.to_string_lossy().into_owned(),
        method: header.method.clone(),
        tier: header.tier.clone(),
        id: header.id.clone(),
        target,
        il_bytes: header.il_bytes,
        live_bytes: header.live_bytes,
    }
}

/// The root's recorded profile, as the perf score wants it.
pub fn il_counts(item: &Item) -> Option<IlCounts> {
    item.context.record.profiles().next()?;
    let root = item.context.record.root();
    IlCounts::from_profile(&root.il, &root.eh, root.profile.as_ref()?)
}
