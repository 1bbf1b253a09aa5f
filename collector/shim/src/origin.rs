//! Describing where the recorded process runs, and how it was started.

use jit_ee::Target;
use spmi_store::Origin;

/// The runtime's settings that decide what it asks the JIT to compile.
const LAUNCH_SETTINGS: [&str; 6] = [
    "ReadyToRun",
    "TieredCompilation",
    "TieredPGO",
    "TC_QuickJit",
    "TC_QuickJitForLoops",
    "TC_CallCountingDelayMs",
];

/// `runtime` is the version of its runtime.
pub(crate) fn of_this_process(runtime: String) -> Origin {
    let setting = |name: &str| {
        let value = std::env::var(format!("DOTNET_{name}")).ok()?;
        Some((name.to_owned(), value))
    };
    Origin {
        os: std::env::consts::OS.into(),
        architecture: Target::HOST,
        runtime,
        launch: LAUNCH_SETTINGS.into_iter().filter_map(setting).collect(),
    }
}
