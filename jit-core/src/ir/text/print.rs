//! Writing the text form.

use std::fmt::{self, Display, Formatter, Write};

use cranelift_entity::SecondaryMap;

use super::machine::machine_text;
use super::names::Named;
use crate::ir::call::{
    Argument, Call, Callee, Carrier, Effects, FastPath, StructArgument, TailCandidate,
};
use crate::ir::contract::{Arrival, Parameter, ParameterType};
use crate::ir::entities::{Block, CallId, Value};
use crate::ir::function::{Edge, Exit, Function, Guard, Inst, NO_IL, Terminator};

use crate::ir::op::{Access, Barrier, Base, MemoryKind, Op, Place};
use crate::ir::region::HandlerKind;
use crate::ir::slot::{Home, Slot};
use crate::types::{Piece, Ty};

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::new(self, out);
        printer.properties()?;
        printer.slots()?;
        printer.regions()?;
        self.layout
            .iter()
            .try_for_each(|&block| printer.block(block))
    }
}

impl Display for Arrival {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Arrival::Argument { index, piece: 0 } => write!(out, "{index}"),
            Arrival::Argument { index, piece } => write!(out, "{index}.{piece}"),
            Arrival::ReturnBuffer => write!(out, "buffer"),
            Arrival::StubSecret => write!(out, "secret"),
            Arrival::Exception => write!(out, "exception"),
        }
    }
}

fn pieces_text(pieces: &[Piece]) -> String {
    list(
        pieces
            .iter()
            .map(|piece| format!("{} at {}", piece.ty.name(), piece.offset)),
    )
}

fn parameter_text(parameter: &Parameter) -> String {
    let ty = match &parameter.ty {
        ParameterType::Scalar(ty) => ty.name().to_owned(),
        ParameterType::Struct { size, pieces } => {
            format!("struct {size} ({})", pieces_text(pieces))
        }
    };
    match parameter.slot {
        Some(slot) => format!("{ty} in {slot}"),
        None => ty,
    }
}

struct Printer<'p> {
    function: &'p Function,
    out: &'p mut dyn Write,
    /// The instructions without a value that need a name all the same: calls and checks.
    referred_to: SecondaryMap<Value, bool>,
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn mentioned_slots(function: &Function) -> SecondaryMap<Slot, bool> {
    let mut slots = Vec::new();
    for value in function.all_insts() {
        let inst = &function.insts[value];
        slots.extend(inst.args.iter().map(|&arg| function.addressed_slot(arg)));
        match inst.op {
            Op::Load(access) | Op::Store(access, _) => slots.push(access.place.slot()),
            Op::Copy { to, from, .. } => slots.extend([to.slot(), from.slot()]),
            Op::Zero { to, .. } => slots.push(to.slot()),
            Op::Call(call) => {
                let call = &function.calls[call];
                slots.extend(call.parts().map(|part| Some(part.slot)));
                slots.push(call.return_slot);
            }
            _ => {}
        }
    }
    for &block in &function.layout {
        let operands = function.blocks[block].end.operands();
        slots.extend(operands.map(|operand| function.addressed_slot(operand)));
    }
    let contract = function.contract();
    slots.extend(contract.parameters.iter().map(|it| it.slot));
    slots.push(contract.return_buffer_slot);
    let mut mentioned = SecondaryMap::new();
    for slot in slots.into_iter().flatten() {
        mentioned[slot] = true;
    }
    mentioned
}

