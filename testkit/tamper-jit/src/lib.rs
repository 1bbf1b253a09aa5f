//! A JIT for tests of replay, which wraps another and changes one thing in each method.
//!
//! The option `TamperJit` is the path of the real JIT. `Tamper` is `code`, `data`, `unwind`, `eh`
//! or `gc` to change one byte of that output, `call` to give the first call another target,
//! `address` to put one of this library's addresses into the code, or `decline`
//! to refuse methods with handlers.
//!
//! Two more are for live programs. `constant` changes the number 0x5EED1234 wherever the code has
//! it, which makes just those methods wrong. `safepoints` is GC stress: see [`safepoints`].

#[cfg(unix)]
mod safepoints;

use std::cell::Cell;
use std::ffi::c_void;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::OnceLock;

use jit_ee::calls::{Args, RawCall};
use jit_ee::*;

/// The slots of `ICorJitInfo` in .NET 10.
const SLOTS: usize = 176;
const MARKED_CONSTANT: [u8; 4] = 0x5EED_1234u32.to_le_bytes();

struct Wrapped {
    compiler: &'static JitCompiler,
    change: String,
}

static WRAPPED: OnceLock<Wrapped> = OnceLock::new();

/// What has been seen of the compile in progress.
#[derive(Clone, Copy)]
struct Seen {
    vtable: *const RawCall,
    code: *mut u8,
    data: *mut u8,
    gc: *mut u8,
    gc_size: usize,
    is_changed: bool,
}

thread_local! {
    static SEEN: Cell<Option<Seen>> = const { Cell::new(None) };
}

fn wrapped() -> &'static Wrapped {
    WRAPPED.get().expect("jitStartup comes first")
}

fn slot(call: Call) -> usize {
    call.slot(Version::Net10).expect("a call of .NET 10")
}

/// # Safety
/// `host` is a .NET 10 host.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn jitStartup(host: *const JitHost) {
    // SAFETY: the host is live, and the option names a JIT, which is never unloaded.
    unsafe {
        let path = JitHost::string_option(host, c"TamperJit").expect("the option TamperJit");
        let change = JitHost::string_option(host, c"Tamper").unwrap_or_default();
        let library = Box::leak(Box::new(libloading::Library::new(path).expect("a library")));
        library.get::<JitStartupFn>("jitStartup").expect("a JIT")(host);
        let compiler = &*library.get::<GetJitFn>("getJit").expect("a JIT")();
        #[cfg(unix)]
        if change == "safepoints" {
            // The runtime is still starting, and runs no program yet.
            safepoints::publish();
        }
        WRAPPED.get_or_init(|| Wrapped { compiler, change });
    }
}

#[unsafe(no_mangle)]
pub extern "C-unwind" fn getJit() -> *const JitCompiler {
    static COMPILER: JitCompiler = JitCompiler {
        vtable: &JitCompilerVtable {
            compile_method,
            process_shutdown_work,
            get_version_identifier,
            set_target_os,
        },
    };
    &COMPILER
}

unsafe extern "C-unwind" fn process_shutdown_work(_: *const JitCompiler, _: *mut c_void) {}

unsafe extern "C-unwind" fn get_version_identifier(_: *const JitCompiler, guid: *mut Guid) {
    // SAFETY: the same call, on the real JIT.
    unsafe { (wrapped().compiler.vtable.get_version_identifier)(wrapped().compiler, guid) }
}

unsafe extern "C-unwind" fn set_target_os(_: *const JitCompiler, os: u32) {
    // SAFETY: the same call, on the real JIT.
    unsafe { (wrapped().compiler.vtable.set_target_os)(wrapped().compiler, os) }
}

/// Gives an object its own vtable back, also when a miss unwinds.
struct Restore(*mut *const RawCall, *const RawCall);

impl Drop for Restore {
    fn drop(&mut self) {
        // SAFETY: the object outlives the compile.
        unsafe { *self.0 = self.1 }
    }
}

