//! Values that a launch computes from its own sums: a block's sum that is added to a total, or a mean.
//!
//! The launch is run again with each sum set, once it is complete, to one end of what reordering can give. A derived
//! value is accepted if it lies between what those runs give.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::Sums;
use super::collect::Sum;
use super::reorder::{Interval, value};
use crate::compare::Reason;
use crate::compare::elements::{Element, ElementSet, Outputs, RunResult};
use crate::compare::operands::numbers_in;
use crate::compare::rerun::{Rerun, Steering};
use crate::ir::Pc;
use crate::machine::{Machine, Memory, Observer, WarpId};
use crate::ptx::{Kind, Type};
use crate::replay::Error;
use crate::trace::{Deviation, Scalar, little_endian};

/// Runs come in pairs that take opposite ends of every sum. The first pair takes the same end of all. Each further pair
/// goes by one bit of the sums' numbers, so that any two sums move against each other in some run.
const MOST_BITS: u32 = 12;
/// A value is refuted only if it lies this many widths outside what the runs gave.
const WIDTHS_TO_REFUTE: f64 = 4.0;

/// A sum, and how far it can move down and up.
struct Shift<'a> {
    sum: &'a Sum,
    reach: [f64; 2],
}

/// Steers a run: just after a sum's last addend, it moves the sum to one end of its range.
struct Shifter<'a> {
    /// In the order of their clocks.
    shifts: &'a [Shift<'a>],
    done: usize,
    /// The bit of a sum's number that chooses its end. `None` takes the same end of all.
    bit: Option<u32>,
    is_opposite: bool,
}

impl Observer for Shifter<'_> {
    fn next_of_interest(&self, _: WarpId, _: Pc) -> Pc {
        Pc::MAX
    }
}

impl Shifter<'_> {
    /// Takes the next sum, and gives how far to move it.
    fn next_distance(&mut self) -> Option<(&Sum, f64)> {
        let shift = self.shifts.get(self.done)?;
        let number = match self.shifts.len() >> MOST_BITS {
            0 => self.done as u64,
            _ => twox_hash::XxHash3_64::oneshot(&self.done.to_le_bytes()),
        };
        self.done += 1;
        let goes_up = self.bit.is_some_and(|bit| number >> bit & 1 == 1) != self.is_opposite;
        Some((shift.sum, shift.reach[usize::from(goes_up)]))
    }
}

fn shifted(ty: Type, bytes: &[u8], distance: f64) -> Vec<u8> {
    let moved = Scalar::from_float(ty, value(ty, little_endian(bytes)) + distance).filter(|_| distance != 0.0);
    moved.map_or_else(|| bytes.to_vec(), Scalar::to_bytes)
}

impl Steering for Shifter<'_> {
    fn next_stop(&self) -> u64 {
        self.shifts.get(self.done).map_or(u64::MAX, |shift| shift.sum.last.clock + 1)
    }

    fn at_stop(&mut self, machine: &mut Machine, memory: &mut Memory) -> ControlFlow<()> {
        while self.next_stop() <= machine.clock() {
            let Some((sum, distance)) = self.next_distance() else { break };
            let (warp, lane) = (sum.last.warp, usize::from(sum.last.lane));
            let mut bytes = vec![0; sum.ty.size()];
            if machine.view(warp, memory).and_then(|view| view.peek(lane, sum.address, &mut bytes)).is_some() {
                machine.poke(memory, warp, lane, sum.address, &shifted(sum.ty, &bytes, distance));
            }
        }
        ControlFlow::Continue(())
    }
}

/// What one number came to in those runs.
struct SeenValues {
    interval: Interval,
    /// Whether it took more than two values.
    is_gradual: bool,
}

pub struct DerivedValues {
    /// By the number's output and offset, for those that moved.
    seen_values: FxHashMap<(usize, usize), SeenValues>,
    /// The elements that any of those runs changed.
    pub varied: ElementSet,
    /// The type in which to read a buffer that has none.
    default_type: Type,
}

