//! The instruction that makes a NaN or an infinity.
//!
//! That is float arithmetic whose result is infinite though its sources are finite, or a NaN though none of them is.
//! Library functions make such values and drop them, so the value is followed by a [`Tracker`] for as long as it is not
//! finite. It is an error once it reaches global memory, an address or a matrix instruction, and else a note.
//!
//! It misses overflow inside matrix instructions and atomics, and infinities that a library returns as constants.

use std::rc::Rc;

use super::finding::{Draft, Findings, Key, Kind};
use super::site::{Role, Site, Sites, Source};
use super::spot::Spot;
use super::taint::{Origin, Taint, Tracker, Use};
use super::touch::{Area, Touch};
use super::watch::{Checker, Moment, Start, Wants};
use crate::machine::{Launch, Mask, Pc, Registers, Width, first_lane, lanes_of, lanes_where};
use crate::numeric::format::Format;
use crate::ptx::{self, Type};

/// The lanes of some operands that hold a NaN or an infinity, and those that hold a NaN.
#[derive(Clone, Copy, Default)]
struct Specials {
    not_finite: Mask,
    nan: Mask,
}

/// The format of a type, and how many values it packs.
fn format(ty: Type) -> Option<(Format, u32)> {
    Some(match ty {
        Type::F64 => (Format::F64, 1),
        Type::F32 | Type::Tf32 => (Format::F32, 1),
        Type::F16 | Type::F16x2 => (Format::F16, ty.bits() / 16),
        Type::Bf16 | Type::Bf16x2 => (Format::BF16, ty.bits() / 16),
        Type::E4m3x2 => (Format::E4M3, 2),
        Type::E5m2x2 => (Format::E5M2, 2),
        _ => return None,
    })
}

#[inline]
fn specials<'a>(registers: &Registers, sources: impl IntoIterator<Item = &'a Source>, ty: Type) -> Specials {
    let (Some((format, count)), mut found) = (format(ty), Specials::default()) else { return Specials::default() };
    for &source in sources {
        if let (Type::F32, Source::Register(_, slot)) = (ty, source)
            && slot.width == Width::Word
            && registers
                .read::<u32>(slot.typed())
                .iter()
                .fold(true, |all, &bits| all & f32::from_bits(bits).is_finite())
        {
            continue;
        }
        for shift in (0..count).map(|index| index * format.width()) {
            let value = |lane| source.value(registers, lane) >> shift;
            found.not_finite |= lanes_where(|lane| format.magnitude(value(lane)) > format.largest());
            found.nan |= lanes_where(|lane| format.is_nan(value(lane)));
        }
    }
    found
}

fn sources(at: &Moment) -> Specials {
    let ty = at.site.types.last().copied().unwrap_or(Type::B32);
    specials(at.registers(), at.site.operands.iter().skip(1).flatten(), ty)
}

fn is_arithmetic(site: &Site) -> bool {
    let is_excluded = matches!(site.opcode(), "mov" | "selp" | "slct" | "set" | "setp" | "testp" | "mma" | "wmma");
    site.role == Role::Other && site.ty().kind() == ptx::Kind::Float && !is_excluded
}

pub struct Nans {
    tracker: Tracker,
    /// The sources of the current instruction, if its result overwrites one.
    overwritten: Specials,
    /// For each instruction: whether it does.
    overwrites: Vec<bool>,
    /// The first value that each instruction made.
    made: Vec<(Spot, Draft)>,
}

impl Nans {
    pub fn new(sites: &Sites) -> Self {
        let overwrites =
            |site: &Site| is_arithmetic(site) && site.info.writes.iter().any(|id| site.info.reads.contains(id));
        let overwrites = sites.all.iter().map(overwrites).collect();
        Self { tracker: Tracker::new(sites), overwritten: Specials::default(), overwrites, made: Vec::new() }
    }
}

fn summary(site: &Site, is_nan: bool, from_infinity: bool) -> String {
    let (made, from) =
        (if is_nan { "a NaN" } else { "an infinity" }, if from_infinity { "an infinity" } else { "finite inputs" });
    format!("`{}` makes {made} from {from}", site.opcode())
}

fn report(at: &mut Moment, taint: &Taint, lane: usize, how: Use) {
    let site = at.sites.at(at.spots().pc(taint.origin.spot));
    if how != Use::Branch {
        at.report(Key::error(Kind::Nan, taint.origin.spot), |step| {
            taint.draft(step, summary(site, taint.detail() & 1 != 0, taint.detail() & 2 != 0), "makes it", lane, how)
        });
    }
}

impl Checker for Nans {
    fn wants(&self, pc: Pc, site: &Site) -> Wants {
        Wants { before: self.overwrites[pc as usize], touches: site.may_reach_memory(), after: is_arithmetic(site) }
    }

    fn start(&mut self, start: &Start) {
        self.tracker.start(start);
    }

    fn before(&mut self, at: &mut Moment) {
        if self.overwrites[at.step.pc as usize] {
            self.overwritten = sources(at);
        }
        self.tracker.before(at, report);
        // The answer to a question about a NaN is an ordinary one.
        if self.tracker.marked(at).lanes(&at.site.info.writes) != 0
            && matches!(at.site.opcode(), "setp" | "set" | "testp")
        {
            for &part in at.site.parts(0) {
                lanes_of(at.step.active).for_each(|lane| self.tracker.set(at, part, lane, None));
            }
        }
    }

    fn touch(&mut self, at: &mut Moment, touch: &Touch) {
        for (lane, taint) in self.tracker.touch(at, touch, report) {
            if let Area::Global(_) = touch.area {
                report(at, &taint, lane, Use::Store);
            }
        }
    }

    fn after(&mut self, at: &mut Moment) {
        let (site, step) = (at.site, at.step);
        let (result, marked) =
            (specials(at.registers(), site.parts(0), site.ty()), self.tracker.marked(at).lanes(&site.info.writes));
        lanes_of(step.active & marked & !result.not_finite)
            .for_each(|lane| self.tracker.set(at, site.operand(0), lane, None));
        if step.active & result.not_finite & !marked == 0 {
            return;
        }
        let given = if self.overwrites[step.pc as usize] { self.overwritten } else { sources(at) };
        let made = step.active & !marked & (result.not_finite & !given.not_finite | result.nan & !given.nan);
        if made == 0 {
            return;
        }
        let details =
            std::array::from_fn(|lane| u64::from(result.nan >> lane & 1 | (given.not_finite >> lane & 1) << 1));
        let origin = Rc::new(Origin { spot: step.spot, position: step.position(), details });
        for lane in lanes_of(made) {
            self.tracker.set(at, site.operand(0), lane, Some(Taint::new(&origin, lane, u128::MAX)));
        }
        if self.made.iter().all(|&(spot, _)| spot != step.spot) {
            let lane = first_lane(made);
            let summary = summary(site, details[lane] & 1 != 0, details[lane] & 2 != 0) + ", which is then dropped";
            self.made.push((step.spot, Draft::at(step, lane, summary, "makes it")));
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
