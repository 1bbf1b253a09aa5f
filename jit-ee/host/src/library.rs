//! Naming, identifying and loading a JIT library.

use crate::options::{Host, Options, parse_option};
use anyhow::{Context, Result, anyhow, bail};
use jit_ee::{
    Address, GetJitFn, Guid, JitCompiler, JitInfo, JitResult, JitStartupFn, MethodInfo, Os, Version,
};
use jit_platform::library::{Library, private_copy};
use jit_platform::linked_in;
use object::{Object, ObjectSection};
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};
use std::{fmt, str::FromStr};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JitName {
    /// The built-in jit-core.
    Core,
    /// The library that the program runs, or ran, on.
    Live,
    Path(PathBuf),
}

/// A JIT as a user writes it: `core`, `live` or a path, then `,Name=value` for each option.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JitSpec {
    pub name: JitName,
    pub options: Options,
}

impl FromStr for JitSpec {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        // A comma belongs to the path or value before it, unless an option follows.
        let mut parts: Vec<String> = Vec::new();
        for piece in text.split(',') {
            match parts.last_mut() {
                Some(last)
                    if parse_option(piece).is_err()
                        && !matches!(last.as_str(), "core" | "live") =>
                {
                    *last = format!("{last},{piece}");
                }
                _ => parts.push(piece.to_owned()),
            }
        }
        let name = match parts[0].as_str() {
            "core" => JitName::Core,
            "live" => JitName::Live,
            "" => bail!("a JIT is `core`, `live` or the path of a library"),
            path => JitName::Path(path.into()),
        };
        Ok(JitSpec {
            name,
            options: parts[1..]
                .iter()
                .map(|part| parse_option(part))
                .collect::<Result<_>>()?,
        })
    }
}

impl fmt::Display for JitSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            JitName::Core => f.write_str("core")?,
            JitName::Live => f.write_str("live")?,
            JitName::Path(path) => write!(f, "{}", path.display())?,
        }
        self.options
            .iter()
            .try_for_each(|(name, value)| write!(f, ",{name}={value}"))
    }
}

/// A library, known by its content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JitIdentity {
    /// Absolute.
    pub path: PathBuf,
    pub content: [u8; 16],
    /// Whether it is a build of jit-core rather than of RyuJIT.
    pub is_core: bool,
    /// If it is a self-contained single-file app and no library, the version of its runtime.
    pub app_runtime: Option<String>,
}

impl JitIdentity {
    pub fn of(path: &Path) -> Result<JitIdentity> {
        let bytes =
            fs::read(path).with_context(|| format!("cannot read the JIT {}", path.display()))?;
        let content = *blake3::hash(&bytes)
            .as_bytes()
            .first_chunk()
            .expect("a hash has 32 bytes");
        Ok(JitIdentity {
            path: std::path::absolute(path)?,
            content,
            is_core: is_jit_core(&bytes),
            app_runtime: runtime_of_app(&bytes),
        })
    }
}

/// In every host of an app, this follows the place of the bundle's manifest.
pub const BUNDLE_SIGNATURE: [u8; 32] = [
    0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93, 0x02, 0x14, 0xd7, 0xa0, 0x32,
    0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae, 0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae,
];

/// The version of the runtime in a file, if that is a self-contained single-file app.
fn runtime_of_app(file: &[u8]) -> Option<String> {
    memchr::memmem::find(file, &BUNDLE_SIGNATURE)?;
    let mut candidates =
        memchr::memmem::find_iter(file, linked_in::RUNTIME_INFO.to_bytes_with_nul());
    candidates.find_map(|at| linked_in::version_in(file[at..].first_chunk()?))
}

