//! Puts a program in the place of a single-file app's own: `rebundle APP PROGRAM.dll OUTPUT`.
//!
//! It is how tests get a program onto the only arm64 runtime that they have under qemu.

use anyhow::{Result, bail};
use spmi_harness::bundle::Bundle;
use std::path::PathBuf;

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [app, program, output] = paths.as_slice() else {
        bail!("usage: rebundle APP PROGRAM.dll OUTPUT");
    };
    Bundle::read(app)?.write(output, std::fs::read(program)?)
}
