//! This process's executable, as the loader has laid it out.

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::ops::Range;

#[derive(Default)]
pub(crate) struct Image {
    pub readable: Vec<Range<usize>>,
    pub constants: Vec<Range<usize>>,
    pub code: Vec<Range<usize>>,
    /// Constants with addresses in them, such as vtables.
    pub relocated: Vec<Range<usize>>,
}

impl Image {
    pub(crate) fn of_executable() -> Image {
        let mut image = Image::default();
        // SAFETY: the callback is given the image, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(describe), (&raw mut image).cast()) };
        image
    }
}

/// Stops at the first object, which is the executable.
unsafe extern "C" fn describe(
    info: *mut libc::dl_phdr_info,
    _: usize,
    image: *mut c_void,
) -> c_int {
    // SAFETY: the loader passes an object's program headers, and our own pointer.
    let (info, image) = unsafe { (&*info, &mut *image.cast::<Image>()) };
    // SAFETY: there are that many headers.
    let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
    for header in headers {
        let start = (info.dlpi_addr + header.p_vaddr) as usize;
        let range = start..start + header.p_filesz as usize;
        match header.p_type {
            libc::PT_LOAD if header.p_flags & libc::PF_R != 0 => {
                if header.p_flags & libc::PF_X != 0 {
                    image.code.push(range.clone());
                }
                if header.p_flags & libc::PF_W == 0 {
                    image.constants.push(range.clone());
                }
                image.readable.push(range);
            }
            libc::PT_GNU_RELRO => image.relocated.push(range),
            _ => {}
        }
    }
    1
}

/// An export of the executable itself.
pub(crate) fn export(name: &CStr) -> Option<*const u8> {
    // SAFETY: the name is a C string. A failure's message is taken, so that the program never sees it.
    let address = unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        address as usize
    };
    let is_own = || {
        Image::of_executable()
            .readable
            .iter()
            .any(|it| it.contains(&address))
    };
    (address != 0 && is_own()).then_some(address as *const u8)
}

/// # Safety
/// The word is in [`Image::relocated`], and nobody is using it.
pub(crate) unsafe fn overwrite(word: *mut usize, value: usize) -> io::Result<()> {
    // SAFETY: the page is the image's. It stays writable, since with large pages the loader may
    // have left it so for data that follows.
    unsafe {
        let page_bytes = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = word.map_addr(|address| address & !(page_bytes - 1));
        if libc::mprotect(page.cast(), page_bytes, libc::PROT_READ | libc::PROT_WRITE) != 0 {
            return Err(io::Error::last_os_error());
        }
        word.write(value);
    }
    Ok(())
}
