//! Appending instructions to the current block, folded as they go in.

use jit_ee::{AccessType, ConstLookup, Helper};
use smallvec::SmallVec;

use crate::abi::{Assigner, Convention};
use crate::compilation::{Compilation, Shortcut};
use crate::fold::{Decision, Folded, decide, fold};
use crate::ir::*;

/// Null, and addresses up to here, fault. The runtime turns only such faults into
/// `NullReferenceException`.
pub const NULL_PAGE: i32 = 2048;

/// A place in memory, with what is known about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// May be a slot's address.
    pub address: Value,
    pub offset: i32,
    pub may_be_null: bool,
    pub volatile: bool,
    pub invariant: bool,
    pub area: Area,
    /// Outside the GC heap, so that stores need no barrier.
    pub off_heap: bool,
    /// What makes it valid to load from.
    pub guard: Guard,
}

impl Location {
    /// Through a pointer that may be null.
    pub fn at(address: Value) -> Location {
        Location {
            address,
            offset: 0,
            may_be_null: true,
            volatile: false,
            invariant: false,
            area: Area::Any,
            off_heap: false,
            guard: Guard::Position,
        }
    }

    /// Through a pointer that is not null.
    pub fn known(address: Value) -> Location {
        Location {
            may_be_null: false,
            ..Location::at(address)
        }
    }

    pub fn plus(self, offset: u32) -> Location {
        Location {
            offset: self.offset + offset as i32,
            ..self
        }
    }

    pub fn unchanging(self) -> Location {
        Location {
            invariant: true,
            ..self
        }
    }

    pub fn within(self, area: Area) -> Location {
        Location { area, ..self }
    }

    pub fn guarded_by(self, guard: Guard) -> Location {
        Location { guard, ..self }
    }

    fn place(self) -> Place {
        Place {
            base: Base::Operand,
            offset: self.offset,
        }
    }
}

