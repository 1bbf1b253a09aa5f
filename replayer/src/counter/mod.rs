//! Counting the instructions that a JIT executes for each compile: by the CPU's counter, or under
//! callgrind.

mod callgrind;

use anyhow::{Context, Result, ensure};

pub(crate) use callgrind::Dumps;
use jit_platform::counter::Hardware;
use jit_platform::valgrind::Callgrind;
use serde::{Deserialize, Serialize};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Counter {
    /// All user-mode instructions of a compile, the replayer's answers included.
    Hardware,
    /// Those in the JIT's own library.
    Valgrind,
}

impl Counter {
    pub fn name(self) -> &'static str {
        match self {
            Counter::Hardware => "hardware",
            Counter::Valgrind => "valgrind",
        }
    }

    /// Itself, if it works on this machine.
    pub fn available(self) -> Result<Counter> {
        if self == Counter::Hardware {
            Hardware::instructions()
                .context("this machine has no instruction counter that may be read")?;
        } else {
            let starts = Command::new("valgrind")
                .arg("--version")
                .output()
                .is_ok_and(|output| output.status.success());
            ensure!(
                starts,
                "counting instructions without a hardware counter needs valgrind, which is not on PATH and is for Linux only"
            );
        }
        Ok(self)
    }

    /// How many times as long a compile may take.
    pub(crate) fn slowdown(self) -> u32 {
        if self == Counter::Valgrind { 50 } else { 1 }
    }
}

/// The worker's end of a counter.
pub(crate) struct Meter {
    hardware: Option<Hardware>,
    measured: u64,
}

impl Meter {
    pub(crate) fn new(counter: Counter) -> Result<Meter> {
        Ok(Meter {
            hardware: (counter == Counter::Hardware)
                .then(Hardware::instructions)
                .transpose()?,
            measured: 0,
        })
    }

    /// Runs a compile. The reading is its instructions or, under callgrind, the number to give
    /// [`Dumps::take`].
    pub(crate) fn measure<T>(&mut self, mut compile: impl FnMut() -> T) -> Result<(T, u64)> {
        if self.measured == 0 {
            // What a JIT sets up on first use is not this method's cost.
            compile();
            Callgrind::Start.request();
        }
        self.measured += 1;
        if let Some(hardware) = &self.hardware {
            let read = || {
                hardware
                    .read()
                    .context("another program has taken the CPU's instruction counter")
            };
            let before = read()?;
            let result = compile();
            return Ok((result, read()? - before));
        }
        Callgrind::Zero.request();
        let result = compile();
        Callgrind::Dump.request();
        Ok((result, self.measured))
    }
}
