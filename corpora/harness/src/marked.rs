//! Source text in which a generator has marked the parts that the reducer may change.
//!
//! A part is written `START label BODY text END`, with control characters, and parts nest. The
//! label is the simplest text that could stand in the part's place, so parts with one label can
//! stand in for each other. A label `@name` says that the part belongs to the declaration of that
//! name, as an argument belongs to its parameter.

use std::ops::Range;

const START: char = '\u{1}';
const BODY: char = '\u{2}';
const END: char = '\u{3}';

/// An expression, for which `simplest` could stand.
pub fn replaceable(simplest: &str, text: &str) -> String {
    format!("{START}{simplest}{BODY}{text}{END}")
}

/// A statement, or anything else that can be left out.
pub fn optional(text: &str) -> String {
    replaceable("", text)
}

/// All parts of one name go together, once nothing else mentions the name.
pub fn belonging_to(name: &str, text: &str) -> String {
    replaceable(&format!("@{name}"), text)
}

/// The text for a compiler. Every item of a list ends in a comma, so that any can be left out.
pub fn plain(marked: &str) -> String {
    let mut text = String::with_capacity(marked.len());
    let mut in_label = false;
    for character in marked.chars() {
        match character {
            START => in_label = true,
            BODY => in_label = false,
            END => {}
            _ if in_label => {}
            _ => text.push(character),
        }
    }
    text.replace(", )", ")").replace(", }", " }")
}

pub struct Part<'a> {
    pub label: &'a str,
    /// With its marks.
    pub range: Range<usize>,
    /// How many parts are around it.
    pub depth: usize,
}

impl Part<'_> {
    pub fn owner(&self) -> Option<&str> {
        self.label.strip_prefix('@')
    }
}

/// In the order of their starts.
pub fn parts(marked: &str) -> Vec<Part<'_>> {
    let mut parts: Vec<Part> = Vec::new();
    let mut open = Vec::new();
    for (position, character) in marked.char_indices() {
        match character {
            START => {
                let (label, _) = marked[position + 1..]
                    .split_once(BODY)
                    .expect("a part has a label");
                parts.push(Part {
                    label,
                    range: position..position,
                    depth: open.len(),
                });
                open.push(parts.len() - 1);
            }
            END => parts[open.pop().expect("parts nest")].range.end = position + 1,
            _ => {}
        }
    }
    parts
}
