//! The nightly history: each run's figures and page, and the regressions that are still open.

mod account;
mod entry;
mod gauge;
mod ledger;
mod night;
mod store;

pub use entry::{Entry, Rerecording};
pub use night::{Acceptance, Policy, Retention};
pub use store::{History, KeptPage};
