//! The forms of `--param`.

use std::path::Path;

use super::elements::converted;
use crate::ptx::{Kind, Type, Variable};
use crate::trace::document::Param;
use crate::trace::limits;
use crate::trace::npy::Array;
use crate::trace::value::Scalar;

pub const PARAM_FORMS: &str = "a number; TYPE:NUMBER; hex:BYTES; [NAME=][TYPE:|raw:]FILE.npy; \
                               or [NAME=]TYPE[COUNT], optionally with :zeros, :range or :random[:SEED]";

pub enum Argument {
    Value(Param),
    /// A buffer in the type that the user chose.
    Buffer(Array),
    /// A buffer in whatever type its file has.
    File(Array),
}

impl Argument {
    /// `text` is without its `NAME=`.
    pub fn parse(text: &str, declared: &Variable) -> Result<Self, String> {
        if text.ends_with(".npy") {
            let read = |path| Array::read(Path::new(path)).map_err(|error| error.to_string());
            return Ok(match text.split_once(':').map(|(prefix, path)| (prefix, number_type(prefix), path)) {
                Some(("raw", _, path)) => Self::Buffer(read(path)?),
                Some((_, Some(ty), path)) => Self::Buffer(converted(&read(path)?, ty)?),
                _ => Self::File(read(text)?),
            });
        }
        if let Some(array) = generated(text)? {
            return Ok(Self::Buffer(array));
        }
        scalar(text, declared).map(Self::Value).ok_or_else(|| format!("for .{}, expected {PARAM_FORMS}", declared.ty))
    }
}

/// The type of this name, if a buffer can be filled with its values.
fn number_type(name: &str) -> Option<Type> {
    let can_be_made = |ty: Type| ty.kind() != Kind::Float || Scalar::from_float(ty, 0.0).is_some();
    Type::from_name(name).filter(|&ty| (8..=64).contains(&ty.bits()) && can_be_made(ty))
}

fn float(ty: Type, text: &str) -> Option<Scalar> {
    Scalar::from_float_in_range(ty, text.parse().ok()?)
}

fn scalar(text: &str, declared: &Variable) -> Option<Param> {
    let (ty, number) = match text.split_once(':') {
        Some(("hex", digits)) => return hex::decode(digits).ok().map(Param::Bytes),
        Some((ty, number)) => (Type::from_name(ty)?, number),
        None => (declared.ty, text),
    };
    let integer = number.strip_prefix("0x").map_or_else(|| number.parse(), |digits| i128::from_str_radix(digits, 16));
    let scalar = match (ty.kind(), integer) {
        (Kind::Float, _) => float(ty, number),
        (_, Ok(integer)) => Scalar::from_integer(ty, integer),
        // Some compilers declare a float as bits.
        (Kind::Bits, Err(_)) => float(Type::from_name(&format!("f{}", ty.bits()))?, number),
        _ => None,
    };
    scalar.map(Param::Scalar)
}

/// The buffer that `TYPE[COUNT]:FILL` describes; `None` if the text does not have that form.
fn generated(text: &str) -> Result<Option<Array>, String> {
    let Some((ty, (count, fill))) = text.split_once('[').and_then(|(ty, rest)| Some((ty, rest.split_once(']')?)))
    else {
        return Ok(None);
    };
    let ty = number_type(ty).ok_or(format!("`{ty}` is not a type such as f32 or u8"))?;
    let count = count.parse::<u64>().map_err(|_| "the count must be a whole number")?;
    limits::check_fits(count.saturating_mul(ty.size() as u64)).map_err(|cause| format!("the buffer {cause}"))?;
    let seed = match fill.strip_prefix(":random") {
        Some("") => Some(0),
        Some(seed) => Some(seed.trim_start_matches(':').parse().map_err(|_| "the seed must be a whole number")?),
        None if matches!(fill, "" | ":zeros" | ":range") => None,
        None => return Err(format!("expected {PARAM_FORMS}")),
    };
    let mut bytes = vec![0; count as usize * ty.size()];
    if seed.is_some() || fill == ":range" {
        let mut random = seed.map(fastrand::Rng::with_seed);
        for (index, element) in (0u64..).zip(bytes.chunks_mut(ty.size())) {
            let (float, integer) =
                random.as_mut().map_or((index as f64, index), |random| (random.f64(), random.u64(..100)));
            let bits = Scalar::from_float(ty, float).map_or(integer, |scalar| scalar.bits);
            element.copy_from_slice(&bits.to_le_bytes()[..ty.size()]);
        }
    }
    Ok(Some(Array { ty, shape: vec![count], bytes }))
}
