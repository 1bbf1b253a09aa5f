//! One adapted call, with its arguments in both forms.
//!
//! Every `unsafe` block here rests on the promise with which the [`Crossing`] was made: the
//! arguments are valid as the call requires, until it returns.

use super::adapter::{Adapter, Passing};
use super::mapping::Mapping;
use super::place::Scratch;
use crate::calls::{Call, Class};
use crate::codec::transfer::Codec;
use crate::model::Extent;
use crate::word::Args;

pub struct Crossing<'a> {
    adapter: &'a Adapter,
    theirs: Args,
    ours: Args,
    /// How many structs each argument had room for when the call began.
    rooms: [usize; crate::word::ARGUMENTS],
    /// Holds the converted copies.
    _scratch: Scratch,
}

/// A call in spmi's own structs and numbers.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub call: Call,
    pub args: &'a Args,
    /// If the interface's differ.
    pub crossing: Option<&'a Crossing<'a>>,
}

/// One struct that an argument points to.
struct Pair<'a> {
    mapping: &'a Mapping,
    theirs: *mut u8,
    ours: *mut u8,
    is_written: bool,
}

/// # Safety
/// The arguments are valid as the call requires.
unsafe fn count(extent: Extent, args: &Args) -> usize {
    match extent {
        Extent::One => 1,
        Extent::Argument(index) => args[index] as u32 as usize,
        // SAFETY: the call takes a pointer to a size there.
        Extent::Behind(index) => unsafe { *(args[index] as *const usize) },
    }
}

impl<'a> Crossing<'a> {
    /// For a call that a JIT has made.
    ///
    /// # Safety
    /// The arguments are valid as the call requires, for as long as the result lives.
    pub unsafe fn of_theirs(adapter: &'a Adapter, theirs: &Args) -> Self {
        // SAFETY: this function's own promise.
        unsafe { Self::new(adapter, theirs, true) }
    }

    /// For a call that spmi makes.
    ///
    /// # Safety
    /// As for [`Crossing::of_theirs`].
    pub unsafe fn of_ours(adapter: &'a Adapter, ours: &Args) -> Self {
        // SAFETY: this function's own promise.
        unsafe { Self::new(adapter, ours, false) }
    }

    unsafe fn new(adapter: &'a Adapter, given: &Args, is_theirs: bool) -> Self {
        let mut scratch = Scratch::default();
        let mut other = *given;
        let mut rooms = [0; crate::word::ARGUMENTS];
        for (index, passing) in &adapter.arguments {
            let word = given[*index];
            other[*index] = match passing {
                Passing::Number(numbers) if is_theirs => numbers.to_ours(word),
                Passing::Number(numbers) => numbers.to_theirs(word),
                Passing::Given(value) => *value,
                Passing::WrittenNumber(_) if word != 0 => scratch.allocate(4) as u64,
                Passing::Structs {
                    mapping, extent, ..
                } if word != 0 => {
                    // SAFETY: the arguments are valid.
                    rooms[*index] = unsafe { count(*extent, given) };
                    let bytes = match is_theirs {
                        true => mapping.our_bytes,
                        false => mapping.their_bytes,
                    };
                    scratch.allocate(rooms[*index] * bytes) as u64
                }
                _ => word,
            };
        }
        let (theirs, ours) = match is_theirs {
            true => (*given, other),
            false => (other, *given),
        };
        let mut crossing = Crossing {
            adapter,
            theirs,
            ours,
            rooms,
            _scratch: Scratch::default(),
        };
        // Of an array that is to be filled, nothing is read.
        let is_array = |index: usize| rooms[index] > 1;
        for (index, pair) in crossing.pairs() {
            // SAFETY: one is the caller's struct, and the other a copy of the right size.
            unsafe {
                match is_theirs {
                    _ if pair.is_written && is_array(index) => {}
                    true => (pair.mapping).to_ours(pair.theirs, pair.ours, Some(&mut scratch)),
                    false => (pair.mapping).to_theirs(pair.ours, pair.theirs, Some(&mut scratch)),
                }
            }
        }
        crossing._scratch = scratch;
        crossing
    }

