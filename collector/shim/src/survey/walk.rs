//! Reading a method's IL once, in order, and asking what importing each instruction takes.
//!
//! Every instruction is covered, reachable or not. The IL stack is followed only as far as it takes
//! to see where references go; [`super::explore`] uses that.

use super::body::{Body, Callee, Known, Place, PlaceInfo, Site, Use};
use super::members::{is_reference, is_type_desc};
use super::surveyor::Surveyor;
use jit_ee::*;
use jit_il::{Il, Instruction};
use rustc_hash::FxHashMap;

/// A value on the IL stack.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operand {
    Other,
    Reference(Place),
    /// A class's handle, or its `Type`.
    Type(ClassHandle),
    /// The `Type` of the object in a place.
    TypeOf(Place),
    /// The address of a method, as `ldftn` gives it.
    Function(MethodHandle),
}

pub(super) struct Walk<'w, 'a> {
    pub surveyor: &'w mut Surveyor<'a>,
    pub body: Body,
    pub scope: ModuleHandle,
    stack: Vec<Operand>,
    /// The stack at each forward branch's target, where it is not empty.
    at_targets: FxHashMap<u32, Vec<Operand>>,
    /// The class of a `constrained.` prefix, until its call.
    pub constraint: Option<ResolvedToken>,
    pub il_offset: u32,

    pub has_tail_prefix: bool,
}

impl Surveyor<'_> {
    /// Returns nothing if the IL is not well formed.
    pub(super) fn walk(&mut self, callee: Callee, info: &MethodInfo) -> Option<Body> {
        let instructions = jit_il::decode(self.asker.il(info)).ok()?;
        // The replayer tells from this whether the method may end in any other call.
        self.asker
            .can_tail_call(callee.method, callee.method, callee.method, false);
        let mut walk = Walk::new(self, callee, info);
        for index in 0..info.eh_count {
            walk.clause(index);
        }
        let mut next = 0;
        // An instruction that makes the runtime throw is passed over.
        while next < instructions.len() {
            let attempt = walk.surveyor.asker.attempt();
            attempt(&mut || {
                while next < instructions.len() {
                    next += 1;
                    walk.step(instructions[next - 1]);
                }
            });
            walk.stack.clear();
        }
        Some(walk.body)
    }
}

impl<'w, 'a> Walk<'w, 'a> {
    fn new(surveyor: &'w mut Surveyor<'a>, callee: Callee, info: &MethodInfo) -> Self {
        let mut declared = Vec::new();
        if info.args.has_implicit_this() {
            let class = surveyor.asker.owner(callee.method);
            let is_value = surveyor.asker.is_value(class);
            declared.push(if is_value { ClassHandle::NULL } else { class });
        }
        surveyor.signature(&info.args);
        declared.extend(surveyor.parameters(&info.args));
        let parameters = declared.len() as u16;
        declared.extend(surveyor.parameters(&info.locals));
        let place = |class: ClassHandle| PlaceInfo {
            declared: class,
            origin: (!class.is_null()).then_some(Known {
                class,
                is_exact: false,
            }),
            uses: Vec::new(),
        };
        let returns_reference = is_reference(info.args.return_type());
        let body = Body {
            callee,
            il_bytes: info.il_code_size,
            parameters,
            places: declared.into_iter().map(place).collect(),
            sites: Vec::new(),
            casts: Vec::new(),
            returns: if returns_reference {
                info.args.ret_type_sig_class
            } else {
                ClassHandle::NULL
            },
            is_forced: false,
            explored: 0.into(),
            results: Default::default(),
        };
        Walk {
            surveyor,
            body,
            scope: info.scope,
            stack: Vec::new(),
            at_targets: FxHashMap::default(),
            constraint: None,
            il_offset: 0,

            has_tail_prefix: false,
        }
    }

    fn clause(&mut self, index: u32) {
        let mut clause = EhClause::default();
        self.surveyor
            .asker
            .eh_info(self.body.callee.method, index, &mut clause);
    }

    pub(super) fn pop(&mut self) -> Operand {
        self.stack.pop().unwrap_or(Operand::Other)
    }

    pub(super) fn push(&mut self, operand: Operand) {
        self.stack.push(operand);
    }

    /// For an instruction that does nothing with references.
    pub(super) fn replace(&mut self, popped: usize, pushed: usize) {
        self.stack.truncate(self.stack.len().saturating_sub(popped));
        self.stack
            .extend(std::iter::repeat_n(Operand::Other, pushed));
    }

