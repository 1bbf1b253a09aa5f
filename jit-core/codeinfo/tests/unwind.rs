//! The unwind writers against the readers, and against records spelled out from the format's
//! documentation.

use jit_codeinfo::Arch;
use jit_codeinfo::unwind::{self, arm64, x64};
use proptest::collection::vec;
use proptest::prelude::*;

fn x64_op() -> impl Strategy<Value = x64::Op> {
    let count = || prop_oneof![1u32..20, 1u32..200_000];
    prop_oneof![
        (0u8..16).prop_map(x64::Op::Push),
        count().prop_map(|words| x64::Op::Allocate(words * 8)),
        (0u8..16, count()).prop_map(|(register, words)| x64::Op::Save {
            register,
            offset: words * 8
        }),
        (0u8..16, count()).prop_map(|(register, units)| x64::Op::SaveVector {
            register,
            offset: units * 16
        }),
    ]
}

fn arm64_op() -> impl Strategy<Value = arm64::Op> {
    let register = prop_oneof![(19u8..30, Just(false)), (8u8..15, Just(true))];
    prop_oneof![
        prop_oneof![1u32..40, 1u32..3000, 1u32..1 << 24]
            .prop_map(|units| arm64::Op::Allocate(units * 16)),
        (register, any::<bool>(), -32..64).prop_map(|((register, float), pair, words)| {
            arm64::Op::Save {
                register,
                float,
                pair,
                offset: words * 8,
            }
        }),
        (0u8..5, 0..64).prop_map(|(index, words)| arm64::Op::SaveWithLink {
            register: 19 + 2 * index,
            offset: words * 8
        }),
        (0u32..256).prop_map(|words| arm64::Op::SetFrame(words * 8)),
        prop::sample::select(vec![
            arm64::Op::Nop,
            arm64::Op::SaveNext,
            arm64::Op::SignReturn,
            arm64::Op::Inherited
        ]),
    ]
}

proptest! {
    #[test]
    fn x64_round_trips(prolog_size: u8, mut ops in vec((any::<u8>(), x64_op()), 0..20), frame in 0u32..40) {
        ops.push((prolog_size, x64::Op::SetFrame { register: 5, offset: frame * 16 }));
        let record = x64::Unwind { prolog_size, ops };
        prop_assert_eq!(x64::Unwind::decode(&record.encode()), Ok(record));
    }

    #[test]
    fn arm64_round_trips(prolog in vec(arm64_op(), 0..12), epilogs in vec((0u32..9999, vec(arm64_op(), 0..4)), 0..40)) {
        let epilogs = epilogs.into_iter().map(|(at, ops)| arm64::Epilog { offset: Some(at * 4), ops }).collect();
        let record = arm64::Unwind { length: 40_000, prolog, epilogs };
        prop_assert_eq!(arm64::Unwind::decode(&record.encode()), Ok(record));
    }

    #[test]
    fn a_cut_record_is_an_error(ops in vec((any::<u8>(), x64_op()), 0..20), cut: prop::sample::Index) {
        let blob = x64::Unwind { prolog_size: 9, ops }.encode();
        prop_assert!(unwind::lines(&blob[..cut.index(blob.len())], Arch::X64).is_err());
    }
}

#[test]
fn x64_push_and_allocate() {
    let record = x64::Unwind {
        prolog_size: 5,
        ops: vec![(1, x64::Op::Push(5)), (5, x64::Op::Allocate(32))],
    };
    assert_eq!(record.encode(), [1, 5, 2, 0, 5, 0x32, 1, 0x50]);
    assert_eq!(
        record.lines(),
        ["prolog size 0x5", "0x01 push rbp", "0x05 sub rsp, 0x20"]
    );
}

#[test]
fn arm64_epilog_shares_the_prologs_codes() {
    let save = arm64::Op::Save {
        register: 29,
        float: false,
        pair: true,
        offset: -16,
    };
    let epilogs = vec![arm64::Epilog {
        offset: Some(16),
        ops: vec![save],
    }];
    let record = arm64::Unwind {
        length: 24,
        prolog: vec![save, arm64::Op::SetFrame(0)],
        epilogs,
    };
    assert_eq!(
        record.encode(),
        [6, 0, 0x40, 0x08, 4, 0, 0x40, 0, 0xE1, 0x81, 0xE4, 0xE4]
    );
}
