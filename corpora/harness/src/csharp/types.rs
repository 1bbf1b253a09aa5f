//! The types of generated C#.

use std::fmt::{self, Display};

#[derive(Clone, Debug, PartialEq)]
pub enum Ty {
    Bool,
    Integer(&'static str),
    Real(&'static str),
    /// Its name, its element type and the number of elements.
    Vector(&'static str, Box<Ty>, usize),
    /// One of the enums in `Effects.cs`.
    Flags(&'static str),
    /// `Cell<T>.Kind`, an enum that is another type for each `T`.
    Kind(Box<Ty>),
    /// A struct of the family.
    Struct(usize),
    /// A class of the family. Each derives from the one before it.
    Class(usize),
    /// `IApply`, which the family's classes and structs implement.
    Interface,
    Object,
    String,
    Nullable(Box<Ty>),
    Array(Box<Ty>),
    /// An array of two dimensions.
    Matrix(Box<Ty>),
    Span(Box<Ty>),
    /// Its parameter and its result.
    Func(Box<Ty>, Box<Ty>),
    Cell(Box<Ty>),
    Pair(Box<Ty>, Box<Ty>),
    /// A type parameter of the current method.
    Parameter(&'static str, Constraint),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    None,
    Class,
    Interface,
}

pub const INT: Ty = Ty::Integer("int");
pub const LONG: Ty = Ty::Integer("long");
pub const BYTE: Ty = Ty::Integer("byte");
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
pub const REALS: [(&str, usize); 2] = [("float", 4), ("double", 8)];
/// No array or span has more elements than this, and nearly all have as many.
pub const LENGTH: usize = 4;
/// The last is sealed.
pub const CLASSES: usize = 3;

impl Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ty::Bool => write!(out, "bool"),
            Ty::Integer(name) | Ty::Real(name) | Ty::Flags(name) | Ty::Parameter(name, _) => {
                write!(out, "{name}")
            }
            Ty::Vector(name, element, _) if self.is_generic_vector() => {
                write!(out, "{name}<{element}>")
            }
            Ty::Vector(name, ..) => write!(out, "{name}"),
            Ty::Kind(of) => write!(out, "Cell<{of}>.Kind"),
            Ty::Struct(index) => write!(out, "S{index}"),
            Ty::Class(index) => write!(out, "C{index}"),
            Ty::Interface => write!(out, "IApply"),
            Ty::Object => write!(out, "object"),
            Ty::String => write!(out, "string"),
            Ty::Nullable(value) => write!(out, "{value}?"),
            Ty::Array(element) => write!(out, "{element}[]"),
            Ty::Matrix(element) => write!(out, "{element}[,]"),
            Ty::Span(element) => write!(out, "Span<{element}>"),
            Ty::Func(parameter, result) => write!(out, "Func<{parameter}, {result}>"),
            Ty::Cell(value) => write!(out, "Cell<{value}>"),
            Ty::Pair(first, second) => write!(out, "Pair<{first}, {second}>"),
        }
    }
}

impl Ty {
    pub fn array(self) -> Ty {
        Ty::Array(Box::new(self))
    }

    pub fn is_generic_vector(&self) -> bool {
        matches!(self, Ty::Vector(name, ..) if !["Vector2", "Vector3", "Vector4"].contains(name))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Ty::Integer(_) | Ty::Real(_))
    }

    pub fn is_span(&self) -> bool {
        matches!(self, Ty::Span(_))
    }

    pub fn is_reference(&self) -> bool {
        matches!(
            self,
            Ty::Class(_)
                | Ty::Interface
                | Ty::Object
                | Ty::String
                | Ty::Array(_)
                | Ty::Matrix(_)
                | Ty::Func(..)
                | Ty::Cell(_)
                | Ty::Parameter(_, Constraint::Class)
        )
    }

    /// Whether it may be an array's element or a type argument.
    pub fn is_element(&self) -> bool {
        !matches!(self, Ty::Span(_) | Ty::Array(_) | Ty::Matrix(_))
    }

    /// Whether a value converts to `other` as it is, or by boxing.
    pub fn is_a(&self, other: &Ty) -> bool {
        match (self, other) {
            (Ty::Span(_), _) => false,
            (_, Ty::Object) => true,
            (Ty::Class(own), Ty::Class(parent)) => own >= parent,
            (
                Ty::Class(_) | Ty::Struct(_) | Ty::Parameter(_, Constraint::Interface),
                Ty::Interface,
            ) => true,
            (Ty::Array(own), Ty::Array(wider)) if own.is_reference() => own.is_a(wider),
            _ => self == other,
        }
    }

    /// With type parameters replaced by their arguments.
    pub fn instantiated(&self, arguments: &[(Ty, Ty)]) -> Ty {
        let inner = |ty: &Ty| Box::new(ty.instantiated(arguments));
        match self {
            Ty::Kind(of) => Ty::Kind(inner(of)),
            Ty::Array(element) => Ty::Array(inner(element)),
            Ty::Cell(value) => Ty::Cell(inner(value)),
            Ty::Pair(first, second) => Ty::Pair(inner(first), inner(second)),
            _ => {
                let found = arguments.iter().find(|(parameter, _)| parameter == self);
                found.map_or(self, |(_, argument)| argument).clone()
            }
        }
    }

    /// What the reducer puts in the place of an expression.
    pub fn simplest(&self) -> String {
        match self {
            Ty::Bool => "false".into(),
            Ty::Integer("int") => "0".into(),
            _ => format!("default({self})"),
        }
    }

    /// A statement that shows a value, with all that is in it.
    pub fn show(&self, value: &str) -> String {
        match self {
            Ty::Integer("ulong") | Ty::Flags(_) | Ty::Kind(_) => format!("Show((long){value}); "),
            Ty::Vector(_, element, count) => [0, count / 2, count - 1]
                .map(|lane| element.show(&format!("{value}[{lane}]")))
                .concat(),
            Ty::Struct(_) => format!("{self}.Print({value}); "),
            Ty::Span(_) => format!("Show({value}.ToArray()); "),
            _ => format!("Show({value}); "),
        }
    }
}

pub fn vector_types() -> Vec<Ty> {
    let vector = |name, element, count| Ty::Vector(name, Box::new(element), count);
    let mut all = Vec::new();
    for (name, count) in [("Vector2", 2), ("Vector3", 3), ("Vector4", 4)] {
        all.extend(vec![vector(name, Ty::Real("float"), count); 2]);
    }
    for (name, bytes) in [
        ("Vector64", 8),
        ("Vector128", 16),
        ("Vector128", 16),
        ("Vector256", 32),
    ] {
        all.extend(INTEGERS.map(|(lane, size)| vector(name, Ty::Integer(lane), bytes / size)));
        all.extend(REALS.map(|(lane, size)| vector(name, Ty::Real(lane), bytes / size)));
    }
    all
}
