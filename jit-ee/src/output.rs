//! What one compile produced, as plain data, and what it means for two results to be equal.
//!
//! Nothing here depends on where the code was placed: relocated fields are zero, and their targets
//! are listed.

use crate::constants::{FuncKind, InlineResult, PgoKind, RelocKind, VarLocType};
use crate::handles::MethodHandle;
pub use crate::record::Symbol;
use crate::structs::{EhClause, InlineTreeNode, OffsetMapping, RichOffsetMapping};
use crate::target::{Os, Target};
use serde::{Deserialize, Serialize};

/// How the compile of one context ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Ok(Box<Compiled>),
    /// The JIT asked something that the recording cannot answer.
    Missed {
        /// The call, as CoreCLR spells it.
        call: String,
        /// The call with its arguments.
        question: String,
    },
    /// The JIT chose not to compile the method.
    Declined {
        reason: String,
    },
    Failed {
        cause: FailureCause,
        detail: String,
    },
}

impl Outcome {
    pub fn compiled(&self) -> Option<&Compiled> {
        match self {
            Outcome::Ok(compiled) => Some(compiled),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureCause {
    /// `compileMethod` returned an error.
    Error,
    Assert,
    /// A signal, or a call of `exit`.
    Crash,
    Timeout,
}

impl FailureCause {
    pub const fn name(self) -> &'static str {
        match self {
            FailureCause::Error => "error",
            FailureCause::Assert => "assert",
            FailureCause::Crash => "crash",
            FailureCause::Timeout => "timeout",
        }
    }
}

/// A successful compile. Only `outputs` takes part in equality; the rest explains it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Compiled {
    pub outputs: Outputs,
    /// Names for relocation targets and for addresses in the code, sorted by address.
    pub symbols: Vec<Symbol>,
    /// Whose calling convention the code follows. It is set with the symbols.
    pub os: Os,
    /// Final inlining decisions, in the order the JIT reported them.
    pub inlining: Vec<InlineDecision>,
    /// What the JIT sent through `reportMetadata`, in order.
    pub metadata: Vec<(String, Metadata)>,
    /// The methods, root or not, for which the JIT asked for a profile and was given one.
    pub profiles_offered: Vec<MethodHandle>,
    /// Whether a fact from another context was used.
    pub borrowed: bool,
    /// Those facts, which name some of the addresses in the code.
    pub lent: crate::record::Record,
    /// Whether a callee was passed over because of another JIT's no-inline mark.
    pub inherited_marks: bool,
    /// CPU time inside `compileMethod`.
    pub jit_nanos: u64,
}

impl Compiled {
    /// The name of an address, or of a method, class or field handle.
    pub fn symbol(&self, address: u64) -> Option<&str> {
        let index = self
            .symbols
            .binary_search_by_key(&address, |symbol| symbol.address)
            .ok()?;
        Some(&self.symbols[index].name)
    }
}

/// Everything that a JIT hands to the runtime.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outputs {
    pub target: Target,
    /// Hot code, then cold code if there is any.
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// Read-only data.
    #[serde(with = "serde_bytes")]
    pub data: Vec<u8>,
    /// The `allocMem` flags.
    pub alignment: u32,
    /// Sorted by section and offset.
    pub relocations: Vec<Relocation>,
    /// The main body, then each funclet.
    pub unwind: Vec<Unwind>,
    /// The two lengths of each clause are native end offsets.
    pub eh: Vec<EhClause>,
    #[serde(with = "serde_bytes")]
    pub gc: Vec<u8>,
    pub boundaries: Vec<OffsetMapping>,
    pub variables: Vec<Variable>,
    pub inline_tree: Vec<InlineTreeNode>,
    pub rich_mappings: Vec<RichOffsetMapping>,
    /// The `PatchpointInfo` of a method that can be left by OSR; otherwise empty.
    #[serde(with = "serde_bytes")]
    pub patchpoints: Vec<u8>,
    /// The schema of an instrumented method's counters.
    pub probes: Vec<Probe>,
    /// What a learned interface hands over beyond all this, as the keys of its calls.
    pub further: crate::record::Record,
}

