//! Chooses where each value lives between blocks: its home.
//!
//! Values that a move or a two-address instruction connects are joined into a *web* if their
//! lifetimes do not overlap. Webs then choose registers in order of their weighted uses for their
//! length, and keep them for life. A register costs what it takes to save it: around each
//! instruction that destroys it, weighted by the profile, or once in the prolog. So a value that
//! lives across cold calls only stays in a volatile register. A web for which every free
//! register costs more than its uses lives in memory.
//!
//! Within a block [`super::local`] departs from these choices wherever an instruction needs it to.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use super::allocation::Registers;
use super::lifetimes::{LiveIn, Span, Spans};
use crate::backend::lir::{BlockId, Body, Constraint, RegSet, VReg};
use crate::target::Reg;

/// The default gives every value a spill slot of its own.
#[derive(Default)]
pub struct Homes {
    registers: Vec<Option<Reg>>,
    /// The value whose spill slot each one shares.
    leaders: Vec<VReg>,
    /// By block: the values with a home register that are live on entry, apart from its
    /// parameters.
    live_in: Vec<Vec<VReg>>,
    /// The preserved registers that are worth saving.
    pub preserved: RegSet,
}

impl Homes {
    pub fn register(&self, vreg: VReg) -> Option<Reg> {
        self.registers.get(vreg.index()).copied().flatten()
    }

    pub fn leader(&self, vreg: VReg) -> VReg {
        self.leaders.get(vreg.index()).copied().unwrap_or(vreg)
    }

    pub fn live_in(&self, block: BlockId) -> &[VReg] {
        self.live_in.get(block.index()).map_or(&[], Vec::as_slice)
    }
}

/// What an instruction costs by its size alone, where one that runs once for each call of the
/// method costs 1 more.
const SIZE_WEIGHT: f32 = 0.5;
/// A move between registers, in units of a load or a store.
const MOVE_COST: f32 = 0.5;
/// Saving a preserved register in the prolog and restoring it in the epilogs, with short
/// instructions.
const SAVE_COST: f32 = 1.5;

#[derive(Default)]
struct Web {
    spans: Spans,
    /// What its loads and stores would cost if it lived in memory.
    weight: f32,
    global: bool,
    /// The registers that instructions want it in, and what a move there costs.
    wishes: SmallVec<[(Reg, f32); 2]>,
    /// The values that it could not be joined with.
    partners: SmallVec<[(VReg, f32); 2]>,
}

/// The instructions that destroy one set of registers.
struct Hazard {
    registers: RegSet,
    /// Each one's point, with the cost of all before it.
    sites: Vec<(u32, f32)>,
    total: f32,
}

impl Hazard {
    /// The weight of the sites that the spans live across.
    fn crossed(&self, spans: &[Span]) -> f32 {
        let before = |point: u32| {
            let index = self.sites.partition_point(|site| site.0 < point);
            self.sites.get(index).map_or(self.total, |site| site.1)
        };
        spans
            .iter()
            .map(|span| (before(span.end - 1) - before(span.start)).max(0.0))
            .sum()
    }
}

struct Chooser<'a> {
    body: &'a Body,
    webs: Vec<Web>,
    leaders: Vec<VReg>,
    hazards: Vec<Hazard>,
    /// Moves that joining two values would save, with their costs.
    links: Vec<(f32, VReg, VReg)>,
}

fn overlap(a: &[Span], b: &[Span]) -> bool {
    let (few, many) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    few.iter().any(|span| {
        many.get(many.partition_point(|it| it.end <= span.start))
            .is_some_and(|it| it.start < span.end)
    })
}

/// A set of points.
#[derive(Default)]
struct Occupancy(Vec<u64>);

impl Occupancy {
    /// The words that a span touches, each with its bits.
    fn masks(span: Span) -> impl Iterator<Item = (usize, u64)> {
        let first = span.start as usize / 64;
        let last = (span.end as usize - 1) / 64;
        (first..=last).map(move |word| {
            let low = if word == first {
                u64::MAX << (span.start % 64)
            } else {
                u64::MAX
            };
            (
                word,
                if word == last {
                    low & (u64::MAX >> (63 - (span.end - 1) % 64))
                } else {
                    low
                },
            )
        })
    }

    fn is_free(&self, spans: &[Span]) -> bool {
        self.0.is_empty()
            || spans
                .iter()
                .all(|&span| Self::masks(span).all(|(word, mask)| self.0[word] & mask == 0))
    }

