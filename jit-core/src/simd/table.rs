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
//!   `accumulate`, `outward`, the flag that gives the result (`zero`, `carry` or `above`), or a
//!   [`Masking`]: `blend`, `expand`, `compress`, `load` or `store`.
//! - Lanes are `b`, `h`, `w` and `q` for integers, after `-` if signed only and `+` if unsigned
//!   only; `s` and `d` for floats.
//! - The mnemonic is what a disassembler must make of the encoding, in the tests.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::shape::{Kind, Lane};
use crate::ir::{Binary, Form, Machine, Masking, Meaning};
use crate::target::{Arch, Target};
use crate::types::MemTy;

#[derive(Clone, Copy)]
pub struct Row {
    /// The first of its names.
    name: &'static str,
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
                name: names.split('|').next().unwrap_or(name),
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

    /// The mnemonics and encodings for the lane type, in the order of preference.
    fn entries(&self, lane: Lane) -> impl Iterator<Item = (&'static str, &'static str)> {
        let (letters, other_sign) = match lane.kind {
            Kind::Float => (b"??sd", '?'),
            Kind::Signed => (b"bhwq", '+'),
            Kind::Unsigned => (b"bhwq", '-'),
        };
        let letter = char::from(letters[lane.size.ilog2() as usize]);
        let entries = self
            .entries
            .split(' ')
            .filter_map(|entry| entry.split_once(':'));
        entries
            .filter(move |(lanes, _)| lanes.contains(letter) && !lanes.starts_with(other_sign))
            .filter_map(|(_, entry)| entry.split_once(':'))
    }

    pub fn has(&self, lane: Lane) -> bool {
        self.entries(lane).next().is_some()
    }

    /// None if the target has no form of the instruction for this use.
    pub fn encode(&self, target: Target, it: Use) -> Option<Machine> {
        self.entries(it.lane)
            .find_map(|(_, encoding)| self.encode_entry(encoding, target, it))
    }

    fn encode_entry(&self, encoding: &str, target: Target, it: Use) -> Option<Machine> {
        let is_mark = |c| !matches!(c, '0'..='9' | 'A'..='F');
        let (digits, marks) = encoding.split_at(encoding.find(is_mark).unwrap_or(encoding.len()));
        let masked = |masking| Form::Masked(masking, it.lane.size as u8);
        let form = match self.form {
            "accumulate" => Form::Accumulate,
            "outward" => Form::Outward,
            "zero" => Form::Test(4),
            "carry" => Form::Test(2),
            "above" => Form::Test(7),
            "blend" => masked(Masking::Blend),
            "expand" => masked(Masking::Inward),
            "compress" => masked(Masking::Outward),
            "load" => masked(Masking::Load),
            "store" => masked(Masking::Store),
            _ => Form::Plain,
        };
        let machine = match target.arch {
            Arch::X64 => self
                .x64(digits, marks, form, it)
                .filter(|it| target.avx512 || !it.has(Machine::EVEX))?,
            Arch::Arm64 => Machine::new(
                arm64(u32::from_str_radix(digits, 16).ok()?, marks, it)?,
                form,
            ),
        };
        let meaning = if it.imm.is_none() {
            self.meaning(it.lane)
        } else {
            Meaning::Unknown
        };
        Some(Machine { meaning, ..machine })
    }

    fn meaning(&self, lane: Lane) -> Meaning {
        match self.name {
            "Add" => Meaning::Lanewise(Binary::Add, lane.mem()),
            "Subtract" => Meaning::Lanewise(Binary::Sub, lane.mem()),
            "Multiply" if lane.is_float() => Meaning::Lanewise(Binary::Mul, lane.mem()),
            "Divide" => Meaning::Lanewise(Binary::FloatDiv, lane.mem()),
            "And" => Meaning::Lanewise(Binary::And, MemTy::I64),
            "Or" => Meaning::Lanewise(Binary::Or, MemTy::I64),
            "Xor" => Meaning::Lanewise(Binary::Xor, MemTy::I64),
            "CompareEqual" => Meaning::Equal(lane.mem()),
            "MoveMask" => Meaning::TopBits(lane.size as u8),
            "TestZ" if !lane.is_float() => Meaning::Disjoint,
            _ => Meaning::Unknown,
        }
    }

    fn x64(&self, digits: &str, marks: &str, form: Form, it: Use) -> Option<Machine> {
        let has = |mark: char| marks.contains(mark);
        if has(if it.size == 64 { 'v' } else { 'z' }) {
            return None;
        }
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
        if it
            .imm
            .zip(number_after('<'))
            .is_some_and(|(imm, limit)| imm >= limit)
        {
            return None;
        }
        let rounds = it.imm.is_some() && !self.operands.contains('i');
        let is_native = has('e') || has('z');
        let is_promoted = !is_native && (it.size == 64 || rounds);
        let flags = [
            (
                has('w') || is_promoted && it.lane.size == 8 && !has('n'),
                Machine::WIDE,
            ),
            (has('l'), Machine::LEGACY),
            (is_native || is_promoted, Machine::EVEX),
            (has('!') || rounds, Machine::REGISTERS_ONLY),
            (has('$'), Machine::READS_LANE),
            (it.size == 32 && !has('x'), Machine::LONG),
            (it.size == 64, Machine::LONGEST),
            (rounds, Machine::ROUNDS),
            (self.form == "commutes", Machine::COMMUTES),
        ];
        let flags: u32 = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum();
        let form = match number_after('/') {
            Some(extension) => Form::Extended(extension),
            None if has('k') => Form::MaskToLanes(it.lane.size as u8),
            None if has('m') => Form::MaskToBits,
            None => form,
        };
        Some(Machine {
            imm: it.imm.or(number_after('=')),
            ..Machine::new(
                hex(opcode)? | map << 8 | hex(prefix).unwrap_or(0) << 16 | flags,
                form,
            )
        })
    }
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
#[path = "table_tests.rs"]
mod tests;
