//! Makes starting inputs for the targets from the sample collection. Run it in this crate's folder.

use spmi_store::spool::{Event, put_frame};
use spmi_store::{Collection, Page, Writer};
use std::{error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let sample = Collection::open(Path::new("../tests/format-1.spmi"))?;
    let page = sample.page(1)?;
    ["spool", "page", "collection"]
        .iter()
        .try_for_each(|target| fs::create_dir_all(format!("corpus/{target}")))?;
    for slot in (0..page.headers.len()).step_by(7) {
        let context = page.context(slot);
        let mut frame = Vec::new();
        put_frame(&Event::Context(Box::new(context.clone())), &mut frame);
        fs::write(format!("corpus/spool/{slot}"), frame)?;
        let encoded = Page::encode(1, &page.process, std::slice::from_ref(&context))?;
        fs::write(
            format!("corpus/page/{slot}"),
            zstd::decode_all(encoded.as_slice())?,
        )?;
        let mut writer = Writer::create(Path::new("corpus/scratch"), sample.version)?;
        writer.add(&page.process, context)?;
        writer.finish(Path::new(&format!("corpus/collection/{slot}")))?;
    }
    Ok(())
}
