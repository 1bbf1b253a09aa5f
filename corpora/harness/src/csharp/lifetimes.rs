//! Objects, boxes, short arrays, delegates and enumerators that leave their method on few paths, or on
//! none.
//!
//! They meet others in variables, are compared, outlive an iteration or a `try`, and hold the only
//! reference to a string while the collector runs. Their classes are in `Shapes.cs`.

use crate::marked::{optional, replaceable};
use crate::random::Random;

/// What a method has variables of. Each has two, named by this and a digit.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Node,
    Numbers,
    Texts,
    Box,
    Function,
    Sequence,
    Step,
}

const KINDS: [Kind; 8] = [
    Kind::Node,
    Kind::Node,
    Kind::Numbers,
    Kind::Texts,
    Kind::Box,
    Kind::Function,
    Kind::Sequence,
    Kind::Step,
];

impl Kind {
    fn type_and_name(self) -> (&'static str, &'static str) {
        match self {
            Kind::Node => ("Node", "node"),
            Kind::Numbers => ("int[]", "numbers"),
            Kind::Texts => ("string[]", "texts"),
            Kind::Box => ("object", "box"),
            Kind::Function => ("Func<int, int>", "function"),
            Kind::Sequence => ("IEnumerable<int>", "sequence"),
            Kind::Step => ("IStep", "step"),
        }
    }
}

struct Lifetimes<'l> {
    random: &'l mut Random,
    kinds: Vec<Kind>,
    /// That a use lets an object escape: one in so many.
    escape_odds: usize,
    names_given: usize,
}

/// A method of this name that runs another with several arguments, and that other.
pub fn methods(name: &str, random: &mut Random) -> String {
    let mut kinds = vec![random.pick(&KINDS), random.pick(&KINDS)];
    kinds.truncate(1 + random.below(2));
    kinds.dedup();
    let mut generator = Lifetimes {
        escape_odds: random.pick(&[3, 8, 100]),
        random,
        kinds,
        names_given: 0,
    };
    let mut body = String::new();
    for kind in generator.kinds.clone() {
        let (ty, variable) = kind.type_and_name();
        for digit in 0..2 {
            body += &format!("{ty} {variable}{digit} = {};\n", generator.fresh(kind));
        }
    }
    body += &generator.statements(2);
    for kind in generator.kinds.clone() {
        body += &optional(&format!("sum += {};\n", generator.read(kind)));
    }
    format!(
        "[MethodImpl(NoInlining)] static int {name}Objects(int k) {{ unchecked {{\n\
         int sum = k;\n{body}return sum;\n}} }}\n\
         static void {name}() {{ for (int k = 0; k < 6; k++) \
         try {{ DirtyStack(); Show({name}Objects(k)); }} catch (Exception e) {{ Caught(e); }} }}\n"
    )
}