    fn take(&mut self, spans: &[Span], points: usize) {
        self.0.resize(points / 64 + 1, 0);
        for (word, mask) in spans.iter().flat_map(|&span| Self::masks(span)) {
            self.0[word] |= mask;
        }
    }
}

pub fn choose(body: &Body, registers: &Registers) -> Homes {
    let live_in = LiveIn::new(body);
    let web = |(spans, data): (Spans, &crate::backend::lir::VRegData)| Web {
        spans,
        global: data.global,
        ..Web::default()
    };
    let mut chooser = Chooser {
        body,
        webs: live_in
            .spans(body)
            .into_iter()
            .zip(body.vregs.values())
            .map(web)
            .collect(),
        leaders: body.vregs.keys().collect(),
        hazards: Vec::new(),
        links: Vec::new(),
    };
    chooser.survey();
    chooser.join();
    let (by_leader, preserved) = chooser.assign(registers);
    let leaders: Vec<VReg> = body.vregs.keys().map(|vreg| chooser.leader(vreg)).collect();
    let registers: Vec<Option<Reg>> = leaders
        .iter()
        .map(|leader| by_leader[leader.index()])
        .collect();
    let live_in = live_in.lists(body, |vreg| registers[vreg.index()].is_some());
    // Block-local values get their slots from a pool.
    let sharing = body
        .vregs
        .iter()
        .zip(leaders)
        .map(|((vreg, data), leader)| if data.global { leader } else { vreg });
    Homes {
        registers,
        leaders: sharing.collect(),
        live_in,
        preserved,
    }
}