impl Compilation<'_> {
    pub fn emit(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        self.emit_guarded(op, ty, args, Guard::Position)
    }

    pub fn emit_guarded(&mut self, op: Op, ty: Ty, args: &[Value], guard: Guard) -> Value {
        let mut inst = Inst {
            guard,
            ..Inst::new(op, ty, args, self.il)
        };
        match fold(&mut self.function, &mut inst) {
            Folded::To(value) => return value,
            Folded::Away => return self.int(0),
            Folded::Kept => {}
        }
        let value = self.function.insts.push(inst);
        if let Some(block) = self.block {
            self.function.blocks[block].insts.push(value);
        }
        value
    }

    pub fn effect(&mut self, op: Op, args: &[Value]) {
        self.emit(op, Ty::Void, args);
    }

    pub fn ty(&self, value: Value) -> Ty {
        self.function.ty(value)
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.function.constant(Ty::I32, value.into())
    }

    pub fn long(&mut self, value: i64) -> Value {
        self.function.constant(Ty::I64, value)
    }

    pub fn zero(&mut self, ty: Ty) -> Value {
        self.function.constant(ty, 0)
    }

    /// A handle, or an address outside the GC heap.
    pub fn address(&mut self, address: u64) -> Value {
        if address == 0 {
            self.long(0)
        } else {
            self.function.floating(Op::Address(address), Ty::I64)
        }
    }

    /// What the runtime says how to reach, as a value of `ty`.
    pub fn reach(&mut self, lookup: ConstLookup, ty: Ty) -> Value {
        let mut cell = match lookup.access_type {
            AccessType::VALUE if lookup.address.is_null() => return self.zero(ty),
            AccessType::VALUE => return self.function.floating(Op::Address(lookup.address.0), ty),
            _ => self.address(lookup.address.0),
        };
        if lookup.access_type == AccessType::PPVALUE {
            cell = self.load(
                Location::known(cell)
                    .unchanging()
                    .guarded_by(Guard::Operands),
                MemTy::I64,
            );
        }
        self.load(
            Location::known(cell)
                .unchanging()
                .guarded_by(Guard::Operands),
            MemTy::of(ty),
        )
    }

    pub fn unary(&mut self, op: Unary, ty: Ty, x: Value) -> Value {
        self.emit(Op::Unary(op), ty, &[x])
    }

    /// With the type of `x`, which is no reference.
    pub fn binary(&mut self, op: Binary, x: Value, y: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(x), &[x, y])
    }

    /// With a constant of the type that `op` needs.
    pub fn binary_with(&mut self, op: Binary, x: Value, constant: i64) -> Value {
        let y = self
            .function
            .constant(if op.is_shift() { Ty::I32 } else { self.ty(x) }, constant);
        self.binary(op, x, y)
    }

    /// A pointer plus an `I64`.
    pub fn offset_by(&mut self, pointer: Value, offset: Value) -> Value {
        let ty = if self.ty(pointer).is_gc() {
            Ty::Byref
        } else {
            Ty::I64
        };
        self.emit(Op::Binary(Binary::Add), ty, &[pointer, offset])
    }

    /// An integer as an `I64`.
    pub fn widen(&mut self, x: Value, signed: bool) -> Value {
        if self.ty(x) == Ty::I32 {
            self.unary(Unary::Extend { bits: 32, signed }, Ty::I64, x)
        } else {
            x
        }
    }

    /// An integer as an `I32`.
    pub fn narrow(&mut self, x: Value) -> Value {
        if self.ty(x) == Ty::I32 {
            x
        } else {
            self.unary(Unary::Truncate, Ty::I32, x)
        }
    }

    /// What would be loaded after storing `x` as a `ty`.
    pub fn normalize(&mut self, x: Value, ty: MemTy) -> Value {
        if !ty.is_small() {
            return x;
        }
        self.unary(
            Unary::Extend {
                bits: 8 * ty.size() as u8,
                signed: matches!(ty, MemTy::I8 | MemTy::I16),
            },
            Ty::I32,
            x,
        )
    }

    pub fn compare(&mut self, cond: Cond, x: Value, y: Value) -> Value {
        self.emit(Op::Compare(cond), Ty::I32, &[x, y])
    }

    /// Whether the two integers of each pair are equal, without branches. There is a pair, and all
    /// have one type.
    pub fn all_equal(&mut self, pairs: &[[Value; 2]]) -> Value {
        if let &[[x, y]] = pairs {
            return self.compare(Cond::Eq, x, y);
        }
        let zero = self.zero(self.ty(pairs[0][0]));
        let differences = pairs.iter().fold(zero, |so_far, &[x, y]| {
            let difference = self.binary(Binary::Xor, x, y);
            self.binary(Binary::Or, difference, so_far)
        });
        self.compare(Cond::Eq, differences, zero)
    }

    /// Gives the guard for what relies on the check.
    pub fn throw_if(&mut self, cond: Cond, x: Value, y: Value, exception: Throw) -> Guard {
        let check = self.emit(Op::ThrowIf(cond, exception), Ty::Void, &[x, y]);
        match self.function.op(check) {
            Op::ThrowIf(..) => Guard::After(check),
            _ => Guard::Position,
        }
    }

    pub fn add_slot(&mut self, size: u32, roots: Option<Roots>) -> Slot {
        self.function.slots.push(SlotData {
            size,
            roots,
            home: Home::Frame,
            pinned: false,
            zeroed: false,
            observed: false,
        })
    }

    pub fn add_scalar_slot(&mut self, ty: Ty) -> Slot {
        self.add_slot_of(MemTy::of(ty))
    }

    pub fn add_slot_of(&mut self, stored: MemTy) -> Slot {
        let ty = stored.ty();
        thread_local! {
            static ONE_ROOT: [Roots; 2] = [Ty::Ref, Ty::Byref].map(|ty| Roots::from([(0, ty)]));
        }
        let roots = ty
            .is_gc()
            .then(|| ONE_ROOT.with(|roots| roots[usize::from(ty == Ty::Byref)].clone()));
        self.add_slot(stored.size(), roots)
    }

    pub fn slot_location(&mut self, slot: Slot) -> Location {
        Location {
            off_heap: true,
            ..Location::known(self.function.floating(Op::SlotAddress(slot, 0), Ty::I64))
        }
    }

    /// The slot that the location is in, with the offset.
    pub fn slot_of(&self, location: Location) -> Option<(Slot, i32)> {
        match self.function.op(location.address) {
            Op::SlotAddress(slot, offset) => Some((slot, offset + location.offset)),
            _ => None,
        }
    }

    /// Throws now if the location is reached through null.
    pub fn checked(&mut self, location: Location) -> Location {
        if location.may_be_null {
            self.effect(Op::NullCheck, &[location.address]);
        }
        Location {
            may_be_null: false,
            ..location
        }
    }

    /// The location as a pointer, with no null check.
    pub fn address_of(&mut self, location: Location) -> Value {
        let offset = self.long(location.offset.into());
        self.offset_by(location.address, offset)
    }

    fn access(&mut self, mut location: Location, ty: MemTy) -> Access {
        if !(0..NULL_PAGE).contains(&location.offset) {
            location = self.checked(location);
        }
        let Location {
            may_be_null,
            volatile,
            invariant,
            area,
            ..
        } = location;
        Access {
            place: location.place(),
            ty,
            faults: may_be_null,
            volatile,
            invariant,
            area,
        }
    }

    pub fn load(&mut self, location: Location, ty: MemTy) -> Value {
        let access = self.access(location, ty);
        self.emit_guarded(
            Op::Load(access),
            ty.ty(),
            &[location.address],
            location.guard,
        )
    }

    pub fn store(&mut self, location: Location, ty: MemTy, value: Value) {
        let barrier = match location.area {
            _ if ty != MemTy::Ref || location.off_heap => Barrier::None,
            Area::Field | Area::Element => Barrier::Heap,
            Area::Any | Area::Static => Barrier::Checked,
        };
        let access = self.access(location, ty);
        self.effect(Op::Store(access, barrier), &[value, location.address]);
    }

    /// Neither location may be null.
    pub fn copy_bytes(&mut self, to: Location, from: Location, size: u32, gc: bool) -> Value {
        let copy = Op::Copy {
            to: to.place(),
            from: from.place(),
            size,
            gc,
        };
        self.emit(copy, Ty::Void, &[to.address, from.address])
    }

    /// The location may not be null.
    pub fn zero_bytes(&mut self, to: Location, size: u32) {
        self.effect(
            Op::Zero {
                to: to.place(),
                size,
            },
            &[to.address],
        );
    }

    pub fn load_slot(&mut self, slot: Slot, offset: u32, ty: MemTy) -> Value {
        self.emit(Op::Load(slot_access(slot, offset, ty)), ty.ty(), &[])
    }

    pub fn store_slot(&mut self, slot: Slot, offset: u32, ty: MemTy, value: Value) {
        self.effect(
            Op::Store(slot_access(slot, offset, ty), Barrier::None),
            &[value],
        );
    }

    /// The method table of an object; also its null check.
    pub fn method_table(&mut self, object: Value) -> Value {
        self.load(
            Location::at(object).unchanging().within(Area::Field),
            MemTy::I64,
        )
    }

    /// Of an array or a string; also its null check.
    pub fn length(&mut self, object: Value) -> Value {
        self.load(
            Location::at(object)
                .plus(LENGTH_OFFSET)
                .unchanging()
                .within(Area::Field),
            MemTy::I32,
        )
    }

    /// A call with nothing but scalar arguments, and not yet in a block.
    pub fn plain_call(
        &mut self,
        callee: Callee,
        args: &[Value],
        result: Ty,
        effects: Effects,
    ) -> Call {
        let mut assigner = Assigner::new(self.target.arch);
        let convention = Convention::of(self.target.arch);
        Call {
            callee,
            args: args
                .iter()
                .map(|&arg| assigner.scalar(self.ty(arg)))
                .collect(),
            stack_structs: Vec::new(),
            stack_bytes: assigner.stack_bytes,
            results: if result == Ty::Void {
                SmallVec::new()
            } else {
                SmallVec::from_slice(&[convention.result_register(result)])
            },
            effects,
            return_slot: None,
            unmanaged: false,
            polls: false,
            transition: None,
            symbol: 0,
        }
    }

    /// Gives the result, or for `Ty::Void` the call.
    pub fn call_helper(
        &mut self,
        helper: Helper,
        args: &[Value],
        result: Ty,
        effects: Effects,
    ) -> Value {
        let call = self.plain_call(self.runtime.helper_callee(helper), args, result, effects);
        let call = self.function.calls.push(Call {
            symbol: helper.0.into(),
            ..call
        });
        let call = self.emit(Op::Call(call), Ty::Void, args);
        if result == Ty::Void {
            call
        } else {
            self.emit(Op::Result(0), result, &[call])
        }
    }

    /// The call that was made last.
    pub fn last_call(&self) -> CallId {
        self.function.calls.last().expect("a call has been made").0
    }

    /// Says what makes the call that gave this result valid.
    pub fn guard_call(&mut self, result: Value, guard: Guard) {
        let call = self.function.arg(result, 0);
        self.function.insts[call].guard = guard;
    }

    /// Marks the last call as one that a test can often replace.
    pub fn offer_shortcut(&mut self, shortcut: Shortcut) {
        let call = self.last_call();
        self.notes[call].shortcut = Some(shortcut);
    }

    /// How often the current block runs.
    pub fn weight(&self) -> f32 {
        self.block
            .map_or(0.0, |block| self.function.blocks[block].weight)
    }

    pub fn region(&self) -> Option<Region> {
        self.block
            .and_then(|block| self.function.blocks[block].region)
    }

    /// A block in the current region that runs with this likelihood after the current one.
    pub fn add_block(&mut self, likelihood: f32) -> Block {
        self.function
            .add_block(self.region(), self.weight() * likelihood)
    }

    pub fn terminate(&mut self, end: Terminator) {
        if let Some(block) = self.block.take() {
            self.function.blocks[block].end = Terminator { il: self.il, ..end };
        }
    }

    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.terminate(Terminator::jump(target, args));
    }

    /// Goes to `target` if the condition holds, and otherwise on in a new block.
    pub fn branch_away(
        &mut self,
        cond: Cond,
        [x, y]: [Value; 2],
        target: Block,
        args: &[Value],
        likelihood: f32,
    ) {
        match decide(&mut self.function, cond, x, y) {
            Decision::Known(true) => self.jump(target, args),
            Decision::Test(cond, x, y) if self.block.is_some() => {
                let next = self.add_block(1.0 - likelihood);
                let mut end = Terminator::branch(cond, [x, y], [target, next], likelihood);
                end.edges[0].args = Args::from_slice(args);
                self.terminate(end);
                self.block = Some(next);
            }
            _ => {}
        }
    }

    /// Runs `rare` unless the condition holds, as it nearly always does.
    pub fn unless(&mut self, cond: Cond, operands: [Value; 2], rare: impl FnOnce(&mut Self)) {
        if self.block.is_some() {
            let after = self.add_block(1.0);
            self.branch_away(cond, operands, after, &[], 0.999);
            rare(self);
            self.jump(after, &[]);
            self.block = Some(after);
        }
    }
}

/// Where an array or a string keeps its length.
pub const LENGTH_OFFSET: u32 = 8;

pub fn slot_access(slot: Slot, offset: u32, ty: MemTy) -> Access {
    let place = Place {
        base: Base::Slot(slot),
        offset: offset as i32,
    };
    Access {
        place,
        ty,
        faults: false,
        volatile: false,
        invariant: false,
        area: Area::Any,
    }
}
