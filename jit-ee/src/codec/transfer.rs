//! Moving values between a call's memory and a record.
//!
//! Each type lists its fields once, in [`Value::transfer`]. Run with a `Vec<u8>` that saves them,
//! and run with a [`Loader`] it restores them, so the two directions cannot disagree. Padding and
//! fields that the runtime leaves unwritten are never touched.

use super::arena::Arena;
use super::profile;
use super::wire::{Kind, Put, Reader};
use crate::constants::*;
use crate::handles::*;
use crate::structs::*;
use crate::word::{Args, Word};
use std::ffi::{CStr, c_char};

/// One direction of transfer. Each method takes the value in memory and returns the value that
/// belongs there.
pub trait Codec {
    const LOADING: bool;

    fn number(&mut self, number: u64) -> u64;
    fn handle(&mut self, kind: Kind, handle: u64) -> u64;

    /// States what every answer of the runtime's satisfies, such as fitting the caller's buffer. A
    /// record that does not is damaged, and its reader fails.
    fn require(&mut self, _holds: bool) {}

    /// Transfers `count` values that the answer points to.
    ///
    /// # Safety
    /// When saving, `items` points to `count` values.
    unsafe fn array<T: Value>(&mut self, items: *const T, count: usize) -> *const T;

    /// Transfers bytes that the answer points to. Loaded bytes are followed by a zero.
    ///
    /// # Safety
    /// When saving, `bytes` points to `length` bytes.
    unsafe fn bytes(&mut self, bytes: *const u8, length: usize) -> (*const u8, usize);

    /// Transfers a method body, keeping pointers equal that were equal.
    ///
    /// # Safety
    /// As for [`Codec::bytes`].
    unsafe fn il(&mut self, il: *const u8, length: usize) -> (*const u8, usize);

    /// Transfers a profile's schema and data.
    ///
    /// # Safety
    /// When saving, `schema` has `count` items, which describe `data`.
    unsafe fn profile(
        &mut self,
        schema: *const PgoSchema,
        count: u32,
        data: *const u8,
    ) -> (*const PgoSchema, u32, *const u8);
}

impl Codec for Vec<u8> {
    const LOADING: bool = false;

    #[inline]
    fn number(&mut self, number: u64) -> u64 {
        self.put_number(number);
        number
    }

    #[inline]
    fn handle(&mut self, kind: Kind, handle: u64) -> u64 {
        self.put_handle(kind, handle);
        handle
    }

    unsafe fn array<T: Value>(&mut self, items: *const T, count: usize) -> *const T {
        for index in 0..count {
            // SAFETY: the array has `count` items. It may be read-only, hence the copy.
            unsafe { items.add(index).read().transfer(self) };
        }
        items
    }

    unsafe fn bytes(&mut self, bytes: *const u8, length: usize) -> (*const u8, usize) {
        // SAFETY: when saving, there are `length` bytes there.
        self.put_bytes(unsafe { c_slice(bytes, length) });
        (bytes, length)
    }

    unsafe fn il(&mut self, il: *const u8, length: usize) -> (*const u8, usize) {
        self.put_handle(Kind::Address, il as u64);
        // SAFETY: when saving, the IL has `length` bytes.
        unsafe { self.bytes(il, length) }
    }

    unsafe fn profile(
        &mut self,
        schema: *const PgoSchema,
        count: u32,
        data: *const u8,
    ) -> (*const PgoSchema, u32, *const u8) {
        self.put_number(count.into());
        // SAFETY: the schema has `count` items, whose offsets lie within the data. Running code
        // keeps changing that, so each value is read once. A static profile is not aligned.
        unsafe {
            for item in c_slice(schema, count as usize) {
                let start = data.add(item.offset);
                let size = item.kind.element_size();
                let values = (0..item.count.max(0) as usize).map(|index| match size {
                    4 => start.cast::<u32>().add(index).read_unaligned().into(),
                    8 => start.cast::<u64>().add(index).read_unaligned(),
                    _ => 0,
                });
                profile::put_item(self, item.kind, item.il_offset, item.other, values);
            }
        }
        (schema, count, data)
    }
}

/// Restores values from a record, backing their pointers with an arena.
pub struct Loader<'a> {
    pub reader: Reader<'a>,
    pub arena: &'a mut Arena,
}

impl<'a> Loader<'a> {
    pub fn new(bytes: &'a [u8], arena: &'a mut Arena) -> Self {
        Loader {
            reader: Reader::new(bytes),
            arena,
        }
    }

    /// The next value. Its pointers lead into the arena.
    pub fn load<T: Value + Default>(&mut self) -> T {
        let mut value = T::default();
        // SAFETY: loading follows no pointer that it did not make.
        unsafe { value.transfer(self) };
        value
    }
}

