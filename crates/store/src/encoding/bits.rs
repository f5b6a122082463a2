//! Gathering the bits that a mask names, and spreading them again.
//!
//! BMI2 does either in one instruction a word. The plain twins walk the set bits.

#![allow(unsafe_code)]

use longshore_core::simd::{Level, set_bits};

#[inline(always)]
fn gathered(level: Level, word: u64, mask: u64) -> u64 {
    match level {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: either level is proof that the processor has BMI2.
        Level::Avx2 { .. } | Level::Avx512 { .. } => unsafe { std::arch::x86_64::_pext_u64(word, mask) },
        _ => set_bits(mask).enumerate().fold(0, |bits, (to, from)| bits | (word >> from & 1) << to),
    }
}

#[inline(always)]
fn spread(level: Level, bits: u64, mask: u64) -> u64 {
    match level {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: as above.
        Level::Avx2 { .. } | Level::Avx512 { .. } => unsafe { std::arch::x86_64::_pdep_u64(bits, mask) },
        _ => set_bits(mask).enumerate().fold(0, |word, (from, to)| word | (bits >> from & 1) << to),
    }
}

/// The bits of `words` that are set in `masks`, end to end.
pub fn extract(level: Level, words: &[u64], masks: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut out = vec![0; words.len() + 1];
    level.run(
        #[inline(always)]
        || {
            let (out, mut end, mut pending) = (&mut out[..], 0, 0);
            for (&word, mask) in words.iter().zip(masks) {
                let (bits, next) = (gathered(level, word, mask), end + mask.count_ones() as usize);
                let filled = pending | bits << (end % 64);
                out[end / 64] = filled;
                pending = std::hint::select_unpredictable(next / 64 > end / 64, bits >> 1 >> (63 - end % 64), filled);
                end = next;
            }
            out[end / 64] = pending;
        },
    );
    out
}

/// Undoes [`extract`]: a word for each mask, with the next bits in its set places.
pub fn deposit(level: Level, bits: &[u64], masks: impl Iterator<Item = u64>, out: &mut [u64]) {
    level.run(
        #[inline(always)]
        || {
            let mut start = 0;
            for (out, mask) in out.iter_mut().zip(masks) {
                let word = |index: usize| u128::from(bits.get(index).copied().unwrap_or(0));
                *out = spread(level, ((word(start / 64) | word(start / 64 + 1) << 64) >> (start % 64)) as u64, mask);
                start += mask.count_ones() as usize;
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_gathers_the_named_bits_and_spreads_them_again() {
        let mut random = fastrand::Rng::with_seed(25);
        for level in Level::supported().repeat(50) {
            let mut word = |_| [0, u64::MAX, random.u64(..), random.u64(..)][random.usize(..4)];
            let (words, masks, mut back): ([u64; 5], [u64; 5], _) =
                (std::array::from_fn(&mut word), std::array::from_fn(&mut word), [0; 5]);
            let (bits, bit) =
                (extract(level, &words, masks.into_iter()), |words: &[u64], at: usize| words[at / 64] >> (at % 64) & 1);
            assert!(
                (0..320)
                    .filter(|&at| bit(&masks, at) == 1)
                    .enumerate()
                    .all(|(to, from)| bit(&bits, to) == bit(&words, from))
            );
            deposit(level, &bits, masks.into_iter(), &mut back);
            assert_eq!(back, std::array::from_fn(|at| words[at] & masks[at]));
        }
    }
}
