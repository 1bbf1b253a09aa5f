//! Code that pushes one value. Whole statements may run while that value is on the stack.

use super::state::{Generator, INTEGERS, Location, Method, Ty, lines};
use crate::marked::{belonging_to, optional, replaceable};

/// No call is made that would take a method past this many statements.
const COST_LIMIT: usize = 600;

impl Generator {
    pub fn expression(&mut self, ty: Ty, depth: u32) -> String {
        let ty = ty.on_stack();
        let code = self.scoped(|this| {
            this.context.has_values_on_stack = true;
            let made = this.any_expression(ty, depth);
            made.unwrap_or_else(|| this.constant(ty))
        });
        let simplest = match ty {
            Ty::Int32 | Ty::Int64 | Ty::Float32 | Ty::Float64 => {
                format!("ldc.{} 0\n", ty.suffix().unwrap_or_default())
            }
            Ty::Native => lines("ldc.i4 0; conv.i"),
            Ty::Object => lines("ldnull"),
            _ => format!("ldsfld zero{ty}\n"),
        };
        replaceable(&simplest, &code)
    }

    fn any_expression(&mut self, ty: Ty, depth: u32) -> Option<String> {
        match self.random.below(if depth == 0 { 5 } else { 22 }) {
            0 => None,
            1..=4 => {
                let place = self.place(|_, other| other.on_stack() == ty)?;
                Some(self.load(&place))
            }
            5..=7 => {
                let method = self.callee(|method| method.result.on_stack() == ty)?;
                self.call(&method, depth - 1, "")
            }
            8..=10 => {
                let value = self.expression(ty, depth - 1);
                Some(value + &self.statement(depth - 1))
            }
            11 | 12 => Some(self.duplicated(ty, depth - 1)),
            13 => Some(self.selection(ty, depth - 1)),
            14 => self.field_of_value(ty, depth - 1),
            15 => self.through_memory(ty, depth - 1),
            _ if ty.is_integer() || ty.is_real() => Some(self.arithmetic(ty, depth - 1)),
            _ if ty == Ty::Object => {
                let boxed = self.any_type();
                Some(format!(
                    "{}box {boxed}\n",
                    self.expression(boxed, depth - 1)
                ))
            }
            _ => self.any_expression(ty, depth - 1),
        }
    }

    pub fn constant(&mut self, ty: Ty) -> String {
        let number = self.random.number();
        match ty {
            Ty::Small(..) | Ty::Int32 => format!("ldc.i4 {}\n", number as i32),
            Ty::Int64 => format!("ldc.i8 {number}\n"),
            Ty::Native => format!("ldc.i8 {number}\nconv.i\n"),
            Ty::Float32 => format!("ldc.r4 {}\n", number as f32 / 4.0),
            Ty::Float64 => format!("ldc.r8 {}\n", number as f64 / 4.0),
            Ty::Object if self.random.one_in(4) => {
                lines(self.random.pick(&["ldnull", "ldstr \"a\""]))
            }
            Ty::Object => format!(
                "ldc.i4 {}\ncall string Effects::Text(int32)\n",
                number as u8
            ),
            Ty::Struct(_) => format!("ldc.i4 {}\ncall Make{ty}\n", number as u8),
        }
    }

    /// One copy is used, and the other is the result.
    fn duplicated(&mut self, ty: Ty, depth: u32) -> String {
        let value = self.expression(ty, depth);
        let between = match self.random.one_in(2) {
            true => self.statement(0),
            false => String::new(),
        };
        let variable = self.place(|_, other| other.on_stack() == ty);
        let used = match (variable.map(|place| place.location), self.random.below(4)) {
            (_, 0) if ty.is_integer() => lines(self.random.pick(&["add", "mul", "sub", "xor"])),
            (_, 1) => show(ty),
            (Some(Location::Local(name)), _) => format!("stloc {name}\n"),
            (Some(Location::Argument(name)), _) => format!("starg {name}\n"),
            (Some(Location::Static(name)), _) => format!("stsfld {name}\n"),
            _ => lines("pop"),
        };
        value + &optional(&format!("dup\n{between}{used}"))
    }