unsafe extern "C-unwind" fn compile_method(
    _: *const JitCompiler,
    info: JitInfo,
    method: *mut MethodInfo,
    flags: u32,
    entry: *mut Address,
    size: *mut u32,
) -> JitResult {
    let Wrapped { compiler, change } = wrapped();
    // SAFETY: a compile is in progress. The object keeps its address, and gets a copy of its vtable
    // with some slots replaced. The buffers that are changed afterwards are those that the JIT
    // was given and has filled.
    unsafe {
        if change == "decline" && (*method).eh_count > 0 {
            return JitResult::SKIPPED;
        }
        let original = Restore(info.0.cast(), *info.0.cast::<*const RawCall>());
        let mut vtable = std::slice::from_raw_parts(original.1, SLOTS).to_vec();
        vtable[slot(Call::allocMem)] = intercept::<{ Call::allocMem as u8 }>;
        vtable[slot(Call::allocGCInfo)] = intercept::<{ Call::allocGCInfo as u8 }>;
        vtable[slot(Call::allocUnwindInfo)] = intercept::<{ Call::allocUnwindInfo as u8 }>;
        vtable[slot(Call::setEHinfo)] = intercept::<{ Call::setEHinfo as u8 }>;
        vtable[slot(Call::recordRelocation)] = intercept::<{ Call::recordRelocation as u8 }>;
        *original.0 = vtable.as_ptr();
        let none = std::ptr::null_mut();
        // A compile can run managed code, and so start another.
        let outer = SEEN.replace(Some(Seen {
            vtable: original.1,
            code: none,
            data: none,
            gc: none,
            gc_size: 0,
            is_changed: false,
        }));

        let result = (compiler.vtable.compile_method)(*compiler, info, method, flags, entry, size);
        let seen = SEEN.replace(outer).expect("set above");
        if result == JitResult::OK {
            let code = std::slice::from_raw_parts_mut(seen.code, *size as usize);
            match change.as_str() {
                "constant" => change_constant(code),
                #[cfg(unix)]
                "safepoints" => {
                    safepoints::plant(code, std::slice::from_raw_parts(seen.gc, seen.gc_size))
                }
                _ => {}
            }
        }
        let buffer = [("code", seen.code), ("data", seen.data), ("gc", seen.gc)]
            .into_iter()
            .find(|(name, _)| name == change);
        if let Some(first) = buffer
            .and_then(|(_, first)| first.as_mut())
            .filter(|_| result == JitResult::OK)
        {
            *first ^= 4;
        }
        let address = (&raw const WRAPPED).addr();
        if change == "address" && result == JitResult::OK && *size as usize >= size_of::<usize>() {
            // A relocation may cover half of these bytes, so each must vary with the address.
            let scattered = BuildHasherDefault::<DefaultHasher>::new().hash_one(address);
            seen.code.cast::<u64>().write_unaligned(scattered);
        }
        drop(original);
        result
    }
}

fn change_constant(code: &mut [u8]) {
    for start in 0..code.len() {
        if code[start..].starts_with(&MARKED_CONSTANT) {
            code[start] += 1;
        }
    }
}

#[allow(clippy::too_many_arguments)]
unsafe extern "C-unwind" fn intercept<const TAG: u8>(
    this: *mut c_void,
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    e: u64,
    f: u64,
    g: u64,
) -> u64 {
    let call = Call::from_tag(TAG).expect("a call's tag");
    let mut seen = SEEN.get().expect("a compile in progress");
    let mut args: Args = [a, b, c, d, e, f, g];
    let mut copy: Vec<u32>;
    // SAFETY: the arguments are those of `call`.
    unsafe {
        match (call, wrapped().change.as_str()) {
            _ if seen.is_changed => {}
            (Call::allocUnwindInfo, "unwind") => {
                copy = vec![0; (e as u32).div_ceil(4) as usize];
                copy.as_mut_ptr()
                    .cast::<u8>()
                    .copy_from(f as *const u8, e as u32 as usize);
                // The second byte is the prolog's size.
                copy[0] ^= 0x100;
                args[5] = copy.as_ptr() as u64;
            }
            (Call::setEHinfo, "eh") => {
                copy = (*(b as *const [u32; 6])).to_vec();
                // The second word is the start of the protected range.
                copy[1] ^= 1;
                args[1] = copy.as_ptr() as u64;
            }
            // `call rel32`, or `call [rip+rel32]`
            (Call::recordRelocation, "call")
                if matches!(*(b as *const [u8; 2]).byte_sub(2), [_, 0xe8] | [0xff, 0x15]) =>
            {
                args[2] += 8
            }
            _ => {}
        }
        seen.is_changed |= args != [a, b, c, d, e, f, g];
        let [a, b, c, d, e, f, g] = args;
        let result = (*seen.vtable.add(slot(call)))(this, a, b, c, d, e, f, g);
        match call {
            Call::allocMem => {
                let memory = &*(a as *const AllocMemArgs);
                seen.code = memory.hot_code_block_rw;
                seen.data = if memory.ro_data_size > 0 {
                    memory.ro_data_block_rw
                } else {
                    seen.data
                };
            }
            Call::allocGCInfo => (seen.gc, seen.gc_size) = (result as *mut u8, a as usize),
            _ => {}
        }
        SEEN.set(Some(seen));
        result
    }
}
