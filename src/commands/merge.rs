use crate::args::{FilterArgs, open_collections};
use crate::output::{self, JsonArg, Status};
use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use spmi_diffs::text::counted;
use spmi_replayer::{Item, Selected};
use spmi_store::{Collection, Writer};
use std::path::PathBuf;

/// Join collections into one, dropping duplicates and damage
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi merge -o all.spmi a.spmi b.spmi
  spmi merge -o hot.spmi collections/ --tier Tier1")]
pub struct Args {
    #[command(flatten)]
    destination: Destination,
    /// Collections, or folders of them
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(clap::Args)]
pub struct Destination {
    /// The collection to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace an existing file
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    json: JsonArg,
}

impl Destination {
    pub fn check_free(&self) -> Result<()> {
        ensure!(
            self.force || !self.output.exists(),
            "{} already exists; give --force to replace it",
            self.output.display()
        );
        Ok(())
    }

    /// Writes the selected contexts, each after `amend` has seen it.
    pub fn copy(&self, selected: &Selected, mut amend: impl FnMut(&mut Item)) -> Result<Status> {
        let mut sources = selected.samples().map(|item| item.collection);
        let first = sources
            .next()
            .context("none of the selected contexts can be read")?;
        if let Some(other) = sources.find(|other| other.version != first.version) {
            let [a, b] = [first, other]
                .map(|c: &Collection| format!("{} is of {}", c.path.display(), c.version));
            bail!("{a} and {b}; a collection holds one version");
        }
        let cannot_write = || format!("cannot write {}", self.output.display());
        let scratch = self
            .output
            .with_extension(format!("{}.spmi-partial", std::process::id()));
        let mut writer = Writer::create(&scratch, first.version).with_context(cannot_write)?;
        let bar = output::progress(selected.count());
        let copied = selected.for_each(|mut item| {
            bar.inc(1);
            amend(&mut item);
            writer.add(&item.process, item.context)
        });
        drop(bar);
        let (damage, added, duplicates) = (
            copied.with_context(cannot_write)?,
            writer.added,
            writer.duplicates,
        );
        writer.finish(&self.output).with_context(cannot_write)?;
        let json = json!({
            "contexts": added, "duplicates": duplicates, "damaged": damage.len(),
            "processes": Collection::open(&self.output)?.process_count(), "interface": first.version.guid().to_string(),
        });
        let dropped = if duplicates > 0 {
            format!(", and dropped {}", counted(duplicates, "duplicate"))
        } else {
            String::new()
        };
        self.json.emit(&json, || {
            format!(
                "Wrote {} to {}{dropped}\n",
                counted(added, "context"),
                self.output.display()
            )
        })?;
        Ok(output::report_damage(&damage))
    }
}

pub fn run(args: Args) -> Result<Status> {
    args.destination.check_free()?;
    args.destination.copy(
        &Selected::new(open_collections(&args.inputs)?, &args.filter.filter())?,
        |_| (),
    )
}
