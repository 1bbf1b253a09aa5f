//! Recording a call that is not in the table, from its declaration.
//!
//! Its key is [`NEW_CALL`], its name, whether it can be lent, and its inputs. Its answer starts with
//! the watched fields that the runtime left as they were, since it may have read those: the answer
//! is given only to a JIT that passes the same. The result and the outputs follow.

use super::arguments::Location;
use super::shape::{Leaf, Shape, count_at, transfer_bytes};
use super::usage::{Argument, Declared, Extent, Flow, Usage};
use crate::calls::{Class, NEW_CALL};
use crate::codec::transfer::{Codec, Loader};
use crate::codec::wire::{Put, Reader};
use crate::description::{CallKind, Description, Signature};
use crate::word::WideArgs;

#[derive(Debug)]
pub struct NewCall {
    pub name: String,
    /// Never [`Class::Computed`].
    pub class: Class,
    arguments: Vec<Argument>,
    result: Shape,
}

/// A new call in progress.
pub struct Asking<'a> {
    call: &'a NewCall,
    args: &'a WideArgs,
    /// How many items each argument had room for when the call began.
    rooms: Vec<usize>,
    /// The watched fields, as the JIT passed them.
    before: Vec<u64>,
}

impl NewCall {
    pub(super) fn new(
        signature: &Signature,
        locations: &[Location],
        description: &Description,
    ) -> Result<NewCall, String> {
        let declared = Declared {
            signature,
            locations,
            description,
        };
        let arguments = (0..locations.len()).map(|index| declared.argument(index));
        let arguments: Vec<Argument> = arguments.collect::<Result<_, _>>()?;
        let result = match signature.result.is_void() {
            true => Shape::default(),
            false => Shape::of(&signature.result, description)
                .map_err(|why| format!("its result: {why}"))?,
        };
        let flows = || arguments.iter().filter_map(Argument::flow);
        let has_answer = !result.leaves.is_empty() || flows().any(|flow| flow != Flow::In);
        let is_watched = flows().any(|flow| flow == Flow::Watched);
        let class = match signature.kind {
            Some(CallKind::Notice | CallKind::Output) if has_answer => {
                return Err("it has an answer, so it is no notice or output".into());
            }
            Some(CallKind::Notice) => Class::Notice,
            _ if !has_answer => Class::Output,
            Some(CallKind::Fact) if !is_watched => Class::Fact,
            _ => Class::State,
        };
        Ok(NewCall {
            name: signature.name.clone(),
            class,
            arguments,
            result,
        })
    }

    /// # Safety
    /// The arguments are valid as the call requires, for as long as the result lives.
    pub unsafe fn begin<'a>(&'a self, args: &'a WideArgs) -> Asking<'a> {
        let mut asking = Asking {
            call: self,
            args,
            rooms: Vec::new(),
            before: Vec::new(),
        };
        let room = |argument: &Argument| match argument.usage {
            Usage::Pointer { extent, .. } if !asking.pointer(argument.location).is_null() => {
                asking.count(extent)
            }
            _ => 0,
        };
        asking.rooms = self.arguments.iter().map(room).collect();
        asking.before = asking.watched_values();
        asking
    }
}

impl Argument {
    fn flow(&self) -> Option<Flow> {
        match self.usage {
            Usage::Value(_) => None,
            Usage::Pointer { flow, .. } => Some(flow),
            Usage::Returned { .. } => Some(Flow::Out),
        }
    }
}

