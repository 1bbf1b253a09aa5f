//! What a frame does for others after its prolog and before each epilog: the stack cookie, and a
//! profiler's hooks. `r10` holds nothing at an epilog, and `rax` nothing at the prolog's end.

use super::encode::{self as op, Alu, Operand};
use super::inst::{Cc, Target};
use super::registers::{R10, RAX, RDI, RSI, X64};
use crate::backend::emit::Emitter;
use crate::backend::linker::BackendHelper;
use crate::backend::lir::RegSet;
use crate::ir::{Callee, ProfilerHandle};
use crate::target::Reg;

/// Where the hook for entering takes its two arguments, since the usual registers are in use.
pub const ENTER_ARGUMENTS: [Reg; 2] = [Reg::int(14), Reg::int(15)];
pub const ENTER_SAVES: RegSet = RegSet::of(&ENTER_ARGUMENTS);

impl Emitter<'_, X64> {
    pub(super) fn after_prolog(&mut self) {
        for offset in self.frame.cookies.own() {
            self.constant(RAX, self.stack_cookie());
            self.op(op::MOV_STORE.wide(true), RAX, self.in_frame(offset));
        }
        if let Some(handle) = self.function.contract().entry_hook() {
            self.call_hook(BackendHelper::ProfileEnter, handle, ENTER_ARGUMENTS);
        }
    }

    pub(super) fn before_epilog(&mut self) {
        for offset in self.frame.cookies.all() {
            self.constant(R10, self.stack_cookie());
            self.op(Alu::Cmp.to_rm().wide(true), R10, self.in_frame(offset));
            self.unless(Cc::E, |emitter| {
                emitter.call_helper(BackendHelper::FailFast)
            });
        }
        if let Some(handle) = self.function.contract().profiler {
            self.call_hook(BackendHelper::ProfileLeave, handle, [RDI, RSI]);
        }
    }

    /// The hooks keep the arguments, or the results.
    fn call_hook(
        &mut self,
        hook: BackendHelper,
        handle: ProfilerHandle,
        [client, caller_sp]: [Reg; 2],
    ) {
        self.constant(client, handle.address as i64);
        if handle.is_indirect {
            self.op(op::MOV.wide(true), client, Operand::at(client, 0));
        }
        self.op(
            op::LEA.wide(true),
            caller_sp,
            self.in_frame(self.frame.caller_sp),
        );
        let target = match self.linker.helper(hook) {
            Callee::Direct(code) => Target::Direct(code),
            Callee::Cell(cell) => {
                self.constant(R10, cell as i64);
                Target::Cell(R10)
            }
            callee => panic!("a hook at {callee:?}"),
        };
        self.transfer_control(target, false);
        self.returned();
    }
}
