//! The real runtime's `ICorJitInfo`, in any supported version.

use jit_ee::bridge::{Asked, Crossing};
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

/// Unwinds from a call that cannot be made in a learned interface, up to [`Runtime::trap`].
pub(crate) struct Unavailable;

impl Runtime {
    /// Whether spmi can make this call of its own accord.
    pub fn has(self, call: Call) -> bool {
        self.version.interface().has(call)
    }

    #[inline]
    fn slot(self, call: Call) -> usize {
        (call.slot(self.version)).unwrap_or_else(|| resume_unwind(Box::new(Unavailable)))
    }

    /// Gives `work` a call of spmi's own, with the crossing that the interface needs for it.
    ///
    /// # Safety
    /// The arguments are as the call requires.
    #[inline]
    unsafe fn own_call(self, call: Call, args: &Args, work: impl FnOnce(Asked) -> u64) -> u64 {
        match self.version.interface().adapter(self.slot(call)) {
            None => work(Asked::plain(call, args)),
            Some(adapter) if adapter.can_be_asked() => {
                // SAFETY: the arguments are valid until this function returns.
                work(unsafe { Crossing::of_ours(adapter, args) }.asked())
            }
            Some(_) => resume_unwind(Box::new(Unavailable)),
        }
    }

    /// # Safety
    /// The compile is in progress, and the arguments are as the call requires. It may throw, as it
    /// does if the interface lacks the call.
    #[inline]
    pub unsafe fn forward(self, asked: Asked) -> u64 {
        let slot = self.slot(asked.call);
        // SAFETY: the object is that of a compile in progress, and the slot is this call's in its
        // version.
        let call = |args: &Args| unsafe { self.info.call_slot(slot, args) };
        match asked.crossing {
            None => call(asked.args),
            Some(crossing) => crossing.call(call),
        }
    }

    /// Makes a call whose structs are in the interface's own layout. The result is in spmi's numbers.
    ///
    /// # Safety
    /// As for [`Runtime::forward`].
    pub unsafe fn ask_in_their_layout<T: Word>(self, call: Call, words: &[u64]) -> T {
        let args = args(words);
        // SAFETY: the arguments are valid until this function returns.
        T::from_word(unsafe {
            match self.version.interface().adapter(self.slot(call)) {
                None => self.forward(Asked::plain(call, &args)),
                Some(adapter) if adapter.has_unknown_inputs() => {
                    resume_unwind(Box::new(Unavailable))
                }
                Some(adapter) => self.forward(Crossing::of_theirs(adapter, &args).asked()),
            }
        })
    }

    /// # Safety
    /// As for [`Runtime::forward`].
    pub unsafe fn ask<T: Word>(self, call: Call, words: &[u64]) -> T {
        // SAFETY: the words are this call's arguments, and those that are added are ignored.
        T::from_word(unsafe { self.own_call(call, &args(words), |asked| self.forward(asked)) })
    }

    /// Asks a question of spmi's own, and appends its answer in the form of a record. Returns the
    /// result.
    ///
    /// # Safety
    /// As for [`Runtime::forward`]; the call is a fact or state.
    pub unsafe fn ask_and_save(self, call: Call, args: &Args, answer: &mut Vec<u8>) -> u64 {
        // SAFETY: the arguments suit the call.
        unsafe { self.own_call(call, args, |asked| self.answer(asked, answer)) }
    }

    /// # Safety
    /// As for [`Runtime::ask_and_save`].
    #[inline]
    pub(crate) unsafe fn answer(self, asked: Asked, answer: &mut Vec<u8>) -> u64 {
        // SAFETY: the arguments suit the call, and each further question takes that call's class.
        unsafe {
            asked.call.clear_answer(asked.args);
            let result = self.forward(asked);
            let mut args = *asked.args;
            if asked.call == Call::getClassGClayout {
                let is_value = self.ask(Call::isValueClass, &args[..1]);
                let size_call = if is_value {
                    Call::getClassSize
                } else {
                    Call::getHeapClassSize
                };
                let size: u32 = self.ask(size_call, &args[..1]);
                args[GC_LAYOUT_SLOTS] = size.div_ceil(8).into();
            }
            let args = &args;
            Asked { args, ..asked }.transfer_answer(result, answer)
        }
    }

    /// Runs `work`, or gives `None` if the runtime throws inside it, or lacks a call that it makes. A
    /// panic passes through.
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
        if self.has(Call::runWithErrorTrap) {
            let words = [enter as *const () as u64, (&raw mut once).to_word()];
            // SAFETY: the runtime calls back before it returns, while the closure is alive.
            unsafe { self.ask::<bool>(Call::runWithErrorTrap, &words) };
        } else {
            once();
        }
        match outcome? {
            Ok(value) => Some(value),
            Err(panic) if panic.is::<Unavailable>() => None,
            Err(panic) => resume_unwind(panic),
        }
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
        (self.has(Call::getRelocTypeHint) && is_near(inside))
            .then(|| *RANGE.get_or_init(|| (edge(0), edge(u64::MAX))))
    }
}
