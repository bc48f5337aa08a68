//! The one observer, which hands each checker what it asks for.
//!
//! A running cluster has a seat, which is used again when it ends, so that checkers keep their state in small arrays.

use std::ops::{ControlFlow, Deref};

use rustc_hash::FxHashMap;

use super::finding::{Draft, Findings, Key, Part};
use super::site::{Role, Site, Sites};
use super::spot::{Spot, Spots};
use super::stretches::{Reads, Stretches};
use super::touch::{Area, Regions, Touch};
use crate::machine::memory::Access;
use crate::machine::{Event, Lanes, Launch, Marks, Mask, Observer, Pc, Registers, Step, WarpId, first_lane, lanes_of};

/// Where the state of a warp, its block and its cluster is kept.
#[derive(Clone, Copy, Default)]
pub struct Seat {
    pub cluster: usize,
    pub block: usize,
    pub warp: usize,
    /// The block's rank in its cluster.
    pub rank: u32,
}

impl Seat {
    /// The seat of the block with this rank in the same cluster.
    pub fn block_of_rank(&self, rank: u32) -> usize {
        self.block - self.rank as usize + rank as usize
    }
}

/// A cluster that starts, by the seats that it takes.
pub struct Start {
    pub clock: u64,
    pub cluster: usize,
    pub blocks: std::ops::Range<usize>,
    pub warps: std::ops::Range<usize>,
}

/// Gives each of these seats a fresh state.
pub fn renew<T: Default>(states: &mut Vec<T>, seats: &std::ops::Range<usize>, mut reset: impl FnMut(&mut T)) {
    states.resize_with(states.len().max(seats.end), T::default);
    states[seats.clone()].iter_mut().for_each(&mut reset);
}

/// What is known of every warp.
#[derive(Clone, Default)]
pub struct Presence {
    /// The lanes that have not exited.
    pub live: Mask,
    /// For each lane, its last store to global or shared memory or its last [`Sites::late_branches`]; 0 for none.
    landmarks: Lanes<Spot>,
    /// For each depth and lane, the call that it made there.
    calls: Vec<Lanes<Spot>>,
    /// The checkers that want to hear of every instruction.
    followers: Checkers,
}

/// A step, with the calls that led to it.
#[derive(Clone, Copy)]
pub struct Here<'a> {
    step: &'a Step<'a>,
    pub spot: Spot,
}

impl<'a> Deref for Here<'a> {
    type Target = Step<'a>;

    fn deref(&self) -> &Step<'a> {
        self.step
    }
}

/// A step, and all that a checker may look at or report to.
pub struct Moment<'a> {
    pub step: Here<'a>,
    pub site: &'a Site<'a>,
    pub sites: &'a Sites<'a>,
    pub seat: &'a Seat,
    pub warps: &'a mut [Presence],
    pub findings: &'a mut Findings,
    followed: &'a mut usize,
    checker: Checkers,
}

impl<'a> Moment<'a> {
    pub fn launch(&self) -> &'a Launch {
        self.step.warp.launch
    }

    pub fn registers(&self) -> &'a Registers {
        self.step.warp.registers
    }

    /// Says whether the checker wants to hear of every instruction of this warp from now on.
    pub fn follow(&mut self, wanted: bool) {
        let followers = &mut self.warps[self.seat.warp].followers;
        *self.followed -= usize::from(*followers != 0);
        *followers = if wanted { *followers | self.checker } else { *followers & !self.checker };
        *self.followed += usize::from(*followers != 0);
    }

    pub fn spots(&self) -> &Spots {
        &self.findings.spots
    }

    /// One of these exited lanes of a warp that went round `spot`, and what it did last. `follows` says whether such an
    /// instruction shows that, given the one at which its calls part from those of `spot`.
    pub fn bypasser(
        &self,
        warp: usize,
        spot: Spot,
        lanes: Mask,
        follows: impl Fn(Pc, Pc) -> bool,
    ) -> Option<(usize, Spot)> {
        let is_past = |landmark| self.spots().fork(spot, landmark).is_some_and(|(a, b)| follows(a, b));
        let mut landmarks = lanes_of(lanes).map(|lane| (lane, self.warps[warp].landmarks[lane]));
        landmarks.find(|&(_, landmark)| landmark != Spot::default() && is_past(landmark))
    }

    pub fn report(&mut self, key: Key, draft: impl FnOnce(Here) -> Draft) {
        self.findings.add(self.launch(), key, self.step.position(), || draft(self.step));
    }
}

