//! A method's profile as plain data.

use super::wire::{Kind, Put, Reader, looks_like_address};
use crate::constants::{PgoKind, PgoSource};
use crate::structs::PgoSchema;
use serde::{Deserialize, Serialize};

/// What `getPgoInstrumentationResults` offered for one method.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub source: PgoSource,
    pub items: Vec<ProfileItem>,
}

/// One schema entry with its data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProfileItem {
    pub kind: PgoKind,
    pub il_offset: i32,
    /// For an edge, the IL offset of its target.
    pub other: i32,
    /// Counts, handles or values, widened to 64 bits.
    pub values: Vec<u64>,
}

impl ProfileItem {
    /// The schema entry, without an offset.
    pub fn schema(&self) -> PgoSchema {
        let count = self.values.len() as i32;
        PgoSchema {
            offset: 0,
            kind: self.kind,
            il_offset: self.il_offset,
            count,
            other: self.other,
        }
    }
}

/// Gives each item its offset as the runtime does, from `start` on. Returns the end of the last.
pub fn lay_out(schema: &mut [PgoSchema], start: usize) -> usize {
    schema.iter_mut().fold(start, |end, item| {
        item.offset = end.next_multiple_of(item.kind.alignment());
        item.offset + item.kind.element_size() * item.count.max(0) as usize
    })
}

pub(crate) fn put_item(
    out: &mut Vec<u8>,
    kind: PgoKind,
    il_offset: i32,
    other: i32,
    values: impl ExactSizeIterator<Item = u64>,
) {
    out.put_number(kind.0.into());
    out.put_signed(il_offset.into());
    out.put_signed(other.into());
    out.put_number(values.len() as u64);
    for value in values {
        match looks_like_address(value) {
            true if kind.holds_classes() => out.put_handle(Kind::Class, value),
            true if kind.holds_methods() => out.put_handle(Kind::Method, value),
            _ => out.put_number(value),
        }
    }
}

pub fn read_items(reader: &mut Reader) -> Vec<ProfileItem> {
    let read_item = |reader: &mut Reader| ProfileItem {
        kind: PgoKind(reader.word() as u32),
        il_offset: reader.signed() as i32,
        other: reader.signed() as i32,
        values: (0..reader.length()).map(|_| reader.word()).collect(),
    };
    (0..reader.length()).map(|_| read_item(reader)).collect()
}
