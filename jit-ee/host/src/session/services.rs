//! Notices, outputs and computed answers: the calls that never miss.
//!
//! Every `unsafe` block here needs only that the arguments are those the JIT passed to that call.

use super::questions::put_mark_key;
use super::{Role, State};
use crate::capture::{c_text, metadata_value};
use crate::memory::Memory;
use jit_ee::bridge::Asked;
use jit_ee::calls::{Args, Word};
use jit_ee::output::{InlineDecision, Probe};
use jit_ee::record::{Kind, Note, Put, Reader};
use jit_ee::*;
use jit_platform::memory;
use std::cell::Cell;

/// Where counters are said to lie when the live JIT asked for none.
const COUNTERS_ADDRESS: u64 = 0x2000_0000_0000;

impl State<'_> {
    /// A recording needs only the reasons that the live JIT gives just once.
    fn keeps_decision(&self, result: InlineResult) -> bool {
        match self.role {
            Role::Replay { .. } => result.0 <= 0,
            Role::Live { .. } => result == InlineResult::NEVER,
            _ => false,
        }
    }

    /// `forwarded` gets the runtime's result as soon as the call has reached it.
    pub(super) unsafe fn serve(&mut self, asked: Asked, forwarded: &Cell<Option<u64>>) -> u64 {
        let Asked { call, args, .. } = asked;
        let listener = self.role.listener();
        // SAFETY: these are the JIT's own arguments, so each pointer has the type of its call's
        // row.
        unsafe {
            let forward = || {
                let result = listener.map(|runtime| runtime.forward(asked));
                forwarded.set(result);
                result
            };
            match call {
                Call::getExpectedTargetArchitecture => return self.target.machine().into(),
                // The answer only matters ahead of time; a JIT's runtime always agrees.
                Call::notifyInstructionSetUsage => return bool::from_word(args[1]).into(),
                Call::allocateArray | Call::allocGCInfo => {
                    let size = args[0] as usize;
                    let block = forward()
                        .map_or_else(|| self.answers.arena.allocate::<u8>(size), Word::from_word);
                    if !block.is_null() {
                        block.write_bytes(0, size);
                    }
                    if call == Call::allocGCInfo {
                        self.capture.allocated_gc(block, size);
                    }
                    return block.to_word();
                }
                Call::freeArray if self.answers.arena.contains(args[0] as usize) => return 0,
                Call::LongLifetimeMalloc => return memory::allocate(args[0] as usize).to_word(),
                Call::LongLifetimeFree => {
                    memory::free(Word::from_word(args[0]));
                    return 0;
                }
                Call::allocMem => {
                    let allocator = self.role.version().interface().allocator();
                    let request = args[0] as *mut u8;
                    if forward().is_none() {
                        let mut chunks = allocator.chunks(request);
                        Memory::place(&mut chunks, &mut self.answers.arena);
                        allocator.grant(request, &chunks);
                    }
                    let memory = Memory::new(allocator.chunks(request));
                    (self.capture).allocated(memory, allocator.alignment_flags(request));
                    return 0;
                }
                Call::allocPgoInstrumentationBySchema => {
                    return self.allocate_counters(args, forward());
                }
                Call::setMethodAttribs => return self.set_attributes(args),
                Call::reportMetadata => self.capture.compiled.metadata.push(metadata_value(args)),
                Call::reportInliningDecision
                    if self.keeps_decision(InlineResult::from_word(args[2])) =>
                {
                    self.capture.compiled.inlining.push(InlineDecision {
                        inliner: MethodHandle(args[0]),
                        inlinee: MethodHandle(args[1]),
                        result: InlineResult::from_word(args[2]),
                        reason: c_text(args[3]),
                    });
                }
                Call::reportInliningDecision
                    if InlineResult::from_word(args[2]) == InlineResult::PASS =>
                {
                    self.capture.inlined.push(MethodHandle(args[1]));
                }
                Call::doAssert => {
                    if let Role::Replay { replayer, .. } = self.role {
                        replayer.assertion_failed(format!(
                            "{} ({}:{})",
                            c_text(args[2]),
                            c_text(args[0]),
                            args[1] as i32
                        ));
                    }
                }
                // Before the runtime hears of it: it may free what it is given.
                _ if call.class() == calls::Class::Output => {
                    self.capture.observe(asked, self.role.version())
                }
                _ => {}
            }
            forward().unwrap_or(0)
        }
    }

    unsafe fn set_attributes(&mut self, args: &Args) -> u64 {
        let method = MethodHandle(args[0]);
        let mut flags = args[1] as u32;
        if method == self.root {
            self.capture.switched |= flags;
        }
        if flags & runtime_flag::BAD_INLINEE != 0 {
            self.marked.insert(method, true);
            match (self.role, self.marks_of) {
                (
                    Role::Live {
                        marks: Some(marks), ..
                    }
                    | Role::Shadow {
                        marks: Some(marks), ..
                    },
                    Some(jit),
                ) => {
                    if marks.insert(method) {
                        self.answers
                            .note(|key| put_mark_key(key, Note::Marked, jit, method), |_| ());
                    }
                    flags &= !runtime_flag::BAD_INLINEE;
                }
                (Role::Replay { replayer, .. }, _) => {
                    self.is_finished |= replayer.made_mark(method)
                }
                // The live JIT leaves the mark with the runtime, where it dies with the method.
                _ => {}
            }
        }
        if let Some(runtime) = self.role.listener().filter(|_| flags != 0) {
            // SAFETY: the compile is in progress, and the call takes a handle and flags.
            unsafe { runtime.ask::<()>(Call::setMethodAttribs, &[method.0, flags.into()]) };
        }
        0
    }

    /// Counter addresses end up in the code, so every JIT gets the block that the live one got. The
    /// same schema gets the same offsets too: the runtime departs from the plain layout when it
    /// reuses an earlier tier's counters.
    unsafe fn allocate_counters(&mut self, args: &Args, live_result: Option<u64>) -> u64 {
        let count = args[2] as u32 as usize;
        let block = args[3] as *mut Address;
        let schema = if count == 0 {
            &mut []
        } else {
            // SAFETY: the JIT passed a schema of this many items, which it leaves alone during the
            // call.
            unsafe { std::slice::from_raw_parts_mut(args[1] as *mut PgoSchema, count) }
        };
        let probe = |item: &PgoSchema| Probe {
            kind: item.kind,
            il_offset: item.il_offset,
            count: item.count,
            other: item.other,
        };
        self.capture.compiled.outputs.probes = schema.iter().map(probe).collect();
        self.capture.instrumented.push(MethodHandle(args[0]));
        let words = schema
            .iter()
            .flat_map(|item| [item.kind.0 as i32, item.il_offset, item.count, item.other]);
        let digest = words.fold(1_u32, |digest, word| {
            (digest ^ word as u32).wrapping_mul(0x0100_0193)
        });
        let put_key = |key: &mut Vec<u8>| {
            key.push(Note::Counters as u8);
            key.put_handle(Kind::Method, args[0]);
        };
        if let Some(result) = live_result {
            let mut plain = schema.to_vec();
            let start = schema.first().map_or(0, |item| item.offset);
            profile::lay_out(&mut plain, start);
            self.answers.note(put_key, |answer| {
                answer.put_handle(
                    Kind::Address,
                    if result as u32 == 0 {
                        // SAFETY: the JIT passed a place for the address, and the runtime has
                        // filled it.
                        unsafe { (*block).0 }
                    } else {
                        0
                    },
                );
                answer.put_number((result as u32).into());
                answer.put_number(start as u64);
                if plain != schema {
                    answer.put_number(digest.into());
                    schema
                        .iter()
                        .for_each(|item| answer.put_number(item.offset as u64));
                }
            });
            return result;
        }
        let mut key = Vec::new();
        put_key(&mut key);
        let mut recorded = Reader::new(self.answers.get(&key).unwrap_or_default());
        let address = recorded.word();
        let result = recorded.word();
        let start = recorded.word();
        profile::lay_out(schema, start as usize);
        if recorded.word() == u64::from(digest) && !recorded.failed() {
            schema
                .iter_mut()
                .for_each(|item| item.offset = recorded.word() as usize);
        }
        // SAFETY: the JIT passed a place for the address.
        unsafe {
            *block = Address(if address == 0 {
                COUNTERS_ADDRESS
            } else {
                address
            })
        };
        result
    }
}
