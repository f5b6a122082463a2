//! One 64-bit number per value, by which values are counted and looked up. Equal values have equal
//! fingerprints; the converse holds only for integers.

use arrow_buffer::ScalarBuffer;
use longshore_core::Strings;
use longshore_core::simd::vectorized;

use super::Dense;

/// How strings are fingerprinted, which depends on the longest that matters.
#[derive(Clone, Copy)]
pub enum Reach {
    OneWord,
    TwoWords,
    FourWords,
    Whole,
}

impl Reach {
    pub fn of(strings: &Strings) -> Self {
        match strings.longest() {
            ..=8 => Self::OneWord,
            9..=16 => Self::TwoWords,
            17..=32 => Self::FourWords,
            _ => Self::Whole,
        }
    }
}

/// Spreads every bit of a number over the result.
#[inline(always)]
pub fn scramble(number: u64) -> u64 {
    let product = u128::from(number ^ 0x243F_6A88_85A3_08D3) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
pub fn of_words<const WORDS: usize>(words: [u64; WORDS]) -> i64 {
    const FACTORS: [u64; 4] = [1, 0xA076_1D64_78BD_642F, 0xE703_7ED1_A0B4_28DB, 0x8EBC_6AF0_9C88_C6E3];
    (1..WORDS).fold(words[0], |sum, at| sum.wrapping_add(words[at].wrapping_mul(FACTORS[at]).rotate_left(32))) as i64
}

#[inline(always)]
pub fn of_bytes(bytes: &[u8]) -> i64 {
    xxhash_rust::xxh3::xxh3_64(bytes) as i64
}

pub fn of_any(values: &Dense) -> ScalarBuffer<i64> {
    fn by_words<const WORDS: usize>(strings: &Strings) -> ScalarBuffer<i64> {
        let mut fingerprints = Vec::with_capacity(strings.len());
        vectorized(
            #[inline(always)]
            || fingerprints.extend(strings.heads::<WORDS>().map(|(words, _)| of_words(words))),
        );
        fingerprints.into()
    }
    match values {
        Dense::Ints(values) => values.clone(),
        Dense::Strings(strings) => match Reach::of(strings) {
            Reach::OneWord => by_words::<1>(strings),
            Reach::TwoWords => by_words::<2>(strings),
            Reach::FourWords => by_words::<4>(strings),
            Reach::Whole => strings.iter().map(of_bytes).collect(),
        },
    }
}
