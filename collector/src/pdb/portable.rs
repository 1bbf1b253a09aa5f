//! The documents and sequence points of a portable PDB (dotnet/runtime, `PortablePdb-Metadata.md`).
//!
//! It is ECMA-335 metadata whose first two tables are the two that are needed here.

use super::bytes::Cursor;
use spmi_store::sources::{Document, SequencePoint};
use std::ops::Range;

const DOCUMENT_TABLE: u32 = 0x30;
const METHOD_TABLE: u32 = 0x31;
const ID_BYTES: usize = 20;
const WIDE_GUID_HEAP: usize = 2;
const WIDE_BLOB_HEAP: usize = 4;

pub struct Pdb {
    bytes: Vec<u8>,
    id: usize,
    blobs: Range<usize>,
    documents: Table,
    methods: Table,
    /// The sizes of an index into each.
    blob_index: usize,
    guid_index: usize,
    document_index: usize,
}

struct Table {
    start: usize,
    rows: usize,
    row_bytes: usize,
}

fn stream(bytes: &[u8], wanted: &str) -> Option<Range<usize>> {
    let mut root = Cursor(bytes.strip_prefix(b"BSJB")?);
    let _versions = root.take(8)?;
    let text_bytes = root.number(4)?;
    let _text_and_flags = root.take(text_bytes + 2)?;
    for _ in 0..root.number(2)? {
        let start = root.number(4)?;
        let end = start + root.number(4)?;
        let name = root.terminated()?;
        let _padding = root.take(3 - name.len() % 4)?;
        if name == wanted.as_bytes() {
            return (end <= bytes.len()).then_some(start..end);
        }
    }
    None
}

impl Pdb {
    /// `None` if the bytes are not a portable PDB.
    pub fn parse(bytes: Vec<u8>) -> Option<Pdb> {
        let mut header = Cursor::at(&bytes, stream(&bytes, "#~")?.start + 6)?;
        let heap_sizes = header.number(1)?;
        let _reserved = header.take(1)?;
        let present = header.number(8)?;
        let _sorted = header.take(8)?;
        if present.trailing_zeros() < DOCUMENT_TABLE {
            return None;
        }
        let mut rows = [0; u64::BITS as usize];
        for (table, count) in rows.iter_mut().enumerate() {
            if present >> table & 1 == 1 {
                *count = header.number(4)?;
            }
        }
        let index_bytes = |is_wide: bool| if is_wide { 4 } else { 2 };
        let blob_index = index_bytes(heap_sizes & WIDE_BLOB_HEAP != 0);
        let guid_index = index_bytes(heap_sizes & WIDE_GUID_HEAP != 0);
        let documents = Table {
            start: bytes.len() - header.0.len(),
            rows: rows[DOCUMENT_TABLE as usize],
            row_bytes: 2 * blob_index + 2 * guid_index,
        };
        let document_index = index_bytes(documents.rows > usize::from(u16::MAX));
        Some(Pdb {
            id: stream(&bytes, "#Pdb")?.start,
            blobs: stream(&bytes, "#Blob")?,
            methods: Table {
                start: documents.start + documents.rows * documents.row_bytes,
                rows: rows[METHOD_TABLE as usize],
                row_bytes: document_index + blob_index,
            },
            documents,
            blob_index,
            guid_index,
            document_index,
            bytes,
        })
    }

    pub fn id(&self) -> Option<&[u8]> {
        Cursor::at(&self.bytes, self.id)?.take(ID_BYTES)
    }

    /// Rows count from 1.
    fn row(&self, table: &Table, number: u32) -> Option<Cursor<'_>> {
        let index = (number as usize)
            .checked_sub(1)
            .filter(|&index| index < table.rows)?;
        Cursor::at(&self.bytes, table.start + index * table.row_bytes)
    }

    fn blob(&self, index: usize) -> Option<Cursor<'_>> {
        let mut heap = Cursor::at(&self.bytes[self.blobs.clone()], index)?;
        let length = heap.unsigned()?;
        heap.take(length as usize).map(Cursor)
    }

    pub fn document(&self, number: u32) -> Option<Document> {
        let mut row = self.row(&self.documents, number)?;
        let mut name = self.blob(row.number(self.blob_index)?)?;
        let _algorithm = row.take(self.guid_index)?;
        let checksum = self.blob(row.number(self.blob_index)?)?;

        let separator = name.take(1)?;
        let mut parts = Vec::new();
        while let Some(part) = name.unsigned() {
            parts.push(self.blob(part as usize)?.0);
        }
        let path = parts.join(separator.strip_suffix(&[0]).unwrap_or(separator));
        Some(Document {
            path: String::from_utf8_lossy(&path).into_owned(),
            checksum: checksum.0.to_vec(),
        })
    }

    /// Those that are not hidden. Each names its document by its row in this PDB.
    pub fn sequence_points(&self, method_token: u32) -> Option<Vec<SequencePoint>> {
        let mut row = self.row(&self.methods, method_token & 0x00FF_FFFF)?;
        let only_document = row.number(self.document_index)? as u32;
        let mut records = self.blob(row.number(self.blob_index)?)?;
        let _local_signature = records.unsigned()?;
        let mut document = match only_document {
            0 => records.unsigned()?,
            only => only,
        };
        let mut points: Vec<SequencePoint> = Vec::new();
        let mut last_offset: Option<u32> = None;
        while let Some(advance) = records.unsigned() {
            if advance == 0 && last_offset.is_some() {
                document = records.unsigned()?;
                continue;
            }
            let il_offset = last_offset.unwrap_or(0).checked_add(advance)?;
            last_offset = Some(il_offset);
            // Columns are not kept, so it does not matter here that some are signed.
            let extent = [records.unsigned()?, records.unsigned()?];
            let is_hidden = extent == [0, 0];
            if is_hidden {
                continue;
            }
            let line = match points.last() {
                Some(last) => last.line.checked_add_signed(records.signed()?)?,
                None => records.unsigned()?,
            };
            let _column = records.unsigned()?;
            points.push(SequencePoint {
                il_offset,
                document,
                line,
            });
        }
        Some(points)
    }
}
