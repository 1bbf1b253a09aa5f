//! Compares the size of the two JITs' optimised code, from their listings of one program.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::checks::Subject;
use crate::mode::{self, Mode};
use crate::platform::{Jit, Platform};

pub struct Sizes {
    pub methods: usize,
    pub ryujit_bytes: u64,
    pub core_bytes: u64,
}

/// By class and method name. jit-core's listings have no signatures, so a name that is compiled
/// twice is left out.
fn by_method(listing: &str) -> BTreeMap<&str, Option<u64>> {
    let mut sizes = BTreeMap::new();
    for method in listing.split("; Assembly listing for method ").skip(1) {
        let name = method.split(['(', ' ']).next().unwrap_or_default();
        let name = name.rsplit_once(':').map_or(name, |(class, own)| {
            &name[..class.len() + 1 + own.find('[').unwrap_or(own.len())]
        });
        let size = method
            .split_once("; Total bytes of code ")
            .and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        sizes
            .entry(name)
            .and_modify(|known| *known = None)
            .or_insert(size);
    }
    sizes
}

impl Subject {
    /// It is an error if the disassembler rejects any of jit-core's instructions.
    pub fn sizes(&self, platform: &Platform) -> Result<Sizes> {
        let listing = |jit: Jit| -> Result<String> {
            let file = tempfile::NamedTempFile::new()?;
            let path = file.path().to_string_lossy();
            let mut settings = Mode::Optimised.settings();
            settings.extend(mode::settings(&[
                ("DOTNET_ReadyToRun", "0"),
                ("DOTNET_JitDisasm", "*"),
                ("DOTNET_JitStdOutFile", &*path),
            ]));
            let run = platform.run(&self.program, &self.args, &settings, jit)?;
            ensure!(run.trouble.is_none(), "{}", run.trouble.unwrap_or_default());
            Ok(String::from_utf8_lossy(&std::fs::read(file.path())?).into_owned())
        };
        let ryujit = listing(Jit::Reference)?;
        let core = listing(Jit::Tested)?;
        let rejected: Vec<&str> = core
            .lines()
            .filter(|line| line.contains("  .inst ") || line.contains("  (bad)"))
            .collect();
        ensure!(
            rejected.is_empty(),
            "instructions that do not decode:\n{}",
            rejected.join("\n")
        );
        let core = by_method(&core);
        let pairs: Vec<(u64, u64)> = by_method(&ryujit)
            .into_iter()
            .filter_map(|(name, size)| size.zip(*core.get(name)?))
            .collect();
        ensure!(!pairs.is_empty(), "the listings have no method in common");
        let (ryujit_bytes, core_bytes) = pairs
            .iter()
            .fold((0, 0), |sum, pair| (sum.0 + pair.0, sum.1 + pair.1));
        Ok(Sizes {
            methods: pairs.len(),
            ryujit_bytes,
            core_bytes,
        })
    }
}
