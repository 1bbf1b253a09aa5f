//! `castclass` and `isinst`.

use jit_ee::{Helper, ResolvedToken, class_flag};

use super::evaluator::Evaluator;
use crate::frontend::operand::{Fact, Operand};
use crate::ir::{Effects, FastPath, InstBuilder};
use crate::stop::Result;
use crate::types::Ty;

impl Evaluator<'_, '_, '_> {
    pub fn cast(&mut self, token: &ResolvedToken, throwing: bool) -> Result<Operand> {
        self.scope.check_class_access(self.code, token)?;
        let operand = self.stack.pop()?;
        let object = self.code.coerce(operand.value()?, Ty::Ref)?;
        let fact = operand.fact();
        let runtime = self.code.runtime();
        if self.code.function.as_const(object) == Some(0) {
            return Ok(operand);
        }
        match self
            .code
            .optimize()
            .then(|| fact.cast_outcome(self.code.runtime(), token.class))
            .flatten()
        {
            Some(true) => return Ok(operand),
            Some(false) if !throwing => return Ok(self.code.zero(Ty::Ref).into()),
            _ => {}
        }
        let helper = runtime.casting_helper(token, throwing);
        let args = [self.scope.handle_of(self.code, token, false)?, object];
        let result = self.code.call_helper(
            helper,
            &args,
            Ty::Ref,
            if throwing {
                Effects::Checks
            } else {
                Effects::Pure
            },
        );
        if !self.code.optimize() {
            return Ok(result.into());
        }
        let attributes = runtime.get_class_attribs(token.class);
        let plain_class = matches!(
            helper,
            Helper::ISINSTANCEOFCLASS
                | Helper::CHKCASTCLASS
                | Helper::ISINSTANCEOFARRAY
                | Helper::CHKCASTARRAY
        );
        if plain_class && !throwing && runtime.is_exact_type(token.class) {
            self.code.offer_fast_path(FastPath::Cast { decisive: true });
        } else if throwing && attributes & (class_flag::ABSTRACT | class_flag::INTERFACE) == 0 {
            self.code
                .offer_fast_path(FastPath::Cast { decisive: false });
        }
        let boxed = if attributes & class_flag::VALUECLASS != 0 {
            runtime.get_type_for_box(token.class)
        } else {
            token.class
        };
        // What says which object it is also says that it is not null, which a failed test makes it.
        let fact = match fact {
            Fact::Literal { .. } | Fact::Type { .. } if !throwing => {
                let known = fact.class(self.code.runtime());
                known.map_or(Fact::None, |(class, exact)| Fact::Object { class, exact })
            }
            _ => fact,
        };
        Ok(Operand::Scalar(
            result,
            fact.refined(self.code.runtime(), boxed),
        ))
    }
}
