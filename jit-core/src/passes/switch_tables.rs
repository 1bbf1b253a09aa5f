//! A switch whose cases only choose a small constant reads it from the bits of one word.

use super::context::Context;
use crate::ir::{Args, Binary, Block, Builder, Cond, Edge, Exit, Function, InstBuilder, Value};
use crate::types::Ty;

/// With fewer runs of like cases, comparisons are as short.
const MIN_RUNS: usize = 3;

/// The constants that the cases pass to one parameter.
struct Table {
    parameter: usize,
    least: i64,
    /// Each constant less the least, in `width` bits, the first case's lowest.
    packed: u64,
    width: u32,
}

pub fn run(function: &mut Function, _: &mut Context) {
    let builder = &mut Builder::new(function);
    for index in 0..builder.function.layout.len() {
        let block = builder.function.layout[index];
        let end = &builder.function.blocks[block].end;
        if end.exit == Exit::Switch
            && let Some(table) = Table::new(builder.function, &end.edges[..end.edges.len() - 1])
        {
            rewrite(builder, block, &table);
        }
    }
}

impl Table {
    fn new(function: &Function, cases: &[Edge]) -> Option<Table> {
        let first = cases.first()?;
        if cases.iter().any(|case| case.target != first.target)
            || cases.chunk_by(|a, b| a.args == b.args).count() < MIN_RUNS
        {
            return None;
        }
        let varies = |&at: &usize| cases.iter().any(|case| case.args[at] != first.args[at]);
        let [parameter] = (0..first.args.len()).filter(varies).collect::<Vec<_>>()[..] else {
            return None;
        };
        let constant_of = |case: &Edge| {
            let passed = case.args[parameter];
            function
                .as_const(passed)
                .filter(|_| function.ty(passed) == Ty::I32)
        };
        let constants: Vec<i64> = cases.iter().map(constant_of).collect::<Option<_>>()?;
        let least = *constants.iter().min()?;
        let width = (constants.iter().max()? - least).ilog2() + 1;
        if width as usize * cases.len() > u64::BITS as usize {
            return None;
        }
        let pack = |packed: u64, constant: &i64| packed << width | (constant - least) as u64;
        Some(Table {
            parameter,
            least,
            packed: constants.iter().rev().fold(0, pack),
            width,
        })
    }

    /// The index is that of a case.
    fn read(&self, builder: &mut Builder, index: Value) -> Value {
        let shift = builder.binary_with(Binary::Mul, index, self.width.into());
        let packed = builder.long(self.packed as i64);
        let shifted = builder.binary(Binary::UShr, packed, shift);
        let shifted = builder.narrow(shifted);
        let entry = builder.binary_with(Binary::And, shifted, (1 << self.width) - 1);
        builder.binary_with(Binary::Add, entry, self.least)
    }
}

fn rewrite(builder: &mut Builder, block: Block, table: &Table) {
    let switch = builder.function.take_terminator(block);
    let (default, cases) = switch.edges.split_last().expect("a switch has a default");
    let index = switch.args[0];
    builder.switch_to(block);
    builder.set_il(switch.il);
    let operands = [index, builder.int(cases.len() as i32)];
    builder.branch_away(
        Cond::UGe,
        operands,
        default.target,
        &default.args,
        default.likelihood,
    );
    let mut args: Args = cases[0].args.clone();
    args[table.parameter] = table.read(builder, index);
    builder.jump(cases[0].target, &args);
}
