//! Matching a call of an interface with a row of the table.

use super::mapping::{self, Mapping};
use super::numbers::Renumbering;
use super::place::Place;
use super::shape::Shape;
use crate::calls::{Call, Class};
use crate::codec::irregular::PatchpointLayout;
use crate::description::{Base, Description, Signature};
use crate::model::{Extent, Kind, Row, Struct, Typed};
use crate::word::ARGUMENTS;

/// Calls that a session makes itself in the course of another, so they cannot gain a parameter.
const ASKED_BY_SESSIONS: [Call; 9] = [
    Call::setMethodAttribs,
    Call::getRelocTypeHint,
    Call::isValueClass,
    Call::getClassSize,
    Call::getHeapClassSize,
    Call::getClassGClayout,
    Call::runWithErrorTrap,
    Call::runWithSPMIErrorTrap,
    Call::allocMem,
];

/// What differs between a call and its row.
#[derive(Debug)]
pub struct Adapter {
    pub call: Call,
    /// By the index of the argument.
    pub(super) arguments: Vec<(usize, Passing)>,
    pub(super) result: Option<Renumbering>,
}

#[derive(Debug)]
pub(super) enum Passing {
    Number(Renumbering),
    /// A pointer to a 32-bit number that the runtime writes.
    WrittenNumber(Renumbering),
    Structs {
        mapping: Mapping,
        extent: Extent,
        is_written: bool,
    },
    /// A value after the row's last parameter.
    Added(Shape),
    /// A value of ours, in a word that the call does not use.
    Given(u64),
}

pub(super) enum Misfit {
    /// The row is no help, but the call may still be recorded as a new one.
    Differs,
    Unsupported(String),
}

impl Adapter {
    pub(super) fn new(
        call: Call,
        signature: &Signature,
        description: &Description,
    ) -> Result<Adapter, Misfit> {
        let row = Row::of(call);
        let split = signature.parameters.split_at_checked(row.parameters.len());
        let (known, added) = split.ok_or(Misfit::Differs)?;
        let mut pairs = row.parameters.iter().zip(known);
        let may_grow = !ASKED_BY_SESSIONS.contains(&call);
        if !row.result.fits(&signature.result)
            || !pairs.all(|(ours, theirs)| ours.1.fits(&theirs.ty))
            || signature.parameters.len() > ARGUMENTS
            || !added.is_empty() && !may_grow
        {
            return Err(Misfit::Differs);
        }
        let mut adapter = Adapter {
            call,
            arguments: Vec::new(),
            result: renumbering(row.result, description),
        };
        for (index, &(_, ty, extent)) in row.parameters.iter().enumerate() {
            let passing = passing(call, ty, extent, description)?;
            adapter.arguments.extend(passing.map(|it| (index, it)));
        }
        for (index, parameter) in (known.len()..).zip(added) {
            let ty = &parameter.ty;
            let is_word = ty.pointers == 0 && !matches!(ty.base, Base::Float(_) | Base::Struct(_));
            let shape = Shape::of(ty, description).ok().filter(|_| is_word);
            let passing = Passing::Added(shape.ok_or(Misfit::Differs)?);
            adapter.arguments.push((index, passing));
        }
        adapter.add_sizes(description)?;
        Ok(adapter)
    }

    /// Two calls depend on the size of a struct.
    fn add_sizes(&mut self, description: &Description) -> Result<(), Misfit> {
        match (self.call, self.arguments.first()) {
            (Call::getJitFlags, Some((_, Passing::Structs { mapping, .. }))) => {
                let sizes = Renumbering::swap(mapping.their_bytes as u64, mapping.our_bytes as u64);
                self.arguments.push((1, Passing::Number(sizes.clone())));
                self.result = Some(sizes);
            }
            (Call::getOSRInfo_11, _) => {
                let layout = patchpoint_layout(description).ok_or(Misfit::Differs)?;
                let given = layout.as_arguments();
                (self.arguments).extend(given.map(|(index, it)| (index, Passing::Given(it))));
            }
            (Call::getOSRInfo | Call::setPatchpointInfo, _) => {
                patchpoint_layout(description).ok_or(Misfit::Differs)?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn changes_nothing(&self) -> bool {
        self.arguments.is_empty() && self.result.is_none()
    }

    /// Whether every struct is laid out as ours, whatever the numbers in it.
    pub(crate) fn has_our_layouts(&self) -> bool {
        self.arguments.iter().all(|(_, passing)| match passing {
            Passing::Structs { mapping, .. } => mapping.has_our_layout(),
            Passing::Added(_) | Passing::Given(_) => false,
            Passing::Number(_) | Passing::WrittenNumber(_) => true,
        })
    }

    /// Whether the JIT's question has a part that spmi does not know. Nothing can be lent to it.
    pub fn has_unknown_inputs(&self) -> bool {
        self.arguments.iter().any(|(_, passing)| match passing {
            Passing::Structs { mapping, .. } => !mapping.unknown_inputs.leaves.is_empty(),
            Passing::Added(_) => true,
            _ => false,
        })
    }

    /// Whether spmi can fill in all that the runtime may read.
    pub fn can_be_asked(&self) -> bool {
        let passes_unknown = self.arguments.iter().any(|(_, passing)| match passing {
            Passing::Structs {
                mapping,
                is_written,
                ..
            } => !is_written && mapping.has_unknown_fields() || mapping.points_to_unknown_fields(),
            _ => false,
        });
        !passes_unknown && !self.has_unknown_inputs()
    }
}

fn renumbering(ty: Typed, description: &Description) -> Option<Renumbering> {
    match ty.kind {
        Kind::Numbers(numbers) => Renumbering::of(numbers, description),
        _ => None,
    }
}

fn passing(
    call: Call,
    ty: Typed,
    extent: Extent,
    description: &Description,
) -> Result<Option<Passing>, Misfit> {
    let Kind::Struct(ours) = ty.kind else {
        let numbers = renumbering(ty, description);
        return Ok(match ty.pointers {
            0 => numbers.map(Passing::Number),
            _ => numbers.map(Passing::WrittenNumber),
        });
    };
    // These are read where they lie, through the interface's own layout.
    if matches!(ours.name(), "AllocMemArgs" | "PatchpointInfo") {
        return Ok(None);
    }
    if !ours.is_read() {
        let is_same = mapping::has_our_places(ours, description);
        return is_same.then_some(None).ok_or(Misfit::Differs);
    }
    let Some(mapping) = Mapping::of(ours, description).map_err(Misfit::Unsupported)? else {
        return Ok(None);
    };
    if is_profile_schema(ours) {
        let name = ours.name();
        let why = format!("{name} or its kinds have changed, which needs a newer spmi");
        return Err(Misfit::Unsupported(why));
    }
    Ok(Some(Passing::Structs {
        mapping,
        extent,
        is_written: ty.is_mutable && call.class() != Class::Output,
    }))
}

/// The layout of a profile's data follows from the numbers in its schema.
fn is_profile_schema(ours: Struct) -> bool {
    ours.name().ends_with("PgoInstrumentationSchema")
}

pub(super) fn patchpoint_layout(description: &Description) -> Option<PatchpointLayout> {
    let fixed_bytes = description.structs.get("PatchpointInfo")?.size;
    let count = Place::of(&description.field("PatchpointInfo", "m_numberOfLocals")?)?;
    let is_inside = count.start / 8 + 4 <= fixed_bytes;
    (count.bits == 32 && is_inside).then_some(PatchpointLayout {
        fixed_bytes,
        count_offset: count.start / 8,
    })
}
