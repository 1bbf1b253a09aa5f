//! A program: its structs, static fields and methods, and the `Run` that calls them.

use super::expressions::show;
use super::places::LENGTH;
use super::state::{
    Context, Generator, INTEGERS, Location, Method, Parameter, Place, Statement, Struct, Ty, lines,
};
use crate::marked::{belonging_to, optional};
use crate::random::Random;

const LARGEST_STRUCT: usize = 70;

const SIMPLE_STATEMENTS: [(Statement, usize); 5] = [
    (Statement::Show, 2),
    (Statement::Call, 2),
    (Statement::Block, 2),
    (Statement::Point, 1),
    (Statement::Exit, 2),
];
const COMPOUND_STATEMENTS: [(Statement, usize); 4] = [
    (Statement::Switch, 1),
    (Statement::Loop, 2),
    (Statement::Irreducible, 2),
    (Statement::Try, 3),
];

pub fn program(seed: u64) -> String {
    let mut random = Random::new(seed);
    let mut generator = Generator {
        simple_statements: [random.swarm(&SIMPLE_STATEMENTS), vec![Statement::Store; 4]].concat(),
        compound_statements: [random.swarm(&COMPOUND_STATEMENTS), vec![Statement::If]].concat(),
        random,
        structs: Vec::new(),
        palette: vec![Ty::Int32],
        methods: Vec::new(),
        variables: Vec::new(),
        pointers: Vec::new(),
        locals: String::new(),
        context: Context {
            repeats: 1,
            ..Context::default()
        },
        cost: 0,
        names_given: 0,
    };
    generator.types() + &generator.members(seed)
}

impl Generator {
    fn types(&mut self) -> String {
        for _ in 0..2 {
            let (integer, _) = self.random.pick(&INTEGERS);
            let choices = [
                integer,
                integer,
                integer,
                Ty::Float32,
                Ty::Float64,
                Ty::Object,
            ];
            self.palette.push(self.random.pick(&choices));
        }
        let mut text = String::new();
        for index in 0..self.random.pick(&[0, 1, 2, 2]) {
            let layout = match self.random.one_in(3) {
                true => self.mixed_struct(),
                false => self.raw_struct(),
            };
            self.structs.push(layout);
            self.palette.extend([Ty::Struct(index); 2]);
            text += &self.struct_source(index);
        }
        text
    }

    /// A struct that holds the one before it has the rest of its bytes as that one's canaries.
    fn raw_struct(&mut self) -> Struct {
        let mut fields = Vec::new();
        let limit = self.random.pick(&[16, 32, LARGEST_STRUCT]);
        let mut size = 1 + self.random.below(limit);
        let mut offset = 0;
        if let Some(inner) = self.structs.last().and_then(|it| it.raw_size) {
            fields.push((self.name("f"), Ty::Struct(self.structs.len() - 1)));
            offset = inner;
            size = inner + 1 + self.random.below(8);
        }
        while offset < size {
            let left = size - offset;
            let smallest = if left > 24 { 8 } else { 1 };
            let fitting = INTEGERS
                .iter()
                .filter(|it| (smallest..=left).contains(&it.1));
            let (ty, length) = self.random.pick_any(fitting).expect("a byte fits");
            fields.push((self.name("f"), *ty));
            offset += length;
        }
        Struct {
            fields,
            raw_size: Some(size),
        }
    }

    fn mixed_struct(&mut self) -> Struct {
        let mut fields = Vec::new();
        for _ in 0..1 + self.random.below(5) {
            let ty = match self.random.one_in(3) {
                true => Ty::Object,
                false => self.any_type(),
            };
            fields.push((self.name("f"), ty));
        }
        Struct {
            fields,
            raw_size: None,
        }
    }

