//! Reads of global, shared and local memory that nothing has written.
//!
//! A bit for each byte says whether it has been written: for global memory by the host or by any launch so far, for
//! shared memory since its block started, and for local memory since its function was called. Reading such a byte is no
//! fault in itself. The value is followed by a [`Tracker`], and the read is reported once the value decides a branch or
//! an address, or is printed or written to global memory.
//!
//! A copy to global memory of less than a whole word, or of something that is partly good, is taken for padding: those
//! bytes just stay uninitialised there. A bulk copy counts as one copy for each 16 bytes.
//!
//! It misses memory from `alloca`, and unset registers.

use std::rc::Rc;

use super::defined::{Bytes, Defined};
use super::finding::{Draft, Findings, Key, Kind};
use super::propagate::low_bits;
use super::site::{Role, Site, Sites};
use super::stretches::Reads;
use super::taint::{Origin, Taint, Tracker, Use};
use super::touch::{Area, Regions, Touch, describe};
use super::transit::{CHUNK, Transit, is_bulk_copy};
use super::watch::{Checker, Here, Moment, Start, Wants, renew};
use crate::machine::memory::AccessKind;
use crate::machine::{Asynchrony, BarrierUse, Launch, Mask, Pc, Queue, first_lane, lanes_of};
use crate::ptx::Space;

/// Longer stretches than this are looked at lane by lane.
const NEARBY: usize = 2048;

/// A copy of a few uninitialised bytes to global memory, which is padding unless their whole word ends up so.
struct SmallCopy {
    region: usize,
    word: usize,
    key: Key,
    draft: Draft,
}

pub struct Uninitialised<'u> {
    launch: &'u Launch,
    regions: &'u Regions,
    defined: &'u mut Defined,
    /// For the time of the launch, by the index of the region.
    global: Vec<Bytes>,
    shared: Vec<Bytes>,
    /// For each warp and each byte of local memory, the lanes in which it is undefined.
    local: Vec<Vec<Mask>>,
    /// The first instruction of each function that has local variables.
    entries: Vec<Pc>,
    tracker: Tracker,
    /// What the lanes of a `cp.async` have read.
    copied: Vec<(usize, Taint)>,
    transit: Transit,
    small_copies: Vec<SmallCopy>,
}

impl<'u> Uninitialised<'u> {
    const MOST_SMALL_COPIES: usize = 1024;

    pub fn new(launch: &'u Launch, sites: &Sites, regions: &'u Regions, defined: &'u mut Defined) -> Self {
        let global = regions.0.iter().map(|region| defined.0.remove(&region.id).unwrap_or_default()).collect();
        let (program, (shared, local, copied, transit, small_copies)) = (sites.program, Default::default());
        let is_loop_head =
            |pc: Pc| (pc..program.function_at(pc).code.end).any(|from| program.successors(from).contains(&pc));
        let has_locals = program.variables.iter().any(|variable| variable.space == Space::Local);
        let starts = program.functions.iter().filter(|function| has_locals && function.frame_size > 0);
        let entries = starts.map(|function| function.code.start).filter(|&pc| !is_loop_head(pc)).collect();
        let tracker = Tracker::new(sites);
        Self { launch, regions, defined, global, shared, local, entries, tracker, copied, transit, small_copies }
    }

    /// A new frame's variables are undefined, and its parameters are not.
    fn enter_function(&mut self, at: &Moment) {
        let (program, step, local) = (at.sites.program, at.step, &mut self.local[at.seat.warp]);
        let (function, top) = (program.function_at(step.pc), step.stack_top as usize);
        let base = top - function.frame_size as usize;
        local.resize(local.len().max(top), 0);
        local[base..].iter_mut().for_each(|lanes| *lanes &= !step.lanes);
        let variables = program.variables.iter().filter(|variable| variable.space == Space::Local);
        for variable in variables.filter(|variable| function.code.contains(&variable.scope.start)) {
            let bytes = local[base + variable.offset.unwrap_or(0) as usize..].iter_mut().take(variable.size as usize);
            bytes.for_each(|lanes| *lanes |= step.lanes);
        }
    }

    #[inline]
    fn bytes(&mut self, at: &Moment, area: Area) -> Option<&mut Bytes> {
        match area {
            Area::Global(region) => Some(&mut self.global[region]),
            Area::Shared(rank) => Some(&mut self.shared[at.seat.block_of_rank(rank)]),
            Area::Local => None,
        }
    }

