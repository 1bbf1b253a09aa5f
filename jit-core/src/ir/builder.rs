//! Appending instructions to the current block, folded as they go in.

use super::call::FastPath;
use super::entities::{Block, CallId, Value};
use super::fold::{Decision, Folded, decide, fold};
use super::function::{Args, Function, Guard, Inst, NO_IL, Terminator};
use super::location::Location;
use super::op::{Access, Barrier, LENGTH_OFFSET, MemoryKind, NULL_PAGE, Op, Throw};
use super::operators::{Binary, Cond, Unary};
use super::region::Region;
use super::slot::{Slot, SlotData};
use crate::types::{MemTy, Roots, Ty};

/// The likelihood of a path that is not expected to be taken, but may be.
pub const RARELY: f32 = 0.001;

/// Where new instructions go, and the IL offset that they get.
#[derive(Clone, Copy, Debug)]
pub struct InsertionPoint {
    /// None after a terminator: instructions are then dropped.
    block: Option<Block>,
    il: u32,
}

impl InsertionPoint {
    pub const NOWHERE: InsertionPoint = InsertionPoint {
        block: None,
        il: NO_IL,
    };

    pub fn block(self) -> Option<Block> {
        self.block
    }

    pub fn il(self) -> u32 {
        self.il
    }
}

/// A builder with nothing else to it, as passes use.
pub struct Builder<'f> {
    pub function: &'f mut Function,
    point: InsertionPoint,
}

impl<'f> Builder<'f> {
    pub fn new(function: &'f mut Function) -> Builder<'f> {
        Builder {
            function,
            point: InsertionPoint::NOWHERE,
        }
    }
}

impl InstBuilder for Builder<'_> {
    fn function(&self) -> &Function {
        self.function
    }

    fn function_mut(&mut self) -> &mut Function {
        self.function
    }

    fn point(&self) -> InsertionPoint {
        self.point
    }

    fn point_mut(&mut self) -> &mut InsertionPoint {
        &mut self.point
    }
}

fn append_folded(
    function: &mut Function,
    point: InsertionPoint,
    op: Op,
    ty: Ty,
    args: &[Value],
    guard: Guard,
) -> Value {
    let mut inst = Inst::new(op, ty, args, point.il);
    inst.guard = guard;
    match fold(function, &mut inst) {
        Folded::To(value) => return value,
        Folded::Away => return function.constant(Ty::I32, 0),
        Folded::Kept => {}
    }
    let value = function.insts.push(inst);
    if let Some(block) = point.block {
        function.append_existing(block, value);
    }
    value
}

/// All that can be built on a function and a point in it.
pub trait InstBuilder {
    fn function(&self) -> &Function;
    fn function_mut(&mut self) -> &mut Function;
    fn point(&self) -> InsertionPoint;
    fn point_mut(&mut self) -> &mut InsertionPoint;

    /// The current block, unless the code is unreachable.
    fn block(&self) -> Option<Block> {
        self.point().block
    }

    /// Goes on at the end of the block, or with none in unreachable code.
    fn switch_to(&mut self, block: impl Into<Option<Block>>) {
        self.point_mut().block = block.into();
    }

    /// Stops appending to the current block, and gives it.
    fn leave_block(&mut self) -> Option<Block> {
        self.point_mut().block.take()
    }

    fn il(&self) -> u32 {
        self.point().il
    }

    fn set_il(&mut self, il: u32) {
        self.point_mut().il = il;
    }

    /// Gives what follows the IL offset of an instruction that it stands in for.
    fn take_il_of(&mut self, value: Value) {
        self.set_il(self.function().insts[value].il);
    }

    /// Empties the block and makes it current, so that it can be filled again from the instructions
    /// returned.
    fn reopen(&mut self, block: Block) -> Vec<Value> {
        self.switch_to(block);
        let insts = &mut self.function_mut().blocks[block].insts;
        std::mem::replace(insts, Vec::with_capacity(insts.len()))
    }

