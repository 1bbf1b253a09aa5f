//! Where a virtual call goes, on an object whose class is known.

use super::asker::Devirtualized;
use super::body::{Callee, Known};
use super::members::is_type_desc;
use super::surveyor::Surveyor;
use jit_ee::*;

impl Surveyor<'_> {
    /// The method that a virtual call is sure to reach.
    pub(super) fn devirtualize(&mut self, called: Callee, known: Known) -> Option<Callee> {
        let is_portable = called.context != ContextHandle::ROOT;
        if is_portable && let Some(&target) = self.memory.lock().targets.get(&(called, known)) {
            return target;
        }
        let target = self.asker.attempt()(&mut || self.find_target(called, known)).flatten();
        self.memory.lock().targets.insert((called, known), target);
        target
    }

    fn find_target(&mut self, called: Callee, known: Known) -> Option<Callee> {
        if is_type_desc(known.class) {
            return None;
        }
        // The runtime takes it for granted that the class has a table of virtual methods.
        let class_flags = self.asker.class_flags(known.class);
        if class_flags & class_flag::INTERFACE != 0 {
            return None;
        }
        let Devirtualized {
            method,
            context,
            unboxed,
        } = self
            .asker
            .devirtualize(called.method, known.class, called.context)?;
        self.method(method);
        let is_final_method = self.asker.method_flags(method) & method_flag::FINAL != 0;
        if !(known.is_exact || class_flags & class_flag::FINAL != 0 || is_final_method) {
            return None;
        }
        self.entry_point(method);
        let owner = context.as_class().unwrap_or_default();
        self.class(owner);
        let mut sig = SigInfo::default();
        self.asker.method_sig(method, &mut sig, owner);
        self.signature(&sig);
        let mut target = Callee { method, context };
        if class_flags & class_flag::ARRAY != 0 {
            target = self.array_method(target, known.class)?;
        }
        if class_flags & class_flag::VALUECLASS != 0 {
            let unboxed = match self.asker.version().interface().has(Call::getUnboxedEntry) {
                true => self.asker.unboxed_entry(method, &mut false),
                // It may be a stub, and asking for the body of one corrupts the runtime.
                false if unboxed.is_null() => return None,
                false => unboxed,
            };
            if !unboxed.is_null() {
                self.method(unboxed);
                self.entry_point(unboxed);
                target.method = unboxed;
            }
        }
        Some(target)
    }

    /// An array has the methods of its generic interfaces through stubs that supply the element type.
    fn array_method(&mut self, stub: Callee, array: ClassHandle) -> Option<Callee> {
        let mut element = ClassHandle::NULL;
        self.asker.child_type(array, &mut element);
        if !element.is_null() && !is_type_desc(element) && stub.context.as_method().is_some() {
            let enumerator = self.asker.array_enumerator_class(element);
            self.class(enumerator);
        }
        let mut exact = MethodHandle::NULL;
        let shared =
            self.asker
                .instantiated_entry(stub.method, &mut exact, &mut ClassHandle::default());
        if shared.is_null() {
            let version = self.asker.version();
            let is_no_stub =
                version.is_before(10) || version.interface().has(Call::getInstantiatedEntry);
            return is_no_stub.then_some(stub);
        }
        self.method(shared);
        self.entry_point(shared);
        self.asker
            .embed_method(stub.method, &mut Address::default());
        Some(Callee {
            method: shared,
            ..stub
        })
    }
}
