//! Whatever a method is called, its name stays text. Independent parsers read each file back.

use std::fs;

use pulldown_cmark::{Event, Options, Parser, Tag};
use spmi_diffs::Summary;
use spmi_diffs::gates::Gates;
use spmi_diffs::render::{markdown, terminal, write_folder};
use spmi_diffs::text::{printable, shell_word};

use crate::fixtures::*;

#[test]
fn in_markdown() {
    for name in hostile_names().iter().filter(|name| name.len() < 200) {
        let report = report([row(name, sized(1), ok(calling(0x10_0000, name)))]);
        let text = markdown::render(&Summary::new(&report, &Gates::default()));
        let mut cells = Vec::new();
        let mut strong = 0;
        for event in Parser::new_ext(
            &text,
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH,
        ) {
            match event {
                Event::Start(Tag::TableCell) => cells.push(String::new()),
                Event::Text(text) => cells
                    .last_mut()
                    .into_iter()
                    .for_each(|cell| cell.push_str(&text)),
                Event::Start(Tag::Strong) => strong += 1,
                Event::Html(html) | Event::InlineHtml(html) => {
                    let mut tags = html.split('<').skip(1).map(|tag| {
                        tag.trim_start_matches('/')
                            .split(['>', ' '])
                            .next()
                            .unwrap()
                    });
                    assert!(
                        tags.all(|tag| ["details", "summary", "code", "span", "br"].contains(&tag)),
                        "{html}"
                    );
                }
                Event::Start(Tag::Emphasis | Tag::Link { .. } | Tag::Strikethrough)
                | Event::Code(_)
                | Event::InlineMath(_) => {
                    panic!("{name} became {event:?}")
                }
                _ => {}
            }
        }
        assert!(
            cells.contains(&printable(name).into_owned()),
            "{name} is not in {cells:?}"
        );
        assert_eq!(strong, 1, "only the verdict is bold");
    }
}

#[test]
fn in_csv_and_file_names() {
    let dir = tempfile::tempdir().unwrap();
    let out = dir.path().join("a/b/out");
    fs::create_dir_all(out.join("base")).unwrap();
    fs::write(out.join("base/earlier.dasm"), "").unwrap();
    let mut report = hostile_report();
    report.rows[0].subject.id = "../../id".to_owned();
    write_folder(&Summary::new(&report, &Gates::default()), &out).unwrap();

    let mut reader = csv::Reader::from_path(out.join("details.csv")).unwrap();
    let records: Vec<std::collections::HashMap<String, String>> =
        reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(records.len(), hostile_names().len());
    for (record, row) in records.iter().zip(&report.rows) {
        let name = &row.subject.method;
        assert_eq!(
            record["Method full name"],
            if name.starts_with('=') {
                format!("'{name}")
            } else {
                name.clone()
            }
        );
        assert!(
            record
                .values()
                .all(|field| !field.starts_with(['=', '+', '-', '@']))
        );
        let listing = fs::read_to_string(out.join("diff").join(&record["Listing"])).unwrap();
        let title = format!("for method {} (FullOpts)", printable(name));
        assert!(
            listing.lines().next().unwrap().ends_with(&title)
                && listing.lines().last().unwrap().ends_with(&title)
        );
    }
    let entries = |path: &str| fs::read_dir(dir.path().join(path)).unwrap().count();
    assert_eq!(
        ["", "a", "a/b", "a/b/out", "a/b/out/base"].map(entries),
        [1, 1, 1, 5, records.len()]
    );
}

#[test]
fn on_the_terminal() {
    let style = terminal::Style {
        colour: false,
        width: 120,
        examples: 99,
        example_lines: 99,
    };
    let text = terminal::render(&Summary::new(&hostile_report(), &Gates::default()), style);
    assert!(text.chars().all(|c| c == '\n' || !c.is_control()));
    assert!(
        text.lines()
            .skip_while(|line| *line != "Code")
            .all(|line| line.chars().count() <= 120),
        "{text}"
    );
}

#[test]
fn in_commands() {
    for name in hostile_names() {
        let output = std::process::Command::new("sh")
            .arg("-c")
            .arg(format!("printf %s {}", shell_word(&name)))
            .output()
            .unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), name);
    }
}
