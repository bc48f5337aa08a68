//! Shared memory that threads store to, and that a `wgmma` or a bulk copy then reads with no `fence.proxy.async` between.
//!
//! Any such fence in the cluster that comes between the two in this schedule counts, whoever executes it. Compilers and
//! libraries leave the fence out after `cp.async`, and after initialising an mbarrier, so those need none here.

use super::finding::{Draft, Key, Kind, Part};
use super::site::{Role, Site, Sites};
use super::spot::Spot;
use super::touch::{Area, Touch, describe};
use super::transit::{CHUNK, is_bulk_copy};
use super::watch::{Checker, Moment, Start, Wants, renew};
use crate::machine::memory::AccessKind;
use crate::machine::{Pc, WarpId, lanes_of};

#[derive(Clone, Copy)]
struct Store {
    clock: u64,
    spot: Spot,
    warp: WarpId,
    lane: usize,
}

#[derive(Default)]
pub struct Proxies {
    /// For each block, the last store to each chunk.
    stores: Vec<Vec<Option<Store>>>,
    /// For each cluster, the clocks of its last fence and its last store.
    clusters: Vec<(u64, u64)>,
}

fn reads_shared_asynchronously(site: &Site) -> bool {
    let source = site.syntax.modifiers.iter().rfind(|name| **name == "global" || name.starts_with("shared"));
    site.has("mma_async") || is_bulk_copy(site) && source.is_some_and(|space| *space != "global")
}

impl Proxies {
    pub fn new(sites: &Sites) -> Option<Self> {
        sites.all.iter().any(reads_shared_asynchronously).then(Self::default)
    }
}

impl Checker for Proxies {
    fn wants(&self, _: Pc, site: &Site) -> Wants {
        let is_fence = site.opcode() == "fence" && site.has("proxy") && site.has("async") && !site.has("global");
        Wants { before: false, touches: site.info.stores || reads_shared_asynchronously(site), after: is_fence }
    }

    fn start(&mut self, start: &Start) {
        renew(&mut self.stores, &start.blocks, Vec::clear);
        renew(&mut self.clusters, &(start.cluster..start.cluster + 1), |clocks| *clocks = (0, 0));
    }

    fn touch(&mut self, at: &mut Moment, touch: &Touch) {
        let Area::Shared(rank) = touch.area else { return };
        let (stores, step) = (&mut self.stores[at.seat.block_of_rank(rank)], at.step);
        let (fenced, stored) = &mut self.clusters[at.seat.cluster];
        let chunks = |lane| touch.offset(lane) / CHUNK..(touch.offset(lane) + touch.size).div_ceil(CHUNK);
        if touch.kind != AccessKind::Read {
            let is_ordinary = at.site.role != Role::Asynchronous;
            stores.resize(stores.len().max(touch.end.div_ceil(CHUNK)), None);
            for lane in lanes_of(touch.lanes) {
                let store = Store { clock: step.clock, spot: step.spot, warp: step.warp.id, lane };
                stores[chunks(lane)].fill(is_ordinary.then_some(store));
            }
            *stored = if is_ordinary { step.clock } else { *stored };
            return;
        }
        if *stored <= *fenced || !reads_shared_asynchronously(at.site) {
            return;
        }
        let unfenced = |lane, chunk: usize| Some((lane, chunk, (*stores.get(chunk)?).filter(|s| s.clock > *fenced)?));
        let first = lanes_of(touch.lanes).find_map(|lane| chunks(lane).find_map(|chunk| unfenced(lane, chunk)));
        if let Some((lane, chunk, store)) = first {
            let reader = if at.site.opcode() == "wgmma" { "a `wgmma`" } else { "a bulk copy" };
            at.report(Key::error(Kind::Race, step.spot), |step| {
                let place = describe(&step.warp, touch.base + (chunk * CHUNK) as u64);
                let summary = format!("{reader} reads {place} with no `fence.proxy.async` since it was written");
                let writer = Part::new(store.spot, store.warp, store.lane, "writes");
                Draft::at(step, lane, summary, "starts an asynchronous read").and(writer)
            });
        }
    }

    fn after(&mut self, at: &mut Moment) {
        self.clusters[at.seat.cluster].0 = at.step.clock;
    }
}
