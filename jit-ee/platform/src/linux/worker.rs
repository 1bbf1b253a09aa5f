//! A worker process, and the channels between it and its parent.
//!
//! Results go through a file in memory and not through the socket, so that the parent is woken once
//! for a batch, and still has every finished result if the worker dies.

use super::files::memory_file;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

const RESULTS_DESCRIPTOR: RawFd = 3;

/// One end of the two-way channel.
pub struct Socket(UnixStream);

impl Socket {
    /// True as soon as there is something to read, or the other end has gone.
    pub fn wait(&self, timeout: Duration) -> bool {
        let mut socket = libc::pollfd {
            fd: self.0.as_raw_fd(),
            events: libc::POLLIN,
            revents: 0,
        };
        let milliseconds = timeout.as_millis().try_into().unwrap_or(libc::c_int::MAX);
        // SAFETY: the call is told of one `pollfd`, and is given one.
        unsafe { libc::poll(&mut socket, 1, milliseconds) > 0 }
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What the parent holds. Dropping it ends the worker.
pub struct ParentEnd {
    pub child: Child,
    pub socket: Socket,
    pub results: File,
    /// The worker's standard error.
    pub errors: File,
}

impl ParentEnd {
    pub fn start(mut command: Command) -> io::Result<ParentEnd> {
        let (socket, theirs) = UnixStream::pair()?;
        let results = memory_file()?;
        let errors = memory_file()?;
        command.stdin(OwnedFd::from(theirs));
        command.stdout(memory_file()?);
        command.stderr(errors.try_clone()?);
        // The socket was opened first, so this is never the descriptor that it is to become.
        let descriptor = results.as_raw_fd();
        let pass_results = move || {
            // SAFETY: the descriptor is open, and the one that it replaces belongs to the parent.
            match unsafe { libc::dup2(descriptor, RESULTS_DESCRIPTOR) } {
                ..0 => Err(io::Error::last_os_error()),
                _ => Ok(()),
            }
        };
        // SAFETY: `dup2` may be called between fork and exec.
        unsafe { command.pre_exec(pass_results) };
        Ok(ParentEnd {
            child: command.spawn()?,
            socket: Socket(socket),
            results,
            errors,
        })
    }
}

impl Drop for ParentEnd {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What the worker holds.
pub struct WorkerEnd {
    pub socket: Socket,
    pub results: File,
    /// Its standard output.
    pub printed: File,
}

impl WorkerEnd {
    /// Also ties this process's life to its parent's, and keeps it from leaving a core file.
    ///
    /// # Safety
    /// This process was started by [`ParentEnd::start`], and has not called this before.
    pub unsafe fn open() -> WorkerEnd {
        let no_core = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: the first takes plain numbers, and the second reads one `rlimit`.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::setrlimit(libc::RLIMIT_CORE, &no_core);
        }
        // SAFETY: the parent opened these descriptors for this process, and nothing else owns them.
        unsafe {
            WorkerEnd {
                socket: Socket(UnixStream::from_raw_fd(libc::STDIN_FILENO)),
                results: File::from_raw_fd(RESULTS_DESCRIPTOR),
                printed: File::from_raw_fd(libc::STDOUT_FILENO),
            }
        }
    }
}
