//! What the survey remembers of a method's body: its calls, and where object references go.

use jit_ee::{ClassHandle, ContextHandle, MethodHandle};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU8;

/// A method as an inliner sees it: shared code is imported once for each generic context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Callee {
    pub method: MethodHandle,
    pub context: ContextHandle,
}

/// A place that holds a reference: a parameter, a local, or a value on the IL stack. A body's
/// parameters are its first places.
pub(super) type Place = u32;

/// What is known of an object's class.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Known {
    pub class: ClassHandle,
    pub is_exact: bool,
}

/// Something that a JIT asks about when it knows the class of the object in a place.
#[derive(Clone, Copy)]
pub(super) enum Use {
    CopiedTo(Place),
    /// The result is the object itself, if the cast is sure to succeed.
    Cast {
        to: ClassHandle,
        result: Option<Place>,
    },
    Argument {
        site: u32,
        index: u16,
    },
    Returned,
}

#[derive(Default)]
pub(super) struct PlaceInfo {
    /// Null unless the place has a declared reference type.
    pub declared: ClassHandle,
    /// The class that the place's own instruction gives it.
    pub origin: Option<Known>,
    pub uses: Vec<Use>,
}

pub(super) struct Site {
    pub il_offset: u32,
    pub callee: Callee,
    /// Whether the method that runs depends on the class of the first argument.
    pub is_virtual: bool,
    pub result: Option<Place>,
}

pub(super) struct Body {
    pub callee: Callee,
    pub il_bytes: u32,
    pub parameters: u16,
    pub places: Vec<PlaceInfo>,
    pub sites: Vec<Site>,
    /// Each cast's IL offset, and its class.
    pub casts: Vec<(u32, ClassHandle)>,
    /// The declared class of the result, if that is a reference.
    pub returns: ClassHandle,
    /// Whether it asks to be inlined.
    pub is_forced: bool,
    /// One more than the largest budget that it has been explored with.
    pub explored: AtomicU8,
    /// Classes other than the declared one that it makes and returns.
    pub results: OnceLock<Vec<Known>>,
}
