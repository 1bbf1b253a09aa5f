//! The `spmi` command. [`cli`] turns flags into a request and a result into text and an exit
//! status; [`jobs`] does the work in between.

mod cli;
mod jobs;

fn main() -> std::process::ExitCode {
    cli::main()
}
