//! What the generator knows while it writes one program.

use super::family::Family;
use super::theme::Taste;
use super::types::Ty;
use crate::random::Random;

/// An expression that denotes memory.
#[derive(Clone)]
pub struct Place {
    pub text: String,
    pub ty: Ty,
    pub is_writable: bool,
    pub storage: Storage,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Local,
    /// A loop's counter, which is a valid index.
    Counter,
    /// Behind a `ref` local, a span or a pointer. No lambda captures it, and no method returns it.
    Borrowed,
    /// Behind a `ref` parameter.
    Caller,
    /// In a static field or an object.
    Heap,
}

impl Place {
    pub fn new(text: String, ty: Ty, storage: Storage) -> Place {
        Place {
            is_writable: storage != Storage::Counter && !ty.is_span(),
            storage: if ty.is_span() {
                Storage::Borrowed
            } else {
                storage
            },
            text,
            ty,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Passing {
    Value,
    Ref,
    In,
    Out,
}

impl Passing {
    pub fn keyword(self) -> &'static str {
        match self {
            Passing::Value => "",
            Passing::Ref => "ref ",
            Passing::In => "in ",
            Passing::Out => "out ",
        }
    }
}

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    pub ty: Ty,
    pub passing: Passing,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum MethodKind {
    #[default]
    Plain,
    ReturnsRef,
    /// Its first parameter counts down the calls that it makes to itself.
    Recursive,
    Async,
    Iterator,
}

#[derive(Clone)]
pub struct Method {
    /// With its class, if that is not the program's own.
    pub name: String,
    pub kind: MethodKind,
    pub type_parameters: Vec<Ty>,
    pub parameters: Vec<Parameter>,
    pub result: Ty,
    /// Roughly how many statements a call runs.
    pub cost: usize,
}

/// What may be written at the current point.
#[derive(Clone, Default)]
pub struct Context {
    pub kind: MethodKind,
    /// What `return` takes. None where it is not allowed, as in a `finally`.
    pub result: Option<Ty>,
    pub in_loop: bool,
    /// Labels further down, in the blocks around this point.
    pub labels: Vec<String>,
    /// A handler in this method catches what is thrown here.
    pub is_guarded: bool,
    /// In any part of a `try` statement, or in a `lock`.
    pub is_protected: bool,
    pub in_catch: bool,
    /// Nothing is shown or called, and only locals change, which frees the optimiser's hands.
    pub is_quiet: bool,
    /// The code may be reached through a delegate or an object, and so calls nothing: no chain of
    /// calls can then be a circle.
    pub is_leaf: bool,
    /// A `bool` that is false, though the JIT cannot know, and a variable that it knows to be null.
    pub dormant: Option<(String, Place)>,
    /// How many new values are being made around this point.
    pub nesting: usize,
    /// How often this point is reached for one call of its method.
    pub repeats: usize,
}

pub struct Generator<'a> {
    pub random: Random,
    pub family: &'a Family,
    /// The types that this program uses, so that values of one type meet often.
    pub palette: Vec<Ty>,
    pub taste: Taste,
    pub methods: Vec<Method>,
    /// The program's own subclass of `C1`.
    pub subclass: Option<String>,
    /// The variables in scope.
    pub variables: Vec<Place>,
    pub context: Context,
    /// What was assigned last.
    pub last_target: Option<Place>,
    /// Of the current method, so far.
    pub cost: usize,
    pub names_given: usize,
}

impl Generator<'_> {
    pub fn name(&mut self, prefix: &str) -> String {
        self.names_given += 1;
        format!("{prefix}{}", self.names_given)
    }

    pub fn any_type(&mut self) -> Ty {
        self.random.pick(&self.palette)
    }

    pub fn type_that(&mut self, suits: impl Fn(&Ty) -> bool) -> Option<Ty> {
        let suitable = self.palette.iter().filter(|ty| suits(ty));
        self.random.pick_any(suitable).cloned()
    }

    /// Whether to write something that may throw. Outside a `try` that is rare, since it ends the
    /// method.
    pub fn risks(&mut self) -> bool {
        let odds = if self.context.is_guarded { 4 } else { 30 };
        self.random.one_in(odds)
    }

    /// Whether `ref` locals, spans and pointers are allowed, as they are not in a state machine.
    pub fn may_borrow(&self) -> bool {
        !matches!(self.context.kind, MethodKind::Async | MethodKind::Iterator)
    }

    pub fn may_call(&self) -> bool {
        !self.context.is_leaf && !self.context.is_quiet
    }

    /// Writes something whose variables and changes of context end with it.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let variables = self.variables.clone();
        let context = self.context.clone();
        let written = write(self);
        self.variables = variables;
        self.context = context;
        written
    }
}
