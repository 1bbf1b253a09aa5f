//! A JIT's options, and the `ICorJitHost` through which it reads them.

use anyhow::{Result, bail};
use jit_ee::{JitHost, JitHostVtable, c_slice};
use jit_platform::memory;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, MutexGuard};

/// Values by name, as they would follow `DOTNET_`: integers are hexadecimal.
pub type Options = BTreeMap<String, String>;

/// Parses `Name=value`.
pub fn parse_option(text: &str) -> Result<(String, String)> {
    match text.split_once('=') {
        Some((name, value))
            if !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') =>
        {
            Ok((
                name.strip_prefix("DOTNET_").unwrap_or(name).to_owned(),
                value.to_owned(),
            ))
        }
        _ => bail!("`{text}` is not an option: write Name=value"),
    }
}

/// Whether an option only makes a JIT print. Such options are neither recorded nor passed on to
/// shadows.
pub(crate) fn only_prints(name: &str) -> bool {
    let prefixes = [
        "JitDisasm",
        "JitDump",
        "JitStdOut",
        "JitTimeLog",
        "JitFuncInfoLog",
        "JitDiffableDasm",
        "JitPrint",
    ];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// What a JIT asked its host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OptionsRead {
    pub names: BTreeSet<String>,
    /// Values that came from the runtime's own configuration.
    pub inherited: Options,
    /// Given values that were read as integers and are not.
    pub not_hexadecimal: Options,
}

impl OptionsRead {
    /// Fails on the first of `given` that was not read, or was not a number.
    pub fn check<'a>(&self, given: impl IntoIterator<Item = &'a String>) -> Result<()> {
        if let Some((name, value)) = self.not_hexadecimal.first_key_value() {
            bail!("the option {name} takes a hexadecimal number, not `{value}`");
        }
        let Some(unread) = given.into_iter().find(|name| !self.names.contains(*name)) else {
            return Ok(());
        };
        let distance =
            |name: &&String| strsim::levenshtein(&name.to_lowercase(), &unread.to_lowercase());
        let nearest = self
            .names
            .iter()
            .min_by_key(distance)
            .map(|name| format!("; the nearest is {name}"));
        bail!(
            "no JIT in this run reads the option {unread}{}",
            nearest.unwrap_or_default()
        )
    }

    /// The options of a process, without those that only print.
    pub fn that_shape_code(options: &Options) -> Options {
        options
            .iter()
            .filter(|(name, _)| !only_prints(name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }
}

/// An `ICorJitHost`. It answers with the given options, and otherwise as the runtime's host would,
/// if there is one.
#[repr(C)]
pub struct Host {
    base: JitHost,
    given: Options,
    /// Null outside a .NET process.
    runtime: *const JitHost,
    is_live: bool,
    read: Mutex<OptionsRead>,
}

impl Host {
    /// A host for replay. Like every host it lives forever, since a JIT keeps the pointer.
    pub fn standalone(given: Options) -> &'static Host {
        // SAFETY: there is no runtime to call.
        unsafe { Self::within(std::ptr::null(), given, false) }
    }

    /// A host in front of the runtime's. Only a live JIT sees the runtime's printing options.
    ///
    /// # Safety
    /// `runtime` is a host that lasts as long as the process.
    pub unsafe fn within(runtime: *const JitHost, given: Options, is_live: bool) -> &'static Host {
        Box::leak(Box::new(Host {
            base: JitHost { vtable: &VTABLE },
            given,
            runtime,
            is_live,
            read: Mutex::default(),
        }))
    }

    pub fn as_raw(&'static self) -> *const JitHost {
        std::ptr::from_ref(self).cast()
    }

    pub fn read(&self) -> MutexGuard<'_, OptionsRead> {
        self.read
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// Fails if a given option was of no use to the JIT.
    pub fn check_given(&self) -> Result<()> {
        self.read().check(self.given.keys())
    }

    fn runtime(&self) -> Option<&'static JitHostVtable> {
        // SAFETY: it is null, or the runtime's host, which lasts as long as the process.
        unsafe { self.runtime.as_ref() }.map(|host| host.vtable)
    }

    fn inherits(&self, name: &str) -> Option<&'static JitHostVtable> {
        self.runtime()
            .filter(|_| self.is_live || !only_prints(name))
    }
}

// In the functions below, `this` is a `Host`, and the other arguments are as `ICorJitHost`
// requires.
static VTABLE: JitHostVtable = JitHostVtable {
    allocate_memory,
    free_memory,
    get_int_config_value,
    get_string_config_value,
    free_string_config_value,
    allocate_slab,
    free_slab,
};

