//! The CPU's own count of instructions, by perf_event_open(2).
//!
//! A hybrid CPU has a performance monitoring unit (PMU) for each kind of core, and an event counts
//! only while its thread runs on a core of its own PMU. So there is an event for each, and the count
//! is their sum.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::FromRawFd;
use std::path::Path;

const EVENT_SOURCES: &str = "/sys/bus/event_source/devices";
const TYPE_HARDWARE: u32 = 0;
const INSTRUCTIONS: u64 = 1;
/// A generic hardware event names its PMU in the upper half of its configuration.
const PMU_TYPE_SHIFT: u32 = 32;

/// The kernel's count of an event in this thread, in user mode.
pub struct Hardware(Vec<File>);

/// The first version of `perf_event_attr`.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    sampling: [u64; 3],
    flags: u64,
    rest: [u64; 2],
}

/// The configurations that together count instructions on every core.
fn instruction_events(sources: &Path) -> Vec<u64> {
    // Only the PMU of a kind of core lists its `cpus`. Others have a `cpumask`, or nothing.
    let core_type = |pmu: &Path| -> Option<u64> {
        let cpus = fs::read_to_string(pmu.join("cpus")).ok()?;
        let number = fs::read_to_string(pmu.join("type")).ok()?;
        number
            .trim()
            .parse()
            .ok()
            .filter(|_| !cpus.trim().is_empty())
    };
    let pmus = fs::read_dir(sources).into_iter().flatten().flatten();
    let mut types: Vec<u64> = pmus.filter_map(|pmu| core_type(&pmu.path())).collect();
    if types.len() < 2 {
        return vec![INSTRUCTIONS];
    }
    types.sort_unstable();
    types
        .into_iter()
        .map(|pmu| pmu << PMU_TYPE_SHIFT | INSTRUCTIONS)
        .collect()
}

fn open_event(kind: u32, config: u64) -> io::Result<File> {
    // A pinned event is never shared out among others: it counts all the time, or reading it fails.
    const PINNED: u64 = 1 << 2;
    const EXCLUDE_KERNEL: u64 = 1 << 5;
    const EXCLUDE_HYPERVISOR: u64 = 1 << 6;
    const THIS_THREAD: libc::pid_t = 0;
    const ANY_CPU: libc::c_int = -1;
    const NO_GROUP: libc::c_int = -1;
    const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
    let attributes = Attributes {
        kind,
        size: size_of::<Attributes>() as u32,
        config,
        flags: PINNED | EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR,
        ..Attributes::default()
    };
    // SAFETY: the kernel reads as many bytes of the attributes as they say that they have.
    let descriptor = unsafe {
        libc::syscall(
            libc::SYS_perf_event_open,
            &raw const attributes,
            THIS_THREAD,
            ANY_CPU,
            NO_GROUP,
            CLOSE_ON_EXEC,
        )
    };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the kernel has just made the descriptor, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(descriptor as i32) })
}

impl Hardware {
    /// Fails on most virtual machines, and where `perf_event_paranoid` is above 2.
    pub fn instructions() -> io::Result<Self> {
        Self::open(TYPE_HARDWARE, &instruction_events(Path::new(EVENT_SOURCES)))
    }

    fn open(kind: u32, configs: &[u64]) -> io::Result<Self> {
        let events = configs.iter().map(|&config| open_event(kind, config));
        Ok(Self(events.collect::<io::Result<_>>()?))
    }

    /// Fails once another program has taken the counter.
    pub fn read(&self) -> io::Result<u64> {
        let mut total = 0;
        for mut event in &self.0 {
            let mut count = [0; 8];
            event.read_exact(&mut count)?;
            total += u64::from_ne_bytes(count);
        }
        Ok(total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events_of(pmus: &[(&str, &str, &str, &str)]) -> Vec<u64> {
        let sources = tempfile::tempdir().unwrap();
        for (name, number, file, cpus) in pmus {
            let pmu = sources.path().join(name);
            fs::create_dir(&pmu).unwrap();
            fs::write(pmu.join("type"), format!("{number}\n")).unwrap();
            fs::write(pmu.join(file), format!("{cpus}\n")).unwrap();
        }
        instruction_events(sources.path())
    }

    #[test]
    fn each_kind_of_core_has_an_event() {
        let core = ("cpu_core", "4", "cpus", "0-15");
        let uncore = ("uncore_imc", "14", "cpumask", "0");
        assert_eq!(
            events_of(&[core, ("cpu_atom", "10", "cpus", "16-23"), uncore]),
            [0x4_0000_0001, 0xA_0000_0001]
        );
        assert_eq!(
            events_of(&[core, ("cpu_atom", "10", "cpus", ""), uncore]),
            [1]
        );
        assert_eq!(events_of(&[("cpu", "4", "rdpmc", "1"), uncore]), [1]);
    }

    /// Few test machines count instructions, but the same call counts page faults.
    #[test]
    fn the_kernel_accepts_the_attributes_and_the_events_add_up() {
        const TYPE_SOFTWARE: u32 = 1;
        const PAGE_FAULTS: u64 = 2;
        let once = match Hardware::open(TYPE_SOFTWARE, &[PAGE_FAULTS]) {
            Ok(counter) => counter,
            Err(error) => {
                let is_forbidden = matches!(
                    error.raw_os_error(),
                    Some(libc::EACCES | libc::EPERM | libc::ENOSYS)
                );
                return assert!(is_forbidden, "{error}");
            }
        };
        let twice = Hardware::open(TYPE_SOFTWARE, &[PAGE_FAULTS; 2]).unwrap();
        std::hint::black_box(vec![1u8; 64 << 20]);
        let faults = once.read().unwrap();
        assert!(faults > 0 && twice.read().unwrap() > faults * 3 / 2);
    }
}
