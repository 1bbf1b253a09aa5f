//! The options that jit-core reads through its host.

use std::ffi::CStr;
use std::io::Write as _;

/// What `JitSkipPasses` calls the optimisations that the importer makes on its way.
pub const INLINE: &str = "inline";
pub const INLINE_HANDLERS: &str = "inline-handlers";
pub const GUARDED_DEVIRTUALIZATION: &str = "guarded-devirtualization";

/// Likewise, for what the front end expands in place.
pub const LITERALS: &str = "literals";
pub const THREAD_STATICS: &str = "thread-statics";
pub const LIKELY_CASTS: &str = "likely-casts";
pub const NULLABLES: &str = "nullables";
pub const DEFAULT_COMPARERS: &str = "default-comparers";

/// Likewise, for the back end.
pub const SHARED_EPILOGS: &str = "shared-epilogs";
pub const ALIGN_LOOPS: &str = "align-loops";
pub const ADDRESS_BASES: &str = "address-bases";

/// A source of options.
pub trait Host {
    fn integer(&self, name: &CStr, default: i32) -> i32;
    fn string(&self, name: &CStr) -> Option<String>;
}

/// `docs/jit-core.md` describes each.
#[derive(Debug)]
pub struct Options {
    pub uniform_flow_graph: bool,
    pub retain_entry_weight: bool,
    pub repair_negative_counts: bool,
    pub inline_resolve_tokens: bool,
    pub physical_promotion: bool,
    pub frame_pointer_chain: bool,
    pub stack_cookie: bool,
    pub variable_locations: bool,
    pub direct_emission: bool,
    pub inline: bool,
    pub inline_handlers: bool,
    /// Multiplies the base benefit of inlining, and the most IL that is inlined.
    pub inline_factor: u32,
    pub use_profiles: bool,
    pub guarded_devirtualization: bool,
    /// The most classes that one call is guarded for.
    pub max_guesses: usize,
    pub count_every_block: bool,
    /// Iterations of a Tier-0 loop before the first call to the patchpoint helper.
    pub patchpoint_counter: i32,
    pub verify: bool,
    pub regalloc2: bool,
    pub questions_only: bool,
    /// Whether the answers are those of a runtime on arm64, whatever machine this is.
    pub runtime_is_arm64: bool,
    pub skipped_passes: Names,
    pub declined: Names,
    pub disassemble: Names,
    pub dump: Names,
    pub timed: Names,
    pub output_file: Option<String>,
    pub log_file: Option<String>,
}

impl Options {
    pub fn read(host: &dyn Host) -> Options {
        let flag = |name, default: bool| host.integer(name, default.into()) != 0;
        let names = |name| {
            Names(
                host.string(name)
                    .iter()
                    .flat_map(|list| list.split([' ', ';']))
                    .map(String::from)
                    .collect(),
            )
        };
        let skipped_passes: Names = names(c"JitSkipPasses");
        Options {
            uniform_flow_graph: flag(c"JitUniformFlowGraph", true),
            retain_entry_weight: flag(c"JitRetainEntryWeight", true),
            repair_negative_counts: flag(c"JitRepairNegativeCounts", true),
            inline_resolve_tokens: flag(c"JitInlineResolveTokens", true),
            physical_promotion: flag(c"JitEnablePhysicalPromotion", true),
            frame_pointer_chain: flag(c"JitFramePointerChain", true),
            stack_cookie: flag(c"JitStackCookie", true),
            variable_locations: flag(c"JitVariableLocations", true),
            direct_emission: flag(c"JitDirectEmission", true),
            inline: !flag(c"JitNoInline", false) && !skipped_passes.contains(INLINE),
            inline_handlers: !skipped_passes.contains(INLINE_HANDLERS),
            inline_factor: host.integer(c"JitInlineFactor", 1).max(1) as u32,
            use_profiles: !flag(c"JitDisablePGO", false),
            guarded_devirtualization: flag(c"JitEnableGuardedDevirtualization", true)
                && !skipped_passes.contains(GUARDED_DEVIRTUALIZATION),
            max_guesses: host
                .integer(c"JitGuardedDevirtualizationMaxTypeChecks", 3)
                .max(1) as usize,
            count_every_block: flag(c"JitCountEveryBlock", false),
            patchpoint_counter: host.integer(c"TC_OnStackReplacement_InitialCounter", 1000),
            verify: flag(c"JitVerify", cfg!(debug_assertions)),
            regalloc2: host.integer(c"JitRegisterAllocator", 0) == 1,
            questions_only: flag(c"JitQuestionsOnly", false),
            runtime_is_arm64: host
                .integer(c"JitRuntimeMachine", jit_ee::Target::HOST.machine() as i32)
                as u32
                == jit_ee::Target::Arm64.machine(),
            skipped_passes,
            declined: names(c"JitDecline"),
            disassemble: names(c"JitDisasm"),
            dump: names(c"JitDump"),
            timed: names(c"JitTimePasses"),
            log_file: host.string(c"JitCoreLog"),
            output_file: host.string(c"JitStdOutFile"),
        }
    }

    /// Prints a dump or a listing in one write, so that concurrent compiles do not interleave. One that
    /// cannot be written is no reason to fail.
    pub fn print(&self, text: &str) {
        match &self.output_file {
            Some(path) => append(path, text),
            None => _ = std::io::stdout().lock().write_all(text.as_bytes()),
        }
    }
}

pub fn append(path: &str, text: &str) {
    _ = std::fs::File::options()
        .create(true)
        .append(true)
        .open(path)
        .and_then(|mut file| file.write_all(text.as_bytes()));
}

/// Patterns in which `*` stands for any text.
#[derive(Debug)]
pub struct Names(Vec<String>);

impl Names {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, name))
    }

    /// For `Namespace.Class:Method`. A pattern without a colon names just the method, and the
    /// namespace is optional.
    pub fn contains_method(&self, name: &str) -> bool {
        let method = name.rsplit(':').next().unwrap_or(name);
        self.0.iter().any(|pattern| {
            if pattern.contains(':') {
                matches(pattern, name) || matches(&format!("*.{pattern}"), name)
            } else {
                matches(pattern, method)
            }
        })
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(mut rest) = parts.next().and_then(|first| text.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = parts.next_back() else {
        return rest.is_empty();
    };
    for part in parts {
        match rest.split_once(part) {
            Some((_, after)) => rest = after,
            None => return false,
        }
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::Names;

    #[test]
    fn patterns_name_methods_with_or_without_their_class() {
        let selects =
            |pattern: &str| Names(vec![pattern.into()]).contains_method("Shop.Cart:Total");
        for pattern in ["Total", "*", "T*l", "Cart:Total", "Shop.*:*"] {
            assert!(selects(pattern), "{pattern}");
        }
        assert!(!selects("*a*a*:*"));
        assert!(!selects("Cart") && !selects("Tot") && !selects("art:Total") && !selects(""));
    }
}
