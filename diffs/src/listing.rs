//! One side's listing: the code with names for what it refers to, then its other outputs, decoded.
//!
//! Labels have no names here. [`crate::patch`] gives them names that the two sides share, so that a
//! block added on one side does not change every later line.

use std::collections::BTreeSet;

use jit_codeinfo::{Arch, gc, unwind};
use jit_ee::output::{Compiled, OutputKind, Section, Variable};
use jit_ee::{FuncKind, Target, VarLocType, Version, eh_flag, il_offset};

use crate::findings::Note;
use crate::isa::{LABEL, NAME, Place, data_label};
use crate::machine::{Machine, place_of};
use crate::text::{hex, printable};

const INDENT: &str = "       ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    /// Defines the label of the first offset in `labels`.
    Label,
    Instruction,
    Other,
}

#[derive(Clone, Debug)]
pub struct Line {
    pub kind: LineKind,
    /// May hold [`LABEL`]s and one [`NAME`].
    pub text: String,
    /// The code offset that each [`LABEL`] stands for.
    pub labels: smallvec::SmallVec<[u32; 1]>,
    pub name: Option<String>,
    /// The index of the instruction that it shows, or that its label stands before.
    pub instruction: Option<usize>,
    /// What explains it. Two lines that differ only in this are the same.
    pub comment: String,
}

impl Line {
    fn new(kind: LineKind, text: String, labels: &[u32]) -> Line {
        Line {
            kind,
            text,
            labels: labels.into(),
            name: None,
            instruction: None,
            comment: String::new(),
        }
    }
}

/// Gives each label the comment on its block, and each instruction the one that `about` makes.
pub fn comment(lines: &mut [Line], notes: &[Note], about: impl Fn(&Note) -> Option<String>) {
    for line in lines {
        let Some(note) = line.instruction.and_then(|index| notes.get(index)) else {
            continue;
        };
        line.comment = match line.kind {
            LineKind::Label => note.block(),
            _ => printable(&about(note).unwrap_or_default()).into_owned(),
        };
    }
}

/// What a listing holds besides code, data and exception clauses.
#[derive(Clone, Copy)]
pub struct Contents<'a> {
    /// Which of the unwind, GC and debug tables.
    pub tables: &'a [OutputKind],
    /// Bytes and addresses, for a difference that decoding hides.
    pub raw: bool,
}

pub fn list(
    machine: &Machine,
    compiled: &Compiled,
    version: Version,
    contents: Contents,
) -> Vec<Line> {
    let mut writer = Writer {
        machine,
        compiled,
        raw: contents.raw,
        lines: Vec::with_capacity(machine.instructions.len() * 5 / 4),
    };
    writer.code();
    writer.data();
    writer.clauses();
    for table in contents.tables {
        match table {
            OutputKind::Unwind => writer.unwind(),
            OutputKind::Gc => writer.gc(version),
            OutputKind::Debug => writer.debug(version),
            OutputKind::Code | OutputKind::Data | OutputKind::Eh => {}
        }
    }
    writer.lines
}

struct Writer<'a> {
    machine: &'a Machine<'a>,
    compiled: &'a Compiled,
    raw: bool,
    lines: Vec<Line>,
}

