//! Holds findings to the markers in `corpora/inspected/Marked.cs`.

use std::collections::{BTreeMap, BTreeSet};

const MARKER: &str = "//! ";
const LAST_LINE: &str = "looks at no line below this one";

/// The kinds on each line, and `loop` if one is in a loop.
pub type Lines = BTreeMap<usize, BTreeSet<String>>;

/// From the JSON of `spmi inspect`.
pub fn found_lines(result: &serde_json::Value) -> Lines {
    let mut lines = Lines::new();
    let methods = result["methods"].as_array().expect("methods").iter();
    for finding in methods.flat_map(|method| method["findings"].as_array().expect("findings")) {
        let Some(line) = finding["line"].as_u64() else {
            continue;
        };
        let text = |field| finding[field].as_str().unwrap_or_default();
        assert!(text("file").ends_with("/Marked.cs"), "{finding}");
        let words = lines.entry(line as usize).or_default();
        words.insert(text("kind").to_owned());
        if finding["in_loop"] == true {
            words.insert("loop".to_owned());
        }
    }
    lines
}

/// How many lines are marked, and the lines that have other findings than their marker says.
pub fn judge(source: &str, mut found: Lines) -> (usize, Vec<String>) {
    let mut marked = 0;
    let mut wrong = Vec::new();
    let lines = source.lines().take_while(|line| !line.contains(LAST_LINE));
    for (line, number) in lines.zip(1..) {
        let marker = line.split_once(MARKER).map_or("", |(_, marker)| marker);
        let mut words = found.remove(&number).unwrap_or_default();
        let mut expected = BTreeSet::new();
        for word in marker.split_whitespace() {
            match word.strip_suffix('?') {
                Some(allowed) => words.remove(allowed),
                None => expected.insert(word.to_owned()),
            };
        }
        marked += usize::from(!expected.is_empty());
        if words != expected {
            wrong.push(format!("{number} has {words:?}: {}", line.trim()));
        }
    }
    (marked, wrong)
}
