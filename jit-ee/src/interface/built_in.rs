//! The released interfaces.

use crate::bridge::{Allocator, Form, Linked};
use crate::calls::{BUILT_IN_VERSIONS, Call};
use crate::codec::irregular::PatchpointLayout;
use crate::description::*;
use crate::guid::Guid;
use crate::helpers;
use crate::model::{Enumeration, Kind, Row, Struct, Typed};

pub(super) const HELPERS: &str = "CorInfoHelpFunc";
pub(super) const HELPER_PREFIX: &str = "CORINFO_HELP_";

pub(super) struct Release {
    pub major: u32,
    pub guid: Guid,
    pub gc_info: u32,
    pub helpers: &'static [&'static str],
    patchpoints: PatchpointLayout,
    /// In the table of calls.
    column: usize,
}

pub(super) static RELEASES: [Release; BUILT_IN_VERSIONS] = [
    Release {
        major: 8,
        guid: guid(0x4bceb905, 0xd550, 0x4a5d, 0xb1eb_276fff68d183),
        gc_info: 3,
        helpers: helpers::NET8,
        patchpoints: PatchpointLayout::NET9,
        column: 0,
    },
    Release {
        major: 9,
        guid: guid(0xd6218a78, 0x9a34, 0x4c6f, 0x8db5_077a06022fae),
        gc_info: 3,
        helpers: helpers::NET9,
        patchpoints: PatchpointLayout::NET9,
        column: 1,
    },
    Release {
        major: 10,
        guid: guid(0x7a8cbc56, 0x9e19, 0x4321, 0x80b9_a0d2c578c945),
        gc_info: 4,
        helpers: helpers::NET10,
        patchpoints: PatchpointLayout::NET10,
        column: 2,
    },
];

const fn guid(first: u32, second: u16, third: u16, rest: u64) -> Guid {
    Guid(first, second, third, rest.to_be_bytes())
}

impl Release {
    /// In the order of their slots.
    fn calls(&self) -> Vec<Call> {
        let slot = |call: &Call| call.built_in_slot(self.column);
        let mut calls: Vec<Call> = Call::all().filter(|call| slot(call).is_some()).collect();
        calls.sort_by_key(slot);
        calls
    }

    pub(super) fn linked(&self) -> Linked {
        Linked {
            forms: self.calls().into_iter().map(Form::Same).collect(),
            root: None,
            allocator: Allocator::BUILT_IN,
            patchpoints: self.patchpoints,
        }
    }

    /// What headers would say that declared just what spmi knows of the release.
    pub(super) fn describe(&self) -> Description {
        let mut description = Description {
            guid: self.guid,
            major: Some(self.major),
            gc_info: Some(self.gc_info),
            ..Description::default()
        };
        let method = Struct::named("MethodInfo").expect("it has a spelling");
        add_struct(&mut description, method);
        for call in self.calls() {
            let row = Row::of(call);
            let parameter = |&(name, ty, _): &(&str, Typed, _)| Parameter {
                name: name.into(),
                ty: declare(&mut description, ty),
                hint: Hint::default(),
            };
            let signature = Signature {
                name: call.name().into(),
                parameters: row.parameters.iter().map(parameter).collect(),
                result: declare(&mut description, row.result),
                kind: None,
            };
            description.calls.push(signature);
        }
        for numbers in Enumeration::all() {
            let items = description.enums.entry(numbers.name().into()).or_default();
            for (names, number) in numbers.items() {
                let item = (first_spelling(&names), number);
                if !items.contains(&item) {
                    items.push(item);
                }
            }
        }
        let helpers = self.helpers.iter().map(|it| format!("{HELPER_PREFIX}{it}"));
        (description.enums).insert(HELPERS.into(), helpers.zip(0..).collect());
        description
    }
}

fn first_spelling(names: &str) -> String {
    names.split('|').next().unwrap_or_default().into()
}

fn declare(description: &mut Description, ty: Typed) -> Type {
    if let Kind::Struct(ours) = ty.kind {
        add_struct(description, ours);
    }
    ty.in_header()
}

fn add_struct(description: &mut Description, ours: Struct) {
    let mut fields = Vec::new();
    for member in ours.members() {
        let ty = declare(description, member.ty);
        let is_narrowed = ty
            .scalar_bytes()
            .is_some_and(|it| usize::from(it) > member.bytes);
        fields.push(Field {
            name: first_spelling(member.names),
            ty,
            bit_offset: 8 * member.offset,
            bits: is_narrowed.then_some(8 * member.bytes as u32),
            length: member.ty.length,
            hint: Hint::default(),
        });
    }
    let size = ours.size();
    (description.structs).insert(ours.name().into(), Layout { size, fields });
}
