//! Reading the text form. The result is as it was written: nothing is folded, and [`crate::ir::verify`]
//! is for the caller to run.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashSet;

use super::machine::parse_machine;
use super::names::Named;
use super::tokens::{Parsed, Tokens, entity_number, integer};
use crate::ir::call::{
    Argument, ByteRoutine, Call, Callee, Carrier, CastPath, DictionaryPath, Effects, FastPath,
    Guess, Guesses, SiteId, StackStruct, StructArgument, TailCandidate, Transition,
};
use crate::ir::contract::{Arrival, Parameter, ParameterType, Pieces};
use crate::ir::entities::{Block, CallId, Value};
use crate::ir::function::{Args, Edge, Exit, Function, Guard, Inst, NO_IL, Terminator};

use crate::ir::op::{Access, Barrier, Base, Op, Place};
use crate::ir::operators::{Binary, Unary};
use crate::ir::region::{Clause, HandlerKind, Region, RegionData, RegionKind};
use crate::ir::slot::{Home, Slot, SlotData};
use crate::types::{MemTy, Piece, Ty};

pub fn parse(text: &str) -> Parsed<Function> {
    let text = text.trim_start_matches('\u{feff}');
    let lines = (1..)
        .zip(text.lines())
        .map(|(number, line)| Tokens::new(number, line));
    let lines: Vec<Tokens> = lines.filter(|line| !line.is_empty()).collect();
    let mut parser = Parser::default();
    for line in &lines {
        parser.declare(line.clone())?;
    }
    for mut line in lines {
        parser.line(&mut line)?;
        if !line.is_empty() {
            return Err(line.expected("the end of the line", line.peek()));
        }
    }
    let last = Tokens::new(text.lines().count(), "");
    if parser.open_block.is_some() || parser.function.layout.is_empty() {
        return Err(last.error("expected a block with a terminator".to_owned()));
    }
    Ok(parser.function)
}

#[derive(Default)]
struct Parser<'t> {
    function: Function,
    /// The names of the values, blocks, slots and regions that some line defines.
    declared: FxHashSet<&'t str>,
    /// The block that is still to get its terminator.
    open_block: Option<Block>,
}

/// Makes the table long enough to have the entity of this number.
fn reserve<K: EntityRef, V: Clone>(table: &mut PrimaryMap<K, V>, number: usize, filler: V) {
    while table.len() <= number {
        table.push(filler.clone());
    }
}

impl<'t> Parser<'t> {
    /// The first pass. It lets a name be used above its definition, and keep its number.
    fn declare(&mut self, mut line: Tokens<'t>) -> Parsed<()> {
        let mut names = vec![line.take()];
        if entity_number(names[0], 'b').is_some() {
            while !line.is_empty() {
                // The type `v128` looks like a value, but only a parameter has a colon after it.
                let word = line.take();
                if entity_number(word, 'v').is_some() && line.peek() == ":" {
                    names.push(word);
                }
            }
        }
        let function = &mut self.function;
        for name in names {
            if let Some(number) = entity_number(name, 'v') {
                reserve(
                    &mut function.insts,
                    number,
                    Inst::new(Op::Param, Ty::Void, &[], NO_IL),
                );
            } else if let Some(number) = entity_number(name, 's') {
                reserve(&mut function.slots, number, SlotData::new(0, None));
            } else if let Some(number) = entity_number(name, 'r') {
                reserve(
                    &mut function.regions,
                    number,
                    RegionData {
                        parent: None,
                        kind: RegionKind::Try,
                    },
                );
            } else if let Some(number) = entity_number(name, 'b') {
                while function.blocks.len() <= number {
                    function.add_block(None, 1.0);
                }
                function.layout.clear();
            } else {
                continue;
            }
            if !self.declared.insert(name) {
                return Err(line.error(format!("{name} is defined twice")));
            }
        }
        Ok(())
    }

    fn find<K: EntityRef>(&self, name: &str, prefix: char) -> Option<K> {
        let number = entity_number(name, prefix)?;
        self.declared.contains(name).then(|| K::new(number))
    }

    fn value(&self, line: &mut Tokens) -> Parsed<Value> {
        line.read("a value that is defined", |name| self.find(name, 'v'))
    }

    fn block(&self, line: &mut Tokens) -> Parsed<Block> {
        line.read("a block that is defined", |name| self.find(name, 'b'))
    }

