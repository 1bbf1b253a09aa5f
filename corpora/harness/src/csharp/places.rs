//! The places that can be reached from the variables in scope.

use super::family::Field;
use super::state::{Generator, Place, Storage};
use super::types::{INT, LENGTH, Ty};

/// Stands for an index that is yet to be chosen.
const INDEX: char = '#';
/// How many variables are tried before the search gives up on chance.
const TRIES: usize = 8;

impl Generator<'_> {
    /// A place that passes the test. Recent variables are more likely.
    pub fn place(&mut self, suits: impl Fn(&Place) -> bool) -> Option<Place> {
        let count = self.variables.len();
        for _ in 0..TRIES.min(2 * count) {
            let index = self.random.below(count).max(self.random.below(count));
            let mut found = Vec::new();
            self.reachable(self.variables[index].clone(), &mut found);
            found.retain(&suits);
            if let Some(mut place) = self.random.pick_any(found) {
                while place.text.contains(INDEX) {
                    place.text = place.text.replacen(INDEX, &self.index(), 1);
                }
                return Some(place);
            }
        }
        self.variables.iter().rfind(|place| suits(place)).cloned()
    }

    /// A place that may be assigned here.
    pub fn target(&mut self, suits: impl Fn(&Ty) -> bool) -> Option<Place> {
        let is_quiet = self.context.is_quiet;
        self.place(|place| {
            place.is_writable && suits(&place.ty) && (!is_quiet || place.storage == Storage::Local)
        })
    }

    pub fn index(&mut self) -> String {
        let integers = self.variables.iter().filter(|place| place.ty == INT);
        let counters = integers.clone().filter(|it| it.storage == Storage::Counter);
        let variable = self.random.pick_any(integers.chain(counters)).cloned();
        let Some(Place { text, storage, .. }) = variable.filter(|_| !self.random.one_in(4)) else {
            let beyond = usize::from(self.risks());
            return self.random.below(LENGTH + beyond).to_string();
        };
        match (storage == Storage::Counter, self.risks()) {
            (true, false) => text,
            (true, true) => format!("{text} {}", self.random.pick(&["+ 1", "- 1", "* 2"])),
            (false, true) => format!("{text} {}", self.random.pick(&["% 4", "% 5", "& 7"])),
            (false, false) => format!("{text} & {}", LENGTH - 1),
        }
    }

    /// The fields of a struct or a class.
    pub fn fields(&self, ty: &Ty) -> Vec<Field> {
        let field = |name: &str, ty: &Ty| Field {
            name: name.to_owned(),
            ty: ty.clone(),
            is_writable: true,
        };
        match ty {
            Ty::Struct(index) => self.family.structs[*index].fields.clone(),
            Ty::Class(index) => self.family.classes[..=*index].concat(),
            Ty::Cell(value) => vec![field("Value", value)],
            Ty::Pair(first, second) => vec![field("First", first), field("Second", second)],
            _ => Vec::new(),
        }
    }

    /// The place, and all that lie within or behind it.
    pub fn reachable(&self, place: Place, found: &mut Vec<Place>) {
        let Place { text, ty, .. } = &place;
        let storage = if ty.is_reference() {
            Storage::Heap
        } else {
            place.storage
        };
        for field in self.fields(ty) {
            let inner = Place {
                text: format!("{text}.{}", field.name),
                is_writable: field.is_writable && (place.is_writable || ty.is_reference()),
                ty: field.ty,
                storage,
            };
            self.reachable(inner, found);
        }
        if let Ty::Array(element) | Ty::Span(element) | Ty::Matrix(element) = ty {
            let row = if let Ty::Matrix(_) = ty { "1, " } else { "" };
            let text = format!("{text}[{row}{INDEX}]");
            self.reachable(Place::new(text, (**element).clone(), storage), found);
        }
        found.push(place);
    }
}
