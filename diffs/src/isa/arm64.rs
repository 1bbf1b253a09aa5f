//! arm64. Control flow and addresses are read from the encodings (Arm ARM, C4.1); the text is the
//! decoder's.

use std::fmt::Write;
use std::sync::LazyLock;

use jit_ee::Os;
use rustc_hash::FxHashMap;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

use super::effects::{Convention, Effect, FieldAccess, Operand, Step};
use super::seam::{
    DEFAULT_COST, Flow, Instruction, Isa, NAME, Names, Place, Reference, costs, take_references,
    write_place,
};

pub struct Arm64;

const NOP: u32 = 0xd503_201f;
const STACK_POINTER: u8 = 31;

static COSTS: LazyLock<FxHashMap<&str, f32>> =
    LazyLock::new(|| costs(include_str!("../../costs/arm64.tsv")).collect());

pub fn text_of(word: u32) -> Option<String> {
    InstDecoder::default()
        .decode(&mut U8Reader::new(&word.to_le_bytes()))
        .ok()
        .map(|decoded| decoded.to_string())
}

/// The instruction's row in the cost table: its mnemonic, its first register's kind, and what is
/// special about its source.
pub fn form_name(text: &str) -> String {
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
    let first = operands
        .trim_start_matches('{')
        .split([',', '.'])
        .next()
        .unwrap_or("");
    let kind = Arm64.register_class(first).map_or("", |_| &first[..1]);
    let shifted = !operands.contains('[')
        && [", ls", ", asr", ", ror", ", uxt", ", sxt"]
            .iter()
            .any(|by| operands.contains(by));
    let variant = if shifted {
        " shifted"
    } else if kind != "v" && operands.contains(", v") {
        " from v"
    } else {
        ""
    };
    format!("{mnemonic} {kind}{variant}").trim_end().to_owned()
}

/// The words of the code. A partial word at the end is filled with zeros.
fn words(code: &[u8]) -> impl Iterator<Item = u32> {
    code.chunks(4).map(|bytes| {
        bytes
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u32::from(byte))
    })
}

fn signed_field(word: u32, low: u32, width: u32) -> i64 {
    i64::from((word << (32 - low - width)) as i32 >> (32 - width))
}

#[derive(Clone, Copy, PartialEq)]
enum Relative {
    Jump,
    Call,
    Branch,
    Address,
}

/// The kind and distance of an instruction's address, if that is relative to the instruction.
fn relative(word: u32) -> Option<(Relative, i64)> {
    Some(match word {
        _ if word & 0xfc00_0000 == 0x1400_0000 => (Relative::Jump, signed_field(word, 0, 26) * 4),
        _ if word & 0xfc00_0000 == 0x9400_0000 => (Relative::Call, signed_field(word, 0, 26) * 4),
        // b.cond; cbz and cbnz
        _ if word & 0xff00_0000 == 0x5400_0000 || word & 0x7e00_0000 == 0x3400_0000 => {
            (Relative::Branch, signed_field(word, 5, 19) * 4)
        }
        // tbz and tbnz
        _ if word & 0x7e00_0000 == 0x3600_0000 => (Relative::Branch, signed_field(word, 5, 14) * 4),
        // adr
        _ if word & 0x9f00_0000 == 0x1000_0000 => (
            Relative::Address,
            signed_field(word, 5, 19) * 4 + i64::from(word >> 29 & 3),
        ),
        // ldr (literal)
        _ if word & 0x3b00_0000 == 0x1800_0000 => {
            (Relative::Address, signed_field(word, 5, 19) * 4)
        }
        _ => return None,
    })
}

