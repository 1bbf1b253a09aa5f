//! Loading, storing and taking addresses, in each way that IL has for it.

use super::state::{Generator, INTEGERS, Location, Place, Ty, lines};

/// Of every array.
pub const LENGTH: usize = 4;

impl Place {
    pub fn address(&self) -> String {
        match &self.location {
            Location::Local(name) => format!("ldloca {name}\n"),
            Location::Argument(name) => format!("ldarga {name}\n"),
            Location::Static(name) => format!("ldsflda {name}\n"),
            Location::Indirect(code) => code.clone(),
            Location::Field(owner, name) => format!("{}ldflda {name}\n", owner.address()),
            Location::Element(code) => format!("{code}ldelema {}\n", self.ty),
        }
    }

    /// The variable that it is in. None if it is reached through a pointer, and so may be in any.
    pub fn variable(&self) -> Option<&str> {
        match &self.location {
            Location::Local(name) | Location::Argument(name) | Location::Static(name) => Some(name),
            Location::Field(owner, _) => owner.variable(),
            Location::Indirect(_) | Location::Element(_) => None,
        }
    }
}

impl Generator {
    pub fn place(&mut self, suits: impl Fn(&Self, Ty) -> bool) -> Option<Place> {
        let mut found = Vec::new();
        for mut variable in self.variables.clone() {
            if let Location::Element(code) = &mut variable.location {
                *code += &self.index();
            }
            self.within(variable, &mut found);
        }
        found.retain(|place| suits(self, place.ty));
        self.random.pick_any(found)
    }

    fn within(&self, place: Place, found: &mut Vec<Place>) {
        if let Ty::Struct(index) = place.ty {
            for (name, ty) in &self.structs[index].fields {
                let location = Location::Field(Box::new(place.clone()), name.clone());
                self.within(Place { location, ty: *ty }, found);
            }
        }
        found.push(place);
    }

    fn index(&mut self) -> String {
        let integers = self.variables.iter().filter_map(|place| match place {
            Place {
                location: Location::Local(name),
                ty: Ty::Int32,
            } => Some(name.clone()),
            _ => None,
        });
        let Some(local) = self.random.pick_any(integers) else {
            return format!("ldc.i4 {}\n", self.random.below(LENGTH));
        };
        let mask = if self.risks() { 7 } else { LENGTH - 1 };
        let widening = self.random.pick(&["", "", "conv.i\n"]);
        lines(&format!("ldloc {local}; ldc.i4 {mask}; and")) + widening
    }

    /// An integer somewhere among the bytes of a raw struct.
    pub fn bytes_as(&mut self, ty: Ty) -> Option<Place> {
        let size = INTEGERS.iter().find(|(integer, _)| *integer == ty)?.1;
        let owner = self.place(|this, owner| {
            matches!(owner, Ty::Struct(_)) && this.raw_size(owner).is_some_and(|it| it >= size)
        })?;
        let offset = self.random.below(self.raw_size(owner.ty)? - size + 1);
        let location = Location::Indirect(format!("{}ldc.i4 {offset}\nadd\n", owner.address()));
        Some(Place { location, ty })
    }

    /// `volatile.` asks for alignment, which only a whole variable is sure to have.
    fn prefix(&mut self, place: &Place) -> &'static str {
        let is_whole = matches!(
            place.location,
            Location::Local(_) | Location::Argument(_) | Location::Static(_)
        );
        match self.random.below(6) {
            0 if is_whole => "volatile.\n",
            1 if !is_whole && self.raw_size(place.ty).is_some() => "unaligned. 1\n",
            _ => "",
        }
    }

    pub fn load(&mut self, place: &Place) -> String {
        let ty = place.ty;
        match &place.location {
            _ if self.random.one_in(6) => self.load_indirect(place),
            Location::Local(name) => format!("ldloc {name}\n"),
            Location::Argument(name) => format!("ldarg {name}\n"),
            Location::Static(name) => format!("{}ldsfld {name}\n", self.prefix(place)),
            Location::Indirect(_) => self.load_indirect(place),
            Location::Field(owner, name) if self.random.one_in(3) => {
                format!("{}ldfld {name}\n", self.load(owner))
            }
            Location::Field(owner, name) => format!("{}ldfld {name}\n", owner.address()),
            Location::Element(code) => format!("{code}ldelem {ty}\n"),
        }
    }

    fn load_indirect(&mut self, place: &Place) -> String {
        let instruction = match place.ty.suffix() {
            Some(suffix) if !self.random.one_in(4) => format!("ldind.{suffix}"),
            _ => format!("ldobj {}", place.ty),
        };
        format!("{}{}{instruction}\n", place.address(), self.prefix(place))
    }

    /// The code before the value, and the code after it.
    pub fn store(&mut self, place: &Place) -> (String, String) {
        let ty = place.ty;
        match &place.location {
            _ if self.random.one_in(6) => self.store_indirect(place),
            Location::Local(name) => (String::new(), format!("stloc {name}\n")),
            Location::Argument(name) => (String::new(), format!("starg {name}\n")),
            Location::Static(name) => {
                let prefix = self.prefix(place);
                (String::new(), format!("{prefix}stsfld {name}\n"))
            }
            Location::Indirect(_) => self.store_indirect(place),
            Location::Field(owner, name) => (owner.address(), format!("stfld {name}\n")),
            Location::Element(code) => (code.clone(), format!("stelem {ty}\n")),
        }
    }

    fn store_indirect(&mut self, place: &Place) -> (String, String) {
        let instruction = match place.ty.suffix() {
            Some(suffix) if !self.random.one_in(4) => format!("stind.{}", suffix.replace('u', "i")),
            _ => format!("stobj {}", place.ty),
        };
        let prefix = self.prefix(place);
        (place.address(), format!("{prefix}{instruction}\n"))
    }
}
