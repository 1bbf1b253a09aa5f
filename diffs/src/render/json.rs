//! What `--json` writes, and how `summarize` reads it back.
//!
//! The documented fields are a summary. The last one, `report`, holds every row and listing,
//! compressed, so that the results of shards can be joined into the very report that one run would
//! have made.

use std::collections::BTreeMap;
use std::io::{BufWriter, Read, Write};

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jit_ee::Target;
use jit_ee::output::OutputKind;
use serde::{Deserialize, Serialize};

use crate::breach::Breach;
use crate::cost::{self, CostReport};
use crate::coverage::{Coverage, Part};
use crate::findings::{Finding, Kind};
use crate::inlining::InlineChange;
use crate::regression::OpenRegression;
use crate::report::{Changed, Doubt, Report};
use crate::subject::Subject;
use crate::summary::Summary;
use crate::totals::{SideTotals, Totals};
use crate::verdict::Verdict;

/// Raise this when an older build could no longer read `report`.
const FORMAT: u32 = 2;

#[derive(Serialize)]
pub struct Json<'a> {
    verdict: Verdict,
    not_compared: NotCompared,
    compared: usize,
    different: usize,
    damaged: usize,
    tripped: Vec<&'static str>,
    gates: Vec<Gate<'a>>,
    undecided: Vec<Gate<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    open_regressions: Option<&'a [OpenRegression]>,
    code_size_percent: f64,
    perf_score_percent: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_percent: Option<f64>,
    tiers: BTreeMap<&'a str, Tier>,
    base: &'a SideTotals,
    diff: &'a SideTotals,
    differences: Vec<Difference<'a>>,
    causes: Vec<Cause<'a>>,
    newly_mismatched: Vec<Named<'a>>,
    newly_declined: Vec<Named<'a>>,
    unstable: Vec<Named<'a>>,
    removed: &'a [String],
    added: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    compile_cost: Option<Cost<'a>>,
    notes: Vec<String>,
    #[serde(flatten)]
    packed: Packed,
}

#[derive(Serialize)]
struct NotCompared {
    #[serde(flatten)]
    all: Part,
    contexts_percent: f64,
    base_bytes_percent: f64,
    reasons: BTreeMap<&'static str, Part>,
    /// The command that would close the gap.
    cure: Option<String>,
}

impl NotCompared {
    fn new(coverage: &Coverage) -> Self {
        let all = coverage.not_compared();
        let reasons = coverage.gaps.iter().map(|&(gap, part)| (gap.name(), part));
        NotCompared {
            all,
            contexts_percent: coverage.context_percent(),
            base_bytes_percent: coverage.byte_percent(all.base_bytes),
            reasons: reasons.collect(),
            cure: coverage.cure(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Packed {
    report_format: u32,
    report: String,
}

#[derive(Serialize)]
struct Named<'a> {
    id: &'a str,
    method: &'a str,
    tier: &'a str,
    target: Target,
}

impl<'a> From<&'a Subject> for Named<'a> {
    fn from(subject: &'a Subject) -> Self {
        Self {
            id: &subject.id,
            method: &subject.method,
            tier: &subject.tier,
            target: subject.target,
        }
    }
}

#[derive(Serialize)]
struct Difference<'a> {
    #[serde(flatten)]
    context: Named<'a>,
    collection: &'a str,
    outputs: &'a [OutputKind],
    base_bytes: u32,
    diff_bytes: u32,
    base_score: f64,
    diff_score: f64,
    cause: String,
    inlining: &'a [InlineChange],
    findings_added: Vec<FindingJson<'a>>,
    findings_removed: Vec<FindingJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_percent: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct FindingJson<'a> {
    kind: Kind,
    detail: String,
    file: Option<&'a str>,
    line: Option<u32>,
    in_loop: bool,
    subject: &'a str,
    inlined_from: Option<&'a str>,
    il_offset: Option<u32>,
    code_offset: u32,
}

impl<'a> FindingJson<'a> {
    pub(super) fn new(finding: &'a Finding) -> Self {
        let source = finding.source.as_ref();
        FindingJson {
            kind: finding.kind,
            detail: finding.detail(),
            file: source.map(|source| source.file.as_str()),
            line: source.map(|source| source.line),
            in_loop: finding.in_loop,
            subject: &finding.subject,
            inlined_from: finding.inlined_from.as_deref(),
            il_offset: finding.il_offset,
            code_offset: finding.code_offset,
        }
    }
}

#[derive(Serialize)]
struct Tier {
    compared: usize,
    different: usize,
    base_bytes: u64,
    diff_bytes: u64,
    perf_score_percent: f64,
}

impl Tier {
    fn new(totals: &Totals) -> Self {
        Tier {
            compared: totals.compared,
            different: totals.different,
            base_bytes: totals.bytes[0],
            diff_bytes: totals.bytes[1],
            perf_score_percent: totals.score_percent(),
        }
    }
}

#[derive(Serialize)]
struct Cause<'a> {
    cause: String,
    methods: usize,
    contexts: usize,
    bytes: i64,
    example: Named<'a>,
}

#[derive(Serialize)]
struct Gate<'a> {
    name: &'static str,
    finding: &'a str,
    methods: Vec<Named<'a>>,
}

