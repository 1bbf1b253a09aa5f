//! What a frame does for others after its prolog and before each epilog: the stack cookie, and a
//! profiler's hooks.

use super::encode::{self as op, Alu, Cc, Transfer, rd, rm, rn};
use super::inst::Target;
use super::registers::{Arm64, FP, LR, X16, ZR};
use crate::backend::emit::Emitter;
use crate::backend::linker::BackendHelper;
use crate::ir::ProfilerHandle;
use crate::target::Reg;
use crate::types::MemTy;

const HOOK_ARGUMENTS: [Reg; 2] = [Reg::int(10), Reg::int(11)];

impl Emitter<'_, Arm64> {
    pub(super) fn after_prolog(&mut self) {
        self.load_bases();
        for offset in self.frame.cookies.own() {
            self.constant(X16, self.stack_cookie());
            self.access(Transfer::store(MemTy::I64), X16, (FP, offset));
        }
        if let Some(handle) = self.function.contract().entry_hook() {
            self.call_hook(BackendHelper::ProfileEnter, handle);
        }
    }

    /// `lr` is yet to be restored, and so is free.
    pub(super) fn before_epilog(&mut self) {
        for offset in self.frame.cookies.all() {
            self.buffer.seal();
            self.access(Transfer::load(MemTy::I64), LR, (FP, offset));
            self.constant(X16, self.stack_cookie());
            self.word(Alu::Subs.plain(true) | rd(ZR) | rn(LR) | rm(X16));
            self.unless(op::B_COND | u32::from(Cc::EQ.0), |emitter| {
                emitter.transfer_control(
                    Target::Known(emitter.linker.helper(BackendHelper::FailFast)),
                    false,
                );
            });
        }
        if let Some(handle) = self.function.contract().profiler {
            self.call_hook(BackendHelper::ProfileLeave, handle);
        }
    }

    /// The hooks keep the arguments, or the results.
    fn call_hook(&mut self, hook: BackendHelper, handle: ProfilerHandle) {
        let [client, caller_sp] = HOOK_ARGUMENTS;
        self.constant(client, handle.address as i64);
        if handle.is_indirect {
            self.access(Transfer::load(MemTy::I64), client, (client, 0));
        }
        self.add_constant(Alu::Add, caller_sp, FP, self.frame.caller_sp.into());
        self.transfer_control(Target::Known(self.linker.helper(hook)), false);
        self.returned();
    }
}