impl Writer<'_> {
    fn arch(&self) -> Arch {
        match self.machine.outputs.target {
            Target::X64 => Arch::X64,
            Target::Arm64 => Arch::Arm64,
        }
    }

    fn other(&mut self, text: String, labels: &[u32]) {
        self.lines.push(Line::new(LineKind::Other, text, labels));
    }

    fn heading(&mut self, title: &str) {
        self.other(String::new(), &[]);
        self.other(format!("; {title}"), &[]);
    }

    fn entry(&mut self, text: impl AsRef<str>) {
        self.other(format!(";   {}", text.as_ref()), &[]);
    }

    /// Every offset that needs a label.
    fn labelled(&self) -> BTreeSet<u32> {
        let machine = self.machine;
        let outputs = self.machine.outputs;
        let places = machine
            .instructions
            .iter()
            .filter_map(|instruction| instruction.place);
        let places = places.chain(
            outputs
                .relocations_in(Section::Data)
                .map(|relocation| place_of(relocation.target)),
        );
        let mut offsets: BTreeSet<u32> = places
            .filter_map(|place| {
                if let Place::Code(offset) = place {
                    Some(offset)
                } else {
                    None
                }
            })
            .collect();
        offsets.extend(machine.tables.iter().flat_map(|table| &table.targets));
        offsets.extend(
            outputs
                .unwind
                .iter()
                .filter(|unwind| unwind.kind != FuncKind::ROOT)
                .map(|unwind| unwind.start),
        );
        offsets.extend(outputs.eh.iter().flat_map(|c| {
            [
                c.try_offset,
                c.try_length,
                c.handler_offset,
                c.handler_length,
            ]
        }));
        offsets
    }

    fn code(&mut self) {
        let machine = self.machine;
        let compiled = self.compiled;
        let raw = self.raw;
        let code = &machine.outputs.code;
        let labelled = self.labelled();
        let label = |offset| Line {
            instruction: machine.index_at(offset),
            ..Line::new(LineKind::Label, format!("{LABEL}:"), &[offset])
        };
        let names = |address| {
            let name = printable(compiled.symbol(address)?);
            Some(if raw {
                format!("{name} at {address:#x}")
            } else {
                name.into_owned()
            })
        };
        let mut index = 0;
        machine
            .isa
            .print(code, &machine.instructions, &names, &mut |text, name| {
                let instruction = &machine.instructions[index];
                index += 1;
                if labelled.contains(&instruction.offset) {
                    self.lines.push(label(instruction.offset));
                }
                let mut text = [INDENT, text].concat();
                if raw {
                    let end = machine
                        .instructions
                        .get(index)
                        .map_or(code.len(), |next| next.offset as usize);
                    text = format!("{text}  ; {}", hex(&code[instruction.offset as usize..end]));
                }
                let target = match instruction.place {
                    Some(Place::Code(to)) => Some(to),
                    _ => None,
                };
                self.lines.push(Line {
                    name,
                    instruction: Some(index - 1),
                    ..Line::new(LineKind::Instruction, text, target.as_slice())
                });
            });
        if labelled.contains(&(code.len() as u32)) {
            self.lines.push(label(code.len() as u32));
        }
        if raw {
            self.heading("Placement");
            self.entry(format!("alignment flags {:#x}", machine.outputs.alignment));
            for r in &machine.outputs.relocations {
                self.entry(format!(
                    "{:?} {:#06x}: {:?} to {:x?}{:+}",
                    r.section, r.offset, r.kind, r.target, r.addend
                ));
            }
            for probe in &machine.outputs.probes {
                self.entry(format!(
                    "probe {:?} x{} at IL {:#x}, other {:#x}",
                    probe.kind, probe.count, probe.il_offset, probe.other
                ));
            }
        }
    }

    fn data(&mut self) {
        let machine = self.machine;
        let data = &self.machine.outputs.data;
        if data.is_empty() {
            return;
        }
        self.other(String::new(), &[]);
        let items: BTreeSet<u32> = machine.data_items().chain([0]).collect();
        let relocations: Vec<_> = machine.outputs.relocations_in(Section::Data).collect();
        let mut offset = 0;
        while (offset as usize) < data.len() {
            let start = if items.contains(&offset) {
                format!("{:<6} ", data_label(offset))
            } else {
                INDENT.to_owned()
            };
            let case = machine.tables.iter().find_map(|table| {
                let index = offset.checked_sub(table.data_offset)? / 4;
                Some([*table.targets.get(index as usize)?, table.base])
            });
            if let Some(labels) = case {
                self.other(format!("{start}dd       {LABEL} - {LABEL}"), &labels);
                offset += 4;
            } else if let Some(relocation) = relocations
                .iter()
                .find(|relocation| relocation.offset == offset)
            {
                match place_of(relocation.target) {
                    Place::Code(to) => self.other(format!("{start}dq       {LABEL}"), &[to]),
                    Place::Data(to) => {
                        self.other(format!("{start}dq       {}", data_label(to)), &[])
                    }
                    Place::External(address) => {
                        let name = self
                            .compiled
                            .symbol(address)
                            .map_or(format!("{address:#x}"), |name| printable(name).into());
                        let text = format!("{start}dq       {NAME}");
                        self.lines.push(Line {
                            name: Some(name),
                            ..Line::new(LineKind::Other, text, &[])
                        });
                    }
                }
                offset += 8;
            } else {
                let next = items
                    .range(offset + 1..)
                    .next()
                    .copied()
                    .unwrap_or(u32::MAX);
                let bytes =
                    &data[offset as usize..data.len().min(next as usize).min(offset as usize + 8)];
                self.other(format!("{start}{}", constant(bytes)), &[]);
                offset += bytes.len() as u32;
            }
        }
        if self.raw {
            data.chunks(16).for_each(|bytes| self.entry(hex(bytes)));
        }
    }

    fn clauses(&mut self) {
        let clauses = &self.machine.outputs.eh;
        if !clauses.is_empty() {
            self.heading("Exception clauses");
        }
        for clause in clauses {
            let mut labels = vec![
                clause.try_offset,
                clause.try_length,
                clause.handler_offset,
                clause.handler_length,
            ];
            let kinds = eh_flag::FILTER | eh_flag::FINALLY | eh_flag::FAULT;
            let (kind, mut rest) = match clause.flags & kinds {
                eh_flag::FILTER => {
                    labels.push(clause.class_token_or_filter_offset);
                    ("filtered", format!(" by {LABEL}"))
                }
                eh_flag::FINALLY => ("finally", String::new()),
                eh_flag::FAULT => ("fault", String::new()),
                _ => (
                    "catch",
                    format!(" of token {:#010x}", clause.class_token_or_filter_offset),
                ),
            };
            if self.raw {
                rest += &format!(", {clause:x?}");
            } else if clause.flags & !kinds != 0 {
                rest += &format!(", flags {:#x}", clause.flags);
            }
            self.other(
                format!(";   try {LABEL}..{LABEL} {kind} {LABEL}..{LABEL}{rest}"),
                &labels,
            );
        }
    }

    /// A table's text; and its bytes, if they are wanted or it does not decode.
    fn decoded(&mut self, bytes: &[u8], lines: Result<Vec<String>, jit_codeinfo::DecodeError>) {
        let with_bytes = self.raw || lines.is_err();
        lines
            .unwrap_or_else(|error| vec![error.to_string()])
            .into_iter()
            .for_each(|line| self.entry(line));
        if with_bytes {
            self.bytes(bytes);
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        for line in bytes.chunks(16) {
            self.entry(format!("bytes {}", hex(line)));
        }
    }

    fn unwind(&mut self) {
        let outputs = self.machine.outputs;
        for info in &outputs.unwind {
            let kind = format!("{:?}", info.kind).to_lowercase();
            self.heading(&format!(
                "Unwind info of {:#06x}..{:#06x} ({kind})",
                info.start, info.end
            ));
            self.decoded(&info.bytes, unwind::lines(&info.bytes, self.arch()));
        }
        if !outputs.patchpoints.is_empty() {
            self.heading("Patchpoint info");
            for (index, word) in outputs.patchpoints.as_chunks().0.iter().enumerate() {
                self.entry(format!("{:#06x} {}", index * 4, i32::from_le_bytes(*word)));
            }
        }
    }

    fn gc(&mut self, version: Version) {
        let bytes = &self.machine.outputs.gc;
        let arch = self.arch();
        // Version 5 differs from 4 only on x86.
        let format = match version.interface().gc_info {
            Some(3) => Some(gc::Format::V3),
            Some(4 | 5) => Some(gc::Format::V4),
            _ => None,
        };
        self.heading("GC info");
        match format {
            Some(format) => {
                let info = gc::decode(bytes, arch, format);
                self.decoded(bytes, info.map(|info| info.lines(arch)));
            }
            None => self.bytes(bytes),
        }
    }

    fn debug(&mut self, version: Version) {
        let outputs = self.machine.outputs;
        self.heading("Debug info");
        for mapping in &outputs.boundaries {
            let il = match mapping.il_offset {
                il_offset::NO_MAPPING => "no IL".to_owned(),
                il_offset::PROLOG => "prolog".to_owned(),
                il_offset::EPILOG => "epilog".to_owned(),
                offset => format!("IL {offset:#06x}"),
            };
            self.entry(format!(
                "{:#06x} {il}, source {:#x}",
                mapping.native_offset, mapping.source
            ));
        }
        for variable in &outputs.variables {
            let home = home(variable, self.arch(), version);
            self.entry(format!(
                "{:#06x}..{:#06x} variable {} in {home}",
                variable.start, variable.end, variable.number
            ));
        }
        outputs
            .inline_tree
            .iter()
            .for_each(|node| self.entry(format!("{node:x?}")));
        outputs
            .rich_mappings
            .iter()
            .for_each(|mapping| self.entry(format!("{mapping:x?}")));
        for further in outputs.further.entries() {
            self.entry(jit_ee::record::Shown::key(further.key, &|_| None).to_string());
        }
    }
}

