//! The answers that change when a class is initialised.
//!
//! Asking them again for every compile would cost too much. So the survey keeps the questions about
//! each class that is not initialised yet, watches the runtime's own flag for that class, and asks
//! them again when it is set.
//!
//! They also depend on the root in one case: a method of the class itself may assume that the class
//! is being initialised. Such answers go into the record of that compile alone.

use super::asker::Validity;
use super::body::Callee;
use super::members::is_reference;
use super::memory::{Pending, Uninitialised};
use super::surveyor::Surveyor;
use jit_ee::record::sharing::MAX_CONSTANT_BYTES;
use jit_ee::*;
use std::sync::atomic::{AtomicU8, Ordering};

const POINTER_BYTES: u32 = 8;

fn is_set(flag: u64) -> bool {
    // SAFETY: the runtime gave this address for compiled code to read, and its class is never
    // unloaded.
    let flag = unsafe { AtomicU8::from_ptr(flag as *mut u8) };
    flag.load(Ordering::Acquire) & 1 != 0
}

fn primitive_bytes(ty: CorInfoType) -> u32 {
    match ty {
        CorInfoType::BOOL | CorInfoType::BYTE | CorInfoType::UBYTE => 1,
        CorInfoType::CHAR | CorInfoType::SHORT | CorInfoType::USHORT => 2,
        CorInfoType::INT | CorInfoType::UINT | CorInfoType::FLOAT => 4,
        _ => POINTER_BYTES,
    }
}

