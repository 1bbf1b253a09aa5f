//! Intrinsics that touch memory, or the frame: `Unsafe`, spans, strings, `Interlocked`, `Volatile`,
//! stub helpers.

use jit_ee::{ClassHandle, FieldHandle, ObjectHandle, ResolvedToken, class_flag};

use super::strings::CHARS_OFFSET;
use super::{DONE, Expansion, KEPT, gives};
use crate::build::Location;
use crate::compilation::ByteRoutine;
use crate::import::arrays::DATA_OFFSET;
use crate::import::calls::Site;
use crate::import::invoke::Dispatch;
use crate::import::operand::{Fact, Operand};
use crate::import::struct_value::{Hold, StructValue};
use crate::import::{Importer, Result};
use crate::ir::{Atomic, Binary, Cond, Fence, Guard, MemTy, Op, Ty, Unary, Value};
use crate::runtime::{MethodName, Type};

/// Where a span has its length, after its byref.
const SPAN_LENGTH_OFFSET: u32 = 8;

impl Importer<'_, '_> {
    pub(super) fn memory_intrinsic(&mut self, site: &Site, name: &MethodName) -> Expansion {
        match (name.class, name.method) {
            ("Unsafe", method) => self.unsafe_intrinsic(site, method),
            ("Interlocked", method) => self.interlocked(site, method),
            ("Volatile", "ReadBarrier") => self.fence(Fence::Load),
            ("Volatile", "WriteBarrier") => self.fence(Fence::Store),
            ("Volatile", "Read" | "Write") => {
                let location = Location {
                    volatile: true,
                    ..Location::at(self.pointer(site.arg(0)?)?)
                };
                let Some(value) = site.args.get(1) else {
                    return gives(self.load(location, &site.signature.result)?);
                };
                self.store(location, &site.signature.params[1].ty, value.clone())
                    .and(DONE)
            }
            ("StaticsHelpers", "VolatileReadAsByref") => gives(self.c.load(
                Location {
                    volatile: true,
                    ..Location::at(site.arg(0)?)
                },
                MemTy::Byref,
            )),
            ("Thread", "FastPollGC") => {
                self.poll_for_gc();
                DONE
            }
            ("GC", "KeepAlive") => {
                self.c.effect(Op::KeepAlive, &[site.arg(0)?]);
                DONE
            }
            ("StubHelpers", "GetStubContext") => gives(self.stub_secret()),
            ("StubHelpers" | "RuntimeHelpers", "NextCallReturnAddress") => {
                if self.is_inlinee() {
                    return Err(crate::compilation::Stop::NotInlinable(
                        c"needs a frame of its own",
                    ));
                }
                self.c.forbids_tail_calls = true;
                self.shared.frame.needs_real_calls = true;
                gives(self.c.emit(Op::NextCallReturnAddress, Ty::I64, &[]))
            }
            ("RuntimeHelpers", "GetMethodTable") => gives(self.c.method_table(site.arg(0)?)),
            ("RuntimeHelpers", "IsKnownConstant") => {
                let operand = &site.args[0];
                let known = matches!(operand.fact(), Fact::Literal { .. })
                    || operand.value().is_ok_and(|it| {
                        matches!(self.c.function.op(it), Op::Const(_) | Op::Address(_))
                    });
                gives(self.c.int(known.into()))
            }
            ("MemoryMarshal", "GetArrayDataReference")
                if !self.c.runtime.instantiation(&site.sig).1.is_empty() =>
            {
                let data = self.c.checked(Location::at(site.arg(0)?).plus(DATA_OFFSET));
                gives(self.c.address_of(data))
            }
            ("String", "get_Length") => gives(self.string_length(site)?),
            ("String", "get_Chars") => {
                let location = self.element(site.this_value()?, site.arg(0)?, 2, CHARS_OFFSET)?;
                gives(self.c.load(location, MemTy::U16))
            }
            ("String", method @ ("Equals" | "StartsWith" | "EndsWith")) => {
                self.compare_with_literal(site, method)
            }
            ("SpanHelpers", "Memmove") => self.byte_routine(site, ByteRoutine::Move),
            ("SpanHelpers", "ClearWithoutReferences") => {
                self.byte_routine(site, ByteRoutine::Clear)
            }
            ("SpanHelpers", "SequenceEqual") => self.byte_routine(site, ByteRoutine::Equal),
            ("Span`1" | "ReadOnlySpan`1", "get_Item") => {
                let Some(&element) = self.c.runtime.instantiation(&site.sig).0.first() else {
                    return KEPT;
                };
                let span = Location::at(site.this_value()?);
                let length = self.c.load(span.plus(SPAN_LENGTH_OFFSET), MemTy::I32);
                let index = self.coerce(site.arg(0)?, Ty::I32)?;
                let (index, _) = self.checked_index(index, length)?;
                let start = self.c.load(
                    Location {
                        may_be_null: false,
                        ..span
                    },
                    MemTy::Byref,
                );
                // The check is of a length that another span may have too, so it is not the whole guard.
                let size = self.c.runtime.type_of_class(element).size();
                gives(self.indexed(start, index, size, Guard::Position))
            }
            _ => KEPT,
        }
    }

