//! Asking the runtime for names.
//!
//! Nothing here may load a type that the compile did not load, or the program could notice. That is
//! why a callee's name has no parameter types. The root's were loaded in order to compile it.
//!
//! Every `unsafe` block needs the compile to be in progress, and a handle to come from it. Any call
//! may throw.

use jit_ee::bridge::RootMethod;
use jit_ee::calls::Word;
use jit_ee::record::{Kind, Named, Put};
use jit_ee::*;
use jit_host::{Answers, Runtime};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::rc::Rc;

/// How much of a string literal is kept as its name.
const LITERAL_CHARS: usize = 40;
const MAX_CACHED_NAMES: usize = 100_000;

/// A class's name as this version's listings spell it, and as .NET 10's do.
struct ClassName {
    listed: String,
    canonical: String,
}

#[derive(Default)]
struct Cache {
    classes: FxHashMap<ClassHandle, Rc<ClassName>>,
    members: FxHashMap<u64, Rc<(ClassHandle, String)>>,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

pub(crate) struct RootName {
    pub method: String,
    pub signature: String,
    pub assembly: String,
}

/// Where names go.
pub(crate) trait NameSink {
    /// Adds a note, unless its key is there already.
    fn note(&mut self, key: Vec<u8>, answer: &dyn Fn(&mut Vec<u8>));
}

impl NameSink for Answers {
    fn note(&mut self, key: Vec<u8>, answer: &dyn Fn(&mut Vec<u8>)) {
        Answers::note(self, |to| to.extend(key), answer);
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Namer {
    pub runtime: Runtime,
    /// Whether handles keep their meaning, so that names can be cached.
    pub lasting: bool,
}

fn primitive_name(ty: CorInfoType, version: Version) -> &'static str {
    const NET10: [&str; 23] = [
        "<UNDEF>",
        "void",
        "bool",
        "char",
        "sbyte",
        "byte",
        "short",
        "ushort",
        "int",
        "uint",
        "long",
        "ulong",
        "nint",
        "nuint",
        "float",
        "double",
        "string",
        "ptr",
        "byref",
        "struct",
        "class",
        "typedbyref",
        "var",
    ];
    match ty {
        _ if !version.is_before(10) => NET10.get(ty.0 as usize).copied().unwrap_or("?"),
        CorInfoType::BOOL if version.is_before(9) => "bool",
        CorInfoType::BOOL | CorInfoType::UBYTE => "ubyte",
        CorInfoType::BYTE => "byte",
        CorInfoType::CHAR => "ushort",
        CorInfoType::NATIVEINT => "long",
        CorInfoType::NATIVEUINT | CorInfoType::PTR => "ulong",
        _ => primitive_name(ty, Version::Net10),
    }
}

fn is_class(ty: CorInfoType) -> bool {
    matches!(
        ty,
        CorInfoType::STRING
            | CorInfoType::CLASS
            | CorInfoType::VALUECLASS
            | CorInfoType::VAR
            | CorInfoType::REFANY
    )
}

/// The type that a pointer or byref parameter leads to, as far as its signature says without
/// resolving a token.
///
/// # Safety
/// `element` is the position of such a parameter (ECMA-335 II.23.2.10).
unsafe fn pointee(element: ArgList) -> &'static str {
    const ELEMENTS: [&str; 15] = [
        "", "void", "bool", "char", "sbyte", "byte", "short", "ushort", "int", "uint", "long",
        "ulong", "float", "double", "string",
    ];
    let bytes = element.0 as *const u8;
    // SAFETY: this is a signature's element, and a pointer's element is followed by another.
    unsafe {
        if matches!(*bytes, 0x0F | 0x10) {
            ELEMENTS.get(usize::from(*bytes.add(1))).unwrap_or(&"")
        } else {
            ""
        }
    }
}

impl ClassName {
    fn same(text: &str) -> ClassName {
        ClassName {
            listed: text.into(),
            canonical: text.into(),
        }
    }

    fn push(&mut self, text: &str) {
        self.listed.push_str(text);
        self.canonical.push_str(text);
    }

