//! Finding the portable PDB that belongs to an assembly: inside it, beside it, or where the
//! compiler wrote it. One of another build is never used.

mod bundle;
mod bytes;
mod image;
mod portable;

pub(crate) use portable::Pdb;

use spmi_store::sources::{FileStamp, ModuleFile};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

/// The error says, for the user, why the module has no source lines.
pub(crate) fn open(module: &ModuleFile) -> Result<Pdb, String> {
    let mut image =
        read_unchanged(module).ok_or("it was replaced or removed while the program ran")?;
    if let Some(name) = &module.carried {
        image = bundle::file(&image, name).ok_or("it was loaded from memory")?;
    }
    let link = image::link(&image).ok_or("it was built without a PDB")?;
    if !link.is_portable {
        return Err("its PDB is of the Windows format; build with DebugType=portable".to_owned());
    }
    let is_of_this_build = |pdb: &Pdb| pdb.id() == Some(&link.id);
    if let Some((size, deflated)) = link.embedded {
        let mut bytes = Vec::new();
        let mut inflater = flate2::read::DeflateDecoder::new(deflated).take(size as u64);
        let pdb = inflater
            .read_to_end(&mut bytes)
            .ok()
            .and_then(|_| Pdb::parse(bytes));
        return pdb
            .filter(is_of_this_build)
            .ok_or("its embedded PDB is damaged".to_owned());
    }

    let name = link.path.rsplit(['/', '\\']).next().unwrap_or_default();
    let assembly = Path::new(&module.path);
    let places = [
        assembly.with_file_name(name),
        assembly.with_extension("pdb"),
        PathBuf::from(&link.path),
    ];
    let mut trouble = None;
    for path in places.iter().filter(|path| path.is_file()) {
        let problem = match fs::read(path).ok().and_then(Pdb::parse) {
            Some(pdb) if is_of_this_build(&pdb) => return Ok(pdb),
            Some(_) => "is of another build",
            None => "is damaged",
        };
        trouble.get_or_insert(format!("its PDB, {name}, {problem}"));
    }
    Err(trouble.unwrap_or(format!("its PDB, {name}, was not beside it")))
}

fn read_unchanged(module: &ModuleFile) -> Option<Vec<u8>> {
    let mut file = File::open(&module.path).ok()?;
    let mut image = Vec::new();
    file.read_to_end(&mut image).ok()?;
    (FileStamp::of(&file.metadata().ok()?) == module.stamp).then_some(image)
}