/// Whether a name is UTF-16. A JIT reads its options before it can be asked its version; names are
/// ASCII.
unsafe fn is_wide(name: *const c_char) -> bool {
    // SAFETY: a name is not empty.
    unsafe { *name.add(1) == 0 }
}

unsafe fn text(chars: *const c_char, wide: bool) -> String {
    // SAFETY: the text is terminated.
    unsafe {
        if !wide {
            return CStr::from_ptr(chars).to_string_lossy().into_owned();
        }
        let units = chars.cast::<u16>();
        String::from_utf16_lossy(c_slice(
            units,
            (0..).take_while(|&i| *units.add(i) != 0).count(),
        ))
    }
}

unsafe extern "C-unwind" fn get_int_config_value(
    this: *const JitHost,
    raw_name: *const c_char,
    default: i32,
) -> i32 {
    // SAFETY: only a `Host` has this vtable, and the JIT passes a terminated name.
    let (host, name) = unsafe { (&*this.cast::<Host>(), text(raw_name, is_wide(raw_name))) };
    host.read().names.insert(name.clone());
    if let Some(value) = host.given.get(&name) {
        return u32::from_str_radix(value.trim_start_matches("0x"), 16)
            .map(u32::cast_signed)
            .unwrap_or_else(|_| {
                host.read().not_hexadecimal.insert(name, value.clone());
                default
            });
    }
    let Some(runtime) = host.inherits(&name) else {
        return default;
    };
    // SAFETY: the runtime's host outlives ours, and takes the name as the JIT gave it.
    let ask = |default| unsafe { (runtime.get_int_config_value)(host.runtime, raw_name, default) };
    let value = ask(default);
    // A setting that happens to equal this JIT's default still matters to another JIT.
    if value == ask(!default) {
        host.read().inherited.insert(name, format!("{value:x}"));
    }
    value
}

unsafe extern "C-unwind" fn get_string_config_value(
    this: *const JitHost,
    raw_name: *const c_char,
) -> *const c_char {
    // SAFETY: only a `Host` has this vtable, and the JIT passes a terminated name.
    unsafe {
        let host = &*this.cast::<Host>();
        let wide = is_wide(raw_name);
        let name = text(raw_name, wide);
        host.read().names.insert(name.clone());
        let inherited = || {
            let runtime = host.inherits(&name)?;
            let raw = (runtime.get_string_config_value)(host.runtime, raw_name);
            let value = (!raw.is_null()).then(|| text(raw, wide))?;
            (runtime.free_string_config_value)(host.runtime, raw);
            host.read().inherited.insert(name.clone(), value.clone());
            Some(value)
        };
        let Some(value) = host.given.get(&name).cloned().or_else(inherited) else {
            return std::ptr::null();
        };
        let bytes = if wide {
            value.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else {
            value.into_bytes()
        };
        let copy = memory::allocate_zeroed(bytes.len() + 2).cast::<u8>();
        if !copy.is_null() {
            copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        copy.cast()
    }
}

unsafe extern "C-unwind" fn free_string_config_value(_: *const JitHost, value: *const c_char) {
    // SAFETY: the value came from `get_string_config_value`.
    unsafe { memory::free(value.cast_mut().cast()) }
}

unsafe extern "C-unwind" fn allocate_memory(_: *const JitHost, size: usize) -> *mut c_void {
    memory::allocate(size)
}

unsafe extern "C-unwind" fn free_memory(_: *const JitHost, block: *mut c_void) {
    // SAFETY: the block came from `allocate_memory`.
    unsafe { memory::free(block) }
}

unsafe extern "C-unwind" fn allocate_slab(
    this: *const JitHost,
    size: usize,
    actual: *mut usize,
) -> *mut c_void {
    // SAFETY: only a `Host` has this vtable, and the JIT passes room for the size.
    unsafe {
        let host = &*this.cast::<Host>();
        if let Some(runtime) = host.runtime() {
            return (runtime.allocate_slab)(host.runtime, size, actual);
        }
        *actual = size;
        memory::allocate(size)
    }
}

unsafe extern "C-unwind" fn free_slab(this: *const JitHost, slab: *mut c_void, actual: usize) {
    // SAFETY: only a `Host` has this vtable, and the slab came from its `allocate_slab`.
    unsafe {
        let host = &*this.cast::<Host>();
        match host.runtime() {
            Some(runtime) => (runtime.free_slab)(host.runtime, slab, actual),
            None => memory::free(slab),
        }
    }
}