impl Draft {
    /// A finding at this step, to which other sides may be added.
    pub fn at(step: Here, lane: usize, summary: String, action: impl Into<String>) -> Self {
        let sides = vec![Part::new(step.spot, step.warp.id, lane, action)];
        Self { summary, position: step.position(), lane, sides }
    }

    pub fn and(mut self, side: Part) -> Self {
        self.sides.push(side);
        self
    }
}

/// The calls that a checker wants for an instruction.
#[derive(Clone, Copy, Default)]
pub struct Wants {
    pub before: bool,
    pub touches: bool,
    pub after: bool,
}

pub trait Checker {
    fn wants(&self, pc: Pc, site: &Site) -> Wants;

    fn start(&mut self, _start: &Start) {}

    /// It may be called again for a step that faults and is let through.
    fn before(&mut self, _at: &mut Moment) {}

    /// Whether it needs to hear no more of these loads than this. If any checker says no, all get their touches.
    fn spares(&mut self, _at: &Moment, _reads: &Reads) -> bool {
        false
    }

    fn touch(&mut self, _at: &mut Moment, _touch: &Touch) {}

    fn after(&mut self, _at: &mut Moment) {}

    fn wants_events(&self) -> bool {
        false
    }

    fn event(&mut self, _at: &mut Moment, _event: Event) {}

    /// The launch has ended, or cannot go on.
    fn finish(&mut self, _launch: &Launch, _findings: &mut Findings) {}
}

/// A set of checkers.
type Checkers = u16;

/// In a set of checkers, these stand for the watch's own interest in a call and in a late branch.
const CALL: Checkers = 1 << 15;
const BRANCH: Checkers = 1 << 14;

pub struct Watch<'w> {
    checkers: Vec<Box<dyn Checker + 'w>>,
    launch: &'w Launch,
    sites: &'w Sites<'w>,
    regions: &'w Regions,
    pub findings: &'w mut Findings,
    stretches: Stretches,
    /// Whether the loads of the stretch that was last begun go unobserved.
    is_spared: bool,
    /// The instructions of interest, when they do not and when they do.
    marks: [Marks; 2],
    listeners: Checkers,
    /// For each instruction, the sets of checkers to call before it, with its touches, and after it.
    calls: Vec<[Checkers; 3]>,
    /// The seat of each running cluster, and its warps that have not exited.
    clusters: FxHashMap<u64, (usize, usize)>,
    free: Vec<usize>,
    /// The warp that ran last, and its seat.
    seated: Option<WarpId>,
    seat: Seat,
    warps: Vec<Presence>,
    /// How many warps have followers.
    followed: usize,
}

impl<'w> Watch<'w> {
    pub fn new(
        launch: &'w Launch,
        sites: &'w Sites<'w>,
        regions: &'w Regions,
        checkers: Vec<Box<dyn Checker + 'w>>,
        findings: &'w mut Findings,
    ) -> Self {
        let calls_of = |(pc, site)| {
            checkers.iter().enumerate().fold([0; 3], |calls, (index, checker)| {
                let Wants { before, touches, after } = checker.wants(pc, site);
                std::array::from_fn(|call| calls[call] | Checkers::from([before, touches, after][call]) << index)
            })
        };
        let mut calls: Vec<[Checkers; 3]> = (0..).zip(&sites.all).map(calls_of).collect();
        calls
            .iter_mut()
            .zip(&sites.all)
            .filter(|(_, site)| site.opcode() == "call")
            .for_each(|(calls, _)| calls[0] |= CALL);
        sites.late_branches().for_each(|pc| calls[pc as usize][0] |= BRANCH);
        let stretches = Stretches::new(sites, launch.cluster.volume() > 1);
        let is_needed = |pc: usize| !stretches.members[pc] || calls[pc][0] | calls[pc][2] != 0;
        let is_marked = |pc: usize, is_spared: bool| {
            !stretches.groups[pc].is_empty() || calls[pc] != [0; 3] && (!is_spared || is_needed(pc))
        };
        let marks = [false, true].map(|is_spared| Marks::new(sites.program, |pc| is_marked(pc as usize, is_spared)));
        let listeners = (0..).zip(&checkers).map(|(index, checker)| Checkers::from(checker.wants_events()) << index);
        let (clusters, free, seated, seat, warps, followed) = Default::default();
        Self {
            listeners: listeners.sum(),
            checkers,
            launch,
            sites,
            regions,
            findings,
            stretches,
            is_spared: false,
            marks,
            calls,
            clusters,
            free,
            seated,
            seat,
            warps,
            followed,
        }
    }

