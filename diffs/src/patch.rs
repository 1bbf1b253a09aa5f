//! Two listings laid over each other.
//!
//! A patch is every line of both, each marked ` `, `-` or `+`. Either listing and the unified diff
//! can be had from it, so it is all that a report keeps. It is held deflated: that keeps a run with
//! a difference in every method within memory, and browsers can inflate it, so the same bytes go
//! into `report.html`.
//!
//! A line may end with [`COMMENT`] and a comment. A line of both sides whose comments differ has
//! two, the base's first.

use std::cell::RefCell;
use std::fmt::Write;
use std::hash::BuildHasher;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::{Compress, Compression, FlushCompress};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use similar::{Algorithm, DiffTag, TextDiff};

use crate::isa::{LABEL, NAME};
use crate::listing::{Line, LineKind};
use crate::subject::Which;

/// A control character, which no name in a listing can hold.
const COMMENT: char = '\u{1f}';
/// Where a comment starts, if the code leaves room.
const COMMENT_COLUMN: usize = 48;

/// A line of the base listing, of the diff listing, or of both.
pub type Pair<'a> = [Option<&'a Line>; 2];

/// Pairs the lines that are equal but for their labels.
pub fn align<'a>(base: &'a [Line], diff: &'a [Line]) -> Vec<Pair<'a>> {
    // Labels are all alike, and would pair with any other. Each is known by the instruction after
    // it.
    let keys = |lines: &[Line]| -> Vec<u64> {
        let key = |(index, line): (usize, &Line)| {
            let next = lines
                .get(index + 1)
                .filter(|_| line.kind == LineKind::Label)
                .and_then(|next| next.text.split_whitespace().next());
            FxBuildHasher.hash_one((&line.text, &line.name, next))
        };
        lines.iter().enumerate().map(key).collect()
    };
    let mut pairs = Vec::with_capacity(base.len().max(diff.len()));
    for operation in similar::capture_diff_slices(Algorithm::Myers, &keys(base), &keys(diff)) {
        let (tag, old, new) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            pairs.extend(
                base[old]
                    .iter()
                    .zip(&diff[new])
                    .map(|(a, b)| [Some(a), Some(b)]),
            );
            continue;
        }
        // A label whose first instruction changed is still the same label.
        let mut old = &base[old];
        let mut new = &diff[new];
        let label = |lines: &[Line]| lines.iter().position(|line| line.kind == LineKind::Label);
        loop {
            let shared = label(old).zip(label(new));
            let (removed, added) = shared.unwrap_or((old.len(), new.len()));
            pairs.extend(old[..removed].iter().map(|line| [Some(line), None]));
            pairs.extend(new[..added].iter().map(|line| [None, Some(line)]));
            if shared.is_none() {
                break;
            }
            pairs.push([Some(&old[removed]), Some(&new[added])]);
            (old, new) = (&old[removed + 1..], &new[added + 1..]);
        }
    }
    pairs
}

/// The text of a patch, or `None` if no line differs.
pub fn text(pairs: &[Pair]) -> Option<String> {
    let mut numbers: [FxHashMap<u32, usize>; 2] = Default::default();
    let labels = pairs.iter().filter(|pair| {
        pair.iter()
            .flatten()
            .any(|line| line.kind == LineKind::Label)
    });
    for (number, pair) in labels.enumerate() {
        for (numbers, line) in numbers.iter_mut().zip(pair) {
            numbers.extend(line.map(|line| (line.labels[0], number + 1)));
        }
    }

    let mut out = String::with_capacity(pairs.len() * 40);
    let mut changed = false;
    for pair in pairs {
        let labels = |side: usize| {
            pair[side]
                .iter()
                .flat_map(|line| &line.labels)
                .map(move |offset| (side, *offset))
        };
        let name = |(side, offset): (usize, u32)| numbers[side].get(&offset).copied().ok_or(offset);
        if let [Some(line), Some(twin)] = pair
            && labels(0).map(name).eq(labels(1).map(name))
        {
            write_line(&mut out, ' ', line, &numbers[0], &twin.comment);
            continue;
        }
        changed = true;
        for ((mark, line), numbers) in ['-', '+'].into_iter().zip(pair).zip(&numbers) {
            line.inspect(|line| write_line(&mut out, mark, line, numbers, &line.comment));
        }
    }
    changed.then_some(out)
}

