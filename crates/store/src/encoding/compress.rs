//! Keeping the items of a slice that a mask names, and putting them back.
//!
//! AVX-512 does this in one instruction per vector, in its merging form, as the zeroing form waits
//! for its last result on AMD processors. AVX2 permutes by a table of places. The plain twin walks the set bits.

#![allow(unsafe_code)]

use bytemuck::Pod;
use longshore_core::simd::{Level, set_bits};

/// With so few of 64 bits set, walking them is as quick as AVX2.
#[cfg(target_arch = "x86_64")]
const SPARSE: usize = 3;

/// For each mask of eight lanes, the lane that each takes when compressing, and when expanding, where -1 is none.
#[cfg(target_arch = "x86_64")]
static PLACES: [[[i8; 8]; 256]; 2] = {
    let (mut places, mut at) = ([[[0; 8]; 256], [[-1; 8]; 256]], 0);
    while at < 256 * 8 {
        let (mask, lane) = (at / 8, at % 8);
        let before = (mask as u32 % (1 << lane)).count_ones();
        if mask >> lane & 1 == 1 {
            (places[0][mask][before as usize], places[1][mask][lane]) = (lane as i8, before as i8);
        }
        at += 1;
    }
    places
};

/// Appends the items whose bit in `masks` is set. There is one mask per 64 items.
pub fn compress<T: Pod>(level: Level, items: &[T], mut masks: impl Iterator<Item = u64>, out: &mut Vec<T>) {
    let ((whole, rest), mut kept) = (items.as_chunks::<64>(), [T::zeroed(); 64]);
    out.reserve(items.len() + 64);
    level.run(
        #[inline(always)]
        || {
            for (items, mask) in whole.iter().zip(&mut masks) {
                let end = out.len() + compress_word(level, items, mask, &mut kept);
                out.extend_from_slice(&kept);
                out.truncate(end);
            }
        },
    );
    out.extend(masks.take(1).flat_map(set_bits).filter_map(|position| rest.get(position)));
}

