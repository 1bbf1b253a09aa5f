//! Code that leaves the stack as it found it. What makes a loop end is never marked, so the
//! reducer cannot remove it.
//!
//! Every label is reached by a fall or a forward branch before any backward one, so that its stack
//! is known in one pass (ECMA-335 III.1.7.5).

use super::expressions::show;
use super::state::{Generator, INTEGERS, Method, Statement, Ty, lines};
use crate::marked::optional;

const MOST_ITERATIONS: usize = 4;

impl Generator {
    pub fn statements(&mut self, depth: u32) -> String {
        let count = 1 + self.random.below(2 + depth as usize);
        (0..count).map(|_| self.statement(depth)).collect()
    }

    pub fn statement(&mut self, depth: u32) -> String {
        self.cost += self.context.repeats;
        let kind = match depth > 0 && self.random.one_in(2) {
            true => self.random.pick(&self.compound_statements),
            false => self.random.pick(&self.simple_statements),
        };
        // A statement inside an expression has only small expressions, so that all of it ends.
        let is_nested = self.context.has_values_on_stack;
        let value_depth = if is_nested { depth.min(1) } else { 2 };
        let made = match kind {
            Statement::Show => {
                let ty = self.any_type();
                Some(self.expression(ty, value_depth) + &show(ty))
            }
            Statement::Call => self.call_statement(),
            Statement::Block => self.block_operation(),
            Statement::Point => self.point(),
            Statement::Exit => self.exit(),
            Statement::If => Some(self.conditional(depth - 1)),
            Statement::Switch => Some(self.switch(depth - 1)),
            Statement::Loop => Some(self.counted_loop(depth - 1)),
            Statement::Irreducible => Some(self.irreducible_loop(depth - 1)),
            Statement::Try if !is_nested => Some(self.protected(depth - 1)),
            _ => None,
        };
        optional(
            &made
                .or_else(|| self.assign(value_depth))
                .unwrap_or_default(),
        )
    }

    fn assign(&mut self, depth: u32) -> Option<String> {
        let (integer, _) = self.random.pick(&INTEGERS);
        let wanted = self.any_type();
        let place = match self.random.below(8) {
            0 => self.bytes_as(integer),
            1..=3 => self.place(|_, ty| ty == wanted),
            _ => self.place(|_, _| true),
        }?;
        // A store rounds a `float64` by itself.
        let source = match place.ty {
            Ty::Float32 if self.random.one_in(4) => Ty::Float64,
            ty => ty,
        };
        let (before, after) = self.store(&place);
        let fits = source == place.ty || !after.contains("stobj") && !after.contains("stelem");
        let value = self.expression(if fits { source } else { place.ty }, depth);
        Some(before + &value + &after)
    }

    fn call_statement(&mut self) -> Option<String> {
        let method = self.callee(|_| true)?;
        Some(self.call(&method, 0, "")? + "pop\n")
    }

    fn block_operation(&mut self) -> Option<String> {
        let choice = self.random.below(6);
        if choice < 2 {
            let target = self.place(|_, ty| matches!(ty, Ty::Struct(_)))?;
            let source = self.place(|_, ty| ty == target.ty)?;
            return Some(match choice {
                0 => format!("{}initobj {}\n", target.address(), target.ty),
                _ => format!(
                    "{}{}cpobj {}\n",
                    target.address(),
                    source.address(),
                    target.ty
                ),
            });
        }
        let is_raw = |this: &Self, ty| matches!(ty, Ty::Struct(_)) && this.raw_size(ty).is_some();
        let target = self.place(is_raw)?;
        let mut room = self.raw_size(target.ty)?;
        let (operand, instruction) = if choice == 2 {
            (self.expression(Ty::Int32, 0), "initblk")
        } else {
            // The result is not specified if the two overlap.
            let source = self.place(is_raw)?;
            if source.variable()? == target.variable()? {
                return None;
            }
            room = room.min(self.raw_size(source.ty)?);
            (source.address(), "cpblk")
        };
        let offset = self.random.below(room) * usize::from(self.random.one_in(3));
        let size = match self.random.below(4) {
            0 => {
                let limit = room - offset + 1;
                format!("{}ldc.i4 {limit}\nrem.un\n", self.expression(Ty::Int32, 0))
            }
            1 => format!("ldc.i4 {}\n", self.random.below(room - offset + 1)),
            _ => format!("ldc.i4 {}\n", room - offset),
        };
        let moved = optional(&format!("ldc.i4 {offset}\nadd\n"));
        let start = target.address() + if offset > 0 { &moved } else { "" };
        Some(format!(
            "{start}{operand}{size}unaligned. 1\n{instruction}\n"
        ))
    }

