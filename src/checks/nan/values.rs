//! Testing a warp's registers for NaNs and infinities.

use std::ops::BitOr;

use crate::checks::site::Source;
use crate::machine::{Mask, Registers, Width, lanes_where};
use crate::numeric::format::Format;
use crate::numeric::tensor::Element;
use crate::ptx::Type;

/// The lanes that hold a NaN or an infinity, and those that hold a NaN.
#[derive(Clone, Copy, Default)]
pub struct Specials {
    pub not_finite: Mask,
    pub nan: Mask,
}

impl BitOr for Specials {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { not_finite: self.not_finite | other.not_finite, nan: self.nan | other.nan }
    }
}

impl Specials {
    /// What any lane holds, in all of them.
    pub fn everywhere(self) -> Self {
        let all = |lanes| if lanes == 0 { 0 } else { Mask::MAX };
        Self { not_finite: all(self.not_finite), nan: all(self.nan) }
    }
}

/// The floats that a register holds.
#[derive(Clone, Copy, PartialEq)]
pub struct Floats {
    pub format: Format,
    count: u32,
}

impl Floats {
    pub fn of(ty: Type) -> Option<Self> {
        let (format, count) = match ty {
            Type::F64 => (Format::F64, 1),
            Type::F32 | Type::Tf32 => (Format::F32, 1),
            Type::F16 | Type::F16x2 => (Format::F16, ty.bits() / 16),
            Type::Bf16 | Type::Bf16x2 => (Format::BF16, ty.bits() / 16),
            Type::E4m3x2 => (Format::E4M3, 2),
            Type::E5m2x2 => (Format::E5M2, 2),
            _ => return None,
        };
        Some(Self { format, count })
    }

    pub fn in_fragment(element: Element) -> Option<Self> {
        let format = if element == Element::Tf32 { Format::F32 } else { element.format()? };
        Some(Self { format, count: element.per_register() as u32 })
    }

    /// The lanes in which the bits of a value's magnitude are above `limit`.
    #[inline]
    pub fn above(self, limit: u64, registers: &Registers, source: Source) -> Mask {
        let (magnitude, mut lanes) = (self.format.magnitude(u64::MAX), 0);
        for shift in (0..self.count).map(|index| index * self.format.width()) {
            lanes |= match source {
                Source::Register(_, slot) if slot.width == Width::Word => {
                    let (words, [magnitude, limit]) =
                        (registers.read::<u32>(slot.typed()), [magnitude, limit].map(|bits| (bits << shift) as i32));
                    lanes_where(|lane| words[lane] as i32 & magnitude > limit)
                }
                Source::Register(_, slot) if slot.width == Width::Double => {
                    let values = registers.read::<u64>(slot.typed());
                    lanes_where(|lane| values[lane] >> shift & magnitude > limit)
                }
                Source::Constant(bits) if bits >> shift & magnitude > limit => Mask::MAX,
                _ => 0,
            };
        }
        lanes
    }

    pub fn specials(self, registers: &Registers, sources: &[Source]) -> Specials {
        // A format without infinities has its NaN straight after its largest value.
        let last_number = self.format.largest() + u64::from(!self.format.is_nan(self.format.largest() + 1));
        let of = |&source| match self.above(self.format.largest(), registers, source) {
            0 => Specials::default(),
            not_finite => Specials { not_finite, nan: self.above(last_number, registers, source) },
        };
        sources.iter().map(of).fold(Specials::default(), BitOr::bitor)
    }

    /// Those among some bytes of memory, as if `lane` held them.
    pub fn in_bytes(self, bytes: &[u8], lane: usize) -> Specials {
        let of = |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let is_special = self.format.magnitude(bits) > self.format.largest();
            Specials { not_finite: Mask::from(is_special) << lane, nan: Mask::from(self.format.is_nan(bits)) << lane }
        };
        bytes.chunks_exact(self.format.width() as usize / 8).map(of).fold(Specials::default(), BitOr::bitor)
    }
}
