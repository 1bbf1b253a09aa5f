//! Intrinsics that touch memory, or the frame: `Unsafe`, spans, strings, `Interlocked`, `Volatile`,
//! stub helpers.

use jit_ee::{ClassHandle, ObjectHandle, class_flag};

use super::expander::{DONE, Expander, Expansion, KEPT, gives};
use crate::frontend::invoke::{Dispatch, Invoker};
use crate::frontend::offsets::{CHARS_OFFSET, DATA_OFFSET, SPAN_LENGTH_OFFSET};
use crate::frontend::operand::{Fact, Operand};
use crate::frontend::site::Site;
use crate::frontend::struct_value::{Hold, StructValue};
use crate::ir::{
    Atomic, Binary, ByteRoutine, Cond, Fence, Guard, InstBuilder, Location, Op, Unary, Value,
};
use crate::stop::{Result, Stop};
use crate::target::Arch;
use crate::types::{MemTy, Ty};
use crate::vm::{MethodName, Type};

impl Expander<'_, '_> {
    pub fn memory_intrinsic(&mut self, site: &Site, name: &MethodName) -> Result<Expansion> {
        match (name.class, name.method) {
            ("Unsafe", method) => self.unsafe_intrinsic(site, method),
            ("Interlocked", method) => self.interlocked(site, method),
            ("Volatile", "ReadBarrier") => self.fence(Fence::Load),
            ("Volatile", "WriteBarrier") => self.fence(Fence::Store),
            ("Volatile", "Read" | "Write") => {
                let location = Location {
                    volatile: true,
                    ..Location::at(self.code.pointer(site.arg(0)?)?)
                };
                let Some(value) = site.args.get(1) else {
                    return gives(self.code.load_typed(location, &site.signature.result)?);
                };
                self.code
                    .store_typed(location, &site.signature.params[1].ty, value.clone())
                    .and(DONE)
            }
            ("StaticsHelpers", "VolatileReadAsByref") => gives(self.code.load(
                Location {
                    volatile: true,
                    ..Location::at(site.arg(0)?)
                },
                MemTy::Byref,
            )),
            ("Thread", "FastPollGC") => {
                self.code.poll_for_gc();
                DONE
            }
            ("GC", "KeepAlive") => {
                self.code.effect(Op::KeepAlive, &[site.arg(0)?]);
                DONE
            }
            ("StubHelpers", "GetStubContext") => gives(self.code.stub_secret()),
            ("StubHelpers" | "RuntimeHelpers", "NextCallReturnAddress") => {
                if self.scope.is_inlinee() {
                    return Err(Stop::NotInlinable(c"needs a frame of its own"));
                }
                self.code.function.contract_mut().forbids_tail_calls = true;
                self.code.frame.needs_real_calls = true;
                gives(self.code.emit(Op::NextCallReturnAddress, Ty::I64, &[]))
            }
            ("RuntimeHelpers", "GetMethodTable") => gives(self.code.method_table(site.arg(0)?)),
            ("RuntimeHelpers", "IsKnownConstant") => {
                let operand = &site.args[0];
                let known = matches!(operand.fact(), Fact::Literal { .. })
                    || operand.value().is_ok_and(|it| {
                        matches!(self.code.function.op(it), Op::Const(_) | Op::Address(_))
                    });
                gives(self.code.int(known.into()))
            }
            ("MemoryMarshal", "GetArrayDataReference")
                if !self.code.runtime().instantiation(&site.sig).1.is_empty() =>
            {
                let data = self
                    .code
                    .checked(Location::at(site.arg(0)?).plus(DATA_OFFSET));
                gives(self.code.address_of(data))
            }
            ("String", "get_Length") => gives(self.string_length(site)?),
            ("String", "get_Chars") => {
                let location =
                    self.code
                        .element(site.this_value()?, site.arg(0)?, 2, CHARS_OFFSET)?;
                gives(self.code.load(location, MemTy::U16))
            }
            ("SpanHelpers", "Fill") => match site.signature.params[2].ty {
                Type::Scalar(element) if matches!(element.ty(), Ty::I32 | Ty::I64) => self
                    .byte_routine(
                        site,
                        ByteRoutine::Fill {
                            element: element.size() as u8,
                        },
                    ),
                _ => KEPT,
            },
            ("SpanHelpers", "Memmove") => self.byte_routine(site, ByteRoutine::Move),
            ("SpanHelpers", "ClearWithoutReferences") => {
                self.byte_routine(site, ByteRoutine::Clear)
            }
            ("SpanHelpers", "SequenceEqual") => self.byte_routine(site, ByteRoutine::Equal),
            ("Span`1" | "ReadOnlySpan`1", "get_Item") => {
                let Some(&element) = self.code.runtime().instantiation(&site.sig).0.first() else {
                    return KEPT;
                };
                let span = Location::at(site.this_value()?);
                let length = self.code.load(span.plus(SPAN_LENGTH_OFFSET), MemTy::I32);
                let index = self.code.coerce(site.arg(0)?, Ty::I32)?;
                let (index, _) = self.code.checked_index(index, length)?;
                let start = self.code.load(
                    Location {
                        may_be_null: false,
                        ..span
                    },
                    MemTy::Byref,
                );
                // The check is of a length that another span may have too, so it is not the whole guard.
                let size = self.code.runtime().type_of_class(element).size();
                gives(self.code.indexed(start, index, size, Guard::InBounds))
            }
            _ => KEPT,
        }
    }

