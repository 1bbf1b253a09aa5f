//! Processes: their kin, their ends and their time.

use super::handles::{check, from_ticks, from_wide, owned, times, wide};
use super::signals::Signal;
use std::ffi::{OsStr, c_void};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, io, ptr, thread};
use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{HANDLE, LocalFree};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::*;

const POLL: Duration = Duration::from_millis(5);
/// How long killed processes may take to let go of their files.
const DYING: Duration = Duration::from_secs(5);
/// How long a process group has to end by itself after Ctrl-C.
const AFTER_INTERRUPT: Duration = Duration::from_secs(10);
/// As a shell on Linux reports a killed process.
const KILLED: u32 = 137;

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    /// `Command` does not give the handle of the first thread, which `ResumeThread` would need.
    fn NtResumeProcess(process: HANDLE) -> i32;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Process(pub u32);

impl Process {
    pub fn current() -> Process {
        Process(std::process::id())
    }

    fn open(self, rights: u32) -> Option<OwnedHandle> {
        let rights = rights | PROCESS_QUERY_LIMITED_INFORMATION;
        // SAFETY: the handle is new.
        unsafe { owned(OpenProcess(rights, 0, self.0)) }.ok()
    }

    fn basic_information(self) -> Option<PROCESS_BASIC_INFORMATION> {
        let mut basic = PROCESS_BASIC_INFORMATION::default();
        let process = self.open(0)?;
        // SAFETY: the struct is of the class and size that are named.
        let status = unsafe {
            NtQueryInformationProcess(
                process.as_raw_handle(),
                ProcessBasicInformation,
                (&raw mut basic).cast(),
                size_of_val(&basic) as u32,
                ptr::null_mut(),
            )
        };
        (status >= 0).then_some(basic)
    }

    fn created(self) -> Option<Duration> {
        Some(times(GetProcessTimes, self.open(0)?.as_raw_handle())?.created)
    }

    /// A process keeps its parent's id after the parent has gone, and a younger one may have it now.
    pub fn parent(self) -> Option<Process> {
        let parent = Process(self.basic_information()?.InheritedFromUniqueProcessId as u32);
        (parent.created()? < self.created()?).then_some(parent)
    }

    pub fn command_line(self) -> Vec<String> {
        if self == Process::current() {
            return env::args_os()
                .map(|it| it.to_string_lossy().into_owned())
                .collect();
        }
        let line = self.unsplit_command_line();
        line.and_then(|line| split(&line)).unwrap_or_default()
    }

    /// By the documented fields of its `PEB`.
    fn unsplit_command_line(self) -> Option<String> {
        let process = self.open(PROCESS_VM_READ)?;
        let environment = self.basic_information()?.PebBaseAddress;
        // SAFETY: these types hold nothing but numbers and pointers.
        let units = unsafe {
            let parameters = read(&process, environment, 1)?[0].ProcessParameters;
            let line = read(&process, parameters, 1)?[0].CommandLine;
            read(&process, line.Buffer, usize::from(line.Length) / 2)?
        };
        Some(String::from_utf16_lossy(&units))
    }
}

/// Copies values from another process.
///
/// # Safety
/// Any bytes are a valid `T`.
unsafe fn read<T: Clone + Default>(
    process: &OwnedHandle,
    from: *const T,
    count: usize,
) -> Option<Vec<T>> {
    let mut values = vec![T::default(); count];
    let bytes = size_of_val(values.as_slice());
    let to = values.as_mut_ptr().cast();
    // SAFETY: the call takes any address of that process, and writes no more than it is told.
    let copied = unsafe {
        ReadProcessMemory(
            process.as_raw_handle(),
            from.cast(),
            to,
            bytes,
            ptr::null_mut(),
        )
    };
    (copied != 0).then_some(values)
}

/// The library is loaded only here, since few processes need it and it brings in many others.
fn split(line: &str) -> Option<Vec<String>> {
    use libloading::os::windows::{LOAD_LIBRARY_SEARCH_SYSTEM32, Library};
    type Split = unsafe extern "system" fn(*const u16, *mut i32) -> *mut *const u16;
    // SAFETY: this is the system's function, which gives terminated words in one block to free.
    unsafe {
        let shell = Library::load_with_flags("shell32.dll", LOAD_LIBRARY_SEARCH_SYSTEM32).ok()?;
        let mut count = 0;
        let words = shell.get::<Split>("CommandLineToArgvW").ok()?(wide(line).as_ptr(), &mut count);
        let word = |index| from_wide(*words.add(index)).to_string_lossy().into_owned();
        let split = (0..count as usize).map(word).collect();
        LocalFree(words.cast());
        Some(split)
    }
}

/// A job object holds them. They end when this is dropped, or when this process ends in any way.
pub struct Family {
    job: OwnedHandle,
    /// The process group, if the family has one of its own.
    group: Option<u32>,
}

