//! The bytes of a new object that a method reads and writes, which is all that a copy in the frame needs.

use crate::ir::{Access, Base, Function, Inst, LENGTH_OFFSET, Op, Place, Value};
use crate::types::{MemTy, Roots, Ty};

/// How far into an object its accesses may reach.
const MAX_SIZE: i64 = 256;
/// The class, and an array's length.
pub const HEADER_SIZE: u32 = 16;

#[derive(Default)]
pub struct Footprint {
    size: u32,
    /// A bit for each word that is taken for a reference, and for each into which anything else is stored.
    references: u64,
    plain_words: u64,
}

/// One way in which an operand is used as an address.
pub struct Reach {
    operand: usize,
    offset: i32,
    size: u32,
    is_reference: bool,
    writes: bool,
}

/// How the instruction reads or writes through each operand that is the pointer. None for an operand that
/// it uses in any other way, or for which a slot could not stand.
pub fn reaches(inst: &Inst, pointer: Value) -> impl Iterator<Item = Option<Reach>> + '_ {
    let operands = (0..inst.args.len()).filter(move |&operand| inst.args[operand] == pointer);
    operands.map(|operand| {
        addresses(inst.op)
            .into_iter()
            .flatten()
            .find(|it| it.operand == operand)
    })
}

fn addresses(op: Op) -> [Option<Reach>; 2] {
    let block = |place: Place, operand, size, writes| {
        (place.base == Base::Operand).then_some(Reach {
            operand,
            offset: place.offset,
            size,
            is_reference: false,
            writes,
        })
    };
    let scalar = |access: Access, writes| {
        let reach = block(access.place, usize::from(writes), access.ty.size(), writes)?;
        let is_reference = access.ty == MemTy::Ref;
        (!access.volatile && access.ty != MemTy::Byref).then_some(Reach {
            is_reference,
            ..reach
        })
    };
    match op {
        Op::Load(access) => [scalar(access, false), None],
        Op::Store(access, _) => [scalar(access, true), None],
        // Zeros are right for any type.
        Op::Zero { to, size } => [block(to, 0, size, false), None],
        // References come into an object one by one, which is how its roots are known.
        Op::Copy { to, from, size, gc } => [
            block(to, 0, size, true).filter(|_| !gc),
            block(from, usize::from(to.base == Base::Operand), size, false),
        ],
        _ => [None, None],
    }
}

impl Footprint {
    pub fn of_header(function: &Function, object: Value) -> Footprint {
        let is_array = function.new_array_length(function.arg(object, 0)).is_some();

        Footprint {
            size: HEADER_SIZE,
            plain_words: 1 | u64::from(is_array) << (LENGTH_OFFSET / 8),
            ..Footprint::default()
        }
    }

    /// Adds an access through a pointer to this offset in the object. Says whether it is near enough.
    pub fn add(&mut self, reach: &Reach, offset: i32) -> bool {
        let start = i64::from(offset) + i64::from(reach.offset);
        let end = start + i64::from(reach.size);
        if start < 0 || end > MAX_SIZE || reach.is_reference && start % 8 != 0 {
            return false;
        }
        self.size = self.size.max(end as u32);
        if reach.is_reference {
            self.references |= 1 << (start / 8);
        } else if reach.writes {
            self.plain_words |= (1 << (end as u32).div_ceil(8)) - (1 << (start / 8));
        }
        true
    }

    /// Adds an instruction that uses the object itself. Says whether it only reads or writes it.
    pub fn add_user(&mut self, inst: &Inst, object: Value) -> bool {
        reaches(inst, object).all(|reach| reach.is_some_and(|reach| self.add(&reach, 0)))
    }

    /// The size and the roots of the copy. Unsafe code, or code behind a type test that always fails, can
    /// take a number for a reference. The collector must not, so then there is none.
    pub fn layout(&self) -> Option<(u32, Option<Roots>)> {
        let roots: Roots = (0..self.size)
            .step_by(8)
            .filter(|offset| self.references >> (offset / 8) & 1 != 0)
            .map(|offset| (offset, Ty::Ref))
            .collect();
        let roots = Some(roots).filter(|roots| !roots.is_empty());
        (self.references & self.plain_words == 0).then_some((self.size, roots))
    }
}
