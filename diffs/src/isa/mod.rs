//! The seam between the targets and everything else: machine code in, instructions and their text
//! out.
//!
//! Nothing outside this module knows an encoding, a mnemonic or a register name.

pub mod arm64;
pub mod effects;
mod seam;
pub mod x64;

use jit_ee::Target;

pub use seam::{Flow, Instruction, Isa, LABEL, NAME, Names, Place, Reference, data_label};

pub fn for_target(target: Target) -> &'static dyn Isa {
    match target {
        Target::X64 => &x64::X64,
        Target::Arm64 => &arm64::Arm64,
    }
}
