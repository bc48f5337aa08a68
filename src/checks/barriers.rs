//! Barriers that only part of a block reaches.
//!
//! Each arrival is compared with the first of its phase. `bar` and `barrier.aligned` promise that a warp's lanes come to
//! one instruction, and without a thread count they are `__syncthreads`, which promises the same of the whole block.
//! A barrier does not wait for threads that have exited. So those are an error only if they stored something or branched
//! at a place that the barrier leads to: they went round it, or left its loop early. Otherwise they cannot be told from
//! an early `return`, and get a note.
//!
//! It misses threads that reach one barrier in different rounds of a loop.

use smallvec::SmallVec;

use super::finding::{Draft, Key, Kind, Part};
use super::site::{Role, Site};
use super::spot::Spot;
use super::watch::{Checker, Moment, Start, Wants, renew};
use crate::machine::{Event, LANES, Pc, Position, WarpId, first_lane};

#[derive(Clone, Copy)]
struct Visit {
    spot: Spot,
    position: Position,
    lane: usize,
}

#[derive(Clone, Copy)]
struct Phase {
    first: Visit,
    threads: Option<u32>,
    /// The set of warps that have arrived.
    warps: u32,
}

#[derive(Default)]
pub struct Barriers {
    /// For each warp, its paths that have come to a barrier while others have not.
    gathering: Vec<SmallVec<[Visit; 2]>>,
    phases: Vec<[Option<Phase>; 16]>,
}

impl Visit {
    fn report(self, at: &mut Moment, is_note: bool, summary: impl FnOnce() -> String, other: impl FnOnce() -> Part) {
        let Self { spot, position, lane } = self;
        at.report(Key { is_note, ..Key::error(Kind::Barrier, spot) }, |_| {
            let own = Part::new(spot, position.warp, lane, "arrives here");
            Draft { summary: summary(), position, lane, sides: vec![own, other()] }
        });
    }

    fn report_with(self, at: &mut Moment, other: Self, summary: impl FnOnce() -> String) {
        self.report(at, false, summary, || Part::new(other.spot, other.position.warp, other.lane, "arrives here"));
    }

    /// Whether both promise to be at one instruction, and are not even copies of one.
    fn strays_from(self, at: &Moment, other: Self) -> bool {
        let site = |visit: Self| at.sites.at(at.spots().pc(visit.spot));
        let is_aligned = |visit| site(visit).opcode() == "bar" || site(visit).has("aligned");
        let places = |visit: Self| at.spots().stack(visit.spot).into_iter().flat_map(|pc| at.sites.program.places(pc));
        let is_copy = || places(self).next().is_some() && places(self).eq(places(other));
        self.spot != other.spot && is_aligned(self) && is_aligned(other) && !is_copy()
    }
}

impl Barriers {
    fn arrive(&mut self, at: &mut Moment, barrier: usize, threads: Option<u32>) {
        let visits = std::mem::take(&mut self.gathering[at.seat.warp]);
        let Some(&own) = visits.first() else { return };
        if let Some(&other) = visits.iter().find(|other| other.strays_from(at, own)) {
            own.report_with(at, other, || "the lanes of one warp arrive at different barrier instructions".into());
        }
        let phase = self.phases[at.seat.block][barrier].get_or_insert(Phase { first: own, threads, warps: 0 });
        if phase.warps & 1 << own.position.warp.warp != 0 {
            own.report_with(at, phase.first, || {
                format!("a warp arrives at barrier {barrier} again before it has opened")
            });
        }
        phase.warps |= 1 << own.position.warp.warp;
        let whole = at.launch().warps_per_block() * LANES as u32;
        let [expected, own_count] = [phase.threads, threads].map(|threads| threads.unwrap_or(whole));
        if expected != own_count {
            let summary = || format!("threads expect {expected} and {own_count} arrivals at barrier {barrier}");
            phase.first.report_with(at, own, summary);
        } else if threads.is_none() && own.strays_from(at, phase.first) {
            let summary = || "only part of the block reaches this barrier, and meets the rest at another".into();
            phase.first.report_with(at, own, summary);
        }
    }

    fn open(&mut self, at: &mut Moment, barrier: usize) {
        let Some(Phase { first, threads, warps }) = self.phases[at.seat.block][barrier].take() else { return };
        let (launch, here) = (at.launch(), at.step.warp.id);
        if let Some(expected) = threads.filter(|&threads| threads > launch.warps_per_block() * LANES as u32) {
            let summary = format!("barrier {barrier} expects {expected} threads, more than the block has");
            let side = Part::new(first.spot, first.position.warp, first.lane, "arrives here");
            let draft = Draft { summary, position: first.position, lane: first.lane, sides: vec![side] };
            return at.report(Key::error(Kind::Barrier, first.spot), |_| draft);
        }
        if threads.is_some_and(|threads| threads <= warps.count_ones() * LANES as u32) {
            return;
        }
        for warp in 0..launch.warps_per_block() {
            let (id, seat) = (WarpId { warp, ..here }, at.seat.warp - here.warp as usize + warp as usize);
            let absent = launch.threads_of(warp) & !at.warps[seat].live;
            if let Some((lane, store)) = at.bypasser(seat, first.spot, absent, |a, b| at.sites.reaches(a, b)) {
                let other = || Part::new(store, id, lane, "was last here, and exits without it");
                return first.report(at, false, || "only part of the block reaches this barrier".into(), other);
            }
            if absent != 0 {
                let other = || Part::new(first.spot, id, first_lane(absent), "has exited");
                first.report(at, true, || "some threads exit without reaching this barrier".into(), other);
            }
        }
    }
}

impl Checker for Barriers {
    fn wants(&self, _: Pc, site: &Site) -> Wants {
        Wants { before: site.role == Role::BlockBarrier, ..Wants::default() }
    }

    fn start(&mut self, start: &Start) {
        renew(&mut self.gathering, &start.warps, SmallVec::clear);
        renew(&mut self.phases, &start.blocks, |phases| phases.fill(None));
    }

    fn before(&mut self, at: &mut Moment) {
        let visit = Visit { spot: at.step.spot, position: at.step.position(), lane: first_lane(at.step.active) };
        self.gathering[at.seat.warp].push(visit);
    }

    fn wants_events(&self) -> bool {
        true
    }

    fn event(&mut self, at: &mut Moment, event: Event) {
        match event {
            Event::Arrive { barrier, threads, .. } => self.arrive(at, barrier, threads),
            Event::Open { barrier } => self.open(at, barrier),
            Event::Exit { .. } => {}
        }
    }
}
