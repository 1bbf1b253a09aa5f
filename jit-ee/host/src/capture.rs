//! Capturing what a JIT hands over, in a form that does not depend on where the code lies.

use crate::memory::Memory;
use jit_ee::bridge::Asked;
use jit_ee::calls::{Args, Word};
use jit_ee::output::*;
use jit_ee::*;
use std::ffi::{CStr, c_char};

/// Everything that one compile has sent so far.
#[derive(Default)]
pub struct Capture {
    memory: Memory,
    gc: Option<(*const u8, usize)>,
    pub compiled: Compiled,
    /// The flags of `setMethodAttribs` about the root.
    pub switched: u32,
    /// The callees that were inlined.
    pub inlined: Vec<MethodHandle>,
    /// The methods, root or not, that were given counters.
    pub instrumented: Vec<MethodHandle>,
    /// The calls that were made and cannot be recorded.
    pub unrecorded: Vec<&'static str>,
}

/// # Safety
/// `text` is null or a C string.
pub(crate) unsafe fn c_text(text: u64) -> String {
    if text == 0 {
        String::new()
    } else {
        // SAFETY: the JIT passed a C string, and it is not null.
        unsafe { CStr::from_ptr(text as *const c_char) }
            .to_string_lossy()
            .into_owned()
    }
}

/// The key and value of a `reportMetadata` call.
///
/// # Safety
/// `args` are those of that call.
pub unsafe fn metadata_value(args: &Args) -> (String, Metadata) {
    // SAFETY: the JIT passed a C string, and a value of the length that it gave.
    let (key, bytes) = unsafe {
        (
            c_text(args[0]),
            c_slice(args[1] as *const u8, args[2] as usize),
        )
    };
    let is_text = ["Reason", "Detail", "Name"]
        .iter()
        .any(|ending| key.ends_with(ending));
    let value = match (<[u8; 4]>::try_from(bytes), <[u8; 8]>::try_from(bytes)) {
        (Ok(four), _) if !is_text => Metadata::Number(i32::from_le_bytes(four).into()),
        // The one floating-point metric of a checked RyuJIT.
        (_, Ok(eight)) if key == "PerfScore" => {
            Metadata::Number(f64::from_le_bytes(eight).round() as i64)
        }
        (_, Ok(eight)) if !is_text => Metadata::Number(i64::from_le_bytes(eight)),
        _ => Metadata::Text(String::from_utf8_lossy(bytes).into_owned()),
    };
    (key, value)
}

impl Capture {
    /// Whether the JIT has asked for the code's memory, and so has decided all that goes into it.
    pub(crate) fn is_emitting(&self) -> bool {
        self.memory.hot_size() > 0
    }

    /// Where the code starts.
    pub fn code_address(&self) -> Address {
        self.memory.code_address()
    }

    /// Notes the memory that `allocMem` gave, and zeroes it so that padding is the same every time.
    ///
    /// # Safety
    /// The blocks are writable, and stay valid until [`Capture::finish`].
    pub(crate) unsafe fn allocated(&mut self, memory: Memory, alignment: u32) {
        // SAFETY: the blocks were just allocated.
        unsafe { memory.clear() };
        let starts_over = self.is_emitting();
        self.memory = memory;
        // A JIT that starts over, as RyuJIT does in MinOpts after an internal error, allocates
        // again.
        let outputs = &mut self.compiled.outputs;
        *outputs = Outputs {
            probes: std::mem::take(&mut outputs.probes),
            alignment,
            further: if starts_over {
                Default::default()
            } else {
                std::mem::take(&mut outputs.further)
            },
            ..Outputs::default()
        };
    }

    pub(crate) fn allocated_gc(&mut self, block: *const u8, size: usize) {
        self.gc = Some((block, size));
    }

