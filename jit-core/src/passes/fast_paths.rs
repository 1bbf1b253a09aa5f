//! The tests that `expand` puts before helper calls.

use crate::ir::{
    Args, Binary, Block, Builder, CastPath, Cond, DictionaryPath, Exit, FastPath, Guess,
    InstBuilder, Location, MemoryKind, Op, OtherClasses, RARELY, Terminator, Value,
};
use crate::types::{MemTy, Ty};

/// How often a cast meets null, and how often an object of a subclass.
const NULL_LIKELIHOOD: f32 = 0.1;
const SUBCLASS_LIKELIHOOD: f32 = 0.04;
/// How often a type test without a profile meets another class than the one that it names.
const MISMATCH_LIKELIHOOD: f32 = 0.5;

/// Where a fast path goes: to `done` with the call's result, or to the call.
struct Ways {
    done: Block,
    slow: Block,
    has_result: bool,
}

impl Ways {
    fn giving(&self, value: Value) -> Args {
        self.has_result.then_some(value).into_iter().collect()
    }
}

/// The call's result becomes the parameter of the block where both ways meet, so that its users
/// need no change.
pub fn add_fast_path(
    builder: &mut Builder,
    fast_path: FastPath,
    call: Value,
    result: Option<Value>,
) {
    let args = builder.function.insts[call].args.clone();
    let ways = Ways {
        done: builder.add_block(1.0),
        slow: builder.add_block(0.0),
        has_result: result.is_some(),
    };
    let mut returns = true;
    match fast_path {
        FastPath::Dictionary(path) => look_in_dictionary(builder, &ways, &path, args[0]),
        FastPath::Initialized(flag) => {
            let flag = Location {
                volatile: true,
                ..Location::known(builder.address(flag))
            };
            let flag = builder.load(flag, MemTy::U8);
            let operands = [builder.binary_with(Binary::And, flag, 1), builder.int(0)];
            builder.branch_away(Cond::Eq, operands, ways.slow, &[], RARELY);
            builder.jump(ways.done, &[]);
        }
        FastPath::Cast(path) => {
            returns = path.others != OtherClasses::Throw;
            compare_class(builder, &ways, path, args[0], args[1]);
        }
        FastPath::Unbox => {
            let actual = builder.method_table(args[1]);
            builder.branch_away(Cond::Ne, [actual, args[0]], ways.slow, &[], RARELY);
            builder.jump(ways.done, &[]);
        }
        FastPath::ThreadStatic {
            count_offset,
            table_offset,
        } => {
            let data = Location::known(args[1]);
            look_in_thread(
                builder,
                &ways,
                args[0],
                [data.plus(count_offset), data.plus(table_offset)],
            );
        }
    }
    builder.switch_to(ways.slow);
    builder.keep(call);
    if returns {
        let fresh = result.map(|result| builder.emit(Op::Result(0), builder.ty(result), &[call]));
        builder.jump(ways.done, fresh.as_slice());
    } else {
        builder.terminate(Terminator::new(Exit::Unreachable, &[]));
    }
    if let Some(result) = result {
        builder.function.insts[result].op = Op::Param;
        builder.function.insts[result].args = Args::new();
        builder.function.blocks[ways.done].params.push(result);
    }
    builder.switch_to(ways.done);
}

fn look_in_dictionary(builder: &mut Builder, ways: &Ways, path: &DictionaryPath, context: Value) {
    let (&offset, steps) = path.offsets.split_last().expect("a path ends at its entry");
    let mut dictionary = Location::known(context);
    for &step in steps {
        dictionary.address = builder.load(dictionary.plus(step), MemTy::I64);
    }
    if let Some(size_offset) = path.size_offset {
        let size = builder.load(dictionary.plus(size_offset), MemTy::I64);
        let needed = builder.long(offset.into());
        builder.branch_away(Cond::Le, [size, needed], ways.slow, &[], RARELY);
    }
    let handle = builder.load(dictionary.plus(offset), MemTy::I64);
    let null = builder.long(0);
    builder.branch_away(Cond::Eq, [handle, null], ways.slow, &[], RARELY);
    builder.jump(ways.done, &ways.giving(handle));
}

fn look_in_thread(builder: &mut Builder, ways: &Ways, index: Value, [count, table]: [Location; 2]) {
    let operands = [builder.load(count, MemTy::I32), builder.narrow(index)];
    builder.branch_away(Cond::Le, operands, ways.slow, &[], RARELY);
    let table = builder.load(table, MemTy::Ref);
    let offset = builder.binary_with(Binary::Mul, index, MemTy::Ref.size().into());
    let entry = Location::known(builder.offset_by(table, offset));
    let base = builder.load(entry, MemTy::Byref);
    let null = builder.zero(Ty::Byref);
    builder.branch_away(Cond::Eq, [base, null], ways.slow, &[], RARELY);
    builder.jump(ways.done, &ways.giving(base));
}

fn compare_class(builder: &mut Builder, ways: &Ways, path: CastPath, class: Value, object: Value) {
    let null = builder.zero(Ty::Ref);
    // A test of the result is known to fail on null. A cast gives the same value on each way.
    let for_null = if path.is_test { null } else { object };
    if path.may_be_null {
        builder.branch_away(
            Cond::Eq,
            [object, null],
            ways.done,
            &ways.giving(for_null),
            NULL_LIKELIHOOD,
        );
    }
    let actual = builder.load(
        Location::known(object)
            .unchanging()
            .within(MemoryKind::Field),
        MemTy::I64,
    );
    let result_for = |passes: bool| ways.giving(if passes { object } else { null });
    let mut guesses: Vec<Guess> = path.guesses.into_iter().flatten().collect();
    let last = guesses.pop();
    let mut remaining = 1.0f32;
    for guess in guesses {
        let operands = [actual, builder.address(guess.class)];
        let likelihood = (guess.share / remaining).min(1.0);
        builder.branch_away(
            Cond::Eq,
            operands,
            ways.done,
            &result_for(guess.passes),
            likelihood,
        );
        remaining = (remaining - guess.share).max(RARELY);
    }
    let (expected, passes, likelihood) = match last {
        Some(guess) => (
            builder.address(guess.class),
            guess.passes,
            (1.0 - guess.share / remaining).max(0.0),
        ),
        None if path.is_test => (class, true, MISMATCH_LIKELIHOOD),
        None => (class, true, SUBCLASS_LIKELIHOOD),
    };
    let operands = [actual, expected];
    match path.others {
        OtherClasses::GiveNull => builder.branch_away(
            Cond::Ne,
            operands,
            ways.done,
            &ways.giving(null),
            likelihood,
        ),
        OtherClasses::Throw => builder.branch_away(Cond::Ne, operands, ways.slow, &[], 0.0),
        OtherClasses::MayPass => {
            builder.branch_away(Cond::Ne, operands, ways.slow, &[], likelihood.max(RARELY))
        }
    }
    builder.jump(ways.done, &result_for(passes));
}
