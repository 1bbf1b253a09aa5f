//! The encoder against iced-x86's decoder.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic as M, OpKind, Register as R};
use proptest::prelude::*;

use super::*;

/// Where an operand is encoded, with the first register of its kind.
#[derive(Clone, Copy, Debug)]
enum Slot {
    Field(R),
    Extra(R),
    Rm(R),
    Memory,
    Immediate(u8),
}

fn forms() -> Vec<(Opcode, Option<u8>, M, Vec<Slot>)> {
    use Slot::*;
    let mut forms = Vec::new();
    for (size, r) in [(1, R::AL), (2, R::AX), (4, R::EAX), (8, R::RAX)] {
        let imm = Immediate(size.min(4) as u8);
        for (alu, name) in [
            (Alu::Add, M::Add),
            (Alu::Or, M::Or),
            (Alu::Sbb, M::Sbb),
            (Alu::And, M::And),
            (Alu::Sub, M::Sub),
            (Alu::Xor, M::Xor),
            (Alu::Cmp, M::Cmp),
        ] {
            forms.push((alu.to_reg().sized(size), None, name, vec![Field(r), Rm(r)]));
            forms.push((alu.to_rm().sized(size), None, name, vec![Rm(r), Field(r)]));
            forms.push((ALU_IMM.sized(size), Some(alu as u8), name, vec![Rm(r), imm]));
            forms.push((
                alu_imm(size, 1).0,
                Some(alu as u8),
                name,
                vec![Rm(r), Immediate(1)],
            ));
        }
        forms.extend([
            (MOV_STORE.sized(size), None, M::Mov, vec![Rm(r), Field(r)]),
            (MOV_IMM.sized(size), Some(0), M::Mov, vec![Rm(r), imm]),
            (TEST.sized(size), None, M::Test, vec![Rm(r), Field(r)]),
            (GROUP_3.sized(size), Some(0), M::Test, vec![Rm(r), imm]),
            (GROUP_3.sized(size), Some(7), M::Idiv, vec![Rm(r)]),
            (GROUP_5.sized(size), Some(1), M::Dec, vec![Rm(r)]),
            (
                SHIFT_IMM.sized(size),
                Some(7),
                M::Sar,
                vec![Rm(r), Immediate(1)],
            ),
            (XCHG.sized(size), None, M::Xchg, vec![Memory, Field(r)]),
            (XADD.sized(size), None, M::Xadd, vec![Memory, Field(r)]),
            (
                CMPXCHG.sized(size),
                None,
                M::Cmpxchg,
                vec![Memory, Field(r)],
            ),
        ]);
    }
    let x = R::XMM0;
    for (wide, r) in [(false, R::EAX), (true, R::RAX)] {
        let mut add = |code: Opcode, name, slots| forms.push((code.wide(wide), None, name, slots));
        for (code, name) in [
            (MOV, M::Mov),
            (IMUL, M::Imul),
            (POPCNT, M::Popcnt),
            (TZCNT, M::Tzcnt),
            (LZCNT, M::Lzcnt),
        ] {
            add(code, name, vec![Field(r), Rm(r)]);
        }
        add(MOVZX_8, M::Movzx, vec![Field(r), Rm(R::AL)]);
        add(MOVSX_8, M::Movsx, vec![Field(r), Rm(R::AL)]);
        add(MOVZX_16, M::Movzx, vec![Field(r), Rm(R::AX)]);
        add(MOVSX_16, M::Movsx, vec![Field(r), Rm(R::AX)]);
        add(LEA, M::Lea, vec![Field(r), Memory]);
        add(IMUL_IMM, M::Imul, vec![Field(r), Rm(r), Immediate(4)]);
        add(IMUL_IMM8, M::Imul, vec![Field(r), Rm(r), Immediate(1)]);
        add(cmovcc(12), M::Cmovl, vec![Field(r), Rm(r)]);
        add(BT, M::Bt, vec![Rm(r), Field(r)]);
        add(ANDN, M::Andn, vec![Field(r), Extra(r), Rm(r)]);
        for (code, name) in [(SHLX, M::Shlx), (SARX, M::Sarx), (SHRX, M::Shrx)] {
            add(code, name, vec![Field(r), Rm(r), Extra(r)]);
        }
        add(
            MOVD_TO_VECTOR,
            if wide { M::Movq } else { M::Movd },
            vec![Field(x), Rm(r)],
        );
        add(
            MOVD_FROM_VECTOR.vex(true),
            if wide { M::Vmovq } else { M::Vmovd },
            vec![Rm(r), Field(x)],
        );
        add(
            Opcode::scalar(0x2A, true).vex(true),
            M::Vcvtsi2sd,
            vec![Field(x), Extra(x), Rm(r)],
        );
    }
    forms.extend([
        (MOVSXD, None, M::Movsxd, vec![Field(R::RAX), Rm(R::EAX)]),
        (setcc(4), Some(0), M::Sete, vec![Rm(R::AL)]),
        (
            GROUP_8.wide(true),
            Some(7),
            M::Btc,
            vec![Rm(R::RAX), Immediate(1)],
        ),
        (
            Opcode::load(MemTy::F32, false),
            None,
            M::Movss,
            vec![Field(x), Memory],
        ),
        (
            Opcode::store(MemTy::F64, true),
            None,
            M::Vmovsd,
            vec![Memory, Field(x)],
        ),
        (
            Opcode::load(MemTy::V256, true),
            None,
            M::Vmovups,
            vec![Field(R::YMM0), Rm(R::YMM0)],
        ),
        (
            Opcode::store(MemTy::V128, false),
            None,
            M::Movups,
            vec![Rm(x), Field(x)],
        ),
        (MOVAPS.vex(true), None, M::Vmovaps, vec![Field(x), Rm(x)]),
        (ANDPS, None, M::Andps, vec![Field(x), Rm(x)]),
        (
            XORPS.vex(true),
            None,
            M::Vxorps,
            vec![Field(x), Extra(x), Rm(x)],
        ),
        (
            PCMPEQD.on_bytes(32),
            None,
            M::Vpcmpeqd,
            vec![Field(R::YMM0), Extra(R::YMM0), Rm(R::YMM0)],
        ),
        (ucomis(true), None, M::Ucomisd, vec![Field(x), Rm(x)]),
        (
            Opcode::new(0x66, 3, 0x0B),
            None,
            M::Roundsd,
            vec![Field(x), Rm(x), Immediate(1)],
        ),
        (
            Opcode::new(0x66, 2, 0x00),
            None,
            M::Pshufb,
            vec![Field(x), Rm(x)],
        ),
    ]);
    forms
}

