//! The page of `inspect`, with each method's source beside its code.

use anyhow::Result;

use super::layout::{Figure, Page, TABLE_ROWS};
use super::list::{Builder, Details, Format, MethodList, StretchData};
use crate::annotated::{AnnotatedLine, Stretch};
use crate::findings::Finding;
use crate::inspection::{Inspection, Method, PlaceKind};
use crate::render::tables::{Cell, Table, count};
use crate::render::view::{Facet, View, column, label};
use crate::text::{counted, plain_method, thousands};

const FINDINGS: &str = "findings";

/// It has the methods that were given a listing.
pub fn render(inspection: &Inspection) -> Result<String> {
    let mut methods: Vec<&Method> = inspection.methods.iter().collect();
    methods.retain(|method| !method.listing.is_empty());
    let above = vec![leading_findings(inspection, &methods), places(inspection)];
    let figures = figures(inspection, &methods);
    methods.sort_by_key(|method| &method.subject.method);

    let mut notes = inspection.notes.clone();
    if methods.len() < inspection.methods.len() {
        notes.push(format!(
            "This page has the first {} of {}. --top N and --method NAME choose others",
            thousands(methods.len() as u64),
            counted(inspection.methods.len(), "method")
        ));
    }
    let page = Page {
        title: "inspect",
        headline: inspection.headline(),
        warnings: Vec::new(),
        figures,
        inputs: Vec::new(),
        notes,
        above,
        histograms: Vec::new(),
        list: method_list(inspection, &methods),
        details: methods.iter().map(|it| details(inspection, it)).collect(),
        below: Vec::new(),
    };
    page.into_html()
}

fn figures(inspection: &Inspection, methods: &[&Method]) -> Vec<Figure> {
    let mut figures = Vec::new();
    if let Some(time) = &inspection.time {
        let share_of = |kinds: &[PlaceKind]| {
            let places = time.places.iter().filter(|it| kinds.contains(&it.kind));
            Cell::Number(inspection.share(places.map(|it| it.millis).sum()))
        };
        figures.push(Figure {
            title: "In compiled methods",
            value: share_of(&[PlaceKind::Methods]).leading_to(by_time(), methods.len()),
            remark: format!("of {} ms", thousands(time.program_millis)),
        });
        figures.push(Figure {
            title: "In the GC and the runtime",
            value: share_of(&[PlaceKind::Gc, PlaceKind::Runtime, PlaceKind::Stubs]),
            remark: "allocation included".to_owned(),
        });
        figures.extend(methods.first().map(|hottest| {
            Figure {
                title: "Hottest method",
                value: Cell::Number(inspection.share(hottest.millis))
                    .leading_to(View::opening(&hottest.subject), 1),
                remark: plain_method(&hottest.subject.method),
            }
        }));
    }
    let findings = methods.iter().flat_map(|method| method.lasting_findings());
    let in_loops = findings.clone().filter(|it| it.in_loop).count();
    let view = View::of(Facet::Loop, label::IN_A_LOOP);
    figures.push(Figure {
        title: "Findings in loops",
        value: count(in_loops).leading_to(view, in_loops),
        remark: format!("of {}", counted(findings.count(), "finding")),
    });
    figures
}

fn by_time() -> View {
    View::default().sorted_by(column::TIME, 1.0)
}

fn places(inspection: &Inspection) -> Table {
    let places = inspection.time.iter().flat_map(|time| &time.places);
    let rows = places.map(|place| {
        let share = Cell::Number(inspection.share(place.millis));
        let has_methods = place.kind == PlaceKind::Methods;
        let share = share.leading_to(by_time(), has_methods.into());
        vec![share, Cell::Text(place.describe())]
    });
    Table::new("Where the time goes", &["Time", "In"], rows, usize::MAX)
}

/// In the order of the terminal: by method, and in each, those in hot loops first.
fn leading_findings(inspection: &Inspection, methods: &[&Method]) -> Table {
    const OF_EACH_METHOD: usize = 3;
    let row = |method: &Method, finding: &Finding| {
        let view = View::opening(&method.subject);
        let source = finding.source.as_ref();
        let text = source.and_then(|source| inspection.source_text.get(source));
        vec![
            Cell::Number(inspection.share(method.millis)),
            Cell::Method(plain_method(&method.subject.method)).leading_to(view, 1),
            Cell::Text(finding.place()),
            Cell::Code(text.cloned().unwrap_or_default()),
            Cell::Code(finding.detail()),
            Cell::Text(inspection.loop_text(finding)),
        ]
    };
    let rows = methods.iter().flat_map(|method| {
        let first = method.lasting_findings().iter().take(OF_EACH_METHOD);
        first.map(|finding| row(method, finding))
    });
    let columns = ["Time", "Method", "Where", "Source", "Finding", "Loop"];
    Table::new("What to look at first", &columns, rows, TABLE_ROWS)
}

fn method_list(inspection: &Inspection, methods: &[&Method]) -> MethodList {
    let mut list = Builder::new(methods, |it| &it.subject);
    list.facet_with_column(Facet::Assembly, |it| &it.assembly);
    list.numbers(column::TIME, "Time", Format::Share, |it| {
        inspection.time.as_ref()?;
        Some(inspection.percent(it.millis))
    });
    list.numbers(FINDINGS, "Findings", Format::Count, |it| {
        Some(it.lasting_findings().len() as f64)
    });
    list.texts("first", "First finding", |it| {
        let first = it.lasting_findings().first();
        first.map(Finding::describe).unwrap_or_default()
    });
    list.facet(Facet::Finding, |it| {
        let findings = it.lasting_findings().iter();
        findings.map(|finding| finding.kind.name())
    });
    list.facet(Facet::Loop, |it| {
        let mut findings = it.lasting_findings().iter();
        let has_one = findings.any(|finding| finding.in_loop);
        has_one.then_some(label::IN_A_LOOP)
    });
    match inspection.time {
        Some(_) => list.finish(column::TIME, 1.0),
        None => list.finish(FINDINGS, 1.0),
    }
}

fn details(inspection: &Inspection, method: &Method) -> Details {
    let note = |finding: &Finding| match inspection.loop_text(finding).as_str() {
        "" => finding.describe(),
        in_loop => format!("{}, {in_loop}", finding.describe()),
    };
    let mut notes: Vec<String> = method.lasting_findings().iter().map(note).collect();
    notes.extend(method.why_unoptimised().map(str::to_owned));
    let line = |line: &AnnotatedLine| match line.millis {
        0 => [String::new(), line.text.clone()],
        millis => [inspection.share(millis), line.text.clone()],
    };
    let stretch = |stretch: &Stretch| StretchData {
        place: stretch.statement.iter().map(|it| it.describe()).collect(),
        source: stretch.text.clone().unwrap_or_default(),
        lines: stretch.lines.iter().map(line).collect(),
    };
    Details {
        notes,
        patch: None,
        stretches: method.listing.iter().map(stretch).collect(),
    }
}