    /// Values that meet where branches join.
    fn selection(&mut self, ty: Ty, depth: u32) -> String {
        let other = self.name("L");
        let end = self.name("L");
        let first = self.expression(ty, depth);
        let second = self.expression(ty, depth);
        if self.random.one_in(2) {
            let keep = self.branch(&end, 0);
            return format!("{first}{keep}pop\n{second}{end}:\n");
        }
        let test = self.branch(&other, depth);
        format!("{test}{first}br {end}\n{other}:\n{second}{end}:\n")
    }

    fn field_of_value(&mut self, ty: Ty, depth: u32) -> Option<String> {
        let fields = self.structs.iter().enumerate().flat_map(|(index, layout)| {
            let fitting = layout.fields.iter().filter(|it| it.1.on_stack() == ty);
            fitting.map(move |(name, _)| (Ty::Struct(index), name.clone()))
        });
        let (owner, name) = self.random.pick_any(fields)?;
        Some(format!(
            "{}ldfld {name}\n",
            self.expression(owner, depth + 1)
        ))
    }

    fn through_memory(&mut self, ty: Ty, depth: u32) -> Option<String> {
        match self.random.below(4) {
            0 => Some(format!(
                "{}box {ty}\nunbox.any {ty}\n",
                self.expression(ty, depth)
            )),
            1 => {
                let value = self.expression(ty, depth);
                let kept = self.expression(Ty::Object, 0);
                Some(format!(
                    "{value}{kept}call void System.GC::KeepAlive(object)\n"
                ))
            }
            2 if ty.is_integer() => {
                let (narrow, _) = self.random.pick(&INTEGERS);
                let place = self.bytes_as(if narrow.on_stack() == ty { narrow } else { ty })?;
                Some(self.load(&place))
            }
            // The value is still on the stack when its object is free to move again.
            _ => {
                let place = self.place(|this, it| it == ty && this.raw_size(it).is_some())?;
                let pin = self.local(".pinned", format!("{ty}&"));
                let read = format!("stloc {pin}; ldloc {pin}; conv.u; ldobj {ty}");
                let unpin = format!("ldc.i4 0; conv.u; stloc {pin}");
                Some(place.address() + &lines(&read) + &lines(&unpin))
            }
        }
    }

    fn number_type(&mut self) -> Ty {
        match self.any_type() {
            ty if ty.is_integer() || ty.is_real() => ty.on_stack(),
            _ => Ty::Int32,
        }
    }

    fn arithmetic(&mut self, ty: Ty, depth: u32) -> String {
        if self.random.one_in(4) {
            return self.conversion(ty, depth);
        }
        let left = self.expression(ty, depth);
        let right = self.expression(ty, depth);
        if ty.is_real() {
            let operator = self.random.pick(&["add", "sub", "mul", "div", "rem"]);
            let check = if self.risks() { "ckfinite\n" } else { "" };
            // The precision of a value on the stack is the JIT's choice, until it is converted.
            let rounding = ty.suffix().unwrap_or_default();
            return format!("{left}{right}{operator}\nconv.{rounding}\n{check}");
        }
        let division = self.random.pick(&["div", "rem", "div.un", "rem.un"]);
        match self.random.below(10) {
            0 => left + &lines(self.random.pick(&["neg", "not"])),
            1 => {
                let mask = if ty == Ty::Int32 { 31 } else { 63 };
                let shift = self.random.pick(&["shl", "shr", "shr.un"]);
                let count = self.expression(Ty::Int32, 0);
                format!("{left}{count}ldc.i4 {mask}\nand\n{shift}\n")
            }
            2 | 3 if self.risks() => {
                let checked = ["add.ovf", "add.ovf.un", "sub.ovf", "sub.ovf.un", "mul.ovf"];
                let operators = [&checked[..], &["mul.ovf.un", division]].concat();
                format!("{left}{right}{}\n", self.random.pick(&operators))
            }
            2 => {
                let divisor = self.random.pick(&[1, 2, 3, 7, 8, 10, 641, -2, -5]);
                let widening = ty.suffix().unwrap_or_default();
                format!("{left}ldc.i4 {divisor}\nconv.{widening}\n{division}\n")
            }
            3 if ty == Ty::Native => format!("{left}{}add\n", self.expression(Ty::Int32, depth)),
            3 | 4 if ty == Ty::Int32 => {
                let compared = self.number_type();
                let test = self.random.pick(&["ceq", "clt", "clt.un", "cgt", "cgt.un"]);
                let left = self.expression(compared, depth);
                format!("{left}{}{test}\n", self.expression(compared, depth))
            }
            _ => {
                let operator = self.random.pick(&["add", "sub", "mul", "and", "or", "xor"]);
                format!("{left}{right}{operator}\n")
            }
        }
    }

