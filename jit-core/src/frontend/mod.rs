//! From IL to IR, inlining on the way.
//!
//! One `Importer` translates one method body, root or inlinee, block by block in reverse postorder.
//! The IL stack is simulated: scalars on it are SSA values, and structs are the places that hold
//! them, copied only when something might overwrite them first. Variables live in slots, but an
//! optimising import also remembers what they hold. So constants, classes and addresses reach an
//! inlinee's instructions, its branches fold, and its dead arms are never imported.
//!
//! The importer owns the parts that have state, and lends each worker only those that it needs.
//!
//! | Part | Has | Is lent to |
//! |---|---|---|
//! | `Emitter` | The function, and the reads of structs that are put off | all |
//! | `Scope` | The body, and what its tokens mean | all |
//! | `Stack`, `Cursor` | The IL stack; the place in the IL | `Evaluator` |
//! | `Variables` | Arguments and locals, and their known values | `RootFrame` |
//! | `Regions`, `Probes` | Exception clauses; counters | none |
//!
//! | Worker | Does |
//! |---|---|
//! | `Evaluator` | Instructions that neither branch, call, nor touch a variable |
//! | `Expander` | Intrinsics |
//! | `Invoker` | Calls that are really made, and returns |
//! | `RootFrame` | The arguments, and what comes before and after the body |
//! | `InlinePolicy` | Decides whether to inline, and emits nothing |

mod body;
mod cursor;
mod emitter;
mod evaluate;
mod il_types;
mod importer;
mod inline_policy;
mod inline_scan;
mod intrinsics;
mod invoke;
mod offsets;
mod operand;
mod probes;
mod regions;
mod root;
mod root_frame;
mod scope;
mod session;
mod site;
mod stack;
mod struct_value;
mod tiering;
mod variables;
mod vector_types;

pub use self::root::Root;
pub use self::session::{Frontend, Imported};
