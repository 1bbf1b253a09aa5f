//! Names: from metadata, to recognise intrinsics, and as printed, for people.

use std::ffi::{CStr, c_char};
use std::ptr::null;

use jit_ee::{ClassHandle, MethodHandle};

use super::connection::{NativeVm, run_trapped};
use crate::vm::data::MethodName;

const NAME_CAPACITY: usize = 512;

impl NativeVm {
    /// # Safety
    /// `name` is null, or a C string that the runtime gave during this compile.
    unsafe fn text(&self, name: *const c_char) -> &str {
        if name.is_null() {
            ""
        } else {
            // SAFETY: it is not null, so it is a C string, which the runtime keeps until the compile ends.
            unsafe { CStr::from_ptr(name) }.to_str().unwrap_or_default()
        }
    }

    pub(super) fn read_method_name(&self, method: MethodHandle) -> MethodName<'_> {
        let mut class = null();
        let mut namespace = null();
        let mut enclosing = [null(); 2];
        // SAFETY: there is room for two enclosing names, and all names come from the runtime.
        unsafe {
            let name = self.info.get_method_name_from_metadata(
                method,
                &mut class,
                &mut namespace,
                enclosing.as_mut_ptr(),
                2,
            );
            MethodName {
                namespace: self.text(namespace),
                enclosing: enclosing.map(|name| self.text(name)),
                class: self.text(class),
                method: self.text(name),
            }
        }
    }

    pub(super) fn read_class_name(&self, class: ClassHandle) -> (&str, &str) {
        let mut namespace = null();
        // SAFETY: the runtime gives each name as null or as a C string.
        unsafe {
            let name = self
                .info
                .get_class_name_from_metadata(class, &mut namespace);
            (self.text(namespace), self.text(name))
        }
    }

    /// `Class:Method`. A replay has whole names in place of their parts. It makes the first attempt
    /// fail, and then gives the whole name for the method's own, with its signature.
    pub(super) fn print_name(&self, method: MethodHandle) -> String {
        let from_parts = || {
            let class = self.print_class_name(self.class_of_method(method));
            format!("{class}:{}", self.print_method_name(method))
        };
        let whole = || {
            let name = self.print_method_name(method);
            name.split('(').next().unwrap_or_default().to_owned()
        };
        let name = self.for_display(from_parts);
        name.or_else(|| self.for_display(whole))
            .unwrap_or_else(|| format!("{:#x}", method.0))
    }

    /// None if a replay has no answer to one of its questions, which is then no miss.
    fn for_display(&self, print: impl Fn() -> String) -> Option<String> {
        let mut name = None;
        let mut work: &mut dyn FnMut() = &mut || name = Some(print());
        // SAFETY: `work` outlives the call, and has the type that `run_trapped` casts the pointer to.
        unsafe {
            self.info
                .run_with_spmi_error_trap(run_trapped, (&raw mut work).cast())
        };
        name
    }

    fn class_of_method(&self, method: MethodHandle) -> ClassHandle {
        // SAFETY: no pointer is passed.
        unsafe { self.info.get_method_class(method) }
    }

    fn print_class_name(&self, class: ClassHandle) -> String {
        let mut text = [0; NAME_CAPACITY];
        // SAFETY: the runtime writes at most as many bytes as it is told, terminator included.
        let length = unsafe {
            self.info
                .print_class_name(class, text.as_mut_ptr(), NAME_CAPACITY, &mut 0)
        };
        String::from_utf8_lossy(&text[..length]).into_owned()
    }

    fn print_method_name(&self, method: MethodHandle) -> String {
        let mut text = [0; NAME_CAPACITY];
        // SAFETY: the runtime writes at most as many bytes as it is told, terminator included.
        let length = unsafe {
            self.info
                .print_method_name(method, text.as_mut_ptr(), NAME_CAPACITY, &mut 0)
        };
        String::from_utf8_lossy(&text[..length]).into_owned()
    }
}
