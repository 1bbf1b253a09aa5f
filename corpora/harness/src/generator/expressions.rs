//! Expressions of a given type. Each is primary or in parentheses.

use super::types::{INT, INTEGERS, LENGTH, Place, Ty};
use super::{Generator, Method, Passing};

/// No call is made that would take a method past this many statements.
const COST_LIMIT: u32 = 1500;

impl Generator {
    /// Whether to use something that may throw. Outside a `try` that is rare, since it ends the
    /// method.
    fn risks(&mut self) -> bool {
        self.one_in(if self.guarded { 4 } else { 60 })
    }

    /// A place in scope that passes the test. Recent variables are more likely.
    pub(super) fn place(&mut self, suits: impl Fn(&Place) -> bool) -> Option<Place> {
        for _ in 0..8 {
            let (count, mut found) = (self.variables.len(), Vec::new());
            let index = self.below(count.max(1)).max(self.below(count.max(1)));
            self.reachable(self.variables.get(index)?.clone(), &mut found);
            found.retain(&suits);
            if !found.is_empty() {
                let mut place = self.pick(&found);
                while place.text.contains('#') {
                    place.text = place.text.replacen('#', &self.index(), 1);
                }
                return Some(place);
            }
        }
        self.variables
            .iter()
            .rev()
            .find(|place| suits(place))
            .cloned()
    }

    fn index(&mut self) -> String {
        let integers: Vec<Place> = self
            .variables
            .iter()
            .filter(|place| place.ty == INT)
            .cloned()
            .collect();
        if integers.is_empty() || self.one_in(3) {
            return self.below(LENGTH).to_string();
        }
        let variable = self.pick(&integers).text;
        match (variable.starts_with('i'), self.risks()) {
            (true, false) => variable,
            (true, true) => format!("{variable} + {}", self.pick(&[1, -1])),
            (false, true) => format!("{variable} % {}", LENGTH + 1),
            (false, false) => format!("{variable} & {}", LENGTH - 1),
        }
    }

    fn literal(&mut self, ty: &Ty) -> String {
        let any = self.bits() as i64 >> self.below(64);
        let power = 1i64 << self.pick(&[1, 2, 3, 7, 8, 15, 16, 31, 32, 63]);
        let number = self.pick(&[
            0,
            1,
            -1,
            2,
            3,
            10,
            power,
            power.wrapping_sub(1),
            power.wrapping_neg(),
            any,
            any,
            any,
        ]);
        match ty {
            Ty::Bool => (number % 2 == 0).to_string(),
            Ty::Real(name) => format!("(({name})({number}d / 4))"),
            _ => format!("(({})({number}L))", self.spell(ty)),
        }
    }

    /// A value that is made here.
    pub(super) fn fresh(&mut self, ty: &Ty, depth: u32) -> String {
        let part = |g: &mut Self, ty: &Ty| {
            if depth == 0 {
                g.fresh(ty, 0)
            } else {
                g.expression(ty, depth - 1)
            }
        };
        match ty {
            Ty::Array(element) => {
                let mut items = vec![part(self, element); LENGTH];
                items[self.below(LENGTH)] = part(self, element);
                // Repeating large initialisers would make the source explode.
                match items[0].len() > 60 && !matches!(**element, Ty::Record(_)) {
                    true => format!("(new {}[{LENGTH}])", self.spell(element)),
                    false => format!("(new {}[] {{ {} }})", self.spell(element), items.join(", ")),
                }
            }
            Ty::Record(index) => {
                let (record, mut assigned) = (&self.records[*index], Vec::new());
                let (fields, is_union, derives) =
                    (record.fields.clone(), record.is_union, record.is_class);
                for (field, ty) in fields.iter().enumerate() {
                    let holds_reference = matches!(ty, Ty::Record(_) | Ty::Array(_));
                    if holds_reference || !(self.one_in(4) || is_union && matches!(ty, Ty::Real(_)))
                    {
                        assigned.push(format!("F{field} = {}", part(self, ty)));
                    }
                }
                format!(
                    "(new {}{index} {{ {} }})",
                    if derives && self.one_in(3) { 'D' } else { 'T' },
                    assigned.join(", ")
                )
            }
            Ty::Vector(name, element, count) => {
                let lanes = if *count > 8 || self.one_in(2) {
                    1
                } else {
                    *count
                };
                let lanes: Vec<String> = (0..lanes).map(|_| part(self, element)).collect();
                let maker = if self.spell(ty) == *name {
                    format!("new {name}")
                } else {
                    format!("{name}.Create")
                };
                format!("({maker}({}))", lanes.join(", "))
            }
            _ => self.literal(ty),
        }
    }