impl Chooser<'_> {
    /// Collects the weights, wishes, links and hazards.
    fn survey(&mut self) {
        let body = self.body;
        for data in body.order.iter().map(|&block| &body.blocks[block]) {
            let weight = data.weight.min(1e6) + SIZE_WEIGHT;
            for inst in data.inst_range() {
                let operands = body.operands_of(inst);
                let mut destroyed = body.insts[inst].clobbers;
                for operand in operands {
                    let web = &mut self.webs[operand.vreg.index()];
                    web.weight += weight;
                    let mut link = |input: u8, share: f32| {
                        self.links.push((
                            share * weight * MOVE_COST,
                            operand.vreg,
                            operands[usize::from(input)].vreg,
                        ));
                    };
                    match operand.constraint {
                        Constraint::Fixed(reg) => {
                            web.wishes.push((reg, weight * MOVE_COST));
                            if !destroyed.is_empty() {
                                destroyed.insert(reg);
                            }
                        }
                        Constraint::Reuse(input) => link(input.0, 1.0),
                        Constraint::ReuseEither(input) => [(0, 0.9), (1, 0.8)]
                            .into_iter()
                            .for_each(|(n, share)| link(input.0 + n, share)),
                        Constraint::Near(input) => link(input.0, 0.5),
                        Constraint::Reg | Constraint::Any => {}
                    }
                }
                if !destroyed.is_empty() {
                    self.note_hazard(destroyed, 2 * inst as u32, weight);
                }
            }
            if let Some(&next) = data.successors.first() {
                let pairs = data.args.iter().zip(&body.blocks[next].params);
                // These come first, because an edge's moves may also cost a jump.
                self.links
                    .extend(pairs.map(|(&arg, &param)| (2.0 * weight * MOVE_COST, param, arg)));
            }
        }
    }

    fn note_hazard(&mut self, registers: RegSet, point: u32, weight: f32) {
        let index = self
            .hazards
            .iter()
            .position(|hazard| hazard.registers == registers)
            .unwrap_or_else(|| {
                self.hazards.push(Hazard {
                    registers,
                    sites: Vec::new(),
                    total: 0.0,
                });
                self.hazards.len() - 1
            });
        let hazard = &mut self.hazards[index];
        hazard.sites.push((point, hazard.total));
        hazard.total += weight;
    }

    fn leader(&mut self, mut vreg: VReg) -> VReg {
        while self.leaders[vreg.index()] != vreg {
            self.leaders[vreg.index()] = self.leaders[self.leaders[vreg.index()].index()];
            vreg = self.leaders[vreg.index()];
        }
        vreg
    }

    /// Joins the values whose moves cost most first. A global value leads its web if there is one.
    fn join(&mut self) {
        let mut links = std::mem::take(&mut self.links);
        links.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (cost, x, y) in links {
            let x = self.leader(x);
            let y = self.leader(y);
            let (x, y) = if self.webs[x.index()].global {
                (x, y)
            } else {
                (y, x)
            };
            let x_ty = self.body.vregs[x].ty;
            let y_ty = self.body.vregs[y].ty;
            if x == y || x_ty.is_int() != y_ty.is_int() {
                continue;
            }
            let alike = x_ty.is_int() || x_ty.size().max(8) == y_ty.size().max(8);
            if !alike || overlap(&self.webs[x.index()].spans, &self.webs[y.index()].spans) {
                self.webs[x.index()].partners.push((y, cost));
                self.webs[y.index()].partners.push((x, cost));
                continue;
            }
            let Web {
                spans,
                weight,
                wishes,
                partners,
                ..
            } = std::mem::take(&mut self.webs[y.index()]);
            let web = &mut self.webs[x.index()];
            let (few, mut many) = match std::mem::take(&mut web.spans) {
                own if own.len() < spans.len() => (own, spans),
                own => (spans, own),
            };
            if few.len() <= 4 {
                for span in few {
                    many.insert(many.partition_point(|it| it.start < span.start), span);
                }
            } else {
                // The sort finds the two runs, and merges them in linear time.
                many.extend(few);
                many.sort_by_key(|span| span.start);
            }
            web.spans = many;
            web.weight += weight;
            web.wishes.extend(wishes);
            web.partners.extend(partners);
            self.leaders[y.index()] = x;
        }
    }

    /// Each leader's register, and the preserved registers among them.
    fn assign(&mut self, registers: &Registers) -> (Vec<Option<Reg>>, RegSet) {
        let density = |web: &Web| {
            let length: u32 = web.spans.iter().map(|span| span.end - span.start).sum();
            web.weight / (length as f32 + 16.0).sqrt()
        };
        let mut order: Vec<(f32, VReg)> = (self.body.vregs.keys().zip(&self.webs))
            .filter(|(_, web)| !web.spans.is_empty())
            .map(|(vreg, web)| (density(web), vreg))
            .collect();
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));

        let points = 2 * self.body.insts.len() + 2;
        let mut occupancy: [Occupancy; 64] = std::array::from_fn(|_| Occupancy::default());
        let mut homes = vec![None; self.webs.len()];
        let mut saved = RegSet::EMPTY;
        for (_, leader) in order {
            let web = std::mem::take(&mut self.webs[leader.index()]);
            let ty = self.body.vregs[leader].ty;
            let mut allowed = registers.volatile
                | if ty.is_vector() {
                    RegSet::EMPTY
                } else {
                    registers.preserved
                };
            allowed = (allowed & RegSet::file(ty))
                - if web.global {
                    registers.spare
                } else {
                    RegSet::EMPTY
                };
            let mut costs = [0.0; 64];
            let mut marked = RegSet::EMPTY;
            let mut danger = 0.0;
            for hazard in &self.hazards {
                let crossed = hazard.crossed(&web.spans);
                if crossed > 0.0 {
                    for reg in (hazard.registers & allowed).iter() {
                        costs[reg.index()] += 2.0 * crossed;
                    }
                    marked |= hazard.registers;
                    danger += crossed;
                }
            }
            let partners = web
                .partners
                .iter()
                .filter_map(|&(other, cost)| Some((homes[self.leader(other).index()]?, cost)));
            for (reg, cost) in web.wishes.iter().copied().chain(partners) {
                costs[Reg::index(reg)] -= cost;
                marked.insert(reg);
            }
            // Where the choice is free, the first free register of each kind stands for all of that
            // kind.
            let is_free = |reg: &Reg| occupancy[reg.index()].is_free(&web.spans);
            let unsaved = registers.preserved - saved;
            for reg in (unsaved & allowed).iter() {
                costs[reg.index()] += SAVE_COST;
            }
            let plain = [
                registers.volatile,
                saved,
                unsaved - registers.awkward,
                unsaved,
            ]
            .into_iter()
            .find_map(|set| ((allowed & set) - marked).iter().find(is_free));
            let mut best = plain.map(|reg| (costs[reg.index()], reg));
            for reg in (allowed & marked).iter() {
                if best.is_none_or(|best| costs[reg.index()] < best.0) && is_free(&reg) {
                    best = Some((costs[reg.index()], reg));
                }
            }
            let Some((_, reg)) = best.filter(|&(cost, _)| danger == 0.0 || cost < web.weight)
            else {
                continue;
            };
            occupancy[reg.index()].take(&web.spans, points);
            homes[leader.index()] = Some(reg);
            saved |= RegSet::of(&[reg]) & registers.preserved;
        }
        (homes, saved)
    }
}
