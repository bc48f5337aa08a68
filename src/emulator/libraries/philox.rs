//! The random numbers that PyTorch draws on a GPU. `_wys/philox.py` is the caller.
//!
//! The generator is Philox4x32-10 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011). Its counter is
//! the round and the thread, and each round gives a thread four numbers, which lie a grid's width apart in the tensor.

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

impl Draw {
    /// The bits of the next `4 * threads` elements.
    pub fn round(&self, round: u64) -> Vec<u32> {
        let mut words = vec![0; 4 * self.threads];
        let (front, back) = words.split_at_mut(2 * self.threads);
        let ((first, second), (third, fourth)) = (front.split_at_mut(self.threads), back.split_at_mut(self.threads));
        let of_threads = (first, second, third, fourth).into_par_iter().enumerate().with_min_len(1 << 13);
        of_threads.for_each(|(thread, (first, second, third, fourth))| {
            [*first, *second, *third, *fourth] = self.distribution.of(philox(self.seed, round, thread as u64));
        });
        words
    }
}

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

impl Distribution {
    fn of(self, words: [u32; 4]) -> [u32; 4] {
        match self {
            Self::Integers { range } => words.map(|word| word % range),
            Self::Uniform { low, width } => words.map(|word| fraction_of(1.0, word).mul_add(width, low).to_bits()),
            Self::Normal { mean, deviation } => {
                let ([a, b], [c, d]) = (box_muller(words[0], words[1]), box_muller(words[2], words[3]));
                [a, b, c, d].map(|standard| standard.mul_add(deviation, mean).to_bits())
            }
        }
    }
}

/// A number above 0 and up to `whole`.
fn fraction_of(whole: f32, word: u32) -> f32 {
    let step = whole / (1u64 << 32) as f32;
    (word as f32).mul_add(step, step / 2.0)
}

/// Two standard normal numbers. The logarithm is the host's, whose last bit may not be the GPU's.
fn box_muller(first: u32, second: u32) -> [f32; 2] {
    let radius = (-2.0 * fraction_of(1.0, first).ln()).sqrt();
    let angle = fraction_of(std::f32::consts::TAU, second);
    [sfu::sin(angle) * radius, sfu::cos(angle) * radius]
}
