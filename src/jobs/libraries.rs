//! Where the shim, jit-core and the bundled collection are.
//!
//! An installed `spmi` carries all three, and unpacks each into the user's cache when it is first
//! needed. A development build finds the libraries beside itself.

use anyhow::{Context, Result, ensure};
use std::io::Write;

use std::path::{Path, PathBuf};

/// Names a folder to take the libraries from, for one who is working on them.
const OVERRIDE: &str = "SPMI_LIBRARY_DIR";

macro_rules! library {
    ($name:literal) => {{
        #[cfg(embedded)]
        let bytes = Some(include_bytes!(concat!(env!("SPMI_LIBRARIES"), "/", $name)).as_slice());
        #[cfg(not(embedded))]
        let bytes = None;
        find($name, bytes)
    }};
}

pub fn shim() -> Result<PathBuf> {
    library!("libspmi_shim.so")
}

pub fn core() -> Result<PathBuf> {
    library!("libjitcore.so")
}

pub fn bundled() -> Result<PathBuf> {
    unpack("bundled.spmi", include_bytes!("../../corpora/bundled.spmi"))
}

pub fn result_cache() -> Result<PathBuf> {
    Ok(cache()?.join("results"))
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
    let folder = named.or_else(|| Some(std::env::home_dir()?.join(".cache")));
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
        let mut file = tempfile::Builder::new()
            .permissions(jit_platform::files::readable_by_all())
            .tempfile_in(&folder)?;
        file.write_all(bytes)?;
        file.persist(&path)?;
        Ok(())
    };
    if !std::fs::read(&path).is_ok_and(|there| there == bytes) {
        write().with_context(|| {
            format!(
                "cannot write {}; XDG_CACHE_HOME can name another folder",
                path.display()
            )
        })?;
    }
    Ok(path)
}
