//! Every entry of the tables, against a disassembler.

use yaxpeax_arch::{Decoder, U8Reader};

use super::*;

/// Each entry's mnemonic, with its instruction for each size of vector that it allows.
fn entries(arch: Arch, sizes: &[u32]) -> Vec<(&'static str, Row, Vec<Machine>)> {
    let target = Target {
        arch,
        sse42: true,
        avx: true,
        avx2: true,
        avx512: true,
        vbmi: true,
        atomics: true,
    };
    let kinds = [Kind::Signed, Kind::Unsigned, Kind::Float];
    let lanes = kinds
        .into_iter()
        .flat_map(|kind| [1, 2, 4, 8].map(|size| Lane { kind, size }));
    let mut entries = Vec::new();
    for &row in if arch == Arch::X64 { &X64 } else { &ARM64 }
        .values()
        .flatten()
    {
        let imm = row.operands.contains('i').then_some(1);
        for lane in lanes.clone() {
            for (mnemonic, encoding) in row.entries(lane) {
                let encode = |&size| row.encode_entry(encoding, target, Use { lane, size, imm });
                entries.push((mnemonic, row, sizes.iter().filter_map(encode).collect()));
            }
        }
    }
    entries
}

/// With registers as its operands, or else with memory.
fn decode_x64(machine: Machine) -> Option<String> {
    let [prefix, map, opcode] = machine.opcode();
    let bit = |flag: u32| u8::from(machine.has(flag));
    let pp = [0, 0x66, 0xF3, 0xF2]
        .iter()
        .position(|&known| known == prefix)? as u8;
    let wide = bit(Machine::WIDE);
    let start = if machine.has(Machine::LEGACY) {
        let parts = [
            prefix,
            0x40 | wide << 3,
            0x0F,
            [0, 0, 0x38][usize::from(map)],
        ];
        parts.into_iter().filter(|&byte| byte != 0).collect()
    } else if machine.has(Machine::EVEX) {
        let length = bit(Machine::LONGEST) << 6 | bit(Machine::LONG) << 5;
        vec![0x62, 0xF0 | map, wide << 7 | 0x7C | pp, length | 8]
    } else {
        vec![
            0xC4,
            0xE0 | map,
            wide << 7 | 0x78 | bit(Machine::LONG) << 2 | pp,
        ]
    };
    let field = if let Form::Extended(field) = machine.form {
        field
    } else {
        2
    };
    [[0xC1, 0, 0], [0x04, 0x08, 0]]
        .into_iter()
        .find_map(|[modrm, sib, imm]| {
            let bytes = [&start[..], &[opcode, modrm | field << 3, sib, imm]].concat();
            let inst = iced_x86::Decoder::new(64, &bytes, 0).decode();
            (!inst.is_invalid()).then(|| format!("{:?}", inst.mnemonic()).to_lowercase())
        })
}

#[test]
fn x64_entries_decode_to_their_mnemonics() {
    for (mnemonic, _, machines) in entries(Arch::X64, &[16, 32, 64]) {
        let names: Vec<String> = machines.into_iter().filter_map(decode_x64).collect();
        assert!(
            names
                .iter()
                .any(|name| name.trim_start_matches('v') == mnemonic),
            "{mnemonic} is {names:?}"
        );
    }
}

/// A wrong W bit would make it the instruction for other lanes, or none.
#[test]
fn x64_entries_are_the_same_instruction_on_512_bits() {
    let only_up_to_256 = [
        "addsubp",
        "hadd",
        "hsub",
        "phadd",
        "phsub",
        "psign",
        "mpsadbw",
        "phminposuw",
        "rcp",
        "rsqrt",
        "dpp",
        "blend",
        "pblend",
        "pextr",
        "pinsr",
        "insertps",
        "movd",
        "movq",
        "movhlps",
        "movlhps",
        "aesimc",
        "aeskeygenassist",
        "pdep",
        "pext",
        "bzhi",
        "bextr",
        "bsf",
        "bsr",
        "crc32",
        "pcmp",
    ];
    for (mnemonic, row, machines) in entries(Arch::X64, &[64]) {
        let is_scalar = row.name.contains("Scalar") && !row.name.starts_with("Broadcast")
            || mnemonic.ends_with("si");
        if is_scalar || only_up_to_256.iter().any(|it| mnemonic.starts_with(it)) {
            continue;
        }
        for name in machines
            .into_iter()
            .map(|machine| decode_x64(machine).unwrap_or_default())
        {
            let expected = mnemonic.replace("round", "rndscale");
            let name = name.trim_start_matches('v');
            let is_bitwise = ["pand", "pandn", "por", "pxor"].contains(&mnemonic);
            assert!(
                name == expected || is_bitwise && name[..name.len() - 1] == expected,
                "{mnemonic} is {name:?}"
            );
        }
    }
}

#[test]
fn arm64_entries_decode_to_their_mnemonics() {
    for (mnemonic, row, machines) in entries(Arch::Arm64, &[8, 16]) {
        let inputs = row.operands.replace('i', "").len() - usize::from(row.form == "accumulate");
        let decode = |machine: &Machine| {
            let word = machine.code | 1 << 5 | if inputs > 1 { 2 << 16 } else { 0 };
            let inst = yaxpeax_arm::armv8::a64::InstDecoder::default()
                .decode(&mut U8Reader::new(&word.to_le_bytes()));
            inst.map(|inst| inst.opcode.to_string()).unwrap_or_default()
        };
        let names: Vec<String> = machines.iter().map(decode).collect();
        assert!(
            names
                .iter()
                .any(|name| name == mnemonic || name == "not" && mnemonic == "mvn"),
            "{mnemonic} is {names:?}"
        );
    }
}
