use super::shared::output::{self, Status};
use anyhow::Result;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  spmi completions bash > ~/.local/share/bash-completion/completions/spmi
  spmi completions fish > ~/.config/fish/completions/spmi.fish")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut cli: clap::Command) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "spmi", &mut script);
    output::print(&String::from_utf8_lossy(&script))?;
    Ok(Status::Clean)
}
