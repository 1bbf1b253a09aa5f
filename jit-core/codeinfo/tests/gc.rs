//! The GC info writer against the reader, and both against blobs that the runtime is known to
//! accept.

use std::collections::BTreeSet;

use jit_codeinfo::Arch;
use jit_codeinfo::gc::{self, *};
use proptest::collection::{btree_set, vec};
use proptest::option;
use proptest::prelude::*;

fn slot(location: impl Strategy<Value = Location>) -> impl Strategy<Value = Slot> {
    (
        location,
        prop::bool::weighted(0.3),
        prop::bool::weighted(0.1),
    )
        .prop_map(|(location, interior, pinned)| Slot {
            location,
            interior,
            pinned,
        })
}

fn stack() -> impl Strategy<Value = Location> {
    let base = prop::sample::select(vec![StackBase::CallerSp, StackBase::Sp, StackBase::Frame]);
    (prop_oneof![-40..40, -100_000..100_000], base).prop_map(|(words, base)| Location::Stack {
        offset: words * 8,
        base,
    })
}

prop_compose! {
    fn fat_header()(
        base_register in option::of(0u8..32), outgoing in 0u32..600, prolog in 1u32..200,
        context in option::of((0usize..3, -5000..5000)), cookie in option::of((-5000..5000, 0u32..50)),
        reverse in option::of(-5000..5000), preserved in option::of(0u32..500), varargs in any::<bool>(), special in any::<bool>(),
    ) -> Header {
        let kinds = [ContextKind::MethodTable, ContextKind::MethodDesc, ContextKind::This];
        Header {
            prolog_size: if context.is_some() || cookie.is_some() { prolog * 4 } else { 0 },
            base_register,
            outgoing_area: outgoing * 8,
            generics_context: context.map(|(kind, words)| GenericsContext { kind: kinds[kind], offset: words * 8 }),
            stack_cookie: cookie.map(|(words, epilog)| StackCookie { offset: words * 8, epilog_size: epilog * 4 }),
            reverse_pinvoke_frame: reverse.map(|words| words * 8),
            edit_and_continue: preserved.map(|size| (size, 0)),
            varargs,
            leaf_only_or_tail_calls: special,
            ..Header::default()
        }
    }
}

prop_compose! {
    fn method()(units in 2u32..700, most in prop::sample::select(vec![1usize, 6, 120]))(
        arch in prop::sample::select(vec![Arch::X64, Arch::Arm64]),
        header in option::of(fat_header()), framed in any::<bool>(), fully in any::<bool>(), units in Just(units),
        tracked in btree_set(slot(prop_oneof![(0u8..31).prop_map(Location::Register), stack()]), 0..=most)
            .prop_map(Vec::from_iter).prop_shuffle(),
        untracked in btree_set(slot(stack()), 0..=most),
        edges in vec(0..=units, 0..12), points in vec(0..units, 0..40), flips in vec(vec(0..=units, 0..8), most),
    ) -> (Arch, GcInfo) {
        let unit = if arch == Arch::X64 { 1 } else { 4 };
        let slim = Header { base_register: framed.then(|| arch.frame_pointer()), ..Header::default() };
        let header = Header { code_length: units * unit, ..header.unwrap_or(slim) };
        let mut info = GcInfo { header, tracked, untracked: Vec::from_iter(untracked), ..GcInfo::default() };
        let ranges = |mut ends: Vec<u32>| {
            ends.sort();
            ends.chunks_exact(2).map(|pair| pair[0] * unit..pair[1] * unit).collect::<Vec<_>>()
        };
        let lifetimes: Vec<Lifetime> = (0..info.tracked.len() as u32).zip(flips)
            .flat_map(|(slot, ends)| ranges(ends).into_iter().map(move |range| Lifetime { slot, range }))
            .collect();
        if fully {
            info.interruptible = ranges(edges).into_iter().filter(|range| !range.is_empty()).collect();
            info.lifetimes = lifetimes;
        } else {
            for offset in BTreeSet::from_iter(points).into_iter().map(|point| point * unit) {
                info.push_safepoint(offset, lifetimes.iter().filter(|l| l.range.contains(&offset)).map(|l| l.slot));
            }
        }
        (arch, info)
    }
}

proptest! {
    #[test]
    fn the_reader_sees_what_was_written((arch, info) in method()) {
        let read = gc::decode(&gc::encode(&info, arch), arch, Format::V4).unwrap();
        prop_assert_eq!(&read.header, &info.header);
        prop_assert_eq!(BTreeSet::from_iter(&read.untracked), BTreeSet::from_iter(&info.untracked));
        for offset in 0..info.header.code_length {
            prop_assert_eq!(read.live_at(offset), info.live_at(offset), "at {}", offset);
        }
    }

    #[test]
    fn damage_never_panics((arch, info) in method(), place: prop::sample::Index, mask in 1u8.., old: bool) {
        let mut blob = gc::encode(&info, arch);
        *place.get_mut(&mut blob) ^= mask;
        if let Ok(read) = gc::decode(&blob, arch, if old { Format::V3 } else { Format::V4 }) {
            prop_assert!(!read.lines(arch).is_empty());
        }
    }
}

#[test]
fn a_leaf_is_two_bytes() {
    let info = GcInfo {
        header: Header {
            code_length: 8,
            ..Header::default()
        },
        ..GcInfo::default()
    };
    assert_eq!(gc::encode(&info, Arch::X64), [0x20, 0x00]);
}

#[test]
fn text_names_slots_in_code_order() {
    let rbx = Slot {
        location: Location::Register(3),
        interior: false,
        pinned: false,
    };
    let local = Slot {
        location: Location::Stack {
            offset: -16,
            base: StackBase::Frame,
        },
        interior: true,
        pinned: true,
    };
    let header = Header {
        code_length: 32,
        base_register: Some(5),
        ..Header::default()
    };
    let mut info = GcInfo {
        header,
        tracked: vec![rbx],
        untracked: vec![local],
        ..GcInfo::default()
    };
    info.push_safepoint(9, [0]);
    assert_eq!(
        info.lines(Arch::X64),
        [
            "code length 0x20",
            "base register rbp",
            "untracked [rbp-0x10](byref)(pinned)",
            "0x0009 safepoint rbx"
        ]
    );
}
