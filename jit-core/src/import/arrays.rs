//! Arrays of every rank.

use jit_ee::{
    ArrayIntrinsic, ClassHandle, CorInfoType, Helper, ResolvedToken, TokenKind, class_flag,
};

use super::calls::Site;
use super::operand::{Fact, MISMATCH, Operand};
use super::{Importer, Result};
use crate::build::Location;
use crate::ir::{Area, Binary, Cond, Effects, Guard, MemTy, Op, Throw, Ty, Value};
use crate::runtime::Type;

/// Where the elements of a vector start, and where an array of higher rank has its lengths and then
/// its lower bounds.
pub const DATA_OFFSET: u32 = 16;

impl Importer<'_, '_> {
    pub fn new_array(&mut self, token: u32) -> Result<Operand> {
        let token = self.resolve(token, TokenKind::NEWARR);
        self.check_class_access(&token)?;
        let args = [self.handle_of(&token, false)?, self.pop_as(Ty::I64)?];
        let array = self.c.call_helper(
            self.c.runtime.get_new_arr_helper(token.class),
            &args,
            Ty::Ref,
            Effects::AllocatesArray,
        );
        Ok(Operand::Scalar(
            array,
            Fact::Object {
                class: token.class,
                exact: true,
            },
        ))
    }

    /// `newobj` of an array type, with a length, or a lower bound and a length, for each dimension.
    pub fn new_array_of_rank(&mut self, token: &ResolvedToken, count: u32) -> Result<Operand> {
        let numbers = self.c.add_slot(4 * count.max(2), None);
        for index in (0..count).rev() {
            let number = self.pop_as(Ty::I32)?;
            self.c.store_slot(numbers, 4 * index, MemTy::I32, number);
        }
        let helper = if self.c.runtime.get_array_rank(token.class) == 1 {
            Helper::NEW_MDARR_RARE
        } else {
            Helper::NEW_MDARR
        };
        let args = [
            self.handle_of(token, true)?,
            self.c.int(count as i32),
            self.c.slot_location(numbers).address,
        ];
        Ok(Operand::Scalar(
            self.c.call_helper(helper, &args, Ty::Ref, Effects::Any),
            Fact::declared(token.class),
        ))
    }

    /// Checks the index, which may be of either size. Gives it as an `I64`, and the check.
    pub fn checked_index(&mut self, index: Value, length: Value) -> Result<(Value, Guard)> {
        let length = match self.c.ty(index) {
            Ty::I32 => length,
            Ty::I64 => self.c.widen(length, false),
            _ => return Err(MISMATCH),
        };
        let guard = self
            .c
            .throw_if(Cond::UGe, index, length, Throw::IndexOutOfRange);
        Ok((self.c.widen(index, false), guard))
    }

    /// `pointer + index * size`, for an `I64` index.
    pub fn indexed(&mut self, pointer: Value, index: Value, size: u32, guard: Guard) -> Value {
        let offset = self.c.binary_with(Binary::Mul, index, size.into());
        self.c.emit_guarded(
            Op::Binary(Binary::Add),
            Ty::Byref,
            &[pointer, offset],
            guard,
        )
    }

    pub fn element(
        &mut self,
        object: Value,
        index: Value,
        size: u32,
        data_offset: u32,
    ) -> Result<Location> {
        let length = self.c.length(object);
        let (index, guard) = self.checked_index(index, length)?;
        Ok(Location::known(self.indexed(object, index, size, guard))
            .guarded_by(guard)
            .plus(data_offset)
            .within(Area::Element))
    }

    /// The class that the elements of an array of objects are declared to have.
    fn element_class(&self, array: Fact) -> Option<ClassHandle> {
        let Fact::Object { class, .. } = array else {
            return None;
        };
        if !self.c.optimize || self.c.runtime.get_class_attribs(class) & class_flag::ARRAY == 0 {
            return None;
        }
        Some(self.c.runtime.child_type(class))
            .filter(|child| child.0 == CorInfoType::CLASS)
            .map(|child| child.1)
    }

    /// The array, what is known of it, and the index.
    fn pop_indexed(&mut self) -> Result<(Value, Fact, Value)> {
        let (index, array) = (self.pop_value()?, self.pop()?);
        Ok((self.coerce(array.value()?, Ty::Ref)?, array.fact(), index))
    }

    pub fn load_element(&mut self, ty: &Type) -> Result<Operand> {
        let (array, fact, index) = self.pop_indexed()?;
        let location = self.element(array, index, ty.size(), DATA_OFFSET)?;
        Ok(match self.load(location, ty)? {
            Operand::Scalar(value, _) if ty.is(MemTy::Ref) => Operand::Scalar(
                value,
                self.element_class(fact).map_or(Fact::None, Fact::declared),
            ),
            other => other,
        })
    }

