//! A job's progress, on the standard error.

use super::{output, recording};
use crate::jobs::progress::{Event, Pass, Progress};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use spmi_collector::Tiering;

pub struct Console;

impl Progress for Console {
    fn tell(&self, event: Event) {
        let message = match event {
            Event::FoundCollections(paths) => {
                let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                format!("using {}", names.join(", "))
            }
            Event::UsingBundled => {
                "there is no collection (*.spmi) here, so using the bundled one".to_owned()
            }
            Event::UnrecordedCalls { collection, calls } => format!(
                "{} has no answers to {}, so a compile that asks one misses; `spmi learn` says what hints to give before recording again",
                collection.display(),
                calls.join(", ")
            ),
            Event::Filling {
                path,
                tiering,
                no_r2r,
            } => {
                let is_tiered = tiering == Tiering::On;
                let tiering = if is_tiered { " --tiering on" } else { "" };
                let no_r2r = if no_r2r { " --no-r2r" } else { "" };
                format!("recording{tiering}{no_r2r} into {}", path.display())
            }
            Event::RecordingWorkload(name) => format!("recording {name}"),
            Event::Recorded(recorded) => return recording::describe(recorded),
        };
        output::note("spmi", message);
    }

    /// A bar, if the standard error is a terminal.
    fn begin(&self, contexts: usize) -> Box<dyn Pass> {
        let template = "{bar:40} {human_pos}/{human_len} contexts, {eta} left";
        let bar = ProgressBar::new(contexts as u64)
            .with_style(ProgressStyle::with_template(template).expect("a template"))
            .with_finish(ProgressFinish::AndClear);
        Box::new(bar)
    }
}

impl Pass for ProgressBar {
    fn advance(&self) {
        self.inc(1);
    }
}
