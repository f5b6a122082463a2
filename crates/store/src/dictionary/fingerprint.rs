//! One 64-bit number per value, by which values are counted and looked up.

use arrow_buffer::ScalarBuffer;
use longshore_core::simd::vectorized;

use super::Dense;

/// No UTF-8 has a byte from this on. In a word's last byte it leaves room for a length up to 7.
const SHORT_MARK: u64 = 0xF8 << 56;
/// What a string gets that does not fit a word. It claims to be empty and is not, so none that fits has it.
const NO_FIT: u64 = SHORT_MARK | 1;

/// How strings are fingerprinted, which depends on the longest that matters.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The fingerprint is the value.
    Exact,
    /// It mixes this many words and the length.
    Words(usize),
    /// It is a hash of all bytes.
    Whole,
}

impl Reach {
    pub fn of(values: &Dense) -> Self {
        let Dense::Strings(strings) = values else { return Self::Exact };
        match strings.longest() {
            ..=8 if !Fingerprints::of(values, Self::Exact).numbers.contains(&(NO_FIT as i64)) => Self::Exact,
            longest @ ..=32 => Self::Words(longest.div_ceil(8)),
            _ => Self::Whole,
        }
    }
}

pub struct Fingerprints {
    pub numbers: ScalarBuffer<i64>,
    /// With [`Reach::Words`], the words that were mixed. Where these and the fingerprints of two
    /// strings agree, so do their lengths.
    pub words: Vec<Vec<u64>>,
}

impl Fingerprints {
    pub fn of(values: &Dense, reach: Reach) -> Self {
        let strings = match values {
            Dense::Ints(values) => return Self { numbers: values.clone(), words: Vec::new() },
            Dense::Strings(strings) => strings,
        };
        let (numbers, words) = match reach {
            Reach::Exact => {
                let mut words = strings.words(0);
                vectorized(
                    #[inline(always)]
                    || {
                        for (word, length) in words.iter_mut().zip(strings.lengths()) {
                            let full = if length == 8 && *word < SHORT_MARK { *word } else { NO_FIT };
                            *word = if length < 8 { *word | SHORT_MARK | u64::from(length) << 56 } else { full };
                        }
                    },
                );
                (words, Vec::new())
            }
            Reach::Words(count) => {
                let (words, mut numbers): (Vec<_>, _) =
                    ((0..count).map(|index| strings.words(index)).collect(), vec![0; strings.len()]);
                vectorized(
                    #[inline(always)]
                    || {
                        for words in &words {
                            numbers.iter_mut().zip(words).for_each(|(number, word)| *number = scramble(*number ^ word));
                        }
                        numbers
                            .iter_mut()
                            .zip(strings.lengths())
                            .for_each(|(number, length)| *number ^= u64::from(length));
                    },
                );
                (numbers, words)
            }
            Reach::Whole => (strings.iter().map(xxhash_rust::xxh3::xxh3_64).collect(), Vec::new()),
        };
        Self { numbers: bytemuck::cast_vec::<u64, i64>(numbers).into(), words }
    }
}

/// Spreads every bit of a number over the result.
#[inline(always)]
pub fn scramble(number: u64) -> u64 {
    let mixed = number.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    mixed ^ mixed >> 32
}
