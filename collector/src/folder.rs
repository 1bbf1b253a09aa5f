//! Reading every spool in a folder, as they grow.

use anyhow::Result;
use spmi_store::plan::{PLAN_FILE, Plan};
use spmi_store::spool::{EXTENSION, Event, STOPPED_EXTENSION, SpoolReader};
use spmi_store::{Process, encoding};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What to say when no process took the shim.
pub(crate) const NO_DOTNET: &str = "the command ran no .NET code that spmi could see. A native AOT app has no JIT, \
    and a 32-bit one cannot take the shim. With --process, check the pattern";

#[derive(Default)]
struct Spool {
    reader: SpoolReader,
    process: Option<Arc<Process>>,
}

pub(crate) struct Folder {
    pub path: PathBuf,
    spools: BTreeMap<PathBuf, Spool>,
    pub warnings: BTreeSet<String>,
    pub mistakes: BTreeSet<String>,
    /// Whether some process could not write all that it had.
    pub is_cut_short: bool,
}

impl Folder {
    pub(crate) fn open(path: &Path) -> Result<Folder> {
        Ok(Folder {
            path: std::path::absolute(path)?,
            spools: BTreeMap::new(),
            warnings: BTreeSet::new(),
            mistakes: BTreeSet::new(),
            is_cut_short: false,
        })
    }

    pub(crate) fn write_plan(&self, plan: &Plan) -> Result<()> {
        Ok(fs::write(
            self.path.join(PLAN_FILE),
            encoding::encode(plan),
        )?)
    }

    /// How many processes took the shim.
    pub(crate) fn processes(&self) -> usize {
        self.spools.len()
    }

    pub(crate) fn damaged(&self) -> u64 {
        self.spools.values().map(|spool| spool.reader.damaged).sum()
    }

    /// Passes on the events that are new, but for warnings, mistakes and process records. `is_last`
    /// says that no more will come.
    pub(crate) fn drain(
        &mut self,
        is_last: bool,
        mut each: impl FnMut(Option<&Arc<Process>>, Event) -> Result<()>,
    ) -> Result<()> {
        let mut entries = fs::read_dir(&self.path)?.collect::<Result<Vec<_>, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        for entry in entries {
            let path = entry.path();
            self.is_cut_short |= path.extension() == Some(STOPPED_EXTENSION.as_ref());
            if path.extension() != Some(EXTENSION.as_ref()) {
                continue;
            }
            // Not the entry's own: Windows does not keep that up to date while a file is open.
            let length = fs::metadata(&path)?.len();
            let spool = self.spools.entry(path.clone()).or_default();
            if length <= spool.reader.offset && !is_last {
                continue;
            }
            // Only as far as it is now: a process that outlives the command could keep this going
            // for ever.
            let mut file = File::open(&path)?;
            file.seek(SeekFrom::Start(spool.reader.offset))?;
            let mut source = file.take(length.saturating_sub(spool.reader.offset));
            while let Some(event) = spool.reader.next(&mut source, is_last)? {
                match event {
                    Event::Process(process) => spool.process = Some(Arc::new(process)),
                    Event::Warning(warning) => drop(self.warnings.insert(warning)),
                    Event::Mistake(mistake) => drop(self.mistakes.insert(mistake)),
                    event => each(spool.process.as_ref(), event)?,
                }
            }
        }
        Ok(())
    }
}
