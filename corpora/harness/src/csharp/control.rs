//! Statements with others inside them. What makes a loop end is never marked, so the reducer
//! cannot remove it.

use super::state::{Generator, MethodKind, Place, Storage};
use super::types::{INT, LENGTH, Ty};
use crate::marked::{belonging_to, optional};

/// Of a loop whose counter is no index.
const MOST_ITERATIONS: usize = 9;

impl Generator<'_> {
    /// Declares the variables of [`Context::dormant`](super::state::Context::dormant).
    pub fn declare_dormant(&mut self) -> String {
        let ty = self.type_that(Ty::is_reference).unwrap_or(INT.array());
        let never = self.name("never");
        let null = self.name("v");
        let text = belonging_to(&never, &format!("bool {never} = Opaque(false);\n"))
            + &belonging_to(&null, &format!("{ty} {null} = null;\n"));
        self.context.dormant = Some((never, Place::new(null, ty, Storage::Local)));
        text
    }

    /// Code that would throw if it ran, and so shows if any of it is moved out of its branch.
    pub fn dormant_branch(&mut self) -> Option<String> {
        let (never, null) = self.context.dormant.clone()?;
        let sum = self.target(|ty| *ty == INT)?.text;
        let term = self.scoped(|this| {
            this.variables = vec![null];
            this.place(|place| place.ty == INT)
        })?;
        Some(format!("if ({never}) {sum} += {};\n", term.text))
    }

    pub fn branch(&mut self, depth: u32) -> String {
        let test = self.expression(&Ty::Bool, 2);
        let mut text = format!("if ({test}) {}", self.block(depth));
        if self.random.one_in(2) {
            text += &optional(&format!("else {}", self.block(depth / 2)));
        }
        text
    }

    /// A test, and under it the use of a variable that is valid only because of that test.
    pub fn guard(&mut self, depth: u32) -> Option<String> {
        let tested = self.place(|place| place.ty.is_reference() || place.ty == INT)?;
        let text = &tested.text;
        let (test, valid) = if tested.ty == INT {
            let array = self.place(|place| matches!(place.ty, Ty::Array(_) | Ty::Span(_)))?;
            let (Ty::Array(element) | Ty::Span(element)) = array.ty else {
                return None;
            };
            let length = format!("{}.Length", array.text);
            // The last two let a bad index through.
            let test = self.random.pick(&[
                format!("(uint){text} < (uint){length}"),
                format!("{text} >= 0 && {text} < {length}"),
                format!("{text} < {length}"),
                format!("{text} >= 0 && {text} <= {length}"),
            ]);
            let element_text = format!("{}[{text}]", array.text);
            (test, Place::new(element_text, *element, Storage::Borrowed))
        } else if self.random.one_in(2) {
            (format!("{text} != null"), tested.clone())
        } else {
            let ty = self.type_that(|ty| !matches!(ty, Ty::Span(_) | Ty::Nullable(_)))?;
            let name = self.name("v");
            let test = format!("(object){text} is {ty} {name}");
            (test, Place::new(name, ty, Storage::Local))
        };
        let body = self.scoped(|this| {
            // Twice, so that it is likely to be used.
            this.variables.extend([valid.clone(), valid]);
            this.block(depth)
        });
        Some(format!("if ({test}) {body}"))
    }

    pub fn switch(&mut self, depth: u32) -> String {
        let mut text = format!("switch ({} % 8) {{\n", self.expression(&INT, 1));
        let mut label = self.random.pick(&[-2, 0, 0, 1]);
        for _ in 0..2 + self.random.below(3) {
            let mut section = String::new();
            for _ in 0..1 + self.random.below(2) {
                section += &format!("case {label}: ");
                label += self.random.pick(&[1, 1, 2]);
            }
            let exit = self.random.pick(&["break", "break", "goto default"]);
            text += &optional(&format!("{section}{}{exit};\n", self.block(depth / 2)));
        }
        let otherwise = self.scoped(|this| this.statement(0));
        text + &format!("default: {{ {otherwise}}} break;\n}}\n")
    }

    fn loop_body(&mut self, variable: Place, iterations: usize, depth: u32) -> String {
        self.scoped(|this| {
            this.variables.push(variable);
            this.context.repeats *= iterations;
            this.context.in_loop = true;
            // A loop in which nothing is called is one that things can be moved out of.
            this.context.is_quiet |= this.random.one_in(this.taste.quiet_odds);
            this.block(depth)
        })
    }

    pub fn counted_loop(&mut self, depth: u32) -> String {
        let counter = self.name("i");
        let mut variable = Place::new(counter.clone(), INT, Storage::Counter);
        let mut iterations = LENGTH;
        let array = self.place(|place| matches!(place.ty, Ty::Array(_) | Ty::Span(_)));
        let limit = match (self.random.below(6), array) {
            (0..=2, Some(array)) => format!("{}.Length", array.text),
            (3, _) => {
                iterations = MOST_ITERATIONS;
                variable.storage = Storage::Local;
                variable.is_writable = false;
                format!("{}", self.random.below(MOST_ITERATIONS + 1))
            }
            (4, _) => format!("({} & {})", self.expression(&INT, 0), LENGTH - 1),
            _ => format!("{}", 1 + self.random.below(LENGTH)),
        };
        let body = self.loop_body(variable, iterations, depth);
        let below = if self.risks() { "<=" } else { "<" };
        match self.random.below(10) {
            0 => format!("for (int {counter} = {limit} - 1; {counter} >= 0; {counter}--) {body}"),
            1 => format!("for (int {counter} = {limit}; {counter}-- > 0; ) {body}"),
            2 => format!("for (int {counter} = 1; {counter} < {limit}; {counter} += 2) {body}"),
            3 => format!("int {counter} = -1;\nwhile (++{counter} {below} {limit}) {body}"),
            4 => format!("int {counter} = 0;\ndo {body}while (++{counter} {below} {limit});\n"),
            5 => {
                let test = format!("{counter} < {limit} && {}", self.comparison(0));
                format!("for (int {counter} = 0; {test}; {counter}++) {body}")
            }
            _ => format!("for (int {counter} = 0; {counter} {below} {limit}; {counter}++) {body}"),
        }
    }

    pub fn for_each(&mut self, depth: u32) -> Option<String> {
        let (source, element) = match self.callee(|it| it.kind == MethodKind::Iterator) {
            Some(iterator) => (self.call(&iterator, 0)?, iterator.result),
            None => {
                let ty = self.type_that(|ty| matches!(ty, Ty::Array(_) | Ty::Span(_)))?;
                let source = self.place(|place| place.ty == ty)?.text;
                match ty {
                    Ty::Array(element) if self.random.one_in(6) => {
                        (format!("(IEnumerable<{element}>){source}"), *element)
                    }
                    Ty::Array(element) | Ty::Span(element) => (source, *element),
                    _ => return None,
                }
            }
        };
        let name = self.name("v");
        let header = format!("foreach ({element} {name} in {source})");
        let variable = Place {
            is_writable: false,
            ..Place::new(name, element, Storage::Local)
        };
        Some(format!(
            "{header} {}",
            self.loop_body(variable, LENGTH, depth)
        ))
    }

    /// Blocks that jump to each other in any order, which makes loops with several entries.
    pub fn gotos(&mut self, depth: u32) -> String {
        const JUMPS: usize = 4;
        let fuel = self.name("fuel");
        let labels: Vec<String> = (0..2 + self.random.below(2))
            .map(|_| self.name("label"))
            .collect();
        let end = self.name("label");
        let mut text = format!("int {fuel} = {JUMPS};\n");
        let jump = |this: &mut Self| {
            let test = this.expression(&Ty::Bool, 1);
            let label = this.random.pick(&labels);
            optional(&format!("if ({test} && {fuel}-- > 0) goto {label};\n"))
        };
        text += &jump(self);
        for label in &labels {
            let body = self.scoped(|this| {
                this.context.repeats *= JUMPS / 2;
                this.context.labels.push(end.clone());
                this.block(depth / 2)
            });
            text += &belonging_to(label, &format!("{label}: "));
            text += &(body + &jump(self));
        }
        format!(
            "{{\n{text}{}}}\n",
            belonging_to(&end, &format!("{end}: ;\n"))
        )
    }

    pub fn try_statement(&mut self, depth: u32) -> String {
        let catches = !self.random.one_in(4);
        let body = self.scoped(|this| {
            this.context.is_protected = true;
            this.context.is_guarded |= catches;
            this.block(depth)
        });
        let mut text = format!("try {body}");
        if catches && self.random.one_in(3) {
            let classes = [
                "ArithmeticException",
                "IndexOutOfRangeException",
                "NullReferenceException",
            ];
            let class = self.random.pick(&classes);
            text += &optional(&self.catch_clause(class, true, depth / 2));
        }
        if catches {
            let may_filter = self.random.one_in(3);
            text += &optional(&self.catch_clause("Exception", may_filter, depth / 2));
        }
        if !catches || self.random.one_in(4) {
            let body = self.scoped(|this| {
                this.context.is_protected = true;
                this.context.result = None;
                this.context.in_loop = false;
                this.context.labels.clear();
                this.block(depth / 2)
            });
            text += &optional(&format!("finally {body}"));
        }
        text
    }

    fn catch_clause(&mut self, class: &str, may_filter: bool, depth: u32) -> String {
        let name = self.name("e");
        let mut filter = String::new();
        if may_filter && self.random.one_in(2) {
            filter = optional(&format!("when (Shown({})) ", self.expression(&Ty::Bool, 1)));
        }
        let body = self.scoped(|this| {
            this.context.is_protected = true;
            this.context.in_catch = true;
            this.statements(depth)
        });
        let caught = optional(&format!("Caught({name});\n"));
        format!("catch ({class} {name}) {filter}{{\n{caught}{body}}}\n")
    }

    pub fn using_or_lock(&mut self, depth: u32) -> String {
        let header = match self.may_borrow() && self.random.one_in(3) {
            true => "lock (Text(0))".to_owned(),
            false => format!("using (new Scope({}))", self.expression(&INT, 0)),
        };
        self.scoped(|this| {
            this.context.is_protected = true;
            format!("{header} {}", this.block(depth))
        })
    }

    /// Pins an array, whose elements are then reached through the pointer.
    pub fn fixed(&mut self, depth: u32) -> Option<String> {
        let array = self.place(|place| matches!(place.ty, Ty::Array(_) | Ty::Span(_)))?;
        let (Ty::Array(element) | Ty::Span(element)) = array.ty else {
            return None;
        };
        if !self.is_unmanaged(&element) {
            return None;
        }
        let pointer = self.name("p");
        // Taking this element's address has checked that the others exist.
        let last = format!("&{}[{}]", array.text, LENGTH - 1);
        let text = format!("{pointer}[-{}]", self.random.below(LENGTH));
        let pointee = Place::new(text, (*element).clone(), Storage::Borrowed);
        let body = self.scoped(|this| {
            this.variables.extend([pointee.clone(), pointee]);
            this.block(depth)
        });
        Some(format!(
            "unsafe {{ fixed ({element}* {pointer} = {last}) {body}}}\n"
        ))
    }
}
