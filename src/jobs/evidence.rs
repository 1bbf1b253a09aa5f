//! What collections hold besides their contexts: samples, and source lines.

use jit_ee::{FieldHandle, MethodHandle};
use serde::de::DeserializeOwned;
use spmi_diffs::findings::{self, SourceLine};
use spmi_replayer::Item;
use spmi_store::samples::{self, CodeKey, Samples};
use spmi_store::sources::{self, Sources};
use spmi_store::{Collection, Header, encoding};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

/// Milliseconds by code offset.
pub type CodeSamples = BTreeMap<u32, u64>;

#[derive(Default)]
pub struct Evidence {
    /// Of all the collections together. `None` if none was sampled.
    pub samples: Option<Samples>,
    /// For each collection, by the id of the context.
    by_context: HashMap<PathBuf, HashMap<String, CodeSamples>>,
    /// By the uid of the process.
    sources: BTreeMap<u64, ProcessSources>,
    no_sources: ProcessSources,
    /// Whether a collection is of format 1, which has no attachments.
    has_old_format: bool,
    /// For each attachment that could not be read, what to tell the user.
    pub damage: BTreeSet<String>,
}

#[derive(Default)]
pub struct ProcessSources(pub Sources);

impl findings::Sources for ProcessSources {
    fn line(&self, method: MethodHandle, il_offset: u32) -> Option<SourceLine> {
        let (document, line) = self.0.line(method.0, il_offset)?;
        Some(SourceLine {
            file: document.path.clone(),
            line,
        })
    }

    fn first_refusal(&self, method: MethodHandle) -> Option<&str> {
        self.0.first_refusals.get(&method.0).map(String::as_str)
    }

    fn field_name(&self, field: FieldHandle) -> Option<&str> {
        self.0.fields.get(&field.0).map(String::as_str)
    }
}

impl Evidence {
    pub fn read(collections: &[Collection]) -> Evidence {
        let mut evidence = Evidence::default();
        for collection in collections {
            evidence.has_old_format |= collection.format == 1;
            let sources = evidence.attached(collection, sources::KIND);
            let sources = sources
                .into_iter()
                .map(|(uid, it)| (uid, ProcessSources(it)));
            evidence.sources.extend(sources);

            let mut samples: Option<Samples> = None;
            for (_, part) in evidence.attached(collection, samples::KIND) {
                samples.get_or_insert_default().merge(part);
            }
            if let Some(samples) = samples {
                let owners = owners(collection, samples.code.clone());
                evidence.by_context.insert(collection.path.clone(), owners);
                evidence.samples.get_or_insert_default().merge(samples);
            }
        }
        evidence
    }

    /// The attachments of a kind, each with the uid of its process.
    fn attached<T: DeserializeOwned>(
        &mut self,
        collection: &Collection,
        kind: &str,
    ) -> Vec<(u64, T)> {
        let mut decoded = Vec::new();
        for (process, attachment) in collection.attachments_of_kind(kind) {
            match attachment.and_then(|attachment| encoding::decode(&attachment.bytes)) {
                Ok(value) => decoded.push((process, value)),
                Err(error) => {
                    let path = collection.path.display();
                    self.damage
                        .insert(format!("Some {kind} of {path} are damaged: {error:#}"));
                }
            }
        }
        decoded
    }

    pub fn program_millis(&self) -> Option<u64> {
        self.samples.as_ref().map(Samples::program_millis)
    }

    pub fn samples_of(&self, collection: &Collection, header: &Header) -> Option<&CodeSamples> {
        self.by_context.get(&collection.path)?.get(&header.id)
    }

    pub fn millis_of(&self, collection: &Collection, header: &Header) -> u64 {
        let samples = self.samples_of(collection, header);
        samples.map_or(0, |samples| samples.values().sum())
    }

    pub fn sources_of(&self, item: &Item) -> &ProcessSources {
        self.sources
            .get(&item.process.uid)
            .unwrap_or(&self.no_sources)
    }

    pub fn all_sources(&self) -> impl Iterator<Item = &Sources> {
        self.sources.values().map(|sources| &sources.0)
    }

    /// For each of these assemblies that has no source lines, a sentence that says why.
    pub fn missing_lines<'a>(&self, assemblies: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        if self.has_old_format {
            let note = "There are no source lines: the collection is from before spmi read PDBs. Record it again";
            return vec![note.to_owned()];
        }
        let assemblies: BTreeSet<&str> = assemblies.into_iter().collect();
        let mut by_reason: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for (file, why) in self.all_sources().flat_map(|sources| &sources.missing) {
            let stem = file
                .rsplit_once('.')
                .map_or(file.as_str(), |(stem, _)| stem);
            if assemblies.contains(stem) {
                by_reason.entry(why).or_default().insert(file);
            }
        }
        let sentence = |(why, files): (&str, BTreeSet<&str>)| {
            format!(
                "No source lines for {}: {why}",
                Vec::from_iter(files).join(", ")
            )
        };
        by_reason.into_iter().map(sentence).collect()
    }
}

/// Where several contexts have the same key, the first gets all of its time.
fn owners(
    collection: &Collection,
    mut code: BTreeMap<CodeKey, CodeSamples>,
) -> HashMap<String, CodeSamples> {
    let headers = collection
        .pages()
        .flat_map(|page| collection.listing(page).headers);
    let owned = headers.filter_map(|header| {
        let samples = code.remove(&CodeKey::of_saved(&header))?;
        Some((header.id, samples))
    });
    owned.collect()
}
