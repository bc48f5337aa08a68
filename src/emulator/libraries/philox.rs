//! The random numbers that PyTorch draws on a GPU. `_wys/philox.py` is the caller.
//!
//! The generator is Philox4x32-10 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011). Its counter is
//! the round and the thread, and each round gives a thread four numbers, which lie a grid's width apart in the tensor.

use multiversion::multiversion;
use rayon::prelude::*;

use crate::numeric::sfu;

#[derive(Clone, Copy)]
pub enum Distribution {
    Normal { mean: f32, deviation: f32 },
    Uniform { low: f32, width: f32 },
    Integers { range: u32 },
}

#[derive(Clone, Copy)]
pub struct Draw {
    pub seed: u64,
    pub threads: usize,
    pub distribution: Distribution,
}

/// How many threads are computed together, in vectors. A grid's width is a multiple of it.
const BLOCK: usize = 256;

/// Each of the four numbers of each thread of a block.
type Words = [[u32; BLOCK]; 4];

impl Draw {
    /// The bits of the `4 * threads` elements of one round.
    pub fn round(&self, round: u64) -> Vec<u32> {
        let numbers = (0..self.threads.div_ceil(BLOCK)).into_par_iter().with_min_len(32);
        let blocks: Vec<Words> = numbers.map(|number| block(self, round, (number * BLOCK) as u64)).collect();
        let mut words = Vec::with_capacity(4 * self.threads);
        for part in 0..4 {
            blocks.iter().for_each(|block| words.extend_from_slice(&block[part]));
        }
        words
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn block(draw: &Draw, round: u64, first_thread: u64) -> Words {
    let mut words = [[0; BLOCK]; 4];
    let [a, b, c, d] = &mut words;
    for thread in 0..BLOCK {
        [a[thread], b[thread], c[thread], d[thread]] = philox(draw.seed, round, first_thread + thread as u64);
    }
    match draw.distribution {
        Distribution::Integers { range } => words.as_flattened_mut().iter_mut().for_each(|word| *word %= range),
        Distribution::Uniform { low, width } => {
            for word in words.as_flattened_mut() {
                *word = fraction_of(1.0, *word).mul_add(width, low).to_bits();
            }
        }
        Distribution::Normal { mean, deviation } => {
            for pair in words.as_chunks_mut().0 {
                box_muller(pair, mean, deviation);
            }
        }
    }
    words
}

#[inline(always)]
fn philox(seed: u64, round: u64, thread: u64) -> [u32; 4] {
    let halves = |value: u64| [value as u32, (value >> 32) as u32];
    let mut key = halves(seed);
    let ([mut a, mut b], [mut c, mut d]) = (halves(round), halves(thread));
    for _ in 0..10 {
        let [low_of_a, high_of_a] = halves(u64::from(a) * 0xd251_1f53);
        let [low_of_c, high_of_c] = halves(u64::from(c) * 0xcd9e_8d57);
        [a, b, c, d] = [high_of_c ^ b ^ key[0], low_of_c, high_of_a ^ d ^ key[1], low_of_a];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    [a, b, c, d]
}

/// A number above 0 and up to `whole`.
#[inline(always)]
fn fraction_of(whole: f32, word: u32) -> f32 {
    let step = whole / (1u64 << 32) as f32;
    (word as f32).mul_add(step, step / 2.0)
}

/// Turns each two words into two normal numbers. The logarithm is the host's, whose last bit may not be the GPU's.
#[inline(always)]
fn box_muller([first, second]: &mut [[u32; BLOCK]; 2], mean: f32, deviation: f32) {
    // These are calls, which would keep the loop below from being vectorised.
    let mut logarithms = [0.0; BLOCK];
    for thread in 0..BLOCK {
        logarithms[thread] = fraction_of(1.0, first[thread]).ln();
    }
    for thread in 0..BLOCK {
        let radius = (-2.0 * logarithms[thread]).sqrt();
        let angle = fraction_of(std::f32::consts::TAU, second[thread]);
        first[thread] = (sfu::sin(angle) * radius).mul_add(deviation, mean).to_bits();
        second[thread] = (sfu::cos(angle) * radius).mul_add(deviation, mean).to_bits();
    }
}