fn flow(word: u32, place: Option<Place>) -> Flow {
    match (relative(word).map(|(kind, _)| kind), place) {
        (Some(Relative::Branch), Some(Place::Code(to))) => Flow::Branch(to),
        (Some(Relative::Jump), Some(Place::Code(to))) => Flow::Jump(to),
        (Some(Relative::Jump), _) => Flow::Leave,
        (Some(Relative::Call), Some(Place::Code(to))) if to != 0 => Flow::CallLocal(to),
        (Some(Relative::Call), _) => Flow::Call,
        _ if word & 0xffff_fc1f == 0xd63f_0000 => Flow::Call,
        _ if word & 0xffff_fc1f == 0xd61f_0000 => Flow::JumpIndirect,
        _ if word & 0xffff_f000 == 0xd65f_0000 => Flow::Leave,
        // brk; udf
        _ if word & 0xffe0_001f == 0xd420_0000 || word >> 16 == 0 => Flow::Trap,
        _ if word == NOP => Flow::Padding,
        _ => Flow::Next,
    }
}

const MOVZ: u32 = 0xd280_0000;
const MOVK: u32 = 0xf280_0000;

/// A constant that several instructions in a row put in a register, 16 bits at a time.
pub struct WideConstant {
    /// Of the first instruction.
    pub index: usize,
    pub instructions: usize,
    pub value: u64,
}

impl WideConstant {
    /// Gives it another value, which has no more bits than its instructions hold.
    pub fn replace(&self, code: &mut [u8], value: u64) {
        let words = &mut code.as_chunks_mut::<4>().0[self.index..][..self.instructions];
        for (part, word) in (0..).zip(words) {
            let opcode = if part == 0 { MOVZ } else { MOVK };
            let bits = value.unbounded_shr(16 * part) as u32 & 0xffff;
            *word = (opcode | part << 21 | bits << 5 | u32::from(word[0] & 31)).to_le_bytes();
        }
    }
}

pub fn wide_constants(code: &[u8]) -> Vec<WideConstant> {
    let words: Vec<u32> = words(code).take(code.len() / 4).collect();
    let at = |index| {
        let (value, instructions) = wide_constant(&words[index..])?;
        Some(WideConstant {
            index,
            instructions,
            value,
        })
    };
    (0..words.len()).filter_map(at).collect()
}

/// The number that `movz w0` loads, if this instruction is that.
pub fn first_argument(code: &[u8], index: usize) -> Option<u32> {
    let word = words(code.get(4 * index..)?).next()?;
    (word & 0xffe0_001f == 0x5280_0000).then_some(word >> 5 & 0xffff)
}

/// Changes the number of [`first_argument`].
pub fn set_first_argument(code: &mut [u8], index: usize, value: u16) {
    code.as_chunks_mut().0[index] = (0x5280_0000 | u32::from(value) << 5).to_le_bytes();
}

/// The instructions without those that load constants, and without their distances to one another.
pub fn shape(code: &[u8]) -> impl Iterator<Item = u32> {
    let loads_constant = |word: u32| word & 0x1f80_0000 == 0x1280_0000;
    let kept = words(code).filter(move |&word| word != NOP && !loads_constant(word));
    kept.map(|word| match relative(word) {
        Some((Relative::Jump | Relative::Call, _)) => word & 0xfc00_0000,
        Some(_) => word & 0x9f00_001f,
        None => word,
    })
}

/// The constant that a 64-bit `movz` and the `movk`s after it put in one register, and how many
/// words that takes.
fn wide_constant(words: &[u32]) -> Option<(u64, usize)> {
    let (&first, rest) = words
        .split_first()
        .filter(|(first, _)| *first & 0xff80_0000 == 0xd280_0000)?;
    let count = 1 + rest
        .iter()
        .take_while(|&&word| word & 0xff80_001f == 0xf280_0000 | first & 31)
        .count();
    let part = |word: &u32| u64::from(word >> 5 & 0xffff) << (16 * (word >> 21 & 3));
    (count > 1).then(|| {
        (
            words[..count]
                .iter()
                .map(part)
                .fold(0, |value, part| value | part),
            count,
        )
    })
}

