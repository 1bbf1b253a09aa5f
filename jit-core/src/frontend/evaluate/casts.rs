//! `castclass` and `isinst`.

use jit_ee::{ClassHandle, Helper, PgoKind, ResolvedToken, class_flag};
use jit_il::profile::{Likely, likely_handles};

use super::evaluator::Evaluator;
use crate::frontend::operand::{Fact, Operand};
use crate::ir::{CastPath, Effects, FastPath, Guess, Guesses, InstBuilder, OtherClasses};
use crate::options::LIKELY_CASTS;
use crate::stop::Result;
use crate::types::Ty;

/// The share of the objects at a cast that a class needs to be worth a test, and that all such need together.
const MIN_SHARE: f64 = 0.09;
const MIN_GUESSED_SHARE: f32 = 0.4;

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
        let mut helper = runtime.casting_helper(token, throwing);
        let mut handle = self.scope.handle_of(self.code, token, false)?;
        let mut target = token.class;
        // Only the box of a `T` is an instance of `Nullable<T>`.
        if helper == Helper::ISINSTANCEOFANY
            && self.code.optimize()
            && runtime.get_class_attribs(target) & class_flag::VALUECLASS != 0
            && runtime.get_type_for_box(target) != target
            && let Some(wrapped) = self.wrapped_by(handle)
        {
            helper = Helper::ISINSTANCEOFCLASS;
            target = wrapped.class;
            handle = self.code.class_handle(target);
        }
        let args = [handle, object];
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
        let is_exact = plain_class && (target != token.class || runtime.is_exact_type(target));
        let guesses = if is_exact {
            Guesses::default()
        } else {
            self.likely_classes(token.class, throwing)
        };
        let is_concrete = attributes & (class_flag::ABSTRACT | class_flag::INTERFACE) == 0;
        if is_concrete || guesses[0].is_some() {
            self.code.offer_fast_path(FastPath::Cast(CastPath {
                is_test: !throwing,
                may_be_null: true,
                guesses,
                others: match (is_exact, throwing) {
                    (false, _) => OtherClasses::MayPass,
                    (true, false) => OtherClasses::GiveNull,
                    (true, true) => OtherClasses::Throw,
                },
            }));
        }
        let boxed = if attributes & class_flag::VALUECLASS != 0 {
            runtime.get_type_for_box(token.class)
        } else {
            token.class
        };
        // What says which object it is also says that it is not null, which a failed test makes it.
        let fact = match fact {
            Fact::Instance(_) | Fact::Literal { .. } | Fact::Type { .. } if !throwing => {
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

    /// Those that the profile has seen most at this cast.
    fn likely_classes(&self, target: ClassHandle, throwing: bool) -> Guesses {
        let is_wanted =
            self.code.weight() > 0.0 && !self.code.options().skipped_passes.contains(LIKELY_CASTS);
        let Some(estimate) = self.scope.body().estimate().filter(|_| is_wanted) else {
            return Guesses::default();
        };
        let seen = likely_handles(
            &estimate.items,
            PgoKind::HANDLE_HISTOGRAM_TYPES,
            self.cursor.offset(),
        );
        let common = seen
            .into_iter()
            .take_while(|likely| likely.share >= MIN_SHARE);
        let mut usable = common.filter_map(|likely| self.guess(likely, target, throwing));
        let guesses: Guesses = std::array::from_fn(|_| usable.next());
        let total: f32 = guesses.iter().flatten().map(|guess| guess.share).sum();
        if total >= MIN_GUESSED_SHARE {
            guesses
        } else {
            Guesses::default()
        }
    }

    /// None unless the outcome for the class is certain, and no exception.
    fn guess(&self, likely: Likely, target: ClassHandle, throwing: bool) -> Option<Guess> {
        let class = ClassHandle(likely.handle);
        let runtime = self.code.runtime();
        if runtime.get_class_attribs(class) & (class_flag::ABSTRACT | class_flag::SHAREDINST) != 0 {
            return None;
        }
        let passes = Fact::Object { class, exact: true }.cast_outcome(runtime, target)?;
        runtime.class_must_be_loaded_before_code_is_run(class);
        (passes || !throwing).then_some(Guess {
            class: class.0,
            passes,
            share: likely.share as f32,
        })
    }
}
