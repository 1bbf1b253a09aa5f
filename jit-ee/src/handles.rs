//! Values that the runtime hands out and a JIT only passes back or embeds in code. None may be
//! dereferenced: under replay they are addresses in a process that is long gone.

use serde::{Deserialize, Serialize};
use std::fmt;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[repr(transparent)]
        pub struct $name(pub u64);

        impl $name {
            pub const NULL: Self = Self(0);

            pub const fn is_null(self) -> bool {
                self.0 == 0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:#x})", stringify!($name), self.0)
            }
        }
    )*};
}

handles! {
    /// `CORINFO_CLASS_HANDLE`
    ClassHandle;
    /// `CORINFO_METHOD_HANDLE`
    MethodHandle;
    /// `CORINFO_FIELD_HANDLE`
    FieldHandle;
    /// `CORINFO_MODULE_HANDLE`. The low bit is set for the scope of a dynamic method.
    ModuleHandle;
    /// `CORINFO_OBJECT_HANDLE`. With the low bit set it names a movable object, for one compile only.
    ObjectHandle;
    /// `CORINFO_CONTEXT_HANDLE`: the method or class that gives generic parameters their meaning.
    ContextHandle;
    /// `CORINFO_ARG_LIST_HANDLE`: a position in a signature.
    ArgList;
    /// Any other address in the runtime's process: an entry point, a cell, a static, a signature blob.
    Address;
}

impl ContextHandle {
    /// `METHOD_BEING_COMPILED_CONTEXT`
    pub const ROOT: Self = Self(1);

    pub const fn of_method(method: MethodHandle) -> Self {
        Self(method.0)
    }

    pub const fn as_class(self) -> Option<ClassHandle> {
        if self.0 > 1 && self.0 & 1 == 1 {
            Some(ClassHandle(self.0 & !1))
        } else {
            None
        }
    }

    pub const fn as_method(self) -> Option<MethodHandle> {
        if self.0 > 1 && self.0 & 1 == 0 {
            Some(MethodHandle(self.0))
        } else {
            None
        }
    }
}