impl<'p> Printer<'p> {
    fn new(function: &'p Function, out: &'p mut dyn Write) -> Printer<'p> {
        let mut referred_to = SecondaryMap::new();
        for value in function.all_insts() {
            let inst = &function.insts[value];
            for operand in inst.args.iter().copied().chain(inst.guard.check()) {
                referred_to[operand] = true;
            }
        }
        Printer {
            function,
            out,
            referred_to,
        }
    }

    /// Writes each of the words whose condition holds, after the separator.
    fn flags(&mut self, separator: &str, flags: &[(bool, &str)]) -> fmt::Result {
        for &(is_set, word) in flags {
            if is_set {
                write!(self.out, "{separator}{word}")?;
            }
        }
        Ok(())
    }

    fn properties(&mut self) -> fmt::Result {
        let function = self.function;
        let contract = function.contract();
        if !contract.parameters.is_empty() {
            let this = if contract.has_this { "this " } else { "" };
            writeln!(
                self.out,
                "parameters {this}{}",
                list(contract.parameters.iter().map(parameter_text))
            )?;
        }
        if let Some(class) = contract.struct_result {
            writeln!(self.out, "returns_struct {class:#x}")?;
        }
        if let Some(slot) = contract.return_buffer_slot {
            writeln!(self.out, "return_buffer_slot {slot}")?;
        }
        if let Some(buffer) = contract.return_buffer {
            writeln!(self.out, "return_buffer {buffer}")?;
        }
        if contract.incoming_stack_bytes > 0 {
            writeln!(self.out, "incoming_stack {}", contract.incoming_stack_bytes)?;
        }
        if let Some((slot, kind, arrival)) = contract.generic_context {
            let arrival = arrival.map(|it| format!(" {it}")).unwrap_or_default();
            writeln!(self.out, "generic_context {slot} {}{arrival}", kind.name())?;
        }
        if let Some(slot) = contract.reverse_pinvoke_frame {
            writeln!(self.out, "reverse_pinvoke_frame {slot}")?;
        }
        if let Some(size) = contract.tier0_frame_size {
            writeln!(self.out, "tier0_frame {size}")?;
        }
        for bytes in &function.vector_constants {
            let used = if bytes[32..] == [0; 32] {
                &bytes[..32]
            } else {
                bytes
            };
            let words = used.as_chunks::<8>().0.iter();
            writeln!(
                self.out,
                "vector {}",
                list(words.map(|&word| format!("{:#x}", u64::from_le_bytes(word))))
            )?;
        }
        self.flags(
            "",
            &[
                (contract.forbids_tail_calls, "no_tail_calls\n"),
                (contract.has_patchpoints, "has_patchpoints\n"),
                (contract.debuggable, "debuggable\n"),
                (contract.links_frame, "links_frame\n"),
            ],
        )
    }

    fn slots(&mut self) -> fmt::Result {
        let mentioned = mentioned_slots(self.function);
        for (slot, data) in &self.function.slots {
            if !mentioned[slot] && !data.observed && !data.pinned {
                continue;
            }
            write!(self.out, "{slot}: {} bytes", data.size)?;
            for (offset, ty) in data.roots() {
                write!(self.out, ", {} at {offset}", ty.name())?;
            }
            match data.home {
                Home::Frame => {}
                Home::Incoming(offset) => write!(self.out, ", incoming {offset}")?,
                Home::Tier0(offset) => write!(self.out, ", tier0 {offset}")?,
            }
            if let Some(class) = data.class {
                write!(self.out, ", class {class:#x}")?;
            }
            self.flags(
                ", ",
                &[
                    (data.pinned, "pinned"),
                    (data.is_buffer, "buffer"),
                    (data.zeroed, "zeroed"),
                    (data.observed, "observed"),
                    (data.promoted, "promoted"),
                ],
            )?;
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn regions(&mut self) -> fmt::Result {
        for (region, data) in &self.function.regions {
            let parent = data
                .parent
                .map(|parent| format!(" in {parent}"))
                .unwrap_or_default();
            writeln!(self.out, "{region}: {}{parent}", data.kind.name())?;
        }
        for clause in &self.function.clauses {
            let kind = match clause.kind {
                HandlerKind::Catch(token) => format!("catch({token:#x})"),
                HandlerKind::Filter(filter) => format!("filter({filter})"),
                HandlerKind::Finally => "finally".to_owned(),
                HandlerKind::Fault => "fault".to_owned(),
            };
            writeln!(
                self.out,
                "clause {}: {kind} {}",
                clause.protected, clause.handler
            )?;
        }
        Ok(())
    }

    fn block(&mut self, block: Block) -> fmt::Result {
        let function = self.function;
        let data = &function.blocks[block];
        write!(self.out, "{block}")?;
        if !data.params.is_empty() {
            let typed = |&param: &Value| format!("{param}: {}", function.ty(param).name());
            write!(self.out, "({})", list(data.params.iter().map(typed)))?;
        }
        let mut properties = Vec::new();
        if rounded(data.weight) != 1.0 {
            properties.push(format!(" weight {}", rounded(data.weight)));
        }
        properties.extend(data.region.map(|region| format!(" in {region}")));
        write!(self.out, ":{}", properties.join(","))?;
        let handlers = list(function.exception_edges(block).map(|it| it.to_string()));
        if !handlers.is_empty() {
            write!(self.out, " ; unwinds to {handlers}")?;
        }
        writeln!(self.out)?;
        for &value in &data.insts {
            self.inst(value)?;
        }
        self.terminator(&data.end)
    }

    fn operand(&self, value: Value) -> String {
        let ty = self.function.ty(value);
        match self.function.op(value) {
            Op::Const(bits) => format!("{}:{}", literal(ty, bits), ty.name()),
            Op::Address(address) if ty == Ty::I64 => format!("@{address:#x}"),
            Op::Address(address) => format!("@{address:#x}:{}", ty.name()),
            Op::SlotAddress(slot, 0) => format!("&{slot}"),
            Op::SlotAddress(slot, offset) => format!("&{slot}+{offset}"),
            _ => value.to_string(),
        }
    }

    fn operands(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.operand(value)))
    }

    /// Takes the place's address, if it has one, from `addresses`.
    fn place(&self, place: Place, addresses: &mut std::slice::Iter<Value>) -> String {
        let base = match place.base {
            Base::Slot(slot) => slot.to_string(),
            // A dump must come out even if the IR is broken.
            Base::Operand => addresses
                .next()
                .map_or("?".to_owned(), |&it| self.operand(it)),
        };
        match place.offset {
            0 => format!("[{base}]"),
            offset => format!("[{base} + {offset}]"),
        }
    }

    fn inst(&mut self, value: Value) -> fmt::Result {
        let inst = &self.function.insts[value];
        write!(self.out, "    ")?;
        if inst.ty != Ty::Void || self.referred_to[value] {
            write!(self.out, "{value} = ")?;
        }
        match inst.op {
            Op::Call(call) => self.call("call", call, &inst.args)?,
            Op::Load(access) => {
                let place = self.place(access.place, &mut inst.args.iter());
                write!(self.out, "load.{} {place}", access.ty.name())?;
                self.manner(access)?;
            }
            Op::Store(access, barrier) => {
                let stored = self.operand(inst.args[0]);
                let place = self.place(access.place, &mut inst.args[1..].iter());
                write!(self.out, "store.{} {stored}, {place}", access.ty.name())?;
                self.manner(access)?;
                self.flags(" ", &[(barrier != Barrier::None, barrier.name())])?;
            }
            _ => {
                let text = self.plain_inst(inst);
                write!(self.out, "{}", text.trim_end())?;
            }
        }
        match inst.guard {
            Guard::Position => {}
            Guard::InBounds => write!(self.out, " in_bounds")?,
            Guard::Operands => write!(self.out, " anywhere")?,
            Guard::After(check) => write!(self.out, " after {check}")?,
        }
        self.end_line(inst.il)
    }

    fn manner(&mut self, access: Access) -> fmt::Result {
        self.flags(
            " ",
            &[
                (access.faults, "faults"),
                (access.volatile, "volatile"),
                (access.invariant, "invariant"),
                (access.memory != MemoryKind::Any, access.memory.name()),
            ],
        )
    }

    fn plain_inst(&self, inst: &Inst) -> String {
        let ty = inst.ty.name();
        let args = self.operands(&inst.args);
        let addresses = &mut inst.args.iter();
        match inst.op {
            Op::Incoming(arrival) => format!("incoming.{ty} {arrival}"),
            Op::Result(index) => format!("result.{ty} {index} {args}"),
            Op::Unary(op) => format!("{}.{ty} {args}", op.name()),
            Op::Binary(op) => format!("{}.{ty} {args}", op.name()),
            Op::MulAdd => format!("mul_add.{ty} {args}"),
            Op::Compare(cond) => format!("compare.{ty} {} {args}", cond.name()),
            Op::Select(cond) => format!("select.{ty} {} {args}", cond.name()),
            Op::Machine(machine) => format!("machine.{ty} {} {args}", machine_text(machine)),
            Op::VectorConstant(index) => format!("vector_constant.{ty} {index}"),
            Op::Copy { to, from, size, gc } => {
                let to = self.place(to, addresses);
                let from = self.place(from, addresses);
                format!("copy {to}, {from}, {size} {}", if gc { "gc" } else { "" })
            }
            Op::Zero { to, size } => format!("zero {}, {size}", self.place(to, addresses)),
            Op::Atomic(op, access) => format!("atomic.{} {} {args}", access.name(), op.name()),
            Op::Fence(fence) => format!("fence {}", fence.name()),
            Op::NullCheck => format!("null_check {args}"),
            Op::ThrowIf(cond, throw) => format!("throw_if {} {} {args}", throw.name(), cond.name()),
            Op::StackAlloc { zero: false } => format!("stack_alloc.{ty} {args}"),
            Op::StackAlloc { zero: true } => format!("stack_alloc_zeroed.{ty} {args}"),
            Op::KeepAlive => format!("keep_alive {args}"),
            Op::SequencePoint => "sequence_point".to_owned(),
            Op::ReturnAddressSlot => format!("return_address_slot.{ty}"),
            Op::NextCallReturnAddress => format!("next_call_return_address.{ty}"),
            misplaced => format!("{misplaced:?} {args}"),
        }
    }

    fn arguments(&self, call: &Call, operands: &[Value]) -> String {
        let operands = &mut operands.iter();
        let mut structs = call.structs.iter();
        list(call.args.iter().filter_map(|&argument| {
            Some(match argument {
                Argument::Struct => self.struct_argument(structs.next()?, operands),
                Argument::Scalar => self.operand(*operands.next()?),
                role => format!("{} {}", role.name(), self.operand(*operands.next()?)),
            })
        }))
    }

    fn struct_argument(
        &self,
        passed: &StructArgument,
        operands: &mut std::slice::Iter<Value>,
    ) -> String {
        let own: Vec<Value> = operands.take(passed.operand_count()).copied().collect();
        let carrier = match &passed.carrier {
            &Carrier::Whole {
                offset,
                memory,
                is_spare,
            } => {
                let place = self.place(
                    Place {
                        base: Base::Operand,
                        offset,
                    },
                    &mut own.iter(),
                );
                let spare = if is_spare { " spare" } else { "" };
                format!("whole {place} {}{spare}", memory.name())
            }
            Carrier::Pieces => format!("pieces ({})", self.operands(&own)),
            Carrier::Copy => format!("copy ({})", self.operands(&own)),
            Carrier::Memory { words, parts } => {
                let words = own
                    .iter()
                    .zip(words)
                    .map(|(&value, offset)| format!("{} at {offset}", self.operand(value)));
                let parts = parts.iter().map(|it| {
                    format!(
                        "{} {} {} at {}",
                        it.slot, it.slot_offset, it.size, it.offset
                    )
                });
                format!("memory ({})", list(words.chain(parts)))
            }
        };
        format!(
            "struct {:#x} {} ({}) {carrier}",
            passed.class,
            passed.size,
            pieces_text(&passed.pieces)
        )
    }

    fn call(&mut self, word: &str, id: CallId, operands: &[Value]) -> fmt::Result {
        let call = &self.function.calls[id];
        let callee = match call.callee {
            Callee::Direct(address) => format!("{address:#x}"),
            Callee::Cell(address) => format!("[{address:#x}]"),
            Callee::Stub => "stub".to_owned(),
            Callee::Operand => format!(
                "*{}",
                self.operands(operands.get(call.operand_count()..).unwrap_or_default())
            ),
        };
        write!(
            self.out,
            "{word} {callee}({})",
            self.arguments(call, operands)
        )?;
        if let Some(class) = call.whole_result {
            write!(self.out, " -> struct {class:#x}")?;
        } else if !call.results.is_empty() {
            write!(
                self.out,
                " -> {}",
                list(call.results.iter().map(|ty| ty.name().to_owned()))
            )?;
        }
        self.flags(
            " ",
            &[
                (call.effects != Effects::Any, call.effects.name()),
                (call.polls, "polls"),
                (call.unmanaged, "unmanaged"),
                (call.fills_return_buffer, "fills_return_buffer"),
            ],
        )?;
        call_attributes(call)
            .iter()
            .try_for_each(|attribute| write!(self.out, " {attribute}"))
    }

    fn terminator(&mut self, end: &Terminator) -> fmt::Result {
        write!(self.out, "    ")?;
        let args = self.operands(&end.args);
        let edges = list(end.edges.iter().map(|edge| self.edge(edge, end.exit)));
        let text = match end.exit {
            Exit::TailCall(call) => {
                self.call("tail_call", call, &end.args)?;
                String::new()
            }
            Exit::Jump => format!("jump {edges}"),
            Exit::Branch(cond) => format!("branch {} {args} -> {edges}", cond.name()),
            Exit::Switch => format!("switch {args} -> {edges}"),
            Exit::Return => format!("return {args}"),
            Exit::Unreachable => "unreachable".to_owned(),
            Exit::LeaveCatch(next) => format!("leave_catch {next}"),
            Exit::CallFinally { handler, next } => format!("call_finally {handler}, {next}"),
            Exit::EndFinally => "end_finally".to_owned(),
            Exit::EndFilter => format!("end_filter {args}"),
        };
        write!(self.out, "{}", text.trim_end())?;
        self.end_line(end.il)
    }

    fn edge(&self, edge: &Edge, exit: Exit) -> String {
        let mut text = edge.target.to_string();
        if !edge.args.is_empty() {
            text += &format!("({})", self.operands(&edge.args));
        }
        if exit != Exit::Jump {
            text += &format!(" {}", rounded(edge.likelihood));
        }
        text
    }

    fn end_line(&mut self, il: u32) -> fmt::Result {
        match il {
            NO_IL => writeln!(self.out),
            _ => writeln!(self.out, " il {il}"),
        }
    }
}

