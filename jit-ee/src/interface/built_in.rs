//! The descriptions of the released interfaces.

use super::description::{Description, Layout};
use crate::calls::{BUILT_IN_VERSIONS, Call};
use crate::constants::{ENUMERATIONS, FLAGS};
use crate::guid::Guid;
use crate::structs::Layouts;
use crate::{helpers, older, structs};
use std::collections::BTreeMap;

/// Each release, in the order of the columns of the table of calls.
const RELEASES: [(u32, Guid, &[&str]); BUILT_IN_VERSIONS] = [
    (
        8,
        guid(0x4bceb905, 0xd550, 0x4a5d, 0xb1eb_276fff68d183),
        helpers::NET8,
    ),
    (
        9,
        guid(0xd6218a78, 0x9a34, 0x4c6f, 0x8db5_077a06022fae),
        helpers::NET9,
    ),
    (
        10,
        guid(0x7a8cbc56, 0x9e19, 0x4321, 0x80b9_a0d2c578c945),
        helpers::NET10,
    ),
];
/// The names of the structs in [`older`] end in the last release that had them.
const LAST_OLDER: u32 = 9;

const fn guid(first: u32, second: u16, third: u16, rest: u64) -> Guid {
    Guid(first, second, third, rest.to_be_bytes())
}

pub(super) const fn guid_of(column: usize) -> Guid {
    RELEASES[column].1
}

fn named<T: Copy>(items: &[(&str, T)]) -> BTreeMap<String, T> {
    items
        .iter()
        .map(|&(name, value)| (name.to_owned(), value))
        .collect()
}

fn layouts(listed: Layouts) -> impl Iterator<Item = (String, Layout)> {
    listed.iter().map(|&(name, size, fields)| {
        let name = name.trim_end_matches(&LAST_OLDER.to_string());
        (
            name.to_owned(),
            Layout {
                size,
                fields: named(fields),
            },
        )
    })
}

pub(super) fn describe(column: usize) -> Description {
    let (major, guid, helpers) = RELEASES[column];
    let mut calls: Vec<Call> = Call::all()
        .filter(|call| call.built_in_slot(column).is_some())
        .collect();
    calls.sort_by_key(|call| call.built_in_slot(column));
    let mut structs: BTreeMap<String, Layout> = layouts(structs::LAYOUTS).collect();
    if major <= LAST_OLDER {
        structs.extend(layouts(older::LAYOUTS));
    }
    let numbers = ENUMERATIONS.iter().chain(FLAGS);
    Description {
        guid,
        major,
        calls: calls.iter().map(|call| call.variant().to_owned()).collect(),
        helpers: helpers.iter().map(|&name| name.to_owned()).collect(),
        structs,
        numbers: numbers
            .map(|&(name, items)| (name.to_owned(), named(items)))
            .collect(),
    }
}