/// The same for 64 items, to the start of `kept`. Returns how many there are.
#[inline(always)]
pub fn compress_word<T: Pod>(level: Level, items: &[T; 64], mut mask: u64, kept: &mut [T; 64]) -> usize {
    let count = mask.count_ones() as usize;
    match level {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the level is proof that the processor has AVX-512.
        Level::Avx512 { .. } if matches!(size_of::<T>(), 1 | 2 | 4 | 8) => unsafe { compress_64(items, mask, kept) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the level is proof that the processor has AVX2 and BMI2.
        Level::Avx2 { .. } if matches!(size_of::<T>(), 1 | 2 | 4 | 8) && count > SPARSE * size_of::<T>().min(4) => unsafe {
            compress_by_table(items, mask, kept)
        },
        // Taking four at a time, even if fewer are left, spares most branches on how many there are.
        _ => kept.as_chunks_mut::<4>().0[..count.div_ceil(4).max(1)].iter_mut().flatten().for_each(|kept| {
            *kept = items[mask.trailing_zeros() as usize % 64];
            mask &= mask.wrapping_sub(1);
        }),
    }
    count
}

/// Undoes [`compress`]: writes the items over the places of `out` whose bit is set, while there are any.
pub fn expand<T: Pod>(level: Level, mut items: &[T], masks: impl Iterator<Item = u64>, out: &mut [T]) {
    for (out, mask) in out.chunks_mut(64).zip(masks) {
        let mask = mask & u64::MAX >> (64 - out.len());
        #[cfg(target_arch = "x86_64")]
        let is_dense = mask.count_ones() as usize > SPARSE;
        match (level, <&mut [T; 64]>::try_from(&mut *out), items.first_chunk::<64>()) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the level is proof that the processor has AVX-512.
            (Level::Avx512 { .. }, Ok(out), Some(items)) if matches!(size_of::<T>(), 4 | 8) && mask != 0 => unsafe {
                expand_64(items, mask, out)
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the level is proof that the processor has AVX2 and BMI2.
            (Level::Avx2 { .. }, Ok(out), Some(items)) if matches!(size_of::<T>(), 4 | 8) && is_dense => unsafe {
                expand_by_table(items, mask, out)
            },
            _ => set_bits(mask).zip(items).for_each(|(position, &item)| out[position] = item),
        }
        items = items.get(mask.count_ones() as usize..).unwrap_or_default();
    }
}

/// The places for the lanes of 32 bits that hold the first items under a mask, and how many items are set among those.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi2,popcnt")]
#[inline]
fn places_for<T>(table: &[[i8; 8]; 256], mask: u64) -> (std::arch::x86_64::__m256i, usize) {
    use std::arch::x86_64::*;
    let own = mask % (1 << (32 / size_of::<T>()).min(8));
    let lanes = if size_of::<T>() == 8 { _pdep_u64(own, 0x55) * 3 } else { own };
    (_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(bytemuck::cast(table[lanes as u8 as usize]))), own.count_ones() as usize)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi2,popcnt")]
fn expand_by_table<T: Pod>(items: &[T; 64], mask: u64, out: &mut [T; 64]) {
    use std::arch::x86_64::*;
    let mut taken = 0;
    for first in (0..64).step_by(size_of::<__m256i>() / size_of::<T>()) {
        let (places, count) = places_for::<T>(&PLACES[1], mask >> first);
        // SAFETY: at most `first` items have been taken, so both vectors lie within their 64 items.
        unsafe {
            let (next, place) =
                (_mm256_loadu_si256(items.as_ptr().add(taken).cast()), out.as_mut_ptr().add(first).cast());
            let spread = _mm256_permutevar8x32_epi32(next, places);
            _mm256_storeu_si256(
                place,
                _mm256_blendv_epi8(spread, _mm256_loadu_si256(place), _mm256_srai_epi32::<31>(places)),
            );
        }
        taken += count;
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi2,popcnt")]
#[inline]
fn compress_by_table<T: Pod>(items: &[T; 64], mask: u64, out: &mut [T; 64]) {
    use std::arch::x86_64::*;
    let (lanes, mut length) = (if size_of::<T>() == 8 { 4 } else { 8 }, 0);
    for first in (0..64).step_by(lanes) {
        let own = (mask >> first) as u8;
        // SAFETY: at most `first` items have been kept, so so many lanes at either place lie within their 64 items.
        unsafe {
            let (from, to) = (items.as_ptr().add(first), out.as_mut_ptr().add(length));
            let bytes = _mm_cvtsi64_si128(bytemuck::cast(PLACES[0][usize::from(own)]));
            match size_of::<T>() {
                1 => _mm_storel_epi64(to.cast(), _mm_shuffle_epi8(_mm_loadl_epi64(from.cast()), bytes)),
                2 => {
                    let pairs = _mm_add_epi16(
                        _mm_mullo_epi16(_mm_cvtepu8_epi16(bytes), _mm_set1_epi16(0x0202)),
                        _mm_set1_epi16(0x0100),
                    );
                    _mm_storeu_si128(to.cast(), _mm_shuffle_epi8(_mm_loadu_si128(from.cast()), pairs));
                }
                _ => {
                    let (places, _) = places_for::<T>(&PLACES[0], own.into());
                    _mm256_storeu_si256(
                        to.cast(),
                        _mm256_permutevar8x32_epi32(_mm256_loadu_si256(from.cast()), places),
                    );
                }
            }
        }
        length += (u32::from(own) % (1 << lanes)).count_ones() as usize;
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,popcnt")]
fn expand_64<T: Pod>(items: &[T; 64], mask: u64, out: &mut [T; 64]) {
    use std::arch::x86_64::*;
    let (lanes, mut taken) = (size_of::<__m512i>() / size_of::<T>(), 0);
    for first in (0..64).step_by(lanes) {
        let mask = mask >> first & ((1 << lanes) - 1);
        // SAFETY: at most `first` items have been taken, so both vectors lie within their 64 items.
        unsafe {
            let (next, place) =
                (_mm512_loadu_si512(items.as_ptr().add(taken).cast()), out.as_mut_ptr().add(first).cast());
            let old = _mm512_loadu_si512(place);
            _mm512_storeu_si512(
                place,
                if lanes == 8 {
                    _mm512_mask_expand_epi64(old, mask as u8, next)
                } else {
                    _mm512_mask_expand_epi32(old, mask as u16, next)
                },
            );
        }
        taken += mask.count_ones() as usize;
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,popcnt")]
#[inline]
fn compress_64<T: Pod>(items: &[T; 64], mask: u64, out: &mut [T; 64]) {
    use std::arch::x86_64::*;
    let (lanes, mut length) = (size_of::<__m512i>() / size_of::<T>(), 0);
    for first in (0..64).step_by(lanes) {
        let mask = mask >> first & u64::MAX >> (64 - lanes);
        // SAFETY: at most `first` items have been kept, so both vectors lie within their 64 items.
        unsafe {
            let vector = _mm512_loadu_si512(items.as_ptr().add(first).cast());
            let kept = match lanes {
                8 => _mm512_mask_compress_epi64(vector, mask as u8, vector),
                16 => _mm512_mask_compress_epi32(vector, mask as u16, vector),
                32 => _mm512_mask_compress_epi16(vector, mask as u32, vector),
                _ => _mm512_mask_compress_epi8(vector, mask, vector),
            };
            _mm512_storeu_si512(out.as_mut_ptr().add(length).cast(), kept);
        }
        length += mask.count_ones() as usize;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees_with_a_filter<T: Pod + PartialEq + std::fmt::Debug>(item: impl Fn(usize) -> T) {
        let mut random = fastrand::Rng::with_seed(4);
        for (level, length) in
            Level::supported().into_iter().flat_map(|level| [0, 1, 64, 200, 1024].map(|length| (level, length)))
        {
            let items: Vec<T> = (0..length).map(&item).collect();
            let masks: Vec<u64> = (0..16).map(|_| [0, u64::MAX, random.u64(..)][random.usize(..3)]).collect();
            let mut kept = Vec::new();
            compress(level, &items, masks.iter().copied(), &mut kept);
            let mut back = vec![item(9999); length];
            expand(level, &kept, masks.iter().copied(), &mut back);
            assert!(
                (0..length).all(|at| back[at] == item(if masks[at / 64] >> (at % 64) & 1 == 1 { at } else { 9999 }))
            );
            assert_eq!(
                kept,
                (0..length).filter(|at| masks[at / 64] >> (at % 64) & 1 == 1).map(&item).collect::<Vec<_>>()
            );
        }
    }

    #[test]
    fn every_level_keeps_the_named_items() {
        agrees_with_a_filter(|at| at as u8);
        agrees_with_a_filter(|at| at as u16);
        agrees_with_a_filter(|at| at as u32);
        agrees_with_a_filter(|at| -(at as i64));
        agrees_with_a_filter(|at| at as i128);
    }
}