fn write_line(
    out: &mut String,
    mark: char,
    line: &Line,
    numbers: &FxHashMap<u32, usize>,
    other_comment: &str,
) {
    out.push(mark);
    let mut labels = line.labels.iter();
    let mut rest = line.text.as_str();
    while let Some(at) = rest
        .bytes()
        .position(|byte| byte == LABEL as u8 || byte == NAME as u8)
    {
        out.push_str(&rest[..at]);
        if rest[at..].starts_with(NAME) {
            out.push_str(line.name.as_deref().unwrap_or_default());
        } else if let Some(offset) = labels.next() {
            match numbers.get(offset) {
                Some(number) => write!(out, "L{number:02}"),
                None => write!(out, "{offset:#06x}"),
            }
            .expect("a string");
        }
        rest = &rest[at + 1..];
    }
    out.push_str(rest);
    if line.comment != other_comment {
        write!(out, "{COMMENT}{}{COMMENT}{other_comment}", line.comment).expect("a string");
    } else if !line.comment.is_empty() {
        write!(out, "{COMMENT}{}", line.comment).expect("a string");
    }
    out.push('\n');
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    deflated: Vec<u8>,
}

impl Patch {
    pub fn new(text: &str) -> Self {
        thread_local! {
            // Setting up a compressor takes longer than most methods take to compress.
            static COMPRESSOR: RefCell<Compress> = RefCell::new(Compress::new(Compression::new(2), false));
        }
        let mut deflated = Vec::with_capacity(text.len() + text.len() / 8 + 64);
        COMPRESSOR.with_borrow_mut(|compressor| {
            compressor.reset();
            compressor
                .compress_vec(text.as_bytes(), &mut deflated, FlushCompress::Finish)
                .expect("room for the worst case");
        });
        deflated.shrink_to_fit();
        Self { deflated }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        match flate2::bufread::DeflateDecoder::new(self.deflated.as_slice())
            .read_to_string(&mut text)
        {
            Ok(_) => text,
            Err(error) => format!(" ; This listing is damaged: {error}\n"),
        }
    }

    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.deflated)
    }

    /// The changed lines, with three lines around each change.
    pub fn unified(&self) -> String {
        let text = self.text();
        let lines = Which::BOTH.map(|which| side_lines(&text, which).collect::<Vec<_>>());
        let [base, diff] = lines
            .each_ref()
            .map(|lines| Vec::from_iter(lines.iter().map(|line| line.0)));
        let mut out = String::new();
        for hunk in TextDiff::from_slices(&base, &diff)
            .unified_diff()
            .iter_hunks()
        {
            writeln!(out, "{}", hunk.header()).expect("a string");
            for change in hunk.iter_changes() {
                let new = change.new_index().map(|index| lines[Which::Diff][index]);
                let old = change.old_index().map(|index| lines[Which::Base][index]);
                write!(out, "{}", change.tag()).expect("a string");
                write_commented(&mut out, new.or(old).unwrap_or_default());
            }
        }
        out
    }
}

/// One side's lines, each with its comment.
fn side_lines(text: &str, which: Which) -> impl Iterator<Item = (&str, &str)> {
    let marks = [' ', ['-', '+'][which]];
    text.lines().filter_map(move |line| {
        let line = line.strip_prefix(marks)?;
        let (code, comments) = line.split_once(COMMENT).unwrap_or((line, ""));
        let (base, diff) = comments.split_once(COMMENT).unwrap_or((comments, comments));
        Some((code, [base, diff][which]))
    })
}

fn write_commented(out: &mut String, (code, comment): (&str, &str)) {
    if comment.is_empty() {
        writeln!(out, "{code}")
    } else {
        writeln!(out, "{code:COMMENT_COLUMN$}  ; {comment}")
    }
    .expect("a string");
}

/// One side's listing, from the text of a patch.
pub fn side(text: &str, which: Which) -> String {
    let mut out = String::with_capacity(text.len());
    for line in side_lines(text, which) {
        write_commented(&mut out, line);
    }
    out
}

impl Serialize for Patch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.base64())
    }
}

impl<'de> Deserialize<'de> for Patch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let deflated = BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(de::Error::custom)?;
        Ok(Self { deflated })
    }
}
