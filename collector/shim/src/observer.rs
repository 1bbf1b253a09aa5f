//! What a recording keeps for `inspect` and `compare` besides its contexts: where each method is
//! defined, so that the collector can find its source lines, the names of fields, and the samples.

use crate::naming::Namer;
use crate::sampler::{Compiling, Sampler};
use jit_ee::calls::Word;
use jit_ee::record::Reader;
use jit_ee::{Call, MethodHandle, MethodInfo, ModuleHandle};
use jit_host::{Capture, Runtime};
use jit_platform::files::canonical;
use jit_platform::library::RUNTIME;
use jit_platform::maps::Maps;
use jit_platform::{Mapped, injection, linked_in};
use rustc_hash::{FxHashMap, FxHashSet};
use spmi_store::Context;
use spmi_store::samples::CodeKey;
use spmi_store::sources::{FileStamp, ModuleFile, Sighting};
use spmi_store::spool::{Event, SpoolWriter};
use std::fs::Metadata;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// In the runtime's own folder, assemblies with these names are the framework's. A self-contained
/// app keeps its own there too.
const FRAMEWORK: [&str; 2] = ["System.", "Microsoft."];

pub(crate) struct Observer {
    spool: Arc<SpoolWriter>,
    sampler: Option<&'static Sampler>,
    runtime_folder: Option<PathBuf>,
    seen: Mutex<Seen>,
}

/// What has been reported. Handles that may be unloaded and used again are reported every time.
#[derive(Default)]
struct Seen {
    methods: FxHashSet<MethodHandle>,
    never_inlined: FxHashSet<MethodHandle>,
    fields: FxHashSet<u64>,
    /// Whether each module's methods are of interest.
    modules: FxHashMap<ModuleHandle, bool>,
}

/// A compile that has succeeded, and is still in progress.
pub(crate) struct Observed<'a> {
    pub namer: Namer,
    pub method: &'a MethodInfo,
    pub capture: &'a Capture,
}

impl Observer {
    pub(crate) fn new(spool: &Arc<SpoolWriter>, sample: bool) -> Observer {
        let start = || {
            Sampler::start(spool.clone()).inspect_err(|error| {
                spool.append(&Event::Warning(format!(
                    "a process was not sampled: {error}"
                )));
            })
        };
        let jit = injection::replaced_jit().and_then(|path| canonical(path).ok());
        Observer {
            spool: spool.clone(),
            sampler: sample.then(start).and_then(Result::ok),
            runtime_folder: jit.and_then(|path| Some(path.parent()?.to_owned())),
            seen: Mutex::default(),
        }
    }

