//! The spool: one append-only file per recorded process.
//!
//! A frame is a magic number, a length, a checksum and an [`Event`], written with one `write`. So
//! threads need no lock, and killing either side loses only the frames in flight.

use crate::encoding::{decode, encode_into};
use crate::{Attachment, Context, MAX_CONTEXT_BYTES, Process, Surveyed};
use jit_platform::files;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use xxhash_rust::xxh3::xxh3_64;

pub const EXTENSION: &str = "spool";
const MAGIC: [u8; 4] = *b"\xFFSP1";
const FRAME_HEADER: usize = 16;
const MAX_FRAME: usize = MAX_CONTEXT_BYTES + (1 << 20);
/// The extension of an empty file that says a process had to stop recording. It is made by
/// renaming, which needs no free space.
pub const STOPPED_EXTENSION: &str = "stopped";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// Comes before the process's contexts.
    Process(Process),
    Context(Box<Context>),
    /// Something that the user should be told.
    Warning(String),
    /// One method of `spmi run`.
    Offer(Offer),
    /// A JIT or an option that the user asked for, and that this process could not use.
    Mistake(String),
    Surveyed(Surveyed),
    Attachment(Attachment),
    /// A method that `spmi run --method` did not choose.
    PassedOver(String),
    /// A method that the JIT is about to get.
    Announced(String),
    Sighted(Vec<crate::sources::Sighting>),
    Sampled(crate::samples::Samples),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    pub verdict: Verdict,
    pub il_bytes: u32,
    pub code_bytes: u32,
    /// CPU time in `compileMethod`; zero for a compile that began inside another, whose time
    /// includes it.
    pub nanos: u64,
    pub ordinal: u32,
    /// Empty unless it is wanted.
    pub method: String,
    pub tier: String,
    pub hash: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Compiled,
    Declined(String),
    Failed(String),
    /// The IL is invalid, which the program hears of.
    Invalid,
}

/// The recorded process's end. Trouble with the file stops the recording and never reaches the
/// program.
pub struct SpoolWriter {
    file: File,
    /// An empty file, made in advance, that is renamed to say that recording stopped early.
    flag: std::path::PathBuf,
    size_limit: u64,
    stopped: AtomicBool,
}

impl SpoolWriter {
    pub fn create(folder: &Path, uid: u64) -> io::Result<SpoolWriter> {
        let path = folder.join(format!("{}-{uid:016x}", std::process::id()));
        let flag = path.with_extension("running");
        File::create(&flag)?;
        let file = File::options()
            .append(true)
            .create_new(true)
            .open(path.with_extension(EXTENSION))?;
        Ok(SpoolWriter {
            file,
            flag,
            size_limit: files::size_limit(),
            stopped: AtomicBool::new(false),
        })
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Relaxed)
    }

    /// Ends the recording with a last word.
    pub fn stop(&self, reason: Event) {
        self.append(&reason);
        self.stopped.store(true, Ordering::Relaxed);
    }

    pub fn append(&self, event: &Event) {
        self.append_after(None, event);
    }

    /// Appends one or two events, with one write.
    pub fn append_after(&self, first: Option<&Event>, event: &Event) {
        let mut frame = Vec::with_capacity(if let Event::Context(context) = event {
            context.size() + 256
        } else {
            256
        });
        first.inspect(|first| put_frame(first, &mut frame));
        put_frame(event, &mut frame);
        // The file is unlinked when the command ends. Writing past the size limit would raise a
        // signal.
        let fits = |file: std::fs::Metadata| {
            !files::is_deleted(&file) && file.len() + frame.len() as u64 <= self.size_limit
        };
        let write = || {
            self.file.metadata().is_ok_and(fits)
                && (&self.file).write(&frame).is_ok_and(|n| n == frame.len())
        };
        if !self.is_stopped() && !write() {
            self.stopped.store(true, Ordering::Relaxed);
            let _ = std::fs::rename(&self.flag, self.flag.with_extension(STOPPED_EXTENSION));
        }
    }
}

pub fn put_frame(event: &Event, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + FRAME_HEADER, 0);
    encode_into(event, out);
    let (header, payload) = out[start..].split_at_mut(FRAME_HEADER);
    header[..4].copy_from_slice(&MAGIC);
    header[4..8].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    header[8..].copy_from_slice(&xxh3_64(payload).to_le_bytes());
}

/// Reads a spool that may still be growing.
#[derive(Default)]
pub struct SpoolReader {
    /// How much of the file has been read.
    pub offset: u64,
    /// How many stretches were not whole frames.
    pub damaged: u64,
    buffer: Vec<u8>,
    start: usize,
    skipping: bool,
}

impl SpoolReader {
    /// The next event, reading on from `source`. Unless `is_complete`, a partial frame is left for
    /// a later call.
    pub fn next(&mut self, source: &mut impl Read, is_complete: bool) -> io::Result<Option<Event>> {
        loop {
            let rest = &self.buffer[self.start..];
            let length = rest
                .get(4..8)
                .map(|length| u32::from_le_bytes(length.try_into().expect("four bytes")) as usize);
            let is_plausible =
                length.is_none_or(|length| rest.starts_with(&MAGIC) && length <= MAX_FRAME);
            let wanted = FRAME_HEADER + length.unwrap_or(0);
            if is_plausible && rest.len() < wanted {
                self.buffer.drain(..std::mem::take(&mut self.start));
                let read = source
                    .take(wanted.max(1 << 18) as u64)
                    .read_to_end(&mut self.buffer)?;
                self.offset += read as u64;
                if read > 0 {
                    continue;
                }
                if !is_complete || self.buffer.is_empty() {
                    self.buffer.shrink_to_fit();
                    return Ok(None);
                }
            } else if is_plausible {
                let payload = &rest[FRAME_HEADER..wanted];
                if xxh3_64(payload).to_le_bytes() == rest[8..FRAME_HEADER]
                    && let Ok(event) = decode(payload)
                {
                    (self.start, self.skipping) = (self.start + wanted, false);
                    return Ok(Some(event));
                }
            }
            self.damaged += u64::from(!std::mem::replace(&mut self.skipping, true));
            self.start += 1;
        }
    }
}
