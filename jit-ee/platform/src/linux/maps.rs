//! Which file lies at an address of this process.

use super::image::Image;
use crate::mapped::Mapped;
use std::ops::Range;

/// The kernel shows these as deleted files. The runtime puts an assembly from memory in the first.
const SHARED_MEMORY: &str = "zero";
const CODE_MEMORY: &str = "memfd:doublemapper";

/// It remembers what it has seen, and looks again when an address is new to it.
#[derive(Default)]
pub struct Maps(Vec<(Range<u64>, Mapped)>);

impl Maps {
    pub fn at(&mut self, address: u64) -> Mapped {
        if self.known(address).is_none() {
            self.read();
        }
        self.known(address).cloned().unwrap_or(Mapped::Anonymous)
    }

    fn known(&self, address: u64) -> Option<&Mapped> {
        let next = self.0.partition_point(|(range, _)| range.end <= address);
        let (range, mapped) = self.0.get(next)?;
        range.contains(&address).then_some(mapped)
    }

    fn read(&mut self) {
        let text = std::fs::read("/proc/self/maps").unwrap_or_default();
        let text = String::from_utf8_lossy(&text);
        let lines: Vec<_> = text.lines().filter_map(mapping).collect();
        // What else of the executable's file is mapped is what a single-file app carries.
        let image = Image::of_executable().readable;
        let is_in_image = |range: &Range<u64>| {
            let overlaps =
                |it: &Range<usize>| range.start < it.end as u64 && (it.start as u64) < range.end;
            image.iter().any(overlaps)
        };
        let executable = lines.iter().find(|(range, _)| is_in_image(range));
        let executable = executable.map(|&(_, path)| path);
        let describe = |(range, path): &(Range<u64>, &str)| {
            let is_carried = Some(*path) == executable && !is_in_image(range);
            let mapped = match *path {
                "" | SHARED_MEMORY | CODE_MEMORY => Mapped::Anonymous,
                path if is_carried || path.ends_with(".dll") => Mapped::Assembly(path.into()),
                path => Mapped::Native(path.into()),
            };
            (range.clone(), mapped)
        };
        self.0 = lines.iter().map(describe).collect();
    }
}

/// A line has the range, four more fields, and the path.
fn mapping(line: &str) -> Option<(Range<u64>, &str)> {
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
    let path = fields.nth(4).unwrap_or_default().trim_start();
    let name_if_deleted = path
        .strip_suffix(" (deleted)")
        .and_then(|it| it.rsplit('/').next());
    Some((range, name_if_deleted.unwrap_or(path)))
}
