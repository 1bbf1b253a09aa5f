//! What the addresses in a record stand for, and their names.
//!
//! A record stores names only for classes, members and string literals. Which address is the entry
//! point of which method, or the cell of which helper, follows from the answers themselves.

use super::entries::{Record, THREW};
use super::note::Note;
use crate::calls::Call;
use crate::codec::arena::Arena;
use crate::codec::transfer::Loader;
use crate::codec::wire::{Kind, Put, Reader, Token};
use crate::constants::*;
use crate::handles::*;
use crate::helpers::Helper;
use crate::interface::Version;
use crate::structs::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};

/// An address in the code, and what it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symbol {
    pub address: u64,
    /// For example `CORINFO_HELP_NEWSFAST`, `Shop.Cart:Total` or `System.String`.
    pub name: String,
}

/// Something that has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Named {
    Class(ClassHandle),
    Method(MethodHandle),
    Field(FieldHandle),
    Helper(Helper),
    Literal(ModuleHandle, u32),
    /// Its role says it all.
    Nothing,
}

impl Named {
    /// The key of the note that has its name.
    pub fn note_key(self) -> Option<Vec<u8>> {
        match self {
            Named::Class(class) => Some(Note::ClassName.about(Kind::Class, class.0)),
            Named::Method(method) => Some(Note::MemberName.about(Kind::Method, method.0)),
            Named::Field(field) => Some(Note::MemberName.about(Kind::Field, field.0)),
            Named::Literal(module, token) => {
                let mut key = Note::Literal.about(Kind::Module, module.0);
                key.put_number(token.into());
                Some(key)
            }
            Named::Helper(_) | Named::Nothing => None,
        }
    }
}

/// An address that a JIT may put into code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meaning {
    pub address: u64,
    /// Goes in front of the name, as in `static `; empty for a handle or an entry point.
    pub role: &'static str,
    pub of: Named,
}

const DISPATCH: &str = "dispatch ";

