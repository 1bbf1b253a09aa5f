//! The structs and classes that a family of programs shares, so that they are compiled and loaded
//! once. Nothing in them has state, and so no program depends on its company.
//!
//! Each struct has a second one around it, in which canaries take the bytes on either side. Their
//! values depend on the argument of `Make`, so a copy that is too wide shows.

use super::types::{BYTE, CLASSES, INT, INTEGERS, LONG, REALS, Ty};
use crate::marked::{belonging_to, optional};
use crate::random::Random;

pub const LARGEST_STRUCT: usize = 70;
/// Structs in a family, not counting those with the canaries.
pub const STRUCTS: usize = 5;
const POINTER_SIZE: usize = 8;

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: Ty,
    /// Canaries are not. Nor are floats that overlap integers, since a NaN's bits would show.
    pub is_writable: bool,
}

#[derive(Default)]
pub struct Struct {
    pub fields: Vec<Field>,
    pub size: usize,
    pub alignment: usize,
    pub has_references: bool,
    attribute: String,
    /// For explicit layout, each field's offset.
    offsets: Vec<usize>,
    /// The length of a fixed buffer after the fields.
    buffer: usize,
}

pub struct Family {
    /// Struct `2n + 1` holds struct `2n` between canaries.
    pub structs: Vec<Struct>,
    /// The fields that each class adds.
    pub classes: Vec<Vec<Field>>,
    /// The parameter and the result of `IApply.Apply`.
    pub applied: Ty,
    random: Random,
    fields_named: usize,
}

impl Family {
    /// Consecutive families go through every size in turn.
    pub fn new(number: u64) -> Family {
        let mut family = Family {
            structs: Vec::new(),
            classes: Vec::new(),
            applied: LONG,
            random: Random::new(!number),
            fields_named: 0,
        };
        let band = LARGEST_STRUCT / STRUCTS;
        let step = (number % band as u64) as usize;
        for index in 0..STRUCTS {
            let made = family.make_struct(index * band + step + 1);
            family.structs.push(made);
            let guarded = family.between_canaries(2 * index);
            family.structs.push(guarded);
        }
        for _ in 0..CLASSES {
            let fields = family.class_fields();
            family.classes.push(fields);
        }
        let any_struct = Ty::Struct(family.random.below(2 * STRUCTS));
        let choices = [INT, LONG, Ty::Real("double"), Ty::String, any_struct];
        family.applied = family.random.pick(&choices);
        family
    }

    fn field(&mut self, ty: Ty) -> Field {
        self.fields_named += 1;
        Field {
            name: format!("F{}", self.fields_named),
            ty,
            is_writable: true,
        }
    }

    fn make_struct(&mut self, size: usize) -> Struct {
        match self.random.below(8) {
            0 | 1 => self.with_references(size.next_multiple_of(POINTER_SIZE)),
            2 => self.overlapping(size),
            3 if size.is_multiple_of(4) && size <= 32 => self.homogeneous(size),
            _ => self.sequential(size),
        }
    }

    /// Fields that take exactly `size` bytes, either packed or at their natural alignment.
    fn sequential(&mut self, size: usize) -> Struct {
        const MOST_FIELDS: usize = 6;
        let is_packed = self.random.one_in(3);
        let mut made = Struct {
            size,
            alignment: 1,
            ..Struct::default()
        };
        if is_packed {
            made.attribute = "[StructLayout(LayoutKind.Sequential, Pack = 1)] ".into();
        }
        let mut offset = 0;
        while offset < size && made.fields.len() < MOST_FIELDS {
            let integers = INTEGERS.map(|(name, size)| (Ty::Integer(name), size, size));
            let reals = REALS.map(|(name, size)| (Ty::Real(name), size, size));
            let nested = (self.structs.iter().enumerate())
                .filter(|(_, inner)| !inner.has_references)
                .map(|(index, inner)| (Ty::Struct(index), inner.size, inner.alignment));
            let fitting = (integers.into_iter().chain(reals).chain(nested)).filter(
                |&(_, length, alignment)| {
                    let is_aligned =
                        offset.is_multiple_of(alignment) && size.is_multiple_of(alignment);
                    offset + length <= size && (is_packed || is_aligned)
                },
            );
            let (ty, length, alignment) = self.random.pick_any(fitting).expect("a byte fits");
            made.fields.push(self.field(ty));
            made.alignment = made.alignment.max(if is_packed { 1 } else { alignment });
            offset += length;
        }
        made.buffer = size - offset;
        made
    }

