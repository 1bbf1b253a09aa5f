//! Which file lies at an address of this process.

use super::handles::{wide, written_path};
use super::image::Module;
use crate::mapped::Mapped;
use std::collections::HashMap;
use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr;
use windows_sys::Win32::Foundation::FreeLibrary;
use windows_sys::Win32::Storage::FileSystem::QueryDosDeviceW;
use windows_sys::Win32::System::LibraryLoader::*;
use windows_sys::Win32::System::Memory::{
    MEM_IMAGE, MEM_MAPPED, MEMORY_BASIC_INFORMATION, VirtualQuery,
};
use windows_sys::Win32::System::ProcessStatus::K32GetMappedFileNameW;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// By the start of each allocation.
#[derive(Default)]
pub struct Maps(HashMap<usize, Mapped>);

impl Maps {
    pub fn at(&mut self, address: u64) -> Mapped {
        let mut region = MEMORY_BASIC_INFORMATION::default();
        // SAFETY: the call takes any address, and writes no more than it is told.
        unsafe { VirtualQuery(address as *const c_void, &mut region, size_of_val(&region)) };
        if ![MEM_IMAGE, MEM_MAPPED].contains(&region.Type) {
            return Mapped::Anonymous;
        }
        let base = region.AllocationBase;
        let describe = || loaded(base).or_else(|| mapped_file(base).map(Mapped::Assembly));
        let known = self.0.entry(base as usize);
        known
            .or_insert_with(|| describe().unwrap_or(Mapped::Anonymous))
            .clone()
    }
}

/// What the loader has put at an address.
fn loaded(base: *const c_void) -> Option<Mapped> {
    let mut module = ptr::null_mut();
    // SAFETY: with this flag the name is an address. The module is held until it has been read.
    unsafe {
        if GetModuleHandleExW(
            GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
            base.cast(),
            &mut module,
        ) == 0
        {
            return None;
        }
        let path = written_path(|to, room| GetModuleFileNameW(module, to, room));
        let is_managed = Module::at(module).is_managed();
        FreeLibrary(module);
        let path = dunce::simplified(path.as_ref()?.as_ref()).to_owned();
        Some(if is_managed {
            Mapped::Assembly(path)
        } else {
            Mapped::Native(path)
        })
    }
}

/// The runtime maps an assembly by itself if that has no precompiled code. Windows then knows the
/// file only by its device, as in `\Device\HarddiskVolume3\app\app.dll`.
fn mapped_file(base: *const c_void) -> Option<PathBuf> {
    // SAFETY: the call takes any address, and writes no more than it is told.
    let name = |to, room| unsafe { K32GetMappedFileNameW(GetCurrentProcess(), base, to, room) };
    let path = written_path(name)?.into_string().ok()?;
    let on_drive = |letter| {
        let drive = format!("{letter}:");
        // SAFETY: the name is terminated, and the call writes no more than it is told.
        let device =
            written_path(|to, room| unsafe { QueryDosDeviceW(wide(&drive).as_ptr(), to, room) })?;
        let rest = path.strip_prefix(device.to_str()?)?;
        rest.starts_with('\\').then(|| drive + rest)
    };
    let on_share = || {
        path.strip_prefix(r"\Device\Mup\")
            .map(|rest| format!(r"\\{rest}"))
    };
    let usual = ('A'..='Z').find_map(on_drive).or_else(on_share);
    Some(
        usual
            .unwrap_or_else(|| format!(r"\\?\GLOBALROOT{path}"))
            .into(),
    )
}
