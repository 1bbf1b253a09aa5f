//! Questions about types that the compiler can often answer: `typeof`, `GetType`, default
//! comparers.

use jit_ee::{ClassHandle, ClassId, CorInfoType, TypeCompare, class_flag};

use super::{Expansion, KEPT, gives};
use crate::import::Importer;
use crate::import::boxes::payload;
use crate::import::calls::Site;
use crate::import::operand::{Fact, Operand};
use crate::ir::{Binary, Cond, Op, Ty};
use crate::runtime::{MethodName, Type};

fn certain(outcome: TypeCompare) -> Option<bool> {
    (outcome != TypeCompare::MAY).then_some(outcome == TypeCompare::MUST)
}

impl Importer<'_, '_> {
    pub fn same_type(&self, a: ClassHandle, b: ClassHandle) -> Option<bool> {
        certain(self.c.runtime.compare_types_for_equality(a, b))
    }

    /// A boolean property of `typeof(class)`.
    pub fn type_property(&self, getter: &str, class: ClassHandle) -> Option<bool> {
        let runtime = self.c.runtime;
        match getter {
            "get_IsValueType" => Some(runtime.is_value_class(class)),
            "get_IsByRefLike" => {
                Some(runtime.get_class_attribs(class) & class_flag::BYREF_LIKE != 0)
            }
            "get_IsEnum" | "get_IsActualEnum" => certain(runtime.is_enum(class)),
            "get_IsGenericType" => certain(runtime.is_generic_type(class)),
            "get_IsPrimitive" => {
                let is_number = (CorInfoType::BOOL..=CorInfoType::DOUBLE)
                    .contains(&runtime.get_type_for_primitive_value_class(class));
                if is_number {
                    certain(runtime.is_enum(class)).map(|is_enum| !is_enum)
                } else {
                    Some(false)
                }
            }
            _ => None,
        }
    }

    pub(super) fn type_intrinsic(&mut self, site: &Site, name: &MethodName) -> Expansion {
        let runtime = self.c.runtime;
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
                            .and_then(|(a, b)| self.same_type(a, b))
                        {
                            Some(same) => gives(self.c.int((same == (cond == Cond::Eq)).into())),
                            None => gives(self.c.compare(cond, x, y)),
                        }
                    }
                    // A `RuntimeType` equals only itself.
                    (Fact::Type { .. }, _) | (_, Fact::Type { .. }) => {
                        gives(self.c.compare(cond, site.arg(0)?, site.arg(1)?))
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
                known(class).and_then(|class| self.type_property(getter, class))
            }
            _ if !self.c.optimize => None,
            ("Object", "GetType", Some(fact), _) => return self.type_of_object(site, fact),
            ("Enum", "HasFlag", Some(value), Some(flag)) => {
                return self.has_flag(site, value, flag);
            }
            ("EqualityComparer`1" | "Comparer`1", "get_Default", ..) => {
                return self.default_comparer(site, name.class == "Comparer`1");
            }
            _ => None,
        };
        answer.map_or(KEPT, |answer| gives(self.c.int(answer.into())))
    }

    fn type_of_object(&mut self, site: &Site, fact: Fact) -> Expansion {
        let object = self.coerce(site.this_value()?, Ty::Ref)?;
        let exact = self.class_of(fact).filter(|&(class, exact)| {
            exact && self.c.runtime.get_class_attribs(class) & class_flag::SHAREDINST == 0
        });
        let Some((class, _)) = exact else {
            let handle = self.c.method_table(object);
            return gives(self.runtime_type(handle, ClassHandle::NULL));
        };
        self.c.effect(Op::NullCheck, &[object]);
        self.type_of_class(Some(class))
    }

    fn type_of_class(&mut self, class: Option<ClassHandle>) -> Expansion {
        let Some(class) = class else { return KEPT };
        let handle = self.class_handle(class);
        gives(self.runtime_type(handle, class))
    }

    /// With both boxes of one enum, their values are tested, and the boxes are then not needed.
    fn has_flag(&mut self, site: &Site, value: Fact, flag: Fact) -> Expansion {
        let (Fact::Object { class, exact: true }, true) = (value, value == flag) else {
            return KEPT;
        };
        let (Type::Scalar(ty), Some(true)) = (
            self.c.runtime.type_of_class(class),
            certain(self.c.runtime.is_enum(class)),
        ) else {
            return KEPT;
        };
        // An enum in a generic class is one type for each instantiation, but they may share a handle.
        if self.same_type(class, class) != Some(true) {
            return KEPT;
        }
        let boxes = [site.this_value()?, site.arg(0)?];
        if !ty.ty().is_int()
            || !boxes
                .iter()
                .all(|&it| crate::fold::is_non_null(&self.c.function, it))
        {
            return KEPT;
        }
        let [value, flag] = boxes.map(|boxed| self.c.load(payload(boxed), ty));
        let common = self.c.binary(Binary::And, value, flag);
        gives(self.c.compare(Cond::Eq, common, flag))
    }

    /// The getter is called or inlined as usual, but the class of its result is known.
    fn default_comparer(&mut self, site: &Site, orders: bool) -> Expansion {
        let runtime = self.c.runtime;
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
        if class.is_null() || self.prefixes.tail {
            return KEPT;
        }
        let generic = site.sig.has_type_arg().then(|| self.class_handle(owner));
        match self.call_directly(Site {
            generic,
            ..site.clone()
        })? {
            Some(comparer) => gives(Operand::Scalar(
                comparer.value()?,
                Fact::Object { class, exact: true },
            )),
            None => Ok(Some(None)),
        }
    }
}