/// The groups of outputs, as reports name them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputKind {
    /// Code, its alignment, its relocations and its probes.
    Code,
    /// Read-only data and its relocations.
    Data,
    /// Unwind info, and the frame description that OSR uses.
    Unwind,
    Eh,
    Gc,
    Debug,
}

impl OutputKind {
    pub const fn name(self) -> &'static str {
        match self {
            OutputKind::Code => "code",
            OutputKind::Data => "data",
            OutputKind::Unwind => "unwind",
            OutputKind::Eh => "eh",
            OutputKind::Gc => "gc",
            OutputKind::Debug => "debug",
        }
    }
}

impl Outputs {
    pub fn relocations_in(&self, section: Section) -> impl Iterator<Item = &Relocation> {
        self.relocations
            .iter()
            .filter(move |relocation| relocation.section == section)
    }

    /// The groups in which two results differ. It is empty exactly when they are `==`.
    pub fn differences(&self, other: &Outputs) -> Vec<OutputKind> {
        let a = self;
        let b = other;
        let same_relocations = |section| a.relocations_in(section).eq(b.relocations_in(section));
        let same_code = (a.target, &a.code, a.alignment, &a.probes)
            == (b.target, &b.code, b.alignment, &b.probes);
        let same_debug = a.boundaries == b.boundaries
            && a.variables == b.variables
            && a.inline_tree == b.inline_tree
            && a.rich_mappings == b.rich_mappings
            && a.further == b.further;
        [
            (
                OutputKind::Code,
                same_code && same_relocations(Section::Code),
            ),
            (
                OutputKind::Data,
                a.data == b.data && same_relocations(Section::Data),
            ),
            (
                OutputKind::Unwind,
                a.unwind == b.unwind && a.patchpoints == b.patchpoints,
            ),
            (OutputKind::Eh, a.eh == b.eh),
            (OutputKind::Gc, a.gc == b.gc),
            (OutputKind::Debug, same_debug),
        ]
        .into_iter()
        .filter_map(|(kind, same)| (!same).then_some(kind))
        .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Section {
    Code,
    Data,
}

/// A field that the runtime is asked to patch. Its bits are zero in the captured bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Relocation {
    pub section: Section,
    /// Of the field; on arm64, of the instruction.
    pub offset: u32,
    pub kind: RelocKind,
    /// `addlDelta`: on x64, minus the number of instruction bytes after the field.
    pub addend: i32,
    pub target: RelocTarget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RelocTarget {
    /// An offset in this method's code.
    Code(u32),
    /// An offset in this method's read-only data.
    Data(u32),
    /// Something in the recorded process; [`Compiled::symbol`] names it. Where the runtime gave
    /// several addresses one meaning, as with the dispatch cells of one interface call, this is
    /// the first of them.
    External(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unwind {
    pub kind: FuncKind,
    pub start: u32,
    pub end: u32,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

/// Where a variable lives over a range of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variable {
    pub start: u32,
    pub end: u32,
    pub number: i32,
    pub location_type: VarLocType,
    /// Registers, base registers and offsets, in the order of `ICorDebugInfo::VarLoc`; unused ones
    /// are zero.
    pub location: [i32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Probe {
    pub kind: PgoKind,
    pub il_offset: i32,
    pub count: i32,
    pub other: i32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InlineDecision {
    pub inliner: MethodHandle,
    /// Null for an indirect call.
    pub inlinee: MethodHandle,
    /// `PASS`, `FAIL` or `NEVER`.
    pub result: InlineResult,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Metadata {
    Number(i64),
    Text(String),
}

/// The metadata through which profiles are accounted for. jit-core reports the first three itself.
/// For RyuJIT the replayer adds them, with the fourth.
pub mod pgo_key {
    pub const OFFERED: &str = "PgoOffered";
    pub const MISMATCHED: &str = "PgoMismatched";
    pub const REASON: &str = "PgoMismatchReason";
    pub const ROOTS_ONLY: &str = "PgoRootsOnly";
}