impl Family {
    /// Only a process group can be asked to end, and in one Ctrl-C arrives as Ctrl-Break.
    pub fn start(command: &mut Command, will_be_stopped: bool) -> io::Result<(Child, Family)> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        // SAFETY: the handle is new, and the limits are of the class and size that are named.
        let job = unsafe {
            let job = owned(CreateJobObjectW(ptr::null(), ptr::null()))?;
            check(SetInformationJobObject(
                job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            ))?;
            job
        };
        // Suspended, so that it starts no process before it is in the job.
        let own_group = if will_be_stopped {
            CREATE_NEW_PROCESS_GROUP
        } else {
            0
        };
        let mut child = command
            .creation_flags(CREATE_SUSPENDED | own_group)
            .spawn()?;
        // SAFETY: both handles are open.
        let started = unsafe {
            check(AssignProcessToJobObject(
                job.as_raw_handle(),
                child.as_raw_handle(),
            ))
            .and_then(|()| match NtResumeProcess(child.as_raw_handle()) {
                0.. => Ok(()),
                status => Err(io::Error::other(format!(
                    "it stays suspended ({status:#x})"
                ))),
            })
        };
        started.inspect_err(|_| _ = child.kill())?;
        let group = will_be_stopped.then_some(child.id());
        Ok((child, Family { job, group }))
    }

    fn account(&self) -> JOBOBJECT_BASIC_ACCOUNTING_INFORMATION {
        let mut account = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the struct is of the class and size that are named.
        unsafe {
            QueryInformationJobObject(
                self.job.as_raw_handle(),
                JobObjectBasicAccountingInformation,
                (&raw mut account).cast::<c_void>(),
                size_of_val(&account) as u32,
                ptr::null_mut(),
            )
        };
        account
    }

    fn wait(&self, most: Duration) {
        let deadline = Instant::now() + most;
        while self.account().ActiveProcesses > 0 && Instant::now() < deadline {
            thread::sleep(POLL);
        }
    }

    /// False without a group of its own, or without a console.
    fn interrupt(&self) -> bool {
        // SAFETY: the call takes plain numbers.
        let send = |group| unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, group) } != 0;
        self.group.is_some_and(send)
    }

    /// Not every program takes Ctrl-Break for Ctrl-C, so an interrupt ends the group in any case.
    pub fn send(&self, signal: Signal) {
        if signal == Signal::KILL {
            // SAFETY: the handle is open.
            unsafe { TerminateJobObject(self.job.as_raw_handle(), KILLED) };
        } else if self.group.is_some() {
            self.stop(AFTER_INTERRUPT);
        }
    }

    pub fn stop(&self, grace: Duration) {
        if self.interrupt() {
            self.wait(grace);
        }
        self.send(Signal::KILL);
    }

    pub fn cpu_time(&self) -> Duration {
        let account = self.account();
        from_ticks((account.TotalUserTime + account.TotalKernelTime) as u64)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.send(Signal::KILL);
        self.wait(DYING);
    }
}

/// `Command` alone would find no `build.cmd` for `build`, and nothing in another folder.
pub fn shell_command(program: &OsStr, folder: Option<&Path>) -> Command {
    let found = find_program(Path::new(program), folder.unwrap_or(Path::new(".")));
    let mut command = Command::new(found.as_deref().map_or(program, Path::as_os_str));
    if let Some(folder) = folder {
        command.current_dir(folder);
    }
    command
}

/// As PowerShell does, this takes a bare name from `PATH`. As cmd does, it then looks in the folder.
fn find_program(program: &Path, folder: &Path) -> Option<PathBuf> {
    const STARTABLE: [&str; 4] = ["com", "exe", "bat", "cmd"];
    let mut folders = Vec::new();
    if program.components().count() == 1 {
        folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    }
    folders.push(folder.to_owned());
    let extension = program.extension().unwrap_or_default();
    let names = match STARTABLE
        .iter()
        .any(|it| extension.eq_ignore_ascii_case(it))
    {
        true => vec![program.to_owned()],
        false => STARTABLE.map(|it| program.with_added_extension(it)).into(),
    };
    let mut candidates = folders
        .iter()
        .flat_map(|folder| names.iter().map(|name| folder.join(name)));
    std::path::absolute(candidates.find(|path| path.is_file())?).ok()
}

/// A running program's file cannot be replaced, and its name in the process cannot be chosen.
pub fn own_program(name: &str) -> Command {
    Command::new(env::current_exe().unwrap_or(name.into()))
}

pub fn own_build() -> Option<(u64, SystemTime)> {
    let program = fs::metadata(env::current_exe().ok()?).ok()?;
    Some((program.len(), program.modified().ok()?))
}

/// All 32 bits of it.
pub fn shell_status(status: ExitStatus) -> i32 {
    status.code().unwrap_or(1)
}

/// A process that an exception ends has the exception's code as its status.
pub fn fatal_event(status: ExitStatus) -> Option<String> {
    let code = status.code()? as u32;
    let name = match code {
        0x8000_0003 => "breakpoint",
        0xC000_0005 => "access violation",
        0xC000_001D => "illegal instruction",
        0xC000_0094 => "division by zero",
        0xC000_00FD => "stack overflow",
        0xC000_0135 => "a DLL is missing",
        0xC000_013A => "Ctrl-C",
        0xC000_0374 => "heap corruption",
        0xC000_0409 => "abort",
        0xE06D_7363 => "C++ exception",
        0xC000_0000..=0xEFFF_FFFF => return Some(format!("exception {code:#x}")),
        _ => return None,
    };
    Some(format!("exception {code:#x} ({name})"))
}

pub(super) fn terminate(status: u32) -> ! {
    // SAFETY: the call takes any status, and does not return for this process.
    unsafe { TerminateProcess(GetCurrentProcess(), status) };
    std::process::abort()
}

pub fn exit_at_once() -> ! {
    terminate(0)
}

/// It grows by a whole tick of the clock at a time, so only sums of many readings mean anything.
pub fn thread_cpu_nanos() -> u64 {
    // SAFETY: it takes no argument, and cannot fail.
    let thread = unsafe { GetCurrentThread() };
    times(GetThreadTimes, thread).map_or(0, |times| times.cpu.as_nanos() as u64)
}
