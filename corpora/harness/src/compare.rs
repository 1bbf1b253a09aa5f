//! Holds the JIT under test to RyuJIT on generated programs, and makes a difference small.

use std::fmt::Write;
use std::fs;
use std::mem::discriminant;
use std::path::Path;

use anyhow::{Result, bail};

use crate::compiler::{Batch, Program, RUNNER};
use crate::mode::{Mode, Variant};
use crate::outcome::{self, Execution, Outcome};
use crate::platform::{self, Platform};
use crate::unit::Unit;
use crate::{marked, reduce};

/// A program that does something else on the JIT under test.
pub struct Difference {
    /// That program alone.
    pub unit: Unit,
    pub variant: Variant,
    pub outcome: Outcome,
}

#[derive(Default)]
pub struct Comparison {
    /// Programs that were compared, for each variant.
    pub compared: Vec<usize>,
    pub differences: Vec<Difference>,
    /// Why a program says nothing, by its seed.
    pub left_out: Vec<(u64, String)>,
}

pub fn compare(platform: &Platform, units: &[Unit], variants: &[Variant]) -> Result<Comparison> {
    let mut comparison = Comparison {
        compared: vec![0; variants.len()],
        ..Comparison::default()
    };
    for is_debug in [false, true] {
        let own: Vec<(usize, Execution)> = (variants.iter().enumerate())
            .filter(|(_, variant)| (variant.mode == Mode::Debuggable) == is_debug)
            .map(|(index, variant)| (index, Execution::tested(platform, variant)))
            .collect();
        let Some((_, longest)) = own.iter().max_by_key(|(_, execution)| execution.rounds) else {
            continue;
        };
        let batch = Batch::kept(units, is_debug)?;
        if let Some((&unit, error)) = batch.errors.first_key_value() {
            bail!("seeds {:?} do not compile: {error}", units[unit].seeds);
        }
        let references = longest.reference().kept_outcomes(&batch)?;
        let mut sound = (Vec::new(), Vec::new());
        for (program, reference) in batch.programs.iter().zip(references) {
            match reference {
                Outcome::Ended(_) => sound.extend([(program.clone(), reference)]),
                _ => {
                    (comparison.left_out).push((program.seed, format!("on RyuJIT it {reference}")))
                }
            }
        }
        for (index, execution) in &own {
            comparison.compared[*index] = comparison.add(units, execution, &sound.0, &sound.1)?;
        }
    }
    Ok(comparison)
}

impl Comparison {
    /// Returns how many programs were compared.
    fn add(
        &mut self,
        units: &[Unit],
        execution: &Execution,
        programs: &[Program],
        references: &[Outcome],
    ) -> Result<usize> {
        let outcomes = execution.outcomes(programs)?;
        let (suspects, outcomes): (Vec<Program>, Vec<Outcome>) = (programs.iter().cloned())
            .zip(outcomes)
            .zip(references)
            .filter(|((_, outcome), reference)| !outcome.agrees_with(reference))
            .map(|(pair, _)| pair)
            .unzip();
        let mut compared = programs.len();
        for ((program, outcome), second_opinion) in
            (suspects.iter().zip(outcomes)).zip(second_opinions(execution, &suspects)?)
        {
            let is_beyond =
                execution.platform.is_trimmed() && matches!(outcome, Outcome::Unrunnable(_));
            if is_beyond || second_opinion.is_some_and(|it| outcome.agrees_with(&it)) {
                let why = match is_beyond {
                    true => format!("it {outcome}"),
                    false => "RyuJIT's optimised code differs from its unoptimised code in the \
                              same way"
                        .to_owned(),
                };
                self.left_out.push((program.seed, why));
                compared -= 1;
                continue;
            }
            self.differences.push(Difference {
                unit: units[program.unit].only(program.seed),
                variant: execution.variant.clone(),
                outcome,
            });
        }
        Ok(compared)
    }
}

