//! Vector and hardware intrinsics.
//!
//! To the rest of the front end a vector is a struct like any other. An expansion loads its operands
//! into values, applies the instructions of [`crate::simd`], and stores the result in a temporary,
//! which promotion turns back into a value.
//!
//! [`platform`] maps the methods of one instruction set straight to those instructions.
//! [`portable`] expands `Vector64` to `Vector512`, `Vector<T>` and `Vector2` to `Vector4`. A portable
//! method that is not expanded has a body that works, and which is mostly made of ones that are.

mod inputs;
mod methods;
mod platform;
mod portable;
mod transfers;

pub use self::platform::is_out_of_scope;