    /// Floats of one type, which both ABIs pass in their own way.
    fn homogeneous(&mut self, size: usize) -> Struct {
        let (name, length) = REALS[usize::from(size > 16 && size.is_multiple_of(8))];
        Struct {
            fields: (0..size / length)
                .map(|_| self.field(Ty::Real(name)))
                .collect(),
            size,
            alignment: length,
            ..Struct::default()
        }
    }

    fn with_references(&mut self, size: usize) -> Struct {
        let words = size / POINTER_SIZE;
        let certain = self.random.below(words);
        let mut made = Struct {
            size,
            alignment: POINTER_SIZE,
            has_references: true,
            ..Struct::default()
        };
        let others = [Ty::Object, Ty::String, LONG, INT, BYTE, Ty::Real("double")];
        for word in 0..words {
            let choices = if word == certain {
                &others[..2]
            } else {
                &others
            };
            let ty = self.random.pick(choices);
            made.fields.push(self.field(ty));
        }
        if self.random.one_in(3) {
            made.attribute = "[StructLayout(LayoutKind.Explicit)] ".into();
            made.offsets = (0..size).step_by(POINTER_SIZE).collect();
        }
        made
    }

    fn overlapping(&mut self, size: usize) -> Struct {
        let mut made = Struct {
            size,
            alignment: 1,
            attribute: "[StructLayout(LayoutKind.Explicit, Pack = 1)] ".into(),
            fields: vec![self.field(BYTE)],
            offsets: vec![size - 1],
            ..Struct::default()
        };
        // Fields crowd into the first bytes, so that they do overlap.
        let crowded = size.min(16);
        for _ in 0..2 + self.random.below(4) {
            let fitting = INTEGERS.into_iter().filter(|&(_, length)| length <= size);
            let (name, length) = self.random.pick_any(fitting).expect("a byte fits");
            let is_real = length == 4 && self.random.one_in(4);
            let mut field = self.field(if is_real {
                Ty::Real("float")
            } else {
                Ty::Integer(name)
            });
            field.is_writable = !is_real;
            made.fields.push(field);
            let step = self.random.pick(&[1, length, length]);
            let offset = self.random.below(crowded - length + 1) / step * step;
            made.offsets.push(offset);
        }
        made
    }

    fn between_canaries(&mut self, index: usize) -> Struct {
        let Struct {
            size: inner_size,
            alignment,
            has_references,
            ..
        } = self.structs[index];
        let mut fields = Vec::new();
        let mut size = 0;
        if self.random.one_in(3) {
            fields.push(self.canary(alignment));
            size += alignment;
        }
        fields.push(self.field(Ty::Struct(index)));
        size += inner_size;
        let end = match self.random.one_in(3) {
            true => size + 1,
            false => (size + 1).next_multiple_of(POINTER_SIZE),
        };
        let mut alignment = alignment;
        while size < end {
            let length = 1 << size.trailing_zeros().min((end - size).ilog2());
            fields.push(self.canary(length));
            alignment = alignment.max(length);
            size += length;
        }
        Struct {
            fields,
            size: size.next_multiple_of(alignment),
            alignment,
            has_references,
            ..Struct::default()
        }
    }

    fn canary(&mut self, size: usize) -> Field {
        let integer = INTEGERS.iter().find(|&&(_, length)| length == size);
        Field {
            is_writable: false,
            ..self.field(Ty::Integer(integer.expect("a power of two").0))
        }
    }

    fn class_fields(&mut self) -> Vec<Field> {
        let number = Ty::Integer(self.random.pick(&INTEGERS).0);
        let any_struct = Ty::Struct(self.random.below(2 * STRUCTS));
        let choices = [Ty::Object, Ty::Real("double"), INT.array(), any_struct];
        let other = self.random.pick(&choices);
        Vec::from([INT, number, other].map(|ty| self.field(ty)))
    }

    pub fn source(&mut self) -> String {
        let applied = &self.applied;
        let apply = belonging_to("Apply", &format!("{applied} Apply({applied} value); "));
        let mut text = belonging_to("IApply", &format!("interface IApply {{ {apply}}}\n"));
        for index in 0..self.structs.len() {
            text += &self.struct_source(index);
        }
        for index in 0..CLASSES {
            text += &self.class_source(index);
        }
        text
    }

