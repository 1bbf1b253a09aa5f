//! Where the shim and jit-core are.

use anyhow::{Result, ensure};
use std::path::PathBuf;

pub fn shim() -> Result<PathBuf> {
    find("libspmi_shim.so")
}

pub fn core() -> Result<PathBuf> {
    find("libjitcore.so")
}

fn find(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(name);
    ensure!(path.exists(), "{} is missing: run `cargo build --workspace`", path.display());
    Ok(path)
}
