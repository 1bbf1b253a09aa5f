//! The state of the second walk: which registers hold what, and what the collector is told.
//!
//! An instruction asks for its inputs, is encoded, and then defines its result or just ends. Only
//! volatile registers are used, and they hold nothing across a call or between blocks. A method that
//! gives nothing has found the function to be one for the general path.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::plan::{Home, Plan, ValuePlan};
use crate::abi::Placement;
use crate::backend::alloc::Loc;
use crate::backend::buffer::Label;
use crate::backend::code::{Origin, RelocationTarget};
use crate::backend::emit::Emitter;
use crate::backend::isa::Isa;
use crate::backend::lir::RegSet;
use crate::backend::x64::emit::Place;
use crate::backend::x64::encode::{Opcode, Operand};
use crate::backend::x64::registers::X64;
use crate::ir::{self, Access, Base, Function, Op, Throw, Value};
use crate::target::Reg;
use crate::types::Ty;

/// A block that raises the exception of failed checks, and is still to be emitted.
pub struct Thrower {
    pub throw: Throw,
    pub label: Label,
    /// That of the first of those checks.
    pub il: u32,
}

pub struct Walk<'w, 'a> {
    pub function: &'a Function,
    pub code: &'w mut Emitter<'a, X64>,
    /// Those of the calls that are still to come.
    pub placements: std::slice::Iter<'w, Placement>,
    pub throwers: Vec<Thrower>,
    /// By label, the position of its block in the code.
    pub positions: Vec<u32>,
    /// The code so far ends with the IL offset of a load that has been put off.
    is_marked: bool,
    values: &'w mut [ValuePlan],
    holders: [Value; 64],
    /// The registers whose values have uses left.
    held: RegSet,
    /// Those that the current instruction uses.
    busy: RegSet,
    /// The references that it reads.
    reads: SmallVec<[(Loc, Ty); 8]>,
}

impl<'w, 'a> Walk<'w, 'a> {
    pub fn new(code: &'w mut Emitter<'a, X64>, plan: &'w mut Plan) -> Self {
        Walk {
            function: code.function,
            positions: std::mem::take(&mut plan.positions),
            placements: plan.placements.iter(),
            throwers: Vec::new(),
            code,
            is_marked: false,
            values: &mut plan.values,
            holders: [Value::new(0); 64],
            held: RegSet::EMPTY,
            busy: RegSet::EMPTY,
            reads: SmallVec::new(),
        }
    }

    pub fn plan(&self, value: Value) -> &ValuePlan {
        &self.values[value.index()]
    }

    /// Gives the code that follows an IL offset, unless it starts with a load that was put off. A
    /// debugger then still finds the start of that load's statement.
    pub fn begin(&mut self, il: u32) {
        if !std::mem::take(&mut self.is_marked) {
            self.mark(il);
        }
    }

    /// Precedes a machine instruction that may throw.
    pub fn mark(&mut self, il: u32) {
        self.code.mark(Origin::Il(il));
    }

    /// Passes over a load whose user reads the slot itself.
    pub fn put_off(&mut self, il: u32) {
        self.begin(il);
        self.is_marked = true;
    }

    /// Between safepoints, the collector looks at registers only if it may stop the thread anywhere.
    fn is_reported(&self, location: Loc, ty: Ty) -> bool {
        ty.is_gc() && (self.code.fully_interruptible || matches!(location, Loc::Spill(_)))
    }

    /// The instruction that has just been encoded wrote a `ty` there.
    pub fn note_written(&mut self, location: Loc, ty: Ty) {
        if self.is_reported(location, ty) {
            self.code.trace.note_def(self.code.here(), location, ty);
        }
    }

    /// The current instruction reads a `ty` there.
    pub fn note_read(&mut self, location: Loc, ty: Ty) {
        if let Loc::Reg(reg) = location {
            self.busy.insert(reg);
        }
        if self.is_reported(location, ty) {
            self.reads.push((location, ty));
        }
    }

    /// Follows the last machine instruction that needs the current inputs.
    #[inline]
    pub fn end_instruction(&mut self) {
        self.busy = RegSet::EMPTY;
        while let Some((location, ty)) = self.reads.pop() {
            self.code.trace.note_use(self.code.here(), location, ty);
        }
    }

    /// A move that is no part of the current instruction.
    fn transfer(&mut self, to: Loc, from: Loc, ty: Ty) {
        self.code.transfer(to, from, ty);
        if self.is_reported(from, ty) {
            self.code.trace.note_use(self.code.here(), from, ty);
        }
        self.note_written(to, ty);
    }

    fn free_register(ty: Ty, taken: RegSet, wish: Option<Reg>) -> Option<Reg> {
        let free = (X64::REGISTERS.volatile & RegSet::file(ty)) - taken;
        wish.filter(|&reg| free.contains(reg)).or(free.first())
    }

    /// A register that only the current instruction uses.
    pub fn scratch(&mut self, ty: Ty) -> Option<Reg> {
        let reg = Self::free_register(ty, self.held | self.busy, None)?;
        self.busy.insert(reg);
        Some(reg)
    }

    fn hold(&mut self, value: Value, reg: Reg) {
        self.values[value.index()].reg = Some(reg);
        self.holders[reg.index()] = value;
        self.held.insert(reg);
    }

    /// Counts off one use. Gives the value's register, if that is its home.
    #[inline]
    pub fn consume(&mut self, value: Value) -> Option<Reg> {
        let plan = &mut self.values[value.index()];
        let reg = plan.reg.filter(|_| plan.home == Home::Register)?;
        plan.uses -= 1;
        if plan.uses == 0 {
            self.held.remove(reg);
        }
        Some(reg)
    }

