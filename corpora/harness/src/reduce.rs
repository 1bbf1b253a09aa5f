//! Shrinks a program while it keeps failing, by changing the parts that its generator marked.
//!
//! Candidates are tried many at a time, since they then share a compile and a process. Outer parts
//! come first. Each edit is tried alone, and those that work are then joined as far as they still
//! do.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use anyhow::Result;

use crate::marked::{self, Part};

/// Candidates in one question.
const AT_ONCE: usize = 64;

/// Ranges of the text, in order, each with what takes its place.
type Edit = Vec<(Range<usize>, String)>;

/// `still_fail` is given marked texts, and tells for each whether it has the failure.
pub fn reduce(
    mut text: String,
    mut still_fail: impl FnMut(&[String]) -> Result<Vec<bool>>,
) -> Result<String> {
    let mut tried: HashSet<String> = HashSet::new();
    loop {
        let length = text.len();
        let mut depth = 0;
        while marked::parts(&text).iter().any(|part| part.depth == depth) {
            match shrink_at(&text, depth, &mut tried, &mut still_fail)? {
                Some(smaller) => text = smaller,
                None => depth += 1,
            }
        }
        if text.len() == length {
            return Ok(text);
        }
        // What was needed may not be any more.
        tried.clear();
    }
}

/// `tried` has the edits that were of no use, by what they replace with what.
fn shrink_at(
    text: &str,
    depth: usize,
    tried: &mut HashSet<String>,
    still_fail: &mut impl FnMut(&[String]) -> Result<Vec<bool>>,
) -> Result<Option<String>> {
    let identity = |edit: &Edit| {
        let (range, replacement) = &edit[0];
        // The same text can stand in several places, which differ in what comes before them.
        let occurrence = text[..range.start].matches(&text[range.clone()]).count();
        format!("{occurrence} {} {replacement}", &text[range.clone()])
    };
    let mut edits = edits_at(text, depth);
    edits.retain(|edit| !tried.contains(&identity(edit)));
    for some in edits.chunks(AT_ONCE) {
        let candidates: Vec<String> = some.iter().map(|edit| apply(text, edit)).collect();
        let mut joined: Vec<Edit> = Vec::new();
        for (edit, works) in some.iter().zip(still_fail(&candidates)?) {
            if !works {
                tried.insert(identity(edit));
            } else if let Some(both) = join(joined.last().map_or(&[], Vec::as_slice), edit) {
                joined.push(both);
            }
        }
        let mut candidates: Vec<String> = joined.iter().map(|edit| apply(text, edit)).collect();
        if candidates.len() > 1 {
            let last_that_works = still_fail(&candidates)?.iter().rposition(|&works| works);
            candidates.truncate(last_that_works.map_or(0, |index| index + 1));
        }
        if let Some(smallest) = candidates.pop() {
            return Ok(Some(smallest));
        }
    }
    Ok(None)
}

fn edits_at(text: &str, depth: usize) -> Vec<Edit> {
    let parts = marked::parts(text);
    let mut edits = Vec::new();
    let mut owners = BTreeSet::new();
    for part in parts.iter().filter(|part| part.depth == depth) {
        match part.owner() {
            Some(owner) if owners.insert(owner) => edits.extend(removal(text, &parts, owner)),
            Some(_) => {}
            None => edits.extend(replacements(text, &parts, part)),
        }
    }
    edits
}

/// Of all that belongs to a name, if nothing else mentions it.
fn removal(text: &str, parts: &[Part], name: &str) -> Option<Edit> {
    let mut edit = Edit::new();
    for part in parts.iter().filter(|part| part.owner() == Some(name)) {
        if edit
            .last()
            .is_none_or(|last| last.0.end <= part.range.start)
        {
            edit.push((part.range.clone(), String::new()));
        }
    }
    let rest = marked::plain(&apply(text, &edit));
    let mut words = rest.split(|it: char| !it.is_ascii_alphanumeric());
    (!words.any(|word| word == name)).then_some(edit)
}

/// The part's simplest form, and the outermost parts in it that could stand for it.
fn replacements(text: &str, parts: &[Part], part: &Part) -> Vec<Edit> {
    let mut choices = Vec::new();
    if marked::plain(&text[part.range.clone()]) != part.label {
        choices.push(part.label);
    }
    let mut taken_to = part.range.start + 1;
    for inner in parts.iter().filter(|inner| inner.label == part.label) {
        if inner.range.start >= taken_to && inner.range.end < part.range.end {
            choices.push(&text[inner.range.clone()]);
            taken_to = inner.range.end;
        }
    }
    let edit = |choice: &str| vec![(part.range.clone(), choice.to_owned())];
    choices.into_iter().map(edit).collect()
}

/// None if they overlap.
fn join(first: &[(Range<usize>, String)], second: &Edit) -> Option<Edit> {
    let mut both = [first, second].concat();
    both.sort_by_key(|(range, _)| range.start);
    (both.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start)).then_some(both)
}

fn apply(text: &str, edit: &Edit) -> String {
    let mut result = text.to_owned();
    for (range, replacement) in edit.iter().rev() {
        result.replace_range(range.clone(), replacement);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::reduce;
    use crate::marked::{belonging_to, optional, plain, replaceable};

    fn reduced(text: String, fails: impl Fn(&str) -> bool) -> String {
        let all_fail = |texts: &[String]| Ok(texts.iter().map(|it| fails(&plain(it))).collect());
        plain(&reduce(text, all_fail).unwrap())
    }

    #[test]
    fn what_fails_is_lifted_out_and_keeps_its_declarations() {
        let sum = replaceable("0", &format!("({} + 1)", replaceable("0", "bad(x)")));
        let inner = optional("first; ") + &optional(&format!("use({sum}); "));
        let text = belonging_to("x", "int x; ")
            + &belonging_to("y", "int y; ")
            + &optional(&format!("if (y) {{ {inner}}}"));
        assert_eq!(
            reduced(text, |it| it.contains("bad")),
            "int x; use(bad(x)); "
        );
    }

    #[test]
    fn edits_that_work_only_alone_are_not_joined() {
        let text = ["a", "b", "c"].map(optional).concat();
        assert_eq!(reduced(text, |it| !it.is_empty()).len(), 1);
    }
}