impl Surveyor<'_> {
    /// Whether entering a callee has to initialise its class.
    pub(super) fn entry_check(&mut self, callee: Callee) {
        let class = self.class_of(callee);
        self.class(class);
        let Callee { method, context } = callee;
        let question = Pending::Entry { method, context };
        // Only a field's use initialises such a class, so entering a method never needs to.
        if self.asker.class_flags(class) & class_flag::BEFOREFIELDINIT != 0 {
            self.ask_pending(question, Validity::SinceStart);
        } else {
            self.ask_and_watch(class, question);
        }
    }

    /// The callee's class, with its exact type arguments if the context has them.
    fn class_of(&mut self, callee: Callee) -> ClassHandle {
        let exact = callee.context.as_method().unwrap_or(callee.method);
        callee
            .context
            .as_class()
            .unwrap_or_else(|| self.asker.owner(exact))
    }

    /// `check` is what `initClass` said.
    fn class_check(&mut self, class: ClassHandle, check: u32) {
        let is_shared = self.is_shared(class);
        if check & init_class::USE_HELPER != 0 && !is_shared {
            self.static_bases(class);
        }
    }

    /// Gives the exact class of the object in the field, if that is known and will not change.
    pub(super) fn static_field(
        &mut self,
        token: &ResolvedToken,
        caller: MethodHandle,
        flags: u32,
    ) -> ClassHandle {
        let token = *token;
        self.ask_and_watch(
            token.class,
            Pending::Static {
                token,
                caller,
                flags,
            },
        )
    }

    fn ask_and_watch(&mut self, class: ClassHandle, question: Pending) -> ClassHandle {
        let is_shared = self.is_shared(class);
        if is_shared || self.is_initialised(class, question) {
            let validity = if is_shared {
                Validity::SinceStart
            } else {
                Validity::FromNow
            };
            return self.ask_pending(question, validity);
        }
        if class == self.root_class {
            self.memory.lock().postponed.push(class);
        }
        self.watch(class, question);
        self.ask_pending(question, self.validity_before_initialisation(class))
    }

    fn is_initialised(&mut self, class: ClassHandle, question: Pending) -> bool {
        let method = match question {
            Pending::Entry { method, .. } | Pending::Static { caller: method, .. } => method,
        };
        self.asker.is_class_initialised(class, method)
    }

    fn validity_before_initialisation(&self, class: ClassHandle) -> Validity {
        if class == self.root_class {
            Validity::ThisCompile
        } else {
            Validity::SinceStart
        }
    }

    fn watch(&mut self, class: ClassHandle, question: Pending) {
        let mut covered = self.memory.lock();
        if let Some(watched) = covered
            .uninitialised
            .iter_mut()
            .rfind(|watched| watched.class == class)
        {
            return watched.questions.push(question);
        }
        drop(covered);
        let mut base = ConstLookup::default();
        let mut offset = 0;
        let has_flag = self.asker.initialised_flag(class, &mut base, &mut offset);
        if has_flag && base.access_type == AccessType::VALUE {
            self.memory.lock().uninitialised.push(Uninitialised {
                class,
                flag: base.address.0.wrapping_add_signed(offset.into()),
                questions: vec![question],
            });
        }
    }

    /// Brings the answers up to date for the compile in progress.
    pub(super) fn review_classes(&mut self) {
        let mut due: Vec<(Pending, Validity)> = Vec::new();
        let mut covered = self.memory.lock();
        let postponed = std::mem::take(&mut covered.postponed);
        covered.uninitialised.retain(|watched| {
            let is_initialised = is_set(watched.flag);
            let validity = if is_initialised {
                Validity::FromNow
            } else if watched.class == self.root_class || postponed.contains(&watched.class) {
                self.validity_before_initialisation(watched.class)
            } else {
                return true;
            };
            due.extend(
                watched
                    .questions
                    .iter()
                    .map(|&question| (question, validity)),
            );
            !is_initialised
        });
        if postponed.contains(&self.root_class) {
            covered.postponed.push(self.root_class);
        }
        drop(covered);
        for (question, validity) in due {
            self.asker.attempt()(&mut || self.ask_pending(question, validity));
        }
    }

    fn ask_pending(&mut self, question: Pending, validity: Validity) -> ClassHandle {
        self.asker.validity = validity;
        match question {
            Pending::Entry { method, context } => {
                let check = self.asker.init_class(FieldHandle::NULL, method, context);
                let class = self.class_of(Callee { method, context });
                self.class_check(class, check);
                ClassHandle::NULL
            }
            Pending::Static {
                token,
                caller,
                flags,
            } => self.ask_static(&token, caller, flags),
        }
    }

    fn ask_static(
        &mut self,
        token: &ResolvedToken,
        caller: MethodHandle,
        flags: u32,
    ) -> ClassHandle {
        let mut info = FieldInfo::default();
        self.asker.field_info(token, caller, flags, &mut info);
        if info.field_flags & field_flag::INITCLASS != 0 {
            let check = self
                .asker
                .init_class(token.field, caller, token.token_context);
            self.class_check(token.class, check);
        }
        self.static_storage(token, &info);
        let mut current = ClassHandle::NULL;
        if is_reference(info.field_type) {
            self.asker
                .static_object_class(token.field, Some(&mut false));
            current = self.asker.static_object_class(token.field, None);
            self.class(current);
            self.pair(info.struct_type, current);
        }
        self.static_value(token.field, &info);
        current
    }

    /// How code finds the field.
    fn static_storage(&mut self, token: &ResolvedToken, info: &FieldInfo) {
        let helper = info.helper.name(self.asker.version()).unwrap_or_default();
        let is_managed_tls = info.field_accessor == FieldAccessor::STATIC_TLS_MANAGED;
        if is_managed_tls {
            let is_gc = is_reference(info.field_type) || info.field_type == CorInfoType::VALUECLASS;
            self.asker.thread_local_index(token.field, is_gc);
        }
        if self.is_shared(token.class) {
            return;
        }
        if is_managed_tls || helper.contains("THREADSTATIC") {
            self.asker.thread_statics_info(token.class);
        } else if !helper.is_empty() && info.helper != Helper::default() {
            self.static_bases(token.class);
        }
    }

    /// What a JIT needs to expand a call that initialises a class, or that finds its statics.
    fn static_bases(&mut self, class: ClassHandle) {
        self.asker.shared_cctor_helper(class);
        self.asker.statics_info(class);
        self.asker
            .initialised_flag(class, &mut ConstLookup::default(), &mut 0);
        for is_gc in [false, true] {
            self.asker
                .static_base(class, is_gc, &mut ConstLookup::default());
        }
    }

    fn static_value(&mut self, field: FieldHandle, info: &FieldInfo) {
        let size = match info.field_type {
            CorInfoType::VALUECLASS => self.asker.class_size(info.struct_type),
            primitive => primitive_bytes(primitive),
        };
        if size > MAX_CONSTANT_BYTES {
            return;
        }
        self.asker.static_content(field, 0, size, true);
        if size == POINTER_BYTES
            && (is_reference(info.field_type) || self.wraps_reference(info))
            && let Some(object) = self.asker.static_content(field, 0, size, false)
        {
            self.object(ObjectHandle(object));
        }
    }

    fn wraps_reference(&mut self, info: &FieldInfo) -> bool {
        info.field_type == CorInfoType::VALUECLASS
            && self.asker.class_flags(info.struct_type) & class_flag::CONTAINS_GC_PTR != 0
    }

    /// The bytes behind `ldtoken` of a field, with which an array or a span is initialised.
    pub(super) fn initial_data(&mut self, field: FieldHandle, owner: ClassHandle) {
        self.field(field, owner);
        let mut class = ClassHandle::NULL;
        let size = match self
            .asker
            .field_type(field, Some(&mut class), ClassHandle::NULL)
        {
            CorInfoType::VALUECLASS => self.asker.class_size(class),
            primitive => primitive_bytes(primitive),
        };
        self.asker.array_data(field, size);
    }
}