    /// Points a byref local at something else.
    fn point(&mut self) -> Option<String> {
        let (pointer, ty) = self.random.pick_any(&self.pointers)?.clone();
        let place = self.place(|_, other| other == ty)?;
        Some(format!("{}stloc {pointer}\n", place.address()))
    }

    fn exit(&mut self) -> Option<String> {
        let exit = match self.random.below(4) {
            0 if self.context.is_guarded || self.random.one_in(4) => {
                lines("newobj void System.ArithmeticException::.ctor(); throw")
            }
            _ if self.context.has_values_on_stack => return None,
            1 => {
                let method = self.context.returns_from.clone()?;
                self.leave_method(&method)
            }
            _ => {
                let (instruction, label) = self.random.pick_any(&self.context.exits)?;
                format!("{instruction} {label}\n")
            }
        };
        let stay = self.name("L");
        Some(format!("{}{exit}{stay}:\n", self.branch(&stay, 0)))
    }

    pub fn leave_method(&mut self, own: &Method) -> String {
        let has_same_parameters = |other: &Method| {
            let names =
                |it: &Method| Vec::from_iter(it.parameters.iter().map(|it| it.name.clone()));
            other.result == own.result && names(other) == names(own)
        };
        // The frame is gone by the time of a tail call, so nothing may point into it.
        let may_be_tail = |other: &Method| {
            other.result == own.result && !other.parameters.iter().any(|it| it.is_byref)
        };
        let made = match self.random.below(4) {
            0 => self.callee(has_same_parameters).map(|method| {
                self.cost += method.cost;
                format!("jmp {}\n", method.name)
            }),
            1 | 2 => (self.callee(may_be_tail))
                .and_then(|method| Some(self.call(&method, 1, "tail.\n")? + "ret\n")),
            _ => None,
        };
        made.unwrap_or_else(|| self.expression(own.result, 2) + "ret\n")
    }

    fn conditional(&mut self, depth: u32) -> String {
        let other = self.name("L");
        let end = self.name("L");
        let test = self.branch(&other, depth.min(1));
        let then = self.statements(depth);
        if self.random.one_in(2) {
            return format!("{test}{then}{other}:\n");
        }
        let otherwise = self.statements(depth / 2);
        format!("{test}{then}br {end}\n{other}:\n{otherwise}{end}:\n")
    }

    /// Its cases may fall into each other, and share targets.
    fn switch(&mut self, depth: u32) -> String {
        let labels: Vec<String> = (0..3).map(|_| self.name("L")).collect();
        let table: Vec<String> = (0..1 + self.random.below(6))
            .map(|_| self.random.pick(&labels))
            .collect();
        let selector = self.expression(Ty::Int32, 0) + &optional(&lines("ldc.i4 7; and"));
        let mut code = format!("{selector}switch ({})\n", table.join(", "));
        for label in &labels {
            code += &self.statement(depth / 2);
            // A label that the table leaves out is still reached by the fall.
            if table.contains(label) && self.random.one_in(2) {
                code += &optional(&format!("br {}\n", labels[2]));
            }
            code += &format!("{label}:\n");
        }
        code
    }

