//! A worker process, and the channels between it and its parent.
//!
//! Requests go through the worker's standard input. The parent first sends two handles that it has
//! put into the worker: the pipe for replies, and the file for results. They are not inherited,
//! because a worker that another thread starts just then would inherit them too, and hold the pipe
//! open after this one has died.

use super::files::memory_file;
use super::handles::check;
use super::process::{Family, terminate};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, RawHandle};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use std::{ptr, thread};
use windows_sys::Win32::Foundation::{DUPLICATE_SAME_ACCESS, DuplicateHandle};
use windows_sys::Win32::System::Diagnostics::Debug::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

/// Replies are short, since results go another way.
const CHUNK_BYTES: usize = 4096;

/// The parent's end of the two-way channel. A pipe cannot be waited for, so a thread reads it.
pub struct Socket {
    requests: ChildStdin,
    replies: Mutex<Replies>,
}

struct Replies {
    chunks: Receiver<Vec<u8>>,
    unread: VecDeque<u8>,
}

impl Socket {
    fn new(requests: ChildStdin, mut pipe: io::PipeReader) -> Socket {
        let (sender, chunks) = mpsc::channel();
        thread::spawn(move || {
            let mut chunk = [0; CHUNK_BYTES];
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                let _ = sender.send(chunk[..length].to_vec());
            }
        });
        let unread = VecDeque::new();
        Socket {
            requests,
            replies: Mutex::new(Replies { chunks, unread }),
        }
    }

    fn replies(&self) -> MutexGuard<'_, Replies> {
        self.replies.lock().expect("no panic while locked")
    }

    pub fn wait(&self, timeout: Duration) -> bool {
        let mut replies = self.replies();
        if replies.unread.is_empty() {
            match replies.chunks.recv_timeout(timeout) {
                Ok(chunk) => replies.unread = chunk.into(),
                Err(RecvTimeoutError::Disconnected) => {}
                Err(RecvTimeoutError::Timeout) => return false,
            }
        }
        true
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(Duration::MAX);
        self.replies().unread.read(buffer)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.requests).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct ParentEnd {
    pub child: Child,
    pub socket: Socket,
    pub results: File,
    pub errors: File,
    _family: Family,
}

/// Gives the child a handle of its own, and says what that is.
fn give(handle: RawHandle, child: &Child) -> io::Result<[u8; 8]> {
    let mut theirs = ptr::null_mut();
    // SAFETY: both handles are open.
    check(unsafe {
        DuplicateHandle(
            GetCurrentProcess(),
            handle,
            child.as_raw_handle(),
            &mut theirs,
            0,
            0,
            DUPLICATE_SAME_ACCESS,
        )
    })?;
    Ok((theirs as usize).to_le_bytes())
}

impl ParentEnd {
    pub fn start(mut command: Command) -> io::Result<ParentEnd> {
        let results = memory_file()?;
        let errors = memory_file()?;
        command.stdin(Stdio::piped());
        command.stdout(memory_file()?);
        command.stderr(errors.try_clone()?);
        let (mut child, family) = Family::start(&mut command, false)?;
        let (replies, theirs) = io::pipe()?;
        let mut requests = child.stdin.take().expect("it is piped");
        requests.write_all(&give(theirs.as_raw_handle(), &child)?)?;
        requests.write_all(&give(results.as_raw_handle(), &child)?)?;
        Ok(ParentEnd {
            child,
            socket: Socket::new(requests, replies),
            results,
            errors,
            _family: family,
        })
    }
}

/// The worker's end of the two-way channel.
pub struct Pipes {
    requests: File,
    replies: File,
}

impl Read for &Pipes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.requests).read(buffer)
    }
}

impl Write for &Pipes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.replies).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct WorkerEnd {
    pub socket: Pipes,
    pub results: File,
    pub printed: File,
}

/// Ends the worker with the exception's code, before a dialog or a debugger can hold it up.
unsafe extern "system" fn on_crash(exception: *const EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes the exception's record.
    terminate(unsafe { (*(*exception).ExceptionRecord).ExceptionCode } as u32)
}

impl WorkerEnd {
    /// # Safety
    /// This process was started by [`ParentEnd::start`], and has not called this before.
    pub unsafe fn open() -> WorkerEnd {
        // SAFETY: the parent opened these handles for this process, and nothing else owns them.
        unsafe {
            SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
            SetUnhandledExceptionFilter(Some(on_crash));
            let mut requests = File::from_raw_handle(io::stdin().as_raw_handle());
            let [replies, results] = [(); 2].map(|()| {
                let mut handle = [0; 8];
                requests
                    .read_exact(&mut handle)
                    .expect("spmi starts its own workers");
                File::from_raw_handle(usize::from_le_bytes(handle) as RawHandle)
            });
            WorkerEnd {
                socket: Pipes { requests, replies },
                results,
                printed: File::from_raw_handle(io::stdout().as_raw_handle()),
            }
        }
    }
}