fn home(variable: &Variable, arch: Arch, version: Version) -> String {
    let [register, offset, _] = variable.location;
    let interface = version.interface();
    let name = interface.enumerator_name("ICorDebugInfo::RegNum", register.into());
    let name = name.and_then(|name| Some(name.strip_prefix("REGNUM_")?.to_lowercase()));
    let register = name.unwrap_or_else(|| arch.register_name(register as u8));
    match variable.location_type {
        VarLocType::REG => register,
        VarLocType::STK => format!("[{register}{offset:+}]"),
        other => format!("{other:?} {:?}", variable.location),
    }
}

/// Up to eight bytes of data, with their value as a floating-point number if that looks like one.
fn constant(bytes: &[u8]) -> String {
    let comment = |value: f64, text: String| {
        if (1e-9..1e12).contains(&value.abs()) {
            format!("  ; {text}")
        } else {
            String::new()
        }
    };
    if let Ok(bytes) = bytes.try_into() {
        let value = f64::from_le_bytes(bytes);
        format!(
            "dq       0x{:016X}{}",
            value.to_bits(),
            comment(value, value.to_string())
        )
    } else if let Ok(bytes) = bytes.try_into() {
        let value = f32::from_le_bytes(bytes);
        format!(
            "dd       0x{:08X}{}",
            value.to_bits(),
            comment(value.into(), value.to_string())
        )
    } else {
        format!("db       {}", hex(bytes))
    }
}
