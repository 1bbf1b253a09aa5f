//! The text form of the IR, for dumps and filetests. [`parse`] reads what `Display` writes, with the
//! same numbers, so a piece of a dump can be made a test. `docs/jit-core-guide.md` has examples.
//!
//! A line is one of these, and `;` starts a comment:
//!
//! ```text
//! returns %i0                               a property of the function
//! s0: 16 bytes, ref at 0, zeroed            a slot
//! r1: handler in r0                         a region
//! clause r0: catch(0x1000001) b3            an exception clause
//! b1(v2: i32): weight 4, in r0              a block
//!     v3 = load.i32 [v0 + 8] faults         an instruction, with its type after the dot
//!     branch lt v2, v3 -> b2 0.9, b3 0.1    a terminator, with the likelihood of each edge
//! ```
//!
//! Floating values are written where they are used: `5:i32`, `0.5:f64`, the address `@0x1000`, the
//! frozen object `@0x1000:ref`, and the slot address `&s0+8`. Integer and vector registers are `%i7`
//! and `%f0`. After an instruction may come its guard, `after v4` or `anywhere`, and `il 12`.
//!
//! Slots that nothing mentions, and the offsets at which statements start, are left out.

mod names;
mod parse;
mod print;
mod tokens;

pub use self::parse::parse;
pub use self::tokens::ParseError;