/// RyuJIT's optimised code, for where its unoptimised code is what is wrong. A Debug build has none.
fn second_opinions(execution: &Execution, programs: &[Program]) -> Result<Vec<Option<Outcome>>> {
    if execution.variant.mode == Mode::Debuggable {
        return Ok(vec![None; programs.len()]);
    }
    let outcomes = execution.on_ryujit(Mode::Optimised).outcomes(programs)?;
    Ok(outcomes.into_iter().map(Some).collect())
}

impl Difference {
    pub fn seed(&self) -> u64 {
        self.unit.seeds.start
    }

    /// Which of these texts of the program differ in the same way.
    fn shown_by(&self, platform: &Platform, texts: &[String]) -> Result<Vec<bool>> {
        let unit = |text: &String| Unit {
            text: text.clone(),
            ..self.unit.clone()
        };
        let units: Vec<Unit> = texts.iter().map(unit).collect();
        let batch = Batch::compile(&units, self.variant.mode == Mode::Debuggable)?;
        let execution = Execution::tested(platform, &self.variant);
        let references = execution.reference().outcomes(&batch.programs)?;
        let (programs, references): (Vec<Program>, Vec<Outcome>) = (batch.programs.iter().cloned())
            .zip(references)
            .filter(|(_, reference)| matches!(reference, Outcome::Ended(_)))
            .unzip();
        let mut shown = vec![false; texts.len()];
        let outcomes = execution.outcomes(&programs)?;
        for ((program, outcome), reference) in programs.iter().zip(outcomes).zip(references) {
            shown[program.unit] = !outcome.agrees_with(&reference)
                && discriminant(&outcome) == discriminant(&self.outcome);
        }
        Ok(shown)
    }

    /// False if the program does not differ when it runs alone, and so cannot be reduced.
    pub fn reduce(&mut self, platform: &Platform) -> Result<bool> {
        let text = self.unit.text.clone();
        if self.shown_by(platform, std::slice::from_ref(&text))? != [true] {
            return Ok(false);
        }
        self.unit.text = reduce::reduce(text, |texts| self.shown_by(platform, texts))?;
        Ok(true)
    }

    /// Writes the source and its assembly into a folder. Returns what to tell about them.
    pub fn save(&self, platform: &Platform, folder: &Path) -> Result<String> {
        let units = std::slice::from_ref(&self.unit);
        let batch = Batch::compile(units, self.variant.mode == Mode::Debuggable)?;
        let mut program = batch.programs[0].clone();
        let assembly = folder.join(format!("P{}.dll", self.seed()));
        let source = assembly.with_extension(self.unit.language.extension());
        fs::create_dir_all(folder)?;
        fs::write(&source, marked::plain(&self.unit.text))?;
        fs::copy(&program.assembly, &assembly)?;
        program.assembly = assembly;

        let execution = Execution::tested(platform, &self.variant);
        let mut text = String::new();
        if let Outcome::Ended(_) = self.outcome {
            let expected = execution.reference().effects(&program)?;
            text += &first_difference(&expected, &execution.effects(&program)?);
        }
        let script = platform.script();
        writeln!(
            text,
            "  {script} --file {} {}",
            source.display(),
            self.variant
        )?;
        let wrapped = execution.outermost()?;
        if let Platform::X64 { spmi, jit } = wrapped.as_ref().unwrap_or(platform) {
            let settings = execution.settings();
            let settings = settings.iter().map(|(name, it)| format!("{name}='{it}' "));
            writeln!(
                text,
                "  CHECK_NOTES=1 {}{} run --jit {jit} -- {} {} {}",
                settings.collect::<String>(),
                spmi.display(),
                platform::dotnet().display(),
                RUNNER.display(),
                outcome::arguments(&[program]).join(" ")
            )?;
        }
        Ok(text)
    }
}

fn first_difference(expected: &[String], actual: &[String]) -> String {
    let count = expected.len().max(actual.len());
    let Some(index) = (0..count).find(|&index| expected.get(index) != actual.get(index)) else {
        return "  it did not differ again\n".to_owned();
    };
    let [expected, actual] = [expected, actual].map(|it| it.get(index).map_or("nothing", |it| it));
    format!(
        "  effect {}: {actual}, where RyuJIT has {expected}\n",
        index + 1
    )
}
