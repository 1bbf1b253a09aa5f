//! The encoder against yaxpeax-arm's decoder.

use proptest::prelude::*;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction, Opcode, Operand};

use super::*;

fn decode(word: u32) -> Instruction {
    InstDecoder::default()
        .decode(&mut U8Reader::new(&word.to_le_bytes()))
        .unwrap_or_else(|e| panic!("{word:08x}: {e}"))
}

fn immediate(operand: Operand) -> u64 {
    match operand {
        Operand::Immediate(value) => value.into(),
        Operand::Imm64(value) => value,
        Operand::ImmShift(value, shift) => u64::from(value) << shift,
        other => panic!("{other:?} is not an immediate"),
    }
}

/// In the text, `D`, `N`, `M` and `A` stand for the register numbers.
fn forms() -> Vec<(u32, &'static str)> {
    let word = Transfer::load(MemTy::I32);
    let double = Transfer::store(MemTy::F64);
    vec![
        (NOP, "nop"),
        (RET, "ret"),
        (BR, "br xN"),
        (BLR, "blr xN"),
        (DMB_ISH, "dmb ish"),
        (DMB_ISHLD, "dmb ishld"),
        (MADD, "madd wD, wN, wM, wA"),
        (MSUB | sf(true), "msub xD, xN, xM, xA"),
        (UDIV, "udiv wD, wN, wM"),
        (SDIV | sf(true), "sdiv xD, xN, xM"),
        (RBIT, "rbit wD, wN"),
        (CLZ | sf(true), "clz xD, xN"),
        (rev(false), "rev wD, wN"),
        (rev(true), "rev xD, xN"),
        (SMADDL, "smaddl xD, wN, wM, xA"),
        (UMADDL, "umaddl xD, wN, wM, xA"),
        (SMULH, "smulh xD, xN, xM"),
        (UMULH, "umulh xD, xN, xM"),
        (FMUL, "fmul sD, sN, sM"),
        (FDIV | ftype(true), "fdiv dD, dN, dM"),
        (FADD, "fadd sD, sN, sM"),
        (FSUB, "fsub sD, sN, sM"),
        (FMADD | ftype(true), "fmadd dD, dN, dM, dA"),
        (FABS, "fabs sD, sN"),
        (FNEG, "fneg sD, sN"),
        (FSQRT, "fsqrt sD, sN"),
        (FRINTN, "frintn sD, sN"),
        (FRINTP, "frintp sD, sN"),
        (FRINTM, "frintm sD, sN"),
        (FRINTZ, "frintz sD, sN"),
        (FCMP, "fcmp sN, sM"),
        (FCMP_ZERO | ftype(true), "fcmp dN, #0.0"),
        (SCVTF | sf(true), "scvtf sD, xN"),
        (UCVTF | ftype(true), "ucvtf dD, wN"),
        (FCVTZS, "fcvtzs wD, sN"),
        (FCVTZU | sf(true) | ftype(true), "fcvtzu xD, dN"),
        (FCVT_WIDEN, "fcvt dD, sN"),
        (FCVT_NARROW, "fcvt sD, dN"),
        (fmov(true, true), "fmov dD, xN"),
        (fmov(false, false), "fmov wD, sN"),
        (ORR_VECTOR, "orr vD.16b, vN.16b, vM.16b"),
        (CNT_8B, "cnt vD.8b, vN.8b"),
        (ADDV_8B, "addv bD, vN.8b"),
        (csel(true, Cc::HI, false), "csel xD, xN, xM, hi"),
        (csel(false, Cc::LE, true), "csinc wD, wN, wM, le"),
        (ccmp(true, 1, Cc::EQ), "ccmp xN, #0x1, #0x0, eq"),
        (Alu::Add.plain(false), "add wD, wN, wM"),
        (
            Alu::Subs.shifted(true, Shift::Asr, 63),
            "subs xD, xN, xM, asr #63",
        ),
        (
            Alu::Eor.shifted(false, Shift::Lsr, 3),
            "eor wD, wN, wM, lsr #3",
        ),
        (Alu::And.plain(true) | INVERT, "bic xD, xN, xM"),
        (
            Alu::Sub.extended(true, Extend::Sxtw, 2),
            "sub xD, xN, wM, sxtw #2",
        ),
        (bitfield(true, true, 0, 32, 0), "sxtw xD, wN"),
        (bitfield(false, false, 5, 27, 0), "lsr wD, wN, #0x5"),
        (bitfield(true, false, 0, 61, 3), "lsl xD, xN, #0x3"),
        (bitfield(true, false, 0, 32, 4), "ubfiz xD, xN, #0x4, #0x20"),
        (bitfield(false, false, 4, 8, 0), "ubfx wD, wN, #0x4, #0x8"),
        (extr(true, 9), "extr xD, xN, xM, #0x9"),
        (shift_by_register(true, Shift::Ror), "ror xD, xN, xM"),
        (Transfer::load(MemTy::I8).at(0).unwrap(), "ldrsb wD, [xN]"),
        (
            Transfer::LOAD_SIGNED_WORD.at(8).unwrap(),
            "ldrsw xD, [xN, #0x8]",
        ),
        (
            Transfer::store(MemTy::U16).at(-2).unwrap(),
            "sturh wD, [xN, #-0x2]",
        ),
        (
            Transfer::load(MemTy::V128).at(32).unwrap(),
            "ldr qD, [xN, #0x20]",
        ),
        (
            word.indexed(Extend::Uxtw, true),
            "ldr wD, [xN, wM, uxtw #2]",
        ),
        (double.stepping(-16), "str dD, [xN, #-0x10]!"),
        (word.pair(-8, false).unwrap(), "ldp wD, wA, [xN, #-0x8]"),
        (double.pair(-32, true).unwrap(), "stp dD, dA, [xN, #-0x20]!"),
        (
            Transfer::load(MemTy::Ref).pair(16, true).unwrap(),
            "ldp xD, xA, [xN], #0x10",
        ),
        (
            Transfer::store(MemTy::V128).pair(32, false).unwrap(),
            "stp qD, qA, [xN, #0x20]",
        ),
        (sized(LDAR, MemTy::U8), "ldarb wD, [xN]"),
        (sized(STLR, MemTy::I64), "stlr xD, [xN]"),
        (sized(LDAXR, MemTy::I16), "ldaxrh wD, [xN]"),
        (sized(STLXR, MemTy::I64), "stlxr wM, xD, [xN]"),
        (sized(LDADDAL, MemTy::I32), "ldaddal wM, wD, [xN]"),
        (sized(SWPAL, MemTy::I64), "swpal xM, xD, [xN]"),
        (sized(CASAL, MemTy::U8), "casalb wM, wD, [xN]"),
    ]
}