    /// Makes the call, and marks it for the pass that unrolls it.
    fn byte_routine(&mut self, site: &Site, routine: ByteRoutine) -> Result<Expansion> {
        let is_fill = matches!(routine, ByteRoutine::Fill { .. });
        let is_generic = site.sig.has_type_arg()
            || !is_fill && !self.code.runtime().instantiation(&site.sig).1.is_empty();
        if self.code.weight() == 0.0 || !self.code.optimize() || self.is_tail || is_generic {
            return KEPT;
        }
        let result = Invoker::new(self.code, self.scope, false).invoke(site, Dispatch::Direct)?;
        let call = self.code.last_call();
        self.code.function.calls[call].byte_routine = Some(routine);
        Ok(Expansion::Replaced(result))
    }

    fn fence(&mut self, fence: Fence) -> Result<Expansion> {
        self.code.effect(Op::Fence(fence), &[]);
        DONE
    }

    fn string_length(&mut self, site: &Site) -> Result<Value> {
        let string = site.this_value()?;
        let runtime = self.code.runtime();
        let known = match (
            site.this.as_ref().map(Operand::fact),
            self.code.function.op(string),
        ) {
            (Some(Fact::Literal { module, token }), _) => runtime.literal_length(module, token),
            (_, Op::Address(frozen)) => runtime
                .get_array_or_string_length(ObjectHandle(frozen))
                .try_into()
                .ok(),
            _ => None,
        };
        Ok(match known {
            Some(length) => self.code.int(length as i32),
            None => self.code.length(string),
        })
    }

    /// The overloads for references stay calls, since they need a barrier.
    fn interlocked(&mut self, site: &Site, method: &str) -> Result<Expansion> {
        let operation = match method {
            "MemoryBarrier" => return self.fence(Fence::Full),
            "Exchange" => Atomic::Exchange,
            "ExchangeAdd" => Atomic::Add,
            "CompareExchange" => Atomic::CompareExchange,
            _ => return KEPT,
        };
        let Type::Scalar(ty) = site.signature.result else {
            return KEPT;
        };
        // Null needs no write barrier. In a loop of exclusive accesses, the collector would miss the old object.
        let target = self.code.target();
        let stores_null = ty == MemTy::Ref
            && self.code.function.as_const(site.arg(1)?) == Some(0)
            && (target.arch == Arch::X64 || target.atomics);
        if !matches!(ty.ty(), Ty::I32 | Ty::I64) && !stores_null {
            return KEPT;
        }
        let mut args = vec![self.code.pointer(site.arg(0)?)?];
        for operand in &site.args[1..] {
            args.push(
                self.code
                    .assignable(operand.clone(), &site.signature.result)?
                    .value()?,
            );
        }
        let old = self.code.emit(Op::Atomic(operation, ty), ty.ty(), &args);
        gives(self.code.normalize(old, ty))
    }

