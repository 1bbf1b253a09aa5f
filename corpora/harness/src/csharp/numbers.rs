//! Arithmetic, conversions and comparisons, on numbers, enums and vectors.
//!
//! Every result is fully specified. So floats reach small integers only by way of `int`, and
//! operands that the C# compiler would fold in its own way, or refuse, go through `Plain`.

use super::state::Generator;
use super::types::{INT, INTEGERS, Ty};

const COMPARISONS: [&str; 6] = ["==", "!=", "<", "<=", ">", ">="];
const SHIFTS: [&str; 3] = ["<<", ">>", ">>>"];

impl Generator<'_> {
    pub fn arithmetic(&mut self, ty: &Ty, depth: u32) -> String {
        match ty {
            Ty::Vector(name, element, count) => {
                format!(
                    "({})",
                    self.vector_operation(ty, name, element, *count, depth)
                )
            }
            Ty::Flags(_) | Ty::Kind(_) if self.random.one_in(2) => {
                format!("(({ty})({}))", self.expression(&INT, depth))
            }
            Ty::Flags(_) | Ty::Kind(_) => format!("({})", self.binary(ty, &["|", "&", "^"], depth)),
            _ if self.random.one_in(5) => self.conversion(ty, depth),
            Ty::Integer("int") => format!("({})", self.integer_operation(ty, depth)),
            Ty::Integer(_) => format!("(({ty})({}))", self.integer_operation(ty, depth)),
            _ => format!("(({ty})({}))", self.real_operation(ty, depth)),
        }
    }

    fn binary(&mut self, ty: &Ty, operators: &[&str], depth: u32) -> String {
        let left = self.expression(ty, depth);
        let right = match self.random.below(8) {
            0 | 1 if ty.is_number() => self.literal(ty),
            // One value twice is what many fold rules look for.
            2 if depth == 0 => left.clone(),
            _ => self.expression(ty, depth),
        };
        format!("{left} {} {right}", self.random.pick(operators))
    }

    fn number_type(&mut self) -> Ty {
        let any = Ty::Integer(self.random.pick(&INTEGERS).0);
        let own = self.type_that(Ty::is_number);
        own.filter(|_| !self.random.one_in(6)).unwrap_or(any)
    }

    fn conversion(&mut self, ty: &Ty, depth: u32) -> String {
        if let vector @ Ty::Vector(_, element, count) = &self.any_type()
            && **element == *ty
        {
            let lane = self.random.below(*count);
            return format!("{}[{lane}]", self.expression(vector, depth));
        }
        let from = self.number_type();
        let value = self.expression(&from, depth);
        let is_small = INTEGERS[..4].iter().any(|it| *ty == Ty::Integer(it.0));
        match from {
            _ if self.risks() => format!("checked(({ty})Plain(unchecked({value})))"),
            Ty::Real(_) if is_small => format!("(({ty})(int)Plain({value}))"),
            Ty::Real(_) => format!("(({ty})Plain({value}))"),
            _ => format!("(({ty}){value})"),
        }
    }

    pub fn test(&mut self, depth: u32) -> String {
        match self.random.below(8) {
            0 => format!("(!{})", self.expression(&Ty::Bool, depth)),
            1 | 2 => {
                let operators = ["&&", "||", "&&", "||", "&", "^"];
                format!("({})", self.binary(&Ty::Bool, &operators, depth))
            }
            3..=5 => (self.object_test(depth)).unwrap_or_else(|| self.comparison(depth)),
            _ => self.comparison(depth),
        }
    }

    pub fn comparison(&mut self, depth: u32) -> String {
        let (ty, operators) = match self.any_type() {
            ty @ (Ty::Vector(..) | Ty::Flags(_)) => (ty, &COMPARISONS[..2]),
            _ => (self.number_type(), &COMPARISONS[..]),
        };
        format!("({})", self.binary(&ty, operators, depth))
    }

    fn integer_operation(&mut self, ty: &Ty, depth: u32) -> String {
        if !self.random.one_in(2) {
            return self.binary(ty, &["+", "+", "-", "*", "&", "|", "^"], depth);
        }
        let left = self.expression(ty, depth);
        let division = self.random.pick(&["/", "%"]);
        match self.random.below(11) {
            0 if *ty == Ty::Integer("ulong") || self.random.one_in(2) => format!("~{left}"),
            0 => format!("-{left}"),
            1 | 2 => {
                let count = self.expression(&INT, depth / 2);
                format!("{left} {} {count}", self.random.pick(&SHIFTS))
            }
            3 if self.risks() => format!("{left} {division} Plain({})", self.expression(ty, depth)),
            3 => {
                let divisor = self.expression(ty, depth);
                format!("{left} {division} ({ty})({divisor} & 62 | 1)")
            }
            4 => format!("{left} {division} Plain({})", self.divisor(ty)),
            5 | 6 if self.risks() => {
                let operator = self.random.pick(&["+", "-", "*"]);
                let right = self.expression(ty, depth);
                format!("checked(Plain(unchecked({left})) {operator} unchecked({right}))")
            }
            5 | 6 => match self.target(|other| other == ty) {
                Some(target) => target.text + self.random.pick(&["++", "--"]),
                None => left,
            },
            7 => {
                let method = self.random.pick(&["Min", "Max"]);
                format!("Math.{method}({left}, {})", self.expression(ty, depth))
            }
            8 => {
                let counts = ["PopCount", "LeadingZeroCount", "TrailingZeroCount", "Log2"];
                let width = self.random.pick(&["uint", "ulong"]);
                format!(
                    "BitOperations.{}(({width}){left})",
                    self.random.pick(&counts)
                )
            }
            9 => {
                let width = self.random.pick(&["uint", "ulong"]);
                let count = self.expression(&INT, 0);
                format!("({ty})BitOperations.RotateLeft(({width}){left}, {count})")
            }
            _ => format!("{left} + ({ty})({} ? 1 : 0)", self.comparison(0)),
        }
    }

    /// A constant that is not zero in any width.
    fn divisor(&mut self, ty: &Ty) -> String {
        let number = self.random.number();
        let number = if number as u8 == 0 {
            number | 1
        } else {
            number
        };
        format!("({ty})({number}L)")
    }

    fn real_operation(&mut self, ty: &Ty, depth: u32) -> String {
        let left = format!("Plain({})", self.expression(ty, depth));
        match self.random.below(10) {
            0 => format!("-{left}"),
            1 => {
                let methods = ["Abs", "Sqrt", "Floor", "Ceiling", "Round", "Truncate"];
                format!("Math.{}({left})", self.random.pick(&methods))
            }
            2 => {
                let method = self.random.pick(&["Min", "Max"]);
                format!("Math.{method}({left}, {})", self.expression(ty, depth))
            }
            _ => {
                let operator = self.random.pick(&["+", "-", "*", "/", "+", "%"]);
                format!("{left} {operator} {}", self.expression(ty, depth))
            }
        }
    }

    fn vector_operation(
        &mut self,
        ty: &Ty,
        name: &str,
        element: &Ty,
        count: usize,
        depth: u32,
    ) -> String {
        let is_integer = matches!(element, Ty::Integer(_));
        if self.random.one_in(3) {
            let operators: &[&str] = match is_integer {
                true => &["+", "-", "*", "&", "|", "^"],
                false => &["+", "-", "*", "/"],
            };
            return self.binary(ty, operators, depth);
        }
        let left = self.expression(ty, depth);
        let right = self.expression(ty, depth);
        match self.random.below(8) {
            0 => format!("{left} * {}", self.expression(element, depth)),
            1 if ty.is_generic_vector() => {
                let lane = self.random.below(count);
                format!(
                    "{left}.WithElement({lane}, {})",
                    self.expression(element, depth)
                )
            }
            2 if ty.is_generic_vector() => {
                let tests = ["Equals", "LessThan", "GreaterThan", "LessThanOrEqual"];
                let mask = format!("{name}.{}({left}, {right})", self.random.pick(&tests));
                let then = self.expression(ty, 0);
                let otherwise = self.expression(ty, 0);
                format!("{name}.ConditionalSelect({mask}, {then}, {otherwise})")
            }
            3 if is_integer => {
                let shift = self.random.pick(&SHIFTS);
                format!("{left} {shift} {}", self.expression(&INT, 0))
            }
            4 if is_integer => {
                let method = self.random.pick(&["Min", "Max", "AndNot"]);
                format!("{name}.{method}({left}, {right})")
            }
            5 if is_integer => {
                let method = self.random.pick(&["Sum", "ExtractMostSignificantBits"]);
                format!("{name}.Create(({element}){name}.{method}({left}))")
            }
            6 if is_integer => {
                let method = self.random.pick(&["Abs", "OnesComplement"]);
                format!("{name}.{method}({left})")
            }
            _ => format!("-{left}"),
        }
    }
}