    /// Makes the call, and marks it for the pass that unrolls it.
    fn byte_routine(&mut self, site: &Site, routine: ByteRoutine) -> Expansion {
        let is_generic = !self.c.runtime.instantiation(&site.sig).1.is_empty();
        if self.c.weight() == 0.0 || !self.c.optimize || self.prefixes.tail || is_generic {
            return KEPT;
        }
        let result = self.invoke(site.clone(), Dispatch::Direct)?;
        let call = self.c.last_call();
        self.c.notes[call].byte_routine = Some(routine);
        Ok(Some(result))
    }

    fn fence(&mut self, fence: Fence) -> Expansion {
        self.c.effect(Op::Fence(fence), &[]);
        DONE
    }

    fn string_length(&mut self, site: &Site) -> Result<Value> {
        let (string, runtime) = (site.this_value()?, self.c.runtime);
        let known = match (
            site.this.as_ref().map(Operand::fact),
            self.c.function.op(string),
        ) {
            (Some(Fact::Literal { module, token }), _) => runtime.literal_length(module, token),
            (_, Op::Address(frozen)) => runtime
                .get_array_or_string_length(ObjectHandle(frozen))
                .try_into()
                .ok(),
            _ => None,
        };
        Ok(match known {
            Some(length) => self.c.int(length as i32),
            None => self.c.length(string),
        })
    }

    /// The overloads for references stay calls, since they need a barrier.
    fn interlocked(&mut self, site: &Site, method: &str) -> Expansion {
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
        if !matches!(ty.ty(), Ty::I32 | Ty::I64) {
            return KEPT;
        }
        let mut args = vec![self.pointer(site.arg(0)?)?];
        for operand in &site.args[1..] {
            args.push(
                self.assignable(operand.clone(), &site.signature.result)?
                    .value()?,
            );
        }
        let old = self.c.emit(Op::Atomic(operation, ty), ty.ty(), &args);
        gives(self.c.normalize(old, ty))
    }

