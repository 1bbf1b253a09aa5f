//! The text form of the IR, for dumps and tests.

use std::fmt::{self, Display, Formatter};

use super::{Access, Barrier, Base, Exit, Function, Op, Place, Ty, Value};

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (slot, data) in &self.slots {
            write!(f, "{slot}: {} bytes, {:?}", data.size, data.home)?;
            for (offset, ty) in data.roots() {
                write!(f, ", {ty:?}@{offset}")?;
            }
            for (set, name) in [
                (data.pinned, "pinned"),
                (data.zeroed, "zeroed"),
                (data.observed, "observed"),
            ] {
                if set {
                    write!(f, ", {name}")?;
                }
            }
            writeln!(f)?;
        }
        for (region, data) in &self.regions {
            writeln!(f, "{region}: {:?} in {:?}", data.kind, data.parent)?;
        }
        for clause in &self.clauses {
            writeln!(
                f,
                "{} is handled by {}: {:?}",
                clause.protected, clause.handler, clause.kind
            )?;
        }
        for &block in &self.layout {
            let data = &self.blocks[block];
            let params: Vec<String> = data
                .params
                .iter()
                .map(|&param| format!("{param}: {:?}", self.ty(param)))
                .collect();
            write!(f, "{block}({}): weight {}", params.join(", "), data.weight)?;
            if let Some(region) = data.region {
                write!(f, ", in {region}")?;
            }
            writeln!(f)?;
            for &value in &data.insts {
                self.print_inst(f, value)?;
            }
            match data.end.exit {
                Exit::TailCall(call) => write!(f, "    TailCall {:x?}", self.calls[call].callee)?,
                exit => write!(f, "    {exit:?}")?,
            }
            write!(f, " {}", Operands(self, &data.end.args))?;
            for edge in &data.end.edges {
                write!(
                    f,
                    " -> {}({}) {:.3}",
                    edge.target,
                    Operands(self, &edge.args),
                    edge.likelihood
                )?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Function {
    fn print_inst(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let inst = &self.insts[value];
        write!(f, "    ")?;
        if inst.ty != Ty::Void {
            write!(f, "{value}: {:?} = ", inst.ty)?;
        }
        match inst.op {
            Op::Unary(op) => write!(f, "{op:?}")?,
            Op::Binary(op) => write!(f, "{op:?}")?,
            Op::Load(access) => write!(f, "Load {access}")?,
            Op::Store(access, Barrier::None) => write!(f, "Store {access}")?,
            Op::Store(access, barrier) => write!(f, "Store {access} barrier {barrier:?}")?,
            Op::Copy { to, from, size, gc } => {
                write!(f, "Copy {to} {from} {size}{}", if gc { " gc" } else { "" })?
            }
            Op::Zero { to, size } => write!(f, "Zero {to} {size}")?,
            Op::Call(call) => {
                let call = &self.calls[call];
                write!(
                    f,
                    "Call {:x?} #{:x} {:?}",
                    call.callee, call.symbol, call.effects
                )?;
                for copied in &call.stack_structs {
                    write!(
                        f,
                        " {{{}+{} {}}}",
                        copied.slot, copied.slot_offset, copied.size
                    )?;
                }
            }
            op => write!(f, "{op:?}")?,
        }
        writeln!(f, " {}", Operands(self, &inst.args))
    }
}

struct Operands<'a>(&'a Function, &'a [Value]);

impl Display for Operands<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, &value) in self.1.iter().enumerate() {
            if index > 0 {
                write!(f, ", ")?;
            }
            match self.0.op(value) {
                Op::Const(bits) => write!(f, "{bits}:{:?}", self.0.ty(value))?,
                Op::Address(address) => write!(f, "{address:#x}")?,
                Op::SlotAddress(slot, offset) => write!(f, "&{slot}+{offset}")?,
                _ => write!(f, "{value}")?,
            }
        }
        Ok(())
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.base {
            Base::Slot(slot) => write!(f, "[{slot}+{}]", self.offset),
            Base::Operand => write!(f, "[_+{}]", self.offset),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.ty, self.place)?;
        for (set, name) in [
            (self.faults, "faults"),
            (self.volatile, "volatile"),
            (self.invariant, "invariant"),
        ] {
            if set {
                write!(f, " {name}")?;
            }
        }
        Ok(())
    }
}