    fn slot(&self, line: &mut Tokens) -> Parsed<Slot> {
        line.read("a slot that is defined", |name| self.find(name, 's'))
    }

    fn region(&self, line: &mut Tokens) -> Parsed<Region> {
        line.read("a region that is defined", |name| self.find(name, 'r'))
    }

    fn line(&mut self, line: &mut Tokens) -> Parsed<()> {
        let first = line.peek();
        match self.open_block {
            Some(block) => self.statement(line, block),
            None if entity_number(first, 'b').is_some() => self.block_header(line),
            None if entity_number(first, 's').is_some() => self.slot_definition(line),
            None if entity_number(first, 'r').is_some() => self.region_definition(line),
            None => self.property(line),
        }
    }

    fn property(&mut self, line: &mut Tokens) -> Parsed<()> {
        match line.take() {
            "parameters" => {
                self.function.contract_mut().has_this = line.eat("this");
                self.function.contract_mut().parameters = line.list(|line| self.parameter(line))?;
            }
            "returns_struct" => self.function.contract_mut().struct_result = Some(line.number()?),
            "return_buffer_slot" => {
                self.function.contract_mut().return_buffer_slot = Some(self.slot(line)?)
            }
            "return_buffer" => self.function.contract_mut().return_buffer = Some(self.value(line)?),
            "incoming_stack" => {
                self.function.contract_mut().incoming_stack_bytes = line.number()?
            }
            "generic_context" => {
                let slot = self.slot(line)?;
                let kind = line.named("a kind of context")?;
                let source = (!line.is_empty()).then(|| arrival(line)).transpose()?;
                self.function.contract_mut().generic_context = Some((slot, kind, source));
            }
            "reverse_pinvoke_frame" => {
                self.function.contract_mut().reverse_pinvoke_frame = Some(self.slot(line)?)
            }
            "tier0_frame" => self.function.contract_mut().tier0_frame_size = Some(line.number()?),
            "vector" => {
                let mut words: Vec<u64> = line.list(Tokens::number)?;
                if words.len() == 4 {
                    words.resize(8, 0);
                }
                let bytes: Vec<u8> = words.into_iter().flat_map(u64::to_le_bytes).collect();
                let bytes = bytes
                    .try_into()
                    .map_err(|_| line.error("a vector has four or eight words".to_owned()))?;
                self.function.vector_constants.push(bytes);
            }
            "no_tail_calls" => self.function.contract_mut().forbids_tail_calls = true,
            "has_patchpoints" => self.function.contract_mut().has_patchpoints = true,
            "debuggable" => self.function.contract_mut().debuggable = true,
            "links_frame" => self.function.contract_mut().links_frame = true,
            "clause" => {
                let clause = self.clause(line)?;
                self.function.add_clause(clause);
            }
            other => return Err(line.expected("a declaration or a block", other)),
        }
        Ok(())
    }

    fn parameter(&self, line: &mut Tokens) -> Parsed<Parameter> {
        let ty = if line.eat("struct") {
            ParameterType::Struct {
                size: line.number()?,
                pieces: pieces(line)?,
            }
        } else {
            ParameterType::Scalar(line.named("a type")?)
        };
        let slot = line.eat("in").then(|| self.slot(line)).transpose()?;
        Ok(Parameter { ty, slot })
    }

    fn slot_definition(&mut self, line: &mut Tokens) -> Parsed<()> {
        let slot = self.slot(line)?;
        line.expect(":")?;
        let mut data = SlotData::new(line.number()?, None);
        line.expect("bytes")?;
        let mut roots = Vec::new();
        while line.eat(",") {
            match line.take() {
                kind @ ("ref" | "byref") => {
                    line.expect("at")?;
                    roots.push((
                        line.number()?,
                        if kind == "ref" { Ty::Ref } else { Ty::Byref },
                    ));
                }
                "incoming" => data.home = Home::Incoming(line.number()?),
                "tier0" => data.home = Home::Tier0(line.number()?),
                "class" => data.class = Some(line.number()?),
                "pinned" => data.pinned = true,
                "buffer" => data.is_buffer = true,
                "zeroed" => data.zeroed = true,
                "observed" => data.observed = true,
                "promoted" => data.promoted = true,
                other => return Err(line.expected("a property of a slot", other)),
            }
        }
        data.roots = (!roots.is_empty()).then(|| roots.into());
        self.function.slots[slot] = data;
        Ok(())
    }

