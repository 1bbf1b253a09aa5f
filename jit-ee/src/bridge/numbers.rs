//! Converting between an interface's numbers and spmi's, by the names of the items.

use crate::description::Description;
use crate::model::{Enumeration, Numbering};
use std::collections::BTreeSet;

/// `CORINFO_TYPE_MASK`
const TYPE_MASK: u64 = 0x3F;
const ENUM_MASK: u64 = u32::MAX as u64;

/// A permutation of values or of bits, so that every number comes back as it was, named or not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Renumbering {
    /// Theirs and ours, where they differ.
    moves: Vec<[u64; 2]>,
    /// The bits that hold a value. `None` if the moves are those of single bits.
    value_mask: Option<u64>,
}

const THEIRS: usize = 0;
const OURS: usize = 1;

impl Renumbering {
    /// `None` if the numbers are the same, or the interface lacks the enumeration.
    pub(crate) fn of(ours: Enumeration, description: &Description) -> Option<Renumbering> {
        let numbering = ours.numbering();
        let (value_mask, limit) = match numbering {
            Numbering::Values => (Some(ENUM_MASK), u64::from(u8::MAX)),
            Numbering::ValuesWithModifiers => (Some(TYPE_MASK), TYPE_MASK),
            Numbering::Masks | Numbering::BitNumbers => (None, 8 * u64::from(ours.bytes())),
        };
        let position = |number: i64| {
            let number = number as u64 & ENUM_MASK;
            match numbering {
                Numbering::Values | Numbering::ValuesWithModifiers => Some(number),
                Numbering::BitNumbers => (number < limit).then_some(number),
                Numbering::Masks => Some(number.trailing_zeros().into())
                    .filter(|&bit| number.is_power_of_two() && bit < limit),
            }
        };
        let their_items = description.enums.get(ours.name())?;
        let our_items = ours.items();
        let positions = |items: &[(String, i64)]| -> BTreeSet<u64> {
            items.iter().filter_map(|item| position(item.1)).collect()
        };
        let matched = our_items.iter().filter_map(|(names, number)| {
            let mut names = names.split('|');
            let theirs = names.find_map(|name| description.enumerator(ours.name(), name))?;
            Some([position(theirs)?, position(*number)?])
        });
        let named = [positions(their_items), positions(&our_items)];
        let moves = permutation(matched, &named, limit);
        (!moves.is_empty()).then_some(Renumbering { moves, value_mask })
    }

    /// Exchanges two values.
    pub(crate) fn swap(theirs: u64, ours: u64) -> Renumbering {
        Renumbering {
            moves: vec![[theirs, ours], [ours, theirs]],
            value_mask: Some(ENUM_MASK),
        }
    }

    pub(crate) fn to_ours(&self, number: u64) -> u64 {
        self.apply(number, THEIRS, OURS)
    }

    pub(crate) fn to_theirs(&self, number: u64) -> u64 {
        self.apply(number, OURS, THEIRS)
    }

    fn apply(&self, number: u64, from: usize, to: usize) -> u64 {
        if let Some(mask) = self.value_mask {
            let moved = self.moves.iter().find(|it| it[from] == number & mask);
            return moved.map_or(number, |it| number & !mask | it[to]);
        }
        let mut result = number;
        for bits in &self.moves {
            result &= !(1 << bits[to]);
            result |= (number >> bits[from] & 1) << bits[to];
        }
        result
    }
}

/// Extends the pairs of items that have the same name to a permutation.
fn permutation(
    matched: impl Iterator<Item = [u64; 2]>,
    named: &[BTreeSet<u64>; 2],
    limit: u64,
) -> Vec<[u64; 2]> {
    let has = |pairs: &[[u64; 2]], side: usize, number: u64| {
        pairs.iter().any(|pair| pair[side] == number)
    };
    let mut pairs = Vec::new();
    for pair in matched {
        if !has(&pairs, THEIRS, pair[THEIRS]) && !has(&pairs, OURS, pair[OURS]) {
            pairs.push(pair);
        }
    }
    // An item that spmi does not know must not be taken for one that it does.
    let mut unnamed = (0..limit).filter(|it| named.iter().all(|side| !side.contains(it)));
    for &number in named[THEIRS].intersection(&named[OURS]) {
        if !has(&pairs, THEIRS, number) {
            pairs.extend(unnamed.next().map(|free| [number, free]));
        }
    }
    // A number that is now the image of another goes where one was left free.
    let only_on = |side: usize| -> Vec<u64> {
        let numbers = pairs.iter().map(|pair| pair[side]);
        numbers.filter(|&it| !has(&pairs, 1 - side, it)).collect()
    };
    let displaced = only_on(OURS).into_iter().zip(only_on(THEIRS));
    pairs.extend(displaced.map(<[u64; 2]>::from));
    pairs.retain(|pair| pair[THEIRS] != pair[OURS]);
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::constants::{CorInfoType, jit_flag};

    fn renumbering(ours: &str, items: &[(&str, i64)]) -> Renumbering {
        let ours = Enumeration::named(ours).unwrap();
        let items = items.iter().map(|&(name, it)| (name.into(), it)).collect();
        let description = Description {
            enums: [(ours.name().into(), items)].into(),
            ..Description::default()
        };
        Renumbering::of(ours, &description).unwrap()
    }

    #[test]
    fn values_follow_their_names_and_all_come_back() {
        let items = [
            ("CORINFO_TYPE_PTR", 16),
            ("CORINFO_TYPE_CLASS", 19),
            ("CORINFO_TYPE_HALF", 20),
        ];
        let types = renumbering("CorInfoTypeWithMod", &items);
        let pinned = 0x40;
        assert_eq!(types.to_ours(16), CorInfoType::PTR.0.into());
        assert_eq!(types.to_ours(19 | pinned), 20 | pinned);
        assert!(types.to_ours(20) > CorInfoType::VAR.0.into());
        assert!((0..256).all(|it| types.to_theirs(types.to_ours(it)) == it));
    }

    #[test]
    fn a_bit_that_was_given_another_meaning_is_not_the_old_flag() {
        let items = [("CORJIT_FLAG_ASYNC", 14), ("CORJIT_FLAG_DISPATCH", 31)];
        let flags = renumbering("jit_flag", &items);
        assert_eq!(flags.to_ours(1 << 14), jit_flag::ASYNC);
        assert_eq!(flags.to_ours(1 << 31) & jit_flag::ASYNC, 0);
        assert!((0..64).all(|bit| flags.to_theirs(flags.to_ours(3 << bit)) == 3 << bit));
    }
}
