//! The calls whose parameters depend on each other: buffers with sizes, arrays with counts.
//!
//! Every `unsafe` block here rests on the promise of [`Irregular`]: the arguments are valid as the
//! call requires. A record is not trusted. Loading one never writes more than the JIT made room for,
//! and an answer that does not fit, or that would send the JIT past the end of what it is given,
//! makes the reader fail.

use super::transfer::{Codec, Irregular, Param, Value};
use super::wire::{Kind, Put, looks_like_address};
use crate::constants::*;
use crate::handles::*;
use crate::older::PatchpointInfo9;
use crate::structs::*;
use crate::word::{Args, Word};
use std::ffi::c_char;
use std::marker::PhantomData;
use std::mem::offset_of;

fn arg<T: Word>(args: &Args, index: usize) -> T {
    T::from_word(args[index])
}

/// A buffer size, where a negative one or a null buffer means none.
fn room(buffer: u64, size: u64) -> usize {
    if buffer == 0 {
        0
    } else {
        (size as i32).max(0) as usize
    }
}

/// Transfers the first `used` bytes of a buffer of the JIT's.
unsafe fn fill<C: Codec>(buffer: u64, used: usize, room: usize, codec: &mut C) {
    // SAFETY: the buffer has `room` bytes, and neither direction touches more.
    unsafe {
        let (bytes, length) = codec.bytes(buffer as *const u8, used.min(room));
        codec.require(length <= room);
        if C::LOADING && buffer != 0 {
            (buffer as *mut u8).copy_from_nonoverlapping(bytes, length.min(room));
        }
    }
}

/// Transfers the first `count` items of an array of the JIT's.
unsafe fn items<T: Value, C: Codec>(array: *mut T, count: usize, codec: &mut C) {
    for index in 0..if array.is_null() { 0 } else { count } {
        // SAFETY: the array is not null, and has `count` items.
        unsafe { Param::transfer(array.add(index), codec) };
    }
}

/// `getArgType` and `getArgClass`. The position implies the signature; only its instantiation can
/// vary.
pub struct Argument<const WITH_TYPE: bool>;

impl<const WITH_TYPE: bool> Irregular for Argument<WITH_TYPE> {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        key.put_handle(Kind::Signature, args[1]);
        // SAFETY: the first argument points to a signature that the runtime filled in.
        unsafe { { (*arg::<*const SigInfo>(args, 0)).sig_inst }.transfer(key) }
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        if !WITH_TYPE {
            return codec.handle(Kind::Class, result);
        }
        let result = codec.number((result as u32).into());
        // SAFETY: the third argument is null, or a place for one class.
        unsafe { Param::transfer(arg::<*mut ClassHandle>(args, 2), codec) };
        result
    }
}

/// The `print...` calls, about a handle of type `H`.
pub struct Print<H>(PhantomData<H>);

impl<H: Param> Irregular for Print<H> {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        // SAFETY: the first argument is a handle, and the fourth is only compared with null.
        unsafe {
            arg::<H>(args, 0).put(key);
            key.put_number(room(args[1], args[2]) as u64);
            arg::<*mut usize>(args, 3).put(key);
        }
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        let length = codec.number(result);
        codec.require(length == 0 || length < room(args[1], args[2]) as u64);
        // SAFETY: the buffer has the room that the third argument names, and the fourth is null or
        // a place for a size.
        unsafe {
            fill(
                args[1],
                (length as usize).saturating_add(1),
                room(args[1], args[2]),
                codec,
            );
            Param::transfer(arg::<*mut usize>(args, 3), codec);
        }
        length
    }
}

pub struct StringLiteral;

impl Irregular for StringLiteral {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        key.put_handle(Kind::Module, args[0]);
        key.put_number((args[1] as u32).into());
        key.put_number(room(args[2], args[3]) as u64);
        key.put_number((args[4] as u32).into());
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        let length = codec.number((result as u32).into());
        // SAFETY: the buffer has room for as many characters as the fourth argument names.
        unsafe {
            fill(
                args[2],
                2 * (length as i32).max(0) as usize,
                2 * room(args[2], args[3]),
                codec,
            )
        };
        length
    }
}

/// `getClassGClayout`. The call does not say how large its buffer is, so [`GC_LAYOUT_SLOTS`] must.
pub struct GcLayout;

/// The otherwise unused argument of `getClassGClayout` that holds the number of slots in the class.
pub const GC_LAYOUT_SLOTS: usize = 2;

impl Irregular for GcLayout {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        key.put_handle(Kind::Class, args[0]);
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        let pointers = codec.number((result as u32).into());
        let slots = args[GC_LAYOUT_SLOTS] as usize;
        codec.require(pointers <= slots as u64);
        // SAFETY: the JIT's buffer has a byte for each slot of the class.
        unsafe { fill(args[1], slots, slots, codec) };
        pointers
    }
}

pub struct TypeLayout;