/// jit-core says what it is through an export. The first release's has none, and is known by an
/// option that no other JIT has.
fn is_jit_core(library: &[u8]) -> bool {
    const EXPORT: &[u8] = b"jitCoreDescription";
    const OWN_OPTION: &[u8] = b"JitUniformFlowGraph";
    let Ok(file) = object::File::parse(library) else {
        return false;
    };
    let exports = file.exports().unwrap_or_default();
    if exports.iter().any(|export| export.name() == EXPORT) {
        return true;
    }
    let constants = file
        .section_by_name(".rodata")
        .and_then(|section| section.data().ok());
    constants.is_some_and(|constants| memchr::memmem::find(constants, OWN_OPTION).is_some())
}

/// `.NET 8 (guid), ...`, and how to add to them, for messages.
pub fn supported_versions() -> String {
    let built_in = Version::ALL.map(|version| format!("{version} ({})", version.guid()));
    format!(
        "{}, and any other after `spmi learn CHECKOUT`, where CHECKOUT is the dotnet/runtime that it was built from",
        built_in.join(", ")
    )
}

/// A started JIT. It is never unloaded.
#[derive(Clone, Copy)]
pub struct Jit {
    pub compiler: *const JitCompiler,
    pub guid: Guid,
}

// SAFETY: the runtime calls a JIT from any thread.
unsafe impl Send for Jit {}
// SAFETY: the runtime calls one JIT from many threads at once.
unsafe impl Sync for Jit {}

impl Jit {
    /// Loads and starts a library. Loading one file twice gives one instance: see
    /// [`Jit::load_copy`].
    ///
    /// # Safety
    /// This runs the library's code.
    pub unsafe fn load(path: &Path, host: &'static Host) -> Result<Jit> {
        let not_a_jit = |why: &str| anyhow!("{} is not a JIT: {why}", path.display());
        // SAFETY: the caller trusts the library.
        let library = unsafe { Library::load(path) }.map_err(|why| not_a_jit(&why))?;
        // SAFETY: the two exports have these types in every version.
        let exports = unsafe {
            library
                .export::<JitStartupFn>("jitStartup")
                .zip(library.export::<GetJitFn>("getJit"))
        };
        let (startup, get_jit) =
            exports.ok_or_else(|| not_a_jit("it does not export jitStartup and getJit"))?;
        // SAFETY: this is the order in which the runtime starts a JIT, and the host is never freed.
        unsafe {
            startup(host.as_raw());
            let compiler = get_jit();
            if compiler.is_null() {
                return Err(not_a_jit("its getJit returned null"));
            }
            let mut guid = Guid::default();
            ((*compiler).vtable.get_version_identifier)(compiler, &mut guid);
            Ok(Jit { compiler, guid })
        }
    }

    /// What the runtime does before the first compile, once it has accepted the JIT's identifier.
    ///
    /// # Safety
    /// spmi knows the JIT's interface: another may have any method in that slot.
    pub unsafe fn set_target_os(self) {
        // SAFETY: every interface that spmi knows has this method here.
        unsafe { ((*self.compiler).vtable.set_target_os)(self.compiler, Os::host().number()) }
    }

    /// Loads an instance of its own, with its own options, even if the file is loaded already.
    ///
    /// # Safety
    /// As for [`Jit::load`].
    pub unsafe fn load_copy(path: &Path, host: &'static Host) -> Result<Jit> {
        let copy = private_copy(path)?;
        // SAFETY: the copy has the code that the caller trusts.
        unsafe { Self::load(&copy, host) }
    }

    /// # Safety
    /// `info` and `method` describe a compile in progress, in this JIT's version of the interface.
    pub unsafe fn compile(
        self,
        info: JitInfo,
        method: *mut MethodInfo,
        entry: *mut Address,
        size: *mut u32,
    ) -> JitResult {
        // SAFETY: the compile is in progress, in this JIT's version. The flags word only says to ask `getJitFlags`.
        unsafe {
            ((*self.compiler).vtable.compile_method)(
                self.compiler,
                info,
                method,
                u32::MAX,
                entry,
                size,
            )
        }
    }
}
