//! A CIL compiler for x64 and arm64, behind CoreCLR's JIT interface.
//!
//! ```text
//! IL ─► flow graph ─► profile ─► import + inline ─► promotion, SSA ─► optimise ─► lower ─► allocate ─► emit
//!       └───── jit-il ─────┘     └─── import ───┘   └──────── opt ──────────┘    └────── backend ──────┘
//! ```
//!
//! It never knows whether it is live, recorded or replayed.

mod abi;
pub mod backend;
pub mod boundary;
mod build;
mod compilation;
mod driver;
mod fold;
mod import;
pub mod ir;
mod opt;
mod options;
mod runtime;
pub mod target;
mod unwinding;