impl Irregular for TypeLayout {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        key.put_handle(Kind::Class, args[0]);
        // SAFETY: the third argument points to the room, which the JIT has set.
        key.put_number(unsafe { *arg::<*const u64>(args, 2) });
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        let result = codec.number((result as u32).into());
        // SAFETY: the array has as many nodes as the count says on entry, and the count never
        // grows. After the runtime's answer it is the nodes written.
        unsafe {
            let count = arg::<*mut u64>(args, 2);
            let written = codec.number(*count);
            codec.require(written <= *count);
            *count = written.min(*count);
            if TypeLayoutResult::from_word(result) != TypeLayoutResult::FAILURE {
                let nodes = arg::<*mut TypeLayoutNode>(args, 1);
                items(nodes, *count as usize, codec);
                for (index, node) in (0..).zip(c_slice(nodes, *count as usize)) {
                    codec.require(index == 0 || node.parent < index);
                }
            }
        }
        result
    }
}

pub struct ExactClasses;

impl Irregular for ExactClasses {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        key.put_handle(Kind::Class, args[0]);
        key.put_number((args[1] as u32).into());
        key.push((args[2] != 0).into());
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        // The usual answer is -1.
        let count = (codec.number((result as u32).wrapping_add(1).into()) as u32).wrapping_sub(1);
        codec.require(args[2] == 0 || count as i32 <= args[1] as i32);
        let written = room(args[2], count.into()).min(room(args[2], args[1]));
        // SAFETY: `written` is at most the room that the JIT named.
        unsafe { items(arg::<*mut ClassHandle>(args, 2), written, codec) };
        count.into()
    }
}

/// `getMethodNameFromMetadata`, with its array of enclosing classes.
pub struct MethodNames;

impl Irregular for MethodNames {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        key.put_handle(Kind::Method, args[0]);
        key.extend([args[1], args[2]].map(|pointer| u8::from(pointer != 0)));
        key.put_number(room(args[3], args[4]) as u64);
    }

    unsafe fn clear(args: &Args) {
        // SAFETY: each pointer is null or a place for one name, and the array has the room that the
        // JIT named.
        unsafe {
            arg::<*mut *const c_char>(args, 1).clear();
            arg::<*mut *const c_char>(args, 2).clear();
            (0..room(args[3], args[4]))
                .for_each(|index| arg::<*mut *const c_char>(args, 3).add(index).clear());
        }
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        let mut name = result as *const c_char;
        // SAFETY: each pointer is null or a place for one name, and the array has the room that the
        // JIT named.
        unsafe {
            Value::transfer(&mut name, codec);
            for (index, count) in [(1, 1), (2, 1), (3, room(args[3], args[4]))] {
                items(arg::<*mut *const c_char>(args, index), count, codec);
            }
        }
        name as u64
    }
}

/// `getStaticFieldContent` and `getObjectContent`.
pub struct Content<const OF_FIELD: bool>;

impl<const OF_FIELD: bool> Irregular for Content<OF_FIELD> {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        key.put_handle(if OF_FIELD { Kind::Field } else { Kind::Object }, args[0]);
        key.put_number(room(args[1], args[2]) as u64);
        key.put_number((args[3] as u32).into());
        key.push((OF_FIELD && bool::from_word(args[4])).into());
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        let known = codec.number(bool::from_word(result).into());
        let size = room(args[1], args[2]);
        // SAFETY: the buffer has `size` bytes, at any alignment.
        unsafe {
            match (known, size) {
                (0, _) => {}
                // A pointer or an object handle is marked as one, so that two runs of a program
                // hash alike.
                (_, 8) => {
                    let word = arg::<*mut u64>(args, 1);
                    let value = if C::LOADING { 0 } else { word.read_unaligned() };
                    let is_address = looks_like_address(value);
                    word.write_unaligned(if is_address {
                        codec.handle(Kind::Object, value)
                    } else {
                        codec.number(value)
                    });
                }
                _ => fill(args[1], size, size, codec),
            }
        }
        known
    }
}

/// `getBoundaries` and `getVars`: a count, an array of `T` that the JIT will free, and a setting of
/// type `S`.
pub struct DebugRequest<T, S>(PhantomData<(T, S)>);

impl<T: Value, S: Value> Irregular for DebugRequest<T, S> {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        key.put_handle(Kind::Method, args[0]);
    }

    unsafe fn transfer<C: Codec>(args: &Args, _: u64, codec: &mut C) -> u64 {
        let count = arg::<*mut u32>(args, 1);
        let array = arg::<*mut *const T>(args, 2);
        // SAFETY: the three outputs are the JIT's own places, and the runtime's array has `count`
        // items.
        unsafe {
            Param::transfer(count, codec);
            *array = codec.array(*array, *count as usize);
            Param::transfer(arg::<*mut S>(args, 3), codec);
        }
        0
    }
}

/// All that spmi needs to know of a `PatchpointInfo`, which it stores as bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PatchpointLayout {
    /// Without the locals.
    pub fixed_bytes: usize,
    /// Of the number of locals.
    pub count_offset: usize,
}

