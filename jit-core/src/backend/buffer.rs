//! Code with labels, and branch relaxation.
//!
//! Every reference to a label is first given its shortest form. Those that do not reach grow, until
//! all do. Offsets taken while emitting are *raw*: they assume the short forms, and
//! [`Placed::offset`] gives the final ones.

/// An instruction that refers to a label. Distances count from its first byte.
pub trait Fixup: Copy {
    fn size(self, long: bool) -> u32;
    fn short_form_reaches(self, distance: i64) -> bool;
    fn write(self, out: &mut Vec<u8>, distance: i64, long: bool);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// Room for the labels that are made on the way.
const SPARE_LABELS: usize = 4;

pub struct Buffer<F> {
    pub bytes: Vec<u8>,
    /// The raw offset, and how many fixups lie before it.
    labels: Vec<Option<(u32, u32)>>,
    fixups: Vec<(u32, Label, F)>,
    sealed: usize,
}

/// Maps raw offsets to final ones.
pub struct Placed {
    /// For each fixup that grew: its raw offset, and the growth up to and including it.
    growth: Vec<(u32, u32)>,
}

impl Placed {
    #[inline]
    pub fn offset(&self, raw: u32) -> u32 {
        if self.growth.is_empty() {
            return raw;
        }
        let before = self.growth.partition_point(|&(at, _)| at < raw);
        raw + before.checked_sub(1).map_or(0, |last| self.growth[last].1)
    }
}

impl<F: Fixup> Buffer<F> {
    /// The first `labels` labels exist from the start.
    pub fn new(labels: usize, capacity: usize) -> Self {
        let mut all_labels = Vec::with_capacity(labels + SPARE_LABELS);
        all_labels.resize(labels, None);
        Buffer {
            bytes: Vec::with_capacity(capacity),
            labels: all_labels,
            fixups: Vec::with_capacity(labels - 1),
            sealed: 0,
        }
    }

    pub fn here(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    /// Keeps later instructions from being merged with earlier ones, because something refers to
    /// this offset.
    pub fn seal(&mut self) {
        self.sealed = self.bytes.len();
    }

    /// The code that may still be rewritten.
    pub fn unsealed(&self) -> &[u8] {
        &self.bytes[self.sealed..]
    }

    pub fn bind(&mut self, label: Label) {
        self.seal();
        self.labels[label.0 as usize] = Some((self.here(), self.fixups.len() as u32));
    }

    pub fn raw_offset(&self, label: Label) -> u32 {
        self.labels[label.0 as usize].expect("a bound label").0
    }

    pub fn refer(&mut self, fixup: F, label: Label) {
        self.fixups.push((self.here(), label, fixup));
        self.bytes
            .resize(self.bytes.len() + fixup.size(false) as usize, 0);
    }

    pub fn finish(&self) -> (Vec<u8>, Placed) {
        if self.fixups.is_empty() {
            return (self.bytes.clone(), Placed { growth: Vec::new() });
        }
        let mut long = vec![false; self.fixups.len()];
        // How much the fixups before each one have grown.
        let mut grown = vec![0; self.fixups.len() + 1];
        let distance = |index: usize, grown: &[u32]| {
            let (at, label, _) = self.fixups[index];
            let (target, before) = self.labels[label.0 as usize].expect("a bound label");
            i64::from(target + grown[before as usize]) - i64::from(at + grown[index])
        };
        loop {
            let mut changed = false;
            for (index, &(_, _, fixup)) in self.fixups.iter().enumerate() {
                if !long[index] && !fixup.short_form_reaches(distance(index, &grown)) {
                    long[index] = true;
                    changed = true;
                }
            }
            if !changed {
                break;
            }
            for (index, &(_, _, fixup)) in self.fixups.iter().enumerate() {
                grown[index + 1] = grown[index] + fixup.size(long[index]) - fixup.size(false);
            }
        }
        let mut code = Vec::with_capacity(self.bytes.len() + grown[self.fixups.len()] as usize);
        let mut copied = 0;
        let mut growth = Vec::new();
        for (index, &(at, _, fixup)) in self.fixups.iter().enumerate() {
            code.extend_from_slice(&self.bytes[copied..at as usize]);
            fixup.write(&mut code, distance(index, &grown), long[index]);
            copied = (at + fixup.size(false)) as usize;
            if long[index] {
                growth.push((at, grown[index + 1]));
            }
        }
        code.extend_from_slice(&self.bytes[copied..]);
        (code, Placed { growth })
    }
}