    /// The fields of a raw struct cannot be left out, since code relies on its size.
    fn struct_source(&mut self, index: usize) -> String {
        let ty = Ty::Struct(index);
        let is_raw = self.structs[index].raw_size.is_some();
        let mut text = format!(".struct {ty} {}\n", u8::from(is_raw));
        let mut make = String::new();
        let mut print = String::new();
        for (name, field) in self.structs[index].fields.clone() {
            let declaration = format!(".field {field} {name}\n");
            if is_raw {
                text += &declaration;
                continue;
            }
            let value = match field {
                Ty::Object => lines("ldarg seed; call string Effects::Text(int32)"),
                Ty::Struct(_) => format!("ldarg seed\ncall Make{field}\n"),
                _ => format!("ldarg seed\nconv.{}\n", field.suffix().unwrap_or_default()),
            };
            text += &belonging_to(&name, &declaration);
            make += &belonging_to(&name, &format!("ldloca made\n{value}stfld {name}\n"));
            print += &belonging_to(
                &name,
                &format!("ldarg value\nldfld {name}\n{}", show(field)),
            );
        }
        if is_raw {
            make = format!("ldloca made\nsizeof {ty}\nldarg seed\n")
                + "call void Effects::FillBytes(uint8&, int32, int32)\n";
            print = format!("ldarga value\nsizeof {ty}\n")
                + "call void Effects::ShowBytes(uint8&, int32)\n";
        }
        let inlining = self.random.pick(&["default", "noinlining"]);
        let make = format!(
            ".method {inlining} {ty} Make{ty}(int32 seed)\n.local {ty} made\n{make}ldloc made\nret\n"
        );
        let print = format!(".method noinlining void Print{ty}({ty} value)\n{print}ret\n");
        text += &belonging_to(&format!("zero{ty}"), &format!(".static {ty} zero{ty}\n"));
        text += &belonging_to(&format!("Make{ty}"), &make);
        text += &belonging_to(&format!("Print{ty}"), &print);
        belonging_to(&ty.to_string(), &text)
    }

    fn members(&mut self, seed: u64) -> String {
        let mut fields = String::new();
        for _ in 0..1 + self.random.below(3) {
            fields += &self.static_field();
        }
        let start = self.overwrite_variables();
        let mut text = String::new();
        if self.random.one_in(4) {
            text += &self.lazy_class();
        }
        text += &format!(".class P{seed}\n{fields}");
        for _ in 0..2 + self.random.below(2) {
            text += &self.method();
        }
        let mut run = start;
        for method in self.methods.clone().iter().rev().take(2) {
            run += &self.entry(method);
        }
        run += &self.show_variables(0);
        let locals = std::mem::take(&mut self.locals);
        format!("{text}.method default void Run()\n{locals}{run}ret\n")
    }

    fn static_field(&mut self) -> String {
        let name = self.name("s");
        let ty = self.any_type();
        let declaration = belonging_to(&name, &format!(".static {ty} {name}\n"));
        let location = Location::Static(name);
        self.variables.push(Place { location, ty });
        declaration
    }

    fn overwrite_variables(&mut self) -> String {
        let mut code = String::new();
        for place in self.variables.clone() {
            let (before, after) = self.store(&place);
            code += &optional(&(before + &self.constant(place.ty) + &after));
        }
        code
    }

    fn show_variables(&mut self, first: usize) -> String {
        let mut code = String::new();
        for mut place in self.variables.clone().into_iter().skip(first) {
            if let Location::Element(array) = &mut place.location {
                *array += &format!("ldc.i4 {}\n", self.random.below(LENGTH));
            }
            code += &optional(&(self.load(&place) + &show(place.ty)));
        }
        code
    }

    /// A class whose constructor changes every static field, at the class's first use.
    fn lazy_class(&mut self) -> String {
        let constructor = self.overwrite_variables();
        let field = self.static_field();
        let constructor = optional(&format!(
            ".method default void .cctor()\n{constructor}ret\n"
        ));
        format!(".class Lazy\n{field}{constructor}{}", self.method())
    }

    fn entry(&mut self, method: &Method) -> String {
        self.cost = 0;
        let first_local = self.variables.len();
        let mut code = String::new();
        for parameter in method.parameters.iter().filter(|it| it.is_byref) {
            code += &self.variable(parameter.ty);
        }
        let call = self.call(method, 0, "").expect("a variable of each type");
        let [start, handler, end] = [(); 3].map(|()| self.name("L"));
        let attempt = optional(&(call + &show(method.result)));
        code += &optional(&lines("call void Effects::DirtyStack()"));
        code += &optional(&format!(
            "{start}:\n{attempt}leave {end}\n{handler}:\n\
             call void Effects::Caught(System.Exception)\nleave {end}\n{end}:\nnop\n\
             .try {start} {handler} catch {handler} {end} System.Exception\n"
        ));
        code += &self.show_variables(first_local);
        self.variables.truncate(first_local);
        code
    }

