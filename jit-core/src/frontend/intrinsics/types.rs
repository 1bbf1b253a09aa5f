//! Questions about types that the compiler can often answer: `typeof`, `GetType`, default
//! comparers.

use jit_ee::{ClassHandle, ClassId, TypeCompare, class_flag};

use super::constants::certain;
use super::expander::{Expander, Expansion, KEPT, gives};
use crate::frontend::offsets::payload;
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::site::Site;
use crate::ir::{Binary, Cond, InstBuilder, Op, is_non_null};
use crate::options::DEFAULT_COMPARERS;
use crate::stop::Result;
use crate::types::Ty;
use crate::vm::{MethodName, Type};

impl Expander<'_, '_> {
    pub fn type_intrinsic(&mut self, site: &Site, name: &MethodName) -> Result<Expansion> {
        let runtime = self.code.runtime();
        let mut facts = site.this.iter().chain(&site.args).map(Operand::fact);
        let known = |class: ClassHandle| Some(class).filter(|class| !class.is_null());
        let answer = match (name.class, name.method, facts.next(), facts.next()) {
            ("Type", "op_Equality" | "op_Inequality", Some(first), Some(second)) => {
                let cond = if name.method == "op_Equality" {
                    Cond::Eq
                } else {
                    Cond::Ne
                };
                return match (first, second) {
                    (
                        Fact::Type {
                            handle: x,
                            class: a,
                        },
                        Fact::Type {
                            handle: y,
                            class: b,
                        },
                    ) => {
                        match known(a)
                            .zip(known(b))
                            .and_then(|(a, b)| self.constants().same_type(a, b))
                        {
                            Some(same) => gives(self.code.int((same == (cond == Cond::Eq)).into())),
                            None => gives(self.code.compare(cond, x, y)),
                        }
                    }
                    // A `RuntimeType` equals only itself.
                    (Fact::Type { .. }, _) | (_, Fact::Type { .. }) => {
                        gives(self.code.compare(cond, site.arg(0)?, site.arg(1)?))
                    }
                    _ => KEPT,
                };
            }
            (
                "Type",
                "IsAssignableFrom" | "IsAssignableTo",
                Some(Fact::Type { class: a, .. }),
                Some(Fact::Type { class: b, .. }),
            ) => {
                let (from, to) = if name.method == "IsAssignableTo" {
                    (a, b)
                } else {
                    (b, a)
                };
                known(from)
                    .zip(known(to))
                    .and_then(|(from, to)| certain(runtime.compare_types_for_cast(from, to)))
            }
            ("Type", "GetEnumUnderlyingType", Some(Fact::Type { class, .. }), None) => {
                return self
                    .type_of_class(known(class).and_then(|class| runtime.underlying_class(class)));
            }
            ("Type", "GetGenericTypeDefinition", Some(Fact::Type { class, .. }), None) => {
                let generic = known(class)
                    .filter(|&class| runtime.is_generic_type(class) == TypeCompare::MUST);
                return self.type_of_class(generic.map(|class| runtime.get_type_definition(class)));
            }
            ("Type" | "RuntimeType", getter, Some(Fact::Type { class, .. }), None) => {
                known(class).and_then(|class| self.constants().type_property(getter, class))
            }
            _ if !self.code.optimize() => None,
            ("Object", "GetType", Some(fact), _) => return self.type_of_object(site, fact),
            ("Enum", "HasFlag", Some(value), Some(flag)) => {
                return self.has_flag(site, value, flag);
            }
            ("EqualityComparer`1" | "Comparer`1", "get_Default", ..) => {
                return self.default_comparer(site, name.class == "Comparer`1");
            }
            _ => None,
        };
        answer.map_or(KEPT, |answer| gives(self.code.int(answer.into())))
    }

    fn type_of_object(&mut self, site: &Site, fact: Fact) -> Result<Expansion> {
        let object = self.code.coerce(site.this_value()?, Ty::Ref)?;
        let exact = fact.class(self.code.runtime()).filter(|&(class, exact)| {
            exact && self.code.runtime().get_class_attribs(class) & class_flag::SHAREDINST == 0
        });
        let Some((class, _)) = exact else {
            let handle = self.code.method_table(object);
            return gives(self.code.runtime_type(handle, ClassHandle::NULL));
        };
        self.code.effect(Op::NullCheck, &[object]);
        self.type_of_class(Some(class))
    }

    fn type_of_class(&mut self, class: Option<ClassHandle>) -> Result<Expansion> {
        let Some(class) = class else { return KEPT };
        let handle = self.code.class_handle(class);
        gives(self.code.runtime_type(handle, class))
    }

    /// With both boxes of one enum, their values are tested, and the boxes are then not needed.
    fn has_flag(&mut self, site: &Site, value: Fact, flag: Fact) -> Result<Expansion> {
        let (Fact::Object { class, exact: true }, true) = (value, value == flag) else {
            return KEPT;
        };
        let (Type::Scalar(ty), Some(true)) = (
            self.code.runtime().type_of_class(class),
            certain(self.code.runtime().is_enum(class)),
        ) else {
            return KEPT;
        };
        // An enum in a generic class is one type for each instantiation, but they may share a handle.
        if self.constants().same_type(class, class) != Some(true) {
            return KEPT;
        }
        let boxes = [site.this_value()?, site.arg(0)?];
        if !ty.ty().is_int() || !boxes.iter().all(|&it| is_non_null(self.code.function, it)) {
            return KEPT;
        }
        let [value, flag] = boxes.map(|boxed| self.code.load(payload(boxed), ty));
        let common = self.code.binary(Binary::And, value, flag);
        gives(self.code.compare(Cond::Eq, common, flag))
    }

    /// The getter is called or inlined as usual, but the class of its result is known.
    fn default_comparer(&mut self, site: &Site, orders: bool) -> Result<Expansion> {
        if self
            .code
            .options()
            .skipped_passes
            .contains(DEFAULT_COMPARERS)
        {
            return KEPT;
        }
        let runtime = self.code.runtime();
        let Some(&element) = runtime.instantiation(&site.sig).0.first() else {
            return KEPT;
        };
        let is_settled = runtime.get_class_attribs(element) & class_flag::SHAREDINST == 0
            && element != runtime.get_builtin_class(ClassId::SYSTEM_OBJECT);
        let Some(owner) = site.context.as_class().filter(|_| is_settled) else {
            return KEPT;
        };
        let class = if orders {
            runtime.get_default_comparer_class(element)
        } else {
            runtime.get_default_equality_comparer_class(element)
        };
        if class.is_null() || self.is_tail {
            return KEPT;
        }
        let generic = site
            .sig
            .has_type_arg()
            .then(|| self.code.class_handle(owner));
        Ok(Expansion::KeptWithClass { generic, class })
    }
}
