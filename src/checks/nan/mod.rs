//! The instruction that makes a NaN or an infinity.
//!
//! That is float arithmetic whose result is infinite though its sources are finite, or a NaN though none of them is; or
//! else the choice of such a constant as a function's result. Library functions make such values and drop them, so the
//! value is followed by a [`Tracker`] for as long as it is not finite. It is an error once it reaches global memory, an
//! address or a bulk copy, and else a note.
//!
//! It misses the infinities that a library builds with integer instructions.

mod makers;
mod values;

use std::rc::Rc;

pub use makers::Screen;
use makers::{How, Maker};
use values::{Floats, Specials};

use super::finding::{Draft, Findings, Key, Kind};
use super::fragments::operand_of_atomic;
use super::site::{Site, Sites, Source};
use super::spot::Spot;
use super::stretches::Reads;
use super::taint::{Origin, Taint, Tracker, Use};
use super::touch::{Area, Touch};
use super::watch::{Checker, Moment, Start, Wants};
use crate::machine::{Launch, Mask, Pc, first_lane, lanes_of, lanes_where};

pub struct Nans<'n> {
    screen: &'n Screen<'n>,
    tracker: Tracker,
    /// What the current instruction was given: for all its results, and for each of them alone.
    given: Specials,
    addends: Vec<Specials>,
    /// The first value that each instruction made.
    made: Vec<(Spot, Draft)>,
}

fn summary(site: &Site, detail: u64) -> String {
    let made = if detail & 1 != 0 { "a NaN" } else { "an infinity" };
    let from = if detail & 2 != 0 { "an infinity" } else { "finite inputs" };
    match site.opcode() {
        "selp" | "mov" => format!("a function gives {made} for its input"),
        opcode => format!("`{opcode}` makes {made} from {from}"),
    }
}

fn report(at: &mut Moment, taint: &Taint, lane: usize, how: Use) {
    let site = at.sites.at(at.spots().pc(taint.origin.spot));
    if how != Use::Branch {
        at.report(Key::error(Kind::Nan, taint.origin.spot), |step| {
            taint.draft(step, summary(site, taint.detail()), "makes it", lane, how)
        });
    }
}

/// What these lanes find in `size` bytes of memory, each at its own address.
fn in_memory(at: &Moment, floats: Floats, lanes: Mask, size: usize, address: impl Fn(usize) -> u64) -> Specials {
    let mut bytes = vec![0; size];
    let of = |lane| at.step.warp.peek(lane, address(lane), &mut bytes).map(|()| floats.in_bytes(&bytes, lane));
    lanes_of(lanes).filter_map(of).fold(Specials::default(), |all, own| all | own)
}

impl<'n> Nans<'n> {
    /// `None` if no instruction is suspect.
    pub fn new(sites: &Sites, screen: &'n Screen<'n>) -> Option<Self> {
        let (given, addends, made) = Default::default();
        let is_needed = (0..sites.all.len() as Pc).any(|pc| screen.is_suspect(pc));
        is_needed.then(|| Self { screen, tracker: Tracker::new(sites), given, addends, made })
    }

    fn suspect(&self, pc: Pc) -> Option<&'n Maker<'n>> {
        self.screen.makers[pc as usize].as_ref().filter(|_| self.screen.is_suspect(pc))
    }

    fn look_at_inputs(&mut self, at: &Moment, Maker { how, floats }: &Maker) {
        let (site, registers) = (at.site, at.registers());
        let of = |floats: Option<Floats>, parts| floats.map_or(Specials::default(), |f| f.specials(registers, parts));
        self.addends.clear();
        self.given = match how {
            How::Arithmetic(inputs) => of(site.types.last().and_then(|&ty| Floats::of(ty)), inputs),
            How::Product(product) => {
                let ([a, b, c], floats) = (product.sources(registers), product.elements.map(Floats::in_fragment));
                let own = c.chunks(if c.len() == site.parts(0).len() { 1 } else { c.len().max(1) });
                self.addends.extend(own.map(|parts| of(floats[3], parts)));
                (of(floats[1], a) | of(floats[2], b)).everywhere()
            }
            &How::Constant(when) => {
                let picks = |lane| when.is_none_or(|when| (site.operand(3).value(registers, lane) != 0) == when);
                let others = lanes_where(|lane| !picks(lane));
                Specials { not_finite: others, nan: others }
            }
            How::Atomic => {
                let (Some(operand), parts) = (site.info.address, operand_of_atomic(site)) else { return };
                let address = |lane| at.launch().generic(at.seat.rank, operand.space, operand.of(registers, lane));
                let old = in_memory(at, *floats, at.step.active, parts.len() * site.ty().size(), address);
                old | floats.specials(registers, parts)
            }
        };
    }

