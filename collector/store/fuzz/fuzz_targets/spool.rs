#![no_main]

use spmi_store::encoding::decode;
use spmi_store::spool::{Event, SpoolReader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut reader = SpoolReader::default();
    let mut source = bytes;
    while reader
        .next(&mut source, true)
        .expect("a slice can be read")
        .is_some()
    {}
    // The same again as if the checksum had matched, which a fuzzer cannot arrange.
    if let Some(Ok(Event::Context(context))) = bytes.get(16..).map(decode) {
        spmi_store_fuzz::inspect(&context);
    }
});
