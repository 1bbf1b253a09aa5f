//! `collect --assemblies`: a small C# program asks the runtime to compile every method of some
//! libraries.
//!
//! It is compiled when it is needed, by the SDK's own compiler, for the runtime that it will run
//! on.

use anyhow::{Context, Result, ensure};
use jit_ee::Version;
use jit_platform::files::{canonical, expand};
use jit_platform::installation::MUXER;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const DRIVER: &str = "spmi-prepare";

pub struct Driver {
    pub command: Vec<OsString>,
    /// The driver itself, and the framework's assemblies unless they were asked for: their methods
    /// are not wanted.
    pub own_assemblies: Vec<String>,
}

/// The `dotnet` of `DOTNET_ROOT`, or else the one on the path.
fn dotnet() -> PathBuf {
    let in_root = std::env::var_os("DOTNET_ROOT").map(|root| Path::new(&root).join(MUXER));
    in_root
        .filter(|dotnet| dotnet.exists())
        .unwrap_or("dotnet".into())
}

/// Each line of `dotnet --list-sdks` or `--list-runtimes` that starts with `prefix`, as a version
/// and a folder.
fn installed(flag: &str, prefix: &str) -> Result<Vec<(String, PathBuf)>> {
    let output = Command::new(dotnet())
        .arg(flag)
        .output()
        .context("--assemblies needs a .NET SDK, and there is no dotnet")?;
    let parse = |line: &str| {
        let (version, folder) = line
            .strip_prefix(prefix)?
            .strip_suffix(']')?
            .split_once(" [")?;
        Some((version.to_owned(), Path::new(folder).join(version)))
    };
    Ok(String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(parse)
        .collect())
}

/// Builds the driver in `scratch`, to compile `assemblies`: files, or folders of them.
pub fn driver(assemblies: &[PathBuf], scratch: &Path) -> Result<Driver> {
    let mut files = Vec::new();
    for path in assemblies.iter().flat_map(|it| expand(it)) {
        let path = canonical(&path).with_context(|| format!("cannot open {}", path.display()))?;
        match fs::read_dir(&path) {
            Ok(entries) => files.extend(
                entries
                    .flatten()
                    .map(|e| e.path())
                    .filter(|p| p.extension() == Some("dll".as_ref())),
            ),
            Err(_) => files.push(path),
        }
    }
    files.sort();
    ensure!(
        !files.is_empty(),
        "there are no assemblies in {}",
        assemblies[0].display()
    );

    let (_, sdk) = installed("--list-sdks", "")?
        .pop()
        .context("--assemblies needs a .NET SDK, and dotnet lists none")?;
    let mut runtimes = installed("--list-runtimes", "Microsoft.NETCore.App ")?;
    runtimes.retain(|(name, _)| {
        Version::ALL
            .iter()
            .filter_map(|version| version.interface().major)
            .any(|major| name.starts_with(&format!("{major}.")))
    });
    // A framework's own libraries can only be compiled by that framework.
    let own = runtimes
        .iter()
        .find(|(_, folder)| canonical(folder).ok().as_deref() == files[0].parent());
    let (version, framework) = own
        .or(runtimes.last())
        .context("dotnet lists no runtime that spmi supports")?;

    let source = scratch.join("Prepare.cs");
    let program = scratch.join(format!("{DRIVER}.dll"));
    fs::write(&source, include_str!("Prepare.cs"))?;
    let flag = |name: &str, path: &Path| format!("{name}:\"{}\"", path.display());
    let references = [
        "Private.CoreLib",
        "Runtime",
        "Console",
        "Collections",
        "Linq",
        "Runtime.Loader",
        "Reflection.Metadata",
        "Collections.Immutable",
    ];
    let mut compile = Command::new(dotnet());
    compile.arg(sdk.join("Roslyn/bincore/csc.dll")).args([
        "-nologo",
        "-noconfig",
        "-optimize",
        "-nullable:enable",
    ]);
    compile.args(references.map(|name| flag("-r", &framework.join(format!("System.{name}.dll")))));
    let output = compile
        .arg(flag("-out", &program))
        .arg(&source)
        .env("DOTNET_TieredCompilation", "1")
        .env_remove("DOTNET_ReadyToRun")
        .output()?;
    ensure!(
        output.status.success(),
        "the SDK could not compile the driver: {}",
        String::from_utf8_lossy(&output.stdout)
    );

    // ASP.NET Core's libraries are in a framework of their own, which includes the base one.
    let has_web = installed("--list-runtimes", "Microsoft.AspNetCore.App ")?
        .iter()
        .any(|web| web.0 == *version);
    let name = if has_web {
        "Microsoft.AspNetCore.App"
    } else {
        "Microsoft.NETCore.App"
    };
    let settings = format!(
        r#"{{"runtimeOptions":{{"rollForward":"Disable","framework":{{"name":"{name}","version":"{version}"}}}}}}"#
    );
    fs::write(program.with_extension("runtimeconfig.json"), settings)?;
    let stem = |path: &PathBuf| {
        path.file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let mut own_assemblies: Vec<String> = fs::read_dir(framework)?
        .flatten()
        .map(|file| stem(&file.path()))
        .collect();
    own_assemblies.retain(|name| !files.iter().any(|file| stem(file) == *name));
    own_assemblies.push(DRIVER.into());
    Ok(Driver {
        command: [dotnet(), program]
            .into_iter()
            .chain(files)
            .map(OsString::from)
            .collect(),
        own_assemblies,
    })
}
