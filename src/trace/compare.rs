//! Comparing two versions of a buffer.

mod pattern;

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use serde_json::{Value, json};

use self::pattern::PatternBuilder;
pub use self::pattern::{Pattern, coordinates, element_name};
use super::{Scalar, element_count};
use crate::ptx::Type;

/// Two floats agree if they are at most `absolute + relative * |expected|` apart, or at most `ulps` steps of their
/// type. Integers must be equal.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
    pub ulps: u64,
}

impl Tolerance {
    pub(super) fn is_near(self, value: f64, wanted: f64) -> bool {
        match wanted.is_finite() {
            true => (value - wanted).abs() <= self.absolute + self.relative * wanted.abs(),
            false => value == wanted || value.is_nan() && wanted.is_nan(),
        }
    }

    /// Whether two values of one type agree. With no tolerance at all, their bits must be equal.
    pub fn accepts(self, got: Scalar, expected: Scalar) -> bool {
        if got == expected || self == Self::default() {
            return got == expected;
        }
        if let Some(([a, b], [c, d])) = got.halves().zip(expected.halves()) {
            return self.accepts(a, c) && self.accepts(b, d);
        }
        got.float().zip(expected.float()).is_some_and(|(value, wanted)| {
            self.is_near(value, wanted)
                || Deviation::between(got, expected).is_some_and(|found| found.ulps <= self.ulps)
        })
    }
}

/// How far a float is from the expected one.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Deviation {
    pub absolute: f64,
    pub relative: f64,
    pub ulps: u64,
}

impl Deviation {
    /// `None` unless both are finite floats, or pairs of them.
    pub fn between(got: Scalar, expected: Scalar) -> Option<Self> {
        if let Some(([a, b], [c, d])) = got.halves().zip(expected.halves()) {
            return Some(Self::between(a, c)?.max(Self::between(b, d)?));
        }
        let [value, wanted] = [got, expected].map(|scalar| scalar.float().filter(|value| value.is_finite()));
        let rank = |Scalar { ty, bits }| {
            let magnitude = (bits & ty.mask() >> 1) as i64;
            if bits >> (ty.bits() - 1) == 0 { magnitude } else { -magnitude }
        };
        let absolute = (value? - wanted?).abs();
        let relative = if absolute == 0.0 { 0.0 } else { absolute / wanted?.abs() };
        Some(Self { absolute, relative, ulps: rank(got).abs_diff(rank(expected)) })
    }

    /// The larger in each measure.
    pub fn max(self, other: Self) -> Self {
        let (absolute, relative) = (self.absolute.max(other.absolute), self.relative.max(other.relative));
        Self { absolute, relative, ulps: self.ulps.max(other.ulps) }
    }
}

impl std::fmt::Display for Deviation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.2e} absolute, {:.2e} relative, {} ulp", self.absolute, self.relative, self.ulps)
    }
}

/// How a computed buffer differs from the expected one.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The index of the first element that differs.
    pub first: u64,
    pub got: Scalar,
    pub expected: Scalar,
    pub count: u64,
    pub elements: u64,
    /// The index and both values of the next few that differ.
    pub next: Vec<(u64, Scalar, Scalar)>,
    /// Among the finite floats.
    pub largest_error: Option<Deviation>,
    /// The index and both values of the first element among those that are furthest off.
    pub worst: (u64, Scalar, Scalar),
    /// The buffer's extents, outermost first. Where none are known, it has one axis.
    pub shape: Vec<u64>,
    pub pattern: Pattern,
    /// The indexes of all that differ.
    pub members: Arc<FixedBitSet>,
}

/// How far apart two numbers are, or `None` for raw bits. A NaN is as far as can be from anything but a NaN.
fn distance(got: Scalar, expected: Scalar) -> Option<f64> {
    if let Some(([a, b], [c, d])) = got.halves().zip(expected.halves()) {
        return Some(distance(a, c)?.max(distance(b, d)?));
    }
    if let Some((value, wanted)) = got.integer().zip(expected.integer()) {
        return Some(value.abs_diff(wanted) as f64);
    }
    let [value, wanted] = [got, expected].map(|scalar| scalar.float().or_else(|| Some(scalar.integer()? as f64)));
    Some(match (value?, wanted?) {
        (value, wanted) if value == wanted || value.is_nan() && wanted.is_nan() => 0.0,
        (value, wanted) if value.is_nan() || wanted.is_nan() => f64::INFINITY,
        (value, wanted) => (value - wanted).abs(),
    })
}

