//! Builds the shim, the hosted worker and jit-core for a release `spmi` to carry inside it, so that
//! the one file is a whole installation.
//!
//! A development build loads them from beside the executable instead, and an edit never waits for
//! this nested build. `SPMI_EMBED=0` or `1` overrides the choice.

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// Everything that the libraries are built from.
const SOURCES: [&str; 7] = [
    "Cargo.toml",
    "Cargo.lock",
    "collector/shim",
    "collector/store",
    "jit-core",
    "jit-ee",
    "replayer",
];

/// Each library's package, and its name.
const LIBRARIES: [(&str, &str); 3] = [
    ("spmi-shim", "spmi_shim"),
    ("spmi-hosted", "spmi_hosted"),
    CORE,
];
const CORE: (&str, &str) = ("jit-core-lib", "jitcore");

/// The hosted worker depends on these C libraries, and calls neither.
const UNUSED_PACKAGES: [&str; 2] = ["libsqlite3-sys", "zstd-sys"];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    println!("cargo::rustc-check-cfg=cfg(embedded)");
    println!("cargo::rerun-if-env-changed=SPMI_EMBED");
    let is_windows = variable("CARGO_CFG_TARGET_OS") == "windows";
    if is_windows {
        assert!(
            variable("CARGO_CFG_TARGET_ENV") == "msvc",
            "build for x86_64-pc-windows-msvc: with other toolchains, the runtime's exceptions skip destructors"
        );
        assert!(
            !variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static"),
            "build without crt-static: the shim has to stand before the C library's exception handler"
        );
        // `spmi show` runs a JIT on the main thread, which has only 1 MiB by default.
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
    let is_release = variable("PROFILE") == "release";
    if env::var("SPMI_EMBED").map_or(is_release, |value| value != "0") {
        embed(is_release, is_windows);
    }
}

fn embed(is_release: bool, is_windows: bool) {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    // A folder of its own, because the outer build holds the lock on the usual one.
    let dir = PathBuf::from(variable("OUT_DIR")).join("libraries");
    let target = variable("TARGET");
    let built = dir.join(&target).join(variable("PROFILE"));
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--locked", "--lib", "--target", &target]);
    for library @ (package, name) in LIBRARIES {
        let path = match is_windows {
            // There is no jit-core for Windows, so it is carried as an empty file.
            true if library == CORE => {
                let empty = dir.with_file_name("empty");
                std::fs::write(&empty, []).expect("cargo's folder is writable");
                println!("cargo::rustc-env=SPMI_LIBRARY_{name}={}", empty.display());
                continue;
            }
            true => built.join(format!("{name}.dll")),
            false => built.join(format!("lib{name}.so")),
        };
        cargo.args(["-p", package]);
        println!("cargo::rustc-env=SPMI_LIBRARY_{name}={}", path.display());
    }
    for package in UNUSED_PACKAGES {
        cargo.arg(format!(
            "--config=profile.release.package.{package}.opt-level=0"
        ));
    }
    let status = cargo
        .args(is_release.then_some("--release"))
        .env("CARGO_TARGET_DIR", &dir)
        .env("CARGO_BUILD_BUILD_DIR", &dir)
        .env("CARGO_PROFILE_RELEASE_STRIP", "debuginfo")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo can be started");
    assert!(status.success(), "spmi's libraries did not build");
    println!("cargo::rustc-cfg=embedded");
}
