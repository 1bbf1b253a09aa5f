//! The base of a class's thread statics, found in the thread's own data.

use jit_ee::Helper;

use super::evaluator::Evaluator;
use crate::ir::{Argument, Call, Callee, Effects, FastPath, Form, InstBuilder, Machine, Op, Value};
use crate::options::THREAD_STATICS;
use crate::target::Arch;
use crate::types::Ty;

/// `mrs Xd, tpidr_el0`
const THREAD_POINTER: Machine = Machine::new(0xD53B_D040, Form::Plain);

impl Evaluator<'_, '_, '_> {
    /// For the helpers that take an index. None if it is not worth more than a call of the helper.
    pub fn thread_static_base(&mut self, helper: Helper, index: u32) -> Option<Value> {
        let code = &mut *self.code;
        let is_wanted = code.optimize()
            && code.weight() > 0.0
            && !code.options().skipped_passes.contains(THREAD_STATICS);
        if !is_wanted
            || helper == Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED2_NOJITOPT
        {
            return None;
        }
        let layout = code.runtime().thread_statics();
        let data = if code.target().arch == Arch::X64 {
            let module = code.address(layout.tls_index_object.0);
            let mut lookup = Call::new(Callee::Operand, Effects::Pure);
            lookup.args.push(Argument::Scalar);
            lookup.results.push(Ty::I64);
            let lookup = code.function.calls.push(lookup);
            let target = code.address(layout.tls_get_addr_ftn_ptr.0);
            let call = code.emit(Op::Call(lookup), Ty::Void, &[module, target]);
            code.emit(Op::Result(0), Ty::I64, &[call])
        } else {
            let thread = code.emit(Op::Machine(THREAD_POINTER), Ty::I64, &[]);
            let offset = code.long(layout.tls_index_object.0 as i64);
            code.offset_by(thread, offset)
        };
        // The first few statics without references are in that data itself.
        if helper == Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED2 {
            let offset = code.long((layout.offset_of_base_of_thread_local_data + index).into());
            return Some(code.offset_by(data, offset));
        }
        let args = [code.long(index.into()), data];
        let base = code.call_helper(helper, &args, Ty::Byref, Effects::Pure);
        code.offer_fast_path(FastPath::ThreadStatic {
            count_offset: layout.offset_of_max_thread_static_blocks,
            table_offset: layout.offset_of_thread_static_blocks,
        });
        Some(base)
    }
}
