//! What matrices are made of.

use crate::numeric::format::Format;

/// The type of a matrix element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    F16,
    Bf16,
    Tf32,
    E4m3,
    E5m2,
    F32,
    F64,
    S8,
    U8,
    S4,
    U4,
    B1,
    S32,
}

impl Element {
    /// Each type with its name in PTX.
    pub const NAMES: [(&str, Self); 13] = [
        ("f16", Self::F16),
        ("bf16", Self::Bf16),
        ("tf32", Self::Tf32),
        ("e4m3", Self::E4m3),
        ("e5m2", Self::E5m2),
        ("f32", Self::F32),
        ("f64", Self::F64),
        ("s8", Self::S8),
        ("u8", Self::U8),
        ("s4", Self::S4),
        ("u4", Self::U4),
        ("b1", Self::B1),
        ("s32", Self::S32),
    ];

    /// The room that an element takes in a register or in memory.
    pub const fn bits(self) -> usize {
        match self {
            Self::B1 => 1,
            Self::S4 | Self::U4 => 4,
            Self::E4m3 | Self::E5m2 | Self::S8 | Self::U8 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::Tf32 | Self::F32 | Self::S32 => 32,
            Self::F64 => 64,
        }
    }

    /// How many elements share a register.
    pub const fn per_register(self) -> usize {
        32usize.div_ceil(self.bits())
    }

    /// How many registers of each lane hold a matrix with that many elements.
    pub const fn registers(self, elements: usize) -> usize {
        elements / self.per_register() / 32
    }

    pub const fn format(self) -> Option<Format> {
        match self {
            Self::F16 => Some(Format::F16),
            Self::Bf16 => Some(Format::BF16),
            Self::Tf32 => Some(Format::TF32),
            Self::E4m3 => Some(Format::E4M3),
            Self::E5m2 => Some(Format::E5M2),
            Self::F32 => Some(Format::F32),
            Self::F64 => Some(Format::F64),
            _ => None,
        }
    }

    pub const fn is_fp8(self) -> bool {
        matches!(self, Self::E4m3 | Self::E5m2)
    }
}
