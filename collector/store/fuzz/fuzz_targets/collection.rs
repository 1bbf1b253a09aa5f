#![no_main]

use std::hint::black_box;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&file, bytes).expect("a temporary file");
    let Ok(collection) = spmi_store::Collection::open(file.path()) else {
        return;
    };
    black_box((
        collection.processes(),
        collection.structural_damage(),
        collection.position_of("0"),
        collection.pages_of(1),
    ));
    for number in collection.pages() {
        black_box(collection.listing(number));
        collection
            .page(number)
            .iter()
            .for_each(spmi_store_fuzz::inspect_page);
    }
});