    pub fn finish(mut self) {
        self.checkers.iter_mut().for_each(|checker| checker.finish(self.launch, self.findings));
    }

    #[inline]
    fn find_seat(&self, id: WarpId) -> Option<Seat> {
        match self.seated {
            Some(last) if last.block == id.block => {
                Some(Seat { warp: self.seat.warp - last.warp as usize + id.warp as usize, ..self.seat })
            }
            _ => {
                let (number, rank) = self.launch.cluster_of(id.block);
                let cluster = self.clusters.get(&number)?.0;
                let block = cluster * self.launch.cluster.volume() as usize + rank as usize;
                let warp = block * self.launch.warps_per_block() as usize + id.warp as usize;
                Some(Seat { cluster, block, warp, rank })
            }
        }
    }

    /// Makes `self.seat` that of the step's warp.
    #[inline(never)]
    fn take_seat(&mut self, step: &Step) {
        self.seat = self.find_seat(step.warp.id).unwrap_or_else(|| self.start(step));
        self.seated = Some(step.warp.id);
    }

    #[inline(never)]
    fn start(&mut self, step: &Step) -> Seat {
        let (number, cluster) = (self.launch.cluster_of(step.warp.id.block).0, self.free.pop());
        let cluster = cluster.unwrap_or(self.clusters.len());
        let (size, each) = (self.launch.cluster.volume() as usize, self.launch.warps_per_block() as usize);
        let blocks = cluster * size..(cluster + 1) * size;
        let start = Start { clock: step.clock, cluster, warps: blocks.start * each..blocks.end * each, blocks };
        let mut lanes = (0..each as u32).cycle().map(|warp| self.launch.threads_of(warp));
        renew(&mut self.warps, &start.warps, |warp| {
            *warp = Presence { live: lanes.next().unwrap_or(0), ..Presence::default() }
        });
        self.clusters.insert(number, (cluster, start.warps.len()));
        self.checkers.iter_mut().for_each(|checker| checker.start(&start));
        self.find_seat(step.warp.id).expect("its cluster was just seated")
    }

    #[inline(always)]
    fn locate<'s>(&mut self, step: &'s Step<'s>) -> Here<'s> {
        if self.seated != Some(step.warp.id) {
            self.take_seat(step);
        }
        let spot =
            match step.depth.checked_sub(1).and_then(|depth| self.warps[self.seat.warp].calls.get(depth as usize)) {
                Some(calls) => self.findings.spots.under(calls[first_lane(step.lanes)], step.pc),
                None => Spot(step.pc),
            };
        Here { step, spot }
    }

    #[inline(always)]
    fn call(&mut self, step: Here, set: Checkers, mut call: impl FnMut(&mut dyn Checker, &mut Moment)) {
        let Self { sites, seat, warps, findings, followed, .. } = self;
        let mut at = Moment { step, site: sites.at(step.pc), sites, seat, warps, findings, followed, checker: 0 };
        for index in lanes_of(set.into()) {
            at.checker = 1 << index;
            call(&mut *self.checkers[index], &mut at);
        }
    }

    /// Whether all checkers spare the loads of the stretch that the step begins.
    #[inline(never)]
    fn spares(&mut self, step: Here) -> bool {
        let Self { sites, seat, warps, findings, followed, .. } = self;
        let at = Moment { step, site: sites.at(step.pc), sites, seat, warps, findings, followed, checker: 0 };
        let mut room = [0; _];
        self.stretches.groups[step.pc as usize].iter().all(|group| {
            group.reads(&step, self.regions, &mut room).is_some_and(|reads| {
                let set = self.calls[reads.loads[0].pc as usize][1];
                lanes_of(set.into()).all(|index| self.checkers[index].spares(&at, &reads))
            })
        })
    }

