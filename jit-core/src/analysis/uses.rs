//! Where each value is defined, and who uses it.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;

use crate::ir::{Block, Function, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    Inst(Value),
    /// The terminator of this block, itself or on one of its edges.
    Exit(Block),
}

/// For the values that there were when it was made. Floating values have no block and no users.
pub struct Uses {
    blocks: Vec<PackedOption<Block>>,
    /// By value: where its users end in `users`, and so where those of the next start.
    ends: Vec<u32>,
    users: Vec<User>,
}

fn for_each_use(function: &Function, mut visit: impl FnMut(Value, User)) {
    for &block in &function.layout {
        let data = &function.blocks[block];
        let mut visit_unless_floating = |operand: Value, user: User| {
            if !function.op(operand).is_floating() {
                visit(operand, user);
            }
        };
        for &inst in &data.insts {
            for &operand in function.insts[inst].args.iter() {
                visit_unless_floating(operand, User::Inst(inst));
            }
        }
        data.end
            .for_each_operand(|operand| visit_unless_floating(operand, User::Exit(block)));
    }
}

impl Uses {
    pub(super) fn new(function: &Function) -> Uses {
        let mut blocks = vec![PackedOption::default(); function.insts.len()];
        for &block in &function.layout {
            for value in function.blocks[block].values() {
                blocks[value.index()] = block.into();
            }
        }
        let mut next = vec![0; function.insts.len()];
        for_each_use(function, |value, _| next[value.index()] += 1);
        let mut total = 0;
        for count in &mut next {
            total += std::mem::replace(count, total);
        }
        let mut users = vec![User::Exit(function.entry()); total as usize];
        for_each_use(function, |value, user| {
            users[next[value.index()] as usize] = user;
            next[value.index()] += 1;
        });
        Uses {
            blocks,
            ends: next,
            users,
        }
    }

    /// One for each operand that the value is, in the order of the layout.
    pub fn of(&self, value: Value) -> &[User] {
        let Some(&end) = self.ends.get(value.index()) else {
            return &[];
        };
        let start = value
            .index()
            .checked_sub(1)
            .map_or(0, |previous| self.ends[previous]);
        &self.users[start as usize..end as usize]
    }

    pub fn block_of(&self, value: Value) -> Option<Block> {
        self.blocks.get(value.index())?.expand()
    }

    pub fn block_of_user(&self, user: User) -> Block {
        match user {
            User::Inst(inst) => self.block_of(inst).expect("a user is in a block"),
            User::Exit(block) => block,
        }
    }
}
