//! Counted loops over arrays and spans that are long enough to be cloned, unrolled or vectorised.
//!
//! A kernel runs at several lengths. Now and then an array is null or too short, an index starts
//! outside it, or two spans overlap, so the tests before a fast loop have to fail. All the arrays are
//! shown afterwards, also after an exception.

use super::types::{INTEGERS, REALS};
use crate::marked::{optional, replaceable};
use crate::random::Random;

const ARRAYS: [&str; 3] = ["a", "b", "c"];
/// Around the widths of vectors.
const LENGTHS: [usize; 12] = [0, 1, 3, 7, 8, 9, 16, 31, 33, 64, 70, 130];
const RUNS: usize = 5;

/// How a kernel gets at an array.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Array,
    Span,
    /// Through an inlined indexer, with a field and a check of its own.
    Row,
}

struct Kernel<'k> {
    random: &'k mut Random,
    /// The element type and the holder of each of [`ARRAYS`].
    arrays: Vec<(&'static str, Holder)>,
    /// What expressions compute in.
    ty: &'static str,
    /// That an index is not just the counter: one in so many.
    index_odds: usize,
}

/// A method of this name that runs a kernel, and the kernel.
pub fn methods(name: &str, random: &mut Random) -> String {
    let numbers: Vec<&str> = INTEGERS.iter().chain(&REALS).map(|it| it.0).collect();
    let usual = random.pick(&[&numbers[..], &["int", "int", "byte", "char"]].concat());
    let holder = random.pick(&[Holder::Array, Holder::Array, Holder::Span, Holder::Row]);
    let mut array = |_| match random.below(10) {
        0 => (random.pick(&numbers), holder),
        2 if is_real(usual) => (random.pick(&["int", "float", "double"]), holder),
        1 => (usual, Holder::Array),
        _ => (usual, holder),
    };
    let arrays = ARRAYS.iter().map(&mut array).collect();
    let ty = match usual {
        "float" | "double" | "uint" | "long" | "ulong" if !random.one_in(6) => usual,
        _ => random.pick(&["int", "int", "int", "uint", "long"]),
    };
    let mut kernel = Kernel {
        index_odds: random.pick(&[2, 6, 40, 40]),
        random,
        arrays,
        ty,
    };
    kernel.method(name) + &kernel.driver(name)
}

fn is_real(ty: &str) -> bool {
    REALS.iter().any(|real| real.0 == ty)
}

/// A float goes to a small integer by way of `int`.
fn converted(value: &str, from: &str, to: &str) -> String {
    match is_real(from) && !is_real(to) {
        true => format!("({to})(int){value}"),
        false => format!("({to}){value}"),
    }
}

