//! x64, in Intel syntax as RyuJIT prints it.

use std::sync::LazyLock;

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Formatter, FormatterOutput, FormatterTextKind,
    IntelFormatter, MemorySizeOptions, Mnemonic, NumberKind, OpKind, Register,
};
use jit_ee::Os;
use rustc_hash::FxHashMap;

use super::effects::{Convention, Effect, FieldAccess, Operand, Step};
use super::seam::{
    DEFAULT_COST, Flow, Instruction, Isa, NAME, Names, Place, Reference, costs, take_references,
    write_place,
};

pub struct X64;

/// A locked instruction drains the store buffer, which LLVM's model leaves out.
const LOCK_COST: f32 = 18.0;

/// `rep movs` and `rep stos` are microcoded, and take about this long to start.
const REPEAT_COST: f32 = 25.0;

/// Costs by [`Code`], without and with a memory operand.
static COSTS: LazyLock<Vec<[f32; 2]>> = LazyLock::new(|| {
    let table: FxHashMap<&str, f32> = costs(include_str!("../../costs/x64.tsv")).collect();
    let cost = |code, memory| {
        table
            .get(name_of(code, memory).as_str())
            .copied()
            .unwrap_or(DEFAULT_COST)
    };
    Code::values()
        .map(|code| [cost(code, false), cost(code, true)])
        .collect()
});

/// The instruction's row in the cost table.
pub fn form_name(instruction: &iced_x86::Instruction) -> String {
    name_of(instruction.code(), uses_memory(instruction))
}

fn name_of(code: Code, memory: bool) -> String {
    format!("{code:?}{}", if memory { " m" } else { "" })
}

fn uses_memory(instruction: &iced_x86::Instruction) -> bool {
    instruction.op_kinds().any(|kind| kind == OpKind::Memory)
}

fn cost(instruction: &iced_x86::Instruction) -> f32 {
    let memory = uses_memory(instruction);
    if instruction.has_lock_prefix() || memory && instruction.mnemonic() == Mnemonic::Xchg {
        LOCK_COST
    } else if instruction.has_rep_prefix() && instruction.is_string_instruction() {
        REPEAT_COST
    } else {
        COSTS[instruction.code() as usize][usize::from(memory)]
    }
}

/// The address that an instruction without a relocation takes relative to itself. Code is decoded
/// at address 0.
fn relative_place(instruction: &iced_x86::Instruction, code_size: usize) -> Option<Place> {
    let address = match instruction.op0_kind() {
        OpKind::NearBranch64 => instruction.near_branch64(),
        _ if instruction.is_ip_rel_memory_operand() => instruction.ip_rel_memory_address(),
        _ => return None,
    };
    (address <= code_size as u64).then_some(Place::Code(address as u32))
}

fn flow(instruction: &iced_x86::Instruction, place: Option<Place>) -> Flow {
    match (instruction.flow_control(), place) {
        (FlowControl::ConditionalBranch, Some(Place::Code(to))) => Flow::Branch(to),
        (FlowControl::UnconditionalBranch, Some(Place::Code(to))) => Flow::Jump(to),
        (FlowControl::Call, Some(Place::Code(to))) if to != 0 => Flow::CallLocal(to),
        (FlowControl::Call | FlowControl::IndirectCall, _) => Flow::Call,
        (FlowControl::IndirectBranch, None) => Flow::JumpIndirect,
        (
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch | FlowControl::Return,
            _,
        ) => Flow::Leave,
        (FlowControl::Interrupt | FlowControl::Exception, _) if !instruction.is_invalid() => {
            Flow::Trap
        }
        _ if instruction.mnemonic() == Mnemonic::Nop => Flow::Padding,
        _ => Flow::Next,
    }
}

/// Collects an instruction's text, with a place in the stead of the number that encodes it.
struct Text<'a> {
    text: String,
    name: Option<String>,
    place: Option<Place>,
    names: Names<'a>,
}

