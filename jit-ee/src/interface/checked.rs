//! An interface that spmi can serve, with the tables that its hot paths need.

use super::built_in::{HELPER_PREFIX, HELPERS, Release};
use crate::bridge::{Adapter, Allocator, Form, Linked, RootMethod};
use crate::calls::{Call, Callee, slot_thunk};
use crate::codec::irregular::PatchpointLayout;
use crate::codec::transfer::Loader;
use crate::description::Description;
use crate::guid::Guid;
use crate::helpers::Helper;
use crate::structs::MethodInfo;
use crate::word::RawCall;
use std::borrow::Cow;
use std::collections::BTreeMap;

pub struct Interface {
    pub guid: Guid,
    /// The release of .NET, if that is known.
    pub major: Option<u32>,
    /// `GCINFO_VERSION`, if that is known.
    pub gc_info: Option<u32>,
    source: Source,
    pub(super) linked: Linked,
    /// By tag.
    slots: Vec<Option<usize>>,
}

enum Source {
    BuiltIn(&'static Release),
    Learned {
        description: Description,
        /// By number, without `CORINFO_HELP_`.
        helpers: BTreeMap<i64, String>,
    },
}

fn slots(linked: &Linked) -> Vec<Option<usize>> {
    let mut slots = vec![None; Call::all().count()];
    for (slot, form) in linked.forms.iter().enumerate() {
        if let Some(call) = form.call() {
            slots[call as usize] = Some(slot);
        }
    }
    slots
}

impl Interface {
    pub(super) fn built_in(release: &'static Release) -> Interface {
        let linked = release.linked();
        Interface {
            guid: release.guid,
            major: Some(release.major),
            gc_info: Some(release.gc_info),
            source: Source::BuiltIn(release),
            slots: slots(&linked),
            linked,
        }
    }

    pub(super) fn learned(description: Description) -> Result<Interface, String> {
        let linked = Linked::new(&description)?;
        let mut helpers = BTreeMap::new();
        for (name, number) in description.enums.get(HELPERS).into_iter().flatten() {
            if let Some(name) = name.strip_prefix(HELPER_PREFIX).filter(|&it| it != "COUNT") {
                helpers.entry(*number).or_insert(name.to_owned());
            }
        }
        Ok(Interface {
            guid: description.guid,
            major: description.major,
            gc_info: description.gc_info,
            source: Source::Learned {
                description,
                helpers,
            },
            slots: slots(&linked),
            linked,
        })
    }

    pub fn description(&self) -> Cow<'_, Description> {
        match &self.source {
            Source::BuiltIn(release) => Cow::Owned(release.describe()),
            Source::Learned { description, .. } => Cow::Borrowed(description),
        }
    }

    /// By slot.
    pub fn forms(&self) -> &[Form] {
        &self.linked.forms
    }

    /// The position in the vtable, if the interface has the call in this form.
    #[inline]
    pub fn slot(&self, call: Call) -> Option<usize> {
        self.slots[call as usize]
    }

    /// What differs between the call in a slot and its row, if anything does.
    #[inline]
    pub fn adapter(&self, slot: usize) -> Option<&Adapter> {
        match &self.linked.forms[slot] {
            Form::Adapted(adapter) => Some(adapter),
            _ => None,
        }
    }

    /// Whether spmi can make the call itself.
    pub fn has(&self, call: Call) -> bool {
        let slot = self.slot(call);
        slot.is_some_and(|slot| self.adapter(slot).is_none_or(Adapter::can_be_asked))
    }

    /// The calls that cannot be recorded, each with the reason.
    pub fn unsupported(&self) -> impl Iterator<Item = (&str, &str)> {
        self.forms().iter().filter_map(|form| match form {
            Form::Unsupported { name, why } => Some((name.as_str(), why.as_str())),
            _ => None,
        })
    }

    /// The name without its `CORINFO_HELP_` prefix.
    pub fn helper_name(&self, helper: Helper) -> Option<&str> {
        match &self.source {
            Source::BuiltIn(release) => release.helpers.get(helper.0 as usize).copied(),
            Source::Learned { helpers, .. } => helpers.get(&helper.0.into()).map(String::as_str),
        }
    }

    /// The name of an item of an enumeration that a learned interface numbers in its own way.
    pub fn enumerator_name(&self, of_enum: &str, number: i64) -> Option<&str> {
        let Source::Learned { description, .. } = &self.source else {
            return None;
        };
        let mut items = description.enums.get(of_enum)?.iter();
        // Of two names, the first is often that of a boundary, such as `REGNUM_FP_FIRST`.
        let (name, _) = items.find(|it| it.1 == number && !it.0.ends_with("_FIRST"))?;
        Some(name)
    }

    pub fn allocator(&self) -> &Allocator {
        &self.linked.allocator
    }

    pub fn patchpoints(&self) -> PatchpointLayout {
        self.linked.patchpoints
    }

    /// # Safety
    /// `argument` is the method of a compile in progress with this interface.
    pub unsafe fn read_root(&'static self, argument: *const MethodInfo) -> RootMethod {
        // SAFETY: the mapping is this interface's.
        unsafe { RootMethod::read(self.linked.root.as_ref(), argument) }
    }

    pub fn load_root(&'static self, loader: &mut Loader) -> RootMethod {
        RootMethod::load(self.linked.root.as_ref(), loader)
    }

    /// The vtable of an `ICorJitInfo` whose calls all arrive at `T`.
    pub fn vtable<T: Callee>(&self) -> Vec<RawCall> {
        let thunk = |(slot, form): (usize, &Form)| match form {
            Form::Same(call) => call.thunk::<T>(),
            _ if self.description().calls[slot].result.is_float() => slot_thunk::<T, f64>(slot),
            _ => slot_thunk::<T, u64>(slot),
        };
        self.forms().iter().enumerate().map(thunk).collect()
    }
}
