//! Running the user's C++ compiler on the headers.

use crate::checkout::Checkout;
use anyhow::{Context, Result, bail};
use jit_ee::{Os, Target};
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

/// Tried in this order, unless `CXX` names one.
const COMPILERS: [&str; 3] = ["c++", "g++", "clang++"];

/// `first` is searched before the checkout, and `last` after it.
const FILES: [(&str, &str); 4] = [
    ("probe.cpp", include_str!("stand_ins/probe.cpp")),
    ("first/clrtypes.h", include_str!("stand_ins/clrtypes.h")),
    ("last/cdacdata.h", include_str!("stand_ins/cdacdata.h")),
    ("last/minipal/guid.h", include_str!("stand_ins/guid.h")),
];

pub(crate) struct Compiled {
    /// An object file with DWARF in it.
    pub object: Vec<u8>,
    pub gc_info: Option<u32>,
}

struct Compiler<'a> {
    program: OsString,
    checkout: &'a Checkout,
    folder: &'a Path,
}

/// The macros by which the runtime's build names this machine.
fn platform_macros() -> Vec<String> {
    let architecture = match Target::HOST {
        Target::X64 => "AMD64",
        Target::Arm64 => "ARM64",
    };
    let systems: &[&str] = match Os::host() {
        Os::Windows => &["WINDOWS"],
        Os::Linux => &["UNIX", "LINUX"],
    };
    let names = systems.iter().copied().chain([architecture, "64BIT"]);
    let for_both = |name| ["HOST", "TARGET"].map(|side| format!("-D{side}_{name}=1"));
    names.flat_map(for_both).collect()
}

fn find_program() -> Result<OsString> {
    if let Some(named) = std::env::var_os("CXX").filter(|name| !name.is_empty()) {
        return Ok(named);
    }
    let exists = |name: &&str| {
        let started = Command::new(name).arg("--version").output();
        !started.is_err_and(|error| error.kind() == ErrorKind::NotFound)
    };
    let found = COMPILERS.into_iter().find(exists).map(OsString::from);
    found
        .context("reading headers needs a C++ compiler: install g++ or clang++, or name one in CXX")
}

pub(crate) fn compile(checkout: &Checkout) -> Result<Compiled> {
    checkout.check_headers()?;
    let folder = tempfile::tempdir()?;
    for (name, text) in FILES {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().expect("it is in the folder"))?;
        fs::write(path, text)?;
    }
    let compiler = Compiler {
        program: find_program()?,
        checkout,
        folder: folder.path(),
    };
    Ok(Compiled {
        object: compiler.object()?,
        gc_info: compiler.gc_info()?,
    })
}

impl Compiler<'_> {
    /// Returns what it printed.
    fn run(&self, flags: &[&str]) -> Result<String> {
        let mut command = Command::new(&self.program);
        command.current_dir(self.folder).env("LC_ALL", "C");
        command.args(["-std=c++17", "-w", "-Ifirst"]);
        command.arg("-I").arg(self.checkout.headers());
        command.arg("-I").arg(self.checkout.native_sources());
        command.arg("-Ilast").args(platform_macros()).args(flags);
        let name = self.program.display();
        let output = (command.output()).with_context(|| {
            format!("cannot start the C++ compiler {name}; name g++ or clang++ in CXX")
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        let first = errors.lines().find(|line| line.contains("error"));
        let first = first.unwrap_or(errors.trim());
        match missing_header(first) {
            Some(header) => bail!(self.checkout.missing(header)),
            None => bail!("{name} cannot compile the headers, so mend them first: {first}"),
        }
    }

    fn object(&self) -> Result<Vec<u8>> {
        let mut flags = vec!["-E", "probe.cpp"];
        flags.extend((self.checkout.has_patchpoints()).then_some("-DSPMI_HAS_PATCHPOINTS"));
        let mut source = self.run(&flags)?;
        if !source.contains("jiteeversionguid.h") {
            flags.push("-DSPMI_LACKS_GUID");
            source = self.run(&flags)?;
        }
        fs::write(self.folder.join("whole.ii"), with_bodies(&source))?;
        let every_class = match source.contains("spmi_compiled_by_clang") {
            true => "-fstandalone-debug",
            false => "-femit-class-debug-always",
        };
        let every_type = "-fno-eliminate-unused-debug-types";
        self.run(&[
            "-c",
            "-gdwarf-5",
            every_class,
            every_type,
            "whole.ii",
            "-o",
            "whole.o",
        ])?;
        Ok(fs::read(self.folder.join("whole.o"))?)
    }

    /// Only the preprocessor reads this header, and not those that it includes, which need a
    /// configured build.
    fn gc_info(&self) -> Result<Option<u32>> {
        let Ok(header) = fs::read(self.checkout.headers().join("gcinfo.h")) else {
            return Ok(None);
        };
        let header = String::from_utf8_lossy(&header);
        let own = header.lines().filter(|line| !line.contains("#include"));
        let source: Vec<&str> = own.chain(["GCINFO_VERSION"]).collect();
        fs::write(self.folder.join("gc.cpp"), source.join("\n"))?;
        let expanded = self.run(&["-E", "-P", "gc.cpp"])?;
        let last = expanded.split_whitespace().next_back();
        Ok(last.and_then(|version| version.parse().ok()))
    }
}

/// The header that a message of GCC's or of clang's says is missing.
fn missing_header(error: &str) -> Option<&str> {
    let (_, message) = error.split_once("fatal error: ")?;
    let name = (message.strip_suffix(": No such file or directory"))
        .or(message.strip_suffix(" file not found"))?;
    Some(name.trim_matches('\''))
}

/// Gives each pure virtual method a body, since debug information names only the parameters of
/// definitions. A method that this overlooks loses those names, and nothing else.
fn with_bodies(source: &str) -> String {
    let with_body = |statement: &str| {
        let before_zero = statement.strip_suffix(';')?.trim_end().strip_suffix('0')?;
        let declaration = before_zero.trim_end().strip_suffix('=')?;
        let (_, after_keyword) = declaration.rsplit_once("virtual")?;
        let line_breaks = "\n".repeat(statement[declaration.len()..].matches('\n').count());
        (!after_keyword.contains('{') && after_keyword.contains(')'))
            .then(|| format!("{declaration} {{ __builtin_trap(); }}{line_breaks}"))
    };
    let statements = source.split_inclusive(';');
    statements
        .map(|statement| with_body(statement).unwrap_or_else(|| statement.into()))
        .collect()
}
