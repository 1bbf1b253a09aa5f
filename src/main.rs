//! The `spmi` command. [`cli`] turns flags into a request and a result into text and an exit
//! status; [`jobs`] does the work in between.

mod cli;
mod jobs;

/// With the C library's allocator, unpacking and scoring spend a quarter of their time in it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
