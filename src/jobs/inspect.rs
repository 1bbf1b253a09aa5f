//! Where a program's time goes, and what the JIT left in that code.

use super::collect;
use super::contexts::subject_of;
use super::evidence::Evidence;
use super::explain::{Analyser, explain};
use super::progress::{Event, Progress};
use super::selection::Selection;
use super::source_text::SourceFiles;
use anyhow::{Result, ensure};

use jit_ee::output::OutputKind;
use spmi_diffs::Subject;
use spmi_diffs::annotated;
use spmi_diffs::findings::Finding;
use spmi_diffs::inspection::{Inspection, Method, Place, PlaceKind, Time};
use spmi_diffs::text::counted;
use spmi_replayer::{Item, Selected};
use spmi_store::Damage;
use spmi_store::samples::{Elsewhere, Samples};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// With fewer samples than this, a share of the time can be off by more than five points.
const ENOUGH_SAMPLES: u64 = 400;
/// Precompiled code is worth a word from this share of the time on, in percent.
const NOTABLE_PRECOMPILED: f64 = 10.0;

pub struct Request {
    pub selection: Selection,
    /// A recording to make first, and to inspect in place of the selection's collections.
    pub record: Option<collect::Request>,
    /// How many of the first methods will be shown.
    pub shown: usize,
    /// Whether the others need their findings too.
    pub finds_all: bool,
    /// Whether those that are shown need their listings.
    pub lists: bool,
    /// Where to look for source files that have moved.
    pub source_roots: Vec<PathBuf>,
}

pub struct Inspected {
    pub inspection: Inspection,
    pub damage: Vec<Damage>,
    /// The exit status of the command, if one was recorded.
    pub status: i32,
}

pub fn inspect(mut request: Request, progress: &dyn Progress) -> Result<Inspected> {
    let mut status = 0;
    if let Some(recording) = request.record.take() {
        let recorded = collect::collect(recording)?;
        progress.tell(Event::Recorded(&recorded));
        ensure!(!recorded.files.is_empty(), "there is nothing to inspect");
        status = recorded.collected.status;
        request.selection.collections = recorded.files.into_iter().map(|file| file.path).collect();
    }
    let selected = request.selection.select(progress)?;
    let evidence = Evidence::read(&selected.collections);
    let mut inspection = Inspection {
        time: evidence.samples.as_ref().map(time),
        methods: methods(&selected, &evidence),
        ..Inspection::default()
    };
    inspection.rank();

    // Among methods without samples, it takes the findings to tell which come first.
    let first = inspection.first(request.shown);
    let wanted = if request.finds_all || first.iter().any(|method| method.millis == 0) {
        selected.narrowed(|_| true)?
    } else {
        first_methods(&selected, &inspection, request.shown)?
    };
    let found = explain(&wanted, progress, |item, compiled| {
        let analyser = Analyser::new(item, &evidence, &compiled);
        (
            key(item),
            analyser.analyse(&compiled, true, |it| it.findings()),
        )
    })?;
    let mut findings: HashMap<Subject, Vec<Finding>> = found.results.rows.into_iter().collect();
    for method in &mut inspection.methods {
        method.findings = findings.remove(&method.subject).unwrap_or_default();
    }
    inspection.rank();

    let mut files = SourceFiles::new(&evidence, &request.source_roots);
    if request.lists {
        let first = first_methods(&selected, &inspection, request.shown)?;
        add_listings(&mut inspection, &first, &evidence, &mut files, progress)?;
    }
    let shown = inspection.first(request.shown);
    let lines = shown.iter().flat_map(|method| &method.findings);
    let lines = lines.filter_map(|finding| finding.source.clone());
    let source_text = lines
        .filter_map(|line| Some((line.clone(), files.text(&line)?)))
        .collect();

    let mut notes = time_notes(&inspection);
    let looked_into = if request.finds_all {
        &inspection.methods
    } else {
        shown
    };
    notes.extend(evidence.missing_lines(looked_into.iter().map(|it| it.assembly.as_str())));
    notes.extend(files.notes());
    notes.extend(found.note);
    notes.extend(evidence.damage.iter().cloned());
    inspection.source_text = source_text;
    inspection.notes = notes;
    Ok(Inspected {
        inspection,
        damage: found.results.damage,
        status,
    })
}

