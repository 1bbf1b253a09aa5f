//! Where paths meet: the IL stacks of all arrivals become one.
//!
//! An edge is only recorded until its target is imported. By then all forward edges are known, so
//! an entry that is the same on all of them needs no block parameter, and a lone jump needs no new
//! block.

use std::rc::Rc;

use super::operand::{Fact, MISMATCH, Operand};
use super::struct_value::{Hold, Time};
use super::variables::Known;
use super::{Importer, Result};
use crate::compilation::Stop;
use crate::ir::{Args, Block, Region, Ty};
use crate::runtime::Layout;

pub struct Arrival {
    pub from: Block,
    /// The index of the edge that is waiting for its target; none if the block has not been ended
    /// yet.
    pub edge: Option<usize>,
    pub weight: f32,
    pub stack: Vec<Operand>,
    pub known: Known,
    /// When memory last changed on this path.
    pub last_change: Time,
    pub il: u32,
}

/// A block, and how each stack entry gets to it.
#[derive(Clone)]
pub struct Meeting {
    block: Block,
    carriers: Vec<Carrier>,
}

#[derive(Clone)]
enum Carrier {
    Same,
    Param(Ty),
    Slot(crate::build::Location, Rc<Layout>),
}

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
        let weight = self.c.weight();
        Some(Arrival {
            from: self.c.block.take()?,
            edge: None,
            weight,
            stack,
            known: self.known.clone(),
            last_change: self.shared.reads.last_change(&self.c.function),
            il: self.c.il,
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
            && self.c.function.blocks[first.from].region == region
        {
            let only = arrivals.remove(0);
            (self.c.block, self.known) = (Some(only.from), only.known);
            self.shared.reads.resume(&self.c.function, only.last_change);
            return Ok((only.stack, None));
        }
        if others
            .iter()
            .any(|other| other.stack.len() != first.stack.len())
        {
            return Err(UNEVEN);
        }
        let block = self
            .c
            .function
            .add_block(region, arrivals.iter().map(|arrival| arrival.weight).sum());
        let (mut stack, mut carriers) = (Vec::new(), Vec::new());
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
                    let assumed = open
                        .and_then(|block| self.shared.widened.get(&(self.method(), block, depth)));
                    let first = wider(
                        self.c.ty(value),
                        assumed.copied().unwrap_or(self.c.ty(value)),
                    );
                    let ty =
                        rest().fold(first, |ty, other| wider(ty?, self.c.ty(other.value()?)))?;
                    (
                        Carrier::Param(ty),
                        Operand::Scalar(self.c.function.add_param(block, ty), fact),
                    )
                }
                Operand::Struct(value) => {
                    let home = self.temporary(&value.layout);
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
        self.known = first.known.clone();
        others
            .iter()
            .for_each(|other| self.known.intersect(&other.known));
        let meeting = Meeting { block, carriers };
        let mut last_change = Time::default();
        for arrival in arrivals {
            last_change = last_change.max(arrival.last_change);
            self.connect(arrival, &meeting, false)?;
        }
        // The edges that are still to come may bring any change.
        if open.is_some() {
            last_change = Time::tick(&mut self.c.function);
        }
        self.shared.reads.resume(&self.c.function, last_change);
        self.c.block = Some(block);
        Ok((stack, Some(meeting)))
    }

    /// Adds an edge to an IL block that has been imported already.
    pub fn rejoin(&mut self, arrival: Arrival, meeting: &Meeting, block: usize) -> Result<()> {
        if arrival.stack.len() != meeting.carriers.len() {
            return Err(UNEVEN);
        }
        for (depth, (operand, carrier)) in arrival.stack.iter().zip(&meeting.carriers).enumerate() {
            if let &Carrier::Param(assumed) = carrier {
                let needed = wider(assumed, self.c.ty(operand.value()?))?;
                if needed != assumed {
                    self.shared
                        .widened
                        .insert((self.method(), block, depth), needed);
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
                (&Operand::Scalar(value, _), &Carrier::Param(ty)) => self.c.ty(value) != ty,
                _ => true,
            });
        if needs_code && let Some(edge) = arrival.edge.take() {
            let between = self
                .c
                .function
                .add_block(self.c.function.blocks[arrival.from].region, arrival.weight);
            self.c.function.blocks[arrival.from].end.edges[edge].target = between;
            arrival.from = between;
        }
        self.c.block = Some(arrival.from);
        self.c.il = arrival.il;
        self.shared
            .reads
            .resume(&self.c.function, arrival.last_change);
        // Round a loop, one entry's slot may be where another entry is.
        for operand in arrival.stack.iter_mut().filter(|_| backward) {
            if let Operand::Struct(value) = operand {
                *value = self.owned(value);
            }
        }
        let mut args = Args::new();
        for (operand, carrier) in arrival.stack.into_iter().zip(&meeting.carriers) {
            match carrier {
                Carrier::Same => {}
                &Carrier::Param(ty) => args.push(self.coerce(operand.value()?, ty)?),
                Carrier::Slot(home, layout) => self.store(
                    *home,
                    &crate::runtime::Type::Struct(layout.clone()),
                    operand,
                )?,
            }
        }
        match arrival.edge {
            None => self.c.jump(meeting.block, &args),
            Some(edge) => {
                let edge = &mut self.c.function.blocks[arrival.from].end.edges[edge];
                (edge.target, edge.args) = (meeting.block, args);
                self.c.block = None;
            }
        }
        Ok(())
    }
}