/// The result of `tpdiff`.
#[derive(Serialize)]
pub struct Cost<'a> {
    not_compared: NotCompared,
    counter: &'a str,
    base_instructions: u64,
    diff_instructions: u64,
    percent: f64,
    contexts: usize,
    one_in: u32,
    /// Those whose cost moved, most first.
    methods: Vec<MethodCost<'a>>,
}

#[derive(Serialize)]
struct MethodCost<'a> {
    #[serde(flatten)]
    context: Named<'a>,
    base_instructions: u64,
    diff_instructions: u64,
}

impl<'a> Cost<'a> {
    pub fn new(report: &'a CostReport, coverage: &Coverage) -> Self {
        let [base_instructions, diff_instructions] = cost::total(&report.rows);
        let methods = report.moved().into_iter().map(|row| MethodCost {
            context: (&row.subject).into(),
            base_instructions: row.instructions[0],
            diff_instructions: row.instructions[1],
        });
        let counter = &report.counter;
        let contexts = report.rows.len();
        let one_in = report.one_in;
        Self {
            not_compared: NotCompared::new(coverage),
            counter,
            base_instructions,
            diff_instructions,
            percent: report.percent(),
            contexts,
            one_in,
            methods: methods.collect(),
        }
    }
}

impl<'a> Json<'a> {
    pub fn new(summary: &'a Summary) -> Result<Self> {
        let report = summary.report;
        let findings = |all: &'a [Finding]| all.iter().map(FindingJson::new).collect();
        let difference = |changed: Changed<'a>| Difference {
            context: changed.subject.into(),
            collection: &changed.subject.collection,
            outputs: &changed.difference.outputs,
            base_bytes: changed.base.bytes,
            diff_bytes: changed.diff.bytes,
            base_score: changed.base.score.cycles(),
            diff_score: changed.diff.score.cycles(),
            cause: changed.difference.cause.describe(),
            inlining: &changed.difference.inlining,
            findings_added: findings(&changed.difference.findings.added),
            findings_removed: findings(&changed.difference.findings.removed),
            time_percent: report.share_of_time(changed.difference.millis),
        };
        let mut differences: Vec<Difference> = report.changed().map(difference).collect();
        let time = |difference: &Difference| difference.time_percent.unwrap_or(0.0).abs();
        differences.sort_by(|one, other| time(other).total_cmp(&time(one)));
        let tiers = summary.by_tier().into_iter();
        let tiers = tiers.map(|((_, tier), totals)| (tier, Tier::new(&totals)));
        let causes = summary.causes.iter().map(|group| Cause {
            cause: group.cause.describe(),
            methods: group.methods,
            contexts: group.contexts,
            bytes: group.byte_change,
            example: group.smallest.subject.into(),
        });
        let gate = |gate: &'a Breach| Gate {
            name: gate.name,
            finding: &gate.finding,
            methods: gate
                .methods
                .iter()
                .map(|&(subject, _)| subject.into())
                .collect(),
        };
        let gates = &summary.gates;
        let mut notes = summary.coverage.lines();
        notes.extend(report.run.notes.iter().cloned());
        let rows = || report.rows.iter();
        Ok(Self {
            compared: summary.totals.compared,
            different: summary.totals.different,
            damaged: report.damaged,
            verdict: summary.verdict,
            tripped: gates.tripped.iter().map(|gate| gate.name).collect(),
            gates: gates.tripped.iter().map(gate).collect(),
            undecided: gates.undecided.iter().map(gate).collect(),
            not_compared: NotCompared::new(&summary.coverage),
            unstable: rows()
                .filter(|row| row.doubt == Some(Doubt::Unstable))
                .map(|row| (&row.subject).into())
                .collect(),
            open_regressions: report.open_regressions.as_deref(),
            code_size_percent: summary.totals.byte_percent(),
            perf_score_percent: summary.totals.score_percent(),
            base: &summary.sides[0],
            diff: &summary.sides[1],
            differences,
            time_percent: report.time_percent(),
            tiers: tiers.collect(),
            causes: causes.collect(),
            newly_mismatched: rows()
                .filter(|row| row.new_mismatches() > 0)
                .map(|row| (&row.subject).into())
                .collect(),
            newly_declined: rows()
                .filter(|row| row.newly_declined().is_some())
                .map(|row| (&row.subject).into())
                .collect(),
            removed: &report.unmatched[0],
            added: &report.unmatched[1],
            compile_cost: report
                .cost
                .as_ref()
                .map(|cost| Cost::new(cost, &summary.coverage)),
            notes,
            packed: Packed {
                report_format: FORMAT,
                report: pack(report)?,
            },
        })
    }
}

fn pack(report: &Report) -> Result<String> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    encoder.include_checksum(true)?;
    let mut writer = BufWriter::with_capacity(1 << 17, &mut encoder);
    serde_json::to_writer(&mut writer, report)?;
    writer.flush()?;
    drop(writer);
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}

/// The report in a file that [`Json`] was written to.
pub fn read(text: &str) -> Result<Report> {
    let packed: Packed = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .context("it is not the --json result of a comparison")?;
    ensure!(
        packed.report_format <= FORMAT,
        "it has format {}, and this spmi reads up to {FORMAT}",
        packed.report_format
    );
    let unpack = || -> Result<Report> {
        let mut json = Vec::new();
        zstd::Decoder::new(BASE64_STANDARD.decode(&packed.report)?.as_slice())?
            .read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    };
    unpack().context("its `report` field is damaged")
}