proptest! {
    #[test]
    fn every_form_decodes_to_its_operands(numbers in prop::sample::subsequence((0u8..29).collect::<Vec<_>>(), 4).prop_shuffle()) {
        for (mut word, template) in forms() {
            let mut text = template.to_owned();
            let fields = [("D", rd as fn(Reg) -> u32), ("N", rn), ("M", rm), ("A", ra)];
            for ((letter, field), &number) in fields.into_iter().zip(&numbers).filter(|(it, _)| template.contains(it.0)) {
                word |= field(Reg::int(number));
                text = text.replace(letter, &number.to_string());
            }
            prop_assert_eq!(decode(word).to_string(), text);
        }
    }

    #[test]
    fn constants_keep_their_value(halves in prop::array::uniform4(prop_oneof![Just(0u16), Just(0xFFFF), Just(0x0FF0), any::<u16>()])) {
        let value = halves.iter().fold(0, |sum, &half| sum << 16 | u64::from(half));
        let mut register = 0xDEAD_BEEF_DEAD_BEEF;
        for word in constant(value as i64) {
            let inst = decode(word);
            register = match (inst.opcode, inst.operands[1]) {
                (Opcode::MOVZ, half) => immediate(half),
                (Opcode::MOVN, half) => !immediate(half),
                (Opcode::MOVK, half @ Operand::ImmShift(_, shift)) => register & !(0xFFFF << shift) | immediate(half),
                _ => immediate(inst.operands[2]),
            } & if word & sf(true) == 0 { 0xFFFF_FFFF } else { u64::MAX };
        }
        prop_assert_eq!(register, value);
    }

    #[test]
    fn additions_keep_their_immediate(value in -0x1100i64..0x1100, shift in prop::sample::select(vec![0, 12])) {
        prop_assert_eq!(Alu::Add.immediate(true, value << shift).is_some(), value.abs() < 0x1000 || (shift == 0 && value.abs() == 0x1000));
        if let Some(inst) = Alu::Add.immediate(true, value << shift).map(decode) {
            prop_assert_eq!(immediate(inst.operands[2]) as i64 * if inst.opcode == Opcode::SUB { -1 } else { 1 }, value << shift);
        }
    }

    #[test]
    fn offsets_are_kept(ty in prop::sample::select(vec![MemTy::U8, MemTy::I16, MemTy::F32, MemTy::Ref, MemTy::V128]), offset in prop_oneof![-300..300, 0..70_000]) {
        for word in [Transfer::load(ty).at(offset), Transfer::store(ty).pair(offset, false)].into_iter().flatten() {
            let address = decode(word).operands.into_iter().find(|it| matches!(it, Operand::RegPreIndex(..)));
            prop_assert_eq!(address, Some(Operand::RegPreIndex(0, offset, false)));
        }
    }

    #[test]
    fn only_bitmasks_are_taken_for_them(value: i64, shift in 0u32..64) {
        if let Some(word) = Alu::And.immediate(true, value >> shift) {
            prop_assert_eq!(immediate(decode(word).operands[2]) as i64, value >> shift);
        }
    }
}

#[test]
fn every_bitmask_is_found() {
    for period in [2, 4, 8, 16, 32, 64] {
        for (ones, rotation) in
            (1..period).flat_map(|ones| (0..period).map(move |rotation| (ones, rotation)))
        {
            let value = (0..64)
                .step_by(period)
                .fold(0, |sum, at| sum | ((1u64 << ones) - 1) << at)
                .rotate_left(rotation as u32);
            let word = Alu::Eor
                .immediate(true, value as i64)
                .unwrap_or_else(|| panic!("{value:x}"));
            assert_eq!(immediate(decode(word).operands[2]), value);
        }
    }
}

#[test]
fn small_floats_are_immediates() {
    for value in [1.0f64, -0.125, 31.0, 0.2421875] {
        let single = float_immediate(i64::from((value as f32).to_bits()), false).unwrap();
        assert_eq!(
            float_immediate(value.to_bits() as i64, true),
            Some(single | ftype(true))
        );
        assert_eq!(decode(single).operands[1], Operand::ImmediateDouble(value));
    }
    assert!(
        [0.0f64, 32.0, 0.1, f64::NAN]
            .iter()
            .all(|value| float_immediate(value.to_bits() as i64, true).is_none())
    );
}
