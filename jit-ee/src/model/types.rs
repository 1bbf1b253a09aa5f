//! The types of spmi's rows and structs as values, made from the text of their declarations.

use super::spellings::*;
use crate::calls::Call;
use crate::codec::wire;
use crate::constants::{ENUMERATIONS, FLAGS};
use crate::description::{Base, Type};
use crate::target::Target;
use crate::{older, structs};

/// A Rust type in a row or a struct.
#[derive(Clone, Copy)]
pub(crate) struct Typed {
    pub kind: Kind,
    pub pointers: u8,
    /// Whether the outermost pointer is `*mut`.
    pub is_mutable: bool,
    /// Whether the innermost pointer is `*const`.
    pub is_const: bool,
    /// The length of an array.
    pub length: Option<usize>,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Void,
    Bool,
    Char,
    Integer(u8),
    Address,
    Callback,
    Handle(&'static str),
    Numbers(Enumeration),
    Struct(Struct),
}

#[derive(Clone, Copy)]
pub(crate) struct Enumeration(&'static EnumSpelling);

#[derive(Clone, Copy)]
pub(crate) struct Struct(&'static StructSpelling);

/// A field of a [`Struct`].
pub(crate) struct Member {
    /// How headers spell it, with `|` between spellings.
    pub names: &'static str,
    pub ty: Typed,
    pub offset: usize,
    /// Of one element, for an array.
    pub bytes: usize,
    /// Whether the JIT fills it in, in a struct that goes both ways.
    pub is_input: bool,
    /// For a member of the union in a lookup, the `needsRuntimeLookup` that makes it valid.
    pub valid_when: Option<bool>,
}

/// The signature of a [`Call`].
pub(crate) struct Row {
    pub result: Typed,
    pub parameters: Vec<(&'static str, Typed, Extent)>,
}

impl Kind {
    fn named(name: &str) -> Kind {
        let handle = HANDLES.iter().find(|handle| handle.0 == name);
        match name {
            "" | "c_void" => Kind::Void,
            "bool" => Kind::Bool,
            "c_char" => Kind::Char,
            "u8" => Kind::Integer(1),
            "u16" => Kind::Integer(2),
            // Helpers keep their numbers in a record, and are named through their interface.
            "u32" | "i32" | "Helper" => Kind::Integer(4),
            "u64" | "usize" => Kind::Integer(8),
            "Address" => Kind::Address,
            "TrapFn" => Kind::Callback,
            _ => (handle.map(|handle| Kind::Handle(handle.1)))
                .or(Enumeration::named(name).map(Kind::Numbers))
                .or(Struct::named(name).map(Kind::Struct))
                .unwrap_or_else(|| panic!("the type {name} has no spelling")),
        }
    }

    /// How a record marks a handle with this typedef.
    pub(crate) fn mark_of_handle(typedef: &str) -> wire::Kind {
        let known = HANDLES.iter().find(|handle| handle.1 == typedef);
        known.map_or(wire::Kind::Address, |handle| handle.2)
    }
}

impl Typed {
    fn parse(text: &str) -> Typed {
        let text = text.trim();
        if let Some(array) = text.strip_prefix('[') {
            let (item, length) = array.split_once(';').expect("an array has a length");
            return Typed {
                length: length.trim_matches([' ', ']']).parse().ok(),
                ..Typed::parse(item)
            };
        }
        let Some(pointer) = text.strip_prefix('*') else {
            return Typed {
                kind: Kind::named(text),
                pointers: 0,
                is_mutable: false,
                is_const: false,
                length: None,
            };
        };
        let (qualifier, rest) = (pointer.trim_start())
            .split_once(char::is_whitespace)
            .expect("`const` or `mut`, and a type");
        let pointee = Typed::parse(rest);
        Typed {
            pointers: pointee.pointers + 1,
            is_mutable: qualifier == "mut",
            is_const: pointee.is_const || pointee.pointers == 0 && qualifier == "const",
            ..pointee
        }
    }

    /// The type as a header would have it.
    pub(crate) fn in_header(self) -> Type {
        let base = match self.kind {
            Kind::Void | Kind::Address => Base::Void,
            Kind::Bool => Base::Bool,
            Kind::Char => Base::Char,
            Kind::Integer(bytes) => Base::Integer(bytes),
            Kind::Callback => Base::Function,
            Kind::Handle(name) => Base::Handle(name.into()),
            Kind::Numbers(numbers) => Base::Enum(numbers.name().into(), numbers.bytes()),
            Kind::Struct(ours) => Base::Struct(ours.name().into()),
        };
        let is_pointer = matches!(self.kind, Kind::Address | Kind::Callback);
        Type {
            base,
            pointers: self.pointers + u8::from(is_pointer),
            is_const: self.is_const,
        }
    }

    /// Whether a parameter or result that a header declares can be used as one of this type.
    pub(crate) fn fits(self, theirs: &Type) -> bool {
        let is_word = |ty: &Type| ty.scalar_bytes() == Some(8) && ty.base != Base::Float(8);
        match (self.kind, self.pointers) {
            (Kind::Void, 1) | (Kind::Callback, 0) => return theirs.pointers > 0,
            (Kind::Integer(1), 1) if theirs.pointee().is_some_and(|to| to.is_void()) => {
                return true;
            }
            _ => {}
        }
        let Some(pointers) = theirs.pointers.checked_sub(self.pointers) else {
            return false;
        };
        let rest = Type {
            pointers,
            ..theirs.clone()
        };
        let bytes = match rest.base {
            Base::Integer(bytes) | Base::Enum(_, bytes) => Some(bytes),
            Base::Char => Some(1),
            _ => None,
        };
        // A register holds any narrow number, but memory only one of the same size.
        let holds = |ours: u8| match self.pointers {
            0 => bytes.is_some_and(|bytes| (bytes == 8) == (ours == 8)),
            _ => bytes == Some(ours),
        };
        match self.kind {
            Kind::Address => is_word(&rest),
            _ if pointers > 0 => false,
            Kind::Integer(bytes) => holds(bytes),
            Kind::Numbers(numbers) => holds(numbers.bytes()),
            _ => rest.base == self.in_header().base,
        }
    }
}

impl Enumeration {
    pub(crate) fn named(ours: &str) -> Option<Enumeration> {
        Self::all().find(|it| it.0.ours == ours)
    }

    pub(crate) fn all() -> impl Iterator<Item = Enumeration> {
        ENUMS.iter().map(Enumeration)
    }

    /// In the headers.
    pub(crate) fn name(self) -> &'static str {
        self.0.theirs
    }

    pub(crate) fn numbering(self) -> Numbering {
        self.0.numbering
    }

    /// Of a value of ours.
    pub(crate) fn bytes(self) -> u8 {
        match self.0.ours {
            "SysVClass" | "sig_flag" => 1,
            "jit_flag" => 8,
            _ => 4,
        }
    }

    /// Each item's spellings in the headers, with our number for it as a header would give it.
    pub(crate) fn items(self) -> Vec<(String, i64)> {
        let machines = Target::ALL.map(|target| (target.name(), target.machine().into()));
        let listed = (ENUMERATIONS.iter().chain(FLAGS)).find(|it| it.0 == self.0.items_of);
        let spelled = |&(item, number): &(&str, i64)| {
            let renamed = self.0.renamed.iter().find(|it| it.0 == item);
            let names = renamed.map_or(format!("{}{item}", self.0.prefix), |it| it.1.into());
            match self.0.numbering {
                Numbering::BitNumbers => (names, number.trailing_zeros().into()),
                _ => (names, number),
            }
        };
        let items = listed.map_or(machines.as_slice(), |it| it.1);
        items.iter().map(spelled).collect()
    }
}

impl Struct {
    pub(crate) fn named(ours: &str) -> Option<Struct> {
        STRUCTS.iter().find(|it| it.ours == ours).map(Struct)
    }

    /// In the headers.
    pub(crate) fn name(self) -> &'static str {
        self.0.theirs
    }

    /// Whether spmi looks at its fields, and does not merely store them.
    pub(crate) fn is_read(self) -> bool {
        self.0.is_read
    }

    fn declared(self) -> &'static structs::Declared {
        let mut all = structs::DECLARED.iter().chain(older::DECLARED);
        all.find(|it| it.name == self.0.ours)
            .expect("only a struct has a spelling")
    }

    pub(crate) fn size(self) -> usize {
        self.declared().size
    }

    pub(crate) fn members(self) -> Vec<Member> {
        let mut members = Vec::new();
        for (index, field) in self.declared().fields.iter().enumerate() {
            let declared = Typed::parse(field.ty);
            let plain = Member {
                names: field.name,
                ty: declared,
                offset: field.offset,
                bytes: field.size / declared.length.unwrap_or(1),
                is_input: index < self.0.inputs,
                valid_when: None,
            };
            let spellings = self.0.fields.iter().filter(|it| it.ours == field.name);
            let spelled: Vec<_> = spellings.map(|it| plain.spelled(it)).collect();
            if spelled.is_empty() {
                members.push(plain);
            }
            members.extend(spelled.into_iter().filter(|it| !it.names.is_empty()));
        }
        members
    }
}

impl Member {
    fn spelled(&self, spelling: &FieldSpelling) -> Member {
        let ty = match spelling.ty {
            "" => self.ty,
            text => Typed::parse(text),
        };
        Member {
            names: spelling.theirs,
            ty,
            offset: self.offset + spelling.offset,
            bytes: match ty.kind {
                Kind::Struct(inner) if ty.pointers == 0 => inner.size(),
                _ => self.bytes,
            },
            valid_when: spelling.valid_when,
            ..*self
        }
    }
}

impl Row {
    pub(crate) fn of(call: Call) -> Row {
        let typed = |name: &str, declared: &str| {
            let mut numbers = NUMBERS_IN_CALLS.iter();
            let holds = numbers.find(|it| it.0 == call && it.1 == name);
            Typed::parse(holds.map_or(declared, |it| it.2))
        };
        let parameter = |&(name, declared): &(&'static str, &str)| {
            let mut arrays = ARRAYS_IN_CALLS.iter();
            let array = arrays.find(|it| it.0 == call && it.1 == name);
            let extent = array.map_or(Extent::One, |it| it.2);
            (name, typed(name, declared), extent)
        };
        let (parameters, result) = call.declared();
        Row {
            result: typed(RESULT, result),
            parameters: parameters.iter().map(parameter).collect(),
        }
    }
}
