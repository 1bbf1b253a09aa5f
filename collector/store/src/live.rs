//! The stored form of the live JIT's outputs: a record with one entry per kind of output.
//!
//! Offsets are stored as distances from the one before, which is what makes them compress.

use jit_ee::output::*;
use jit_ee::record::{Kind, Put, Reader, Record, Token};
use jit_ee::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveOutputs(pub(crate) Record);

const CODE: u8 = 224;
const DATA: u8 = 225;
const RELOCATIONS: u8 = 226;
const UNWIND: u8 = 227;
const EH: u8 = 228;
const GC: u8 = 229;
const BOUNDARIES: u8 = 230;
const VARIABLES: u8 = 231;
const INLINE_TREE: u8 = 232;
const RICH_MAPPINGS: u8 = 233;
const PATCHPOINTS: u8 = 234;
const PROBES: u8 = 235;
const ALIGNMENT: u8 = 236;
/// One entry for each of [`Outputs::further`]: the tag of its key, and the rest.
const FURTHER: u8 = 237;

/// The previous value of a column.
#[derive(Default)]
struct Previous(u32);

impl Previous {
    fn put(&mut self, out: &mut Vec<u8>, value: u32) {
        out.put_signed(
            value
                .wrapping_sub(std::mem::replace(&mut self.0, value))
                .cast_signed()
                .into(),
        );
    }

    fn read(&mut self, reader: &mut Reader) -> u32 {
        self.0 = self.0.wrapping_add(reader.signed() as u32);
        self.0
    }

    /// IL offsets are interspersed with three negative markers, which must not disturb the column.
    fn put_il(&mut self, out: &mut Vec<u8>, value: u32) {
        if value >= il_offset::EPILOG {
            return out.put_number((!value).into());
        }
        let distance = value
            .wrapping_sub(std::mem::replace(&mut self.0, value))
            .cast_signed();
        out.put_number(3 + u64::from(((distance << 1) ^ (distance >> 31)).cast_unsigned()));
    }

    fn read_il(&mut self, reader: &mut Reader) -> u32 {
        let word = reader.word();
        let Some(zigzag) = word.checked_sub(3).map(|zigzag| zigzag as u32) else {
            return !(word as u32);
        };
        self.0 = self
            .0
            .wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg());
        self.0
    }
}

fn put_all(out: &mut Vec<u8>, numbers: &[u32]) {
    numbers
        .iter()
        .for_each(|&number| out.put_number(number.into()));
}

fn read_all<const N: usize>(reader: &mut Reader) -> [u32; N] {
    std::array::from_fn(|_| reader.word() as u32)
}

fn read_list<'a, T>(reader: &mut Reader<'a>, mut read: impl FnMut(&mut Reader<'a>) -> T) -> Vec<T> {
    std::iter::from_fn(|| (!reader.rest().is_empty()).then(|| read(reader))).collect()
}

impl LiveOutputs {
    pub fn new(outputs: &Outputs) -> LiveOutputs {
        let mut record = Record(Vec::with_capacity(3 * outputs.code.len() + 128));
        let mut buffer = Vec::new();
        let mut entry = |tag: u8, write: &mut dyn FnMut(&mut Vec<u8>, &mut [Previous; 2])| {
            buffer.clear();
            write(&mut buffer, &mut Default::default());
            if !buffer.is_empty() {
                record.push(&[tag], &buffer);
            }
        };
        for (tag, bytes) in [
            (CODE, &outputs.code),
            (DATA, &outputs.data),
            (GC, &outputs.gc),
            (PATCHPOINTS, &outputs.patchpoints),
        ] {
            if !bytes.is_empty() {
                entry(tag, &mut |out, _| out.put_bytes(bytes));
            }
        }
        entry(ALIGNMENT, &mut |out, _| {
            put_all(out, &[outputs.alignment, outputs.target.machine()])
        });
        entry(RELOCATIONS, &mut |out, [offsets, _]| {
            for relocation in &outputs.relocations {
                offsets.put(out, relocation.offset);
                out.put_number(
                    u64::from(relocation.kind.0) << 1
                        | u64::from(relocation.section == Section::Data),
                );
                out.put_signed(relocation.addend.into());
                match relocation.target {
                    RelocTarget::External(0) => out.put_number(0),
                    RelocTarget::External(address) => out.put_handle(Kind::Address, address),
                    RelocTarget::Code(at) => out.put_number(2 * u64::from(at) + 1),
                    RelocTarget::Data(at) => out.put_number(2 * u64::from(at) + 2),
                }
            }
        });
        entry(UNWIND, &mut |out, _| {
            for unwind in &outputs.unwind {
                put_all(
                    out,
                    &[
                        unwind.kind.0,
                        unwind.start,
                        (outputs.code.len() as u32).wrapping_sub(unwind.end),
                    ],
                );
                out.put_bytes(&unwind.bytes);
            }
        });
        entry(EH, &mut |out, _| {
            for c in &outputs.eh {
                put_all(
                    out,
                    &[
                        c.flags,
                        c.try_offset,
                        c.try_length,
                        c.handler_offset,
                        c.handler_length,
                        c.class_token_or_filter_offset,
                    ],
                );
            }
        });
        entry(BOUNDARIES, &mut |out, [native, il]| {
            for boundary in &outputs.boundaries {
                native.put(out, boundary.native_offset);
                il.put_il(out, boundary.il_offset);
                out.put_number(boundary.source.into());
            }
        });
        entry(VARIABLES, &mut |out, [ends, numbers]| {
            for variable in &outputs.variables {
                numbers.put(out, variable.number as u32);
                ends.put(out, variable.start);
                ends.put(out, variable.end);
                out.put_number(variable.location_type.0.into());
                variable
                    .location
                    .iter()
                    .for_each(|&word| out.put_signed(word.into()));
            }
        });
        entry(INLINE_TREE, &mut |out, _| {
            for node in &outputs.inline_tree {
                out.put_handle(Kind::Method, node.method.0);
                put_all(out, &[node.il_offset, node.child, node.sibling]);
            }
        });
        entry(RICH_MAPPINGS, &mut |out, _| {
            outputs
                .rich_mappings
                .iter()
                .for_each(|m| put_all(out, &[m.native_offset, m.inlinee, m.il_offset, m.source]));
        });
        entry(PROBES, &mut |out, [offsets, _]| {
            for probe in &outputs.probes {
                offsets.put(out, probe.il_offset as u32);
                put_all(out, &[probe.kind.0, probe.count as u32, probe.other as u32]);
            }
        });
        for further in outputs.further.entries() {
            entry(FURTHER, &mut |out, _| {
                out.put_number(further.tag().into());
                out.extend(&further.key[1..]);
            });
        }
        LiveOutputs(record)
    }

