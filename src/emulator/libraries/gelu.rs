//! PyTorch's GELU in its `tanh` form, with the bits that its CUDA kernels give. `_wys/gelu.py` is the caller.
//!
//! The fused products are where nvcc puts them.

use multiversion::multiversion;
use rayon::prelude::*;

use crate::numeric::sfu;

/// The square root of 2 / π.
const BETA: f32 = 0.797_884_6;
const KAPPA: f32 = 0.044_715;

/// Replaces each number by its GELU, or by the slope of GELU there.
pub fn apply(numbers: &mut [f32], gives_slope: bool) {
    numbers.par_chunks_mut(1 << 14).for_each(|part| apply_to_part(part, gives_slope));
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn apply_to_part(numbers: &mut [f32], gives_slope: bool) {
    for number in numbers {
        let x = *number;
        let tanh = tanh(BETA * (x * x * x).mul_add(KAPPA, x));
        let inner_slope = BETA * (x * x).mul_add(3.0 * KAPPA, 1.0);
        let slope = (1.0 + tanh).mul_add(0.5, 0.5 * x * tanh.mul_add(-tanh, 1.0) * inner_slope);
        *number = if gives_slope { slope } else { 0.5 * x * (1.0 + tanh) };
    }
}

/// CUDA's `tanhf`: a polynomial near zero, and `1 - 2 / (e^2x + 1)` from the special-function unit beyond.
#[inline(always)]
fn tanh(x: f32) -> f32 {
    const COEFFICIENTS: [u32; 4] = [0x3c80_f082, 0xbd56_3cae, 0x3e08_5941, 0xbeaa_a9ed];
    const IS_ONE_FROM: f32 = 9.010_914;
    let square = x * x;
    let [a, b, c, d] = COEFFICIENTS.map(f32::from_bits);
    let near = (a.mul_add(square, b).mul_add(square, c).mul_add(square, d) * square).mul_add(x, x);
    let far = sfu::rcp(sfu::ex2(x.abs() * (2.0 * std::f32::consts::LOG2_E)) + 1.0).mul_add(-2.0, 1.0);
    let far = if x.abs() >= IS_ONE_FROM { 1.0 } else { far };
    if x.abs() >= 0.6 { far.copysign(x) } else { near }
}
