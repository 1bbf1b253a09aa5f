//! Expressions of any type: literals, new objects, variables and calls. Each is primary or in
//! parentheses.

use super::state::{Generator, Method, MethodKind, Passing, Place, Storage};
use super::theme::Form;
use super::types::{CLASSES, Constraint, INT, LENGTH, Ty};
use crate::marked::{belonging_to, optional, replaceable};

/// No call is made that would take a method past this many statements.
const COST_LIMIT: usize = 600;
/// An `object` may be an array of objects, and so on without end.
const DEEPEST_NESTING: usize = 3;
pub const RECURSION_DEPTH: usize = 3;

impl Generator<'_> {
    pub fn expression(&mut self, ty: &Ty, depth: u32) -> String {
        let made = match self.random.below(if depth == 0 { 6 } else { 20 }) {
            // To allocate, or to cast, is to call.
            _ if self.context.is_quiet && self.context.in_loop && ty.is_reference() => {
                self.place(|place| place.ty == *ty).map(|place| place.text)
            }
            0 => None,
            1..=5 => self.place(|place| place.ty == *ty).map(|place| place.text),
            _ => self.compound(ty, depth - 1),
        };
        let text = made.unwrap_or_else(|| match ty {
            Ty::Bool if !self.variables.is_empty() => self.comparison(0),
            _ => self.fresh(ty, depth),
        });
        replaceable(&ty.simplest(), &text)
    }

    /// Often a constant or a new object, from which the JIT may draw conclusions.
    pub fn known_or_any(&mut self, ty: &Ty, depth: u32) -> String {
        match self.random.one_in(3) {
            true => self.part(ty, 0),
            false => self.expression(ty, depth),
        }
    }

    fn compound(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        match self.random.pick(&self.taste.forms) {
            Form::Call => self.call_giving(ty, depth),
            _ if ty.is_span() => None,
            Form::Conditional => Some(self.conditional(ty, depth)),
            Form::Assignment if self.context.is_quiet || self.random.one_in(2) => {
                self.assignment(ty, depth)
            }
            Form::Assignment => Some(format!("Opaque({})", self.expression(ty, depth))),
            Form::Field => (self.part_of_value(ty, depth)).or_else(|| self.operation(ty, depth)),
            Form::Fresh => None,
            Form::Failing if self.context.is_guarded => {
                Some(format!("MayThrow({})", self.expression(ty, depth)))
            }
            Form::Operation | Form::Failing => self.operation(ty, depth),
        }
    }

    fn operation(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        if self.random.one_in(4)
            && let Some(text) = self.through_object(ty, depth)
        {
            return Some(text);
        }
        match ty {
            Ty::Bool => Some(self.test(depth)),
            Ty::Integer(_) | Ty::Real(_) | Ty::Vector(..) | Ty::Flags(_) | Ty::Kind(_) => {
                Some(self.arithmetic(ty, depth))
            }
            _ => self.cast(ty, depth),
        }
    }

    fn conditional(&mut self, ty: &Ty, depth: u32) -> String {
        let test = self.expression(&Ty::Bool, depth);
        let then = self.expression(ty, depth);
        format!("({test} ? {then} : {})", self.expression(ty, depth))
    }

    fn assignment(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let target = self.target(|other| other == ty)?;
        Some(format!(
            "({} = {})",
            target.text,
            self.expression(ty, depth)
        ))
    }

    /// A field of a value that need not be in a variable, such as a call's result.
    fn part_of_value(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let owners = self.palette.iter().flat_map(|owner| {
            let fields = self.fields(owner).into_iter();
            fields.map(move |field| (owner.clone(), field))
        });
        let owners: Vec<_> = owners.filter(|(_, field)| field.ty == *ty).collect();
        let (owner, field) = self.random.pick_any(owners)?;
        let value = self.expression(&owner, depth + 1);
        Some(format!("{value}.{}", field.name))
    }

    pub fn literal(&mut self, ty: &Ty) -> String {
        let number = self.random.number();
        match ty {
            Ty::Bool => (number % 2 == 0).to_string(),
            Ty::Integer("int") if number as i32 >= 0 => (number as i32).to_string(),
            Ty::Real(name) if self.random.one_in(12) => {
                let special = ["NaN", "NegativeZero", "PositiveInfinity", "MaxValue"];
                format!("{name}.{}", self.random.pick(&special))
            }
            Ty::Real(name) => format!("({:?}{})", number as f64 / 4.0, &name[..1]),
            _ => format!("(({ty})({number}L))"),
        }
    }

    /// A value that is made here. At depth 0 that has no effect, and reads no variable.
    pub fn fresh(&mut self, ty: &Ty, depth: u32) -> String {
        let is_null =
            self.context.nesting >= DEEPEST_NESTING || self.random.one_in(self.taste.null_odds);
        if ty.is_reference() && is_null {
            return ty.simplest();
        }
        self.context.nesting += 1;
        let text = self.construction(ty, depth);
        self.context.nesting -= 1;
        text
    }

    fn construction(&mut self, ty: &Ty, depth: u32) -> String {
        let seed = self.random.below(100);
        match ty {
            Ty::Struct(_) => self.fresh_struct(ty, depth),
            Ty::Class(index) => self.fresh_object(*index),
            Ty::Interface | Ty::Object => {
                let class = Ty::Class(self.random.below(CLASSES));
                let is_concrete = |other: &Ty| !matches!(other, Ty::Interface | Ty::Object);
                let actual = self.type_that(|other| other.is_a(ty) && is_concrete(other));
                format!("(({ty}){})", self.part(&actual.unwrap_or(class), depth))
            }
            Ty::String if self.random.one_in(2) => format!("Text({seed})"),
            Ty::String => format!(
                "{:?}",
                self.random.pick(&["", "a", "bb", "ccc", "dddddddddd"])
            ),
            Ty::Nullable(value) if !self.random.one_in(4) => {
                format!("(({ty}){})", self.part(value, depth))
            }
            Ty::Nullable(_) | Ty::Parameter(..) => ty.simplest(),
            Ty::Array(element) => self.fresh_array(element, depth),
            Ty::Matrix(element) => format!("(new {element}[2, {LENGTH}])"),
            Ty::Span(element) => {
                let array = self.part(&(**element).clone().array(), depth);
                format!("(new {ty}({array}))")
            }
            Ty::Func(parameter, result) => self.lambda(parameter, result, depth),
            Ty::Cell(value) => format!("(new {ty}({}))", self.part(value, depth)),
            Ty::Pair(first, second) => {
                let first = self.part(first, depth);
                format!("(new {ty}({first}, {}))", self.part(second, depth))
            }
            Ty::Vector(name, element, count) => {
                let is_broadcast = *count > 8 || self.random.one_in(2);
                let lanes = if is_broadcast { 1 } else { *count };
                let lanes: Vec<String> = (0..lanes).map(|_| self.part(element, depth)).collect();
                match ty.is_generic_vector() {
                    true => format!("{name}.Create({})", lanes.join(", ")),
                    false => format!("(new {name}({}))", lanes.join(", ")),
                }
            }
            _ => self.literal(ty),
        }
    }

    pub fn part(&mut self, ty: &Ty, depth: u32) -> String {
        match depth {
            0 => replaceable(&ty.simplest(), &self.fresh(ty, 0)),
            _ => self.expression(ty, depth - 1),
        }
    }

    fn fresh_struct(&mut self, ty: &Ty, depth: u32) -> String {
        match self.random.below(6) {
            0 => ty.simplest(),
            1 | 2 if depth > 0 => {
                let mut assigned = String::new();
                for field in self.fields(ty) {
                    if field.is_writable && self.random.one_in(2) {
                        let value = self.part(&field.ty, depth);
                        assigned += &optional(&format!("{} = {value}, ", field.name));
                    }
                }
                format!("(new {ty} {{ {assigned}}})")
            }
            _ => format!("{ty}.Make({})", self.part(&INT, depth.min(1))),
        }
    }

    fn fresh_object(&mut self, class: usize) -> String {
        let seed = self.random.below(100);
        let actual = match self.subclass.clone() {
            Some(own) if class + 1 < CLASSES && self.random.one_in(2) => own,
            _ => Ty::Class(class + self.random.below(CLASSES - class)).to_string(),
        };
        format!("((C{class})new {actual}({seed}))")
    }

    /// An array of references may be one of a narrower type.
    fn fresh_array(&mut self, element: &Ty, depth: u32) -> String {
        let is_narrower =
            |other: &Ty| other.is_reference() && other.is_element() && other.is_a(element);
        let narrower = self.type_that(is_narrower);
        let actual = narrower.filter(|_| self.random.one_in(3));
        let actual = actual.unwrap_or_else(|| element.clone());
        let length = match self.risks() {
            true => self.random.below(LENGTH),
            false => LENGTH,
        };
        let made = if !actual.is_reference() && self.random.one_in(3) {
            format!("new {actual}[{length}]")
        } else {
            let items = (0..length).map(|index| {
                let depth = if index == 1 { depth } else { 0 };
                format!("{}, ", self.part(&actual, depth))
            });
            format!("new {actual}[] {{ {}}}", items.collect::<String>())
        };
        format!("(({element}[]){made})")
    }

    fn lambda(&mut self, parameter: &Ty, result: &Ty, depth: u32) -> String {
        let name = self.name("p");
        let body = self.scoped(|this| {
            this.context.is_leaf = true;
            this.context.kind = MethodKind::Plain;
            let may_capture = |place: &Place| {
                matches!(place.storage, Storage::Local | Storage::Heap) && depth > 0
            };
            this.variables.retain(may_capture);
            this.variables
                .push(Place::new(name.clone(), parameter.clone(), Storage::Local));
            this.expression(result, 2)
        });
        format!("((Func<{parameter}, {result}>)({name} => unchecked({body})))")
    }

    /// A method that may be called here, with types for its type parameters.
    pub fn callee(&mut self, suits: impl Fn(&Method) -> bool) -> Option<Method> {
        if !self.may_call() {
            return None;
        }
        let mut candidates = Vec::new();
        for method in self.methods.clone() {
            let takes_span = method.parameters.iter().any(|it| it.ty.is_span());
            if self.cost + method.cost * self.context.repeats < COST_LIMIT
                && (self.may_borrow() || !takes_span)
            {
                candidates.push(self.instantiate(method));
            }
        }
        self.random.pick_any(candidates.into_iter().filter(suits))
    }

    pub fn instantiate(&mut self, mut method: Method) -> Method {
        let mut arguments = Vec::new();
        for parameter in std::mem::take(&mut method.type_parameters) {
            let argument = self.type_that(|ty| match parameter {
                _ if !ty.is_element() => false,
                Ty::Parameter(_, Constraint::Class) => ty.is_reference(),
                Ty::Parameter(_, Constraint::Interface) => ty.is_a(&Ty::Interface),
                _ => true,
            });
            let class = Ty::Class(self.random.below(CLASSES));
            arguments.push((parameter, argument.unwrap_or(class)));
        }
        if !arguments.is_empty() {
            let names: Vec<String> = arguments.iter().map(|(_, ty)| ty.to_string()).collect();
            method.name += &format!("<{}>", names.join(", "));
        }
        for parameter in &mut method.parameters {
            parameter.ty = parameter.ty.instantiated(&arguments);
        }
        method.result = method.result.instantiated(&arguments);
        method
    }

    fn call_giving(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let gives = |method: &Method| method.result == *ty && method.kind != MethodKind::Iterator;
        let method = self.callee(gives)?;
        self.call(&method, depth.min(1))
    }

    /// None if there is no variable for a `ref` parameter.
    pub fn call(&mut self, method: &Method, depth: u32) -> Option<String> {
        self.cost += method.cost * self.context.repeats;
        let mut arguments = String::new();
        if method.kind == MethodKind::Recursive {
            arguments = format!("{}, ", self.random.below(RECURSION_DEPTH + 1));
        }
        arguments += &self.arguments(method, depth)?;
        let call = format!("{}({arguments})", method.name);
        Some(match method.kind {
            MethodKind::Async => format!("Finish({call})"),
            _ => call,
        })
    }

    pub fn arguments(&mut self, method: &Method, depth: u32) -> Option<String> {
        let mut text = String::new();
        for parameter in &method.parameters {
            let argument = match parameter.passing {
                Passing::Ref | Passing::Out => {
                    let target = self.target(|ty| *ty == parameter.ty)?;
                    format!("{}{}", parameter.passing.keyword(), target.text)
                }
                // The callee must get a copy from before anything that the call itself sets off.
                _ if matches!(parameter.ty, Ty::Struct(_)) && self.random.one_in(3) => {
                    let is_shared =
                        |it: &Place| it.ty == parameter.ty && it.storage == Storage::Heap;
                    let shared = self.place(is_shared).map(|place| place.text);
                    shared.unwrap_or_else(|| self.expression(&parameter.ty, depth))
                }
                // A constant argument is one that an inlined callee can be folded with.
                _ if self.random.one_in(4) => self.part(&parameter.ty, 0),
                _ => self.expression(&parameter.ty, depth),
            };
            text += &belonging_to(&parameter.name, &format!("{argument}, "));
        }
        Some(text)
    }
}
