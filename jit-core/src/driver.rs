//! One compile from start to finish, with its dumps and its listing.

use std::cell::Cell;
use std::fmt::Write as _;

use jit_ee::{Address, Helper, MethodHandle, MethodInfo, Version};
use rustc_hash::FxHashMap;

use crate::backend::{Allocator, MachineCode, Settings, generate, listing};
use crate::compilation::Compilation;
use crate::frontend::{Frontend, Imported, Root};
use crate::ir::{Builder, Callee, DirectCall, Function, KnownTarget, SiteId, Value};
use crate::metrics::Metrics;
use crate::options::{ADDRESS_BASES, ALIGN_LOOPS, Names, Options, SHARED_EPILOGS};
use crate::passes::{Context, Inliner};
use crate::pipeline::{Monitor, ask_for_passes, run_passes};
use crate::publish::publish;
use crate::stop::{Result, Stop};
use crate::vm::Runtime;

impl Inliner for Frontend<'_> {
    fn call_directly(
        &mut self,
        builder: &mut Builder,
        metrics: &mut Metrics,
        site: SiteId,
        target: KnownTarget,
        args: &[Value],
    ) -> Option<DirectCall> {
        self.import_again(builder, metrics, site, target, args)
    }
}

/// Gives the code's address and size. `step` names what is running, for when that panics.
pub fn compile(
    runtime: &Runtime,
    options: &Options,
    method: &MethodInfo,
    step: &Cell<&'static str>,
) -> Result<(Address, u32)> {
    let mut compilation = Compilation::new(runtime, options, method);
    let dumped = name_if_among(&compilation, &options.dump);
    let timed = name_if_among(&compilation, &options.timed);
    let mut monitor = Monitor::new(options, step, dumped.clone(), timed.is_some());

    let root = monitor.step("import", || Root::read(&mut compilation))?;
    let mut frontend = Frontend::new(&compilation, root);
    let Imported {
        mut function,
        metrics,
        tier0_variables,
    } = monitor.step("import", || frontend.import())?;
    monitor.inspect(&function);

    let mut context = Context::new(&compilation, &mut frontend, metrics);
    if options.questions_only {
        ask_for_passes(&mut function, &mut context, &mut monitor);
        return Err(Stop::Declined("JitQuestionsOnly"));
    }
    run_passes(&mut function, &mut context, &mut monitor);
    let mut metrics = context.into_metrics();
    frontend.finish(&mut metrics);

    let allocator = if !compilation.optimize() {
        Allocator::Local
    } else if options.regalloc2 {
        Allocator::Ion
    } else {
        Allocator::Global
    };
    let is_on = |name| compilation.optimize() && !options.skipped_passes.contains(name);
    let settings = Settings {
        allocator,
        shares_epilogs: is_on(SHARED_EPILOGS),
        aligns_loops: is_on(ALIGN_LOOPS),
        keeps_address_bases: is_on(ADDRESS_BASES),
        emits_directly: !compilation.optimize() && options.direct_emission,
    };
    let code = monitor.step("backend", || {
        generate(&function, compilation.target(), settings, runtime)
    });
    if let Some(name) = name_if_among(&compilation, &options.disassemble).or(dumped) {
        options.print(&annotated_listing(
            &compilation,
            &name,
            &function,
            &metrics,
            &code,
        ));
    }

    let address = monitor.step("publish", || publish(&compilation, &function, &code));
    if let Some((variables, frame)) = tier0_variables.zip(code.tier0_frame.as_ref()) {
        runtime.publish_tier0_locals(&variables.locate(
            function.contract().return_buffer_slot,
            frame.total_frame_size,
            frame.callee_save_registers,
            frame.cookie,
            &frame.slots,
        ));
    }
    for (name, count) in metrics.counts() {
        runtime.report_metadata(name, &count.to_le_bytes());
    }
    for reason in metrics.mismatch_reasons() {
        runtime.report_metadata(c"PgoMismatchReason", reason.as_bytes());
    }
    if let Some(name) = timed {
        monitor.print_times(&name);
    }
    Ok((address, code.code.len() as u32))
}

/// The runtime is asked for the name only if there is a pattern to match.
fn name_if_among(compilation: &Compilation, names: &Names) -> Option<String> {
    if names.is_empty() {
        return None;
    }
    let name = compilation.runtime().display_name(compilation.method().ftn);
    names.contains_method(&name).then_some(name)
}

fn annotated_listing(
    compilation: &Compilation,
    name: &str,
    function: &Function,
    metrics: &Metrics,
    code: &MachineCode,
) -> String {
    let mut symbols = FxHashMap::default();
    for call in function.calls.values().filter(|call| call.symbol != 0) {
        if let Callee::Direct(address) | Callee::Cell(address) = call.callee {
            let helper = u32::try_from(call.symbol)
                .ok()
                .and_then(|number| Helper(number).name(Version::Net10));
            symbols.insert(
                address,
                helper.map_or_else(
                    || {
                        compilation
                            .runtime()
                            .display_name(MethodHandle(call.symbol))
                    },
                    |it| format!("CORINFO_HELP_{it}"),
                ),
            );
        }
    }
    let mut text = format!(
        "; Assembly listing for method {name} ({})\n",
        compilation.tier()
    );
    if code.fully_interruptible {
        text += "; fully interruptible\n";
    }
    if code.is_direct {
        text += "; emitted directly\n";
    }
    for (metric, count) in metrics.counts() {
        _ = writeln!(text, "; {} {count}", metric.to_string_lossy());
    }
    text += &listing(code, compilation.target().arch, &|address| {
        symbols.get(&address).cloned()
    });
    _ = writeln!(text, "\n; Total bytes of code {}\n", code.code.len());
    text
}