    fn unsafe_intrinsic(&mut self, site: &Site, method: &str) -> Result<Expansion> {
        let runtime = self.code.runtime();
        let arguments = runtime.instantiation(&site.sig).1;
        let type_argument = |index: usize| runtime.type_of_class(arguments[index]);
        match (method, site.args.len()) {
            ("As" | "AsRef" | "AsPointer", 1) => {
                match self
                    .code
                    .assignable(site.args[0].clone(), &site.signature.result)?
                {
                    Operand::Scalar(value, _) if site.signature.result.is(MemTy::Ref) => gives(
                        Operand::Scalar(value, Fact::declared(site.sig.ret_type_class)),
                    ),
                    pointer => gives(pointer),
                }
            }
            ("NullRef", 0) => gives(self.code.zero(Ty::Byref)),
            ("SkipInit", 1) => DONE,
            ("IsNullRef", 1) => {
                let pointer = self.code.pointer(site.arg(0)?)?;
                let null = self.code.zero(Ty::Byref);
                gives(self.code.compare(Cond::Eq, pointer, null))
            }
            ("AreSame" | "IsAddressLessThan" | "IsAddressGreaterThan", 2) => {
                let cond = if method == "AreSame" {
                    Cond::Eq
                } else if method == "IsAddressLessThan" {
                    Cond::ULt
                } else {
                    Cond::UGt
                };
                let x = self.code.pointer(site.arg(0)?)?;
                let y = self.code.pointer(site.arg(1)?)?;
                gives(self.code.compare(cond, x, y))
            }
            ("ByteOffset", 2) => {
                let origin = self.code.pointer(site.arg(0)?)?;
                let target = self.code.pointer(site.arg(1)?)?;
                gives(
                    self.code
                        .emit(Op::Binary(Binary::Sub), Ty::I64, &[target, origin]),
                )
            }
            ("Add" | "AddByteOffset" | "Subtract" | "SubtractByteOffset", 2) => {
                let pointer = self.code.pointer(site.arg(0)?)?;
                let count = self.code.coerce(site.arg(1)?, Ty::I64)?;
                let size = if method.ends_with("ByteOffset") {
                    1
                } else {
                    type_argument(0).size()
                };
                let offset = self.code.binary_with(Binary::Mul, count, size.into());
                let ty = if self.code.ty(pointer).is_gc() {
                    Ty::Byref
                } else {
                    Ty::I64
                };
                gives(self.code.emit(
                    Op::Binary(if method.starts_with("Add") {
                        Binary::Add
                    } else {
                        Binary::Sub
                    }),
                    ty,
                    &[pointer, offset],
                ))
            }
            ("Read" | "ReadUnaligned", 1) => {
                let pointer = self.code.pointer(site.arg(0)?)?;
                gives(
                    self.code
                        .load_typed(Location::at(pointer), &site.signature.result)?,
                )
            }
            ("Write" | "WriteUnaligned", 2) => {
                let pointer = self.code.pointer(site.arg(0)?)?;
                self.code
                    .store_typed(
                        Location::at(pointer),
                        &site.signature.params[1].ty,
                        site.args[1].clone(),
                    )
                    .and(DONE)
            }
            ("BitCast", 1) => self.bit_cast(site, [arguments[0], arguments[1]]),
            _ => KEPT,
        }
    }

    /// The method's own body throws if the types do not allow it.
    fn bit_cast(&mut self, site: &Site, classes: [ClassHandle; 2]) -> Result<Expansion> {
        let runtime = self.code.runtime();
        let from = &site.signature.params[0].ty;
        let to = &site.signature.result;
        let is_plain = |class| {
            runtime.get_class_attribs(class) & class_flag::VALUECLASS != 0
                && runtime.get_type_for_box(class) == class
        };
        let roots = |ty: &Type| {
            if let Type::Struct(layout) = ty {
                layout.roots.clone()
            } else {
                None
            }
        };
        if from.size() != to.size()
            || !classes.into_iter().all(is_plain)
            || roots(from) != roots(to)
        {
            return KEPT;
        }
        gives(
            match (self.code.assignable(site.args[0].clone(), from)?, to) {
                (Operand::Scalar(value, _), &Type::Scalar(to))
                    if self.code.ty(value) == to.ty() =>
                {
                    self.code.normalize(value, to).into()
                }
                (Operand::Scalar(value, _), &Type::Scalar(to)) => {
                    self.code.unary(Unary::Bitcast, to.ty(), value).into()
                }
                (Operand::Struct(value), &Type::Scalar(to)) => {
                    let at = self.code.settled(&value).at();
                    self.code.load(at, to).into()
                }
                (Operand::Struct(value), Type::Struct(layout)) => {
                    let value = self.code.settled(&value);
                    match value.hold {
                        Hold::Memory => self.code.load_typed(value.at(), to)?,
                        _ => Operand::Struct(StructValue::new(value.at(), layout, Hold::Variable)),
                    }
                }
                (scalar, Type::Struct(layout)) => {
                    let made = self.code.temporary(layout);
                    self.code.store_typed(made.at(), from, scalar)?;
                    Operand::Struct(made)
                }
                (_, Type::Void) => return KEPT,
            },
        )
    }
}