/// The base, offset and size of a load or store of an integer register with an unsigned offset.
fn based_memory(word: u32) -> Option<(u8, FieldAccess)> {
    let bytes = 1 << (word >> 30);
    let access = FieldAccess {
        offset: (word >> 10 & 0xfff) * bytes,
        bytes,
    };
    (word & 0x3f00_0000 == 0x3900_0000).then_some(((word >> 5 & 31) as u8, access))
}

/// A 64-bit `add` or `sub` of an immediate.
fn sum(word: u32) -> Option<Operand> {
    let amount = ((word >> 10 & 0xfff) << (12 * (word >> 22 & 1))) as i32;
    let is_subtraction = word & 0x4000_0000 != 0;
    (word & 0xbf80_0000 == 0x9100_0000).then_some(Operand::Sum {
        base: (word >> 5 & 31) as u8,
        offset: if is_subtraction { -amount } else { amount },
    })
}

/// For each instruction, the address that it makes or loads from by an offset from an earlier one. It
/// follows the order of the code, in which a base is loaded before its uses.
fn based_addresses(words: &[u32], instructions: &[Instruction]) -> Vec<Option<u64>> {
    let preserved = Arm64.convention(Os::Linux).preserved;
    let mut constants: [Option<u64>; 32] = [None; 32];
    let address_of = |(index, instruction)| match effect(&words[index..], instruction) {
        Effect::None => None,
        Effect::Call(_) => {
            for (number, constant) in constants.iter_mut().enumerate() {
                constant.take_if(|_| preserved & 1 << number == 0);
            }
            None
        }
        Effect::Set(register, source) => {
            let address = match source {
                Operand::Sum { base, offset } | Operand::Memory { base, offset } => {
                    constants[usize::from(base)].map(|it| it.wrapping_add_signed(offset.into()))
                }
                _ => None,
            };
            constants[usize::from(register)] = match source {
                Operand::Constant(value) => Some(value),
                Operand::Sum { .. } => address,
                _ => None,
            };
            // With no offset, the instructions that made the address have its name.
            address.filter(|_| !matches!(source, Operand::Memory { offset: 0, .. }))
        }
    };
    instructions.iter().enumerate().map(address_of).collect()
}

/// The effect of the first of `words`.
fn effect(words: &[u32], instruction: &Instruction) -> Effect {
    let word = words[0];
    let field = |low: u32| (word >> low & 31) as u8;
    if instruction.flow == Flow::Call || instruction.is_tail_call() {
        return Effect::Call(match instruction.place {
            Some(Place::External(address)) => Operand::Constant(address),
            Some(_) => Operand::Unknown,
            None => Operand::Register(field(5)),
        });
    }
    let is_memory = word & 0x0a00_0000 == 0x0800_0000;
    let is_load = is_memory && word & 0x00c0_0000 != 0;
    let is_vector = word & 0x0c00_0000 == 0x0c00_0000;
    // The `movz` before it has given the whole constant.
    let is_movk = word & 0xff80_0000 == 0xf280_0000;
    // An epilog's loads say nothing of the code that lies after it.
    let restores = is_load && field(5) == STACK_POINTER;
    if instruction.flow != Flow::Next || is_movk || is_vector || is_memory && !is_load || restores {
        return Effect::None;
    }
    let source = match (wide_constant(words), based_memory(word)) {
        (Some((value, _)), _) => Operand::Constant(value),
        (_, Some((base, access))) => Operand::Memory {
            base,
            offset: access.offset as i32,
        },
        // mov, which is orr with the zero register
        _ if word & 0xffe0_ffe0 == 0xaa00_03e0 => Operand::Register(field(16)),
        _ => sum(word).unwrap_or(Operand::Unknown),
    };
    Effect::Set(field(0), source)
}

impl Isa for Arm64 {
    fn steps(&self, code: &[u8], instructions: &[Instruction]) -> Vec<Step> {
        const FRAME_POINTER: u8 = 29;
        let words: Vec<u32> = words(code).collect();
        let step = |(index, instruction)| Step {
            effect: effect(&words[index..], instruction),
            access: based_memory(words[index])
                .filter(|(base, _)| *base < FRAME_POINTER)
                .map(|(_, access)| access),
        };
        instructions.iter().enumerate().map(step).collect()
    }

