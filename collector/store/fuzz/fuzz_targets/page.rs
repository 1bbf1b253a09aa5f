#![no_main]

// The input is compressed here, so that the fuzzer gets past the checksum.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut compressor = zstd::bulk::Compressor::new(-5).expect("a level");
    compressor.include_checksum(true).expect("a setting");
    if let Ok(page) =
        spmi_store::Page::decode(1, &compressor.compress(bytes).expect("any bytes compress"))
    {
        spmi_store_fuzz::inspect_page(&page);
    }
});
