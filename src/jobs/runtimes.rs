//! The runtime that a command runs on, where that is a developer's own build or a given JIT's.

use super::{jits, libraries};
use anyhow::{Context, Result, ensure};
use jit_headers::Checkout;
use jit_platform::library::RYUJIT;
use spmi_collector::Launch;
use std::env::{self, consts::EXE_SUFFIX};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const CORE_ROOT: &str = "CORE_ROOT";
const FRAMEWORK: &str = "shared/Microsoft.NETCore.App";
/// The flags of `corerun` that name the runtime's folder.
const CLR_PATH_FLAGS: [&str; 2] = ["-c", "--clr-path"];

fn program_in(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}{EXE_SUFFIX}"))
}

fn is_program(word: Option<&OsString>, name: &str) -> bool {
    word.is_some_and(|word| Path::new(word).file_stem().is_some_and(|stem| stem == name))
}

/// The folder of the program that a command starts.
fn folder_of(program: &Path) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&path).map(|folder| folder.join(program));
    let mut places = match program.components().count() {
        1 => on_path.collect(),
        _ => vec![program.to_owned()],
    };
    places.retain(|place| place.is_file() || place.with_extension("exe").is_file());
    Some(places.first()?.parent()?.to_owned())
}

/// The JITs under a checkout's `artifacts` that a command may run on.
fn built_jits(command: &[OsString]) -> Vec<PathBuf> {
    let own_folder = command.first().and_then(|it| folder_of(it.as_ref()));
    let is_clr_path = |pair: &&[OsString]| CLR_PATH_FLAGS.iter().any(|flag| pair[0] == *flag);
    let flagged = command.windows(2).find(is_clr_path).map(|it| it[1].clone());
    let named = flagged.filter(|_| is_program(command.first(), "corerun"));
    let named = named.or_else(|| env::var_os(CORE_ROOT)).map(PathBuf::from);
    // `corerun` takes the runtime beside it only if none is named.
    let is_overridden = named.is_some() && is_program(command.first(), "corerun");
    let mut folders = Vec::from_iter(named);
    if let Some(folder) = own_folder.filter(|_| !is_overridden) {
        let frameworks = folder.join(FRAMEWORK).read_dir().into_iter().flatten();
        folders.extend(frameworks.flatten().map(|entry| entry.path()));
        folders.push(folder);
    }
    let jits = folders.iter().map(|folder| folder.join(RYUJIT));
    jits.filter(|jit| jit.is_file() && Checkout::that_built(jit).is_some())
        .collect()
}

/// How to start a command with the shim in it. The interface of a developer's runtime is learned
/// first, if it is new.
pub fn launch(command: Vec<OsString>) -> Result<Launch> {
    for jit in built_jits(&command) {
        jits::try_out(&jit, Default::default())?;
    }
    with_shim(command)
}

fn with_shim(command: Vec<OsString>) -> Result<Launch> {
    let interfaces = libraries::interfaces()?.0;
    Ok(Launch {
        command,
        shim: libraries::shim()?,
        environment: vec![(spmi_store::interfaces::FOLDER_VARIABLE, interfaces.into())],
        ..Launch::default()
    })
}

/// The runtime that a JIT was built with, or installed with.
pub struct Runtime {
    folder: PathBuf,
    /// The installation that has it as a shared framework. Otherwise it has a `corerun`.
    installation: Option<PathBuf>,
}

impl Runtime {
    pub fn of(jit: &Path) -> Result<Runtime> {
        let beside = jit.parent().context("a JIT lies in a folder")?;
        let core_root = Checkout::that_built(jit).and_then(|it| it.core_root_for(beside));
        let folder = core_root.unwrap_or(beside.to_owned());
        let is_shared = folder.parent().is_some_and(|it| it.ends_with(FRAMEWORK));
        let installation = folder.ancestors().nth(3).filter(|_| is_shared);
        ensure!(
            is_shared || program_in(&folder, "corerun").is_file(),
            "{} has no runtime to record on; name the JIT in a Core_Root, or in an installation of .NET",
            jit.display()
        );
        Ok(Runtime {
            installation: installation.map(Path::to_owned),
            folder,
        })
    }

    pub fn jit(&self) -> PathBuf {
        self.folder.join(RYUJIT)
    }

    /// The words that start an assembly on it.
    fn host(&self) -> Vec<OsString> {
        let Some(installation) = &self.installation else {
            return vec![program_in(&self.folder, "corerun").into()];
        };
        let dotnet = program_in(installation, "dotnet");
        let version = self.folder.file_name().unwrap_or_default();
        let words = [
            dotnet.as_os_str(),
            "exec".as_ref(),
            "--fx-version".as_ref(),
            version,
        ];
        words.map(OsString::from).into()
    }

    /// A command that starts an assembly gets this runtime's host. Any other has to find the
    /// runtime through its environment.
    pub fn launch(&self, command: &[OsString]) -> Result<Launch> {
        let is_assembly =
            |word: &OsString| Path::new(word).extension().is_some_and(|it| it == "dll");
        let is_dotnet = is_program(command.first(), "dotnet");
        let host_words = match command {
            [first, ..] if is_assembly(first) => Some(0),
            [_, verb, ..] if is_dotnet && verb == "exec" => Some(2),
            [_, second, ..] if is_dotnet && is_assembly(second) => Some(1),
            _ => is_program(command.first(), "corerun").then_some(1),
        };
        let mut launch = with_shim(match host_words {
            Some(count) => [self.host(), command[count..].to_vec()].concat(),
            None => command.to_vec(),
        })?;
        let hosts = self.installation.as_ref().unwrap_or(&self.folder);
        let path = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([hosts.clone()].into_iter().chain(env::split_paths(&path)))?;
        let root_variable = match self.installation {
            Some(_) => "DOTNET_ROOT",
            None => CORE_ROOT,
        };
        (launch.environment).extend([("PATH", path), (root_variable, hosts.into())]);
        Ok(launch)
    }
}