    fn uses_frame(&self, text: &str) -> bool {
        ["[fp", "[sp", " fp, #", " sp, #"]
            .iter()
            .any(|it| text.contains(it))
    }

    fn convention(&self, _: Os) -> Convention {
        Convention {
            arguments: [0, 1],
            dispatch_cell: 11,
            preserved: (19..=28).map(|register| 1 << register).sum(),
        }
    }

    fn decode(&self, code: &[u8], mut references: &[Reference]) -> Vec<Instruction> {
        let mut after_comparison = false;
        let decode = |(word, offset): (u32, u32)| {
            let own = relative(word)
                .and_then(|(_, distance)| u32::try_from(i64::from(offset) + distance).ok());
            let own = own.filter(|&to| to as usize <= code.len()).map(Place::Code);
            let place = take_references(&mut references, offset + 4).or(own);
            let text = text_of(word).unwrap_or_default();
            let cost = COSTS
                .get(form_name(&text).as_str())
                .copied()
                .unwrap_or(DEFAULT_COST);
            let instruction = Instruction {
                offset,
                flow: flow(word, place),
                place,
                cost,
            };
            let fuses = after_comparison && text.starts_with("b.");
            after_comparison = ["cmp ", "cmn ", "tst "]
                .iter()
                .any(|mnemonic| text.starts_with(mnemonic));
            if fuses {
                instruction.fused()
            } else {
                instruction
            }
        };
        words(code).zip((0..).step_by(4)).map(decode).collect()
    }

    fn print(
        &self,
        code: &[u8],
        instructions: &[Instruction],
        names: Names,
        line: &mut dyn FnMut(&str, Option<String>),
    ) {
        let words: Vec<u32> = words(code).collect();
        // The name of the constant that is being built, and the index of its last word.
        let mut building: Option<(String, usize)> = None;
        let based = based_addresses(&words, instructions);
        let mut text = String::new();
        for (index, (&word, instruction)) in words.iter().zip(instructions).enumerate() {
            let plain = text_of(word).unwrap_or_else(|| format!(".inst {word:#010x}"));
            let (mnemonic, operands) = plain.split_once(' ').unwrap_or((&plain, ""));
            text.clear();
            write!(text, "{mnemonic:8} {operands}").expect("a string");
            text.truncate(text.trim_end().len());

            building = building.filter(|(_, last)| index <= *last).or_else(|| {
                let (value, count) = wide_constant(&words[index..])?;
                Some((names(value)?, index + count - 1))
            });
            let mut name = None;
            if let Some(place) = instruction.place {
                // The decoder writes a relative address as `$+0x10`, always last.
                match text.find('$') {
                    Some(at) => text.truncate(at),
                    None => text.push_str("  ; "),
                }
                name = write_place(&mut text, place, names);
            } else if let Some((constant, _)) = &building {
                text.clear();
                let mnemonic = if word & 0x2000_0000 == 0 {
                    "movz"
                } else {
                    "movk"
                };
                write!(
                    text,
                    "{mnemonic:8} x{}, #:abs_g{}:{NAME}",
                    word & 31,
                    word >> 21 & 3
                )
                .expect("a string");
                name = Some(constant.clone());
            } else if let Some(known) = based[index].and_then(names) {
                write!(text, "  ; {NAME}").expect("a string");
                name = Some(known);
            }
            line(&text, name);
        }
    }

    fn register_class(&self, word: &str) -> Option<&'static str> {
        Some(match word.as_bytes() {
            b"x29" => "fp",
            b"x30" => "lr",
            b"xzr" | b"wzr" => "zr",
            [kind, digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => {
                match kind {
                    b'x' | b'w' => "reg",
                    b'b' | b'h' | b's' | b'd' | b'q' | b'v' => "vreg",
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}
