//! The `.approx` and `.full` instructions.

use super::float::{Form, lift};
use super::moves::copy;
use super::{Decoder, Lowered};
use crate::machine::op::Op;
use crate::machine::registers::{Slot, Width};
use crate::numeric::half::{Bf16, F16};
use crate::numeric::sfu::{self, Division};
use crate::ptx::Type;

pub fn function(d: &mut Decoder) -> Lowered {
    let form = Form::exact(d)?;
    if !d.flag("approx") {
        return d.unknown_form();
    }
    let (to, [a]) = form.slots(d)?;
    let on_halves = |f: fn(u32) -> u32| form.general(to, [a], move |_, [a]| f(a as u32).into());
    macro_rules! costly {
        ($f:path) => {
            Op::costly(
                to.typed(),
                a.typed(),
                #[inline(always)]
                |a| $f(a),
            )
        };
    }
    Ok(match (d.opcode(), form.ty, form.arithmetic.flush) {
        ("rcp", Type::F32, true) => costly!(sfu::rcp_ftz),
        ("rcp", Type::F32, false) => costly!(sfu::rcp),
        ("rsqrt", Type::F32, true) => costly!(sfu::rsqrt_ftz),
        ("rsqrt", Type::F32, false) => costly!(sfu::rsqrt),
        ("sqrt", Type::F32, true) => costly!(sfu::sqrt_ftz),
        ("sqrt", Type::F32, false) => costly!(sfu::sqrt),
        ("ex2", Type::F32, true) => lift!(to, |a| sfu::ex2_ftz(a)),
        ("ex2", Type::F32, false) => lift!(to, |a| sfu::ex2(a)),
        ("lg2", Type::F32, true) => costly!(sfu::lg2_ftz),
        ("lg2", Type::F32, false) => costly!(sfu::lg2),
        ("sin", Type::F32, _) => lift!(to, |a| sfu::sin(a)),
        ("cos", Type::F32, _) => lift!(to, |a| sfu::cos(a)),
        ("tanh", Type::F32, false) => lift!(to, |a| sfu::tanh(a)),
        ("rcp", Type::F64, true) => lift!(to, |a| sfu::rcp_ftz_f64(a)),
        ("rsqrt", Type::F64, true) => lift!(to, |a| sfu::rsqrt_ftz_f64(a)),
        ("rsqrt", Type::F64, false) => lift!(to, |a| sfu::rsqrt_f64(a)),
        ("ex2", Type::F16 | Type::F16x2, false) => on_halves(sfu::ex2_f16),
        ("ex2", Type::Bf16 | Type::Bf16x2, true) => on_halves(sfu::ex2_ftz_bf16),
        ("tanh", Type::F16 | Type::F16x2, false) => on_halves(sfu::tanh_half::<F16>),
        ("tanh", Type::Bf16 | Type::Bf16x2, false) => on_halves(sfu::tanh_half::<Bf16>),
        _ => return d.unknown_form(),
    })
}

/// Takes the modifiers of a `div.approx` or `div.full`.
pub fn division(d: &mut Decoder) -> Lowered<(Form, Division)> {
    match (Form::exact(d)?, d.choice(&[("approx", false), ("full", true)])) {
        (form, Some(full)) if form.ty == Type::F32 => Ok((form, Division { full, flush: form.arithmetic.flush })),
        _ => d.unknown_form(),
    }
}

pub fn div(d: &mut Decoder) -> Lowered {
    let ((form, division), factors) = (division(d)?, [(); 2].map(|()| d.scratch(Width::Word)));
    quotient(d, form, division, factors, None)
}

/// A `div` or `rcp`, as the product of two numbers that it leaves in `factors`. `divisor` is the divisor's value, if the
/// driver's compiler knows it.
pub fn quotient(d: &mut Decoder, form: Form, division: Division, factors: [Slot; 2], divisor: Option<f32>) -> Lowered {
    d.ignore(&["approx", "full", "ftz", "f32"]);
    let ((to, [a, b]), [dividend, reciprocal]) = (form.quotient_slots(d)?, factors);
    let invert = match divisor {
        Some(known) => copy(reciprocal, d.constant(division.folded_reciprocal(known).to_bits().into(), Width::Word)),
        None => Op::costly(
            reciprocal.typed(),
            b.typed(),
            #[inline(always)]
            move |b| division.reciprocal(b),
        ),
    };
    d.before.extend([lift!(dividend, |a, b| division.dividend(a, b)), invert]);
    Ok(form.mul(to, factors))
}
