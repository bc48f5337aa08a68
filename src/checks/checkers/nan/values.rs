//! Testing a warp's registers for NaNs and infinities.

use std::ops::BitOr;

use crate::ir::{Operand, format_of, is_float_pair};
use crate::machine::{Mask, Registers, Slot, WarpView, Width, lanes_where};
use crate::numeric::format::Format;
use crate::numeric::tensor::Element;
use crate::ptx::{Type, little_endian};

/// The lanes that hold a NaN or an infinity, and those that hold a NaN.
#[derive(Clone, Copy, Default)]
pub struct SpecialLanes {
    pub not_finite: Mask,
    pub nan: Mask,
}

impl BitOr for SpecialLanes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { not_finite: self.not_finite | other.not_finite, nan: self.nan | other.nan }
    }
}

impl SpecialLanes {
    /// What any lane holds, in all of them.
    pub fn in_every_lane(self) -> Self {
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
        // A tf32 lies in a register as an f32 does.
        let format = if ty == Type::Tf32 { Format::F32 } else { format_of(ty)? };
        Some(Self { format, count: if is_float_pair(ty) { 2 } else { 1 } })
    }

    /// The two of a `.f32x2`.
    pub fn pair_of_singles() -> Self {
        Self { format: Format::F32, count: 2 }
    }

    pub fn in_fragment(element: Element) -> Option<Self> {
        let format = if element == Element::Tf32 { Format::F32 } else { element.format()? };
        Some(Self { format, count: element.per_register() as u32 })
    }

    fn shifts(self) -> impl Iterator<Item = u32> {
        (0..self.count).map(move |index| index * self.format.width())
    }

    /// The lanes in which the bits of a magnitude in a register are above `limit`.
    #[inline]
    pub fn register_above(self, limit: u64, registers: &Registers, slot: Slot) -> Mask {
        let magnitude = self.format.magnitude(u64::MAX);
        let at_shift = |shift: u32| match slot.width {
            Width::Word => {
                // Signed comparisons of 32 bits are the fastest in vector code, and no magnitude has the top bit.
                let [magnitude, limit] = [magnitude, limit].map(|bits| (bits << shift) as i32);
                let words = registers.read::<u32>(slot.typed());
                lanes_where(|lane| words[lane] as i32 & magnitude > limit)
            }
            Width::Double => {
                let values = registers.read::<u64>(slot.typed());
                lanes_where(|lane| values[lane] >> shift & magnitude > limit)
            }
            _ => 0,
        };
        self.shifts().map(at_shift).fold(0, BitOr::bitor)
    }

    /// The same for any operand.
    #[inline]
    pub fn above(self, limit: u64, view: &WarpView, operand: &Operand) -> Mask {
        if let Some(id) = operand.register() {
            return self.register_above(limit, view.registers, view.launch.program.slot(id));
        }
        let is_above = |bits: u64| self.shifts().any(|shift| self.format.magnitude(bits >> shift) > limit);
        if operand.constant().is_some_and(is_above) { Mask::MAX } else { 0 }
    }

    pub fn specials(self, view: &WarpView, operands: &[Operand]) -> SpecialLanes {
        let largest = self.format.largest();
        // A format without infinities has its NaN straight after its largest value.
        let last_number = if self.format.is_nan(largest + 1) { largest } else { largest + 1 };
        let of = |operand| match self.above(largest, view, operand) {
            0 => SpecialLanes::default(),
            not_finite => SpecialLanes { not_finite, nan: self.above(last_number, view, operand) },
        };
        operands.iter().map(of).fold(SpecialLanes::default(), BitOr::bitor)
    }

    /// Those among some bytes of memory, as if `lane` held them.
    pub fn specials_in_bytes(self, bytes: &[u8], lane: usize) -> SpecialLanes {
        let of = |bytes: &[u8]| {
            let bits = little_endian(bytes);
            let is_special = self.format.magnitude(bits) > self.format.largest();
            SpecialLanes {
                not_finite: Mask::from(is_special) << lane,
                nan: Mask::from(self.format.is_nan(bits)) << lane,
            }
        };
        bytes.chunks_exact(self.format.width() as usize / 8).map(of).fold(SpecialLanes::default(), BitOr::bitor)
    }
}