impl Lifetimes<'_> {
    fn name(&mut self, prefix: &str) -> String {
        self.names_given += 1;
        format!("{prefix}{}", self.names_given)
    }

    fn variable(&mut self, kind: Kind) -> String {
        format!("{}{}", kind.type_and_name().1, self.random.below(2))
    }

    fn number(&mut self) -> &'static str {
        self.random.pick(&["k", "sum", "sum + 1", "3"])
    }

    fn index(&mut self) -> &'static str {
        self.random
            .pick(&["0", "2", "k % 3", "sum & 1", "sum & 1", "k & 3"])
    }

    fn condition(&mut self) -> &'static str {
        self.random
            .pick(&["k > 3", "(k & 1) == 0", "(sum & 3) == 1", "k == 2"])
    }

    fn fresh(&mut self, kind: Kind) -> String {
        let number = self.number();
        let choices: &[&str] = match kind {
            Kind::Node => &[
                "new Node(#)",
                "new Node(#) { Text = Text(#) }",
                "new Node(#) { Next = new Node(7), Both = new(#, 5) }",
                "new Leaf(#)",
            ],
            Kind::Numbers => &["new int[3]", "new[] { #, 2, 3, k }", "new int[40]"],
            Kind::Texts => &["new[] { Text(#), Text(1), Text(9) }"],
            Kind::Box => &["(object)(#)", "(object)new Stride(#)", "(object)(#, 2L)"],
            Kind::Function => &["Adder(#)", "new Node(#).Grow", "(it => it * 3)"],
            Kind::Sequence => &[
                "new Countdown(k & 3)",
                "new List<int> { #, 2 }",
                "new[] { #, 5, 6 }",
                "Upto(k)",
                "new Letters(k == 2 ? null : Text(#))",
            ],
            Kind::Step => &["new Stride(#)", "new Node(#)", "new Leaf(#)", "AnyStep(#)"],
        };
        let made = self.random.pick(choices).replace('#', number);
        let made = format!("({})({made})", kind.type_and_name().0);
        match self.random.one_in(8) {
            true => format!("Opaque({made})"),
            false => made,
        }
    }

    fn read(&mut self, kind: Kind) -> String {
        let choices: &[&str] = match kind {
            Kind::Node => &[
                "#.Number",
                "#.Small",
                "(int)#.Both.Second",
                "(#.Text?[0] ?? 0)",
                "(#.Next?.Number ?? 0)",
                "#.Advance(k)",
                "(# is Leaf ? 1 : 0)",
                "#.Guarded(k)",
            ],
            Kind::Numbers => &["#[@]", "#[@]", "#.Length", "Total(#)"],
            Kind::Texts => &["#[@][0]", "#[@].Length"],
            Kind::Box => &[
                "(# is int ? (int)# : 1)",
                "(# is IStep ? ((IStep)#).Advance(k) : 2)",
                "(#.GetType() == typeof(int) ? 1 : 0)",
            ],
            Kind::Function => &["#(k)", "Twice(#, sum)"],
            Kind::Sequence => &["Total(#)"],
            Kind::Step => &["#.Advance(sum)", "Repeat(#, k)"],
        };
        let text = self.random.pick(choices).replace('#', &self.variable(kind));
        replaceable("0", &text.replace('@', self.index()))
    }

    fn write(&mut self, kind: Kind) -> Option<String> {
        let choices: &[&str] = match kind {
            Kind::Node => &[
                "#.Number += k",
                "#.Small = (byte)sum",
                "#.Both = new(sum, k)",
                "#.Both.First++",
                "#.Text = Text(sum)",
                "#.Next = node1",
                "Bump(ref k > 2 ? ref #.Number : ref node0.Number)",
            ],
            Kind::Numbers => &[
                "#[@] += k",
                "Bump(ref #[@])",
                "new Span<int>(#).Clear()",
                "new Span<int>(#, 0, 2).CopyTo(numbers1)",
            ],
            Kind::Texts => &["#[@] = Text(sum)"],
            _ => return None,
        };
        let text = self.random.pick(choices).replace('#', &self.variable(kind));
        Some(text.replace('@', self.index()) + ";\n")
    }

    fn statements(&mut self, depth: u32) -> String {
        let count = 1 + self.random.below(2 + depth as usize);
        (0..count)
            .map(|_| optional(&self.statement(depth)))
            .collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        let kind = self.random.pick(&self.kinds);
        let variable = self.variable(kind);
        if self.random.one_in(self.escape_odds) {
            let then = self
                .random
                .pick(&["", "return sum; ", "throw new ArithmeticException(); "]);
            let shown = match kind {
                Kind::Function | Kind::Sequence => format!("Opaque({variable})"),
                _ => format!("Show({variable})"),
            };
            return format!("if ({}) {{ {shown}; {then}}}\n", self.condition());
        }
        let made = match self.random.below(if depth == 0 { 10 } else { 17 }) {
            0 => Some(format!("{variable} = {};\n", self.fresh(kind))),
            1 => Some(format!("{variable} = Plain({});\n", self.variable(kind))),
            2 => Some(format!(
                "if ((object){variable} == (object){}) sum++;\n",
                self.variable(kind)
            )),
            3 => Some("Show(sum);\n".to_owned()),
            4..=6 => self.write(kind),
            7..=9 => None,
            10 | 11 => Some(self.meeting(kind, depth - 1)),
            _ => Some(self.compound(kind, depth - 1)),
        };
        made.unwrap_or_else(|| format!("sum = sum * 3 + {};\n", self.read(kind)))
    }

    /// A loop over what is a new object on one path only, perhaps in a `try` whose handlers use that too.
    fn meeting(&mut self, kind: Kind, depth: u32) -> String {
        let (ty, _) = kind.type_and_name();
        let held = self.name("held");
        let item = self.name("it");
        let use_held = |this: &mut Self| {
            let statement = match this.write(kind).filter(|_| this.random.one_in(2)) {
                Some(write) => write,
                None => format!("sum = sum * 3 + {};\n", this.read(kind)),
            };
            let (_, name) = kind.type_and_name();
            let renamed = |text: String, digit| text.replace(&format!("{name}{digit}"), &held);
            optional(&(0..2).fold(statement, renamed))
        };
        let other = self.fresh(kind);
        let mut body = use_held(self) + &self.statements(depth) + &use_held(self);
        if self.random.one_in(4) {
            body += &optional(&format!(
                "if ({}) {held} = Opaque({other});\n",
                self.condition()
            ));
        }
        let leaving = self
            .random
            .pick(&["break", "continue", "return sum", "MayThrow(0)"]);
        body += &optional(&format!("if ({}) {leaving};\n", self.condition()));
        let mut text = match kind {
            Kind::Sequence => format!(
                "foreach (int {item} in {held}) {{ sum += {item};\n{}}}\n",
                self.statements(depth)
            ),
            _ => format!("for (int {item} = 0; {item} < k; {item}++) {{\n{body}}}\n"),
        };
        for _ in 0..self.random.below(3) {
            let handler = use_held(self);
            let clause = match self.random.below(4) {
                0 => "catch (ArithmeticException)".to_owned(),
                1 => format!(
                    "catch (Exception) when ({held} != null && {})",
                    self.condition()
                ),
                2 => "catch (IndexOutOfRangeException) { sum++; } catch (ArithmeticException)"
                    .to_owned(),
                _ => "finally".to_owned(),
            };
            text = format!("try {{\n{text}MayThrow(0); }} {clause} {{\n{handler}}}\n");
            if self.random.one_in(3) {
                text += &use_held(self);
            }
        }
        let start = match kind {
            Kind::Sequence => self.fresh(kind),
            _ => format!(
                "{} ? Opaque({other}) : {}",
                self.condition(),
                self.fresh(kind)
            ),
        };
        format!("{{ {ty} {held} = {start};\n{text}}}\n")
    }

    fn compound(&mut self, kind: Kind, depth: u32) -> String {
        let mut body = self.statements(depth);
        if self.random.one_in(2) {
            let renewal = format!("{} = {};\n", self.variable(kind), self.fresh(kind));
            body = optional(&renewal) + &body;
        }
        let name = self.name("it");
        match self.random.below(7) {
            0 | 1 => format!("if ({}) {{\n{body}}}\n", self.condition()),
            2 | 3 if kind == Kind::Sequence => {
                let source = self.variable(kind);
                format!("foreach (int {name} in {source}) {{ sum += {name};\n{body}}}\n")
            }
            2 | 3 => {
                let limit = self.random.pick(&["2", "k"]);
                format!("for (int {name} = 0; {name} < {limit}; {name}++) {{\n{body}}}\n")
            }
            4 => {
                let last = self.read(kind);
                format!("try {{\n{body}}} finally {{ sum += {last}; }}\n")
            }
            _ => {
                let handler = self.statements(0);
                format!(
                    "try {{\n{body}MayThrow(0); }} catch (ArithmeticException) {{\n{handler}}}\n"
                )
            }
        }
    }
}
