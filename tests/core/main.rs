//! jit-core's optimisations, seen in the code that it makes on the real runtime.

mod debugging;
mod direct;
mod dumps;
mod expansions;
mod helpers;
mod listings;
mod optimised;
mod profiles;
mod variables;