    /// An `Apply` that changes its object, so that a call on a copy shows.
    fn apply_source(&self, modifier: &str, fields: &[Field], mark: usize) -> String {
        let counter = (fields.iter()).find(|it| it.is_writable && matches!(it.ty, Ty::Integer(_)));
        let change = counter.map_or(String::new(), |field| {
            belonging_to(&field.name, &format!("{} += {}; ", field.name, mark + 1))
        });
        let applied = &self.applied;
        let result = match applied.is_number() {
            true => format!("value * 3 + {mark}"),
            false => "value".to_owned(),
        };
        let method = format!(
            "public {modifier}{applied} Apply({applied} value) {{ {change}return {result}; }}\n"
        );
        belonging_to("Apply", &method)
    }

    fn struct_source(&mut self, index: usize) -> String {
        let mut inlining = || optional(self.random.pick(&["", "[MethodImpl(NoInlining)] "]));
        let make_inlining = inlining();
        let print_inlining = inlining();
        let layout = &self.structs[index];
        let name = Ty::Struct(index);
        let [mut declarations, mut makes, mut prints] = [const { String::new() }; 3];
        for (position, field) in layout.fields.iter().enumerate() {
            let Field { name, ty, .. } = field;
            let offset = layout.offsets.get(position);
            let offset = offset.map_or(String::new(), |it| format!("[FieldOffset({it})] "));
            declarations += &belonging_to(name, &format!("{offset}public {ty} {name}; "));
            let make = format!("made.{name} = {}; ", from_seed(ty, position));
            makes += &belonging_to(name, &optional(&make));
            prints += &belonging_to(name, &optional(&ty.show(&format!("value.{name}"))));
        }
        if layout.buffer > 0 {
            let buffer = format!("Bytes{index}");
            let length = layout.buffer;
            let own = |text: String| belonging_to(&buffer, &text);
            declarations += &own(format!("public fixed byte {buffer}[{length}]; "));
            makes += &own(format!("FillBytes(ref made.{buffer}[0], {length}, seed); "));
            prints += &own(format!("ShowBytes(ref value.{buffer}[0], {length}); "));
        }
        let members = [
            optional(&format!(
                "{make_inlining}public static {name} Make(int seed) \
                 {{ {name} made = default; {makes}return made; }}\n"
            )),
            optional(&format!(
                "{print_inlining}public static void Print({name} value) {{ {prints}}}\n"
            )),
            belonging_to("IShown", "public void ShowFields() => Print(this);\n"),
            self.apply_source("", &layout.fields, index),
        ];
        let text = format!(
            "{}unsafe struct {name}{} {{\n{declarations}\n{}}}\n",
            layout.attribute,
            interfaces(),
            members.concat()
        );
        belonging_to(&name.to_string(), &text)
    }

    fn class_source(&self, index: usize) -> String {
        let name = Ty::Class(index);
        let [mut declarations, mut makes, mut prints] = [const { String::new() }; 3];
        for (position, Field { name, ty, .. }) in self.classes[index].iter().enumerate() {
            declarations += &belonging_to(name, &format!("public {ty} {name}; "));
            makes += &belonging_to(name, &format!("{name} = {}; ", from_seed(ty, position)));
            prints += &belonging_to(name, &ty.show(name));
        }
        let (parent, chain, modifier) = match index.checked_sub(1) {
            None => (interfaces(), "", "virtual "),
            Some(parent) => (format!(" : C{parent}"), ": base(seed + 1) ", "override "),
        };
        let inherited = if index > 0 { "base.ShowFields(); " } else { "" };
        let sealed = if index + 1 == CLASSES { "sealed " } else { "" };
        let show = format!("public {modifier}void ShowFields() {{ {inherited}{prints}}}\n");
        let text = format!(
            "{sealed}class {name}{parent} {{\n{declarations}\n\
             public {name}(int seed) {chain}{{ {makes}}}\n{}{}}}\n",
            belonging_to("IShown", &show),
            self.apply_source(modifier, &self.classes[index], index),
        );
        belonging_to(&name.to_string(), &text)
    }
}

fn interfaces() -> String {
    let first = belonging_to("IShown", "IShown, ");
    optional(&format!(" : {first}IApply"))
}

/// A field's first value, which differs with `seed` and with the field's position.
fn from_seed(ty: &Ty, position: usize) -> String {
    let seed = format!("seed + {position}");
    match ty {
        Ty::Integer(_) => format!("({ty})(({seed}) * 0x0123_4567_89AB_CDEFL + 1)"),
        Ty::Real(_) => format!("({seed}) * 0.25f"),
        Ty::Struct(_) => format!("{ty}.Make({seed})"),
        Ty::Array(_) => format!("new[] {{ seed, 2, {seed}, 3 }}"),
        _ => format!("Text({seed})"),
    }
}
