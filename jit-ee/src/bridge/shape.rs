//! Recording a value that spmi knows only from its declaration, field by field.

use super::place::Place;
use crate::codec::transfer::{Codec, Value};
use crate::codec::wire::Kind;
use crate::description::{Base, Count, Description, Direction, Field, Type};
use crate::handles::ClassHandle;
use crate::model;
use std::ffi::c_char;
use std::ops::Range;

/// Far beyond any real struct. A description may come from a damaged collection.
const MAX_STRUCT_BYTES: usize = 1 << 16;
const MAX_LEAVES: usize = 4096;
const MAX_DEPTH: u32 = 16;

/// A field that is no struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Leaf {
    pub place: Place,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Number,
    Float,
    Handle(Kind),
    /// A C string, or null.
    Text,
    /// A pointer to values that hold no pointers.
    Items {
        count: Length,
        item_bytes: usize,
        are_classes: bool,
    },
    /// A pointer that cannot be followed, and what to say of it.
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Fixed(u32),
    At(Place),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    pub bytes: usize,
    pub leaves: Vec<Leaf>,
}

impl Leaf {
    /// Whether its bits are all there is to it.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(
            self.content,
            Content::Number | Content::Float | Content::Handle(_)
        )
    }

    /// # Safety
    /// `base` is a struct that has this leaf, and its count. When saving, a pointer in it is valid.
    pub(crate) unsafe fn transfer<C: Codec>(&self, base: *mut u8, codec: &mut C) {
        // SAFETY: the struct has the places, and a pointer is followed only when saving.
        unsafe {
            let old = self.place.read(base);
            let new = match self.content {
                Content::Number | Content::Float => codec.number(old),
                Content::Handle(kind) => codec.handle(kind, old),
                Content::Text => {
                    let mut text = old as *const c_char;
                    text.transfer(codec);
                    text as u64
                }
                Content::Items {
                    count,
                    item_bytes,
                    are_classes,
                } => {
                    let count = match count {
                        Length::Fixed(count) => count as usize,
                        Length::At(place) => count_at(place, base),
                    };
                    match (codec.number((old != 0).into()), are_classes) {
                        (0, _) => 0,
                        (_, true) => codec.array(old as *const ClassHandle, count) as u64,
                        (_, false) => transfer_bytes(old, count.saturating_mul(item_bytes), codec),
                    }
                }
                Content::Unknown(_) => unreachable!("a shape has no such leaf"),
            };
            if C::LOADING {
                self.place.write(base, new);
            }
        }
    }
}

/// A count, where a negative one means none.
///
/// # Safety
/// `base` is a struct that has this place.
pub(crate) unsafe fn count_at(place: Place, base: *const u8) -> usize {
    // SAFETY: the struct has the place.
    let count = unsafe { place.read(base) };
    let is_negative = place.bits >= 32 && count >> (place.bits - 1) != 0;
    if is_negative { 0 } else { count as usize }
}

/// Transfers memory that the runtime owns. Returns its address here.
///
/// # Safety
/// When saving, `address` has `length` bytes.
pub(crate) unsafe fn transfer_bytes<C: Codec>(address: u64, length: usize, codec: &mut C) -> u64 {
    // SAFETY: when saving, there are `length` bytes there.
    let (bytes, found) = unsafe { codec.bytes(address as *const u8, length) };
    codec.require(found == length);
    bytes as u64
}

impl Shape {
    pub(crate) fn of(ty: &Type, description: &Description) -> Result<Shape, String> {
        let (bytes, leaves) = all_leaves(ty, description)?;
        Ok(Shape {
            bytes,
            leaves: uncovered(leaves, Vec::new())?,
        })
    }

    pub(crate) fn address() -> Shape {
        let leaf = Leaf {
            place: Place::bytes(0, 8),
            content: Content::Handle(Kind::Address),
        };
        Shape {
            bytes: 8,
            leaves: vec![leaf],
        }
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.leaves.iter().all(Leaf::is_plain)
    }

    /// # Safety
    /// `items` are `count` values of this shape. When saving, their pointers are valid.
    pub(crate) unsafe fn transfer<C: Codec>(&self, items: *mut u8, count: usize, codec: &mut C) {
        for index in 0..count {
            for leaf in &self.leaves {
                // SAFETY: the item is one of the `count`, and has every leaf of its shape.
                unsafe { leaf.transfer(items.add(index * self.bytes), codec) };
            }
        }
    }
}

/// The size of a type, and its leaves, with every member of each union.
pub(crate) fn all_leaves(
    ty: &Type,
    description: &Description,
) -> Result<(usize, Vec<Leaf>), String> {
    let whole = Field {
        name: format!("a {ty}"),
        ty: ty.clone(),
        ..Field::default()
    };
    let bytes = size_of_type(ty, description)?;
    let mut flattener = Flattener {
        description,
        leaves: Vec::new(),
        steps: 0,
    };
    flattener.field(&whole, "", 0, 0)?;
    let mut places = flattener.leaves.iter().map(|leaf| leaf.place);
    if places.any(|place| place.range().end > 8 * bytes) {
        return Err(format!("{ty} has a field beyond its end"));
    }
    Ok((bytes, flattener.leaves))
}

