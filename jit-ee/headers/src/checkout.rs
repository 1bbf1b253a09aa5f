//! Where things are in a checkout of dotnet/runtime.

use anyhow::{Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};

const HEADERS: &str = "src/coreclr/inc";
/// Where dotnet/dotnet keeps the runtime.
const IN_WHOLE_PRODUCT: &str = "src/runtime";
const REQUIRED: [&str; 3] = ["corinfo.h", "corjit.h", "jiteeversionguid.h"];
pub(crate) const PATCHPOINTS: &str = "patchpointinfo.h";

#[derive(Clone, Debug)]
pub struct Checkout {
    pub root: PathBuf,
}

impl Checkout {
    fn at(folder: &Path) -> Option<Checkout> {
        let roots = [folder.to_owned(), folder.join(IN_WHOLE_PRODUCT)];
        let root = roots.into_iter().find(|root| root.join(HEADERS).is_dir())?;
        Some(Checkout { root })
    }

    pub fn open(folder: &Path) -> Result<Checkout> {
        let shown = folder.display();
        ensure!(
            folder.is_dir(),
            "{shown} is not a folder; name the top folder of a checkout of dotnet/runtime"
        );
        let absolute = std::path::absolute(folder)?;
        Checkout::at(&absolute).ok_or_else(|| {
            let advice = match absolute.ancestors().find_map(Checkout::at) {
                Some(above) => format!("its top folder, {}", above.root.display()),
                None => "the top folder of one".to_owned(),
            };
            anyhow::anyhow!(
                "{shown} is no checkout of dotnet/runtime, as it has no {HEADERS}; name {advice}"
            )
        })
    }

    /// The checkout whose build made a file or folder, if that lies under its `artifacts`.
    pub fn that_built(product: &Path) -> Option<Checkout> {
        let paths = [std::path::absolute(product), product.canonicalize()];
        paths.into_iter().flatten().find_map(|path| {
            let mut outputs = path.ancestors().filter(|it| it.ends_with("artifacts"));
            outputs.find_map(|outputs| Checkout::at(outputs.parent()?))
        })
    }

    pub(crate) fn headers(&self) -> PathBuf {
        self.root.join(HEADERS)
    }

    /// Has headers that the interface's own include.
    pub(crate) fn native_sources(&self) -> PathBuf {
        self.root.join("src/native")
    }

    /// The hints that are read unless others are named.
    pub fn hints_file(&self) -> PathBuf {
        self.root.join("spmi-hints.toml")
    }

    /// The runtime with the libraries that the build of the tests puts together, for a folder of
    /// `artifacts/bin/coreclr`.
    pub fn core_root_for(&self, build: &Path) -> Option<PathBuf> {
        let tests = self.root.join("artifacts/tests/coreclr");
        let core_root = tests.join(build.file_name()?).join("Tests/Core_Root");
        core_root.is_dir().then_some(core_root)
    }

    pub(crate) fn has_patchpoints(&self) -> bool {
        self.headers().join(PATCHPOINTS).is_file()
    }

    pub(crate) fn check_headers(&self) -> Result<()> {
        for name in REQUIRED {
            ensure!(self.headers().join(name).is_file(), self.missing(name));
        }
        Ok(())
    }

    pub(crate) fn missing(&self, header: &str) -> String {
        format!(
            "the header {header} is missing from {}; restore it with `git restore {HEADERS}`, or add that folder to a sparse checkout",
            self.headers().display()
        )
    }

    /// The release of .NET that it builds. This only serves to name the interface.
    pub(crate) fn major(&self) -> Option<u32> {
        let versions = fs::read_to_string(self.root.join("eng/Versions.props")).ok()?;
        let (_, rest) = versions.split_once("<MajorVersion>")?;
        rest.split('<').next()?.trim().parse().ok()
    }
}
