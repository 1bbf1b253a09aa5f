//! An IL listing with the mnemonics of ECMA-335, partition III, and the names that the record
//! knows.

use jit_ee::record::{Note, Reader, Record, Root};
use jit_ee::{Call, eh_flag};
use std::collections::HashMap;

// Opcodes in order from 0x00 and from 0xFE 0x00. After a colon comes the operand: its size in
// bytes, `s` for a signed byte, `b` or `B` for a short or long branch, `f` or `F` for a float or
// double, `t` for a token, `w` for a switch.
const ONE_BYTE: &str = "nop break ldarg.0 ldarg.1 ldarg.2 ldarg.3 ldloc.0 ldloc.1 ldloc.2 ldloc.3 stloc.0 stloc.1 \
    stloc.2 stloc.3 ldarg.s:1 ldarga.s:1 starg.s:1 ldloc.s:1 ldloca.s:1 stloc.s:1 ldnull ldc.i4.m1 ldc.i4.0 ldc.i4.1 \
    ldc.i4.2 ldc.i4.3 ldc.i4.4 ldc.i4.5 ldc.i4.6 ldc.i4.7 ldc.i4.8 ldc.i4.s:s ldc.i4:4 ldc.i8:8 ldc.r4:f ldc.r8:F ? dup \
    pop jmp:t call:t calli:t ret br.s:b brfalse.s:b brtrue.s:b beq.s:b bge.s:b bgt.s:b ble.s:b blt.s:b bne.un.s:b \
    bge.un.s:b bgt.un.s:b ble.un.s:b blt.un.s:b br:B brfalse:B brtrue:B beq:B bge:B bgt:B ble:B blt:B bne.un:B bge.un:B \
    bgt.un:B ble.un:B blt.un:B switch:w ldind.i1 ldind.u1 ldind.i2 ldind.u2 ldind.i4 ldind.u4 ldind.i8 ldind.i ldind.r4 \
    ldind.r8 ldind.ref stind.ref stind.i1 stind.i2 stind.i4 stind.i8 stind.r4 stind.r8 add sub mul div div.un rem rem.un \
    and or xor shl shr shr.un neg not conv.i1 conv.i2 conv.i4 conv.i8 conv.r4 conv.r8 conv.u4 conv.u8 callvirt:t cpobj:t \
    ldobj:t ldstr:t newobj:t castclass:t isinst:t conv.r.un ? ? unbox:t throw ldfld:t ldflda:t stfld:t ldsfld:t \
    ldsflda:t stsfld:t stobj:t conv.ovf.i1.un conv.ovf.i2.un conv.ovf.i4.un conv.ovf.i8.un conv.ovf.u1.un \
    conv.ovf.u2.un conv.ovf.u4.un conv.ovf.u8.un conv.ovf.i.un conv.ovf.u.un box:t newarr:t ldlen ldelema:t ldelem.i1 \
    ldelem.u1 ldelem.i2 ldelem.u2 ldelem.i4 ldelem.u4 ldelem.i8 ldelem.i ldelem.r4 ldelem.r8 ldelem.ref stelem.i \
    stelem.i1 stelem.i2 stelem.i4 stelem.i8 stelem.r4 stelem.r8 stelem.ref ldelem:t stelem:t unbox.any:t \
    ? ? ? ? ? ? ? ? ? ? ? ? ? conv.ovf.i1 conv.ovf.u1 conv.ovf.i2 conv.ovf.u2 conv.ovf.i4 conv.ovf.u4 conv.ovf.i8 \
    conv.ovf.u8 ? ? ? ? ? ? ? refanyval:t ckfinite ? ? mkrefany:t ? ? ? ? ? ? ? ? ? ldtoken:t conv.u2 conv.u1 conv.i \
    conv.ovf.i conv.ovf.u add.ovf add.ovf.un mul.ovf mul.ovf.un sub.ovf sub.ovf.un endfinally leave:B leave.s:b stind.i \
    conv.u";
const TWO_BYTE: &str = "arglist ceq cgt cgt.un clt clt.un ldftn:t ldvirtftn:t ? ldarg:2 ldarga:2 starg:2 ldloc:2 \
    ldloca:2 stloc:2 localloc ? endfilter unaligned.:1 volatile. tail. initobj:t constrained.:t cpblk initblk no.:1 \
    rethrow ? sizeof:t refanytype readonly.";

type Names<'a> = &'a dyn Fn(u64) -> Option<String>;

