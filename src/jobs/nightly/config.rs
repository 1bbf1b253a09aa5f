//! `spmi.toml`

use anyhow::{Context, Result, anyhow};
use jit_ee::Target;
use jit_host::JitSpec;
use serde::{Deserialize, Deserializer, de};
use spmi_diffs::gates::Gates;
use spmi_diffs::history::{Acceptance, Retention};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub base: Spanned<Jit>,
    pub diff: Spanned<Jit>,
    pub targets: Option<Spanned<Vec<Target>>>,
    #[serde(default)]
    pub collections: Vec<Spanned<PathBuf>>,
    #[serde(default = "usual_history")]
    pub history: PathBuf,
    #[serde(default = "usual_output")]
    pub output: PathBuf,
    #[serde(default, rename = "workload")]
    pub workloads: Vec<Workload>,
    #[serde(default)]
    pub gates: Gates,
    #[serde(default, rename = "accept")]
    pub accepted: Vec<Acceptance>,
    #[serde(default)]
    pub retention: Retention,
    #[serde(skip)]
    source: Source,
}

fn usual_history() -> PathBuf {
    "history.db".into()
}

fn usual_output() -> PathBuf {
    "report".into()
}

pub struct Jit(pub JitSpec);

impl<'de> Deserialize<'de> for Jit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map(Jit)
            .map_err(de::Error::custom)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub name: Spanned<String>,
    pub command: Spanned<Vec<String>>,
    #[serde(default)]
    pub tiering: Switch,
    #[serde(default)]
    pub no_r2r: bool,
    #[serde(default, deserialize_with = "seconds")]
    pub duration: Option<Duration>,
    pub process: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "\"on\" or \"off\"")]
pub enum Switch {
    #[default]
    Off,
    On,
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    match Duration::try_from_secs_f64(f64::deserialize(deserializer)?) {
        Ok(duration) if !duration.is_zero() => Ok(Some(duration)),
        _ => Err(de::Error::custom("give a positive number of seconds")),
    }
}

#[derive(Default)]
struct Source {
    name: String,
    text: String,
}

impl Source {
    /// `spmi.toml, line 3, key targets`
    fn place(&self, span: Range<usize>) -> String {
        let before = self.text.get(..span.start).unwrap_or(&self.text);
        let line = before.matches('\n').count() + 1;
        // A value may run over several lines, and its key is on the first.
        let lines = self
            .text
            .lines()
            .take(line)
            .map(str::trim)
            .collect::<Vec<_>>()
            .into_iter()
            .rev();
        let is_key = |key: &&str| {
            !key.is_empty()
                && key
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-.".contains(c))
        };
        let mut keys = lines.map(|line| {
            line.strip_prefix('[')
                .map_or(line.split(['=', ':']).next(), |table| {
                    table.trim_start_matches('[').split(']').next()
                })
        });
        let key = keys.find_map(|key| key.map(str::trim).filter(is_key));
        format!(
            "{}, line {line}{}",
            self.name,
            key.map(|key| format!(", key `{key}`")).unwrap_or_default()
        )
    }
}