impl Difference {
    /// Sums up the elements that differ, of `elements` in all. `None` if there are none.
    ///
    /// `shape` is used only if it has that many elements, as it may be the shape in another type.
    pub fn of(differing: impl Iterator<Item = (u64, Scalar, Scalar)>, elements: u64, shape: &[u64]) -> Option<Self> {
        const NEXT_KEPT: usize = 2;
        let mut differing = differing.peekable();
        let mut worst = *differing.peek()?;
        let (first, got, expected) = worst;
        let fits = !shape.is_empty() && element_count(shape) == Some(elements);
        let shape = if fits { shape.to_vec() } else { vec![elements] };
        let mut pattern = PatternBuilder::new(&shape);
        let mut members = FixedBitSet::with_capacity(elements as usize);
        let mut count = 0;
        let mut next = Vec::new();
        let mut worst_distance = None;
        let mut largest_error: Option<Deviation> = None;
        for element @ (index, got, expected) in differing {
            if count > 0 && next.len() < NEXT_KEPT {
                next.push(element);
            }
            count += 1;
            pattern.add(index);
            members.insert(index as usize);
            let distance = distance(got, expected);
            if distance > worst_distance {
                (worst, worst_distance) = (element, distance);
            }
            if let Some(error) = Deviation::between(got, expected) {
                largest_error = Some(largest_error.map_or(error, |largest| largest.max(error)));
            }
        }
        let pattern = pattern.finish(&members);
        Some(Self {
            first,
            got,
            expected,
            count,
            elements,
            next,
            largest_error,
            worst,
            shape,
            pattern,
            members: members.into(),
        })
    }

    /// The index and both values of every element whose bits differ.
    pub fn each(got: &[u8], expected: &[u8], ty: Type) -> impl Iterator<Item = (u64, Scalar, Scalar)> {
        let pairs = (0..).zip(got.chunks(ty.size()).zip(expected.chunks(ty.size())));
        let read = move |(index, (a, b))| (index, Scalar::from_bytes(ty, a), Scalar::from_bytes(ty, b));
        pairs.filter(|(_, (a, b))| a != b).map(read)
    }

    /// In words. `authority` is what has the expected value, such as "the recording".
    pub fn describe(&self, name: &str, authority: &str) -> String {
        let Self { got, expected, count, elements, .. } = self;
        let first = self.element(name, self.first);
        let differ = if *count == 1 { "differs" } else { "differ" };
        format!("{first} is {got}, and {authority} has {expected}; {count} of {elements} elements {differ}")
    }

    /// What [`Self::describe`] leaves out, if several elements differ: a line for the worst, and one for where they lie.
    pub fn details(&self, name: &str) -> Vec<String> {
        if self.count == 1 {
            return Vec::new();
        }
        let (index, got, expected) = self.worst;
        let worst = distance(got, expected).map(|error| {
            let by = if error.is_finite() { format!(", off by {:?}", error as f32) } else { String::new() };
            format!("worst: {} is {got}, not {expected}{by}", self.element(name, index))
        });
        worst.into_iter().chain([format!("where: {}", self.pattern)]).collect()
    }

    /// The element of this index in a buffer called `name`, by its coordinates.
    pub fn element(&self, name: &str, index: u64) -> String {
        element_name(name, index, &self.shape)
    }

    /// Those of the first element that differs.
    pub fn coordinates(&self) -> Vec<u64> {
        coordinates(self.first, &self.shape)
    }

    pub fn worst_json(&self) -> Value {
        let (index, got, expected) = self.worst;
        json!({
            "element": index,
            "coordinates": coordinates(index, &self.shape),
            "got": got.to_string(),
            "expected": expected.to_string(),
            "error": distance(got, expected),
        })
    }

    /// The type to read a buffer in: its hint, or else words if it is made of whole ones.
    pub fn element_type(hint: Option<Type>, size: u64) -> Type {
        match hint {
            Some(ty) if (8..=64).contains(&ty.bits()) => ty,
            _ if size.is_multiple_of(4) => Type::B32,
            _ => Type::B8,
        }
    }
}
