//! `base/*.dasm` and `diff/*.dasm`: the listings of the contexts that differ, with the first and
//! last lines that `jit-analyze` reads.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::patch;
use crate::report::{Changed, Report};
use crate::subject::Which;
use crate::text::printable;

/// The file name of each difference. It comes from the id and never from the method's name.
pub fn file_names(report: &Report) -> Vec<String> {
    let mut uses: FxHashMap<String, usize> = FxHashMap::default();
    let name = |changed: Changed| {
        let mut stem: String = changed
            .subject
            .id
            .chars()
            .take(64)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        if changed.subject.target != Default::default() {
            stem = format!("{stem}.{}", changed.subject.target);
        }
        // Several collections can hold one id.
        match *uses
            .entry(stem.clone())
            .and_modify(|count| *count += 1)
            .or_insert(1)
        {
            1 => format!("{stem}.dasm"),
            count => format!("{stem}.{count}.dasm"),
        }
    };
    report.changed().map(name).collect()
}

pub fn write(report: &Report, names: &[String], dir: &Path) -> Result<()> {
    let folders = Which::BOTH.map(|which| dir.join(which.name()));
    folders.iter().try_for_each(|folder| {
        prepare(folder).with_context(|| format!("cannot write to {}", folder.display()))
    })?;
    let changes: Vec<Changed> = report.changed().collect();
    // A task for each folder: files made in one folder at once wait for each other.
    Which::BOTH.par_iter().try_for_each(|&which| {
        changes.iter().zip(names).try_for_each(|(&changed, name)| {
            let path = folders[which].join(name);
            fs::write(&path, listing(changed, which))
                .with_context(|| format!("cannot write {}", path.display()))
        })
    })
}

/// Makes the folder, without the listings of an earlier run: `jit-analyze` would count them.
fn prepare(folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path
            .extension()
            .is_some_and(|extension| extension == "dasm")
        {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

fn listing(changed: Changed, which: Which) -> String {
    let subject = changed.subject;
    let difference = changed.difference;
    let measures = [changed.base, changed.diff][which];
    let name = format!(
        "{} ({})",
        printable(&subject.method),
        printable(&subject.tier)
    );
    let inlining: String = (difference.inlining.iter())
        .map(|change| {
            format!(
                "; inlined {} times: {}\n",
                [change.base, change.diff][which],
                printable(&change.callee)
            )
        })
        .collect();
    format!(
        "; Assembly listing for method {name}\n; {}, context {}\n{inlining}\n{}\n\
         ; Total bytes of code {bytes}, prolog size {}, PerfScore {}, instruction count {}, allocated bytes for code {bytes} \
         for method {name}\n",
        subject.target,
        printable(&subject.id),
        patch::side(&difference.patch.text(), which),
        difference.prolog_bytes[which],
        measures.score,
        measures.instructions,
        bytes = measures.bytes,
    )
}
