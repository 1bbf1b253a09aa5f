//! Copies a collection, with each JIT's path cut down to its file name: `without_paths FROM TO`.
//!
//! The bundled collection goes through this, because the paths of the machine that recorded it mean
//! nothing elsewhere.

use anyhow::{Result, bail};
use spmi_store::{Collection, Process, Writer};
use std::path::PathBuf;
use std::sync::Arc;

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [from, to] = arguments.as_slice() else {
        bail!("usage: without_paths FROM TO")
    };
    let collection = Collection::open(from)?;
    let mut writer = Writer::create(&to.with_extension("spmi-partial"), collection.version)?;
    for number in collection.pages() {
        let page = collection.page(number)?;
        let mut process = Process::clone(&page.process);
        for jit in &mut process.jits {
            jit.path = jit
                .path
                .rsplit(['/', '\\'])
                .next()
                .unwrap_or_default()
                .to_owned();
        }
        let process = Arc::new(process);
        (0..page.headers.len()).try_for_each(|slot| writer.add(&process, page.context(slot)))?;
    }
    for process in collection.processes_with_attachments() {
        for attachment in collection.attachments(process, |_| true) {
            writer.attach(process, attachment)?;
        }
    }
    writer.finish(to)
}
