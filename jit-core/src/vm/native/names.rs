//! Names: from metadata, to recognise intrinsics, and as printed, for people.

use std::ffi::{CStr, c_char};
use std::ptr::null;

use jit_ee::{ClassHandle, MethodHandle};

use super::connection::NativeVm;
use crate::vm::data::MethodName;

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

    pub(super) fn print_name(&self, method: MethodHandle) -> String {
        const CAPACITY: usize = 512;
        let mut class = [0; CAPACITY];
        let mut name = [0; CAPACITY];
        // SAFETY: the runtime writes at most `CAPACITY` bytes to each buffer, terminator included.
        let (class_length, name_length) = unsafe {
            let owner = self.info.get_method_class(method);
            (
                self.info
                    .print_class_name(owner, class.as_mut_ptr(), CAPACITY, &mut 0),
                self.info
                    .print_method_name(method, name.as_mut_ptr(), CAPACITY, &mut 0),
            )
        };
        let class = String::from_utf8_lossy(&class[..class_length]);
        let name = String::from_utf8_lossy(&name[..name_length]);
        format!("{class}:{name}")
    }
}
