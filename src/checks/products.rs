//! The registers of a `wgmma`: read before it was waited for, or set for it with no `wgmma.fence` after.
//!
//! A product's sums are in flight from its issue until a `wgmma.wait_group` covers its group. Until then only another
//! product may read them. Compilers copy such registers round a loop, so a `mov` just passes the state on. The shared
//! memory that a product reads is left to the race checker.
//!
//! Compilers also move arithmetic down past a fence. So a fence is missing only if there has been none at all, or none
//! since the last product was waited for although something has set a register for this one.
//!
//! It misses writes to the registers of a product in flight.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::finding::{Draft, Key, Kind, Part};
use super::site::{Site, Sites};
use super::spot::Spot;
use super::watch::{Checker, Moment, Start, Wants, renew};
use crate::machine::{Asynchrony, Pc, Queue, RegisterId, first_lane};

#[derive(Default)]
struct InFlight {
    /// The product that each register waits for, and when it was issued.
    registers: FxHashMap<RegisterId, (Spot, u64)>,
    /// When each group that has not been waited for was closed.
    groups: VecDeque<u64>,
    fence: Fence,
    /// What has set each register since the last fence or product.
    set: FxHashMap<RegisterId, Spot>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Fence {
    #[default]
    Never,
    Fresh,
    /// A product has been issued since the last one.
    Used,
    /// And has been waited for.
    Spent,
}

pub struct Products {
    warps: Vec<InFlight>,
    /// For each product, its registers and those that are copied to them; and all of those together.
    inputs: FxHashMap<Pc, FxHashSet<RegisterId>>,
    all_inputs: FxHashSet<RegisterId>,
}

fn is_copy(site: &Site) -> bool {
    site.opcode() == "mov" && !site.info.reads.is_empty()
}

impl Products {
    /// `None` if the program has no products.
    pub fn new(sites: &Sites) -> Option<Self> {
        let mut copied = FxHashMap::<_, Vec<_>>::default();
        for site in sites.all.iter().filter(|site| is_copy(site)) {
            site.info.writes.iter().for_each(|&id| copied.entry(id).or_default().extend(&site.info.reads));
        }
        let inputs_of = |(pc, site): (Pc, &Site)| {
            let left = if site.parts(1).len() > 1 { site.parts(1) } else { &[] };
            let mut stack: Vec<_> = site.parts(0).iter().chain(left).filter_map(|part| part.register()).collect();
            let mut inputs: FxHashSet<_> = stack.iter().copied().collect();
            while let Some(id) = stack.pop() {
                stack.extend(copied.get(&id).into_iter().flatten().filter(|&&from| inputs.insert(from)));
            }
            (pc, inputs)
        };
        let products = (0..).zip(&sites.all).filter(|(_, site)| site.has("mma_async"));
        let inputs: FxHashMap<_, _> = products.map(inputs_of).collect();
        let all_inputs = inputs.values().flatten().copied().collect();
        (!inputs.is_empty()).then_some(Self { warps: Vec::new(), inputs, all_inputs })
    }

    fn sets_input(&self, site: &Site) -> bool {
        !is_copy(site) && site.info.writes.iter().any(|id| self.all_inputs.contains(id))
    }

    fn check_fence(&self, at: &mut Moment) {
        let (own, inputs) = (&self.warps[at.seat.warp], &self.inputs[&at.step.pc]);
        let setter = || own.set.iter().filter(|(id, _)| inputs.contains(id)).map(|(_, &spot)| spot).min();
        if own.fence == Fence::Never || own.fence == Fence::Spent && setter().is_some() {
            at.report(Key::error(Kind::Race, at.step.spot), |step| {
                let (lane, summary) =
                    (first_lane(step.active), "a `wgmma` uses registers with no `wgmma.fence` since they were set");
                let mut draft = Draft::at(step, lane, summary.into(), "starts the product");
                draft.sides.extend(setter().map(|spot| Part::new(spot, step.warp.id, lane, "sets one of them")));
                draft
            });
        }
    }
}

impl Checker for Products {
    fn wants(&self, _: Pc, site: &Site) -> Wants {
        Wants { before: site.opcode() == "wgmma" || self.sets_input(site), ..Wants::default() }
    }

    fn start(&mut self, start: &Start) {
        renew(&mut self.warps, &start.warps, |warp| *warp = InFlight::default());
    }

    fn before(&mut self, at: &mut Moment) {
        if at.step.active != 0 && self.inputs.contains_key(&at.step.pc) {
            self.check_fence(at);
        }
        let sets_input = at.site.opcode() != "wgmma" && self.sets_input(at.site);
        let (own, step, info) = (&mut self.warps[at.seat.warp], at.step, at.site.info);
        own.set.extend(info.writes.iter().filter(|_| sets_input && step.active != 0).map(|&id| (id, step.spot)));
        match info.asynchrony {
            _ if step.active == 0 => {}
            Some(Asynchrony::FenceRegisters) => {
                own.fence = Fence::Fresh;
                own.set.clear();
            }
            Some(Asynchrony::Issue(Queue::Products)) => {
                own.fence = Fence::Used;
                own.set.clear();
                own.registers.extend(info.writes.iter().map(|&id| (id, (step.spot, step.clock))))
            }
            Some(Asynchrony::Commit(Queue::Products)) => own.groups.push_back(step.clock),
            Some(Asynchrony::Wait { queue: Queue::Products, pending, .. }) => {
                own.fence = if own.fence == Fence::Used { Fence::Spent } else { own.fence };
                let ended = own.groups.len().saturating_sub(pending as usize);
                if let Some(closed) = own.groups.drain(..ended).next_back() {
                    own.registers.retain(|_, &mut (_, issued)| issued > closed);
                }
            }
            _ => {
                let read = info.reads.iter().find_map(|id| Some((*id, *own.registers.get(id)?)));
                info.writes.iter().for_each(|id| _ = own.registers.remove(id));
                match read {
                    Some((_, product)) if at.site.opcode() == "mov" => {
                        own.registers.extend(info.writes.iter().map(|&id| (id, product)))
                    }
                    Some((id, (product, _))) => at.report(Key::error(Kind::Race, product), |step| {
                        let (launch, lane) = (step.warp.launch, first_lane(step.active));
                        let name = &launch.program.register(id).name;
                        let summary = format!("`{name}` is read before the `wgmma` that computes it was waited for");
                        let issue = Part::new(product, step.warp.id, lane, "starts the product");
                        Draft::at(step, lane, summary, "reads the sum").and(issue)
                    }),
                    None => {}
                }
            }
        }
        at.follow(!own.registers.is_empty());
    }
}
