//! The RyuJIT that is linked into a self-contained single-file app.
//!
//! Such an app has the runtime and its JIT in one stripped executable, and never loads a JIT. But the
//! runtime still calls the JIT through the vtable of `ICorJitCompiler`. Its third slot is
//! `getVersionIdentifier`, which does nothing but copy the interface's GUID, and so can be told from
//! all other functions. With the vtable found, `compileMethod` is replaced in this process's memory.

use crate::system::image::{self, Image};
use std::ops::Range;

/// `compileMethod`, `ProcessShutdownWork`, `getVersionIdentifier` and `setTargetOS`.
pub type Vtable = [usize; 4];
const VERSION_SLOT: usize = 2;

/// The runtime describes itself to debuggers in an export, which starts with its own name.
pub const RUNTIME_INFO: &std::ffi::CStr = c"DotNetRuntimeInfo";
pub const RUNTIME_INFO_BYTES: usize = 112;
const INFO_FORMAT_AT: usize = 20;
const FIRST_FORMAT_WITH_VERSION: u32 = 2;
const FILE_VERSION_AT: usize = 96;

/// The version, such as `10.0.12`, in the bytes of the runtime's description of itself.
pub fn version_in(info: &[u8; RUNTIME_INFO_BYTES]) -> Option<String> {
    let word = |at: usize| info[at..].first_chunk().copied().map(u32::from_le_bytes);
    let is_info = info.starts_with(RUNTIME_INFO.to_bytes_with_nul());
    if !is_info || !(FIRST_FORMAT_WITH_VERSION..=u8::MAX.into()).contains(&word(INFO_FORMAT_AT)?) {
        return None;
    }
    let [major, minor, build] = [0, 4, 8].map(|field| word(FILE_VERSION_AT + field));
    // The file version of 10.0.12 is 10.0.1226, for a build of 2026.
    Some(format!("{}.{}.{}", major?, minor?, build? / 100))
}

/// The version of the runtime in this process's executable, if it has one.
pub fn runtime_version() -> Option<String> {
    let info = image::export(RUNTIME_INFO)?.cast::<[u8; RUNTIME_INFO_BYTES]>();
    // SAFETY: the export is that struct. Before .NET 8 it was shorter, and other data follows it.
    version_in(&unsafe { info.read() })
}

/// The parts of this process's executable that never change, with its strings in them.
pub fn constants() -> Vec<&'static [u8]> {
    // SAFETY: these are mapped for good, and read-only.
    let bytes = |range: Range<usize>| unsafe {
        std::slice::from_raw_parts(range.start as *const u8, range.len())
    };
    Image::of_executable()
        .constants
        .into_iter()
        .map(bytes)
        .collect()
}

/// Makes the runtime call `compile_method` in place of its JIT's, and gives the vtable as it was.
/// `is_known` says whether a GUID is that of an interface. `None` if no JIT has such a one.
///
/// # Safety
/// No compile has begun, and `compile_method` is the address of a function of that type.
pub unsafe fn take_over(
    is_known: impl Fn(&[u8; 16]) -> bool,
    compile_method: usize,
) -> Option<Vtable> {
    let vtable = find(&Image::of_executable(), is_known)?;
    // SAFETY: the vtable lies in the image's constants, and nobody is calling through it.
    unsafe {
        let original = vtable.read();
        image::overwrite(vtable.cast_mut().cast(), compile_method).ok()?;
        Some(original)
    }
}

fn holds(ranges: &[Range<usize>], start: usize, bytes: usize) -> bool {
    let end = start.saturating_add(bytes);
    ranges.iter().any(|it| it.start <= start && end <= it.end)
}

fn find(image: &Image, is_known: impl Fn(&[u8; 16]) -> bool) -> Option<*const Vtable> {
    let copies_guid = |function: usize| {
        // SAFETY: the function's first bytes are in the image's code.
        let code = unsafe { (function as *const [u8; PROLOGUE_BYTES]).read() };
        let constant = first_constant(&code, function);
        let constant = constant.filter(|&at| holds(&image.constants, at, 16));
        // SAFETY: these 16 bytes are in the image.
        constant.is_some_and(|at| is_known(&unsafe { (at as *const [u8; 16]).read() }))
    };
    let is_the_jits = |slots: &&[usize]| {
        let is_code = |&slot: &usize| holds(&image.code, slot, PROLOGUE_BYTES);
        slots.iter().all(is_code) && copies_guid(slots[VERSION_SLOT])
    };
    let mut found = image.relocated.iter().flat_map(|range| {
        let start = range.start.next_multiple_of(size_of::<usize>());
        let count = (range.end - start) / size_of::<usize>();
        // SAFETY: this part of the image is mapped for good, and is read-only by now.
        let words = unsafe { std::slice::from_raw_parts(start as *const usize, count) };
        words
            .windows(size_of::<Vtable>() / size_of::<usize>())
            .filter(is_the_jits)
    });
    let vtable = found.next()?;
    found.next().is_none().then_some(vtable.as_ptr().cast())
}

/// `getVersionIdentifier` has loaded its GUID within this many bytes.
const PROLOGUE_BYTES: usize = 16;

/// The address that a function at `start` begins by loading into a vector register.
#[cfg(target_arch = "x86_64")]
fn first_constant(code: &[u8; PROLOGUE_BYTES], start: usize) -> Option<usize> {
    /// `endbr64`, `push rbp` and `mov rbp, rsp`, of which a build may have any.
    const PREAMBLE: [&[u8]; 3] = [&[0xF3, 0x0F, 0x1E, 0xFA], &[0x55], &[0x48, 0x89, 0xE5]];
    /// `movups`, `movaps`, `movdqa` and `movdqu`, each into `xmm0` from `[rip + offset]`.
    const LOADS: [&[u8]; 4] = [
        &[0x0F, 0x10, 0x05],
        &[0x0F, 0x28, 0x05],
        &[0x66, 0x0F, 0x6F, 0x05],
        &[0xF3, 0x0F, 0x6F, 0x05],
    ];
    let mut rest = code.as_slice();
    for instruction in PREAMBLE {
        rest = rest.strip_prefix(instruction).unwrap_or(rest);
    }
    let operand = LOADS.iter().find_map(|&load| rest.strip_prefix(load))?;
    let (offset, rest) = operand.split_first_chunk()?;
    let next = start + PROLOGUE_BYTES - rest.len();
    next.checked_add_signed(i32::from_le_bytes(*offset) as isize)
}

/// The address that a function at `start` begins by forming: `adrp`, then `add` or `ldr q`.
#[cfg(target_arch = "aarch64")]
fn first_constant(code: &[u8; PROLOGUE_BYTES], start: usize) -> Option<usize> {
    const BTI_C: u32 = 0xD503_245F;
    const PAGE_BITS: u32 = 12;
    let word = |index: usize| u32::from_le_bytes(code.as_chunks().0[index]);
    let first = usize::from(word(0) == BTI_C);
    let adrp = word(first);
    let next = word(first + 1);
    if adrp & 0x9F00_0000 != 0x9000_0000 {
        return None;
    }
    let pages = ((adrp >> 5 & 0x7_FFFF) << 2 | adrp >> 29 & 3) << 11;
    let page =
        ((start + 4 * first) >> PAGE_BITS).checked_add_signed((pages as i32 >> 11) as isize)?;
    let scale = match next & 0xFFC0_0000 {
        0x9100_0000 => 1,
        0x3DC0_0000 => 16,
        _ => return None,
    };
    Some((page << PAGE_BITS) + (next >> 10 & 0xFFF) as usize * scale)
}