    /// Adds a variable of the current method, and gives the code that sets it up.
    fn variable(&mut self, ty: Ty) -> String {
        let pointee = self.place(|_, other| other == ty);
        let (location, code) = match (self.random.below(10), pointee) {
            (0, _) => {
                let array = self.local(".local", format!("{ty}[]"));
                let code = format!("ldc.i4 {LENGTH}; newarr {ty}; stloc {array}");
                (Location::Element(format!("ldloc {array}\n")), lines(&code))
            }
            (1, Some(pointee)) => {
                let pointer = self.local(".local", format!("{ty}&"));
                self.pointers.push((pointer.clone(), ty));
                let code = format!("{}stloc {pointer}\n", pointee.address());
                (Location::Indirect(format!("ldloc {pointer}\n")), code)
            }
            (2, _) if self.raw_size(ty).is_some() && self.random.one_in(2) => {
                let pointer = self.local(".local", Ty::Native);
                let code = format!("sizeof {ty}; localloc; stloc {pointer}");
                (
                    Location::Indirect(format!("ldloc {pointer}\n")),
                    lines(&code),
                )
            }
            (3..=5, _) => (Location::Local(self.local(".local", ty)), String::new()),
            _ => {
                let local = self.local(".local", ty);
                let code = format!("{}stloc {local}\n", self.expression(ty, 1));
                (Location::Local(local), code)
            }
        };
        self.variables.push(Place { location, ty });
        optional(&code)
    }

    /// A signature is often the one before it, which a `jmp` needs.
    fn signature(&mut self) -> Method {
        let name = self.name("M");
        if let Some(last) = self.methods.last().filter(|_| self.random.one_in(4)) {
            return Method {
                name,
                ..last.clone()
            };
        }
        // More than the registers hold, now and then.
        let count = match self.random.one_in(8) {
            true => 7 + self.random.below(4),
            false => self.random.below(4),
        };
        let parameters = (0..count).map(|_| Parameter {
            name: self.name("a"),
            ty: self.any_type(),
            is_byref: self.random.one_in(6),
        });
        Method {
            parameters: parameters.collect(),
            name,
            result: self.any_type(),
            cost: 0,
        }
    }

    /// Declares a method, which those after it may call.
    fn method(&mut self) -> String {
        let mut method = self.signature();
        let first_parameter = self.variables.len();
        let mut parameters = String::new();
        for Parameter { name, ty, is_byref } in method.parameters.clone() {
            let mark = if is_byref { "&" } else { "" };
            parameters += &belonging_to(&name, &format!("{ty}{mark} {name}, "));
            let location = match is_byref {
                true => Location::Indirect(format!("ldarg {name}\n")),
                false => Location::Argument(name),
            };
            self.variables.push(Place { location, ty });
        }
        self.cost = 1;
        let first_local = self.variables.len();
        let size = self.random.pick(&[0, 1, 1, 2, 2]);
        let mut code = String::new();
        if size > 0 {
            for _ in 0..=size {
                let ty = self.any_type();
                code += &self.variable(ty);
            }
            code += &self.scoped(|this| {
                this.context.returns_from = Some(method.clone());
                this.statements(size)
            });
            code += &self.show_variables(first_local);
        }
        code += &self.leave_method(&method);
        self.variables.truncate(first_parameter);
        self.pointers.clear();
        let inlining = self
            .random
            .pick(&["default", "noinlining", "aggressiveinlining"]);
        let Method { name, result, .. } = &method;
        let locals = std::mem::take(&mut self.locals);
        let text = format!(".method {inlining} {result} {name}({parameters})\n{locals}{code}");
        let text = belonging_to(name, &text);
        method.cost = self.cost;
        self.methods.push(method);
        text
    }
}
