//! What the generator knows while it writes one program.

use std::fmt::{self, Display};

use crate::marked::belonging_to;
use crate::random::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ty {
    /// An integer of less than 32 bits: its name, and the suffix of its `ldind` and `conv`.
    Small(&'static str, &'static str),
    Int32,
    Int64,
    Native,
    Float32,
    Float64,
    Object,
    Struct(usize),
}

/// With their sizes.
pub const INTEGERS: [(Ty, usize); 7] = [
    (Ty::Small("int8", "i1"), 1),
    (Ty::Small("uint8", "u1"), 1),
    (Ty::Small("int16", "i2"), 2),
    (Ty::Small("uint16", "u2"), 2),
    (Ty::Int32, 4),
    (Ty::Int64, 8),
    (Ty::Native, 8),
];

impl Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ty::Small(name, _) => write!(out, "{name}"),
            Ty::Int32 => write!(out, "int32"),
            Ty::Int64 => write!(out, "int64"),
            Ty::Native => write!(out, "nint"),
            Ty::Float32 => write!(out, "float32"),
            Ty::Float64 => write!(out, "float64"),
            Ty::Object => write!(out, "object"),
            Ty::Struct(index) => write!(out, "S{index}"),
        }
    }
}

impl Ty {
    /// A small integer is an `int32` on the stack, and is cut only when it is stored.
    pub fn on_stack(self) -> Ty {
        match self {
            Ty::Small(..) => Ty::Int32,
            _ => self,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self.on_stack(), Ty::Int32 | Ty::Int64 | Ty::Native)
    }

    pub fn is_real(self) -> bool {
        matches!(self, Ty::Float32 | Ty::Float64)
    }

    /// Of `ldind` and `conv`. A struct has none.
    pub fn suffix(self) -> Option<&'static str> {
        Some(match self {
            Ty::Small(_, suffix) => suffix,
            Ty::Int32 => "i4",
            Ty::Int64 => "i8",
            Ty::Native => "i",
            Ty::Float32 => "r4",
            Ty::Float64 => "r8",
            Ty::Object => "ref",
            Ty::Struct(_) => return None,
        })
    }
}

pub struct Struct {
    pub fields: Vec<(String, Ty)>,
    /// Set if it is packed integers only, so that any of its bytes may be read or written.
    pub raw_size: Option<usize>,
}

#[derive(Clone)]
pub enum Location {
    Local(String),
    Argument(String),
    Static(String),
    /// The code that pushes its address.
    Indirect(String),
    Field(Box<Place>, String),
    /// The code that pushes the array, and then the index if that has been chosen.
    Element(String),
}

#[derive(Clone)]
pub struct Place {
    pub location: Location,
    pub ty: Ty,
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub ty: Ty,
    pub is_byref: bool,
}

#[derive(Clone)]
pub struct Method {
    pub name: String,
    pub parameters: Vec<Parameter>,
    pub result: Ty,
    /// Roughly how many statements a call runs.
    pub cost: usize,
}

/// What may be written at the current point.
#[derive(Clone, Default)]
pub struct Context {
    /// The method, if it may be left from here by `ret`, `jmp` or a tail call.
    pub returns_from: Option<Method>,
    /// Labels further down, and the instruction that reaches each: `br` or `leave`.
    pub exits: Vec<(&'static str, String)>,
    pub has_values_on_stack: bool,
    /// A handler in this method catches what is thrown here.
    pub is_guarded: bool,
    /// How often this point is reached for one call of its method.
    pub repeats: usize,
}

#[derive(Clone, Copy)]
pub enum Statement {
    Store,
    Show,
    Call,
    Block,
    Point,
    Exit,
    If,
    Switch,
    Loop,
    Irreducible,
    Try,
}

pub struct Generator {
    pub random: Random,
    pub structs: Vec<Struct>,
    /// The types that this program uses, so that values of one type meet often.
    pub palette: Vec<Ty>,
    pub simple_statements: Vec<Statement>,
    pub compound_statements: Vec<Statement>,
    pub methods: Vec<Method>,
    pub variables: Vec<Place>,
    /// The current method's byref locals, with what they point to.
    pub pointers: Vec<(String, Ty)>,
    /// The declarations of the current method's locals.
    pub locals: String,
    pub context: Context,
    /// Of the current method, so far.
    pub cost: usize,
    pub names_given: usize,
}

/// Instructions as lines. In the generator's source they are separated by `;`.
pub fn lines(code: &str) -> String {
    code.replace("; ", "\n") + "\n"
}

impl Generator {
    pub fn name(&mut self, prefix: &str) -> String {
        self.names_given += 1;
        format!("{prefix}{}", self.names_given)
    }

    pub fn any_type(&mut self) -> Ty {
        self.random.pick(&self.palette)
    }

    /// Declares a local that no other code uses.
    pub fn local(&mut self, directive: &str, ty: impl Display) -> String {
        let name = self.name("v");
        self.locals += &belonging_to(&name, &format!("{directive} {ty} {name}\n"));
        name
    }

    /// Whether to write something that may throw.
    pub fn risks(&mut self) -> bool {
        let odds = if self.context.is_guarded { 3 } else { 30 };
        self.random.one_in(odds)
    }

    pub fn raw_size(&self, ty: Ty) -> Option<usize> {
        match ty {
            Ty::Struct(index) => self.structs[index].raw_size,
            _ => (INTEGERS.iter().find(|(integer, _)| *integer == ty)).map(|(_, size)| *size),
        }
    }

    /// Writes something whose changes of context end with it.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let context = self.context.clone();
        let written = write(self);
        self.context = context;
        written
    }
}
