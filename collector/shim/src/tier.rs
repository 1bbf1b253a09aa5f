//! The name of a compile's tier, as RyuJIT's listings spell it.

use jit_ee::{JitFlags, jit_flag, runtime_flag};

/// `switched` holds the flags of `setMethodAttribs`; `has_probes` says whether counters were
/// allocated.
pub(crate) fn tier_name(flags: JitFlags, switched: u32, has_probes: bool) -> String {
    let instrumented = if flags.has(jit_flag::BBINSTR) || has_probes {
        "Instrumented "
    } else {
        ""
    };
    let to_optimized = switched & runtime_flag::SWITCHED_TO_OPTIMIZED != 0;
    match () {
        () if switched & runtime_flag::SWITCHED_TO_MIN_OPT != 0 && to_optimized => {
            "Tier0-FullOpts-MinOpts".into()
        }
        () if switched & runtime_flag::SWITCHED_TO_MIN_OPT != 0 => "Tier0-MinOpts".into(),
        () if to_optimized => "Tier0-FullOpts".into(),
        () if flags.has(jit_flag::TIER0) => format!("{instrumented}Tier0"),
        () if flags.has(jit_flag::OSR) => format!("{instrumented}Tier1-OSR"),
        () if flags.has(jit_flag::TIER1) => format!("{instrumented}Tier1"),
        () if flags.has(jit_flag::MIN_OPT | jit_flag::DEBUG_CODE) => "MinOpts".into(),
        () => "FullOpts".into(),
    }
}
