//! The library that is loaded into a recorded program.