impl PatchpointLayout {
    pub(crate) const NET9: Self = PatchpointLayout {
        fixed_bytes: size_of::<PatchpointInfo9>(),
        count_offset: offset_of!(PatchpointInfo9, number_of_locals),
    };
    pub(crate) const NET10: Self = PatchpointLayout {
        fixed_bytes: size_of::<PatchpointInfo>(),
        count_offset: offset_of!(PatchpointInfo, number_of_locals),
    };

    /// The unused arguments of `getOSRInfo_11` that carry it, by their indexes.
    pub(crate) fn as_arguments(self) -> [(usize, u64); 2] {
        [(1, self.fixed_bytes as u64), (2, self.count_offset as u64)]
    }

    fn of_arguments(args: &Args) -> Self {
        PatchpointLayout {
            fixed_bytes: args[1] as usize,
            count_offset: args[2] as usize,
        }
    }

    /// The size with the locals.
    ///
    /// # Safety
    /// `info` points to the fixed part of one, at any alignment.
    pub unsafe fn size(self, info: *const u8) -> usize {
        // SAFETY: the number of locals lies in the fixed part.
        let locals = unsafe { info.add(self.count_offset).cast::<u32>().read_unaligned() };
        self.fixed_bytes + 4 * locals as usize
    }
}

/// `getOSRInfo`, in the form of a version of .NET.
pub struct OsrInfo<const MAJOR: u32>;

impl<const MAJOR: u32> Irregular for OsrInfo<MAJOR> {
    unsafe fn put(_: &Args, _: &mut Vec<u8>) {}

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        // SAFETY: the argument is a place for an offset, and a result that is not null is a whole
        // `PatchpointInfo`.
        unsafe {
            Param::transfer(arg::<*mut u32>(args, 0), codec);
            if codec.number((result != 0).into()) == 0 {
                return 0;
            }
            let layout = match MAJOR {
                9 => PatchpointLayout::NET9,
                10 => PatchpointLayout::NET10,
                _ => PatchpointLayout::of_arguments(args),
            };
            let size = if C::LOADING {
                0
            } else {
                layout.size(result as *const u8)
            };
            let (info, length) = codec.bytes(result as *const u8, size);
            let has_fixed_part = length >= layout.fixed_bytes;
            codec.require(has_fixed_part && layout.size(info) == length);
            info as u64
        }
    }
}

/// `convertPInvokeCalliToCall`, which changes a resolved token in place.
pub struct ConvertCalli;

impl Irregular for ConvertCalli {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        // SAFETY: the first argument points to a token that the JIT has filled in.
        unsafe { arg::<*mut ResolvedToken>(args, 0).put(key) };
        key.push(bool::from_word(args[1]).into());
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        let converted = codec.number(bool::from_word(result).into());
        // SAFETY: the first argument points to one token.
        unsafe {
            items(
                arg::<*mut ResolvedToken>(args, 0),
                converted.min(1) as usize,
                codec,
            )
        };
        converted
    }
}

/// `updateEntryPointForTailCall`, whose one parameter is both the question and the answer.
pub struct UpdateLookup;

impl Irregular for UpdateLookup {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        // SAFETY: the argument points to a lookup that the JIT has filled in.
        unsafe { arg::<*mut ConstLookup>(args, 0).read().transfer(key) }
    }

    unsafe fn transfer<C: Codec>(args: &Args, _: u64, codec: &mut C) -> u64 {
        // SAFETY: the argument points to one lookup.
        unsafe { Param::transfer(arg::<*mut ConstLookup>(args, 0), codec) };
        0
    }
}

/// `getPgoInstrumentationResults`. The answer is the result, the `dynamicPgo` flag, and a
/// [`profile::Profile`].
pub struct PgoResults<const WITH_DYNAMIC_FLAG: bool>;

impl<const WITH_DYNAMIC_FLAG: bool> Irregular for PgoResults<WITH_DYNAMIC_FLAG> {
    unsafe fn put(args: &Args, key: &mut Vec<u8>) {
        key.put_handle(Kind::Method, args[0]);
    }

    unsafe fn clear(args: &Args) {
        // SAFETY: each of the four is null, or a place for a value of that type.
        unsafe {
            arg::<*mut usize>(args, 1).clear();
            arg::<*mut u32>(args, 2).clear();
            arg::<*mut usize>(args, 3).clear();
            arg::<*mut PgoSource>(args, 4).clear();
        }
    }

    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64 {
        let result = codec.number((result as u32).into());
        // SAFETY: the outputs are the JIT's own places, and after a success the schema has `count`
        // items.
        unsafe {
            let mut absent = false;
            Param::transfer(
                if WITH_DYNAMIC_FLAG {
                    arg::<*mut bool>(args, 5)
                } else {
                    &raw mut absent
                },
                codec,
            );
            Param::transfer(arg::<*mut PgoSource>(args, 4), codec);
            let schema = arg::<*mut _>(args, 1);
            let count = arg::<*mut u32>(args, 2);
            let data = arg::<*mut _>(args, 3);
            (*schema, *count, *data) =
                codec.profile(*schema, if result == 0 { *count } else { 0 }, *data);
        }
        result
    }
}
