//! Keeps the dumps in the contributors' guide true. Each follows a comment that names its step.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use jit_core::driver::compile;
use jit_ee::CorInfoType;

use crate::fake::{Fake, options};
use crate::files::{compare_or_bless, path, read};

const MARK: &str = "<!-- dump: ";
const FENCE: &str = "```";

/// What the C# compiler makes of the guide's method.
const SUM: &[u8] = &[
    0x16, 0x0A, 0x16, 0x0B, 0x2B, 0x0A, // total = 0; i = 0; goto test
    0x06, 0x02, 0x07, 0x94, 0x58, 0x0A, // total += items[i]
    0x07, 0x17, 0x58, 0x0B, // i++
    0x07, 0x02, 0x8E, 0x69, 0x32, 0xF0, // test: if (i < items.Length) go round
    0x06, 0x2A, // return total
];

/// Compiles that method with this option set for it, and gives what is printed.
fn printed_with(option: &std::ffi::CStr) -> String {
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!(
        "{}-{}",
        option.to_string_lossy(),
        std::process::id()
    ));
    let fake = Fake {
        name: "Guide:Sum",
        il: SUM,
        variables: &[CorInfoType::CLASS, CorInfoType::INT, CorInfoType::INT],
    };
    let method = fake.method(1, CorInfoType::INT);
    let options = options(&[
        (option, "Sum"),
        (c"JitSkipPasses", "vectorize"),
        (c"JitStdOutFile", output.to_str().unwrap()),
    ]);
    compile(&fake.runtime(), &options, &method, &Cell::new("")).unwrap();
    let text = read(&output);
    fs::remove_file(output).unwrap();
    text
}

/// The first dump after the step, or for `backend` the listing.
fn dump_after<'d>(dumps: &'d str, step: &str) -> &'d str {
    let (ir, listing) = dumps.split_at(dumps.find("; Assembly listing").unwrap());
    if step == "backend" {
        return listing.trim_end();
    }
    let (_, rest) = ir
        .split_once(&format!(" after {step}\n"))
        .expect("a step of that name");
    rest.split("*** ").next().unwrap().trim_end()
}

#[test]
fn the_guide_shows_what_the_compiler_makes() {
    let dumps = printed_with(c"JitDump");
    let guide = path("../docs/jit-core-guide.md");
    let text = read(&guide);
    let mut parts = text.split(MARK);
    let mut wanted = parts.next().unwrap().to_owned();
    assert!(parts.clone().count() >= 3, "the guide has lost its dumps");
    for part in parts {
        let (step, _) = part.split_once(" -->").unwrap();
        let prose = part.splitn(3, FENCE).last().unwrap();
        let dump = dump_after(&dumps, step);
        wanted += &format!("{MARK}{step} -->\n{FENCE}text\n{dump}\n{FENCE}{prose}");
    }
    if let Err(difference) = compare_or_bless(&guide, &wanted) {
        panic!("{difference}");
    }
}

#[test]
fn each_step_is_timed_once() {
    let line = printed_with(c"JitTimePasses");
    assert!(
        line.starts_with("; Nanoseconds for Guide:Sum: import="),
        "{line}"
    );
    for step in ["numbering", "hoist", "layout", "backend", "publish"] {
        assert_eq!(line.matches(&format!(" {step}=")).count(), 1, "{line}");
    }
}
