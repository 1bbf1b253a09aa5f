//! The real runtime's `ICorJitInfo`, in any supported version.

use jit_ee::calls::{Args, Word, args};
use jit_ee::record::GC_LAYOUT_SLOTS;
use jit_ee::{Call, JitInfo, RelocKind, Version};
use jit_platform::unwinding::catch_own_panic;
use std::ffi::c_void;
use std::panic::resume_unwind;
use std::sync::OnceLock;

#[derive(Clone, Copy)]
pub struct Runtime {
    pub info: JitInfo,
    pub version: Version,
}

impl Runtime {
    /// # Safety
    /// The compile is in progress, this version has the call, and the arguments are as it requires.
    /// It may throw.
    #[inline]
    pub unsafe fn forward(self, call: Call, args: &Args) -> u64 {
        // SAFETY: the object is that of a compile in progress, and the slot is this call's in its
        // version.
        unsafe {
            self.info.call_slot(
                call.slot(self.version).expect("a call of this version"),
                args,
            )
        }
    }

    /// # Safety
    /// As for [`Runtime::forward`].
    pub unsafe fn ask<T: Word>(self, call: Call, words: &[u64]) -> T {
        // SAFETY: the words are this call's arguments, and those that are added are ignored.
        T::from_word(unsafe { self.forward(call, &args(words)) })
    }

    /// Asks a question, and appends its answer in the form of a record. Returns the result.
    ///
    /// # Safety
    /// As for [`Runtime::forward`]; the call is a fact or state.
    #[inline]
    pub unsafe fn answer(self, call: Call, args: &Args, answer: &mut Vec<u8>) -> u64 {
        // SAFETY: the arguments suit the call, and each further question takes that call's class.
        unsafe {
            call.clear_answer(args);
            let result = self.forward(call, args);
            let mut args = *args;
            if call == Call::getClassGClayout {
                let is_value = self.ask(Call::isValueClass, &args[..1]);
                let size_call = if is_value {
                    Call::getClassSize
                } else {
                    Call::getHeapClassSize
                };
                let size: u32 = self.ask(size_call, &args[..1]);
                args[GC_LAYOUT_SLOTS] = size.div_ceil(8).into();
            }
            call.transfer_answer(&args, result, answer)
        }
    }

    /// Runs `work`, or gives `None` if the runtime throws inside it. A panic passes through.
    ///
    /// # Safety
    /// The compile is in progress.
    pub unsafe fn trap<T>(self, work: impl FnOnce() -> T) -> Option<T> {
        unsafe extern "C-unwind" fn enter(work: *mut c_void) {
            // SAFETY: the pointer is the one passed below.
            unsafe { (*work.cast::<&mut dyn FnMut()>())() }
        }
        let mut work = Some(work);
        let mut outcome = None;
        // The runtime's handler would abort on a panic, so one is carried past it.
        let mut once: &mut dyn FnMut() = &mut || outcome = work.take().map(catch_own_panic);
        let words = [enter as *const () as u64, (&raw mut once).to_word()];
        // SAFETY: the runtime calls back before it returns, while the closure is alive.
        unsafe { self.ask::<bool>(Call::runWithErrorTrap, &words) };
        outcome.map(|outcome| outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    /// The addresses that `getRelocTypeHint` calls near. They form one range around the runtime's
    /// own code.
    ///
    /// # Safety
    /// The compile is in progress.
    pub(crate) unsafe fn near_range(self) -> Option<(u64, u64)> {
        static RANGE: OnceLock<(u64, u64)> = OnceLock::new();
        // SAFETY: the compile is in progress, and the hint only compares the address.
        let is_near =
            |address| unsafe { self.ask::<RelocKind>(Call::getRelocTypeHint, &[address]) } == RelocKind::REL32;
        // SAFETY: the object starts with its vtable, which lies in the runtime's image.
        let inside = unsafe { *self.info.0.cast::<u64>() };
        let edge = |mut far: u64| {
            let mut near = inside;
            while near.abs_diff(far) > 1 {
                let middle = near.midpoint(far);
                *(if is_near(middle) { &mut near } else { &mut far }) = middle;
            }
            near
        };
        // After a relocation has overflowed, the runtime calls nothing near.
        is_near(inside).then(|| *RANGE.get_or_init(|| (edge(0), edge(u64::MAX))))
    }
}