    fn unsafe_intrinsic(&mut self, site: &Site, method: &str) -> Expansion {
        let runtime = self.c.runtime;
        let arguments = runtime.instantiation(&site.sig).1;
        let type_argument = |index: usize| runtime.type_of_class(arguments[index]);
        match (method, site.args.len()) {
            ("As" | "AsRef" | "AsPointer", 1) => {
                match self.assignable(site.args[0].clone(), &site.signature.result)? {
                    Operand::Scalar(value, _) if site.signature.result.is(MemTy::Ref) => gives(
                        Operand::Scalar(value, Fact::declared(site.sig.ret_type_class)),
                    ),
                    pointer => gives(pointer),
                }
            }
            ("NullRef", 0) => gives(self.c.zero(Ty::Byref)),
            ("SkipInit", 1) => DONE,
            ("IsNullRef", 1) => {
                let (pointer, null) = (self.pointer(site.arg(0)?)?, self.c.zero(Ty::Byref));
                gives(self.c.compare(Cond::Eq, pointer, null))
            }
            ("AreSame" | "IsAddressLessThan" | "IsAddressGreaterThan", 2) => {
                let cond = if method == "AreSame" {
                    Cond::Eq
                } else if method == "IsAddressLessThan" {
                    Cond::ULt
                } else {
                    Cond::UGt
                };
                let (x, y) = (self.pointer(site.arg(0)?)?, self.pointer(site.arg(1)?)?);
                gives(self.c.compare(cond, x, y))
            }
            ("ByteOffset", 2) => {
                let (origin, target) = (self.pointer(site.arg(0)?)?, self.pointer(site.arg(1)?)?);
                gives(
                    self.c
                        .emit(Op::Binary(Binary::Sub), Ty::I64, &[target, origin]),
                )
            }
            ("Add" | "AddByteOffset" | "Subtract" | "SubtractByteOffset", 2) => {
                let (pointer, count) = (
                    self.pointer(site.arg(0)?)?,
                    self.coerce(site.arg(1)?, Ty::I64)?,
                );
                let size = if method.ends_with("ByteOffset") {
                    1
                } else {
                    type_argument(0).size()
                };
                let offset = self.c.binary_with(Binary::Mul, count, size.into());
                let ty = if self.c.ty(pointer).is_gc() {
                    Ty::Byref
                } else {
                    Ty::I64
                };
                gives(self.c.emit(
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
                let pointer = self.pointer(site.arg(0)?)?;
                gives(self.load(Location::at(pointer), &site.signature.result)?)
            }
            ("Write" | "WriteUnaligned", 2) => {
                let pointer = self.pointer(site.arg(0)?)?;
                self.store(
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
    fn bit_cast(&mut self, site: &Site, classes: [ClassHandle; 2]) -> Expansion {
        let runtime = self.c.runtime;
        let (from, to) = (&site.signature.params[0].ty, &site.signature.result);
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
        gives(match (self.assignable(site.args[0].clone(), from)?, to) {
            (Operand::Scalar(value, _), &Type::Scalar(to)) if self.c.ty(value) == to.ty() => {
                self.c.normalize(value, to).into()
            }
            (Operand::Scalar(value, _), &Type::Scalar(to)) => {
                self.c.unary(Unary::Bitcast, to.ty(), value).into()
            }
            (Operand::Struct(value), &Type::Scalar(to)) => {
                let at = self.settled(&value).at();
                self.c.load(at, to).into()
            }
            (Operand::Struct(value), Type::Struct(layout)) => {
                let value = self.settled(&value);
                match value.hold {
                    Hold::Memory => self.load(value.at(), to)?,
                    _ => Operand::Struct(StructValue::new(value.at(), layout, Hold::Variable)),
                }
            }
            (scalar, Type::Struct(layout)) => {
                let made = self.temporary(layout);
                self.store(made.at(), from, scalar)?;
                Operand::Struct(made)
            }
            (_, Type::Void) => return KEPT,
        })
    }

    /// `RuntimeHelpers.InitializeArray` of the new vector on the stack, from a field with data in
    /// the assembly.
    pub fn initialize_array(&mut self, field: FieldHandle) -> Option<()> {
        let (runtime, function) = (self.c.runtime, &self.c.function);
        let &Operand::Scalar(array, Fact::Object { class, exact: true }) = self.stack.last()?
        else {
            return None;
        };
        let made = matches!(function.op(array), Op::Result(_)).then(|| function.arg(array, 0))?;
        let length = function
            .as_const(function.new_array_length(made)?)
            .filter(|_| !field.is_null())?;
        let (kind, element) = runtime.child_type(class);
        let element = Some(runtime.type_of(kind, element))
            .filter(|it| matches!(it, Type::Scalar(_)) && !it.has_roots())?;
        let size = u32::try_from(length)
            .ok()?
            .checked_mul(element.size())
            .filter(|&size| size > 0)?;
        let data = Some(runtime.get_array_initialization_data(field, size))
            .filter(|data| !data.is_null())?;
        self.stack.pop();
        let data = self.c.address(data.0);
        self.c.copy_bytes(
            Location::known(array).plus(DATA_OFFSET),
            Location::known(data),
            size,
            false,
        );
        Some(())
    }

    /// `RuntimeHelpers.CreateSpan` of a field with data in the assembly.
    pub fn constant_span(&mut self, callee: &ResolvedToken, field: FieldHandle) -> Option<Operand> {
        let runtime = self.c.runtime;
        let sig = runtime.method_sig(callee.method, callee.class);
        let element = runtime.type_of_class(*runtime.instantiation(&sig).1.first()?);
        let size = (!field.is_null() && matches!(element, Type::Scalar(_)) && !element.has_roots())
            .then(|| runtime.field_type(field).size())?;
        let data = Some(runtime.get_array_initialization_data(field, size))
            .filter(|data| !data.is_null())?;
        let span = self.temporary(&runtime.layout(sig.ret_type_class));
        let (start, length) = (
            self.c.address(data.0),
            self.c.int((size / element.size()) as i32),
        );
        self.c.store(span.at(), MemTy::Byref, start);
        self.c
            .store(span.at().plus(SPAN_LENGTH_OFFSET), MemTy::I32, length);
        Some(Operand::Struct(span))
    }
}
