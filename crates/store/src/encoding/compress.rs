//! Keeping the items of a slice that a mask names, and putting them back.
//!
//! AVX-512 does this in one instruction per vector, in its merging form, as the zeroing form waits
//! for its last result on AMD processors. The plain twin walks the set bits.

#![allow(unsafe_code)]

use bytemuck::Pod;
use longshore_core::simd::{Level, set_bits};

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
        match (level, <&mut [T; 64]>::try_from(&mut *out), items.first_chunk::<64>()) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the level is proof that the processor has AVX-512.
            (Level::Avx512 { .. }, Ok(out), Some(items)) if matches!(size_of::<T>(), 4 | 8) && mask != 0 => unsafe {
                expand_64(items, mask, out)
            },
            _ => set_bits(mask).zip(items).for_each(|(position, &item)| out[position] = item),
        }
        items = items.get(mask.count_ones() as usize..).unwrap_or_default();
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
