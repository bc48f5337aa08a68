//! Wrong masks in `shfl.sync`, `vote.sync`, `bar.warp.sync` and their kin.
//!
//! A lane must be in its own mask, and every lane that the mask names must come with the same mask, or else have exited.
//! One that goes round the instruction and does more before it exits is an error, unless all that it does is store a
//! constant: compilers make that of an early `return`, so it is a note. A shuffle from a lane that takes no part gives an
//! undefined value, which is reported if it is used.
//!
//! It misses a mask that is too narrow but consistent, such as one from `activemask`.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::finding::{Draft, Key, Kind, Part};
use super::site::{Role, Site, Sites, Source};
use super::spot::Spot;
use super::stretches::Reads;
use super::taint::{Origin, Taint, Tracker, Use};
use super::touch::{Area, Touch};
use super::watch::{Checker, Moment, Start, Wants, renew};
use crate::machine::memory::AccessKind;
use crate::machine::{Lanes, Mask, Pc, Position, Width, first_lane, lanes_of, lanes_where};

/// What the lanes of a warp gave when each last came to such an instruction.
#[derive(Default)]
struct Arrivals {
    masks: Lanes<Mask>,
    /// The lanes that shuffles read.
    sources: Lanes<u8>,
    spots: Lanes<Spot>,
    counts: Lanes<u64>,
}

pub struct Masks {
    tracker: Tracker,
    has_shuffles: bool,
    warps: Vec<Arrivals>,
    /// Whether the step is the whole warp with the full mask, which cannot be wrong.
    is_plain: bool,
    /// The answers of [`stores_default`].
    defaults: FxHashMap<Pc, bool>,
}

fn has_mask(site: &Site) -> bool {
    matches!(site.role, Role::Collective | Role::WarpBarrier)
}

/// Whether an instruction could be the merger of a store with that of `if (...) { *out = constant; return; }`.
fn stores_default(sites: &Sites, pc: Pc) -> bool {
    let store = sites.at(pc);
    let setters = || sites.all.iter().filter(|site| site.operand(0) == store.operand(1) && !site.info.stores);
    let is_constant = |site: &Site| site.opcode() == "mov" && matches!(site.operand(1), Source::Constant(_));
    store.role == Role::Store && setters().any(is_constant) && setters().nth(1).is_some()
}

impl Masks {
    pub fn new(sites: &Sites) -> Self {
        let has_shuffles = sites.all.iter().any(|site| site.opcode() == "shfl");
        Self {
            tracker: Tracker::new(sites),
            has_shuffles,
            warps: Vec::new(),
            is_plain: false,
            defaults: FxHashMap::default(),
        }
    }

    fn arrive(&mut self, at: &mut Moment) {
        let (step, registers) = (at.step, at.registers());
        let masks = match at.site.operand(at.site.operands.len().saturating_sub(1)) {
            Source::Register(_, slot) if slot.width == Width::Word => *registers.read::<u32>(slot.typed()),
            constant => [constant.value(registers, 0) as Mask; _],
        };
        self.is_plain = masks.iter().fold(step.active, |all, mask| all & mask) == Mask::MAX;
        if self.is_plain {
            return;
        }
        let (own, is_shuffle) = (&mut self.warps[at.seat.warp], at.site.opcode() == "shfl");
        for lane in lanes_of(step.active) {
            (own.masks[lane], own.spots[lane], own.counts[lane]) = (masks[lane], step.spot, step.count);
            own.sources[lane] = if is_shuffle { at.site.shuffled_lane(registers, lane) } else { lane } as u8;
        }
        if let Some(lane) = lanes_of(step.active).find(|&lane| masks[lane] & 1 << lane == 0) {
            let summary = || format!("lane {lane} is not in its own mask, {:#010x}", masks[lane]);
            at.report(Key::error(Kind::WarpMask, step.spot), |step| Draft::at(step, lane, summary(), "takes part"));
        }
    }

    fn meet(&mut self, at: &mut Moment) {
        let (step, own, launch) = (at.step, &self.warps[at.seat.warp], at.launch());
        let position = |lane: usize| Position { count: own.counts[lane], ..step.position() };
        let mut left = step.active;
        while left != 0 {
            let (lane, mask) = (first_lane(left), own.masks[first_lane(left)]);
            let alike = lanes_where(|other| own.masks[other] == mask);
            left &= !alike;
            let absent = mask & launch.threads_of(step.warp.id.warp) & !step.partners;
            let (other, spot, action) = match lanes_of(mask & step.partners & !alike).next() {
                Some(other) => (other, own.spots[other], format!("gives the mask {:#010x}", own.masks[other])),
                None => match at.bypasser(at.seat.warp, step.spot, absent, |a, b| at.sites.is_past(a, b)) {
                    Some((other, store)) => (other, store, "went round it to here".into()),
                    None => continue,
                },
            };
            let store = at.spots().pc(spot);
            let is_note = absent & 1 << other != 0
                && *self.defaults.entry(store).or_insert_with(|| stores_default(at.sites, store));
            at.report(Key { is_note, ..Key::error(Kind::WarpMask, step.spot) }, |step| {
                let summary = format!("the mask {mask:#010x} names lane {other}, which does not come with that mask");
                let draft = Draft::at(step, lane, summary, format!("gives the mask {mask:#010x}"));
                Draft { position: position(lane), ..draft.and(Part::new(spot, step.warp.id, other, action)) }
            });
        }
        let is_missing = |lane: usize| own.masks[lane] & step.partners & 1 << own.sources[lane] == 0;
        let undefined = lanes_where(is_missing) & step.active;
        if undefined != 0 && at.site.opcode() == "shfl" {
            let details = own.sources.map(u64::from);
            let origin = Rc::new(Origin { spot: step.spot, position: position(first_lane(undefined)), details });
            for lane in lanes_of(undefined) {
                self.tracker.set(at, at.site.operand(0), lane, Some(Taint::new(&origin, lane, u32::MAX.into())));
            }
        }
    }
}

fn report(at: &mut Moment, taint: &Taint, lane: usize, how: Use) {
    if how != Use::Opaque {
        at.report(Key::error(Kind::WarpMask, taint.origin.spot), |step| {
            let source = taint.detail();
            let summary = format!("a shuffle reads lane {source}, which takes no part in it, and the value is used");
            taint.draft(step, summary, "gets an undefined value", lane, how)
        });
    }
}

impl Checker for Masks {
    fn wants(&self, _: Pc, site: &Site) -> Wants {
        Wants { before: has_mask(site), touches: site.may_reach_memory() && self.has_shuffles, after: has_mask(site) }
    }

    fn start(&mut self, start: &Start) {
        self.tracker.start(start);
        renew(&mut self.warps, &start.warps, |_| {});
    }

    fn before(&mut self, at: &mut Moment) {
        if has_mask(at.site) && at.step.active != 0 {
            self.arrive(at);
        }
        self.tracker.before(at, report);
    }

    fn spares(&mut self, at: &Moment, _: &Reads) -> bool {
        self.tracker.is_idle(at)
    }

    fn touch(&mut self, at: &mut Moment, touch: &Touch) {
        if self.tracker.is_idle(at) {
            return;
        }
        for (lane, taint) in self.tracker.touch(at, touch, report) {
            if matches!(touch.area, Area::Global(_)) && touch.kind != AccessKind::Read {
                report(at, &taint, lane, Use::Store);
            }
        }
    }

    fn after(&mut self, at: &mut Moment) {
        if has_mask(at.site) && !std::mem::take(&mut self.is_plain) {
            self.meet(at);
        }
    }
}
