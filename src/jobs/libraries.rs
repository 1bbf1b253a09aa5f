//! Where spmi's own libraries and the bundled collection are.
//!
//! An installed `spmi` carries them all, and unpacks each into the user's cache when it is first
//! needed. A development build finds the libraries beside itself.

use anyhow::{Context, Result, ensure};
use jit_ee::Os;
use spmi_store::interfaces::Interfaces;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::Write;

use std::path::{Path, PathBuf};

/// Names a folder to take the libraries from, for one who is working on them.
const OVERRIDE: &str = "SPMI_LIBRARY_DIR";

/// `build.rs` sets a variable of each library's name to its path.
macro_rules! library {
    ($name:literal) => {{
        #[cfg(embedded)]
        let bytes = Some(include_bytes!(env!(concat!("SPMI_LIBRARY_", $name))).as_slice());
        #[cfg(not(embedded))]
        let bytes = None;
        find(&format!("{DLL_PREFIX}{}{DLL_SUFFIX}", $name), bytes)
    }};
}

pub fn shim() -> Result<PathBuf> {
    library!("spmi_shim")
}

/// What makes a replay worker of a single-file app.
pub fn hosted() -> Result<PathBuf> {
    library!("spmi_hosted")
}

pub fn has_core() -> bool {
    Os::host() != Os::Windows
}

pub fn core() -> Result<PathBuf> {
    ensure!(
        has_core(),
        "`core` does not run on Windows: jit-core does not follow the Windows ABI. Use `live`, or the path of a clrjit.dll"
    );
    library!("jitcore")
}

pub fn bundled() -> Result<PathBuf> {
    unpack("bundled.spmi", include_bytes!("../../corpora/bundled.spmi"))
}

pub fn result_cache() -> Result<PathBuf> {
    Ok(cache()?.join("results"))
}

pub fn interfaces() -> Result<Interfaces> {
    let usual = || Ok(Interfaces(cache()?.join("interfaces")));
    Interfaces::named_by_environment().map_or_else(usual, Ok)
}

fn find(name: &str, embedded: Option<&[u8]>) -> Result<PathBuf> {
    let (path, advice) = match (std::env::var_os(OVERRIDE), embedded) {
        (Some(folder), _) => (
            std::path::absolute(Path::new(&folder).join(name))?,
            format!("{OVERRIDE} names its folder"),
        ),
        (None, Some(bytes)) => return unpack(name, bytes),
        (None, None) => (
            std::env::current_exe()?.with_file_name(name),
            "run `cargo build --workspace`".to_owned(),
        ),
    };
    ensure!(path.exists(), "{} is missing: {advice}", path.display());
    Ok(path)
}

fn cache() -> Result<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute());
    let folder = named.or_else(jit_platform::files::user_cache);
    Ok(folder
        .context("there is no home folder: set XDG_CACHE_HOME")?
        .join("spmi"))
}

/// The folder is named by the content, so several versions of spmi, and several processes at once,
/// can share the cache.
fn unpack(name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let folder = cache()?.join(&blake3::hash(bytes).to_hex()[..16]);
    let path = folder.join(name);
    let write = || -> Result<()> {
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        jit_platform::files::let_all_read(file.as_file())?;
        file.write_all(bytes)?;
        file.persist(&path)?;
        Ok(())
    };
    let is_there = || std::fs::read(&path).is_ok_and(|there| there == bytes);
    if !is_there() {
        // Windows refuses if another spmi has just written the library, and loaded it.
        let written = write().or_else(|error| if is_there() { Ok(()) } else { Err(error) });
        written.with_context(|| {
            format!(
                "cannot write {}; XDG_CACHE_HOME can name another folder",
                path.display()
            )
        })?;
    }
    Ok(path)
}
