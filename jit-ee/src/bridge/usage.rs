//! How a new call uses each of its parameters: what its declaration and its hints settle.
//!
//! Where they leave room for doubt, the call is refused with what a hint would have to say.

use super::arguments::Location;
use super::place::Place;
use super::shape::{Shape, plain_item_bytes};
use crate::description::*;

/// Parts of a name that may be that of a buffer's extent.
const EXTENT_WORDS: [&str; 9] = [
    "size", "count", "num", "len", "max", "capacity", "bytes", "room", "total",
];

/// Endings of a name that is no extent, even if it follows a pointer.
const OTHER_WORDS: [&str; 10] = [
    "flags", "options", "mask", "mode", "kind", "index", "offset", "token", "level", "version",
];

#[derive(Debug)]
pub(super) struct Argument {
    pub location: Location,
    pub usage: Usage,
}

#[derive(Debug)]
pub(super) enum Usage {
    Value(Shape),
    Pointer {
        item: Shape,
        extent: Extent,
        flow: Flow,
    },
    /// A place for a pointer to items that the runtime owns. They are counted after the call.
    Returned {
        item_bytes: usize,
        extent: Extent,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flow {
    In,
    Out,
    InOut,
    /// One struct, of which only watching the runtime tells which fields it writes.
    Watched,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    Fixed(usize),
    /// In the bytes of an argument.
    In(Location, Place),
    /// In the memory that an argument points to.
    Behind(Location, Place),
}

pub(super) struct Declared<'a> {
    pub signature: &'a Signature,
    pub locations: &'a [Location],
    pub description: &'a Description,
}

impl Declared<'_> {
    pub(super) fn argument(&self, index: usize) -> Result<Argument, String> {
        let name = &self.signature.parameters[index].name;
        Ok(Argument {
            location: self.locations[index],
            usage: self
                .usage(index)
                .map_err(|why| format!("`{name}`: {why}"))?,
        })
    }

    fn usage(&self, index: usize) -> Result<Usage, String> {
        let Parameter { ty, hint, .. } = &self.signature.parameters[index];
        let Some(pointee) = ty.pointee() else {
            return Shape::of(ty, self.description).map(Usage::Value);
        };
        if ty.base == Base::Function {
            return Err("a callback cannot be recorded".into());
        }
        if hint.direction == Some(Direction::Address) {
            return Ok(Usage::Value(Shape::address()));
        }
        let Some(count) = &hint.count else {
            return self.uncounted(index, &pointee);
        };
        let extent = self.extent(count)?;
        if let Some(item) = pointee.pointee().filter(|_| self.is_filled_in(count)) {
            let item_bytes = plain_item_bytes(&item, self.description);
            let item_bytes = item_bytes.ok_or("its items hold pointers")?;
            return Ok(Usage::Returned { item_bytes, extent });
        }
        let item = match pointee.is_void() {
            true => Type::of(Base::Integer(1)),
            false => pointee,
        };
        let flow = self.stated_flow(index);
        let flow = match count {
            Count::Fixed(1) => flow.map_or_else(|| self.usual_flow(index, &item), Ok)?,
            _ => flow.ok_or("give it a direction")?,
        };
        let item = Shape::of(&item, self.description)?;
        Ok(Usage::Pointer { item, extent, flow })
    }

    /// A pointer without a count leads to one value, unless anything suggests an array.
    fn uncounted(&self, index: usize, pointee: &Type) -> Result<Usage, String> {
        let ty = &self.signature.parameters[index].ty;
        let is_buffer = pointee.pointers == 0
            && matches!(pointee.base, Base::Char | Base::Integer(1 | 2))
            && !ty.is_text();
        let advice = "give it a count, which may be 1, and a direction";
        if let Some(other) = self.possible_extent(index) {
            return Err(format!("`{other}` may be its extent; {advice}"));
        }
        if is_buffer {
            return Err(format!("it is a buffer of unknown extent; {advice}"));
        }
        if pointee.is_void() || ty.is_text() {
            return Shape::of(ty, self.description).map(Usage::Value);
        }
        let flow = self.stated_flow(index);
        Ok(Usage::Pointer {
            item: Shape::of(pointee, self.description)?,
            extent: Extent::Fixed(1),
            flow: flow.map_or_else(|| self.usual_flow(index, pointee), Ok)?,
        })
    }