    pub fn asked(&self) -> Asked<'_> {
        Asked {
            call: self.adapter.call,
            args: &self.ours,
            crossing: Some(self),
        }
    }

    /// The structs that the arguments hold now, each with the index of its argument.
    fn pairs(&self) -> impl Iterator<Item = (usize, Pair<'a>)> {
        let arrays = (self.adapter.arguments.iter()).filter_map(|(index, passing)| match passing {
            Passing::Structs {
                mapping,
                extent,
                is_written,
            } => Some((*index, mapping, *extent, *is_written)),
            _ => None,
        });
        arrays.flat_map(move |(index, mapping, extent, is_written)| {
            // SAFETY: the arguments are valid.
            let used = unsafe { count(extent, &self.ours) }.min(self.rooms[index]);
            (0..used).map(move |item| {
                let pair = Pair {
                    mapping,
                    theirs: (self.theirs[index] as *mut u8)
                        .wrapping_add(item * mapping.their_bytes),
                    ours: (self.ours[index] as *mut u8).wrapping_add(item * mapping.our_bytes),
                    is_written,
                };
                (index, pair)
            })
        })
    }

    fn written(&self) -> impl Iterator<Item = Pair<'a>> {
        self.pairs().map(|it| it.1).filter(|pair| pair.is_written)
    }

    /// Converts each number that the runtime writes through a pointer.
    fn convert_written_numbers(&self, to_ours: bool) {
        for (index, passing) in &self.adapter.arguments {
            let theirs = self.theirs[*index] as *mut u32;
            let ours = self.ours[*index] as *mut u32;
            let Passing::WrittenNumber(numbers) = passing else {
                continue;
            };
            // SAFETY: both are null, or places for one number.
            unsafe {
                match to_ours {
                    _ if theirs.is_null() => {}
                    true => *ours = numbers.to_ours((*theirs).into()) as u32,
                    false => *theirs = numbers.to_theirs((*ours).into()) as u32,
                }
            }
        }
    }

    /// Calls the runtime with their arguments, and leaves its answer in ours too.
    pub fn call(&self, runtime: impl FnOnce(&Args) -> u64) -> u64 {
        for pair in self.written() {
            // SAFETY: these are their struct and ours.
            unsafe {
                pair.mapping.clear_outputs(pair.theirs);
                pair.mapping.to_theirs(pair.ours, pair.theirs, None);
            }
        }
        self.convert_written_numbers(false);
        let result = runtime(&self.theirs);
        for pair in self.written() {
            // SAFETY: these are their struct and ours.
            unsafe { pair.mapping.to_ours(pair.theirs, pair.ours, None) };
        }
        self.convert_written_numbers(true);
        let numbers = self.adapter.result.as_ref();
        numbers.map_or(result, |numbers| numbers.to_ours(result))
    }

    /// Gives the JIT the answer that is in our arguments. Returns the result for it.
    pub fn finish(&self, result: u64) -> u64 {
        for pair in self.written() {
            // SAFETY: these are their struct and ours.
            unsafe { pair.mapping.to_theirs(pair.ours, pair.theirs, None) };
        }
        self.convert_written_numbers(false);
        let numbers = self.adapter.result.as_ref();
        numbers.map_or(result, |numbers| numbers.to_theirs(result))
    }

    /// Appends what spmi does not know of the question, or of an output.
    pub fn put_unknown(&self, key: &mut Vec<u8>) {
        for (index, passing) in &self.adapter.arguments {
            if let Passing::Added(shape) = passing {
                let mut word = self.theirs[*index];
                // SAFETY: the shape is that of a number or a handle, in the low bytes of the word.
                unsafe { shape.transfer((&raw mut word).cast(), 1, key) };
            }
        }
        let is_output = self.adapter.call.class() == Class::Output;
        for (_, pair) in self.pairs() {
            // SAFETY: this is their struct, and the JIT has filled in these fields.
            unsafe {
                pair.mapping.unknown_inputs.transfer(pair.theirs, 1, key);
                (pair.mapping.unknown).transfer(pair.theirs, is_output.into(), key);
            }
        }
    }

    pub fn has_unknown_inputs(&self) -> bool {
        self.adapter.has_unknown_inputs()
    }
}

impl<'a> Asked<'a> {
    /// A call that needs no conversion.
    #[inline]
    pub fn plain(call: Call, args: &'a Args) -> Self {
        Asked {
            call,
            args,
            crossing: None,
        }
    }

    /// # Safety
    /// As for [`Call::put_question`].
    #[inline]
    pub unsafe fn put_question(self, key: &mut Vec<u8>) {
        // SAFETY: this function's own promise.
        unsafe { self.call.put_question(self.args, key) };
        if let Some(crossing) = self.crossing {
            crossing.put_unknown(key);
        }
    }

    /// # Safety
    /// As for [`Call::transfer_answer`].
    #[inline]
    pub unsafe fn transfer_answer<C: Codec>(self, result: u64, codec: &mut C) -> u64 {
        // SAFETY: this function's own promise.
        let result = unsafe { self.call.transfer_answer(self.args, result, codec) };
        for pair in self.crossing.into_iter().flat_map(Crossing::written) {
            // SAFETY: this is their struct. When saving, it was cleared and then filled in.
            unsafe { pair.mapping.unknown.transfer(pair.theirs, 1, codec) };
        }
        result
    }
}