    pub fn outputs(&self) -> Outputs {
        let mut outputs = Outputs::default();
        for entry in self.0.entries() {
            let reader = &mut Reader::new(entry.answer);
            let [first, second] = &mut <[Previous; 2]>::default();
            match entry.tag() {
                CODE => outputs.code = reader.bytes().to_vec(),
                DATA => outputs.data = reader.bytes().to_vec(),
                GC => outputs.gc = reader.bytes().to_vec(),
                PATCHPOINTS => outputs.patchpoints = reader.bytes().to_vec(),
                ALIGNMENT => {
                    outputs.alignment = reader.word() as u32;
                    outputs.target = Target::from_machine(reader.word() as u32).unwrap_or_default();
                }
                RELOCATIONS => {
                    outputs.relocations = read_list(reader, |reader| read_relocation(reader, first))
                }
                UNWIND => {
                    outputs.unwind = read_list(reader, |reader| {
                        let [kind, start, rest] = read_all(reader);
                        let end = (outputs.code.len() as u32).wrapping_sub(rest);
                        Unwind {
                            kind: FuncKind(kind),
                            start,
                            end,
                            bytes: reader.bytes().to_vec(),
                        }
                    });
                }
                EH => {
                    outputs.eh = read_list(reader, |reader| {
                        let [
                            flags,
                            try_offset,
                            try_length,
                            handler_offset,
                            handler_length,
                            last,
                        ] = read_all(reader);
                        EhClause {
                            flags,
                            try_offset,
                            try_length,
                            handler_offset,
                            handler_length,
                            class_token_or_filter_offset: last,
                        }
                    });
                }
                BOUNDARIES => {
                    outputs.boundaries = read_list(reader, |reader| OffsetMapping {
                        native_offset: first.read(reader),
                        il_offset: second.read_il(reader),
                        source: reader.word() as u32,
                    });
                }
                VARIABLES => {
                    outputs.variables = read_list(reader, |reader| Variable {
                        number: second.read(reader) as i32,
                        start: first.read(reader),
                        end: first.read(reader),
                        location_type: VarLocType(reader.word() as u32),
                        location: std::array::from_fn(|_| reader.signed() as i32),
                    });
                }
                INLINE_TREE => {
                    outputs.inline_tree = read_list(reader, |reader| {
                        let (method, [il_offset, child, sibling]) =
                            (MethodHandle(reader.word()), read_all(reader));
                        InlineTreeNode {
                            method,
                            il_offset,
                            child,
                            sibling,
                        }
                    });
                }
                RICH_MAPPINGS => {
                    outputs.rich_mappings = read_list(reader, |reader| {
                        let [native_offset, inlinee, il_offset, source] = read_all(reader);
                        RichOffsetMapping {
                            native_offset,
                            inlinee,
                            il_offset,
                            source,
                        }
                    });
                }
                FURTHER => {
                    let key = [&[reader.word() as u8], reader.rest()].concat();
                    outputs.further.push(&key, &[]);
                }
                PROBES => {
                    outputs.probes = read_list(reader, |reader| {
                        let (il_offset, [kind, count, other]) =
                            (first.read(reader) as i32, read_all(reader));
                        Probe {
                            kind: PgoKind(kind),
                            il_offset,
                            count: count as i32,
                            other: other as i32,
                        }
                    });
                }
                _ => {}
            }
        }
        outputs
    }
}

fn read_relocation(reader: &mut Reader, offsets: &mut Previous) -> Relocation {
    let offset = offsets.read(reader);
    let kind = reader.word();
    let addend = reader.signed() as i32;
    let target = match reader.next() {
        Some(Token::Handle(_, address)) => RelocTarget::External(address),
        Some(Token::Number(number)) if number & 1 == 1 => RelocTarget::Code((number / 2) as u32),
        Some(Token::Number(number @ 2..)) => RelocTarget::Data((number / 2 - 1) as u32),
        _ => RelocTarget::External(0),
    };
    let section = if kind & 1 == 0 {
        Section::Code
    } else {
        Section::Data
    };
    Relocation {
        section,
        offset,
        kind: RelocKind((kind >> 1) as u16),
        addend,
        target,
    }
}
