//! The readers on RyuJIT's own tables, from the bundled collection. The writers are tested against
//! these readers, so this is what makes them independent judges.

use std::collections::BTreeSet;
use std::path::Path;

use iced_x86::{Decoder, FlowControl, Instruction, Mnemonic};
use jit_codeinfo::Arch;
use jit_codeinfo::gc::{self, Format};
use jit_codeinfo::unwind::x64::{Op, Unwind};
use jit_ee::output::Outputs;
use spmi_store::Collection;

fn methods() -> Vec<(String, Outputs)> {
    let collection =
        Collection::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../corpora/bundled.spmi"))
            .unwrap();
    let pages = collection
        .pages()
        .map(|number| collection.page(number).unwrap());
    let contexts =
        pages.flat_map(|page| (0..page.headers.len()).map(move |slot| page.context(slot)));
    contexts
        .map(|context| (context.header.method, context.live.outputs()))
        .collect()
}

fn instructions(code: &[u8]) -> Vec<Instruction> {
    Decoder::new(64, code, 0).into_iter().collect()
}

#[test]
fn gc_info_fits_the_code_and_survives_our_writer() {
    let mut safepoints = 0;
    let mut lifetimes = 0;
    for (name, outputs) in methods() {
        let info = gc::decode(&outputs.gc, Arch::X64, Format::V4)
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(
            info.header.code_length as usize,
            outputs.code.len(),
            "{name}"
        );
        let code = instructions(&outputs.code);
        let calls = code.iter().filter(|inst| {
            matches!(
                inst.flow_control(),
                FlowControl::Call | FlowControl::IndirectCall
            )
        });
        let returns: BTreeSet<u32> = calls.map(Instruction::next_ip32).collect();
        let starts: BTreeSet<u32> = code.iter().map(Instruction::ip32).collect();
        assert!(
            info.safepoints
                .iter()
                .all(|safepoint| returns.contains(&safepoint.offset)),
            "{name}"
        );
        assert!(
            info.lifetimes
                .iter()
                .all(|life| starts.contains(&life.range.start)),
            "{name}"
        );

        let again = gc::decode(&gc::encode(&info, Arch::X64), Arch::X64, Format::V4).unwrap();
        assert!(
            starts
                .iter()
                .all(|&offset| again.live_at(offset) == info.live_at(offset)),
            "{name}"
        );
        safepoints += info.safepoint_slots.len();
        lifetimes += info.lifetimes.len();
    }
    assert!(
        safepoints > 500 && lifetimes > 500,
        "{safepoints} roots at safepoints and {lifetimes} lifetimes"
    );
}

#[test]
fn unwind_codes_describe_the_prolog() {
    let mut pushes = 0;
    for (name, outputs) in methods() {
        for fragment in &outputs.unwind {
            let code = instructions(&outputs.code[fragment.start as usize..fragment.end as usize]);
            let record =
                Unwind::decode(&fragment.bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
            assert!(fragment.bytes.starts_with(&record.encode()), "{name}");
            // The codes at offset 0 are those of an OSR method's inherited frame.
            for (end, op) in record.ops.into_iter().filter(|&(end, _)| end > 0) {
                let inst = code
                    .iter()
                    .find(|inst| inst.next_ip() == u64::from(end))
                    .unwrap_or_else(|| panic!("{name}"));
                if let Op::Push(register) = op {
                    assert_eq!(
                        (inst.mnemonic(), inst.op0_register().number()),
                        (Mnemonic::Push, register.into()),
                        "{name}"
                    );
                    pushes += 1;
                }
            }
        }
    }
    assert!(pushes > 200, "{pushes}");
}