impl Codec for Loader<'_> {
    const LOADING: bool = true;

    #[inline]
    fn require(&mut self, holds: bool) {
        if !holds {
            self.reader.fail();
        }
    }

    #[inline]
    fn number(&mut self, _: u64) -> u64 {
        self.reader.word()
    }

    #[inline]
    fn handle(&mut self, _: Kind, _: u64) -> u64 {
        self.reader.word()
    }

    unsafe fn array<T: Value>(&mut self, _: *const T, count: usize) -> *const T {
        let count = self.reader.bounded(count as u64);
        if count == 0 {
            return std::ptr::null();
        }
        let items = self.arena.allocate::<T>(count);
        for index in 0..count {
            // SAFETY: the array was just allocated, and all zeroes is a value of every `Value`.
            unsafe { (*items.add(index)).transfer(self) };
        }
        items
    }

    unsafe fn bytes(&mut self, _: *const u8, _: usize) -> (*const u8, usize) {
        let bytes = self.reader.bytes();
        (self.arena.copy(bytes), bytes.len())
    }

    unsafe fn il(&mut self, _: *const u8, _: usize) -> (*const u8, usize) {
        let address = self.reader.word();
        let bytes = self.reader.bytes();
        if self.arena.in_recorded_process {
            return (address as *const u8, bytes.len());
        }
        // The length is part of the identity, so that a crafted record cannot make a copy seem
        // longer than it is.
        let identity = address ^ (bytes.len() as u64).rotate_right(16);
        let copy = self
            .arena
            .il
            .iter()
            .find(|copy| copy.0 == identity)
            .map(|copy| copy.1)
            .unwrap_or_else(|| {
                let copy = self.arena.copy(bytes);
                self.arena.il.push((identity, copy));
                copy
            });
        (copy, bytes.len())
    }

    unsafe fn profile(
        &mut self,
        _: *const PgoSchema,
        _: u32,
        _: *const u8,
    ) -> (*const PgoSchema, u32, *const u8) {
        let items = profile::read_items(&mut self.reader);
        if items.is_empty() {
            return (std::ptr::null(), 0, std::ptr::null());
        }
        let mut layout: Vec<_> = items.iter().map(profile::ProfileItem::schema).collect();
        let data = self.arena.allocate::<u8>(profile::lay_out(&mut layout, 0));
        let schema = self.arena.allocate::<PgoSchema>(layout.len());
        // SAFETY: both blocks were allocated to fit the layout.
        unsafe {
            schema.copy_from_nonoverlapping(layout.as_ptr(), layout.len());
            for (item, place) in items.iter().zip(&layout) {
                let size = item.kind.element_size();
                for (index, value) in item.values.iter().enumerate() {
                    data.add(place.offset + index * size)
                        .copy_from_nonoverlapping(value.to_le_bytes().as_ptr(), size);
                }
            }
        }
        (schema, layout.len() as u32, data)
    }
}

/// Something that the runtime answers with. All zeroes must be a valid value.
pub trait Value: Copy {
    /// Saves or restores the part that the runtime writes.
    ///
    /// # Safety
    /// When saving, the value's pointers are valid.
    unsafe fn transfer<C: Codec>(&mut self, codec: &mut C);

    /// Saves the part that the JIT fills in, for the few structs that go both ways.
    ///
    /// # Safety
    /// That part is initialised.
    unsafe fn put_input(_this: *const Self, _key: &mut Vec<u8>) {}

    /// Zeroes the part that the runtime writes, so that a field it skips is the same live and in
    /// replay.
    ///
    /// # Safety
    /// `this` is writable.
    unsafe fn clear(this: *mut Self) {
        // SAFETY: `this` is a place for one value, and all zeroes is a value of every `Value`.
        unsafe { this.write_bytes(0, 1) }
    }
}

/// A struct that the JIT passes to ask about.
pub trait Input {
    /// Saves the fields that decide the answer.
    ///
    /// # Safety
    /// `this` and its pointers are valid.
    unsafe fn put(this: *const Self, key: &mut Vec<u8>);
}

/// A parameter of a question. All methods need it to be valid as the call requires.
pub(crate) trait Param: Word {
    unsafe fn put(self, key: &mut Vec<u8>);
    unsafe fn clear(self) {}
    unsafe fn transfer<C: Codec>(self, _codec: &mut C) {}
}

impl<T: Input> Param for *const T {
    unsafe fn put(self, key: &mut Vec<u8>) {
        key.push((!self.is_null()).into());
        if !self.is_null() {
            // SAFETY: it is not null, so it points to an input that the JIT has filled in.
            unsafe { T::put(self, key) }
        }
    }
}

