//! Code from two processes, made comparable.
//!
//! Two runs put everything at other addresses, and two builds give tokens and generated names other
//! numbers. So each address and token in the outputs is replaced by a hash of its name, and numbers
//! are dropped from generated names.

use crate::isa::arm64;
use iced_x86::{Code, Decoder, DecoderOptions, FlowControl, Instruction, OpKind, Register};
use jit_ee::output::{Compiled, Outputs, RelocTarget, Section, Symbol};
use jit_ee::record::looks_like_address;
use jit_ee::{Os, Target, eh_flag};
use std::collections::BTreeMap;
use xxhash_rust::xxh3::xxh3_64;

/// How far into a static or a frozen object a JIT's folded address is taken to reach.
const MAX_DISPLACEMENT: u64 = 1024;
/// The beginnings of the names of data.
const DATA_ROLES: [&str; 6] = [
    "static",
    "value of ",
    "initialised ",
    "typeof ",
    "counters",
    "\"",
];
/// Different in every process, and not always large.
const GS_COOKIE: &str = "GS cookie";
const STRING_TOKEN: u64 = 0x7000_0000;

/// A name without the numbers that compilers put in the names they generate, as in `<Main>b__3_0`,
/// `<>c__DisplayClass5_0`, `<Run>g__Local|2_1` or F#'s `loop@42-1`.
pub fn unnumbered(name: &str) -> String {
    let mut kept = String::with_capacity(name.len());
    let mut is_generated = false;
    let mut in_number = false;
    for c in name.chars() {
        let starts_number = is_generated
            && ["__", "|", "@", "DisplayClass", "AnonymousType"]
                .iter()
                .any(|s| kept.ends_with(s));
        in_number = c.is_ascii_digit() && (in_number || starts_number)
            || in_number && matches!(c, '_' | '-');
        is_generated =
            matches!(c, '>' | '@') || is_generated && !matches!(c, ':' | '+' | ',' | '[' | '(');
        if !in_number {
            kept.push(c);
        }
    }
    kept
}

struct Renamer<'a> {
    original: &'a Compiled,
    names: BTreeMap<u64, String>,
}

impl Renamer<'_> {
    fn name(&self, address: u64) -> String {
        let symbols = &self.original.symbols;
        let below = symbols[..symbols.partition_point(|symbol| symbol.address <= address)].last();
        match below.map(|symbol| (&symbol.name, address - symbol.address)) {
            Some((name, 0)) => name.clone(),
            Some((name, offset @ ..MAX_DISPLACEMENT))
                if DATA_ROLES.iter().any(|role| name.starts_with(role)) =>
            {
                format!("{name}+{offset}")
            }
            _ => "an address".to_owned(),
        }
    }

    /// A stand-in that depends only on the name, and fits `bytes`.
    fn stand_in(&mut self, name: String, bytes: usize) -> u64 {
        let name = if name.starts_with('"') {
            name
        } else {
            unnumbered(&name)
        };
        let stand_in = xxh3_64(name.as_bytes()) >> (66 - 8 * bytes) | 1 << (8 * bytes - 2);
        self.names.insert(stand_in, name);
        stand_in
    }

    /// The helper that the next call goes to, if that comes within the few instructions that set up
    /// its arguments.
    fn next_helper(&self, following: &[Instruction]) -> Option<&str> {
        let call = following
            .iter()
            .take(5)
            .find(|instruction| instruction.flow_control() != FlowControl::Next)?;
        let mut relocations = self.original.outputs.relocations_in(Section::Code);
        match relocations
            .find(|relocation| (call.ip32()..call.next_ip32()).contains(&relocation.offset))?
            .target
        {
            RelocTarget::External(address) => {
                self.original.symbol(address)?.strip_prefix("CORINFO_HELP_")
            }
            _ => None,
        }
    }

    /// The name of the constant that ends the first instruction, and the constant's size, if it is
    /// not a plain number.
    fn constant(&self, instructions: &[Instruction]) -> Option<(String, usize)> {
        let (instruction, following) = instructions.split_first()?;
        let has_dword = instruction
            .op_kinds()
            .any(|kind| matches!(kind, OpKind::Immediate32 | OpKind::Immediate32to64));
        if has_dword && self.original.symbol(instruction.immediate32().into()) == Some(GS_COOKIE) {
            return Some((GS_COOKIE.to_owned(), 4));
        }
        let is_absolute =
            instruction.memory_displ_size() == 8 && instruction.memory_base() == Register::None;
        let value = match instruction.code() {
            Code::Mov_r64_imm64 => instruction.immediate64(),
            Code::Mov_r32_imm32 if self.is_low_address(instruction.immediate32()) => {
                return Some((self.name(instruction.immediate32().into()), 4));
            }
            Code::Mov_r32_imm32 => {
                let arguments = match self.original.os {
                    Os::Linux => [Register::EDI, Register::ESI],
                    Os::Windows => [Register::ECX, Register::EDX],
                };
                let argument = arguments
                    .iter()
                    .position(|&it| it == instruction.op0_register())?;
                return match (argument, self.next_helper(following)?) {
                    (0, "STRCNS") => Some((
                        self.name(STRING_TOKEN | u64::from(instruction.immediate32())),
                        4,
                    )),
                    // .NET 8 finds a class's statics by its row in the metadata.
                    (1, helper) if helper.contains("SHARED") => {
                        Some(("a class's row".to_owned(), 4))
                    }
                    _ => None,
                };
            }
            _ if is_absolute && instruction.memory_index() == Register::None => {
                instruction.memory_displacement64()
            }
            _ => return None,
        };
        self.is_address(value).then(|| (self.name(value), 8))
    }

    fn is_address(&self, value: u64) -> bool {
        let is_named = value > u32::MAX.into() && self.original.symbol(value).is_some();
        looks_like_address(value) || is_named
    }

    /// On Windows the runtime's data can lie below 4 GB. Tokens have names too, and are all lower.
    fn is_low_address(&self, value: u32) -> bool {
        let value = u64::from(value);
        value >> 24 > STRING_TOKEN >> 24 && self.original.symbol(value).is_some()
    }

    fn rename_arm64_constants(&mut self, code: &mut [u8]) {
        /// A string's token is loaded, then its module, then the helper that makes the string.
        const TOKEN_TO_HELPER: usize = 4;
        for constant in arm64::wide_constants(code) {
            if !self.is_address(constant.value) {
                continue;
            }
            let name = self.name(constant.value);
            let token = constant
                .index
                .checked_sub(TOKEN_TO_HELPER)
                .filter(|_| name.ends_with("CORINFO_HELP_STRCNS"));
            if let Some((index, row)) =
                token.and_then(|it| Some((it, arm64::first_argument(code, it)?)))
            {
                let text = self.name(STRING_TOKEN | u64::from(row));
                arm64::set_first_argument(code, index, self.stand_in(text, 2) as u16);
            }
            constant.replace(code, self.stand_in(name, 2 * constant.instructions.min(4)));
        }
    }
}