    /// The checkers that want an instruction's touches.
    #[inline(always)]
    fn touched_by(&self, pc: Pc) -> Checkers {
        if self.is_spared && self.stretches.members[pc as usize] { 0 } else { self.calls[pc as usize][1] }
    }
}

impl Observer for Watch<'_> {
    #[inline]
    fn next_of_interest(&self, warp: WarpId, pc: Pc) -> Pc {
        let is_followed = || self.find_seat(warp).is_some_and(|seat| self.warps[seat.warp].followers != 0);
        if self.followed != 0 && is_followed() { pc } else { self.marks[usize::from(self.is_spared)].next(pc) }
    }

    #[inline]
    fn wants_accesses(&self, pc: Pc) -> bool {
        self.touched_by(pc) != 0
    }

    #[inline]
    fn before(&mut self, step: &Step) -> ControlFlow<()> {
        let set = self.calls[step.pc as usize][0] & if step.active == 0 { BRANCH } else { Checkers::MAX };
        if set != 0 || self.followed != 0 {
            let step = self.locate(step);
            if set & CALL != 0 {
                let calls = &mut self.warps[self.seat.warp].calls;
                calls.resize(calls.len().max(step.depth as usize + 1), Default::default());
                mark(&mut calls[step.depth as usize], step.spot, step.active);
            }
            if set & BRANCH != 0 {
                mark(&mut self.warps[self.seat.warp].landmarks, step.spot, step.lanes);
            }
            self.call(step, set & !(CALL | BRANCH) | self.warps[self.seat.warp].followers, |checker, at| {
                checker.before(at)
            });
        }
        if step.active != 0 && !self.stretches.groups[step.pc as usize].is_empty() {
            let step = self.locate(step);
            self.is_spared = self.spares(step);
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn after(&mut self, step: &Step, accesses: &[Access]) -> ControlFlow<()> {
        let (touches, after) = (self.touched_by(step.pc), self.calls[step.pc as usize][2]);
        if step.active == 0 || touches | after == 0 && self.followed == 0 {
            return ControlFlow::Continue(());
        }
        if touches | after == 0 && self.find_seat(step.warp.id).is_none() {
            // It is the exit of a cluster's last warp.
            return ControlFlow::Continue(());
        }
        let step = self.locate(step);
        let is_store = matches!(self.sites.at(step.pc).role, Role::Store | Role::Atomic);
        for (index, access) in accesses.iter().enumerate().filter(|_| touches != 0) {
            self.regions.split(self.launch, step.stack_top, index, access, |touch| {
                if is_store && touch.area != Area::Local {
                    mark(&mut self.warps[self.seat.warp].landmarks, step.spot, step.active);
                }
                self.call(step, touches, |checker, at| checker.touch(at, touch));
            });
        }
        let after = after | self.warps[self.seat.warp].followers;
        if after != 0 {
            self.call(step, after, |checker, at| checker.after(at));
        }
        ControlFlow::Continue(())
    }

    fn event(&mut self, step: &Step, event: Event) {
        let is_seated = self.find_seat(step.warp.id).is_some();
        if !is_seated && matches!(event, Event::Open { .. }) {
            // The exit of a cluster's last warp opens barriers that nobody waits at.
            return;
        }
        let step = self.locate(step);
        if let Event::Exit { live } = event {
            self.warps[self.seat.warp].live = live;
        }
        self.call(step, self.listeners, |checker, at| checker.event(at, event));
        if event == (Event::Exit { live: 0 }) {
            self.followed -= usize::from(std::mem::take(&mut self.warps[self.seat.warp].followers) != 0);
            let number = self.launch.cluster_of(step.warp.id.block).0;
            if self.clusters.get_mut(&number).is_some_and(|(_, left)| std::mem::replace(left, *left - 1) == 1) {
                self.clusters.remove(&number);
                self.free.push(self.seat.cluster);
                self.seated = None;
            }
        }
    }
}

#[inline]
fn mark(spots: &mut Lanes<Spot>, spot: Spot, lanes: Mask) {
    match lanes {
        Mask::MAX => spots.fill(spot),
        _ => lanes_of(lanes).for_each(|lane| spots[lane] = spot),
    }
}