impl Record {
    /// Reports each address with its meaning, in the order of the entries. A handle is reported as
    /// its own address, and so is a token that can end up in the outputs.
    pub fn meanings(&self, arena: &mut Arena, mut report: impl FnMut(Meaning)) {
        for entry in self.entries().filter(|entry| entry.answer != THREW) {
            let mut found = |address: u64, role, of| {
                if address != 0 {
                    report(Meaning { address, role, of });
                }
            };
            let mut key = entry.arguments();
            let mut answer = Loader::new(entry.answer, arena);
            let class = |handle| Named::Class(ClassHandle(handle));
            let method = |handle| Named::Method(MethodHandle(handle));
            let field = |handle| Named::Field(FieldHandle(handle));
            // The handles of a resolved token that is the first argument.
            let token = |key: &mut Reader| -> [u64; 8] { std::array::from_fn(|_| key.word()) };
            let Some(call) = entry.call() else {
                if entry.tag() == Note::Counters as u8 {
                    found(answer.reader.word(), "counters", Named::Nothing);
                }
                continue;
            };
            match call {
                Call::getFunctionEntryPoint
                | Call::getFunctionFixedEntryPoint
                | Call::getAddressOfPInvokeTarget => {
                    found(
                        answer.load::<ConstLookup>().address.0,
                        "",
                        method(key.word()),
                    );
                }
                Call::getHelperFtn | Call::getHelperFtn_9 => {
                    let helper = Named::Helper(Helper(key.word() as u32));
                    let words = [answer.reader.word(), answer.reader.word()];
                    // .NET 10 has an access type where the others have the direct address.
                    words[usize::from(call == Call::getHelperFtn)..]
                        .iter()
                        .for_each(|&word| found(word, "", helper));
                }
                Call::getCallInfo => {
                    let info: CallInfo = answer.load();
                    found(info.method.0, "", Named::Method(info.method));
                    let role = if info.kind == CallKind::VIRTUAL_STUB {
                        DISPATCH
                    } else {
                        ""
                    };
                    found(
                        info.lookup.constant().unwrap_or_default().address.0,
                        role,
                        Named::Method(info.method),
                    );
                    found(
                        info.lookup.runtime().unwrap_or_default().signature.0,
                        "lookup ",
                        Named::Method(info.method),
                    );
                }
                Call::resolveVirtualMethod
                | Call::resolveVirtualMethod_9
                | Call::getUnboxedEntry => {
                    let target = if call == Call::getUnboxedEntry {
                        answer.load()
                    } else {
                        answer.load::<[u64; 2]>()[1]
                    };
                    found(target, "", method(target));
                }
                Call::canInline => {
                    let callee = (key.word(), key.word()).1;
                    found(callee, "", method(callee));
                }
                Call::embedClassHandle => found(answer.load(), "", class(key.word())),
                Call::embedMethodHandle => found(answer.load(), "", method(key.word())),
                Call::embedFieldHandle => found(answer.load(), "", field(key.word())),
                Call::embedGenericHandle | Call::embedGenericHandle_8 => {
                    let result: GenericHandleResult = answer.load();
                    let of = match result.handle_type {
                        GenericHandleType::CLASS => class(result.compile_time_handle.0),
                        GenericHandleType::METHOD => method(result.compile_time_handle.0),
                        GenericHandleType::FIELD => field(result.compile_time_handle.0),
                        _ => Named::Nothing,
                    };
                    found(
                        result.lookup.constant().unwrap_or_default().address.0,
                        "",
                        of,
                    );
                    found(
                        result.lookup.runtime().unwrap_or_default().signature.0,
                        "lookup ",
                        of,
                    );
                }
                Call::getFieldInfo => {
                    found(
                        answer.load::<FieldInfo>().field_lookup.address.0,
                        "static ",
                        field(token(&mut key)[7]),
                    );
                }
                Call::getStaticFieldContent if answer.load() => {
                    if let Some(Token::Handle(_, object)) = answer.reader.next() {
                        found(object, "value of ", field(key.word()));
                    }
                }
                Call::getArrayInitializationData => {
                    found(answer.load(), "static ", field(key.word()))
                }
                Call::getRuntimeTypePointer => found(answer.load(), "typeof ", class(key.word())),
                Call::getClassStaticDynamicInfo | Call::getClassThreadStaticDynamicInfo => {
                    found(answer.load(), "statics of ", class(key.word()));
                }
                Call::getStaticBaseAddress => found(
                    answer.load::<[u64; 3]>()[2],
                    "statics of ",
                    class(key.word()),
                ),
                Call::getIsClassInitedFlagAddress => {
                    found(
                        answer.load::<[u64; 3]>()[2],
                        "initialised ",
                        class(key.word()),
                    );
                }
                Call::constructStringLiteral => {
                    let literal = Named::Literal(ModuleHandle(key.word()), key.word() as u32);
                    found(answer.load::<[u64; 2]>()[1], "", literal);
                }
                Call::emptyStringLiteral => {
                    found(answer.load::<[u64; 2]>()[1], "\"\"", Named::Nothing)
                }
                Call::embedModuleHandle => found(answer.load(), "module", Named::Nothing),
                Call::getGSCookie => found(answer.load(), "GS cookie", Named::Nothing),
                Call::getAddrOfCaptureThreadGlobal => {
                    found(answer.load(), "GC trap flag", Named::Nothing)
                }
                Call::getThreadLocalStaticBlocksInfo | Call::getThreadLocalStaticBlocksInfo_8 => {
                    let info: ThreadStaticBlocksInfo = answer.load();
                    found(
                        info.tls_get_addr_ftn_ptr.0,
                        "__tls_get_addr",
                        Named::Nothing,
                    );
                    found(info.tls_index_object.0, "TLS index", Named::Nothing);
                }
                Call::getLazyStringLiteralHelper if answer.load::<u32>() != 0 => {
                    let module = ModuleHandle(key.word());
                    for token in self.string_tokens(module) {
                        found(token.into(), "", Named::Literal(module, token));
                    }
                }
                Call::getEHinfo => {
                    let clause: EhClause = answer.load();
                    let token = clause.class_token_or_filter_offset.into();
                    if let Some(caught) = self
                        .class_of_token(token)
                        .filter(|_| clause.flags & eh_flag::FILTER == 0)
                    {
                        found(token, "", class(caught));
                    }
                }
                _ => {}
            }
        }
    }