/// The names of the tokens that were resolved for the root.
fn token_names(root: &Root, record: &Record, name: Names) -> HashMap<u32, String> {
    let mut names = HashMap::new();
    let mut scope = None;
    for entry in record.entries() {
        let mut key = entry.arguments();
        let mut answer = Reader::new(entry.answer);
        if entry.tag() == Note::Root as u8 {
            scope = Some((answer.word(), answer.word()).1);
        } else if entry.tag() == Note::Literal as u8 && Some(key.word()) == scope {
            names.insert(key.word() as u32, format!("{:?}", answer.text()));
        } else if entry.call() == Some(Call::resolveToken) {
            let [_, context, _, token] = [(); 4].map(|()| key.word());
            let [class, method, field] = [(); 3].map(|()| answer.word());
            let most_exact = [field, method, class]
                .into_iter()
                .find(|&handle| handle != 0);
            names.extend(
                most_exact
                    .and_then(name)
                    .filter(|_| context == 1 || context == root.handle.0)
                    .map(|name| (token as u32, name)),
            );
        }
    }
    names
}

fn instructions(il: &[u8], tokens: &HashMap<u32, String>) -> Vec<String> {
    let (one_byte, two_byte): (Vec<_>, Vec<_>) =
        (ONE_BYTE.split(' ').collect(), TWO_BYTE.split(' ').collect());
    let mut code = Reader::new(il);
    let mut lines = Vec::new();
    let take = |code: &mut Reader, size| {
        code.raw(size)
            .iter()
            .rev()
            .fold(0_u64, |word, &byte| word << 8 | u64::from(byte))
    };
    let offset = |code: &Reader| (il.len() - code.rest().len()) as i64;
    while !code.rest().is_empty() {
        let start = offset(&code);
        let opcode = match take(&mut code, 1) {
            0xFE => two_byte.get(take(&mut code, 1) as usize),
            first => one_byte.get(first as usize),
        };
        let (mnemonic, kind) = opcode.map_or(("?", ""), |opcode| {
            opcode.split_once(':').unwrap_or((opcode, ""))
        });
        let operand = match kind {
            "1" => take(&mut code, 1).to_string(),
            "s" => (take(&mut code, 1) as i8).to_string(),
            "2" => take(&mut code, 2).to_string(),
            "4" => (take(&mut code, 4) as i32).to_string(),
            "8" => (take(&mut code, 8) as i64).to_string(),
            "f" => format!("{:?}", f32::from_bits(take(&mut code, 4) as u32)),
            "F" => format!("{:?}", f64::from_bits(take(&mut code, 8))),
            "b" => format!(
                "IL_{:04x}",
                i64::from(take(&mut code, 1) as i8) + offset(&code)
            ),
            "B" => format!(
                "IL_{:04x}",
                i64::from(take(&mut code, 4) as i32) + offset(&code)
            ),
            "t" => {
                let token = take(&mut code, 4) as u32;
                format!(
                    "{token:#010x} {}",
                    tokens.get(&token).map_or("", String::as_str)
                )
            }
            "w" => {
                let count = (take(&mut code, 4) as usize).min(code.rest().len() / 4);
                let next = offset(&code) + 4 * count as i64;
                (0..count)
                    .map(|_| format!("IL_{:04x}", i64::from(take(&mut code, 4) as i32) + next))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
            _ => String::new(),
        };
        lines.push(
            format!("IL_{start:04x}  {mnemonic:<12} {operand}")
                .trim_end()
                .to_owned(),
        );
    }
    lines
}

pub(super) fn list(root: &Root, record: &Record, name: Names) -> Vec<String> {
    let mut lines = instructions(&root.il, &token_names(root, record, name));
    let range =
        |start: u32, length: u32| format!("IL_{start:04x}..IL_{:04x}", start.wrapping_add(length));
    for clause in &root.eh {
        let kind = match clause.flags & (eh_flag::FILTER | eh_flag::FINALLY | eh_flag::FAULT) {
            eh_flag::FILTER => format!("filter IL_{:04x}", clause.class_token_or_filter_offset),
            eh_flag::FINALLY => "finally".to_owned(),
            eh_flag::FAULT => "fault".to_owned(),
            _ => format!("catch {:#010x}", clause.class_token_or_filter_offset),
        };
        let guarded = range(clause.try_offset, clause.try_length);
        let handler = range(clause.handler_offset, clause.handler_length);
        lines.push(format!(".try {guarded} {kind} handler {handler}"));
    }
    lines.extend(
        root.osr_entry
            .map(|offset| format!("OSR entry at IL_{offset:04x}")),
    );
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opcodes_on_both_sides_of_each_gap_have_their_numbers() {
        let il = [
            0x25, 0x2B, 0xFD, 0x76, 0x7A, 0xA2, 0xB3, 0xBA, 0xC3, 0xD1, 0xE0, 0xFE, 0x1E, 0x45, 1,
            0, 0, 0, 2, 0, 0, 0, 0x1F, 0xFF,
        ];
        let listed: Vec<_> = instructions(&il, &HashMap::new())
            .iter()
            .map(|line| line[9..].split_whitespace().collect::<Vec<_>>().join(" "))
            .collect();
        let expected = "dup|br.s IL_0000|conv.r.un|throw|stelem.ref|conv.ovf.i1|conv.ovf.u8|ckfinite|conv.u2|conv.u|readonly.|switch IL_0018|ldc.i4.s -1";
        assert_eq!(listed.join("|"), expected);
    }
}
