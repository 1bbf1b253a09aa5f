//! Turns units into assemblies, through the resident compiler of `dotnet/Compiler.cs`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::{LazyLock, Mutex};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::marked;
use crate::unit::{Language, Unit};

/// The program that runs generated programs, and has all that they call.
pub static RUNNER: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = ["Runner", "Effects", "Shapes", "Stress"].map(source_path);
    spmi_testkit::compile("runner", &sources, &["--no-facades"])
});

static ROSLYN: LazyLock<PathBuf> = LazyLock::new(spmi_testkit::roslyn);

static COMPILER: LazyLock<PathBuf> = LazyLock::new(|| {
    let references = ["Microsoft.CodeAnalysis", "Microsoft.CodeAnalysis.CSharp"]
        .map(|name| format!("-r:{}/{name}.dll", ROSLYN.display()));
    let sources = ["Compiler", "Assembler"].map(source_path);
    let flags = references.each_ref().map(String::as_str);
    spmi_testkit::compile("compiler", &sources, &flags)
});

/// In a batch's folder.
const ERRORS: &str = "errors.json";

/// One for the process, since warming Roslyn up costs as much as a thousand programs. It ends when
/// its input does.
static SERVER: LazyLock<Mutex<Server>> = LazyLock::new(|| Mutex::new(Server::start()));

fn source_path(name: &str) -> String {
    format!("corpora/harness/dotnet/{name}.cs")
}

struct Server {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Server {
    fn start() -> Server {
        let mut process = spmi_testkit::dotnet(&COMPILER)
            .arg(&*ROSLYN)
            .arg(&*RUNNER)
            .envs([
                ("DOTNET_TieredPGO", "0"),
                ("DOTNET_gcConcurrent", "0"),
                ("DOTNET_GCgen0size", "10000000"),
                ("DOTNET_EnableWriteXorExecute", "0"),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the SDK's dotnet starts");
        let answers = BufReader::new(process.stdout.take().expect("it is piped"));
        Server { process, answers }
    }

    /// The errors, by the number of their unit.
    fn ask(&mut self, request: &serde_json::Value) -> Result<BTreeMap<usize, String>> {
        let requests = self.process.stdin.as_mut().expect("it is piped");
        requests.write_all(format!("{request}\n").as_bytes())?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        ensure!(!answer.is_empty(), "it has ended");
        Ok(serde_json::from_str(&answer)?)
    }
}

#[derive(Clone)]
pub struct Program {
    pub assembly: PathBuf,
    /// With its namespace.
    pub class: String,
    /// Which of the units it is from.
    pub unit: usize,
    pub seed: u64,
}

/// Compiled units.
pub struct Batch {
    pub programs: Vec<Program>,
    /// The units that did not compile.
    pub errors: BTreeMap<usize, String>,
    /// With the assemblies.
    pub folder: PathBuf,
    _temporary: Option<TempDir>,
}

impl Batch {
    /// Its assemblies last as long as it does.
    pub fn compile(units: &[Unit], is_debug: bool) -> Result<Batch> {
        let folder = tempfile::Builder::new().prefix("jit-check-").tempdir()?;
        write_assemblies(units, is_debug, folder.path())?;
        let batch = Batch::read(units, folder.path())?;
        Ok(Batch {
            _temporary: Some(folder),
            ..batch
        })
    }

    /// Its assemblies stay under `target/`, since Roslyn takes longer than any JIT.
    pub fn kept(units: &[Unit], is_debug: bool) -> Result<Batch> {
        // A tool's folder is named after its sources.
        let tools = [&*RUNNER, &*COMPILER].map(|it| it.as_os_str().as_encoded_bytes());
        let texts = units.iter().map(|unit| unit.text.as_bytes());
        let key: Vec<&[u8]> = tools.into_iter().chain(texts).collect();
        let name = if is_debug { "debug-batch" } else { "batch" };
        let folder = spmi_testkit::cached(name, &key, |folder| {
            write_assemblies(units, is_debug, folder).expect("the resident compiler answers");
        });
        Batch::read(units, &folder)
    }

    fn read(units: &[Unit], folder: &Path) -> Result<Batch> {
        let errors: BTreeMap<usize, String> =
            serde_json::from_slice(&fs::read(folder.join(ERRORS))?)?;
        let mut programs = Vec::new();
        for (index, unit) in units.iter().enumerate() {
            let seeds = unit.seeds.clone().filter(|_| !errors.contains_key(&index));
            programs.extend(seeds.map(|seed| Program {
                assembly: assembly(folder, unit.language),
                class: format!("U{index}.P{seed}"),
                unit: index,
                seed,
            }));
        }
        Ok(Batch {
            programs,
            errors,
            folder: folder.to_owned(),
            _temporary: None,
        })
    }
}

fn assembly(folder: &Path, language: Language) -> PathBuf {
    folder.join(format!("{}.dll", language.extension()))
}

/// One for each language, and the file of errors.
fn write_assemblies(units: &[Unit], is_debug: bool, folder: &Path) -> Result<()> {
    let mut errors = BTreeMap::new();
    for language in [Language::CSharp, Language::Il] {
        let texts: BTreeMap<usize, String> = (units.iter().enumerate())
            .filter(|(_, unit)| unit.language == language)
            .map(|(index, unit)| (index, marked::plain(&unit.text)))
            .collect();
        if texts.is_empty() {
            continue;
        }
        let request = serde_json::json!({
            "IsIl": language == Language::Il,
            "IsDebug": is_debug,
            "Output": assembly(folder, language),
            "Units": texts,
        });
        let answer = SERVER.lock().expect("no holder panics").ask(&request);
        errors.extend(answer.context("the resident compiler")?);
    }
    Ok(fs::write(
        folder.join(ERRORS),
        serde_json::to_vec(&errors)?,
    )?)
}
