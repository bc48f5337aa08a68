//! PTX's fundamental types and state spaces.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How the bits of a [`Type`] are understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bits,
    Unsigned,
    Signed,
    Float,
    Predicate,
}

macro_rules! types {
    ($($variant:ident $name:literal $bits:literal $kind:ident,)*) => {
        /// A type that a declaration or an instruction can name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Type {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Type {
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub const fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits,)* }
            }

            pub const fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind,)* }
            }
        }
    };
}

types! {
    Pred "pred" 1 Predicate,
    B1 "b1" 1 Bits, B8 "b8" 8 Bits, B16 "b16" 16 Bits, B32 "b32" 32 Bits, B64 "b64" 64 Bits, B128 "b128" 128 Bits,
    U2 "u2" 2 Unsigned, U4 "u4" 4 Unsigned, U8 "u8" 8 Unsigned,
    U16 "u16" 16 Unsigned, U32 "u32" 32 Unsigned, U64 "u64" 64 Unsigned, U16x2 "u16x2" 32 Unsigned,
    S2 "s2" 2 Signed, S4 "s4" 4 Signed, S8 "s8" 8 Signed,
    S16 "s16" 16 Signed, S32 "s32" 32 Signed, S64 "s64" 64 Signed, S16x2 "s16x2" 32 Signed,
    F16 "f16" 16 Float, F16x2 "f16x2" 32 Float, Bf16 "bf16" 16 Float, Bf16x2 "bf16x2" 32 Float,
    Tf32 "tf32" 32 Float, F32 "f32" 32 Float, F64 "f64" 64 Float,
    E4m3 "e4m3" 8 Float, E5m2 "e5m2" 8 Float, E4m3x2 "e4m3x2" 16 Float, E5m2x2 "e5m2x2" 16 Float,
    TexRef "texref" 64 Bits, SamplerRef "samplerref" 64 Bits, SurfRef "surfref" 64 Bits,
}

impl Type {
    /// Bytes that a value takes in memory.
    pub const fn size(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// The bits of a 64-bit word that belong to a value of this type.
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// Widens a value of this type to 64 bits, by its sign if it has one.
    pub const fn extend(self, bits: u64) -> u64 {
        match self.kind() {
            Kind::Signed => ((bits << (64 - self.bits())) as i64 >> (64 - self.bits())) as u64,
            _ => bits & self.mask(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Where a variable lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Reg,
    Global,
    Const,
    Shared,
    Local,
    Param,
    Tex,
}

impl Space {
    const ALL: [Self; 7] = [Self::Reg, Self::Global, Self::Const, Self::Shared, Self::Local, Self::Param, Self::Tex];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|space| space.name() == name)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Reg => "reg",
            Self::Global => "global",
            Self::Const => "const",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Param => "param",
            Self::Tex => "tex",
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The number that up to eight bytes hold.
#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
