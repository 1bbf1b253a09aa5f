//! `castclass` and `isinst`.

use jit_ee::{ClassHandle, ClassId, Helper, ResolvedToken, TypeCompare, class_flag};

use super::operand::{Fact, Operand};
use super::{Importer, Result};
use crate::compilation::Shortcut;
use crate::ir::{Effects, Ty};

impl Importer<'_, '_> {
    /// The class that an object is known to have, and whether it has exactly that one.
    pub fn class_of(&self, fact: Fact) -> Option<(ClassHandle, bool)> {
        let runtime = self.c.runtime;
        match fact {
            Fact::Object { class, exact } => Some((class, exact || runtime.is_exact_type(class))),
            Fact::Literal { .. } => Some((runtime.get_builtin_class(ClassId::STRING), true)),
            Fact::Type { .. } => Some((runtime.get_builtin_class(ClassId::RUNTIME_TYPE), true)),
            Fact::None | Fact::Function(_) => None,
        }
    }

    /// Whether an object that is not null passes a cast, if that is certain.
    pub fn cast_outcome(&self, fact: Fact, to: ClassHandle) -> Option<bool> {
        let (from, exact) = self.class_of(fact).unwrap_or_else(|| {
            (
                self.c.runtime.get_builtin_class(ClassId::SYSTEM_OBJECT),
                false,
            )
        });
        match self.c.runtime.compare_types_for_cast(from, to) {
            TypeCompare::MUST => Some(true),
            TypeCompare::MUST_NOT if exact => Some(false),
            _ => None,
        }
    }

    pub fn cast(&mut self, token: &ResolvedToken, throwing: bool) -> Result<Operand> {
        self.check_class_access(token)?;
        let operand = self.pop()?;
        let (object, fact) = (self.coerce(operand.value()?, Ty::Ref)?, operand.fact());
        let runtime = self.c.runtime;
        if self.c.function.as_const(object) == Some(0) {
            return Ok(operand);
        }
        match self
            .c
            .optimize
            .then(|| self.cast_outcome(fact, token.class))
            .flatten()
        {
            Some(true) => return Ok(operand),
            Some(false) if !throwing => return Ok(self.c.zero(Ty::Ref).into()),
            _ => {}
        }
        let helper = runtime.casting_helper(token, throwing);
        let args = [self.handle_of(token, false)?, object];
        let result = self.c.call_helper(
            helper,
            &args,
            Ty::Ref,
            if throwing {
                Effects::Checks
            } else {
                Effects::Pure
            },
        );
        if !self.c.optimize {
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
            self.c.offer_shortcut(Shortcut::Cast { decisive: true });
        } else if throwing && attributes & (class_flag::ABSTRACT | class_flag::INTERFACE) == 0 {
            self.c.offer_shortcut(Shortcut::Cast { decisive: false });
        }
        let boxed = if attributes & class_flag::VALUECLASS != 0 {
            runtime.get_type_for_box(token.class)
        } else {
            token.class
        };
        // What says which object it is also says that it is not null, which a failed test makes it.
        let fact = match fact {
            Fact::Literal { .. } | Fact::Type { .. } if !throwing => {
                let known = self.class_of(fact);
                known.map_or(Fact::None, |(class, exact)| Fact::Object { class, exact })
            }
            _ => fact,
        };
        Ok(Operand::Scalar(result, self.refined(fact, boxed)))
    }
}