    fn conversion(&mut self, ty: Ty, depth: u32) -> String {
        let from = self.number_type();
        let value = self.expression(from, depth);
        let suffix = self.random.pick::<&str>(match ty {
            Ty::Int32 => &["i1", "u1", "i2", "u2", "i4", "u4"],
            Ty::Int64 => &["i8", "u8"],
            Ty::Native => &["i", "u"],
            Ty::Float32 => &["r4"],
            _ => &["r8"],
        });
        let code = if ty.is_integer() && self.risks() {
            let is_unsigned = from.is_integer() && self.random.one_in(2);
            format!("conv.ovf.{suffix}{}", if is_unsigned { ".un" } else { "" })
        } else if ty == Ty::Float64 && from.is_integer() && self.random.one_in(2) {
            "conv.r.un; conv.r8".to_owned()
        } else if ty == Ty::Int32 && from.is_real() {
            // A float that does not fit a small integer has no specified result.
            format!("conv.i4; conv.{suffix}")
        } else {
            format!("conv.{suffix}")
        };
        value + &lines(&code)
    }

    /// Goes to the label, or falls through.
    pub fn branch(&mut self, label: &str, depth: u32) -> String {
        let ty = self.any_type();
        if self.random.one_in(3) && (ty.is_integer() || ty == Ty::Object) {
            let test = self.random.pick(&["brtrue", "brfalse"]);
            return format!("{}{test} {label}\n", self.expression(ty, depth));
        }
        let ty = self.number_type();
        let ordered = ["beq", "blt", "ble", "bgt", "bge"];
        let unordered = ["bne.un", "blt.un", "ble.un", "bgt.un", "bge.un"];
        let test = self.random.pick(&[ordered, unordered].concat());
        let left = self.expression(ty, depth);
        format!("{left}{}{test} {label}\n", self.expression(ty, 0))
    }

    pub fn callee(&mut self, suits: impl Fn(&Method) -> bool) -> Option<Method> {
        let is_affordable = |it: &Method| self.cost + it.cost * self.context.repeats < COST_LIMIT;
        let methods = self.methods.iter();
        let methods = methods.filter(|method| suits(method) && is_affordable(method));
        self.random.pick_any(methods).cloned()
    }

    /// None if there is no variable for a byref parameter.
    pub fn call(&mut self, method: &Method, depth: u32, prefix: &str) -> Option<String> {
        self.cost += method.cost * self.context.repeats;
        let mut code = String::new();
        for parameter in &method.parameters {
            let argument = match parameter.is_byref {
                true => self.place(|_, ty| ty == parameter.ty)?.address(),
                false => self.expression(parameter.ty, depth.min(1)),
            };
            code += &belonging_to(&parameter.name, &argument);
        }
        let name = &method.name;
        Some(match self.random.one_in(6) {
            true => format!("{code}ldftn {name}\n{prefix}calli {name}\n"),
            false => format!("{code}{prefix}call {name}\n"),
        })
    }
}

/// Shows the value on top of the stack.
pub fn show(ty: Ty) -> String {
    match ty {
        Ty::Object => lines("call void Effects::Show(object)"),
        Ty::Struct(_) => format!("call Print{ty}\n"),
        _ if ty.is_real() => lines("conv.r8; call void Effects::Show(float64)"),
        _ => lines("conv.i8; call void Effects::Show(int64)"),
    }
}
