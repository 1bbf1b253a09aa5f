//! What a context's record says about the IL, the tokens and the addresses of its compile.

use jit_ee::output::Symbol;
use jit_ee::record::{Arena, Loader, Named, Note, Reader, Record, THREW, Token};
use jit_ee::*;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// A token, and the module that it belongs to.
pub type TokenKey = (ModuleHandle, u32);

pub struct Body {
    pub module: ModuleHandle,
    pub il: Vec<u8>,
}

/// What a token stood for. In generic code it can stand for several things in one compile.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Resolved {
    pub class: ClassHandle,
    pub method: MethodHandle,
    pub field: FieldHandle,
}

#[derive(Clone, Copy)]
pub struct Callee {
    pub kind: CallKind,
    pub flags: u32,
}

#[derive(Clone, Copy)]
pub struct Field {
    pub offset: u32,
    pub ty: CorInfoType,
    /// Whether it is a static that the code reaches through a check or a helper.
    pub needs_helper: bool,
}

#[derive(Default)]
pub struct Facts {
    pub root: MethodHandle,
    pub bodies: FxHashMap<MethodHandle, Body>,
    pub tokens: FxHashMap<TokenKey, SmallVec<[Resolved; 1]>>,
    pub callees: FxHashMap<MethodHandle, Callee>,
    pub fields: FxHashMap<FieldHandle, Field>,
    /// The offset of a virtual method's chunk in the method table, and of its slot in the chunk.
    pub vtable_slots: FxHashMap<MethodHandle, (i32, i32)>,
    pub value_classes: FxHashSet<ClassHandle>,
    /// What each address stands for, with its role.
    pub addresses: FxHashMap<u64, (&'static str, Named)>,
    symbols: Vec<Symbol>,
}

impl Facts {
    /// `symbols` are the record's own.
    pub fn of(record: &Record, symbols: Vec<Symbol>) -> Facts {
        let mut facts = Facts {
            symbols,
            ..Facts::default()
        };
        let mut arena = Arena::default();
        record.meanings(&mut arena, |meaning| {
            let known = facts.addresses.entry(meaning.address);
            known.or_insert((meaning.role, meaning.of));
        });
        for entry in record.entries().filter(|entry| entry.answer != THREW) {
            match entry.call() {
                Some(call) => facts.learn(call, entry.arguments(), entry.answer, &mut arena),
                None if entry.tag() == Note::Root as u8 => {
                    facts.root = MethodHandle(Reader::new(entry.answer).word());
                    facts.learn_body(facts.root, Reader::new(entry.answer));
                }
                None => {}
            }
        }
        facts
    }

    fn learn(&mut self, call: Call, mut key: Reader, answer: &[u8], arena: &mut Arena) {
        let mut words = Reader::new(answer);
        match call {
            Call::getMethodInfo if words.word() != 0 => {
                self.learn_body(MethodHandle(key.word()), words);
            }
            Call::resolveToken => {
                let [_marker, _context, module, token] = [(); 4].map(|()| key.word());
                let resolved = Resolved {
                    class: ClassHandle(words.word()),
                    method: MethodHandle(words.word()),
                    field: FieldHandle(words.word()),
                };
                self.learn_token((ModuleHandle(module), token as u32), resolved);
            }
            Call::getCallInfo => {
                let [_marker, _context, module, token, _kind, class] = [(); 6].map(|()| key.word());
                let info: CallInfo = Loader::new(answer, arena).load();
                // A constrained call goes to another method than its token names.
                let resolved = Resolved {
                    class: ClassHandle(class),
                    method: info.method,
                    ..Resolved::default()
                };
                self.learn_token((ModuleHandle(module), token as u32), resolved);
                let callee = Callee {
                    kind: info.kind,
                    flags: info.method_flags,
                };
                let known = self.callees.entry(info.method).or_insert(callee);
                if info.kind != CallKind::CALL {
                    *known = callee;
                }
            }
            Call::getFieldInfo => {
                let [.., field] = [(); 8].map(|()| key.word());
                let info: FieldInfo = Loader::new(answer, arena).load();
                let by_helper = FieldAccessor::STATIC_SHARED_STATIC_HELPER.0
                    ..=FieldAccessor::STATIC_TLS_MANAGED.0;
                let described = Field {
                    offset: info.offset,
                    ty: info.field_type,
                    needs_helper: info.field_flags & field_flag::INITCLASS != 0
                        || by_helper.contains(&info.field_accessor.0),
                };
                self.fields.insert(FieldHandle(field), described);
            }
            Call::getMethodVTableOffset => {
                let offsets = (words.word() as i32, words.word() as i32);
                self.vtable_slots.insert(MethodHandle(key.word()), offsets);
            }
            Call::isValueClass if words.word() != 0 => {
                self.value_classes.insert(ClassHandle(key.word()));
            }
            Call::getClassAttribs if words.word() as u32 & class_flag::VALUECLASS != 0 => {
                self.value_classes.insert(ClassHandle(key.word()));
            }
            _ => {}
        }
    }

    fn learn_token(&mut self, token: TokenKey, resolved: Resolved) {
        let known = self.tokens.entry(token).or_default();
        if !known.contains(&resolved) {
            known.push(resolved);
        }
    }

    /// `info` is a `MethodInfo`, which starts with the method and its module, and ends with the IL.
    fn learn_body(&mut self, method: MethodHandle, mut info: Reader) {
        let [_method, module] = [info.word(), info.word()];
        if let Some(Token::Bytes(il)) = info.last() {
            let body = Body {
                module: ModuleHandle(module),
                il: il.to_vec(),
            };
            self.bodies.entry(method).or_insert(body);
        }
    }

    /// The name of a handle; empty if it has none.
    pub fn name(&self, handle: u64) -> &str {
        let found = self.symbols.binary_search_by_key(&handle, |it| it.address);
        found.map_or("", |index| &self.symbols[index].name)
    }

    /// A method's name without its class and its type arguments, which an override shares.
    pub fn member_name(&self, method: MethodHandle) -> &str {
        let name = self.name(method.0);
        let member = name.split_once(':').map_or(name, |(_, member)| member);
        let bare = match member.strip_suffix(']').and_then(|it| it.split_once('[')) {
            Some((bare, _)) => bare,
            None => member,
        };
        bare.rsplit('.').next().unwrap_or(bare)
    }

    pub fn are_namesakes(&self, one: MethodHandle, other: MethodHandle) -> bool {
        let name = self.member_name(one);
        !name.is_empty() && name == self.member_name(other)
    }

    pub fn has_flag(&self, method: MethodHandle, flag: u32) -> bool {
        let callee = self.callees.get(&method);
        callee.is_some_and(|callee| callee.flags & flag != 0)
    }
}