pub(super) fn size_of_type(ty: &Type, description: &Description) -> Result<usize, String> {
    let of_struct = || Some(description.structs.get(ty.struct_name()?)?.size);
    let bytes = ty.scalar_bytes().map(usize::from).or_else(of_struct);
    (bytes.filter(|&bytes| bytes <= MAX_STRUCT_BYTES))
        .ok_or_else(|| format!("the size of {ty} is not known, or is over 64 KiB"))
}

/// Leaves out the leaves whose bits are in `covered` already, or in a wider member of their union.
/// Counts come before the pointers that they count.
pub(crate) fn uncovered(
    mut leaves: Vec<Leaf>,
    mut covered: Vec<Range<usize>>,
) -> Result<Vec<Leaf>, String> {
    leaves.sort_by_key(|leaf| (!leaf.is_plain(), std::cmp::Reverse(leaf.place.bits)));
    let mut kept = Vec::new();
    for leaf in leaves {
        let is_covered = |bit: usize| covered.iter().any(|range| range.contains(&bit));
        if leaf.place.range().all(is_covered) {
            continue;
        }
        if let Content::Unknown(why) = leaf.content {
            return Err(why);
        }
        if !leaf.is_plain() && leaf.place.range().any(is_covered) {
            return Err("a union holds a pointer".into());
        }
        covered.push(leaf.place.range());
        kept.push(leaf);
    }
    kept.sort_by_key(|leaf| (!leaf.is_plain(), leaf.place));
    Ok(kept)
}

struct Flattener<'a> {
    description: &'a Description,
    leaves: Vec<Leaf>,
    /// How many fields and elements have been met.
    steps: usize,
}

impl Flattener<'_> {
    /// `start` is the bit at which the field's struct, `owner`, begins.
    fn field(
        &mut self,
        field: &Field,
        owner: &str,
        start: usize,
        depth: u32,
    ) -> Result<(), String> {
        let bytes = size_of_type(&field.ty, self.description)?;
        for index in 0..field.length.unwrap_or(1) {
            self.steps += 1;
            let is_far = field.bit_offset > 8 * MAX_STRUCT_BYTES;
            if self.steps > MAX_LEAVES || depth > MAX_DEPTH || is_far {
                return Err(format!("{owner} has over {MAX_LEAVES} fields"));
            }
            let element = start + 8 * index * bytes;
            if let Some(place) = Place::of(field) {
                self.leaves.push(Leaf {
                    place: place.after(element),
                    content: self.content(field, owner, start),
                });
            } else if let Some(name) = field.ty.struct_name() {
                for inner in &self.description.structs[name].fields {
                    self.field(inner, name, element + field.bit_offset, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn content(&self, field: &Field, owner: &str, start: usize) -> Content {
        let Some(pointee) = field.ty.pointee() else {
            return match &field.ty.base {
                Base::Handle(typedef) => Content::Handle(model::Kind::mark_of_handle(typedef)),
                Base::Float(_) => Content::Float,
                _ => Content::Number,
            };
        };
        if let Some(count) = &field.hint.count {
            let items = self.items(&pointee, count, owner, start);
            return items.unwrap_or_else(|| {
                Content::Unknown(format!(
                    "the count of {owner}.{} is no number beside it, or its items hold pointers",
                    field.name
                ))
            });
        }
        if pointee.is_void() || field.hint.direction == Some(Direction::Address) {
            Content::Handle(Kind::Address)
        } else if field.ty.is_text() {
            Content::Text
        } else if owner.is_empty() {
            Content::Unknown(format!("{} leads to memory of unknown extent", field.name))
        } else {
            Content::Unknown(format!(
                "{owner}.{} leads to memory of unknown extent; give it a count, or the direction \"address\"",
                field.name
            ))
        }
    }

    fn items(&self, item: &Type, count: &Count, owner: &str, start: usize) -> Option<Content> {
        let count = match count {
            Count::Fixed(count) => Length::Fixed(*count),
            Count::Named(name) => {
                let fields = &self.description.structs.get(owner)?.fields;
                let field = fields.iter().find(|field| field.name == *name)?;
                Length::At(
                    Place::of(field)
                        .filter(|_| field.ty.is_integer())?
                        .after(start),
                )
            }
        };
        Some(Content::Items {
            count,
            item_bytes: plain_item_bytes(item, self.description)?,
            are_classes: item.base == Base::Handle("CORINFO_CLASS_HANDLE".into()),
        })
    }
}

/// The size of an item that can be stored as its bytes. That of `void` is 1.
pub(crate) fn plain_item_bytes(item: &Type, description: &Description) -> Option<usize> {
    fn holds_pointer(ty: &Type, description: &Description, depth: u32) -> bool {
        let Some(name) = ty.struct_name() else {
            return ty.pointee().is_some_and(|pointee| !pointee.is_void());
        };
        let mut fields = description
            .structs
            .get(name)
            .into_iter()
            .flat_map(|it| &it.fields);
        depth == 0 || fields.any(|field| holds_pointer(&field.ty, description, depth - 1))
    }
    const ITEM_DEPTH: u32 = 3;
    if item.is_void() {
        return Some(1);
    }
    let bytes = size_of_type(item, description).ok()?;
    (!holds_pointer(item, description, ITEM_DEPTH)).then_some(bytes)
}