    fn append(&mut self, other: &ClassName) {
        self.listed.push_str(&other.listed);
        self.canonical.push_str(&other.canonical);
    }
}

impl Namer {
    pub(crate) unsafe fn print(&self, call: Call, handle: u64) -> String {
        let mut buffer = vec![0_u8; 128];
        let mut required = 0_usize;
        loop {
            let words = [
                handle,
                buffer.as_mut_ptr().to_word(),
                buffer.len() as u64,
                (&raw mut required).to_word(),
            ];
            // SAFETY: the buffer is as long as the call is told, and the handle came from the
            // runtime.
            let length: usize = unsafe { self.runtime.ask(call, &words) };
            if required <= buffer.len() {
                return String::from_utf8_lossy(&buffer[..length]).into_owned();
            }
            buffer.resize(required, 0);
        }
    }

    fn primitive(&self, ty: CorInfoType) -> Rc<ClassName> {
        let [listed, canonical] = [self.runtime.version, Version::Net10]
            .map(|version| primitive_name(ty, version).into());
        Rc::new(ClassName { listed, canonical })
    }

    /// The name of a type argument, for which a primitive's keyword is used.
    unsafe fn argument(&self, class: ClassHandle) -> Rc<ClassName> {
        // SAFETY: the compile is in progress, and the class came from the runtime.
        unsafe {
            match self.runtime.ask(Call::asCorInfoType, &[class.0]) {
                CorInfoType::CLASS | CorInfoType::VALUECLASS => self.class(class),
                ty => self.primitive(ty),
            }
        }
    }

    unsafe fn append_instantiation(&self, name: &mut ClassName, arguments: &[ClassHandle]) {
        for (index, &argument) in arguments.iter().enumerate() {
            name.push(if index == 0 { "[" } else { "," });
            // SAFETY: the runtime gave these type arguments in this compile.
            name.append(&*unsafe { self.argument(argument) });
        }
        name.push(if arguments.is_empty() { "" } else { "]" });
    }

    unsafe fn class(&self, class: ClassHandle) -> Rc<ClassName> {
        if let Some(name) = self
            .cached(|cache| cache.classes.get(&class).cloned())
            .flatten()
        {
            return name;
        }
        let mut name = ClassName::same("");
        // SAFETY: the compile is in progress, and the class came from the runtime.
        unsafe {
            let rank: u32 = self.runtime.ask(Call::getArrayRank, &[class.0]);
            if rank > 0 {
                let mut element = ClassHandle::NULL;
                let ty = self
                    .runtime
                    .ask(Call::getChildType, &[class.0, (&raw mut element).to_word()]);
                let is_named = matches!(ty, CorInfoType::CLASS | CorInfoType::VALUECLASS);
                name.append(&*if is_named {
                    self.class(element)
                } else {
                    self.primitive(ty)
                });
                name.push(&format!("[{}]", ",".repeat(rank as usize - 1)));
            } else {
                name.push(&self.print(Call::printClassName, class.0));
                let argument = |index| {
                    self.runtime
                        .ask::<ClassHandle>(Call::getTypeInstantiationArgument, &[class.0, index])
                };
                self.append_instantiation(
                    &mut name,
                    &(0..)
                        .map(argument)
                        .take_while(|a| !a.is_null())
                        .collect::<Vec<_>>(),
                );
            }
        }
        let name = Rc::new(name);
        self.cached(|cache| cache.classes.insert(class, name.clone()));
        name
    }

    fn cached<T>(&self, access: impl FnOnce(&mut Cache) -> T) -> Option<T> {
        let access = |cache: &RefCell<Cache>| {
            let cache = &mut *cache.borrow_mut();
            if cache.classes.len() + cache.members.len() > MAX_CACHED_NAMES {
                *cache = Cache::default();
            }
            access(cache)
        };
        // A thread that is exiting can still run managed code.
        self.lasting.then(|| CACHE.try_with(access).ok()).flatten()
    }

