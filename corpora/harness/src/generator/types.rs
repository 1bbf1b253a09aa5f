//! A program's types, and the places that can be reached from its variables.

use std::fmt::Write;

use super::Generator;

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Bool,
    Integer(&'static str),
    Real(&'static str),
    /// Its name, its element type and the number of elements.
    Vector(&'static str, Box<Ty>, usize),
    Record(usize),
    Array(Box<Ty>),
}

pub const INT: Ty = Ty::Integer("int");
/// With their sizes.
pub const INTEGERS: [(&str, usize); 8] = [
    ("sbyte", 1),
    ("byte", 1),
    ("short", 2),
    ("ushort", 2),
    ("int", 4),
    ("uint", 4),
    ("long", 8),
    ("ulong", 8),
];
/// Every array has this many elements.
pub const LENGTH: usize = 4;

/// A struct `T<n>`, or a class `T<n>` with a subclass `D<n>`.
pub struct Record {
    pub is_class: bool,
    /// Its fields overlap. Its floats are never assigned, because the bits of a NaN would show.
    pub is_union: bool,
    pub fields: Vec<Ty>,
}

/// An expression that denotes memory.
#[derive(Clone)]
pub struct Place {
    pub text: String,
    pub ty: Ty,
    pub writable: bool,
}

impl Place {
    pub fn variable(text: String, ty: Ty) -> Place {
        Place {
            text,
            ty,
            writable: true,
        }
    }
}

fn vector_types() -> Vec<Ty> {
    let vector = |name, element, count| Ty::Vector(name, Box::new(element), count);
    let mut all = vec![
        vector("Vector2", Ty::Real("float"), 2),
        vector("Vector3", Ty::Real("float"), 3),
        vector("Vector4", Ty::Real("float"), 4),
    ];
    for (name, bytes) in [
        ("Vector64", 8),
        ("Vector128", 16),
        ("Vector128", 16),
        ("Vector256", 32),
    ] {
        all.extend(
            INTEGERS.map(|(element, size)| vector(name, Ty::Integer(element), bytes / size)),
        );
        all.extend(
            [("float", 4), ("double", 8)]
                .map(|(element, size)| vector(name, Ty::Real(element), bytes / size)),
        );
    }
    all
}

impl Generator {
    pub(super) fn spell(&self, ty: &Ty) -> String {
        match ty {
            Ty::Bool => "bool".into(),
            Ty::Integer(name) | Ty::Real(name) => (*name).into(),
            Ty::Vector(name, ..) if name.len() == "Vector2".len() => (*name).into(),
            Ty::Vector(name, element, _) => format!("{name}<{}>", self.spell(element)),
            Ty::Record(index) => format!("T{index}"),
            Ty::Array(element) => format!("{}[]", self.spell(element)),
        }
    }

    /// Chooses the palette, and declares the records in it.
    pub(super) fn declare_types(&mut self) -> String {
        self.palette.push(INT);
        for _ in 0..3 {
            let ty = match self.below(8) {
                0 | 1 => Ty::Real(self.pick(&["float", "double"])),
                2 => Ty::Bool,
                _ => Ty::Integer(self.pick(&INTEGERS).0),
            };
            self.palette.push(ty);
        }
        if self.one_in(4) {
            let vector = self.pick(&vector_types());
            self.palette.extend([vector.clone(), vector]);
        }
        let mut text = String::new();
        for index in 0..1 + self.below(3) {
            text.push_str(&self.declare_record(index));
            self.palette.extend([Ty::Record(index), Ty::Record(index)]);
            if self.one_in(2) {
                let element = self.any_type();
                self.palette.extend(
                    (!matches!(element, Ty::Array(_))).then(|| Ty::Array(Box::new(element))),
                );
            }
        }
        text
    }

    fn declare_record(&mut self, index: usize) -> String {
        let (is_class, is_union) =
            self.pick(&[(false, false), (false, false), (false, true), (true, false)]);
        let (mut fields, mut text) = (Vec::new(), String::new());
        for field in 0..1 + self.below(if index == 0 { 6 } else { 4 }) {
            let mut ty = self.any_type();
            if is_union {
                ty = if self.one_in(8) {
                    Ty::Real("float")
                } else {
                    Ty::Integer(self.pick(&INTEGERS).0)
                };
                _ = write!(
                    text,
                    "[FieldOffset({})] ",
                    self.below(4) * self.pick(&[1, 2, 4, 4])
                );
            }
            _ = write!(text, "public {} F{field}; ", self.spell(&ty));
            fields.push(ty);
        }
        self.records.push(Record {
            is_class,
            is_union,
            fields,
        });
        match (is_class, is_union) {
            (true, _) => {
                format!(
                    "partial class T{index} {{ {text}}}\nsealed partial class D{index} : T{index} {{ }}\n"
                )
            }
            (_, true) => {
                format!("[StructLayout(LayoutKind.Explicit)] partial struct T{index} {{ {text}}}\n")
            }
            _ => format!("partial struct T{index} {{ {text}}}\n"),
        }
    }

    /// The place and all that lie within or behind it. `#` stands for an array index.
    pub(super) fn reachable(&self, place: Place, found: &mut Vec<Place>) {
        match &place.ty {
            Ty::Record(index) => {
                let record = &self.records[*index];
                for (field, ty) in record.fields.iter().enumerate() {
                    let writable = (place.writable || record.is_class)
                        && !(record.is_union && matches!(ty, Ty::Real(_)));
                    self.reachable(
                        Place {
                            text: format!("{}.F{field}", place.text),
                            ty: ty.clone(),
                            writable,
                        },
                        found,
                    );
                }
            }
            Ty::Array(element) => self.reachable(
                Place::variable(format!("{}[#]", place.text), (**element).clone()),
                found,
            ),
            _ => {}
        }
        found.push(place);
    }

    /// Statements that add the contents of a place to the checksum.
    pub(super) fn observe(&self, place: &Place) -> String {
        fn parts(g: &Generator, text: &str, ty: &Ty) -> String {
            match ty {
                Ty::Integer("ulong") => format!("H((long){text}); "),
                Ty::Bool | Ty::Integer(_) | Ty::Real(_) => format!("H({text}); "),
                Ty::Vector(_, element, count) => [0, count / 2, count - 1]
                    .map(|lane| parts(g, &format!("{text}[{lane}]"), element))
                    .concat(),
                Ty::Array(element) => {
                    format!(
                        "if ({text} != null) {{ {}}} ",
                        parts(g, &format!("{text}[{}]", text.len() % LENGTH), element)
                    )
                }
                Ty::Record(index) => {
                    let fields = g.records[*index].fields.iter().enumerate();
                    let all: String = fields
                        .map(|(field, ty)| parts(g, &format!("{text}.F{field}"), ty))
                        .collect();
                    if g.records[*index].is_class {
                        format!("if ({text} != null) {{ {all}}} ")
                    } else {
                        all
                    }
                }
            }
        }
        parts(self, &place.text, &place.ty) + "\n"
    }
}