    /// The lanes that touch an undefined byte.
    #[inline]
    fn undefined_lanes(&mut self, at: &Moment, touch: &Touch) -> Mask {
        let among_lanes = |is_undefined: &dyn Fn(usize, usize) -> bool| {
            lanes_of(touch.lanes)
                .filter(|&lane| is_undefined(lane, touch.offset(lane)))
                .fold(0, |all, lane| all | 1 << lane)
        };
        match self.bytes(at, touch.area) {
            Some(bytes) if bytes.is_complete() => 0,
            Some(bytes) if touch.end - touch.start <= NEARBY && bytes.are_defined(touch.start, touch.end) => 0,
            Some(bytes) => among_lanes(&|_, offset| !bytes.are_defined(offset, offset + touch.size)),
            None => {
                let local = &self.local[at.seat.warp];
                let of = |offset| local.iter().skip(offset).take(touch.size).fold(0, |all, lanes| all | lanes);
                if touch.end - touch.start == touch.size {
                    of(touch.start) & touch.lanes
                } else {
                    among_lanes(&|lane, offset| of(offset) & 1 << lane != 0)
                }
            }
        }
    }

    #[inline]
    fn define(&mut self, at: &Moment, touch: &Touch) {
        match self.bytes(at, touch.area) {
            Some(bytes) if bytes.is_complete() => {}
            Some(bytes) if touch.is_dense() => bytes.define(touch.start, touch.end),
            Some(bytes) => {
                lanes_of(touch.lanes).for_each(|lane| bytes.define(touch.offset(lane), touch.offset(lane) + touch.size))
            }
            None => {
                let local = &mut self.local[at.seat.warp];
                let mut define =
                    |offset, lanes: Mask| local.iter_mut().skip(offset).take(touch.size).for_each(|own| *own &= !lanes);
                if touch.end - touch.start == touch.size {
                    define(touch.start, touch.lanes);
                } else {
                    lanes_of(touch.lanes).for_each(|lane| define(touch.offset(lane), 1 << lane));
                }
            }
        }
    }

    /// The marks on what each of these lanes reads.
    fn read(&mut self, at: &Moment, touch: &Touch, lanes: Mask) -> Vec<(usize, Taint)> {
        let origin = Rc::new(Origin { spot: at.step.spot, position: at.step.position(), details: *touch.addresses });
        let mut is_undefined = |lane: usize, byte: usize| match self.bytes(at, touch.area) {
            Some(bytes) => !bytes.are_defined(byte, byte + 1),
            None => self.local[at.seat.warp].get(byte).is_some_and(|lanes| lanes & 1 << lane != 0),
        };
        let taint = |lane: usize| {
            let bytes = (0..touch.size.min(16)).filter(|byte| is_undefined(lane, touch.offset(lane) + byte));
            let bits = bytes.fold(0, |bits, byte| bits | 0xff << (8 * byte));
            (bits != 0).then(|| (lane, Taint::new(&origin, lane, bits)))
        };
        lanes_of(lanes).filter_map(taint).collect()
    }

    /// The rest of [`Checker::touch`], given the lanes that read undefined bytes.
    #[inline(never)]
    fn follow_bytes(&mut self, at: &mut Moment, touch: &Touch, undefined: Mask) {
        let mut written = self.tracker.touch(at, touch, report);
        if undefined != 0 {
            let (site, read) = (at.site, self.read(at, touch, undefined));
            match site.info.asynchrony {
                Some(Asynchrony::Issue(Queue::Copies)) => self.copied.extend(read),
                Some(Asynchrony::Barrier(BarrierUse::Initialise)) => {}
                Some(Asynchrony::Barrier(_)) => at.report(Key::error(Kind::Uninitialised, at.step.spot), |step| {
                    let lane = first_lane(undefined);
                    let place = describe(&step.warp, touch.addresses[lane]);
                    Draft::at(step, lane, format!("the mbarrier at {place} was never initialised"), "uses it")
                }),
                _ => {
                    self.tracker.load(at, touch, &read);
                    for (lane, taint) in read {
                        // `and` is how some code clears the bits that it will use.
                        if site.role == Role::Atomic && !site.has("exch") && !site.has("and") {
                            // An operation on part of a word leaves the rest as it was.
                            let is_computed = taint.bits == low_bits(8 * touch.size as u32);
                            let result = if is_computed { taint.computed(taint.bits) } else { Some(taint) };
                            self.tracker.spill(at, touch, lane, result.as_ref());
                            written.extend(result.map(|taint| (lane, taint)));
                        }
                    }
                }
            }
        }
        if touch.kind == AccessKind::Read {
            return;
        }
        self.define(at, touch);
        for (lane, taint) in self.copied.drain(..).filter(|(lane, _)| touch.lanes & 1 << lane != 0) {
            self.tracker.spill(at, touch, lane, Some(&taint));
        }
        if let Area::Global(region) = touch.area {
            written.iter().for_each(|(lane, taint)| self.write_to_global(at, touch, region, *lane, taint));
        }
    }

