//! Shared by the fuzz targets.

use jit_ee::Version;
use jit_ee::record::Shown;
use spmi_store::{Context, Page};
use std::hint::black_box;

/// Does all that `spmi` itself does with a context, short of giving it to a JIT.
pub fn inspect(context: &Context) {
    let record = &context.record;
    black_box((
        record.root(),
        record.symbols(Version::Net10),
        record.with_profiles(|_, _| ()),
    ));
    black_box((
        context.live.outputs(),
        context.method_key(),
        record.static_values().count(),
    ));
    for entry in record.entries().take(20) {
        black_box((
            Shown::key(entry.key, &|_| None).to_string(),
            Shown::answer(entry.answer, &|_| None).to_string(),
        ));
    }
}

pub fn inspect_page(page: &Page) {
    (0..page.headers.len())
        .take(4)
        .for_each(|slot| inspect(&page.context(slot)));
}
