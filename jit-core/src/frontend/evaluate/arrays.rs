//! Arrays of every rank.

use jit_ee::{
    ArrayIntrinsic, ClassHandle, CorInfoType, Helper, ResolvedToken, TokenKind, class_flag,
};

use super::evaluator::Evaluator;
use crate::frontend::offsets::DATA_OFFSET;
use crate::frontend::operand::{Fact, MISMATCH, Operand};
use crate::frontend::site::Site;
use crate::ir::{Binary, Cond, Effects, Guard, InstBuilder, Location, MemoryKind, Throw, Value};
use crate::stop::Result;
use crate::types::{MemTy, Ty};
use crate::vm::Type;

/// A struct is read and written in parts of any type.
fn memory_of_elements(ty: &Type) -> MemoryKind {
    match ty {
        Type::Scalar(_) => MemoryKind::WholeElement,
        _ => MemoryKind::Element,
    }
}

impl Evaluator<'_, '_, '_> {
    pub fn new_array(&mut self, token: u32) -> Result<Operand> {
        let token = self.scope.resolve(token, TokenKind::NEWARR);
        self.scope.check_class_access(self.code, &token)?;
        let args = [
            self.scope.handle_of(self.code, &token, false)?,
            self.stack.pop_as(self.code, Ty::I64)?,
        ];
        let array = self.code.call_helper(
            self.code.runtime().get_new_arr_helper(token.class),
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
        let numbers = self.code.add_slot(4 * count.max(2), None);
        for index in (0..count).rev() {
            let number = self.stack.pop_as(self.code, Ty::I32)?;
            self.code.store_slot(numbers, 4 * index, MemTy::I32, number);
        }
        let helper = if self.code.runtime().get_array_rank(token.class) == 1 {
            Helper::NEW_MDARR_RARE
        } else {
            Helper::NEW_MDARR
        };
        let args = [
            self.scope.handle_of(self.code, token, true)?,
            self.code.int(count as i32),
            self.code.slot_location(numbers).address,
        ];
        Ok(Operand::Scalar(
            self.code.call_helper(helper, &args, Ty::Ref, Effects::Any),
            Fact::declared(token.class),
        ))
    }

    /// The class that the elements of an array of objects are declared to have.
    fn element_class(&self, array: Fact) -> Option<ClassHandle> {
        let Fact::Object { class, .. } = array else {
            return None;
        };
        if !self.code.optimize()
            || self.code.runtime().get_class_attribs(class) & class_flag::ARRAY == 0
        {
            return None;
        }
        Some(self.code.runtime().child_type(class))
            .filter(|child| child.0 == CorInfoType::CLASS)
            .map(|child| child.1)
    }

    /// The array, what is known of it, and the index.
    fn pop_indexed(&mut self) -> Result<(Value, Fact, Value)> {
        let index = self.stack.pop_value()?;
        let array = self.stack.pop()?;
        Ok((
            self.code.coerce(array.value()?, Ty::Ref)?,
            array.fact(),
            index,
        ))
    }

    fn whole_element(&mut self, array: Value, index: Value, ty: &Type) -> Result<Location> {
        let location = self.code.element(array, index, ty.size(), DATA_OFFSET)?;
        Ok(location.within(memory_of_elements(ty)))
    }

    pub fn load_element(&mut self, ty: &Type) -> Result<Operand> {
        let (array, fact, index) = self.pop_indexed()?;
        let location = self.whole_element(array, index, ty)?;
        Ok(match self.code.load_typed(location, ty)? {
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
        let runtime = self.code.runtime();
        let is_null = value
            .value()
            .is_ok_and(|value| self.code.function.as_const(value) == Some(0));
        is_null
            || self.element_class(array).is_some_and(|element| {
                let is_exact = matches!(array, Fact::Object { exact: true, .. });
                (is_exact || runtime.is_exact_type(element))
                    && value.fact().cast_outcome(self.code.runtime(), element) == Some(true)
            })
    }

    pub fn store_element(&mut self, ty: &Type) -> Result<()> {
        let value = self.stack.pop()?;
        let (array, fact, index) = self.pop_indexed()?;
        if ty.is(MemTy::Ref) && !self.always_fits(fact, &value) {
            let args = [
                array,
                self.code.coerce(index, Ty::I64)?,
                self.code.coerce(value.value()?, Ty::Ref)?,
            ];
            self.code
                .call_helper(Helper::ARRADDR_ST, &args, Ty::Void, Effects::Any);
            return Ok(());
        }
        let location = self.whole_element(array, index, ty)?;
        self.code.store_typed(location, ty, value)
    }

    pub fn element_address(&mut self, token: u32) -> Result<Value> {
        let token = self.scope.resolve(token, TokenKind::CLASS);
        let ty = self.code.runtime().type_of_class(token.class);
        let (array, _, index) = self.pop_indexed()?;
        if ty.is(MemTy::Ref)
            && !self.cursor.prefixes().read_only
            && !(self.code.optimize() && self.code.runtime().is_exact_type(token.class))
        {
            let args = [
                array,
                self.code.coerce(index, Ty::I64)?,
                self.scope.handle_of(self.code, &token, false)?,
            ];
            return Ok(self.code.call_helper(
                Helper::LDELEMA_REF,
                &args,
                Ty::Byref,
                Effects::Checks,
            ));
        }
        let location = self.code.element(array, index, ty.size(), DATA_OFFSET)?;
        Ok(self.code.address_of(location))
    }

    /// Expands `Get`, `Set` or `Address` of an array with several dimensions, unless it needs a
    /// check of types.
    pub fn access_array_of_rank(
        &mut self,
        site: &Site,
        class: ClassHandle,
    ) -> Result<Option<Option<Operand>>> {
        let runtime = self.code.runtime();
        let operation = runtime.get_array_intrinsic_id(site.method);
        let rank = runtime.get_array_rank(class);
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
        let array = self.code.coerce(this.value()?, Ty::Ref)?;
        let mut position = self.code.int(0);
        for (dimension, index) in (0..rank).zip(&site.args) {
            let header = Location::at(array)
                .plus(DATA_OFFSET + 4 * dimension)
                .unchanging()
                .within(MemoryKind::Field);
            let length = self.code.load(header, MemTy::I32);
            let lower = self.code.load(header.plus(4 * rank), MemTy::I32);
            let index = self.code.coerce(index.value()?, Ty::I32)?;
            let index = self.code.binary(Binary::Sub, index, lower);
            self.code
                .throw_if(Cond::UGe, index, length, Throw::IndexOutOfRange);
            position = self.code.binary(Binary::Mul, position, length);
            position = self.code.binary(Binary::Add, position, index);
        }
        let position = self.code.widen(position, false);
        let location =
            Location::known(
                self.code
                    .indexed(array, position, ty.size(), Guard::Position),
            )
            .plus(DATA_OFFSET + 8 * rank)
            .within(memory_of_elements(&ty));
        Ok(Some(match operation {
            ArrayIntrinsic::GET => Some(self.code.load_typed(location, &ty)?),
            ArrayIntrinsic::ADDRESS => Some(self.code.address_of(location).into()),
            _ => {
                self.code
                    .store_typed(location, &ty, site.args.last().ok_or(MISMATCH)?.clone())?;
                None
            }
        }))
    }
}