    /// The marks for those of these lanes in which the step has made something that it was not given.
    fn make(&mut self, at: &Moment, lanes: Mask, given: Specials, result: Specials) -> Vec<(usize, Taint)> {
        let (step, made) = (at.step, lanes & (result.not_finite & !given.not_finite | result.nan & !given.nan));
        if made == 0 {
            return Vec::new();
        }
        let details =
            std::array::from_fn(|lane| u64::from(result.nan >> lane & 1 | (given.not_finite >> lane & 1) << 1));
        // Compilers set a default before they know whether it is needed.
        if at.site.opcode() != "mov" && self.made.iter().all(|&(spot, _)| spot != step.spot) {
            let summary = summary(at.site, details[first_lane(made)]) + ", which is then dropped";
            self.made.push((step.spot, Draft::at(step, first_lane(made), summary, "makes it")));
        }
        let origin = Rc::new(Origin { spot: step.spot, position: step.position(), details });
        lanes_of(made).map(|lane| (lane, Taint::new(&origin, lane, u128::MAX))).collect()
    }

    fn unmark(&mut self, at: &mut Moment, register: Source, lanes: Mask) {
        let marked = self.tracker.marked(at).lanes(&register.register());
        lanes_of(lanes & marked).for_each(|lane| self.tracker.set(at, register, lane, None));
    }
}

impl Checker for Nans<'_> {
    fn wants(&self, pc: Pc, site: &Site) -> Wants {
        let is_suspect = self.screen.is_suspect(pc);
        Wants { before: is_suspect, touches: site.may_reach_memory(), after: is_suspect }
    }

    fn start(&mut self, start: &Start) {
        self.tracker.start(start);
    }

    fn before(&mut self, at: &mut Moment) {
        if let Some(maker) = self.suspect(at.step.pc) {
            self.look_at_inputs(at, maker);
        }
        self.tracker.before(at, report);
        // The answer to a question about a NaN is an ordinary one.
        if matches!(at.site.opcode(), "setp" | "set" | "testp") {
            at.site.parts(0).iter().for_each(|&part| self.unmark(at, part, at.step.active));
        }
    }

    fn spares(&mut self, at: &Moment, _: &Reads) -> bool {
        self.tracker.is_idle(at)
    }

    fn touch(&mut self, at: &mut Moment, touch: &Touch) {
        let mut written = self.tracker.touch(at, touch, report);
        let contents = |floats| in_memory(at, floats, touch.lanes, touch.size, |lane| touch.addresses[lane]);
        match self.suspect(at.step.pc) {
            Some(Maker { how: How::Product(product), .. }) => {
                let floats = Floats::in_fragment(product.elements[product.factor_read_by(touch)]);
                self.given = self.given | floats.map(contents).unwrap_or_default().everywhere();
            }
            Some(&Maker { how: How::Atomic, floats }) => {
                // Lanes at one address share the sum, so what one of them was given may reach all.
                for (lane, taint) in self.make(at, touch.lanes, self.given.everywhere(), contents(floats)) {
                    self.tracker.spill(at, touch, lane, Some(&taint));
                    written.push((lane, taint));
                }
            }
            _ => {}
        }
        if let Area::Global(_) = touch.area {
            written.iter().for_each(|(lane, taint)| report(at, taint, *lane, Use::Store));
        }
    }

    fn after(&mut self, at: &mut Moment) {
        let (site, step) = (at.site, at.step);
        let Some(Maker { how, floats }) = &self.screen.makers[step.pc as usize] else { return };
        for (index, &part) in site.parts(0).iter().enumerate().filter(|_| !matches!(how, How::Atomic)) {
            let result = floats.specials(at.registers(), &[part]);
            self.unmark(at, part, step.active & !result.not_finite);
            if result.not_finite != 0 && self.screen.is_suspect(step.pc) {
                let given = self.given | self.addends.get(index).or(self.addends.first()).copied().unwrap_or_default();
                let unmarked = step.active & !self.tracker.marked(at).lanes(&part.register());
                for (lane, taint) in self.make(at, unmarked, given, result) {
                    self.tracker.set(at, part, lane, Some(taint));
                }
            }
        }
    }

    fn finish(&mut self, launch: &Launch, findings: &mut Findings) {
        for (spot, draft) in self.made.drain(..) {
            if !findings.has(Key::error(Kind::Nan, spot)) {
                findings.add(launch, Key::note(Kind::Nan, spot), draft.position, || draft);
            }
        }
    }
}