impl Config {
    pub fn read(path: &Path) -> Result<Config> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        // Windows editors write a byte-order mark, and PowerShell writes UTF-16.
        let source = Source {
            name: path.display().to_string(),
            text: encoding_rs::UTF_8.decode(&bytes).0.into_owned(),
        };
        let mut config: Config = toml::from_str(&source.text).map_err(|error| {
            let is_whole_file = |span: &Range<usize>| {
                span.start == 0 && error.message().starts_with("missing field")
            };
            let place = error
                .span()
                .filter(|span| !is_whole_file(span))
                .map_or(source.name.clone(), |span| source.place(span));
            anyhow!(
                "{place}: {}",
                error.message().trim_end().replace(" field `", " key `")
            )
        })?;
        config.source = source;
        config.check()?;
        Ok(config)
    }

    /// Where a value stands, to put in front of what is wrong with it.
    pub fn place<T>(&self, value: &Spanned<T>) -> String {
        self.source.place(value.span())
    }

    fn check(&self) -> Result<()> {
        let require = |holds: bool, place: String, what: &str| {
            if holds {
                Ok(())
            } else {
                Err(anyhow!("{place}: {what}"))
            }
        };
        let has_contexts = !self.collections.is_empty() || !self.workloads.is_empty();
        require(
            has_contexts,
            self.source.name.clone(),
            "there is nothing to compare on: give `collections` or a [[workload]]",
        )?;
        if let Some(targets) = &self.targets {
            require(
                !targets.get_ref().is_empty(),
                self.place(targets),
                "give x64, arm64 or both",
            )?;
        }
        for (index, Workload { name, command, .. }) in self.workloads.iter().enumerate() {
            let is_file_name = !name.get_ref().is_empty()
                && !name
                    .get_ref()
                    .contains(|c| std::path::is_separator(c) || c == '\0');
            require(
                is_file_name,
                self.place(name),
                "it names the collection's file, so it cannot be empty or hold a /",
            )?;
            let is_new = self.workloads[..index]
                .iter()
                .all(|earlier| earlier.name.get_ref() != name.get_ref());
            require(
                is_new,
                self.place(name),
                "an earlier workload has this name",
            )?;
            require(
                !command.get_ref().is_empty(),
                self.place(command),
                "give the program and its arguments",
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "base = \"a.so\"\ndiff = \"core,JitX=1\" # é\n\n[[workload]]\nname = \"app\"\ncommand = [\n  \"dotnet\",\n  \"app.dll\",\n]\n\n[gates]\ncode_size_percent = 1\n";

    fn read(bytes: impl AsRef<[u8]>) -> Result<Config, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Config::read(file.path()).map_err(|error| {
            error
                .to_string()
                .replace(file.path().to_str().unwrap(), "FILE")
        })
    }

    #[test]
    fn files_saved_on_windows_work() {
        let windows = format!("\u{feff}{}", GOOD.replace('\n', "\r\n"));
        for bytes in [
            GOOD.into(),
            windows.clone().into_bytes(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ] {
            let config = read(bytes).unwrap();
            assert_eq!(
                config.workloads[0].command.get_ref(),
                &["dotnet", "app.dll"]
            );
            assert_eq!(
                (
                    config.gates.code_size_percent,
                    config.diff.get_ref().0.options.len()
                ),
                (Some(1.0), 1)
            );
        }
    }

    #[test]
    fn a_mistake_has_its_line_and_key() {
        let cases = [
            (
                "code_size_percent = 1",
                "code_size = 1",
                "FILE, line 12, key `code_size`: unknown key `code_size`, expected",
            ),
            (
                "percent = 1",
                "percent = \"1%\"",
                "FILE, line 12, key `code_size_percent`: invalid type",
            ),
            (
                "percent = 1",
                "percent = nan",
                "FILE, line 12, key `code_size_percent`: expected a percentage",
            ),
            (
                "percent = 1",
                "percent = 0,1",
                "FILE, line 12, key `code_size_percent`: ",
            ),
            (
                "[gates]",
                "[gate]",
                "FILE, line 11, key `gate`: unknown key `gate`",
            ),
            (
                "\"app.dll\"",
                "7",
                "FILE, line 8, key `command`: invalid type",
            ),
            (
                "name = \"app\"",
                "name = \"../app\"",
                "FILE, line 5, key `name`: it names the collection's file",
            ),
            (
                "name = \"app\"",
                "name = \"app\"\ntiering = \"yes\"",
                "FILE, line 6, key `tiering`: unknown variant `yes`",
            ),
            (
                "name = \"app\"",
                "",
                "FILE, line 4, key `workload`: missing key `name`",
            ),
            ("\"a.so\"", "a.so", "FILE, line 1, key `base`: "),
            (
                "\"a.so\"",
                "\"a.so\"\ntargets = [\"x86\"]",
                "FILE, line 2, key `targets`: unknown variant `x86`",
            ),
            (
                "[gates]",
                "[[accept]]\nsince = \"abc\"\n[gates]",
                "FILE, line 11, key `accept`: missing key `reason`",
            ),
            (
                "[gates]",
                "[[accept]]\nsince = \"abc\"\nreason = \" \"\n[gates]",
                "FILE, line 13, key `reason`: it cannot be blank",
            ),
            (
                "[gates]",
                "[retention]\nnights = -1\n[gates]",
                "FILE, line 12, key `nights`: invalid value",
            ),
            ("base = \"a.so\"", "", "FILE: missing key `base`"),
        ];
        for (good, bad, expected) in cases {
            for ending in ["\n", "\r\n"] {
                let error = read(GOOD.replace(good, bad).replace('\n', ending))
                    .err()
                    .unwrap();
                assert!(error.starts_with(expected), "{bad}: {error}");
            }
        }
    }
}
