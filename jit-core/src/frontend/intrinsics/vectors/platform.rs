//! The classes in `System.Runtime.Intrinsics.X86` and `.Arm`.

use smallvec::SmallVec;

use super::inputs::Input;
use crate::frontend::intrinsics::expander::Expander;
use crate::frontend::operand::Operand;
use crate::frontend::site::Site;
use crate::frontend::vector_types::lane_of_number;
use crate::ir::{Binary, Cond, Edge, Exit, InstBuilder, Terminator, Value};
use crate::simd::{Lane, Row, Shape, rows};
use crate::target::Arch;
use crate::types::{MemTy, Ty};
use crate::vm::MethodName;

fn is_in_class(name: &MethodName, prefixes: &[&str]) -> bool {
    let mut classes = name.enclosing.iter().chain([&name.class]);
    classes.any(|class| prefixes.iter().any(|prefix| class.starts_with(prefix)))
}

/// The sets that the tables leave out. Their methods may have the names of older ones.
pub fn is_out_of_scope(name: &MethodName) -> bool {
    is_in_class(name, &["Avx10v2", "AvxVnniInt", "Sve"])
}

/// Whether the row takes operands of these kinds.
fn fits(row: &Row, inputs: &[Input]) -> bool {
    let kinds = row
        .operands
        .chars()
        .map(|letter| letter.eq_ignore_ascii_case(&'v'));
    kinds.eq(inputs.iter().map(|input| input.is_vector)) && row.has(inputs[row.key()].shape.lane)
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
            return None;
        }
        if method.starts_with("VectorTableLookup")
            && let Some(found) = self.look_up_in_tables(site)
        {
            return self.result_operand(site, found).map(Some);
        }
        let mut inputs = self.inputs(site)?;
        if let Some(result) = self.platform_effect(site, method, &inputs) {
            return Some(result);
        }
        if let Some(value) = self.platform_sequence(method, &inputs) {
            return self.result_operand(site, value).map(Some);
        }
        if method.starts_with("ConvertScalarTo") && inputs.get(1).is_some_and(|it| !it.is_vector) {
            let runtime = self.code.runtime();
            inputs[1].shape.lane = lane_of_number(
                runtime,
                runtime.param_kind(&site.sig, &site.signature.params[1]),
            )?;
        }
        let is_evex = is_in_class(name, &["Avx512", "Avx10"]);
        let masked_store = if is_evex && method == "MaskStore" {
            rows(arch, "MaskStoreAligned")
        } else {
            &[]
        };
        let is_widest_blend = method == "BlendVariable" && inputs[0].shape.size == 64;
        let named = match arch {
            Arch::X64 if is_widest_blend => rows(arch, "BlendByMask"),
            Arch::X64 => rows(arch, method),
            Arch::Arm64 => self.arm64_rows(method, &mut inputs)?,
        };
        let find = |inputs: &[Input]| {
            masked_store
                .iter()
                .chain(named)
                .find(|row| fits(row, inputs))
        };
        // A scalar after all the operands of an EVEX instruction is its rounding mode.
        let (row, imm_position) = match (find(&inputs), inputs.split_last()?) {
            (Some(row), _) => (row, row.operands.find('i')),
            (None, (mode, rest)) if is_evex && !mode.is_vector => (find(rest)?, Some(rest.len())),
            _ => return None,
        };
        let shape = inputs[row.key()].shape;
        let ty = self.result_type(site)?;
        let mut args: SmallVec<[Value; 4]> = inputs.iter().map(|input| input.value).collect();
        let imm = imm_position.map(|position| args.remove(position));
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
        if ty == Ty::Void {
            return Some(None);
        }
        self.result_operand(site, value).map(Some)
    }

    /// For a method that takes one lane of its last vector, it puts copies of that lane in its place.
    fn arm64_rows(
        &mut self,
        method: &str,
        inputs: &mut SmallVec<[Input; 4]>,
    ) -> Option<&'static [Row]> {
        let by_lane = ["ByScalar", "BySelectedScalar", "BySelectedQuadruplet"]
            .into_iter()
            .find(|infix| method.contains(infix));
        let Some(infix) = by_lane else {
            let is_mixed = matches!(&inputs[..], [x, y] if x.shape.lane != y.shape.lane);
            let mixed = is_mixed.then(|| rows(Arch::Arm64, &format!("{method}Mixed")));
            return Some(
                mixed
                    .filter(|rows| !rows.is_empty())
                    .unwrap_or(rows(Arch::Arm64, method)),
            );
        };
        let selector = if infix == "ByScalar" {
            None
        } else {
            inputs.pop()
        };
        let [.., other, source] = &mut inputs[..] else {
            return None;
        };
        let lane = if infix == "BySelectedQuadruplet" {
            Lane::unsigned(4)
        } else {
            source.shape.lane
        };
        let lanes = Shape {
            lane,
            ..source.shape
        };
        let index = selector.map_or(Some(0), |selector| self.lane_index(&selector, lanes))?;
        let element = self.vectors(lanes).element(source.value, index)?;
        source.shape.size = other.shape.size;
        source.value = self
            .vectors(Shape {
                lane,
                ..source.shape
            })
            .splat(element)?;
        Some(rows(Arch::Arm64, &method.replace(infix, "")))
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

    /// The comparisons of the first lanes that give a `bool`.
    fn compare_first_lanes(&mut self, method: &str, inputs: &[Input]) -> Option<Value> {
        let relation = method
            .strip_prefix("CompareScalarOrdered")
            .or(method.strip_prefix("CompareScalarUnordered"))?;
        let cond = match relation {
            "Equal" => Cond::Eq,
            "NotEqual" => Cond::Ne,
            "LessThan" => Cond::Lt,
            "LessThanOrEqual" => Cond::Le,
            "GreaterThan" => Cond::Gt,
            "GreaterThanOrEqual" => Cond::Ge,
            _ => return None,
        };
        let [x, y] = [inputs[0], inputs[1]].map(|it| self.vectors(it.shape).element(it.value, 0));
        Some(self.code.compare(cond, x?, y?))
    }

    /// The methods that are no one instruction of the table.
    fn platform_sequence(&mut self, method: &str, inputs: &[Input]) -> Option<Value> {
        match (method, inputs) {
            ("Extract", [x, index]) if x.shape.lane.is_float() => {
                let index = self.lane_index(index, x.shape)?;
                self.vectors(x.shape).element(x.value, index)
            }
            ("Crc32", [sum, data]) if data.shape.size == 2 => {
                let high = self.code.binary_with(Binary::UShr, data.value, 8);
                let mut bytes = self.vectors(Shape {
                    size: 1,
                    lane: Lane::BYTE,
                });
                let sum = bytes.named(method, &[sum.value, data.value], None, Ty::I32)?;
                bytes.named(method, &[sum, high], None, Ty::I32)
            }
            _ => self.compare_first_lanes(method, inputs),
        }
    }
}
