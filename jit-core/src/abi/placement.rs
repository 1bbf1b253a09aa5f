//! The registers and stack words of arguments and results.

use smallvec::SmallVec;

use super::convention::{ArgPlace, Assigner, Convention, DISPATCH_CELL, StructPassing};
use crate::ir::{
    Argument, Arrival, Call, Carrier, Contract, Function, ParameterType, StackStruct, Value,
};
use crate::target::{Arch, Reg};
use crate::types::Ty;
use crate::vm::{Runtime, Signature, Type};

/// Where all that a call passes goes.
pub struct Placement {
    /// One for each operand, but for the callee's address.
    pub places: SmallVec<[ArgPlace; 8]>,
    /// What is copied from slots, with offsets in the stack arguments. The copies hold references that
    /// nobody reports until the call is made, so the collector must not run between the first stack
    /// argument and the call.
    pub copies: Vec<StackStruct>,
    pub stack_bytes: u32,
}

impl Placement {
    /// Those of the call's operands that go on the stack, with their offsets.
    pub fn stacked(&self, operands: &[Value]) -> impl Iterator<Item = (Value, u32)> {
        let placed = self.places.iter().zip(operands);
        placed.filter_map(|(place, &value)| match *place {
            ArgPlace::Stack(offset) => Some((value, offset)),
            ArgPlace::Reg(_) => None,
        })
    }

    pub fn stacks_references(&self, function: &Function, operands: &[Value]) -> bool {
        let has_roots = |copied: &StackStruct| !function.slots[copied.slot].roots().is_empty();
        self.stacked(operands)
            .any(|(value, _)| function.ty(value).is_gc())
            || self.copies.iter().any(has_roots)
    }
}

/// For a call whose structs have been split.
pub fn place_arguments(
    arch: Arch,
    function: &Function,
    call: &Call,
    operands: &[Value],
) -> Placement {
    let convention = Convention::of(arch);
    let mut assigner = Assigner::new(arch);
    let mut places: SmallVec<[ArgPlace; 8]> = SmallVec::new();
    let mut copies = Vec::new();
    let mut structs = call.structs.iter();
    for argument in &call.args {
        let place = match argument {
            Argument::This | Argument::Scalar => {
                assigner.scalar(function.ty(operands[places.len()]))
            }
            Argument::ReturnBuffer => assigner.return_buffer(),
            Argument::DispatchCell => ArgPlace::Reg(DISPATCH_CELL),
            Argument::NativeTarget => ArgPlace::Reg(convention.native_target),
            Argument::NativeCookie => ArgPlace::Reg(convention.native_cookie),
            Argument::Struct => {
                let passed = structs.next().expect("each struct is described");
                match (
                    assigner.aggregate(passed.size, &passed.pieces),
                    &passed.carrier,
                ) {
                    (StructPassing::Reference(place), Carrier::Copy) => places.push(place),
                    (StructPassing::Registers(registers), Carrier::Pieces) => {
                        places.extend(registers.into_iter().map(ArgPlace::Reg));
                    }
                    (StructPassing::Stack(start), Carrier::Memory { words, parts }) => {
                        places.extend(words.iter().map(|offset| ArgPlace::Stack(start + offset)));
                        copies.extend(parts.iter().map(|&part| StackStruct {
                            offset: start + part.offset,
                            ..part
                        }));
                    }
                    (_, carrier) => panic!("the convention cannot pass a struct as {carrier:?}"),
                }
                continue;
            }
        };
        places.push(place);
    }
    Placement {
        places,
        copies,
        stack_bytes: assigner.stack_bytes,
    }
}

/// The registers of results of these types.
pub fn result_registers(
    arch: Arch,
    types: impl IntoIterator<Item = Ty>,
) -> impl Iterator<Item = Reg> {
    let mut integers = Convention::of(arch)
        .integer_results
        .into_iter()
        .map(Reg::int);
    let mut vectors = (0..4).map(Reg::vector);
    types.into_iter().map(move |ty| {
        let register = if ty.is_int() {
            integers.next()
        } else {
            vectors.next()
        };
        register.expect("a result fits in the registers")
    })
}

/// The register of something that arrives in one.
pub fn arrival_register(arch: Arch, contract: &Contract, arrival: Arrival) -> Reg {
    let place = match arrival {
        Arrival::Exception => return Convention::of(arch).exception,
        Arrival::StubSecret => return Convention::of(arch).stub_secret,
        Arrival::ReturnBuffer => {
            let mut assigner = Assigner::new(arch);
            if contract.has_this {
                assigner.scalar(Ty::I64);
            }
            assigner.return_buffer()
        }
        Arrival::Argument { index, piece } => {
            let mut assigner = Assigner::new(arch);
            let passing = (0..=usize::from(index))
                .map(|it| next_parameter(&mut assigner, contract, it))
                .last();
            match passing.expect("the range is not empty") {
                ParameterPassing::Scalar(place)
                | ParameterPassing::Struct(StructPassing::Reference(place)) => place,
                ParameterPassing::Struct(StructPassing::Stack(offset)) => ArgPlace::Stack(offset),
                ParameterPassing::Struct(StructPassing::Registers(registers)) => {
                    return registers[usize::from(piece)];
                }
            }
        }
    };
    match place {
        ArgPlace::Reg(register) => register,
        ArgPlace::Stack(_) => panic!("{arrival:?} is on the stack"),
    }
}

pub(super) enum ParameterPassing {
    Scalar(ArgPlace),
    Struct(StructPassing),
}

/// The assigner has had all the parameters before this one.
pub(super) fn next_parameter(
    assigner: &mut Assigner,
    contract: &Contract,
    index: usize,
) -> ParameterPassing {
    if contract.return_buffer.is_some() && index == usize::from(contract.has_this) {
        assigner.return_buffer();
    }
    match &contract.parameters[index].ty {
        ParameterType::Scalar(ty) => ParameterPassing::Scalar(assigner.scalar(ty.ty())),
        ParameterType::Struct { size, pieces } => {
            ParameterPassing::Struct(assigner.aggregate(*size, pieces))
        }
    }
}

/// Whether one method can jump to another: the callee's arguments fit where the caller's are, and none
/// has to stay in the caller's frame. Each comes with the number of its hidden arguments, which are
/// `this` and the generic context.
pub fn can_jump(
    runtime: &Runtime,
    caller: (&Signature, usize),
    callee: (&Signature, usize),
) -> bool {
    let (available, _) = stack_arguments(runtime, caller);
    let (needed, refers_to_frame) = stack_arguments(runtime, callee);
    let has_buffer =
        |(signature, _): (&Signature, usize)| runtime.is_returned_in_memory(&signature.result);
    needed <= available && !refers_to_frame && has_buffer(caller) == has_buffer(callee)
}

/// Their size, and whether any argument is the address of a copy.
fn stack_arguments(runtime: &Runtime, (signature, hidden): (&Signature, usize)) -> (u32, bool) {
    let mut assigner = Assigner::new(runtime.arch());
    for _ in 0..hidden {
        assigner.scalar(Ty::I64);
    }
    if runtime.is_returned_in_memory(&signature.result) {
        assigner.return_buffer();
    }
    let mut has_copy = false;
    for param in &signature.params {
        match &param.ty {
            Type::Void => {}
            Type::Scalar(ty) => _ = assigner.scalar(ty.ty()),
            Type::Struct(layout) => {
                let passing = assigner.aggregate(layout.size, runtime.pieces(layout));
                has_copy |= matches!(passing, StructPassing::Reference(_));
            }
        }
    }
    (assigner.stack_bytes, has_copy)
}
