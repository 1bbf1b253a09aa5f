//! The text that `JitDisasm` prints. It is disassembled from the bytes, so it shows what will
//! really run.

use std::collections::BTreeSet;
use std::fmt::Write;

use iced_x86::Formatter;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64;

use super::code::{FragmentKind, MachineCode, Origin, RelocationTarget, VariablePlace};
use crate::ir::{Callee, NO_IL};
use crate::target::Arch;

struct Line {
    offset: u32,
    text: String,
    /// Where it branches to.
    target: Option<u32>,
    /// A constant that may be a handle.
    constant: Option<u64>,
}

fn disassemble_x64(code: &MachineCode) -> Vec<Line> {
    let mut formatter = iced_x86::IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_first_operand_char_index(9);
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_branch_leading_zeros(false);
    let line = |inst: iced_x86::Instruction| {
        let mut text = String::new();
        formatter.format(&inst, &mut text);
        let target = (inst.op0_kind() == iced_x86::OpKind::NearBranch64)
            .then(|| inst.near_branch64() as u32);
        let constant =
            (inst.op1_kind() == iced_x86::OpKind::Immediate64).then(|| inst.immediate64());
        Line {
            offset: inst.ip32(),
            text,
            target,
            constant,
        }
    };
    iced_x86::Decoder::new(64, &code.code, iced_x86::DecoderOptions::NONE)
        .into_iter()
        .map(line)
        .collect()
}

fn disassemble_arm64(code: &MachineCode) -> Vec<Line> {
    let line = |(word, offset): (&[u8; 4], u32)| {
        let Ok(inst) = a64::InstDecoder::default().decode(&mut U8Reader::new(word)) else {
            return Line {
                offset,
                text: format!(".inst {:#010x}", u32::from_le_bytes(*word)),
                target: None,
                constant: None,
            };
        };
        let target = inst.operands.iter().find_map(|operand| match *operand {
            a64::Operand::PCOffset(distance) => Some(offset.wrapping_add(distance as u32)),
            _ => None,
        });
        let text = inst.to_string();
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
        let operands = match target.zip(operands.split_once('$')) {
            Some((target, (before, _))) => format!("{before}{target:#X}"),
            None => operands.to_owned(),
        };
        Line {
            offset,
            text: format!("{mnemonic:<8} {operands}"),
            target,
            constant: None,
        }
    };
    code.code
        .as_chunks()
        .0
        .iter()
        .zip((0..).step_by(4))
        .map(line)
        .collect()
}

/// `name` describes an address or a handle, if it can.
pub fn listing(code: &MachineCode, arch: Arch, name: &dyn Fn(u64) -> Option<String>) -> String {
    let (lines, table_arch) = match arch {
        Arch::X64 => (disassemble_x64(code), jit_codeinfo::Arch::X64),
        Arch::Arm64 => (disassemble_arm64(code), jit_codeinfo::Arch::Arm64),
    };
    let name = |address: u64| {
        let helper = code
            .helpers
            .iter()
            .find(|it| matches!(it.1, Callee::Direct(at) | Callee::Cell(at) if at == address));
        name(address).or(helper.map(|it| format!("{:?}", it.0)))
    };
    let relocation_in = |start: u32, end: u32| {
        code.relocations
            .iter()
            .find(|it| (start..end).contains(&it.offset))
    };
    let ends = || {
        lines
            .iter()
            .skip(1)
            .map(|line| line.offset)
            .chain([code.code.len() as u32])
    };
    let targets: BTreeSet<u32> = (lines.iter().zip(ends()))
        .filter_map(|(line, end)| {
            line.target
                .filter(|_| relocation_in(line.offset, end).is_none())
        })
        .collect();
    let mut out = String::new();
    let mut origins = code.il_map.iter().peekable();
    for (line, end) in lines.iter().zip(ends()) {
        match code
            .fragments
            .iter()
            .find(|fragment| fragment.start == line.offset)
            .map(|fragment| fragment.kind)
        {
            Some(FragmentKind::Handler) => out.push_str("\n; handler\n"),
            Some(FragmentKind::Filter) => out.push_str("\n; filter\n"),
            _ if targets.contains(&line.offset) => out.push('\n'),
            _ => {}
        }
        let mut notes = Vec::new();
        match relocation_in(line.offset, end).map(|relocation| relocation.target) {
            Some(RelocationTarget::Address(address)) => {
                notes.push(name(address).unwrap_or(format!("{address:#x}")))
            }
            Some(RelocationTarget::Data(offset)) => notes.push(format!("data+{offset:#x}")),
            None => notes.extend(line.constant.and_then(name)),
        }
        while let Some(&(_, origin)) = origins.next_if(|origin| origin.0 <= line.offset) {
            if let Origin::Il(il) = origin
                && il != NO_IL
            {
                notes.push(format!("IL_{il:04x}"));
            }
        }
        let notes = if notes.is_empty() {
            String::new()
        } else {
            format!("; {}", notes.join(", "))
        };
        _ = writeln!(
            out,
            "{}",
            format!("{:04X}  {:<44}{notes}", line.offset, line.text).trim_end()
        );
    }
    for (index, row) in code.data.chunks(16).enumerate() {
        _ = writeln!(out, "; data+{:#x}: {row:02x?}", 16 * index);
    }
    for home in &code.variables {
        let place = match home.place {
            VariablePlace::Register(number) => format!("in {}", table_arch.register_name(number)),
            VariablePlace::Frame { offset, .. } => format!("at frame{offset:+}"),
        };
        let number = home.number as i32;
        _ = writeln!(out, "; variable {number} {place}, {:04X?}", home.code);
    }
    for clause in &code.clauses {
        let protected = clause.try_start..clause.try_end;
        let handler = clause.handler_start..clause.handler_end;
        _ = writeln!(out, "; try {protected:04X?}, handler {handler:04X?}");
    }
    if let Ok(info) =
        jit_codeinfo::gc::decode(&code.gc_info, table_arch, jit_codeinfo::gc::Format::V4)
    {
        for line in info.lines(table_arch).iter() {
            _ = writeln!(out, "; gc: {line}");
        }
    }
    out
}
