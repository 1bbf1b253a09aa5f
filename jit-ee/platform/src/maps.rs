//! Which file lies at an address of this process.

use std::ops::Range;

#[derive(Default)]
pub struct Maps(Vec<(Range<u64>, String)>);

impl Maps {
    pub fn read() -> Maps {
        let text = std::fs::read("/proc/self/maps").unwrap_or_default();
        Maps(
            String::from_utf8_lossy(&text)
                .lines()
                .filter_map(mapping)
                .collect(),
        )
    }

    /// The path, which is empty for memory with no file; `None` if nothing is mapped there.
    pub fn path_at(&self, address: u64) -> Option<&str> {
        let next = self.0.partition_point(|(range, _)| range.end <= address);
        let (range, path) = self.0.get(next)?;
        range.contains(&address).then_some(path)
    }
}

/// A line has the range, four more fields, and the path.
fn mapping(line: &str) -> Option<(Range<u64>, String)> {
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
    Some((
        range,
        fields.nth(4).unwrap_or_default().trim_start().to_owned(),
    ))
}