impl Kernel<'_> {
    fn method(&mut self, name: &str) -> String {
        let ty = self.ty;
        let mut parameters = String::new();
        for (array, &(element, holder)) in ARRAYS.iter().zip(&self.arrays) {
            parameters += &match holder {
                Holder::Array => format!("{element}[] {array}, "),
                Holder::Span => format!("Span<{element}> {array}, "),
                Holder::Row => format!("Row<{element}> {array}, "),
            };
        }
        let mut loops = optional(&self.counted_loop());
        if self.random.one_in(6) {
            loops += &optional(&self.counted_loop());
        }
        loops = match self.random.below(12) {
            0 => format!("try {{ {loops}}} catch (Exception e) {{ Caught(e); }}\n"),
            1 => format!("for (int outer = 0; outer < 2; outer++, k++) {{ {loops}}}\n"),
            _ => loops,
        };
        let shown = ["i", "j", "sum", "best", "count"]
            .map(|variable| optional(&format!("ShowNumber({variable});\n")))
            .concat();
        format!(
            "[MethodImpl(NoInlining)] static void {name}Loop({parameters}int n, int k, {ty} x) \
             {{ unchecked {{\nint i = 0, j = k, count = 0; {ty} sum = x, best = x;\n\
             {loops}{shown}}} }}\n"
        )
    }

    fn counted_loop(&mut self) -> String {
        let limit = match self.random.below(10) {
            0 => self.random.pick(&[0, 1, 2, 3, 4, 8, 32, 40]).to_string(),
            1 => self.random.pick(&["n - 1", "n / 2", "n - k"]).to_owned(),
            2..=5 => "n".to_owned(),
            _ => format!("{}.Length", self.random.pick(&ARRAYS)),
        };
        let first = self.random.pick(&["0", "0", "0", "0", "1", "k"]);
        let also = self
            .random
            .pick(&["", "", "", ", j++", ", j--", ", j += 2"]);
        let header = match self.random.below(20) {
            0 => format!("i = {limit} - 1; i >= {first}; i--"),
            1 => format!("i = {limit}; i > {first}; i -= 3"),
            2 => format!("i = {first}; i <= {limit}; i++"),
            3 => format!("i = {first}; i < {limit}; i += 2"),
            4 => format!("i = {first}; i + 1 < {limit}; i++"),
            5 => format!("i = {first}; (uint)i < (uint)({limit} & 255); i++"),
            6 => format!("i = 0; i != ({limit} & 255); i++"),
            _ => format!("i = {first}; i < {limit}; i++"),
        };
        let count = self.random.pick(&[1, 1, 1, 2, 2, 3]);
        let body: String = (0..count).map(|_| optional(&self.statement())).collect();
        format!("for ({header}{also}) {{\n{body}}}\n")
    }

    fn statement(&mut self) -> String {
        let value = self.expression(2);
        match self.random.below(16) {
            0 => {
                let (element, ty) = self.element();
                format!("{element} += {};\n", converted(&value, self.ty, ty))
            }
            1..=5 => {
                let (element, ty) = self.element();
                format!("{element} = {};\n", converted(&value, self.ty, ty))
            }
            6..=8 => format!("sum {}= {value};\n", self.operator()),
            9 => format!("if ({}) sum += {value};\n", self.condition()),
            10 => format!("if ({}) count++;\n", self.condition()),
            11 => {
                let order = self.random.pick(&["<", ">", "<=", ">="]);
                let ty = self.ty;
                format!("{{ {ty} next = {value}; if (next {order} best) best = next; }}\n")
            }
            12 => {
                let extreme = self.random.pick(&["Min", "Max"]);
                format!("best = Math.{extreme}(best, {value});\n")
            }
            _ => {
                let jump = self.random.pick(&[
                    "break;",
                    "break;",
                    "continue;",
                    "{ Show(i); return; }",
                    "throw new ArithmeticException();",
                ]);
                format!("if ({}) {jump}\n", self.condition())
            }
        }
    }

    fn operator(&mut self) -> &'static str {
        match is_real(self.ty) {
            true => self.random.pick(&["+", "-", "*", "/"]),
            false => self.random.pick(&["+", "+", "-", "*", "&", "|", "^"]),
        }
    }

    /// An element, and its type.
    fn element(&mut self) -> (String, &'static str) {
        let which = self.random.below(ARRAYS.len());
        let index = match self.random.one_in(self.index_odds) {
            true => self.random.pick(&[
                "i + 1",
                "i - 1",
                "i + k",
                "i + 8",
                "j",
                "k",
                "2 * i",
                "i * k",
                "n - 1 - i",
                "i * 0x4000_0000",
            ]),
            false => "i",
        };
        let index = replaceable("i", index);
        (format!("{}[{index}]", ARRAYS[which]), self.arrays[which].0)
    }

    fn condition(&mut self) -> String {
        let order = self.random.pick(&["==", "==", "!=", "<", "<=", ">", ">="]);
        let text = match self.random.below(12) {
            0 => format!("i {order} {}", self.random.pick(&["k", "j", "b.Length"])),
            1 => format!("{} && {}", self.condition(), self.condition()),
            2 => format!("!({} || {})", self.condition(), self.condition()),
            3..=5 => format!("{} {order} {}", self.expression(1), self.expression(0)),
            _ => {
                let (element, ty) = self.element();
                format!("{element} {order} ({ty})Plain({})", self.random.below(9))
            }
        };
        replaceable("Plain(true)", &format!("({text})"))
    }

    fn expression(&mut self, depth: u32) -> String {
        let ty = self.ty;
        let text = match self.random.below(if depth == 0 { 12 } else { 24 }) {
            0 => format!("({ty})Plain({}L)", self.random.number()),
            1 => "x".to_owned(),
            2 => format!("({ty}){}", self.random.pick(&["i", "i", "j", "k", "sum"])),
            3..=11 => {
                let (element, from) = self.element();
                converted(&element, from, ty)
            }
            12 => {
                let then = self.expression(depth - 1);
                let otherwise = self.expression(0);
                format!("{} ? {then} : {otherwise}", self.condition())
            }
            13..=16 => {
                let operand = self.expression(depth - 1);
                self.unary(&operand)
            }
            _ => {
                let left = self.expression(depth - 1);
                let right = self.expression(depth - 1);
                format!("{left} {} {right}", self.operator())
            }
        };
        replaceable("x", &format!("({text})"))
    }

    fn unary(&mut self, operand: &str) -> String {
        let ty = self.ty;
        if is_real(ty) {
            let function = self
                .random
                .pick(&["-", "-", "Math.Abs", "Math.Sqrt", "Math.Atan"]);
            return format!("({ty})({function}({operand}))");
        }
        match self.random.below(5) {
            4 => {
                let division = self
                    .random
                    .pick(&["/ 2", "% 2", "/ 8", "% 16", "/ 3", "% 10"]);
                format!("{operand} {division}")
            }
            0 => format!("~{operand}"),
            1 => format!("({ty})({}){operand}", self.random.pick(&INTEGERS).0),
            _ => {
                let shift = self.random.pick(&["<<", ">>", ">>>"]);
                let count = self.random.pick(&["1", "3", "7", "8", "17", "33", "k"]);
                format!("{operand} {shift} {count}")
            }
        }
    }

    fn driver(&mut self, name: &str) -> String {
        let runs: String = (0..RUNS).map(|_| optional(&self.run(name))).collect();
        format!("static void {name}() {{ unchecked {{\n{runs}}} }}\n")
    }

    fn run(&mut self, name: &str) -> String {
        /// Room for the indices that run ahead, and for a span to start later.
        const SPARE: usize = 9;
        let length = self.random.pick(&LENGTHS);
        let mut text = String::new();
        let mut arguments = String::new();
        let mut shown = String::new();
        for (array, (element, holder)) in ARRAYS.iter().zip(self.arrays.clone()) {
            let own_length = match self.random.below(16) {
                0 => length / 2,
                1..=5 => length + SPARE,
                _ => length,
            };
            let is_shared = *array != "a" && element == self.arrays[0].0 && self.random.one_in(4);
            let whole = if is_shared { "a" } else { array };
            if !is_shared {
                let room = own_length + if holder == Holder::Array { 0 } else { SPARE };
                let seed = self.random.below(1000);
                text += &format!("var {array} = Numbers<{element}>({room}, {seed}); ");
                shown += &optional(&format!("ShowNumbers({array}); "));
            }
            let start = self.random.pick(&[0, 0, 1, 2, 7, 8]);
            arguments += &match holder {
                _ if self.random.one_in(40) => "null, ".to_owned(),
                Holder::Array => format!("{whole}, "),
                Holder::Span => format!("Part({whole}, {start}, {own_length}), "),
                Holder::Row => format!("new Row<{element}>({whole}, {own_length}), "),
            };
        }
        let offset = self.random.pick(&[0, 0, 1, 1, 2, 5, -1, 33]);
        let scalar = format!("({})({}L)", self.ty, self.random.number());
        format!(
            "{{ {text}\ntry {{ {name}Loop({arguments}{length}, {offset}, {scalar}); }} \
             catch (Exception e) {{ Caught(e); }}\n{shown}}}\n"
        )
    }
}