    /// Whether covariance cannot make the store fail: the elements' class is known exactly, and the
    /// value is known to be of it. The IL may see the array as one of any base class.
    fn always_fits(&self, array: Fact, value: &Operand) -> bool {
        let runtime = self.c.runtime;
        let is_null = value
            .value()
            .is_ok_and(|value| self.c.function.as_const(value) == Some(0));
        is_null
            || self.element_class(array).is_some_and(|element| {
                let is_exact = matches!(array, Fact::Object { exact: true, .. });
                (is_exact || runtime.is_exact_type(element))
                    && self.cast_outcome(value.fact(), element) == Some(true)
            })
    }

    pub fn store_element(&mut self, ty: &Type) -> Result<()> {
        let value = self.pop()?;
        let (array, fact, index) = self.pop_indexed()?;
        if ty.is(MemTy::Ref) && !self.always_fits(fact, &value) {
            let args = [
                array,
                self.coerce(index, Ty::I64)?,
                self.coerce(value.value()?, Ty::Ref)?,
            ];
            self.c
                .call_helper(Helper::ARRADDR_ST, &args, Ty::Void, Effects::Any);
            return Ok(());
        }
        let location = self.element(array, index, ty.size(), DATA_OFFSET)?;
        self.store(location, ty, value)
    }

    pub fn element_address(&mut self, token: u32) -> Result<Value> {
        let token = self.resolve(token, TokenKind::CLASS);
        let ty = self.c.runtime.type_of_class(token.class);
        let (array, _, index) = self.pop_indexed()?;
        if ty.is(MemTy::Ref)
            && !self.prefixes.read_only
            && !(self.c.optimize && self.c.runtime.is_exact_type(token.class))
        {
            let args = [
                array,
                self.coerce(index, Ty::I64)?,
                self.handle_of(&token, false)?,
            ];
            return Ok(self
                .c
                .call_helper(Helper::LDELEMA_REF, &args, Ty::Byref, Effects::Checks));
        }
        let location = self.element(array, index, ty.size(), DATA_OFFSET)?;
        Ok(self.c.address_of(location))
    }

    /// Expands `Get`, `Set` or `Address` of an array with several dimensions, unless it needs a
    /// check of types.
    pub fn access_array_of_rank(
        &mut self,
        site: &Site,
        class: ClassHandle,
    ) -> Result<Option<Option<Operand>>> {
        let runtime = self.c.runtime;
        let (operation, rank) = (
            runtime.get_array_intrinsic_id(site.method),
            runtime.get_array_rank(class),
        );
        let (kind, element) = runtime.child_type(class);
        let ty = runtime.type_of(kind, element);
        let checks_type = ty.is(MemTy::Ref)
            && operation != ArrayIntrinsic::GET
            && !runtime.is_exact_type(element);
        let Some(this) = site
            .this
            .as_ref()
            .filter(|_| rank > 1 && operation != ArrayIntrinsic::ILLEGAL && !checks_type)
        else {
            return Ok(None);
        };
        let array = self.coerce(this.value()?, Ty::Ref)?;
        let mut position = self.c.int(0);
        for (dimension, index) in (0..rank).zip(&site.args) {
            let header = Location::at(array)
                .plus(DATA_OFFSET + 4 * dimension)
                .unchanging()
                .within(Area::Field);
            let (length, lower) = (
                self.c.load(header, MemTy::I32),
                self.c.load(header.plus(4 * rank), MemTy::I32),
            );
            let index = self.coerce(index.value()?, Ty::I32)?;
            let index = self.c.binary(Binary::Sub, index, lower);
            self.c
                .throw_if(Cond::UGe, index, length, Throw::IndexOutOfRange);
            position = self.c.binary(Binary::Mul, position, length);
            position = self.c.binary(Binary::Add, position, index);
        }
        let position = self.c.widen(position, false);
        let location = Location::known(self.indexed(array, position, ty.size(), Guard::Position))
            .plus(DATA_OFFSET + 8 * rank)
            .within(Area::Element);
        Ok(Some(match operation {
            ArrayIntrinsic::GET => Some(self.load(location, &ty)?),
            ArrayIntrinsic::ADDRESS => Some(self.c.address_of(location).into()),
            _ => {
                self.store(location, &ty, site.args.last().ok_or(MISMATCH)?.clone())?;
                None
            }
        }))
    }
}
