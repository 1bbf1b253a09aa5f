//! Programs as source text.

use std::fs;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::{csharp, il};

/// Consecutive seeds make a family, which has one language and, in C#, shares its types.
pub const FAMILY: u64 = 50;
/// One family in so many is in IL.
const FAMILIES_PER_IL_FAMILY: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    CSharp,
    Il,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Language::CSharp => "cs",
            Language::Il => "il",
        }
    }
}

/// Programs that are compiled together, or not at all.
#[derive(Clone)]
pub struct Unit {
    pub language: Language,
    /// With the marks of [`crate::marked`].
    pub text: String,
    /// The programs are the classes `P<seed>`.
    pub seeds: Range<u64>,
}

impl Unit {
    /// A seed gives the same program in any company.
    pub fn generated(seeds: Range<u64>) -> Vec<Unit> {
        let mut units = Vec::new();
        for family in seeds.start / FAMILY..seeds.end.div_ceil(FAMILY) {
            let first = family * FAMILY;
            let own = seeds.start.max(first)..seeds.end.min(first.saturating_add(FAMILY));
            let cycle = family / FAMILIES_PER_IL_FAMILY;
            let position = family % FAMILIES_PER_IL_FAMILY;
            if position + 1 == FAMILIES_PER_IL_FAMILY {
                units.extend(own.map(|seed| Unit::single(Language::Il, il::program(seed), seed)));
            } else {
                let number = cycle * (FAMILIES_PER_IL_FAMILY - 1) + position;
                units.push(Unit {
                    language: Language::CSharp,
                    text: csharp::source(number, own.clone()),
                    seeds: own,
                });
            }
        }
        units
    }

    fn single(language: Language, text: String, seed: u64) -> Unit {
        Unit {
            language,
            text,
            seeds: seed..seed + 1,
        }
    }

    /// Every shape of loop, each waiting for another thread's collection.
    pub fn waiting_loops() -> Vec<Unit> {
        let csharp = csharp::waiting_loops().map(|members| (Language::CSharp, members));
        let il = il::waiting_loops().map(|members| (Language::Il, members));
        let program = |(number, (language, members))| {
            let text = match language {
                Language::CSharp => format!("static class P{number} {{\n{members}}}\n"),
                Language::Il => format!(".class P{number}\n{members}"),
            };
            Unit::single(language, text, number)
        };
        (0..).zip(csharp.chain(il)).map(program).collect()
    }

    /// A file with one program, as the reducer writes it.
    pub fn read(path: &Path) -> Result<Unit> {
        let language = match path.extension().and_then(|it| it.to_str()) {
            Some("cs") => Language::CSharp,
            Some("il") => Language::Il,
            _ => bail!("{} is neither a .cs nor an .il file", path.display()),
        };
        let text = fs::read_to_string(path).with_context(|| path.display().to_string())?;
        let seed = text.split("class P").skip(1).find_map(|rest| {
            let (digits, _) = rest.split_once(|it: char| !it.is_ascii_digit())?;
            digits.parse::<u32>().ok()
        });
        let seed = seed.with_context(|| format!("{} has no class P<number>", path.display()))?;
        let text = text.trim_start_matches('\u{feff}').to_owned();
        Ok(Unit::single(language, text, seed.into()))
    }

    /// One of its programs, without the others.
    pub fn only(&self, seed: u64) -> Unit {
        match self.seeds == (seed..seed + 1) {
            true => self.clone(),
            false => Unit::generated(seed..seed + 1).remove(0),
        }
    }
}