    /// None if there is no variable for a `ref` parameter.
    pub(super) fn call(&mut self, method: &Method, depth: u32) -> Option<String> {
        self.cost += method.cost * self.repeats;
        let receiver = method
            .receiver
            .map(|record| self.expression(&Ty::Record(record), 0) + ".")
            .unwrap_or_default();
        let mut args = Vec::new();
        for (ty, passing) in &method.params {
            args.push(match passing {
                Passing::Ref => format!(
                    "ref {}",
                    self.place(|place| place.writable && place.ty == *ty)?.text
                ),
                _ => self.expression(ty, depth),
            });
        }
        Some(format!("{receiver}{}({})", method.name, args.join(", ")))
    }

    pub(super) fn affordable_call(&mut self, result: Option<&Ty>, depth: u32) -> Option<String> {
        let fits = |it: &&Method| {
            result.is_none_or(|ty| it.result == *ty)
                && self.cost + it.cost * self.repeats < COST_LIMIT
        };
        let methods: Vec<Method> = self.methods.iter().filter(fits).cloned().collect();
        let method = (!methods.is_empty()).then(|| self.pick(&methods))?;
        self.call(&method, depth)
    }

    pub(super) fn expression(&mut self, ty: &Ty, depth: u32) -> String {
        let made = match self.below(if depth == 0 { 5 } else { 16 }) {
            0 => None,
            1..=4 => self.place(|place| place.ty == *ty).map(|place| place.text),
            5 | 6 => self.affordable_call(Some(ty), 0),
            7 => {
                let (test, then) = (
                    self.expression(&Ty::Bool, depth - 1),
                    self.expression(ty, depth - 1),
                );
                Some(format!(
                    "({test} ? {then} : {})",
                    self.expression(ty, depth - 1)
                ))
            }
            8 if self.one_in(2) => Some(format!("Opaque({})", self.expression(ty, depth - 1))),
            8 => self
                .place(|it| it.writable && it.ty == *ty)
                .map(|it| format!("({} = {})", it.text, self.expression(ty, depth - 1))),
            _ => self.operation(ty, depth - 1),
        };
        made.unwrap_or_else(|| match ty {
            Ty::Bool if depth == 0 && !self.variables.is_empty() => self.test(0),
            _ => self.fresh(ty, depth),
        })
    }

    fn operation(&mut self, ty: &Ty, depth: u32) -> Option<String> {
        let name = self.spell(ty);
        Some(match ty {
            Ty::Bool => self.test(depth),
            Ty::Integer(_) | Ty::Real(_) if self.one_in(4) => self.conversion(ty, depth),
            Ty::Integer(_) => format!("(({name})({}))", self.integer_operation(ty, depth)),
            Ty::Real(_) => format!("(({name})({}))", self.real_operation(ty, depth)),
            Ty::Vector(..) => format!("({})", self.vector_operation(ty, depth)),
            Ty::Record(index) if !self.records[*index].is_class => match self.below(6) {
                0 => format!("(({name})(object){})", self.expression(ty, depth)),
                _ => return None,
            },
            _ => return (self.guarded && self.one_in(8)).then(|| format!("(({name})null)")),
        })
    }

    fn number_type(&mut self) -> Ty {
        match self.any_type() {
            ty @ (Ty::Integer(_) | Ty::Real(_)) => ty,
            _ => Ty::Integer(self.pick(&INTEGERS).0),
        }
    }

    fn conversion(&mut self, ty: &Ty, depth: u32) -> String {
        let name = self.spell(ty);
        if let vector @ Ty::Vector(_, _, count) = self.any_type()
            && matches!(&vector, Ty::Vector(_, element, _) if **element == *ty)
        {
            return format!("{}[{}]", self.expression(&vector, depth), self.below(count));
        }
        let from = self.number_type();
        let value = self.expression(&from, depth);
        let is_small = INTEGERS[..4].iter().any(|small| small.0 == name);
        match from {
            _ if self.risks() => format!("checked(({name})Plain(unchecked({value})))"),
            Ty::Real(_) if is_small => format!("(({name})(int)Plain({value}))"),
            Ty::Real(_) => format!("(({name})Plain({value}))"),
            _ => format!("(({name}){value})"),
        }
    }

