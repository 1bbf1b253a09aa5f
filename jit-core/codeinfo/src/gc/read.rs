//! Reads formats 3 and 4, with every compression that the runtime understands. Damaged input gives
//! an error.

use super::encoding::{CHUNK_BITS, Encoding, base, flag, width_below};
use super::info::{
    ContextKind, Format, GcInfo, GenericsContext, Header, Lifetime, Location, Slot, StackBase,
    StackCookie,
};
use crate::bits::{BitReader, TOO_LARGE};
use crate::{Arch, DecodeError};

type Result<T> = std::result::Result<T, DecodeError>;

/// Decodes the blob that a JIT wrote into `allocGCInfo`'s memory.
pub fn decode(blob: &[u8], arch: Arch, format: Format) -> Result<GcInfo> {
    let encoding = Encoding::of(arch);
    let shift = encoding.code_shift;
    let input = &mut BitReader::new(blob);
    let fat = input.bit()?;
    let header = if fat {
        fat_header(input, arch, format)?
    } else {
        slim_header(input, arch, format)?
    };
    let safepoint_count = input.unsigned(encoding.safepoint_count)?;
    let range_count = if fat {
        input.unsigned(base::RANGE_COUNT)?
    } else {
        0
    };
    let units = header.code_length >> shift;
    if safepoint_count > units {
        return Err(DecodeError::Malformed("more safepoints than code"));
    }
    let mut info = GcInfo {
        header,
        ..GcInfo::default()
    };

    // Format 3 stores the last unit of the call, not the return address.
    let bias = u32::from(format == Format::V3);
    let offsets: Vec<u32> = (0..safepoint_count)
        .map(|_| Ok((input.bits(width_below(units))? + bias) << shift))
        .collect::<Result<_>>()?;
    let mut end = 0;
    for _ in 0..range_count {
        let start = end + input.unsigned(base::RANGE)?;
        end = start + input.unsigned(base::RANGE)? + 1;
        if end > units {
            return Err(DecodeError::Malformed(
                "an interruptible range lies outside the code",
            ));
        }
        info.interruptible.push(start << shift..end << shift);
    }

    // A method without any slot may end here.
    if !input.is_exhausted() {
        slot_table(input, &mut info, encoding)?;
    }
    if info.tracked.is_empty() {
        for offset in offsets {
            info.push_safepoint(offset, []);
        }
        return Ok(info);
    }
    if !offsets.is_empty() {
        safepoint_liveness(input, &mut info, &offsets)?;
    }
    if range_count > 0 {
        lifetimes(input, &mut info, shift)?;
    }
    Ok(info)
}

fn slim_header(input: &mut BitReader, arch: Arch, format: Format) -> Result<Header> {
    let base_register = input.bit()?.then(|| arch.frame_pointer());
    let return_kind = if format == Format::V3 {
        input.bits(2)? as u8
    } else {
        0
    };
    let code_length = input.unsigned(base::CODE_LENGTH)? << Encoding::of(arch).code_shift;
    Ok(Header {
        code_length,
        base_register,
        return_kind,
        ..Header::default()
    })
}

