//! Methods that the framework marks `[Intrinsic]`, and the table of who expands which.
//!
//! Most have a body that works, and expanding them only makes better code. Some have a body that
//! calls itself, as the sign that a JIT must expand that call. Where we cannot, we decline that one
//! method; its callers call it as any other.

mod arrays;
mod constants;
mod expander;
mod hardware;
mod literals;
mod math;
mod memory;
mod transcendental;
mod tuples;
mod types;
mod vectors;

use jit_ee::ClassHandle;

use self::expander::{KEPT, gives};
use self::vectors::is_out_of_scope;
use super::site::Site;
use crate::ir::InstBuilder;
use crate::stop::{Result, Stop};
use crate::vm::MethodName;

pub use self::constants::Constants;
pub use self::expander::{Expander, Expansion};

type Expand = fn(&mut Expander, &Site, &MethodName) -> Result<Expansion>;

const TYPES: Expand = |expander, site, name| expander.type_intrinsic(site, name);
const MATH: Expand = |expander, site, name| expander.math_intrinsic(site, name);
const HARDWARE: Expand = |expander, site, name| expander.hardware_intrinsic(site, name);
const VECTORS: Expand = |expander, site, name| {
    let result = expander.portable_intrinsic(site, name);
    Ok(result.map_or(Expansion::Kept, Expansion::Replaced))
};
const MEMORY: Expand = |expander, site, name| expander.memory_intrinsic(site, name);

/// Stands for every class of a namespace.
const ANY: &[&str] = &[];

/// By namespace and class. The rows that match are tried in order, until one does not keep the call.
const INTRINSICS: &[(&str, &[&str], Expand)] = &[
    (
        "System",
        &["Math", "MathF", "Double", "Single", "BitConverter"],
        MATH,
    ),
    (
        "System",
        &["String", "Span`1", "ReadOnlySpan`1", "SpanHelpers", "GC"],
        MEMORY,
    ),
    ("System", &["Math", "MathF"], transcendental::expand),
    ("System", &["String", "MemoryExtensions"], literals::expand),
    ("System", &["Array"], arrays::expand),
    ("System.Buffers.Binary", ANY, MATH),
    ("System.Numerics", &["BitOperations"], MATH),
    ("System.Numerics", ANY, VECTORS),
    ("System.Runtime.CompilerServices", ANY, MEMORY),
    ("System.Runtime.InteropServices", &["MemoryMarshal"], MEMORY),
    ("System.Runtime.Intrinsics", ANY, VECTORS),
    ("System.Runtime.Intrinsics.Arm", ANY, HARDWARE),
    ("System.Runtime.Intrinsics.Arm", ANY, tuples::expand),
    ("System.Runtime.Intrinsics.X86", ANY, HARDWARE),
    ("System.StubHelpers", ANY, MEMORY),
    ("System.Threading", ANY, MEMORY),
];

/// These go by what is known of the receiver, and so may also expand a virtual call.
const VIRTUAL_INTRINSICS: &[(&str, &[&str], Expand)] = &[
    ("System", &["Type", "RuntimeType", "Object", "Enum"], TYPES),
    ("System.Collections.Generic", ANY, TYPES),
];

impl Expander<'_, '_> {
    /// `overridable` says that the call is virtual, so that an override may run in place of the
    /// method.
    pub fn expand(&mut self, site: &Site, overridable: bool) -> Result<Expansion> {
        let name = self.code.runtime().method_name(site.method);
        let named_class = site.token.map(|token| token.class);
        let class = site
            .context
            .as_class()
            .or(named_class)
            .unwrap_or(ClassHandle::NULL);
        if let Some(constant) = self.constants().constant_intrinsic(&name, &site.sig, class) {
            return gives(self.code.int(constant));
        }
        let direct = if overridable { &[] } else { INTRINSICS };
        for (namespace, classes, expand) in VIRTUAL_INTRINSICS.iter().chain(direct) {
            if *namespace == name.namespace && (classes.is_empty() || classes.contains(&name.class))
            {
                match expand(self, site, &name)? {
                    Expansion::Kept => {}
                    expansion => return Ok(expansion),
                }
            }
        }
        if site.method == self.scope.method() && !overridable {
            return Err(Stop::Declined(reason_for_declining(&name)));
        }
        KEPT
    }
}

fn reason_for_declining(name: &MethodName) -> &'static str {
    let is_hardware = name.namespace.starts_with("System.Runtime.Intrinsics")
        || name.namespace == "System.Numerics";
    if !is_hardware {
        "unknown intrinsic"
    } else if is_out_of_scope(name) {
        "AVX10.2 or SVE intrinsic"
    } else {
        "hardware intrinsic"
    }
}