    fn region_definition(&mut self, line: &mut Tokens) -> Parsed<()> {
        let region = self.region(line)?;
        line.expect(":")?;
        let kind = line.named("a kind of region")?;
        let parent = line.eat("in").then(|| self.region(line)).transpose()?;
        if self.function.enclosing(parent).any(|outer| outer == region) {
            return Err(line.error(format!("{region} is inside itself")));
        }
        self.function.regions[region] = RegionData { parent, kind };
        Ok(())
    }

    fn clause(&self, line: &mut Tokens) -> Parsed<Clause> {
        let protected = self.region(line)?;
        line.expect(":")?;
        let kind = match line.take() {
            "catch" => HandlerKind::Catch(line.in_parentheses(Tokens::number)?),
            "filter" => HandlerKind::Filter(line.in_parentheses(|line| self.block(line))?),
            "finally" => HandlerKind::Finally,
            "fault" => HandlerKind::Fault,
            other => return Err(line.expected("a kind of clause", other)),
        };
        Ok(Clause {
            protected,
            handler: self.block(line)?,
            kind,
        })
    }

    fn block_header(&mut self, line: &mut Tokens) -> Parsed<()> {
        let block = self.block(line)?;
        if line.peek() == "(" {
            self.function.blocks[block].params =
                line.in_parentheses(|line| line.list(|line| self.param(line)))?;
        }
        line.expect(":")?;
        if line.eat("weight") {
            self.function.blocks[block].weight = line.read("a weight", |word| word.parse().ok())?;
            line.eat(",");
        }
        if line.eat("in") {
            self.function.blocks[block].region = Some(self.region(line)?);
        }
        self.function.layout.push(block);
        self.open_block = Some(block);
        Ok(())
    }

    fn param(&mut self, line: &mut Tokens) -> Parsed<Value> {
        let param = self.value(line)?;
        line.expect(":")?;
        self.function.insts[param].ty = line.named("a type")?;
        Ok(param)
    }

    fn statement(&mut self, line: &mut Tokens, block: Block) -> Parsed<()> {
        let name = self.find(line.peek(), 'v');
        if name.is_some() {
            line.take();
            line.expect("=")?;
        } else if let Some(mut end) = self.terminator(line)? {
            end.il = il_offset(line)?;
            self.function.blocks[block].end = end;
            self.open_block = None;
            return Ok(());
        }
        let mut inst = self.inst(line)?;
        if line.eat("anywhere") {
            inst.guard = Guard::Operands;
        } else if line.eat("in_bounds") {
            inst.guard = Guard::InBounds;
        } else if line.eat("after") {
            inst.guard = Guard::After(self.value(line)?);
        }
        inst.il = il_offset(line)?;
        let value = name.unwrap_or_else(|| self.function.insts.push(inst.clone()));
        self.function.insts[value] = inst;
        self.function.blocks[block].insts.push(value);
        Ok(())
    }

    fn operand(&mut self, line: &mut Tokens) -> Parsed<Value> {
        if line.peek().starts_with('v') {
            return self.value(line);
        }
        let word = line.take();
        let ty = if line.eat(":") {
            line.named("a type")?
        } else {
            Ty::I64
        };
        self.floating(word, ty)
            .ok_or_else(|| line.expected("an operand", word))
    }

    fn floating(&mut self, word: &str, ty: Ty) -> Option<Value> {
        if let Some(address) = word.strip_prefix('@') {
            return Some(self.function.floating(Op::Address(integer(address)?), ty));
        }
        if let Some(place) = word.strip_prefix('&') {
            let (slot, offset) = place.split_once('+').unwrap_or((place, "0"));
            let op = Op::SlotAddress(self.find(slot, 's')?, integer(offset)?);
            return Some(self.function.floating(op, Ty::I64));
        }
        let bits = match ty {
            _ if word.starts_with("0x") => integer::<u64>(word)? as i64,
            Ty::F32 => word.parse::<f32>().ok()?.to_bits().into(),
            Ty::F64 => word.parse::<f64>().ok()?.to_bits() as i64,
            _ => integer(word)?,
        };
        Some(self.function.constant(ty, bits))
    }