    /// The same for an access of a bulk copy, which one lane makes.
    #[inline(never)]
    fn follow_copy(&mut self, at: &mut Moment, touch: &Touch, undefined: Mask) {
        let (lane, is_suspect) = (first_lane(touch.lanes), undefined != 0 || !self.tracker.is_idle(at));
        let bytes = |chunk: usize| chunk * CHUNK..(chunk + 1) * CHUNK;
        let is_read = is_suspect && touch.kind != AccessKind::Write;
        let mut marks_on = |part: &Touch| {
            let own = self.read(at, part, undefined).pop().map(|(_, taint)| taint);
            Taint::join(own, self.tracker.spilled(at, part, lane))
        };
        let chunks = 0..if is_read { touch.size.div_ceil(CHUNK) } else { 0 };
        let mut marks: Vec<_> =
            chunks.filter_map(|chunk| Some((chunk, touch.with_part(lane, bytes(chunk), &mut marks_on)?))).collect();
        if touch.kind == AccessKind::Read {
            return self.transit.read(at, touch, marks);
        }
        // A reduction computes from what was there.
        marks.iter_mut().for_each(|(_, taint)| taint.is_computed = true);
        marks.extend(self.transit.write(at, touch));
        self.tracker.touch(at, touch, report);
        self.define(at, touch);
        for (chunk, taint) in marks {
            touch.with_part(lane, bytes(chunk), |part| {
                match (part.area, taint.with_bits(taint.bits & low_bits(8 * part.size as u32))) {
                    (Area::Global(region), Some(taint)) => self.write_to_global(at, part, region, lane, &taint),
                    (_, taint) => self.tracker.spill(at, part, lane, taint.as_ref()),
                }
            });
        }
    }

    fn write_to_global(&mut self, at: &mut Moment, touch: &Touch, region: usize, lane: usize, taint: &Taint) {
        let (all, offset) = (low_bits(8 * touch.size as u32), touch.offset(lane));
        let is_whole = taint.bits & all == all;
        if taint.is_computed || is_whole && touch.size >= 4 {
            return report(at, taint, lane, Use::Store);
        }
        let bytes = (0..touch.size.min(16)).filter(|byte| (taint.bits >> (8 * byte)) as u8 == 0xff);
        bytes.for_each(|byte| self.global[region].undefine(offset + byte));
        if is_whole && self.small_copies.len() < Self::MOST_SMALL_COPIES {
            let (key, draft) =
                (Key::error(Kind::Uninitialised, taint.origin.spot), draft(at.step, taint, lane, Use::Store));
            self.small_copies.push(SmallCopy { region, word: offset / 4, key, draft });
        }
    }
}

fn draft(step: Here, taint: &Taint, lane: usize, how: Use) -> Draft {
    let summary = format!("read of {}, which is uninitialised", describe(&step.warp, taint.detail()));
    taint.draft(step, summary, "reads it", lane, how)
}

fn report(at: &mut Moment, taint: &Taint, lane: usize, how: Use) {
    if how != Use::Opaque {
        at.report(Key::error(Kind::Uninitialised, taint.origin.spot), |step| draft(step, taint, lane, how));
    }
}

impl Checker for Uninitialised<'_> {
    fn wants(&self, pc: Pc, site: &Site) -> Wants {
        Wants { before: self.entries.contains(&pc), touches: site.may_reach_memory(), after: false }
    }

    fn start(&mut self, start: &Start) {
        let size = self.launch.shared_end() - self.launch.program.static_shared.start;
        renew(&mut self.shared, &start.blocks, |bytes| bytes.reset(size as usize));
        renew(&mut self.local, &start.warps, Vec::clear);
        self.tracker.start(start);
    }

    fn before(&mut self, at: &mut Moment) {
        if self.entries.binary_search(&at.step.pc).is_ok() {
            self.enter_function(at);
        }
        self.tracker.before(at, report);
    }

    fn spares(&mut self, at: &Moment, &Reads { area, start, end, loads, .. }: &Reads) -> bool {
        let is_near = end - start <= NEARBY * loads.len();
        self.tracker.is_idle(at)
            && self.bytes(at, area).is_some_and(|bytes| bytes.is_complete() || is_near && bytes.are_defined(start, end))
    }

    fn touch(&mut self, at: &mut Moment, touch: &Touch) {
        let undefined = if touch.kind == AccessKind::Write { 0 } else { self.undefined_lanes(at, touch) };
        if at.site.role == Role::Asynchronous && is_bulk_copy(at.site) {
            self.follow_copy(at, touch, undefined);
        } else if touch.kind == AccessKind::Write && self.copied.is_empty() && self.tracker.is_idle(at) {
            self.define(at, touch);
        } else if undefined != 0 || touch.kind != AccessKind::Read || !self.tracker.is_idle(at) {
            self.follow_bytes(at, touch, undefined);
        }
    }

    fn finish(&mut self, launch: &Launch, findings: &mut Findings) {
        for SmallCopy { region, word, key, draft } in self.small_copies.drain(..) {
            if (4 * word..4 * word + 4).all(|byte| !self.global[region].are_defined(byte, byte + 1)) {
                findings.add(launch, key, draft.position, || draft);
            }
        }
        let regions = self.regions.0.iter().map(|region| region.id).zip(self.global.drain(..));
        self.defined.0.extend(regions.filter(|(_, bytes)| !bytes.is_complete()));
    }
}
