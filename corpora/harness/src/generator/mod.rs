//! Random C# programs. A seed gives a class `P<seed>` whose `Run` adds what it computes to a
//! checksum.
//!
//! Every program ends, and its result is fully specified by ECMA-335 and .NET's rules for
//! conversions. So the bits of a NaN are never looked at, and floats reach small integers only by
//! way of `int`.

mod expressions;
mod statements;
mod types;

use std::fmt::Write;
use std::ops::Range;

use self::types::{Place, Record, Ty};

/// The source of an assembly that prints each seed with its checksum.
pub fn assembly(seeds: Range<u64>) -> String {
    let mut text = include_str!("Prelude.cs").to_owned();
    let calls: String = seeds
        .clone()
        .map(|seed| format!("        Report({seed}, () => P{seed}.Run());\n"))
        .collect();
    _ = write!(
        text,
        "\nstatic partial class Driver\n{{\n    static void RunAll()\n    {{\n{calls}    }}\n}}\n"
    );
    seeds.for_each(|seed| text.push_str(&Generator::new(seed).program(seed)));
    text
}

#[derive(Clone, Copy, PartialEq)]
enum Passing {
    Value,
    Ref,
    In,
}

#[derive(Clone)]
struct Method {
    name: String,
    /// The record that declares it, if it is not static.
    receiver: Option<usize>,
    params: Vec<(Ty, Passing)>,
    result: Ty,
    /// Roughly how many statements a call runs.
    cost: u32,
}

struct Generator {
    random: u64,
    /// The types that this program uses, so that values of one type meet often.
    palette: Vec<Ty>,
    records: Vec<Record>,
    methods: Vec<Method>,
    /// The variables in scope.
    variables: Vec<Place>,
    names: u32,
    cost: u32,
    /// How often the current statement runs for one call of its method.
    repeats: u32,
    /// A handler in this method catches what is thrown here.
    guarded: bool,
}

impl Generator {
    fn new(seed: u64) -> Self {
        let (palette, records, methods, variables) = Default::default();
        let random = seed.wrapping_mul(0xD6E8_FEB8_6659_FD93);
        Generator {
            random,
            palette,
            records,
            methods,
            variables,
            names: 0,
            cost: 0,
            repeats: 1,
            guarded: false,
        }
    }

    /// SplitMix64, so that a seed means the same program whatever the versions of our dependencies.
    fn bits(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: usize) -> usize {
        self.bits() as usize % limit
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn any_type(&mut self) -> Ty {
        let index = self.below(self.palette.len());
        self.palette[index].clone()
    }

    fn name(&mut self, prefix: char) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn program(mut self, seed: u64) -> String {
        let mut members = self.declare_types();
        let mut run = String::new();
        for _ in 0..1 + self.below(3) {
            let (ty, name) = (self.any_type(), self.name('s'));
            _ = writeln!(members, "static {} {name};", self.spell(&ty));
            _ = writeln!(run, "{name} = {};", self.fresh(&ty, 0));
            self.variables.push(Place::variable(name, ty));
        }
        for _ in 0..2 + self.below(3) {
            members.push_str(&self.method());
        }
        for method in self.methods.clone().iter().rev().take(3) {
            let scope = self.variables.len();
            let types = method
                .params
                .iter()
                .map(|(ty, _)| ty.clone())
                .chain(method.receiver.map(Ty::Record));
            let locals: String = types.map(|ty| self.declare(ty, 0)).collect();
            let call = self.call(method, 0).expect("a variable for each parameter");
            let result = self.name('r');
            let observed = self.observe(&Place::variable(result.clone(), method.result.clone()));
            _ = writeln!(
                run,
                "try {{\n{locals}var {result} = {call};\n{observed}}} catch (Exception e) {{ H(e); }}"
            );
            self.variables.truncate(scope);
        }
        run.extend(self.variables.iter().map(|place| self.observe(place)));
        format!(
            "\nstatic class P{seed} {{\n{members}public static void Run() {{ unchecked {{\n{run}}} }}\n}}\n"
        )
    }

    /// Declares a method, which those after it may call.
    fn method(&mut self) -> String {
        let scope = self.variables.len();
        let receiver = self.below(3 * self.records.len());
        let receiver = (receiver < self.records.len()).then_some(receiver);
        let count = if self.one_in(5) {
            7 + self.below(6)
        } else {
            self.below(4)
        };
        let passings = [
            Passing::Value,
            Passing::Value,
            Passing::Value,
            Passing::Value,
            Passing::Ref,
            Passing::In,
        ];
        let params: Vec<(Ty, Passing)> = (0..count)
            .map(|_| (self.any_type(), self.pick(&passings)))
            .collect();
        let mut declared = Vec::new();
        for (ty, passing) in &params {
            let name = self.name('a');
            declared.push(format!("{}{} {name}", passing.keyword(), self.spell(ty)));
            self.variables.push(Place {
                writable: *passing != Passing::In,
                ..Place::variable(name, ty.clone())
            });
        }
        let is_class = receiver.is_some_and(|record| self.records[record].is_class);
        if let Some(record) = receiver {
            self.variables.push(Place {
                writable: !is_class,
                ..Place::variable("this".into(), Ty::Record(record))
            });
        }
        let (name, result) = (self.name('M'), self.any_type());
        let inlining = self.pick(&[
            "",
            "[MethodImpl(MethodImplOptions.NoInlining)] ",
            "[MethodImpl(MethodImplOptions.AggressiveInlining)] ",
        ]);
        self.cost = 1;
        let size = self.pick(&[0, 1, 2, 2, 3]);
        let body = self.body(&result, size);
        let signature = format!("{} {name}({})", self.spell(&result), declared.join(", "));
        let text = match receiver {
            None => format!("{inlining}static {signature} {body}"),
            Some(record) if is_class => {
                let other = self.body(&result, 0);
                format!(
                    "partial class T{record} {{ public virtual {signature} {body}}}\n\
                     partial class D{record} {{ public override {signature} {other}}}\n"
                )
            }
            Some(record) => {
                format!("partial struct T{record} {{ {inlining}public {signature} {body}}}\n")
            }
        };
        self.variables.truncate(scope);
        self.methods.push(Method {
            name,
            receiver,
            params,
            result,
            cost: self.cost,
        });
        text
    }
}

impl Passing {
    fn keyword(self) -> &'static str {
        match self {
            Passing::Value => "",
            Passing::Ref => "ref ",
            Passing::In => "in ",
        }
    }
}