fn register(first: R, reg: Reg) -> R {
    // iced lists ah, ch, dh and bh after bl.
    first
        + u32::from(reg.number())
        + if first == R::AL && reg.number() >= 4 {
            4u32
        } else {
            0
        }
}

fn reg() -> impl Strategy<Value = Reg> {
    (0u8..16).prop_map(Reg::int)
}

fn memory() -> impl Strategy<Value = Operand> {
    let index = (
        reg().prop_filter("rsp is no index", |reg| reg.number() != 4),
        0u8..4,
    );
    let offset = prop_oneof![Just(0), -130..130, any::<i32>()];
    prop_oneof![
        9 => (prop::option::weighted(0.9, reg()), prop::option::of(index), offset).prop_map(|(base, index, offset)| Operand::Memory { base, index, offset }),
        1 => Just(Operand::Relative),
    ]
}

fn decode(bytes: &[u8]) -> Instruction {
    let inst = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
    assert_eq!(inst.len(), bytes.len(), "{bytes:02x?}");
    inst
}

proptest! {
    #[test]
    fn every_form_decodes_to_its_operands(
        field in reg(), extra in reg(), direct in prop::option::of(reg()), memory in memory(), value: i32,
    ) {
        for (code, extension, mnemonic, slots) in forms() {
            let has = |test: fn(&Slot) -> bool| slots.iter().any(test);
            let rm = direct.filter(|_| has(|slot| matches!(slot, Slot::Rm(_)))).map_or(memory, Operand::Reg);
            let size = slots.iter().map(|slot| if let Slot::Immediate(size) = slot { *size } else { 0 }).sum();
            let mut bytes = Vec::new();
            let extra_used = has(|slot| matches!(slot, Slot::Extra(_))).then_some(extra);
            let field_used = extension.map_or(Field::Reg(field), Field::Extension);
            encode(&mut bytes, code, field_used, extra_used, rm, Imm { value, size });
            let inst = decode(&bytes);
            prop_assert_eq!((inst.mnemonic(), inst.op_count() as usize), (mnemonic, slots.len()), "{:02x?}", bytes);
            for (position, &slot) in (0..).zip(&slots) {
                match (slot, rm) {
                    (Slot::Field(first), _) => prop_assert_eq!(inst.op_register(position), register(first, field)),
                    (Slot::Extra(first), _) => prop_assert_eq!(inst.op_register(position), register(first, extra)),
                    (Slot::Rm(first), Operand::Reg(reg)) => prop_assert_eq!(inst.op_register(position), register(first, reg)),
                    (Slot::Immediate(size), _) => {
                        let unused = 64 - 8 * size;
                        prop_assert_eq!(inst.immediate(position) << unused, (value as u64) << unused);
                    }
                    (_, Operand::Memory { base, index, offset }) => {
                        let name = |reg: Option<Reg>| reg.map_or(R::None, |reg| register(R::RAX, reg));
                        prop_assert_eq!(inst.op_kind(position), OpKind::Memory);
                        prop_assert_eq!(inst.memory_base(), name(base));
                        prop_assert_eq!(inst.memory_index(), name(index.map(|index| index.0)));
                        prop_assert_eq!(inst.memory_index_scale(), index.map_or(1, |index| 1 << index.1));
                        prop_assert_eq!(inst.memory_displacement64() as i64, i64::from(offset));
                    }
                    _ => prop_assert_eq!(inst.ip_rel_memory_address(), bytes.len() as u64),
                }
            }
        }
    }

    #[test]
    fn constants_keep_their_value(reg in reg(), value: i64, shift in 0u32..64) {
        let mut bytes = Vec::new();
        encode_constant(&mut bytes, reg, value >> shift);
        let inst = decode(&bytes);
        prop_assert_eq!((inst.mnemonic(), inst.op0_register().full_register()), (M::Mov, register(R::RAX, reg)));
        prop_assert_eq!(inst.immediate(1) as i64, value >> shift);
    }
}

#[test]
fn padding_of_any_size_does_nothing() {
    for size in 0..40 {
        let bytes: Vec<u8> = nops(size).flatten().copied().collect();
        let decoded: Vec<M> = Decoder::new(64, &bytes, DecoderOptions::NONE)
            .iter()
            .map(|it| it.mnemonic())
            .collect();
        assert_eq!(
            (bytes.len() as u32, decoded),
            (size, vec![M::Nop; size.div_ceil(9) as usize])
        );
    }
}
