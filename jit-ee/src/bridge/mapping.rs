//! Converting between an interface's struct and spmi's, by the names of the fields.

use super::numbers::Renumbering;
use super::place::{Place, Scratch};
use super::shape::{self, Leaf, Shape};
use crate::description::{Base, Description, Field, Type};
use crate::model::{Kind, Member, Struct};
use std::ops::Range;

#[derive(Debug)]
pub(crate) struct Mapping {
    pub their_bytes: usize,
    pub our_bytes: usize,
    steps: Vec<Step>,
    /// The fields that spmi does not know, and that the JIT fills in.
    pub unknown_inputs: Shape,
    /// The other fields that spmi does not know.
    pub unknown: Shape,
    /// Of the field `args`, which a method has.
    pub signature_offset: usize,
    /// The byte from which on only the runtime writes.
    outputs_start: usize,
    /// Whether each field of ours is one of theirs.
    is_whole: bool,
}

#[derive(Debug)]
struct Step {
    theirs: Place,
    ours: Place,
    conversion: Conversion,
    /// The byte of ours that holds a `needsRuntimeLookup`, and the value that makes the field valid.
    valid_when: Option<(usize, bool)>,
}

#[derive(Debug)]
enum Conversion {
    Copy,
    Renumber(Renumbering),
    /// A pointer to a struct that the runtime only reads.
    Pointee(Box<Mapping>),
}

/// Collects the steps of a struct and of the structs in it.
struct Builder<'a> {
    description: &'a Description,
    steps: Vec<Step>,
    /// The bits of theirs that the steps convert.
    covered: Vec<Range<usize>>,
    /// The fields that spmi does not know of a union's member. Another member may cover their bits.
    unknown_in_unions: Vec<Leaf>,
    is_whole: bool,
    inputs_end: usize,
}

/// Where a struct lies in the outermost one.
#[derive(Clone, Copy, Default)]
struct Origin {
    their_bit: usize,
    our_byte: usize,
    valid_when: Option<(usize, bool)>,
}

impl Builder<'_> {
    fn members(&mut self, ours: Struct, origin: Origin) -> Result<(), String> {
        for member in ours.members() {
            let mut names = member.names.split('|');
            let found = names.find_map(|name| self.description.field(ours.name(), name));
            let Some(field) = found else {
                self.is_whole = false;
                continue;
            };
            let lengths = [field.length, member.ty.length].map(|length| length.unwrap_or(1));
            self.is_whole &= lengths[0] == lengths[1];
            for index in 0..lengths[0].min(lengths[1]) {
                self.element(&member, &field, index, origin)?;
            }
            let is_outermost = origin.their_bit == 0 && origin.our_byte == 0;
            if member.is_input && is_outermost {
                let end = self.covered.last().map_or(0, |range| range.end);
                self.inputs_end = self.inputs_end.max(end);
            }
        }
        Ok(())
    }

    fn element(
        &mut self,
        member: &Member,
        field: &Field,
        index: usize,
        origin: Origin,
    ) -> Result<(), String> {
        let our_byte = origin.our_byte + member.offset + index * member.bytes;
        let valid_when = member.valid_when.map(|value| (origin.our_byte, value));
        let valid_when = valid_when.or(origin.valid_when);
        if let (Kind::Struct(inner), 0) = (member.ty.kind, member.ty.pointers) {
            if field.ty.struct_name() != Some(inner.name()) {
                self.is_whole = false;
                return Ok(());
            }
            let bytes = self.description.structs[inner.name()].size;
            let inner_origin = Origin {
                their_bit: origin.their_bit + field.bit_offset + 8 * index * bytes,
                our_byte,
                valid_when,
            };
            let first_step = self.covered.len();
            self.members(inner, inner_origin)?;
            if member.valid_when.is_some() {
                self.find_unknown_in_union(&field.ty, inner_origin.their_bit, first_step)?;
            }
            return Ok(());
        }
        let ours = Place::bytes(our_byte, member.bytes);
        let theirs = Place::of(field).filter(|&theirs| holds(member, field, theirs));
        let Some(theirs) = theirs else {
            self.is_whole = false;
            return Ok(());
        };
        let theirs = theirs.after(origin.their_bit + index * theirs.bits as usize);
        let conversion = self.conversion(member)?;
        self.covered.push(theirs.range());
        self.steps.push(Step {
            theirs,
            ours,
            conversion,
            valid_when,
        });
        Ok(())
    }

    /// For a member of a union, which lies at the bit `start` and has the steps from `first_step` on.
    fn find_unknown_in_union(
        &mut self,
        ty: &Type,
        start: usize,
        first_step: usize,
    ) -> Result<(), String> {
        let (_, mut leaves) = shape::all_leaves(ty, self.description)?;
        for leaf in &mut leaves {
            leaf.place = leaf.place.after(start);
        }
        let unknown = shape::uncovered(leaves, self.covered[first_step..].to_vec())?;
        if !unknown.iter().all(Leaf::is_plain) {
            return Err(format!("{ty} is in a union, and has gained a pointer"));
        }
        self.unknown_in_unions.extend(unknown);
        Ok(())
    }

    fn conversion(&self, member: &Member) -> Result<Conversion, String> {
        let converted = match member.ty.kind {
            Kind::Numbers(numbers) => {
                Renumbering::of(numbers, self.description).map(Conversion::Renumber)
            }
            Kind::Struct(pointee) => Mapping::of(pointee, self.description)?
                .map(|mapping| Conversion::Pointee(Box::new(mapping))),
            _ => None,
        };
        Ok(converted.unwrap_or(Conversion::Copy))
    }
}

