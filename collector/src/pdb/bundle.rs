//! Taking one assembly out of a single-file app, which is a host, the files, and then their manifest.

use super::bytes::Cursor;
use jit_host::BUNDLE_SIGNATURE;
use std::io::Read;

/// That of .NET 6 and later.
const FORMAT: usize = 6;
/// Where the two JSON files lie, and the flags.
const LOCATIONS_BYTES: usize = 40;

/// Its length comes first, in groups of seven bits.
fn text<'a>(manifest: &mut Cursor<'a>) -> Option<&'a [u8]> {
    let length = match manifest.number(1)? {
        short @ ..0x80 => short,
        low => low & 0x7F | manifest.number(1)? << 7,
    };
    manifest.take(length)
}

pub fn file(app: &[u8], name: &str) -> Option<Vec<u8>> {
    let signature = app.array_windows().position(|it| *it == BUNDLE_SIGNATURE)?;
    let start = Cursor::at(app, signature.checked_sub(8)?)?.number(8)?;
    let manifest = &mut Cursor::at(app, start)?;
    if manifest.number(4)? != FORMAT {
        return None;
    }
    let _minor = manifest.number(4)?;
    let count = manifest.number(4)?;
    let _id = text(manifest)?;
    manifest.take(LOCATIONS_BYTES)?;
    for _ in 0..count {
        let offset = manifest.number(8)?;
        let size = manifest.number(8)?;
        let deflated_size = manifest.number(8)?;
        let _kind = manifest.number(1)?;
        if !text(manifest)?.eq_ignore_ascii_case(name.as_bytes()) {
            continue;
        }
        let mut stored = Cursor::at(app, offset)?;
        if deflated_size == 0 {
            return Some(stored.take(size)?.to_vec());
        }
        let mut bytes = Vec::new();
        let inflater = flate2::read::DeflateDecoder::new(stored.take(deflated_size)?);
        inflater.take(size as u64).read_to_end(&mut bytes).ok()?;
        return Some(bytes);
    }
    None
}
