//! What an assembly says of its PDB, in the debug directory of its PE file.

use super::bytes::Cursor;

const CODE_VIEW: usize = 2;
const EMBEDDED_PDB: usize = 17;
/// The minor version of a CodeView entry whose PDB is portable: `PM`.
const PORTABLE: usize = 0x504D;
const DEBUG_DIRECTORY: usize = 6;
const ENTRY_BYTES: usize = 28;
const SECTION_BYTES: usize = 40;
const PE32_PLUS: usize = 0x20B;

pub struct Link<'a> {
    /// The PDB of the same build starts with this.
    pub id: Vec<u8>,
    /// Where the compiler wrote it.
    pub path: String,
    pub is_portable: bool,
    /// If it is inside the assembly: its size, and its deflated bytes.
    pub embedded: Option<(usize, &'a [u8])>,
}

/// `None` if the assembly was built without a PDB.
pub fn link(image: &[u8]) -> Option<Link<'_>> {
    let mut link: Option<Link> = None;
    let mut embedded = None;
    for entry in debug_directory(image)?.chunks_exact(ENTRY_BYTES) {
        let field = |offset, bytes| Cursor::at(entry, offset)?.number(bytes);
        let mut data = Cursor(Cursor::at(image, field(24, 4)?)?.take(field(16, 4)?)?);
        match (field(12, 4)?, data.take(4)) {
            (CODE_VIEW, Some(b"RSDS")) => {
                let guid = data.take(16)?;
                let _age = data.take(4)?;
                let stamp = &entry[4..8];
                // ReadyToRun adds an entry for its native code, beside the compiler's.
                if link.as_ref().is_none_or(|link| !link.is_portable) {
                    link = Some(Link {
                        id: [guid, stamp].concat(),
                        path: String::from_utf8_lossy(data.terminated()?).into_owned(),
                        is_portable: field(10, 2)? == PORTABLE,
                        embedded: None,
                    });
                }
            }
            (EMBEDDED_PDB, Some(b"MPDB")) => embedded = Some((data.number(4)?, data.0)),
            _ => {}
        }
    }
    Some(Link { embedded, ..link? })
}

fn debug_directory(image: &[u8]) -> Option<&[u8]> {
    let read = |offset: usize, bytes| Cursor::at(image, offset)?.number(bytes);
    let header = read(0x3C, 4)?;
    let optional_header = header + 24;
    let is_wide = read(optional_header, 2)? == PE32_PLUS;
    let directories = optional_header + if is_wide { 112 } else { 96 };
    let address = read(directories + 8 * DEBUG_DIRECTORY, 4)?;
    let size = read(directories + 8 * DEBUG_DIRECTORY + 4, 4)?;

    let sections = optional_header + read(header + 20, 2)?;
    (0..read(header + 6, 2)?).find_map(|number| {
        let section = sections + number * SECTION_BYTES;
        let within = address.checked_sub(read(section + 12, 4)?)?;
        if within >= read(section + 16, 4)? {
            return None;
        }
        Cursor::at(image, read(section + 20, 4)? + within)?.take(size)
    })
}