/// To four significant digits, which keeps "rarely" apart from "never".
fn rounded(frequency: f32) -> f32 {
    format!("{frequency:.3e}").parse().unwrap_or(frequency)
}

/// A float that has no decimal form is written as its bits.
fn literal(ty: Ty, bits: i64) -> String {
    let single = f32::from_bits(bits as u32);
    let double = f64::from_bits(bits as u64);
    match ty {
        Ty::F32 if single.is_finite() => format!("{single:?}"),
        Ty::F64 if double.is_finite() => format!("{double:?}"),
        Ty::F32 | Ty::F64 => format!("{bits:#x}"),
        _ => bits.to_string(),
    }
}

fn call_attributes(call: &Call) -> Vec<String> {
    let mut attributes = Vec::new();
    if call.symbol != 0 {
        attributes.push(format!("symbol({:#x})", call.symbol));
    }
    attributes.extend(call.return_slot.map(|slot| format!("return_slot({slot})")));
    attributes.extend(
        call.small_result
            .map(|ty| format!("extends({})", ty.name())),
    );
    attributes.extend(call.byte_routine.map(|routine| routine.name().to_owned()));
    attributes.extend(call.site.map(|site| format!("site({})", site.as_u32())));
    attributes.extend(call.fast_path.as_ref().map(fast_path_text));
    if let Some(TailCandidate { declared, exact }) = call.tail_candidate {
        attributes.push(format!("may_tail({declared:#x}, {exact:#x})"));
    }
    if let Some(it) = call.transition {
        let offsets = [
            it.call_site_sp_offset,
            it.saved_fp_offset,
            it.return_address_offset,
            it.gc_state_offset,
        ];
        let offsets = list(offsets.iter().map(u32::to_string));
        attributes.push(format!(
            "transition({}, {}, {offsets}, {:#x})",
            it.frame, it.thread, it.trap
        ));
    }
    attributes
}

fn fast_path_text(fast_path: &FastPath) -> String {
    match fast_path {
        FastPath::Dictionary(path) => {
            let offsets = list(path.offsets.iter().map(u32::to_string));
            let size = path
                .size_offset
                .map(|at| format!(" size_at {at}"))
                .unwrap_or_default();
            format!("dictionary({offsets}{size})")
        }
        FastPath::Initialized(flag) => format!("initialized_flag({flag:#x})"),
        FastPath::Cast(path) => {
            let kind = if path.is_test { "type_test" } else { "cast" };
            let non_null = if path.may_be_null { "" } else { " non_null" };
            let guesses = path.guesses.iter().flatten().map(|guess| {
                let outcome = if guess.passes { "passes" } else { "fails" };
                format!(
                    " {outcome} {:#x}, {}",
                    guess.class,
                    (100.0 * guess.share).round()
                )
            });
            format!(
                "{kind}({}{non_null}{})",
                path.others.name(),
                guesses.collect::<String>()
            )
        }
        FastPath::ThreadStatic {
            count_offset,
            table_offset,
        } => format!("thread_static({count_offset}, {table_offset})"),
        FastPath::Unbox => "unbox".to_owned(),
    }
}
