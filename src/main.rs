//! The `spmi` command.

fn main() {}
