//! The instruction tables, `x64.txt` and `arm64.txt`. A line is
//!
//! ```text
//! Name|OtherName  operands  form  lanes:mnemonic:encoding...
//! ```
//!
//! - The names are those of the framework's methods.
//! - Operands are `v` (a vector), `s` (a scalar) and `i` (an immediate). The capital one, or else
//!   the first, is the *key*, whose lane type chooses the entry.
//! - The form is `plain`, `commutes`, `swapped`, `twice` (the one operand is both inputs),
//!   `accumulate`, `outward`, or the flag that gives the result: `zero`, `carry` or `above`.
//! - Lanes are `b`, `h`, `w` and `q` for integers, after `-` if signed only and `+` if unsigned
//!   only; `s` and `d` for floats.
//! - The mnemonic is what a disassembler must make of the encoding, in the tests.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::shape::{Kind, Lane};
use crate::ir::{Form, Machine};
use crate::target::Arch;

#[derive(Clone, Copy)]
pub struct Row {
    pub operands: &'static str,
    pub form: &'static str,
    entries: &'static str,
}

type Table = FxHashMap<&'static str, Vec<Row>>;

fn parse(text: &'static str) -> Table {
    let mut table = Table::default();
    for line in text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let [names, operands, form, entries] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        for name in names.split('|') {
            table.entry(name).or_default().push(Row {
                operands,
                form,
                entries,
            });
        }
    }
    table
}

static X64: LazyLock<Table> = LazyLock::new(|| parse(include_str!("x64.txt")));
static ARM64: LazyLock<Table> = LazyLock::new(|| parse(include_str!("arm64.txt")));

pub fn rows(arch: Arch, name: &str) -> &'static [Row] {
    if arch == Arch::X64 { &X64 } else { &ARM64 }
        .get(name)
        .map_or(&[], Vec::as_slice)
}

/// What an encoding depends on.
#[derive(Clone, Copy)]
pub struct Use {
    pub lane: Lane,
    /// In bytes. x64: of the largest operand or result. arm64: of the key.
    pub size: u32,
    pub imm: Option<u8>,
}

impl Row {
    /// The key's position among all operands.
    pub fn key(&self) -> usize {
        self.operands.find(char::is_uppercase).unwrap_or(0)
    }

    /// The mnemonic and the encoding.
    fn entry(&self, lane: Lane) -> Option<(&'static str, &'static str)> {
        let (letters, other_sign) = match lane.kind {
            Kind::Float => (b"??sd", '?'),
            Kind::Signed => (b"bhwq", '+'),
            Kind::Unsigned => (b"bhwq", '-'),
        };
        let letter = char::from(letters[lane.size.ilog2() as usize]);
        let mut entries = self
            .entries
            .split(' ')
            .filter_map(|entry| entry.split_once(':'));
        entries
            .find(|(lanes, _)| lanes.contains(letter) && !lanes.starts_with(other_sign))?
            .1
            .split_once(':')
    }

    pub fn has(&self, lane: Lane) -> bool {
        self.entry(lane).is_some()
    }

    /// None if the instruction has no form for this use.
    pub fn encode(&self, arch: Arch, it: Use) -> Option<Machine> {
        let encoding = self.entry(it.lane)?.1;
        let (digits, marks) = encoding.split_at(
            encoding
                .find(|c| !matches!(c, '0'..='9' | 'A'..='F'))
                .unwrap_or(encoding.len()),
        );
        let form = match self.form {
            "accumulate" => Form::Accumulate,
            "outward" => Form::Outward,
            "zero" => Form::Test(4),
            "carry" => Form::Test(2),
            "above" => Form::Test(7),
            _ => Form::Plain,
        };
        match arch {
            Arch::X64 => {
                let commutes = if self.form == "commutes" {
                    Machine::COMMUTES
                } else {
                    0
                };
                x64(digits, marks, form, it).map(|machine| Machine {
                    code: machine.code | commutes,
                    ..machine
                })
            }
            Arch::Arm64 => {
                arm64(u32::from_str_radix(digits, 16).ok()?, marks, it).map(|code| Machine {
                    code,
                    form,
                    imm: None,
                })
            }
        }
    }
}

fn x64(digits: &str, marks: &str, form: Form, it: Use) -> Option<Machine> {
    let hex = |text: &str| u32::from_str_radix(text, 16).ok();
    let (prefix, rest) = digits.split_once("0F")?;
    let (escape, opcode) = rest.split_at(rest.len() - 2);
    let map = ["", "38", "3A"].iter().position(|&known| known == escape)? as u32 + 1;
    let number_after = |mark: char| {
        marks
            .split_once(mark)?
            .1
            .trim_end_matches('!')
            .parse::<u8>()
            .ok()
    };
    let flags = [
        ('w', Machine::WIDE),
        ('l', Machine::LEGACY),
        ('e', Machine::EVEX),
        ('!', Machine::REGISTERS_ONLY),
        ('$', Machine::READS_LANE),
    ];
    let mut code = hex(opcode)? | map << 8 | hex(prefix).unwrap_or(0) << 16;
    code |= flags
        .iter()
        .filter(|flag| marks.contains(flag.0))
        .map(|flag| flag.1)
        .sum::<u32>();
    if it.size == 32 && !marks.contains('x') {
        code |= Machine::LONG;
    }
    Some(Machine {
        code,
        form: number_after('/').map_or(form, Form::Extended),
        imm: it.imm.or(number_after('=')),
    })
}