impl DerivedValues {
    /// `instructions` is the length of the usual run.
    pub fn find(rerun: &mut Rerun, outputs: &Outputs, sums: &Sums, instructions: u64) -> Result<Self, Error> {
        let shift = |sum| {
            let Interval { low, high, .. } = Sum::interval(sum);
            let reach = [low, high].map(|end| end - value(sum.ty, sum.total));
            Shift { sum, reach: reach.map(|distance| if distance.is_finite() { distance } else { 0.0 }) }
        };
        let mut shifts: Vec<_> = sums.all.iter().map(shift).filter(|shift| shift.reach != [0.0; 2]).collect();
        shifts.sort_by_key(|shift| shift.sum.last.clock);

        let mut found =
            Self { seen_values: FxHashMap::default(), varied: outputs.empty_set(), default_type: sums.all[0].ty };
        let bits = shifts.len().next_power_of_two().ilog2().min(MOST_BITS);
        for bit in [None].into_iter().chain((0..bits).map(Some)).take_while(|_| !shifts.is_empty()) {
            for is_opposite in [false, true] {
                let mut shifter = Shifter { shifts: &shifts, done: 0, bit, is_opposite };
                let machine = Machine::new(rerun.launch.clone());
                // A run that takes another path is no longer at the right place when a sum's clock comes.
                let result = rerun.run(machine, &mut shifter, |machine, memory| {
                    (machine.clock() == instructions).then(|| outputs.snapshot(memory, &machine.output)).transpose()
                })?;
                result.flatten().inspect(|result| found.include(outputs, result));
            }
            let is_anything_derived =
                sums.finals.len() < sums.all.len() || !found.varied.is_subset(&sums.elements(outputs));
            if !is_anything_derived {
                break;
            }
        }
        Ok(found)
    }

    /// The floats in which an element of `result` differs from the usual one: each one's place, our value and its own.
    fn differing_numbers<'r>(
        &self,
        outputs: &'r Outputs,
        result: &'r RunResult,
        element: Element,
    ) -> impl Iterator<Item = ((usize, usize), Scalar, Scalar)> + use<'r> {
        let index = outputs.index_of(element);
        let output = &outputs.list[index];
        let ty = match output.ty.kind() {
            Kind::Float => Some(numbers_in(output.ty).0),
            Kind::Bits => Some(self.default_type),
            Kind::Signed | Kind::Unsigned | Kind::Predicate => None,
        };
        let bytes = output.bytes_of(element);
        ty.into_iter().flat_map(move |ty| {
            (bytes.start - bytes.start % ty.size()..bytes.end).step_by(ty.size()).filter_map(move |offset| {
                let read = |contents: &[u8]| Some(Scalar::from_bytes(ty, contents.get(offset..offset + ty.size())?));
                let (ours, theirs) = (read(output.usual)?, read(&result.contents[index])?);
                (ours != theirs).then_some(((index, offset), ours, theirs))
            })
        })
    }

    fn include(&mut self, outputs: &Outputs, result: &RunResult) {
        self.varied.union_with(&result.changed);
        for element in result.changed.ones() {
            for (place, ours, moved) in self.differing_numbers(outputs, result, element) {
                let [ours, moved] = [ours, moved].map(|number| value(number.ty, number.bits));
                let seen = self
                    .seen_values
                    .entry(place)
                    .or_insert(SeenValues { interval: Interval::of(ours), is_gradual: false });
                let Interval { low, high, .. } = seen.interval;
                seen.is_gradual |= low < high && moved != low && moved != high;
                seen.interval.include(moved);
            }
        }
    }

    /// `None` if the runs say nothing of this number.
    fn reason(&self, place: (usize, usize), theirs: Scalar) -> Option<Reason> {
        let SeenValues { interval, is_gradual } = *self.seen_values.get(&place)?;
        let [low, high] = [interval.low, interval.high].map(|end| Scalar::from_float(theirs.ty, end));
        // Two values that are far apart come from a choice, such as a maximum, and nothing between them is right.
        let is_continuous = is_gradual || Deviation::between(low?, high?).is_some_and(|deviation| deviation.ulps <= 2);
        let far_outside = interval.widened(WIDTHS_TO_REFUTE * (interval.high - interval.low));
        if is_continuous && interval.contains(theirs.float()?) || [low, high].contains(&Some(theirs)) {
            Some(Reason::FromReorderedSum)
        } else {
            (is_continuous && !far_outside.contains(theirs.float()?)).then_some(Reason::BeyondRounding)
        }
    }

    pub(super) fn rule_on(&self, outputs: &Outputs, other: &RunResult, element: Element) -> Option<Reason> {
        let numbers = self.differing_numbers(outputs, other, element);
        numbers.map(|(place, _, theirs)| self.reason(place, theirs)).min().flatten()
    }
}
