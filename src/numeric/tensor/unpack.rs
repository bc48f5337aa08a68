//! Unpacking the registers of A and B into slices of f32 values and of exponents.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u32x16};

use super::fused_sum::{Factors, factors};
use super::tile::{self, LeftSlice, RightSlice};
use super::{Element, Register};

/// Where the operands of one matrix go.
pub trait Unpacked {
    /// A register's words, in the order in which a slice has them.
    fn arrange<S: Simd>(simd: S, register: &Register) -> [u32x16<S>; 2];

    /// Keeps one part of each word of a register. A word has `parts` of them.
    fn keep<S: Simd>(&mut self, register: usize, part: usize, parts: usize, factors: [Factors<S>; 2]);
}

/// The slices of A. Each word of `exponents` holds its exponent twice.
pub struct Left<'a> {
    pub values: &'a mut [LeftSlice<u32>],
    pub exponents: &'a mut [LeftSlice<u32>],
}

/// The slices of 8 columns of B. Each word of `exponents` holds those of an even column and of the next.
pub struct Right<'a> {
    pub even: &'a mut [RightSlice],
    pub odd: &'a mut [RightSlice],
    pub exponents: &'a mut [RightSlice],
}

impl Unpacked for Left<'_> {
    #[inline(always)]
    fn arrange<S: Simd>(simd: S, register: &Register) -> [u32x16<S>; 2] {
        tile::halves(simd, register)
    }

    #[inline(always)]
    fn keep<S: Simd>(&mut self, register: usize, part: usize, parts: usize, factors: [Factors<S>; 2]) {
        // Registers take turns at the upper and the lower 8 rows.
        let slice = register / 2 * parts + part;
        for (band, Factors { values, exponents }) in (register % 2 * 2..).zip(factors) {
            self.values[slice].as_chunks_mut().0[band] = values.to_bits().to_array();
            self.exponents[slice].as_chunks_mut().0[band] = paired(exponents, exponents);
        }
    }
}

impl Unpacked for Right<'_> {
    #[inline(always)]
    fn arrange<S: Simd>(simd: S, register: &Register) -> [u32x16<S>; 2] {
        tile::right_words(simd, register)
    }

    #[inline(always)]
    fn keep<S: Simd>(&mut self, register: usize, part: usize, parts: usize, [even, odd]: [Factors<S>; 2]) {
        let slice = register * parts + part;
        self.even[slice] = even.values.to_bits().to_array();
        self.odd[slice] = odd.values.to_bits().to_array();
        self.exponents[slice] = paired(even.exponents, odd.exponents);
    }
}

#[inline(always)]
fn paired<S: Simd>(low: i32x16<S>, high: i32x16<S>) -> [u32; 16] {
    (low & 0xffff | high << 16).cast_unsigned().to_array()
}

/// It is not inlined, so that products of all shapes share its code.
#[inline(never)]
pub fn unpack<S: Simd>(simd: S, element: Element, registers: &[Register], mut into: impl Unpacked) {
    simd.vectorize(
        #[inline(always)]
        move || unpack_any(simd, element, registers, &mut into),
    );
}

#[inline(always)]
fn unpack_any<S: Simd>(simd: S, element: Element, registers: &[Register], into: &mut impl Unpacked) {
    // The common types get code with their own constants.
    match element {
        Element::F16 => unpack_as(simd, Element::F16, registers, into),
        Element::Bf16 => unpack_as(simd, Element::Bf16, registers, into),
        Element::Tf32 => unpack_as(simd, Element::Tf32, registers, into),
        Element::E4m3 => unpack_as(simd, Element::E4m3, registers, into),
        Element::E5m2 => unpack_as(simd, Element::E5m2, registers, into),
        Element::S8 => unpack_as(simd, Element::S8, registers, into),
        _ => unpack_as(simd, element, registers, into),
    }
}

#[inline(always)]
fn unpack_as<S: Simd, U: Unpacked>(simd: S, element: Element, registers: &[Register], into: &mut U) {
    let parts = element.per_register();
    for (index, register) in registers.iter().enumerate() {
        let [low, high] = U::arrange(simd, register);
        for part in 0..parts {
            let shift = (part * element.bits() + element.padding()) as u32;
            into.keep(index, part, parts, [operands(element, low >> shift), operands(element, high >> shift)]);
        }
    }
}

/// The operands in the low bits of some words. Integers are exact in f32, and need no exponents.
#[inline(always)]
fn operands<S: Simd>(element: Element, words: u32x16<S>) -> Factors<S> {
    if let Some(format) = element.format() {
        return factors(format, words);
    }
    let spare = 32 - element.bits() as u32;
    let integers = match element {
        Element::S8 | Element::S4 => (words << spare).cast_signed() >> spare,
        _ => (words << spare >> spare).cast_signed(),
    };
    Factors { values: integers.to_float::<f32x16<S>>(), exponents: i32x16::splat(words.simd, 0) }
}
