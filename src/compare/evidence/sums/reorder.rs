//! What adding the same floats in another order can give.
//!
//! The textbook bound (Higham, "The accuracy of floating point summation", 1993) holds for the worst of all orders, and
//! is so wide that it would pass real errors. So a few addends get the exact range of all their orders. More are really
//! added up in the kinds of order that a GPU gives, and the results are widened by the rounding errors seen on the way.

use crate::compare::operands::epsilon;
use crate::ir::format_of;
use crate::numeric::atomic;
use crate::ptx::Type;
use crate::trace::Scalar;

/// Up to this many addends, the exact range is cheap enough for every sum; and up to that many, for one that is in doubt.
const FEW_ADDENDS: usize = 4;
const SEVERAL_ADDENDS: usize = 8;
const SHUFFLES: usize = 3;
/// How many standard deviations of the total rounding error are accepted beyond the results that were seen, and how many
/// it takes to refute a value.
const DEVIATIONS_ACCEPTED: f64 = 5.0;
const DEVIATIONS_REFUTED: f64 = 15.0;

/// One float that a thread adds.
#[derive(Clone, Copy)]
pub struct Addend {
    pub bits: u64,
    /// How many instructions its warp had executed.
    pub progress: u32,
}

/// What a sum comes to in the orders that were tried.
#[derive(Clone, Copy)]
pub struct Estimate {
    seen: Interval,
    /// The largest root of the sum of the squares of an order's rounding errors. It is 0 if `seen` is the exact range.
    deviation: f64,
    /// Whether adding up the addends in their given order gives our result. A sum under a lock may have been fused with
    /// a product, and then its addends are known only roughly.
    has_exact_addends: bool,
}

impl Estimate {
    pub fn accepted(self) -> Interval {
        self.seen.widened(DEVIATIONS_ACCEPTED * self.deviation)
    }
}

/// The bits of floats of one type, to be added up.
pub struct Addition<'a> {
    pub ty: Type,
    /// Whether it is done by the adders of global memory, which flush f32 subnormals and treat NaNs in their own way.
    pub uses_global_adders: bool,
    /// What all orders start from. Without it, any addend may come first.
    pub initial: Option<u64>,
    pub addends: &'a [Addend],
}

/// The values that a sum can have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    pub has_nan: bool,
}

impl Interval {
    pub fn of(value: f64) -> Self {
        let mut interval = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, has_nan: false };
        interval.include(value);
        interval
    }

    pub fn include(&mut self, value: f64) {
        if value.is_nan() {
            self.has_nan = true;
        } else {
            // `total_cmp` tells -0 from +0.
            self.low = std::cmp::min_by(self.low, value, f64::total_cmp);
            self.high = std::cmp::max_by(self.high, value, f64::total_cmp);
        }
    }

    pub fn contains(self, value: f64) -> bool {
        match value.is_nan() {
            true => self.has_nan,
            false => self.low.total_cmp(&value).is_le() && value.total_cmp(&self.high).is_le(),
        }
    }

    pub fn widened(self, margin: f64) -> Self {
        if margin > 0.0 { Self { low: self.low - margin, high: self.high + margin, ..self } } else { self }
    }
}

pub fn value(ty: Type, bits: u64) -> f64 {
    Scalar::new(ty, bits).float().unwrap_or(f64::NAN)
}

pub fn add(ty: Type, uses_global_adders: bool, sum: u64, addend: u64) -> u64 {
    format_of(ty).map_or(sum, |format| atomic::add(format, uses_global_adders, sum, addend))
}