    /// The name of a number that may count what a parameter points to.
    fn possible_extent(&self, index: usize) -> Option<&str> {
        let parameters = &self.signature.parameters;
        if self.counts_another(&parameters[index].name) {
            return None;
        }
        let may_count = |&(position, other): &(usize, &Parameter)| {
            let number = other.ty.pointee().unwrap_or(other.ty.clone());
            let follows =
                position == index + 1 && other.ty.is_integer() && !names_other(&other.name);
            let is_free = position != index && !self.counts_another(&other.name);
            number.is_integer() && is_free && (follows || names_extent(&other.name))
        };
        let (_, other) = parameters.iter().enumerate().find(may_count)?;
        // Numbers that the runtime hands out side by side do not count each other.
        let is_number = |it: &Parameter| it.ty.pointee().is_some_and(|to| to.is_integer());
        let are_results = is_number(&parameters[index]) && is_number(other);
        (!are_results || !names_extent(&parameters[index].name)).then_some(&other.name)
    }

    /// Whether a hint names this parameter, or a field of it, as a count.
    fn counts_another(&self, name: &str) -> bool {
        self.signature.parameters.iter().any(|other| {
            matches!(&other.hint.count, Some(Count::Named(path)) if path.split('.').next() == Some(name))
        })
    }

    /// Whether a count is one that the runtime writes.
    fn is_filled_in(&self, count: &Count) -> bool {
        let Count::Named(name) = count else {
            return false;
        };
        let mut parameters = self.signature.parameters.iter();
        parameters.any(|it| it.name == *name && it.hint.direction == Some(Direction::Out))
    }

    fn stated_flow(&self, index: usize) -> Option<Flow> {
        let Parameter { ty, hint, .. } = &self.signature.parameters[index];
        let only_tells = matches!(
            self.signature.kind,
            Some(CallKind::Notice | CallKind::Output)
        );
        match hint.direction {
            Some(Direction::Out) => Some(Flow::Out),
            Some(Direction::InOut) => Some(Flow::InOut),
            Some(_) => Some(Flow::In),
            None => (only_tells || ty.is_const && ty.pointers == 1).then_some(Flow::In),
        }
    }

    /// For one value. A scalar that the runtime only read would be passed by value.
    fn usual_flow(&self, index: usize, item: &Type) -> Result<Flow, String> {
        let is_count = self.counts_another(&self.signature.parameters[index].name);
        match item.struct_name() {
            _ if is_count => Ok(Flow::InOut),
            None => Ok(Flow::Out),
            Some(_) if Shape::of(item, self.description)?.is_plain() => Ok(Flow::Watched),
            Some(name) => Err(format!("{name} holds pointers; give it a direction")),
        }
    }

    fn extent(&self, count: &Count) -> Result<Extent, String> {
        let path = match count {
            Count::Fixed(count) => return Ok(Extent::Fixed(*count as usize)),
            Count::Named(path) => path,
        };
        let (name, field) = path.split_once('.').unzip();
        let located = || {
            let mut parameters = self.signature.parameters.iter().zip(self.locations);
            let (parameter, &location) = parameters.find(|it| it.0.name == name.unwrap_or(path))?;
            let holder = parameter.ty.pointee().unwrap_or(parameter.ty.clone());
            let number = match field {
                Some(field) => self.description.field(holder.struct_name()?, field)?,
                None => Field {
                    ty: holder,
                    ..Field::default()
                },
            };
            let place = Place::of(&number).filter(|_| number.ty.is_integer())?;
            Some(match parameter.ty.pointers {
                0 => Extent::In(location, place),
                _ => Extent::Behind(location, place),
            })
        };
        located().ok_or_else(|| format!("its count `{path}` is no integer of this call"))
    }
}

fn names_extent(name: &str) -> bool {
    let lower = name.to_lowercase();
    // As in `n`, `cVars`, `cbSig` and `pcItems`.
    let prefix = name.split(char::is_uppercase).next().unwrap_or_default();
    let is_hungarian = ["n", "c", "cb", "cch", "pc", "pcb", "pn"].contains(&prefix);
    is_hungarian || EXTENT_WORDS.iter().any(|word| lower.contains(word))
}

fn names_other(name: &str) -> bool {
    let lower = name.to_lowercase();
    OTHER_WORDS.iter().any(|word| lower.ends_with(word))
}