impl FormatterOutput for Text<'_> {
    fn write(&mut self, text: &str, _: FormatterTextKind) {
        self.text.push_str(text);
    }

    fn write_number(
        &mut self,
        instruction: &iced_x86::Instruction,
        _: u32,
        operand: Option<u32>,
        text: &str,
        _: u64,
        _: NumberKind,
        _: FormatterTextKind,
    ) {
        let is_address = match operand.map(|operand| instruction.op_kind(operand)) {
            Some(OpKind::NearBranch64 | OpKind::Immediate64) => true,
            Some(OpKind::Memory) => instruction.is_ip_rel_memory_operand(),
            _ => false,
        };
        match self.place.take_if(|_| is_address) {
            Some(place) => self.name = write_place(&mut self.text, place, self.names),
            None => self.text.push_str(text),
        }
    }
}

fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_first_operand_char_index(9);
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_signed_immediate_operands(true);
    options.set_scale_before_index(true);
    options.set_memory_size_options(MemorySizeOptions::Always);
    formatter
}

/// A constant in the instruction that is large enough to be a handle or an address.
fn large_constant(instruction: &iced_x86::Instruction) -> Option<u64> {
    let constant =
        (0..instruction.op_count()).find_map(|operand| instruction.try_immediate(operand).ok());
    constant.filter(|&constant| constant > 0xffff)
}

/// The number of an integer register of any width.
fn number(register: Register) -> Option<u8> {
    let full = register.full_register();
    full.is_gpr64().then(|| full.number() as u8)
}

/// The base and offset of the instruction's memory operand, if that has no index.
fn based_memory(decoded: &iced_x86::Instruction) -> Option<(Register, i32)> {
    let is_plain = uses_memory(decoded) && decoded.memory_index() == Register::None;
    is_plain.then(|| {
        (
            decoded.memory_base(),
            decoded.memory_displacement32() as i32,
        )
    })
}

fn operand(decoded: &iced_x86::Instruction, index: u32, place: Option<Place>) -> Operand {
    let is_load = decoded.op_kind(index) == OpKind::Memory && decoded.mnemonic() != Mnemonic::Lea;
    match (place, decoded.op_kind(index)) {
        (Some(Place::External(address)), _) if is_load => Operand::Cell(address),
        (Some(Place::External(address)), _) => Operand::Constant(address),
        (Some(_), _) => Operand::Unknown,
        (None, OpKind::Register) => {
            number(decoded.op_register(index)).map_or(Operand::Unknown, Operand::Register)
        }
        (None, OpKind::Memory) => {
            let memory = based_memory(decoded).filter(|_| is_load);
            let memory = memory.and_then(|(base, offset)| Some((number(base)?, offset)));
            memory.map_or(Operand::Unknown, |(base, offset)| Operand::Memory {
                base,
                offset,
            })
        }
        (None, _) => decoded
            .try_immediate(index)
            .map_or(Operand::Unknown, Operand::Constant),
    }
}

fn effect(decoded: &iced_x86::Instruction, instruction: &Instruction) -> Effect {
    if instruction.flow == Flow::Call || instruction.is_tail_call() {
        return Effect::Call(operand(decoded, 0, instruction.place));
    }
    let has_register = decoded.op_count() > 0 && decoded.op0_kind() == OpKind::Register;
    let Some(register) = number(decoded.op0_register()).filter(|_| has_register) else {
        return Effect::None;
    };
    match decoded.mnemonic() {
        Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Bt | Mnemonic::Push => Effect::None,
        Mnemonic::Mov | Mnemonic::Lea => {
            Effect::Set(register, operand(decoded, 1, instruction.place))
        }
        _ => Effect::Set(register, Operand::Unknown),
    }
}

fn field_access(decoded: &iced_x86::Instruction) -> Option<FieldAccess> {
    let (base, offset) = based_memory(decoded)?;
    let is_object = base.is_gpr64() && ![Register::RSP, Register::RBP].contains(&base);
    let access = FieldAccess {
        offset: offset.try_into().ok()?,
        bytes: decoded.memory_size().size() as u32,
    };
    (is_object && decoded.flow_control() == FlowControl::Next).then_some(access)
}

impl Isa for X64 {
    fn steps(&self, code: &[u8], instructions: &[Instruction]) -> Vec<Step> {
        let decoder = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
        let steps = decoder
            .zip(instructions)
            .map(|(decoded, instruction)| Step {
                effect: effect(&decoded, instruction),
                access: field_access(&decoded),
            });
        steps.collect()
    }

