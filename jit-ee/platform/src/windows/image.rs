//! A loaded executable or DLL ("PE Format" in Microsoft's documentation).

use super::handles::check;
use std::ffi::{CStr, c_void};
use std::io;
use std::ops::Range;
use windows_sys::Win32::System::Diagnostics::Debug::*;
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::System::Memory::{PAGE_READWRITE, VirtualProtect};

/// Where the DOS header has the offset of the NT headers.
const NT_HEADERS_FIELD: usize = 0x3C;
const BY_ORDINAL: usize = 1 << 63;
/// A name in the table of imports follows a hint.
const HINT_BYTES: usize = 2;

#[repr(C)]
struct ImportedLibrary {
    names: u32,
    unused: [u32; 3],
    addresses: u32,
}

/// The address of an image that stays loaded.
#[derive(Clone, Copy)]
pub(super) struct Module(usize);

impl Module {
    /// # Safety
    /// An image is loaded there, and stays so while the result is used.
    pub(super) unsafe fn at(base: *const c_void) -> Module {
        Module(base as usize)
    }

    fn executable() -> Module {
        // SAFETY: null names the executable.
        unsafe { Module::at(GetModuleHandleW(std::ptr::null())) }
    }

    fn place<T>(self, offset: u32) -> *mut T {
        (self.0 + offset as usize) as *mut T
    }

    fn headers(self) -> &'static IMAGE_NT_HEADERS64 {
        // SAFETY: the loader has checked these headers.
        unsafe { &*self.place(*self.place(NT_HEADERS_FIELD as u32)) }
    }

    fn directory(self, entry: IMAGE_DIRECTORY_ENTRY) -> Option<u32> {
        let directory = self.headers().OptionalHeader.DataDirectory[usize::from(entry)];
        (directory.VirtualAddress != 0).then_some(directory.VirtualAddress)
    }

    /// An image with 32-bit headers in this process can only be an assembly.
    pub(super) fn is_managed(self) -> bool {
        let magic = self.headers().OptionalHeader.Magic;
        magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC
            || self
                .directory(IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR)
                .is_some()
    }

    /// The word through which the image calls an imported function.
    pub(super) fn import(self, wanted: &CStr) -> Option<*mut usize> {
        let mut library =
            self.place::<ImportedLibrary>(self.directory(IMAGE_DIRECTORY_ENTRY_IMPORT)?);
        // SAFETY: the loader has walked these tables, each of which ends in zeroes. Not every
        // linker aligns their words.
        unsafe {
            while (*library).names != 0 {
                let names = self.place::<usize>((*library).names);
                let mut names = (0..)
                    .map(|index| names.add(index).read_unaligned())
                    .take_while(|&name| name != 0);
                let is_wanted = |name: usize| {
                    name & BY_ORDINAL == 0
                        && CStr::from_ptr(self.place((name + HINT_BYTES) as u32)) == wanted
                };
                if let Some(index) = names.position(is_wanted) {
                    return Some(self.place::<usize>((*library).addresses).add(index));
                }
                library = library.add(1);
            }
        }
        None
    }
}

#[derive(Default)]
pub(crate) struct Image {
    pub constants: Vec<Range<usize>>,
    pub code: Vec<Range<usize>>,
    pub relocated: Vec<Range<usize>>,
}

impl Image {
    pub(crate) fn of_executable() -> Image {
        let module = Module::executable();
        let headers = module.headers();
        let file = headers.FileHeader;
        // SAFETY: the table of sections follows the optional header.
        let sections = unsafe {
            let first =
                (&raw const headers.OptionalHeader).byte_add(file.SizeOfOptionalHeader.into());
            std::slice::from_raw_parts(
                first.cast::<IMAGE_SECTION_HEADER>(),
                file.NumberOfSections.into(),
            )
        };
        let mut image = Image::default();
        for section in sections {
            let has = |flag| section.Characteristics & flag != 0;
            if !has(IMAGE_SCN_MEM_READ) || has(IMAGE_SCN_MEM_DISCARDABLE) {
                continue;
            }
            let start = module.0 + section.VirtualAddress as usize;
            // SAFETY: in an image, this is the field in use.
            let range = start..start + unsafe { section.Misc.VirtualSize } as usize;
            if has(IMAGE_SCN_MEM_EXECUTE) {
                image.code.push(range);
            } else if !has(IMAGE_SCN_MEM_WRITE) {
                image.relocated.push(range.clone());
                image.constants.push(range);
            }
        }
        image
    }
}

pub(crate) fn export(name: &CStr) -> Option<*const u8> {
    // SAFETY: the module is loaded, and the name is a C string.
    let address = unsafe { GetProcAddress(Module::executable().0 as _, name.as_ptr().cast()) };
    address.map(|address| address as *const u8)
}

/// # Safety
/// The word is among an image's constants or imports.
pub(crate) unsafe fn overwrite(word: *mut usize, value: usize) -> io::Result<()> {
    let mut old = 0;
    // SAFETY: the word is writable meanwhile. It is one store, and both values are valid.
    unsafe {
        check(VirtualProtect(
            word.cast(),
            size_of::<usize>(),
            PAGE_READWRITE,
            &mut old,
        ))?;
        word.write_unaligned(value);
        check(VirtualProtect(
            word.cast(),
            size_of::<usize>(),
            old,
            &mut old,
        ))
    }
}