    fn operands(&mut self, line: &mut Tokens) -> Parsed<Args> {
        match line.peek() {
            "" | "il" | "after" | "anywhere" | "in_bounds" => Ok(Args::new()),
            _ => line.list(|line| self.operand(line)),
        }
    }

    /// Adds the place's address, if it has one, to `args`.
    fn place(&mut self, line: &mut Tokens, args: &mut Args) -> Parsed<Place> {
        line.expect("[")?;
        let base = if line.peek().starts_with('s') {
            Base::Slot(self.slot(line)?)
        } else {
            args.push(self.operand(line)?);
            Base::Operand
        };
        let offset = if line.eat("+") { line.number()? } else { 0 };
        line.expect("]")?;
        Ok(Place { base, offset })
    }

    fn access(&mut self, line: &mut Tokens, ty: MemTy, args: &mut Args) -> Parsed<Access> {
        Ok(Access {
            place: self.place(line, args)?,
            ty,
            faults: line.eat("faults"),
            volatile: line.eat("volatile"),
            invariant: line.eat("invariant"),
            memory: line.eat_named().unwrap_or_default(),
        })
    }

    fn inst(&mut self, line: &mut Tokens) -> Parsed<Inst> {
        let word = line.take();
        let (opcode, suffix) = word.split_once('.').unwrap_or((word, "void"));
        let untyped = line.expected("a type after the dot", word);
        let stored = MemTy::from_name(suffix);
        let Some(mut ty) = stored.map(MemTy::ty).or(Ty::from_name(suffix)) else {
            return Err(untyped);
        };
        let mut args = Args::new();
        let op = match opcode {
            "load" => Op::Load(self.access(line, stored.ok_or(untyped)?, &mut args)?),
            "store" => {
                ty = Ty::Void;
                args.push(self.operand(line)?);
                line.expect(",")?;
                let access = self.access(line, stored.ok_or(untyped)?, &mut args)?;
                Op::Store(access, line.eat_named().unwrap_or(Barrier::None))
            }
            "copy" => {
                let to = self.place(line, &mut args)?;
                line.expect(",")?;
                Op::Copy {
                    to,
                    from: self.place(line, &mut args)?,
                    size: line.next_number()?,
                    gc: line.eat("gc"),
                }
            }
            "zero" => Op::Zero {
                to: self.place(line, &mut args)?,
                size: line.next_number()?,
            },
            "call" => Op::Call(self.call(line, &mut args)?),
            "atomic" => Op::Atomic(line.named("an atomic operation")?, stored.ok_or(untyped)?),
            _ => plain_op(line, opcode)?,
        };
        args.extend(self.operands(line)?);
        Ok(Inst::new(op, ty, &args, NO_IL))
    }

    fn call(&mut self, line: &mut Tokens, args: &mut Args) -> Parsed<CallId> {
        let mut target = None;
        let callee = if line.eat("*") {
            target = Some(self.operand(line)?);
            Callee::Operand
        } else if line.eat("stub") {
            Callee::Stub
        } else if line.eat("[") {
            let cell = line.number()?;
            line.expect("]")?;
            Callee::Cell(cell)
        } else {
            Callee::Direct(line.number()?)
        };
        let mut call = Call::new(callee, Effects::Any);
        line.expect("(")?;
        while !line.eat(")") {
            let argument = line.eat_named().unwrap_or(Argument::Scalar);
            call.args.push(argument);
            if argument == Argument::Struct {
                call.structs.push(self.struct_argument(line, args)?);
            } else {
                args.push(self.operand(line)?);
            }
            line.eat(",");
        }
        args.extend(target);
        if line.eat("->") {
            if line.eat("struct") {
                call.whole_result = Some(line.number()?);
            } else {
                call.results = line.list(|line| line.named::<Ty>("a type"))?;
            }
        }
        while !matches!(line.peek(), "" | "il" | "after" | "anywhere" | "in_bounds") {
            self.call_attribute(line, &mut call)?;
        }
        Ok(self.function.calls.push(call))
    }

