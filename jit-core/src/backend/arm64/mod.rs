//! linux-arm64. `x16` and `x17` are the emitter's own, for targets and for offsets that no
//! instruction can hold.

mod bases;
mod emit;
mod encode;
mod frame;
mod hooks;
mod inst;
mod lower;
mod lower_arithmetic;
mod lower_compare;
mod lower_memory;
mod registers;
mod sequences;
mod target;

pub use self::registers::Arm64;