    /// Pushes an object of a class, or something else if the class is null.
    pub(super) fn push_object(&mut self, class: ClassHandle, is_exact: bool) -> Option<Place> {
        if class.is_null() {
            self.push(Operand::Other);
            return None;
        }
        let place = self.new_place(class, Some(Known { class, is_exact }));
        self.push(Operand::Reference(place));
        Some(place)
    }

    /// A JIT may know the object in a place by this class instead.
    pub(super) fn may_also_be(&mut self, place: Option<Place>, class: ClassHandle) {
        let Some(place) = place else { return };
        if !class.is_null() && class != self.body.places[place as usize].declared {
            let other = self.new_place(
                class,
                Some(Known {
                    class,
                    is_exact: false,
                }),
            );
            self.add_use(Operand::Reference(other), Use::CopiedTo(place));
        }
    }

    fn new_place(&mut self, declared: ClassHandle, origin: Option<Known>) -> Place {
        self.body.places.push(PlaceInfo {
            declared,
            origin,
            uses: Vec::new(),
        });
        self.body.places.len() as Place - 1
    }

    pub(super) fn add_use(&mut self, operand: Operand, used: Use) {
        if let Operand::Reference(place) = operand {
            self.body.places[place as usize].uses.push(used);
        }
    }

    pub(super) fn add_site(&mut self, site: Site) -> u32 {
        self.body.sites.push(site);
        self.body.sites.len() as u32 - 1
    }

    pub(super) fn declared_class(&self, operand: Operand) -> ClassHandle {
        match operand {
            Operand::Reference(place) => self.body.places[place as usize].declared,
            _ => ClassHandle::NULL,
        }
    }

    fn variable(&self, index: u32) -> Operand {
        match self.body.places.get(index as usize) {
            Some(place) if !place.declared.is_null() => Operand::Reference(index),
            _ => Operand::Other,
        }
    }

    fn store(&mut self, variable: u32) {
        let value = self.pop();
        if let Operand::Reference(place) = self.variable(variable) {
            self.add_use(value, Use::CopiedTo(place));
        }
    }

    fn branch(&mut self, target: u32) {
        if self.stack.is_empty() || target <= self.il_offset {
            return;
        }
        let mut stack = self.stack.clone();
        if let Some(earlier) = self.at_targets.remove(&target) {
            self.merge(&mut stack, earlier);
        }
        self.at_targets.insert(target, stack);
    }

    /// Where two paths meet, a value may be either's: a JIT may fold the branch between them.
    fn merge(&mut self, stack: &mut Vec<Operand>, other: Vec<Operand>) {
        if stack.len() != other.len() {
            *stack = other;
            return;
        }
        for (ours, theirs) in stack.iter_mut().zip(other) {
            match (*ours, theirs) {
                (Operand::Reference(first), Operand::Reference(second)) if first != second => {
                    let joined = self.new_place(self.declared_class(*ours), None);
                    self.add_use(*ours, Use::CopiedTo(joined));
                    self.add_use(theirs, Use::CopiedTo(joined));
                    *ours = Operand::Reference(joined);
                }
                (Operand::Other, _) => *ours = theirs,
                _ => {}
            }
        }
    }

