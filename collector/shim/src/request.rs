//! A compile that the runtime has asked for.

use jit_ee::*;
use jit_host::{Jit, Runtime};

/// The arguments of one `compileMethod` call from the runtime.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub runtime: Runtime,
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
    pub(crate) unsafe fn flags(self) -> JitFlags {
        let mut flags = JitFlags::default();
        // SAFETY: the runtime keeps its object and these pointers valid while the compile lasts.
        unsafe {
            self.runtime.ask::<u32>(
                Call::getJitFlags,
                &[&raw mut flags as u64, size_of::<JitFlags>() as u64],
            )
        };
        flags
    }

    /// Whether this compile's handles keep their meaning: unloadable and dynamic methods' are used
    /// again.
    ///
    /// # Safety
    /// The compile is in progress.
    pub(crate) unsafe fn has_lasting_handles(self, flags: JitFlags) -> bool {
        // SAFETY: the runtime keeps its object and these pointers valid while the compile lasts.
        flags.has(jit_flag::FROZEN_ALLOC_ALLOWED) && unsafe { (*self.method).scope.0 & 1 == 0 }
    }
}