fn key(item: &Item) -> Subject {
    subject_of(
        item.collection,
        &item.context.header,
        item.collection.architecture,
    )
}

/// From the catalogue alone, and so without findings.
fn methods(selected: &Selected, evidence: &Evidence) -> Vec<Method> {
    let methods = selected.headers().map(|(collection, header)| Method {
        subject: subject_of(collection, &header, collection.architecture),
        millis: evidence.millis_of(collection, &header),
        assembly: header.assembly,
        findings: Vec::new(),
        listing: Vec::new(),
    });
    methods.collect()
}

/// Methods that took as much time as the last of the first count too: their findings decide.
fn first_methods(selected: &Selected, inspection: &Inspection, count: usize) -> Result<Selected> {
    let first = inspection.first(count);
    let least = first.last().map_or(0, |method| method.millis);
    let ties = inspection.methods.iter();
    let ties = ties.filter(|method| least > 0 && method.millis == least);
    let ids: HashSet<&str> = first
        .iter()
        .chain(ties)
        .map(|it| it.subject.id.as_str())
        .collect();
    selected.narrowed(|header| ids.contains(header.id.as_str()))
}

fn add_listings(
    inspection: &mut Inspection,
    first: &Selected,
    evidence: &Evidence,
    files: &mut SourceFiles,
    progress: &dyn Progress,
) -> Result<()> {
    let listed = explain(first, progress, |item, compiled| {
        let analyser = Analyser::new(item, evidence, &compiled);
        let insight = analyser.analyse(&compiled, true, |it| it.insight());
        let no_tables: &[OutputKind] = &[];
        (
            key(item),
            annotated::stretches(&compiled, item.process.version, &insight, no_tables),
        )
    })?;
    let mut listings: HashMap<_, _> = listed.results.rows.into_iter().collect();
    for method in &mut inspection.methods {
        method.listing = listings.remove(&method.subject).unwrap_or_default();
        files.fill_in(&mut method.listing);
    }
    Ok(())
}

fn time(samples: &Samples) -> Time {
    let in_methods = samples.code.values().flat_map(|offsets| offsets.values());
    let mut places = vec![Place {
        kind: PlaceKind::Methods,
        file: None,
        millis: in_methods.sum(),
    }];
    let mut compiling_millis = 0;
    for (place, &millis) in &samples.elsewhere {
        let (kind, file) = match place {
            Elsewhere::Compiling => {
                compiling_millis = millis;
                continue;
            }
            Elsewhere::Gc => (PlaceKind::Gc, None),
            Elsewhere::Runtime => (PlaceKind::Runtime, None),
            Elsewhere::Stubs => (PlaceKind::Stubs, None),
            Elsewhere::Precompiled(file) => (PlaceKind::Precompiled, Some(file.clone())),
            Elsewhere::Native(file) => (PlaceKind::Native, Some(file.clone())),
        };
        places.push(Place { kind, file, millis });
    }
    places.sort_by_key(|place| Reverse(place.millis));
    Time {
        samples: samples.count,
        program_millis: samples.program_millis(),
        compiling_millis,
        places,
    }
}

fn time_notes(inspection: &Inspection) -> Vec<String> {
    let mut notes = Vec::new();
    let Some(time) = &inspection.time else {
        return notes;
    };
    if time.samples < ENOUGH_SAMPLES {
        let samples = counted(time.samples as usize, "sample");
        notes.push(format!(
            "With only {samples}, the shares are rough. Let the program run longer"
        ));
    }
    let precompiled = time
        .places
        .iter()
        .filter(|it| it.kind == PlaceKind::Precompiled);
    let millis = precompiled.map(|place| place.millis).sum();
    if inspection.percent(millis) >= NOTABLE_PRECOMPILED {
        notes.push(format!(
            "{} of the time is in precompiled code. Record with --no-r2r to see its methods",
            inspection.share(millis)
        ));
    }
    notes
}