    /// Until the result is dropped, this thread's time is not the program's.
    ///
    /// # Safety
    /// The compile of `runtime` is in progress.
    pub(crate) unsafe fn begin_compile(&self, runtime: Runtime) -> Option<Compiling> {
        // SAFETY: a compile is in progress, as this function requires.
        self.sampler
            .map(|sampler| unsafe { sampler.begin_compile(runtime) })
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What is new in a compile, to be written with its context.
    ///
    /// # Safety
    /// The compile is in progress.
    pub(crate) unsafe fn observe(&self, compile: Observed, context: &Context) -> Option<Event> {
        if let Some(sampler) = self.sampler {
            sampler.add_code(
                compile.capture.code_address().0,
                context.header.live_bytes,
                CodeKey::of(context),
            );
        }
        let is_lasting = context.lasting_handles;
        let (methods, mut sightings) = self.news(&compile, is_lasting);
        let namer = compile.namer;
        let runtime = namer.runtime;
        for method in methods {
            let mut info = *compile.method;
            // SAFETY: the compile is in progress, and has had the same answer about each inlinee.
            let token = unsafe {
                let arguments = [method.0, (&raw mut info).to_word(), 0];
                let ask = || runtime.ask::<bool>(Call::getMethodInfo, &arguments);
                if method != compile.method.ftn && runtime.trap(ask) != Some(true) {
                    continue;
                }
                if !runtime.has(Call::getMethodDefFromMethod) {
                    continue;
                }
                runtime.ask(Call::getMethodDefFromMethod, &[method.0])
            };
            // A dynamic method has no module, but its handle may have been another method's.
            let is_dynamic = info.scope.0 & 1 == 1;
            // SAFETY: the compile is in progress, and the method's class is loaded.
            let assembly =
                || unsafe { namer.assembly(runtime.ask(Call::getMethodClass, &[method.0])) };
            if !is_dynamic && self.is_of_interest(&info, is_lasting, assembly) || !is_lasting {
                sightings.push(Sighting::Method {
                    method: method.0,
                    module: info.scope.0,
                    token,
                });
            }
        }
        for field in self.new_fields(context) {
            // SAFETY: the compile is in progress, and has asked about this field.
            let name = unsafe { runtime.trap(|| namer.print(Call::printFieldName, field)) };
            sightings.extend(name.map(|name| Sighting::Field { field, name }));
        }
        (!sightings.is_empty()).then_some(Event::Sighted(sightings))
    }

    /// The fields that a compile asked about, and no earlier one did.
    fn new_fields(&self, context: &Context) -> Vec<u64> {
        let entries = context.record.entries();
        let asked =
            entries.filter(|it| context.lasting_handles && it.call() == Some(Call::getFieldInfo));
        let field_of = |mut token: Reader| {
            let [.., field] = [(); 8].map(|()| token.word());
            field
        };
        let mut fields: Vec<u64> = asked.map(|entry| field_of(entry.arguments())).collect();
        let mut seen = self.seen();
        fields.retain(|&field| field != 0 && seen.fields.insert(field));
        fields
    }

    /// The methods in a compile's code that have not been reported, and its lasting refusals.
    fn news(&self, compile: &Observed, is_lasting: bool) -> (Vec<MethodHandle>, Vec<Sighting>) {
        let mut seen = self.seen();
        let inlinees = compile.capture.inlined.iter().copied();
        let methods = inlinees.chain([compile.method.ftn]);
        let methods = methods
            .filter(|&it| !is_lasting || seen.methods.insert(it))
            .collect();
        let refusals = compile
            .capture
            .compiled
            .inlining
            .iter()
            .filter(|decision| is_lasting && seen.never_inlined.insert(decision.inlinee))
            .map(|decision| Sighting::NeverInlined {
                method: decision.inlinee.0,
                reason: decision.reason.clone(),
            });
        (methods, refusals.collect())
    }

    /// A new module is reported at once and under the lock, so that no method of it comes first.
    fn is_of_interest(
        &self,
        method: &MethodInfo,
        is_lasting: bool,
        assembly: impl FnOnce() -> String,
    ) -> bool {
        let mut seen = self.seen();
        if let Some(&known) = seen.modules.get(&method.scope) {
            return known;
        }
        let place = place_of(method, assembly);
        let is_of_interest = !self.is_framework(&place);
        if is_of_interest {
            self.spool.append(&Event::Sighted(vec![Sighting::Module {
                module: method.scope.0,
                file: module_file(place),
            }]));
        }
        if is_lasting || !is_of_interest {
            seen.modules.insert(method.scope, is_of_interest);
        }
        is_of_interest
    }

    fn is_framework(&self, place: &Place) -> bool {
        let has_its_name = |name: &str| FRAMEWORK.iter().any(|prefix| name.starts_with(prefix));
        match place {
            Place::Memory => false,
            Place::Runtime => true,
            Place::Carried(_, name) => has_its_name(name),
            Place::File(path) => {
                has_its_name(&path.file_name().unwrap_or_default().to_string_lossy())
                    && canonical(path)
                        .is_ok_and(|path| path.parent() == self.runtime_folder.as_deref())
            }
        }
    }
}

/// Where a module comes from.
enum Place {
    Memory,
    /// The IL of a few intrinsics lies in the runtime's native code.
    Runtime,
    File(PathBuf),
    /// A single-file app, and the assembly's file name in it.
    Carried(PathBuf, String),
}

/// The runtime reads a method's IL where it lies, in the mapped file. Of a single-file app's
/// assemblies, it has copied those that are compressed.
fn place_of(method: &MethodInfo, assembly: impl FnOnce() -> String) -> Place {
    let app = std::env::current_exe().unwrap_or_default();
    match Maps::default().at(method.il_code.addr() as u64) {
        Mapped::Native(path) if path == app || path.ends_with(RUNTIME) => Place::Runtime,
        Mapped::Native(path) => Place::File(path),
        Mapped::Anonymous if linked_in::runtime_version().is_none() => Place::Memory,
        Mapped::Assembly(path) if path.file_name() != app.file_name() => Place::File(path),
        _ => Place::Carried(app, format!("{}.dll", assembly())),
    }
}

fn module_file(place: Place) -> Option<ModuleFile> {
    let (path, carried) = match place {
        Place::Memory | Place::Runtime => return None,
        Place::File(path) => (path, None),
        Place::Carried(app, name) => (app, Some(name)),
    };
    let is_on_disk = |file: &Metadata| path.is_absolute() && file.is_file();
    Some(ModuleFile {
        stamp: FileStamp::of(&path.metadata().ok().filter(is_on_disk)?),
        path: path.to_str()?.to_owned(),
        carried,
    })
}