    fn loop_body(&mut self, end: &str, depth: u32) -> String {
        self.scoped(|this| {
            this.context.repeats *= MOST_ITERATIONS;
            if !this.context.has_values_on_stack {
                this.context.exits.push(("br", end.to_owned()));
            }
            this.statements(depth)
        })
    }

    /// The counter is in a local, or stays on the stack.
    fn counted_loop(&mut self, depth: u32) -> String {
        let top = self.name("L");
        let end = self.name("L");
        let count = 1 + self.random.below(MOST_ITERATIONS);
        if self.random.one_in(3) {
            let body = self.scoped(|this| {
                this.context.has_values_on_stack = true;
                this.loop_body(&end, depth)
            });
            let again = lines(&format!("ldc.i4 1; sub; dup; brtrue {top}; pop"));
            return format!("ldc.i4 {count}\n{top}:\n{body}{again}");
        }
        let counter = self.local(".local", Ty::Int32);
        let start = format!("ldc.i4 0; stloc {counter}; {top}:");
        let test = format!("ldloc {counter}; ldc.i4 {count}; bge {end}");
        let step = format!("ldloc {counter}; ldc.i4 1; add; stloc {counter}; br {top}; {end}:");
        lines(&start) + &lines(&test) + &self.loop_body(&end, depth) + &lines(&step)
    }

    /// A loop that is entered at its top or in its middle.
    fn irreducible_loop(&mut self, depth: u32) -> String {
        let top = self.name("L");
        let middle = self.name("L");
        let end = self.name("L");
        let fuel = self.local(".local", Ty::Int32);
        let start = format!("ldc.i4 {MOST_ITERATIONS}\nstloc {fuel}\n");
        let entry = optional(&self.branch(&middle, 0));
        let first = self.loop_body(&end, depth / 2);
        let second = self.loop_body(&end, depth / 2);
        let burn = format!("ldloc {fuel}; ldc.i4 1; sub; dup; stloc {fuel}; brfalse {end}");
        let again = optional(&self.branch(&middle, 0));
        format!(
            "{start}{entry}{top}:\n{first}{middle}:\n{second}{}{again}br {top}\n{end}:\n",
            lines(&burn)
        )
    }

    fn protected(&mut self, depth: u32) -> String {
        let [start, filter, handler, end] = [(); 4].map(|()| self.name("L"));
        let kind = self.random.pick(&["catch", "filter", "finally", "fault"]);
        let catches = matches!(kind, "catch" | "filter");
        let region = |this: &mut Self, is_body: bool, depth: u32| {
            this.scoped(|this| {
                let context = &mut this.context;
                context.returns_from = None;
                context.is_guarded |= is_body && (catches || kind == "fault");
                context.exits.iter_mut().for_each(|exit| exit.0 = "leave");
                context.exits.push(("leave", end.clone()));
                if !is_body && !catches {
                    context.exits.clear();
                }
                this.statements(depth)
            })
        };
        let body = region(self, true, depth);
        let handling = region(self, false, depth / 2);
        let caught = "call void Effects::Caught(System.Exception)\n";
        let (operand, test) = match kind {
            "catch" => {
                let classes = ["Exception", "Exception", "ArithmeticException"];
                (
                    format!("System.{}", self.random.pick(&classes)),
                    String::new(),
                )
            }
            "filter" => {
                let value = self.expression(Ty::Int32, 1);
                (
                    filter.clone(),
                    format!("pop\n{value}ldc.i4 1\nand\nendfilter\n"),
                )
            }
            _ => (String::new(), String::new()),
        };
        let handling = match catches {
            true => format!("{caught}{handling}leave {end}\n"),
            false => format!("{handling}endfinally\n"),
        };
        // The `nop` keeps a label before the region, or its end, from being a label of another.
        format!(
            "nop\n{start}:\n{body}leave {end}\n{filter}:\n{test}{handler}:\n{handling}{end}:\nnop\n\
             .try {start} {filter} {kind} {handler} {end} {operand}\n"
        )
    }
}
