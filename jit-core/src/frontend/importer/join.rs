//! Where paths meet: the IL stacks of all arrivals become one.
//!
//! An edge is only recorded until its target is imported. By then all forward edges are known, so
//! an entry that is the same on all of them needs no block parameter, and a lone jump needs no new
//! block.

use super::paths::{Arrival, Carrier, Meeting};
use super::state::Importer;
use crate::frontend::operand::{Fact, MISMATCH, Operand};
use crate::frontend::struct_value::{Hold, Time};
use crate::ir::{Args, InstBuilder, Region};
use crate::stop::{Result, Stop};
use crate::types::Ty;
use crate::vm::Type;

/// A type that holds values of both.
fn wider(a: Ty, b: Ty) -> Result<Ty> {
    match (a, b) {
        _ if a == b => Ok(a),
        _ if a.is_float() && b.is_float() => Ok(Ty::F64),
        _ if !a.is_int() || !b.is_int() => Err(MISMATCH),
        _ => Ok(if a.is_gc() || b.is_gc() {
            Ty::Byref
        } else {
            Ty::I64
        }),
    }
}

fn is_same(a: &Operand, b: &Operand) -> bool {
    match (a, b) {
        (Operand::Scalar(a, _), Operand::Scalar(b, _)) => a == b,
        (Operand::Struct(a), Operand::Struct(b)) => a.is_same(b),
        _ => false,
    }
}

const UNEVEN: Stop = Stop::Invalid("the stack has different depths where paths meet");

impl Importer<'_, '_> {
    /// Leaves the current block, if it is reachable, with `stack`.
    pub fn depart(&mut self, stack: Vec<Operand>) -> Option<Arrival> {
        let weight = self.code.weight();
        Some(Arrival {
            from: self.code.leave_block()?,
            edge: None,
            weight,
            stack,
            known: self.variables.known().clone(),
            last_change: self.code.last_change(),
            il: self.code.il(),
        })
    }

    /// Goes on where the arrivals meet, and gives the stack there. If more will come, `open` names
    /// the IL block.
    pub fn meet(
        &mut self,
        mut arrivals: Vec<Arrival>,
        region: Option<Region>,
        open: Option<usize>,
    ) -> Result<(Vec<Operand>, Option<Meeting>)> {
        let Some((first, others)) = arrivals.split_first() else {
            return Ok((Vec::new(), None));
        };
        if others.is_empty()
            && open.is_none()
            && first.edge.is_none()
            && self.code.function.blocks[first.from].region == region
        {
            let only = arrivals.swap_remove(0);
            self.code.switch_to(only.from);
            self.variables.set_known(only.known);
            self.code.resume_path(only.last_change);
            return Ok((only.stack, None));
        }
        if others
            .iter()
            .any(|other| other.stack.len() != first.stack.len())
        {
            return Err(UNEVEN);
        }
        let block = self
            .code
            .function
            .add_block(region, arrivals.iter().map(|arrival| arrival.weight).sum());
        let mut stack = Vec::new();
        let mut carriers = Vec::new();
        for (depth, operand) in first.stack.iter().enumerate() {
            let rest = || others.iter().map(|other| &other.stack[depth]);
            let agreed = open.is_none() && rest().all(|other| is_same(operand, other));
            let fact = match operand.fact() {
                fact if agreed && rest().all(|other| other.fact() == fact) => fact,
                fact @ Fact::Object { .. }
                    if open.is_none() && rest().all(|other| other.fact() == fact) =>
                {
                    fact
                }
                _ => Fact::None,
            };
            let (carrier, merged) = match operand {
                &Operand::Scalar(value, _) if agreed => {
                    (Carrier::Same, Operand::Scalar(value, fact))
                }
                Operand::Struct(_) if agreed => (Carrier::Same, operand.clone()),
                &Operand::Scalar(value, _) => {
                    let assumed = open.and_then(|block| {
                        self.shared
                            .widened
                            .get(&(self.scope.method(), block, depth))
                    });
                    let first = wider(
                        self.code.ty(value),
                        assumed.copied().unwrap_or(self.code.ty(value)),
                    );
                    let ty =
                        rest().fold(first, |ty, other| wider(ty?, self.code.ty(other.value()?)))?;
                    (
                        Carrier::Param(ty),
                        Operand::Scalar(self.code.function.add_param(block, ty), fact),
                    )
                }
                Operand::Struct(value) => {
                    let home = self.code.temporary(&value.layout);
                    let hold = if open.is_some() {
                        Hold::Variable
                    } else {
                        Hold::Owned
                    };
                    (
                        Carrier::Slot(home.at(), home.layout.clone()),
                        Operand::Struct(home.held(hold)),
                    )
                }
            };
            carriers.push(carrier);
            stack.push(merged);
        }
        let mut known = first.known.clone();
        for other in others {
            known.intersect(&other.known);
        }
        self.variables.set_known(known);
        let meeting = Meeting { block, carriers };
        let mut last_change = Time::default();
        for arrival in arrivals {
            last_change = last_change.max(arrival.last_change);
            self.connect(arrival, &meeting, false)?;
        }
        // The edges that are still to come may bring any change.
        if open.is_some() {
            last_change = Time::tick(self.code.function);
        }
        self.code.resume_path(last_change);
        self.code.switch_to(block);
        Ok((stack, Some(meeting)))
    }