fn arm64(word: u32, marks: &str, Use { lane, size, imm }: Use) -> Option<u32> {
    let scale = lane.size.ilog2();
    let bits = 8 * lane.size;
    let imm = u32::from(imm.unwrap_or(0));
    let field = |mark: char| match mark {
        // A vector of one 8-byte lane has instructions of its own.
        'q' => (size == 16 || lane.size < 8 || marks == "q").then_some(u32::from(size == 16) << 30),
        'z' if lane.kind == Kind::Float => Some((scale - 2) << 22),
        'z' => Some(scale << 22),
        'n' => Some((scale - 1) << 22),
        '<' => (imm < bits).then(|| (bits + imm) << 16),
        '>' => (1..=bits).contains(&imm).then(|| (2 * bits - imm) << 16),
        '}' => (1..=bits / 2).contains(&imm).then(|| (bits - imm) << 16),
        'e' => (imm * lane.size < size).then_some((imm * lane.size) << 11),
        '@' => (imm * lane.size < size).then_some((2 * imm + 1) << (16 + scale)),
        '.' => Some(1 << (16 + scale)),
        _ => panic!("an unknown mark in {marks}"),
    };
    marks
        .chars()
        .try_fold(word, |word, mark| Some(word | field(mark)?))
}

#[cfg(test)]
mod tests {
    use yaxpeax_arch::{Decoder, U8Reader};

    use super::*;

    /// Each entry's mnemonic and instruction, for each size of vector.
    fn entries(arch: Arch, sizes: [u32; 2]) -> Vec<(&'static str, Row, Vec<Machine>)> {
        let kinds = [Kind::Signed, Kind::Unsigned, Kind::Float];
        let lanes = kinds
            .into_iter()
            .flat_map(|kind| [1, 2, 4, 8].map(|size| Lane { kind, size }));
        let rows = if arch == Arch::X64 { &X64 } else { &ARM64 }
            .values()
            .flatten();
        let pairs = rows.flat_map(|&row| lanes.clone().map(move |lane| (row, lane)));
        let entry = |(row, lane): (Row, Lane)| {
            let imm = row.operands.contains('i').then_some(1);
            let machines = sizes
                .iter()
                .filter_map(|&size| row.encode(arch, Use { lane, size, imm }))
                .collect();
            Some((row.entry(lane)?.0, row, machines))
        };
        pairs.filter_map(entry).collect()
    }

    #[test]
    fn x64_entries_decode_to_their_mnemonics() {
        for (mnemonic, _, machines) in entries(Arch::X64, [16, 32]) {
            let decode = |machine: &Machine| {
                let [opcode, map, prefix, _] = machine.code.to_le_bytes();
                let has = |flag: u32| u8::from(machine.code & flag != 0);
                let pp = [0, 0x66, 0xF3, 0xF2]
                    .iter()
                    .position(|&known| known == prefix)
                    .unwrap() as u8;
                let mut bytes = vec![
                    0xC4,
                    0xE0 | map,
                    has(Machine::WIDE) << 7 | 0x78 | has(Machine::LONG) << 2 | pp,
                ];
                if has(Machine::EVEX) == 1 {
                    bytes = vec![
                        0x62,
                        0xF0 | map,
                        has(Machine::WIDE) << 7 | 0x7C | pp,
                        has(Machine::LONG) << 5 | 8,
                    ];
                }
                if has(Machine::LEGACY) == 1 {
                    bytes = [
                        prefix,
                        0x40 | has(Machine::WIDE) << 3,
                        0x0F,
                        [0, 0, 0x38][usize::from(map)],
                    ]
                    .into();
                    bytes.retain(|&byte| byte != 0);
                }
                bytes.extend([
                    opcode,
                    0xC1 | if let Form::Extended(field) = machine.form {
                        field << 3
                    } else {
                        0
                    },
                    0,
                ]);
                format!(
                    "{:?}",
                    iced_x86::Decoder::new(64, &bytes, 0).decode().mnemonic()
                )
                .to_lowercase()
            };
            let names: Vec<String> = machines.iter().map(decode).collect();
            assert!(
                names
                    .iter()
                    .any(|name| name.trim_start_matches('v') == mnemonic),
                "{mnemonic} is {names:?}"
            );
        }
    }

    #[test]
    fn arm64_entries_decode_to_their_mnemonics() {
        for (mnemonic, row, machines) in entries(Arch::Arm64, [8, 16]) {
            let inputs =
                row.operands.replace('i', "").len() - usize::from(row.form == "accumulate");
            let decode = |machine: &Machine| {
                let word = machine.code | 1 << 5 | if inputs > 1 { 2 << 16 } else { 0 };
                let inst = yaxpeax_arm::armv8::a64::InstDecoder::default()
                    .decode(&mut U8Reader::new(&word.to_le_bytes()));
                inst.map(|inst| inst.opcode.to_string()).unwrap_or_default()
            };
            let names: Vec<String> = machines.iter().map(decode).collect();
            assert!(
                names
                    .iter()
                    .any(|name| name == mnemonic || name == "not" && mnemonic == "mvn"),
                "{mnemonic} is {names:?}"
            );
        }
    }
}
