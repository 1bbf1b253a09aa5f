//! An object file's DWARF, as a tree of plain entries.

use anyhow::{Context, Result};
use gimli::{AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, RelocateReader};
use jit_ee::Guid;
use object::{Object, ObjectSection, ObjectSymbol, RelocationMap};
use std::collections::BTreeMap;

/// An entry's offset in the file's one unit.
pub(crate) type Id = usize;

pub(crate) struct Entry {
    pub tag: DwTag,
    pub name: Option<String>,
    pub parent: Option<Id>,
    pub children: Vec<Id>,
    /// Constants, flags and references.
    numbers: Vec<(DwAt, i64)>,
}

pub(crate) struct Entries(pub BTreeMap<Id, Entry>);

#[derive(Debug, Default)]
struct Relocations(RelocationMap);

impl gimli::Relocate for &Relocations {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        Ok(self.0.relocate(offset as u64, value))
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        Ok(self.0.relocate(offset as u64, value as u64) as usize)
    }
}

impl Entry {
    pub(crate) fn number(&self, attribute: DwAt) -> Option<i64> {
        let found = self.numbers.iter().find(|it| it.0 == attribute);
        found.map(|it| it.1)
    }

    pub(crate) fn size(&self, attribute: DwAt) -> Option<usize> {
        self.number(attribute)?.try_into().ok()
    }

    pub(crate) fn has(&self, attribute: DwAt) -> bool {
        self.number(attribute).is_some_and(|value| value != 0)
    }

    /// `None` is void.
    pub(crate) fn ty(&self) -> Option<Id> {
        self.size(gimli::DW_AT_type)
    }
}

fn number<R: gimli::Reader<Offset = usize>>(
    value: AttributeValue<R>,
    encoding: gimli::Encoding,
) -> Option<i64> {
    match value {
        AttributeValue::Sdata(number) => Some(number),
        AttributeValue::Flag(flag) => Some(flag.into()),
        AttributeValue::UnitRef(offset) => Some(offset.0 as i64),
        AttributeValue::Encoding(encoding) => Some(encoding.0.into()),
        AttributeValue::Virtuality(virtuality) => Some(virtuality.0.into()),
        // A method's slot is an expression of one constant.
        AttributeValue::Exprloc(expression) => match expression.operations(encoding).next() {
            Ok(Some(gimli::Operation::UnsignedConstant { value })) => Some(value as i64),
            _ => None,
        },
        other => other.udata_value().map(|number| number as i64),
    }
}

impl Entries {
    pub(crate) fn read(object: &[u8]) -> Result<Entries> {
        let file = object::File::parse(object)?;
        let sections = gimli::DwarfSections::load(|id| -> Result<_> {
            let Some(section) = file.section_by_name(id.name()) else {
                return Ok(Default::default());
            };
            Ok((section.data()?, Relocations(section.relocation_map()?)))
        })?;
        let dwarf = sections.borrow(|(bytes, relocations)| {
            RelocateReader::new(EndianSlice::new(bytes, LittleEndian), relocations)
        });
        let unit = dwarf.unit(dwarf.units().next()?.context("it has no DWARF")?)?;
        let mut entries = BTreeMap::<Id, Entry>::new();
        let mut ancestors: Vec<Id> = Vec::new();
        let mut cursor = unit.entries();
        while let Some((descent, raw)) = cursor.next_dfs()? {
            let kept = ancestors.len().saturating_add_signed(descent - 1);
            ancestors.truncate(kept);
            let id = raw.offset().0;
            let mut entry = Entry {
                tag: raw.tag(),
                name: None,
                parent: ancestors.last().copied(),
                children: Vec::new(),
                numbers: Vec::new(),
            };
            let mut attributes = raw.attrs();
            while let Some(attribute) = attributes.next()? {
                if attribute.name() == gimli::DW_AT_name {
                    let name = dwarf.attr_string(&unit, attribute.value())?;
                    entry.name = Some(gimli::Reader::to_string_lossy(&name)?.into_owned());
                } else if let Some(number) = number(attribute.value(), unit.encoding()) {
                    entry.numbers.push((attribute.name(), number));
                }
            }
            if let Some(parent) = entry.parent.and_then(|parent| entries.get_mut(&parent)) {
                parent.children.push(id);
            }
            entries.insert(id, entry);
            ancestors.push(id);
        }
        Ok(Entries(entries))
    }

    pub(crate) fn children(&self, id: Id, tag: DwTag) -> impl Iterator<Item = (Id, &Entry)> {
        let children = self.0[&id].children.iter().map(|&id| (id, &self.0[&id]));
        children.filter(move |(_, child)| child.tag == tag)
    }
}

/// The value that the probe gives `spmiGuid`.
pub(crate) fn guid(object: &[u8]) -> Result<Guid> {
    let file = object::File::parse(object)?;
    let bytes = || {
        let symbol = file.symbol_by_name("spmiGuid")?;
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let bytes = section.data_range(symbol.address(), size_of::<Guid>() as u64);
        bytes.ok()??.first_chunk::<16>().copied()
    };
    let bytes = bytes().context("JITEEVersionIdentifier is not a constant")?;
    let number = u128::from_le_bytes(bytes);
    let [first, second, third] = [0, 32, 48].map(|bit| number >> bit);
    let rest = ((number >> 64) as u64).to_le_bytes();
    Ok(Guid(first as u32, second as u16, third as u16, rest))
}
