//! The answers that are about the runtime itself: its helpers, its own classes and its layouts.

use super::asker::Validity;
use super::surveyor::Surveyor;
use jit_ee::*;

const BUILTIN_CLASSES: [ClassId; 8] = [
    ClassId::SYSTEM_OBJECT,
    ClassId::TYPED_BYREF,
    ClassId::TYPE_HANDLE,
    ClassId::FIELD_HANDLE,
    ClassId::METHOD_HANDLE,
    ClassId::STRING,
    ClassId::ARGUMENT_HANDLE,
    ClassId::RUNTIME_TYPE,
];

impl Surveyor<'_> {
    pub(super) fn constants(&mut self) {
        self.asker.ee_info();
        self.asker
            .gs_cookie(&mut Address::default(), &mut Address::default());
        self.asker.trap_flag(&mut Address::default());
        self.asker.empty_string(&mut Address::default());
        self.asker
            .thread_static_blocks(&mut ThreadStaticBlocksInfo::default());
        for id in BUILTIN_CLASSES {
            let class = self.asker.builtin_class(id);
            self.class(class);
        }
        let version = self.asker.version();
        let helpers = (1..)
            .map(Helper)
            .take_while(|helper| helper.name(version).is_some());
        self.ask_helpers(helpers.collect(), Validity::SinceStart);
    }

    /// A helper that is managed code is called directly once it has its final code.
    pub(super) fn review_helpers(&mut self) {
        let indirect = std::mem::take(&mut self.memory.lock().indirect_helpers);
        self.ask_helpers(indirect, Validity::FromNow);
    }

    fn ask_helpers(&mut self, mut helpers: Vec<Helper>, validity: Validity) {
        self.asker.validity = validity;
        helpers.retain(|&helper| {
            self.asker.attempt()(&mut || self.is_helper_indirect(helper)) == Some(true)
        });
        self.memory.lock().indirect_helpers.extend(helpers);
    }

    fn is_helper_indirect(&mut self, helper: Helper) -> bool {
        let mut cell = Address::NULL;
        let mut entry = ConstLookup::default();
        self.asker.helper_entry_9(helper, &mut cell);
        self.asker.helper_entry(helper, Some(&mut entry), None);
        !cell.is_null() || entry.access_type != AccessType::VALUE
    }
}