impl<T: Value> Param for *mut T {
    unsafe fn put(self, key: &mut Vec<u8>) {
        // The runtime may answer differently when it is not asked for everything.
        key.push((!self.is_null()).into());
        if !self.is_null() {
            // SAFETY: it is not null, so it points to a value whose input fields are set.
            unsafe { T::put_input(self, key) }
        }
    }

    unsafe fn clear(self) {
        if !self.is_null() {
            // SAFETY: it is not null, so it is a place for one value.
            unsafe { T::clear(self) }
        }
    }

    unsafe fn transfer<C: Codec>(self, codec: &mut C) {
        // SAFETY: it is null or a place for one value, which `clear` has initialised.
        unsafe {
            if C::LOADING {
                Param::clear(self);
            }
            if let Some(value) = self.as_mut() {
                value.transfer(codec);
            }
        }
    }
}

/// A call whose parameters depend on each other, such as a buffer and its size. The table names its
/// implementation. All methods need `args` to be valid as the call requires.
pub(crate) trait Irregular {
    unsafe fn put(args: &Args, key: &mut Vec<u8>);
    unsafe fn clear(_args: &Args) {}
    unsafe fn transfer<C: Codec>(args: &Args, result: u64, codec: &mut C) -> u64;
}

/// Implements [`Value`] and [`Param`] for a type that fits a register, given how to transfer one.
macro_rules! scalar {
    ($ty:ty, |$value:ident, $codec:ident| $transfer:expr) => {
        impl Value for $ty {
            #[inline]
            unsafe fn transfer<C: Codec>(&mut self, $codec: &mut C) {
                let $value = *self;
                *self = $transfer;
            }
        }

        impl Param for $ty {
            #[inline]
            unsafe fn put(mut self, key: &mut Vec<u8>) {
                // SAFETY: there is no pointer to follow.
                unsafe { Value::transfer(&mut self, key) }
            }
        }
    };
}

impl<T: Enumeration> Value for T {
    #[inline]
    unsafe fn transfer<C: Codec>(&mut self, codec: &mut C) {
        *self = T::from_number(codec.number(self.number().into()) as u32);
    }
}

impl<T: Enumeration> Param for T {
    #[inline]
    unsafe fn put(self, key: &mut Vec<u8>) {
        key.put_number(self.number().into());
    }
}

scalar!(bool, |value, codec| codec.number(value.into()) != 0);
scalar!(u8, |value, codec| codec.number(value.into()) as u8);
scalar!(u16, |value, codec| codec.number(value.into()) as u16);
scalar!(u32, |value, codec| codec.number(value.into()) as u32);
scalar!(i32, |value, codec| codec.number((value as u32).into())
    as i32);
scalar!(u64, |value, codec| codec.number(value));
scalar!(usize, |value, codec| codec.number(value as u64) as usize);
scalar!(ClassHandle, |value, codec| Self(
    codec.handle(Kind::Class, value.0)
));
scalar!(MethodHandle, |value, codec| Self(
    codec.handle(Kind::Method, value.0)
));
scalar!(FieldHandle, |value, codec| Self(
    codec.handle(Kind::Field, value.0)
));
scalar!(ModuleHandle, |value, codec| Self(
    codec.handle(Kind::Module, value.0)
));
scalar!(ObjectHandle, |value, codec| Self(
    codec.handle(Kind::Object, value.0)
));
scalar!(ContextHandle, |value, codec| Self(
    codec.handle(Kind::Context, value.0)
));
scalar!(ArgList, |value, codec| Self(
    codec.handle(Kind::Signature, value.0)
));
scalar!(Address, |value, codec| Self(
    codec.handle(Kind::Address, value.0)
));

impl Value for () {
    unsafe fn transfer<C: Codec>(&mut self, _: &mut C) {}
}

impl<T: Value, const N: usize> Value for [T; N] {
    unsafe fn transfer<C: Codec>(&mut self, codec: &mut C) {
        // SAFETY: the pointers in each item are as valid as those in the array.
        self.iter_mut()
            .for_each(|item| unsafe { item.transfer(codec) });
    }
}

/// A C string, or null.
impl Value for *const c_char {
    unsafe fn transfer<C: Codec>(&mut self, codec: &mut C) {
        if codec.number((!self.is_null()).into()) == 0 {
            *self = std::ptr::null();
            return;
        }
        // SAFETY: when saving, a pointer that is not null is a C string.
        unsafe {
            let length = if C::LOADING {
                0
            } else {
                CStr::from_ptr(*self).count_bytes()
            };
            *self = codec.bytes(self.cast(), length).0.cast();
        }
    }
}

impl Input for c_char {
    unsafe fn put(this: *const Self, key: &mut Vec<u8>) {
        // SAFETY: a `char` input is a C string.
        key.put_bytes(unsafe { CStr::from_ptr(this) }.to_bytes());
    }
}
