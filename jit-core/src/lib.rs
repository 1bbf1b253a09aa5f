//! A CIL compiler for x64 and arm64, behind CoreCLR's JIT interface.
//!
//! ```text
//! IL ─► frontend ─► IR ─► passes ⇄ analysis ─► backend: ABI, select ─► allocate ─► emit
//!           │                │
//!           └───── vm ◄──────┘
//! ```
//!
//! It never knows whether it is live, recorded or replayed. `docs/jit-core-guide.md` follows a
//! method through it. The modules below are in layers: each uses only those of earlier groups.

pub mod arena;
pub mod metrics;
pub mod options;
pub mod stop;
pub mod target;
pub mod types;

pub mod ir;
pub mod vm;

mod analysis;
pub mod compilation;
mod helpers;
mod simd;

mod abi;
pub mod transform;

pub mod backend;
mod frontend;
pub mod passes;

mod pipeline;
mod publish;

pub mod driver;

pub mod boundary;
