//! The passes between the importer and the back end. Tier 0 runs only the required ones.

mod expand;
mod layout;
mod prune;

use crate::compilation::Compilation;

pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Compilation),
    pub required: bool,
}

const fn required(name: &'static str, run: fn(&mut Compilation)) -> Pass {
    Pass { name, run, required: true }
}

pub const PIPELINE: &[Pass] = &[required("expand", expand::run), required("layout", layout::run)];
