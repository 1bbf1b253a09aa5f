//! `spmi collect`: folds the spools into one collection per .NET version.
//!
//! The spools lie in a folder beside the output, and stay until the collection is safely in place.
//! Whatever goes wrong before that, [`recover`] can finish the job, and an existing collection has
//! not been touched.

use crate::Launch;
use crate::attachments::Attachments;
use crate::folder::{Folder, NO_DOTNET};
use anyhow::{Context, Result, bail, ensure};
use jit_ee::{Os, Target, Version};
use jit_platform::files::FolderLock;
use jit_platform::signals::Interrupts;
use spmi_store::plan::{Job, PLAN_FILE, Plan};
use spmi_store::spool::Event;
use spmi_store::{Collection, Writer, encoding};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

/// What to do if the output is there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    Append,
    Replace,
}

pub struct Saved {
    pub path: PathBuf,
    pub added: usize,
    pub duplicates: usize,
}

pub struct Collected {
    /// The file that was asked for comes first. Empty if nothing was recorded, and a warning then
    /// says why.
    pub saved: Vec<Saved>,
    /// The command's exit status.
    pub status: i32,
    /// Contexts that were cut off in the spool.
    pub damaged: u64,
    /// Whether a process had to stop recording before its end.
    pub is_cut_short: bool,
    pub warnings: Vec<String>,
    /// JITs and options that a process could not use.
    pub mistakes: Vec<String>,
}

pub fn spool_folder(output: &Path) -> PathBuf {
    let mut name = output.as_os_str().to_owned();
    name.push("-spool");
    name.into()
}

/// `app.net8.spmi` for `app.spmi`.
fn sibling(output: &Path, version: Version) -> PathBuf {
    output.with_extension(format!("{}.spmi", version.label()))
}

struct Fold<'a> {
    output: &'a Path,
    existing: Existing,
    /// The version of the file that is being added to.
    primary: Option<Version>,
    writers: BTreeMap<Version, Writer>,
    attachments: Attachments,
}

impl<'a> Fold<'a> {
    fn new(output: &'a Path, existing: Existing) -> Result<Self> {
        ensure!(
            !output.is_dir(),
            "{} is a folder; name the collection file",
            output.display()
        );
        let mut fold = Fold {
            output,
            existing,
            primary: None,
            writers: BTreeMap::new(),
            attachments: Attachments::default(),
        };
        fold.check_free(output)?;
        if existing == Existing::Append && output.exists() {
            let old = Collection::open(output)?;
            let here = Os::host().runtime_identifier(Target::HOST);
            ensure!(
                old.platform() == here,
                "{} is of {}, and this is {here}; a collection holds one platform",
                output.display(),
                old.platform()
            );
            fold.writer(old.version)?;
        }
        Ok(fold)
    }

    fn check_free(&self, path: &Path) -> Result<()> {
        let is_free = self.existing != Existing::Refuse || !path.exists();
        ensure!(
            is_free,
            "{} already exists; give --append to add to it, or --force to replace it",
            path.display()
        );
        Ok(())
    }

    fn path(&self, version: Version) -> PathBuf {
        if self.primary == Some(version) {
            self.output.to_owned()
        } else {
            sibling(self.output, version)
        }
    }

    fn writer(&mut self, version: Version) -> Result<&mut Writer> {
        if self.existing == Existing::Append {
            self.primary.get_or_insert(version);
        }
        let path = self.path(version);
        match self.writers.entry(version) {
            Entry::Occupied(writer) => Ok(writer.into_mut()),
            Entry::Vacant(vacant) => {
                // Among the spools if they are beside the output, so that a kill leaves only one
                // thing behind.
                let spools = spool_folder(self.output);
                let name = format!("{}.spmi-partial", version.label());
                let scratch = if spools.is_dir() {
                    spools.join(name)
                } else {
                    self.output.with_extension(name)
                };
                let extends = self.existing == Existing::Append && path.exists();
                let writer = if extends {
                    Writer::extend(&scratch, &Collection::open(&path)?)
                } else {
                    Writer::create(&scratch, version)
                };
                Ok(vacant.insert(writer?))
            }
        }
    }

    fn drain(&mut self, folder: &mut Folder, is_last: bool) -> Result<()> {
        folder.drain(is_last, |process, event| {
            let Some(process) = process else {
                return Ok(());
            };
            let writer = self.writer(process.version)?;
            match event {
                Event::Context(context) => writer.add(process, *context),
                Event::Surveyed(surveyed) => writer.add_surveyed(process.uid, surveyed),
                Event::Attachment(attachment) => writer.attach(process.uid, attachment),
                Event::Sighted(sightings) => {
                    self.attachments.sighted(process, sightings);
                    Ok(())
                }
                Event::Sampled(samples) => {
                    self.attachments.sampled(process, samples);
                    Ok(())
                }
                _ => Ok(()),
            }
        })?;
        self.writers
            .values_mut()
            .try_for_each(Writer::write_full_pages)
    }

