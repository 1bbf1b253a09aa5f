//! Calls of the runtime's helpers, whose arguments are all scalars.

use jit_ee::{AccessType, ConstLookup, Helper};

use crate::ir::{Argument, Call, Callee, Effects, InstBuilder, Op, Value};
use crate::types::Ty;
use crate::vm::Runtime;

pub fn callee_of(entry: ConstLookup) -> Callee {
    match entry.access_type {
        AccessType::VALUE => Callee::Direct(entry.address.0),
        AccessType::PVALUE => Callee::Cell(entry.address.0),
        other => panic!("an entry point is reached by {other:?}"),
    }
}

pub fn helper_callee(runtime: &Runtime, helper: Helper) -> Callee {
    callee_of(runtime.helper_entry(helper))
}

/// Gives the result, or for `Ty::Void` the call.
pub fn call_helper(
    builder: &mut impl InstBuilder,
    runtime: &Runtime,
    helper: Helper,
    args: &[Value],
    result: Ty,
    effects: Effects,
) -> Value {
    let mut call = Call::new(helper_callee(runtime, helper), effects);
    call.symbol = helper.0.into();
    call.args.resize(args.len(), Argument::Scalar);
    if result != Ty::Void {
        call.results.push(result);
    }
    let id = builder.function_mut().calls.push(call);
    let call = builder.emit_unfolded(Op::Call(id), Ty::Void, args);
    match result {
        Ty::Void => call,
        _ => builder.emit_unfolded(Op::Result(0), result, &[call]),
    }
}
