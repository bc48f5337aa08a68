//! Comparing two versions of a buffer.

use super::Scalar;
use crate::ptx::Type;

/// How a computed buffer differs from the expected one.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The index of the first element that differs.
    pub first: u64,
    pub got: Scalar,
    pub expected: Scalar,
    pub count: u64,
    pub elements: u64,
}

impl Difference {
    /// Compares two buffers of one size, element by element.
    pub fn between(got: &[u8], expected: &[u8], hint: Option<Type>) -> Option<Self> {
        if got == expected {
            return None;
        }
        let ty = Self::element_type(hint, got.len() as u64);
        let pairs = got.chunks(ty.size()).zip(expected.chunks(ty.size()));
        let elements = pairs.len() as u64;
        let mut differing = (0..).zip(pairs).filter(|(_, (a, b))| a != b);
        let (first, (a, b)) = differing.next()?;
        let (got, expected) = (Scalar::from_bytes(ty, a), Scalar::from_bytes(ty, b));
        Some(Self { first, got, expected, count: 1 + differing.count() as u64, elements })
    }

    /// In words. `authority` is what has the expected value, such as "the recording".
    pub fn describe(&self, name: &str, authority: &str) -> String {
        let Self { first, got, expected, count, elements } = self;
        let differ = if *count == 1 { "differs" } else { "differ" };
        format!("{name}[{first}] is {got}, and {authority} has {expected}; {count} of {elements} elements {differ}")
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
