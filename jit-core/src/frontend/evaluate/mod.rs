//! The IL instructions that neither branch, nor call a method, nor touch a variable. An [`Evaluator`]
//! has the stack, and may look ahead in the block, but cannot do any of those.

mod arithmetic;
mod arrays;
mod boxes;
mod casts;
mod dispatch;
mod evaluator;
mod fields;
mod memory;
mod nullables;
mod objects;
mod thread_statics;

pub use self::evaluator::Evaluator;
