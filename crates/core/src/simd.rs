//! Choosing vector instructions at run time, so that one binary suits every processor.

#![allow(unsafe_code)]

use std::sync::LazyLock;

/// A set of vector instructions. A value other than `Portable` is proof that this processor has
/// the set: only [`Level::supported`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Level {
    /// Whatever the build's target guarantees.
    Portable,
    /// AVX2 with BMI1, BMI2, FMA, LZCNT, POPCNT and PCLMULQDQ.
    #[cfg(target_arch = "x86_64")]
    #[non_exhaustive]
    Avx2,
    /// All of `Avx2`, and AVX-512 F, BW, CD, DQ, VL, VBMI and VBMI2.
    #[cfg(target_arch = "x86_64")]
    #[non_exhaustive]
    Avx512,
}

impl Level {
    /// Every level that this processor has, the best last.
    pub fn supported() -> Vec<Self> {
        #[allow(unused_mut, reason = "other processors have only the portable level")]
        let mut levels = vec![Self::Portable];
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
            }
            if has!("avx2", "bmi1", "bmi2", "fma", "lzcnt", "popcnt", "pclmulqdq") {
                levels.push(Self::Avx2);
                if has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl", "avx512vbmi", "avx512vbmi2") {
                    levels.push(Self::Avx512);
                }
            }
        }
        levels
    }

    /// The best level, or the one that `LONGSHORE_SIMD` names if the processor has it.
    #[inline]
    pub fn best() -> Self {
        static BEST: LazyLock<Level> = LazyLock::new(|| {
            let levels = Level::supported();
            let wanted = std::env::var("LONGSHORE_SIMD").unwrap_or_default();
            let named = levels.iter().find(|level| format!("{level:?}").eq_ignore_ascii_case(&wanted));
            named.or(levels.last()).copied().unwrap_or(Level::Portable)
        });
        *BEST
    }

    /// Runs `work` compiled for this level. Only code inlined into it gains, so the closure and
    /// what it calls are marked `#[inline(always)]`.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        match self {
            Self::Portable => work(),
            // SAFETY: the level exists, so the processor has its instructions.
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => unsafe { with_avx2(work) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => unsafe { with_avx512(work) },
        }
    }
}

/// Runs `work` compiled for the best level; see [`Level::run`].
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    Level::best().run(work)
}

/// One bit for each of up to 64 items, set where `test` holds. Compilers vectorize this.
#[inline(always)]
pub fn mask_of<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> u64 {
    let mut flags = [0u8; 64];
    for (flag, &item) in flags.iter_mut().zip(items) {
        *flag = if test(item) { 0x80 } else { 0 };
    }
    high_bits(&flags)
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn high_bits(flags: &[u8; 64]) -> u64 {
    let quarters: [std::arch::x86_64::__m128i; 4] = bytemuck::cast(*flags);
    // SAFETY: every x86-64 processor has SSE2.
    let bits = |quarter: usize| u64::from(unsafe { std::arch::x86_64::_mm_movemask_epi8(quarters[quarter]) } as u16);
    bits(0) | bits(1) << 16 | bits(2) << 32 | bits(3) << 48
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn high_bits(flags: &[u8; 64]) -> u64 {
    let words: [u64; 8] = bytemuck::cast(*flags);
    u64::from_le_bytes(words.map(|word| (word.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u8))
}

/// The little-endian word at each of some places of `data`, or `filler` where `data` has no whole word.
#[inline(always)]
pub fn words_at<const N: usize>(data: &[u8], places: &[u32; N], filler: u64) -> [u64; N] {
    #[repr(C, packed)]
    struct Unaligned(u64);
    let mut words = [filler; N];
    if places.iter().fold(0, |last, &place| place.max(last)) as usize + 8 <= data.len() {
        for (word, &place) in words.iter_mut().zip(places) {
            // A volatile read stays a plain load, which beats the gather instruction of most processors.
            // SAFETY: even the last place has eight bytes after it.
            *word = unsafe { data.as_ptr().add(place as usize).cast::<Unaligned>().read_volatile().0 };
        }
    } else {
        checked_words_at(data, places, &mut words);
    }
    words
}

#[cold]
fn checked_words_at(data: &[u8], places: &[u32], words: &mut [u64]) {
    for (word, &place) in words.iter_mut().zip(places) {
        *word = data.get(place as usize..place as usize + 8).map_or(*word, bytemuck::pod_read_unaligned);
    }
}

/// The positions of the set bits of a word, lowest first.
#[inline(always)]
pub fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        position
    })
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt,pclmulqdq")]
fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(
    enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt,pclmulqdq,avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vbmi,avx512vbmi2"
)]
fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
    work()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_the_same_with_and_without_checks() {
        let data: Vec<u8> = (0..20).collect();
        for places in [[0, 12, 5], [0, 13, u32::MAX]] {
            let mut checked = [7; 3];
            checked_words_at(&data, &places, &mut checked);
            assert_eq!(words_at(&data, &places, 7), checked);
        }
    }

    #[test]
    fn a_mask_has_the_bits_of_the_items_that_pass_at_every_level() {
        let mut random = fastrand::Rng::with_seed(1);
        for (level, length) in
            Level::supported().into_iter().flat_map(|level| (0..=64).map(move |length| (level, length)))
        {
            let items: Vec<u32> = (0..length).map(|_| random.u32(..4)).collect();
            let expected: Vec<_> = (0..length).filter(|&at| items[at] == 0).collect();
            assert_eq!(set_bits(level.run(|| mask_of(&items, |item| item == 0))).collect::<Vec<_>>(), expected);
        }
    }
}