    /// A plain builder at the same point, for code without branches.
    fn straight_line(&mut self) -> Builder<'_> {
        Builder {
            point: self.point(),
            function: self.function_mut(),
        }
    }

    /// Appends an existing instruction.
    fn keep(&mut self, value: Value) {
        if let Some(block) = self.block() {
            self.function_mut().append_existing(block, value);
        }
    }

    fn emit(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        self.emit_guarded(op, ty, args, Guard::Position)
    }

    fn emit_guarded(&mut self, op: Op, ty: Ty, args: &[Value], guard: Guard) -> Value {
        let point = self.point();
        append_folded(self.function_mut(), point, op, ty, args, guard)
    }

    /// For an instruction that no rule is about.
    fn emit_unfolded(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        let il = self.il();
        let value = self.function_mut().create(op, ty, args, il);
        self.keep(value);
        value
    }

    fn effect(&mut self, op: Op, args: &[Value]) {
        self.emit(op, Ty::Void, args);
    }

    fn ty(&self, value: Value) -> Ty {
        self.function().ty(value)
    }

    fn constant(&mut self, ty: Ty, bits: i64) -> Value {
        self.function_mut().constant(ty, bits)
    }

    fn int(&mut self, value: i32) -> Value {
        self.function_mut().constant(Ty::I32, value.into())
    }

    fn long(&mut self, value: i64) -> Value {
        self.function_mut().constant(Ty::I64, value)
    }

    fn zero(&mut self, ty: Ty) -> Value {
        self.function_mut().constant(ty, 0)
    }

    /// A handle, or an address outside the GC heap.
    fn address(&mut self, address: u64) -> Value {
        if address == 0 {
            self.long(0)
        } else {
            self.function_mut().floating(Op::Address(address), Ty::I64)
        }
    }

    fn unary(&mut self, op: Unary, ty: Ty, x: Value) -> Value {
        self.emit(Op::Unary(op), ty, &[x])
    }

    /// With the type of `x`, which is no reference.
    fn binary(&mut self, op: Binary, x: Value, y: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(x), &[x, y])
    }

    /// With a constant of the type that `op` needs.
    fn binary_with(&mut self, op: Binary, x: Value, constant: i64) -> Value {
        let ty = if op.is_shift() { Ty::I32 } else { self.ty(x) };
        let y = self.constant(ty, constant);
        self.binary(op, x, y)
    }

    /// A pointer plus an `I64`.
    fn offset_by(&mut self, pointer: Value, offset: Value) -> Value {
        let ty = if self.ty(pointer).is_gc() {
            Ty::Byref
        } else {
            Ty::I64
        };
        self.emit(Op::Binary(Binary::Add), ty, &[pointer, offset])
    }

    /// An integer as an `I64`.
    fn widen(&mut self, x: Value, signed: bool) -> Value {
        if self.ty(x) == Ty::I32 {
            self.unary(Unary::Extend { bits: 32, signed }, Ty::I64, x)
        } else {
            x
        }
    }

    /// An integer as an `I32`.
    fn narrow(&mut self, x: Value) -> Value {
        if self.ty(x) == Ty::I32 {
            x
        } else {
            self.unary(Unary::Truncate, Ty::I32, x)
        }
    }

    /// A word as the collector is to see it.
    fn retyped(&mut self, x: Value, ty: Ty) -> Value {
        if self.ty(x) == ty {
            x
        } else {
            self.unary(Unary::Retype, ty, x)
        }
    }

    /// What would be loaded after storing `x` as a `ty`.
    fn normalize(&mut self, x: Value, ty: MemTy) -> Value {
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

    fn compare(&mut self, cond: Cond, x: Value, y: Value) -> Value {
        self.emit(Op::Compare(cond), Ty::I32, &[x, y])
    }

    /// Whether the two integers of each pair are equal, without branches. There is a pair, and all
    /// have one type.
    fn all_equal(&mut self, pairs: &[[Value; 2]]) -> Value {
        if let &[[x, y]] = pairs {
            return self.compare(Cond::Eq, x, y);
        }
        let zero = self.zero(self.ty(pairs[0][0]));
        let mut differences = zero;
        for &[x, y] in pairs {
            let difference = self.binary(Binary::Xor, x, y);
            differences = self.binary(Binary::Or, difference, differences);
        }
        self.compare(Cond::Eq, differences, zero)
    }

    /// Gives the guard for what relies on the check.
    fn throw_if(&mut self, cond: Cond, x: Value, y: Value, exception: Throw) -> Guard {
        let check = self.emit(Op::ThrowIf(cond, exception), Ty::Void, &[x, y]);
        match self.function().op(check) {
            Op::ThrowIf(..) => Guard::After(check),
            _ => Guard::Position,
        }
    }

    fn add_slot(&mut self, size: u32, roots: Option<Roots>) -> Slot {
        self.function_mut().slots.push(SlotData::new(size, roots))
    }

    fn add_scalar_slot(&mut self, ty: Ty) -> Slot {
        self.add_slot_of(MemTy::of(ty))
    }

    fn add_slot_of(&mut self, stored: MemTy) -> Slot {
        let ty = stored.ty();
        let roots = ty.is_gc().then(|| Roots::from([(0, ty)]));
        self.add_slot(stored.size(), roots)
    }

    fn slot_location(&mut self, slot: Slot) -> Location {
        Location {
            off_heap: true,
            ..Location::known(
                self.function_mut()
                    .floating(Op::SlotAddress(slot, 0), Ty::I64),
            )
        }
    }

    /// The slot that the location is in, with the offset.
    fn slot_of(&self, location: Location) -> Option<(Slot, i32)> {
        match self.function().op(location.address) {
            Op::SlotAddress(slot, offset) => Some((slot, offset + location.offset)),
            _ => None,
        }
    }

    /// Throws now if the location is reached through null.
    fn checked(&mut self, location: Location) -> Location {
        if location.may_be_null {
            self.effect(Op::NullCheck, &[location.address]);
        }
        Location {
            may_be_null: false,
            ..location
        }
    }

    /// The location as a pointer, with no null check.
    fn address_of(&mut self, location: Location) -> Value {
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
            memory,
            ..
        } = location;
        Access {
            place: location.place(),
            ty,
            faults: may_be_null,
            volatile,
            invariant,
            memory,
        }
    }

    fn load(&mut self, location: Location, ty: MemTy) -> Value {
        let access = self.access(location, ty);
        self.emit_guarded(
            Op::Load(access),
            ty.ty(),
            &[location.address],
            location.guard,
        )
    }

    fn store(&mut self, location: Location, ty: MemTy, value: Value) {
        let barrier = match location.memory {
            _ if ty != MemTy::Ref || location.off_heap => Barrier::None,
            MemoryKind::Any => Barrier::Checked,
            // The runtime keeps the statics that hold references in objects too.
            _ => Barrier::Heap,
        };
        let access = self.access(location, ty);
        self.effect(Op::Store(access, barrier), &[value, location.address]);
    }

    /// Neither location may be null.
    fn copy_bytes(&mut self, to: Location, from: Location, size: u32, gc: bool) -> Value {
        let copy = Op::Copy {
            to: to.place(),
            from: from.place(),
            size,
            gc,
        };
        self.emit(copy, Ty::Void, &[to.address, from.address])
    }

    /// The location may not be null.
    fn zero_bytes(&mut self, to: Location, size: u32) {
        self.effect(
            Op::Zero {
                to: to.place(),
                size,
            },
            &[to.address],
        );
    }

    fn load_slot(&mut self, slot: Slot, offset: u32, ty: MemTy) -> Value {
        self.emit_unfolded(Op::Load(Access::of_slot(slot, offset, ty)), ty.ty(), &[])
    }

    fn store_slot(&mut self, slot: Slot, offset: u32, ty: MemTy, value: Value) {
        self.effect(
            Op::Store(Access::of_slot(slot, offset, ty), Barrier::None),
            &[value],
        );
    }

    /// The method table of an object; also its null check.
    fn method_table(&mut self, object: Value) -> Value {
        self.load(
            Location::at(object).unchanging().within(MemoryKind::Field),
            MemTy::I64,
        )
    }

    /// Of an array or a string; also its null check.
    fn length(&mut self, object: Value) -> Value {
        self.load(
            Location::at(object)
                .plus(LENGTH_OFFSET)
                .unchanging()
                .within(MemoryKind::Field),
            MemTy::I32,
        )
    }

    /// The call that was made last.
    fn last_call(&self) -> CallId {
        self.function()
            .calls
            .last()
            .expect("a call has been made")
            .0
    }

    /// Says what makes the call that gave this result valid.
    fn guard_call(&mut self, result: Value, guard: Guard) {
        let call = self.function().arg(result, 0);
        self.function_mut().insts[call].guard = guard;
    }

    /// Marks the last call as one that a test can often replace.
    fn offer_fast_path(&mut self, fast_path: FastPath) {
        let call = self.last_call();
        self.function_mut().calls[call].fast_path = Some(fast_path);
    }

    /// How often the current block runs.
    fn weight(&self) -> f32 {
        self.block()
            .map_or(0.0, |block| self.function().blocks[block].weight)
    }

    fn region(&self) -> Option<Region> {
        self.block()
            .and_then(|block| self.function().blocks[block].region)
    }

    /// A block in the current region that runs with this likelihood after the current one.
    fn add_block(&mut self, likelihood: f32) -> Block {
        let region = self.region();
        let weight = self.weight() * likelihood;
        self.function_mut().add_block(region, weight)
    }

    fn terminate(&mut self, mut end: Terminator) {
        if let Some(block) = self.leave_block() {
            end.il = self.il();
            self.function_mut().blocks[block].end = end;
        }
    }

    fn jump(&mut self, target: Block, args: &[Value]) {
        self.terminate(Terminator::jump(target, args));
    }

    /// Goes to `target` if the condition holds, and otherwise on in a new block.
    fn branch_away(
        &mut self,
        cond: Cond,
        [x, y]: [Value; 2],
        target: Block,
        args: &[Value],
        likelihood: f32,
    ) {
        match decide(self.function_mut(), cond, x, y) {
            Decision::Known(true) => self.jump(target, args),
            Decision::Test(cond, x, y) if self.block().is_some() => {
                let next = self.add_block(1.0 - likelihood);
                let mut end = Terminator::branch(cond, [x, y], [target, next], likelihood);
                end.edges[0].args = Args::from_slice(args);
                self.terminate(end);
                self.switch_to(next);
            }
            _ => {}
        }
    }

    /// Runs `rare` unless the condition holds, as it nearly always does.
    fn unless(&mut self, cond: Cond, operands: [Value; 2], rare: impl FnOnce(&mut Self)) {
        if self.block().is_some() {
            let after = self.add_block(1.0);
            self.branch_away(cond, operands, after, &[], 1.0 - RARELY);
            rare(self);
            self.jump(after, &[]);
            self.switch_to(after);
        }
    }
}
