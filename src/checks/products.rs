//! The registers of a `wgmma`, used before it was waited for.
//!
//! A product's sums are in flight from its issue until a `wgmma.wait_group` covers its group. Until then only another
//! product may read them. Compilers copy such registers round a loop, so a `mov` just passes the state on. The shared
//! memory that a product reads is left to the race checker.
//!
//! It misses a missing `wgmma.fence`, and writes to the registers of a product in flight.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::finding::{Draft, Key, Kind, Part};
use super::site::Site;
use super::spot::Spot;
use super::watch::{Checker, Moment, Start, Wants, renew};
use crate::machine::{Asynchrony, Pc, Queue, RegisterId, first_lane};

#[derive(Default)]
struct InFlight {
    /// The product that each register waits for, and when it was issued.
    registers: FxHashMap<RegisterId, (Spot, u64)>,
    /// When each group that has not been waited for was closed.
    groups: VecDeque<u64>,
}

#[derive(Default)]
pub struct Products {
    warps: Vec<InFlight>,
    is_used: std::cell::Cell<bool>,
}

impl Checker for Products {
    fn wants(&self, _: Pc, site: &Site) -> Wants {
        self.is_used.set(self.is_used.get() || site.opcode() == "wgmma");
        Wants { before: site.opcode() == "wgmma", ..Wants::default() }
    }

    fn start(&mut self, start: &Start) {
        if self.is_used.get() {
            renew(&mut self.warps, &start.warps, |warp| *warp = InFlight::default());
        }
    }

    fn before(&mut self, at: &mut Moment) {
        let (own, step, info) = (&mut self.warps[at.seat.warp], at.step, at.site.info);
        match info.asynchrony {
            _ if step.active == 0 => {}
            Some(Asynchrony::Issue(Queue::Products)) => {
                own.registers.extend(info.writes.iter().map(|&id| (id, (step.spot, step.clock))))
            }
            Some(Asynchrony::Commit(Queue::Products)) => own.groups.push_back(step.clock),
            Some(Asynchrony::Wait { queue: Queue::Products, pending, .. }) => {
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
