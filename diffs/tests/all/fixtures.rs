use jit_ee::output::{Compiled, Outcome, Outputs, RelocTarget, Relocation, Section, Symbol};
use jit_ee::{RelocKind, Target, Version};
use spmi_diffs::{Compared, Report, Side, Subject, compare};

/// x64 code from hexadecimal bytes.
pub fn x64(hex: &str) -> Compiled {
    let digits: String = hex.split_whitespace().collect();
    let code = (0..digits.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap())
        .collect();
    Compiled {
        outputs: Outputs {
            code,
            ..Outputs::default()
        },
        ..Compiled::default()
    }
}

pub fn arm64(words: &[u32]) -> Compiled {
    let code = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Compiled {
        outputs: Outputs {
            code,
            target: Target::Arm64,
            ..Outputs::default()
        },
        ..Compiled::default()
    }
}

pub fn relocated(mut compiled: Compiled, offset: u32, target: RelocTarget) -> Compiled {
    let relocation = Relocation {
        section: Section::Code,
        offset,
        kind: RelocKind::REL32,
        addend: 0,
        target,
    };
    compiled.outputs.relocations.push(relocation);
    compiled
}

pub fn named(mut compiled: Compiled, address: u64, name: &str) -> Compiled {
    compiled.symbols.push(Symbol {
        address,
        name: name.to_owned(),
    });
    compiled
}

/// `call [NAME]; ret`
pub fn calling(address: u64, name: &str) -> Compiled {
    named(
        relocated(x64("ff15 00000000 c3"), 2, RelocTarget::External(address)),
        address,
        name,
    )
}

pub fn ok(compiled: Compiled) -> Outcome {
    Outcome::Ok(Box::new(compiled))
}

pub fn side(outcome: &Outcome) -> Side<'_> {
    Side::new(outcome, Version::Net10)
}

pub fn row(method: &str, base: Outcome, diff: Outcome) -> Compared {
    let subject = Subject {
        collection: "app.spmi".to_owned(),
        method: method.to_owned(),
        tier: "FullOpts".to_owned(),
        id: blake3::hash(method.as_bytes()).to_hex()[..12].to_owned(),
        target: base
            .compiled()
            .map_or(Target::X64, |compiled| compiled.outputs.target),
        il_bytes: 10,
        live_bytes: 303,
    };
    compare(subject, [side(&base), side(&diff)])
}

pub fn report(rows: impl IntoIterator<Item = Compared>) -> Report {
    let mut report = Report::default();
    rows.into_iter().for_each(|row| report.add(row));
    report.finish();
    report
}

/// Code of this many bytes: `inc eax` over and over, perhaps `nop`, then `ret`.
pub fn sized(bytes: usize) -> Outcome {
    ok(x64(&format!(
        "{}{}c3",
        "ffc0".repeat((bytes - 1) / 2),
        "90".repeat((bytes - 1) % 2)
    )))
}

pub fn hostile_names() -> Vec<String> {
    let names = [
        "List<T>:Map<U>(<script>window.hacked=1</script><img src=x onerror=window.hacked=1>)",
        "A:B(</script><!--)",
        "Pipe:a|b\\|c(`x`, ```)",
        "Quote:\"a\",'b', c&amp;d",
        "Line:one\ntwo\r\n# three",
        "型:名前(数)",
        "../../escape:../x",
        "=cmd|' /C calc'!A0",
        "__Canon:*bold*_x_(__Canon)[link](to) ~~$a$~~",
        "Escape:\u{1b}[31m\u{1}\u{2}",
    ];
    names
        .into_iter()
        .map(str::to_owned)
        .chain(["Long:".to_owned() + &"x".repeat(5000)])
        .collect()
}

/// Each name is that of a method, and of the callee in its listing.
pub fn hostile_report() -> Report {
    report(
        hostile_names()
            .iter()
            .map(|name| row(name, sized(1), ok(calling(0x10_0000, name)))),
    )
}

pub fn missed() -> Outcome {
    Outcome::Missed {
        call: "canInline".to_owned(),
        question: "canInline(1, 2)".to_owned(),
    }
}