// Every `unsafe` block below rests on the promise of `NewCall::begin`.
impl Asking<'_> {
    fn pointer(&self, location: Location) -> *mut u8 {
        // SAFETY: the argument is a pointer, in one word.
        unsafe { *location.address(self.args).cast() }
    }

    fn count(&self, extent: Extent) -> usize {
        let (holder, place) = match extent {
            Extent::Fixed(count) => return count,
            Extent::In(location, place) => (location.address(self.args), place),
            Extent::Behind(location, place) => (self.pointer(location), place),
        };
        if holder.is_null() {
            return 0;
        }
        // SAFETY: the argument, or what it points to, has this place.
        unsafe { count_at(place, holder) }
    }

    /// What the arguments point to: the items, their shape, their number and their flow.
    fn pointees(&self) -> impl Iterator<Item = (*mut u8, &Shape, usize, Flow)> {
        let arguments = self.call.arguments.iter().zip(&self.rooms);
        arguments.filter_map(|(argument, &room)| match &argument.usage {
            Usage::Pointer { item, flow, .. } => {
                Some((self.pointer(argument.location), item, room, *flow))
            }
            _ => None,
        })
    }

    fn watched(&self) -> impl Iterator<Item = (*mut u8, &Leaf)> {
        let structs = self.pointees();
        let watched = structs.filter(|&(_, _, room, flow)| flow == Flow::Watched && room > 0);
        watched.flat_map(|(base, shape, ..)| shape.leaves.iter().map(move |leaf| (base, leaf)))
    }

    fn watched_values(&self) -> Vec<u64> {
        // SAFETY: each leaf is one of its struct's.
        let read = |(base, leaf): (*mut u8, &Leaf)| unsafe { leaf.place.read(base) };
        self.watched().map(read).collect()
    }

    pub fn put_question(&self, key: &mut Vec<u8>) {
        key.push(NEW_CALL);
        key.put_bytes(self.call.name.as_bytes());
        key.push((self.call.class == Class::Fact).into());
        for argument in &self.call.arguments {
            match &argument.usage {
                // SAFETY: the argument has this shape, and saving writes nothing.
                Usage::Value(shape) => unsafe {
                    shape.transfer(argument.location.address(self.args), 1, key);
                },
                _ => key.push((!self.pointer(argument.location).is_null()).into()),
            }
        }
        for (items, shape, room, flow) in self.pointees() {
            if matches!(flow, Flow::In | Flow::InOut) {
                // SAFETY: the JIT has filled in that many items.
                unsafe { shape.transfer(items, room, key) };
            }
        }
    }

    /// Zeroes what the runtime is about to fill in.
    pub fn clear_answer(&self) {
        for (items, shape, room, flow) in self.pointees() {
            if flow == Flow::Out && room > 0 {
                // SAFETY: the JIT has made room for that many items.
                unsafe { items.write_bytes(0, room * shape.bytes) };
            }
        }
        for (place, ..) in self.returned() {
            // SAFETY: it is a place for a pointer.
            unsafe { *place = 0 };
        }
    }

    fn returned(&self) -> impl Iterator<Item = (*mut u64, usize, Extent)> {
        (self.call.arguments.iter()).filter_map(|argument| match argument.usage {
            Usage::Returned { item_bytes, extent } => {
                let place = self.pointer(argument.location).cast::<u64>();
                (!place.is_null()).then_some((place, item_bytes, extent))
            }
            _ => None,
        })
    }

    /// Appends the runtime's answer. Returns the indexes of the watched fields that it changed.
    pub fn save_answer(&self, result: u64, answer: &mut Vec<u8>) -> Vec<usize> {
        let after = self.watched_values();
        let (kept, changed): (Vec<usize>, _) =
            (0..after.len()).partition(|&index| after[index] == self.before[index]);
        answer.put_number(kept.len() as u64);
        let watched: Vec<_> = self.watched().collect();
        for index in kept {
            let (base, leaf) = watched[index];
            answer.put_number(index as u64);
            // SAFETY: the leaf is one of its struct's, and holds no pointer.
            unsafe { leaf.transfer(base, answer) };
        }
        self.transfer(result, answer);
        changed
    }

    /// Whether a recorded answer is one to this question. `is_written` tells of a watched field
    /// whether the runtime was ever seen to change it.
    pub fn accepts(&self, answer: &[u8], is_written: impl Fn(usize) -> bool) -> bool {
        let mut reader = Reader::new(answer);
        (0..reader.length()).all(|_| {
            let index = reader.word() as usize;
            let value = reader.word();
            self.before.get(index) == Some(&value) || is_written(index)
        })
    }

    /// Gives the JIT a recorded answer. Returns the result.
    pub fn load_answer(&self, loader: &mut Loader) -> u64 {
        for _ in 0..2 * loader.reader.length() {
            loader.reader.word();
        }
        self.transfer(0, loader)
    }

    fn transfer<C: Codec>(&self, mut result: u64, codec: &mut C) -> u64 {
        // SAFETY: a result lies in the low bytes of its word, and each pointer has the room that
        // was counted. When saving, the runtime has just filled them in.
        unsafe {
            (self.call.result).transfer((&raw mut result).cast(), 1, codec);
            for (items, shape, room, flow) in self.pointees() {
                if flow != Flow::In {
                    shape.transfer(items, room, codec);
                }
            }
            for (place, item_bytes, extent) in self.returned() {
                let length = self.count(extent).saturating_mul(item_bytes);
                *place = match codec.number((*place != 0).into()) {
                    0 => 0,
                    _ => transfer_bytes(*place, length, codec),
                };
            }
        }
        result
    }
}
