//! Gained findings as GitHub Actions workflow commands, which put each on its line of a pull
//! request.

use std::collections::BTreeSet;
use std::path::Path;

use crate::findings::{Kind, SourceLine};
use crate::report::Report;
use crate::text::plain_method;
use crate::watch::{Condition, Watch};

/// What a deterministic build writes in place of the repository's folder.
const MAPPED_ROOT: &str = "/_/";

/// A kind of `--fail-on` is an error, and any other a warning. `root` is the repository's folder.
pub fn render(report: &Report, watch: &Watch, root: &Path) -> String {
    let mut commands = BTreeSet::new();
    for kind in Kind::ALL {
        let fails = watch.fail_on.contains(&Condition::Gains(kind));
        let level = if fails { "error" } else { "warning" };
        for (subject, finding) in watch.gained(report, kind) {
            let place = finding.source.as_ref().map(|source| place(source, root));
            let title = property(&format!("spmi: new {}", kind.name()));
            let in_loop = if finding.in_loop { ", in a loop" } else { "" };
            let method = plain_method(&subject.method);
            let text = message(&format!("{method}: {}{in_loop}", finding.detail()));
            commands.insert(format!(
                "::{level} {}title={title}::{text}\n",
                place.unwrap_or_default()
            ));
        }
    }
    commands.into_iter().collect()
}

fn place(source: &SourceLine, root: &Path) -> String {
    let path = Path::new(&source.file);
    let relative = path.strip_prefix(root).or(path.strip_prefix(MAPPED_ROOT));
    let file = relative.unwrap_or(path).to_string_lossy();
    format!("file={},line={},", property(&file), source.line)
}

fn message(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

fn property(text: &str) -> String {
    message(text).replace(':', "%3A").replace(',', "%2C")
}
