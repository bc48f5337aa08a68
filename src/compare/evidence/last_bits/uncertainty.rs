//! Which instructions have last bits that are not known for a card, and how far each may be off.

use crate::card::{Basis, Card};
use crate::compare::operands::epsilon;
use crate::ir::{
    Conversion, Convert, FloatForm, FloatOp, MathFunction, MatrixFamily, MatrixMultiply, MatrixOp, MultiplyMethod,
    Operation, TensorMemoryOp,
};
use crate::numeric::format::Format;
use crate::numeric::narrow::{Number, PackedConversion};
use crate::numeric::tensor::{self, tcgen05};
use crate::ptx::Type;

#[derive(Clone, Copy)]
pub enum Uncertainty {
    /// About the floats that it leaves in registers.
    Results(ErrorBound),
    /// About the sums that a `tcgen05.mma` leaves in tensor memory.
    TensorSums,
    /// About which way `cvt.rs` rounds four numbers to this format. The manual does not say which random bits each gets.
    StochasticRounding(Format),
}

impl Uncertainty {
    /// `None` if every bit of the result is known.
    pub fn about(operation: &Operation, card: &Card) -> Option<Self> {
        match *operation {
            Operation::Matrix(MatrixOp::Multiply(ref multiply)) => product_error(multiply, card).map(Self::Results),
            Operation::TensorMemory(TensorMemoryOp::Multiply(form)) => {
                let basis = if form.is_sparse { card.provenance.other_products } else { blackwell_products(card) };
                (form.kind != tcgen05::Kind::I8 && !basis.gives_every_bit()).then_some(Self::TensorSums)
            }
            Operation::Convert(Convert {
                kind: Conversion::Packed(PackedConversion { rounding: None, count: 4, to: Number::Float(to), .. }),
                ..
            }) => Some(Self::StochasticRounding(to)),
            _ if card.provenance.special_functions.gives_every_bit() => None,
            Operation::Float(FloatOp::Approximate(function), ref form) => {
                Some(Self::Results(function_error(Some(function), form)))
            }
            Operation::Float(FloatOp::ApproximateDiv(_), ref form) => Some(Self::Results(function_error(None, form))),
            _ => None,
        }
    }
}

fn blackwell_products(card: &Card) -> Basis {
    card.provenance.blackwell_products.unwrap_or(Basis::Assumed)
}

/// How far an instruction's result may be off.
#[derive(Clone, Copy)]
pub struct ErrorBound {
    /// The type of each result.
    pub ty: Type,
    pub relative: f64,
    pub absolute: Absolute,
}

/// The part of an error that does not shrink with the result.
#[derive(Clone, Copy)]
pub enum Absolute {
    Fixed(f64),
    /// This fraction of the largest product of two factors, which have these types.
    OfProducts(f64, [Type; 2]),
    /// This fraction of the largest result. It stands in for the products if the factors are fp4, fp6 or scaled.
    OfSums(f64),
}

/// About what the PTX manual allows.
fn function_error(function: Option<MathFunction>, form: &FloatForm) -> ErrorBound {
    let relative = match (function, form.ty) {
        (Some(MathFunction::Tanh), Type::F32) => 0.5f64.powi(11),
        (_, Type::F32) => 0.5f64.powi(22),
        // These compute only the upper half of the result.
        (_, Type::F64) if form.arithmetic.flush => 0.5f64.powi(20),
        (_, ty) => epsilon(ty),
    };
    let absolute = match function {
        Some(MathFunction::Sin | MathFunction::Cos | MathFunction::Log2) => 0.5f64.powi(21),
        _ => 0.0,
    };
    ErrorBound { ty: form.ty, relative, absolute: Absolute::Fixed(absolute) }
}

/// `None` for an integer, an fp6 or an fp4.
fn float_type(element: tensor::Element) -> Option<Type> {
    use tensor::Element::*;
    Some(match element {
        F16 => Type::F16,
        Bf16 => Type::Bf16,
        Tf32 => Type::Tf32,
        E4m3 => Type::E4m3,
        E5m2 => Type::E5m2,
        F32 => Type::F32,
        F64 => Type::F64,
        E3m2 | E2m3 | PaddedE2m1 | E2m1 | S8 | U8 | S4 | U4 | B1 | S32 => return None,
    })
}

fn product_error(multiply: &MatrixMultiply, card: &Card) -> Option<ErrorBound> {
    let [sum, a, b, _] = multiply.elements;
    let basis = match multiply.method {
        // Only the measured card has it.
        _ if matches!(multiply.family, MatrixFamily::Wgmma { .. }) => return None,
        MultiplyMethod::Doubles(_) => card.provenance.f64_products,
        MultiplyMethod::Quads(_) => card.provenance.other_products,
        MultiplyMethod::TensorCore(_) if multiply.sparsity_selector.is_some() => card.provenance.other_products,
        MultiplyMethod::TensorCore(_) if multiply.scaling.is_some() || a.bits() <= 8 && !(a.is_fp8() && b.is_fp8()) => {
            blackwell_products(card)
        }
        MultiplyMethod::TensorCore(_) if a.bits() <= 8 => card.provenance.fp8_products,
        MultiplyMethod::TensorCore(_) => card.provenance.products,
    };
    if basis.gives_every_bit() {
        return None;
    }
    let sum = float_type(sum)?;
    let last_kept_bit = if sum == Type::F64 { 0.0 } else { 0.5f64.powi(card.tensor_core.kept_bits_for(a)) };
    // A sum in two steps is rounded in between, when it may still be as large as the products.
    let relative = epsilon(sum).max(2.0 * last_kept_bit);
    let absolute = match (float_type(a), float_type(b), multiply.scaling) {
        (Some(a), Some(b), None) => Absolute::OfProducts(relative, [a, b]),
        _ => Absolute::OfSums(relative),
    };
    Some(ErrorBound { ty: if sum == Type::F16 { Type::F16x2 } else { sum }, relative, absolute })
}
