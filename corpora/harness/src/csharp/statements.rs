//! Statements with no other inside them.

use super::state::{Generator, MethodKind, Place, Storage};
use super::theme::Statement;
use super::types::{INT, LENGTH, LONG, Ty};
use crate::marked::{belonging_to, optional};

impl Generator<'_> {
    pub fn statements(&mut self, depth: u32) -> String {
        let count = 1 + self.random.below(2 + depth as usize);
        (0..count).map(|_| self.statement(depth)).collect()
    }

    pub fn block(&mut self, depth: u32) -> String {
        format!("{{\n{}}}\n", self.scoped(|this| this.statements(depth)))
    }

    pub fn statement(&mut self, depth: u32) -> String {
        self.cost += self.context.repeats;
        let kind = match depth > 0 && self.random.one_in(2) {
            true => self.random.pick(&self.taste.compound_statements),
            false => self.random.pick(&self.taste.simple_statements),
        };
        let is_quiet = self.context.is_quiet;
        let made = match kind {
            Statement::Declare => {
                let ty = self.any_type();
                return self.declare(ty, 2);
            }
            Statement::Show | Statement::Call if self.suspends() => self.suspension(),
            Statement::Show if !is_quiet => self.place(|_| true).map(|place| show(&place)),
            Statement::Evaluate if !is_quiet => Some(self.evaluation()),
            Statement::PartlySet => match self.partly_set() {
                Some(text) => return text,
                None => None,
            },
            Statement::StoreElement if !is_quiet => self.element_store(),
            Statement::CastChain if !is_quiet => self.cast_chain(),
            Statement::Call => self.call_statement(),
            Statement::Update => self.update(),
            Statement::Dormant => self.dormant_branch(),
            Statement::Swap => self.swap(),
            Statement::Jump => self.jump(),
            Statement::RefLocal if self.may_borrow() && !is_quiet => self.ref_local(),
            Statement::StackAlloc if self.may_borrow() => self.stack_allocation(),
            Statement::SpanOperation if !is_quiet => self.span_operation(),
            Statement::Atomic if !is_quiet => self.atomic(),
            Statement::Idiom if !is_quiet => self.idiom(),
            Statement::If => Some(self.branch(depth - 1)),
            Statement::Guard => self.guard(depth - 1),
            Statement::Switch => Some(self.switch(depth - 1)),
            Statement::Loop => Some(self.counted_loop(depth - 1)),
            Statement::ForEach => self.for_each(depth - 1),
            Statement::Goto => Some(self.gotos(depth - 1)),
            Statement::Try if !is_quiet => Some(self.try_statement(depth - 1)),
            Statement::Scoped if !is_quiet => Some(self.using_or_lock(depth - 1)),
            Statement::Fixed if self.may_borrow() => self.fixed(depth - 1),
            _ => None,
        };
        optional(&made.or_else(|| self.assign()).unwrap_or_default())
    }

    pub fn declare(&mut self, ty: Ty, depth: u32) -> String {
        let ty = match ty.is_span() && !self.may_borrow() {
            true => INT,
            false => ty,
        };
        let name = self.name("v");
        // A local that is not assigned holds zero, or what it held in the last iteration.
        let text = match matches!(ty, Ty::Struct(_)) && self.random.one_in(6) {
            true => format!("Unsafe.SkipInit(out {ty} {name});\n"),
            false => format!("{ty} {name} = {};\n", self.known_or_any(&ty, depth)),
        };
        let text = belonging_to(&name, &text);
        self.variables.push(Place::new(name, ty, Storage::Local));
        text
    }

    fn element_store(&mut self) -> Option<String> {
        let ty = self.type_that(|ty| matches!(ty, Ty::Array(_)))?;
        let Ty::Array(element) = &ty else {
            return None;
        };
        let array = self.known_or_any(&ty, 1);
        let index = self.index();
        Some(format!(
            "{array}[{index}] = {};\n",
            self.expression(element, 1)
        ))
    }

    fn evaluation(&mut self) -> String {
        let ty = self.type_that(|ty| ty.is_reference() || ty.is_number());
        let (ty, value) = match ty.filter(|_| self.random.one_in(3)) {
            Some(ty) => (ty.clone(), self.expression(&ty, 3)),
            None => (
                Ty::Bool,
                self.object_test(2).unwrap_or_else(|| self.test(2)),
            ),
        };
        show(&Place::new(value, ty, Storage::Local))
    }

    /// The other fields are zero only because locals start so.
    fn partly_set(&mut self) -> Option<String> {
        let ty = self.type_that(|ty| matches!(ty, Ty::Struct(_)))?;
        let fields = self.fields(&ty).into_iter().filter(|it| it.is_writable);
        let field = self.random.pick_any(fields)?;
        let value = self.expression(&field.ty, 1);
        let name = self.name("v");
        let place = Place::new(name.clone(), ty.clone(), Storage::Local);
        let text = belonging_to(&name, &format!("Unsafe.SkipInit(out {ty} {name});\n"))
            + &optional(&format!("{name}.{} = {value};\n", field.name))
            + &optional(&show(&place));
        self.variables.push(place);
        Some(text)
    }

    /// A place of one of the program's own types is often one among many numbers.
    fn assign(&mut self) -> Option<String> {
        let wanted = Some(self.any_type()).filter(|_| !self.random.one_in(3));
        // A store is dead, or a load known, only if one place is used twice.
        let again = self.last_target.clone().filter(|last| {
            let is_in_scope = |it: &Place| it.text == last.text;
            !self.context.is_quiet && self.variables.iter().any(is_in_scope)
        });
        let target = wanted.and_then(|wanted| self.target(|ty| *ty == wanted));
        let again = again.filter(|_| self.random.one_in(3));
        let target = again.or(target).or_else(|| self.target(|_| true))?;
        self.last_target = Some(target.clone());
        let value = self.expression(&target.ty, 2);
        Some(format!("{} = {value};\n", target.text))
    }

    fn update(&mut self) -> Option<String> {
        let target = self.target(|ty| matches!(ty, Ty::Integer(_)))?;
        let operator = self.random.pick(&["+", "+", "-", "*", "^", "&", "|"]);
        let value = self.expression(&target.ty, 1);
        Some(match self.risks() {
            true => format!(
                "checked {{ {} {operator}= unchecked({value}); }}\n",
                target.text
            ),
            false => format!("{} {operator}= {value};\n", target.text),
        })
    }

    fn swap(&mut self) -> Option<String> {
        let Place {
            text: first, ty, ..
        } = self.target(|_| true)?;
        let second = self.target(|other| *other == ty)?.text;
        Some(format!("({first}, {second}) = ({second}, {first});\n"))
    }

    fn call_statement(&mut self) -> Option<String> {
        let method = self.callee(|method| method.kind != MethodKind::Iterator)?;
        let call = self.call(&method, 1)?;
        if method.kind == MethodKind::ReturnsRef && self.random.one_in(2) {
            return Some(format!(
                "{call} = {};\n",
                self.expression(&method.result, 1)
            ));
        }
        Some(match self.target(|ty| *ty == method.result) {
            Some(target) if !self.random.one_in(4) => format!("{} = {call};\n", target.text),
            _ => format!("{call};\n"),
        })
    }

    fn suspends(&mut self) -> bool {
        !self.may_borrow() && self.random.one_in(2)
    }

    pub fn suspension(&mut self) -> Option<String> {
        if self.context.kind == MethodKind::Async {
            return Some("await new Pause();\n".to_owned());
        }
        let result = self.context.result.clone()?;
        let may_yield = !self.context.is_guarded && !self.context.in_catch;
        may_yield.then(|| format!("yield return {};\n", self.expression(&result, 1)))
    }

    pub fn return_statement(&mut self, depth: u32) -> Option<String> {
        let result = self.context.result.clone()?;
        Some(match self.context.kind {
            MethodKind::Iterator => "yield break;".to_owned(),
            MethodKind::ReturnsRef => {
                let outlives = |place: &Place| {
                    matches!(place.storage, Storage::Caller | Storage::Heap)
                        && place.is_writable
                        && place.ty == result
                };
                format!("return ref {};", self.place(outlives)?.text)
            }
            _ => format!("return {};", self.expression(&result, depth)),
        })
    }

    fn jump(&mut self) -> Option<String> {
        let jump = match self.random.below(5) {
            0 if self.context.in_catch && self.context.result.is_some() => "throw;".to_owned(),
            0 if self.context.is_guarded || self.random.one_in(3) => {
                "throw new ArithmeticException();".to_owned()
            }
            1 => self.return_statement(1)?,
            2 => format!("goto {};", self.random.pick_any(&self.context.labels)?),
            _ if self.context.in_loop => self.random.pick(&["break;", "continue;"]).to_owned(),
            _ => return None,
        };
        Some(format!("if ({}) {jump}\n", self.expression(&Ty::Bool, 1)))
    }

    fn ref_local(&mut self) -> Option<String> {
        let Place {
            text: first, ty, ..
        } = self.target(|_| true)?;
        let referent = match self.random.below(3) {
            0 => {
                let second = self.target(|other| *other == ty)?.text;
                let test = self.expression(&Ty::Bool, 1);
                format!("({test} ? ref {first} : ref {second})")
            }
            1 => self
                .callee(|it| it.kind == MethodKind::ReturnsRef && it.result == ty)
                .and_then(|method| self.call(&method, 0))
                .unwrap_or(first),
            _ => first,
        };
        let name = self.name("r");
        let text = format!("ref {ty} {name} = ref {referent};\n");
        self.variables.push(Place::new(name, ty, Storage::Borrowed));
        Some(text)
    }

    pub fn is_unmanaged(&self, ty: &Ty) -> bool {
        match ty {
            Ty::Struct(index) => !self.family.structs[*index].has_references,
            _ => ty.is_number(),
        }
    }

    fn stack_allocation(&mut self) -> Option<String> {
        let element = Some(self.any_type()).filter(|ty| self.is_unmanaged(ty))?;
        if self.context.is_protected {
            return None;
        }
        let length = match self.random.one_in(2) {
            true => format!("Opaque({LENGTH})"),
            false => LENGTH.to_string(),
        };
        let name = self.name("v");
        let text = format!("Span<{element}> {name} = stackalloc {element}[{length}];\n");
        let span = Ty::Span(Box::new(element));
        self.variables.push(Place::new(name, span, Storage::Local));
        Some(text)
    }

    fn span_operation(&mut self) -> Option<String> {
        let (span, element) = self.slice(None)?;
        Some(match self.random.below(5) {
            0 => format!("{span}.Clear();\n"),
            // C# keeps no span across the `await` or lambda that a larger expression could hold.
            1 => format!("{span}.Fill({});\n", self.expression(&element, 0)),
            2 if matches!(element, Ty::Integer(_)) => {
                let (other, _) = self.slice(Some(&element))?;
                format!("Show({span}.SequenceEqual({other}));\n")
            }
            _ => format!("{span}.TryCopyTo({});\n", self.slice(Some(&element))?.0),
        })
    }

    /// A part of an array or a span, and its element type.
    fn slice(&mut self, wanted: Option<&Ty>) -> Option<(String, Ty)> {
        let element_of = |ty: &Ty| match ty {
            Ty::Array(element) | Ty::Span(element) => {
                Some((**element).clone()).filter(|it| wanted.is_none_or(|wanted| it == wanted))
            }
            _ => None,
        };
        let whole = self.place(|place| element_of(&place.ty).is_some())?;
        let element = element_of(&whole.ty)?;
        let start = self.random.below(LENGTH);
        let range = match self.random.one_in(3) {
            true => self.index(),
            false => format!("{start}, {}", 1 + self.random.below(LENGTH - start)),
        };
        let text = format!("((Span<{element}>){}).Slice({range})", whole.text);
        Some((text, element))
    }

    /// On variables and whole elements only, which are aligned.
    fn atomic(&mut self) -> Option<String> {
        let Place { text, ty, .. } = self.place(|place| {
            let is_aligned = !place.text.contains('.')
                && matches!(place.storage, Storage::Local | Storage::Heap);
            place.is_writable && is_aligned && [INT, LONG, Ty::Object].contains(&place.ty)
        })?;
        let value = self.expression(&ty, 1);
        Some(match self.random.below(5) {
            0 => format!("Volatile.Write(ref {text}, {value});\n"),
            1 => format!("GC.KeepAlive({value});\n"),
            2 if ty != Ty::Object => format!("Show(Interlocked.Add(ref {text}, {value}));\n"),
            3 if ty != Ty::Object => {
                let expected = self.expression(&ty, 0);
                format!("Show(Interlocked.CompareExchange(ref {text}, {value}, {expected}));\n")
            }
            _ => format!("Show(Interlocked.Exchange(ref {text}, {value}));\n"),
        })
    }
}

pub fn show(place: &Place) -> String {
    place.ty.show(&place.text).trim_end().to_owned() + "\n"
}
