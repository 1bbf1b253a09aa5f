//! The classes in `System.Runtime.Intrinsics.X86` and `.Arm`.

use smallvec::SmallVec;

use super::inputs::Input;
use crate::frontend::intrinsics::expander::Expander;
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::ir::{
    Binary, Edge, Exit, Fence, Form, InstBuilder, Location, Machine, Op, Terminator, Value,
};
use crate::simd::{Lane, Row, Shape, rows};
use crate::target::Arch;
use crate::types::{MemTy, Ty};
use crate::vm::{MethodName, Type};

/// The sets that need EVEX encodings or scalable vectors. Their methods may have the names of older
/// ones.
pub fn is_out_of_scope(name: &MethodName) -> bool {
    let is_newer = |class: &&str| {
        ["Avx512", "Avx10", "AvxVnni", "Sve"]
            .iter()
            .any(|prefix| class.starts_with(prefix))
    };
    name.class == "V512" || name.enclosing.iter().chain([&name.class]).any(is_newer)
}

impl Expander<'_, '_> {
    /// For a method of an instruction set that the machine has.
    pub fn platform_intrinsic(
        &mut self,
        site: &Site,
        name: &MethodName,
    ) -> Option<Option<Operand>> {
        let arch = self.code.target().arch;
        let method = name.method;
        if arch == Arch::X64 && !self.code.target().avx {
            return None;
        }
        if is_out_of_scope(name) {
            return self.platform_by_halves(site, method).map(Some);
        }
        if method.starts_with("VectorTableLookup")
            && let Some(found) = self.look_up_in_tables(site)
        {
            return self.result_operand(site, found).map(Some);
        }
        let inputs = self.inputs(site)?;
        if let Some(result) = self.platform_effect(site, method, &inputs) {
            return Some(result);
        }
        let fits = |row: &&Row| {
            let kinds = row
                .operands
                .chars()
                .map(|letter| letter.eq_ignore_ascii_case(&'v'));
            kinds.eq(inputs.iter().map(|input| input.is_vector))
                && row.has(inputs[row.key()].shape.lane)
        };
        let row = rows(arch, method).iter().find(fits)?;
        // The arm64 additions of mixed signs are other instructions.
        if method == "AddSaturate" && inputs[0].shape != inputs[1].shape {
            return None;
        }
        let shape = inputs[row.key()].shape;
        let ty = self.result_type(site)?;
        let mut args: SmallVec<[Value; 4]> = inputs.iter().map(|input| input.value).collect();
        let imm = row.operands.find('i').map(|position| args.remove(position));
        let value = match imm.map(|imm| (imm, self.code.function.as_const(imm))) {
            Some((imm, None)) if site.method == self.scope.method() => {
                self.for_every_immediate(imm, ty, |this, imm| {
                    this.vectors(shape).apply(row, &args, Some(imm), ty)
                })
            }
            Some((_, None)) => return None,
            imm => self.vectors(shape).apply(
                row,
                &args,
                imm.and_then(|imm| imm.1).map(|imm| imm as u8),
                ty,
            )?,
        };
        self.result_operand(site, value).map(Some)
    }

    /// The body of an intrinsic itself, for callers whose immediate is not a constant: a switch.
    fn for_every_immediate(
        &mut self,
        imm: Value,
        ty: Ty,
        emit: impl Fn(&mut Self, u8) -> Option<Value>,
    ) -> Value {
        let source = self.code.block();
        let join = self.code.add_block(1.0);
        let mut end = Terminator::new(Exit::Switch, &[imm]);
        let invalid = self.code.add_block(0.0);
        let mut spare = None;
        for imm in 0..=u8::MAX {
            self.code.switch_to(source);
            let case = spare
                .take()
                .unwrap_or_else(|| self.code.add_block(1.0 / 256.0));
            self.code.switch_to(case);
            let value = emit(self, imm);
            end.edges.push(Edge::new(
                if value.is_some() { case } else { invalid },
                1.0 / 256.0,
            ));
            match value {
                Some(value) => self.code.jump(join, &[value]),
                None => spare = Some(case),
            }
        }
        self.code.switch_to(invalid);
        self.code
            .raise(jit_ee::Helper::THROW_ARGUMENTOUTOFRANGEEXCEPTION, &[]);
        end.edges.push(Edge::new(invalid, 0.0));
        self.code
            .function
            .layout
            .retain(|&block| Some(block) != spare);
        self.code.switch_to(source);
        self.code.terminate(end);
        self.code.switch_to(join);
        self.code.function.add_param(join, ty)
    }

    /// arm64's lookup in a tuple of tables needs consecutive registers. One lookup for each table
    /// does not.
    fn look_up_in_tables(&mut self, site: &Site) -> Option<Value> {
        let [rest @ .., Operand::Struct(tables), Operand::Struct(indices)] = &site.args[..] else {
            return None;
        };
        let shape = self
            .vector_types()
            .shape_of(&site.signature.result)
            .filter(|_| tables.layout.size > 16)?;
        let tables = self.code.settled(tables);
        let indices = self.code.settled(indices);
        let default = match rest {
            [Operand::Struct(default)] => Some(self.code.settled(default)),
            _ => None,
        };
        let mut vectors = self.vectors(Shape {
            lane: Lane::BYTE,
            ..shape
        });
        let mut indices = vectors.load(indices.at())?;
        let mut found = if let Some(default) = default {
            vectors.load(default.at())?
        } else {
            vectors.repeated(0)
        };
        for offset in (0..tables.layout.size).step_by(16) {
            let table = vectors.builder.load(tables.at().plus(offset), MemTy::V128);
            let step = vectors.repeated(16);
            found = vectors.op("VectorTableLookupExtension", &[found, table, indices])?;
            indices = vectors.op("Subtract", &[indices, step])?;
        }
        Some(found)
    }

