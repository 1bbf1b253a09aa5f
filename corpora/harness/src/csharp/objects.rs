//! Expressions that depend on the class of an object: casts, boxes, type tests and dispatch.

use super::state::Generator;
use super::types::{INT, Ty};

impl Generator<'_> {
    fn boxable_type(&mut self) -> Ty {
        self.type_that(|ty| !ty.is_span()).unwrap_or(INT)
    }

    /// Any value as an `object`, so that C# allows every cast and leaves it to the JIT.
    fn object(&mut self, depth: u32) -> String {
        let reference = self.type_that(Ty::is_reference);
        let ty = match reference {
            Some(reference) if !self.random.one_in(3) => reference,
            _ => self.boxable_type(),
        };
        format!("((object){})", self.known_or_any(&ty, depth))
    }

    pub fn cast(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let may_be_null = ty.is_reference() || matches!(ty, Ty::Nullable(_));
        Some(match self.random.below(8) {
            0 | 1 => {
                let narrower = self.type_that(|other| other != ty && other.is_a(ty))?;
                format!("(({ty}){})", self.expression(&narrower, depth))
            }
            2 => format!("(({ty})(object){})", self.expression(ty, depth)),
            3 if self.risks() => format!("(({ty}){})", self.object(depth)),
            3..=5 if may_be_null => {
                let tested = format!("({} as {ty})", self.object(depth));
                match self.random.one_in(3) {
                    true => format!("({tested} ?? {})", self.expression(ty, 0)),
                    false => tested,
                }
            }
            6 if *ty == Ty::String => {
                let left = self.expression(ty, depth);
                format!("Text(({left} + {}).Length)", self.expression(ty, 0))
            }
            _ => return None,
        })
    }

    pub fn cast_chain(&mut self) -> Option<String> {
        let first = self.type_that(Ty::is_reference)?;
        let mut types = Vec::new();
        for _ in 0..1 + self.random.below(2) {
            types.push(self.type_that(Ty::is_reference)?);
        }
        types.push(first.clone());
        let mut value = self.part(&first, 0);
        for ty in types {
            value = match self.random.one_in(3) {
                true => format!("(({ty})(object){value})"),
                false => format!("((object){value} as {ty})"),
            };
        }
        let used = match (self.fields(&first).first(), &first) {
            _ if self.random.one_in(3) => format!("{value} == null"),
            (Some(field), Ty::Class(_)) => format!("{value}.{}", field.name),
            (_, Ty::String | Ty::Array(_)) => format!("{value}.Length"),
            _ => format!("{value}.GetType() == typeof({first})"),
        };
        Some(format!(
            "try {{ Show({used}); }} catch (Exception e) {{ Caught(e); }}\n"
        ))
    }

    /// A value that an object of some type in the palette gives.
    pub fn through_object(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let source = self.any_type();
        let applies = source.is_a(&Ty::Interface) && self.may_call();
        let applied = self.family.applied.clone();
        let member = match &source {
            _ if applies && (*ty == applied || ty.is_number() && applied.is_number()) => {
                self.cost += self.context.repeats;
                format!(".Apply({})", self.expression(&applied, depth))
            }
            Ty::Func(parameter, result) if **result == *ty && self.may_call() => {
                format!(".Invoke({})", self.expression(parameter, depth))
            }
            Ty::Array(_) | Ty::Span(_) | Ty::Matrix(_) | Ty::String if *ty == INT => {
                ".Length".to_owned()
            }
            Ty::String if matches!(ty, Ty::Integer(_)) && self.risks() => {
                format!("[{}]", self.index())
            }
            Ty::Array(element) if **element == *ty => format!("[{}]", self.index()),
            Ty::Nullable(value) if **value == *ty && self.risks() => ".Value".to_owned(),
            Ty::Nullable(value) if **value == *ty => ".GetValueOrDefault()".to_owned(),
            Ty::Cell(value) if **value == *ty && !self.context.is_quiet => {
                format!(".Exchange({})", self.expression(value, depth))
            }
            Ty::Cell(value) if *ty == (**value).clone().array() => ".Repeated()".to_owned(),
            _ => return None,
        };
        let receiver = self.expression(&source, depth);
        if source.is_reference() && ty.is_number() && self.random.one_in(4) {
            return Some(format!("(({ty})(int)({receiver}?{member} ?? 0))"));
        }
        Some(match ty {
            // A float goes to a small integer by way of `int`.
            Ty::Integer(_) if applies => format!("(({ty})(int){receiver}{member})"),
            _ => format!("(({ty}){receiver}{member})"),
        })
    }

    pub fn object_test(&mut self, depth: u32) -> Option<String> {
        let ty = self.type_that(|ty| !ty.is_number() && !ty.is_span() && *ty != Ty::Bool)?;
        let other = self.boxable_type();
        // What a cast says about its result is used, rightly or not, by a test of that result.
        let cast = self.random.one_in(2).then(|| self.cast(&ty, depth / 2));
        let value = cast
            .flatten()
            .unwrap_or_else(|| self.expression(&ty, depth));
        let is_enum = |ty: &Ty| matches!(ty, Ty::Flags(_) | Ty::Kind(_));
        Some(match (&ty, self.random.below(6)) {
            (Ty::Flags(_) | Ty::Kind(_), 0..=3) => {
                let flag = self.type_that(is_enum).filter(|_| self.random.one_in(2));
                let flag = flag.unwrap_or_else(|| ty.clone());
                format!("{value}.HasFlag({})", self.expression(&flag, depth))
            }
            (Ty::Cell(_), 0 | 1) => format!("{value}.Accepts({})", self.object(depth)),
            (Ty::Cell(_), 2) => format!("{value}.IsOf<{other}>()"),
            (Ty::String, 0..=2) => format!("({value} == {})", self.expression(&ty, depth)),
            (Ty::Nullable(_), 0..=2) => format!("{value}.HasValue"),
            (Ty::Class(_) | Ty::Array(_) | Ty::Cell(_), 3) => {
                format!("({value} == {})", self.expression(&ty, 0))
            }
            (Ty::Parameter(..), 0) => format!("(typeof({ty}) == typeof({other}))"),
            (Ty::Parameter(..), 1) => format!("typeof({ty}).IsValueType"),
            (_, 2) => format!("(((object){value})?.GetType() == typeof({other}))"),
            (_, 4) => format!("((object){value} == null)"),
            _ if matches!(other, Ty::Nullable(_)) => return None,
            _ => format!("((object){value} is {other})"),
        })
    }
}