impl Addition<'_> {
    fn add(&self, sum: u64, addend: u64) -> u64 {
        add(self.ty, self.uses_global_adders, sum, addend)
    }

    /// The sum in one order, and the root of the sum of the squares of its rounding errors.
    fn in_order(&self, addends: &[Addend]) -> (f64, f64) {
        let mut terms = self.initial.into_iter().chain(addends.iter().map(|addend| addend.bits));
        let mut sum = terms.next().unwrap_or(0);
        let mut errors = ScaledSquares::default();
        for addend in terms {
            let new = self.add(sum, addend);
            let [a, b, rounded] = [sum, addend, new].map(|bits| value(self.ty, bits));
            // Dekker's Fast2Sum, which gives the error exactly.
            errors.add(if a.abs() >= b.abs() { (rounded - a) - b } else { (rounded - b) - a });
            sum = new;
        }
        (value(self.ty, sum), errors.root())
    }

    /// The least and the greatest result of all orders.
    ///
    /// Rounding is monotonic, so the extremes for a set of addends come from the extremes for that set less one.
    fn exact_range(&self) -> Interval {
        let mut extremes: Vec<Option<[u64; 2]>> = vec![None; 1 << self.addends.len()];
        extremes[0] = self.initial.map(|initial| [initial; 2]);
        let order = |a: &u64, b: &u64| value(self.ty, *a).total_cmp(&value(self.ty, *b));
        for set in 1..extremes.len() {
            for (index, last) in self.addends.iter().enumerate().filter(|(index, _)| set >> index & 1 == 1) {
                let rest = extremes[set ^ 1 << index];
                let [low, high] = rest.map_or([last.bits; 2], |ends| ends.map(|end| self.add(end, last.bits)));
                let [lowest, highest] = extremes[set].unwrap_or([low, high]);
                extremes[set] = Some([std::cmp::min_by(lowest, low, order), std::cmp::max_by(highest, high, order)]);
            }
        }
        let [low, high] = extremes[extremes.len() - 1].unwrap_or_default().map(|bits| value(self.ty, bits));
        let mut range = Interval::of(low);
        range.include(high);
        range
    }

    /// `ours` is the result of the order given.
    pub fn estimate(&self, ours: u64) -> Estimate {
        let mut seen = Interval::of(value(self.ty, ours));
        let (replayed, mut deviation) = self.in_order(self.addends);
        let has_exact_addends = seen.contains(replayed);
        if has_exact_addends && self.addends.iter().all(|addend| addend.bits == self.addends[0].bits) {
            return Estimate { seen, deviation: 0.0, has_exact_addends };
        }
        if has_exact_addends && self.addends.len() <= FEW_ADDENDS && replayed.is_finite() {
            return Estimate { seen: self.exact_range(), deviation: 0.0, has_exact_addends };
        }
        let mut try_order = |addends: &[Addend]| {
            let (sum, order_deviation) = self.in_order(addends);
            seen.include(sum);
            deviation = deviation.max(order_deviation);
        };
        let mut addends = self.addends.to_vec();
        // A GPU runs many warps side by side, where the interpreter finishes one block before the next.
        addends.sort_by_key(|addend| addend.progress);
        try_order(&addends);
        addends.copy_from_slice(self.addends);
        addends.reverse();
        try_order(&addends);
        let mut rng = fastrand::Rng::with_seed(0);
        for _ in 0..SHUFFLES {
            rng.shuffle(&mut addends);
            try_order(&addends);
        }
        Estimate { seen, deviation, has_exact_addends }
    }

    /// Whether another order can give `sum`. `None` if that is too close to call.
    pub fn allows(&self, estimate: Estimate, sum: f64) -> Option<bool> {
        if estimate.accepted().contains(sum) {
            return Some(true);
        }
        let is_near = estimate.seen.widened(DEVIATIONS_REFUTED * estimate.deviation).contains(sum);
        if estimate.has_exact_addends && self.addends.len() <= SEVERAL_ADDENDS {
            // The sampled orders of so few addends may all have been exact, so their errors are no guide.
            let largest = self.addends.iter().map(|addend| value(self.ty, addend.bits).abs()).fold(sum.abs(), f64::max);
            let reach = largest * (SEVERAL_ADDENDS * SEVERAL_ADDENDS) as f64 * epsilon(self.ty);
            return Some(estimate.seen.widened(reach).contains(sum) && self.exact_range().contains(sum));
        }
        (!is_near).then_some(false)
    }
}

