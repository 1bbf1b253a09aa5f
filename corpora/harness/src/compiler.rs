//! Turns units into assemblies, through the resident compiler of `dotnet/Compiler.cs`.

use std::collections::BTreeMap;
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
    let sources = ["Runner", "Effects", "Stress"].map(source_path);
    spmi_testkit::compile("runner", &sources, &["--no-facades"])
});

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
        let roslyn = spmi_testkit::roslyn();
        let references = ["Microsoft.CodeAnalysis", "Microsoft.CodeAnalysis.CSharp"]
            .map(|name| format!("-r:{}/{name}.dll", roslyn.display()));
        let sources = ["Compiler", "Assembler"].map(source_path);
        let flags = references.each_ref().map(String::as_str);
        let mut process =
            spmi_testkit::dotnet(&spmi_testkit::compile("compiler", &sources, &flags))
                .arg(roslyn)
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

/// Compiled units. Their assemblies last as long as this does.
pub struct Batch {
    pub programs: Vec<Program>,
    /// The units that did not compile.
    pub errors: BTreeMap<usize, String>,
    _folder: TempDir,
}

impl Batch {
    pub fn compile(units: &[Unit], is_debug: bool) -> Result<Batch> {
        let folder = tempfile::Builder::new().prefix("jit-check-").tempdir()?;
        let path = folder.path().to_owned();
        let mut batch = Batch {
            programs: Vec::new(),
            errors: BTreeMap::new(),
            _folder: folder,
        };
        for language in [Language::CSharp, Language::Il] {
            batch.add(units, language, is_debug, &path)?;
        }
        Ok(batch)
    }

    fn add(
        &mut self,
        units: &[Unit],
        language: Language,
        is_debug: bool,
        folder: &Path,
    ) -> Result<()> {
        let own: Vec<(usize, &Unit)> = (units.iter().enumerate())
            .filter(|(_, unit)| unit.language == language)
            .collect();
        if own.is_empty() {
            return Ok(());
        }
        let assembly = folder.join(format!("{}.dll", language.extension()));
        let request = serde_json::json!({
            "IsIl": language == Language::Il,
            "IsDebug": is_debug,
            "Output": assembly,
            "Units": BTreeMap::from_iter(own.iter().map(|(index, it)| (index, marked::plain(&it.text)))),
        });
        let answer = SERVER.lock().expect("no holder panics").ask(&request);
        let mut errors = answer.context("the resident compiler")?;
        for (index, unit) in own {
            if let Some(error) = errors.remove(&index) {
                self.errors.insert(index, error);
                continue;
            }
            self.programs.extend(unit.seeds.clone().map(|seed| Program {
                assembly: assembly.clone(),
                class: format!("U{index}.P{seed}"),
                unit: index,
                seed,
            }));
        }
        Ok(())
    }
}