fn fat_header(input: &mut BitReader, arch: Arch, format: Format) -> Result<Header> {
    let encoding = Encoding::of(arch);
    let shift = encoding.code_shift;
    let flags = input.bits(flag::WIDTH)?;
    let has = |bit: u32| flags & bit != 0;
    let context = [
        None,
        Some(ContextKind::MethodTable),
        Some(ContextKind::MethodDesc),
        Some(ContextKind::This),
    ][(flags >> flag::CONTEXT_SHIFT & 3) as usize];
    let stack_offset = |input: &mut BitReader| Ok(input.signed(base::STACK_OFFSET)? << 3);
    let mut header = Header {
        varargs: has(flag::VARARGS),
        leaf_only_or_tail_calls: has(flag::LEAF_ONLY_OR_TAIL_CALLS),
        return_kind: if format == Format::V3 {
            input.bits(4)? as u8
        } else {
            0
        },
        code_length: input.unsigned(base::CODE_LENGTH)? << shift,
        ..Header::default()
    };
    if has(flag::COOKIE) || context.is_some() {
        header.prolog_size = (input.unsigned(base::PROLOG)? + 1) << shift;
    }
    if has(flag::COOKIE) {
        let epilog_size = input.unsigned(base::EPILOG)? << shift;
        header.stack_cookie = Some(StackCookie {
            offset: stack_offset(input)?,
            epilog_size,
        });
    }
    if format == Format::V3 && has(flag::PSP_SYMBOL) {
        header.psp_symbol = Some(stack_offset(input)?);
    }
    if let Some(kind) = context {
        header.generics_context = Some(GenericsContext {
            kind,
            offset: stack_offset(input)?,
        });
    }
    if has(flag::BASE_REGISTER) {
        header.base_register =
            Some(input.unsigned(encoding.base_register)? as u8 ^ arch.frame_pointer());
    }
    if has(flag::EDIT_AND_CONTINUE) {
        let preserved = input.unsigned(base::EDIT_AND_CONTINUE)?;
        let fixed = if arch == Arch::Arm64 {
            input.unsigned(base::EDIT_AND_CONTINUE)?
        } else {
            0
        };
        header.edit_and_continue = Some((preserved, fixed));
    }
    if has(flag::REVERSE_PINVOKE) {
        header.reverse_pinvoke_frame = Some(stack_offset(input)?);
    }
    header.outgoing_area = input.unsigned(base::OUTGOING_AREA)? << 3;
    Ok(header)
}

fn slot_table(input: &mut BitReader, info: &mut GcInfo, encoding: Encoding) -> Result<()> {
    let registers = if input.bit()? {
        input.unsigned(encoding.register_count)?
    } else {
        0
    };
    let (stack, untracked) = if input.bit()? {
        (
            input.unsigned(base::STACK_COUNT)?,
            input.unsigned(base::UNTRACKED_COUNT)?,
        )
    } else {
        (0, 0)
    };
    let slot = |location, flags: u32| Slot {
        location,
        interior: flags & 1 != 0,
        pinned: flags & 2 != 0,
    };

    let mut number = 0;
    let mut flags = 0;
    for index in 0..registers {
        if index == 0 || flags != 0 {
            number = input.unsigned(base::REGISTER)?;
            flags = input.bits(2)?;
        } else {
            number += input.unsigned(base::REGISTER_DELTA)? + 1;
        }
        info.tracked.push(slot(
            Location::Register(u8::try_from(number).map_err(|_| TOO_LARGE)?),
            flags,
        ));
    }
    for (count, slots) in [(stack, &mut info.tracked), (untracked, &mut info.untracked)] {
        let mut words = 0;
        for index in 0..count {
            let base = *[StackBase::CallerSp, StackBase::Sp, StackBase::Frame]
                .get(input.bits(2)? as usize)
                .ok_or(DecodeError::Malformed("an unknown stack base"))?;
            if index == 0 || flags != 0 {
                words = input.signed(base::STACK_OFFSET)?;
                flags = input.bits(2)?;
            } else {
                words += input.unsigned(base::STACK_DELTA)? as i32;
            }
            slots.push(slot(
                Location::Stack {
                    offset: words.checked_mul(8).ok_or(TOO_LARGE)?,
                    base,
                },
                flags,
            ));
        }
    }
    Ok(())
}

fn plain_vector(input: &mut BitReader, length: u32) -> Result<Vec<u32>> {
    let mut members = Vec::new();
    for index in 0..length {
        if input.bit()? {
            members.push(index);
        }
    }
    Ok(members)
}

