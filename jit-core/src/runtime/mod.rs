//! The runtime as the compiler sees it: safe calls with plain results. With `boundary`, this holds
//! all the `unsafe`.
//!
//! Any call may unwind, with the runtime's exception or a replayer's miss. Nothing here or above
//! may rely on running to its end.

mod layout;
mod names;
mod profile;
mod publish;
mod questions;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use jit_ee::{AccessType, Address, ClassHandle, ConstLookup, Helper, JitInfo, RelocKind};
use rustc_hash::FxHashMap;

pub use layout::{Layout, Param, Piece, Signature, Type};
pub use names::MethodName;
pub use profile::Tier0Locals;

use crate::backend::{BackendHelper, Linker};
use crate::ir::{Barrier, Callee, Throw};
use crate::target::Arch;

/// Lives for one compile, and so does everything that it remembers.
pub struct Runtime {
    info: JitInfo,
    pub arch: Arch,
    layouts: RefCell<FxHashMap<ClassHandle, Rc<Layout>>>,
    ee_info: OnceCell<jit_ee::EeInfo>,
}

impl Runtime {
    /// # Safety
    /// `info` belongs to a compile that is in progress for as long as the result lives.
    pub unsafe fn new(info: JitInfo) -> Runtime {
        // SAFETY: the caller's promise.
        let machine = unsafe { info.get_expected_target_architecture() };
        let arch = if machine == jit_ee::Target::Arm64.machine() {
            Arch::Arm64
        } else {
            Arch::X64
        };
        Runtime {
            info,
            arch,
            layouts: RefCell::default(),
            ee_info: OnceCell::new(),
        }
    }

    pub fn helper_callee(&self, helper: Helper) -> Callee {
        callee_of(self.helper_entry(helper))
    }
}

pub fn callee_of(entry: ConstLookup) -> Callee {
    match entry.access_type {
        AccessType::VALUE => Callee::Direct(entry.address.0),
        AccessType::PVALUE => Callee::Cell(entry.address.0),
        other => panic!("an entry point is reached by {other:?}"),
    }
}

impl Linker for Runtime {
    fn helper(&self, helper: BackendHelper) -> Callee {
        self.helper_callee(match helper {
            BackendHelper::Throw(Throw::IndexOutOfRange) => Helper::RNGCHKFAIL,
            BackendHelper::Throw(Throw::Overflow) => Helper::OVERFLOW,
            BackendHelper::Throw(Throw::DivideByZero) => Helper::THROWDIVZERO,
            BackendHelper::Throw(Throw::NullReference) => Helper::THROWNULLREF,
            BackendHelper::Throw(Throw::ArgumentOutOfRange) => {
                Helper::THROW_ARGUMENTOUTOFRANGEEXCEPTION
            }
            BackendHelper::WriteBarrier(Barrier::Heap) => Helper::ASSIGN_REF,
            BackendHelper::WriteBarrier(_) => Helper::CHECKED_ASSIGN_REF,
            BackendHelper::StopForGc => Helper::STOP_FOR_GC,
            BackendHelper::StackProbe => Helper::STACK_PROBE,
        })
    }

    fn is_near(&self, address: u64) -> bool {
        self.get_reloc_type_hint(Address(address)) == RelocKind::REL32
    }
}
