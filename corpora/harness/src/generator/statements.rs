//! Statements. A loop's counter is named `i<n>`, cannot be assigned, and is a valid index.

use super::Generator;
use super::types::{INT, LENGTH, Place, Ty};

/// Where a statement may jump to.
#[derive(Clone, Copy)]
struct Exits<'a> {
    /// The method's result, unless the statement is in a `finally`.
    result: Option<&'a Ty>,
    in_loop: bool,
}

impl Generator {
    pub(super) fn body(&mut self, result: &Ty, depth: u32) -> String {
        let scope = self.variables.len();
        let mut text = String::from("{ unchecked {\n");
        for _ in 0..depth {
            let ty = self.any_type();
            text.push_str(&self.declare(ty, 1));
        }
        text.push_str(&self.statements(
            Exits {
                result: Some(result),
                in_loop: false,
            },
            depth,
        ));
        for place in self.variables[scope..].iter().take(2) {
            text.push_str(&self.observe(place));
        }
        text.push_str(&format!("return {};\n}} }}\n", self.expression(result, 2)));
        self.variables.truncate(scope);
        text
    }

    pub(super) fn declare(&mut self, ty: Ty, depth: u32) -> String {
        let (value, name) = (self.expression(&ty, depth), self.name('v'));
        let text = format!("{} {name} = {value};\n", self.spell(&ty));
        self.variables.push(Place::variable(name, ty));
        text
    }

    fn statements(&mut self, exits: Exits, depth: u32) -> String {
        (0..1 + self.below(2 + depth as usize))
            .map(|_| self.statement(exits, depth))
            .collect()
    }

    fn block(&mut self, exits: Exits, depth: u32) -> String {
        let scope = self.variables.len();
        let text = format!("{{\n{}}}\n", self.statements(exits, depth));
        self.variables.truncate(scope);
        text
    }

    fn statement(&mut self, exits: Exits, depth: u32) -> String {
        self.cost += self.repeats;
        let made = match self.below(if depth == 0 { 11 } else { 19 }) {
            0 => {
                let ty = self.any_type();
                Some(self.declare(ty, 2))
            }
            1 => self
                .place(|place| !matches!(place.ty, Ty::Record(_) | Ty::Array(_)))
                .map(|place| self.observe(&place)),
            2 => self.affordable_call(None, 1).map(|call| call + ";\n"),
            3 => self.jump(exits),
            4 if self.one_in(2) => self.place(|place| place.writable).map(|place| {
                let name = self.name('r');
                self.variables.push(Place::variable(name.clone(), place.ty));
                format!("ref var {name} = ref {};\n", place.text)
            }),
            5 | 6 => self
                .place(|place| place.writable && matches!(place.ty, Ty::Integer(_)))
                .map(|place| {
                    format!(
                        "{} {}= {};\n",
                        place.text,
                        self.pick(&["+", "-", "*", "^", "&", "|"]),
                        self.expression(&place.ty, 1)
                    )
                }),
            11 | 12 => {
                let (test, then) = (self.expression(&Ty::Bool, 2), self.block(exits, depth - 1));
                let otherwise = if self.one_in(2) {
                    format!("else {}", self.block(exits, depth - 1))
                } else {
                    String::new()
                };
                Some(format!("if ({test}) {then}{otherwise}"))
            }
            13 => Some(self.switch(exits, depth - 1)),
            14..=16 => Some(self.repetition(exits, depth - 1)),
            17 | 18 => Some(self.protected(exits, depth - 1)),
            _ => None,
        };
        made.unwrap_or_else(|| {
            let place = self
                .place(|place| place.writable)
                .expect("a static variable");
            format!("{} = {};\n", place.text, self.expression(&place.ty, 2))
        })
    }

    fn jump(&mut self, exits: Exits) -> Option<String> {
        let jump = match self.below(4) {
            0 if self.guarded => "throw new ArithmeticException()".to_owned(),
            1 => format!("return {}", self.expression(exits.result?, 1)),
            _ if exits.in_loop => self.pick(&["break", "continue"]).to_owned(),
            _ => return None,
        };
        Some(format!("if ({}) {jump};\n", self.expression(&Ty::Bool, 1)))
    }

    fn switch(&mut self, exits: Exits, depth: u32) -> String {
        let mut text = format!("switch ({} % 8) {{\n", self.expression(&INT, 1));
        let mut label = self.pick(&[-2, 0, 0, 1]);
        for _ in 0..2 + self.below(3) {
            for _ in 0..1 + self.below(2) {
                text.push_str(&format!("case {label}: "));
                label += self.pick(&[1, 1, 2]);
            }
            text.push_str(&format!("{}break;\n", self.block(exits, depth / 2)));
        }
        text + "}\n"
    }

    fn repetition(&mut self, exits: Exits, depth: u32) -> String {
        let counter = self.name('i');
        let limit = match self.below(3) {
            0 => self
                .place(|place| matches!(place.ty, Ty::Array(_)))
                .map(|array| array.text + ".Length"),
            1 => Some(format!("Opaque({})", self.below(LENGTH + 1))),
            _ => None,
        };
        let limit = limit.unwrap_or_else(|| (2 + self.below(LENGTH - 1)).to_string());
        let header = match self.below(5) {
            0 => format!("for (int {counter} = {limit} - 1; {counter} >= 0; {counter}--)"),
            1 => format!("for (int {counter} = 1; {counter} < {limit}; {counter} += 2)"),
            _ => format!("for (int {counter} = 0; {counter} < {limit}; {counter}++)"),
        };
        self.variables.push(Place {
            text: counter,
            ty: INT,
            writable: false,
        });
        self.repeats *= LENGTH as u32;
        let body = self.block(
            Exits {
                in_loop: true,
                ..exits
            },
            depth,
        );
        self.repeats /= LENGTH as u32;
        self.variables.pop();
        format!("{header} {body}")
    }

    fn protected(&mut self, exits: Exits, depth: u32) -> String {
        let (catches, was_guarded) = (!self.one_in(4), self.guarded);
        self.guarded |= catches;
        let mut text = format!("try {}", self.block(exits, depth));
        self.guarded = was_guarded;
        if catches && self.one_in(3) {
            let class = self.pick(&[
                "ArithmeticException",
                "IndexOutOfRangeException",
                "SystemException",
            ]);
            let filter = if self.one_in(2) {
                format!("when ({}) ", self.expression(&Ty::Bool, 1))
            } else {
                String::new()
            };
            text.push_str(&format!(
                "catch ({class}) {filter}{}",
                self.block(exits, depth / 2)
            ));
        }
        if catches {
            let name = self.name('e');
            text.push_str(&format!(
                "catch (Exception {name}) {{ H({name}); {}}}\n",
                self.block(exits, 0)
            ));
        }
        if !catches || self.one_in(4) {
            text.push_str(&format!(
                "finally {}",
                self.block(
                    Exits {
                        result: None,
                        in_loop: false
                    },
                    depth / 2
                )
            ));
        }
        text
    }
}