    fn uses_frame(&self, text: &str) -> bool {
        let stores_constant = text.split_once("], ").is_some_and(|(_, source)| {
            source
                .starts_with(|first: char| first == '-' || first.is_ascii_digit() && source != "0")
        });
        let names_the_frame = ["[rbp", "[rsp", " rsp, "]
            .iter()
            .any(|it| text.contains(it));
        names_the_frame && !stores_constant
    }

    fn convention(&self, os: Os) -> Convention {
        use Register::{R11, R12, R13, R14, R15, RBP, RBX, RCX, RDI, RDX, RSI};
        let (arguments, also_preserved) = match os {
            Os::Linux => ([RDI, RSI], [].as_slice()),
            Os::Windows => ([RCX, RDX], [RDI, RSI].as_slice()),
        };
        let preserved = [RBX, RBP, R12, R13, R14, R15].iter().chain(also_preserved);
        Convention {
            arguments: arguments.map(|register| register.number() as u8),
            dispatch_cell: R11.number() as u8,
            preserved: preserved.map(|register| 1 << register.number()).sum(),
        }
    }

    fn decode(&self, code: &[u8], mut references: &[Reference]) -> Vec<Instruction> {
        let mut instructions = Vec::with_capacity(code.len() / 3);
        let mut after_comparison = false;
        for decoded in Decoder::new(64, code, DecoderOptions::NONE) {
            let place = take_references(&mut references, decoded.next_ip32())
                .or(relative_place(&decoded, code.len()));
            let instruction = Instruction {
                offset: decoded.ip32(),
                flow: flow(&decoded, place),
                place,
                cost: cost(&decoded),
            };
            instructions.push(if after_comparison {
                instruction.fused()
            } else {
                instruction
            });
            after_comparison = matches!(decoded.mnemonic(), Mnemonic::Cmp | Mnemonic::Test);
        }
        instructions
    }

    fn print(
        &self,
        code: &[u8],
        instructions: &[Instruction],
        names: Names,
        line: &mut dyn FnMut(&str, Option<String>),
    ) {
        let mut formatter = formatter();
        let mut out = Text {
            text: String::new(),
            name: None,
            place: None,
            names,
        };
        for (decoded, instruction) in Decoder::new(64, code, DecoderOptions::NONE)
            .into_iter()
            .zip(instructions)
        {
            out.text.clear();
            out.place = instruction.place;
            if decoded.is_invalid() {
                let bytes: Vec<_> = code[decoded.ip() as usize..][..decoded.len()]
                    .iter()
                    .map(|b| format!("{b:#04x}"))
                    .collect();
                out.text = format!("db       {}", bytes.join(", "));
            } else if instruction.flow == Flow::Padding && decoded.len() > 1 {
                out.text = format!("align    {}", decoded.len());
            } else {
                formatter.format(&decoded, &mut out);
            }
            if let Some(place) = out.place {
                out.text.push_str("  ; ");
                out.name = write_place(&mut out.text, place, names);
            } else if let Some(name) = large_constant(&decoded)
                .filter(|_| out.name.is_none())
                .and_then(names)
            {
                // The name takes the constant's place: two processes give one thing different
                // addresses.
                out.text
                    .truncate(out.text.rfind(' ').map_or(0, |space| space + 1));
                out.text.push(NAME);
                out.name = Some(name);
            }
            line(&out.text, out.name.take());
        }
    }

    fn register_class(&self, word: &str) -> Option<&'static str> {
        Some(match word.as_bytes() {
            b"rsp" => "rsp",
            b"rbp" => "rbp",
            [b'x', b'm', b'm', b'0'..=b'9', ..] => "xmm",
            [b'y', b'm', b'm', b'0'..=b'9', ..] => "ymm",
            [b'z', b'm', b'm', b'0'..=b'9', ..] => "zmm",
            [b'k', b'0'..=b'7'] => "k",
            [b'r', b'0'..=b'9', ..]
            | [b'r' | b'e', b'a'..=b'd', b'x']
            | [b'r' | b'e', b's' | b'd', b'i']
            | [b'a'..=b'd', b'x' | b'l' | b'h']
            | b"ebp"
            | b"bp"
            | b"bpl"
            | b"si"
            | b"sil"
            | b"di"
            | b"dil" => "reg",
            _ => return None,
        })
    }
}
