//! Listings, and the causes that are read from them.

use jit_ee::output::{Compiled, InlineDecision, OutputKind, RelocTarget, Unwind};
use jit_ee::{EhClause, FuncKind, InlineResult, MethodHandle, OffsetMapping, Target, Version};
use proptest::prelude::*;
use spmi_diffs::gates::Gates;
use spmi_diffs::{Summary, annotated};

use crate::fixtures::*;

/// The cause, and the changed lines with single spaces.
fn explain(base: Compiled, diff: Compiled) -> (String, Vec<String>) {
    let difference = row("A:B()", ok(base), ok(diff))
        .row
        .difference
        .expect("a difference");
    let text = difference.patch.text();
    let changed = text.lines().filter(|line| !line.starts_with(' '));
    (
        difference.cause.describe(),
        changed
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect(),
    )
}

fn listing(compiled: &Compiled, version: Version) -> String {
    let tables = [OutputKind::Unwind, OutputKind::Gc, OutputKind::Debug];
    let stretches = annotated::stretches(compiled, version, &Default::default(), &tables);
    annotated::lines(&stretches, 0).join("\n")
}

fn code_of(compiled: &Compiled) -> Vec<String> {
    let text = listing(compiled, Version::Net10);
    let lines = text
        .lines()
        .take_while(|line| !line.starts_with(';'))
        .filter(|line| !line.is_empty());
    lines
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn each_kind_of_edit_has_its_cause() {
    let cases = [
        // mov eax, edi; add eax, 1 -> with ecx, and with r8d
        ("89f8 83c001 c3", "89f9 83c101 c3", "only registers renamed"),
        (
            "89f8 83c001 c3",
            "4189f8 4183c001 c3",
            "only registers renamed",
        ),
        ("83c001 c3", "83c002 c3", "other operands in add reg, N"),
        ("ffc0 f7d9 c3", "f7d9 ffc0 c3", "instructions reordered"),
        ("ffc0 c3", "ffc0 0f1f00 c3", "only alignment padding"),
        // The two encodings of mov eax, edi
        ("89f8 c3", "8bc7 c3", "only encoding or placement"),
        ("8b45f8 c3", "89d8 c3", "-mov reg, [rbp]; +mov reg, reg"),
    ];
    for (base, diff, expected) in cases {
        let (cause, changed) = explain(x64(base), x64(diff));
        assert_eq!(cause, expected);
        assert!(!changed.is_empty(), "{expected} shows no changed line");
    }
}

#[test]
fn a_new_label_changes_no_other_line() {
    // test edi, edi; je out; inc eax; out: ret. The diff starts with another branch, over a neg.
    let (_, changed) = explain(x64("85ff 7402 ffc0 c3"), x64("7802 f7df 85ff 7402 ffc0 c3"));
    assert_eq!(changed, ["+ js short L01", "+ neg edi", "+L01:"]);
}

#[test]
fn a_jump_to_another_label_is_a_change() {
    let (_, changed) = explain(x64("7404 7804 ffc0 f7d8 c3"), x64("7406 7802 ffc0 f7d8 c3"));
    assert_eq!(
        changed,
        [
            "- je short L01",
            "+ je short L02",
            "- js short L02",
            "+ js short L01"
        ]
    );
}

#[test]
fn calls_and_handles_are_named() {
    let (cause, changed) = explain(calling(0x10_0000, "A:Old"), calling(0x20_0000, "A:New"));
    assert_eq!(cause, "other operands in call [name]");
    assert_eq!(
        changed,
        ["- call qword ptr [A:Old]", "+ call qword ptr [A:New]"]
    );
    assert_eq!(
        code_of(&named(
            x64("48bf 0000100000 7f0000"),
            0x7f00_0010_0000,
            "System.String"
        )),
        ["mov rdi, System.String"]
    );
}

#[test]
fn two_addresses_with_one_name_are_told_apart() {
    let (_, changed) = explain(
        calling(0x10_0000, "A:Overloaded"),
        calling(0x20_0000, "A:Overloaded"),
    );
    assert!(
        changed[0].contains("A:Overloaded at 0x100000")
            && changed[1].contains("A:Overloaded at 0x200000"),
        "{changed:?}"
    );
}

#[test]
fn a_change_in_a_table_alone_is_decoded() {
    let with = |edit: &dyn Fn(&mut Compiled)| {
        let mut compiled = relocated(x64("53 f20f1005 00000000 5b c3"), 5, RelocTarget::Data(0));
        let outputs = &mut compiled.outputs;
        outputs.data = 1.5f64.to_le_bytes().into();
        outputs.unwind = vec![Unwind {
            kind: FuncKind::ROOT,
            start: 0,
            end: 11,
            bytes: vec![1, 1, 1, 0, 1, 0x30],
        }];
        outputs.eh = vec![EhClause {
            flags: 2,
            try_offset: 1,
            try_length: 9,
            handler_offset: 9,
            handler_length: 11,
            ..EhClause::default()
        }];
        outputs.gc = vec![0x2c, 0];
        outputs.boundaries = vec![OffsetMapping {
            native_offset: 1,
            il_offset: 0,
            source: 2,
        }];
        edit(&mut compiled);
        compiled
    };
    let check = |edit: &dyn Fn(&mut Compiled), expected: &str, before: &str, after: &str| {
        let (cause, changed) = explain(with(&|_| ()), with(edit));
        assert_eq!(cause, expected);
        assert!(
            changed.len() == 2 && changed[0].contains(before) && changed[1].contains(after),
            "{changed:?}"
        );
    };
    check(
        &|c| c.outputs.data = 2.25f64.to_le_bytes().into(),
        "only read-only data",
        "; 1.5",
        "; 2.25",
    );
    check(
        &|c| c.outputs.unwind[0].bytes[5] = 0x50,
        "only unwind info",
        "rbx",
        "rbp",
    );
    check(
        &|c| c.outputs.eh[0].flags = 4,
        "only exception clauses",
        "finally",
        "fault",
    );
    check(
        &|c| c.outputs.gc[0] = 0x30,
        "only GC info",
        "length 0xb",
        "length 0xc",
    );
    check(
        &|c| c.outputs.boundaries[0].il_offset = 5,
        "only debug info",
        "IL 0x0000",
        "IL 0x0005",
    );
}

#[test]
fn a_jump_table_is_shown_with_labels() {
    // lea rcx, [RWD00]; mov ecx, [rcx+4*rdi]; lea rdx, [start]; add rcx, rdx; jmp rcx; inc eax; ret
    let mut switch = relocated(
        x64("488d0d00000000 8b0cb9 488d15efffffff 4801d1 ffe1 ffc0 c3"),
        3,
        RelocTarget::Data(0),
    );
    switch.outputs.data = [24u32, 22]
        .iter()
        .flat_map(|target| target.to_le_bytes())
        .collect();
    assert!(
        code_of(&switch).ends_with(&["RWD00 dd L03 - L01", "dd L02 - L01"].map(String::from)),
        "{:?}",
        code_of(&switch)
    );
}

#[test]
fn arm64_has_labels_and_names() {
    let code = arm64(&[
        0xb4000080,
        0xd2800001 | 0x1234 << 5,
        0xf2a00001 | 0x56 << 5,
        0x94000000,
        0xd65f03c0,
        0xffffffff,
    ]);
    let code = named(
        named(
            relocated(code, 12, RelocTarget::External(0x1000)),
            0x1000,
            "A:Callee",
        ),
        0x56_1234,
        "A.Class",
    );
    let expected = [
        "cbz x0, L01",
        "movz x1, #:abs_g0:A.Class",
        "movk x1, #:abs_g1:A.Class",
        "bl A:Callee",
        "L01:",
        "ret",
        ".inst 0xffffffff",
    ];
    assert_eq!(code_of(&code), expected);
    // add x0, x1, x2 -> add x3, x1, x2
    assert_eq!(
        explain(arm64(&[0x8b020020]), arm64(&[0x8b020023])).0,
        "only registers renamed"
    );
}

#[test]
fn arm64_names_what_it_reaches_from_a_base_until_that_is_overwritten() {
    let code = arm64(&[
        0xd2800013 | 0x1000 << 5,
        0xf2a00013 | 0x56 << 5,
        0xf9400bf3,
        0xf9400670,
        0xd63f0200,
        0x91400660,
        0xd1002000,
        0xaa0003f3,
        0xf9400670,
    ]);
    let code = named(named(code, 0x56_1008, "A:Callee"), 0x56_1ff8, "A.Class");
    let expected = [
        "ldr x19, [sp, #0x10]",
        "ldr x16, [x19, #0x8] ; A:Callee",
        "blr x16",
        "add x0, x19, #0x1, lsl #12",
        "sub x0, x0, #0x8 ; A.Class",
        "mov x19, x0",
        "ldr x16, [x19, #0x8]",
    ];
    assert_eq!(code_of(&code)[2..], expected);
}

#[test]
fn a_changed_inline_is_the_cause() {
    let deciding = |compiled: Compiled, result, reason: &str| {
        let mut compiled = named(compiled, 0x40_0000, "A.Box`1[int]:Get");
        let inliner = MethodHandle(1);
        let inlinee = MethodHandle(0x40_0000);
        compiled.inlining.push(InlineDecision {
            inliner,
            inlinee,
            result,
            reason: reason.to_owned(),
        });
        ok(compiled)
    };
    let base = deciding(
        calling(0x10_0000, "A.Box`1[int]:Get"),
        InlineResult::FAIL,
        "too many il bytes",
    );
    let difference = row(
        "A:B()",
        base,
        deciding(x64("8b07 c3"), InlineResult::PASS, "small"),
    )
    .row
    .difference
    .unwrap();
    assert_eq!(difference.cause.describe(), "now inlines A.Box`1:Get");
    assert_eq!(
        difference.inlining[0].describe(),
        "now inlined: A.Box`1[int]:Get (base: too many il bytes)"
    );
}

#[test]
fn groups_fold_instantiations_and_put_renames_last() {
    let grown = |method: &str, bytes| row(method, sized(bytes), sized(bytes + 2));
    let renamed = |method: &str| row(method, ok(x64("ffc0 c3")), ok(x64("ffc1 c3")));
    let report = report([
        grown("L`1[int]:Add(int)", 9),
        grown("L`1[long]:Add(long)", 5),
        renamed("A:X()"),
        renamed("A:Y()"),
        renamed("A:Z()"),
    ]);
    let summary = Summary::new(&report, &Gates::default());
    let groups: Vec<_> = summary
        .causes
        .iter()
        .map(|g| (g.cause.describe(), g.methods, g.contexts, g.byte_change))
        .collect();
    assert_eq!(
        groups,
        [
            ("+inc reg".to_owned(), 1, 2, 4),
            ("only registers renamed".to_owned(), 3, 3, 0)
        ]
    );
    assert_eq!(
        summary.causes[0].smallest.subject.method,
        "L`1[long]:Add(long)"
    );
}

/// What a broken JIT might hand over.
fn garbage(target: Target) -> impl Strategy<Value = Compiled> {
    let bytes = |most| {
        prop::collection::vec(
            prop_oneof![any::<u8>(), Just(0x74), Just(0xeb), 0..8u8, 0xe0..=0xffu8],
            0..most,
        )
    };
    let place = prop_oneof![
        (0..99u32).prop_map(RelocTarget::Code),
        (0..40u32).prop_map(RelocTarget::Data)
    ];
    let mappings = prop::collection::vec((0..99u32, 0..9u32), 0..9);
    (
        bytes(99),
        bytes(30),
        bytes(12),
        bytes(12),
        0..99u32,
        place,
        mappings,
    )
        .prop_map(move |(code, data, gc, unwind, at, place, mappings)| {
            let mut compiled = relocated(Compiled::default(), at, place);
            let outputs = &mut compiled.outputs;
            (outputs.target, outputs.code, outputs.data, outputs.gc) = (target, code, data, gc);
            outputs.unwind.push(Unwind {
                kind: FuncKind::HANDLER,
                start: at,
                end: 7,
                bytes: unwind,
            });
            outputs
                .boundaries
                .extend(
                    mappings
                        .into_iter()
                        .map(|(native_offset, il_offset)| OffsetMapping {
                            native_offset,
                            il_offset,
                            source: 0,
                        }),
                );
            compiled
        })
}

proptest! {
    #[test]
    fn any_two_results_that_differ_show_a_changed_line(
        (base, diff) in prop_oneof![Just(Target::X64), Just(Target::Arm64)].prop_flat_map(|t| (garbage(t), garbage(t)))
    ) {
        prop_assume!(base.outputs != diff.outputs);
        prop_assert!(!explain(base, diff).1.is_empty());
    }

    #[test]
    fn any_flipped_bit_shows(base in garbage(Target::X64), table in 0..4usize, at in any::<prop::sample::Index>(), bit in 0..8) {
        let mut diff = base.clone();
        let outputs = &mut diff.outputs;
        let bytes = [&mut outputs.code, &mut outputs.data, &mut outputs.gc, &mut outputs.unwind[0].bytes].into_iter().nth(table).unwrap();
        prop_assume!(!bytes.is_empty());
        *at.get_mut(bytes.as_mut_slice()) ^= 1u8 << bit;
        prop_assert!(!explain(base, diff).1.is_empty());
    }
}