    fn struct_argument(&mut self, line: &mut Tokens, args: &mut Args) -> Parsed<StructArgument> {
        let class = line.number()?;
        let size = line.number()?;
        let pieces = pieces(line)?;
        let carrier = match line.take() {
            "whole" => Carrier::Whole {
                offset: self.place(line, args)?.offset,
                memory: line.eat_named().unwrap_or_default(),
                is_spare: line.eat("spare"),
            },
            word @ ("pieces" | "copy") => {
                args.extend(line.in_parentheses(|line| self.operands(line))?);
                if word == "copy" {
                    Carrier::Copy
                } else {
                    Carrier::Pieces
                }
            }
            "memory" => line.in_parentheses(|line| self.memory_carrier(line, args))?,
            other => return Err(line.expected("the carrier of a struct", other)),
        };
        Ok(StructArgument {
            class,
            size,
            pieces,
            carrier,
        })
    }

    fn memory_carrier(&mut self, line: &mut Tokens, args: &mut Args) -> Parsed<Carrier> {
        let mut words = Vec::new();
        let mut parts = Vec::new();
        line.list::<(), ()>(|line| {
            if line.peek().starts_with('s') {
                let slot = self.slot(line)?;
                let slot_offset = line.number()?;
                let size = line.number()?;
                line.expect("at")?;
                parts.push(StackStruct {
                    slot,
                    slot_offset,
                    size,
                    offset: line.number()?,
                });
            } else {
                args.push(self.operand(line)?);
                line.expect("at")?;
                words.push(line.number()?);
            }
            Ok(())
        })?;
        Ok(Carrier::Memory { words, parts })
    }

    fn call_attribute(&self, line: &mut Tokens, call: &mut Call) -> Parsed<()> {
        let word = line.take();
        let has_arguments = line.eat("(");
        match word {
            "polls" => call.polls = true,
            "unmanaged" => call.unmanaged = true,
            "fills_return_buffer" => call.fills_return_buffer = true,
            "symbol" => call.symbol = line.number()?,
            "return_slot" => call.return_slot = Some(self.slot(line)?),
            "extends" => call.small_result = Some(line.named("a type")?),
            "site" => call.site = Some(SiteId::new(line.number::<u16>()?.into())),
            "may_tail" => {
                call.tail_candidate = Some(TailCandidate {
                    declared: line.number()?,
                    exact: line.next_number()?,
                })
            }
            "transition" => {
                let frame = self.slot(line)?;
                line.expect(",")?;
                call.transition = Some(Transition {
                    frame,
                    thread: self.slot(line)?,
                    call_site_sp_offset: line.next_number()?,
                    saved_fp_offset: line.next_number()?,
                    return_address_offset: line.next_number()?,
                    gc_state_offset: line.next_number()?,
                    trap: line.next_number()?,
                });
            }
            "dictionary" => {
                let offsets = line.list(Tokens::number)?;
                let size_offset = line.eat("size_at").then(|| line.number()).transpose()?;
                call.fast_path = Some(FastPath::Dictionary(Box::new(DictionaryPath {
                    offsets,
                    size_offset,
                })));
            }
            "initialized_flag" => call.fast_path = Some(FastPath::Initialized(line.number()?)),
            "cast" | "type_test" => {
                call.fast_path = Some(FastPath::Cast(cast_path(line, word == "type_test")?))
            }
            "thread_static" => {
                call.fast_path = Some(FastPath::ThreadStatic {
                    count_offset: line.number()?,
                    table_offset: line.next_number()?,
                })
            }
            "unbox" => call.fast_path = Some(FastPath::Unbox),
            _ => match (Effects::from_name(word), ByteRoutine::from_name(word)) {
                (Some(effects), _) => call.effects = effects,
                (_, Some(routine)) => call.byte_routine = Some(routine),
                _ => return Err(line.expected("an attribute of a call", word)),
            },
        }
        if has_arguments {
            line.expect(")")?;
        }
        Ok(())
    }

    /// Takes nothing if the line is no terminator.
    fn terminator(&mut self, whole: &mut Tokens) -> Parsed<Option<Terminator>> {
        let line = &mut whole.clone();
        let mut args = Args::new();
        let exit = match line.take() {
            "jump" => Exit::Jump,
            "branch" => Exit::Branch(line.named("a condition")?),
            "switch" => Exit::Switch,
            "return" => Exit::Return,
            "tail_call" => Exit::TailCall(self.call(line, &mut args)?),
            "unreachable" => Exit::Unreachable,
            "leave_catch" => Exit::LeaveCatch(self.block(line)?),
            "call_finally" => {
                let handler = self.block(line)?;
                line.expect(",")?;
                Exit::CallFinally {
                    handler,
                    next: self.block(line)?,
                }
            }
            "end_finally" => Exit::EndFinally,
            "end_filter" => Exit::EndFilter,
            _ => return Ok(None),
        };
        if exit != Exit::Jump {
            args.extend(self.operands(line)?);
        }
        let mut end = Terminator::new(exit, &args);
        if exit == Exit::Jump || line.eat("->") {
            end.edges = line.list(|line| self.edge(line, exit))?;
        }
        *whole = line.clone();
        Ok(Some(end))
    }

