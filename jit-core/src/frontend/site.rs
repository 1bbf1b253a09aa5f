//! A call site, as IL describes it.

use jit_ee::{ClassHandle, ContextHandle, MethodHandle, ResolvedToken, SigInfo};

use super::operand::{MISMATCH, Operand};
use crate::ir::Value;
use crate::stop::Result;
use crate::vm::{Runtime, Signature};

/// A call whose arguments are off the stack.
#[derive(Clone)]
pub struct Site {
    /// None for `calli`.
    pub token: Option<ResolvedToken>,
    /// The method as far as it is known, or null.
    pub method: MethodHandle,
    pub flags: u32,
    /// The instantiation that the method runs in.
    pub context: ContextHandle,
    pub sig: SigInfo,
    pub signature: Signature,
    pub this: Option<Operand>,
    /// The hidden generic context.
    pub generic: Option<Value>,
    pub args: Vec<Operand>,
    /// The callee is known not to return.
    pub never_returns: bool,
    /// The receiver has passed a guard for a class that the method has made an object of.
    pub receiver_may_be_new: bool,
}

impl Site {
    /// A call of no known method.
    #[inline]
    pub fn new(runtime: &Runtime, sig: SigInfo, this: Option<Operand>, args: Vec<Operand>) -> Site {
        Site {
            token: None,
            method: MethodHandle::NULL,
            flags: 0,
            context: ContextHandle::NULL,
            sig,
            signature: runtime.signature(&sig),
            this,
            generic: None,
            args,
            never_returns: false,
            receiver_may_be_new: false,
        }
    }

    /// An explicit argument that is a scalar.
    pub fn arg(&self, index: usize) -> Result<Value> {
        self.args.get(index).ok_or(MISMATCH)?.value()
    }

    /// Makes the site call another method with the same arguments.
    pub fn retarget(&mut self, runtime: &Runtime, method: MethodHandle, context: ContextHandle) {
        self.method = method;
        self.context = context;
        self.flags = runtime.get_method_attribs(method);
        self.sig = runtime.method_sig(method, context.as_class().unwrap_or(ClassHandle::NULL));
        self.signature = runtime.signature(&self.sig);
    }

    pub fn this_value(&self) -> Result<Value> {
        self.this.as_ref().ok_or(MISMATCH)?.value()
    }
}
