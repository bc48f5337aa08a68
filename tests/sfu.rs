//! Compares the approximate instructions with checksums that `tools/sfu/measure.py` took of an H100's results.

use std::ops::Range;

use rayon::prelude::*;
use wys::numeric::half::{Bf16, F16};
use wys::numeric::sfu::{self, Division};

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Gives the checksum of the model's results on a range of inputs.
type Model = Box<dyn Fn(Range<u64>) -> u64 + Sync>;

fn checksum(result: impl Fn(u32) -> u64 + Sync + 'static) -> Model {
    Box::new(move |inputs| {
        inputs.fold(0, |sum: u64, x| {
            let mixed = result(x as u32).wrapping_add(x.wrapping_mul(GOLDEN)).wrapping_mul(GOLDEN);
            sum.wrapping_add(mixed ^ mixed >> 32)
        })
    })
}

fn scrambled(x: u32) -> u32 {
    (u64::from(x).wrapping_mul(GOLDEN) >> 32) as u32
}

fn half(f: fn(u32) -> u32) -> Model {
    checksum(move |x| f(x).into())
}

fn single(f: impl Fn(f32) -> f32 + Sync + 'static) -> Model {
    checksum(move |x| f(f32::from_bits(x)).to_bits().into())
}

fn divide(division: Division) -> Model {
    single(move |x| division.apply(f32::from_bits(scrambled(x.to_bits())), x))
}

fn double(f: impl Fn(f64) -> f64 + Sync + 'static) -> Model {
    checksum(move |x| f(f64::from_bits(u64::from(x) << 32 | u64::from(scrambled(x)))).to_bits())
}

fn model(instruction: &str) -> Model {
    match instruction {
        "rcp.approx.f32" => single(sfu::rcp),
        "rcp.approx.ftz.f32" => single(sfu::rcp_ftz),
        "rsqrt.approx.f32" => single(sfu::rsqrt),
        "rsqrt.approx.ftz.f32" => single(sfu::rsqrt_ftz),
        "sqrt.approx.f32" => single(sfu::sqrt),
        "sqrt.approx.ftz.f32" => single(sfu::sqrt_ftz),
        "ex2.approx.f32" => single(sfu::ex2),
        "ex2.approx.ftz.f32" => single(sfu::ex2_ftz),
        "lg2.approx.f32" => single(sfu::lg2),
        "lg2.approx.ftz.f32" => single(sfu::lg2_ftz),
        "sin.approx.f32" | "sin.approx.ftz.f32" => single(sfu::sin),
        "cos.approx.f32" | "cos.approx.ftz.f32" => single(sfu::cos),
        "tanh.approx.f32" => single(sfu::tanh),
        "div.approx.f32" => divide(Division { full: false, flush: false }),
        "div.approx.ftz.f32" => divide(Division { full: false, flush: true }),
        "div.full.f32" => divide(Division { full: true, flush: false }),
        "div.full.ftz.f32" => divide(Division { full: true, flush: true }),
        "rcp.approx.ftz.f64" => double(sfu::rcp_ftz_f64),
        "rsqrt.approx.ftz.f64" => double(sfu::rsqrt_ftz_f64),
        "rsqrt.approx.f64" => double(sfu::rsqrt_f64),
        "ex2.approx.f16" => half(sfu::ex2_f16),
        "ex2.approx.ftz.bf16" => half(sfu::ex2_ftz_bf16),
        "tanh.approx.f16" => half(sfu::tanh_half::<F16>),
        "tanh.approx.bf16" => half(sfu::tanh_half::<Bf16>),
        other => panic!("no model of {other}"),
    }
}

/// Checks every input of the instructions that have `input_bits` of it.
fn check(input_bits: u32) {
    let lines = include_str!("sfu/checksums.txt").lines().map(|line| line.split_once(' ').unwrap());
    let mut wrong = Vec::new();
    for (instruction, sums) in lines.filter(|(instruction, _)| instruction.ends_with("16") == (input_bits == 16)) {
        let (model, sums): (_, Vec<_>) = (model(instruction), sums.split(' ').collect());
        let size = (1 << input_bits) / sums.len() as u64;
        wrong.par_extend(sums.par_iter().enumerate().filter_map(|(block, recorded)| {
            let first = block as u64 * size;
            let sum = model(first..first + size);
            (format!("{sum:016x}") != *recorded).then(|| format!("{instruction} from {first:#x}"))
        }));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn every_half_precision_input() {
    check(16);
}

#[test]
#[ignore = "takes many minutes of processor time; run it with --release"]
fn every_f32_input_and_every_high_word_of_an_f64() {
    check(32);
}