    fn test(&mut self, depth: u32) -> String {
        let ty = self.number_type();
        match self.below(if depth == 0 { 4 } else { 8 }) {
            4 => format!("(!{})", self.expression(&Ty::Bool, depth)),
            5 | 6 => {
                let (x, op) = (
                    self.expression(&Ty::Bool, depth),
                    self.pick(&["&&", "||", "&&", "||", "&", "^"]),
                );
                format!("({x} {op} {})", self.expression(&Ty::Bool, depth))
            }
            _ => {
                let (ty, ops) = match self.any_type() {
                    vector @ Ty::Vector(..) => (vector, 2),
                    _ => (ty, 6),
                };
                let (x, op) = (
                    self.expression(&ty, depth),
                    self.pick(&["==", "!=", "<", "<=", ">", ">="][..ops]),
                );
                format!("({x} {op} {})", self.expression(&ty, depth))
            }
        }
    }

    fn integer_operation(&mut self, ty: &Ty, depth: u32) -> String {
        let (x, name) = (self.expression(ty, depth), self.spell(ty));
        let other = if self.one_in(3) {
            self.literal(ty)
        } else {
            self.expression(ty, depth)
        };
        match self.below(14) {
            0 => format!("~{x}"),
            1 | 2 => format!(
                "{x} {} {}",
                self.pick(&["<<", ">>", ">>>"]),
                self.expression(&INT, depth / 2)
            ),
            3 if self.risks() => format!("Plain({x}) {} Plain({other})", self.pick(&["/", "%"])),
            3 => format!(
                "Plain({x}) {} ({name})({other} >>> 2 | 2)",
                self.pick(&["/", "%"])
            ),
            4 if self.risks() => {
                format!(
                    "checked(Plain(unchecked({x})) {} unchecked({other}))",
                    self.pick(&["+", "-", "*"])
                )
            }
            5 => self
                .place(|place| place.writable && place.ty == *ty)
                .map_or(x, |place| place.text + self.pick(&["++", "--"])),
            6 if self.one_in(2) => format!("Math.{}({x}, {other})", self.pick(&["Min", "Max"])),
            6 => format!(
                "BitOperations.{}(({}){x})",
                self.pick(&["PopCount", "LeadingZeroCount", "TrailingZeroCount"]),
                self.pick(&["uint", "ulong"])
            ),
            _ => format!(
                "{x} {} {other}",
                self.pick(&["+", "+", "-", "*", "&", "|", "^"])
            ),
        }
    }

    fn real_operation(&mut self, ty: &Ty, depth: u32) -> String {
        // The C# compiler folds constants in another precision than the program would.
        let x = format!("Plain({})", self.expression(ty, depth));
        match self.below(8) {
            0 => format!("-{x}"),
            1 => format!(
                "Math.{}({x})",
                self.pick(&["Abs", "Sqrt", "Floor", "Ceiling"])
            ),
            _ => format!(
                "{x} {} {}",
                self.pick(&["+", "-", "*", "/", "+", "%"]),
                self.expression(ty, depth)
            ),
        }
    }

    fn vector_operation(&mut self, ty: &Ty, depth: u32) -> String {
        let Ty::Vector(name, element, count) = ty else {
            unreachable!("a vector type")
        };
        let (x, y) = (self.expression(ty, depth), self.expression(ty, depth));
        let (is_generic, is_integer) =
            (self.spell(ty) != *name, matches!(**element, Ty::Integer(_)));
        match self.below(12) {
            0 => format!("-{x}"),
            1 => format!("{x} * {}", self.expression(element, depth)),
            2 if is_generic => format!(
                "{x}.WithElement({}, {})",
                self.below(*count),
                self.expression(element, depth)
            ),
            3 if is_generic => {
                let test = self.pick(&[
                    "Equals",
                    "LessThan",
                    "GreaterThan",
                    "LessThanOrEqual",
                    "GreaterThanOrEqual",
                ]);
                format!(
                    "{name}.ConditionalSelect({name}.{test}({x}, {y}), {}, {})",
                    self.expression(ty, 0),
                    self.expression(ty, 0)
                )
            }
            4 if is_integer => format!(
                "{x} {} {}",
                self.pick(&["<<", ">>", ">>>"]),
                self.expression(&INT, 0)
            ),
            5 if is_integer => format!("{name}.{}({x}, {y})", self.pick(&["Min", "Max", "AndNot"])),
            6 if is_integer => format!(
                "{name}.Create(({}){name}.{}({x}))",
                self.spell(element),
                self.pick(&["Sum", "ExtractMostSignificantBits"])
            ),
            7 if is_integer => format!("{name}.{}({x})", self.pick(&["Abs", "OnesComplement"])),
            _ if is_integer => format!("{x} {} {y}", self.pick(&["+", "-", "*", "&", "|", "^"])),
            _ => format!("{x} {} {y}", self.pick(&["+", "-", "*", "/"])),
        }
    }
}
