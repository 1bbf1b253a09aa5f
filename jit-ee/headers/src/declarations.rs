//! From debug information to signatures, layouts and enumerations.

// DWARF's names keep the case of its standard.
#![allow(non_upper_case_globals)]

use crate::debug_info::{Entries, Entry, Id};
use anyhow::{Result, ensure};
use gimli::constants::*;
use jit_ee::description::*;
use std::collections::BTreeMap;

const RECORDS: [DwTag; 3] = [DW_TAG_structure_type, DW_TAG_class_type, DW_TAG_union_type];

/// Collects the structs and enumerations that the methods it is asked for mention.
pub(crate) struct Declarations<'a> {
    entries: &'a Entries,
    pub structs: BTreeMap<String, Layout>,
    pub enums: BTreeMap<String, Vec<(String, i64)>>,
}

fn void_pointer() -> Type {
    Type {
        pointers: 1,
        ..Type::default()
    }
}

impl<'a> Declarations<'a> {
    pub(crate) fn new(entries: &'a Entries) -> Self {
        Declarations {
            entries,
            structs: BTreeMap::new(),
            enums: BTreeMap::new(),
        }
    }

    fn entry(&self, id: Id) -> &'a Entry {
        &self.entries.0[&id]
    }

    /// With the classes that it is in. A type without a name has that of its typedef, or else its
    /// position.
    fn qualified_name(&self, id: Id) -> String {
        let entry = self.entry(id);
        let position = |parent: Id| {
            let mut siblings = self.entry(parent).children.iter();
            siblings.position(|&sibling| sibling == id).unwrap_or(0)
        };
        let typedef = || {
            let mut all = self.entries.0.values();
            let typedef = all.find(|it| it.tag == DW_TAG_typedef && it.ty() == Some(id))?;
            typedef.name.clone()
        };
        let name = entry.name.clone().or_else(typedef);
        let name = name.unwrap_or_else(|| format!("#{}", entry.parent.map_or(0, position)));
        match entry
            .parent
            .filter(|&it| RECORDS.contains(&self.entry(it).tag))
        {
            Some(outer) => format!("{}::{name}", self.qualified_name(outer)),
            None => name,
        }
    }

    /// The definition of a class, struct or enumeration.
    fn find(&self, qualified: &str) -> Option<Id> {
        let name = qualified.rsplit("::").next();
        let is_it = |&(&id, entry): &(&Id, &Entry)| {
            entry.name.as_deref() == name
                && !entry.has(DW_AT_declaration)
                && (RECORDS.contains(&entry.tag)
                    || [DW_TAG_enumeration_type, DW_TAG_typedef].contains(&entry.tag))
                && self.qualified_name(id) == qualified
        };
        self.entries.0.iter().find(is_it).map(|(&id, _)| id)
    }

    /// Adds a type that no signature need mention, if the headers have it.
    pub(crate) fn include(&mut self, qualified: &str) {
        self.ty(self.find(qualified));
    }

    /// The virtual methods of a class, its own and those it inherits, in the order of their slots.
    pub(crate) fn methods(&mut self, class: &str) -> Result<Vec<Signature>> {
        let mut by_slot = BTreeMap::new();
        let mut next = self.find(class);
        while let Some(id) = next {
            let methods = self.entries.children(id, DW_TAG_subprogram);
            for (method, entry) in methods.filter(|(_, it)| it.has(DW_AT_virtuality)) {
                let name = entry.name.as_deref().unwrap_or_default();
                let slot = entry.size(DW_AT_vtable_elem_location);
                ensure!(
                    slot.is_some() && !name.starts_with('~'),
                    "{class} has the virtual method {name}, which needs a newer spmi"
                );
                by_slot.entry(slot).or_insert(method);
            }
            let mut bases = self.entries.children(id, DW_TAG_inheritance);
            next = bases.next().and_then(|(_, base)| base.ty());
            ensure!(
                bases.next().is_none(),
                "{class} has several base classes, which needs a newer spmi"
            );
        }
        Ok(by_slot.values().map(|&it| self.signature(it)).collect())
    }

    fn signature(&mut self, declaration: Id) -> Signature {
        let entries = self.entries;
        let parameters_of = |method: Id| {
            let all = entries.children(method, DW_TAG_formal_parameter);
            all.map(|it| it.1).filter(|it| !it.has(DW_AT_artificial))
        };
        let mut all = entries.0.iter();
        let definition = all.find(|(_, it)| it.size(DW_AT_specification) == Some(declaration));
        let mut defined = definition
            .into_iter()
            .flat_map(|(&id, _)| parameters_of(id));
        let mut parameters = Vec::new();
        for (number, parameter) in (1..).zip(parameters_of(declaration)) {
            let name = defined.next().and_then(|defined| defined.name.clone());
            parameters.push(Parameter {
                name: name.unwrap_or_else(|| format!("parameter{number}")),
                ty: self.ty(parameter.ty()),
                hint: Hint::default(),
            });
        }
        let method = self.entry(declaration);
        Signature {
            name: method.name.clone().unwrap_or_default(),
            result: self.ty(method.ty()),
            parameters,
            kind: None,
        }
    }

    fn ty(&mut self, id: Option<Id>) -> Type {
        let Some(id) = id else {
            return Type::default();
        };
        let entry = self.entry(id);
        let name = entry.name.as_deref().unwrap_or_default();
        let bytes = entry.size(DW_AT_byte_size).unwrap_or(0) as u8;
        match entry.tag {
            // However a platform declares it, it travels as one pointer.
            _ if name.contains("va_list") => void_pointer(),
            DW_TAG_typedef if name.ends_with("_HANDLE") && self.is_pointer(entry.ty()) => {
                Type::of(Base::Handle(name.into()))
            }
            DW_TAG_const_type => {
                let ty = self.ty(entry.ty());
                let is_const = ty.is_const || ty.pointers == 0;
                Type { is_const, ..ty }
            }
            DW_TAG_pointer_type | DW_TAG_reference_type => self.pointer_to(entry.ty()),
            DW_TAG_base_type => Type::of(match entry.number(DW_AT_encoding) {
                Some(it) if it == DW_ATE_boolean.0.into() => Base::Bool,
                Some(it) if it == DW_ATE_float.0.into() => Base::Float(bytes),
                _ if name == "char" => Base::Char,
                _ => Base::Integer(bytes),
            }),
            DW_TAG_enumeration_type => Type::of(Base::Enum(self.add_enum(id), bytes)),
            DW_TAG_subroutine_type => Type::of(Base::Function),
            tag if RECORDS.contains(&tag) => Type::of(Base::Struct(self.add_struct(id))),
            _ => self.ty(entry.ty()),
        }
    }

    /// The type behind typedefs and qualifiers.
    fn bare(&self, id: Option<Id>) -> Option<Id> {
        let entry = self.entry(id?);
        match entry.tag {
            DW_TAG_typedef | DW_TAG_const_type | DW_TAG_volatile_type => self.bare(entry.ty()),
            _ => id,
        }
    }

    fn is_pointer(&self, id: Option<Id>) -> bool {
        (self.bare(id)).is_some_and(|id| self.entry(id).tag == DW_TAG_pointer_type)
    }

    fn pointer_to(&mut self, pointee: Option<Id>) -> Type {
        let bare = self.bare(pointee);
        if let Some(opaque) = bare.filter(|&id| self.entry(id).has(DW_AT_declaration)) {
            return Type::of(Base::Handle(format!("{}*", self.qualified_name(opaque))));
        }
        let ty = self.ty(pointee);
        Type {
            pointers: ty.pointers.saturating_add(1),
            ..ty
        }
    }

    fn add_enum(&mut self, id: Id) -> String {
        let name = self.qualified_name(id);
        let items = self.entries.children(id, DW_TAG_enumerator);
        let items = items.filter_map(|(_, it)| it.name.clone().zip(it.number(DW_AT_const_value)));
        self.enums.entry(name.clone()).or_insert(items.collect());
        name
    }

    fn add_struct(&mut self, id: Id) -> String {
        let name = self.qualified_name(id);
        if !self.structs.contains_key(&name) {
            // It may point to itself.
            self.structs.insert(name.clone(), Layout::default());
            let size = self.entry(id).size(DW_AT_byte_size).unwrap_or(0);
            let fields = self.fields(id, 0);
            self.structs.insert(name.clone(), Layout { size, fields });
        }
        name
    }

    /// `start` is the bit at which the struct lies in the one that is being described.
    fn fields(&mut self, id: Id, start: usize) -> Vec<Field> {
        let mut fields = Vec::new();
        for &child in &self.entry(id).children {
            let member = self.entry(child);
            let is_static = member.has(DW_AT_declaration);
            if ![DW_TAG_member, DW_TAG_inheritance].contains(&member.tag) || is_static {
                continue;
            }
            let bit_offset = start + bit_offset(member);
            let Some(name) = member.name.clone() else {
                let inner = self.bare(member.ty());
                fields.extend(inner.map_or(Vec::new(), |it| self.fields(it, bit_offset)));
                continue;
            };
            fields.push(Field {
                name,
                ty: self.ty(member.ty()),
                bit_offset,
                bits: member.size(DW_AT_bit_size).map(|bits| bits as u32),
                length: self.array_length(member.ty()),
                hint: Hint::default(),
            });
        }
        fields
    }

    /// Over all dimensions. A flexible array has none.
    fn array_length(&self, id: Option<Id>) -> Option<usize> {
        let array = self.bare(id)?;
        let entry = self.entry(array);
        if entry.tag != DW_TAG_array_type {
            return None;
        }
        let length = |(_, range): (Id, &Entry)| {
            let last = range.size(DW_AT_upper_bound);
            (range.size(DW_AT_count)).unwrap_or(last.map_or(0, |last| last + 1))
        };
        let dimensions = self.entries.children(array, DW_TAG_subrange_type);
        let outer: usize = dimensions.map(length).product();
        Some(outer * self.array_length(entry.ty()).unwrap_or(1))
    }
}

fn bit_offset(member: &Entry) -> usize {
    let size = |attribute| member.size(attribute).unwrap_or(0);
    let unit = 8 * size(DW_AT_data_member_location);
    match member.size(DW_AT_bit_offset) {
        // The older form counts from the top of the word that holds the bit-field.
        Some(from_top) => unit + 8 * size(DW_AT_byte_size) - from_top - size(DW_AT_bit_size),
        None => unit + size(DW_AT_data_bit_offset),
    }
}
