//! One typed value, and how it reads.

use std::fmt;

use half::{bf16, f16};

use crate::ptx::{Kind, Type, little_endian};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub ty: Type,
    pub bits: u64,
}

impl Scalar {
    pub fn new(ty: Type, bits: u64) -> Self {
        Self { ty, bits: bits & ty.mask() }
    }

    pub fn from_bytes(ty: Type, bytes: &[u8]) -> Self {
        Self::new(ty, little_endian(bytes))
    }

    /// `value` in an integer type, if it has few enough bits. PTX does not mind the sign, so `-1` fits a `u32`.
    pub fn from_integer(ty: Type, value: i128) -> Option<Self> {
        let bits = ty.bits().min(64);
        (-(1 << (bits - 1))..1 << bits).contains(&value).then(|| Self::new(ty, value as u64))
    }

    /// The nearest value of a float type.
    pub fn from_float(ty: Type, value: f64) -> Option<Self> {
        let bits = match ty {
            Type::F16 => f16::from_f64(value).to_bits().into(),
            Type::Bf16 => bf16::from_f64(value).to_bits().into(),
            Type::F32 | Type::Tf32 => (value as f32).to_bits().into(),
            Type::F64 => value.to_bits(),
            _ => return None,
        };
        Some(Self { ty, bits })
    }

    /// As [`Self::from_float`], but `None` for a number that is too large for the type, and would become an infinity.
    pub fn from_float_in_range(ty: Type, value: f64) -> Option<Self> {
        Self::from_float(ty, value).filter(|scalar| scalar.is_finite() == value.is_finite())
    }

    pub fn to_bytes(self) -> Vec<u8> {
        u128::from(self.bits).to_le_bytes()[..self.ty.size()].to_vec()
    }

    /// The value of a single float.
    pub fn float(self) -> Option<f64> {
        Some(match self.ty {
            Type::E4m3 if self.bits & 0x7f == 0x7f => f64::NAN,
            // Moved into an f16's fields, it is short by the difference of the two biases.
            Type::E4m3 => f16::from_bits(((self.bits & 0x80) << 8 | (self.bits & 0x7f) << 7) as u16).to_f64() * 256.0,
            Type::E5m2 => f16::from_bits((self.bits << 8) as u16).into(),
            Type::F16 => f16::from_bits(self.bits as u16).into(),
            Type::Bf16 => bf16::from_bits(self.bits as u16).into(),
            Type::F32 | Type::Tf32 => f32::from_bits(self.bits as u32).into(),
            Type::F64 => f64::from_bits(self.bits),
            _ => return None,
        })
    }

    /// The value of a signed or unsigned integer.
    pub fn integer(self) -> Option<i128> {
        match self.ty.kind() {
            Kind::Signed => Some((self.ty.extend(self.bits) as i64).into()),
            Kind::Unsigned => Some(self.bits.into()),
            Kind::Bits | Kind::Float | Kind::Predicate => None,
        }
    }

    /// False if it is, or holds, a NaN or an infinity.
    pub fn is_finite(self) -> bool {
        self.halves().unwrap_or([self; 2]).iter().all(|part| part.float().is_none_or(f64::is_finite))
    }

    /// The two values in a packed type, low one first.
    pub fn halves(self) -> Option<[Self; 2]> {
        let half = match self.ty {
            Type::F16x2 => Type::F16,
            Type::Bf16x2 => Type::Bf16,
            Type::E4m3x2 => Type::E4m3,
            Type::E5m2x2 => Type::E5m2,
            Type::S16x2 => Type::S16,
            Type::U16x2 => Type::U16,
            _ => return None,
        };
        Some([Self::new(half, self.bits), Self::new(half, self.bits >> half.bits())])
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // `{:?}` gives the shortest digits that read back as the same float, with an exponent when that is shorter.
        let text = match (self.halves(), self.float(), self.ty.kind()) {
            (Some([low, high]), ..) => format!("{{{low}, {high}}}"),
            (_, Some(value), _) if self.ty == Type::F64 => format!("{value:?}"),
            (_, Some(value), _) => format!("{:?}", value as f32),
            (.., Kind::Predicate) => (self.bits != 0).to_string(),
            (.., Kind::Signed) => (self.ty.extend(self.bits) as i64).to_string(),
            (.., Kind::Unsigned) => self.bits.to_string(),
            _ => format!("{:#0width$x}", self.bits, width = 2 + 2 * self.ty.size().min(8)),
        };
        f.pad(&text)
    }
}
