//! The profiles in a record.

use super::entries::{Entry, Record};
use crate::calls::Call;
use crate::codec::profile::{self, Profile};
use crate::codec::wire::{Put, Reader};
use crate::constants::PgoSource;
use crate::handles::MethodHandle;

impl Entry<'_> {
    /// The profile that this entry offers, if it does.
    pub(super) fn profile(&self) -> Option<Profile> {
        if !matches!(
            self.call()?,
            Call::getPgoInstrumentationResults | Call::getPgoInstrumentationResults_8
        ) {
            return None;
        }
        let mut reader = Reader::new(self.answer);
        let result = reader.word();
        let _dynamic = reader.word();
        let source = PgoSource(reader.word() as u32);
        let items = profile::read_items(&mut reader);
        (result == 0 && !items.is_empty()).then_some(Profile { source, items })
    }
}

impl Record {
    /// Every profile on offer, for the root and for inlinees.
    pub fn profiles(&self) -> impl Iterator<Item = (MethodHandle, Profile)> {
        self.entries().filter_map(|entry| {
            entry
                .profile()
                .map(|found| (MethodHandle(entry.arguments().word()), found))
        })
    }

    /// A copy in which `edit` has changed each profile.
    pub fn with_profiles(&self, mut edit: impl FnMut(MethodHandle, &mut Profile)) -> Record {
        let mut copy = Record(Vec::with_capacity(self.0.len()));
        for entry in self.entries() {
            let Some(mut offered) = entry.profile() else {
                copy.push(entry.key, entry.answer);
                continue;
            };
            edit(MethodHandle(entry.arguments().word()), &mut offered);
            let mut old = Reader::new(entry.answer);
            let mut answer = Vec::new();
            for number in [
                old.word(),
                old.word(),
                offered.source.0.into(),
                offered.items.len() as u64,
            ] {
                answer.put_number(number);
            }
            for item in offered.items {
                profile::put_item(
                    &mut answer,
                    item.kind,
                    item.il_offset,
                    item.other,
                    item.values.into_iter(),
                );
            }
            copy.push(entry.key, &answer);
        }
        copy
    }
}
