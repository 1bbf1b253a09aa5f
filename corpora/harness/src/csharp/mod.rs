//! Random C# programs. A seed gives a class `P<seed>`, whose `Run` shows every effect that it has.
//!
//! Every program ends, and all that it shows is specified by ECMA-335 and by .NET's rules for
//! conversions. It never looks at padding, addresses or the bits of a NaN.

mod control;
mod expressions;
mod family;
mod idioms;
mod kernels;
mod lifetimes;
mod members;
mod numbers;
mod objects;
mod places;
mod state;
mod statements;
mod theme;
mod types;
mod waiting;

use std::ops::Range;

use self::family::Family;

/// The types of one family, and then the programs of these seeds.
pub fn source(family_number: u64, seeds: Range<u64>) -> String {
    let mut family = Family::new(family_number);
    let mut text = family.source();
    text.extend(seeds.map(|seed| members::program(&family, seed)));
    text
}

/// For every shape of loop with every body, the members of a program's class.
pub fn waiting_loops() -> impl Iterator<Item = String> {
    (0..waiting::COUNT).map(|number| waiting::method("Run", number))
}
