//! Extents of, and coordinates in, grids and blocks.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Vec<u32>", into = "[u32; 3]")]
pub struct Dim3(pub [u32; 3]);

impl Dim3 {
    pub const ONE: Self = Self([1; 3]);

    /// From one to three numbers, with `missing` for the others.
    pub fn padded(numbers: &[u32], missing: u32) -> Result<Self, String> {
        if !(1..=3).contains(&numbers.len()) {
            return Err(format!("expected one to three numbers, found {}", numbers.len()));
        }
        Ok(Self(std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(missing))))
    }

    /// Reads `X`, `X,Y` or `X,Y,Z`.
    pub fn parse(text: &str, missing: u32) -> Result<Self, String> {
        let numbers: Result<Vec<u32>, _> = text.trim_matches(['(', ')']).split(',').map(|n| n.trim().parse()).collect();
        Self::padded(&numbers.map_err(|_| format!("expected X, X,Y or X,Y,Z, found `{text}`"))?, missing)
    }

    pub fn volume(self) -> u64 {
        self.0.into_iter().fold(1, |volume, extent| volume.saturating_mul(extent.into()))
    }

    /// The coordinates of the `index`th point of this extent, with x varying fastest.
    pub fn point(self, index: u64) -> Self {
        let [x, y, _] = self.0.map(u64::from);
        Self([index % x, index / x % y, index / (x * y)].map(|coordinate| coordinate as u32))
    }

    /// The inverse of [`Self::point`], if the point lies inside.
    pub fn index(self, point: Self) -> Option<u64> {
        let ([width, height, _], [x, y, z]) = (self.0.map(u64::from), point.0.map(u64::from));
        (0..3).all(|axis| point.0[axis] < self.0[axis]).then(|| x + width * (y + height * z))
    }

    pub fn zip(self, other: Self, combine: impl Fn(u32, u32) -> u32) -> Self {
        Self(std::array::from_fn(|axis| combine(self.0[axis], other.0[axis])))
    }
}

impl TryFrom<Vec<u32>> for Dim3 {
    type Error = String;

    fn try_from(extents: Vec<u32>) -> Result<Self, String> {
        Self::padded(&extents, 1)
    }
}

impl From<Dim3> for [u32; 3] {
    fn from(dim: Dim3) -> Self {
        dim.0
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        f.pad(&format!("({x},{y},{z})"))
    }
}
