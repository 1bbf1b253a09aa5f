//! Comparing the code that ran in two recordings: two builds of a program, or two versions of .NET.
//!
//! Every context is read once, for a hash of its code. Only the methods that differ are read again
//! and explained.

mod code;
mod pairing;

use super::comparison::Comparison;
use super::contexts::subject;
use super::evidence::Evidence;
use super::explain::explain;
use super::progress::Progress;
use super::selection::{self, cores};
use anyhow::{Result, bail, ensure};
use code::{Code, compare_pair};
use jit_ee::Version;
use jit_host::Pattern;
use pairing::{Method, Pairing, hash, is_unlike, pair_up};
use rayon::prelude::*;
use spmi_diffs::report::{Doubt, Sampled, Unpaired};
use spmi_diffs::text::counted;
use spmi_diffs::watch::{Condition, Watch};
use spmi_diffs::{Compared, Origin, Report, Row, Run, Subject};
use spmi_replayer::{Filter, Results, Selected, nearest_names, short_method_name};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// A few methods are never optimised in any build. More than one in this many, or more than
/// [`MANY_UNOPTIMISED`], suggest a Debug build.
const CONTEXTS_PER_UNOPTIMISED: usize = 50;
const MANY_UNOPTIMISED: usize = 20;

pub struct Request {
    /// Each is a collection, or a folder of them.
    pub old: PathBuf,
    pub new: PathBuf,
    pub filter: Filter,
    /// The methods that `fail_on` is about. With none, it is about all.
    pub watch: Vec<Pattern>,
    pub fail_on: Vec<Condition>,
}

pub struct Checked {
    pub comparison: Comparison,
    pub watch: Watch,
}

/// One of the two sides.
struct Recording {
    name: String,
    selected: Selected,
    evidence: Evidence,
}

impl Recording {
    fn open(path: &Path, filter: &Filter) -> Result<Recording> {
        let selected = Selected::new(selection::open(&[path.to_owned()])?, filter)?;
        Ok(Recording {
            name: path.display().to_string(),
            evidence: Evidence::read(&selected.collections),
            selected,
        })
    }

    fn methods(&self, across_versions: bool, progress: &dyn Progress) -> Result<Results<Method>> {
        let pass = progress.begin(self.selected.count());
        self.selected.map_batches(cores(), |(): &mut (), items| {
            let items = items.iter().inspect(|_| pass.advance());
            Ok(items
                .map(|item| Method::of(item, across_versions))
                .collect())
        })
    }

    fn origin(&self, methods: &[Method]) -> Origin {
        let contents: Vec<_> = methods.iter().map(|it| (it.key, it.outputs)).collect();
        Origin {
            name: self.name.clone(),
            fingerprint: format!("{:016x}", hash(contents)),
            is_jit: false,
        }
    }

    /// Reads some of its methods again. What is missing for that goes into `notes`.
    fn explain(
        &self,
        methods: &[&Method],
        across_versions: bool,
        notes: &mut BTreeSet<String>,
        progress: &dyn Progress,
    ) -> Result<HashMap<Subject, Code>> {
        let ids: HashSet<&str> = methods.iter().map(|it| it.subject.id.as_str()).collect();
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let selected = self
            .selected
            .narrowed(|header| ids.contains(header.id.as_str()))?;
        let explained = explain(&selected, progress, |item, compiled| {
            let code = Code::of(item, compiled, &self.evidence, across_versions);
            (subject(item, item.collection.architecture), code)
        })?;
        let missing = self
            .evidence
            .missing_lines(methods.iter().map(|it| it.assembly.as_str()));
        let all = missing.into_iter().chain(explained.note);
        notes.extend(all.map(|note| format!("{}: {note}", self.name)));
        Ok(explained.results.rows.into_iter().collect())
    }

    fn notes(&self, methods: &[Method]) -> Vec<String> {
        let name = &self.name;
        let count = |tier: &str| {
            methods
                .iter()
                .filter(|it| it.subject.tier.contains(tier))
                .count()
        };
        let mut notes = Vec::from_iter(self.evidence.damage.iter().cloned());
        if count("Tier") > 0 {
            notes.push(format!(
                "{name} is from a tiered run, whose code changes from run to run. With \
                 --tiering off it repeats"
            ));
        }
        let unoptimised = count("MinOpts");
        if unoptimised * CONTEXTS_PER_UNOPTIMISED > methods.len() || unoptimised > MANY_UNOPTIMISED
        {
            let contexts = counted(unoptimised, "context");
            notes.push(format!(
                "{name} has {contexts} of unoptimised code; is it a Debug build?"
            ));
        }
        notes
    }
}

