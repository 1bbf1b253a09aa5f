//! An interface as its C++ headers declare it, as plain data.
//!
//! A collection stores this, so a change here is a new collection format.

use crate::guid::Guid;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub guid: Guid,
    /// The release of .NET that has it, if that is known.
    pub major: Option<u32>,
    /// `GCINFO_VERSION`, if that is known.
    pub gc_info: Option<u32>,
    pub convention: Convention,
    /// In the order of their slots.
    pub calls: Vec<Signature>,
    /// By qualified name, as are the enumerations.
    pub structs: BTreeMap<String, Layout>,
    pub enums: BTreeMap<String, Vec<(String, i64)>>,
}

/// How C++ methods are called where the interface was learned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Convention {
    #[default]
    SystemV,
    Arm64,
    Windows,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    pub result: Type,
    pub parameters: Vec<Parameter>,
    pub kind: Option<CallKind>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub hint: Hint,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub size: usize,
    /// With those of its base classes and its anonymous unions.
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    /// Of one element, for an array.
    pub ty: Type,
    pub bit_offset: usize,
    /// The width of a bit-field.
    pub bits: Option<u32>,
    /// The length of an array.
    pub length: Option<usize>,
    pub hint: Hint,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Type {
    pub base: Base,
    /// How many `*` follow the base.
    pub pointers: u8,
    /// Whether the base is `const`.
    pub is_const: bool,
}

/// A number is a size in bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Base {
    #[default]
    Void,
    Bool,
    Char,
    Integer(u8),
    Float(u8),
    Enum(String, u8),
    /// A pointer that only the runtime follows, by the name of its typedef.
    Handle(String),
    Struct(String),
    Function,
}

/// What a header cannot say of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallKind {
    /// The answer holds for the life of the process.
    Fact,
    /// The answer may change.
    State,
    /// Tells the runtime something that is no part of the result.
    Notice,
    /// Hands over part of the result.
    Output,
}

/// What a header cannot say of a pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hint {
    pub direction: Option<Direction>,
    pub count: Option<Count>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// The runtime reads it.
    In,
    /// The runtime writes it.
    Out,
    InOut,
    /// Only the address matters: the JIT never follows it, or the runtime.
    Address,
}

/// How many values a pointer leads to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Count {
    Fixed(u32),
    /// The name of a parameter or a field beside it, or `parameter.field`.
    Named(String),
}

impl Type {
    pub fn of(base: Base) -> Type {
        Type {
            base,
            ..Type::default()
        }
    }

    /// The type with one `*` less.
    pub fn pointee(&self) -> Option<Type> {
        Some(Type {
            pointers: self.pointers.checked_sub(1)?,
            ..self.clone()
        })
    }

    pub fn is_void(&self) -> bool {
        self.base == Base::Void && self.pointers == 0
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.base, Base::Integer(_)) && self.pointers == 0
    }

    pub fn is_float(&self) -> bool {
        matches!(self.base, Base::Float(_)) && self.pointers == 0
    }

    /// Whether it is `const char*`.
    pub fn is_text(&self) -> bool {
        self.base == Base::Char && self.is_const && self.pointers == 1
    }

    pub fn struct_name(&self) -> Option<&str> {
        match &self.base {
            Base::Struct(name) if self.pointers == 0 => Some(name),
            _ => None,
        }
    }

    /// The size of anything that is not a struct or void.
    pub fn scalar_bytes(&self) -> Option<u8> {
        match self.base {
            _ if self.pointers > 0 => Some(8),
            Base::Handle(_) => Some(8),
            Base::Bool | Base::Char => Some(1),
            Base::Integer(bytes) | Base::Float(bytes) | Base::Enum(_, bytes) => {
                (1..=8).contains(&bytes).then_some(bytes)
            }
            Base::Void | Base::Struct(_) | Base::Function => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_const { "const " } else { "" })?;
        match &self.base {
            Base::Void => f.write_str("void")?,
            Base::Bool => f.write_str("bool")?,
            Base::Char => f.write_str("char")?,
            Base::Integer(bytes) => write!(f, "int{}", 8 * u32::from(*bytes))?,
            Base::Float(bytes) => write!(f, "float{}", 8 * u32::from(*bytes))?,
            Base::Enum(name, _) | Base::Handle(name) | Base::Struct(name) => f.write_str(name)?,
            Base::Function => f.write_str("function")?,
        }
        f.write_str(&"*".repeat(self.pointers.into()))
    }
}

/// Whether two names differ only in case and underscores, as `il_code` and `ILCode` do.
pub(crate) fn is_same_name(first: &str, second: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        let letters = name.bytes().filter(|&letter| letter != b'_');
        letters.map(|letter| letter.to_ascii_lowercase())
    }
    letters(first).eq(letters(second))
}

impl Description {
    /// A field by its name, or by a path such as `loc.vlType`. Its offset is from the outer struct.
    pub fn field(&self, of_struct: &str, path: &str) -> Option<Field> {
        let fields = &self.structs.get(of_struct)?.fields;
        let named = |name| fields.iter().find(|field| is_same_name(&field.name, name));
        if let Some(field) = named(path) {
            return Some(field.clone());
        }
        let (first, rest) = path.split_once('.')?;
        let outer = named(first)?;
        let mut inner = self.field(outer.ty.struct_name()?, rest)?;
        inner.bit_offset = inner.bit_offset.checked_add(outer.bit_offset)?;
        Some(inner)
    }

    pub fn enumerator(&self, of_enum: &str, name: &str) -> Option<i64> {
        let mut items = self.enums.get(of_enum)?.iter();
        let (_, number) = items.find(|(item, _)| is_same_name(item, name))?;
        Some(*number)
    }
}
