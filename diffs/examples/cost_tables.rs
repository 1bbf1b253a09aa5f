//! Regenerates `costs/x64.tsv` and `costs/arm64.tsv` from LLVM's scheduling models.
//!
//!     cargo run -p spmi-diffs --example cost_tables
//!
//! It sweeps each encoding space for one sample of every instruction form that our decoder tells
//! apart, and asks `llvm-mca` for its latency and reciprocal throughput. LLVM 19 is needed: older
//! ones model Neoverse as Cortex-A57.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write as _;
use std::io::{Seek, Write as _};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use iced_x86::{CpuidFeature, Decoder, DecoderOptions, Register};
use spmi_diffs::isa::{arm64, x64};

/// The first encoding found for each form.
type Samples = BTreeMap<String, Vec<u8>>;

struct Model {
    name: &'static str,
    triple: &'static str,
    cpu: &'static str,
    /// An instruction that parts the samples in the disassembly, and its text.
    separator: (&'static [u8], &'static str),
}

fn main() -> Result<()> {
    let x64 = Model {
        name: "x64",
        triple: "x86_64",
        cpu: "znver4",
        separator: (&[0xcd, 0x77], "int $119"),
    };
    let arm64 = Model {
        name: "arm64",
        triple: "aarch64",
        cpu: "neoverse-n2",
        separator: (&[0xe0, 0x0e, 0x20, 0xd4], "brk #0x77"),
    };
    write_table(&x64, &x64_samples())?;
    write_table(&arm64, &arm64_samples())
}

fn x64_samples() -> Samples {
    let mut openings: Vec<Vec<u8>> = Vec::new();
    for prefix in [&[][..], &[0x66], &[0xf2], &[0xf3], &[0xf0]] {
        for rex in [&[][..], &[0x48]] {
            for map in [&[][..], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]] {
                openings.push([prefix, rex, map].concat());
            }
        }
    }
    for map in 1..=3 {
        for [w, source, length, implied] in
            (0..48u8).map(|n| [n & 1, [15, 11][usize::from(n >> 1 & 1)], n / 16, n >> 2 & 3])
        {
            let shared = w << 7 | source << 3 | implied;
            openings.push(vec![0xc4, 0xe0 | map, shared | (length & 1) << 2]);
            openings.push(vec![0x62, 0xf0 | map, shared | 4, length << 5 | 8]);
        }
    }
    let mut samples = Samples::new();
    for opening in &openings {
        for opcode in 0..=255 {
            // Memory operands first, then registers. Equal registers come last, because `xor r, r`
            // is a special case.
            let memory = (0..8).map(|reg| reg << 3 | 3);
            for modrm in memory
                .chain((0..8).map(|reg| 0xc0 | reg << 3 | (reg ^ 1)))
                .chain(0xc0..=0xff)
            {
                let bytes = [opening.as_slice(), &[opcode, modrm], &[3; 10]].concat();
                let decoded = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
                let legacy = (0..decoded.op_count())
                    .any(|n| matches!(decoded.op_register(n), r if r.is_mm() || r.is_st()));
                let unused = legacy
                    || decoded.is_privileged()
                    || decoded.cpuid_features().contains(&CpuidFeature::FPU)
                    || decoded.segment_prefix() != Register::None;
                if !decoded.is_invalid() && !unused {
                    samples
                        .entry(x64::form_name(&decoded))
                        .or_insert_with(|| bytes[..decoded.len()].to_vec());
                }
            }
        }
    }
    samples
}

fn arm64_samples() -> Samples {
    let mut samples = Samples::new();
    // The low ten bits are nearly always two registers: x1 and x2, or those that select an alias
    // such as `cmp`.
    for low in [
        1 << 5 | 2,
        1 << 5 | 31,
        31 << 5 | 2,
        1 << 5,
        31,
        5 << 5 | 31,
    ] {
        for word in (0..1u32 << 22).map(|high| high << 10 | low) {
            let is_sve = word >> 25 & 15 <= 2;
            if let Some(text) = arm64::text_of(word).filter(|_| !is_sve) {
                samples
                    .entry(arm64::form_name(&text))
                    .or_insert_with(|| word.to_le_bytes().to_vec());
            }
        }
    }
    samples
}

fn write_table(model: &Model, samples: &Samples) -> Result<()> {
    let block = |bytes: &[u8]| {
        format!(
            "[{}]\n",
            bytes
                .iter()
                .map(|b| format!("{b:#04x} "))
                .collect::<String>()
        )
    };
    let input: String = samples
        .values()
        .map(|bytes| block(bytes) + &block(model.separator.0))
        .collect();
    let disassembly = llvm("llvm-mc-19", model, &["--disassemble"], &input)?;
    let lines: Vec<String> = disassembly
        .lines()
        .map(plain)
        .filter(|line| !line.is_empty() && line != ".text")
        .collect();
    let texts: Vec<String> = lines
        .split(|line| line == model.separator.1)
        .map(|lines| lines.join(" "))
        .collect();
    ensure!(
        texts.len() == samples.len() + 1,
        "the disassembly has {} parts for {} samples",
        texts.len(),
        samples.len()
    );

    let flags = [
        "-instruction-tables",
        "-resource-pressure=false",
        "-skip-unsupported-instructions=any",
    ];
    let analysis = llvm("llvm-mca-19", model, &flags, &texts.join("\n"))?;
    let (_, table) = analysis
        .split_once("[1]    [2]")
        .context("llvm-mca printed no table")?;
    let column = table
        .find("Instructions:")
        .context("llvm-mca printed no instructions")?
        + "[1]    [2]".len();
    let mut costs = HashMap::new();
    for row in table.lines().skip(1).filter(|row| row.len() > column) {
        let numbers: Vec<&str> = row[..column].split_whitespace().collect();
        costs.insert(plain(&row[column..]), (numbers[1], numbers[2]));
    }

    let mut out = format!(
        "# Form, latency, reciprocal throughput: LLVM 19's {} model, by examples/cost_tables.rs.\n",
        model.cpu
    );
    for (form, text) in samples.keys().zip(&texts) {
        // LLVM gives 100 cycles to whatever it does not model.
        if let Some((latency, throughput)) =
            costs.get(text).filter(|(latency, _)| *latency != "100")
        {
            writeln!(out, "{form}\t{latency}\t{throughput}")?;
        }
    }
    println!(
        "{}: costs for {} of {} forms",
        model.name,
        out.lines().count() - 1,
        samples.len()
    );
    Ok(std::fs::write(
        format!("{}/costs/{}.tsv", env!("CARGO_MANIFEST_DIR"), model.name),
        out,
    )?)
}

/// An instruction without its comment, and with single spaces.
fn plain(line: &str) -> String {
    let code = [" # ", "//"].iter().fold(line, |line, comment| {
        line.split(comment).next().unwrap_or(line)
    });
    code.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn llvm(tool: &str, model: &Model, flags: &[&str], input: &str) -> Result<String> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let triple = if tool.contains("mca") {
        "-mtriple"
    } else {
        "-triple"
    };
    let output = Command::new(tool)
        .args([
            format!("{triple}={}", model.triple),
            format!("-mcpu={}", model.cpu),
        ])
        .args(flags)
        .stdin(stdin)
        .stderr(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {tool}: install LLVM 19"))?;
    Ok(String::from_utf8(output.stdout)?)
}
