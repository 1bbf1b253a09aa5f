//! The text of source lines. A file is used only if it has the checksum that its PDB gave, so an
//! edited file never shows a wrong line.

use super::evidence::Evidence;
use sha2::Digest;
use spmi_diffs::annotated::Stretch;
use spmi_diffs::findings::SourceLine;
use spmi_diffs::text::counted;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The line ends of C# (ECMA-334, 6.3.2), once CR LF has become LF.
const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

pub struct SourceFiles<'a> {
    /// By path. Processes of different builds can have several.
    checksums: BTreeMap<&'a str, BTreeSet<&'a [u8]>>,
    /// Where to look for files that have moved.
    roots: Vec<PathBuf>,
    files: BTreeMap<String, Result<Vec<String>, Trouble>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    NotFound,
    Changed,
}

impl<'a> SourceFiles<'a> {
    /// The current folder is a root too.
    pub fn new(evidence: &'a Evidence, roots: &[PathBuf]) -> Self {
        let mut checksums: BTreeMap<&str, BTreeSet<&[u8]>> = BTreeMap::new();
        for document in evidence
            .all_sources()
            .flat_map(|sources| &sources.documents)
        {
            checksums
                .entry(&document.path)
                .or_default()
                .insert(&document.checksum);
        }
        SourceFiles {
            checksums,
            roots: roots.iter().cloned().chain([".".into()]).collect(),
            files: BTreeMap::new(),
        }
    }

    /// Without its indentation.
    pub fn text(&mut self, source: &SourceLine) -> Option<String> {
        if !self.files.contains_key(&source.file) {
            self.files
                .insert(source.file.clone(), self.find(&source.file));
        }
        let lines = self.files[&source.file].as_ref().ok()?;
        Some(
            lines
                .get(source.line.checked_sub(1)? as usize)?
                .trim()
                .to_owned(),
        )
    }

    pub fn fill_in(&mut self, listing: &mut [Stretch]) {
        for stretch in listing {
            let source = stretch.statement.as_ref().and_then(|it| it.source.as_ref());
            stretch.text = source.and_then(|source| self.text(source));
        }
    }

    /// The path itself, then each of its endings under each root.
    fn find(&self, path: &str) -> Result<Vec<String>, Trouble> {
        let parts: Vec<&str> = path
            .split(['/', '\\'])
            .filter(|part| !part.is_empty())
            .collect();
        let endings = (0..parts.len()).map(|first| parts[first..].join("/"));
        let moved =
            endings.flat_map(|ending| self.roots.iter().map(move |root| root.join(&ending)));
        let mut trouble = Trouble::NotFound;
        for candidate in [PathBuf::from(path)]
            .into_iter()
            .chain(moved)
            .filter(|it| it.is_file())
        {
            match self.read_if_same(&candidate, path) {
                Some(lines) => return Ok(lines),
                None => trouble = Trouble::Changed,
            }
        }
        Err(trouble)
    }

    fn read_if_same(&self, candidate: &Path, path: &str) -> Option<Vec<String>> {
        let bytes = std::fs::read(candidate).ok()?;
        let digests = [
            &sha2::Sha256::digest(&bytes)[..],
            &sha1::Sha1::digest(&bytes)[..],
        ]
        .map(<[u8]>::to_vec);
        let mut expected = self.checksums.get(path)?.iter();
        if !expected.all(|checksum| digests.iter().any(|digest| digest == checksum)) {
            return None;
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
        Some(text.split(LINE_ENDS).map(str::to_owned).collect())
    }

    /// A sentence for each reason why files that were asked for could not be shown.
    pub fn notes(&self) -> Vec<String> {
        let reasons = [
            (
                Trouble::NotFound,
                "not found",
                "--source DIR says where the sources are now",
            ),
            (
                Trouble::Changed,
                "changed since the build",
                "The line numbers are those of the build",
            ),
        ];
        let note = |(trouble, what, advice)| {
            let mut files = self
                .files
                .iter()
                .filter(|(_, found)| **found == Err(trouble));
            let (first, _) = files.next()?;
            let others = match files.count() {
                0 => String::new(),
                more => format!(" and {}", counted(more, "more source file")),
            };
            Some(format!(
                "No source text for {first}{others}: {what}. {advice}"
            ))
        };
        reasons.into_iter().filter_map(note).collect()
    }
}