    /// A method's or a field's class, and its name within that.
    unsafe fn member(&self, handle: u64, is_method: bool) -> Rc<(ClassHandle, String)> {
        if let Some(member) = self
            .cached(|cache| cache.members.get(&handle).cloned())
            .flatten()
        {
            return member;
        }
        // SAFETY: the handle came from the runtime, and `is_method` says which kind it is.
        let member = Rc::new(unsafe {
            if is_method {
                let mut name = ClassName::same(&self.print(Call::printMethodName, handle));
                let mut sig = SigInfo::default();
                self.runtime
                    .ask::<()>(Call::getMethodSig, &[handle, (&raw mut sig).to_word(), 0]);
                self.append_instantiation(&mut name, sig.meth_inst());
                (
                    self.runtime.ask(Call::getMethodClass, &[handle]),
                    name.canonical,
                )
            } else {
                (
                    self.runtime.ask(Call::getFieldClass, &[handle]),
                    self.print(Call::printFieldName, handle),
                )
            }
        });
        self.cached(|cache| cache.members.insert(handle, member.clone()));
        member
    }

    pub(crate) unsafe fn assembly(&self, class: ClassHandle) -> String {
        // SAFETY: the class came from the runtime, which answers with a C string or null.
        unsafe {
            let name: *const c_char = if self.runtime.has(Call::getClassAssemblyName) {
                self.runtime.ask(Call::getClassAssemblyName, &[class.0])
            } else if self.runtime.has(Call::getAssemblyName) {
                let module = self.runtime.ask(Call::getClassModule, &[class.0]);
                self.runtime.ask(
                    Call::getAssemblyName,
                    &[self.runtime.ask(Call::getModuleAssembly, &[module])],
                )
            } else {
                std::ptr::null()
            };
            if name.is_null() {
                String::new()
            } else {
                CStr::from_ptr(name).to_string_lossy().into_owned()
            }
        }
    }

    /// Names the method being compiled. `their_signature` is its own, in the interface's layout.
    unsafe fn root(&self, method: &MethodInfo, their_signature: u64) -> RootName {
        let sig = &method.args;
        // SAFETY: the runtime filled in the method's struct, and keeps its signature during the
        // compile.
        unsafe {
            let class = self.runtime.ask(Call::getMethodClass, &[method.ftn.0]);
            let mut name = ClassName::same("");
            name.append(&self.class(class));
            name.push(":");
            name.push(&self.print(Call::printMethodName, method.ftn.0));
            self.append_instantiation(&mut name, sig.meth_inst());
            // The name is repeated in the signature only if the two spell it differently.
            if name.canonical == name.listed {
                name.canonical.clear();
            }
            name.push("(");
            let mut position = sig.args;
            for index in 0..sig.num_args {
                name.push(if index == 0 { "" } else { "," });
                let asked = [their_signature, position.0];
                let mut ignored = ClassHandle::NULL;
                let words = [asked[0], asked[1], (&raw mut ignored).to_word()];
                let ty = self
                    .runtime
                    .ask_in_their_layout::<CorInfoTypeWithMod>(Call::getArgType, &words)
                    .strip();
                if matches!(ty, CorInfoType::PTR | CorInfoType::BYREF) {
                    name.canonical.push_str(pointee(position));
                    name.append(&self.primitive(ty));
                } else {
                    let class = self.runtime.ask_in_their_layout(Call::getArgClass, &asked);
                    self.append_type(&mut name, ty, class);
                }
                position = self.runtime.ask(Call::getArgNext, &[position.0]);
            }
            name.push(")");
            if sig.return_type() != CorInfoType::VOID {
                name.push(":");
                self.append_type(&mut name, sig.return_type(), sig.ret_type_sig_class);
            }
            name.push(if sig.has_implicit_this() { ":this" } else { "" });
            RootName {
                method: name.listed,
                signature: name.canonical,
                assembly: self.assembly(class),
            }
        }
    }

