//! arm64's loads and stores of a tuple of vectors, which may interleave their lanes. Those
//! instructions need consecutive registers, so lookups in tables stand in for them.

use smallvec::SmallVec;

use super::expander::{DONE, Expander, Expansion, KEPT, gives};
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::frontend::vector_types::lane_of_number;
use crate::ir::{InstBuilder, Location, Value};
use crate::simd::{Lane, Shape};
use crate::stop::Result;
use crate::types::MemTy;
use crate::vm::{Layout, MethodName, Type};

const TABLE_SIZE: u32 = 16;
/// An index that leaves a lane as it is.
const NO_LOOKUP: i64 = 0xFF;

/// The sizes are in bytes.
#[derive(Clone, Copy)]
struct Tuple {
    vectors: u32,
    vector_size: u32,
    lane_size: u32,
}

impl Tuple {
    /// Where in memory this byte of the tuple is, when each vector gives one lane in turn.
    fn in_memory(self, byte: u32) -> u32 {
        let vector = byte / self.vector_size;
        let lane = byte % self.vector_size / self.lane_size;
        (lane * self.vectors + vector) * self.lane_size + byte % self.lane_size
    }

    /// The inverse of that.
    fn in_tuple(self, byte: u32) -> u32 {
        let element = byte / self.lane_size;
        let vector = element % self.vectors;
        vector * self.vector_size + element / self.vectors * self.lane_size + byte % self.lane_size
    }
}

pub fn expand(expander: &mut Expander, site: &Site, name: &MethodName) -> Result<Expansion> {
    if !expander.constants().is_supported(name) {
        return KEPT;
    }
    let interleaves = name.method.ends_with("AndUnzip") || name.method.ends_with("AndZip");
    let is_load = ["Load2x", "Load3x", "Load4x"]
        .iter()
        .any(|start| name.method.starts_with(start));
    match (name.method, &site.args[..], &site.signature.result) {
        (_, [pointer], Type::Struct(layout)) if is_load => {
            let Some(tuple) = expander.tuple(site, layout) else {
                return KEPT;
            };
            let result = expander.code.temporary(layout);
            let source = |byte| {
                if interleaves {
                    tuple.in_memory(byte)
                } else {
                    byte
                }
            };
            expander.rearrange(result.at(), Location::at(pointer.value()?), tuple, source);
            gives(Operand::Struct(result))
        }
        ("Store" | "StoreVectorAndZip", [pointer, Operand::Struct(value)], _) => {
            let Some(tuple) = expander.tuple(site, &value.layout) else {
                return KEPT;
            };
            let from = expander.code.settled(value).at();
            let source = |byte| {
                if interleaves {
                    tuple.in_tuple(byte)
                } else {
                    byte
                }
            };
            expander.rearrange(Location::at(pointer.value()?), from, tuple, source);
            DONE
        }
        _ => KEPT,
    }
}

impl Expander<'_, '_> {
    /// The method's first parameter points to lanes.
    fn tuple(&self, site: &Site, layout: &Layout) -> Option<Tuple> {
        let runtime = self.code.runtime();
        let vectors: u32 = runtime
            .class_name(layout.class)
            .1
            .strip_prefix("ValueTuple`")?
            .parse()
            .ok()?;
        let pointer = runtime.param_class(&site.sig, &site.signature.params[0]);
        Some(Tuple {
            vectors,
            vector_size: layout.size / vectors,
            lane_size: lane_of_number(runtime, runtime.child_type(pointer).0)?.size,
        })
    }

    /// Gives each byte at `to` the byte at `from` that `source` names. All is read first.
    fn rearrange(
        &mut self,
        to: Location,
        from: Location,
        tuple: Tuple,
        source: impl Fn(u32) -> u32,
    ) {
        let size = tuple.vectors * tuple.vector_size;
        let tables: SmallVec<[(u32, Value); 4]> = MemTy::covering(size, TABLE_SIZE)
            .map(|(offset, ty)| (offset, self.code.load(from.plus(offset), ty)))
            .collect();
        let mut bytes = self.vectors(Shape {
            size: TABLE_SIZE,
            lane: Lane::BYTE,
        });
        for &(start, unchanged) in &tables {
            let mut result = unchanged;
            let stays = (start..start + TABLE_SIZE).all(|byte| source(byte) == byte);
            for &(offset, table) in tables.iter().filter(|_| !stays) {
                let index = |lane: u32| {
                    source(start + lane)
                        .checked_sub(offset)
                        .map_or(NO_LOOKUP, i64::from)
                };
                let indices = bytes.constant(index);
                let found = bytes.op("VectorTableLookupExtension", &[result, table, indices]);
                result = found.expect("the table has it");
            }
            bytes.builder.store(to.plus(start), MemTy::V128, result);
        }
    }
}