pub fn compare(request: &Request, progress: &dyn Progress) -> Result<Checked> {
    // Ids differ between the sides, so they and the shard are applied to pairs.
    let filter = Filter {
        shard: None,
        ids: Vec::new(),
        ..request.filter.clone()
    };
    let old = Recording::open(&request.old, &filter)?;
    let new = Recording::open(&request.new, &filter)?;
    let collections = old
        .selected
        .collections
        .iter()
        .chain(&new.selected.collections);
    let versions: HashSet<Version> = collections.map(|collection| collection.version).collect();
    let across_versions = versions.len() > 1;
    let old_methods = old.methods(across_versions, progress)?;
    let new_methods = new.methods(across_versions, progress)?;
    let methods = [&old_methods.rows[..], &new_methods.rows[..]];

    let watch = watch(request, methods)?;
    let mut pairing = pair_up(methods, !request.fail_on.is_empty());
    ensure!(
        !pairing.pairs.is_empty(),
        "{} and {} have no method in common",
        old.name,
        new.name
    );
    narrow(&mut pairing, &request.filter)?;

    let millis = [&old, &new].map(|side| side.evidence.program_millis());
    let mut report = Report::new(Run {
        command: "compare".into(),
        sides: [old.origin(methods[0]), new.origin(methods[1])],
        notes: old
            .notes(methods[0])
            .into_iter()
            .chain(new.notes(methods[1]))
            .collect(),
        shard: request.filter.shard.map(|shard| (shard.index, shard.count)),
        sampled: millis[0].or(millis[1]).map(|first| Sampled {
            millis: first,
            diff_millis: millis[0].and(millis[1]),
        }),
    });
    let platforms = [&old, &new].map(|side| side.selected.collections[0].platform());
    if platforms[0] != platforms[1] {
        report.run.notes.insert(format!(
            "{} is from {} and {} from {}, so nearly all code differs",
            old.name, platforms[0], new.name, platforms[1]
        ));
    }
    fill_in(
        &mut report,
        [&old, &new],
        &pairing,
        &watch,
        across_versions,
        progress,
    )?;
    let damage = [old_methods.damage.as_slice(), &new_methods.damage].concat();
    Ok(Checked {
        comparison: Comparison::new(report, damage),
        watch,
    })
}

/// A pattern that matches nothing would make a check that cannot fail.
fn watch(request: &Request, methods: [&[Method]; 2]) -> Result<Watch> {
    let names = || {
        methods
            .iter()
            .copied()
            .flatten()
            .map(|it| &it.subject.method)
    };
    let mut watched = BTreeSet::new();
    for pattern in &request.watch {
        let mut matching = names().filter(|name| pattern.matches(name)).peekable();
        if matching.peek().is_none() {
            bail!(
                "no method matches --watch {}; the nearest are: {}. For a method that is always \
                 inlined, watch its caller",
                pattern.0,
                nearest_names(&pattern.0, names().map(|name| short_method_name(name)))
            );
        }
        watched.extend(matching.cloned());
    }
    Ok(Watch {
        methods: (!request.watch.is_empty()).then_some(watched),
        fail_on: request.fail_on.clone(),
    })
}

/// Keeps the pairs of the shard, and those that have one of the ids on either side.
fn narrow(pairing: &mut Pairing, filter: &Filter) -> Result<()> {
    if let Some(id) = filter.ids.first() {
        let is_wanted = |method: &&Method| filter.ids.contains(&method.subject.id);
        pairing.pairs.retain(|pair| pair.iter().any(is_wanted));
        pairing.unpaired = Default::default();
        ensure!(
            !pairing.pairs.is_empty(),
            "no context matches --id {id}, among the last tiers of the methods that both sides have"
        );
    }
    if let Some(shard) = filter.shard {
        let shard_of = |method: &Method| method.loose_key % u64::from(shard.count) + 1;
        pairing
            .pairs
            .retain(|[old, _]| shard_of(old) == u64::from(shard.index));
        if shard.index != 1 {
            pairing.unpaired = Default::default();
        }
    }
    Ok(())
}

fn fill_in(
    report: &mut Report,
    recordings: [&Recording; 2],
    pairing: &Pairing,
    watch: &Watch,
    across_versions: bool,
    progress: &dyn Progress,
) -> Result<()> {
    let mut different = Vec::new();
    for &[old, new] in &pairing.pairs {
        let is_unlike = is_unlike([old, new]);
        if old.outputs != new.outputs && !is_unlike {
            different.push([old, new]);
            continue;
        }
        // Equal code has one score, whichever profile it ran with.
        let base = if is_unlike { &old.ending } else { &new.ending };
        let mut row = Row::plain(new.subject.clone(), [base.clone(), new.ending.clone()]);
        row.doubt = is_unlike.then_some(Doubt::OtherTier);
        report.rows.push(row);
    }

    let mut codes = Vec::new();
    for (side, recording) in recordings.into_iter().enumerate() {
        let unpaired = &pairing.unpaired[side];
        report.unmatched[side] = unpaired
            .iter()
            .map(|it| it.subject.method.clone())
            .collect();
        let is_named = |it: &&Method| watch.methods.is_some() && watch.includes(&it.subject);
        let watched: Vec<&Method> = unpaired.iter().copied().filter(is_named).collect();
        let mut wanted = watched.clone();
        wanted.extend(different.iter().map(|pair| pair[side]));
        let explained =
            recording.explain(&wanted, across_versions, &mut report.run.notes, progress)?;
        let with_findings = |method: &&Method| {
            Some(Unpaired {
                subject: method.subject.clone(),
                findings: explained.get(&method.subject)?.insight.findings.clone(),
            })
        };
        report.watched_unpaired[side] = watched.iter().filter_map(with_findings).collect();
        codes.push(explained);
    }

    let compared = |[old, new]: &[&Method; 2]| {
        let old_code = codes[0].get(&old.subject)?;
        Some(compare_pair(
            new.subject.clone(),
            old_code,
            codes[1].get(&new.subject)?,
        ))
    };
    let rows: Vec<Compared> = different.par_iter().filter_map(compared).collect();
    rows.into_iter().for_each(|row| report.add(row));
    Ok(())
}
