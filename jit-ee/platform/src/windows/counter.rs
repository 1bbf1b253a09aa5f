//! The CPU's own count of instructions, which Windows lets only an administrator read.

use std::io;

pub enum Hardware {}

impl Hardware {
    pub fn instructions() -> io::Result<Self> {
        Err(io::Error::other(
            "Windows shows it only to administrators' tracing",
        ))
    }

    pub fn read(&self) -> io::Result<u64> {
        match *self {}
    }
}
