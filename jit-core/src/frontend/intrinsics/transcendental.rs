//! The methods of `Math` and `MathF` that the runtime leaves to the C library.
//!
//! Of constants they are computed here, by the same library. Any other call depends only on its
//! arguments, and so may be merged, moved out of a loop or dropped.

use super::expander::{Expander, Expansion, KEPT, gives};
use crate::frontend::invoke::{Dispatch, Invoker};
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::ir::{Effects, Guard, InstBuilder};
use crate::stop::Result;
use crate::types::Ty;
use crate::vm::MethodName;

/// Rust's functions of these names are not the library's, so they stay calls.
const UNEVALUATED: [&str; 4] = ["Asinh", "Acosh", "Atanh", "Cbrt"];

macro_rules! evaluator {
    ($name:ident, $float:ty) => {
        fn $name(method: &str, args: &[$float]) -> Option<$float> {
            Some(match (method, args) {
                ("Sin", [x]) => x.sin(),
                ("Cos", [x]) => x.cos(),
                ("Tan", [x]) => x.tan(),
                ("Asin", [x]) => x.asin(),
                ("Acos", [x]) => x.acos(),
                ("Atan", [x]) => x.atan(),
                ("Atan2", [y, x]) => y.atan2(*x),
                ("Sinh", [x]) => x.sinh(),
                ("Cosh", [x]) => x.cosh(),
                ("Tanh", [x]) => x.tanh(),
                ("Exp", [x]) => x.exp(),
                ("Log", [x]) => x.ln(),
                ("Log2", [x]) => x.log2(),
                ("Log10", [x]) => x.log10(),
                ("Pow", [x, y]) => x.powf(*y),
                _ => return None,
            })
        }
    };
}

evaluator!(of_singles, f32);
evaluator!(of_doubles, f64);

/// The bits of the result. Those of a NaN are left to the machine.
fn evaluate(method: &str, ty: Ty, args: &[i64]) -> Option<i64> {
    if ty == Ty::F32 {
        let args: Vec<f32> = args
            .iter()
            .map(|&bits| f32::from_bits(bits as u32))
            .collect();
        let result = of_singles(method, &args)?;
        (!result.is_nan()).then(|| result.to_bits().into())
    } else {
        let args: Vec<f64> = args
            .iter()
            .map(|&bits| f64::from_bits(bits as u64))
            .collect();
        let result = of_doubles(method, &args)?;
        (!result.is_nan()).then(|| result.to_bits() as i64)
    }
}

pub fn expand(expander: &mut Expander, site: &Site, name: &MethodName) -> Result<Expansion> {
    let is_wanted = expander.code.optimize() && !expander.is_tail;
    let Some(args) = is_wanted.then(|| expander.scalar_arguments(site)).flatten() else {
        return KEPT;
    };
    let ones = vec![1.0; args.len()];
    if of_doubles(name.method, &ones).is_none() && !UNEVALUATED.contains(&name.method) {
        return KEPT;
    }
    let code = &mut *expander.code;
    let ty = code.ty(args[0]);
    let constants: Option<Vec<i64>> = args
        .iter()
        .map(|&arg| code.function.as_const(arg))
        .collect();
    if let Some(bits) = constants.and_then(|constants| evaluate(name.method, ty, &constants)) {
        return gives(code.constant(ty, bits));
    }
    let result = Invoker::new(code, expander.scope, false).invoke(site, Dispatch::Direct)?;
    let call = code.last_call();
    code.function.calls[call].effects = Effects::Pure;
    if let Some(Operand::Scalar(value, _)) = result {
        code.guard_call(value, Guard::Operands);
    }
    Ok(Expansion::Replaced(result))
}
