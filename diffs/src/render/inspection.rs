//! The result of `inspect`: on a terminal, and as JSON.

use serde::Serialize;

use super::json::FindingJson;
use super::terminal::Style;
use crate::findings::Finding;
use crate::inspection::{Inspection, Method, PlaceKind};
use crate::text::{counted, plain_method, printable, shortened};

/// How many places the time is split into.
const PLACES: usize = 5;

/// How much of the result is printed.
#[derive(Clone, Copy)]
pub struct Extent {
    pub methods: usize,
    /// Whether methods with no samples are among them, when others have some.
    pub has_unsampled: bool,
    /// Of each method.
    pub findings: usize,
}

pub fn terminal(inspection: &Inspection, extent: Extent, style: Style) -> String {
    let mut lines = vec![style.paint("title", &inspection.headline())];
    let places = inspection.time.iter().flat_map(|time| &time.places);
    for place in places.take(PLACES) {
        let share = inspection.share(place.millis);
        lines.push(format!("{share:>7}  in {}", printable(&place.describe())));
    }
    let mut shown = inspection.first(extent.methods);
    let sampled = shown.partition_point(|method| method.millis > 0);
    if sampled > 0 && !extent.has_unsampled {
        shown = &shown[..sampled];
    }
    lines.push(String::new());
    for method in shown {
        lines.extend(method_lines(inspection, method, extent.findings, style));
    }
    lines.push(String::new());
    if let more @ 1.. = inspection.methods.len() - shown.len() {
        let hint = format!(
            "{}: --top N and --method NAME show others, and `spmi show ID` prints the code",
            counted(more, "more method")
        );
        lines.push(style.paint("faint", &hint));
    }
    for note in &inspection.notes {
        lines.push(format!(
            "{} {}",
            style.paint("mixed", "Note:"),
            printable(note)
        ));
    }
    lines.join("\n").trim_end().to_owned() + "\n"
}

fn method_lines(
    inspection: &Inspection,
    method: &Method,
    most: usize,
    style: Style,
) -> Vec<String> {
    const INDENT: &str = "         ";
    let subject = &method.subject;
    let fit =
        |text: &str| shortened(&printable(text), style.width.max(60) - INDENT.len()).into_owned();
    let title = format!(
        "{:>7}  {}",
        inspection.share(method.millis),
        fit(&plain_method(&subject.method))
    );
    let facts = format!("{}, {}", printable(&subject.tier), printable(&subject.id));
    let mut lines = vec![format!(
        "{}  {}",
        style.paint("title", &title),
        style.paint("faint", &facts)
    )];
    if let Some(why) = method.why_unoptimised() {
        lines.push(format!("{INDENT}{why}"));
        return lines;
    }

    // The findings of one line stand together, under its text, where its first one would.
    let shown = &method.findings[..method.findings.len().min(most)];
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for finding in shown {
        match groups
            .iter_mut()
            .find(|group| group[0].place() == finding.place())
        {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    for group in groups {
        let source = group[0].source.as_ref();
        let text = source.and_then(|source| inspection.source_text.get(source));
        let mut start = format!("{}  ", group[0].place());
        if let Some(text) = text {
            lines.push(format!("{INDENT}{}", fit(&(start + text))));
            start = "  ".to_owned();
        }
        let line = |finding: &&Finding| {
            let kind = style.paint("mixed", &format!("{:<14}", finding.kind.name()));
            let detail = printable(&inspection.detail_with_loop(finding)).into_owned();
            format!("{INDENT}{}{kind}  {detail}", printable(&start))
        };
        let all: Vec<String> = group.iter().map(line).collect();
        lines.extend(all.chunk_by(String::eq).map(|alike| match alike.len() {
            1 => alike[0].clone(),
            times => format!("{}, {times} times", alike[0]),
        }));
    }
    if let more @ 1.. = method.findings.len() - shown.len() {
        lines.push(style.paint(
            "faint",
            &format!("{INDENT}and {}", counted(more, "more finding")),
        ));
    }
    lines
}

#[derive(Serialize)]
pub struct Json<'a> {
    sampled: bool,
    samples: u64,
    cpu_seconds: f64,
    compiling_seconds: f64,
    time: Vec<PlaceJson<'a>>,
    notes: &'a [String],
    methods: Vec<MethodJson<'a>>,
}

#[derive(Serialize)]
struct PlaceJson<'a> {
    kind: PlaceKind,
    file: Option<&'a str>,
    percent: f64,
}

#[derive(Serialize)]
struct MethodJson<'a> {
    id: &'a str,
    method: &'a str,
    tier: &'a str,
    assembly: &'a str,
    self_percent: f64,
    findings: Vec<FindingJson<'a>>,
}

impl<'a> Json<'a> {
    pub fn new(inspection: &'a Inspection) -> Self {
        let time = inspection.time.as_ref();
        let places = time
            .iter()
            .flat_map(|time| &time.places)
            .map(|place| PlaceJson {
                kind: place.kind,
                file: place.file.as_deref(),
                percent: inspection.percent(place.millis),
            });
        let methods = inspection.methods.iter().map(|method| MethodJson {
            id: &method.subject.id,
            method: &method.subject.method,
            tier: &method.subject.tier,
            assembly: &method.assembly,
            self_percent: inspection.percent(method.millis),
            findings: method.findings.iter().map(FindingJson::new).collect(),
        });
        Json {
            sampled: time.is_some(),
            samples: time.map_or(0, |time| time.samples),
            cpu_seconds: inspection.program_millis() as f64 / 1e3,
            compiling_seconds: time.map_or(0, |time| time.compiling_millis) as f64 / 1e3,
            time: places.collect(),
            notes: &inspection.notes,
            methods: methods.collect(),
        }
    }
}