    fn step(&mut self, instruction: Instruction) {
        self.il_offset = instruction.offset;
        if let Some(arriving) = self.at_targets.remove(&instruction.offset) {
            let mut stack = std::mem::take(&mut self.stack);
            self.merge(&mut stack, arriving);
            self.stack = stack;
        }
        let first_local = u32::from(self.body.parameters);
        match instruction.il {
            Il::LdArg(index) => self.push(self.variable(index.into())),
            Il::LdLoc(index) => self.push(self.variable(first_local + u32::from(index))),
            Il::StArg(index) => self.store(index.into()),
            Il::StLoc(index) => self.store(first_local + u32::from(index)),
            Il::Dup => self.push(self.stack.last().copied().unwrap_or(Operand::Other)),
            Il::Ret => {
                let value = self.pop();
                self.add_use(value, Use::Returned);
                self.stack.clear();
            }
            Il::Br(target) => {
                self.branch(target);
                self.stack.clear();
            }
            Il::BrFalse(target) | Il::BrTrue(target) => {
                self.replace(1, 0);
                self.branch(target);
            }
            Il::BrCompare(_, target) => {
                self.replace(2, 0);
                self.branch(target);
            }
            Il::Leave(_)
            | Il::EndFinally
            | Il::EndFilter
            | Il::Throw
            | Il::Rethrow
            | Il::Jmp(_) => self.stack.clear(),
            Il::Tail => self.has_tail_prefix = true,
            Il::Constrained(token) => {
                self.constraint = Some(self.type_token(token, TokenKind::CONSTRAINED))
            }
            Il::Call(token) => self.call(token, false),
            Il::CallVirt(token) => self.call(token, true),
            Il::NewObj(token) => self.new_object(token),
            Il::CallI(token) => self.indirect_call(token),
            Il::LdFtn(token) => self.function_pointer(token, false),
            Il::LdVirtFtn(token) => self.function_pointer(token, true),
            Il::LdFld(token) => self.field(token, access_flag::GET, 1),
            Il::LdFldA(token) => self.field(token, access_flag::ADDRESS, 1),
            Il::StFld(token) => self.field(token, access_flag::SET, 2),
            Il::LdSFld(token) => self.field(token, access_flag::GET, 0),
            Il::LdSFldA(token) => self.field(token, access_flag::ADDRESS, 0),
            Il::StSFld(token) => self.field(token, access_flag::SET, 1),
            Il::LdStr(token) => {
                self.surveyor.literal(self.scope, token);
                let string = self.surveyor.asker.builtin_class(ClassId::STRING);
                self.push_object(string, true);
            }
            Il::CastClass(token) => self.cast(token, true),
            Il::IsInst(token) => self.cast(token, false),
            Il::Box(token) => self.box_value(token),
            Il::Unbox(token) | Il::UnboxAny(token) => self.unbox(token),
            Il::NewArr(token) => self.new_array(token),
            Il::LdToken(token) => self.load_token(token),
            Il::LdElem(_) => self.load_element(),
            Il::LdElemAny(token) => {
                self.type_token(token, TokenKind::CLASS);
                self.load_element();
            }
            Il::LdObj(token) => {
                let class = self.type_token(token, TokenKind::CLASS).class;
                let class = self.reference_class(class);
                self.replace(1, 0);
                self.push_object(class, false);
            }
            il => {
                if let Some(token) = class_operand(il) {
                    self.type_token(token, TokenKind::CLASS);
                }
                let (popped, pushed) = stack_effect(il);
                self.replace(popped, pushed);
            }
        }
    }

    /// The class, or null if it is not a reference type.
    pub(super) fn reference_class(&mut self, class: ClassHandle) -> ClassHandle {
        if is_type_desc(class) || self.surveyor.asker.is_value(class) {
            ClassHandle::NULL
        } else {
            class
        }
    }

    fn load_element(&mut self) {
        self.replace(1, 0);
        let array = self.pop();
        let array = self.declared_class(array);
        let mut element = ClassHandle::NULL;
        if array.is_null() || !is_reference(self.surveyor.asker.child_type(array, &mut element)) {
            element = ClassHandle::NULL;
        }
        self.push_object(element, false);
    }
}

/// The token of an instruction that only needs to know a class.
fn class_operand(il: Il) -> Option<u32> {
    match il {
        Il::CpObj(token)
        | Il::StObj(token)
        | Il::InitObj(token)
        | Il::LdElemA(token)
        | Il::StElemAny(token)
        | Il::RefAnyVal(token)
        | Il::MkRefAny(token)
        | Il::SizeOf(token) => Some(token),
        _ => None,
    }
}

/// How many values an instruction pops and pushes (ECMA-335, partition III).
fn stack_effect(il: Il) -> (usize, usize) {
    match il {
        Il::LdArgA(_) | Il::LdLocA(_) | Il::LdNull | Il::ArgList | Il::SizeOf(_) => (0, 1),
        Il::LdcI4(_) | Il::LdcI8(_) | Il::LdcR4(_) | Il::LdcR8(_) => (0, 1),
        Il::Pop | Il::Switch(_) | Il::InitObj(_) => (1, 0),
        Il::Neg | Il::Not | Il::CkFinite | Il::LdInd(_) | Il::LdLen | Il::LocAlloc => (1, 1),
        Il::Conv(_) | Il::ConvRUn | Il::ConvOvf(_) | Il::ConvOvfUn(_) => (1, 1),
        Il::RefAnyVal(_) | Il::RefAnyType | Il::MkRefAny(_) => (1, 1),
        Il::StInd(_) | Il::StObj(_) | Il::CpObj(_) => (2, 0),
        Il::Arithmetic(_) | Il::Compare(_) | Il::LdElemA(_) => (2, 1),
        Il::StElem(_) | Il::StElemAny(_) | Il::CpBlk | Il::InitBlk => (3, 0),
        _ => (0, 0),
    }
}
