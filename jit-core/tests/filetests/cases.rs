//! Runs the filetests. `filetests/passes/NAME.ir` is for the pass of that name, and the files in
//! `filetests/fold` are for the rules. A file is a list of cases:
//!
//! ```text
//! fires: what must happen         keeps: what must not happen
//! IR                              IR, which has to stay as it is
//! =>
//! the IR afterwards
//! ```
//!
//! A rule's case is named after the rule, and has only instructions: they go between the start of
//! its file and a `return`.

use std::collections::BTreeSet;
use std::path::Path;

use jit_core::compilation::Compilation;
use jit_core::ir::{
    self, Builder, Call, Callee, DirectCall, Effects, Function, InstBuilder, KnownTarget, Op,
    SiteId, Value,
};
use jit_core::metrics::Metrics;
use jit_core::passes::{Context, Inliner, PIPELINE};
use jit_core::transform::Replacements;
use jit_core::types::Ty;
use jit_ee::MethodInfo;

use crate::fake::{Fake, options};
use crate::files::{compare_or_bless, files_in, path, read};

const FIRES: &str = "fires: ";
const KEEPS: &str = "keeps: ";
const RETURN: &str = "    return\n";

struct Case {
    /// With its kind.
    title: String,
    input: String,
}

struct Filetest {
    /// All before the first case.
    start: String,
    cases: Vec<Case>,
}

impl Filetest {
    fn read(path: &Path) -> Filetest {
        let mut start = String::new();
        let mut cases: Vec<Case> = Vec::new();
        let mut is_output = false;
        for line in read(path).lines().filter(|line| !line.is_empty()) {
            if line.starts_with(FIRES) || line.starts_with(KEEPS) {
                cases.push(Case {
                    title: line.to_owned(),
                    input: String::new(),
                });
                is_output = false;
            } else if line == "=>" {
                is_output = true;
            } else if !is_output {
                let text = cases.last_mut().map_or(&mut start, |case| &mut case.input);
                *text += &format!("{line}\n");
            }
        }
        Filetest { start, cases }
    }

    /// Gives the function before and after the transformation, as text.
    fn apply(&self, case: &Case, transform: &dyn Fn(&mut Function)) -> Result<[String; 2], String> {
        let is_fragment = self.start.contains("b0:");
        let end = if is_fragment { RETURN } else { "" };
        let mut function = ir::parse(&format!("{}{}{end}", self.start, case.input))
            .map_err(|error| error.to_string())?;
        ir::verify(&function)?;
        let before = function.to_string();
        transform(&mut function);
        let after = function.to_string();
        ir::verify(&function).map_err(|problem| format!("{problem}, in\n{after}"))?;
        assert_eq!(ir::parse(&after).unwrap().to_string(), after);
        let is_own = |line: &&str| !self.start.contains(line) && *line != end;
        Ok([before, after].map(|text| text.split_inclusive('\n').filter(is_own).collect()))
    }
}

/// Gives what is wrong.
fn run(path: &Path, transform: &dyn Fn(&mut Function)) -> Vec<String> {
    let test = Filetest::read(path);
    let mut problems = Vec::new();
    let mut wanted = test.start.clone();
    for case in &test.cases {
        let mut report = |problem: String| {
            problems.push(format!("{}: {}: {problem}", path.display(), case.title))
        };
        wanted += &format!("\n{}\n{}", case.title, case.input);
        match test.apply(case, transform) {
            Err(problem) => report(problem),
            Ok([before, after]) => match (case.title.starts_with(FIRES), before == after) {
                (true, true) => report("nothing changed".to_owned()),
                (true, false) => wanted += &format!("=>\n{after}"),
                (false, true) => {}
                (false, false) => report(format!("it became\n{after}")),
            },
        }
    }
    problems.extend(compare_or_bless(path, wanted.trim_start()).err());
    problems
}

/// Stands in for the front end: it calls the address that the target's handle is, without arguments.
struct CallsTheHandle;

impl Inliner for CallsTheHandle {
    fn call_directly(
        &mut self,
        builder: &mut Builder,
        _: &mut Metrics,
        _: SiteId,
        target: KnownTarget,
        _: &[Value],
    ) -> Option<DirectCall> {
        let (KnownTarget::Class(handle) | KnownTarget::Object(handle) | KnownTarget::Code(handle)) =
            target;
        let call = builder
            .function
            .calls
            .push(Call::new(Callee::Direct(handle), Effects::Any));
        builder.emit(Op::Call(call), Ty::Void, &[]);
        Some(DirectCall::Void)
    }
}

#[test]
fn passes() {
    let runtime = Fake::default().runtime();
    let options = options(&[]);
    let method = MethodInfo::default();
    let compilation = Compilation::new(&runtime, &options, &method);
    let mut problems = Vec::new();
    for path in files_in("filetests/passes") {
        let name = path.file_stem().unwrap();
        let pass = PIPELINE
            .iter()
            .find(|pass| name == pass.name)
            .expect("the file is named after a pass");
        problems.extend(run(&path, &|function| {
            let inliner = &mut CallsTheHandle;
            (pass.run)(
                function,
                &mut Context::new(&compilation, inliner, Metrics::default()),
            );
        }));
    }
    assert!(problems.is_empty(), "{}", problems.join("\n\n"));
}

fn fold_each_instruction(function: &mut Function) {
    let mut replacements = Replacements::default();
    let entry = function.entry();
    let mut insts = std::mem::take(&mut function.blocks[entry].insts);
    insts.retain(|&value| replacements.refold(function, value));
    function.blocks[entry].insts = insts;
}

#[test]
fn fold_rules() {
    let files = files_in("filetests/fold");
    let problems: Vec<String> = files
        .iter()
        .flat_map(|path| run(path, &fold_each_instruction))
        .collect();
    assert!(problems.is_empty(), "{}", problems.join("\n\n"));
}

#[test]
fn each_pass_has_both_kinds_of_case() {
    for pass in PIPELINE {
        let file = path(&format!("filetests/passes/{}.ir", pass.name));
        assert!(file.exists(), "{} is missing", file.display());
        let cases = Filetest::read(&file).cases;
        for kind in [FIRES, KEEPS] {
            assert!(
                cases.iter().any(|case| case.title.starts_with(kind)),
                "{} has no `{kind}`",
                file.display()
            );
        }
    }
}

#[test]
fn each_fold_rule_has_both_kinds_of_case() {
    let mut wanted = BTreeSet::new();
    for source in files_in("src/ir/fold") {
        for rule in read(&source)
            .lines()
            .filter_map(|line| line.trim().strip_prefix("// Rule: "))
        {
            wanted.extend([FIRES, KEEPS].map(|kind| format!("{kind}{rule}")));
        }
    }
    let cases = files_in("filetests/fold")
        .into_iter()
        .flat_map(|path| Filetest::read(&path).cases);
    let found: BTreeSet<String> = cases
        .map(|case| case.title.split(',').next().unwrap().to_owned())
        .collect();
    let unmatched: Vec<&String> = wanted.symmetric_difference(&found).collect();
    assert!(
        unmatched.is_empty(),
        "only a rule, or only a case: {unmatched:?}"
    );
}
