//! linux-x64.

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
mod registers;
mod sequences;
mod target;

pub use self::registers::X64;