    /// What may be the operands of `ldstr` in a module's method bodies. Cold code loads a string by
    /// its token.
    fn string_tokens(&self, module: ModuleHandle) -> Vec<u32> {
        let mut tokens = Vec::new();
        for entry in self
            .entries()
            .filter(|e| e.tag() == Note::Root as u8 || e.tag() == Call::getMethodInfo as u8)
        {
            let mut values = Reader::new(entry.answer);
            let scope = values.find(|value| matches!(value, Token::Handle(Kind::Module, _)));
            if let Some(Token::Bytes(il)) = values
                .last()
                .filter(|_| scope == Some(Token::Handle(Kind::Module, module.0)))
            {
                let operands = il
                    .windows(5)
                    .filter(|bytes| bytes[0] == 0x72 && bytes[4] == 0x70);
                tokens.extend(
                    operands
                        .map(|bytes| u32::from_le_bytes([bytes[1], bytes[2], bytes[3], bytes[4]])),
                );
            }
        }
        tokens
    }

    fn class_of_token(&self, token: u64) -> Option<u64> {
        let mut resolved = self
            .entries()
            .filter(|entry| entry.tag() == Call::resolveToken as u8);
        let entry =
            resolved.find(|entry| entry.arguments().nth(3) == Some(Token::Number(token)))?;
        Some(Reader::new(entry.answer).word())
    }

    /// The values of read-only statics that the JIT was told, other than addresses, with their
    /// fields.
    pub fn static_values(&self) -> impl Iterator<Item = (FieldHandle, &[u8])> {
        let known = self
            .entries()
            .filter(|entry| entry.tag() == Call::getStaticFieldContent as u8);
        known
            .filter(|entry| {
                matches!(
                    Reader::new(entry.answer).nth(1),
                    Some(Token::Number(_) | Token::Bytes(_))
                )
            })
            .map(|entry| (FieldHandle(entry.arguments().word()), entry.answer))
    }

    /// Pairs of an interface call's dispatch cell and the first cell for the same method. The
    /// runtime makes a new cell each time it is asked, and code that uses one rather than
    /// another is the same code.
    pub fn aliases(&self, arena: &mut Arena) -> Vec<(u64, u64)> {
        let mut firsts = Vec::<(MethodHandle, u64)>::new();
        let mut aliases = Vec::new();
        for entry in self
            .entries()
            .filter(|entry| entry.tag() == Call::getCallInfo as u8)
        {
            // The kind is the fifth value; most calls can be dismissed without loading the rest.
            if Reader::new(entry.answer).nth(4)
                != Some(Token::Number(CallKind::VIRTUAL_STUB.0.into()))
            {
                continue;
            }
            let info: CallInfo = Loader::new(entry.answer, arena).load();
            let Some(cell) = info.lookup.constant().map(|lookup| lookup.address.0) else {
                continue;
            };
            match firsts.iter().find(|first| first.0 == info.method) {
                Some(&(_, first)) if first != cell => aliases.push((cell, first)),
                Some(_) => {}
                None => firsts.push((info.method, cell)),
            }
        }
        aliases
    }

    /// Every handle and address that has a name, sorted by address.
    pub fn symbols(&self, version: Version) -> Vec<Symbol> {
        let mut names = BTreeMap::new();
        let mut members = Vec::new();
        let mut literals = HashMap::new();
        for entry in self.entries() {
            let mut key = entry.arguments();
            let mut answer = Reader::new(entry.answer);
            match Note::from_tag(entry.tag()) {
                Some(Note::ClassName) => drop(names.insert(key.word(), answer.text())),
                Some(Note::MemberName) => members.push((key.word(), answer.word(), answer.text())),
                Some(Note::Literal) => {
                    let text = answer.text();
                    let hash = answer.word();
                    let name = if hash == 0 {
                        format!("{text:?}")
                    } else {
                        format!("{text:?}...#{hash:x}")
                    };
                    literals.insert((key.word(), key.word() as u32), name);
                }
                _ => {}
            }
        }
        for (member, class, name) in members {
            let full = format!("{}:{name}", names.get(&class).map_or("?", String::as_str));
            names.insert(member, full);
        }
        self.meanings(&mut Arena::default(), |Meaning { address, role, of }| {
            let name = match of {
                Named::Class(ClassHandle(handle))
                | Named::Method(MethodHandle(handle))
                | Named::Field(FieldHandle(handle)) => names.get(&handle).cloned(),
                Named::Helper(helper) => helper
                    .name(version)
                    .map(|name| format!("CORINFO_HELP_{name}")),
                Named::Literal(module, token) => literals.get(&(module.0, token)).cloned(),
                Named::Nothing => Some(String::new()),
            };
            if let Some(name) = name {
                names
                    .entry(address)
                    .or_insert_with(|| format!("{role}{name}"));
            }
        });
        names
            .into_iter()
            .map(|(address, name)| Symbol { address, name })
            .collect()
    }
}