    /// The methods that use memory or can fault. Hints about alignment and caching are dropped.
    fn platform_effect(
        &mut self,
        site: &Site,
        method: &str,
        inputs: &[Input],
    ) -> Option<Option<Operand>> {
        let at = inputs
            .first()
            .filter(|it| !it.is_vector && it.shape.size == 8)
            .map(|it| Location::at(it.value));
        let result = self.vector_types().shape_of(&site.signature.result);
        let stored = inputs.get(1..).unwrap_or_default();
        let value = match (method, stored) {
            (
                "Pause" | "Yield" | "Prefetch0" | "Prefetch1" | "Prefetch2" | "PrefetchNonTemporal",
                _,
            ) => {
                return Some(None);
            }
            ("MemoryFence" | "LoadFence" | "StoreFence", _) => {
                self.code.effect(Op::Fence(Fence::Full), &[]);
                return Some(None);
            }
            ("DivRem", _) => return self.wide_division(site, inputs).map(Some),
            (
                "Store" | "StoreAligned" | "StoreAlignedNonTemporal" | "StoreNonTemporal",
                [value],
            )
            | ("StorePair" | "StorePairNonTemporal", [value, _]) => {
                for (input, offset) in stored.iter().zip([0, value.shape.size]) {
                    if input.is_vector {
                        self.vectors(input.shape)
                            .store(at?.plus(offset), input.value)?
                    } else {
                        self.code.store(at?, input.shape.lane.mem(), input.value)
                    }
                }
                return Some(None);
            }
            ("StoreScalar" | "StoreSelectedScalar", [vector, index @ ..]) => {
                let index = index
                    .first()
                    .map_or(Some(0), |index| self.code.function.as_const(index.value))?;
                let element = self
                    .vectors(vector.shape)
                    .element(vector.value, index as u32)?;
                self.code.store(at?, vector.shape.lane.mem(), element);
                return Some(None);
            }
            (
                "LoadPairVector64"
                | "LoadPairVector128"
                | "LoadPairVector64NonTemporal"
                | "LoadPairVector128NonTemporal",
                [],
            ) => {
                let Ok(Operand::Struct(pair)) = self.code.load_typed(at?, &site.signature.result)
                else {
                    return None;
                };
                return Some(Some(Operand::Struct(self.code.copied(&pair))));
            }
            ("LoadScalarVector128", []) => {
                let element = self.code.load(at?, result?.lane.mem());
                let zero = self.vectors(result?).repeated(0);
                self.vectors(result?).with_element(zero, 0, element)?
            }
            (
                "BroadcastScalarToVector128"
                | "BroadcastScalarToVector256"
                | "LoadAndDuplicateToVector128",
                [],
            )
            | ("LoadAndReplicateToVector64" | "LoadAndReplicateToVector128", []) => {
                let element = self.code.load(at?, result?.lane.mem());
                self.vectors(result?).splat(element)?
            }
            ("BroadcastVector128ToVector256", []) => {
                let half = self.code.load(at?, MemTy::V128);
                self.vectors(result?).joined(half, half)?
            }
            ("DuplicateToVector64" | "DuplicateToVector128", []) => {
                self.vectors(result?).splat(inputs[0].value)?
            }
            (_, [])
                if method.starts_with("Load")
                    && method.contains("Vector")
                    && !method.contains("Scalar") =>
            {
                self.vectors(result?).load(at?)?
            }
            _ => return None,
        };
        self.result_operand(site, value).map(Some)
    }

    /// `X86Base.DivRem`, whose result is a tuple.
    fn wide_division(&mut self, site: &Site, inputs: &[Input]) -> Option<Operand> {
        let (Type::Struct(tuple), [low, high, divisor]) = (&site.signature.result, inputs) else {
            return None;
        };
        let runtime = self.code.runtime();
        let element = runtime.get_type_for_primitive_numeric_class(
            runtime.get_type_instantiation_argument(tuple.class, 0),
        );
        let signed = matches!(
            element,
            jit_ee::CorInfoType::INT | jit_ee::CorInfoType::LONG | jit_ee::CorInfoType::NATIVEINT
        );
        let ty: Ty = self.code.ty(low.value);
        let divide = Machine {
            code: 0,
            form: Form::Divide { signed },
            imm: None,
        };
        let quotient = self.code.emit(
            Op::Machine(divide),
            ty,
            &[low.value, high.value, divisor.value],
        );
        let product = self.code.binary(Binary::Mul, quotient, divisor.value);
        let remainder = self.code.binary(Binary::Sub, low.value, product);
        let result = self.code.temporary(tuple);
        self.code.store(result.at(), MemTy::of(ty), quotient);
        self.code
            .store(result.at().plus(ty.size()), MemTy::of(ty), remainder);
        Some(Operand::Struct(result))
    }
}
