//! Running a program on jit-core, and reading the listings of its methods.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use spmi_testkit::{command, dotnet_path, stdout_of};

/// Methods move up a tier as soon as they have been called often enough.
pub const TIERED: &[(&str, &str)] = &[
    ("DOTNET_TieredCompilation", "1"),
    ("DOTNET_TC_CallCountingDelayMs", "0"),
];

pub const UNTIERED: &[(&str, &str)] = &[("DOTNET_TieredCompilation", "0")];

pub fn spmi() -> Command {
    command(env!("CARGO_BIN_EXE_spmi"))
}

pub fn on_core(jit: &str, program: &Path) -> Command {
    let mut run = spmi();
    run.args(["run", "--jit", jit, "--"]);
    run.args([&dotnet_path(), program]);
    run
}

pub struct Listings {
    pub stdout: String,
    pub text: String,
}

impl Listings {
    /// The program gets the listing file as its argument.
    pub fn of(
        program: &Path,
        methods: &str,
        options: &[&str],
        settings: &[(&str, &str)],
    ) -> Listings {
        let file = tempfile::NamedTempFile::new().unwrap();
        let jit = format!(
            "core,JitDisasm={methods},JitStdOutFile={}",
            file.path().display()
        );
        let mut run = spmi();
        run.args(["run", "--jit", &jit])
            .args(options.iter().flat_map(|option| ["--option", option]));
        run.arg("--")
            .args([&dotnet_path(), program, file.path()])
            .envs(settings.iter().copied());
        Listings {
            stdout: stdout_of(&mut run),
            text: fs::read_to_string(file.path()).unwrap(),
        }
    }

    /// For example `Cart:Total (Tier1)`, or its start.
    #[track_caller]
    pub fn method(&self, name: &str) -> Listing<'_> {
        let is_named = |listing: &&str| {
            listing
                .strip_prefix(name)
                .is_some_and(|rest| rest.starts_with([' ', '\n']))
        };
        let found = self
            .text
            .split("; Assembly listing for method ")
            .find(is_named);
        Listing(found.unwrap_or_else(|| panic!("{name} was not compiled")))
    }
}

pub struct Listing<'a>(pub &'a str);

impl Listing<'_> {
    /// With their offsets.
    fn instructions(&self) -> impl Iterator<Item = (u32, &str)> {
        self.0.lines().filter_map(|line| {
            Some((
                u32::from_str_radix(line.get(..4)?, 16).ok()?,
                line[4..].trim(),
            ))
        })
    }

    pub fn count(&self, text: &str) -> usize {
        self.instructions()
            .filter(|(_, instruction)| instruction.contains(text))
            .count()
    }

    /// The instructions of the shortest loop, with their offsets.
    fn shortest_loop(&self) -> Vec<(u32, &str)> {
        let backward = self.instructions().filter_map(|(offset, instruction)| {
            let jump = instruction.split(';').next()?.trim().strip_prefix('j')?;
            let target =
                u32::from_str_radix(jump.rsplit(' ').next()?.trim_start_matches("0x"), 16).ok()?;
            let body = self
                .instructions()
                .filter(|it| (target..=offset).contains(&it.0));
            Some(body.collect::<Vec<_>>())
                .filter(|body| !body.is_empty() && body.iter().all(|it| it.1 != "ret"))
        });
        backward
            .min_by_key(Vec::len)
            .unwrap_or_else(|| panic!("no loop in {}", self.0))
    }

    pub fn hot_loop(&self) -> Vec<&str> {
        self.shortest_loop().into_iter().map(|it| it.1).collect()
    }

    pub fn hot_loop_offsets(&self) -> Range<u32> {
        let body = self.shortest_loop();
        let after = self.instructions().find(|it| it.0 > body[body.len() - 1].0);
        body[0].0..after.expect("code after the loop").0
    }

    pub fn loop_uses_stack(&self) -> bool {
        self.hot_loop()
            .iter()
            .any(|instruction| instruction.contains("[rsp") || instruction.contains("[rbp"))
    }

    pub fn metric(&self, name: &str) -> u64 {
        let line = self.0.lines().find_map(|line| {
            line.strip_prefix("; ")?
                .strip_prefix(name)?
                .strip_prefix(' ')
        });
        line.map_or(0, |value| value.parse().unwrap())
    }
}