fn decode(outputs: &Outputs) -> Vec<Instruction> {
    let code = if outputs.target == Target::X64 {
        outputs.code.as_slice()
    } else {
        &[]
    };
    Decoder::new(64, code, DecoderOptions::NONE)
        .into_iter()
        .collect()
}

/// The same outputs, with nothing left that belongs to one run or one build. `compiled` must have
/// its symbols.
pub fn portable(compiled: &Compiled) -> Compiled {
    let mut renamer = Renamer {
        original: compiled,
        names: BTreeMap::new(),
    };
    let mut outputs = compiled.outputs.clone();
    let instructions = decode(&outputs);
    for (index, instruction) in instructions.iter().enumerate() {
        if let Some((name, size)) = renamer.constant(&instructions[index..]) {
            let end = instruction.next_ip() as usize;
            outputs.code[end - size..end]
                .copy_from_slice(&renamer.stand_in(name, size).to_le_bytes()[..size]);
        }
    }
    if outputs.target == Target::Arm64 {
        renamer.rename_arm64_constants(&mut outputs.code);
    }
    for relocation in &mut outputs.relocations {
        if let RelocTarget::External(address) = &mut relocation.target {
            *address = renamer.stand_in(renamer.name(*address), 8);
        }
    }
    for clause in outputs
        .eh
        .iter_mut()
        .filter(|c| c.flags & (eh_flag::FILTER | eh_flag::FINALLY | eh_flag::FAULT) == 0)
    {
        let token = &mut clause.class_token_or_filter_offset;
        *token = renamer.stand_in(renamer.name((*token).into()), 4) as u32;
    }
    outputs
        .inline_tree
        .iter_mut()
        .for_each(|node| node.method.0 = renamer.stand_in(renamer.name(node.method.0), 8));
    let mut inlining = compiled.inlining.clone();
    for decision in inlining.iter_mut().filter(|it| !it.inlinee.is_null()) {
        decision.inlinee.0 = renamer.stand_in(renamer.name(decision.inlinee.0), 8);
    }
    let symbols = renamer
        .names
        .into_iter()
        .map(|(address, name)| Symbol { address, name })
        .collect();
    Compiled {
        outputs,
        symbols,
        os: compiled.os,
        inlining,
        ..Compiled::default()
    }
}

/// Whether two pieces of code differ at most in the values of their constants.
pub fn same_but_for_constants(a: &Outputs, b: &Outputs) -> bool {
    let shape = |instruction: Instruction| {
        let is_register = |&operand: &u32| instruction.op_kind(operand) == OpKind::Register;
        let registers: Vec<_> = (0..instruction.op_count())
            .filter(is_register)
            .map(|i| instruction.op_register(i))
            .collect();
        (
            instruction.mnemonic(),
            registers,
            instruction.memory_base(),
            instruction.memory_index(),
        )
    };
    let shapes = |outputs| {
        decode(outputs)
            .into_iter()
            .map(shape)
            .filter(|shape| shape.0 != iced_x86::Mnemonic::Nop)
    };
    a.relocations
        .iter()
        .map(|r| r.target)
        .eq(b.relocations.iter().map(|r| r.target))
        && match (a.target, b.target) {
            (Target::X64, Target::X64) => shapes(a).eq(shapes(b)),
            (Target::Arm64, Target::Arm64) => arm64::shape(&a.code).eq(arm64::shape(&b.code)),
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use super::unnumbered;

    #[test]
    fn only_generated_numbers_are_dropped() {
        for (name, expected) in [
            (
                "App+<>c__DisplayClass12_0:<Main2>b__1(int)",
                "App+<>c__DisplayClass:<Main2>b__(int)",
            ),
            ("App:<Run>g__Step3|2_10", "App:<Run>g__Step3|"),
            (
                "App+<Load>d__7`1[Vector3]:MoveNext",
                "App+<Load>d__`1[Vector3]:MoveNext",
            ),
            ("static App+<>c:<>9__4_0", "static App+<>c:<>9__"),
            ("Program+loop@42-1:Invoke", "Program+loop@:Invoke"),
            ("Sha256:Round__2(Int128)", "Sha256:Round__2(Int128)"),
        ] {
            assert_eq!(unnumbered(name), expected);
        }
    }
}
