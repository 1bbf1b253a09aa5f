//! The files that tests read, and that `SPMI_BLESS` rewrites.

use std::fs;
use std::path::{Path, PathBuf};

/// A path from jit-core's folder.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap().replace("\r\n", "\n")
}

pub fn files_in(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(path(folder)).unwrap();
    let mut files: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// Says where the file differs from what it should hold, or with `SPMI_BLESS` corrects it.
pub fn compare_or_bless(path: &Path, wanted: &str) -> Result<(), String> {
    let actual = read(path);
    if actual == wanted {
        return Ok(());
    }
    if std::env::var_os("SPMI_BLESS").is_some() {
        fs::write(path, wanted).unwrap();
        return Ok(());
    }
    let same = actual
        .lines()
        .zip(wanted.lines())
        .take_while(|(a, b)| a == b)
        .count();
    let excerpt = |text: &str| {
        text.lines()
            .skip(same)
            .take(8)
            .collect::<Vec<_>>()
            .join("\n")
    };
    Err(format!(
        "{}:{}: the file has\n{}\nbut the compiler gives\n{}\nIf that is right, run with SPMI_BLESS=1.",
        path.display(),
        same + 1,
        excerpt(&actual),
        excerpt(wanted)
    ))
}
