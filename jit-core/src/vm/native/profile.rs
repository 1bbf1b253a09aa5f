//! What tiering passes through the runtime: profiles, their counters, and the frame that an OSR
//! method takes over.

use std::ptr::null;

use jit_ee::profile::ProfileItem;
use jit_ee::{Address, MethodHandle, PatchpointInfo, PgoSchema, PgoSource, c_slice};

use super::connection::NativeVm;
use crate::vm::data::{OfferedProfile, Tier0Locals};

impl NativeVm {
    pub(super) fn read_profile(&self, method: MethodHandle) -> Option<OfferedProfile> {
        let mut schema = null();
        let mut count = 0;
        let mut data = null();
        let mut source = PgoSource::UNKNOWN;
        // SAFETY: on success the schema has `count` items, which describe the data.
        unsafe {
            let result = self.info.get_pgo_instrumentation_results(
                method,
                &mut schema,
                &mut count,
                &mut data,
                &mut source,
                &mut false,
            );
            if result < 0 || count == 0 {
                return None;
            }
            let items = c_slice(schema, count as usize).iter().map(|item| {
                let size = item.kind.element_size();
                let value = |index: usize| match data.add(item.offset + index * size) {
                    at if size == 4 => at.cast::<u32>().read_unaligned().into(),
                    at => at.cast::<u64>().read_unaligned(),
                };
                let values = (0..if size == 0 { 0 } else { item.count as usize })
                    .map(value)
                    .collect();
                ProfileItem {
                    kind: item.kind,
                    il_offset: item.il_offset,
                    other: item.other,
                    values,
                }
            });
            Some(OfferedProfile {
                dynamic: source == PgoSource::DYNAMIC,
                items: items.collect(),
            })
        }
    }

    pub(super) fn allocate_schema(
        &self,
        method: MethodHandle,
        schema: &mut [PgoSchema],
    ) -> Option<u64> {
        let mut base = Address::NULL;
        // SAFETY: the pointer and the count are those of a slice.
        let result = unsafe {
            self.info.alloc_pgo_instrumentation_by_schema(
                method,
                schema.as_mut_ptr(),
                schema.len() as u32,
                &mut base,
            )
        };
        (result >= 0).then_some(base.0)
    }

    pub(super) fn read_patchpoint_info(&self) -> (u32, Tier0Locals) {
        let mut offset = 0;
        // SAFETY: in an OSR compile, the result is a header followed by one word for each local.
        unsafe {
            let info = self.info.get_osr_info(&mut offset);
            let header = info.read_unaligned();
            let words = (0..header.number_of_locals as usize)
                .map(|index| info.add(1).cast::<i32>().add(index).read_unaligned());
            (
                offset,
                Tier0Locals {
                    header,
                    locals: words.map(|word| (word >> 1, word & 1 != 0)).collect(),
                },
            )
        }
    }

    pub(super) fn write_patchpoint_info(&self, frame: &Tier0Locals) {
        // SAFETY: the block has room for the header and the words, and the runtime takes it over.
        unsafe {
            let info = self
                .info
                .allocate_array(size_of::<PatchpointInfo>() + 4 * frame.locals.len())
                .cast::<PatchpointInfo>();
            info.write_unaligned(frame.header);
            for (index, &(offset, exposed)) in frame.locals.iter().enumerate() {
                info.add(1)
                    .cast::<i32>()
                    .add(index)
                    .write_unaligned(offset << 1 | i32::from(exposed));
            }
            self.info.set_patchpoint_info(info);
        }
    }
}
