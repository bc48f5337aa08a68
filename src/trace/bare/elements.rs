//! Giving a kernel the elements of an `.npy` file in the type that it expects.

use super::pointee::Pointee;
use crate::ptx::{Kind, Type};
use crate::trace::npy::Array;
use crate::trace::value::Scalar;

/// Whether an array of type `held` is already what a kernel that uses `wanted` needs.
fn is_compatible(held: Type, wanted: Type) -> bool {
    let is_float = |ty: Type| ty.kind() == Kind::Float;
    match (held.kind(), wanted) {
        (Kind::Bits, _) => true,
        // Narrower elements are often moved several at a time.
        _ if wanted.kind() == Kind::Bits => held.size() <= wanted.size(),
        (Kind::Float, Type::Tf32) => held == Type::F32,
        (Kind::Float, _) => held == wanted,
        // NumPy lacks these, so people save their bits as integers.
        (_, Type::Bf16 | Type::E4m3 | Type::E5m2) => held.size() == wanted.size(),
        _ => !is_float(wanted) && held.size() == wanted.size(),
    }
}

/// The array as the kernel needs it. It is converted only where that is surely what is meant: from a wider type of
/// the same kind, such as NumPy's default f64 and s64, to the one that the source declares.
pub fn suited(array: Array, pointee: &Pointee) -> Result<Array, String> {
    let held = array.ty;
    let (wanted, evidence) = match pointee {
        Pointee::Unknown => return Ok(array),
        Pointee::Declared(ty) => (std::slice::from_ref(ty), "takes"),
        Pointee::Used(types) => (&types[..], "uses it as"),
    };
    if wanted.iter().any(|&ty| is_compatible(held, ty)) {
        return Ok(array);
    }
    let wanted = wanted[0];
    let is_same_kind = (held.kind() == Kind::Float) == (wanted.kind() == Kind::Float);
    if matches!(pointee, Pointee::Declared(_)) && is_same_kind && wanted.size() < held.size() {
        return converted(&array, wanted);
    }
    let example = if wanted.kind() == Kind::Bits { "TYPE" } else { wanted.name() };
    Err(format!(
        "the file holds {held}, and the kernel {evidence} {wanted}; \
         `{example}:FILE.npy` converts the values, and `raw:FILE.npy` passes the bytes as they are"
    ))
}

/// The same values in another type. Floats are rounded to nearest; a value that is out of range is an error.
pub fn converted(array: &Array, to: Type) -> Result<Array, String> {
    let mut bytes = Vec::with_capacity(array.bytes.len() / array.ty.size() * to.size());
    for (index, element) in array.bytes.chunks_exact(array.ty.size()).enumerate() {
        let value = Scalar::from_bytes(array.ty, element);
        let new = convert(value, to).ok_or_else(|| format!("element {index} is {value}, which {to} cannot hold"))?;
        bytes.extend(&new.bits.to_le_bytes()[..to.size()]);
    }
    Ok(Array { ty: to, shape: array.shape.clone(), bytes })
}

fn convert(value: Scalar, to: Type) -> Option<Scalar> {
    if to.kind() == Kind::Float {
        let number = value.float().or(value.integer().map(|integer| integer as f64))?;
        return Scalar::from_float_in_range(to, number);
    }
    let whole_float = || value.float().filter(|number| number.fract() == 0.0).map(|number| number as i128);
    let integer = value.integer().or_else(whole_float)?;
    Scalar::from_integer(to, integer).filter(|new| new.integer() == Some(integer))
}
