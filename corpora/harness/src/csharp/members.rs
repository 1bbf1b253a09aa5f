//! A program: its types in use, static fields, classes and methods, and the `Run` that calls them.

use super::expressions::RECURSION_DEPTH;
use super::family::{Family, STRUCTS};
use super::state::{Context, Generator, Method, MethodKind, Parameter, Passing, Place, Storage};
use super::statements::show;
use super::theme::{Taste, Theme};
use super::types::{CLASSES, Constraint, INT, INTEGERS, REALS, Ty, vector_types};
use super::{kernels, lifetimes, waiting};
use crate::marked::{belonging_to, optional};
use crate::random::Random;

/// One program in so many also has a loop that waits for a collection. Waiting takes long.
const WAITING_ODDS: usize = 50;
/// The same for a kernel, and for a method with short-lived objects.
const SHAPE_ODDS: usize = 3;
/// A null among the values that a program starts with tends to end it early.
const ENTRY_NULL_ODDS: usize = 20;

/// The class `P<seed>`.
pub fn program(family: &Family, seed: u64) -> String {
    let mut random = Random::new(seed);
    let mut generator = Generator {
        taste: Taste::new(&mut random),
        random,
        family,
        palette: Vec::new(),
        methods: Vec::new(),
        subclass: None,
        variables: Vec::new(),
        context: Context {
            repeats: 1,
            ..Context::default()
        },
        last_target: None,
        cost: 0,
        names_given: 0,
    };
    generator.choose_palette();
    format!("static class P{seed} {{\n{}}}\n", generator.members())
}

