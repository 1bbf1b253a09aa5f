//! Whether a plan includes this process, judged by its command line.

use jit_host::Pattern;
use jit_platform::process::Process;
use spmi_store::encoding;
use spmi_store::plan::{PLAN_FILE, Plan, SPOOL_VARIABLE};
use std::path::{Path, PathBuf};

/// The programs that run an assembly which their command line names.
const HOSTS: [&str; 2] = ["dotnet", "corerun"];
/// The verbs with which the SDK only builds and launches a program.
const LAUNCHING_VERBS: [&str; 3] = ["run", "test", "watch"];
/// The SDK's own tools, which those verbs start on the way.
const SDK_TOOLS: [&str; 9] = [
    "MSBuild",
    "csc",
    "vbc",
    "fsc",
    "VBCSCompiler",
    "vstest.console",
    "datacollector",
    "dotnet-watch",
    "rzc",
];

pub(crate) struct CommandLine(Vec<String>);

impl CommandLine {
    pub(crate) fn current() -> CommandLine {
        CommandLine::of(Process::current())
    }

    fn of(process: Process) -> CommandLine {
        CommandLine(process.command_line())
    }

    /// `csc.dll` for `dotnet exec /sdk/csc.dll a.cs`, `dotnet build` for that, and otherwise the
    /// executable.
    pub(crate) fn name(&self) -> String {
        let file_name = |path: &String| {
            let name = Path::new(path).file_name().unwrap_or_default();
            name.to_string_lossy().into_owned()
        };
        let program = self.0.first().map(file_name).unwrap_or_default();
        let is_host = HOSTS.contains(&program.to_ascii_lowercase().trim_end_matches(".exe"));
        match self.0.get(1).filter(|_| is_host) {
            Some(first) if first == "exec" || first.starts_with('-') || first.contains('.') => self
                .0
                .iter()
                .find(|argument| argument.ends_with(".dll"))
                .map_or(program, file_name),
            Some(verb) => format!("dotnet {verb}"),
            None => program,
        }
    }

    fn is_launcher(&self) -> bool {
        self.name()
            .strip_prefix("dotnet ")
            .is_some_and(|verb| LAUNCHING_VERBS.contains(&verb))
    }
}

/// Whether this is a launcher, or one of the SDK's tools working for one.
fn merely_launches(command: &CommandLine) -> bool {
    let name = command.name();
    let is_tool = SDK_TOOLS.contains(&name.trim_end_matches(".dll").trim_end_matches(".exe"));
    let mut ancestors = std::iter::successors(Some(Process::current()), |process| process.parent());
    command.is_launcher()
        || is_tool && ancestors.any(|process| CommandLine::of(process).is_launcher())
}

/// The plan and the spool folder, if there is a plan and it includes this process.
pub(crate) fn plan_for(command: &CommandLine) -> Option<(Plan, PathBuf)> {
    let folder = PathBuf::from(std::env::var_os(SPOOL_VARIABLE)?);
    let plan: Plan = encoding::decode(&std::fs::read(folder.join(PLAN_FILE)).ok()?).ok()?;
    let matches = |pattern: &String| {
        let pattern = Pattern(pattern.clone());
        pattern.matches(&command.name()) || pattern.matches(&command.0.join(" "))
    };
    let is_included = if plan.processes.is_empty() {
        !merely_launches(command)
    } else {
        plan.processes.iter().any(matches)
    };
    is_included.then_some((plan, folder))
}