    fn edge(&mut self, line: &mut Tokens, exit: Exit) -> Parsed<Edge> {
        let mut edge = Edge::new(self.block(line)?, 1.0);
        if line.peek() == "(" {
            edge.args = line.in_parentheses(|line| self.operands(line))?;
        }
        if exit != Exit::Jump {
            edge.likelihood = line.read("a likelihood", |word| word.parse().ok())?;
        }
        Ok(edge)
    }
}

fn arrival(line: &mut Tokens) -> Parsed<Arrival> {
    line.read(
        "an argument's number, or what else arrives",
        |word| match word {
            "buffer" => Some(Arrival::ReturnBuffer),
            "secret" => Some(Arrival::StubSecret),
            "exception" => Some(Arrival::Exception),
            _ => {
                let (index, piece) = word.split_once('.').unwrap_or((word, "0"));
                Some(Arrival::Argument {
                    index: integer(index)?,
                    piece: integer(piece)?,
                })
            }
        },
    )
}

fn pieces(line: &mut Tokens) -> Parsed<Pieces> {
    line.expect("(")?;
    let mut pieces = Pieces::new();
    while !line.eat(")") {
        let ty = line.named("a type")?;
        line.expect("at")?;
        pieces.push(Piece {
            offset: line.number()?,
            ty,
        });
        line.eat(",");
    }
    Ok(pieces)
}

fn il_offset(line: &mut Tokens) -> Parsed<u32> {
    if line.eat("il") {
        line.number()
    } else {
        Ok(NO_IL)
    }
}

/// An operation whose operands follow it as a plain list.
fn plain_op(line: &mut Tokens, opcode: &str) -> Parsed<Op> {
    Ok(match opcode {
        "incoming" => Op::Incoming(arrival(line)?),
        "result" => Op::Result(line.number()?),
        "mul_add" => Op::MulAdd,
        "compare" => Op::Compare(line.named("a condition")?),
        "select" => Op::Select(line.named("a condition")?),
        "machine" => Op::Machine(parse_machine(line)?),
        "vector_constant" => Op::VectorConstant(line.number()?),
        "fence" => Op::Fence(line.named("a kind of fence")?),
        "null_check" => Op::NullCheck,
        "throw_if" => {
            let exception = line.named("an exception")?;
            Op::ThrowIf(line.named("a condition")?, exception)
        }
        "stack_alloc" => Op::StackAlloc { zero: false },
        "stack_alloc_zeroed" => Op::StackAlloc { zero: true },
        "keep_alive" => Op::KeepAlive,
        "sequence_point" => Op::SequencePoint,
        "return_address_slot" => Op::ReturnAddressSlot,
        "next_call_return_address" => Op::NextCallReturnAddress,
        _ => {
            let unary = Unary::from_name(opcode).map(Op::Unary);
            let binary = Binary::from_name(opcode).map(Op::Binary);
            unary
                .or(binary)
                .ok_or_else(|| line.expected("an instruction or a terminator", opcode))?
        }
    })
}

/// A guess has its share in percent.
fn cast_path(line: &mut Tokens, is_test: bool) -> Parsed<CastPath> {
    let others = line.named("what becomes of other classes")?;
    let may_be_null = !line.eat("non_null");
    let mut guesses = Guesses::default();
    for guess in &mut guesses {
        let passes = line.eat("passes");
        if !passes && !line.eat("fails") {
            break;
        }
        let class = line.number()?;
        let percent: u8 = line.next_number()?;
        *guess = Some(Guess {
            class,
            passes,
            share: f32::from(percent) / 100.0,
        });
    }
    Ok(CastPath {
        is_test,
        may_be_null,
        guesses,
        others,
    })
}
