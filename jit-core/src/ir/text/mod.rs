//! The text form of the IR, for dumps and filetests. [`parse`] reads what `Display` writes, with the
//! same numbers, so a piece of a dump can be made a test. `docs/jit-core-guide.md` has examples.
//!
//! A line is one of these, and `;` starts a comment:
//!
//! ```text
//! parameters ref, i32                       a property of the function
//! s0: 16 bytes, ref at 0, zeroed            a slot
//! r1: handler in r0                         a region
//! clause r0: catch(0x1000001) b3            an exception clause
//! b1(v2: i32): weight 4, in r0              a block
//!     v3 = load.i32 [v0 + 8] faults         an instruction, with its type after the dot
//!     branch lt v2, v3 -> b2 0.9, b3 0.1    a terminator, with the likelihood of each edge
//! ```
//!
//! Floating values are written where they are used: `5:i32`, `0.5:f64`, the address `@0x1000`, the
//! frozen object `@0x1000:ref`, and the slot address `&s0+8`. After an instruction may come its guard, `after v4`, `in_bounds` or `anywhere`, and `il 12`.
//!
//! `incoming.i32 1` is the method's second argument, and `1.0` the first piece of that. An argument of a
//! call may have its role before it, as in `this v0`. A struct is `struct CLASS SIZE (PIECES)`, and then
//! its carrier with its operands: `whole [v1 + 8]`, `pieces (v1, v2)`, `copy (&s0)`, or
//! `memory (v1 at 0, s0 8 16 at 8)` for a word and for 16 bytes from offset 8 of a slot.
//!
//! Slots that nothing mentions, and the offsets at which statements start, are left out.

mod machine;
mod names;
mod parse;
mod print;
mod tokens;

pub use self::parse::parse;
pub use self::tokens::ParseError;