/// Whether a field of ours can hold every value of theirs.
fn holds(member: &Member, field: &Field, theirs: Place) -> bool {
    match member.ty.kind {
        _ if member.ty.pointers > 0 => member.ty.fits(&field.ty),
        Kind::Address | Kind::Handle(_) => theirs.bits == 64,
        _ if field.ty.pointers > 0 || matches!(field.ty.base, Base::Float(_)) => false,
        Kind::Bool => field.ty.base == Base::Bool,
        Kind::Numbers(_) if matches!(field.ty.base, Base::Enum(..)) => true,
        _ => theirs.bits as usize <= 8 * member.bytes,
    }
}

impl Mapping {
    /// `None` if the struct can be used as it is.
    pub(crate) fn of(ours: Struct, description: &Description) -> Result<Option<Mapping>, String> {
        let ty = Type::of(Base::Struct(ours.name().into()));
        let (their_bytes, leaves) = shape::all_leaves(&ty, description)?;
        let mut builder = Builder {
            description,
            steps: Vec::new(),
            covered: Vec::new(),
            unknown_in_unions: Vec::new(),
            is_whole: true,
            inputs_end: 0,
        };
        builder.members(ours, Origin::default())?;
        // In a struct that goes both ways, the JIT's fields come first.
        let starts = builder.covered.iter().map(|range| range.start);
        let first_output = starts.filter(|&bit| bit >= builder.inputs_end).min();
        let outputs_start = match builder.inputs_end {
            0 => 0,
            _ => first_output.unwrap_or(8 * their_bytes) / 8,
        };
        let in_unions = builder.unknown_in_unions;
        (builder.covered).extend(in_unions.iter().map(|leaf| leaf.place.range()));
        let (inputs, others): (Vec<Leaf>, _) = shape::uncovered(leaves, builder.covered)?
            .into_iter()
            .chain(in_unions)
            .partition(|leaf| leaf.place.start < 8 * outputs_start);
        let shape = |leaves| Shape {
            bytes: their_bytes,
            leaves,
        };
        let mapping = Mapping {
            their_bytes,
            our_bytes: ours.size(),
            steps: builder.steps,
            unknown_inputs: shape(inputs),
            unknown: shape(others),
            signature_offset: (description.field(ours.name(), "args"))
                .map_or(0, |it| it.bit_offset / 8),
            outputs_start,
            is_whole: builder.is_whole,
        };
        let is_same = mapping.has_our_layout() && !mapping.renumbers();
        Ok((!is_same).then_some(mapping))
    }

    /// Whether it has the fields of ours in the same places, and no others.
    pub(crate) fn has_our_layout(&self) -> bool {
        let is_in_place = |step: &Step| match &step.conversion {
            Conversion::Pointee(pointee) if !pointee.has_our_layout() => false,
            _ => step.theirs == step.ours,
        };
        self.is_whole
            && self.their_bytes == self.our_bytes
            && !self.has_unknown_fields()
            && self.steps.iter().all(is_in_place)
    }

    fn renumbers(&self) -> bool {
        (self.steps.iter()).any(|step| !matches!(step.conversion, Conversion::Copy))
    }

