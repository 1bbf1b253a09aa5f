//! jit-core's optimisations, seen in the code that it makes on the real runtime.

mod debugging;
mod dumps;
mod listings;
mod optimised;
mod profiles;
mod variables;
