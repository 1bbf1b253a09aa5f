//! From the methods that a process reports to their source lines.

use crate::pdb::{self, Pdb};
use spmi_store::sources::{Document, ModuleFile, SequencePoint, Sighting, Sources};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;

/// The PDBs that have been looked for. Processes of one program share them.
#[derive(Default)]
pub(crate) struct Pdbs(Vec<(ModuleFile, Result<Rc<Pdb>, String>)>);

impl Pdbs {
    fn of(&mut self, module: &ModuleFile) -> Result<Rc<Pdb>, String> {
        if let Some((_, known)) = self.0.iter().find(|(other, _)| other == module) {
            return known.clone();
        }
        let found = pdb::open(module).map(Rc::new);
        self.0.push((module.clone(), found.clone()));
        found
    }
}

/// Gathers the sources of one process.
#[derive(Default)]
pub(crate) struct Gatherer {
    sources: Sources,
    modules: HashMap<u64, Option<Module>>,
    document_numbers: BTreeMap<Document, u32>,
}

struct Module {
    pdb: Rc<Pdb>,
    /// From a row of the PDB to an index among the documents of the process.
    documents: HashMap<u32, u32>,
}

impl Gatherer {
    pub(crate) fn add(&mut self, sighting: Sighting, pdbs: &mut Pdbs) {
        match sighting {
            Sighting::Module { module, file } => {
                let opened = file.and_then(|file| self.open(&file, pdbs));
                self.modules.insert(module, opened);
            }
            Sighting::Method {
                method,
                module,
                token,
            } => {
                let points = self.look_up(module, token).unwrap_or_default();
                // Unloading frees handles. One that has stood for two methods gives no lines.
                let known = self.sources.methods.entry(method).or_insert(points.clone());
                if *known != points {
                    known.clear();
                }
            }
            Sighting::NeverInlined { method, reason } => {
                self.sources.first_refusals.insert(method, reason);
            }
            Sighting::Field { field, name } => {
                self.sources.fields.insert(field, name);
            }
        }
    }

    pub(crate) fn finish(mut self) -> Sources {
        self.sources.methods.retain(|_, points| !points.is_empty());
        self.sources
    }

    fn open(&mut self, file: &ModuleFile, pdbs: &mut Pdbs) -> Option<Module> {
        match pdbs.of(file) {
            Ok(pdb) => Some(Module {
                pdb,
                documents: HashMap::new(),
            }),
            Err(why) => {
                let path = Path::new(file.carried.as_ref().unwrap_or(&file.path));
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                self.sources.missing.insert(name.into_owned(), why);
                None
            }
        }
    }

    fn look_up(&mut self, module: u64, token: u32) -> Option<Vec<SequencePoint>> {
        let module = self.modules.get_mut(&module)?.as_mut()?;
        let mut points = module.pdb.sequence_points(token)?;
        for point in &mut points {
            if !module.documents.contains_key(&point.document) {
                let document = module.pdb.document(point.document)?;
                let all = &mut self.sources.documents;
                let number = self
                    .document_numbers
                    .entry(document)
                    .or_insert_with_key(|document| {
                        all.push(document.clone());
                        all.len() as u32 - 1
                    });
                module.documents.insert(point.document, *number);
            }
            point.document = module.documents[&point.document];
        }
        Some(points)
    }
}
