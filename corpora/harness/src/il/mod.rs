//! Random IL, for what no C# compiler writes: values that stay on the stack across stores, calls,
//! branches and loops, `dup`, irreducible loops, `tail.`, `jmp`, `cpblk`, `initblk` and faults.
//!
//! A seed gives a class `P<seed>`, in the text that `dotnet/Assembler.cs` reads. The rules are those
//! of the C# programs: it ends, and all that it shows is specified.

mod expressions;
mod members;
mod places;
mod state;
mod statements;
mod waiting;

pub use self::members::program;
pub use self::waiting::waiting_loops;