    /// Copies what an output call passes.
    ///
    /// # Safety
    /// `args` are valid as `call` requires.
    pub(crate) unsafe fn observe(&mut self, asked: Asked, version: Version) {
        let Asked { call, args, .. } = asked;
        if let Some(crossing) = asked.crossing {
            let mut key = vec![call as u8];
            crossing.put_unknown(&mut key);
            if key.len() > 1 {
                self.compiled.outputs.further.push(&key, &[]);
            }
        }
        let count = |index: usize| args[index] as u32 as usize;
        // SAFETY: these are the JIT's own arguments, and each is read as its call's row declares
        // it.
        unsafe {
            if call == Call::recordRelocation {
                let Some((section, offset)) = self.memory.locate(args[0]) else {
                    return;
                };
                let target = match self.memory.locate(args[2]) {
                    Some((Section::Code, at)) => RelocTarget::Code(at),
                    Some((Section::Data, at)) => RelocTarget::Data(at),
                    None => RelocTarget::External(args[2]),
                };
                let kind = RelocKind::from_word(args[3]);
                let addend = args[4] as i32;
                return self.compiled.outputs.relocations.push(Relocation {
                    section,
                    offset,
                    kind,
                    addend,
                    target,
                });
            }
            let outputs = &mut self.compiled.outputs;
            match call {
                Call::allocUnwindInfo => {
                    let base = if args[1] == 0 {
                        0
                    } else {
                        self.memory.hot_size()
                    };
                    outputs.unwind.push(Unwind {
                        kind: FuncKind::from_word(args[6]),
                        start: base + args[2] as u32,
                        end: base + args[3] as u32,
                        bytes: c_slice(args[5] as *const u8, count(4)).to_vec(),
                    });
                }
                Call::setEHcount => outputs.eh = vec![EhClause::default(); count(0)],
                Call::setEHinfo => {
                    if let Some(clause) = outputs.eh.get_mut(count(0)) {
                        *clause = *(args[1] as *const EhClause);
                    }
                }
                Call::setBoundaries => {
                    outputs.boundaries = c_slice(args[2] as *const _, count(1)).to_vec()
                }
                Call::setVars => {
                    outputs.variables = c_slice(args[2] as *const _, count(1))
                        .iter()
                        .map(variable)
                        .collect()
                }
                Call::reportRichMappings => {
                    outputs.inline_tree = c_slice(args[0] as *const _, count(1)).to_vec();
                    outputs.rich_mappings = c_slice(args[2] as *const _, count(3)).to_vec();
                    // RyuJIT leaves the root's offset unwritten.
                    outputs
                        .inline_tree
                        .iter_mut()
                        .take(1)
                        .for_each(|root| root.il_offset = 0);
                }
                Call::setPatchpointInfo | Call::setPatchpointInfo_9 => {
                    let info = args[0] as *const u8;
                    outputs.patchpoints =
                        c_slice(info, version.interface().patchpoints().size(info)).to_vec();
                }
                _ => {}
            }
        }
    }

    /// Reads the code and data, now that they are written. `aliases` are pairs of an address and
    /// its stand-in.
    ///
    /// # Safety
    /// The memory given to the JIT is still valid.
    pub(crate) unsafe fn finish(&mut self, target: Target, size: u32, aliases: &[(u64, u64)]) {
        let memory = &self.memory;
        let outputs = &mut self.compiled.outputs;
        outputs.target = target;
        // SAFETY: each block has the size that the JIT asked for, and lives until the compile
        // returns.
        unsafe {
            outputs.code = memory.code(size);
            outputs.data = memory.data();
            outputs.gc = self
                .gc
                .map(|(block, size)| c_slice(block, size).to_vec())
                .unwrap_or_default();
        }
        outputs
            .relocations
            .sort_by_key(|relocation| (relocation.section, relocation.offset));
        for relocation in &mut outputs.relocations {
            let bytes = if relocation.section == Section::Code {
                &mut outputs.code
            } else {
                &mut outputs.data
            };
            let field = bytes.iter_mut().skip(relocation.offset as usize);
            field
                .zip(field_mask(relocation.kind).to_le_bytes())
                .for_each(|(byte, mask)| *byte &= !mask);
            if let Some(alias) = aliases
                .iter()
                .find(|alias| relocation.target == RelocTarget::External(alias.0))
            {
                relocation.target = RelocTarget::External(alias.1);
            }
        }
        // A cell may also be loaded as an immediate.
        for start in 0..if aliases.is_empty() {
            0
        } else {
            outputs.code.len().saturating_sub(7)
        } {
            let immediate = outputs.code[start..]
                .first_chunk_mut::<8>()
                .expect("eight bytes remain");
            if let Some(alias) = aliases
                .iter()
                .find(|alias| alias.0.to_le_bytes() == *immediate)
            {
                *immediate = alias.1.to_le_bytes();
            }
        }
    }
}

/// The bits that the runtime patches.
fn field_mask(kind: RelocKind) -> u64 {
    match kind {
        RelocKind::DIR64 => u64::MAX,
        RelocKind::ARM64_BRANCH26 => 0x03FF_FFFF,
        RelocKind::ARM64_PAGEBASE_REL21 => 0x60FF_FFE0,
        RelocKind::ARM64_PAGEOFFSET_12A | RelocKind::ARM64_PAGEOFFSET_12L => 0x003F_FC00,
        _ => 0xFFFF_FFFF,
    }
}

fn variable(info: &NativeVarInfo) -> Variable {
    let used = match info.location_type {
        VarLocType::REG
        | VarLocType::REG_BYREF
        | VarLocType::REG_FP
        | VarLocType::FPSTK
        | VarLocType::FIXED_VA => 1,
        VarLocType::STK | VarLocType::STK_BYREF | VarLocType::REG_REG | VarLocType::STK2 => 2,
        VarLocType::REG_STK | VarLocType::STK_REG => 3,
        _ => 0,
    };
    Variable {
        start: info.start_offset,
        end: info.end_offset,
        number: info.var_number as i32,
        location_type: info.location_type,
        location: std::array::from_fn(|index| {
            if index < used {
                info.location[index] as i32
            } else {
                0
            }
        }),
    }
}
