//! Saying what was recorded.

use super::output;
use crate::jobs::progress::{Recorded, RecordedFile};
use spmi_diffs::text::{counted, thousands};

/// On the standard error, because the standard output is the recorded command's.
pub fn describe(recorded: &Recorded) {
    let collected = &recorded.collected;
    for (index, warning) in collected.warnings.iter().enumerate() {
        // When nothing was recorded, the last warning says why.
        let is_fatal = recorded.files.is_empty() && index + 1 == collected.warnings.len();
        output::note(if is_fatal { "error" } else { "warning" }, warning);
    }
    for mistake in &collected.mistakes {
        output::note("error", mistake);
    }
    if collected.damaged > 0 {
        output::warn(format!(
            "lost {} that a process was writing when it stopped",
            counted(collected.damaged as usize, "context")
        ));
    }
    for file in &recorded.files {
        output::note("spmi", file_line(file));
    }
}

fn file_line(file: &RecordedFile) -> String {
    let mut details = format!("{} KB", thousands(file.bytes.div_ceil(1000)));
    if file.contexts != file.added {
        details += &format!(", {} in all", counted(file.contexts, "context"));
    }
    if file.duplicates > 0 {
        details += &format!("; dropped {}", counted(file.duplicates, "duplicate"));
    }
    format!(
        "recorded {} of {} in {} ({details})",
        counted(file.added, "context"),
        file.version,
        file.path.display()
    )
}
