//! A compile that the runtime has asked for.

use jit_ee::bridge::RootMethod;
use jit_ee::*;
use jit_host::{Jit, Runtime};

/// The arguments of one `compileMethod` call from the runtime.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub runtime: Runtime,
    /// In the interface's layout: see [`Request::root`].
    pub method: *mut MethodInfo,
    pub entry: *mut Address,
    pub size: *mut u32,
}

impl Request {
    /// Compiles with nothing between the JIT and the runtime.
    ///
    /// # Safety
    /// The compile is in progress.
    pub(crate) unsafe fn compile_with(self, jit: Jit) -> JitResult {
        // SAFETY: the runtime keeps its object and these pointers valid while the compile lasts.
        unsafe { jit.compile(self.runtime.info, self.method, self.entry, self.size) }
    }

    /// # Safety
    /// The compile is in progress.
    pub(crate) unsafe fn root(self) -> RootMethod {
        // SAFETY: the runtime keeps its method valid while the compile lasts.
        unsafe { self.runtime.version.interface().read_root(self.method) }
    }

    /// # Safety
    /// The compile is in progress.
    pub(crate) unsafe fn flags(self) -> JitFlags {
        let mut flags = JitFlags::default();
        if !self.runtime.has(Call::getJitFlags) {
            return flags;
        }
        // SAFETY: the runtime keeps its object and these pointers valid while the compile lasts.
        unsafe {
            self.runtime.ask::<u32>(
                Call::getJitFlags,
                &[&raw mut flags as u64, size_of::<JitFlags>() as u64],
            )
        };
        flags
    }
}

/// Whether a compile's handles keep their meaning: unloadable and dynamic methods' are used again.
pub(crate) fn has_lasting_handles(method: &RootMethod, flags: JitFlags) -> bool {
    flags.has(jit_flag::FROZEN_ALLOC_ALLOWED) && method.info.scope.0 & 1 == 0
}
