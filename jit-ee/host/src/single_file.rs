//! The RyuJIT that is linked into a self-contained single-file app.
//!
//! The runtime starts that JIT itself, with its own host. So spmi cannot give it options, and cannot
//! see which it reads. It reads them from the environment, and each name is among the app's constants.

use crate::library::Jit;
use crate::options::Options;
use jit_ee::{CompileMethodFn, Guid, JitCompiler, JitCompilerVtable, Version};
use jit_platform::linked_in;
use memchr::memmem;
use std::env;

/// Later ones win.
const OPTION_PREFIXES: [&str; 2] = ["COMPlus_", "DOTNET_"];
/// How most of the names that RyuJIT reads begin.
const JIT_PREFIXES: [&str; 3] = ["Jit", "Enable", "TC_"];

/// Makes this process's runtime call `compile_method`, and gives the JIT that it would have called.
/// `None` if that has an interface which spmi does not know.
///
/// # Safety
/// No compile has begun.
pub unsafe fn take_over(compile_method: CompileMethodFn) -> Option<Jit> {
    let is_known = |bytes: &[u8; 16]| {
        // SAFETY: a GUID is 16 bytes, any of which are valid.
        Version::from_guid(unsafe { bytes.as_ptr().cast::<Guid>().read_unaligned() }).is_some()
    };
    // SAFETY: the four words are the functions of an `ICorJitCompiler`. RyuJIT's object has no
    // fields, and its GUID can be asked for before it has started.
    unsafe {
        let slots = linked_in::take_over(is_known, compile_method as usize)?;
        let vtable = Box::leak(Box::new(std::mem::transmute::<
            linked_in::Vtable,
            JitCompilerVtable,
        >(slots)));
        let compiler = Box::leak(Box::new(JitCompiler { vtable }));
        let mut guid = Guid::default();
        (compiler.vtable.get_version_identifier)(compiler, &mut guid);
        Some(Jit { compiler, guid })
    }
}

/// Whether this process's JIT, or else its runtime, has a setting of this name.
pub fn has_setting(name: &str) -> bool {
    let narrow: Vec<u8> = name.bytes().chain([0]).collect();
    let wide: Vec<u8> = narrow.iter().flat_map(|&byte| [byte, 0]).collect();
    // The linker may keep a string only as the end of a longer one. But so would any word be found.
    let may_be_an_ending = JIT_PREFIXES.iter().any(|it| name.starts_with(it));
    let holds = |constants: &[u8], spelling: &[u8], unit: usize| {
        let is_whole = |at: usize| at < unit || !constants[at - unit].is_ascii_alphanumeric();
        memmem::find_iter(constants, spelling).any(|at| may_be_an_ending || is_whole(at))
    };
    let parts = linked_in::constants();
    parts
        .iter()
        .any(|it| holds(it, &narrow, 1) || holds(it, &wide, 2))
}

/// What this process's JIT may have read. Programs keep settings of their own under the same prefix,
/// secrets among them, so text is taken only for the JIT's own names.
pub fn environment_options() -> Options {
    let mut options = Options::new();
    for prefix in OPTION_PREFIXES {
        for (name, value) in env::vars_os() {
            let name = name.to_str().and_then(|name| name.strip_prefix(prefix));
            let Some((name, value)) = name.zip(value.to_str()) else {
                continue;
            };
            let is_number = u32::from_str_radix(value.trim_start_matches("0x"), 16).is_ok();
            if (is_number || name.starts_with("Jit")) && has_setting(name) {
                options.insert(name.to_owned(), value.to_owned());
            }
        }
    }
    options
}