impl Generator<'_> {
    fn choose_palette(&mut self) {
        let class = Ty::Class(self.random.below(CLASSES));
        self.palette = match self.taste.theme {
            Theme::Anything => return self.choose_any_palette(),
            Theme::Copies => {
                let inner = 2 * self.random.below(STRUCTS);
                [inner, inner, inner + 1, inner + 1].map(Ty::Struct).into()
            }
            Theme::Casts => self.covariant_types(),
            Theme::Generics => vec![Ty::String, class],
            Theme::Handlers => {
                let any_struct = Ty::Struct(self.random.below(2 * STRUCTS));
                vec![INT, class, any_struct.clone(), any_struct]
            }
            Theme::Loops => vec![INT, INT.array(), class],
        };
        self.palette.push(INT);
    }

    fn covariant_types(&mut self) -> Vec<Ty> {
        let wide = self.random.pick(&[Ty::Object, Ty::Object, Ty::Class(0)]);
        let class = Ty::Class(1 + self.random.below(CLASSES - 1));
        let narrow = match wide {
            Ty::Object => self.random.pick(&[Ty::String, class]),
            _ => class,
        };
        vec![wide.clone().array(), narrow.clone().array(), wide, narrow]
    }

    fn choose_any_palette(&mut self) {
        self.palette.push(INT);
        let number = match self.random.below(6) {
            0 | 1 => Ty::Real(self.random.pick(&REALS).0),
            2 => Ty::Bool,
            _ => Ty::Integer(self.random.pick(&INTEGERS).0),
        };
        self.palette.push(number);
        for _ in 0..1 + self.random.below(2) {
            let related = self.related_types();
            self.palette.extend(related);
        }
    }

    /// Types that are of interest together.
    fn related_types(&mut self) -> Vec<Ty> {
        let element = self.type_that(Ty::is_element).unwrap_or(INT);
        let boxed = Box::new(element.clone());
        let class = Ty::Class(self.random.below(CLASSES));
        match self.random.below(16) {
            0..=4 => {
                let index = 2 * self.random.below(STRUCTS);
                let mut types = vec![Ty::Struct(index), Ty::Struct(index + 1)];
                types.extend(types.clone());
                types.extend(self.random.one_in(3).then(|| Ty::Struct(index).array()));
                types
            }
            5 | 6 => vec![class.clone(), class, Ty::Interface],
            7 | 8 => self.covariant_types(),
            9 | 10 => vec![element.clone().array(), element.array()],
            11 if element.is_number() && self.random.one_in(3) => vec![Ty::Matrix(boxed)],
            11 => vec![element.array(), Ty::Span(boxed)],
            12 => vec![self.random.pick(&vector_types()); 3],
            13 => vec![Ty::Func(Box::new(INT), boxed); 2],
            14 => vec![
                Ty::Cell(boxed.clone()),
                Ty::Pair(boxed, Box::new(Ty::String)),
            ],
            _ => {
                let flags = Ty::Flags(self.random.pick(&["NarrowFlags", "Flags", "WideFlags"]));
                let is_value = |ty: &Ty| ty.is_number() || matches!(ty, Ty::Struct(_));
                let value = self.type_that(is_value).unwrap_or(INT);
                vec![flags, Ty::Nullable(Box::new(value)), Ty::Object]
            }
        }
    }

    fn storable_type(&mut self) -> Ty {
        self.type_that(|ty| !ty.is_span()).unwrap_or(INT)
    }

    fn members(&mut self) -> String {
        let mut members = String::new();
        let mut run = String::new();
        let null_odds = self.taste.null_odds;
        self.taste.null_odds = null_odds.max(ENTRY_NULL_ODDS);
        for _ in 0..1 + self.random.below(3) {
            self.static_field(&mut members, &mut run);
        }
        self.taste.null_odds = null_odds;
        let statics = self.variables.clone();
        if self.palette.contains(&Ty::Interface) && self.random.one_in(2) {
            members += &self.subclass_source();
        }
        let lazy_class = (self.random.one_in(self.taste.lazy_odds)).then(|| self.name("Lazy"));
        if let Some(class) = &lazy_class {
            members += &self.lazy_class_source(class);
        }
        for index in 0..2 + self.random.below(2) {
            members += &self.method(lazy_class.as_deref().filter(|_| index == 0));
        }
        self.variables = statics;
        self.taste.null_odds = null_odds.max(ENTRY_NULL_ODDS);
        for method in self.methods.clone().into_iter().rev().take(2) {
            run += &self.scoped(|this| this.entry(method));
        }
        if self.random.one_in(WAITING_ODDS) {
            let number = self.random.below(waiting::COUNT);
            members += &belonging_to("Wait", &waiting::method("Wait", number));
            run += &optional("Wait();\n");
        }
        if self.random.one_in(SHAPE_ODDS) {
            members += &belonging_to("Kernel", &kernels::methods("Kernel", &mut self.random));
            run += &optional("Kernel();\n");
        }
        if self.random.one_in(SHAPE_ODDS) {
            members += &belonging_to("Brief", &lifetimes::methods("Brief", &mut self.random));
            run += &optional("Brief();\n");
        }
        run.extend(self.variables.iter().map(|place| optional(&show(place))));
        format!("{members}public static void Run() {{ unchecked {{\n{run}}} }}\n")
    }

    fn static_field(&mut self, members: &mut String, run: &mut String) {
        let ty = self.storable_type();
        let name = self.name("s");
        let value = self.part(&ty, 0);
        let mut place = Place::new(name.clone(), ty.clone(), Storage::Heap);
        if self.random.one_in(8) {
            let field = format!("static readonly {ty} {name} = unchecked({value});\n");
            *members += &belonging_to(&name, &field);
            place.is_writable = false;
        } else {
            let attribute = optional(self.random.pick(&["", "", "", "", "", "[ThreadStatic] "]));
            *members += &belonging_to(&name, &format!("{attribute}static {ty} {name};\n"));
            *run += &optional(&format!("{name} = {value};\n"));
        }
        self.variables.push(place);
    }

    fn subclass_source(&mut self) -> String {
        let name = self.name("Own");
        let applied = self.family.applied.clone();
        let body = self.scoped(|this| {
            this.context.is_leaf = true;
            this.context.result = Some(applied.clone());
            let receiver = Place {
                is_writable: false,
                ..Place::new("((C1)this)".into(), Ty::Class(1), Storage::Local)
            };
            let argument = Place::new("value".into(), applied.clone(), Storage::Local);
            this.variables.extend([receiver, argument]);
            let statements = this.statements_on_locals(1);
            let result = this.expression(&applied, 2);
            format!("{{ unchecked {{\n{statements}return {result};\n}} }}\n")
        });
        self.subclass = Some(name.clone());
        let apply = optional(&format!(
            "public override {applied} Apply({applied} value) {body}"
        ));
        let class = format!("sealed class {name}(int seed) : C1(seed) {{\n{apply}}}\n");
        belonging_to(&name, &class)
    }

    /// A class whose constructor changes every static field, at the class's first use.
    fn lazy_class_source(&mut self, class: &str) -> String {
        let ty = self.storable_type();
        let field = self.name("s");
        let constructor = self.scoped(|this| {
            this.context.is_leaf = true;
            let mut text = optional(&format!("{field} = {};\n", this.expression(&ty, 1)));
            for place in this.variables.clone().iter().filter(|it| it.is_writable) {
                text += &optional(&format!("{} = {};\n", place.text, this.part(&place.ty, 0)));
            }
            text + &this.statement(0)
        });
        let declaration = belonging_to(&field, &format!("public static {ty} {field};\n"));
        self.variables
            .push(Place::new(format!("{class}.{field}"), ty, Storage::Heap));
        let source = format!(
            "static partial class {class} {{\n{declaration}\
             static {class}() {{ unchecked {{\n{constructor}}} }}\n}}\n"
        );
        belonging_to(class, &source)
    }

    /// For `Run`, where an exception outside a `try` would skip the rest of the program.
    fn declare_fresh(&mut self, ty: Ty) -> String {
        let name = self.name("v");
        let text = belonging_to(&name, &format!("{ty} {name} = {};\n", self.part(&ty, 0)));
        self.variables.push(Place::new(name, ty, Storage::Local));
        text
    }

    /// Calls a method, and shows its result and its arguments, also if it throws.
    fn entry(&mut self, method: Method) -> String {
        let method = self.instantiate(method);
        let first_local = self.variables.len();
        let mut text = String::new();
        for parameter in &method.parameters {
            if parameter.passing != Passing::Value || self.random.one_in(3) {
                text += &self.declare_fresh(parameter.ty.clone());
            }
        }
        self.cost = 0;
        let Some(call) = self.call(&method, 0) else {
            return text;
        };
        let attempt = if method.kind == MethodKind::Iterator {
            format!(
                "foreach (var item in {call}) {{ {}}}",
                method.result.show("item")
            )
        } else {
            text += &self.declare_fresh(method.result.clone());
            format!(
                "{} = {call};",
                self.variables[self.variables.len() - 1].text
            )
        };
        text += &optional("DirtyStack();\n");
        let attempt = optional(&format!("{attempt}\n"));
        text += &optional(&format!(
            "try {{ {attempt}}} catch (Exception e) {{ Caught(e); }}\n"
        ));
        let locals = &self.variables[first_local..];
        text.extend(locals.iter().map(|place| optional(&show(place))));
        text
    }

    /// Declares a method, which those after it may call.
    fn method(&mut self, class: Option<&str>) -> String {
        let palette = self.palette.clone();
        let mut method = self.signature();
        let size = self.random.pick(self.taste.sizes);
        self.cost = 1;
        let body = self.scoped(|this| {
            this.context.kind = method.kind;
            this.context.result = Some(method.result.clone());
            this.context.is_quiet =
                method.kind == MethodKind::Plain && this.random.one_in(this.taste.quiet_odds);
            let mut prologue = String::new();
            for Parameter { name, ty, passing } in method.parameters.clone() {
                let storage = match passing {
                    Passing::Value => Storage::Local,
                    Passing::Ref => Storage::Caller,
                    Passing::In | Passing::Out => Storage::Borrowed,
                };
                if passing == Passing::Out {
                    let assignment = format!("{name} = {};\n", this.expression(&ty, 1));
                    prologue += &belonging_to(&name, &assignment);
                }
                let mut place = Place::new(name, ty, storage);
                place.is_writable &= passing != Passing::In;
                this.variables.push(place);
            }
            format!(
                "{{ unchecked {{\n{prologue}{}}} }}\n",
                this.method_statements(size, &method)
            )
        });
        self.palette = palette;
        let inlining = [
            "",
            "[MethodImpl(NoInlining)] ",
            "[MethodImpl(AggressiveInlining)] ",
        ];
        let attribute = optional(self.random.pick(&inlining));
        let mut text = format!("{attribute}public static {} {body}", self.header(&method));
        let own_name = method.name.clone();
        if let Some(class) = class {
            text = format!("static partial class {class} {{\n{text}}}\n");
            method.name = format!("{class}.{own_name}");
        }
        method.cost = match method.kind {
            MethodKind::Recursive => self.cost * (RECURSION_DEPTH + 1),
            _ => self.cost,
        };
        self.methods.push(method);
        belonging_to(&own_name, &text)
    }

    /// A generic method's type parameters, and types made of them, join the palette.
    fn signature(&mut self) -> Method {
        let kind = match self.random.below(40) {
            0..=2 => MethodKind::ReturnsRef,
            3..=5 => MethodKind::Recursive,
            6 => MethodKind::Async,
            7 => MethodKind::Iterator,
            _ => MethodKind::Plain,
        };
        let mut type_parameters = Vec::new();
        if kind == MethodKind::Plain && self.random.one_in(self.taste.generic_odds) {
            let constraints = [
                Constraint::None,
                Constraint::Class,
                Constraint::Class,
                Constraint::Interface,
            ];
            let count = 1 + self.random.below(2);
            let wrap: fn(Box<Ty>) -> Ty = self.random.pick(&[Ty::Array, Ty::Cell, Ty::Kind]);
            for name in &["T", "U"][..count] {
                let parameter = Ty::Parameter(name, self.random.pick(&constraints));
                let wrapped = wrap(Box::new(parameter.clone()));
                self.palette
                    .extend([parameter.clone(), parameter.clone(), wrapped, Ty::String]);
                type_parameters.push(parameter);
            }
        }
        // More than the registers hold, now and then.
        let count = match self.random.one_in(12) {
            true => 7 + self.random.below(4),
            false => self.random.below(4),
        };
        let mut types = type_parameters.clone();
        types.extend((0..count).map(|_| self.any_type()));
        let is_state_machine = matches!(kind, MethodKind::Async | MethodKind::Iterator);
        types.retain(|ty| !(is_state_machine && ty.is_span()));
        let result = self.storable_type();
        let mut parameters: Vec<Parameter> = (types.into_iter())
            .map(|ty| self.parameter(ty, !is_state_machine))
            .collect();
        if kind == MethodKind::ReturnsRef {
            parameters.push(Parameter {
                passing: Passing::Ref,
                ..self.parameter(result.clone(), false)
            });
        }
        Method {
            name: self.name("M"),
            kind,
            type_parameters,
            parameters,
            result,
            cost: 0,
        }
    }

    fn parameter(&mut self, ty: Ty, may_be_by_reference: bool) -> Parameter {
        let passing = match may_be_by_reference && !ty.is_span() && self.random.one_in(4) {
            true => (self.random).pick(&[Passing::Ref, Passing::Ref, Passing::In, Passing::Out]),
            false => Passing::Value,
        };
        Parameter {
            name: self.name("a"),
            ty,
            passing,
        }
    }

    fn header(&mut self, method: &Method) -> String {
        let Method { name, result, .. } = method;
        let result = match method.kind {
            MethodKind::ReturnsRef => format!("ref {result}"),
            MethodKind::Async => format!(
                "async {}<{result}>",
                self.random.pick(&["Task", "ValueTask"])
            ),
            MethodKind::Iterator => format!("IEnumerable<{result}>"),
            _ => result.to_string(),
        };
        let mut parameters = match method.kind {
            MethodKind::Recursive => "int depth, ".to_owned(),
            _ => String::new(),
        };
        for Parameter { name, ty, passing } in &method.parameters {
            parameters += &belonging_to(name, &format!("{}{ty} {name}, ", passing.keyword()));
        }
        let mut names = Vec::new();
        let mut constraints = String::new();
        for parameter in &method.type_parameters {
            names.push(parameter.to_string());
            constraints += &match parameter {
                Ty::Parameter(name, Constraint::Class) => format!(" where {name} : class"),
                Ty::Parameter(name, Constraint::Interface) => format!(" where {name} : IApply"),
                _ => String::new(),
            };
        }
        match names.is_empty() {
            true => format!("{result} {name}({parameters})"),
            false => format!(
                "{result} {name}<{}>({parameters}){constraints}",
                names.join(", ")
            ),
        }
    }

    /// Locals, statements, and then what has become of the locals.
    fn statements_on_locals(&mut self, size: u32) -> String {
        if size == 0 {
            return String::new();
        }
        let first_local = self.variables.len();
        let mut text = String::new();
        for _ in 0..size {
            let ty = self.any_type();
            text += &self.declare(ty, 1);
        }
        text += &match self.taste.theme {
            Theme::Loops => {
                self.declare_dormant()
                    + &optional(&self.counted_loop(size - 1))
                    + &self.statement(size - 1)
            }
            Theme::Handlers => optional(&self.try_statement(size)),
            _ => self.statements(size),
        };
        let locals = self.variables[first_local..].iter().take(3);
        text.extend(locals.map(|place| optional(&show(place))));
        text
    }

    fn method_statements(&mut self, size: u32, method: &Method) -> String {
        let mut text = self.statements_on_locals(size);
        if method.kind == MethodKind::Recursive
            && let Some(arguments) = self.arguments(method, 1)
        {
            let call = format!("{}(depth - 1, {arguments})", method.name);
            let call = match self.random.one_in(3) {
                true => format!("Opaque({call})"),
                false => call,
            };
            text += &optional(&format!("if (depth > 0) return {call};\n"));
        }
        if matches!(method.kind, MethodKind::Async | MethodKind::Iterator) {
            text += &optional(&self.suspension().unwrap_or_default());
        }
        let last = self.return_statement(2);
        text + &last.expect("a method that returns a reference takes one") + "\n"
    }
}