    /// For a value whose home is a slot.
    fn slot_of(&self, value: Value) -> (Access, Operand) {
        let Op::Load(access) = self.function.op(value) else {
            unreachable!("only a load is put off")
        };
        let slot = access.place.slot().expect("it reads a slot");
        let offset = self.code.frame.slot(slot) + access.place.offset;
        (access, self.code.in_frame(offset))
    }

    /// Copies a value to a register that is free, as an input of the current instruction.
    fn fetch(&mut self, value: Value, reg: Reg) -> Option<()> {
        let ty = self.function.ty(value);
        let to = Loc::Reg(reg);
        match self.plan(value).home {
            Home::Floating if !ty.is_int() => return None,
            Home::Floating => {
                self.code.preset(reg, value);
                self.note_written(to, ty);
            }
            Home::Slot => {
                let (access, from) = self.slot_of(value);
                let load = Opcode::load(access.ty, self.code.target.avx);
                self.code.op(load, reg, from);
                self.note_written(to, ty);
            }
            Home::Register => {
                let from = self.consume(value)?;
                self.transfer(to, Loc::Reg(from), ty);
            }
            Home::Spill => self.transfer(to, Loc::Spill(self.plan(value).word), ty),
        }
        self.note_read(to, ty);
        Some(())
    }

    /// An input in any register.
    pub fn input(&mut self, value: Value) -> Option<Reg> {
        let ty = self.function.ty(value);
        if let Some(reg) = self.consume(value) {
            self.note_read(Loc::Reg(reg), ty);
            return Some(reg);
        }
        let reg = self.scratch(ty)?;
        self.fetch(value, reg)?;
        Some(reg)
    }

    /// An input in this register, which no other input has. What it held moves to another.
    pub fn input_in(&mut self, value: Value, reg: Reg) -> Option<()> {
        if self.held.contains(reg) {
            let holder = self.holders[reg.index()];
            if holder == value {
                return self.input(value).map(drop);
            }
            let ty = self.function.ty(holder);
            let refuge = Self::free_register(ty, self.held | self.busy, None)?;
            self.transfer(Loc::Reg(refuge), Loc::Reg(reg), ty);
            self.held.remove(reg);
            self.hold(holder, refuge);
        }
        self.fetch(value, reg)
    }

    /// An input in a register or in memory.
    pub fn operand(&mut self, value: Value) -> Option<Place> {
        match self.plan(value).home {
            Home::Slot => {
                let (access, place) = self.slot_of(value);
                if !access.ty.is_small() {
                    return Some(place.into());
                }
            }
            Home::Spill => {
                let location = Loc::Spill(self.plan(value).word);
                self.note_read(location, self.function.ty(value));
                return Some(self.code.place_of(location));
            }
            Home::Floating | Home::Register => {}
        }
        self.input(value).map(Place::from)
    }

    /// The memory that an instruction names, with its address operand if it has one.
    pub fn memory(&mut self, place: ir::Place, address: Option<&Value>) -> Option<Place> {
        if let Base::Slot(slot) = place.base {
            let offset = self.code.frame.slot(slot) + place.offset;
            return Some(self.code.in_frame(offset).into());
        }
        let address = *address.expect("an address operand");
        if let Op::Address(at) = self.function.op(address)
            && self.code.linker.is_near(at)
        {
            let target = RelocationTarget::Address(at.wrapping_add(place.offset as u64));
            return Some(Place::Relocated(target));
        }
        Some(Operand::at(self.input(address)?, place.offset).into())
    }

    /// The register for the result of a single machine instruction, which may be that of an input.
    pub fn output(&mut self, result: Value) -> Option<Reg> {
        Self::free_register(self.function.ty(result), self.held, self.plan(result).reg)
    }

    /// The last input, in the register that the instruction overwrites with its result.
    pub fn modified(&mut self, input: Value, result: Value) -> Option<Reg> {
        let plan = self.plan(input);
        if plan.home == Home::Register && plan.uses == 1 {
            return self.input(input);
        }
        let ty = self.function.ty(result);
        let reg = Self::free_register(ty, self.held | self.busy, self.plan(result).reg)?;
        self.fetch(input, reg)?;
        Some(reg)
    }

    /// Ends an instruction that has left its result in the register.
    pub fn define(&mut self, result: Value, reg: Reg) {
        self.end_instruction();
        self.note_written(Loc::Reg(reg), self.function.ty(result));
        self.send_home(result, reg);
    }

    fn send_home(&mut self, value: Value, reg: Reg) {
        let plan = self.plan(value);
        if plan.home == Home::Spill {
            let to = Loc::Spill(plan.word);
            self.transfer(to, Loc::Reg(reg), self.function.ty(value));
        } else if plan.uses > 0 {
            self.hold(value, reg);
        }
    }

    /// Takes the values that are in registers at an entry, or when a call returns. The collector
    /// sees them at that call's safepoint.
    pub fn receive(&mut self, arrivals: &[(Value, Reg)]) {
        let function = self.function;
        let here = self.code.here();
        let is_root = |(value, _): &&(Value, Reg)| {
            function.ty(*value).is_gc() && self.values[value.index()].uses > 0
        };
        for &(value, reg) in arrivals.iter().filter(is_root) {
            let ty = function.ty(value);
            self.code.trace.note_def(here, Loc::Reg(reg), ty);
        }
        if self.code.note_safepoints() {
            for &(value, reg) in arrivals.iter().filter(is_root) {
                let ty = function.ty(value);
                self.code.trace.note_use(here, Loc::Reg(reg), ty);
            }
        }
        for &(value, reg) in arrivals {
            self.send_home(value, reg);
        }
    }
}
