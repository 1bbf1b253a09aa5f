//! `details.csv`: a row for every context. Columns that SuperPMI's file has too keep its names and
//! values.

use std::borrow::Cow;
use std::io::Write;

use crate::report::{Ending, Measures, Report, Row};

const COLUMNS: [&str; 25] = [
    "Context",
    "Collection",
    "Target",
    "Method full name",
    "Tier name",
    "IL bytes",
    "MinOpts",
    "Base result",
    "Diff result",
    "Has diff",
    "Outputs",
    "Cause",
    "Base ActualCodeBytes",
    "Diff ActualCodeBytes",
    "Base PerfScore",
    "Diff PerfScore",
    "Base InstructionCount",
    "Diff InstructionCount",
    "Base PgoOffered",
    "Diff PgoOffered",
    "Base PgoMismatched",
    "Diff PgoMismatched",
    "Base detail",
    "Diff detail",
    "Listing",
];

pub fn write(report: &Report, listings: &[String], out: impl Write) -> csv::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(COLUMNS)?;
    let mut listings = listings.iter();
    for row in &report.rows {
        let listing = row.changed().and_then(|_| listings.next());
        writer.write_record(
            fields(row)
                .iter()
                .chain(listing.or(Some(&String::new())))
                .map(|field| inert(field).into_owned()),
        )?;
    }
    Ok(writer.flush()?)
}

/// A spreadsheet would run a field that starts like a formula. No number here is negative.
fn inert(field: &str) -> Cow<'_, str> {
    if field.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{field}").into()
    } else {
        field.into()
    }
}

fn fields(row: &Row) -> Vec<String> {
    let subject = &row.subject;
    let difference = row.difference.as_deref();
    let truth = |value: bool| if value { "True" } else { "False" }.to_owned();
    let endings = row.sides.each_ref().map(|ending| match ending {
        Ending::Ok(_) => ("Success", ""),
        Ending::Missed { call } => ("Miss", call.as_str()),
        Ending::Declined { reason } => ("Declined", reason.as_str()),
        Ending::Failed { detail, .. } => ("Error", detail.as_str()),
    });
    let both = |field: fn(&Measures) -> String| {
        row.sides
            .each_ref()
            .map(|side| side.measures().map(field).unwrap_or_default())
    };

    let mut fields = vec![
        subject.id.clone(),
        subject.collection.clone(),
        subject.target.to_string(),
        subject.method.clone(),
    ];
    fields.extend([
        subject.tier.clone(),
        subject.il_bytes.to_string(),
        truth(!subject.is_optimised()),
    ]);
    fields.extend(endings.map(|(result, _)| result.to_owned()));
    fields.push(truth(difference.is_some()));
    fields.push(
        difference
            .iter()
            .flat_map(|d| &d.outputs)
            .map(|kind| kind.name())
            .collect::<Vec<_>>()
            .join(" "),
    );
    fields.push(
        difference
            .map(|difference| difference.cause.describe())
            .unwrap_or_default(),
    );
    fields.extend(both(|measures| measures.bytes.to_string()));
    fields.extend(both(|measures| measures.score.to_string()));
    fields.extend(both(|measures| measures.instructions.to_string()));
    fields.extend(both(|measures| measures.pgo.offered.to_string()));
    fields.extend(both(|measures| measures.pgo.mismatched.to_string()));
    fields.extend(endings.map(|(_, detail)| detail.to_owned()));
    fields
}
