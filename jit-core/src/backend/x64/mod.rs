//! linux-x64.

mod direct;
mod emit;
mod encode;
mod frame;
mod hooks;
mod inst;
mod lower;
mod lower_compare;
mod lower_float;
mod lower_integer;
mod lower_machine;
mod lower_memory;
mod opcodes;
mod registers;
mod sequences;
mod target;

pub use self::direct::emit_directly;
pub use self::registers::X64;
