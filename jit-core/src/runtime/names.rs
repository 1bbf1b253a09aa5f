//! Names: from metadata, to recognise intrinsics, and as printed, for people.

use std::ffi::{CStr, c_char};
use std::ptr::null;

use jit_ee::{ClassHandle, MethodHandle};

use super::Runtime;

/// A method's name in metadata. Parts that it does not have are empty.
#[derive(Clone, Copy, Debug)]
pub struct MethodName<'a> {
    pub namespace: &'a str,
    /// The classes around `class`, innermost first.
    pub enclosing: [&'a str; 2],
    pub class: &'a str,
    pub method: &'a str,
}

impl Runtime {
    /// # Safety
    /// `name` is null, or a C string that the runtime gave during this compile.
    unsafe fn text(&self, name: *const c_char) -> &str {
        if name.is_null() {
            ""
        } else {
            // SAFETY: the caller's promise.
            unsafe { CStr::from_ptr(name) }.to_str().unwrap_or_default()
        }
    }

    pub fn method_name(&self, method: MethodHandle) -> MethodName<'_> {
        let (mut class, mut namespace, mut enclosing) = (null(), null(), [null(); 2]);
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

    /// The namespace and the name.
    pub fn class_name(&self, class: ClassHandle) -> (&str, &str) {
        let mut namespace = null();
        // SAFETY: both names come from the runtime.
        unsafe {
            let name = self
                .info
                .get_class_name_from_metadata(class, &mut namespace);
            (self.text(namespace), self.text(name))
        }
    }

    /// `Namespace.Class:Method`.
    pub fn display_name(&self, method: MethodHandle) -> String {
        let mut buffer = [0; 1024];
        let (start, capacity) = (buffer.as_mut_ptr(), buffer.len() / 2);
        // SAFETY: each name gets at most half of the buffer, terminator included.
        let length = unsafe {
            let class =
                self.info
                    .print_class_name(self.get_method_class(method), start, capacity, &mut 0);
            start.add(class).write(b':');
            class
                + 1
                + self
                    .info
                    .print_method_name(method, start.add(class + 1), capacity, &mut 0)
        };
        String::from_utf8_lossy(&buffer[..length]).into_owned()
    }
}
