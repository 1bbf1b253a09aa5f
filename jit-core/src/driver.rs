//! One compile from start to finish, with its dumps and its listing.

use std::cell::Cell;
use std::fmt::Write as _;
use std::io::Write as _;

use jit_ee::{Address, Helper, MethodHandle, MethodInfo, Version, jit_flag};
use rustc_hash::FxHashMap;

use crate::backend::{self, Allocator, MachineCode};
use crate::compilation::{Compilation, Stop};
use crate::import::import;
use crate::ir::{Callee, verify};
use crate::opt::PIPELINE;
use crate::options::{Names, Options};
use crate::runtime::Runtime;

/// Gives the code's address and size. `pass` names what is running, for when that panics.
pub fn compile(
    runtime: &Runtime,
    options: &Options,
    method: &MethodInfo,
    pass: &Cell<&'static str>,
) -> Result<(Address, u32), Stop> {
    let mut c = Compilation::new(runtime, options, method, runtime.jit_flags());
    let selected = |names: &Names| {
        Some(names)
            .filter(|it| !it.is_empty())
            .map(|_| runtime.display_name(method.ftn))
            .filter(|it| names.contains_method(it))
    };
    let dumped = selected(&options.dump);
    let finish_pass = |c: &Compilation| {
        if let Some(name) = &dumped {
            print(
                options,
                &format!("*** {name} after {}\n{}\n", pass.get(), c.function),
            );
        }
        if options.verify
            && let Err(problem) = verify(&c.function)
        {
            panic!("{problem}");
        }
    };

    let tier0_variables = import(&mut c)?;
    finish_pass(&c);
    for step in PIPELINE {
        if step.required || c.optimize && !options.skipped_passes.contains(step.name) {
            pass.set(step.name);
            (step.run)(&mut c);
            finish_pass(&c);
        }
    }

    pass.set("backend");
    let code = match options.regalloc2 && c.optimize {
        true => backend::compile_with(Allocator::Ion, &c.function, c.target, runtime),
        false => backend::compile(&c.function, c.target, c.optimize, runtime),
    };
    if let Some(name) = selected(&options.disassemble).or(dumped) {
        print(options, &listing(&c, &name, &code));
    }

    pass.set("publish");
    let address = runtime.publish(
        method.ftn,
        &code,
        &c.function.clauses,
        c.flags
            .has(jit_flag::DEBUG_INFO)
            .then_some(&c.function.statement_starts),
    );
    if let Some((variables, frame)) = tier0_variables.zip(code.tier0_frame.as_ref()) {
        runtime.publish_tier0_locals(&variables.locate(frame));
    }
    for (name, count) in &c.metrics.counts {
        runtime.report_metadata(name, &count.to_le_bytes());
    }
    for reason in &c.metrics.mismatch_reasons {
        runtime.report_metadata(c"PgoMismatchReason", reason.as_bytes());
    }
    Ok((address, code.code.len() as u32))
}

fn listing(c: &Compilation, name: &str, code: &MachineCode) -> String {
    let mut symbols = FxHashMap::default();
    for call in c.function.calls.values().filter(|call| call.symbol != 0) {
        if let Callee::Direct(address) | Callee::Cell(address) = call.callee {
            let helper = u32::try_from(call.symbol)
                .ok()
                .and_then(|number| Helper(number).name(Version::Net10));
            symbols.insert(
                address,
                helper.map_or_else(
                    || c.runtime.display_name(MethodHandle(call.symbol)),
                    |it| format!("CORINFO_HELP_{it}"),
                ),
            );
        }
    }
    let mut text = format!("; Assembly listing for method {name} ({})\n", c.tier());
    if code.fully_interruptible {
        text += "; fully interruptible\n";
    }
    for (metric, count) in &c.metrics.counts {
        _ = writeln!(text, "; {} {count}", metric.to_string_lossy());
    }
    text += &backend::listing(code, c.target.arch, &|address| {
        symbols.get(&address).cloned()
    });
    _ = writeln!(text, "\n; Total bytes of code {}\n", code.code.len());
    text
}

/// In one write, so that concurrent compiles do not interleave. A listing that cannot be written is
/// no reason to fail.
fn print(options: &Options, text: &str) {
    match &options.output_file {
        Some(path) => append(path, text),
        None => _ = std::io::stdout().lock().write_all(text.as_bytes()),
    }
}

pub fn append(path: &str, text: &str) {
    _ = std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .and_then(|mut file| file.write_all(text.as_bytes()));
}
