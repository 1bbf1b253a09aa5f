//! The `CORINFO_METHOD_INFO` that `compileMethod` is given.

use super::mapping::Mapping;
use crate::codec::transfer::{Loader, Value};
use crate::structs::MethodInfo;

/// A copy of the method to compile, in spmi's layout and in the interface's.
#[derive(Clone)]
pub struct RootMethod {
    pub info: MethodInfo,
    /// If the interface's layout differs.
    theirs: Option<(&'static Mapping, Vec<u64>)>,
}

impl RootMethod {
    fn empty(mapping: Option<&'static Mapping>) -> RootMethod {
        RootMethod {
            info: MethodInfo::default(),
            theirs: mapping.map(|it| (it, vec![0; it.their_bytes.div_ceil(8)])),
        }
    }

    fn bytes(&self) -> usize {
        let theirs = self.theirs.as_ref();
        theirs.map_or(size_of::<MethodInfo>(), |it| it.0.their_bytes)
    }

    /// # Safety
    /// `argument` is the method of a compile in progress, in the layout of `mapping`.
    pub(crate) unsafe fn read(
        mapping: Option<&'static Mapping>,
        argument: *const MethodInfo,
    ) -> RootMethod {
        let mut root = RootMethod::empty(mapping);
        let bytes = root.bytes();
        // SAFETY: both have the interface's layout.
        unsafe {
            (root.as_argument().cast::<u8>()).copy_from_nonoverlapping(argument.cast(), bytes);
            if let Some(mapping) = mapping {
                mapping.to_ours(argument.cast(), (&raw mut root.info).cast(), None);
            }
        }
        root
    }

    pub(crate) fn load(mapping: Option<&'static Mapping>, loader: &mut Loader) -> RootMethod {
        let mut root = RootMethod::empty(mapping);
        root.info = loader.load();
        if let Some((mapping, words)) = &mut root.theirs {
            let theirs = words.as_mut_ptr().cast();
            // SAFETY: the words have room for their struct, and loading follows no pointer.
            unsafe {
                mapping.to_theirs((&raw const root.info).cast(), theirs, None);
                mapping.unknown.transfer(theirs, 1, loader);
            }
        }
        root
    }

    /// # Safety
    /// The method's compile is in progress.
    pub unsafe fn save(&self, answer: &mut Vec<u8>) {
        // SAFETY: the runtime keeps the method's IL and signatures, and saving writes nothing.
        unsafe {
            { self.info }.transfer(answer);
            if let Some((mapping, words)) = &self.theirs {
                (mapping.unknown).transfer(words.as_ptr().cast_mut().cast(), 1, answer);
            }
        }
    }

    /// What to give a JIT, which may change it.
    pub fn as_argument(&mut self) -> *mut MethodInfo {
        match &mut self.theirs {
            Some((_, words)) => words.as_mut_ptr().cast(),
            None => &raw mut self.info,
        }
    }

    /// Undoes what a JIT did to the runtime's struct.
    ///
    /// # Safety
    /// `argument` is the struct that this was read from.
    pub unsafe fn restore(&self, argument: *mut MethodInfo) {
        let mut copy = self.clone();
        // SAFETY: both have the interface's layout.
        unsafe {
            (argument.cast::<u8>())
                .copy_from_nonoverlapping(copy.as_argument().cast(), self.bytes())
        }
    }

    /// The address of the method's signature, in the interface's layout.
    pub fn their_signature(&self) -> u64 {
        match &self.theirs {
            Some((mapping, words)) => words.as_ptr() as u64 + mapping.signature_offset as u64,
            None => (&raw const self.info.args) as u64,
        }
    }
}
