//! Boxing and unboxing a `Nullable<T>` in place. Its box is that of the `T`, or null.

use jit_ee::ClassHandle;

use super::evaluator::Evaluator;
use crate::frontend::offsets::payload;
use crate::frontend::struct_value::StructValue;
use crate::ir::{Cond, Effects, InstBuilder, Location, RARELY, Value};
use crate::options::NULLABLES;
use crate::stop::Result;
use crate::types::{MemTy, Ty};
use crate::vm::Type;

/// How often there is no value.
const EMPTY_LIKELIHOOD: f32 = 0.2;

/// What a `Nullable<T>` holds after the flag with which it starts.
pub struct Wrapped {
    pub class: ClassHandle,
    ty: Type,
    offset: u32,
}

impl Evaluator<'_, '_, '_> {
    /// For the handle of a `Nullable<T>`. None if its helpers are to do the work.
    pub fn wrapped_by(&mut self, handle: Value) -> Option<Wrapped> {
        let code = &*self.code;
        let is_wanted = code.optimize()
            && code.weight() > 0.0
            && !code.options().skipped_passes.contains(NULLABLES);
        let nullable = code.constant_class(handle).filter(|_| is_wanted)?;
        let class = code.runtime().get_type_for_box(nullable);
        Some(Wrapped {
            offset: code.runtime().wrapped_offset(nullable)?,
            ty: code.runtime().type_of_class(class),
            class,
        })
    }

    /// Nobody else can change the nullable.
    pub fn box_nullable(&mut self, nullable: Location, wrapped: &Wrapped) -> Result<Value> {
        let code = &mut *self.code;
        let done = code.add_block(1.0);
        let result = code.function.add_param(done, Ty::Ref);
        let operands = [code.load(nullable, MemTy::U8), code.int(0)];
        let null = code.zero(Ty::Ref);
        code.branch_away(Cond::Eq, operands, done, &[null], EMPTY_LIKELIHOOD);

        let (helper, _) = code.runtime().new_helper(wrapped.class);
        let class = code.class_handle(wrapped.class);
        let object = code.allocate(helper, class, Effects::Allocates);
        let value = code.load_typed(nullable.plus(wrapped.offset), &wrapped.ty)?;
        code.store_typed(payload(object), &wrapped.ty, value)?;
        code.jump(done, &[object]);
        code.switch_to(done);
        Ok(result)
    }

    /// Fills `to`. An object of any other class is left to `otherwise`, which does the same or throws.
    pub fn unbox_nullable(
        &mut self,
        object: Value,
        to: &StructValue,
        wrapped: &Wrapped,
        otherwise: impl FnOnce(&mut Self),
    ) -> Result<()> {
        let code = &mut *self.code;
        let done = code.add_block(1.0);
        let mismatch = code.add_block(0.0);
        code.zero_bytes(to.at(), to.layout.size);
        let null = code.zero(Ty::Ref);
        code.branch_away(Cond::Eq, [object, null], done, &[], EMPTY_LIKELIHOOD);
        let operands = [code.method_table(object), code.class_handle(wrapped.class)];
        code.branch_away(Cond::Ne, operands, mismatch, &[], RARELY);

        let value = code.load_typed(payload(object), &wrapped.ty)?;
        code.store_typed(to.at().plus(wrapped.offset), &wrapped.ty, value)?;
        let present = code.int(1);
        code.store(to.at(), MemTy::U8, present);
        code.jump(done, &[]);

        code.switch_to(mismatch);
        otherwise(self);
        self.code.jump(done, &[]);
        self.code.switch_to(done);
        Ok(())
    }
}