    /// Adds an edge to an IL block that has been imported already.
    pub fn rejoin(&mut self, arrival: Arrival, meeting: &Meeting, block: usize) -> Result<()> {
        if arrival.stack.len() != meeting.carriers.len() {
            return Err(UNEVEN);
        }
        for (depth, (operand, carrier)) in arrival.stack.iter().zip(&meeting.carriers).enumerate() {
            if let &Carrier::Param(assumed) = carrier {
                let needed = wider(assumed, self.code.ty(operand.value()?))?;
                if needed != assumed {
                    self.shared
                        .widened
                        .insert((self.scope.method(), block, depth), needed);
                    return Err(Stop::Restart);
                }
            }
        }
        self.connect(arrival, meeting, true)
    }

    fn connect(&mut self, mut arrival: Arrival, meeting: &Meeting, backward: bool) -> Result<()> {
        let needs_code = arrival
            .stack
            .iter()
            .zip(&meeting.carriers)
            .any(|pair| match pair {
                (_, Carrier::Same) => false,
                (&Operand::Scalar(value, _), &Carrier::Param(ty)) => self.code.ty(value) != ty,
                _ => true,
            });
        if needs_code && let Some(edge) = arrival.edge.take() {
            let between = self.code.function.add_block(
                self.code.function.blocks[arrival.from].region,
                arrival.weight,
            );
            self.code.function.blocks[arrival.from].end.edges[edge].target = between;
            arrival.from = between;
        }
        self.code.switch_to(arrival.from);
        self.code.set_il(arrival.il);
        self.code.resume_path(arrival.last_change);
        // Round a loop, one entry's slot may be where another entry is.
        for operand in &mut arrival.stack {
            if backward && let Operand::Struct(value) = operand {
                *value = self.code.owned(value);
            }
        }
        let mut args = Args::new();
        for (operand, carrier) in arrival.stack.into_iter().zip(&meeting.carriers) {
            match carrier {
                Carrier::Same => {}
                &Carrier::Param(ty) => args.push(self.code.coerce(operand.value()?, ty)?),
                Carrier::Slot(home, layout) => {
                    self.code
                        .store_typed(*home, &Type::Struct(layout.clone()), operand)?
                }
            }
        }
        match arrival.edge {
            None => self.code.jump(meeting.block, &args),
            Some(edge) => {
                let edge = &mut self.code.function.blocks[arrival.from].end.edges[edge];
                edge.target = meeting.block;
                edge.args = args;
                self.code.switch_to(None);
            }
        }
        Ok(())
    }
}