    pub(crate) fn has_unknown_fields(&self) -> bool {
        !self.unknown.leaves.is_empty() || !self.unknown_inputs.leaves.is_empty()
    }

    /// Whether it points to a struct that has fields that spmi does not know.
    pub(crate) fn points_to_unknown_fields(&self) -> bool {
        self.steps.iter().any(
            |step| matches!(&step.conversion, Conversion::Pointee(it) if it.has_unknown_fields()),
        )
    }

    /// # Safety
    /// `ours` is our struct.
    unsafe fn valid_steps(&self, ours: *const u8) -> impl Iterator<Item = &Step> {
        // SAFETY: the byte is in our struct. It is read anew for each step, as an earlier one sets it.
        let holds = move |(byte, value)| unsafe { (*ours.add(byte) != 0) == value };
        (self.steps.iter()).filter(move |step| step.valid_when.is_none_or(holds))
    }

    /// Without `scratch`, a pointer to another struct stays as it is.
    ///
    /// # Safety
    /// The pointers lead to their struct and to ours. A pointer to a struct in theirs is valid.
    pub(crate) unsafe fn to_ours(
        &self,
        theirs: *const u8,
        ours: *mut u8,
        mut scratch: Option<&mut Scratch>,
    ) {
        // SAFETY: every place lies in its struct, and a copy has the size of its struct.
        unsafe {
            for step in self.valid_steps(ours) {
                let value = step.theirs.read(theirs);
                let value = match (&step.conversion, scratch.as_deref_mut()) {
                    (Conversion::Renumber(numbers), _) => numbers.to_ours(value),
                    (Conversion::Pointee(_), None) => continue,
                    (Conversion::Pointee(pointee), Some(scratch)) if value != 0 => {
                        let copy = scratch.allocate(pointee.our_bytes);
                        pointee.to_ours(value as *const u8, copy, Some(scratch));
                        copy as u64
                    }
                    _ => value,
                };
                step.ours.write(ours, value);
            }
        }
    }

    /// # Safety
    /// As for [`Mapping::to_ours`], with the two exchanged.
    pub(crate) unsafe fn to_theirs(
        &self,
        ours: *const u8,
        theirs: *mut u8,
        mut scratch: Option<&mut Scratch>,
    ) {
        // SAFETY: every place lies in its struct, and a copy has the size of its struct.
        unsafe {
            for step in self.valid_steps(ours) {
                let value = step.ours.read(ours);
                let value = match (&step.conversion, scratch.as_deref_mut()) {
                    (Conversion::Renumber(numbers), _) => numbers.to_theirs(value),
                    (Conversion::Pointee(_), None) => continue,
                    (Conversion::Pointee(pointee), Some(scratch)) if value != 0 => {
                        let copy = scratch.allocate(pointee.their_bytes);
                        pointee.to_theirs(value as *const u8, copy, Some(scratch));
                        copy as u64
                    }
                    _ => value,
                };
                step.theirs.write(theirs, value);
            }
        }
    }

    /// Zeroes what the runtime is about to fill in.
    ///
    /// # Safety
    /// `theirs` is their struct.
    pub(crate) unsafe fn clear_outputs(&self, theirs: *mut u8) {
        let length = self.their_bytes - self.outputs_start;
        // SAFETY: these are the last bytes of the struct.
        unsafe { theirs.add(self.outputs_start).write_bytes(0, length) }
    }
}

/// Whether a struct that spmi only stores has its numbers where ours has them.
pub(crate) fn has_our_places(ours: Struct, description: &Description) -> bool {
    fn our_places(ours: Struct, start: usize, places: &mut Vec<Place>) {
        for member in ours.members() {
            for index in 0..member.ty.length.unwrap_or(1) {
                let offset = start + member.offset + index * member.bytes;
                match member.ty.kind {
                    Kind::Struct(inner) => our_places(inner, offset, places),
                    _ => places.push(Place::bytes(offset, member.bytes)),
                }
            }
        }
    }
    let mut places = Vec::new();
    our_places(ours, 0, &mut places);
    let theirs = Shape::of(&Type::of(Base::Struct(ours.name().into())), description);
    theirs.is_ok_and(|theirs| {
        let their_places = theirs.leaves.iter().map(|leaf| leaf.place);
        theirs.bytes == ours.size() && theirs.is_plain() && their_places.eq(places)
    })
}
