//! The three identities of a context. None depends on an address or on a position in a file.

use crate::{Context, Process};
use jit_ee::record::{Kind, Reader, Token};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Matches a method across builds of a program and across versions of .NET.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MethodKey {
    pub assembly: String,
    /// The class and the method, with their instantiations.
    pub name: String,
    pub signature: String,
}

fn digest(parts: &[&[u8]]) -> u64 {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher
            .update(&(part.len() as u64).to_le_bytes())
            .update(part);
    }
    u64::from_le_bytes(
        *hasher
            .finalize()
            .as_bytes()
            .first_chunk()
            .expect("a hash has 32 bytes"),
    )
}

impl Context {
    pub fn method_key(&self) -> MethodKey {
        let (name, signature) = self
            .signature
            .split_at(self.signature.rfind('(').unwrap_or(0));
        let name = if name.is_empty() {
            self.header.method.split('(').next().unwrap_or_default()
        } else {
            name
        };
        MethodKey {
            assembly: self.header.assembly.clone(),
            name: name.to_owned(),
            signature: signature.to_owned(),
        }
    }

    /// The id without a suffix: the method key, the tier, the OSR entry and the IL.
    pub(crate) fn base_id(&self) -> String {
        let key = self.method_key();
        let root = self.record.root();
        let entry = root.osr_entry.unwrap_or(u32::MAX).to_le_bytes();
        let texts = [&key.assembly, &key.name, &key.signature, &self.header.tier]
            .map(|text| text.as_bytes());
        format!(
            "{:012x}",
            digest(&[texts[0], texts[1], texts[2], texts[3], &entry, &root.il]) >> 16
        )
    }

    /// A hash of every question and answer, with handles numbered in order of appearance. Two
    /// contexts that agree on it compile alike, but for the addresses in their code.
    pub(crate) fn content_hash(&self, process: &Process) -> u64 {
        let mut numbers =
            FxHashMap::with_capacity_and_hasher(self.record.0.len() / 32, Default::default());
        let mut text = self.record.0.clone();
        for mut reader in self
            .record
            .entries()
            .flat_map(|entry| [entry.arguments(), Reader::new(entry.answer)])
        {
            while let (before, Some(token)) = (reader.rest(), reader.next()) {
                let Token::Handle(kind, handle) = token else {
                    continue;
                };
                // The low bit of a context says whether it is a class.
                let flag = if kind == Kind::Context { handle & 1 } else { 0 };
                let next = numbers.len() as u32;
                let number = *numbers.entry(handle - flag).or_insert(next);
                let start = before.as_ptr().addr() - self.record.0.as_ptr().addr();
                let encoded = &mut text[start..][..before.len() - reader.rest().len()];
                let [a, b, c, d] = number.to_le_bytes();
                encoded[..7].copy_from_slice(&[0xD0 + flag as u8, a, b, c, d, 0, 0]);
                encoded[7..].iter_mut().for_each(|byte| *byte = 0);
            }
        }
        // Whether an address was near shows only in the size of the code.
        xxh3_64_with_seed(
            &text,
            xxh3_64(&crate::encoding::encode(&(
                &process.options,
                self.header.live_bytes,
            ))),
        )
    }
}