fn compressed_vector(input: &mut BitReader, length: u32) -> Result<Vec<u32>> {
    if !input.bit()? {
        return plain_vector(input, length);
    }
    // For mostly full sets the two group sizes change places.
    let (gap_base, run_base) = if input.bit()? {
        (base::RUN, base::SKIP)
    } else {
        (base::SKIP, base::RUN)
    };
    let mut members = Vec::new();
    let mut next = input.unsigned(gap_base)?;
    while next < length {
        let end = next + input.unsigned(run_base)? + 1;
        members.extend(next..end.min(length));
        next = if end < length {
            end + input.unsigned(gap_base)? + 1
        } else {
            end
        };
    }
    if next == length {
        Ok(members)
    } else {
        Err(DecodeError::Malformed("run lengths exceed the slot count"))
    }
}

/// Reads a table of bit offsets, and returns it with the byte-aligned position that they count
/// from.
fn pointer_table(input: &mut BitReader, count: usize, width: u32) -> Result<(Vec<usize>, usize)> {
    let pointers = (0..count)
        .map(|_| Ok(input.bits(width)? as usize))
        .collect::<Result<_>>()?;
    Ok((pointers, input.position.next_multiple_of(8)))
}

fn safepoint_liveness(input: &mut BitReader, info: &mut GcInfo, offsets: &[u32]) -> Result<()> {
    let slots = info.tracked.len() as u32;
    if input.bit()? {
        let width = input.unsigned(base::POINTER_WIDTH)? + 1;
        let (pointers, heap) = pointer_table(input, offsets.len(), width)?;
        for (&offset, pointer) in offsets.iter().zip(pointers) {
            info.push_safepoint(
                offset,
                compressed_vector(&mut input.at(heap + pointer), slots)?,
            );
        }
    } else {
        for &offset in offsets {
            info.push_safepoint(offset, plain_vector(input, slots)?);
        }
    }
    Ok(())
}

fn lifetimes(input: &mut BitReader, info: &mut GcInfo, shift: u32) -> Result<()> {
    let width = input.unsigned(base::POINTER_WIDTH)?;
    if width == 0 {
        return Ok(());
    }
    let units = info
        .interruptible
        .iter()
        .map(|range| range.end - range.start)
        .sum::<u32>()
        >> shift;
    let (pointers, heap) = pointer_table(input, units.div_ceil(1 << CHUNK_BITS) as usize, width)?;

    // For each slot, the positions within the interruptible code at which it becomes live and dead,
    // alternately.
    let mut flips: Vec<Vec<u32>> = vec![Vec::new(); info.tracked.len()];
    let mut live_before: Vec<u32> = Vec::new();
    for (chunk, pointer) in pointers
        .into_iter()
        .enumerate()
        .filter(|&(_, pointer)| pointer != 0)
    {
        let start = (chunk as u32) << CHUNK_BITS;
        let input = &mut input.at(heap + pointer - 1);
        let candidates = compressed_vector(input, info.tracked.len() as u32)?;
        let finally_live = plain_vector(input, candidates.len() as u32)?;
        for slot in live_before
            .iter()
            .filter(|slot| candidates.binary_search(slot).is_err())
        {
            flips[*slot as usize].push(start);
        }
        for (index, &slot) in (0..).zip(&candidates) {
            let mut inner = Vec::new();
            while input.bit()? {
                inner.push((start + input.bits(CHUNK_BITS)?).min(units));
            }
            inner.sort_unstable();
            let live_at_start = finally_live.binary_search(&index).is_ok() ^ (inner.len() % 2 == 1);
            let flips = &mut flips[slot as usize];
            if live_at_start != (flips.len() % 2 == 1) {
                flips.push(start);
            }
            flips.extend(inner);
        }
        live_before = finally_live
            .into_iter()
            .map(|index| candidates[index as usize])
            .collect();
    }

    for (slot, flips) in (0..).zip(flips) {
        for pair in flips.chunks(2) {
            let from = pair[0] << shift;
            let to = pair.get(1).unwrap_or(&units) << shift;
            let mut before = 0;
            for range in &info.interruptible {
                let after = before + (range.end - range.start);
                let low = from.max(before);
                let high = to.min(after);
                if low < high {
                    let range = range.start + (low - before)..range.start + (high - before);
                    info.lifetimes.push(Lifetime { slot, range });
                }
                before = after;
            }
        }
    }
    Ok(())
}