    /// A listing shows an enum as its underlying type; the canonical name tells them apart.
    unsafe fn append_type(&self, name: &mut ClassName, ty: CorInfoType, class: ClassHandle) {
        if class.is_null() || matches!(ty, CorInfoType::PTR | CorInfoType::BYREF) {
            return name.append(&self.primitive(ty));
        }
        // SAFETY: the type and its class come from one signature that the runtime gave.
        unsafe {
            if is_class(ty) {
                return name.append(&self.class(class));
            }
            let primitive = self.primitive(ty);
            name.listed.push_str(&primitive.listed);
            let is_enum =
                self.runtime.ask::<TypeCompare>(Call::isEnum, &[class.0, 0]) == TypeCompare::MUST;
            name.canonical.push_str(
                &if is_enum {
                    self.class(class)
                } else {
                    primitive
                }
                .canonical,
            );
        }
    }

    /// Adds the names of things that a record mentions. A name that cannot be had is skipped.
    pub(crate) unsafe fn note_all(&self, wanted: Vec<Named>, sink: &mut impl NameSink) {
        let mut wanted = wanted.into_iter();
        // SAFETY: the compile is in progress, and the handles come from its record.
        let mut note_rest = || {
            wanted.by_ref().for_each(|named| {
                // SAFETY: the compile is in progress, and the handle came from the runtime.
                unsafe { self.note(named, sink) }
            })
        };
        // SAFETY: the compile is in progress on this thread.
        while unsafe { self.runtime.trap(&mut note_rest) }.is_none() {}
    }

    unsafe fn note(&self, named: Named, sink: &mut impl NameSink) {
        let Some(key) = named.note_key() else { return };
        // SAFETY: the compile is in progress, and each handle came from the runtime as the kind
        // that it is named as.
        unsafe {
            let member = match named {
                Named::Method(MethodHandle(handle @ 1..)) => self.member(handle, true),
                Named::Field(FieldHandle(handle @ 1..)) => self.member(handle, false),
                Named::Class(class @ ClassHandle(1..)) => {
                    let name = self.class(class);
                    return sink.note(key, &|answer| answer.put_bytes(name.canonical.as_bytes()));
                }
                Named::Literal(module, token) => {
                    return self.note_literal(key, module, token, sink);
                }
                _ => return,
            };
            let (class, name) = &*member;
            sink.note(key, &|answer| {
                answer.put_handle(Kind::Class, class.0);
                answer.put_bytes(name.as_bytes());
            });
            self.note(Named::Class(*class), sink);
        }
    }

    unsafe fn note_literal(
        &self,
        key: Vec<u8>,
        module: ModuleHandle,
        token: u32,
        sink: &mut impl NameSink,
    ) {
        // SAFETY: the buffer is as long as the call is told.
        let read = |buffer: &mut [u16]| unsafe {
            let words = [
                module.0,
                token.into(),
                buffer.as_mut_ptr().to_word(),
                buffer.len() as u64,
                0,
            ];
            self.runtime.ask::<i32>(Call::getStringLiteral, &words)
        };
        let Ok(length) = usize::try_from(read(&mut [0])) else {
            return;
        };
        let mut chars = vec![0; length];
        read(&mut chars);
        sink.note(key, &|answer| {
            answer.put_bytes(
                String::from_utf16_lossy(&chars[..length.min(LITERAL_CHARS)]).as_bytes(),
            );
            let hash = || {
                xxhash_rust::xxh3::xxh3_64(String::from_utf16_lossy(&chars).as_bytes()) as u32 | 1
            };
            answer.put_number(if length > LITERAL_CHARS {
                hash().into()
            } else {
                0
            });
        });
    }

    /// As [`Namer::root`], but never throws. A method whose signature cannot be loaded is named
    /// without it.
    pub(crate) unsafe fn root_or_less(&self, root: &RootMethod) -> RootName {
        let method = &root.info;
        let bare = MethodInfo {
            args: SigInfo {
                ret_type: CorInfoType::VOID.0 as u8,
                ..SigInfo::default()
            },
            ..*method
        };
        // SAFETY: both structs describe the method of the compile in progress.
        let named = [method, &bare].into_iter().find_map(|method| unsafe {
            self.runtime
                .trap(|| self.root(method, root.their_signature()))
        });
        named.unwrap_or(RootName {
            method: "<unknown method>".into(),
            signature: String::new(),
            assembly: String::new(),
        })
    }
}
