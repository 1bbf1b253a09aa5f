//! Builds the shim and jit-core for a release `spmi` to carry inside it, so that the one file is a
//! whole installation.
//!
//! A development build loads them from beside the executable instead, and an edit never waits for
//! this nested build. `SPMI_EMBED=0` or `1` overrides the choice.

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// Everything that the two libraries are built from.
const SOURCES: [&str; 6] = [
    "Cargo.toml",
    "Cargo.lock",
    "collector/shim",
    "collector/store",
    "jit-core",
    "jit-ee",
];

fn main() {
    println!("cargo::rustc-check-cfg=cfg(embedded)");
    println!("cargo::rerun-if-env-changed=SPMI_EMBED");
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let is_release = variable("PROFILE") == "release";
    if !env::var("SPMI_EMBED").map_or(is_release, |value| value != "0") {
        return;
    }
    SOURCES
        .iter()
        .for_each(|source| println!("cargo::rerun-if-changed={source}"));

    // A folder of its own, because the outer build holds the lock on the usual one.
    let dir = PathBuf::from(variable("OUT_DIR")).join("libraries");
    let target = variable("TARGET");
    let status = Command::new(variable("CARGO"))
        .args([
            "build",
            "--locked",
            "--lib",
            "-p",
            "spmi-shim",
            "-p",
            "jit-core-lib",
            "--target",
            &target,
        ])
        .args(is_release.then_some("--release"))
        .env("CARGO_TARGET_DIR", &dir)
        .env("CARGO_BUILD_BUILD_DIR", &dir)
        .env("CARGO_PROFILE_RELEASE_STRIP", "debuginfo")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo can be started");
    assert!(status.success(), "the shim and jit-core did not build");
    println!("cargo::rustc-cfg=embedded");
    println!(
        "cargo::rustc-env=SPMI_LIBRARIES={}",
        dir.join(target).join(variable("PROFILE")).display()
    );
}