/// A sum of squares, in units of the largest number, since the square of a tiny f64 would vanish.
#[derive(Default)]
struct ScaledSquares {
    unit: f64,
    sum: f64,
}

impl ScaledSquares {
    fn add(&mut self, number: f64) {
        if number == 0.0 || !number.is_finite() {
            return;
        }
        if number.abs() > self.unit {
            self.sum *= (self.unit / number).powi(2);
            self.unit = number.abs();
        }
        self.sum += (number / self.unit).powi(2);
    }

    fn root(&self) -> f64 {
        self.unit * self.sum.sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `sum` is allowed for these addends, of which the interpreter's thread `n` has added the `n`th.
    fn allows(addends: &[f32], progress: impl Fn(usize) -> u32, sum: f32) -> Option<bool> {
        let addend = |(index, value): (usize, &f32)| Addend { bits: value.to_bits().into(), progress: progress(index) };
        let ours = addends.iter().fold(0.0_f32, |sum, addend| sum + addend);
        let addends: Vec<_> = addends.iter().enumerate().map(addend).collect();
        let addition = Addition { ty: Type::F32, uses_global_adders: true, initial: Some(0), addends: &addends };
        addition.allows(addition.estimate(ours.to_bits().into()), sum.into())
    }

    #[test]
    fn a_sum_that_no_order_changes_has_one_value() {
        let whole_numbers: Vec<f32> = (0..1000).map(|index| (index % 7) as f32).collect();
        for addends in [&whole_numbers[..], &[0.1; 1000], &[0.1, 0.7]] {
            let sum: f32 = addends.iter().sum();
            assert_eq!([sum, sum.next_up()].map(|sum| allows(addends, |_| 0, sum)), [Some(true), Some(false)]);
        }
    }

    #[test]
    fn a_few_addends_give_exactly_what_their_orders_do() {
        let verdicts = [-0.1, 0.0, 1.0, 1.1].map(|sum| allows(&[1e8, 1.0, -1e8], |_| 0, sum));
        assert_eq!(verdicts, [false, true, true, false].map(Some));
    }

    #[test]
    fn no_order_of_several_addends_is_refuted() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let addends: Vec<f32> = (0..rng.usize(5..=8)).map(|_| rng.f32() * 2.0 - 1.0).map(|x| x * 0.3).collect();
            let mut shuffled = addends.clone();
            rng.shuffle(&mut shuffled);
            assert_eq!(allows(&addends, |_| 0, shuffled.iter().sum()), Some(true), "{shuffled:?}");
        }
    }

    #[test]
    fn random_orders_fall_inside_and_small_errors_outside() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (count, lowest) in [(9, -1.0), (100, 0.0), (5000, 0.0), (5000, -1.0)] {
            let addends: Vec<f32> = (0..count).map(|_| lowest + (1.0 - lowest) * rng.f32()).collect();
            let mut shuffled = addends.clone();
            for _ in 0..20 {
                rng.shuffle(&mut shuffled);
                assert_eq!(allows(&addends, |_| 0, shuffled.iter().sum()), Some(true), "{count} addends");
            }
            assert_eq!(allows(&addends, |_| 0, addends.iter().sum::<f32>() - 0.1), Some(false), "{count} addends");
        }
    }

    #[test]
    fn warps_that_run_side_by_side_may_have_larger_partial_sums() {
        // Each thread adds a number, and later about its opposite.
        let mut rng = fastrand::Rng::with_seed(3);
        let addends: Vec<f32> = (0..20_000).map(|index| (1.0 + rng.f32() / 99.0) * [1.0, -1.0][index % 2]).collect();
        let in_step = [0, 1].into_iter().flat_map(|lap| addends.iter().skip(lap).step_by(2).rev()).sum();
        assert_eq!(allows(&addends, |index| index as u32 % 2, in_step), Some(true));
    }
}