    fn finish(mut self, folder: &mut Folder) -> Result<Vec<Saved>> {
        self.drain(folder, true)?;
        for (process, attachment) in std::mem::take(&mut self.attachments).finish() {
            self.writer(process.version)?
                .attach(process.uid, attachment)?;
        }
        self.writers
            .retain(|_, writer| writer.added + writer.duplicates > 0);
        self.primary = self.primary.or(self.writers.keys().next_back().copied());
        self.writers
            .keys()
            .try_for_each(|&version| self.check_free(&self.path(version)))?;
        let mut saved = Vec::new();
        for (version, writer) in std::mem::take(&mut self.writers).into_iter().rev() {
            let file = Saved {
                path: self.path(version),
                added: writer.added,
                duplicates: writer.duplicates,
            };
            writer.finish(&file.path)?;
            saved.insert(
                if self.primary == Some(version) {
                    0
                } else {
                    saved.len()
                },
                file,
            );
        }
        Ok(saved)
    }
}

/// Holds the spool folder against another `spmi collect`.
fn lock(folder: &Path, output: &Path) -> Result<FolderLock> {
    let lock =
        FolderLock::take(folder).with_context(|| format!("cannot open {}", folder.display()))?;
    lock.with_context(|| format!("another spmi collect is writing {}", output.display()))
}

fn conclude(
    fold: Result<Fold>,
    mut folder: Folder,
    output: &Path,
    status: i32,
) -> Result<Collected> {
    let saved = fold.and_then(|fold| fold.finish(&mut folder)).with_context(|| {
        let output = output.display();
        let spools = folder.path.display();
        format!(
            "the recording is kept in {spools}, for `spmi collect -o FILE --recover {spools}`; cannot write {output}"
        )
    })?;
    // This also tells processes that are still running to stop recording. One may be starting just
    // now.
    if fs::remove_dir_all(&folder.path).is_err() {
        fs::remove_dir_all(&folder.path)?;
    }
    let damaged = folder.damaged();
    let mut warnings: Vec<String> = folder.warnings.into_iter().collect();
    if folder.is_cut_short {
        warnings
            .push("a process stopped recording early because it could not write its spool: is the disk full?".into());
    }
    if saved.is_empty() {
        warnings.push(if warnings.is_empty() {
            format!("nothing was recorded: {NO_DOTNET}")
        } else {
            "nothing was recorded".into()
        });
    }
    Ok(Collected {
        saved,
        status,
        damaged,
        is_cut_short: folder.is_cut_short,
        warnings,
        mistakes: folder.mistakes.into_iter().collect(),
    })
}

/// Records a command.
pub fn collect(
    output: &Path,
    existing: Existing,
    mut plan: Plan,
    launch: &Launch,
) -> Result<Collected> {
    let path = spool_folder(output);
    if let Err(error) =
        fs::create_dir(&path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
    {
        bail!("cannot write {}: {error}", output.display());
    }
    let _lock = lock(&path, output)?;
    for left in fs::read_dir(&path)? {
        ensure!(
            existing == Existing::Replace,
            "{} holds a recording that was cut short; `spmi collect -o {} --recover` saves it, and deleting it discards it",
            path.display(),
            output.display()
        );
        fs::remove_file(left?.path())?;
    }
    let _interrupts = Interrupts::catch();
    let fold = Fold::new(output, existing).inspect_err(|_| _ = fs::remove_dir(&path))?;
    if let Job::Collect(recording) = &mut plan.job {
        recording.append = existing == Existing::Append;
    }
    let mut folder = Folder::open(&path)?;
    let mut fold = Ok(fold);
    let spools = folder.path.clone();
    let status = folder
        .write_plan(&plan)
        .with_context(|| format!("cannot write {}", output.display()))
        .and_then(|()| {
            launch.run(&spools, || {
                // The command goes on if folding fails. Dropping the writers frees their space for
                // its spools.
                if let Some(error) = fold
                    .as_mut()
                    .ok()
                    .and_then(|fold| fold.drain(&mut folder, false).err())
                {
                    fold = Err(error);
                }
            })
        });
    let status = status.inspect_err(|_| _ = fs::remove_dir_all(&spools))?;
    conclude(fold, folder, output, status)
}

/// Saves the spools that an interrupted [`collect`] left in `spools`.
pub fn recover(output: &Path, mut existing: Existing, spools: &Path) -> Result<Collected> {
    let plan = fs::read(spools.join(PLAN_FILE))
        .ok()
        .and_then(|bytes| encoding::decode::<Plan>(&bytes).ok());
    let Some(Plan {
        job: Job::Collect(recording),
        ..
    }) = plan
    else {
        bail!("there is no recording to recover in {}", spools.display())
    };
    if recording.append && existing == Existing::Refuse {
        existing = Existing::Append;
    }
    let _lock = lock(spools, output)?;
    conclude(
        Ok(Fold::new(output, existing)?),
        Folder::open(spools)?,
        output,
        0,
    )
}
